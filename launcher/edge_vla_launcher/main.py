"""Parses the command line, provides what the command needs, and becomes the command."""

import argparse
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.result import InstructionResult
from edge_vla_launcher import models, preflight
from edge_vla_launcher.environments import SIM
from edge_vla_launcher.host import Host
from edge_vla_launcher.runtime import Runtime, last_used_variables
from edge_vla_launcher.steps import say
from edge_vla_launcher.variables import with_quiet_defaults
from edge_vla_tools.cli.commands.run import become, command_line
from edge_vla_tools.cli.main import build_parser
from edge_vla_tools.cli.output import Results, exit_status_of_error

_COMMAND_PACKAGES = ("edge_vla_tools.cli.commands", "edge_vla_eval.commands")
_NEED_GAZEBO = {"bench", "demo", "doctor", "run", "speed", "test", "up"}
_NEED_A_MODEL = {"bench", "demo", "doctor", "ground", "speed", "test", "up"}
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


def launch(sources: Path, argv: Sequence[str]) -> int:
    """Replace this process with the command, or return an exit status after saying why not."""
    arguments = build_parser(_COMMAND_PACKAGES).parse_args(argv)
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:  # Under nohup, it must stay ignored.
            signal.signal(number, signal.default_int_handler)
    try:
        installed = installed_command(os.environ)
        if installed and arguments.command != "test":
            become([str(installed), *argv], with_quiet_defaults(os.environ))
        _enter_portable_runtime(sources, arguments, argv)
    except EdgeVlaError as error:
        return _report(error, arguments)
    except OSError as error:
        message = (
            f"Cannot set up: {error}. Check that file's permissions and the free disk space, "
            "or set EDGE_VLA_HOME to another folder."
        )
        return _report(EdgeVlaError(ErrorCode.NOT_READY, message), arguments)
    except KeyboardInterrupt:
        message = "Interrupted. Run the command again to carry on setting up."
        return _report(EdgeVlaError(ErrorCode.CANCELLED, message), arguments)


def _report(error: EdgeVlaError, arguments: argparse.Namespace) -> int:
    """End as the command itself would have: with one line, and a result for each instruction."""
    say(error.message)
    if getattr(arguments, "json", False):
        results = Results(sys.stdout, as_json=True)
        for instruction in preflight.instructions_of(arguments) or [""]:
            results.add(InstructionResult.of_error(instruction, error))
    return exit_status_of_error(error)


def installed_command(variables: Mapping[str, str]) -> Path | None:
    """The edge-vla of a workspace that is built and sourced on a ROS installation, if any."""
    if variables.get("ROS_DISTRO"):  # The portable runtime never sets it.
        for prefix in filter(None, variables.get("AMENT_PREFIX_PATH", "").split(":")):
            command = Path(prefix, "lib", "edge_vla_tools", "edge-vla")
            if os.access(command, os.X_OK):
                return command
    return None


def _enter_portable_runtime(
    sources: Path, arguments: argparse.Namespace, argv: Sequence[str]
) -> NoReturn:
    Host.detect().require_portable_runtime()
    # A stop waits for no build and no other launcher, even if the sources have been edited.
    variables = last_used_variables(sources, os.environ) if arguments.command == "stop" else None
    if variables is None:
        variables = _provide(Runtime(sources, os.environ), arguments)
    if os.environ.get("RMW_IMPLEMENTATION", "") not in ("", "rmw_fastrtps_cpp"):
        say("The portable runtime has only Fast DDS, so RMW_IMPLEMENTATION is ignored.")
    if arguments.command == "run":
        become(command_line(arguments), variables)
    # Otherwise a yaml.py in the user's folder would be imported, here and in every node.
    variables["PYTHONSAFEPATH"] = "1"
    python = f"{variables['EDGE_VLA_APP_PREFIX']}/bin/python"
    become([python, "-m", "edge_vla_tools.cli.main", *argv], variables)


def needs_of(arguments: argparse.Namespace) -> tuple[bool, bool]:
    """Whether the command needs Gazebo, and whether it needs a model."""
    if arguments.command == "test" and arguments.stages:
        runs_nodes = bool({"packages", "system"} & set(arguments.stages))
        return runs_nodes, runs_nodes
    if arguments.command == "policy":
        return arguments.action == "study", True
    if arguments.command == "judges":
        is_recording = arguments.action == "record"
        return is_recording, is_recording or arguments.model not in (None, "embedded")
    if arguments.command == "up":
        nodes = arguments.nodes
        has_control = nodes is None or names.CONTROL_NODE in nodes
        return arguments.sim and has_control, nodes is None or names.REASONING_NODE in nodes
    if arguments.command == "memory":
        return tuple(arguments.needs(arguments))
    return arguments.command in _NEED_GAZEBO, arguments.command in _NEED_A_MODEL


def _provide(runtime: Runtime, arguments: argparse.Namespace) -> dict[str, str]:
    needs_gazebo, needs_model = needs_of(arguments)
    recipes = [SIM] if needs_gazebo else []
    if not runtime.has_environments(recipes) or (
        needs_model and not models.has_default(runtime, runtime.variables())
    ):
        preflight.check(runtime.sources, arguments)
    runtime.provide(recipes)
    variables = runtime.variables()
    if needs_model:
        try:
            models.provide(runtime, variables, arguments)
        except EdgeVlaError:
            if arguments.command != "doctor":  # It reports this among its findings.
                raise
    return variables
