from dataclasses import replace

import pytest
from toy_agent import ToyAgent
from toy_table import BALL, CUBE, MAT, ToyTable, step, thing

from edge_vla_agent.executive.pushing import MAX_PUSHES
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Task
from edge_vla_common.types.result import Outcome

PUSH = ["push", "home"]


@pytest.fixture
def table():
    table = ToyTable()
    table.pushes_for, table.steps = (Task.PLACE,), (replace(step(), push=True),)
    return table


def do(table, **fields):
    return ToyAgent(table=table).call("execute_instruction", {"instruction": "do it"}, **fields)


def test_a_push_is_corrected_until_the_camera_shows_the_place(table):
    table.push_fraction = 0.7
    result = do(table)
    assert (result.outcome, table.skills) == (Outcome.DONE, PUSH * 2)
    assert (result.output["moved"], result.output["touched"]) == (["cube"], [])


@pytest.mark.parametrize(
    ("fraction", "pushes", "words"), [(0.0, 1, "has not moved"), (0.05, MAX_PUSHES, "After 6")]
)
def test_a_push_that_does_not_arrive_fails_and_nothing_is_lifted(table, fraction, pushes, words):
    table.push_fraction = fraction
    result = do(table)
    assert (result.code, table.skills) == (ErrorCode.NOT_VERIFIED, PUSH * pushes)
    assert words in result.message


def test_a_thing_that_falls_over_is_not_done_even_at_its_place(table):
    table.things[CUBE] = thing(CUBE, 0.4, -0.2, height=0.12)
    table.after[MotionPrimitive.PUSH] = [lambda: table.put(CUBE, 0.6, 0.1)]
    assert "fell over" in do(table).message


@pytest.mark.parametrize(
    ("task", "skills", "words"),
    [
        (Task.PLACE, PUSH, 'I cannot grip "cube", so I pushed it.'),
        (Task.PICK, [*PUSH, "pick", "place", "home"], "so I pushed it clear first."),
    ],
)
def test_what_cannot_be_gripped_is_pushed_unasked_and_the_result_says_so(
    table, task, skills, words
):
    table.steps, table.pushes_for = (step(),), (task,)
    table.before[MotionPrimitive.PICK] = [ErrorCode.NOT_GRASPABLE] * 2
    planned = do(table, dry_run=True)
    assert (planned.outcome, table.skills) == (Outcome.PLANNED, [])
    assert words.replace("pushed", "would push") in planned.message
    result = do(table)
    assert (result.outcome, table.skills) == (Outcome.DONE, skills)
    assert words in result.message


@pytest.mark.parametrize("dry_run", [False, True])
def test_nothing_is_pushed_unasked_against_the_instruction(table, dry_run):
    table.steps = (replace(step(), protected_ids=(CUBE,)),)
    table.before[MotionPrimitive.PICK] = [ErrorCode.NOT_GRASPABLE]
    assert (do(table, dry_run=dry_run).code, table.skills) == (ErrorCode.NOT_GRASPABLE, [])


def test_nothing_is_pushed_unasked_towards_a_raised_target(table):
    table.steps, table.things[MAT] = (step(),), thing(MAT, 0.6, 0.1, side=0.1)
    table.before[MotionPrimitive.PICK] = [ErrorCode.NOT_GRASPABLE]
    assert (do(table).code, table.skills) == (ErrorCode.NOT_GRASPABLE, [])


def test_a_set_s_other_members_are_moved_before_one_is_pushed(table):
    table.steps = (replace(step(), batch=1), replace(step(object_id=BALL), batch=1))
    refusal = ErrorCode.NOT_GRASPABLE
    table.before[MotionPrimitive.PICK] = [refusal, None, refusal, refusal]
    assert (do(table).outcome, table.skills) == (Outcome.DONE, ["pick", "place", "home", *PUSH])


def test_the_skill_place_pushes_but_gives_no_heading(table):
    toy, arguments = ToyAgent(table=table), {"thing": CUBE, "target": MAT, "push": True}
    assert toy.call("place", arguments | {"yaw_deg": 10}).code is ErrorCode.INVALID_INPUT
    assert (toy.call("place", arguments).outcome, table.skills) == (Outcome.DONE, PUSH)


@pytest.mark.parametrize("mishap", ["toppled", "lost"])
@pytest.mark.parametrize("fields", [{"batch": 1}, {"fallback_id": "another"}])
def test_nothing_else_is_pushed_after_a_thing_is_toppled_or_lost(table, mishap, fields):
    table.things[CUBE] = thing(CUBE, 0.4, -0.2, height=0.12)
    table.put(BALL, 0.3, 0.3)
    table.steps = tuple(replace(step(object_id=e), push=True, **fields) for e in (CUBE, BALL))

    def happen():
        table.steps = table.steps[1:]
        return table.put(CUBE, 0.5, -0.1) if mishap == "toppled" else table.things.pop(CUBE)

    table.after[MotionPrimitive.PUSH] = [happen]
    assert (do(table).code, table.skills) == (ErrorCode.NOT_VERIFIED, PUSH)


def test_a_failure_after_an_unasked_push_owns_up_to_the_push(table):
    table.steps, table.pushes_for = (step(),), (Task.PICK,)
    table.before[MotionPrimitive.PICK] = [ErrorCode.NOT_GRASPABLE, ErrorCode.NO_ROOM]
    result = do(table)
    assert (result.outcome, table.skills) == (Outcome.FAILED, PUSH)
    assert "so I pushed it clear first." in result.message


@pytest.mark.parametrize(("x", "outcome"), [(0.65, Outcome.FAILED), (0.35, Outcome.DONE)])
def test_a_bystander_beside_the_middle_of_a_push_is_checked(table, x, outcome):
    table.put(CUBE, 0.6, -0.3)
    table.put(BALL, x, -0.1)
    table.after[MotionPrimitive.PUSH] = [lambda: table.put(BALL, x + 0.04, -0.1)]
    assert do(table).outcome is outcome
