"""The stack as a launch description. Only this module imports ``launch``.

apt's ``ros2`` runs on the system's Python, which has none of our pip packages. So this module needs
only ROS's launch packages and the standard library. The ``plan_launch`` executable does the rest.
Like the nodes, it runs on the interpreter that built the workspace.
"""

import atexit
import json
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_prefix
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnProcessExit, OnProcessIO
from launch.logging import launch_config
from launch_ros.actions import Node

from edge_vla_bringup.launch_arguments import LAUNCH_ARGUMENTS
from edge_vla_bringup.logs import TAIL_BYTES, describe_exit
from edge_vla_bringup.respawn_budget import RespawnBudget
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.privacy import make_private

_PACKAGE = "edge_vla_bringup"
_MAX_CLAIMS = 32  # Sockets that reserve the nodes' names; see `domain.claim_stack`.


def describe_stack() -> LaunchDescription:
    """Declare the launch arguments. An empty argument keeps the parameter files' value."""
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in LAUNCH_ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_start)])


def _start(context: LaunchContext) -> list[Any]:
    """Build the launch actions. Any exception ends the launch with its message and status 1."""
    configured = context.launch_configurations
    arguments = {name: configured[name] for name in LAUNCH_ARGUMENTS if configured[name]}
    arguments.setdefault("namespace", configured.get("ros_namespace") or "")  # PushRosNamespace
    make_private(Path(launch_config.log_dir))  # The agent's log contains users' instructions.
    plan = _request_plan(arguments)
    actions = [LogInfo(msg=message) for message in plan["messages"]]
    for process in plan["processes"]:
        actions += _LaunchedProcess(process, Path(plan["status_file"])).actions()
    return actions


def _request_plan(arguments: dict[str, str]) -> Any:
    """Run ``plan_launch``, and keep its files and node-name locks until this process ends."""
    folder = Path(tempfile.mkdtemp(prefix="edge-vla-launch-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    program = Path(get_package_prefix(_PACKAGE), "lib", _PACKAGE, "plan_launch")
    command = [str(program), str(folder), json.dumps(arguments)]
    parent_socket, child_socket = socket.socketpair()
    with parent_socket, child_socket:
        try:
            subprocess.run(command, stdin=child_socket.fileno(), capture_output=True, check=True)
        except OSError as error:
            raise _bad_build_error(f"Cannot run {program}: {error.strerror}.") from error
        except subprocess.CalledProcessError as error:
            output = error.stderr.decode(errors="replace")
            raise _bad_build_error(describe_exit(program.name, error.returncode, output)) from error
        plan = json.loads((folder / "plan.json").read_bytes())
        if "error" in plan:
            raise EdgeVlaError(ErrorCode(plan["code"]), plan["error"])
        socket.recv_fds(parent_socket, 1, _MAX_CLAIMS)  # Left open, to keep the names reserved.
    return plan


def _bad_build_error(cause: str) -> ConfigurationError:
    return ConfigurationError(
        f"{cause} The nodes run on the Python that built the workspace. Activate the environment "
        "that has the pip packages, delete build and install, and run `python -m colcon build`."
    )


class _LaunchedProcess:
    """One launched process. When it exits, it is respawned or the whole launch ends."""

    def __init__(self, process: dict[str, Any], status_file: Path) -> None:
        self._process = process
        self._status_file = status_file
        self._respawn_budget = RespawnBudget()
        self._output = b""

    def actions(self) -> list[Any]:
        process = self._process
        executable, *arguments = process["command"]
        node = Node(
            package=process["package"],
            executable=executable,
            arguments=arguments,
            exec_name=process["name"],
            prefix=shlex.join(process["prefix"]),
            additional_env={**process["environment"], "EDGE_VLA_REAPER_PARENT": str(os.getpid())},
            output="both",
            sigterm_timeout=str(process["exit_s"]),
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
        if context.is_shutdown or self._process["optional"]:
            return []
        file = self._status_file  # A `supervision.Status` as JSON.
        status = json.loads(file.read_bytes() if file.exists() else '{"state": "starting"}')
        if status["state"] == "failed":
            raise EdgeVlaError(ErrorCode(status["code"]), status["message"])
        output, self._output = self._output.decode(errors="replace"), b""
        cause = describe_exit(self._process["name"], event.returncode, output)
        has_been_up = status["state"] != "starting"
        if not (self._process["respawn"] and has_been_up and self._respawn_budget.spend()):
            raise EdgeVlaError(ErrorCode.INTERNAL_ERROR, cause)
        return [LogInfo(msg=f"{cause} Restarting it."), *self.actions()]
