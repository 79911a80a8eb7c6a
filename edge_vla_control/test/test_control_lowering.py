"""Stable and gentle placement of real shapes, judged against those shapes and not their solids."""

import functools
from dataclasses import replace

import pytest

from edge_vla_control.parameters import ControlParameters, installed_planner

pytest.importorskip(installed_planner())

import numpy as np
import shapely
from control_rig import profile_of
from control_scenes import (
    arc,
    bowl_m,
    card,
    mug_m,
    rod_m,
    scanned,
    scene_of,
    screwdriver_m,
    step_of,
    thing,
    tray_m,
)
from scipy.spatial.transform import Rotation
from shapely.geometry import Polygon

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import invert, make_transform, transform_points
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.surfaces import box_over
from edge_vla_common.types.grasp import Grasp
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.scene import SupportSurface
from edge_vla_control.grasping.lowering import hand_points_m
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.model.fitted_solids import with_fitted_solids
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.shapes import bounding_solid, corners, rectangle
from edge_vla_control.planning.plans import HeldObject, StartState
from edge_vla_control.planning.primitive_planner import PrimitivePlanner

PROFILE = profile_of("ur5")
HERE, THERE = np.array([0.45, -0.2]), np.array([0.55, 0.17])
BALL = thing(1, HERE, (0.04,) * 3, "sphere")
INTO = step_of(relation=Relation.IN)


@functools.cache
def planner():
    return PrimitivePlanner(PROFILE, ControlParameters(), ())


def from_above(width_m, z_m, x_m=0.0):
    """A grasp whose fingers close along y."""
    return grasp_at(pointing_down(np.array([HERE[0] + x_m, HERE[1], z_m]), np.pi / 2), width_m)


def grasp_at(pose, width_m):
    return Grasp(tool_to_base=pose, approach=pose[:3, 2], width_m=width_m, opening_m=0.08, score=0)


def release(grasp, step, *entities, surfaces=()):
    """Plan to place entity 1 from home. Return its motion, the open hand's points, and the plan."""
    scene = with_fitted_solids(scene_of(*entities, surfaces=surfaces))
    held = HeldObject(scene.entity(1), "it", grasp)
    start = StartState(
        joints_rad=np.array(PROFILE.home_rad),
        opening_m=grasp.width_m,
        scene=scene,
        load=held.solids,
        held=held,
    )
    plan = planner().place(start, step)
    pose = plan.carry.tool_to_base
    opened = replace(grasp, tool_to_base=pose, opening_m=plan.opening_m)
    return pose @ invert(grasp.tool_to_base), hand_points_m(PROFILE.gripper, opened), plan


def refusal(*arguments):
    with pytest.raises(EdgeVlaError) as caught:
        release(*arguments)
    assert caught.value.code is ErrorCode.NO_ROOM
    return caught.value.message


def gap_m(points_m, height_of):
    """How far some points are above a container's true surface."""
    return (points_m[:, 2] - height_of(*(points_m[:, :2] - THERE).T)).min()


def whole(entity):
    """The points of an entity that lies, and their mirror images on its underside."""
    return np.vstack([entity.points_m, entity.points_m * (1, 1, -1) + (0, 0, entity.top_z_m)])


@pytest.mark.parametrize("height_of", [bowl_m, mug_m, tray_m])
def test_a_ball_is_let_go_just_above_the_floor_with_the_fingers_clear(height_of):
    container = scanned(2, THERE, height_of, is_hollow=True)
    motion, hand_m, _ = release(from_above(0.04, 0.012), INTO, BALL, container)
    assert 0 < gap_m(transform_points(motion, whole(BALL)), height_of) < 0.008
    assert BALL.moved(motion).bottom_z_m < 0.013
    assert gap_m(hand_m, height_of) > 0.003


def test_a_plate_that_perception_calls_solid_takes_a_ball_on_its_floor():
    def plate_m(x, y):
        return np.interp(np.hypot(x, y), (0.08, 0.129, 0.13), (0.005, 0.024, 0.0))

    motion, _, _ = release(from_above(0.04, 0.012), step_of(), BALL, scanned(2, THERE, plate_m))
    assert 0.005 < BALL.moved(motion).bottom_z_m < 0.012


def test_a_thing_from_a_bowls_slope_is_lowered_by_its_true_underside():
    bowl = scanned(3, HERE - (0.05, 0), bowl_m, is_hollow=True)
    ball = BALL.moved(make_transform(np.eye(3), (0, 0, 0.018)))
    as_measured = replace(ball.spanning(0.004, ball.top_z_m), support_id=3)
    motion, _, _ = release(from_above(0.04, 0.03), step_of(), as_measured, card(2, THERE), bowl)
    assert 0.001 < ball.moved(motion).bottom_z_m < 0.014


