"""What was measured, and on which machine."""

import functools
import hashlib
import json
import os
import platform
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.ros import names
from edge_vla_description.profile import RobotProfile, load_robot_profile
from edge_vla_eval.bench.choices import Pace
from edge_vla_eval.bench.record import Hardware, Settings
from edge_vla_launcher.sources import source_files
from edge_vla_reasoning.backends.profile import load_model_profile
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_tools.cli.stack import NODE_PARAMETERS

_PACKAGES = ("agent", "bringup", "common", "control", "description", "perception", "reasoning")


def describe_run(
    suite: str, scenes: Sequence[SimScene], seed: int, pace: Pace, options: StackOptions
) -> tuple[Settings, RobotProfile]:
    """Settings that are equal on two machines when their trials may be pooled."""
    parameters = validate_parameters(options, NODE_PARAMETERS)
    # Only what the user changed, so that a new parameter does not orphan a half-finished run.
    changed = {
        node: each.model_dump(mode="json", exclude_defaults=True)
        for node, each in parameters.items()
    }
    reasoning, control = parameters[names.REASONING_NODE], parameters[names.CONTROL_NODE]
    model, robot = load_model_profile(reasoning.model), load_robot_profile(control.robot)
    changed[names.REASONING_NODE].pop("endpoint", None)
    for node, name in (
        (names.REASONING_NODE, "model"),
        (names.CONTROL_NODE, "robot"),
        (names.CONTROL_NODE, "cell"),
        (names.CONTROL_NODE, "rules"),
        (names.AGENT_NODE, "rules"),
        (names.AGENT_NODE, "manual"),
        (names.REASONING_NODE, "manual"),
    ):
        if os.path.isfile(value := changed[node].get(name, "")):  # noqa: PTH113 (never raises)
            changed[node][name] = Path(value)
    path = Path(suite).resolve()
    settings = Settings(
        suite=path.stem if path.suffix in (".yaml", ".yml") else path.name,
        suite_digest=_digest([scene.model_dump(exclude_defaults=True) for scene in scenes]),
        seed=seed,
        model=model.name,
        planner=control.planner.value,
        robot=robot.name,
        parameters_digest=_digest(changed),
        pace=pace,
    )
    return settings, robot


def describe_hardware() -> Hardware:
    cpu = _find(Path("/proc/cpuinfo"), "model name") or _read(Path("/proc/device-tree/model"))
    gpus = Path("/proc/driver/nvidia/gpus").glob("*/information")
    return Hardware(
        cpu=cpu or platform.machine(),
        cores=len(os.sched_getaffinity(0)),
        memory_gb=round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30, 1),
        gpu=next((_find(each, "Model") for each in gpus), None),
    )


@functools.cache
def source_digest() -> str:
    """Tells apart versions of the nodes' installed Python packages, with the data inside them."""
    folders = (Path(str(files(f"edge_vla_{name}"))) for name in _PACKAGES)
    return _digest([file for folder in folders for file in source_files(folder)])


def _digest(data: Any) -> str:
    """A path stands for its file's content."""

    def content_of(path: Path) -> str:
        return hashlib.sha256(path.read_bytes()).hexdigest()

    text = json.dumps(data, sort_keys=True, default=content_of)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _find(path: Path, key: str) -> str:
    match = re.search(rf"^{key}\s*:\s*(.+)$", _read(path), re.MULTILINE)
    return match[1] if match else ""


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip("\0\n")
    except OSError:
        return ""
