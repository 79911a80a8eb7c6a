"""Look-alikes on a robot with no SigLIP2, against a scripted server."""

import json
from contextlib import closing

import pytest
from vlm_mock_server import MockServer, Reply

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.queries import QueryKind
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene
from edge_vla_reasoning.backends.profile import PROFILE_FOLDER
from edge_vla_reasoning.factory import create_reasoner
from edge_vla_reasoning.parameters import ReasoningParameters

CARD = (120, 100)
SCENE = draw_scene([Figure(CARD, 70, "blue", "circle"), Figure((500, 380), 70, "red", "square")])
BOTH = {"things": [{"name": "goose", "number": each} for each in (1, 2)]}


@pytest.fixture
def model(tmp_path):
    profile = tmp_path / "own.yaml"
    text = (PROFILE_FOLDER / "qwen2.5-vl-3b-vllm.yaml").read_text()
    profile.write_text(f"{text}embedded: {{model: ./absent}}\n")
    with MockServer({"point_2d": CARD}) as server:
        parameters = ReasoningParameters(model=str(profile), endpoint=server.endpoint)
        with closing(create_reasoner(parameters)) as reasoner:
            server.say = lambda words: reasoner.ground(words, SCENE, CancelToken(), "talk").steps
            server.find = lambda words: reasoner.query(QueryKind.FIND, words, SCENE, CancelToken())
            yield server


def question(model, words):
    with pytest.raises(EdgeVlaError) as caught:
        model.say(words)
    assert caught.value.code is ErrorCode.NEEDS_CONFIRMATION, caught.value.message
    return caught.value.message


def by_colour(blue, red):
    def reply(asked):
        middle = asked.image[asked.size[1] // 2, asked.size[0] // 2]
        return blue if middle[2] > middle[0] else red

    return reply


def test_a_look_alike_is_named_without_the_users_word_and_asked_about(model):
    model.sees, model.judges = {"name": "a duck", "print": ""}, {"fits": False}
    assert question(model, "point at the goose") == "I see no goose. Do you mean the duck?"
    naming, judging = model.checked
    assert "goose" not in json.dumps(naming.body["messages"][0]) + naming.text
    assert ("goose" in judging.text, "duck" in judging.text, judging.image.size) == (True, True, 0)
    (step,) = model.say("yes")
    assert (step.object_id, step.object_name, len(model.checked)) == (1, "duck", 2)


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("MARTA", "MARIA"),
        ("toffee", "COFFEE"),
        ("LOT 2331", "LOT 2381"),
        ("Anna Berg", "ANNA BORG"),
        ("O", "0"),
        ("K", "X"),
        ("7", "17"),
    ],
)
def test_print_that_differs_is_asked_about_whatever_the_model_would_judge(model, words, text):
    model.sees = {"name": words, "print": text}
    assert question(model, f"point at {words}") == f"I see no {words}. Do you mean {text}?"


@pytest.mark.parametrize(
    ("words", "name", "text", "requests"),
    [
        ("the blue circle", "", "", 0),
        ("the animal", "", "", 0),
        ("the duck", "Duck", "", 1),
        ("the duck", "rubber duck", "", 2),
        ("the car", "taxi", "", 1),
        ("Maria", "name card", "MARIA", 1),
        ("lot 2381", "label", "LOT2381", 1),
        ("the letter K", "letter", "K", 1),
        ("the number 7", "digit", "7", 1),
        ("the sofa", "couch", "", 2),
    ],
)
def test_a_match_needs_no_question_and_few_requests(model, words, name, text, requests):
    model.sees = {"name": name, "print": text}
    assert model.say(f"point at {words}")[0].object_id == 1
    assert len(model.checked) == requests


@pytest.mark.parametrize(
    ("sees", "judges", "seen"),
    [
        ("A goose, surely.", {"fits": True}, "card"),
        ({"name": " ", "print": ""}, {"fits": True}, "card"),
        ({"name": "duck", "print": ""}, "Perhaps.", "duck"),
    ],
)
def test_a_choice_that_cannot_be_checked_is_asked_about(model, sees, judges, seen):
    model.sees, model.judges = sees, judges
    assert question(model, "point at the goose").endswith(f" {seen}?")
    assert model.say("yes")[0].object_id == 1


def test_a_server_that_fails_during_the_check_gives_no_plan(model):
    model.sees = Reply(status=500, raw=b"")
    with pytest.raises(EdgeVlaError, match="500"):
        model.say("point at the goose")


def test_a_query_lists_no_look_alike_and_drops_nothing_unchecked(model):
    goose, duck = ({"name": each, "print": ""} for each in ("goose", "duck"))
    model.script, model.judges, model.sees = [BOTH], {"fits": False}, by_colour(duck, goose)
    assert [each.entity_id for each in model.find("the goose").entity_labels] == [2]
    for model.sees in (duck, by_colour(goose, "No idea.")):
        found = model.find("the goose")
        assert (found.entity_labels, found.look_alike_ids) == ((), (1, 2))
