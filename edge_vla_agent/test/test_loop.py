from dataclasses import replace

import pytest
from toy_goal import CYCLE, Rig
from toy_table import BALL, CUBE, MAT, mat, step

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Task
from edge_vla_common.types.result import Outcome


@pytest.fixture
def rig():
    return Rig()


def test_done_needs_a_verifying_observation(rig):
    result = rig.execute()
    assert (result.outcome, result.steps_done, rig.skills) == (Outcome.DONE, 1, CYCLE)
    assert rig.phases == ["observing", "grounding", "picking", "placing", "homing", "verifying"]


def test_a_dry_run_moves_nothing_but_checks_the_reach(rig):
    assert rig.execute(dry_run=True).outcome is Outcome.PLANNED
    rig.before[MotionPrimitive.PICK] = [ErrorCode.OUT_OF_REACH]
    assert rig.execute(dry_run=True).outcome is Outcome.REFUSED
    assert rig.skills == []


def test_an_empty_instruction_reaches_no_other_node(rig):
    assert rig.execute(" \n").code is ErrorCode.INVALID_INPUT
    assert rig.phases == []


@pytest.mark.parametrize(
    ("stage", "code", "outcome"),
    [
        ("observe", ErrorCode.STALE_CAMERA, Outcome.FAILED),
        ("ground", ErrorCode.AMBIGUOUS, Outcome.QUESTION),
        ("ground", ErrorCode.NOT_FOUND, Outcome.REFUSED),
        (MotionPrimitive.PICK, ErrorCode.NOT_GRASPABLE, Outcome.REFUSED),
    ],
)
def test_an_early_error_means_no_motion(rig, stage, code, outcome):
    rig.before[stage] = [code]
    result = rig.execute()
    assert (result.outcome, result.code, rig.skills) == (outcome, code, [])


def test_what_already_holds_needs_no_motion(rig):
    rig.put(CUBE, 0.6, 0.1)
    assert (rig.execute().outcome, rig.skills) == (Outcome.DONE, [])


def test_an_empty_grasp_is_retried_within_the_budget(rig):
    rig.before[MotionPrimitive.PICK] = [ErrorCode.EMPTY_GRASP]
    result = rig.execute()
    assert (result.outcome, result.retries) == (Outcome.DONE, 1)

    rig.put(CUBE, 0.4, -0.2)
    rig.before[MotionPrimitive.PICK] = [ErrorCode.EMPTY_GRASP] * 9
    result = rig.execute()
    assert (result.code, result.retries) == (ErrorCode.EMPTY_GRASP, 2)
    assert 'I gave up after 3 tries. "cube" is on the table, at pixel' in result.message


def test_a_target_that_moved_meanwhile_is_followed(rig):
    rig.after[MotionPrimitive.PICK] = [lambda: rig.things.update({MAT: mat(0.6, -0.1)})]
    assert (rig.execute().outcome, rig.skills) == (Outcome.DONE, CYCLE * 2)
    assert rig.things[CUBE].center_m[:2] == pytest.approx((0.6, -0.1))


def test_success_reported_by_control_is_verified_by_the_camera(rig):
    rig.after[MotionPrimitive.PLACE] = [lambda: rig.put(CUBE, 0.3, 0.3)] * 9
    result = rig.execute()
    assert (result.outcome, result.code) == (Outcome.FAILED, ErrorCode.NOT_VERIFIED)


def test_an_object_that_vanished_is_not_done(rig):
    rig.after[MotionPrimitive.PLACE] = [lambda: rig.things.pop(CUBE)]
    assert rig.execute().code is ErrorCode.ENTITY_LOST


def test_an_object_that_still_rolls_is_not_done(rig):
    rig.before["observe"] = [None, *(lambda y=y: rig.put(CUBE, 0.6, y) for y in (0.12, 0.14, 0.2))]
    result = rig.execute()
    assert (result.retries, rig.skills) == (1, CYCLE * 2)


@pytest.mark.parametrize(("y", "outcome"), [(0.03, Outcome.FAILED), (-0.35, Outcome.DONE)])
def test_only_a_bystander_near_the_hand_is_blamed_on_it(rig, y, outcome):
    rig.put(BALL, 0.62, y)
    rig.after[MotionPrimitive.PLACE] = [lambda: rig.put(BALL, 0.66, y)]
    assert (rig.execute().outcome, rig.skills) == (outcome, CYCLE)


def test_a_retry_does_not_forget_what_the_failed_try_pushed(rig):
    rig.put(BALL, 0.4, -0.13)

    def push_and_miss():
        rig.put(BALL, 0.4, -0.09)
        raise EdgeVlaError(ErrorCode.EMPTY_GRASP, "Missed.")

    rig.before[MotionPrimitive.PICK] = [push_and_miss]
    result = rig.execute()
    assert (result.outcome, result.code) == (Outcome.FAILED, ErrorCode.NOT_VERIFIED)
    assert "pushed" in result.message


@pytest.mark.parametrize(
    ("y", "outcome"),
    [(0.02, Outcome.FAILED), (-0.35, Outcome.DONE), (0.065, Outcome.DONE)],
    ids=["knocked off", "taken from far away", "seen as one with the cube"],
)
def test_a_bystander_that_vanished(rig, y, outcome):
    rig.put(BALL, 0.6, y)
    rig.after[MotionPrimitive.PLACE] = [lambda: rig.things.pop(BALL)]
    assert rig.execute().outcome is outcome


