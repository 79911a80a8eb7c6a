"""Things that only resemble what was named, with the real SigLIP2 and OCR."""

import uuid
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("rapidocr")

from embedded_tables import card, solid, table
from vlm_mock_server import MockServer

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.scene import EntityKind
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene
from edge_vla_reasoning.factory import create_reasoner
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_sim.assets.art.appearance import Appearance
from edge_vla_sim.assets.art.textures import draw_face

pytestmark = pytest.mark.slow

SWAN, NAME, LOT, ZERO, BOX, CUBE = range(1, 7)


def face(**looks):
    return draw_face(Appearance(name="it", **looks), (256, 256)).resize((70, 70)).resize((224, 224))


def printed(**looks):
    return (*card("x")[:3], face(**looks))


@pytest.fixture(scope="module")
def scene():
    box = (*solid("box", "blue", (0.05, 0.07, 0.06))[:3], face(text="BUTTER", color=(0, 0.2, 0.7)))
    cards = [printed(text=text) for text in ("DIANA", "LOT 2381", "0")]
    return table(printed(emoji="swan"), *cards, box, solid("box", "red"))


@pytest.fixture(scope="module")
def reasoner():
    with closing(create_reasoner(ReasoningParameters())) as reasoner:
        yield reasoner


def conversation(reasoner, scene):
    conversation_id = uuid.uuid4().hex
    return lambda text: reasoner.ground(text, scene, CancelToken(), conversation_id).steps


def question(say, text):
    with pytest.raises(EdgeVlaError) as caught:
        say(text)
    assert caught.value.code is ErrorCode.NEEDS_CONFIRMATION, caught.value.message
    return caught.value.message


@pytest.mark.parametrize(
    ("words", "seen", "entity_id"),
    [
        ("goose", "the swan", SWAN),
        ("pelican", "the swan", SWAN),
        ("DIANE", "DIANA", NAME),
        ("LOT 2331", "LOT 2381", LOT),
        ("O", "0", ZERO),
        ("batter box", "the BUTTER box", BOX),
    ],
)
def test_a_look_alike_is_asked_about_and_then_called_by_its_name(
    reasoner, scene, words, seen, entity_id
):
    say = conversation(reasoner, scene)
    asked = f"I see no {words}. Do you mean {seen}?"
    assert question(say, f"put the red cube on the {words}") == asked
    (step,) = say("yes")
    assert (step.object_id, step.target_id) == (CUBE, entity_id)
    assert (step.object_name, step.target_name) == ("red cube", seen.removeprefix("the "))
    found = reasoner.query(QueryKind.FIND, f"the {words}", scene, CancelToken())
    assert (found.text, found.entity_labels, found.look_alike_ids) == (asked, (), (entity_id,))
    assert (
        reasoner.query(QueryKind.ANSWER, f"where is the {words}?", scene, CancelToken()).text
        == asked
    )


@pytest.mark.parametrize(
    ("words", "entity_id"),
    [
        ("the swan", SWAN),
        ("the bird", SWAN),
        ("the white bird", SWAN),
        ("Daina", NAME),
        ("lot 2381", LOT),
        ("0", ZERO),
        ("the buttter box", BOX),
    ],
)
def test_a_name_a_class_or_a_typo_needs_no_question(reasoner, scene, words, entity_id):
    assert conversation(reasoner, scene)(f"point at {words}")[0].object_id == entity_id


@pytest.mark.parametrize(
    "text",
    [
        "pick up the batter box",
        "put everything except the batter box on the swan",
        "pick up the thing nearest the goose",
    ],
)
def test_an_object_an_exception_and_a_landmark_are_checked_too(reasoner, scene, text):
    assert question(conversation(reasoner, scene), text).startswith("I see no ")


def test_the_exact_print_wins_over_its_near_miss(reasoner):
    say = conversation(reasoner, table(printed(text="DIANA"), printed(text="DIANE")))
    assert [say(f"point at {name}")[0].object_id for name in ("Diana", "Diane")] == [1, 2]


def test_an_unfamiliar_name_might_mean_any_object_that_fits_the_rest(reasoner, scene):
    unfamiliar, absent = (
        reasoner.query(QueryKind.FIND, words, scene, CancelToken())
        for words in ("the red carburettor", "the red guitar")
    )
    assert (unfamiliar.doubtful_ids, unfamiliar.look_alike_ids) == ((CUBE,), ())
    assert absent.doubtful_ids == ()


@pytest.mark.parametrize("word", ["gaskets", "grater", "closet", "form"])
def test_the_grammar_turns_no_real_word_into_another(word):
    (command,) = load_interpreter().interpret(f"pick up the {word}").commands
    assert command.things[0].text == word


def test_a_generative_models_choice_is_checked_too():
    pixels = [(120, 100), (300, 100), (480, 100), (300, 300)]
    drawn = draw_scene([Figure(each, 60, "white", kind=EntityKind.CARD) for each in pixels])
    faces = [face(emoji="swan"), face(text="DIANA"), face(text="NOLA"), face(text="NORA")]
    pictures = [np.asarray(each.convert("RGBA")) for each in faces]
    entities = tuple(replace(e, picture=p) for e, p in zip(drawn.entities, pictures, strict=True))
    scene = replace(drawn, entities=entities)
    with MockServer() as server:
        parameters = ReasoningParameters(model="qwen2.5-vl-3b-vllm", endpoint=server.endpoint)
        with closing(create_reasoner(parameters)) as reasoner:
            say = conversation(reasoner, scene)
            server.script = [{"label": "goose", "point_2d": pixels[0]}]
            assert question(say, "point at the goose") == "I see no goose. Do you mean the swan?"
            assert say("yes")[0].object_name == "swan"
            assert say("point at the bird")[0].object_id == 1
            server.script = [{"point_2d": pixels[2]}]
            assert say("point at Nora")[0].object_id == 4
            server.script = [{"things": [{"name": "Diane", "number": 2}]}]
            found = reasoner.query(QueryKind.FIND, "Diane", scene, CancelToken())
            assert (found.entity_labels, found.doubtful_ids) == ((), (2,))
