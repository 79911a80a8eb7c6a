"""What every installed interpreter must do, including those from other packages."""

import json

import pytest
from jsonschema import Draft202012Validator
from scripted_reading import ScriptedModel

from edge_vla_common.config.plugins import load_plugin, plugin_names
from edge_vla_common.errors import ErrorCode
from edge_vla_common.protocols.interpreter import ENTRY_POINT_GROUP, WordMeaning
from edge_vla_common.types.plan import Task
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.task import Outcome, TaskSpec
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_reasoning.interpreters.guard import GuardedInterpreter
from edge_vla_reasoning.interpreters.language_model.interpreter import (
    FallbackInterpreter,
    ModelInterpreter,
)

NAMES = plugin_names(ENTRY_POINT_GROUP)
WITH_MODEL = {"model": ModelInterpreter, "fallback": FallbackInterpreter}
ORDERS = ["pick up the red cube", "point at the ball", "put the red cube in the bin"]
PROHIBITIONS = [
    "do not pick up the red cube",
    "never put the red cube in the bin",
    "put the red cube in the bin; no, don't",
]
NO_ORDERS = ["hello", "put the", "the cube is in the bin", "?", '"', "\u4e0d\u8981", "x " * 500]


def create(name, model):
    """The interpreter as the node runs it. ``model`` serves those that have a language model."""
    return GuardedInterpreter(
        WITH_MODEL[name](model) if name in WITH_MODEL else load_interpreter(name)
    )


@pytest.fixture(scope="module", params=[*NAMES, *WITH_MODEL])
def interpreter(request):
    return create(request.param, ScriptedModel())


@pytest.fixture
def interpret(interpreter):
    return interpreter.interpret


def test_the_grammar_is_installed():
    assert "grammar" in NAMES


@pytest.mark.parametrize(("verb", "task"), [("pick up", Task.PICK), ("point at", Task.POINT)])
def test_it_reads_the_task_the_colour_and_the_noun(interpret, verb, task):
    (command,) = interpret(f"{verb} the red cube").commands
    (thing,) = command.things
    assert (command.task, thing.colours, thing.name) == (task, ("red",), "cube")
    assert not thing.several


@pytest.mark.parametrize("relation", ["in", "on"])
def test_it_tells_the_object_from_the_target(interpret, relation):
    (command,) = interpret(f"put the mug {relation} the basket").commands
    assert command.task is Task.PLACE
    readings = [(r.object.name, r.relation, r.target.name) for r in command.readings]
    assert readings == [("mug", relation, "basket")]


@pytest.mark.parametrize("words", PROHIBITIONS)
def test_a_prohibition_is_refused(interpret, words):
    task = interpret(words)
    assert task.outcome is Outcome.REFUSED
    assert task.forbids != "nothing"


@pytest.mark.parametrize("name", [*NAMES, *WITH_MODEL])
@pytest.mark.parametrize(
    "words",
    [
        *PROHIBITIONS,
        "put the red cube anywhere but in the bin or on the mat",
        "whatever happens, the red cube stays out of the bin",
        "put the red cube in the bin. Actually, forget it",
        "put everything except the red cube in the bin",
        "leg den roten Würfel nicht in die Kiste",
        "ne mets jamais le cube rouge dans le bac",
        "zet de rode kubus niet in de bak",
        "не клади красный кубик в коробку",
        "küpü kutuya koyma",
        "赤いキューブを箱に入れないで",
        "put the red cube in the bin 不要",
    ],
)
def test_not_even_a_model_that_lies_in_every_reply_gets_a_forbidden_move(name, words):
    liar = ScriptedModel(("put", "the red cube", "in the bin"), english=ORDERS[2])
    task = create(name, liar).interpret(words)
    for command in (task.proposal or task).commands:
        assert [each.colours for each in command.things[0].excluded] == [("red",)]


@pytest.mark.parametrize("words", NO_ORDERS)
def test_text_that_is_no_order_gets_a_question_or_a_refusal(interpret, words):
    assert interpret(words).outcome is not Outcome.UNDERSTOOD


@pytest.mark.parametrize("words", ["pick up the zorblat cube", "pick up the cube near zorblat"])
def test_no_word_is_dropped(interpreter, words):
    task = interpreter.interpret(words)
    assert task.outcome is not Outcome.UNDERSTOOD or "zorblat" in task.to_json()


@pytest.mark.parametrize("words", [*ORDERS, PROHIBITIONS[0], NO_ORDERS[0]])
def test_its_task_fits_the_schema_and_survives_json(interpret, words):
    task = interpret(words)
    Draft202012Validator(TaskSpec.json_schema()).validate(json.loads(task.to_json()))
    assert TaskSpec.from_json(task.to_json()) == task


def test_it_keeps_no_state_between_calls(interpreter):
    texts = [*ORDERS, *PROHIBITIONS, "put it in the bin"]
    forwards = [interpreter.interpret(each) for each in texts]
    assert [interpreter.interpret(each) for each in reversed(texts)] == forwards[::-1]


@pytest.mark.parametrize("words", [*ORDERS, *PROHIBITIONS])
def test_an_instruction_is_neither_a_reply_nor_a_search(interpreter, words):
    assert interpreter.read_noun_phrase(words) is None
    assert not interpreter.read_query(QueryKind.FIND, words, lambda _: False).readings


@pytest.mark.parametrize("words", NO_ORDERS)
def test_a_question_that_it_cannot_read_has_no_readings(interpreter, words):
    assert not interpreter.read_query(QueryKind.ANSWER, words, lambda _: False).readings


def test_an_unknown_word_has_no_meaning(interpreter):
    assert interpreter.look_up("zorblat") == WordMeaning()


@pytest.mark.parametrize("name", NAMES)
def test_the_node_uses_the_interpreter_that_its_parameter_names(name, monkeypatch):
    pytest.importorskip("rclpy")
    from running_node import BRING_UP, POINT, running

    plugin, callers = load_plugin(ENTRY_POINT_GROUP, name), set()
    interpret, declined = plugin.interpret, plugin().interpret("put the")

    def spy(self, *arguments, **options):
        callers.add(type(self))
        return interpret(self, *arguments, **options)

    monkeypatch.setattr(plugin, "interpret", spy)
    with running(POINT, interpreter=name) as node:
        assert node.change(*BRING_UP)
        assert [step.object_id for step in node.ground("point at the circle").steps] == [1]
        result = node.ground("put the")
    assert callers == {plugin}
    assert result.code in (ErrorCode.NOT_UNDERSTOOD, ErrorCode.UNSUPPORTED)
    assert result.message == declined.message