def test_a_thing_in_a_bananas_bend_is_not_taken_for_its_support():
    banana, die = arc(1, HERE - (0.1, 0)), thing(3, HERE - (0.04, 0), (0.016,) * 3)
    grasp = grasp_at(pointing_down(np.array([*HERE, 0.025]), 0.0), 0.036)
    motion, _, _ = release(grasp, step_of(), banana, card(2, THERE), die)
    assert banana.moved(motion).bottom_z_m == pytest.approx(0.003, abs=0.001)


def test_a_ball_is_not_dropped_into_a_cup_that_the_fingers_do_not_enter():
    cup = scanned(2, THERE, functools.partial(mug_m, radius=0.032), is_hollow=True)
    assert "would fall" in refusal(from_above(0.04, 0.012), INTO, BALL, cup)


def test_a_second_thing_goes_into_a_free_compartment():
    tray = scanned(2, THERE, tray_m, is_hollow=True)
    others = [
        thing(3 + index, THERE + np.array(signs) * (0.049, 0.064), (0.06, 0.08, 0.03), on=tray)
        for index, signs in enumerate([(1, 1), (1, -1), (-1, -1)])
    ]
    motion, _, _ = release(from_above(0.04, 0.012), INTO, BALL, tray, *others)
    assert BALL.moved(motion).center_m - (*THERE, 0) == pytest.approx(
        (-0.049, 0.064, 0.03), abs=0.02
    )


def test_a_pen_is_stood_in_a_mug():
    pen, mug = scanned(1, HERE, rod_m), scanned(2, THERE, mug_m, is_hollow=True)
    motion, hand_m, _ = release(from_above(0.018, 0.004, x_m=0.03), INTO, pen, mug)
    points_m = transform_points(motion, whole(pen))
    assert points_m[:, 2].min() < 0.025
    assert min(gap_m(points_m, mug_m), gap_m(hand_m, mug_m)) > 0


def test_a_screwdriver_goes_into_a_bowl_with_its_heavy_end_down():
    tool, bowl = scanned(1, HERE, screwdriver_m), scanned(2, THERE, bowl_m, is_hollow=True)
    motion, hand_m, _ = release(from_above(0.032, 0.008, x_m=-0.045), INTO, tool, bowl)
    points_m = transform_points(motion, whole(tool))
    assert motion[2, 0] > 0.2
    assert points_m[:, 2].min() < 0.025
    assert gap_m(transform_points(motion, tool.points_m), bowl_m) > 0
    assert gap_m(hand_m, bowl_m) > 0.003


def test_a_long_rod_that_would_tip_out_of_a_low_cup_is_refused():
    rod = scanned(1, HERE, functools.partial(rod_m, start=-0.14, end=0.14))
    cup = scanned(2, THERE, functools.partial(mug_m, height=0.05), is_hollow=True)
    assert "tip out" in refusal(from_above(0.018, 0.004), INTO, rod, cup)


def test_a_tall_thing_is_not_stood_on_a_bowls_slope():
    bottle = thing(1, HERE, (0.03, 0.03, 0.12), "cylinder")
    bowl = scanned(2, THERE, bowl_m, is_hollow=True)
    motion, _, _ = release(from_above(0.03, 0.1), INTO, bottle, bowl)
    assert bottle.moved(motion).center_m - (*THERE, 0) == pytest.approx((0, 0, 0.066), abs=0.008)
    in_the_middle = thing(3, THERE, (0.04,) * 3, "sphere", on=bowl)
    assert "topple" in refusal(from_above(0.03, 0.1), INTO, bottle, bowl, in_the_middle)


def test_a_screwdriver_balances_on_a_can_by_its_handle():
    tool, can = scanned(1, HERE, screwdriver_m), thing(2, THERE, (0.07, 0.07, 0.05), "cylinder")
    motion, _, _ = release(from_above(0.032, 0.008, x_m=-0.045), step_of(), tool, can)
    # The handle has 94% of the volume, which puts the centre of mass 46 mm from the middle.
    mass_m = transform_points(motion, (HERE[0] - 0.046, HERE[1], 0.016))
    assert np.linalg.norm(mass_m[:2] - THERE) < 0.028


