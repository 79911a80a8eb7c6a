"""How much memory processes hold."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

_PARENT_FIELD, _RESIDENT_FIELD = 1, 21  # In /proc/PID/stat, after the name.


def resident_mb(roots: Mapping[str, int]) -> dict[str, float]:
    """The resident memory of each named process with all its descendants, in MB of 2**20 bytes.

    A page that several processes share is counted in each.
    """
    pages: dict[int, int] = {}
    children = defaultdict(list)
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):  # It ended meanwhile.
            fields = (entry / "stat").read_bytes().rpartition(b")")[2].split()
            pages[int(entry.name)] = int(fields[_RESIDENT_FIELD])
            children[int(fields[_PARENT_FIELD])].append(int(entry.name))

    def total(pid: int) -> int:
        return pages[pid] + sum(map(total, children[pid]))

    page_mb = os.sysconf("SC_PAGE_SIZE") / 2**20
    return {name: round(total(pid) * page_mb, 1) for name, pid in roots.items() if pages.get(pid)}
