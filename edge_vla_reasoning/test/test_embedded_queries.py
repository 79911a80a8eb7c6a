import uuid
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("rapidocr")

from embedded_tables import card, solid, table

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.queries import QueryKind
from edge_vla_reasoning.backends.embedded.reasoner import EmbeddedReasoner
from edge_vla_reasoning.backends.embedded.siglip import Siglip
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_reasoning.reasoner import Consultation

FOUR, NINE, K, NAME, STAR, RED, BLUE, BALL, SMALL_RED, BIN = range(1, 11)


def onto(entity, support):
    shift_m = np.append((support.center_m - entity.center_m)[:2], 0.01)
    return replace(
        entity,
        center_m=entity.center_m + shift_m,
        footprint_m=entity.footprint_m + shift_m[:2],
        points_m=entity.points_m + shift_m,
        pixel=support.pixel,
        support_id=support.id,
    )


@pytest.fixture(scope="module")
def scene():
    scene = table(
        *(card("4"), card("9"), card("K"), card("Marie\nCurie"), card(corners=10, colour="gold")),
        solid("box", "red"),
        solid("box", "blue", (0.05, 0.05, 0.05)),
        solid("ball", "yellow"),
        solid("box", "red", (0.03, 0.03, 0.03)),
        solid("bin", "dimgrey", (0.14, 0.14, 0.05)),
    )
    supports = {BALL: scene.entity(BIN), BLUE: scene.entity(K)}
    entities = (onto(e, supports[e.id]) if e.id in supports else e for e in scene.entities)
    return replace(scene, entities=tuple(entities))


@pytest.fixture(scope="module")
def reasoner():
    reasoner = EmbeddedReasoner(EmbeddedSettings(threads=1), load_interpreter())
    yield reasoner
    reasoner.close()


@pytest.fixture
def ask(reasoner, scene):
    def ask(words, kind="answer"):
        answer = reasoner.query(QueryKind(kind), words, scene, CancelToken(), ask.conversation_id)
        return answer.text, [each.entity_id for each in answer.entity_labels]

    ask.conversation_id = uuid.uuid4().hex
    return ask


def test_everything_is_described(reasoner, scene):
    answer = reasoner.query(QueryKind.DESCRIBE, "", scene, CancelToken())
    assert [each.entity_id for each in answer.entity_labels] == list(range(1, 11))
    ball = answer.entity_labels[BALL - 1]
    assert (ball.label, ball.colour) == ("yellow ball", "yellow")
    assert "2 red cubes" in answer.text
    assert 'The blue cube is on the "K" card.' in answer.text


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ("cubes", [RED, BLUE, SMALL_RED]),
        ("the red cube", [RED, SMALL_RED]),
        ("el cubo rojo", [RED, SMALL_RED]),
        ("zebra", []),
        ("robot", []),
        ("numbers", [FOUR, NINE]),
        ("letters", [K]),
        ("in the bin", [BALL]),
        ("the largest cube", [BLUE]),
        ("the cubes of the same colour as the smallest cube", [RED]),
        ("the objects except the cubes", [BALL, BIN]),
        ("the cubes left of the bin", [RED, BLUE, SMALL_RED]),
    ],
)
def test_find_gives_all_that_fit(ask, words, ids):
    assert ask(words, "find")[1] == ids


