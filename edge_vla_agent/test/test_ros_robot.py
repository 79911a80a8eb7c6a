"""The agent's view of the arm, whichever of control's topic and result comes first."""

import pytest

pytest.importorskip("rclpy")

from dataclasses import replace

from rclpy.node import Node
from toy_table import ToyTable

from edge_vla_agent.executive.robot import Details
from edge_vla_agent.ros.robot import RosConnection
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.ros import conversions
from edge_vla_common.ros.spinning import private_context
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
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
            robot._hear_arm(state(topic_stamp_s, holding=False))
            return Manipulate.Result(arm=state(2, holding=True))

        monkeypatch.setattr(robot._manipulate, "call", answer)
        robot.run(
            MotionRequest(primitive=MotionPrimitive.HOME), CancelToken(), lambda _: None, Details()
        )
        assert robot.arm_state().holding is holding
        node.destroy_node()
