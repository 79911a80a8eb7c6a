from dataclasses import replace

import numpy as np
import pytest
from acted_episodes import (
    BALL_AT,
    CUBE_AT,
    GRIP_Z_M,
    HOME_M,
    MAT_AT,
    arm_at,
    carry,
    episode,
    lift,
    table,
)
from toy_table import BALL, CUBE, MAT, scene_of, step, thing

from edge_vla_agent.parameters import Tolerances
from edge_vla_agent.parameters.feedback import FeedbackParameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.plan import Relation, Task
from edge_vla_common.types.scene import EntityKind, SupportSurface
from edge_vla_skills.policy.feedback.geometric import GeometricSuccessDetector
from edge_vla_skills.policy.feedback.success_detector import Cause, Status

DETECTOR = GeometricSuccessDetector(FeedbackParameters(), Tolerances())
PLACED = carry(CUBE_AT, MAT_AT)
PICK, POINT = [step(Task.PICK)], [step(Task.POINT)]
BESIDE_THE_MAT = (0.6, 0.17)
OVER_THE_CUBE = arm_at((*CUBE_AT, 0.1))
CLOSED_ON_NOTHING = [arm_at(HOME_M), arm_at((0.5, -0.2, GRIP_Z_M), width_m=0.0)]
SLIPPED = [
    *lift(CUBE_AT),
    arm_at((*MAT_AT, 0.15), holding=True),
    arm_at((*MAT_AT, 0.15), width_m=0),
]


def verdict(acted):
    assessment = DETECTOR.assess(acted, CancelToken())
    return assessment.cause or assessment.status


@pytest.mark.parametrize(
    ("acted", "expected"),
    [
        (episode(PLACED, table(MAT_AT)), Status.SUCCEEDED),
        (episode(PLACED, table(MAT_AT, cube_id=9)), Status.SUCCEEDED),
        (episode(PLACED, table(MAT_AT, (0.405, 0.0))), Status.SUCCEEDED),
        (episode(PLACED, table(BESIDE_THE_MAT)), Cause.GOAL_NOT_MET),
        (episode(PLACED, table(None)), Cause.GOAL_NOT_MET),
        (episode(PLACED, table(None, BALL_AT, thing(9, *MAT_AT, side=0.08))), Cause.GOAL_NOT_MET),
        (episode(PLACED, table(MAT_AT), arm_after=PLACED[-1]), Cause.GOAL_NOT_MET),
        (episode(PLACED, table(MAT_AT, (0.42, 0.0))), Cause.BYSTANDER_MOVED),
        (episode(PLACED, table(MAT_AT, None)), Cause.BYSTANDER_MOVED),
        (episode(PLACED, table(MAT_AT), steps=()), Cause.NOT_GROUNDED),
        (episode(PLACED[:-2], table(None), holding=True), Cause.GOAL_NOT_MET),
        (episode(carry(CUBE_AT, MAT_AT, 0.04), table(MAT_AT)), Status.SUCCEEDED),
        (episode(carry(CUBE_AT, MAT_AT, 0.07), table(MAT_AT)), Cause.DROPPED),
        (episode(SLIPPED, table(MAT_AT)), Cause.DROPPED),
        (episode(carry(BALL_AT, MAT_AT), table(CUBE_AT, MAT_AT)), Cause.WRONG_OBJECT),
        (episode(CLOSED_ON_NOTHING, table()), Cause.EMPTY_GRASP),
        (episode([arm_at(HOME_M)], table()), Cause.NO_PROGRESS),
        (episode(lift(CUBE_AT), table(None), steps=PICK, holding=True), Status.SUCCEEDED),
        (episode(lift(CUBE_AT), table(), steps=PICK, holding=True), Cause.GOAL_NOT_MET),
        (episode(lift(CUBE_AT), table(None), steps=PICK), Cause.DROPPED),
        (episode(lift(BALL_AT), table(ball=None), steps=PICK, holding=True), Cause.WRONG_OBJECT),
        (episode([OVER_THE_CUBE], table(), steps=POINT, arm_after=OVER_THE_CUBE), Status.SUCCEEDED),
        (episode([OVER_THE_CUBE], table(), steps=POINT), Cause.GOAL_NOT_MET),
    ],
)
def test_verdict_on_a_finished_attempt(acted, expected):
    assert verdict(acted) is expected


