"""Downsamples a high-rate topic, such as a UR's 500 Hz joint states, to save CPU in rclpy."""

import time
from collections.abc import Callable, Hashable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message


def bare_node(parent: Node, purpose: str) -> Node:
    """Create a minimal node to spin on its own thread.

    rclpy's cost per message grows with the executor's number of subscriptions and services.
    """
    return Node(
        f"{parent.get_name()}_{purpose}",
        context=parent.context,
        namespace=parent.get_namespace(),
        use_global_arguments=False,
        enable_rosout=False,
        start_parameter_services=False,
    )


def joint_state_source(serialised: bytes) -> Hashable:
    """A key for the publisher of a serialised ``JointState``: its length and first joint names."""
    return len(serialised), serialised[12:76]  # The encoding and the stamp take 12 bytes.


def sample_topic(
    node: Node,
    message_type: type,
    topic: str,
    callback: Callable[[Any], None],
    period_s: float,
    source_of: Callable[[bytes], Hashable] | None = None,
) -> None:
    """Pass on the newest message at most once a period, from each source that shares the topic.

    The node's executor sleeps for the rest of each period, so give it a `bare_node`. Decoding is
    most of a message's cost, so ``source_of`` receives raw bytes and only the newest is decoded.
    """

    def receive(message: bytes) -> None:
        period_end = time.monotonic() + period_s
        messages = [message]
        with subscription.handle:
            while taken := subscription.handle.take_message(message_type, True):
                messages.append(taken[0])
        newest_by_source = {source_of(each) if source_of else None: each for each in messages}
        for newest in newest_by_source.values():
            callback(deserialize_message(newest, message_type))
        time.sleep(max(period_end - time.monotonic(), 0.0))

    # Queue a whole period's messages, so that a fast source cannot evict those of a slow source.
    qos = QoSProfile(depth=32 if source_of else 1, reliability=ReliabilityPolicy.BEST_EFFORT)
    subscription = node.create_subscription(message_type, topic, receive, qos, raw=True)
