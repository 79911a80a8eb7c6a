"""What becomes of a language model's reading: a task, a proposal or a question."""

import time
from types import SimpleNamespace

import pytest
from scripted_reading import ScriptedModel, faithful
from vlm_mock_server import MockServer

from edge_vla_common.errors import ConfigurationError, EdgeVlaError
from edge_vla_common.types.task import Outcome
from edge_vla_reasoning.backends.engines import engine
from edge_vla_reasoning.factory import interpreter_name, open_interpreter
from edge_vla_reasoning.interpreters.guard import GuardedInterpreter, grammar
from edge_vla_reasoning.interpreters.language_model.interpreter import (
    FallbackInterpreter,
    ModelInterpreter,
)
from edge_vla_reasoning.interpreters.language_model.review import Review, review
from edge_vla_reasoning.interpreters.language_model.steps import PlainStep, merged
from edge_vla_reasoning.parameters import ReasoningParameters

PUT, PLAIN = ("put", "the red cube", "in the bin"), "put the red cube in the bin"
ODD = "in the bin with the red cube, matey, chop chop"
TWO = "put two red cubes in the bin, then put the ball on the mat"
FIRST, SECOND = ("put", "two red cubes", "in the bin"), ("put", "the ball", "on the mat")
LIES = {
    "dropped clause": [FIRST],
    "dropped number": [("put", "the red cubes", "in the bin"), SECOND],
    "other number": [("put", "three red cubes", "in the bin"), SECOND],
    "dropped colour": [("put", "two cubes", "in the bin"), SECOND],
    "invented thing": [FIRST, ("put", "the ball", "on the plate")],
    "invented step": [FIRST, SECOND, ("pick up", "the pen")],
    "swapped roles": [FIRST, ("put", "the mat", "on the ball")],
    "crossed places": [("put", "two red cubes", "on the mat"), ("put", "the ball", "in the bin")],
    "other order": [SECOND, FIRST],
}


def read(words, *steps, english=None, kind=ModelInterpreter):
    return GuardedInterpreter(kind(ScriptedModel(*steps, english=english))).interpret(words)


def meaning(words):
    task = grammar().interpret(words)
    assert task.outcome is Outcome.UNDERSTOOD, task.message
    return task


@pytest.mark.parametrize(
    ("words", "steps"),
    [
        (TWO, [FIRST, SECOND]),
        (
            "grab the mug and set it on the mat",
            [("pick up", "the mug"), ("put", "it", "on the mat")],
        ),
        ("lift the mug and set it on the mat", [("pick up", "the mug", "on the mat")]),
        ("lift the mug and set it on the mat", [("pick up", "the mug", "and set it on the mat")]),
        (
            "put the ball in the bin, then lift the mug and place it on the mat",
            [("put", "the ball", "in the bin"), ("pick up", "the mug", "and place it on the mat")],
        ),
        (
            "take two nuts from the tray and put them on the mat",
            [("take", "two nuts", "from the tray"), ("put", "the nuts", "on the mat")],
        ),
        ("remove the nut from the tray", [("take", "the nut", "from the tray")]),
        (
            "grab the nut in the tray and set it on the mat",
            [("put", "the nut in the tray", "on the mat")],
        ),
        ("move the mug to the bin", [("put", "the mug", "in the bin")]),
        ("sort the objects by colour", [("sort", "the objects", "by colour")]),
        ("take the ball out of the bin", [("take", "the ball", "out of the bin")]),
        ("leg den roten Würfel in die Kiste", [("put", "the red cube", "in the box")]),
    ],
)
def test_a_reading_that_the_grammar_shares_needs_no_yes(words, steps):
    assert read(words, *steps) == meaning(words)


@pytest.mark.parametrize("steps", LIES.values(), ids=LIES)
def test_a_wrong_reading_is_a_question_and_is_never_proposed(steps):
    task = read(TWO, *steps)
    assert (task.outcome, task.proposal) == (Outcome.QUESTION, meaning(TWO))
    assert review(TWO, [PlainStep(*each) for each in steps]).fault
    beyond_grammar = read(f"{TWO}, were it up to old Bob or me", *steps)
    assert (beyond_grammar.outcome, beyond_grammar.proposal) == (Outcome.QUESTION, None)


@pytest.mark.parametrize(
    ("words", "steps", "expected"),
    [
        ("Into the bin, please, drop the red cube!", [PUT], Review()),
        ("lift the red cube and put it into the bin", [PUT], Review()),
        (f"{PLAIN} but don't touch the vase", [PUT, ("do not touch", "the vase")], Review()),
        (f"I {PLAIN} yesterday", [PUT], Review(left_out=("i", "yesterday"))),
        (
            "put the red cube next to the bin",
            [("put", "the red cube", "to the bin")],
            Review(left_out=("next",)),
        ),
        ("put the red cube on the bin", [PUT], Review(is_reworded=True, left_out=("on",))),
        ("point at the red cube", [("pick up", "the red cube")], Review(is_reworded=True)),
        (f"{PLAIN}, then pick it up", [PUT], Review(fault="that leaves out a step")),
        ("point at 4+2", [("point at", "4*2")], Review(fault='you did not say "*"')),
    ],
)
def test_every_word_is_accounted_for(words, steps, expected):
    assert review(words, [PlainStep(*each) for each in steps]) == expected


