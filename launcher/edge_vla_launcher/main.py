"""The launcher's entry point: parses the command line, installs what it needs, and runs it."""

import argparse
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import InstructionResult
from edge_vla_launcher import models, preflight
from edge_vla_launcher.commands import test
from edge_vla_launcher.environments import APP, DEFAULT_MODEL, PYTHON310, SIM, describe_downloads
from edge_vla_launcher.home import is_ready
from edge_vla_launcher.runtime import Runtime
from edge_vla_launcher.steps import say
from edge_vla_launcher.variables import with_offline_defaults
from edge_vla_tools.cli.commands.run import command_line, replace_process
from edge_vla_tools.cli.host import Host
from edge_vla_tools.cli.main import build_parser
from edge_vla_tools.output import exit_status_of_error
from edge_vla_tools.signals import handling_stop_signals

# A copy of the ``edge_vla.commands`` entry points, which are unreadable until the first build.
COMMAND_PACKAGES = ("edge_vla_tools.cli.commands", "edge_vla_eval.commands")


def launch(sources: Path, argv: Sequence[str]) -> int:
    """Run a command line on the workspace in ``sources``.

    Normally the command replaces this process. This function returns an exit status only if set-up
    fails, or for ``edge-vla test``, which runs in this process.
    """
    installed = installed_command(os.environ)
    if installed and list(argv[:1]) != ["test"]:
        replace_process([str(installed), *argv], with_offline_defaults(os.environ))
    arguments = build_parser([*COMMAND_PACKAGES, "edge_vla_launcher.commands"]).parse_args(argv)
    try:
        with handling_stop_signals():
            return _run_in_portable_runtime(sources, arguments, argv)
    except EdgeVlaError as error:
        code, message = error.code, error.message
    except OSError as error:
        code = ErrorCode.NOT_READY
        message = (
            f"Cannot set up: {error}. Check that file's permissions and the free disk space, "
            "or set EDGE_VLA_HOME to another folder."
        )
    except KeyboardInterrupt:
        code = ErrorCode.CANCELLED
        message = "Interrupted. An unfinished set-up resumes when you run the command again."
    # Report the failure as the command would: one line and, with --json, the result objects.
    failure = EdgeVlaError(code, message)
    say(message)
    if getattr(arguments, "json", False):
        for instruction in preflight.instructions_of(arguments) or [""]:
            print(json.dumps(InstructionResult.of_error(instruction, failure).to_json()))
    return exit_status_of_error(failure)


def installed_command(variables: Mapping[str, str]) -> Path | None:
    """The ``edge-vla`` of a workspace that is built and sourced on a ROS installation, if any."""
    if variables.get("ROS_DISTRO"):  # The portable runtime never sets ROS_DISTRO.
        for prefix in filter(None, variables.get("AMENT_PREFIX_PATH", "").split(":")):
            command = Path(prefix, "lib", "edge_vla_tools", "edge-vla")
            if os.access(command, os.X_OK):
                return command
    return None


def _run_in_portable_runtime(
    sources: Path, arguments: argparse.Namespace, argv: Sequence[str]
) -> int:
    preflight.check_host(Host.detect())
    runtime = arguments.runtime = Runtime(sources, os.environ)
    # `stop` must not wait for a build or for another launcher, even if the sources were edited.
    last_used_variables = runtime.last_used_variables() if arguments.command == "stop" else None
    variables = last_used_variables or _install_needs(runtime, arguments)
    if os.environ.get("RMW_IMPLEMENTATION", "") not in ("", "rmw_fastrtps_cpp"):
        say("The portable runtime has only Fast DDS, so RMW_IMPLEMENTATION is ignored.")
    if arguments.command == "test":
        return test.run(arguments)
    if arguments.command == "run":
        replace_process(command_line(arguments), variables)
    # Keep the working folder off sys.path, where a user's yaml.py would shadow the real module.
    variables["PYTHONSAFEPATH"] = "1"
    python = f"{variables['EDGE_VLA_APP_PREFIX']}/bin/python"
    return replace_process([python, "-m", "edge_vla_tools.cli.main", *argv], variables)


def _install_needs(runtime: Runtime, arguments: argparse.Namespace) -> dict[str, str]:
    """Install what the command needs, and return the environment variables to run it with."""
    needs = arguments.needs(arguments)
    environments = [APP, SIM] if needs.gazebo else [APP]
    if arguments.command == "test" and "python310" in test.stages_of(arguments):
        environments.append(PYTHON310)
    downloads = runtime.missing_downloads(environments)
    uses_default_model = needs.model and models.uses_default(arguments)
    if uses_default_model and not models.was_default_downloaded(runtime):
        downloads.append(DEFAULT_MODEL)
    if downloads or not all(is_ready(runtime.extra(name).folder) for name in needs.extras):
        preflight.check_arguments(runtime.sources, arguments)
    if downloads:
        runtime.require_space(downloads)
        uses_other_model = needs.model and not uses_default_model
        weights_note = " If the chosen model runs in process, its weights add to this."
        say(
            f"Setting up in {runtime.home.location}, once: {describe_downloads(downloads)}."
            + (weights_note if uses_other_model else "")
        )
    runtime.install(environments, needs.extras)
    if needs.model:
        try:
            models.download(runtime, arguments)
        except EdgeVlaError:
            if arguments.command != "doctor":  # `doctor` lists a missing model among its findings.
                raise
    return runtime.variables()
