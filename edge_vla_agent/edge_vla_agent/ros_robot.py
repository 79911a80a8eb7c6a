"""The other three nodes, as the loop sees them."""

from collections.abc import Callable, Sequence

import numpy as np
from rclpy.node import Node

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.peers import Peers
from edge_vla_common import names
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, raise_for_code
from edge_vla_common.geometry import Transform
from edge_vla_common.plan import Plan
from edge_vla_common.ros import conversions, primitives, qos
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller, presence_of
from edge_vla_common.ros.heartbeats import listen_to_heartbeats
from edge_vla_common.scene import DepthImage, Scene
from edge_vla_common.skills import (
    ArmState,
    JointTrace,
    Skill,
    SkillRequest,
    SkillResult,
    SkillStage,
)
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import Ground, Manipulate
from edge_vla_interfaces.srv import Observe

_PEERS = (names.PERCEPTION_NODE, names.REASONING_NODE, names.CONTROL_NODE)


class RosRobot:
    """Implements `Robot` over ROS. Create it before the node spins."""

    def __init__(self, node: Node, on_stop: Callable[[], None]) -> None:
        self.parameters = AgentParameters()
        # Each hears a detail of a call before that returns or raises. Depth is sent only if heard.
        self.on_depth: Callable[[DepthImage], None] | None = None
        self.on_replies: Callable[[Sequence[str]], None] = lambda _: None
        self.on_poses: Callable[[Transform | None, Transform | None], None] = lambda *_: None
        self.on_trace: Callable[[JointTrace], None] = lambda _: None
        self._supervisor = node.get_name()
        self._on_stop = on_stop
        self._arm: msg.ArmState | None = None
        self._scene_in_control: Scene | None = None
        self._stop_count_at_start = 0
        self._peers = Peers({peer: presence_of(node, peer) for peer in _PEERS})
        self._observe = ServiceCaller(node, Observe, names.OBSERVE_SERVICE)
        self._ground = ActionCaller(node, Ground, names.GROUND_ACTION, names.REASONING_NODE)
        self._manipulate = ActionCaller(
            node, Manipulate, names.MANIPULATE_ACTION, names.CONTROL_NODE
        )
        node.create_subscription(msg.ArmState, names.ARM_STATE_TOPIC, self._hear_arm, qos.LATEST)
        listen_to_heartbeats(node, self._hear_heartbeat)

    def lacking(self) -> list[str]:
        """The nodes that cannot serve a goal now."""
        connected = {
            names.PERCEPTION_NODE: self._observe.is_ready(),
            names.REASONING_NODE: self._ground.is_ready(),
            names.CONTROL_NODE: self._manipulate.is_ready() and self._arm is not None,
        }
        silence_s = self.parameters.node_silence_s
        return [
            peer
            for peer in _PEERS
            if not (connected[peer] and self._peers.is_ready(peer, silence_s))
        ]

    def loss(self) -> str:
        """Which node the running goal has lost, and how, or nothing."""
        return self._peers.loss(self.parameters.node_silence_s)

    def begin_goal(self) -> None:
        """Have control refuse this goal's skills once a stop comes after this moment."""
        self._peers.begin_goal()
        self._stop_count_at_start = self._arm.stop_count if self._arm else 0

    def arm_state(self) -> ArmState:
        if self._arm is None:
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                "The control node has not reported the arm's state. Check that it is active and "
                "gets joint states.",
            )
        return conversions.arm_state_from_message(self._arm)

    def observe(self, cancel: CancelToken) -> Scene:
        timeout_s = self.parameters.perception_timeout_s
        request = Observe.Request(include_depth=self.on_depth is not None)
        response = self._observe.call(request, timeout_s, cancel)
        raise_for_code(response.code, response.message)
        if self.on_depth and response.depth.height:
            self.on_depth(primitives.image_from_message(response.depth))
        return conversions.scene_from_message(response.scene)

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        goal = Ground.Goal(
            instruction=instruction,
            conversation_id=conversation_id,
            scene=conversions.scene_to_message(scene),
        )
        result = self._ground.call(goal, self.parameters.reasoning_timeout_s, cancel)
        self.on_replies(result.model_replies)
        cancel.raise_if_cancelled()
        raise_for_code(result.code, result.message)
        steps = tuple(conversions.step_from_message(step) for step in result.steps)
        return Plan(steps, tuple(result.model_replies))

    def run(
        self, request: SkillRequest, cancel: CancelToken, on_stage: Callable[[SkillStage], None]
    ) -> SkillResult:
        goal = Manipulate.Goal(
            skill=request.skill.value,
            dry_run=request.dry_run,
            continues=request.continues,
            supervisor=self._supervisor,
            stop_count=self._stop_count_at_start,
        )
        # Control keeps the last scene, and the arm would stand while it was sent again.
        known, self._scene_in_control = self._scene_in_control, None
        if request.scene is not None and (
            request.scene is not known or request.skill is Skill.PICK
        ):
            goal.scene = conversions.scene_to_message(request.scene, with_image=False)
        if request.step is not None:
            goal.step = conversions.step_to_message(request.step)
        result = self._manipulate.call(
            goal,
            self.parameters.node_silence_s,
            cancel,
            lambda feedback: on_stage(SkillStage(feedback.stage)),
        )
        # The topic and the result may overtake each other. The result's state is empty if control
        # could not read the arm.
        if result.arm.header.frame_id and not self._is_outdated(result.arm):
            self._arm = result.arm
        if result.joint_trace.stamps_s:
            self.on_trace(_trace_from_message(result.joint_trace))
        planned, reached = (
            primitives.pose_from_message(poses[0]) if poses else None
            for poses in (result.planned_tool_pose, result.reached_tool_pose)
        )
        self.on_poses(planned, reached)
        # A halt cancels the goal here too, but only control knows its cause.
        if result.code not in (ErrorCode.STOPPED, ErrorCode.PROTECTIVE_STOP):
            cancel.raise_if_cancelled()
        raise_for_code(result.code, result.message)
        self._scene_in_control = None if request.dry_run else request.scene
        return SkillResult(
            arm=conversions.arm_state_from_message(result.arm),
            planned_tool_to_base=planned,
            reached_tool_to_base=reached,
            planning_s=result.planning_s,
        )

    def _hear_arm(self, message: msg.ArmState) -> None:
        known = self._arm
        # A state from mid-motion may arrive after the result of that motion.
        if not (message.moving and self._is_outdated(message)):
            self._arm = message
        if known is not None and message.stop_count > known.stop_count:
            self._on_stop()

    def _is_outdated(self, state: msg.ArmState) -> bool:
        stamp_s = primitives.seconds_of(state.header.stamp)
        return self._arm is not None and stamp_s < primitives.seconds_of(self._arm.header.stamp)

    def _hear_heartbeat(self, message: msg.Heartbeat) -> None:
        self._peers.hear(message.node, message.state, message.ready)


def _trace_from_message(message: msg.JointTrace) -> JointTrace:
    return JointTrace(
        joint_names=tuple(message.joint_names),
        stamps_s=np.array(message.stamps_s),
        positions_rad=np.array(message.positions_rad).reshape(len(message.stamps_s), -1),
        openings_m=np.array(message.openings_m),
    )
