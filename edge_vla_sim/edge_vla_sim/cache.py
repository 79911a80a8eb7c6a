"""The folder for files that can be made again."""

import os
from pathlib import Path

from edge_vla_common.errors import ConfigurationError


def cache_folder(name: str) -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    home = Path(os.environ.get("EDGE_VLA_HOME") or user_cache / "edge-vla")
    folder = home.absolute() / "simulator" / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot make {folder}: {error.strerror}. Set EDGE_VLA_HOME to a writable folder."
        ) from error
    return folder