def test_the_place_where_a_thing_is_picked_is_not_its_destination():
    pick = PlainStep("pick up", "the mug", "on the shelf")
    assert merged([pick], "lift the mug on the shelf and put it down") == [pick]


def test_words_that_were_left_out_are_named_in_the_proposal():
    task = read(f"{PLAIN} if it rains", PUT)
    assert task.message == f'I read that as "{PLAIN}", leaving out "if rains". Shall I?'
    assert (task.commands, task.proposal) == ((), meaning(PLAIN))


def test_a_phrase_that_cannot_be_typed_is_left_to_the_recogniser_after_a_yes():
    phrase = "such a thing as she might wear"
    (command,) = read(f"put {phrase} in the bin", ("put", phrase, "in the bin")).proposal.commands
    (reading,) = command.readings
    assert (reading.object.name, reading.target.form) == (phrase, "container")
    counted = f"two of {phrase}"
    task = read(f"put {counted} in the bin", ("put", counted, "in the bin"))
    assert (task.commands, task.proposal) == ((), None)


@pytest.mark.parametrize(
    "words",
    ["metti il cubo rosso nel cestino", "把红色方块放进箱子", "положи красный кубик в ящик"],
)
def test_another_language_needs_no_yes_only_if_two_replies_agree(words):
    assert read(words, PUT, english="Place the red cube into the bin.").commands
    swapped = read(words, ("put", "the bin", "on the red cube"), english=PLAIN)
    assert (swapped.commands, swapped.proposal) == ((), meaning(PLAIN))
    assert read(words, PUT, english=f"Do not {PLAIN}.").forbids != "nothing"


@pytest.mark.parametrize(
    "words",
    [
        "weka mchemraba mwekundu kwenye pipa",  # No negations are listed for this language.
        "metti 2 cubi rossi nel cestino",
        "metti il cubo rosso nel cestino e poi sposta la palla accanto alla tazza",
    ],
)
def test_replies_that_agree_still_need_a_yes_if_the_words_do_not_bear_them_out(words):
    task = read(words, PUT, english=PLAIN)
    assert (task.commands, task.proposal) == ((), meaning(PLAIN))


@pytest.mark.parametrize("words", [PLAIN, "cube to K", f"don't {PLAIN}"])
def test_the_fallback_asks_no_model_about_what_the_grammar_settles(words):
    model = ScriptedModel(PUT)
    assert FallbackInterpreter(model).interpret(words) == grammar().interpret(words)
    assert model.requests == 0


@pytest.mark.parametrize("words", [ODD, "把红色方块放进箱子"])
def test_the_fallback_only_proposes(words):
    task = read(words, PUT, english=PLAIN, kind=FallbackInterpreter)
    assert (task.commands, task.proposal) == ((), meaning(PLAIN))


def test_the_fallback_keeps_the_grammars_question_if_the_model_invents_an_answer():
    words = "put the red cube"
    assert read(words, PUT, kind=FallbackInterpreter) == grammar().interpret(words)


@pytest.mark.parametrize(
    ("words", "agrees"), [("是的", True), ("不要", None), ("是吗\uff1f", None), ("no", False)]
)
def test_a_translated_yes_counts_only_if_the_words_hold_no_negation(words, agrees):
    interpreter = GuardedInterpreter(ModelInterpreter(ScriptedModel(english="yes")))
    assert interpreter.read_yes_or_no(words) is agrees


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("embedded", "grammar"),
        ("qwen2.5-vl-3b-vllm", "model"),
        ("granite-3.3-2b-ollama", "fallback"),
    ],
)
def test_the_default_interpreter_suits_the_model(model, name):
    assert interpreter_name(ReasoningParameters(model=model)) == name
    assert interpreter_name(ReasoningParameters(model=model, interpreter="grammar")) == "grammar"


def test_a_text_model_has_time_for_a_slow_first_request(monkeypatch):
    clock = SimpleNamespace(now_s=0.0)
    monkeypatch.setattr(engine, "time", SimpleNamespace(monotonic=lambda: clock.now_s))

    def slowly(asked):
        clock.now_s += 150
        time.sleep(0.3)  # Lets the client look at its deadline.
        return faithful(asked)

    def read_with(model, **settings):
        with MockServer(dialect="ollama") as server:
            server.reads = slowly
            parameters = ReasoningParameters(
                model=model, interpreter="model", endpoint=server.endpoint, generative=settings
            )
            with open_interpreter(parameters) as interpreter:
                return interpreter.interpret(PLAIN)

    assert read_with("granite-3.3-2b-ollama") == meaning(PLAIN)
    with pytest.raises(EdgeVlaError, match="within 90 s"):
        read_with("granite-3.3-2b-ollama", timeout_s=90)
    with pytest.raises(EdgeVlaError, match="within 60 s"):
        read_with("qwen2.5-vl-3b-ollama")


def test_the_embedded_model_cannot_read():
    with pytest.raises(ConfigurationError, match="needs a language model"):
        interpreter_name(ReasoningParameters(interpreter="fallback"))
