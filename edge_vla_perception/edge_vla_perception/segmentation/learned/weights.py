"""Downloads SAM's weights into the Hugging Face cache, and finds them there offline."""

from importlib.util import find_spec
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode

NAME = "sam2.1-tiny"
"""The model's name for ``edge-vla model pull``."""
DOWNLOAD_MB = 156
_REPOSITORY, _FILE = "facebook/sam2.1-hiera-tiny", "model.safetensors"


def has_torch() -> bool:
    """Whether PyTorch is installed. It is not imported, which takes seconds."""
    try:
        return find_spec("torch") is not None
    except ModuleNotFoundError:
        return False


def resolve_segmenter(name: str) -> str:
    """The plug-in that the parameter ``segmenter`` selects, which may be ``auto``."""
    if name != "auto":
        return name
    return "sam" if has_torch() else "geometric"


def cached_weights() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(_REPOSITORY, _FILE)
    return Path(cached) if isinstance(cached, str) else None


def require_weights() -> Path:
    """The checkpoint file. Raise ``MODEL_UNAVAILABLE`` if it or PyTorch is missing."""
    alternative = "or set the perception node's parameter segmenter to geometric."
    if not has_torch():
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"The segmenter sam needs PyTorch. Install it, {alternative}",
        )
    if (path := cached_weights()) is None:
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"The segmenter's model {_REPOSITORY} is not on this machine. Download it once with "
            f"`edge-vla model pull {NAME}` ({DOWNLOAD_MB} MB), {alternative}",
        )
    return path


def download_weights() -> Path:
    """Fetch the checkpoint file, unless it is in the cache."""
    from huggingface_hub import hf_hub_download

    try:
        return cached_weights() or Path(hf_hub_download(_REPOSITORY, _FILE))
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"Cannot download {_REPOSITORY} ({type(error).__name__}). Check the network and the "
            "free disk space.",
        ) from error
