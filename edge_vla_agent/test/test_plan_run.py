"""Goals of several steps: uncovering, batches, replanning, questions and substitutes."""

from dataclasses import replace

import pytest
from toy_goal import CYCLE, Rig
from toy_table import BALL, CUBE, MAT, step, thing

from edge_vla_agent.executive.tally import Tally
from edge_vla_agent.parameters import AgentParameters
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation, Task
from edge_vla_common.types.result import Outcome
from edge_vla_common.types.scene import EntityKind


@pytest.fixture
def rig():
    return Rig()


def cover(rig, entity_id, below_id):
    below = rig.things[below_id]
    rig.things[entity_id] = thing(
        entity_id, *below.center_m[:2], bottom=below.top_z_m, support_id=below_id
    )


def moves_of(result):
    return [(each.object_id, each.relation.value) for each in result.steps]


def test_what_lies_on_the_object_is_set_aside_from_the_top_down(rig):
    cover(rig, 4, CUBE)
    cover(rig, 5, 4)
    expected = [(5, "aside"), (4, "aside"), (CUBE, "on")]
    assert (moves_of(rig.execute(dry_run=True)), rig.skills) == (expected, [])
    result = rig.execute()
    assert (result.outcome, moves_of(result), result.steps_done) == (Outcome.DONE, expected, 3)


def test_nothing_is_lifted_for_a_step_that_could_not_be_done_anyway(rig):
    cover(rig, 4, CUBE)
    rig.before[MotionPrimitive.PICK] = [ErrorCode.OUT_OF_REACH]
    assert (rig.execute().outcome, rig.skills) == (Outcome.REFUSED, [])


def test_a_target_with_no_room_is_not_cleared_unless_the_plan_says_so(rig):
    cover(rig, 4, MAT)
    rig.before[MotionPrimitive.PICK] = [ErrorCode.NO_ROOM]
    result = rig.execute()
    assert (result.code, moves_of(result), rig.skills) == (ErrorCode.NO_ROOM, [(CUBE, "on")], [])


@pytest.mark.parametrize("lasts", [False, True])
def test_a_failed_step_of_a_batch_is_retried_last_and_named(rig, lasts):
    rig.steps = (
        replace(step(), batch=1),
        replace(step(object_id=BALL), batch=1, object_name="ball"),
    )
    rig.before[MotionPrimitive.PICK] = [
        ErrorCode.NOT_GRASPABLE,
        None,
        *[ErrorCode.NOT_GRASPABLE] * 2 * lasts,  # Its last try is the one that may be a push.
    ]
    result = rig.execute()
    assert [each.object_id for each in result.steps] == [BALL, CUBE]
    assert (result.outcome, result.steps_done) == (
        (Outcome.FAILED, 1) if lasts else (Outcome.DONE, 2)
    )
    assert ('"cube" is not on "mat"' in result.message) is lasts


def test_the_steps_after_a_resume_id_are_replanned(rig):
    rig.steps = (replace(step(), resume_id="again"), step(Task.POINT, CUBE))
    rig.before["ground"] = [None, lambda: setattr(rig, "steps", (step(object_id=BALL),))]
    result = rig.execute()
    assert (result.outcome, moves_of(result)) == (Outcome.DONE, [(CUBE, "on"), (BALL, "on")])


def test_the_last_plan_s_remark_is_part_of_done(rig):
    rig.steps, rig.remark = (replace(step(), resume_id="again"),), "Outdated."
    rig.before["ground"] = [None, lambda: vars(rig).update(steps=(), remark="I did not look.")]
    result = rig.execute()
    assert (result.outcome, result.message) == (Outcome.DONE, '"cube" is on "mat". I did not look.')


def test_a_thing_that_is_tried_and_put_back_does_not_count_as_moved():
    tally = Tally("goal", AgentParameters().tolerances)
    tally.note_drop(CUBE)  # Any handling makes the object known.
    tally.note_done(replace(step(relation=Relation.AT_PLACE_OF), target_id=CUBE, note="Tried."))
    assert (tally.effects.moved, "I put back" in tally.summary(is_done=True)) == ((), True)


def test_what_reasoning_leaves_out_at_the_end_makes_the_work_partial(rig):
    rig.steps = (replace(step(), resume_id="again"),)
    rig.before["ground"] = [None, ErrorCode.NOT_FOUND]
    result = rig.execute()
    assert (result.outcome, result.steps_done) == (Outcome.FAILED, 1)
    assert 'Only this much is done: "cube" is on "mat".' in result.message


def test_a_plan_that_never_ends_is_ended(rig):
    rig.steps = (replace(step(), resume_id="again"),)
    assert (rig.execute().outcome, rig.skills) == (Outcome.FAILED, CYCLE)


