import queue
import threading
import time
import uuid

import pytest

pytest.importorskip("rclpy")

from rclpy.node import Node
from sensor_msgs.msg import JointState

from edge_vla_common.ros.sampling import bare_node, sample_topic
from edge_vla_common.ros.spinning import private_context, spinning


def test_a_backlog_gives_only_the_newest_message_of_each_source():
    received, resume = queue.Queue(), threading.Event()

    def receive(message):
        received.put((*message.name, *message.position))
        resume.wait(60)

    with private_context() as context:
        node = Node("robot", context=context, namespace=f"test_{uuid.uuid4().hex}")
        listener = bare_node(node, "listener")
        sample_topic(listener, JointState, "states", receive, 0.008, lambda each: each.name[0])
        publisher = node.create_publisher(JointState, "states", 32)
        with spinning(listener, node):
            deadline = time.monotonic() + 60
            while received.empty() and time.monotonic() < deadline:
                publisher.publish(JointState(name=["arm"], position=[0.0]))
                time.sleep(0.05)
            assert received.get_nowait() == ("arm", 0.0)
            publisher.publish(JointState(name=["gripper"], position=[0.5]))
            for step in range(1, 21):
                publisher.publish(JointState(name=["arm"], position=[float(step)]))
            time.sleep(0.2)
            resume.set()
            assert {received.get(timeout=60) for _ in range(2)} == {("gripper", 0.5), ("arm", 20.0)}
