"""The node records every goal that it answers, and answers whether or not it can record."""

import pytest

pytest.importorskip("rclpy")

import time

from rclpy.node import Node
from rclpy.parameter import Parameter

from edge_vla_agent.node import AgentNode
from edge_vla_agent.records import RecordStore
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.ros import names
from edge_vla_common.ros.calls import ActionCaller
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_interfaces.action import ExecuteInstruction


@pytest.mark.parametrize(
    ("enabled", "folder", "kept"), [(True, "new", 2), (False, "new", 0), (True, "file/new", 0)]
)
def test_records_follow_the_parameters(tmp_path, monkeypatch, enabled, folder, kept):
    monkeypatch.delenv(names.RECORDS_VARIABLE, raising=False)
    (tmp_path / "file").touch()
    given = {"records.enabled": enabled, "records.folder": str(tmp_path / folder)}
    with private_context() as context:
        options = {"context": context, "namespace": f"records_{time.monotonic_ns()}"}
        overrides = [Parameter(name, value=value) for name, value in given.items()]
        agent, caller = AgentNode(parameter_overrides=overrides, **options), Node("user", **options)
        action = ActionCaller(caller, ExecuteInstruction, names.EXECUTE_INSTRUCTION_ACTION)
        agent.trigger_configure()
        agent.trigger_activate()
        with spinning(agent, caller):
            # A goal, its repetition, and one that reuses its request key.
            results = [
                action.call(
                    ExecuteInstruction.Goal(instruction=text, request_key="k"), 60, CancelToken()
                )
                for text in ("", "", "other")
            ]
            deadline = time.monotonic() + 60
            while not agent.is_idle() and time.monotonic() < deadline:
                time.sleep(0.02)
    assert [each.code_name for each in results] == ["INVALID_INPUT"] * 3
    logs = [each.log for each in RecordStore(tmp_path / "new")]
    assert [each.goal_id for each in logs] == [each.goal_id for each in results[1:]][:kept]
    assert all(each.parameters["agent"]["records.enabled"] for each in logs)
