"""The ``plan_launch`` executable: tells the launch file which processes to start.

    plan_launch FOLDER ARGUMENTS_AS_JSON

It runs on the workspace's Python, and writes the parameter files and ``plan.json`` into FOLDER.
The sockets that reserve the node names go to the launch process over stdin, which is a Unix socket.
"""

import json
import socket
import sys
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_packages_with_prefixes

from edge_vla_bringup.domain import claim_stack, gazebo_environment
from edge_vla_bringup.options import LaunchOptions
from edge_vla_bringup.process_reaper import REAPER_EXIT_S, reaper_command
from edge_vla_bringup.processes import STATUS_FILE, Process
from edge_vla_bringup.ros_programs import ARGUMENT_TO_SKIP_PACKAGE, LaunchPlan
from edge_vla_common.config.files import validate
from edge_vla_common.errors import ConfigurationError, EdgeVlaError
from edge_vla_control.planning.moveit_installation import check_moveit_installation


def _plan(folder: Path, arguments: dict[str, str]) -> dict[str, Any]:
    options = validate(LaunchOptions, arguments, "launch argument")
    plan = LaunchPlan(options, folder)
    installed = get_packages_with_prefixes()
    if missing := [package for package in plan.packages() if package not in installed]:
        switches = " ".join(dict.fromkeys(ARGUMENT_TO_SKIP_PACKAGE[package] for package in missing))
        raise ConfigurationError(
            f"Not installed: {', '.join(missing)}. Install them, or launch with {switches}"
        )
    if plan.uses_moveit:
        check_moveit_installation()
    claims = claim_stack(options)
    with socket.socket(fileno=sys.stdin.fileno()) as channel:
        socket.send_fds(channel, [b"\0"], [claim.fileno() for claim in claims])
    partition = [f"GZ_PARTITION={gazebo_environment()['GZ_PARTITION']}"] if options.sim else []
    return {
        "messages": [plan.summary(), *partition],
        "status_file": str(folder / STATUS_FILE),
        "processes": list(map(_process_as_json, plan.processes())),
    }


def _process_as_json(process: Process) -> dict[str, Any]:
    command = [process.program, *process.arguments] if process.package else process.command()
    return {
        "name": process.name,
        "package": process.package,
        "command": command,
        "prefix": [*reaper_command(process.grace_s), *process.prefix],
        "environment": process.added_environment(),
        "exit_s": process.grace_s + REAPER_EXIT_S,
        "respawn": process.respawn,
        "optional": process.optional,
    }


def main() -> None:
    folder = Path(sys.argv[1])
    try:
        plan = _plan(folder, json.loads(sys.argv[2]))
    except EdgeVlaError as error:
        plan = {"code": error.code, "error": error.message}
    (folder / "plan.json").write_text(json.dumps(plan))
