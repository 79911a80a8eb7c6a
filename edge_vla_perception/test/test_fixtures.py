"""Pieces of things that rise out of the workspace are obstacles, and not entities."""

import numpy as np
import pytest
from household_things import OBLIQUE, true_masks
from synthetic_table import BLUE, GREEN, Solid, arm_over, pitched, render, render_posed

from edge_vla_common.types.frames import InstanceMask
from edge_vla_perception.parameters import PerceptionParameters
from edge_vla_perception.perceiver import Perceiver, measure
from edge_vla_perception.surfaces.fixtures import with_fixtures_apart

FAR = pitched(45, (1.5, 0, 1.1))
CUBE = Solid((0.5, 0.06), look=GREEN)


def is_covered(point_m, solids):
    boxes = (each.corners_m for each in solids)
    return any(np.all((box.min(axis=0) < point_m) & (point_m < box.max(axis=0))) for box in boxes)


def test_a_stand_is_an_obstacle_and_the_cube_beside_it_is_an_entity():
    frame = render([Solid((0.5, -0.02), (0.06, 0.06, 0.55), BLUE, shape="cylinder"), CUBE], FAR)
    scene = Perceiver(PerceptionParameters(segmenter="geometric")).perceive(frame, FAR)
    assert [each.center_m[1] for each in scene.entities] == pytest.approx([0.06], abs=0.01)
    assert is_covered((0.51, -0.02, 0.3), scene.surfaces[0].solids)


@pytest.mark.parametrize(
    ("pose", "x_m", "top_m", "is_fixed"),
    [
        (FAR, 0.5, 0.55, True),
        (FAR, 0.5, 0.35, False),
        (OBLIQUE, 0.4, 0.38, True),
        (OBLIQUE, 0.2, 0.28, False),
    ],
    ids=["too high", "tall", "tall and cut off", "low and cut off"],
)
def test_all_pieces_of_a_post_are_fixed_or_none(pose, x_m, top_m, is_fixed):
    things = [
        [Solid((x_m, 0), (0.05, 0.05, 0.15))],
        [Solid((x_m, 0), (0.05, 0.05, top_m - 0.15), BLUE, bottom=0.15)],
        [CUBE],
    ]
    frame = render_posed([part for (part,) in things], pose, noise_seed=1)
    segmented = measure(frame, [InstanceMask.from_image(x) for x in true_masks(things, pose)])
    result = with_fixtures_apart(segmented, frame)
    assert len(result.detections) == (1 if is_fixed else 3)
    assert is_covered((x_m + 0.023, 0, 0.1), result.frame.workspace.surfaces[0].solids) == is_fixed


def test_a_box_that_hides_the_foot_of_a_wall_stays_an_entity():
    things = [[Solid((0.5, 0), (0.1, 0.3, 0.1))], [Solid((0.44, 0), (0.02, 0.3, 0.55), BLUE)]]
    frame = render_posed([part for (part,) in things], FAR, noise_seed=1)
    segmented = measure(frame, [InstanceMask.from_image(true_masks(things, FAR)[0])])
    assert len(with_fixtures_apart(segmented, frame).detections) == 1


def test_a_thing_in_the_robots_hand_is_no_fixture():
    hand, arm = arm_over((0.5, 0.09), bottom=0.3)
    held = Solid((0.5, 0), (0.05, 0.05, 0.25), BLUE, shape="cylinder", bottom=0.2)
    frame = render_posed([held, hand], FAR, arm=arm, noise_seed=1)
    segmented = measure(frame, [InstanceMask.from_image(true_masks([[held], [hand]], FAR)[0])])
    assert len(with_fixtures_apart(segmented, frame).detections) == 1
