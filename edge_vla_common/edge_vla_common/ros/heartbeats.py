"""Listens to the nodes' heartbeats, and misses no restart."""

from collections.abc import Callable

from rclpy.node import Node

from edge_vla_common.ros import names, qos
from edge_vla_interfaces.msg import Heartbeat


def listen_to_heartbeats(
    node: Node, hear: Callable[[Heartbeat], None], topic: str = names.HEARTBEAT_TOPIC
) -> None:
    """Pass on every beat. A restarted node is always heard as ``unconfigured`` first.

    A node can be active again before DDS has connected it to this listener, so that its own
    beats from before then are lost.
    """
    run_ids: dict[str, int] = {}

    def on_beat(beat: Heartbeat) -> None:
        if run_ids.get(beat.node, beat.run_id) != beat.run_id:
            hear(Heartbeat(node=beat.node, run_id=beat.run_id, state="unconfigured"))
        run_ids[beat.node] = beat.run_id
        hear(beat)

    node.create_subscription(Heartbeat, topic, on_beat, qos.HEARTBEAT)
