"""``edge-vla memory bench-search``, and how ``bench-recall`` scores. No model is loaded."""

import json

import pytest

pytest.importorskip("rclpy")

from edge_vla_common.config.files import read_yaml
from edge_vla_eval.studies.memory.recall_bench import (
    DEFAULT_QUESTIONS,
    Place,
    Visit,
    load_questions,
    recall_error,
)
from edge_vla_reasoning.interpreters.grammar.past import read_memory_query
from edge_vla_tools.cli.main import main


def test_the_benchmark_of_search_runs(capsys):
    assert main(["memory", "bench-search", "--sizes", "300", "--queries", "5", "--json"]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert [each["nearest_found"] for each in results] == [1.0, 1.0]


def test_every_question_of_the_benchmark_is_read():
    sets = read_yaml(DEFAULT_QUESTIONS, "questions")["sets"].values()
    assert all(read_memory_query(question).thing for each in sets for question in each["words"])


def test_every_answer_of_the_benchmark_is_on_one_of_its_scenes():

    scenes, _, sets = load_questions(DEFAULT_QUESTIONS, ())
    assert len({each.name for each in scenes}) == 20
    assert [sum(map(bool, each.words.values())) for each in sets.values()] == [40, 40]


def test_only_the_last_place_of_the_right_thing_scores():

    def visit(from_s, **places):
        return Visit(
            scene="", instruction="", outcome="", from_s=from_s, ready_s=from_s + 5, places=places
        )

    here = Place(center_m=(0.5, 0, 0.02), support="owl")
    visits = [visit(0, box=here), visit(20, box=here), visit(40)]

    def error(second, thing="box", x=0.51, support="owl card"):
        when = f"1970-01-01T00:00:{second}Z"
        sighting = {"last_seen": when, "position_m": [x, 0, 0.02], "support": support}
        return recall_error({"seen": True, "sightings": [sighting]}, thing, visits)

    assert error(30) == ""
    assert error(10) == error(50) == "another table"
    assert (error(30, x=0.53), error(30, support=None)) == ("another place", "another support")
    assert (error(30, None), recall_error({}, None, visits)) == ("made up", "no answer")
    assert [recall_error({"seen": False}, each, visits) for each in (None, "box")] == ["", "missed"]


def test_a_recall_run_with_another_seed_is_refused_before_the_stack_starts(tmp_path, capsys):
    (tmp_path / "visits.json").write_text('{"format": 1, "seed": 3, "visits": []}')
    assert main(["memory", "bench-recall", "--out", str(tmp_path)]) == 2
    assert "another seed" in capsys.readouterr().err
    assert not (tmp_path / "logs").exists()
