"""The control node: serves motion goals, ``stop`` and ``confirm`` for the configured robot."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import SetBool, Trigger

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.plugins import load_plugin
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.protocols.embodiment import ENTRY_POINT_GROUP, Embodiment, EmbodimentContext
from edge_vla_common.ros import conversions, names, primitives, qos
from edge_vla_common.ros.calls import presence_of
from edge_vla_common.ros.goals import GoalServer
from edge_vla_common.ros.managed_node import ManagedNode
from edge_vla_common.ros.spinning import run_node
from edge_vla_common.ros.stack_watch import StackWatch, polling
from edge_vla_common.ros.threads import run_in_thread
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest, MotionStage
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.ros.arm_runtime import ArmRuntime
from edge_vla_control.ros.running_goal import RunningGoal
from edge_vla_control.ros.state_publisher import StatePublisher
from edge_vla_control.ros.steer_service import SteerService
from edge_vla_control.safety.capabilities import require_capable, require_consistent
from edge_vla_control.safety.interlock import Interlock, SupervisorWatch
from edge_vla_description.identity import distinct_name
from edge_vla_description.profile import load_robot_profile
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import Follow, Manipulate

_TICK_S = 0.2  # The period of publishing the state, and of checking the nodes between goals.
_STOP_WAIT_S = 10.0  # How long the stop service waits for a running goal to end.


class ControlNode(ManagedNode[ControlParameters]):
    """Moves the robot only for a goal, one goal at a time, and only while it is active."""

    def __init__(self, **options: Any) -> None:
        super().__init__(names.CONTROL_NODE, ControlParameters, **options)
        self._settings = ControlParameters()
        self._interlock = Interlock(self._stop_with)
        self._body: Embodiment | None = None
        self._arm: ArmRuntime | None = None
        self._cleanup = contextlib.ExitStack()
        self._goal_lock = threading.Lock()
        self._running: RunningGoal | None = None
        self._last_result: tuple[ServerGoalHandle, Manipulate.Result] | None = None
        self._state = StatePublisher(self)
        self._stack_watch = StackWatch(functools.partial(presence_of, self), self._on_node_lost)
        self._features = self.create_publisher(
            msg.BodyFeatures, names.BODY_FEATURES_TOPIC, qos.LATEST
        )
        self._servers = (
            GoalServer(
                self, Manipulate, names.MANIPULATE_ACTION, self._manipulate, self._failure_result
            ),
            GoalServer(self, Follow, names.FOLLOW_ACTION, self._follow, self._follow_result),
        )
        self._steering = SteerService(self, self._state)
        self.create_service(
            Trigger, names.STOP_SERVICE, self._stop, callback_group=ReentrantCallbackGroup()
        )
        self.create_service(SetBool, names.CONFIRM_SERVICE, self._confirm)
        self.create_timer(_TICK_S, self._tick, clock=self.steady_clock)

    def load(self, parameters: ControlParameters) -> None:
        self._settings, self._interlock = parameters, Interlock(self._stop_with)
        profile = functools.cache(lambda: load_robot_profile(parameters.robot))
        context = EmbodimentContext(
            node=self,
            parameters=parameters.model_dump(mode="json"),
            load_profile=profile,
            safety=self._interlock,
        )
        self._body = body = load_plugin(ENTRY_POINT_GROUP, parameters.embodiment)(context)
        self._cleanup.callback(body.close)
        require_consistent(body)
        if body.arm is not None:
            self._arm = ArmRuntime(
                self,
                parameters,
                profile(),
                body,
                self._interlock,
                self._on_heartbeat,
                self._cleanup,
            )
            self._state.set_arm(self._arm.manipulator)
        features = body.features
        if body.arm is not None:
            name = distinct_name(features.name, parameters.robot, profile())
            features = replace(features, name=name)
        self._features.publish(conversions.body_features_to_message(features))
        self.get_logger().info(
            f"Robot {body.features.name}, planner {parameters.planner}, "
            f"{parameters.speed_scale:.0%} speed."
        )

    def halt(self) -> None:
        self._cancel_all(ErrorCode.STOPPED, "The control node was deactivated.")

    def unload(self) -> None:
        # Wait briefly for a goal that is still braking, since it needs the drivers.
        if self._running and self._goal_lock.acquire(timeout=1.0):
            self._goal_lock.release()
        self._body = self._arm = None
        self._state.set_arm(None)
        self._cleanup.close()

    def waiting_for(self) -> str:
        assert self._body is not None
        if arm := self._arm:
            try:
                arm.feed.fresh()
            except EdgeVlaError as error:
                # Each change of this text is logged, so it must not contain a time.
                if error.code is ErrorCode.BAD_JOINT_STATES:
                    return f"whole joint states. {error.message.removesuffix('.')}"
                if error.code is ErrorCode.CLOCK_MISMATCH:
                    return "joint states on this node's clock (check use_sim_time)"
                return "joint states"
            self._state.publish_state()
        return self._missing_connections()

    def _missing_connections(self) -> str:
        body, arm = self._body, self._arm
        return (body.waiting_for() if body else "") or (arm.watchdog.waiting_for() if arm else "")

    def is_idle(self) -> bool:
        return all(server.idle for server in self._servers)

    def _manipulate(self, handle: ServerGoalHandle, cancel: CancelToken) -> Manipulate.Result:
        self.require_active()
        primitive = _primitive_named(handle.request.skill)
        with self._reserve_arm(primitive) as arm:
            request = _request_from(handle.request, primitive, arm)
            with self._supervised(handle, cancel, arm) as (running, result):
                result.planning_s = arm.runner.run(request, cancel, running).planning_s
        result.arm = self._state.publish_state(always=True)
        return result

    def _follow(self, handle: ServerGoalHandle, cancel: CancelToken) -> None:
        self.require_active()
        goal = handle.request
        with self._reserve_arm(MotionPrimitive.FOLLOW) as arm:
            if not goal.scene.header.frame_id:
                raise InputError("A policy needs a scene. Send the one that 'observe' returns.")
            scene = conversions.scene_from_message(goal.scene)
            with (
                self._supervised(handle, cancel, arm) as (running, _),
                self._steering.session(goal.session, arm.manipulator, cancel) as inbox,
            ):
                arm.follower.follow(scene, inbox, cancel, running)

    @contextlib.contextmanager
    def _reserve_arm(self, primitive: MotionPrimitive) -> Iterator[ArmRuntime]:
        """Reserve the arm for one goal, or raise ``UNSUPPORTED`` or ``BUSY``."""
        body, arm = self._body, self._arm
        assert body is not None
        require_capable(body.features, primitive)
        assert arm is not None
        if not self._goal_lock.acquire(blocking=False):
            raise EdgeVlaError(
                ErrorCode.BUSY, "The arm is busy with another goal. Wait for it, or cancel it."
            )
        try:
            yield arm
        finally:
            self._running = None
            self._goal_lock.release()

    @contextlib.contextmanager
    def _supervised(
        self, handle: ServerGoalHandle, cancel: CancelToken, arm: ArmRuntime
    ) -> Iterator[tuple[RunningGoal, Manipulate.Result]]:
        """Run a goal under its supervisor, and record the motion in the result even if it fails."""
        goal, result, settings = handle.request, Manipulate.Result(), self._settings
        self._check_can_start(goal, arm)
        presence = presence_of(self, goal.supervisor)
        watch = SupervisorWatch(goal.supervisor, presence, settings.supervisor_timeout_s, cancel)
        self._running = running = RunningGoal(handle, cancel, watch, settings, self._state)
        arm.runner.last_poses = (None, None)
        arm.start_trace()
        try:
            with polling(watch.check, self._stack_watch.check):
                yield running, result
        finally:
            result.joint_trace = arm.finish_trace()
            result.planned_tool_pose, result.reached_tool_pose = (
                [] if pose is None else [primitives.pose_to_message(pose)]
                for pose in arm.runner.last_poses
            )
            self._last_result = (handle, result)

    def _check_can_start(self, goal: Manipulate.Goal | Follow.Goal, arm: ArmRuntime) -> None:
        arm.feed.fresh()
        self._interlock.check()
        self._stack_watch.check()
        if goal.stop_count < self._state.stop_count:
            raise EdgeVlaError(
                ErrorCode.STOPPED,
                "The arm was stopped, and nothing resumes by itself. Send a new goal.",
            )
        if missing := self._missing_connections():
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                f"Control is waiting for {missing}. Start the robot's driver or the simulator.",
            )

    def _failure_result(self, handle: ServerGoalHandle, error: EdgeVlaError) -> Manipulate.Result:
        last = self._last_result
        result = last[1] if last and last[0] is handle else Manipulate.Result()
        result.code, result.message = int(error.code), error.message
        result.arm = self._state.publish_state(always=True)
        return result

    def _follow_result(self, handle: ServerGoalHandle, error: EdgeVlaError) -> Follow.Result:
        result, fields = (
            self._failure_result(handle, error),
            Follow.Result.get_fields_and_field_types(),
        )
        return Follow.Result(**{name: getattr(result, name) for name in fields})

    def _cancel_all(self, code: ErrorCode, message: str) -> None:
        for server in self._servers:
            server.cancel_all(code, message)
        if self._body:
            self._body.halt()

    def _stop_with(self, reason: EdgeVlaError) -> None:
        """End the running goal, and refuse any goal that was created before this stop."""
        self._state.stop_count += 1
        self._cancel_all(reason.code, reason.message)
        self._state.publish_state()

    async def _stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._stop_with(EdgeVlaError(ErrorCode.STOPPED, "Stopped on request."))
        problem = await run_in_thread(self, self._await_standstill)
        # Without an arm there are no joint states, so a standstill cannot be confirmed.
        success_message = "The arm has stopped." if self._arm else "The robot was told to stop."
        response.success, response.message = not problem, problem or success_message
        return response

    def _await_standstill(self) -> str:
        """Wait for the running goal to end. Return "" if the arm is still, or else the problem."""
        if not self._goal_lock.acquire(timeout=_STOP_WAIT_S):
            return f"The arm was told to stop, but has not within {_STOP_WAIT_S:g} s."
        self._goal_lock.release()
        arm = self._arm
        if self._body is None:
            return "The control node is not configured, so it neither moves nor senses the arm."
        try:
            if arm and arm.manipulator.flags(arm.feed.fresh()).moving:
                return "The arm is still moving, and not by our command. Use its emergency stop."
        except EdgeVlaError as error:
            return f"The arm was told to stop, but that cannot be confirmed. {error.message}"
        return ""

    def _confirm(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        running = self._running
        if running and running.stage is MotionStage.CONFIRMING:
            running.answers.put(request.data)
            response.success = True
        else:
            response.message = "No motion is waiting to be confirmed."
        return response

    def _on_heartbeat(self, message: msg.Heartbeat) -> None:
        if running := self._running:
            running.supervisor.on_heartbeat(message.node, message.state)
        if message.node != self.get_name():
            self._stack_watch.on_heartbeat(message.node, message.state)
        if (arm := self._arm) and (message.node, message.state) == (
            names.PERCEPTION_NODE,
            "active",
        ):
            arm.manipulator.executor.path_monitor.is_required = True

    def _on_node_lost(self, node: str, event: str) -> None:
        message, running = f"The {node} node {event}, so the arm was halted.", self._running
        if node.startswith(names.MANAGER_NODE_PREFIX):
            # The nodes are shutting down. Stop, not cancel, to refuse the agent's later goals too.
            self._stop_with(EdgeVlaError(ErrorCode.STOPPED, message))
        elif not (running and running.supervisor.name == node):  # Else `SupervisorWatch` acts.
            self._cancel_all(ErrorCode.NOT_READY, message)

    def _tick(self) -> None:
        self._stack_watch.check()
        self._state.publish_state()
        if running := self._running:
            running.tick()


def _primitive_named(name: str) -> MotionPrimitive:
    """The primitive that a ``Manipulate`` goal names in its field ``skill``."""
    if name == MotionPrimitive.FOLLOW:
        raise InputError(f"To follow a policy, use the action '{names.FOLLOW_ACTION}'.")
    known_names = [each.value for each in MotionPrimitive if each is not MotionPrimitive.FOLLOW]
    if name not in known_names:
        raise InputError(f"Control has no skill '{name}'. Use {', '.join(known_names)}.")
    return MotionPrimitive(name)


def _request_from(
    goal: Manipulate.Goal, primitive: MotionPrimitive, arm: ArmRuntime
) -> MotionRequest:
    tool_to_base = None
    if primitive is MotionPrimitive.MOVE_TO_POSE:
        pose = primitives.pose_from_message(goal.tool_pose.pose)
        tool_to_base = arm.manipulator.kinematics.to_base(pose, goal.tool_pose.header.frame_id)
    has_scene = goal.scene.header.frame_id or goal.scene.entities
    return MotionRequest(
        primitive=primitive,
        scene=conversions.scene_from_message(goal.scene) if has_scene else None,
        step=conversions.step_from_message(goal.step) if goal.step.task else None,
        tool_to_base=tool_to_base,
        dry_run=goal.dry_run,
        continues=goal.continues,
    )


def main() -> None:
    run_node(ControlNode)


if __name__ == "__main__":
    main()
