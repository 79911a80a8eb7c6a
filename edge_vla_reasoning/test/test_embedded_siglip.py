from importlib.resources import files

import numpy as np
import pytest
from embedded_tables import card, solid

from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.backends.weights import find_weights

pytest.importorskip("torch")
pytest.importorskip("transformers")

import torch
import transformers

from edge_vla_reasoning.backends.embedded.dense import Backend, choose_backend
from edge_vla_reasoning.backends.embedded.siglip import Siglip
from edge_vla_reasoning.backends.embedded.vocabulary import (
    PHOTO,
    PRINTED_CATEGORIES,
    load_vocabulary,
)


def load(precision):
    settings = EmbeddedSettings(threads=1, device="cpu", precision=precision)
    return Siglip(find_weights(settings), settings)


@pytest.fixture(scope="module")
def ours():
    return load("float32")


def test_rounding_to_integers_barely_moves_a_score(ours):
    rounded = load("auto")
    if rounded.backend.dtype is not torch.int8:
        pytest.skip("This CPU or this torch does not multiply in integers.")
    things = card("K"), card("Marie\nCurie"), card(corners=10, colour="gold"), solid("ball", "red")
    pictures = [np.asarray(thing[3].convert("RGB")) for thing in things]
    phrases = ["letter k", "a famous chemist", "something in the night sky", "boule rouge"]
    exact, quick = (
        model.logit_scale * model.encode_pictures(pictures) @ model.encode_phrases(phrases).T
        for model in (ours, rounded)
    )
    assert np.abs(quick - exact).max() < EmbeddedSettings().ambiguity_margin / 3
    assert np.abs(quick - exact).mean() < 0.15


@pytest.mark.parametrize("gelu", [False, True])
def test_every_backend_gives_the_product_in_spite_of_a_huge_channel(gelu):
    torch.manual_seed(0)
    values, weight, bias = torch.randn(2, 9, 256), torch.randn(40, 256) / 16, torch.randn(40)
    values[..., 3], weight[:, 3] = 40.0, 0.0
    expected = values @ weight.T + bias
    expected = torch.nn.functional.gelu(expected, approximate="tanh") if gelu else expected
    unpacked = Backend("cpu", torch.float32, packs_weights=False)  # As on a GPU or an Arm CPU.
    for backend, tolerance in (
        (unpacked, 1e-5),
        (choose_backend(EmbeddedSettings(device="cpu", precision="float32")), 1e-5),
        (choose_backend(EmbeddedSettings(device="cpu")), 0.03),
    ):
        result = backend.dense(weight, bias, gelu=gelu)(values)
        assert (result - expected).norm() < tolerance * expected.norm()


def test_a_torch_without_the_integer_operators_multiplies_floats(monkeypatch):
    monkeypatch.setattr(torch.ops, "onednn", object())
    assert choose_backend(EmbeddedSettings(device="cpu")).dtype is torch.float32


def test_vectors_agree_with_transformers_and_with_those_shipped(ours):
    folder = find_weights(EmbeddedSettings())

    def encode_one(phrases):
        assert len(phrases) == 1, "vocabulary.npz is stale: see vocabulary.txt"
        return ours.encode_phrases(phrases)

    vocabulary = load_vocabulary(encode_one)
    with np.load(files("edge_vla_reasoning.backends.embedded") / "vocabulary.npz") as shipped:
        things = (
            n for n in vocabulary.names if vocabulary.category_of(n) not in PRINTED_CATEGORIES
        )
        phrases = (*vocabulary.names, *map(PHOTO.format, things))
        assert tuple(shipped["names"]) == phrases, "stale: see vocabulary.txt"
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
