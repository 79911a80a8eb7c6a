"""Drivers for ros2_control: ``FollowJointTrajectory`` and ``GripperCommand``."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.task import Future

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.ros.threads import on_executor
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.drivers.topics import trajectory_to_message

_POINT_STRIDE = 5  # Send every fifth point (20 ms apart), since the controller interpolates.


def import_interface(module: str, name: str) -> Any:
    """Import a message or action type from a package that only real hardware needs."""
    try:
        return getattr(importlib.import_module(module), name)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ConfigurationError(
            f"The hardware parameters need the ROS package {package}. "
            f"Install ros-humble-{package.replace('_', '-')}, and source ROS."
        ) from error


@dataclass
class _Goal:
    """The state of one action goal. Its callbacks run on the executor's thread."""

    _describe_failure: Callable[[Any], str]
    failure: str = ""
    _handle: Any = None
    _cancel_wanted: bool = False

    def send(self, client: ActionClient, message: Any) -> None:
        client.send_goal_async(message).add_done_callback(self._on_goal_response)

    def cancel(self) -> None:
        # A cancel sent before the goal is accepted would be lost, so it is deferred until then.
        self._cancel_wanted = True
        if self._handle is not None:
            self._handle.cancel_goal_async()

    def _on_goal_response(self, future: Future) -> None:
        if not future.result().accepted:
            self.failure = "rejected the goal"
            return
        self._handle = future.result()
        self._handle.get_result_async().add_done_callback(self._on_result)
        if self._cancel_wanted:
            self.cancel()

    def _on_result(self, future: Future) -> None:
        if not self._cancel_wanted:
            self.failure = self._describe_failure(future.result())


class _ActionDriver:
    """Sends action goals. Each pre-empts the previous one, whose result is then ignored."""

    def __init__(self, node: Node, type_name: str, action: str) -> None:
        self._node = node
        self._action = action
        self._type = import_interface("control_msgs.action", type_name)
        self._client = ActionClient(node, self._type, action)
        self._goal: _Goal | None = None

    def waiting_for(self) -> str:
        return "" if self._client.server_is_ready() else f"the action '{self._action}'"

    def check(self) -> None:
        if self._goal and self._goal.failure:
            raise EdgeVlaError(
                ErrorCode.DRIVER_FAILED,
                f"'{self._action}' {self._goal.failure}. Check that its controller is active, "
                "and read that controller's log.",
            )

    def close(self) -> None:
        self._client.destroy()

    def _start(self, message: Any, describe_failure: Callable[[Any], str]) -> None:
        goal = self._goal = _Goal(describe_failure)
        on_executor(self._node, lambda: goal.send(self._client, message))


class ActionArm(_ActionDriver):
    """An `ArmDriver` that stops with a braking trajectory, since a cancel would jolt the arm."""

    def __init__(self, node: Node, joint_names: Sequence[str], action: str) -> None:
        super().__init__(node, "FollowJointTrajectory", action)
        self._names = joint_names

    def standby(self) -> Callable[[Node], "ActionArm"]:
        return partial(ActionArm, joint_names=self._names, action=self._action)

    def send(self, trajectory: Trajectory) -> None:
        # The first point is left out: the controller starts from its own state.
        last = len(trajectory.times_s) - 1
        indices = [*range(_POINT_STRIDE, last, _POINT_STRIDE), last]
        message = trajectory_to_message(trajectory, self._names, indices)
        self._start(self._type.Goal(trajectory=message), _arm_failure)

    def abandon(self, joints_rad: FloatArray) -> None:
        if self._goal:
            on_executor(self._node, self._goal.cancel)


class ActionGripper(_ActionDriver):
    """A `GripperDriver` for which a stall is a success, whatever ``allow_stalling`` says."""

    def __init__(self, node: Node, action: str, max_effort: float) -> None:
        super().__init__(node, "GripperCommand", action)
        self._max_effort = max_effort

    def send(self, command: float) -> None:
        message = self._type.Goal()
        message.command.position = command
        message.command.max_effort = self._max_effort
        self._start(message, _gripper_failure)


def _arm_failure(response: Any) -> str:
    result = response.result
    if response.status == GoalStatus.STATUS_SUCCEEDED and result.error_code == 0:
        return ""
    return f"gave up with code {result.error_code} ({result.error_string or 'no reason given'})"


def _gripper_failure(response: Any) -> str:
    done = response.status == GoalStatus.STATUS_SUCCEEDED or response.result.stalled
    return "" if done else "gave up"
