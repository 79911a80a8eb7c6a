"""Hashes a run's scenes, parameters and code, to tell which trials may be pooled."""

import functools
import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.ros import names
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.bench.record import RunSettings
from edge_vla_eval.harness.digests import digest, mesh_digests
from edge_vla_eval.options import Pace
from edge_vla_reasoning.backends.profile import load_model_profile
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_tools.stack import NODE_PARAMETERS

_NODE_PACKAGES = "agent bringup common control description perception reasoning skills"
# Parameters that may name a file. The file's content is hashed in place of its path.
_FILE_PARAMETERS = {
    names.REASONING_NODE: ("model", "manual"),
    names.PERCEPTION_NODE: ("surfaces",),
    names.CONTROL_NODE: ("robot", "cell", "rules", "surfaces"),
    names.AGENT_NODE: ("rules", "manual"),
}


def run_settings(
    suite: str,
    scenes: Sequence[SimScene],
    seed: int,
    pace: Pace,
    options: StackOptions,
    data_files: Sequence[Path] = (),
) -> RunSettings:
    """Describe a run so that the same set-up gives equal settings on any machine.

    ``data_files`` define a suite that is not made of scene files.
    """
    parameters = validate_parameters(options, NODE_PARAMETERS)
    # Defaults are left out, so that a version with a new parameter can resume an older run.
    non_defaults = {
        node: values.model_dump(mode="json", exclude_defaults=True)
        for node, values in parameters.items()
    }
    non_defaults[names.REASONING_NODE].pop("endpoint", None)
    for node, keys in _FILE_PARAMETERS.items():
        for key in keys:
            # Unlike Path.is_file, this does not raise for a very long value.
            if os.path.isfile(value := non_defaults[node].get(key, "")):  # noqa: PTH113
                non_defaults[node][key] = Path(value)
    path, control = Path(suite).resolve(), parameters[names.CONTROL_NODE]
    contents = [scene.model_dump(exclude_defaults=True) for scene in scenes]
    contents += filter(None, map(mesh_digests, scenes))
    return RunSettings(
        suite=path.stem if path.suffix in (".yaml", ".yml") else path.name,
        suite_digest=digest([*contents, *data_files]),
        seed=seed,
        model=load_model_profile(parameters[names.REASONING_NODE].model).name,
        planner=control.planner,
        robot=load_robot_profile(control.robot).name,
        parameters_digest=digest(non_defaults),
        pace=pace,
    )


@functools.cache
def source_digest() -> str:
    """Hash the installed packages that the nodes run, data files included."""
    folders = (Path(str(files(f"edge_vla_{name}"))) for name in _NODE_PACKAGES.split())
    paths = (path for folder in folders for path in sorted(folder.rglob("[!.]*")))
    return digest([path for path in paths if path.is_file() and "__pycache__" not in path.parts])
