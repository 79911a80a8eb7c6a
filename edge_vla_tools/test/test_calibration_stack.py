"""What calibration does about a stack that is absent or busy."""

import pytest

pytest.importorskip("rclpy")

from action_msgs.msg import GoalStatus, GoalStatusArray
from rclpy.node import Node

from edge_vla_bringup.domain import private_domain
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names, qos
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_interfaces.msg import ArmState
from edge_vla_perception.parameters import CameraParameters
from edge_vla_tools.calibration import ros_cell
from edge_vla_tools.cli.main import main


def test_a_missing_stack_is_one_line_and_no_file(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(ros_cell, "_CONNECT_TIMEOUT_S", 0.1)
    with private_domain():
        assert main(["calibrate", "--yes", "--out", str(tmp_path / "out.yaml")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "No running stack" in line
    assert not list(tmp_path.iterdir())


def test_calibration_is_refused_while_an_instruction_runs():
    with private_domain(), private_context() as context:
        node = Node("busy_stack", namespace="/left", context=context)
        running = GoalStatusArray(status_list=[GoalStatus(status=GoalStatus.STATUS_EXECUTING)])
        topic = f"{names.EXECUTE_INSTRUCTION_ACTION}/_action/status"
        node.create_publisher(GoalStatusArray, topic, qos.LATEST).publish(running)
        node.create_publisher(ArmState, names.ARM_STATE_TOPIC, qos.LATEST).publish(ArmState())
        cancel = CancelToken()
        with (
            spinning(node),
            ros_cell.connect_cell("/left", CameraParameters(), False, cancel) as cell,
        ):
            assert cancel.wait(60)
            with pytest.raises(EdgeVlaError) as raised:
                cell.check_free()
    assert raised.value.code is ErrorCode.BUSY
