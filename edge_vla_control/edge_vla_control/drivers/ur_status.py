"""Feeds the interlock from the status topics of Universal Robots' driver."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool, Float64

from edge_vla_common.ros import qos
from edge_vla_control.drivers.actions import import_interface
from edge_vla_control.parameters import ArmParameters
from edge_vla_control.safety.interlock import Interlock

_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
# Deep enough that a stop which is cleared at once is still heard.
_LATCHED = QoSProfile(depth=10, durability=qos.LATEST.durability)


class UrStatus:
    """Listens to each topic that the parameters name, and is not ready until all have spoken."""

    def __init__(self, node: Node, parameters: ArmParameters, interlock: Interlock) -> None:
        self._node = node
        self._interlock = interlock
        self._subscriptions: list[Any] = []
        self._unheard: list[str] = []
        if topic := parameters.safety_mode_topic:
            mode_type = import_interface("ur_dashboard_msgs.msg", "SafetyMode")
            self._listen(mode_type, topic, _LATCHED, self._hear_safety_mode)
        if topic := parameters.program_running_topic:
            self._listen(Bool, topic, _LATCHED, self._hear_program)
        if topic := parameters.speed_scaling_topic:
            self._listen(Float64, topic, _NEWEST, self._hear_speed)

    def waiting_for(self) -> str:
        return ", ".join(f"a message on '{topic}'" for topic in self._unheard)

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _listen(
        self, message_type: type, topic: str, profile: QoSProfile, hear: Callable[[Any], None]
    ) -> None:
        def receive(message: Any) -> None:
            hear(message)
            if topic in self._unheard:
                self._unheard = [each for each in self._unheard if each != topic]

        self._unheard.append(topic)
        self._subscriptions.append(
            self._node.create_subscription(message_type, topic, receive, profile)
        )

    def _hear_safety_mode(self, message: Any) -> None:
        stopped = message.mode not in (message.NORMAL, message.REDUCED)
        reason = f"The robot is in a protective or emergency stop (safety mode {message.mode})"
        self._interlock.report("safety", reason if stopped else "")

    def _hear_program(self, message: Bool) -> None:
        reason = "The robot's external control program is not running"
        self._interlock.report("program", "" if message.data else reason)

    def _hear_speed(self, message: Float64) -> None:
        self._interlock.report_speed("speed", message.data / 100)
