"""Checks that run before any download, so that an obvious mistake is reported at once.

The commands check their input in full later. This module refuses only a subset of that input.
"""

import argparse
import os
from pathlib import Path

from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_common.types.plan import check_instruction
from edge_vla_tools.cli.commands import ground
from edge_vla_tools.cli.host import Host

OLDEST_GLIBC = (2, 28)
"""The ROS wheels need this version, and the conda packages are pinned to need no later one."""

# For each option that takes a path or a built-in name: the kind of file, and the built-ins' folder.
_FILE_OPTIONS = {
    "scene": ("scene", "edge_vla_sim/edge_vla_sim/scenes"),
    "model": ("model profile", "models"),
    "robot": ("robot profile", "edge_vla_description/edge_vla_description/robots"),
    "params": ("parameter file", "edge_vla_bringup/edge_vla_bringup/config"),
}


def check_host(host: Host) -> None:
    """Raise `ConfigurationError` unless the portable runtime's binaries can run on the host."""
    if (host.system, host.machine) != ("Linux", "x86_64"):
        raise ConfigurationError(
            f"The portable runtime needs x86-64 Linux, and this is {host.system} on "
            f"{host.machine}. Build and source the workspace on ROS 2 Humble instead: see "
            f"{host.install_guide}."
        )
    if host.glibc is None or host.glibc < OLDEST_GLIBC:
        found = ".".join(map(str, host.glibc)) if host.glibc else "another C library"
        raise ConfigurationError(
            f"The portable runtime needs glibc {'.'.join(map(str, OLDEST_GLIBC))} or later, "
            f"and this machine has {found}. Use a later distribution, such as Ubuntu 22.04, "
            "or a container of one."
        )


def instructions_of(arguments: argparse.Namespace) -> list[str]:
    instruction = getattr(arguments, "instruction", None)
    return list(getattr(arguments, "instructions", [])) if instruction is None else [instruction]


def check_arguments(sources: Path, arguments: argparse.Namespace) -> None:
    """Raise `InputError` for an unusable instruction or a missing file."""
    instructions = instructions_of(arguments)
    if len(instructions) == 1:  # Among several instructions, the valid ones are still answered.
        check_instruction(instructions[0])
    for option, (file_kind, folder) in _FILE_OPTIONS.items():
        built_in = sorted(file.stem for file in (sources / folder).glob("*.yaml"))
        values = getattr(arguments, option, None) or []
        for value in map(str, values if isinstance(values, list) else [values]):
            if value not in built_in:
                _require_path(
                    value, file_kind, f"Give the path of one, or one of {', '.join(built_in)}"
                )
    if arguments.command == "ground":
        ground.check_sources(arguments)
        for option in ground.FILE_OPTIONS if arguments.record is None else ():
            _require_path(str(getattr(arguments, option)), f"--{option} file")
    if audio := getattr(arguments, "audio", None):
        _require_path(str(audio), "audio file")
    suite = getattr(arguments, "suite", "")
    if "/" in suite or "." in suite:  # No built-in suite has either character in its name.
        _require_path(suite, "scene file or folder")


def _require_path(path: str, file_kind: str, remedy: str = "Check the path") -> None:
    # pathlib would raise for a very long name, or for ~ with an unknown user.
    if not os.path.exists(os.path.expanduser(path)):  # noqa: PTH110, PTH111
        raise InputError(f"There is no {file_kind} '{path}'. {remedy}.")
