"""The folder for files that can be made again."""

from pathlib import Path

from edge_vla_common.config.folders import cache_home
from edge_vla_common.errors import ConfigurationError


def cache_folder(name: str) -> Path:
    folder = cache_home() / "simulator" / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot make {folder}: {error.strerror}. Set EDGE_VLA_HOME to a writable folder."
        ) from error
    return folder
