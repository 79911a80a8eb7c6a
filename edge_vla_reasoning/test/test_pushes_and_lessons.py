from dataclasses import replace

import pytest
from embedded_tables import solid, table
from model_free_reasoner import ModelFreeReasoner

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.request import Lesson
from edge_vla_common.types.task import Outcome
from edge_vla_common.types.taught import MATCH_PREFIX, POSSIBLE_PREFIX, is_same_name
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.interpreters.guard import GuardedInterpreter, grammar
from edge_vla_reasoning.interpreters.language_model.interpreter import ModelInterpreter
from edge_vla_reasoning.interpreters.language_model.steps import PlainStep
from edge_vla_reasoning.interpreters.request_kind import read_request

read = GuardedInterpreter(grammar()).interpret


@pytest.mark.parametrize(
    ("push", "move"),
    [
        ("push the box 5 cm to the left", "move the box 5 cm to the left"),
        ("slide the box next to the mug", "move the box next to the mug"),
        ("shove the box towards me", "move the box towards me"),
        ("nudge the box to the left", "move the box a little to the left"),
        ("push the box away from the left edge", "move the box to the right"),
        ("push the box out of the way", "move the box aside"),
        ("move the box to the left, but don't lift it", "move the box to the left"),
        ("without lifting it, move the box to the left", "move the box to the left"),
        ("don't lift the box, just slide it to the left", "move the box to the left"),
        ("move the box to the left by pushing it", "move the box to the left"),
        ("push the box left, then the can right", "move the box left, then the can right"),
        ("schieb den Würfel nach links", "beweg den Würfel nach links"),
    ],
)
def test_a_push_is_the_same_move_without_lifting(push, move):
    def meaning(task):
        return [[replace(r, place_words="") for r in each.readings] for each in task.commands]

    assert {each.push for each in read(push).commands} == {True}
    assert {each.push for each in read(move).commands} == {False}
    assert (meaning(read(push)), read(push).prohibitions) == (meaning(read(move)), ())


@pytest.mark.parametrize(
    "words",
    [
        "push the button",
        "push the button next to the lamp",
        "push it off the table",
        "shove the box over the edge",
        "push the box over",
        "push the box on the left",
        "don't push the vase",
        "push the box left without pushing it",
        "don't push the vase, slide it to the left",
        "move the box left, but don't lift or push it",
        "move the red cube left, then clear the table, don't lift the cubes",
        "move the red cube to the left and put everything else in the bin, don't lift any cube",
        "pick up the cube, but don't lift it",
        "pick up the cube, but don't lift anything",
    ],
)
def test_a_push_that_is_no_slide_or_is_forbidden_is_refused(words):
    assert read(words).outcome is Outcome.REFUSED


@pytest.mark.parametrize("verb", ["push", "lift"])
def test_another_thing_that_must_not_be_pushed_or_lifted_is_protected(verb):
    task = read(f"put the cube in the bin, but don't {verb} the vase")
    assert [(each.action, each.things.name) for each in task.prohibitions] == [("move", "vase")]
    assert not task.commands[0].push


@pytest.mark.parametrize(("action", "outcome"), [("push", "understood"), ("move", "question")])
def test_a_language_model_cannot_turn_a_push_into_a_lift(action, outcome):
    class Model:
        def read(self, _):
            return [PlainStep(action, "the box", "5 cm to the left")]

    task = ModelInterpreter(Model()).interpret("slide the box 5 cm to the left")
    assert (task.outcome, (task.proposal or task).commands[0].push) == (outcome, True)


SCENE = table(solid("cube", "red"), solid("cube", "blue"), solid("cube", "green"))
RED, BLUE, GREEN = (each.id for each in SCENE.entities)


def ground(words, scene=SCENE):
    return ModelFreeReasoner(grammar(), Recogniser()).ground(words, scene, CancelToken()).steps


def test_a_push_is_planned_only_along_the_surface():
    (step,) = ground("push the red cube away from the edge")
    assert (step.push, step.place_name) == (True, "farther from the edge")
    with pytest.raises(EdgeVlaError, match=r"cannot push .* onto") as error:
        ground("slide the red cube onto the blue cube")
    assert error.value.code is ErrorCode.UNSUPPORTED