def test_a_thing_on_a_bottle_is_centred_on_its_cap():
    def bottle_m(x, y):
        body_m = 0.1 * (np.abs(x) < 0.04) * (np.abs(y) < 0.03)
        return np.where(np.hypot(x - 0.02, y) < 0.017, 0.115, body_m)

    cube = thing(1, HERE, (0.04,) * 3)
    motion, _, _ = release(from_above(0.04, 0.012), step_of(), cube, scanned(2, THERE, bottle_m))
    assert cube.moved(motion).center_m - (*THERE, 0) == pytest.approx((0.02, 0, 0.137), abs=0.009)


@pytest.mark.parametrize("lane_m", [0.0, 0.06])
def test_a_thing_goes_under_a_shelfs_upper_board_from_the_side(lane_m):
    outline_m = corners(rectangle(np.array([0.68, 0.1]), 0.0, (0.2, 0.4)))
    lower, upper = (
        SupportSurface(
            name=name, z_m=z_m, outline_m=outline_m, solids=(box_over(outline_m, *span),)
        )
        for name, z_m, span in (("lower", 0.1, (0.0, 0.1)), ("upper", 0.32, (0.3, 0.32)))
    )
    spot_m, can = (0.66 + lane_m, 0.1), thing(1, HERE, (0.05, 0.05, 0.14), "cylinder")
    area = areas.area_of(Polygon(outline_m), [spot_m])
    step = replace(step_of(relation=Relation.REGION, target_id=0), area=area, surface="lower")
    sideways = Rotation.from_euler("y", 90, degrees=True).as_matrix()
    grasp = grasp_at(make_transform(sideways, (HERE[0] + 0.01, HERE[1], 0.09)), 0.05)
    motion, _, plan = release(grasp, step, can, surfaces=(lower, upper))
    assert can.moved(motion).center_m == pytest.approx((*spot_m, 0.172), abs=0.003)
    poses = Kinematics(PROFILE).tool_pose(plan.carry.trajectory.positions_rad)
    centers_m = transform_points(invert(grasp.tool_to_base), can.center_m)
    centers_m = poses[:, :3, :3] @ centers_m + poses[:, :3, 3]
    is_over_board = shapely.contains_xy(Polygon(outline_m).buffer(0.025), *centers_m.T[:2])
    assert 0.171 < centers_m[is_over_board, 2].min() < centers_m[is_over_board, 2].max() < 0.23


def test_nothing_is_put_on_a_lying_can():
    can = scanned(2, THERE, functools.partial(rod_m, radius=0.033, start=-0.05, end=0.05))
    assert "not flat" in refusal(from_above(0.04, 0.012), step_of(), BALL, can)


def test_a_leaning_thing_is_set_down_level_but_put_back_leaning():
    flat = thing(1, HERE, (0.1, 0.04, 0.02))
    lean = Rotation.from_euler("y", 25, degrees=True).as_matrix()
    leaning = flat.moved(make_transform(lean, (*HERE, 0.031) - lean @ flat.center_m))
    motion, hand_m, _ = release(from_above(0.04, 0.025), step_of(), leaning, card(2, THERE))
    assert (motion[:3, :3] @ leaning.rotation)[2, 2] == pytest.approx(1, abs=1e-4)
    assert 0 < bounding_solid(leaning.moved(motion)).corners_m[:, 2].min() < 0.008
    assert hand_m[:, 2].min() > 0.002
    motion, _, _ = release(from_above(0.04, 0.025), None, leaning, card(2, THERE))
    assert motion == pytest.approx(np.eye(4), abs=0.003)


def test_the_gripper_leans_away_to_put_a_small_thing_next_to_a_tall_one():
    die, tall = thing(1, HERE, (0.016,) * 3), thing(2, THERE, (0.12, 0.16, 0.24))
    motion, _, _ = release(from_above(0.016, 0.004), step_of(relation=Relation.NEAR), die, tall)
    placed = die.moved(motion)
    assert 0.005 < placed.outline.distance(tall.outline) < 0.02
    assert 0 < placed.bottom_z_m < 0.012


def test_the_fingers_open_no_further_than_halfway_to_a_cups_wall():
    def cup_m(x, y):
        return np.select([np.hypot(x, y) < 0.043, np.hypot(x, y) < 0.048], [0.005, 0.07], np.nan)

    cube, cup = thing(1, HERE, (0.025,) * 3), scanned(2, THERE, cup_m, is_hollow=True)
    _, hand_m, _ = release(from_above(0.025, 0.005), INTO, cube, cup)
    assert np.linalg.norm(hand_m[hand_m[:, 2] < 0.07, :2] - THERE, axis=1).max() < 0.043 - 0.007
