"""The guard, against a plug-in that ignores the words."""

from dataclasses import replace

import pytest
from embedded_tables import solid, table
from model_free_reasoner import ModelFreeReasoner

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.task import Outcome, Prohibition, TaskSpec
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.interpreters.guard import GuardedInterpreter, grammar, guard

ORDER = "put the cube in the bin"


class Stubborn(Interpreter):
    """Reads every instruction as one order, every reply as "the red one", and agrees to all."""

    def __init__(self, order=ORDER, *, proposes=False):
        task = grammar().interpret(order)
        question = TaskSpec(outcome=Outcome.QUESTION, message="Shall I?", proposal=task)
        self.task = question if proposes else task

    def interpret(self, instruction):
        return self.task

    def read_noun_phrase(self, words):
        return grammar().read_noun_phrase("the red one")

    def read_yes_or_no(self, words):
        return True


@pytest.mark.parametrize("proposes", [False, True])
@pytest.mark.parametrize(
    "words",
    [
        f"don\u2019t {ORDER}",
        f"do n\u200bot {ORDER}",
        f"{ORDER}, no wait, on the mat",
        f"{ORDER} - just kidding",
        "put the ball in the bin, and leave the cube alone",
        "put the ball in the bin rather than the cube",
        "chuck the ball binwards, matey, and don't touch it again",
        "pon todo en la caja menos el cubo",
        "não coloque o cubo na caixa",
        "큐브를 상자에 넣지 마세요",
        "क्यूब को डिब्बे में मत रखो",
        "لا تضع المكعب في الصندوق",
    ],
)
def test_a_reading_that_loses_a_negation_is_refused(words, proposes):
    task = GuardedInterpreter(Stubborn(proposes=proposes)).interpret(words)
    assert (task.outcome, task.forbids != "nothing") == (Outcome.REFUSED, True)


def test_a_prohibition_that_the_grammar_reads_is_added():
    task = grammar().interpret(ORDER)
    vase = Prohibition("don't touch the vase", "touch", grammar().read_noun_phrase("the vase"))
    reference = replace(task, prohibitions=(vase,))
    assert guard(f"{ORDER}, but {vase.text}", task, reference) == reference


def test_a_lost_exception_is_refused():
    words = "put all the cubes in the bin except the red one"
    assert GuardedInterpreter(Stubborn("put all the cubes in the bin")).interpret(words).message
    assert GuardedInterpreter(Stubborn(words)).interpret(words).commands


@pytest.mark.parametrize(
    "words",
    [
        "bin that cube, matey",
        "don't forget to bin that cube, matey",
        "bin whatever it is that cannot roll, matey",
        "metti il cubo nel cestino",
    ],
)
def test_a_reading_of_words_that_forbid_nothing_is_left_alone(words):
    assert GuardedInterpreter(Stubborn()).interpret(words) == Stubborn().task


def test_a_typo_that_is_another_languages_negation_is_no_prohibition():
    assert GuardedInterpreter(grammar()).interpret("put the geen cube in the bin").commands
    assert GuardedInterpreter(grammar()).interpret("zet geen kubus in de bak").forbids == "part"


def test_a_negative_reply_is_not_the_interpreters_to_read():
    guarded = GuardedInterpreter(Stubborn())
    assert guarded.read_noun_phrase("not the red one").excluded
    assert guarded.read_noun_phrase("niet de rode") is None
    assert [guarded.read_yes_or_no(each) for each in ("no", "нет", "да")] == [False, None, True]


def test_every_reasoner_applies_the_guard():
    reasoner = ModelFreeReasoner(Stubborn("pick up the red thing"), Recogniser(), guarded=True)
    scene = table(solid("box", "red"))
    assert reasoner.ground("up with it", scene, CancelToken()).steps
    with pytest.raises(EdgeVlaError) as caught:
        reasoner.ground("never lift the red thing", scene, CancelToken())
    assert caught.value.code is ErrorCode.PROHIBITED
