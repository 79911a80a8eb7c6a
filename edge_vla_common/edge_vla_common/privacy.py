"""Makes stored camera frames and typed text unreadable to other users, whatever the umask."""

import contextlib
import stat
from pathlib import Path

_GROUP_AND_OTHERS = 0o077


def make_private_folder(folder: Path) -> None:
    """Create a folder and its missing parents with mode 0700. Existing folders are unchanged."""
    if not folder.parent.exists():
        make_private_folder(folder.parent)
    folder.mkdir(0o700, exist_ok=True)


def make_private(path: Path) -> None:
    """Remove group and other permissions from a file, or from a folder and its contents.

    Symlinks, missing paths, other users' files and folders that are already private are skipped.
    """
    with contextlib.suppress(OSError):
        mode = path.lstat().st_mode
        if mode & _GROUP_AND_OTHERS and not stat.S_ISLNK(mode):
            # Change the folder last, so that the next call does not skip a half-finished folder.
            for each in path.iterdir() if stat.S_ISDIR(mode) else ():
                make_private(each)
            path.chmod(stat.S_IMODE(mode) & ~_GROUP_AND_OTHERS)
