"""``edge-vla memory`` on a file. No model is loaded."""

import json
import time

import pytest

from edge_vla_skills.memory import MemoryStore
from edge_vla_skills.memory.operations import Operation
from edge_vla_tools.cli.main import main


@pytest.fixture
def memory(tmp_path, capsys):
    """Runs the command on a memory of an old goal that failed and a new one that was done."""
    path = tmp_path / "memory.sqlite"
    with MemoryStore(path) as store:
        for name, outcome, age_days in (("old", "failed", 40), ("new", "done", 0)):
            ended_s = time.time() - age_days * 86400
            blank = dict.fromkeys(("parent_id", "conversation_id"), "")
            operation = Operation(
                id=name,
                trace_id=name,
                skill="execute_instruction",
                instruction=f"the {name} goal",
                arguments={},
                message="\x1b[2J\u202e",
                dry_run=False,
                outcome=outcome,
                code="OK" if outcome == "done" else "EMPTY_GRASP",
                started_s=ended_s - 1,
                ended_s=ended_s,
                **blank,
            )
            store.operations.add(operation)

    def run(action, *arguments):
        status = main(["memory", action, "--file", str(path), *arguments])
        return status, "".join(capsys.readouterr())

    return run


def test_history_escapes_control_codes(memory):
    assert r"\x1b[2J\u202e" in memory("history")[1]


def test_history_and_forgetting(memory):
    assert '"the old goal": failed (EMPTY_GRASP)' in memory("history", "--outcome", "failed")[1]
    assert memory("ask", "what failed today?") == (0, "I remember no such operation today.\n")
    assert "0 observations, 1 operation" in memory("forget", "--older-than", "30")[1]
    assert json.loads(memory("status", "--json")[1])["operations"] == 1
    assert memory("forget", "--everything")[0] == 0
    assert "the new goal" not in memory("history")[1]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["status", "--file", "nowhere.sqlite"], 2, "There is no memory at nowhere.sqlite"),
        (["status", "--file", __file__], 1, "not a database"),
        (["forget", " "], 2, "description is empty"),
        (["search", "--picture", __file__], 2, "Cannot read the picture"),
        (["search", "--picture", "nowhere.png"], 2, "No such file"),
        (["ask", "why is the sky blue?"], 3, "a question about the past"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(memory, arguments, status, cause):
    ended, told = memory(*arguments)
    assert (ended, cause in told) == (status, True), told
    assert "2 operations" in memory("status")[1]
