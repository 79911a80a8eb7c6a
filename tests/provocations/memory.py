"""Error codes from the memory: a damaged file, and a successful put-back."""

import tempfile

import pytest
from mock_cell import CUBE, MOVE

from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.result import Outcome
from edge_vla_skills.memory import memory_file
from provocations import provokes


@provokes(ErrorCode.STORAGE_FAILED, "not a database")
def a_damaged_memory_fails_questions_and_no_goal(cell):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv(names.STATE_VARIABLE, folder)
        memory_file(cell.nodes["agent"]._agent.parameters).write_text("damaged " * 100)
        with cell.configured("agent", {"memory.enabled": True}):
            assert cell.client.execute(MOVE, dry_run=True).outcome is Outcome.PLANNED
            result = cell.client.call("ask_memory", {"question": "what failed today?"})
            patch.undo()
            return result


@provokes(ErrorCode.OK, "where it stood", moves=True)
def a_cube_that_was_moved_is_put_back(cell):
    assert cell.client.execute(MOVE).outcome is Outcome.DONE
    result = cell.client.execute("put it back where it was")
    assert cell.world.solids[0].at == pytest.approx(CUBE.at, abs=0.01), result.message
    return result
