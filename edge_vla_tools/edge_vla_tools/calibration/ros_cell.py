"""A running stack's arm, through the control node, and its camera, read directly."""

import threading
import uuid
from collections.abc import Callable, Iterator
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

_CONNECT_S = 10.0
_SILENCE_S = 15.0
_SETTLE_S = 0.15
_UNREACHABLE = (ErrorCode.OUT_OF_REACH, ErrorCode.NO_PATH)
_RUNNING = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING)


class RosCell:
    """Implements `Cell`. A stop, an instruction to the agent or ``cancel`` ends its work."""

    def __init__(
        self, node: Node, camera: CameraParameters, cancel: CancelToken, tell: Callable[[str], None]
    ) -> None:
        self._name, self._cancel, self._tell = node.get_name(), cancel, tell
        self._arm: Any = None
        self._stop_count = 0
        self._confirming = False
        self.connected = threading.Event()
        self._camera = CameraStream(node, camera)
        self._manipulate = ActionCaller(node, Manipulate, names.MANIPULATE_ACTION)
        goals_topic = f"{names.EXECUTE_INSTRUCTION_ACTION}/_action/status"
        node.create_subscription(GoalStatusArray, goals_topic, self._hear_goals, qos.LATEST)
        node.create_subscription(msg.ArmState, names.ARM_STATE_TOPIC, self._hear_arm, qos.LATEST)
        # Control halts the arm when these cease, as they do if this process is killed.
        heartbeats = node.create_publisher(msg.Heartbeat, names.HEARTBEAT_TOPIC, qos.HEARTBEAT)
        node.create_timer(
            qos.HEARTBEAT_PERIOD_S,
            lambda: heartbeats.publish(msg.Heartbeat(node=self._name, state="active", ready=True)),
            clock=Clock(clock_type=ClockType.STEADY_TIME),
        )

    def check_free(self) -> None:
        """Raise unless control would take a goal, and the arm is idle with nothing picked."""
        arm = self._read_arm()
        if arm.held_id != NO_ENTITY:
            raise EdgeVlaError(
                ErrorCode.HAND_FULL, "The hand holds something that it picked. Put that down first."
            )
        if arm.moving:
            raise EdgeVlaError(ErrorCode.BUSY, "The arm is moving. Calibrate once it stands.")

    def move_to(self, tool_to_base: Transform) -> bool:
        goal = Manipulate.Goal(skill=MotionPrimitive.MOVE_TO_POSE.value)
        goal.tool_pose.header.frame_id = self._arm.header.frame_id
        goal.tool_pose.pose = primitives.pose_to_message(tool_to_base)
        try:
            self._run(goal)
        except EdgeVlaError as error:
            if error.code in _UNREACHABLE:
                return False
            raise
        self._cancel.wait(_SETTLE_S)
        return True

    def go_home(self) -> None:
        try:
            self._run(Manipulate.Goal(skill=MotionPrimitive.HOME.value))
        except EdgeVlaError as error:
            if error.code not in _UNREACHABLE:
                raise
            self._tell(f"The arm stays where it is. {error.message}")

    def tool_to_base(self) -> Transform:
        return primitives.pose_from_message(self._read_arm().tool_pose)

    def look(self) -> Frame:
        return self._camera.next_frame(self._cancel)[0]

    def _read_arm(self) -> Any:
        """The topic leaves small changes out. A dry run's result has the state as it is now."""
        return self._run(Manipulate.Goal(skill=MotionPrimitive.OPEN.value, dry_run=True)).arm

    def _run(self, goal: Manipulate.Goal) -> Any:
        goal.supervisor, goal.stop_count = self._name, self._stop_count
        result = self._manipulate.call(goal, _SILENCE_S, self._cancel, self._hear_stage)
        self._cancel.raise_if_cancelled()
        raise_for_code(result.code, result.message)
        return result

    def _hear_stage(self, feedback: Any) -> None:
        confirming = feedback.stage == MotionStage.CONFIRMING.value
        if confirming and not self._confirming:
            self._tell("The path is on show in RViz. Run `edge-vla confirm` to let it go ahead.")
        self._confirming = confirming

    def _hear_arm(self, message: msg.ArmState) -> None:
        if self._arm is None:
            self._stop_count = message.stop_count
        self._arm = message
        self.connected.set()

    def _hear_goals(self, message: GoalStatusArray) -> None:
        if any(each.status in _RUNNING for each in message.status_list):
            self._cancel.cancel(
                ErrorCode.BUSY, "The stack is busy with an instruction. Calibrate once it is done."
            )


@contextmanager
def connect_cell(
    namespace: str,
    camera: CameraParameters,
    use_sim_time: bool,
    cancel: CancelToken,
    tell: Callable[[str], None],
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
        cell = RosCell(node, camera, cancel, tell)
        with spinning(node):
            if not cell.connected.wait(_CONNECT_S):
                place = f"ROS domain {context.get_domain_id()}"
                place += f", namespace {namespace}" if namespace else ""
                raise InputError(NoStackError(place).message)
            yield cell