def test_giving_up_reports_where_the_object_was_last_seen(rig):
    def take_and_miss():
        del rig.things[CUBE]
        raise EdgeVlaError(ErrorCode.EMPTY_GRASP, "Missed.")

    rig.before[MotionPrimitive.PICK] = [ErrorCode.EMPTY_GRASP, ErrorCode.EMPTY_GRASP, take_and_miss]
    assert '"cube" is not in view. The arm is home.' in rig.execute().message


def test_an_unverified_release_is_reported(rig):
    rig.before["observe"] = [None, ErrorCode.STALE_CAMERA]
    result = rig.execute()
    assert (result.outcome, result.code) == (Outcome.FAILED, ErrorCode.STALE_CAMERA)
    assert 'I let go of "cube", but have not seen where it is. The arm is home.' in result.message


def test_a_failure_during_recovery_is_retried_too(rig):
    rig.before[MotionPrimitive.PLACE] = [ErrorCode.NO_PATH]

    def drop():
        rig.things[CUBE], rig.held = rig.held, None
        raise EdgeVlaError(ErrorCode.OBJECT_DROPPED, "Dropped.")

    rig.before[MotionPrimitive.HOME] = [drop]
    result = rig.execute()
    assert (result.outcome, result.retries) == (Outcome.DONE, 2)


def test_a_placement_undone_during_a_later_step_fails_the_goal(rig):
    rig.things[9] = replace(mat(0.35, 0.3), id=9)
    rig.steps = (step(), replace(step(object_id=BALL), target_id=9))
    rig.after[MotionPrimitive.PLACE] = [None, lambda: rig.put(CUBE, 0.65, -0.3)]
    result = rig.execute()
    assert (result.code, result.steps_done) == (ErrorCode.NOT_VERIFIED, 1)
    assert '"cube" is no longer on "mat"' in result.message


def test_a_later_step_may_move_the_same_object_on(rig):
    rig.things[9] = replace(mat(0.35, 0.3), id=9)
    rig.steps = (step(), replace(step(), target_id=9))
    assert (rig.execute().outcome, rig.skills) == (Outcome.DONE, CYCLE * 2)


def test_giving_up_puts_the_object_down_and_fails(rig):
    rig.before[MotionPrimitive.PLACE] = [ErrorCode.NO_ROOM]
    result = rig.execute()
    assert (result.outcome, rig.skills) == (Outcome.FAILED, ["pick", "put_back", "home"])
    assert "I put down what I held" in result.message


@pytest.mark.parametrize(
    "code",
    [
        ErrorCode.STOPPED,
        ErrorCode.PROTECTIVE_STOP,
        ErrorCode.TRACKING_ERROR,
        ErrorCode.PATH_BLOCKED,
    ],
)
def test_nothing_moves_after_a_halt(rig, code):
    rig.before[MotionPrimitive.PLACE] = [code]
    result = rig.execute()
    assert (result.code, rig.skills) == (code, ["pick"])
    assert "still holds" in result.message


def test_a_carry_that_a_camera_dropout_halted_is_retried_after_a_new_observation(rig):
    rig.before[MotionPrimitive.PLACE] = [ErrorCode.STALE_CAMERA]
    result = rig.execute()
    assert (result.outcome, result.retries) == (Outcome.DONE, 1)
    assert rig.skills == ["pick", "home", "place", "home"]


def test_a_cancelled_carry_can_be_finished_by_the_next_goal(rig):
    rig.after[MotionPrimitive.PICK] = [lambda: rig.cancel.cancel()]
    assert (rig.execute().outcome, rig.skills) == (Outcome.CANCELLED, ["pick"])
    assert (rig.execute().outcome, rig.skills) == (Outcome.DONE, ["home", "place", "home"])


def test_a_full_hand_is_emptied_before_the_next_pick(rig):
    rig.steps = (step(Task.PICK, BALL),)
    assert (rig.execute().outcome, rig.held.id) == (Outcome.DONE, BALL)
    rig.steps = (step(),)
    assert (rig.execute().outcome, rig.skills) == (
        Outcome.DONE,
        ["home", "put_back", "home", *CYCLE],
    )


def test_partial_work_is_reported_as_partial(rig):
    rig.steps = (step(), step(Task.POINT, BALL))
    rig.before[MotionPrimitive.POINT] = [ErrorCode.OUT_OF_REACH]
    result = rig.execute()
    assert (result.outcome, result.steps_done) == (Outcome.FAILED, 1)
    assert "1 of 2 steps" in result.message


def test_an_arm_that_may_hide_the_thing_moves_aside_once(rig):
    rig.at_home = False
    rig.before["ground"] = [ErrorCode.NOT_FOUND]
    assert (rig.execute().outcome, rig.skills) == (Outcome.DONE, ["home", *CYCLE])


def test_an_old_report_of_a_grip_is_checked_again(rig):
    rig.steps = (step(Task.PICK),)
    rig.execute()
    rig.at_home = True
    rig.before[MotionPrimitive.HOME] = [ErrorCode.STALE_JOINT_STATES]
    assert rig.execute().outcome is Outcome.FAILED
    assert rig.execute().outcome is Outcome.DONE
