"""Find the suite's meshes: in a folder that the user names, or in the cache, after a download.

The meshes are from the YCB Object and Model Set (Calli et al., CC BY 4.0), as the repository
elpis-lab/YCB_Dataset has them. Every file is checked against ``ycb.sha256``.
"""

import hashlib
import http.client
import os
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path

from edge_vla_common.atomic import write_atomically
from edge_vla_common.config.folders import user_path
from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_sim.assets.cache import cache_folder

FOLDER_VARIABLE = "EDGE_VLA_YCB"

_REPOSITORY = "elpis-lab/YCB_Dataset"
_COMMIT = "b7d8884aff05a801df77486fbc87ebdc7716b309"
_URL = f"https://raw.githubusercontent.com/{_REPOSITORY}/{_COMMIT}/ycb"
_CREDIT = "the YCB Object and Model Set (Calli et al., CC BY 4.0)"
_SOURCE = f"github.com/{_REPOSITORY} at commit {_COMMIT[:7]}"
_TIMEOUT_S = 10.0
_MAX_FILE_BYTES = 20 << 20

Checksums = Mapping[str, str]
"""The SHA-256 of each file, by its path within the data set's ``ycb`` folder."""


def mesh_folder(named: Path | None, announce: Callable[[str], None]) -> Path:
    """The folder that holds the suite's meshes. Unless the user names one, they are downloaded."""
    if folder := named or os.environ.get(FOLDER_VARIABLE):
        return checked_copy(user_path(folder), pinned_checksums())
    return download(_URL, pinned_checksums(), announce)


def pinned_checksums() -> Checksums:
    lines = Path(__file__).with_name("ycb.sha256").read_text(encoding="ascii").splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def checked_copy(folder: Path, checksums: Checksums) -> Path:
    """The ``ycb`` folder of a copy of the repository, given that folder or its parent."""
    if os.path.isdir(folder / "ycb"):  # noqa: PTH112 (Path.is_dir raises on a long name)
        folder /= "ycb"
    for name, checksum in checksums.items():
        if problem := _problem(folder / name, checksum):
            raise InputError(
                f"Cannot use {folder / name}: {problem}. Give --ycb or {FOLDER_VARIABLE} a copy of "
                f"{_SOURCE}, or leave both out to download the meshes."
            )
    return folder


def download(url: str, checksums: Checksums, announce: Callable[[str], None]) -> Path:
    """Fetch each file that the cache lacks or holds damaged, and return the cache's folder."""
    folder = cache_folder("ycb")
    missing = [name for name, checksum in checksums.items() if _problem(folder / name, checksum)]
    if missing:
        announce(f"Downloading {len(missing)} files of {_CREDIT} to {folder}.")
    way_out = f"Try again, or give --ycb or {FOLDER_VARIABLE} a copy of {_SOURCE}."
    for name in missing:
        try:
            with urllib.request.urlopen(f"{url}/{name}", timeout=_TIMEOUT_S) as reply:
                content = reply.read(_MAX_FILE_BYTES)
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise ConfigurationError(
                f"Cannot download {url}/{name}: {reason}. {way_out}"
            ) from error
        if hashlib.sha256(content).hexdigest() != checksums[name]:
            raise ConfigurationError(f"{url}/{name} arrived with a wrong checksum. {way_out}")
        try:
            write_atomically(folder / name, content)
        except OSError as error:
            raise ConfigurationError(
                f"Cannot write {folder / name}: {error.strerror}. "
                "Free some space, or set EDGE_VLA_HOME."
            ) from error
    return folder


def _problem(path: Path, checksum: str) -> str:
    """Why a file is not the pinned one. Empty if it is."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES)
    except OSError as error:
        return str(error.strerror)
    return "" if hashlib.sha256(content).hexdigest() == checksum else "its checksum is wrong"
