"""Everything that configuring the control node creates, wired to ROS."""

from collections.abc import Callable
from contextlib import ExitStack

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from edge_vla_common.config.site_rules import load_rules
from edge_vla_common.errors import ConfigurationError, EdgeVlaError
from edge_vla_common.ros import names
from edge_vla_common.ros.heartbeats import listen_to_heartbeats
from edge_vla_common.ros.primitives import seconds_of
from edge_vla_common.ros.spinning import spinning
from edge_vla_control.drivers.actions import ActionArm, ActionGripper
from edge_vla_control.drivers.protocols import ArmDriver, GripperDriver
from edge_vla_control.drivers.topics import TopicArm, TopicGripper
from edge_vla_control.drivers.ur_status import UrStatus
from edge_vla_control.execution.executor import Executor
from edge_vla_control.execution.following.follower import Follower
from edge_vla_control.execution.gripper import Hand
from edge_vla_control.execution.joint_feed import JointFeed
from edge_vla_control.execution.tracer import Tracer
from edge_vla_control.model.cell import load_cell
from edge_vla_control.parameters import ControlParameters, DriverName
from edge_vla_control.planning.process import PlanningProcess
from edge_vla_control.safety.interlock import Interlock
from edge_vla_description.errors import RobotProfileError
from edge_vla_description.profile import load_robot_profile
from edge_vla_interfaces.msg import Heartbeat

JOINT_STATES_TOPIC = "joint_states"
# Shallow, so that a busy node skips old states. Two, since the gripper may have its own messages.
_JOINT_STATES_QOS = QoSProfile(depth=2, reliability=ReliabilityPolicy.BEST_EFFORT)


class Robot:
    """The profile, the drivers, the planner's process and the skills on top of them."""

    def __init__(
        self,
        node: Node,
        parameters: ControlParameters,
        on_trip: Callable[[EdgeVlaError], None],
        on_heartbeat: Callable[[Heartbeat], None],
        cleanup: ExitStack,
    ) -> None:
        """``on_trip`` hears of safety stops, and ``cleanup`` collects what must be released.

        ``on_heartbeat`` hears every node's, on the thread that takes the joint states.
        """
        self.parameters = parameters
        try:
            self.profile = profile = load_robot_profile(parameters.robot)
        except RobotProfileError as error:
            raise ConfigurationError(str(error)) from error
        cell = load_cell(parameters.cell)
        rules = load_rules(parameters.rules)

        self._arm: ArmDriver = (
            ActionArm(node, profile.joint_names, parameters.arm.action)
            if parameters.arm.driver is DriverName.ACTION
            else TopicArm(node, profile.joint_names)
        )
        cleanup.callback(self._arm.close)
        self._gripper: GripperDriver = (
            ActionGripper(node, parameters.gripper.action, parameters.gripper.max_effort)
            if parameters.gripper.driver is DriverName.ACTION
            else TopicGripper(node)
        )
        cleanup.callback(self._gripper.close)
        self.interlock = Interlock(on_trip)
        self._status = UrStatus(node, parameters.arm, self.interlock)
        cleanup.callback(self._status.close)
        planning = PlanningProcess(profile, parameters, cell, rules)
        cleanup.callback(planning.close)

        clock = node.get_clock()
        self.feed = JointFeed(profile, parameters.arm, lambda: clock.now().nanoseconds * 1e-9)
        self.tracer = Tracer(profile.joint_names)
        # rclpy's cost per message grows with all that a node serves, so these get a bare one.
        listener = Node(
            f"{node.get_name()}_joint_states",
            context=node.context,
            namespace=node.get_namespace(),
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        topic = node.resolve_topic_name(JOINT_STATES_TOPIC)
        listener.create_subscription(JointState, topic, self._hear_joints, _JOINT_STATES_QOS)
        topic = node.resolve_topic_name(names.HEARTBEAT_TOPIC)
        listen_to_heartbeats(listener, on_heartbeat, topic)
        cleanup.enter_context(spinning(listener))
        executor = Executor(profile, parameters, self._arm, self.feed, self.interlock, rules)
        hand = Hand(profile.gripper, parameters.gripper, self._gripper, self.feed)
        self.skills = Follower(profile, parameters, planning, executor, hand, self.feed)

    def missing_connections(self) -> str:
        """What the drivers still wait for; empty once commands can be heard."""
        parts = (self._arm, self._gripper, self._status)
        return ", ".join(filter(None, (part.waiting_for() for part in parts)))

    def _hear_joints(self, message: JointState) -> None:
        self.feed.update(seconds_of(message.header.stamp), message.name, message.position)
        self.tracer.note(self.feed.last)
