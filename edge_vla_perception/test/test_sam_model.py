"""The forward pass of SAM, against that of transformers."""

import cv2
import numpy as np
import pytest
from synthetic_table import BLUE, Solid, render

from edge_vla_common.errors import EdgeVlaError
from edge_vla_perception.segmentation.learned.weights import require_weights

torch = pytest.importorskip("torch")

from edge_vla_perception.segmentation.learned.sam import INPUT_PX, Sam  # noqa: E402


@pytest.mark.slow
def test_masks_and_scores_equal_those_of_transformers():
    from safetensors.torch import load_file
    from transformers import Sam2Config, Sam2Model

    frame = render([Solid((0.5, 0), (0.2, 0.1, 0.1)), Solid((0.6, 0.2), (0.1,) * 3, BLUE)])
    rgb = cv2.resize(frame.rgb, (INPUT_PX, INPUT_PX))
    points = np.array([(0.5, 0.5), (0.72, 0.65), (0.1, 0.2), (0.9, 0.3), (0.45, 0.4)])
    sam = Sam(require_weights())
    boxes = np.array([(0.4, 0.3, 0.6, 0.7), (0.6, 0.5, 0.8, 0.8)])
    image = sam.encode(rgb)

    config = Sam2Config()  # Its defaults are those of the tiny model.
    config.prompt_encoder_config.image_size = INPUT_PX
    config.vision_config.backbone_feature_sizes = [[INPUT_PX // each] * 2 for each in (4, 8, 16)]
    theirs = Sam2Model(config).eval()
    assert not theirs.load_state_dict(load_file(require_weights()), strict=False).missing_keys
    # Give it the position codes of the middle of an image of twice the size.
    backbone = theirs.vision_encoder.backbone
    codes = backbone._get_pos_embed((256, 256))[:, 64:192, 64:192]
    backbone._get_pos_embed = lambda _: codes
    theirs.shared_image_embedding.positional_embedding /= 2
    theirs.prompt_encoder.shared_embedding.positional_embedding /= 2
    theirs.mask_decoder.dynamic_multimask_via_stability = False
    pixels = (rgb / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.inference_mode():
        embeddings = theirs.get_image_embeddings(
            torch.tensor(pixels).float().permute(2, 0, 1)[None]
        )
        for prompts, key in ((points[:, None], "input_points"), (boxes, "input_boxes")):
            expected = theirs(
                image_embeddings=embeddings,
                multimask_output=key == "input_points",
                **{key: torch.tensor(prompts * INPUT_PX - 0.5).float()[None]},
            )
            logits, scores = sam.decode(image, prompts.reshape(len(prompts), -1))
            np.testing.assert_allclose(scores, expected.iou_scores[0], atol=1e-3)
            np.testing.assert_allclose(logits, expected.pred_masks[0], atol=0.02)


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(EdgeVlaError, match="download the model again"):
        Sam(tmp_path / "model.safetensors")
