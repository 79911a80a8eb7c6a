"""Downloads a model profile's weights into the Hugging Face cache, and finds them there offline."""

import json
from contextlib import suppress
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.backends.profile import EmbeddedSettings, EngineKind, ModelProfile

# The OCR models need no download, since they ship in the rapidocr wheel.
_SIGLIP_FILES = ("config.json", "model.safetensors", "tokenizer.json")
_CHECKPOINT_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model", "LICENSE*"]


def download_weights(profile: ModelProfile) -> None:
    """Fetch the profile's weights into the hub's cache, unless they are all there."""
    source, files = _source(profile)
    is_local = Path(source).is_absolute() or Path(source).expanduser().is_dir()
    if not is_local and local_weights(profile) is None:
        from huggingface_hub import hf_hub_download, snapshot_download

        try:
            if profile.engine is EngineKind.EMBEDDED:
                for name in files:
                    hf_hub_download(source, name)
            else:
                snapshot_download(source, allow_patterns=list(files) or _CHECKPOINT_FILES)
        except Exception as error:  # The hub's client raises its HTTP library's errors too.
            raise EdgeVlaError(
                ErrorCode.MODEL_UNAVAILABLE,
                f"Cannot download {source} ({type(error).__name__}). Check the name, the network "
                "and the free disk space.",
            ) from error
    require_weights(profile)


def local_weights(profile: ModelProfile) -> Path | None:
    """The folder that holds all of the profile's weights, if this machine has one."""
    source, files = _source(profile)
    if not source:
        return None
    folder = _model_folder(source, files[0] if files else "config.json")
    needed = files or ("config.json", "tokenizer.json", "tokenizer_config.json", *_shards(folder))
    return folder if all((folder / name).is_file() for name in needed) else None


def require_weights(profile: ModelProfile) -> Path:
    """Like `local_weights`, but raise ``MODEL_UNAVAILABLE`` if the weights are missing."""
    folder = local_weights(profile)
    if folder is None:
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"The weights {_source(profile)[0]} are missing or incomplete on this machine. "
            f"Run `edge-vla model pull` for the profile {profile.name}, or correct its 'weights'.",
        )
    return folder


def _source(profile: ModelProfile) -> tuple[str, tuple[str, ...]]:
    """The hub repository or folder of the weights, and their files if those are known."""
    if profile.engine is EngineKind.EMBEDDED:
        return profile.embedded.model, _SIGLIP_FILES
    return profile.weights, profile.weight_files


def _shards(folder: Path) -> set[str]:
    """The names of the tensor files that a complete checkpoint must have."""
    try:
        index = json.loads((folder / "model.safetensors.index.json").read_bytes())
        return set(index["weight_map"].values())
    except (OSError, ValueError, KeyError):
        return {"model.safetensors"}  # A checkpoint of one file has no index.


def find_weights(settings: EmbeddedSettings) -> Path:
    """The folder that holds SigLIP2. Raise ``MODEL_UNAVAILABLE`` if a file is missing."""
    folder = _model_folder(settings.model, _SIGLIP_FILES[0])
    missing = [name for name in _SIGLIP_FILES if not (folder / name).is_file()]
    if missing:
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"The model {settings.model} is not on this machine ({missing[0]} is missing). "
            "Download it once with `edge-vla model pull` for its profile, or name a folder that "
            "holds it in the profile.",
        )
    return folder


def _model_folder(model: str, file: str) -> Path:
    """The cached snapshot of a hub repository that holds ``file``, or else ``model`` as a path."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        from huggingface_hub import try_to_load_from_cache

        with suppress(ValueError):  # Raised for a name that cannot be a repository's.
            if isinstance(cached := try_to_load_from_cache(model, file), str):
                return Path(cached).parent
    return folder
