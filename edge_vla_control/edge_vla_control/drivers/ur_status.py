"""Reports the safety mode, program state and speed slider of Universal Robots' ROS driver."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool, Float64

from edge_vla_common.protocols.embodiment import SafetyStatus
from edge_vla_common.ros import qos
from edge_vla_control.drivers.actions import import_interface
from edge_vla_control.parameters import ArmParameters

_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
# Deep enough that a stop which is cleared at once is still received.
_LATCHED = QoSProfile(depth=10, durability=qos.LATEST.durability)


class UrStatus:
    """Subscribes to the topics that the parameters name, and is ready once each has a message."""

    def __init__(self, node: Node, parameters: ArmParameters, safety: SafetyStatus) -> None:
        self._node = node
        self._safety = safety
        self._subscriptions: list[Any] = []
        self._silent_topics: list[str] = []
        if topic := parameters.safety_mode_topic:
            mode_type = import_interface("ur_dashboard_msgs.msg", "SafetyMode")
            self._listen(mode_type, topic, _LATCHED, self._on_safety_mode)
        if topic := parameters.program_running_topic:
            self._listen(Bool, topic, _LATCHED, self._on_program_running)
        if topic := parameters.speed_scaling_topic:
            self._listen(Float64, topic, _NEWEST, self._on_speed_scaling)

    def waiting_for(self) -> str:
        return ", ".join(f"a message on '{topic}'" for topic in self._silent_topics)

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _listen(
        self, message_type: type, topic: str, profile: QoSProfile, callback: Callable[[Any], None]
    ) -> None:
        def receive(message: Any) -> None:
            callback(message)
            self._silent_topics = [each for each in self._silent_topics if each != topic]

        self._silent_topics.append(topic)
        subscription = self._node.create_subscription(message_type, topic, receive, profile)
        self._subscriptions.append(subscription)

    def _on_safety_mode(self, message: Any) -> None:
        stopped = message.mode not in (message.NORMAL, message.REDUCED)
        reason = f"The robot is in a protective or emergency stop (safety mode {message.mode})"
        self._safety.report("safety", reason if stopped else "")

    def _on_program_running(self, message: Bool) -> None:
        reason = "The robot's external control program is not running"
        self._safety.report("program", "" if message.data else reason)

    def _on_speed_scaling(self, message: Float64) -> None:
        self._safety.report_speed("speed", message.data / 100)
