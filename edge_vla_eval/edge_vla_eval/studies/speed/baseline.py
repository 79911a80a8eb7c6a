"""Times the embedded model in plain ``transformers``, as a baseline for our own runtime."""

from functools import partial

import numpy as np
import torch
import transformers
from PIL import Image

from edge_vla_eval.studies.speed.component_timing import PHRASES
from edge_vla_eval.studies.speed.report import BaselineFigures, Duration
from edge_vla_eval.studies.speed.synthetic_scenes import USUAL
from edge_vla_reasoning.backends.embedded.dense import choose_backend
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.backends.weights import find_weights

_REPEATS = 3


def time_baseline(settings: EmbeddedSettings) -> BaselineFigures:
    """Time one batch of all crops and two phrases, on the reasoner's device and threads.

    Loading, resizing, tokenising and reading printed text are left out, which favours the baseline.
    """
    transformers.utils.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    folder, backend = find_weights(settings), choose_backend(settings)
    model = transformers.SiglipModel.from_pretrained(folder).to(backend.device).eval()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), pad_token="<pad>"
    )
    size = (model.config.vision_config.image_size,) * 2
    crops = [Image.fromarray(each.picture[..., :3]).resize(size) for each in USUAL.scene().entities]
    pixels = torch.from_numpy(np.stack([np.asarray(crop) for crop in crops]))
    pixels = pixels.permute(0, 3, 1, 2).contiguous().to(backend.device) / 127.5 - 1
    length = model.config.text_config.max_position_embeddings

    def encode(ids: torch.Tensor) -> None:
        with torch.inference_mode():
            model(input_ids=ids.to(backend.device), pixel_values=pixels).logits_per_text.cpu()

    durations = []
    for phrases in PHRASES[: 1 + _REPEATS]:
        ids = tokenizer(list(phrases), padding="max_length", max_length=length).input_ids
        durations.append(Duration.of(partial(encode, torch.tensor(ids))))
    return BaselineFigures(
        duration=Duration.median(durations[1:]),  # The first call is a warm-up.
        device=backend.device,
        threads=torch.get_num_threads(),
        our_precision=str(backend.dtype).removeprefix("torch."),
    )
