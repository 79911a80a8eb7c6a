"""``EDGE_VLA_HOME``: the folder that holds everything the launcher downloads or builds.

Each environment and each package build has a folder that is named after a digest of its inputs,
and that never changes once it is marked ready. So checkouts share whatever is identical, nothing
changes under a running stack, and only installing and building need the lock.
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

_READY_FILE = ".ready"
_LOCK_TIMEOUT_S = 4 * 3600.0
_UNUSED_LIFETIME_S = 30 * 24 * 3600.0
# A safe path: special characters break CMake, compilers and `#!`, and long paths break conda.
_PLAIN_PATH = re.compile(r"[A-Za-z0-9_./+-]{1,80}")


def digest(*parts: str | bytes) -> str:
    """A short hash of the parts, for use in a file name."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(hashlib.sha256(os.fsencode(part)).digest())
    return hasher.hexdigest()[:12]


def is_ready(folder: Path) -> bool:
    """Whether the environment or build in this folder is complete."""
    # Path.exists would raise for a folder that this user may not read.
    return os.path.exists(folder / _READY_FILE)  # noqa: PTH110


def mark_ready(folder: Path) -> None:
    """Mark the folder as complete. The marker's timestamp records its last use."""
    (folder / _READY_FILE).touch()


def make_empty_folder(folder: Path) -> None:
    """Create the folder, removing whatever an interrupted attempt left in it."""
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)


class Home:
    """The layout of ``EDGE_VLA_HOME``.

    ``location`` is the folder that the user chose, and appears in messages. ``path`` is given to
    build tools. It is a symlink if ``location`` is too long or has special characters.
    """

    def __init__(self, variables: Mapping[str, str]) -> None:
        cache = variables.get("XDG_CACHE_HOME") or "~/.cache"
        requested_path = variables.get("EDGE_VLA_HOME") or f"{cache}/edge-vla"
        self.location = Path(os.path.realpath(os.path.expanduser(requested_path)))  # noqa: PTH111
        is_plain_path = _PLAIN_PATH.fullmatch(str(self.location))
        self.path = self.location if is_plain_path else _plain_alias(self.location)
        self.environments = self.path / "environments"
        self.builds = self.path / "builds"
        self.downloads = self.path / "downloads"
        self.logs = self.path / "logs"

    @contextlib.contextmanager
    def locked(self) -> Iterator[int]:
        """Hold the write lock, and yield its descriptor.

        A child process that inherits the descriptor keeps the lock even if the launcher dies.
        """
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

    def remove_unused(self) -> None:
        """Delete the environments and builds that no command has needed for a month."""
        for parent in (self.environments, self.builds):
            for marker in list(parent.glob(f"*/{_READY_FILE}")):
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
    """A link to the folder, with a short, plain and stable path that only this user controls."""
    # Use /tmp, not TMPDIR. The environments embed this path, so it must be the same in each shell.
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
