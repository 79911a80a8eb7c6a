"""Downloads a model profile's weights into the Hugging Face cache, and finds them there offline."""

import json
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.backends.embedded import weights as embedded_weights
from edge_vla_reasoning.backends.hub import downloading, model_folder
from edge_vla_reasoning.backends.profile import EngineKind, ModelProfile

_CHECKPOINT_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model", "LICENSE*"]


def download_for_node(profile: ModelProfile) -> None:
    """Fetch what the reasoning node itself loads, which for a served model is nothing."""
    if profile.engine is not EngineKind.HTTP:
        download_weights(profile)


def download_weights(profile: ModelProfile) -> None:
    """Fetch the profile's weights into the hub's cache, unless they are all there."""
    if profile.engine is EngineKind.EMBEDDED:
        embedded_weights.download_weights(profile.embedded)
        return
    if local_weights(profile) is not None:
        return
    if not Path(profile.weights).is_absolute():
        from huggingface_hub import snapshot_download

        with downloading(profile.weights):
            patterns = list(profile.weight_files) or _CHECKPOINT_FILES
            snapshot_download(profile.weights, allow_patterns=patterns)
    require_weights(profile)


def local_weights(profile: ModelProfile) -> Path | None:
    """The folder that holds all of the profile's weights, if this machine has one."""
    if profile.engine is EngineKind.EMBEDDED:
        try:
            return embedded_weights.find_weights(profile.embedded)
        except EdgeVlaError:
            return None
    if not profile.weights:
        return None
    folder = model_folder(profile.weights, _needed(profile, None)[0])
    return folder if all((folder / name).is_file() for name in _needed(profile, folder)) else None


def require_weights(profile: ModelProfile) -> Path:
    """Like `local_weights`, but raise ``MODEL_UNAVAILABLE`` with how to get them."""
    folder = local_weights(profile)
    if folder is None:
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"The weights {profile.weights} are missing or incomplete on this machine. Run "
            f"`edge-vla model pull` for the profile {profile.name}, or correct its 'weights'.",
        )
    return folder


def _needed(profile: ModelProfile, folder: Path | None) -> tuple[str, ...]:
    """The files whose absence shows that a download was interrupted."""
    if profile.weight_files:
        return profile.weight_files
    shards = {"model.safetensors"}
    if folder is not None:
        try:
            index = json.loads((folder / "model.safetensors.index.json").read_bytes())
            shards = set(index["weight_map"].values())
        except (OSError, ValueError, KeyError):
            pass  # A checkpoint of one file has no index.
    return ("config.json", "tokenizer.json", "tokenizer_config.json", *shards)
