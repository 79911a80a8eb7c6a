"""The on-disk cache for generated textures, meshes and Gazebo's own files."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from edge_vla_common.atomic import atomic_path
from edge_vla_common.config.folders import cache_home
from edge_vla_common.errors import ConfigurationError


def cache_folder(name: str) -> Path:
    """Return a subfolder of the simulator's cache, creating it if needed."""
    folder = cache_home() / "simulator" / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot make {folder}: {error.strerror}. Set EDGE_VLA_HOME to a writable folder."
        ) from error
    return folder


def cached_file(folder: Path, key: bytes, suffix: str, write: Callable[[Path], object]) -> Path:
    """Return the file named after the hash of ``key``. If it is missing, ``write`` creates it.

    Gazebo caches textures and meshes by file name, so different content must get different names.
    """
    path = folder / f"{hashlib.sha256(key).hexdigest()[:24]}{suffix}"
    if not path.exists():
        try:
            with atomic_path(path) as scratch:
                write(scratch)
        except OSError as error:
            raise ConfigurationError(
                f"Cannot write {path}: {error.strerror}. Free some space, or set EDGE_VLA_HOME."
            ) from error
    return path
