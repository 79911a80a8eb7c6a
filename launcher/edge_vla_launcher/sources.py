"""Lists the workspace's source files, in a checkout or in an installed wheel."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

SCRIPTS = Path(__file__).with_name("scripts")
"""The folder of the scripts that the launcher runs in other processes."""

# Hidden files, caches, and editors' backups.
_IGNORED_NAMES = re.compile(r"\..*|__pycache__|.*\.(egg-info|pyc|swp|orig)|.*~|#.*#")


def package_folders(sources: Path) -> list[Path]:
    return sorted(manifest.parent for manifest in sources.glob("*/package.xml"))


def source_files(folder: Path) -> Iterator[Path]:
    """Every file under a folder, through symbolic links, in a fixed order."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if _IGNORED_NAMES.fullmatch(entry.name):
            continue
        if entry.is_dir():
            yield from source_files(Path(entry.path))
        elif entry.is_file():
            yield Path(entry.path)
