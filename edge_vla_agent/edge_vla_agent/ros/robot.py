"""The agent's ROS clients for perception, grounding and control."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from std_srvs.srv import Trigger

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols import OnStage, RequestDetails, Robot, Steering
from edge_vla_agent.ros.peers import PeerMonitor
from edge_vla_agent.ros.steering import FollowSession
from edge_vla_agent.skills.messages import require_success
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, raise_for_code
from edge_vla_common.ros import conversions, names, primitives, qos
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller, presence_of
from edge_vla_common.ros.heartbeats import listen_to_heartbeats
from edge_vla_common.types.chunks import FollowRequest
from edge_vla_common.types.embodiment import BodyFeatures
from edge_vla_common.types.motion import (
    ArmState,
    JointTrace,
    MotionPrimitive,
    MotionRequest,
    MotionResult,
    MotionStage,
)
from edge_vla_common.types.plan import Plan
from edge_vla_common.types.scene import DepthImage, Scene
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import Follow, Ground, Manipulate
from edge_vla_interfaces.srv import Observe, Steer

PEERS = (names.PERCEPTION_NODE, names.REASONING_NODE, names.CONTROL_NODE)
# A stop also cancels the goal. Report these codes from the control node, not the cancellation.
_STOP_CODES = (ErrorCode.STOPPED, ErrorCode.PROTECTIVE_STOP)
# With these codes, the arm state in a motion's result is only the last valid one, and may be stale.
_JOINT_STATE_ERROR_CODES = (
    ErrorCode.STALE_JOINT_STATES,
    ErrorCode.BAD_JOINT_STATES,
    ErrorCode.CLOCK_MISMATCH,
)


class RosConnection:
    """Implements `Connection`: the clients that all goals share. Create it before spinning.

    Attributes:
        on_robot_announced: Called whenever the control node announces the robot's `BodyFeatures`.
        scene_in_control: The scene that the control node cached in the last motion, if known.
        stop_count_at_start: The control node's stop counter when the goal began. It is sent with
            each motion, so that a motion requested before the agent learnt of a stop is refused.
    """

    def __init__(self, node: Node, on_stop: Callable[[], None]) -> None:
        self.parameters = AgentParameters()
        self.node_name = node.get_name()
        self._on_stop = on_stop
        self._arm: msg.ArmState | None = None
        # Whether the control node gets joint states, and when a motion last ended without them.
        self._is_sensed, self._unknown_since_s = True, -math.inf
        self._body: BodyFeatures | None = None
        self.on_robot_announced: Callable[[], None] = lambda: None
        self.scene_in_control: Scene | None = None
        self.stop_count_at_start = 0
        self._peers = PeerMonitor({peer: presence_of(node, peer) for peer in PEERS})
        self.observe_client = ServiceCaller(node, Observe, names.OBSERVE_SERVICE)
        self._forget = ServiceCaller(node, Trigger, names.FORGET_SCENE_SERVICE)
        self._stop = ServiceCaller(node, Trigger, names.STOP_SERVICE)
        self.ground_client = ActionCaller(node, Ground, names.GROUND_ACTION, names.REASONING_NODE)
        self.manipulate_client = ActionCaller(
            node, Manipulate, names.MANIPULATE_ACTION, names.CONTROL_NODE
        )
        self.follow_client = ActionCaller(node, Follow, names.FOLLOW_ACTION, names.CONTROL_NODE)
        self.steer_client = ServiceCaller(node, Steer, names.STEER_SERVICE)
        node.create_subscription(
            msg.ArmState, names.ARM_STATE_TOPIC, self._on_arm_state, qos.LATEST
        )
        node.create_subscription(
            msg.BodyFeatures, names.BODY_FEATURES_TOPIC, self._on_body_features, qos.LATEST
        )
        listen_to_heartbeats(node, self._on_heartbeat)

    def unready_nodes(self) -> list[str]:
        """The names of the nodes that cannot serve a goal now."""
        connected = {
            names.PERCEPTION_NODE: self.observe_client.is_ready(),
            names.REASONING_NODE: self.ground_client.is_ready(),
            names.CONTROL_NODE: self.manipulate_client.is_ready()
            and None not in (self._arm, self._body),
        }
        is_ready = partial(self._peers.is_ready, silence_s=self.parameters.node_silence_s)
        return [peer for peer in PEERS if not (connected[peer] and is_ready(peer))]

    def describe_lost_node(self) -> str:
        """A message that names a node lost during the running goal, or an empty string."""
        return self._peers.describe_lost_node(self.parameters.node_silence_s)

    def body_features(self) -> BodyFeatures | None:
        return self._body

    def begin_goal(self) -> None:
        self._peers.begin_goal()
        self.stop_count_at_start = self._arm.stop_count if self._arm else 0

    def robot(self, details: RequestDetails) -> Robot:
        return _RosRobot(self, details)

    def forget_scene(self) -> None:
        response = self._forget.call(Trigger.Request(), self.parameters.perception_timeout_s)
        require_success(response, ErrorCode.NOT_READY)

    def stop(self) -> str:
        response = self._stop.call(Trigger.Request(), self.parameters.node_silence_s)
        return require_success(response, ErrorCode.DRIVER_FAILED)

    def arm_state(self) -> ArmState:
        if self._arm is None:
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                "The control node has not reported the arm's state. Check that it is active and "
                "gets joint states.",
            )
        is_lost = self._peers.is_absent(names.CONTROL_NODE, self.parameters.node_silence_s)
        is_current = not is_lost and self._is_sensed
        return replace(conversions.arm_state_from_message(self._arm), is_current=is_current)

    def take_result_state(self, state: msg.ArmState, code: int) -> None:
        """Use the arm state in a motion's result, unless the topic has sent a newer one."""
        # The state is empty if the control node could not read the arm.
        if state.header.frame_id and not self._is_outdated(state):
            self._arm = state
        if code in _JOINT_STATE_ERROR_CODES or not state.header.frame_id:
            self.doubt_arm_state()
        else:
            self._is_sensed = True

    def doubt_arm_state(self) -> None:
        """Treat the arm's state as unknown, until the control node has joint states again."""
        self._is_sensed, self._unknown_since_s = False, time.monotonic()

    def _on_arm_state(self, message: msg.ArmState) -> None:
        previous = self._arm
        # Ignore a mid-motion state that arrives after the result of that motion.
        if not (message.moving and self._is_outdated(message)):
            self._arm = message
        if previous is not None and message.stop_count > previous.stop_count:
            self._on_stop()

    def _is_outdated(self, state: msg.ArmState) -> bool:
        stamp_s = primitives.seconds_of(state.header.stamp)
        return self._arm is not None and stamp_s < primitives.seconds_of(self._arm.header.stamp)

    def _on_body_features(self, message: msg.BodyFeatures) -> None:
        previous, self._body = self._body, conversions.body_features_from_message(message)
        if previous and previous != self._body:  # Running goals were planned for the old robot.
            self._on_stop()
        self.on_robot_announced()

    def _on_heartbeat(self, message: msg.Heartbeat) -> None:
        self._peers.on_heartbeat(message.node, message.state, message.ready)
        # The control node publishes the arm state on each change, so it is current while that
        # node is ready. A heartbeat that was sent before the state became unknown proves nothing.
        if message.node == names.CONTROL_NODE:
            is_sent_later = time.monotonic() - self._unknown_since_s > qos.HEARTBEAT_PERIOD_S
            self._is_sensed = message.ready and (is_sent_later or self._is_sensed)


