"""Reports the safety mode, External Control state and speed slider from the UR ROS driver."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import Bool, Float64

from edge_vla_common.protocols.embodiment import SafetyStatus
from edge_vla_common.ros import qos
from edge_vla_common.ros.sampling import bare_node, sample_topic
from edge_vla_common.ros.spinning import spinning
from edge_vla_control.drivers.actions import import_interface
from edge_vla_control.parameters import ArmParameters

_SPEED_PERIOD_S = 0.02
# Keep several messages, so that a safety stop which is cleared at once is still received.
_LATCHED_QOS = QoSProfile(depth=10, durability=qos.LATEST.durability)


class UrStatus:
    """Subscribes to the topics that the parameters name, and is ready once each has a message."""

    def __init__(self, node: Node, parameters: ArmParameters, safety: SafetyStatus) -> None:
        self._node = node
        self._safety = safety
        self._cleanup = ExitStack()
        self._silent_topics: set[str] = set()
        if topic := parameters.safety_mode_topic:
            mode_type = import_interface("ur_dashboard_msgs.msg", "SafetyMode")
            self._listen(mode_type, topic, self._on_safety_mode)
        if topic := parameters.program_running_topic:
            self._listen(Bool, topic, self._on_program_running)
        if topic := parameters.speed_scaling_topic:
            listener, name = bare_node(node, "speed_scaling"), node.resolve_topic_name(topic)
            receive = self._track_first_message(topic, self._on_speed_scaling)
            sample_topic(listener, Float64, name, receive, _SPEED_PERIOD_S)
            self._cleanup.enter_context(spinning(listener))

    def waiting_for(self) -> str:
        return ", ".join(f"a message on '{topic}'" for topic in sorted(self._silent_topics))

    def close(self) -> None:
        self._cleanup.close()

    def _listen(self, message_type: type, topic: str, callback: Callable[[Any], None]) -> None:
        receive = self._track_first_message(topic, callback)
        subscription = self._node.create_subscription(message_type, topic, receive, _LATCHED_QOS)
        self._cleanup.callback(self._node.destroy_subscription, subscription)

    def _track_first_message(
        self, topic: str, callback: Callable[[Any], None]
    ) -> Callable[[Any], None]:
        """Wrap a callback, so that its topic counts as silent until the first message."""

        def receive(message: Any) -> None:
            callback(message)
            self._silent_topics.discard(topic)

        self._silent_topics.add(topic)
        return receive

    def _on_safety_mode(self, message: Any) -> None:
        stopped = message.mode not in (message.NORMAL, message.REDUCED)
        reason = f"The robot is in a protective or emergency stop (safety mode {message.mode})"
        self._safety.report("safety", reason if stopped else "")

    def _on_program_running(self, message: Bool) -> None:
        reason = "The robot's external control program is not running"
        self._safety.report("program", "" if message.data else reason)

    def _on_speed_scaling(self, message: Float64) -> None:
        self._safety.report_speed("speed", message.data / 100)
