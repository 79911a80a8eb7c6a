import json

import pytest

from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_reasoning.backends.endpoint import check_endpoint, is_loopback
from edge_vla_reasoning.backends.profile import load_model_profile, profile_names
from edge_vla_reasoning.backends.weights import download_weights, local_weights

OWN = """format: 1
engine: transformers
weights: ./checkpoint
vision: {coordinates: 0-1000, token_px: 32, max_tokens: 512}
"""


def test_the_public_profiles_exist_and_all_state_a_licence():
    back_ends = ("trtllm", "trtllm-serve", "edgellm", "transformers", "vllm", "llamacpp", "ollama")
    assert {"embedded", *(f"qwen2.5-vl-3b-{each}" for each in back_ends)} <= set(profile_names())
    for profile in map(load_model_profile, profile_names()):
        assert profile.license != "not stated"
        assert ("non-commercial" in profile.license) == ("vl-3b" in profile.name)


def test_a_weights_path_is_relative_to_the_profile_and_must_be_complete(tmp_path):
    (tmp_path / "own.yaml").write_text(OWN)
    folder = tmp_path / "checkpoint"
    folder.mkdir()
    index = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})
    (folder / "model.safetensors.index.json").write_text(index)
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "1.safetensors"):
        (folder / name).touch()
    profile = load_model_profile(tmp_path / "own.yaml")
    with pytest.raises(EdgeVlaError, match="incomplete"):
        download_weights(profile)
    (folder / "2.safetensors").touch()
    assert local_weights(profile) == folder.resolve()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("0-1000", "percent", "vision.coordinates"),
        ("format: 1", "format: 2", "format"),
        ("weights", "wieghts", "did you mean 'weights'"),
        ("transformers", "http", "'server'"),
        ("max_tokens: 512", "max_tokens: 2", "min_tokens"),
        ("format: 1", "format: 1\ntext_only: true", "'text_only' needs"),
        ("vision", "# vision", "coordinate convention"),
    ],
)
def test_a_bad_profile_says_what_is_wrong(tmp_path, old, new, words):
    (tmp_path / "own.yaml").write_text(OWN.replace(old, new))
    with pytest.raises(InputError, match=words):
        load_model_profile(str(tmp_path / "own.yaml"))


@pytest.mark.parametrize("name", ["embeded", "", "x" * 5000], ids=len)
def test_an_unknown_name_lists_the_known_ones(name):
    with pytest.raises(InputError, match="one of: embedded"):
        load_model_profile(name)


@pytest.mark.parametrize(
    "endpoint",
    [
        "127.0.0.1:8000/v1",
        "ftp://127.0.0.1/v1",
        "http://127.0.0.1:8000",
        "http://127.0.0.1:99999/v1",
        "http://[::1/v1",
        "http:///v1",
        "http://me:secret@127.0.0.1/v1",
        "http://127.0.0.1/v1?key=secret",
    ],
)
def test_a_bad_endpoint_is_refused_without_its_secrets(endpoint):
    with pytest.raises(InputError, match="/v1") as caught:
        check_endpoint(endpoint)
    assert "secret" not in caught.value.message


def test_endpoints_belong_to_served_models():
    served = load_model_profile("qwen2.5-vl-3b-vllm")
    assert served.endpoint_for("http://localhost:9/v1/") == "http://localhost:9/v1"
    assert is_loopback("http://[::1]/v1")
    assert not is_loopback("http://localhost.example/v1")
    with pytest.raises(InputError, match="takes no endpoint"):
        load_model_profile("embedded").endpoint_for("http://localhost:9/v1")
