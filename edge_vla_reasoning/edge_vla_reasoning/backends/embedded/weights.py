"""Where the embedded reasoner's weights are. Only `download_weights` uses the network.

The OCR models ship inside the ``rapidocr`` wheel. Run this module to download the rest.
"""

import sys
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings

_FILES = ("config.json", "model.safetensors", "tokenizer.json")


def hub_files(settings: EmbeddedSettings) -> dict[str, tuple[str, ...]]:
    """The files needed from each hub repository."""
    return {} if Path(settings.model).expanduser().is_dir() else {settings.model: _FILES}


def download_weights(settings: EmbeddedSettings) -> None:
    """Fetch whatever the hub's cache lacks, with progress bars."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for repository, names in hub_files(settings).items():
        for name in names:
            try:
                if not isinstance(try_to_load_from_cache(repository, name), str):
                    hf_hub_download(repository, name)
            except Exception as error:  # The hub's client raises its HTTP library's errors too.
                raise EdgeVlaError(
                    ErrorCode.MODEL_UNAVAILABLE,
                    f"Cannot download {name} of {repository} ({type(error).__name__}). "
                    "Check the name, the network and the free disk space.",
                ) from error


def find_weights(settings: EmbeddedSettings) -> Path:
    """The folder that holds the model, or ``MODEL_UNAVAILABLE`` with how to get it."""
    from huggingface_hub import try_to_load_from_cache

    folder = Path(settings.model).expanduser()
    if not folder.is_dir():
        try:
            cached = try_to_load_from_cache(settings.model, _FILES[0])
        except ValueError:  # A path that does not exist is no hub name either.
            cached = None
        if isinstance(cached, str):
            folder = Path(cached).parent
    missing = [name for name in _FILES if not (folder / name).is_file()]
    if missing:
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"The model {settings.model} is not on this machine ({missing[0]} is missing). "
            f"Download it once with `python3 -m {__spec__.name} {settings.model}`, "
            "or name a folder that holds it in the model profile.",
        )
    return folder


if __name__ == "__main__":
    try:
        download_weights(
            EmbeddedSettings(model=sys.argv[1]) if sys.argv[1:] else EmbeddedSettings()
        )
    except EdgeVlaError as failure:
        sys.exit(failure.message)
