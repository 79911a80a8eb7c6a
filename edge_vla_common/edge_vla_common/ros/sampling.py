"""Follows a fast topic cheaply. A UR sends 500 messages a second, and rclpy is slow to wake."""

import time
from collections.abc import Callable, Hashable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message


def bare_node(parent: Node, purpose: str) -> Node:
    """A node for a thread of its own. rclpy's cost per message grows with all that one serves."""
    return Node(
        f"{parent.get_name()}_{purpose}",
        context=parent.context,
        namespace=parent.get_namespace(),
        use_global_arguments=False,
        enable_rosout=False,
        start_parameter_services=False,
    )


def joint_state_source(serialised: bytes) -> Hashable:
    """Tells an arm's ``JointState`` from a gripper's, by its length and its first joints' names."""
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
    most of a message's cost, so ``source_of`` gets it serialised, and the older ones stay so.
    """

    def receive(message: bytes) -> None:
        due = time.monotonic() + period_s
        messages = [message]
        with subscription.handle:
            while taken := subscription.handle.take_message(message_type, True):
                messages.append(taken[0])
        for newest in {source_of and source_of(each): each for each in messages}.values():
            callback(deserialize_message(newest, message_type))
        time.sleep(max(due - time.monotonic(), 0.0))

    # With several sources, the queue holds a whole period, so that a fast one evicts no slow one.
    qos = QoSProfile(depth=32 if source_of else 1, reliability=ReliabilityPolicy.BEST_EFFORT)
    subscription = node.create_subscription(message_type, topic, receive, qos, raw=True)
