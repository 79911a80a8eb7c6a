from importlib.resources import files

import numpy as np
import pytest

from edge_vla_reasoning.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.embedded.weights import find_weights

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


def test_vectors_agree_with_transformers_and_with_those_shipped():
    from edge_vla_reasoning.embedded.siglip import Siglip
    from edge_vla_reasoning.embedded.vocabulary import load_vocabulary

    settings = EmbeddedSettings(threads=1, device="cpu", precision="float32")
    folder = find_weights(settings)
    ours = Siglip(folder, settings)

    def encode_one(phrases):
        assert len(phrases) == 1, "vocabulary.npz is stale: see vocabulary.txt"
        return ours.encode_phrases(phrases)

    vocabulary = load_vocabulary(encode_one)
    with np.load(files("edge_vla_reasoning.embedded") / "vocabulary.npz") as shipped:
        assert tuple(shipped["names"]) == vocabulary.names, "stale: see vocabulary.txt"
    picture = np.random.default_rng(0).integers(0, 256, (224, 224, 3), dtype=np.uint8)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), pad_token="<pad>"
    )
    ids = tokenizer(vocabulary.names[-1], padding="max_length", max_length=64).input_ids
    with torch.inference_mode():
        theirs = transformers.SiglipModel.from_pretrained(folder)(
            input_ids=torch.tensor([ids]),
            pixel_values=torch.from_numpy(picture).permute(2, 0, 1)[None] / 127.5 - 1,
        )
    np.testing.assert_allclose(ours.encode_pictures([picture]), theirs.image_embeds, atol=1e-4)
    np.testing.assert_allclose(encode_one(vocabulary.names[-1:]), theirs.text_embeds, atol=1e-4)
    np.testing.assert_allclose(vocabulary.vectors[-1:], theirs.text_embeds, atol=1e-3)