def test_a_thing_that_is_perched_on_the_rim_is_not_in_the_bin(rig):
    rig.things[MAT] = thing(MAT, 0.6, 0.1, side=0.18, height=0.05, kind=EntityKind.CONTAINER)
    rig.steps = (step(relation=Relation.IN),)
    rig.after[MotionPrimitive.PLACE] = [
        lambda: rig.things.update({CUBE: thing(CUBE, 0.6, 0.1, height=0.09)})
    ]
    assert rig.execute().code is ErrorCode.NOT_VERIFIED


@pytest.mark.parametrize("code", [ErrorCode.AMBIGUOUS, ErrorCode.NEEDS_CONFIRMATION])
def test_a_late_question_stays_one_and_says_what_is_done(rig, code):
    rig.steps = (replace(step(), resume_id="again"),)
    rig.before["ground"] = [None, code]
    result = rig.execute()
    assert (result.outcome, result.code, result.steps_done) == (Outcome.QUESTION, code, 1)
    assert result.message == f'"cube" is on "mat". Injected {code.name}.'


def test_a_late_question_leaves_the_arm_home_and_empty_or_else_fails(rig):
    rig.steps = (replace(step(Task.PICK), resume_id="again"),)
    rig.before["ground"] = [None, ErrorCode.NEEDS_CONFIRMATION] * 2
    result = rig.execute()
    assert (result.outcome, rig.skills) == (Outcome.QUESTION, ["pick", "put_back", "home"])
    assert result.message.startswith('I picked up "cube".')
    rig.before[MotionPrimitive.PUT_BACK] = [ErrorCode.TRACKING_ERROR]
    result = rig.execute()
    assert (result.outcome, result.code) == (Outcome.FAILED, ErrorCode.TRACKING_ERROR)


def test_a_late_question_does_not_hide_a_step_that_failed(rig):
    rig.steps = (replace(step(), batch=1, resume_id="again"),)
    rig.before[MotionPrimitive.PICK] = [ErrorCode.EMPTY_GRASP] * 3
    rig.before["ground"] = [None, ErrorCode.NEEDS_CONFIRMATION]
    result = rig.execute()
    assert (result.outcome, result.code) == (Outcome.FAILED, ErrorCode.EMPTY_GRASP)


def test_only_the_last_pointing_is_reported_as_present(rig):
    rig.steps = (step(Task.POINT), replace(step(Task.POINT, BALL), object_name="ball"))
    assert rig.execute().message == 'I pointed at "cube". I am pointing at "ball".'


@pytest.mark.parametrize("dry_run", [False, True])
def test_an_interchangeable_object_that_cannot_be_grasped_is_replaced(rig, dry_run):
    rig.steps = (replace(step(), fallback_id="another"),)
    rig.before[MotionPrimitive.PICK] = [ErrorCode.NOT_GRASPABLE]
    rig.before["ground"] = [None, lambda: setattr(rig, "steps", (step(object_id=BALL),))]
    result = rig.execute(dry_run=dry_run)
    assert (result.code, moves_of(result)) == (ErrorCode.OK, [(BALL, "on")])
    assert "I took another one." in result.message


@pytest.mark.parametrize("code", [ErrorCode.NOT_GRASPABLE, ErrorCode.NO_ROOM])
def test_with_no_substitute_or_no_room_the_first_error_stands(rig, code):
    rig.steps = (replace(step(), fallback_id="another"),)
    rig.before[MotionPrimitive.PICK] = [code] * 2
    rig.before["ground"] = [None, ErrorCode.NOT_FOUND if code is ErrorCode.NOT_GRASPABLE else None]
    assert (rig.execute().code, rig.skills) == (code, [])


def test_an_object_that_fell_onto_its_target_gets_no_substitute_on_top(rig):
    def drop_on_target():
        rig.release(rig.things[MAT].center_m[:2], 0.0)
        raise EdgeVlaError(ErrorCode.OBJECT_DROPPED, "Dropped.")

    rig.steps = (replace(step(), fallback_id="another"),)
    rig.before[MotionPrimitive.PICK] = [ErrorCode.EMPTY_GRASP] * AgentParameters().max_retries
    rig.before[MotionPrimitive.PLACE] = [drop_on_target]
    rig.before["ground"] = [None, lambda: setattr(rig, "steps", (step(object_id=BALL),))]
    assert (rig.execute().code, rig.skills.count("pick")) == (ErrorCode.OBJECT_DROPPED, 1)


def test_a_protected_object_is_not_lifted_to_uncover_another(rig):
    cover(rig, 4, CUBE)
    rig.steps = (replace(step(), protected_ids=(4,)),)
    assert (rig.execute().code, rig.skills) == (ErrorCode.PROHIBITED, [])
