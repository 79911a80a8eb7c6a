"""What the agent learns from the other nodes: the arm's state, the body and their parameters."""

import pytest

pytest.importorskip("rclpy")

import json
import time
from dataclasses import replace

from rclpy.node import Node
from toy_table import ToyTable

from edge_vla_agent.protocols import RequestDetails
from edge_vla_agent.ros.peer_parameters import PeerParameters
from edge_vla_agent.ros.robot import RosConnection
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.ros import conversions, names, qos
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_common.types.embodiment import BodyFeatures, Capability
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import Manipulate


def state(stamp_s, **changes):
    message = conversions.arm_state_to_message(replace(ToyTable().arm_state(), **changes))
    message.header.frame_id, message.header.stamp.sec = "base_link", stamp_s
    return message


@pytest.mark.parametrize(("topic_stamp_s", "holding"), [(1, True), (3, False)])
def test_the_newer_state_wins(monkeypatch, topic_stamp_s, holding):
    with private_context(None) as context:
        node = Node("agent_under_test", context=context)
        robot = RosConnection(node, on_stop=lambda: None)

        def answer(*_):
            robot._on_arm_state(state(topic_stamp_s, holding=False))
            return Manipulate.Result(arm=state(2, holding=True))

        monkeypatch.setattr(robot.manipulate_client, "call", answer)
        robot.robot(RequestDetails()).run(
            MotionRequest(primitive=MotionPrimitive.HOME), CancelToken(), lambda _: None
        )
        assert robot.arm_state().holding is holding
        node.destroy_node()


def test_body_features_published_before_the_agent_started_are_received():
    features = BodyFeatures(name="rover", capabilities=frozenset({Capability.BASE}))
    with private_context(None) as context:
        options = {"context": context, "namespace": f"body_{time.monotonic_ns()}"}
        control, agent = Node("control", **options), Node("agent", **options)
        topic = control.create_publisher(msg.BodyFeatures, names.BODY_FEATURES_TOPIC, qos.LATEST)
        topic.publish(conversions.body_features_to_message(features))
        robot, deadline = RosConnection(agent, on_stop=lambda: None), time.monotonic() + 60
        with spinning(control, agent):
            while not robot.body_features() and time.monotonic() < deadline:
                time.sleep(0.02)
    assert robot.body_features() == features


def test_a_peers_parameters_arrive_as_plain_values_and_follow_a_change():
    given = {"robot": "ur5", "confirm": True, "retries": 2, "home_rad": [0.5, 1.5]}
    with private_context(None) as context:
        options = {"context": context, "namespace": f"peers_{time.monotonic_ns()}"}
        control, agent = Node("control", **options), Node("agent", **options)
        control.declare_parameters("", list(given.items()))
        peers = PeerParameters(agent)

        def fetched(name):
            deadline = time.monotonic() + 60
            while name not in peers.values.get("control", {}) and time.monotonic() < deadline:
                peers.refresh(unready=["perception", "reasoning"])
                time.sleep(0.05)
            return peers.values["control"]

        with spinning(control, agent):
            first = fetched("robot")
            control.declare_parameter("speed", 0.5)
            assert fetched("speed")["speed"] == 0.5
    assert json.loads(json.dumps(first)).items() >= given.items()
    assert set(peers.values) == {"control"}
