"""The ROS side of calibration: moves the arm through the control node, and reads the camera."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from action_msgs.msg import GoalStatus, GoalStatusArray
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter

from edge_vla_agent.client import NoStackError
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError, raise_for_code
from edge_vla_common.geometry.transforms import Transform
from edge_vla_common.ros import names, primitives, qos
from edge_vla_common.ros.calls import ActionCaller
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_common.types.motion import MotionPrimitive, MotionStage
from edge_vla_common.types.scene import NO_ENTITY
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import Manipulate
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.cameras.stream import CameraStream
from edge_vla_perception.parameters import CameraParameters
from edge_vla_tools.output import CONFIRMATION_HINT, note

_CONNECT_TIMEOUT_S = 10.0
_FEEDBACK_TIMEOUT_S = 15.0
_SETTLE_S = 0.15  # A pause after each motion, for the arm to stop swaying.
_UNREACHABLE_CODES = (ErrorCode.OUT_OF_REACH, ErrorCode.NO_PATH)
_ACTIVE_STATUSES = (
    GoalStatus.STATUS_ACCEPTED,
    GoalStatus.STATUS_EXECUTING,
    GoalStatus.STATUS_CANCELING,
)


class RosCell:
    """Implements `Cell`. A stop, an instruction to the agent or ``cancel`` aborts its calls."""

    def __init__(self, node: Node, camera: CameraParameters, cancel: CancelToken) -> None:
        self._name, self._cancel = node.get_name(), cancel
        self._arm: Any = None
        self._stop_count = 0
        self._confirming = False
        self.connected = threading.Event()
        self._camera = CameraStream(node, camera)
        self._manipulate = ActionCaller(node, Manipulate, names.MANIPULATE_ACTION)
        goals_topic = f"{names.EXECUTE_INSTRUCTION_ACTION}/_action/status"
        node.create_subscription(GoalStatusArray, goals_topic, self._on_goal_status, qos.LATEST)
        node.create_subscription(
            msg.ArmState, names.ARM_STATE_TOPIC, self._on_arm_state, qos.LATEST
        )
        # The control node stops the arm if the heartbeats cease, as when this process is killed.
        heartbeats = node.create_publisher(msg.Heartbeat, names.HEARTBEAT_TOPIC, qos.HEARTBEAT)
        node.create_timer(
            qos.HEARTBEAT_PERIOD_S,
            lambda: heartbeats.publish(msg.Heartbeat(node=self._name, state="active", ready=True)),
            clock=Clock(clock_type=ClockType.STEADY_TIME),
        )

    def check_free(self) -> None:
        """Raise unless the control node accepts goals, the arm is still and the gripper empty."""
        arm = self._read_arm()
        if arm.held_id != NO_ENTITY:
            raise EdgeVlaError(
                ErrorCode.HAND_FULL, "The hand holds something that it picked. Put that down first."
            )
        if arm.moving:
            raise EdgeVlaError(ErrorCode.BUSY, "The arm is moving. Calibrate once it has stopped.")

    def move_to(self, tool_to_base: Transform) -> bool:
        goal = Manipulate.Goal(skill=MotionPrimitive.MOVE_TO_POSE.value)
        goal.tool_pose.header.frame_id = self._arm.header.frame_id
        goal.tool_pose.pose = primitives.pose_to_message(tool_to_base)
        try:
            self._run(goal)
        except EdgeVlaError as error:
            if error.code in _UNREACHABLE_CODES:
                return False
            raise
        self._cancel.wait(_SETTLE_S)
        return True

    def go_home(self) -> None:
        try:
            self._run(Manipulate.Goal(skill=MotionPrimitive.HOME.value))
        except EdgeVlaError as error:
            if error.code not in _UNREACHABLE_CODES:
                raise
            note(f"The arm stays where it is. {error.message}")

    def tool_to_base(self) -> Transform:
        return primitives.pose_from_message(self._read_arm().tool_pose)

    def capture_frame(self) -> Frame:
        return self._camera.next_frame(self._cancel)[0]

    def _read_arm(self) -> Any:
        """Get the exact arm state from a dry run. The topic does not publish small changes."""
        return self._run(Manipulate.Goal(skill=MotionPrimitive.OPEN.value, dry_run=True)).arm

    def _run(self, goal: Manipulate.Goal) -> Any:
        goal.supervisor, goal.stop_count = self._name, self._stop_count
        result = self._manipulate.call(goal, _FEEDBACK_TIMEOUT_S, self._cancel, self._on_feedback)
        self._cancel.raise_if_cancelled()
        raise_for_code(result.code, result.message)
        return result

    def _on_feedback(self, feedback: Any) -> None:
        confirming = feedback.stage == MotionStage.CONFIRMING.value
        if confirming and not self._confirming:
            note(CONFIRMATION_HINT)
        self._confirming = confirming

    def _on_arm_state(self, message: msg.ArmState) -> None:
        if self._arm is None:
            self._stop_count = message.stop_count
        self._arm = message
        self.connected.set()

    def _on_goal_status(self, message: GoalStatusArray) -> None:
        if any(each.status in _ACTIVE_STATUSES for each in message.status_list):
            self._cancel.cancel(
                ErrorCode.BUSY, "The stack is busy with an instruction. Calibrate once it is done."
            )


@contextmanager
def connect_cell(
    namespace: str, camera: CameraParameters, use_sim_time: bool, cancel: CancelToken
) -> Iterator[RosCell]:
    """Connect with the DDS settings of the environment, or raise `InputError`."""
    with private_context() as context:
        node = Node(
            names.CALIBRATION_NODE_PREFIX + uuid.uuid4().hex[:8],
            namespace=namespace,
            context=context,
            start_parameter_services=False,
            parameter_overrides=[Parameter("use_sim_time", value=use_sim_time)],
        )
        cell = RosCell(node, camera, cancel)
        with spinning(node):
            if not cell.connected.wait(_CONNECT_TIMEOUT_S):
                place = f"ROS domain {context.get_domain_id()}"
                place += f", namespace {namespace}" if namespace else ""
                raise InputError(NoStackError(place).message)
            yield cell
