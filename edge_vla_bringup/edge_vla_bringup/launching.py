"""The stack as a launch description. Only this module imports ``launch``."""

import atexit
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ament_index_python.packages import PackageNotFoundError, get_package_prefix
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnProcessExit, OnProcessIO
from launch_ros.actions import Node

from edge_vla_bringup.domain import claim_stack, gazebo_environment
from edge_vla_bringup.logs import TAIL_BYTES, describe_exit
from edge_vla_bringup.options import LaunchOptions
from edge_vla_bringup.process_reaper import REAPER_EXIT_S, reaper_command
from edge_vla_bringup.processes import SIMULATOR, STATUS_FILE, Process, RespawnBudget
from edge_vla_bringup.ros_programs import SWITCHES, LaunchPlan
from edge_vla_bringup.supervision import StackState, Status
from edge_vla_common.config.files import validate
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode


def describe_stack() -> LaunchDescription:
    """Declare a launch argument for each option. An empty one overrides no parameter file."""
    arguments = []
    for name, field in LaunchOptions.model_fields.items():
        description = field.description or ""
        if field.default and name != "sim":
            shown = ",".join(field.default) if isinstance(field.default, tuple) else field.default
            description += f" Unless set, {str(shown).lower()}."
        arguments.append(DeclareLaunchArgument(name, default_value="", description=description))
    return LaunchDescription([*arguments, OpaqueFunction(function=_start)])


def _start(context: LaunchContext) -> list[Any]:
    """Build the launch actions. Any exception ends the launch with its message and status 1."""
    configured = context.launch_configurations
    given = {name: configured[name] for name in LaunchOptions.model_fields if configured[name]}
    given.setdefault("namespace", configured.get("ros_namespace") or "")  # PushRosNamespace
    options = validate(LaunchOptions, given, "launch argument")

    folder = Path(tempfile.mkdtemp(prefix="edge-vla-launch-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    plan = LaunchPlan(options, folder)
    _require_installed(plan.packages())
    for claim in claim_stack(options):
        atexit.register(claim.close)

    actions = [LogInfo(msg=plan.summary())]
    for process in plan.processes():
        if process.name == SIMULATOR:
            actions.append(LogInfo(msg=f"GZ_PARTITION={gazebo_environment()['GZ_PARTITION']}"))
        actions += _LaunchedProcess(process, folder).actions()
    return actions


def _require_installed(packages: list[str]) -> None:
    missing = []
    for package in packages:
        try:
            get_package_prefix(package)
        except PackageNotFoundError:
            missing.append(package)
    if missing:
        switches = " ".join(dict.fromkeys(SWITCHES[package] for package in missing))
        raise ConfigurationError(
            f"Not installed: {', '.join(missing)}. Install them, or launch with {switches}"
        )


class _LaunchedProcess:
    """One launched process. When it exits, it is respawned or the whole launch ends."""

    def __init__(self, process: Process, folder: Path) -> None:
        self._process = process
        self._status_file = folder / STATUS_FILE
        self._budget = RespawnBudget()
        self._output = b""

    def actions(self) -> list[Any]:
        process = self._process
        executable, *arguments = (
            (process.program, *process.arguments) if process.package else process.command()
        )
        node = Node(
            package=process.package,
            executable=executable,
            arguments=arguments,
            exec_name=process.name,
            prefix=shlex.join(reaper_command(process.grace_s)),
            additional_env=process.added_environment(),
            output="both",
            sigterm_timeout=str(process.grace_s + REAPER_EXIT_S),
        )
        handlers = [
            OnProcessIO(
                target_action=node,
                on_stdout=self._on_output,
                on_stderr=self._on_output,
            ),
            OnProcessExit(target_action=node, on_exit=self._on_exit),
        ]
        return [*map(RegisterEventHandler, handlers), node]

    def _on_output(self, event: Any) -> None:
        self._output = (self._output + event.text)[-TAIL_BYTES:]

    def _on_exit(self, event: Any, context: LaunchContext) -> list[Any]:
        if context.is_shutdown or self._process.optional:
            return []
        status = Status.read(self._status_file) or Status()
        if status.state is StackState.FAILED:
            raise EdgeVlaError(status.code, status.message)
        output, self._output = self._output.decode(errors="replace"), b""
        cause = describe_exit(self._process.name, event.returncode, output)
        has_been_up = status.state is not StackState.STARTING
        if not (self._process.respawn and has_been_up and self._budget.spend()):
            raise EdgeVlaError(ErrorCode.INTERNAL_ERROR, cause)
        return [LogInfo(msg=f"{cause} Restarting it."), *self.actions()]
