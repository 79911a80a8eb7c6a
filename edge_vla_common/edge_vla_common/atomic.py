"""Atomic writes: a reader, or a crash, sees the old content or the new, and never a part."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

UNFINISHED_PREFIX = ".unfinished-"
"""Starts the name of the scratch folder that a killed writer leaves behind."""


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write a file or a folder at, and then rename it to ``path``.

    Missing parent folders are made. If the block raises, ``path`` is left as it was.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=UNFINISHED_PREFIX, dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        yield scratch
        scratch.replace(path)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace a file's content, and flush it to the disk. Text is written as UTF-8."""
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
