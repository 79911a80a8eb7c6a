"""Stand-ins for ``control_msgs``, ``ur_dashboard_msgs`` and the controllers that use them.

The types have upstream's fields (Humble) and refuse any other. Where the real packages import,
they are used instead, over real actions.
"""

import importlib.util
import sys
import threading
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.serialization import deserialize_message, serialize_message
from rclpy.task import Future
from trajectory_msgs.msg import JointTrajectory, MultiDOFJointTrajectory

from edge_vla_common.ros.primitives import seconds_of
from edge_vla_common.ros.threads import on_executor
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.drivers import actions
from edge_vla_interfaces.action import RunSkill

HAS_CONTROL_MSGS = importlib.util.find_spec("control_msgs") is not None


class FollowJointTrajectory:
    @dataclass(slots=True, kw_only=True)
    class Goal:
        trajectory: JointTrajectory = field(default_factory=JointTrajectory)
        multi_dof_trajectory: object = field(default_factory=MultiDOFJointTrajectory)
        path_tolerance: list = field(default_factory=list)
        component_path_tolerance: list = field(default_factory=list)
        goal_tolerance: list = field(default_factory=list)
        component_goal_tolerance: list = field(default_factory=list)
        goal_time_tolerance: Duration = field(default_factory=Duration)

    @dataclass(slots=True, kw_only=True)
    class Result:
        error_code: int = 0
        error_string: str = ""


@dataclass(slots=True, kw_only=True)
class _Command:
    position: float = 0.0
    max_effort: float = 0.0


class GripperCommand:
    @dataclass(slots=True, kw_only=True)
    class Goal:
        command: _Command = field(default_factory=_Command)

    @dataclass(slots=True, kw_only=True)
    class Result:
        position: float = 0.0
        effort: float = 0.0
        stalled: bool = False
        reached_goal: bool = False


def trajectory_of(message, start_rad=None):
    """With a start, the controller's own state comes before the first point."""
    rows = [(seconds_of(p.time_from_start), p.positions, p.velocities) for p in message.points]
    if start_rad is not None:
        rows.insert(0, (0.0, start_rad, np.zeros_like(start_rad)))
    return Trajectory(*map(np.array, zip(*rows, strict=True)))


class Controller:
    """Serves one action. A goal runs until it is pre-empted, cancelled or ended by the test."""

    def __init__(self, node, type_name, name, on_goal, monkeypatch):
        self.accepting = True
        self.cancelled = threading.Event()
        self._node = node
        self._on_goal = on_goal
        self._running = None
        if HAS_CONTROL_MSGS:
            self.type = actions.import_interface("control_msgs.action", type_name)
            self._server = ActionServer(
                node,
                self.type,
                name,
                self._execute,
                goal_callback=lambda _: GoalResponse(2 if self.accepting else 1),
                cancel_callback=self._cancel,
                callback_group=ReentrantCallbackGroup(),
            )
        else:
            self.type = globals()[type_name]
            monkeypatch.setitem(sys.modules, "control_msgs.action", sys.modules[__name__])
            monkeypatch.setattr(actions, "ActionClient", _Client)
            monkeypatch.setitem(_Client.controllers, name, self)

    def abort(self, **result):
        on_executor(self._node, lambda: self._end(GoalStatus.STATUS_ABORTED, **result)).result(30)

    def begin(self, goal):
        self._end(GoalStatus.STATUS_ABORTED)
        self._running = Future(executor=self._node.executor)
        self._on_goal(goal)
        return self._running

    def _end(self, status, **result):
        if self._running and not self._running.done():
            self._running.set_result(
                SimpleNamespace(status=status, result=self.type.Result(**result))
            )
            self._node.executor.wake()

    def _cancel(self, _=None):
        self._end(GoalStatus.STATUS_CANCELED)
        self.cancelled.set()
        return CancelResponse.ACCEPT

    async def _execute(self, handle):
        response = await self.begin(handle.request)
        (handle.canceled if handle.is_cancel_requested else handle.abort)()
        return response.result


class _CarrierClient(ActionClient):
    """Carries a ``FollowJointTrajectory`` goal to another process, inside one of our actions."""

    def __init__(self, node, _, action_name):
        super().__init__(node, RunSkill, action_name)

    def send_goal_async(self, goal):
        arguments = serialize_message(goal.trajectory).hex()
        return super().send_goal_async(RunSkill.Goal(arguments=arguments))


def use_carrier_action():
    actions.ActionClient = _CarrierClient
    return FollowJointTrajectory


def serve_trajectories(node, name, on_trajectory):
    """Accept goals from other processes, which `use_carrier_action` unless the real type exists."""

    def accept(handle):
        goal = handle.request
        on_trajectory(
            goal.trajectory
            if HAS_CONTROL_MSGS
            else deserialize_message(bytes.fromhex(goal.arguments), JointTrajectory)
        )

    action = RunSkill
    if HAS_CONTROL_MSGS:
        action = actions.import_interface("control_msgs.action", "FollowJointTrajectory")
    ActionServer(node, action, name, lambda _: action.Result(), handle_accepted_callback=accept)


class _Client:
    controllers = {}  # noqa: RUF012

    def __init__(self, node, action_type, action_name):
        self._node = node
        self._controller = self.controllers[action_name]
        assert action_type is self._controller.type

    def server_is_ready(self):
        return True

    def send_goal_async(self, goal):
        controller = self._controller
        assert isinstance(goal, controller.type.Goal)
        result = controller.begin(goal) if controller.accepting else None
        answer = Future(executor=self._node.executor)
        answer.set_result(
            SimpleNamespace(
                accepted=controller.accepting,
                get_result_async=lambda: result,
                cancel_goal_async=controller._cancel,
            )
        )
        return answer

    def destroy(self):
        pass
