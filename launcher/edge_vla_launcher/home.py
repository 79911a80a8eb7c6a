"""EDGE_VLA_HOME: the folder that holds everything the launcher downloads or builds.

Each environment and each built package has a folder named after a digest of all that went into
it, and is never changed once it is marked ready. So checkouts share exactly what is the same in
both, nothing changes under a running stack, and only making something needs the lock.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_launcher.steps import say

_READY = ".ready"
_LOCK_TIMEOUT_S = 4 * 3600.0
_UNUSED_LIFETIME_S = 30 * 24 * 3600.0
# Compilers, CMake and `#!` lines mishandle other characters, and conda's binaries longer paths.
_PLAIN_PATH = re.compile(r"[A-Za-z0-9_./+-]{1,80}")


def digest(*parts: str | bytes) -> str:
    """A short name for exactly these parts."""
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(os.fsencode(part)).digest())
    return total.hexdigest()[:12]


def is_ready(folder: Path) -> bool:
    return os.path.exists(folder / _READY)  # noqa: PTH110  Path.exists raises if it may not look.


def mark_ready(folder: Path) -> None:
    """Record that the folder is complete, and that it was needed just now."""
    (folder / _READY).touch()


def start_afresh(folder: Path) -> None:
    """Make the folder, empty of whatever an interrupted attempt left."""
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)


class Home:
    """The launcher's folder."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        cache = variables.get("XDG_CACHE_HOME") or "~/.cache"
        chosen = variables.get("EDGE_VLA_HOME") or f"{cache}/edge-vla"
        self.location = Path(os.path.realpath(os.path.expanduser(chosen)))  # noqa: PTH111
        plain = _PLAIN_PATH.fullmatch(str(self.location))
        self.path = self.location if plain else _plain_alias(self.location)
        self.environments = self.path / "environments"
        self.builds = self.path / "builds"
        self.downloads = self.path / "downloads"
        self.logs = self.path / "logs"

    @contextlib.contextmanager
    def locked(self) -> Iterator[int]:
        """Be the only writer. A child that inherits the descriptor keeps the lock if we die."""
        try:
            self.location.mkdir(parents=True, exist_ok=True)
            lock = (self.path / "lock").open("w")
        except OSError as error:
            raise ConfigurationError(
                f"Cannot write to {self.location}: {error.strerror}. Set EDGE_VLA_HOME to a "
                "folder that you can write to."
            ) from error
        with lock:
            self._acquire(lock.fileno())
            yield lock.fileno()

    def require_space(self, needed_gb: float) -> None:
        """Raise unless this much more fits on the disk."""
        free_gb = shutil.disk_usage(self.location).free / 1e9
        if free_gb < needed_gb:
            raise ConfigurationError(
                f"Too little disk space: setting up needs {needed_gb:.1f} GB in {self.location}, "
                f"and {free_gb:.1f} GB is free. Free some, or set EDGE_VLA_HOME to a folder on "
                "a larger disk."
            )

    def remove_unused(self) -> None:
        """Delete the environments and builds that no command has needed for a month."""
        for parent in (self.environments, self.builds):
            for marker in list(parent.glob(f"*/{_READY}")):
                if time.time() - marker.stat().st_mtime > _UNUSED_LIFETIME_S:
                    marker.unlink()
                    shutil.rmtree(marker.parent, ignore_errors=True)

    def _acquire(self, descriptor: int) -> None:
        deadline = time.monotonic() + _LOCK_TIMEOUT_S
        announced = False
        while time.monotonic() < deadline:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            if not announced:
                say(f"Waiting for another edge-vla, which is setting up {self.location}")
                announced = True
            time.sleep(0.2)  # flock cannot wait with a deadline.
        raise EdgeVlaError(
            ErrorCode.TIMEOUT,
            f"Another process has held {self.location / 'lock'} for hours. End it and try again.",
        )


def _plain_alias(location: Path) -> Path:
    """A link to the folder with a plain name, the same every time, that only this user controls."""
    # Not TMPDIR: the name is written into the environments, so it must not vary between shells.
    links = Path(f"/tmp/edge-vla-{os.getuid()}")
    links.mkdir(mode=0o700, exist_ok=True)
    status = links.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise ConfigurationError(
            f"{links} is not private to you. Remove it, or set EDGE_VLA_HOME to a short path "
            "without spaces."
        )
    alias = links / digest(str(location))
    with contextlib.suppress(FileExistsError):
        alias.symlink_to(location)
    return alias
