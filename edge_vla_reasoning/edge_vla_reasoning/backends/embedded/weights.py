"""Downloads SigLIP2's weights, and finds them offline. Run this module to download them.

The OCR models need no download, since they ship in the ``rapidocr`` wheel.
"""

import sys
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.backends.hub import downloading, model_folder

_FILES = ("config.json", "model.safetensors", "tokenizer.json")


def download_weights(settings: EmbeddedSettings) -> None:
    """Fetch whatever the hub's cache lacks, with progress bars. A local folder needs nothing."""
    from huggingface_hub import hf_hub_download

    if Path(settings.model).expanduser().is_dir():
        return
    for name in _FILES:
        if not (model_folder(settings.model, name) / name).is_file():
            with downloading(f"{name} of {settings.model}"):
                hf_hub_download(settings.model, name)


def find_weights(settings: EmbeddedSettings) -> Path:
    """The folder that holds the model, or ``MODEL_UNAVAILABLE`` with how to get it."""
    folder = model_folder(settings.model, _FILES[0])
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
