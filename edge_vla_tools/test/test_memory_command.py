"""``edge-vla memory`` on a file, and how its benchmark scores. No model is loaded."""

import json
import time

import pytest

from edge_vla_common.config.files import read_yaml
from edge_vla_skills.memory import MemoryStore
from edge_vla_skills.memory.operations import Operation
from edge_vla_skills.memory.phrases import read_question
from edge_vla_tools.cli.main import main
from edge_vla_tools.memory import QUESTIONS_FILE


@pytest.fixture
def memory(tmp_path, capsys):
    """Runs the command on a memory of an old goal that failed and a new one that was done."""
    path = tmp_path / "memory.sqlite"
    with MemoryStore(path) as store:
        for name, outcome, age_days in (("old", "failed", 40), ("new", "done", 0)):
            ended_s = time.time() - age_days * 86400
            blank = dict.fromkeys(("parent_id", "conversation_id", "message"), "")
            operation = Operation(
                id=name,
                trace_id=name,
                skill="execute_instruction",
                instruction=f"the {name} goal",
                arguments={},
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
        (["forget", " "], 2, "The words are empty"),
        (["search", "--picture", __file__], 2, "Cannot read the picture"),
        (["search", "--picture", "nowhere.png"], 2, "No such file"),
        (["ask", "why is the sky blue?"], 3, "a question about the past"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(memory, arguments, status, cause):
    ended, told = memory(*arguments)
    assert (ended, cause in told) == (status, True), told
    assert "2 operations" in memory("status")[1]


def test_the_benchmark_of_search_runs(capsys):
    assert main(["memory", "bench-search", "--sizes", "300", "--queries", "5", "--json"]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert [each["nearest_found"] for each in results] == [1.0, 1.0]


def test_every_question_of_the_benchmark_is_read():
    sets = read_yaml(QUESTIONS_FILE, "questions")["sets"].values()
    assert all(read_question(question).thing for each in sets for question in each["words"])


def test_every_answer_of_the_benchmark_is_on_one_of_its_tables():
    pytest.importorskip("rclpy")
    from edge_vla_eval.studies.memory.recall_bench import load_course

    scenes, _, sets = load_course(QUESTIONS_FILE, ())
    assert len({each.name for each in scenes}) == 20
    assert [sum(map(bool, each.words.values())) for each in sets.values()] == [40, 40]


def test_only_the_last_place_of_the_right_thing_scores():
    pytest.importorskip("rclpy")
    from edge_vla_eval.studies.memory.recall_bench import Place, Visit, flaw_in

    def visit(from_s, **places):
        return Visit(
            scene="", instruction="", outcome="", from_s=from_s, ready_s=from_s + 5, places=places
        )

    here = Place(center_m=(0.5, 0, 0.02), support="owl")
    visits = [visit(0, box=here), visit(20, box=here), visit(40)]

    def flaw(second, thing="box", x=0.51, support="owl card"):
        when = f"1970-01-01T00:00:{second}Z"
        sighting = {"last_seen": when, "position_m": [x, 0, 0.02], "support": support}
        return flaw_in({"seen": True, "sightings": [sighting]}, thing, visits)

    assert flaw(30) == ""
    assert flaw(10) == flaw(50) == "another table"
    assert (flaw(30, x=0.53), flaw(30, support=None)) == ("another place", "another support")
    assert (flaw(30, None), flaw_in({}, None, visits)) == ("made up", "no answer")
    assert [flaw_in({"seen": False}, each, visits) for each in (None, "box")] == ["", "missed"]
