"""Reads the CPU time and peak RAM of a process tree from Linux's /proc."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from edge_vla_bringup.process_reaper import children_of

_PARENT_FIELD, _TIME_FIELDS = 1, slice(11, 15)  # In /proc/PID/stat, after the name.


@dataclass(frozen=True)
class Usage:
    """Totals over processes. Shared memory, such as libraries, is counted once for each."""

    cpu_s: float
    peak_memory_mb: float


def parent_of(pid: int) -> int:
    return int(_stat(pid)[_PARENT_FIELD])


def process_tree(pid: int) -> list[int]:
    return [pid, *(each for child in children_of(pid) for each in process_tree(child))]


def usage_of(pids: list[int]) -> Usage:
    ticks = peak_kb = 0
    for pid in pids:
        with contextlib.suppress(OSError):  # It exited, and its time now counts in its parent.
            ticks += sum(map(int, _stat(pid)[_TIME_FIELDS]))
            status = Path(f"/proc/{pid}/status").read_bytes()
            peak_kb += sum(map(int, re.findall(rb"VmHWM:\s*(\d+)", status)))
    return Usage(ticks / os.sysconf("SC_CLK_TCK"), peak_kb * 1024 / 1e6)


def _stat(pid: int) -> list[bytes]:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
