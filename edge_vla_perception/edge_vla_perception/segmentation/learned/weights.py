"""Downloads SAM's weights into the Hugging Face cache, and finds them there offline."""

from importlib.util import find_spec
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode

NAME = "sam2.1-tiny"
"""The model's name for ``edge-vla model pull``."""
DOWNLOAD_MB = 156
_REPOSITORY, _FILE = "facebook/sam2.1-hiera-tiny", "model.safetensors"
_REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"  # The forward pass reads tensors by name.


def has_torch() -> bool:
    """Whether PyTorch is installed. It is not imported, which takes seconds."""
    try:
        return find_spec("torch") is not None
    except ModuleNotFoundError:
        return False


def why_not_sam() -> str:
    """What SAM lacks on this machine, with the remedy. Empty if it can run."""
    if not has_torch():
        return "The segmenter sam needs PyTorch. Install it"
    if cached_weights() is None:
        return (
            f"The segmenter's model {_REPOSITORY} is not on this machine. Download it once with "
            f"`edge-vla model pull {NAME}` ({DOWNLOAD_MB} MB)"
        )
    return ""


def resolve_segmenter(name: str) -> str:
    """The plug-in that the parameter ``segmenter`` selects, which may be ``auto``."""
    if name != "auto":
        return name
    return "geometric" if why_not_sam() else "sam"


def fallback_notice(name: str) -> str:
    """What to tell the user if the parameter ``segmenter`` is ``auto`` and SAM cannot run."""
    if name != "auto" or not (reason := why_not_sam()):
        return ""
    return (
        f"Using the geometric segmenter, which merges and splits real things more often. {reason}."
    )


def cached_weights() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(_REPOSITORY, _FILE, revision=_REVISION)
    return Path(cached) if isinstance(cached, str) else None


def require_weights() -> Path:
    """The checkpoint file. Raise ``MODEL_UNAVAILABLE`` if it or PyTorch is missing."""
    if (reason := why_not_sam()) or (path := cached_weights()) is None:
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"{reason}, or set the perception node's parameter segmenter to geometric.",
        )
    return path


def download_weights() -> Path:
    """Fetch the checkpoint file, unless it is in the cache."""
    from huggingface_hub import hf_hub_download

    try:
        return cached_weights() or Path(hf_hub_download(_REPOSITORY, _FILE, revision=_REVISION))
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"Cannot download {_REPOSITORY} ({type(error).__name__}). Check the network and the "
            "free disk space, or set the perception node's parameter segmenter to geometric.",
        ) from error
