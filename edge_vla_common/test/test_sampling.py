import queue
import threading
import time
import uuid

import pytest

pytest.importorskip("rclpy")

from rclpy.node import Node
from sensor_msgs.msg import JointState

from edge_vla_common.ros.sampling import bare_node, joint_state_source, sample_topic
from edge_vla_common.ros.spinning import private_context, spinning

ARM = [f"arm_joint_{number}" for number in range(6)]


def test_a_backlog_gives_only_the_newest_message_of_each_source():
    received, resume = queue.Queue(), threading.Event()

    def receive(message):
        received.put((message.name[0], message.position[0]))
        resume.wait(60)

    with private_context() as context:
        node = Node("robot", context=context, namespace=f"test_{uuid.uuid4().hex}")
        listener = bare_node(node, "listener")
        sample_topic(listener, JointState, "states", receive, 0.008, joint_state_source)
        publisher = node.create_publisher(JointState, "states", 32)
        with spinning(listener, node):
            deadline = time.monotonic() + 60
            while received.empty() and time.monotonic() < deadline:
                publisher.publish(JointState(name=ARM, position=[0.0] * 6))
                time.sleep(0.05)
            assert received.get_nowait() == (ARM[0], 0.0)
            publisher.publish(JointState(name=["gripper"], position=[0.5]))
            for step in range(1, 21):
                publisher.publish(JointState(name=ARM, position=[float(step)] * 6))
            time.sleep(0.2)
            resume.set()
            assert {received.get(timeout=60) for _ in range(2)} == {
                ("gripper", 0.5),
                (ARM[0], 20.0),
            }
