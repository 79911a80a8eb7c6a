"""`TaskSpec` as JSON, and what the planner does with a task that the grammar did not write."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from embedded_tables import card, solid, table
from jsonschema import Draft202012Validator
from model_free_reasoner import ModelFreeReasoner

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode, InputError
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.scene import SupportSurface
from edge_vla_common.types.task import TaskSpec
from edge_vla_reasoning.factory import create_reasoner
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.task_planning.prediction import scene_after

RED, BLUE = ({"text": f"{each} one", "colours": [each]} for each in ("red", "blue"))
SCENE = table(solid("box", "red"), solid("box", "blue"), card(corners=3, colour="green"))


class JsonInterpreter(Interpreter):
    def interpret(self, instruction):
        return TaskSpec.from_json(instruction)


class ColourRecogniser(Recogniser):
    def match(self, wanted, among, scene):
        return Matches([each for each in among if self.main_colour(each) in wanted.colours])


def command(task, thing=RED, **reading):
    return {"task": task, "readings": [{"object": thing, **reading}]}


def plan(*commands, scene=SCENE):
    reasoner = ModelFreeReasoner(JsonInterpreter(), ColourRecogniser())
    return reasoner.ground(json.dumps({"commands": commands}), scene, CancelToken()).steps


def test_the_grammars_reading_of_every_test_sentence_survives_json():
    grammar, validator = load_interpreter(), Draft202012Validator(TaskSpec.json_schema())
    lines = [
        line
        for path in Path(__file__).parent.glob("*_sentences.txt")
        for line in path.read_text(encoding="utf-8").splitlines()
        if line and line[0] not in "#="
    ]
    assert len(lines) > 500
    for line in [*lines, "put the cube on ten divided by four"]:
        task = grammar.interpret(line)
        validator.validate(json.loads(task.to_json()))
        assert TaskSpec.from_json(task.to_json()) == task, line


@pytest.mark.parametrize(
    ("words", "code", "forbids"),
    [
        ("put the cube", ErrorCode.NOT_UNDERSTOOD, "nothing"),
        ("throw the cube", ErrorCode.UNSUPPORTED, "nothing"),
        ("please don't move the cube", ErrorCode.PROHIBITED, "whole"),
        ("don't hurry, but lift the ball", ErrorCode.PROHIBITED, "part"),
    ],
)
def test_each_way_of_declining_has_its_error_code(words, code, forbids):
    task = load_interpreter().interpret(words)
    with pytest.raises(EdgeVlaError) as caught:
        task.raise_unless_understood()
    assert (caught.value.code, caught.value.message, task.forbids) == (code, task.refusal, forbids)


@pytest.mark.parametrize(
    ("task", "fault"),
    [
        ({}, "has commands"),
        ({"outcome": "question"}, "needs a message"),
        ({"outcome": "refused", "message": "No.", "commands": [command("PICK")]}, "has commands"),
        ({"forbids": "part", "commands": [command("PICK")]}, "must be refused"),
        ({"commands": [{"task": "PICK"}]}, "needs a reading"),
        ({"commands": [command("PLACE")]}, "has a relation"),
        ({"commands": [command("PLACE", relation="on")]}, "does not suit"),
        ({"commands": [command("PLACE", relation="beyond", target=BLUE)]}, "relation"),
        ({"commands": [command("PICK", RED | {"colours": ["mauve"]})]}, "colours"),
        ({"commands": [command("PICK", RED | {"weight": "light"})]}, "weight"),
        ({"commands": [command("PICK", RED | {"number": "1/0"})]}, "number"),
        (
            {
                "commands": [
                    command("PICK", RED | {"anchors": [{"relation": "between", "landmark": BLUE}]})
                ]
            },
            "two landmarks",
        ),
    ],
)
def test_an_invalid_task_is_rejected_with_its_fault(task, fault):
    with pytest.raises(InputError, match=fault):
        TaskSpec.from_json(json.dumps(task))


def test_a_task_written_as_json_is_planned():
    (step,) = plan(command("PLACE", relation="to", target=BLUE))
    assert (step.object_id, step.relation, step.target_id) == (1, Relation.ON, 2)


@pytest.mark.parametrize(
    ("commands", "cause"),
    [
        ([command("PICK"), command("PICK", BLUE)], "one thing at a time"),
        ([command("PICK", {"text": "green one", "colours": ["green"]})], "flat card"),
    ],
)
def test_a_plan_that_the_arm_cannot_carry_out_is_refused(commands, cause):
    with pytest.raises(EdgeVlaError, match=cause) as caught:
        plan(*commands)
    assert caught.value.code is ErrorCode.UNSUPPORTED


def test_an_object_put_beside_one_on_a_shelf_is_predicted_on_that_shelf():
    red, blue, _ = SCENE.entities
    blue = replace(blue, center_m=blue.center_m + (0, 0, 0.2), surface="shelf")  # noqa: RUF005
    surfaces = (*SCENE.surfaces, SupportSurface(name="shelf", z_m=0.2))
    scene = replace(SCENE, entities=(red, blue), surfaces=surfaces)
    (step,) = plan(command("PLACE", relation="near", target=BLUE), scene=scene)
    moved = scene_after(step, scene).entity(red.id)
    assert (moved.surface, moved.bottom_z_m) == ("shelf", pytest.approx(0.2))


def test_an_unknown_interpreter_is_an_error_that_lists_the_installed_ones():
    with pytest.raises(ConfigurationError, match=r"no plug-in 'absent'.*grammar"):
        create_reasoner(ReasoningParameters(interpreter="absent"))
