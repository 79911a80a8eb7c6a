"""Makes stored camera frames and typed text unreadable to other users, whatever the umask."""

import contextlib
import stat
from pathlib import Path

_GROUP_AND_OTHERS = 0o077


def make_private_folder(folder: Path) -> None:
    """Create a folder and its missing parents for the owner alone. An existing one is unchanged."""
    if not folder.parent.exists():
        make_private_folder(folder.parent)
    folder.mkdir(0o700, exist_ok=True)


def make_private(path: Path) -> None:
    """Take all access to a file, or a folder and its contents, from everyone but the owner.

    Links, missing paths and other users' files are skipped. So is a folder that is private already.
    """
    with contextlib.suppress(OSError):
        mode = path.lstat().st_mode
        if mode & _GROUP_AND_OTHERS and not stat.S_ISLNK(mode):
            # Change the folder last. After an interruption, the next call then does not skip it.
            for each in path.iterdir() if stat.S_ISDIR(mode) else ():
                make_private(each)
            path.chmod(stat.S_IMODE(mode) & ~_GROUP_AND_OTHERS)