@dataclass(frozen=True)
class _RosRobot:
    """Implements `Robot` for one goal, with the shared connection's clients."""

    connection: RosConnection
    details: RequestDetails

    def arm_state(self) -> ArmState:
        return self.connection.arm_state()

    def observe(self, cancel: CancelToken) -> Scene:
        scene, self.details.depth_m = self._observe(cancel, include_depth=self.details.wants_depth)
        return scene

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        goal = Ground.Goal(
            instruction=instruction,
            conversation_id=conversation_id,
            scene=conversions.scene_to_message(scene),
        )
        timeout_s = self.connection.parameters.reasoning_timeout_s
        result = self.connection.ground_client.call(goal, timeout_s, cancel)
        self.details.model_replies = tuple(result.model_replies)
        self.details.findings = tuple(result.findings)
        cancel.raise_if_cancelled()
        raise_for_code(result.code, result.message)
        steps = tuple(conversions.step_from_message(step) for step in result.steps)
        return Plan(steps, tuple(result.model_replies), result.message)

    def run(self, request: MotionRequest, cancel: CancelToken, on_stage: OnStage) -> MotionResult:
        goal = Manipulate.Goal(
            skill=request.primitive.value, dry_run=request.dry_run, continues=request.continues
        )
        # The control node caches the last scene. Resending it would pause the arm between motions.
        cached_scene, self.connection.scene_in_control = self.connection.scene_in_control, None
        if request.scene is not None and (
            request.scene is not cached_scene
            or request.primitive in (MotionPrimitive.PICK, MotionPrimitive.PUSH)
        ):
            goal.scene = conversions.scene_to_message(request.scene, with_image=False)
        if request.step is not None:
            goal.step = conversions.step_to_message(request.step)
        if request.tool_to_base is not None and request.scene is not None:
            goal.tool_pose.header.frame_id = request.scene.frame_id
            goal.tool_pose.pose = primitives.pose_to_message(request.tool_to_base)
        result = self._move(self.connection.manipulate_client, goal, cancel, on_stage)
        planned, reached = (
            primitives.pose_from_message(poses[0]) if poses else None
            for poses in (result.planned_tool_pose, result.reached_tool_pose)
        )
        self.details.tool_poses = planned, reached
        if result.code not in _STOP_CODES:
            cancel.raise_if_cancelled()
        raise_for_code(result.code, result.message)
        self.connection.scene_in_control = None if request.dry_run else request.scene
        return MotionResult(
            arm=conversions.arm_state_from_message(result.arm),
            planned_tool_to_base=planned,
            reached_tool_to_base=reached,
            planning_s=result.planning_s,
        )

    @contextmanager
    def follow(
        self, request: FollowRequest, cancel: CancelToken, on_stage: OnStage
    ) -> Iterator[Steering]:
        connection, goal = self.connection, Follow.Goal()
        if request.scene is not None:
            goal.scene = conversions.scene_to_message(request.scene, with_image=False)
        connection.scene_in_control = None

        def follow(session_id: int, token: CancelToken) -> Follow.Result:
            goal.session = session_id
            return self._move(connection.follow_client, goal, token, on_stage)

        silence_s = connection.parameters.node_silence_s
        steer = partial(connection.steer_client.call, timeout_s=silence_s, cancel=cancel)
        session = FollowSession(follow, steer, partial(self._observe, cancel), cancel)
        try:
            yield session
        finally:
            if (result := session.end()) and result.code in _STOP_CODES:
                raise_for_code(result.code, result.message)
        session.raise_if_failed()

    def _observe(self, cancel: CancelToken, **fields: bool) -> tuple[Scene, DepthImage | None]:
        timeout_s = self.connection.parameters.perception_timeout_s
        response = self.connection.observe_client.call(Observe.Request(**fields), timeout_s, cancel)
        raise_for_code(response.code, response.message)
        depth_m = primitives.image_from_message(response.depth) if response.depth.height else None
        return conversions.scene_from_message(response.scene), depth_m

    def _move(self, client: ActionCaller, goal: Any, cancel: CancelToken, on_stage: OnStage) -> Any:
        """Run a ``Manipulate`` or ``Follow`` goal, and keep its result's arm state and trace."""
        connection = self.connection
        goal.supervisor, goal.stop_count = connection.node_name, connection.stop_count_at_start
        silence_s = connection.parameters.node_silence_s
        try:
            result = client.call(
                goal, silence_s, cancel, lambda feedback: on_stage(MotionStage(feedback.stage))
            )
        except EdgeVlaError:  # Without a result, it is unknown how far the arm moved.
            connection.doubt_arm_state()
            raise
        connection.take_result_state(result.arm, result.code)
        if (trace := result.joint_trace).stamps_s:
            self.details.joint_trace = JointTrace(
                joint_names=tuple(trace.joint_names),
                stamps_s=np.array(trace.stamps_s),
                positions_rad=np.array(trace.positions_rad).reshape(len(trace.stamps_s), -1),
                openings_m=np.array(trace.openings_m),
            )
        return result