@pytest.mark.parametrize(
    ("words", "lesson"),
    [
        ("This is the spacer.", Lesson("spacer")),
        ("this is called a spacer", Lesson("spacer")),
        ("remember this as the M6 spacer", Lesson("M6 spacer")),
        ("the red thing is the spacer", Lesson("spacer", "the red thing")),
        ("call the thing on the left the T-nut", Lesson("T-nut", "the thing on the left")),
        ("this is also the stop block", Lesson("stop block", action="add")),
        ("no, this is the spacer", Lesson("spacer")),
        ("sorry, that is my phone", Lesson("phone", is_tentative=True)),
        ("this is the spacer now", Lesson("spacer")),
        ("this is the spacer instead", Lesson("spacer", action="replace")),
        ("this is a test", Lesson("test", is_tentative=True)),
        ("this is the problem", Lesson("problem", is_tentative=True)),
        ("call it a day", Lesson("day", is_tentative=True)),
        ("the red cube is a hazard", Lesson("hazard", "the red cube", is_tentative=True)),
        ("remember that this is a spacer", Lesson("spacer")),
        ("forget the name spacer", Lesson("spacer", action="forget")),
        ("unlearn the spacer", Lesson("spacer", action="forget")),
        ("please forget the spacer", Lesson("spacer", action="forget", is_tentative=True)),
        ("forget it", None),
        ("forget the cube", None),
        ("it is the mug", None),
        ("that is a mistake", None),
        ("that is the wrong one", None),
        ("this is not the spacer", None),
        ("is this the spacer?", None),
        ("where is the spacer", None),
        ("the one I want is the red cube", None),
        ("this is the spacer, put it in the bin", None),
    ],
)
def test_lessons_are_told_from_orders_replies_and_questions(words, lesson):
    assert read_request(words).lesson == lesson


@pytest.mark.parametrize("name", ["cube", "red", "red cube", "bin", "table", "K", "thing", "../x"])
def test_an_ordinary_word_cannot_be_taught(name):
    assert read_request(f"this is called {name}").lesson.refusal


def taught(name, ids=(), possible=()):
    return replace(SCENE, recognitions={MATCH_PREFIX + name: ids, POSSIBLE_PREFIX + name: possible})


@pytest.mark.parametrize("name", ["spacer", "red widget", "left bracket", "M6 nut", "10 mm shim"])
def test_a_taught_name_means_its_matches_whatever_its_words_say(name):
    assert [e.object_id for e in ground(f"pick up the {name}", taught(name, (GREEN,)))] == [GREEN]
    with pytest.raises(EdgeVlaError) as error:
        ground(f"pick up the {name}", taught(name))
    assert error.value.code is ErrorCode.NOT_FOUND


def test_a_taught_name_takes_plurals_colours_and_questions():
    scene = taught("spacer", (RED, GREEN))
    assert {e.object_id for e in ground("move the spacers 3 cm back", scene)} == {RED, GREEN}
    assert ground("point at the green spacer", scene)[0].object_id == GREEN
    reasoner = ModelFreeReasoner(grammar(), Recogniser())
    answer = reasoner.query(QueryKind.ANSWER, "how many spacers are there?", scene, CancelToken())
    assert answer.text == "I count 2 spacers."


@pytest.mark.parametrize(
    ("words", "scene"),
    [
        ("the spacer", taught("spacer", (), (BLUE,))),
        ("the wheel spacer", taught("spacer", (BLUE,))),
    ],
)
def test_a_possible_match_or_an_unchecked_word_is_asked_about(words, scene):
    with pytest.raises(EdgeVlaError) as error:
        ground(f"pick up {words}", scene)
    assert error.value.code is ErrorCode.NEEDS_CONFIRMATION


def test_a_ban_on_lifting_leaves_a_plainly_different_thing_free():
    task = read("move the box left, then put the ball in the bin, but don't lift the box")
    assert ([each.push for each in task.commands], task.prohibitions) == ([True, False], ())


@pytest.mark.parametrize("verb", ["push", "lift"])
def test_it_may_be_the_thing_of_an_earlier_ban(verb):
    (command,) = read(f"don't {verb} the vase. Put the cube next to it").commands
    assert command.readings[0].target.name == "vase"


@pytest.mark.parametrize(
    ("ban", "is_banned"),
    [
        ("", False),
        (" but don't push anything", True),
        (", don't slide it", True),
        (" without pushing it", True),
        (", but don't push the blue cube", False),
    ],
)
def test_a_ban_on_pushing_reaches_the_step(ban, is_banned):
    (step,) = ground(f"move the red cube 3 cm back{ban}")
    assert (step.object_id, step.push, RED in step.protected_ids) == (RED, False, is_banned)


def test_only_a_true_plural_is_the_same_name():
    assert all(is_same_name(each, f"{each}es") for each in ("box", "brush", "glass", "tomato"))
    assert not any(is_same_name(each, f"{each}es") for each in ("tap", "tub", "cap", "can"))


def test_a_taught_ordinary_noun_keeps_its_other_things():
    class Mugs(Recogniser):
        def knows(self, noun):
            return noun == "mug"

    def moved(words, scene):
        steps = ModelFreeReasoner(grammar(), Mugs()).ground(words, scene, CancelToken()).steps
        return {each.object_id for each in steps}

    assert moved("move the mugs 3 cm back", taught("mug", (RED,))) == {RED, BLUE, GREEN}
    assert moved("move the mug 3 cm back", taught("mug", (RED,))) == {RED}
    with pytest.raises(EdgeVlaError) as error:
        moved("move the blue mug 3 cm back", taught("mug", (RED,)))
    assert error.value.code is ErrorCode.NEEDS_CONFIRMATION
