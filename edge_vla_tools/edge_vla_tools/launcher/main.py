"""Parses the command line, provides what the command needs, and becomes the command."""

import argparse
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_tools.cli import build_parser
from edge_vla_tools.commands.run import become, command_line
from edge_vla_tools.launcher import models
from edge_vla_tools.launcher.environments import SIM
from edge_vla_tools.launcher.host import Host
from edge_vla_tools.launcher.runtime import Runtime, last_used_variables
from edge_vla_tools.launcher.steps import say
from edge_vla_tools.launcher.variables import with_quiet_defaults

_NEED_GAZEBO = {"bench", "demo", "doctor", "run", "test", "up"}
_NEED_A_MODEL = {"bench", "demo", "doctor", "ground", "test", "up"}
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


def launch(sources: Path, argv: Sequence[str]) -> int:
    """Replace this process with the command, or return an exit status after saying why not."""
    arguments = build_parser().parse_args(argv)
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:  # Under nohup, it must stay ignored.
            signal.signal(number, signal.default_int_handler)
    try:
        installed = installed_command(os.environ)
        if installed and arguments.command != "test":
            become([str(installed), *argv], with_quiet_defaults(os.environ))
        _enter_portable_runtime(sources, arguments, argv)
    except EdgeVlaError as error:
        say(error.message)
        if error.code in (ErrorCode.INVALID_INPUT, ErrorCode.INVALID_CONFIGURATION):
            return 2
    except OSError as error:
        say(
            f"Cannot set up: {error}. Check that file's permissions and the free disk space, "
            "or set EDGE_VLA_HOME to another folder."
        )
    except KeyboardInterrupt:
        say("Interrupted. Run the command again to carry on setting up.")
    return 1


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
    become([python, "-m", "edge_vla_tools.cli", *argv], variables)


def _provide(runtime: Runtime, arguments: argparse.Namespace) -> dict[str, str]:
    needs_gazebo, needs_model = (arguments.command in n for n in (_NEED_GAZEBO, _NEED_A_MODEL))
    if arguments.command == "test" and arguments.stages:
        needs_gazebo = needs_model = bool({"packages", "system"} & set(arguments.stages))
    runtime.provide([SIM] if needs_gazebo else [])
    variables = runtime.variables()
    if needs_model:
        try:
            models.provide(runtime, variables, arguments)
        except EdgeVlaError:
            if arguments.command != "doctor":  # It reports this among its findings.
                raise
    return variables
