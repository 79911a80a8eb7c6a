"""Assembles everything that moves an arm, when the control node is configured."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing

from rclpy.node import Node
from sensor_msgs.msg import JointState, PointCloud2
from std_msgs.msg import Empty

from edge_vla_common.config.site_rules import load_rules
from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_common.protocols.embodiment import Embodiment, StandbyArmDriver
from edge_vla_common.ros import names
from edge_vla_common.ros.heartbeats import listen_to_heartbeats
from edge_vla_common.ros.primitives import cloud_from_message, seconds_of
from edge_vla_common.ros.sampling import bare_node, joint_state_source, sample_topic
from edge_vla_common.ros.spinning import spinning
from edge_vla_control.execution.executor import Executor, Watchdog
from edge_vla_control.execution.following.follower import PolicyFollower
from edge_vla_control.execution.gripper import GripperController
from edge_vla_control.execution.joint_feed import JointFeed, JointSample
from edge_vla_control.execution.manipulator import Manipulator
from edge_vla_control.execution.primitive_runner import PrimitiveRunner
from edge_vla_control.model.cell import load_cell
from edge_vla_control.model.scale_checks import check_scale
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.process import PlanningProcess
from edge_vla_control.safety.interlock import Interlock
from edge_vla_control.watchdog.link import WatchdogLink
from edge_vla_control.watchdog.messages import Setup
from edge_vla_description.profile import RobotProfile
from edge_vla_interfaces.msg import Heartbeat, JointTrace

JOINT_STATES_TOPIC = "joint_states"
_JOINT_STATES_PERIOD_S = 0.008  # The sampling period on hardware. Simulation uses every message.
_TRACE_PERIOD_S = 0.04  # The shortest time between two samples of a goal's joint trace.
_MAX_TRACE_SAMPLES = 5000  # A longer trace loses its oldest samples.


class ArmRuntime:
    """The motion planner, watchdog, joint state feed and guarded executor of one arm."""

    def __init__(
        self,
        node: Node,
        parameters: ControlParameters,
        profile: RobotProfile,
        body: Embodiment,
        interlock: Interlock,
        on_heartbeat: Callable[[Heartbeat], None],
        cleanup: ExitStack,
    ) -> None:
        """Start each part, and register its shutdown with ``cleanup``.

        ``on_heartbeat`` receives every node's heartbeat, on the thread of the joint states.
        """
        assert body.arm is not None
        if body.features.joint_names != profile.joint_names:
            raise ConfigurationError(
                f"The embodiment '{parameters.embodiment}' does not have the joints of the robot "
                f"profile '{profile.name}'. Check the parameters embodiment and robot."
            )
        cell, rules = load_cell(parameters.cell), load_rules(parameters.rules)
        check_scale(profile, cell)
        topic = node.resolve_topic_name(JOINT_STATES_TOPIC)
        self.watchdog = Watchdog()
        if isinstance(body.arm, StandbyArmDriver):
            setup = Setup(
                control_pid=os.getpid(),
                node_name=f"{node.get_name()}_watchdog",
                namespace=node.get_namespace(),
                domain_id=node.context.get_domain_id(),
                use_sim_time=node.get_parameter("use_sim_time").value,
                clock_topic=node.resolve_topic_name("/clock"),
                joint_states_topic=topic,
                profile=profile,
                parameters=parameters.arm,
                create_driver=body.arm.standby(),
            )
            self.watchdog = cleanup.enter_context(closing(WatchdogLink(setup)))
        planning = PlanningProcess(profile, parameters, cell, rules)
        cleanup.callback(planning.close)

        clock, has_gripper = node.get_clock(), body.gripper is not None
        self.feed = JointFeed(
            profile, parameters.arm, lambda: clock.now().nanoseconds * 1e-9, has_gripper=has_gripper
        )
        self._trace: deque[JointSample] | None = None
        executor = Executor(
            profile, parameters, body.arm, self.feed, interlock, rules, self.watchdog, cell
        )
        hand = GripperController(profile.gripper, parameters.gripper, body.gripper, self.feed)
        self.manipulator = Manipulator(profile, executor, hand, self.feed)
        self.runner = PrimitiveRunner(self.manipulator, planning)
        self.follower = PolicyFollower(self.manipulator, planning, parameters)

        listener = bare_node(node, "joint_states")
        period_s = 0.0 if node.get_parameter("use_sim_time").value else _JOINT_STATES_PERIOD_S
        # Sample each source separately, since the gripper may be reported in its own messages.
        sample_topic(
            listener, JointState, topic, self._on_joint_state, period_s, joint_state_source
        )
        listen_to_heartbeats(listener, on_heartbeat, node.resolve_topic_name(names.HEARTBEAT_TOPIC))
        self._path_monitor, self._logger = executor.path_monitor, node.get_logger()
        topic = node.resolve_topic_name(names.OBSTACLE_POINTS_TOPIC)
        listener.create_subscription(PointCloud2, topic, self._on_cloud, 1)
        topic = node.resolve_topic_name(names.OBSTACLE_REQUEST_TOPIC)
        self._requests = listener.create_publisher(Empty, topic, 1)
        self._path_monitor.send_request = self._request_cloud
        cleanup.enter_context(spinning(listener))

    def start_trace(self) -> None:
        self._trace = deque(maxlen=_MAX_TRACE_SAMPLES)

    def finish_trace(self) -> JointTrace:
        """Stop recording, and return the joint states since `start_trace`."""
        samples, self._trace = list(self._trace or ()), None
        return JointTrace(
            joint_names=list(self.manipulator.profile.joint_names),
            stamps_s=[each.stamp_s for each in samples],
            positions_rad=[angle for each in samples for angle in each.joints_rad.tolist()],
            openings_m=[float(each.opening_m) for each in samples],
        )

    def _request_cloud(self) -> bool:
        self._requests.publish(Empty())
        return bool(self._requests.get_subscription_count())

    def _on_cloud(self, cloud: PointCloud2) -> None:
        try:
            if cloud.header.frame_id != (base_frame := self.manipulator.profile.base_frame):
                raise InputError(f"A cloud must be in the frame '{base_frame}'.")
            self._path_monitor.update(seconds_of(cloud.header.stamp), cloud_from_message(cloud))
        except InputError as error:
            self._logger.warning(f"Ignoring obstacle points. {error}", throttle_duration_sec=10)

    def _on_joint_state(self, message: JointState) -> None:
        self.feed.update(seconds_of(message.header.stamp), message.name, message.position)
        if self.manipulator.is_commanded:  # Also while gripping, so the next motion has a cloud.
            self._path_monitor.request()
        trace, sample = self._trace, self.feed.last
        if trace is None or sample is None:
            return
        if not trace or abs(sample.stamp_s - trace[-1].stamp_s) >= _TRACE_PERIOD_S:
            trace.append(sample)
