"""A heartbeat subscription that detects node restarts."""

from collections.abc import Callable

from rclpy.node import Node

from edge_vla_common.ros import names, qos
from edge_vla_interfaces.msg import Heartbeat


def listen_to_heartbeats(
    node: Node, callback: Callable[[Heartbeat], None], topic: str = names.HEARTBEAT_TOPIC
) -> None:
    """Call back for every heartbeat. A restarted node is always reported ``unconfigured`` first.

    A restarted node's own ``unconfigured`` heartbeats are lost if it activates before DDS has
    reconnected it. This function therefore inserts such a heartbeat when the run id changes.
    """
    run_ids: dict[str, int] = {}

    def on_beat(beat: Heartbeat) -> None:
        if run_ids.get(beat.node, beat.run_id) != beat.run_id:
            callback(Heartbeat(node=beat.node, run_id=beat.run_id, state="unconfigured"))
        run_ids[beat.node] = beat.run_id
        callback(beat)

    node.create_subscription(Heartbeat, topic, on_beat, qos.HEARTBEAT)