def test_a_placement_is_in_progress_until_the_hand_has_withdrawn():
    course = [verdict(episode(PLACED[:count])) for count in range(len(PLACED) + 1)]
    assert course == [Status.IN_PROGRESS] * len(PLACED) + [Status.SUCCEEDED]


@pytest.mark.parametrize(
    ("acted", "expected"),
    [
        (episode(lift(BALL_AT)[:-1]), Cause.WRONG_OBJECT),
        (episode(SLIPPED), Cause.DROPPED),
        (episode(carry(CUBE_AT, BESIDE_THE_MAT)), Status.IN_PROGRESS),
        (episode(lift(CUBE_AT)[:-1], steps=PICK), Status.IN_PROGRESS),
        (episode(lift(CUBE_AT), steps=PICK), Status.SUCCEEDED),
        (episode([arm_at(HOME_M), OVER_THE_CUBE], steps=POINT), Status.IN_PROGRESS),
        (episode([arm_at(HOME_M), *[OVER_THE_CUBE] * 3], steps=POINT), Status.SUCCEEDED),
        (episode([OVER_THE_CUBE, arm_at((0.5, 0, 0.2))] * 19), Status.IN_PROGRESS),
        (episode([OVER_THE_CUBE, arm_at((0.5, 0, 0.2))] * 22), Cause.NO_PROGRESS),
        (episode([*[arm_at(HOME_M)] * 50, OVER_THE_CUBE]), Status.IN_PROGRESS),
    ],
)
def test_verdict_on_a_running_attempt(acted, expected):
    assert verdict(acted) is expected


@pytest.mark.parametrize(
    ("release_z_m", "expected"), [(0.03, Status.SUCCEEDED), (0.08, Cause.DROPPED)]
)
def test_a_fall_into_a_bin_counts_from_its_floor(release_z_m, expected):
    bin_ = thing(MAT, *MAT_AT, side=0.16, height=0.06, kind=EntityKind.CONTAINER)
    before, after = (scene_of(bin_, thing(CUBE, *at)) for at in (CUBE_AT, MAT_AT))
    arms = carry(CUBE_AT, MAT_AT, release_z_m)
    acted = episode(arms, after, before=before, steps=[step(relation=Relation.IN)])
    assert verdict(acted) is expected


def test_a_thing_set_on_another_has_not_fallen():
    on_the_ball = replace(step(), target_id=BALL)
    after = scene_of(thing(BALL, *BALL_AT), thing(CUBE, *BALL_AT, bottom=0.04))
    acted = episode(carry(CUBE_AT, BALL_AT, 0.06), after, steps=[on_the_ball])
    assert verdict(acted) is Status.SUCCEEDED


@pytest.mark.parametrize(
    ("release_z_m", "expected"), [(0.12, Status.IN_PROGRESS), (0.17, Cause.DROPPED)]
)
def test_a_fall_onto_a_shelf_counts_from_the_shelf(release_z_m, expected):
    outline_m = np.array([[0.5, -0.4], [0.7, -0.4], [0.7, -0.2], [0.5, -0.2]])
    shelf = SupportSurface(name="shelf", z_m=0.1, outline_m=outline_m)
    before = replace(table(), surfaces=(*table().surfaces, shelf))
    assert verdict(episode(carry(CUBE_AT, (0.6, -0.3), release_z_m), before=before)) is expected


def test_every_step_must_be_seen_done():
    steps, also_on_the_mat = [step(), step(object_id=BALL)], (0.6, 0.145)
    assert verdict(episode(PLACED, table(MAT_AT), steps=steps)) is Cause.GOAL_NOT_MET
    both = [*PLACED, *carry(BALL_AT, also_on_the_mat)]
    assert verdict(episode(both, table(MAT_AT, also_on_the_mat), steps=steps)) is Status.SUCCEEDED


def test_done_already_only_if_no_step_needs_motion():
    home = arm_at(HOME_M)
    assert DETECTOR.is_done_already([step()], table(MAT_AT), home)
    assert not DETECTOR.is_done_already([step()], table(), home)
    assert not DETECTOR.is_done_already([step(Task.PICK, BALL), step()], table(MAT_AT), home)
    assert not DETECTOR.is_done_already([], table(MAT_AT), home)
