"""Access to the Hugging Face hub's cache, shared by the embedded and the generative models."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode


def model_folder(model: str, file: str) -> Path:
    """The cached snapshot of a hub repository that holds ``file``, or else ``model`` as a path."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        from huggingface_hub import try_to_load_from_cache

        with suppress(ValueError):  # Raised for a name that cannot be a repository's.
            if isinstance(cached := try_to_load_from_cache(model, file), str):
                return Path(cached).parent
    return folder


@contextmanager
def downloading(what: str) -> Iterator[None]:
    """Turn any failure of a download in the block into ``MODEL_UNAVAILABLE``."""
    try:
        yield
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"Cannot download {what} ({type(error).__name__}). Check the name, the network and "
            "the free disk space.",
        ) from error
