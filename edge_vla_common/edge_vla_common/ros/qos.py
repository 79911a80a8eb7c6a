"""Quality-of-service profiles on which publishers and subscribers must agree."""

from rclpy.qos import DurabilityPolicy, QoSProfile

LATEST = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""For state that is sent when it changes: a late subscriber gets the last message."""

HEARTBEAT = QoSProfile(depth=20)
HEARTBEAT_PERIOD_S = 0.5
