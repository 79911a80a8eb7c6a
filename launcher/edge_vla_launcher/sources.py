"""The workspace's sources, in a checkout or in an installed wheel."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

# What editors and tools leave behind.
_LITTER = re.compile(r"\..*|__pycache__|.*\.(egg-info|pyc|swp|orig)|.*~|#.*#")


def package_folders(sources: Path) -> list[Path]:
    return sorted(manifest.parent for manifest in sources.glob("*/package.xml"))


def source_files(folder: Path) -> Iterator[Path]:
    """Every file under a folder, through symbolic links, in a fixed order."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if _LITTER.fullmatch(entry.name):
            continue
        if entry.is_dir():
            yield from source_files(Path(entry.path))
        elif entry.is_file():
            yield Path(entry.path)
