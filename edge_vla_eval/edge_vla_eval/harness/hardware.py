"""Describes the computer that a measurement ran on."""

import os
import platform
import re
from pathlib import Path

from pydantic import BaseModel


class Hardware(BaseModel, frozen=True, allow_inf_nan=False):
    """A computer, as stored with results. ``cores`` counts those that the process may use."""

    cpu: str
    cores: int
    memory_gb: float
    gpu: str | None = None

    def __str__(self) -> str:
        parts = (self.cpu, f"{self.cores} cores", f"{self.memory_gb:g} GB", self.gpu)
        return ", ".join(part for part in parts if part)


def describe_hardware() -> Hardware:
    # ARM boards such as the Jetson give their model in the device tree, not in cpuinfo.
    cpu = _field(Path("/proc/cpuinfo"), "model name") or _read(Path("/proc/device-tree/model"))
    gpus = Path("/proc/driver/nvidia/gpus").glob("*/information")
    return Hardware(
        cpu=cpu or platform.machine(),
        cores=len(os.sched_getaffinity(0)),
        memory_gb=round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30, 1),
        gpu=next((_field(path, "Model") for path in gpus), None),
    )


def _field(path: Path, key: str) -> str:
    match = re.search(rf"^{key}\s*:\s*(.+)$", _read(path), re.MULTILINE)
    return match[1] if match else ""


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip("\0\n")
    except OSError:
        return ""
