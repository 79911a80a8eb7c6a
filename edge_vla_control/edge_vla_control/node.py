"""The control node: serves skills, ``stop`` and ``confirm``, and publishes the arm's state."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from std_msgs.msg import Header
from std_srvs.srv import SetBool, Trigger

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.ros import conversions, names, primitives, qos
from edge_vla_common.ros.calls import presence_of
from edge_vla_common.ros.goals import GoalServer
from edge_vla_common.ros.managed_node import ManagedNode
from edge_vla_common.ros.spinning import run_node
from edge_vla_common.ros.threads import run_in_thread
from edge_vla_common.types.embodiment import BodyFeatures, Capability
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest, MotionStage
from edge_vla_control.execution.following.service import SteerService
from edge_vla_control.execution.running_goal import RunningGoal
from edge_vla_control.model.trajectory import Trajectory
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.robot import Robot
from edge_vla_control.safety.supervisor import SupervisorWatch
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import Follow, Manipulate

_TICK_S = 0.2
_FEEDBACK_PERIOD_S = 0.5
_STOP_WAIT_S = 10.0
_PATH_POSES = 20
_STATE_STEP = 0.002


class ControlNode(ManagedNode[ControlParameters]):
    """Moves only for a goal, and only while active."""

    def __init__(self, **options: Any) -> None:
        super().__init__(names.CONTROL_NODE, ControlParameters, **options)
        self._robot: Robot | None = None
        self._cleanup = ExitStack()
        self._busy = threading.Lock()
        self._running: RunningGoal | None = None
        self._last_course: tuple[ServerGoalHandle, Manipulate.Result] | None = None
        self._stop_count = 0
        self._state_lock = threading.Lock()
        self._shown: tuple[object, Any] | None = None
        self._state = self.create_publisher(msg.ArmState, names.ARM_STATE_TOPIC, qos.LATEST)
        self._path = self.create_publisher(Path, names.PLANNED_PATH_TOPIC, qos.LATEST)
        self._features = self.create_publisher(
            msg.BodyFeatures, names.BODY_FEATURES_TOPIC, qos.LATEST
        )
        self._goals = GoalServer(
            self, Manipulate, names.MANIPULATE_ACTION, self._manipulate, self._describe_error
        )
        self._followings = GoalServer(
            self, Follow, names.FOLLOW_ACTION, self._follow, self._describe_following
        )
        self._steering = SteerService(self, self._show_state)
        self.create_service(
            Trigger, names.STOP_SERVICE, self._stop, callback_group=ReentrantCallbackGroup()
        )
        self.create_service(SetBool, names.CONFIRM_SERVICE, self._confirm)
        self.create_timer(_TICK_S, self._tick, clock=self.steady_clock)

    def load(self, parameters: ControlParameters) -> None:
        self._robot = Robot(self, parameters, self._halt_for, self._hear_heartbeat, self._cleanup)
        features = BodyFeatures(
            name=self._robot.profile.name,
            capabilities=frozenset({Capability.ARM, Capability.GRIPPER}),
            joint_names=self._robot.profile.joint_names,
        )
        self._features.publish(conversions.body_features_to_message(features))
        self.get_logger().info(
            f"Robot {self._robot.profile.name}, planner {parameters.planner.value}, "
            f"{parameters.speed_scale:.0%} speed."
        )

    def halt(self) -> None:
        self._cancel_all(ErrorCode.STOPPED, "The control node was deactivated.")

    def unload(self) -> None:
        # A goal that is still braking needs the drivers for a moment more.
        if self._running and self._busy.acquire(timeout=1.0):
            self._busy.release()
        self._robot = self._shown = None
        self._cleanup.close()

    def waiting_for(self) -> str:
        assert self._robot is not None
        try:
            self._robot.feed.fresh()
        except EdgeVlaError as error:
            # The text must not change while its cause lasts, since each change is shown.
            if error.code is ErrorCode.BAD_JOINT_STATES:
                return f"whole joint states. {error.message.removesuffix('.')}"
            if error.code is ErrorCode.CLOCK_MISMATCH:
                return "joint states on this node's clock (check use_sim_time)"
            return "joint states"
        if self._shown is None:
            self._show_state()
        return self._robot.missing_connections()

    def is_idle(self) -> bool:
        return self._goals.idle and self._followings.idle

    def _manipulate(self, handle: ServerGoalHandle, cancel: CancelToken) -> Manipulate.Result:
        with self._locked() as robot:
            request = _request_from(handle.request, robot)
            with self._supervised(handle, cancel, robot) as (running, result):
                result.planning_s = robot.skills.run(request, cancel, running).planning_s
        result.arm = self._show_state(always=True)
        return result

    def _follow(self, handle: ServerGoalHandle, cancel: CancelToken) -> None:
        goal = handle.request
        with self._locked() as robot:
            if not goal.scene.header.frame_id:
                raise InputError("A policy needs a scene. Send the one that 'observe' returns.")
            scene = conversions.scene_from_message(goal.scene)
            with (
                self._supervised(handle, cancel, robot) as (running, _),
                self._steering.session(goal.session, robot, cancel) as inbox,
            ):
                robot.skills.follow(scene, inbox, cancel, running)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Robot]:
        self.require_active()
        robot = self._robot
        assert robot is not None
        if not self._busy.acquire(blocking=False):
            raise EdgeVlaError(
                ErrorCode.BUSY, "The arm is busy with another goal. Wait for it, or cancel it."
            )
        try:
            yield robot
        finally:
            self._running = None
            self._busy.release()

    @contextlib.contextmanager
    def _supervised(
        self, handle: ServerGoalHandle, cancel: CancelToken, robot: Robot
    ) -> Iterator[tuple[RunningGoal, Manipulate.Result]]:
        """Start a goal. The result gets the arm's course at the end, whatever that is."""
        goal, result = handle.request, Manipulate.Result()
        self._check_can_start(goal, robot)
        presence, timeout_s = (
            presence_of(self, goal.supervisor),
            robot.parameters.supervisor_timeout_s,
        )
        supervisor = SupervisorWatch(goal.supervisor, presence, timeout_s, cancel)
        self._running = running = RunningGoal(
            handle, cancel, supervisor, robot.parameters, self._show_path, self._show_state
        )
        robot.tracer.start()
        try:
            yield running, result
        finally:
            _add_course_of_last_skill(result, robot)
            self._last_course = (handle, result)

    def _check_can_start(self, goal: Manipulate.Goal | Follow.Goal, robot: Robot) -> None:
        robot.feed.fresh()
        robot.interlock.check()
        if goal.stop_count < self._stop_count:
            raise EdgeVlaError(
                ErrorCode.STOPPED,
                "The arm was stopped, and nothing resumes by itself. Send a new goal.",
            )
        if missing := robot.missing_connections():
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                f"Control is waiting for {missing}. Start the robot's driver or the simulator.",
            )

    def _describe_error(self, handle: ServerGoalHandle, error: EdgeVlaError) -> Manipulate.Result:
        course = self._last_course
        result = course[1] if course and course[0] is handle else Manipulate.Result()
        result.code, result.message = int(error.code), error.message
        result.arm = self._show_state(always=True)
        return result

    def _describe_following(self, handle: ServerGoalHandle, error: EdgeVlaError) -> Follow.Result:
        ending = self._describe_error(handle, error)
        fields = Follow.Result.get_fields_and_field_types()
        return Follow.Result(**{name: getattr(ending, name) for name in fields})

    def _cancel_all(self, code: ErrorCode, message: str) -> None:
        self._goals.cancel_all(code, message)
        self._followings.cancel_all(code, message)

    def _halt_for(self, reason: EdgeVlaError) -> None:
        """End the running goal, and refuse those that were decided on before now."""
        self._stop_count += 1
        self._cancel_all(reason.code, reason.message)
        self._show_state()

    async def _stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._halt_for(EdgeVlaError(ErrorCode.STOPPED, "Stopped on request."))
        problem = await run_in_thread(self, self._await_standing)
        response.success = not problem
        response.message = problem or "The arm stands."
        return response

    def _await_standing(self) -> str:
        """What keeps the arm from being known to stand, or nothing."""
        if not self._busy.acquire(timeout=_STOP_WAIT_S):
            return f"The arm was told to stop, but has not within {_STOP_WAIT_S:g} s."
        self._busy.release()
        robot = self._robot
        try:
            if robot and robot.skills.summary(robot.feed.fresh())[0]:
                return "The arm is still moving, and not by our command. Use its emergency stop."
        except EdgeVlaError as error:
            return f"The arm was told to stop, but cannot be seen to stand. {error.message}"
        return ""

    def _confirm(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        running = self._running
        if running and running.stage is MotionStage.CONFIRMING:
            running.answers.put(request.data)
            response.success = True
        else:
            response.message = "No motion is waiting to be confirmed."
        return response

    def _hear_heartbeat(self, message: msg.Heartbeat) -> None:
        if running := self._running:
            running.supervisor.hear(message.node, message.state)

    def _tick(self) -> None:
        self._show_state()
        if running := self._running:
            running.supervisor.check()
            if time.monotonic() - running.reported_at > _FEEDBACK_PERIOD_S:
                running.report()

    def _show_state(self, *, always: bool = False) -> msg.ArmState:
        """Publish the state if it has changed, and with ``always`` return it even if not."""
        with self._state_lock:
            robot = self._robot
            sample = robot.feed.last if robot else None
            if robot is None or sample is None:
                return msg.ArmState(stop_count=self._stop_count)
            flags = (*robot.skills.summary(sample), self._stop_count)
            positions = np.append(sample.joints_rad, sample.opening_m)
            shown = self._shown
            if (
                always
                or not shown
                or flags != shown[0]
                or (np.abs(positions - shown[1]).max() > _STATE_STEP)
            ):
                state = replace(robot.skills.state(sample), stop_count=self._stop_count)
                self._message = conversions.arm_state_to_message(state)
                self._message.header = _header(robot, sample.stamp_s)
                self._state.publish(self._message)
                self._shown = (flags, positions)
            return self._message

    def _show_path(self, trajectories: Sequence[Trajectory]) -> None:
        robot = self._robot
        assert robot is not None
        path = Path(header=_header(robot, robot.feed.clock_s()))
        for each in trajectories:
            indices = np.linspace(0, len(each.times_s) - 1, _PATH_POSES).astype(int)
            for pose in robot.skills.kinematics.tool_pose(each.positions_rad[indices]):
                path.poses.append(
                    PoseStamped(header=path.header, pose=primitives.pose_to_message(pose))
                )
        self._path.publish(path)


def _header(robot: Robot, stamp_s: float) -> Header:
    return Header(stamp=primitives.time_to_message(stamp_s), frame_id=robot.profile.base_frame)


def _request_from(goal: Manipulate.Goal, robot: Robot) -> MotionRequest:
    skill = conversions.enum_from_message(MotionPrimitive, goal.skill)
    if skill is MotionPrimitive.FOLLOW:
        raise InputError(f"To follow a policy, use the action '{names.FOLLOW_ACTION}'.")
    tool_to_base = None
    if skill is MotionPrimitive.MOVE_TO_POSE:
        pose = primitives.pose_from_message(goal.tool_pose.pose)
        tool_to_base = robot.skills.kinematics.to_base(pose, goal.tool_pose.header.frame_id)
    has_scene = goal.scene.header.frame_id or goal.scene.entities
    return MotionRequest(
        primitive=skill,
        scene=conversions.scene_from_message(goal.scene) if has_scene else None,
        step=conversions.step_from_message(goal.step) if goal.step.task else None,
        tool_to_base=tool_to_base,
        dry_run=goal.dry_run,
        continues=goal.continues,
    )


def _add_course_of_last_skill(result: Manipulate.Result, robot: Robot) -> None:
    """The fields that tell how the arm moved, whether or not the skill succeeded."""
    trace = robot.tracer.finish()
    result.planned_tool_pose, result.reached_tool_pose = (
        [] if pose is None else [primitives.pose_to_message(pose)]
        for pose in robot.skills.last_poses
    )
    result.joint_trace = msg.JointTrace(
        joint_names=list(trace.joint_names),
        stamps_s=trace.stamps_s.tolist(),
        positions_rad=trace.positions_rad.ravel().tolist(),
        openings_m=trace.openings_m.tolist(),
    )


def main() -> None:
    run_node(ControlNode)


if __name__ == "__main__":
    main()
