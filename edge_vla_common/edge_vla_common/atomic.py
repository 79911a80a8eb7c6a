"""Atomic writes: even after a crash, a file has either its old content or all of the new."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from edge_vla_common.privacy import make_private, make_private_folder

UNFINISHED_PREFIX = ".unfinished-"
"""The prefix of scratch folders' names. A writer that is killed leaves its folder behind."""


@contextlib.contextmanager
def atomic_path(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path to write a file or a folder at, and then rename it to ``path``.

    Missing parent folders are made. If the block raises, ``path`` is left as it was. With
    ``private``, only the owner can read the new files and folders.
    """
    if private:
        make_private_folder(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=UNFINISHED_PREFIX, dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        yield scratch
        if private:
            make_private(scratch)
        scratch.replace(path)


def write_atomically(path: Path, content: str | bytes, *, private: bool = False) -> None:
    """Replace a file's content, and flush it to the disk. Text is written as UTF-8."""
    with atomic_path(path, private=private) as scratch, scratch.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
