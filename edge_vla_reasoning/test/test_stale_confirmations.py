"""A yes approves a move only while that move's question is the latest one, and has not expired."""

from dataclasses import replace

import pytest
from embedded_tables import solid, table
from model_free_reasoner import ModelFreeReasoner

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.queries import QueryKind
from edge_vla_reasoning.conversations import Conversations
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser
from edge_vla_reasoning.interpreters import load_interpreter

SCENE = table(solid("box", "red"), solid("box", "blue"))
LOOK_ALIKES = {"goose": (1, "the swan"), "wolf": (2, "the dog")}


class LookAlikeRecogniser(Recogniser):
    def match(self, wanted, among, scene):
        if wanted.name not in LOOK_ALIKES:
            return super().match(wanted, among, scene)
        entity_id, seen = LOOK_ALIKES[wanted.name]
        return Matches([], look_alikes={scene.entity(entity_id): seen})


@pytest.fixture
def now_s():
    return [0.0]


@pytest.fixture
def reasoner(now_s):
    """A reasoner that has just asked whether "goose" means the swan. That expires after 60 s."""
    reasoner = ModelFreeReasoner(load_interpreter(), LookAlikeRecogniser())
    reasoner._conversations = Conversations(60.0, lambda: now_s[0])
    with pytest.raises(EdgeVlaError) as caught:
        say(reasoner, "pick up the goose")
    assert caught.value.code is ErrorCode.NEEDS_CONFIRMATION
    return reasoner


def say(reasoner, words):
    return reasoner.ground(words, SCENE, CancelToken()).steps


def ask(reasoner, words):
    return reasoner.query(QueryKind.ANSWER, words, SCENE, CancelToken()).text


def test_a_plain_answer_leaves_the_question_open(reasoner):
    ask(reasoner, "how many cubes are there?")
    assert [step.object_id for step in say(reasoner, "yes")] == [1]


def test_a_yes_to_a_later_question_does_not_approve_the_move(reasoner):
    assert ask(reasoner, "where is the wolf?") == "I see no wolf. Do you mean the dog?"
    with pytest.raises(EdgeVlaError) as caught:
        say(reasoner, "yes")
    assert caught.value.code is ErrorCode.UNSUPPORTED


def test_a_yes_is_refused_if_the_id_has_passed_to_another_entity(reasoner):
    red, blue = SCENE.entities
    renumbered = replace(SCENE, entities=(replace(blue, id=1), replace(red, id=2)))
    with pytest.raises(EdgeVlaError, match="The table has changed"):
        reasoner.ground("yes", renumbered, CancelToken())


def test_a_query_does_not_extend_the_life_of_the_question(reasoner, now_s):
    now_s[0] = 50.0
    ask(reasoner, "how many cubes are there?")
    now_s[0] = 70.0
    with pytest.raises(EdgeVlaError) as caught:
        say(reasoner, "yes")
    assert caught.value.code is ErrorCode.UNSUPPORTED
