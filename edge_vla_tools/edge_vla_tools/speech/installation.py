"""Checks for the speech libraries, and finds or downloads Whisper's weights."""

from importlib.util import find_spec
from pathlib import Path

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode, InputError
from edge_vla_tools.output import note

DOWNLOAD_MB = {"whisper-tiny": 150, "whisper-base": 290, "whisper-small": 970}
"""The speech models that can be chosen by name, and their sizes."""
DEFAULT_MODEL = "whisper-base"
LANGUAGES = ("en", "es", "de", "fr")

_FILES = (
    *("config.json", "generation_config.json", "preprocessor_config.json"),
    *("tokenizer.json", "tokenizer_config.json", "model.safetensors"),
)


def require_libraries() -> None:
    """Raise `ConfigurationError` if the extra is missing. The portable runtime installs it."""
    if missing := [name for name in ("av", "miniaudio", "silero_vad") if not find_spec(name)]:
        raise ConfigurationError(
            f"Speech needs the Python package {missing[0]}. In the checkout, run "
            "`pip install -r requirements/speech.pip.in`."
        )


def cached_weights(name: str) -> Path | None:
    """The folder of a named model in the Hugging Face cache, if it is complete."""
    from huggingface_hub import try_to_load_from_cache

    files = [try_to_load_from_cache(f"openai/{name}", file) for file in _FILES]
    return Path(str(files[0])).parent if all(isinstance(each, str) for each in files) else None


def fetch_weights(model: str) -> Path:
    """The folder of a model, given by its name or its path. Only a missing one is downloaded."""
    name = model.removeprefix("openai/")
    if name not in DOWNLOAD_MB:
        if not (folder := Path(model).expanduser()).is_dir():
            raise InputError(
                f"There is no speech model '{model}'. Give a folder, or one of "
                f"{', '.join(DOWNLOAD_MB)}."
            )
        return folder
    if cached := cached_weights(name):
        return cached
    from huggingface_hub import hf_hub_download

    note(f"edge-vla: Downloading the speech model {name}, once: {DOWNLOAD_MB[name]} MB ...")
    try:
        files = [hf_hub_download(f"openai/{name}", file) for file in _FILES]
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"Cannot download {name} ({type(error).__name__}). Run `edge-vla model pull {name}` "
            "while online, or give a folder that holds it to --speech-model.",
        ) from error
    return Path(files[0]).parent
