"""The live stack has no physics and a scripted model here. Its rehearsals run in Gazebo."""

import re
import tempfile
from pathlib import Path

import pytest
from mock_cell import CARD, CUBE, mock_cell
from simulated_cell import Family, eventually

from edge_vla_agent.state import robot_key
from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.result import Outcome

PAGE = Path(__file__).parents[1] / "docs" / "skills.md"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The parent of the rehearsals' temporary folders."""
    monkeypatch.setenv(names.STATE_VARIABLE, str(tmp_path / "state"))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    return scratch


def rehearsals_in(scratch):
    return list(scratch.glob("edge-vla-rehearsal-*"))


@pytest.fixture
def one_robot(monkeypatch):
    """Each mock cell gets a new ROS domain, which would otherwise make it another real arm."""
    monkeypatch.setattr(
        "edge_vla_agent.executive.agent.robot_key", lambda body, *_: robot_key(body)
    )


def test_a_program_is_rehearsed_saved_and_run_after_a_restart(scratch, one_robot):
    example = {}
    with mock_cell() as cell:
        cell.reset()
        exec(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[-1], example)
        rehearsal = example["rehearsal"]
        assert rehearsal.outcome is Outcome.DONE, rehearsal.message
        assert not cell.world.robot.commands
        card, cube = sorted(cell.client.observe().entities, key=lambda each: each.top_z_m)
    (ending,) = rehearsal.output["things"]
    assert (ending["id"], ending["rests_on"], ending["moved"]) == (cube.id, card.id, True)
    assert ending["start_m"][:2] == pytest.approx(CUBE.at, abs=0.005)
    assert ending["end_m"][:2] == pytest.approx(CARD.at, abs=0.02)
    assert [each["outcome"] for each in rehearsal.output["calls"]] == ["done"]
    assert rehearsal.output["differences"] == []
    assert rehearsals_in(scratch) == []

    with mock_cell() as cell:
        cell.reset()
        result = cell.client.skills.to_card("the red cube")
        assert result.outcome is Outcome.DONE, result.message
        assert cell.world.solids[0].at == pytest.approx(CARD.at, abs=0.02)


def test_a_rehearsal_that_cannot_run_or_is_cancelled_leaves_nothing(scratch, monkeypatch):
    family, program = Family(), {"source": "home()"}
    with mock_cell() as cell:
        cell.reset()
        with monkeypatch.context() as bare:
            bare.setenv("PATH", str(scratch))
            bare.delenv("EDGE_VLA_SIM_PREFIX", raising=False)
            result = cell.client.call("rehearse_program", program)
        assert result.code is ErrorCode.INVALID_CONFIGURATION
        assert "needs Gazebo" in result.message

        monkeypatch.setenv("EDGE_VLA_TEST_FAMILY", family.environment["EDGE_VLA_TEST_FAMILY"])
        call = cell.client.start_call("rehearse_program", program)
        assert eventually(lambda: "edge_vla_sim.simulator" in str(family.members()))
        assert cell.client.call("rehearse_program", program).code is ErrorCode.BUSY
        call.cancel()
        assert call.result().outcome is Outcome.CANCELLED
    assert (family.members(), rehearsals_in(scratch)) == ({}, [])