@pytest.mark.parametrize(
    ("question", "told", "ids"),
    [
        ("How many red cubes are on the table?", "2 red cubes", [RED, SMALL_RED]),
        ("how many cubes are on the left", "1", [RED]),
        ("how many zebras", "None", []),
        ("is there anything in the bin?", "Yes", [BALL]),
        ("are there any zebras", "No", []),
        ("are there two numbers?", "Yes", [FOUR, NINE]),
        ("are there 4 cards?", "I count 5", [FOUR, NINE, K, NAME, STAR]),
        ("is there a 4 card?", "Yes", [FOUR]),
        ("how many 4 cards are there?", "I count 1", [FOUR]),
        ("can you tell me where the blue cube is", 'on the "K" card', [BLUE]),
        ("where's the zebra?", "nothing that fits", []),
        ("what color is the ball", "is yellow", [BALL]),
        ("what's on the K", "blue cube", [BLUE]),
        ("what is on the star?", "Nothing is on the star card", []),
        ("what is on the zebra?", "nothing that fits", []),
        ("what is under the blue cube", '"K" card', [K]),
        ("what is the ball in?", "in the grey bin", [BALL]),
        ("what is left of the 9", "red cube", [FOUR, RED]),
        ("what is next to the bin", "star card", [NAME, STAR, SMALL_RED]),
        ("what is between the 4 and the K", '"9" card', [NINE]),
        ("which is largest?", "bin", [BIN]),
        ("which two cubes are largest?", "red cube and the blue cube", [RED, BLUE]),
        ("which two numbers are smallest", '"9" card', [FOUR, NINE]),
        ("how many 9s are there", "I count 1", [NINE]),
        ("which number is smallest", '"4" card', [FOUR]),
        ("which is bigger, the ball or the blue cube?", "blue cube", [BLUE]),
        ("what does the Curie card say?", 'says "Marie Curie"', [NAME]),
        ("what is written on the star card", "no text", [STAR]),
        ("is the ball in the bin?", "Yes", [BALL]),
        ("is the ball on the table?", "No. It is in", [BALL]),
        ("is the ball red", "No", [BALL]),
        ("is the bin empty", "No", [BIN]),
        ("are the cubes red?", "Only 2 of 3", [RED, SMALL_RED]),
        ("is the blue cube bigger than the ball", "Yes", [BLUE]),
        ("how tall is the bin", "5.0 cm tall", [BIN]),
        ("how far is the 4 from the 9", "15 cm apart", [FOUR, NINE]),
    ],
)
def test_questions_are_answered(ask, question, told, ids):
    text, about = ask(question)
    assert (told in text, about) == (True, ids), text


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("find", "move the cube on K"),
        ("find", "pick the ball"),
        ("answer", "put the cube on K"),
        ("answer", "is the ball heavy"),
        ("answer", "which is the heaviest"),
        ("answer", "what is your name"),
        ("answer", "what is the capital of France"),
        ("answer", "how many times did you fail"),
        ("answer", "what colour is it"),
    ],
)
def test_what_it_cannot_tell_is_not_guessed(ask, kind, words):
    with pytest.raises(EdgeVlaError) as caught:
        ask(words, kind)
    assert caught.value.code is ErrorCode.NOT_UNDERSTOOD


def test_questions_and_orders_share_their_it(reasoner, scene, ask):
    def order(words):
        return reasoner.ground(words, scene, CancelToken(), ask.conversation_id).steps[0].object_id

    ask("what is in the bin?")
    assert ask("what colour is it?")[1] == [BALL]
    assert order("put it on the star") == BALL
    with pytest.raises(EdgeVlaError, match="Which one"):
        order("pick up the red cube")
    ask("where is the star?")
    assert order("the small one") == SMALL_RED


def test_a_prepared_picture_is_embedded_from_the_cache(reasoner, scene, monkeypatch):
    reasoner.prepare(scene, CancelToken())
    rgb = reasoner.embed([], [scene.entity(BALL).picture[..., :3]], CancelToken()).pictures[0]
    monkeypatch.delattr(Siglip, "encode_pictures")
    pictures = [scene.entity(each).picture for each in (STAR, BALL)]
    vectors = reasoner.embed(["Star", "a yellow ball"], pictures, CancelToken())
    assert list((vectors.texts @ vectors.pictures.T).argmax(axis=1)) == [0, 1]
    assert (vectors.pictures @ rgb).argmax() == 1


def test_it_cannot_be_consulted(reasoner):
    with pytest.raises(EdgeVlaError, match="generative model") as caught:
        reasoner.consult(Consultation(["Done?"]), CancelToken())
    assert caught.value.code is ErrorCode.UNSUPPORTED
