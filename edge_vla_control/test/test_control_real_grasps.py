"""Grasps of things that are no plain shapes, from noisy points of their upper side."""

from dataclasses import replace

import numpy as np
import pytest
from control_rig import AS_IN_THE_SIMULATOR, Rig, profile_of
from control_scenes import CAMERA, box_and_card, card, grasp_request, scene_of, step_of, thing
from planner_contract import solid
from shapely.geometry import MultiPoint

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import invert, transform_from_rpy, transform_points
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation, Task
from edge_vla_control.grasping.antipodal import AntipodalGraspGenerator, TopDownGraspGenerator
from edge_vla_control.grasping.destination import Destination
from edge_vla_control.grasping.placements import PlacementFinder
from edge_vla_control.grasping.retries import are_alike
from edge_vla_control.model.fitted_solids import with_fitted_solids
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.parameters import ControlParameters, installed_planner
from edge_vla_control.planning.plans import HeldObject, StartState
from edge_vla_control.planning.primitive_planner import PrimitivePlanner

GRIPPER = profile_of("ur5").gripper
HERE = np.array([0.45, -0.2])
PICK = step_of(task=Task.PICK)


def from_above(height_m, half_m, entity_id=1, at=HERE, **fields):
    """An entity of 1500 points on a height function of x and y, which is NaN off the thing."""
    random = np.random.default_rng(0)
    xy_m = random.uniform(-half_m, half_m, (40_000, 2))
    with np.errstate(invalid="ignore"):
        points_m = np.column_stack([xy_m + at, height_m(*xy_m.T)])
    points_m = points_m[np.isfinite(points_m[:, 2])]
    low_m, high_m = points_m.min(axis=0), points_m.max(axis=0)
    return replace(
        thing(entity_id, (low_m + high_m)[:2] / 2, (*(high_m - low_m)[:2], high_m[2])),
        footprint_m=np.array(MultiPoint(points_m[:, :2]).convex_hull.exterior.coords)[:0:-1],
        points_m=points_m[:1500] + random.normal(0, 0.0005, (1500, 3)),
        **fields,
    )


def mug(x, y):
    radius_m = np.hypot(x, y)
    is_handle = (x > 0) & (x < 0.075) & (abs(y) < 0.006)
    parts = [radius_m < 0.042, radius_m < 0.046, is_handle]
    return np.select(parts, [0.006, 0.08, 0.068], np.nan)


def bowl(x, y):
    """Its wall leans outwards by 30 degrees."""
    radius_m = np.hypot(x, y)
    return np.where(
        radius_m < 0.08, np.clip(0.055 - (0.077 - radius_m) * 3**0.5, 0.004, 0.055), np.nan
    )


def screwdriver(x, y):
    """The handle is on the side of negative x."""
    radius_m = np.where(x < -0.01, 0.016, 0.003)
    return 0.016 + np.sqrt(radius_m**2 - y**2)


def grasps_of(*entities, generator=AntipodalGraspGenerator, **fields):
    scene = with_fitted_solids(scene_of(*entities))
    return generator().generate(grasp_request(scene, scene.entities[0], GRIPPER, **fields))


def tilt_deg(grasp):
    return np.degrees(np.arccos(-grasp.approach[2]))


def touches(grasp, points_m):
    """Whether the open fingers or the palm meet any point on their way in."""
    x, y, z = transform_points(invert(grasp.tool_to_base), points_m).T
    beside_m = abs(y) - grasp.opening_m / 2
    in_fingers = (abs(x) < 0.011) & (beside_m > 0) & (beside_m < 0.01) & (z < 0)
    return (in_fingers | ((abs(x) < 0.032) & (abs(y) < 0.06) & (z < -0.08))).any()


@pytest.mark.parametrize("generator", [AntipodalGraspGenerator, TopDownGraspGenerator])
def test_a_wide_mug_is_held_by_its_rim_away_from_the_handle(generator):
    entity = from_above(mug, 0.08, is_hollow=True)
    grasps = grasps_of(entity, generator=generator)
    outward_m = grasps[0].tip_m[:2] - HERE
    assert np.linalg.norm(outward_m) == pytest.approx(0.044, abs=0.003)
    assert abs(grasps[0].tool_to_base[:2, 1] @ outward_m) > 0.042
    assert outward_m[0] < 0.04
    assert grasps[0].width_m < 0.009
    assert 0.015 < 0.08 - grasps[0].tip_m[2] < 0.04
    assert not any(touches(each, entity.points_m) for each in grasps)


def test_a_bowl_is_approached_along_its_wall():
    entity = from_above(bowl, 0.08, is_hollow=True)
    best = grasps_of(entity)[0]
    assert tilt_deg(best) == pytest.approx(30, abs=7)
    assert best.approach[:2] @ (best.tip_m[:2] - HERE) < 0
    assert best.width_m < 0.012
    assert not touches(best, entity.points_m)


def test_a_screwdriver_is_held_across_its_handle_and_the_alternatives_differ():
    grasps = grasps_of(from_above(screwdriver, 0.11))
    assert grasps[0].tip_m[:2] - HERE == pytest.approx((-0.055, 0), abs=0.01)
    assert abs(grasps[0].tool_to_base[1, 1]) > 0.98
    assert grasps[0].width_m == pytest.approx(0.032, abs=0.003)
    assert grasps[0].tip_m[2] < 0.016
    poses = [each.tool_to_base for each in grasps[::2]]
    assert len(poses) > 3
    assert not any(are_alike(a, b) for i, a in enumerate(poses) for b in poses[:i])


def test_a_head_heavy_wrench_is_held_by_its_handle():
    def wrench(x, y):
        parts = [(x > 0.04) & (x < 0.09) & (abs(y) < 0.026), (abs(x) < 0.09) & (abs(y) < 0.011)]
        return np.select(parts, [0.014, 0.007], np.nan)

    best = grasps_of(from_above(wrench, 0.1))[0]
    assert best.width_m == pytest.approx(0.022, abs=0.004)
    assert best.tip_m[0] - HERE[0] > 0.01


def test_a_tool_is_laid_in_a_bin_with_room_for_an_unseen_end():
    container = thing(2, (0.5, 0.15), (0.21, 0.28, 0.07), "bin")
    scene = with_fitted_solids(scene_of(from_above(screwdriver, 0.08), container))
    finder = PlacementFinder(scene, scene.entity(1), Destination(Relation.IN, container), GRIPPER)
    placed = next(finder.placements(grasps_of(*scene.entities)[0])).entity
    ends_m = placed.center_m[:2] + np.outer([-0.12, 0.12], placed.rotation[:2, 0])
    assert container.outline.covers(MultiPoint(ends_m))


def test_the_fingertips_do_not_reach_far_under_a_thin_tool_on_a_pile():
    def tool(x, y):
        return np.where(abs(y) < 0.005 + 0.04 * abs(x), 0.06 + 0.04 * x, np.nan)

    below = thing(2, HERE + np.array([0.07, 0]), (0.04, 0.08, 0.05))
    best = grasps_of(from_above(tool, 0.09, support_id=2), below)[0]
    assert 0.038 < best.tip_m[2] < 0.052


def test_a_bottle_is_held_by_its_body_and_not_by_its_cap():
    def bottle(x, y):
        radius_m = np.hypot(x / 1.6, y)
        body_m = np.where(radius_m < 0.03, 0.155 - 20 * radius_m**2, np.nan)
        return np.where(np.hypot(x, y) < 0.018, 0.19, body_m)

    best = grasps_of(from_above(bottle, 0.05))[0]
    assert best.width_m == pytest.approx(0.06, abs=0.004)
    assert best.tip_m[2] < 0.135


def test_the_fingers_keep_off_a_neighbour_that_touches_the_best_spot():
    neighbour = thing(2, HERE + np.array([-0.065, 0.037]), (0.03, 0.04, 0.05))
    for grasp in grasps_of(from_above(screwdriver, 0.11), neighbour):
        x, y, _ = transform_points(invert(grasp.tool_to_base), neighbour.points_m).T
        assert not ((abs(x) < 0.011) & (abs(y) < grasp.opening_m / 2 + 0.01)).any()


def test_the_fingertips_allow_for_a_low_rounded_neighbour_being_higher_than_measured():
    def rod(x, y):
        return np.where(abs(x) < 0.05, 0.006 + np.sqrt(0.006**2 - y**2), np.nan)

    block = thing(1, HERE, (0.044, 0.036, 0.032))
    neighbour = from_above(rod, 0.06, entity_id=2, at=HERE + np.array([0, 0.03]))
    assert abs(grasps_of(block)[0].tool_to_base[1, 1]) > 0.99
    assert not touches(grasps_of(block, neighbour)[0], neighbour.points_m + np.array([0, 0, 0.005]))


def test_a_ball_in_a_bowl_is_held_at_its_equator_without_touching_the_bowl():
    container = from_above(bowl, 0.08, entity_id=2, is_hollow=True)
    ball = thing(1, HERE, (0.06,) * 3, "sphere", on=container)
    best = grasps_of(ball, container)[0]
    assert best.tip_m[2] < ball.center_m[2]
    assert not touches(best, container.points_m)


def test_a_leaning_board_that_is_too_wide_is_held_across_its_thickness():
    pose = transform_from_rpy((*HERE, 0.062), (0.0, np.radians(-60), 0.0))
    board = thing(1, (0, 0), (0.13, 0.12, 0.02)).moved(transform_from_rpy((0, 0, -0.01), (0, 0, 0)))
    end_m = np.column_stack(
        [np.full(200, 0.065), np.random.default_rng(0).uniform(-1, 1, (200, 2)) * (0.06, 0.01)]
    )
    board = replace(board, points_m=np.vstack([board.points_m, end_m])).moved(pose)
    best = grasps_of(board)[0]
    assert abs(best.tool_to_base[:3, 1] @ pose[:3, 2]) > 0.99
    assert best.width_m == pytest.approx(0.02, abs=0.005)


def test_the_far_side_that_an_oblique_camera_misses_counts_as_occupied():
    ball = from_above(lambda x, y: 0.03 + np.sqrt(0.03**2 - x**2 - 0.6 * y**2), 0.04)
    seen = replace(ball, points_m=ball.points_m[ball.points_m[:, 0] > HERE[0] - 0.02])
    oblique = transform_from_rpy((1.2, -0.2, 0.7), (np.radians(-135), 0, np.pi / 2))
    scene = scene_of(seen)
    view = replace(scene.views[0], camera=replace(CAMERA, optical_to_base=oblique))
    request = grasp_request(replace(scene, views=(view,)), seen, GRIPPER)
    best = AntipodalGraspGenerator().generate(request)[0]
    assert best.tip_m[:2] == pytest.approx(HERE, abs=0.004)
    assert not touches(best, ball.points_m)


@pytest.mark.parametrize(("fraction", "tip_z_m"), [(0.3, 0.0012), (1.0, None)])
def test_a_3_mm_part_is_gripped_only_if_the_clearance_may_shrink(fraction, tip_z_m):
    washer = thing(1, HERE, (0.03, 0.03, 0.003), "cylinder")
    if tip_z_m is None:
        with pytest.raises(EdgeVlaError, match="too flat"):
            grasps_of(washer, thin_part_clearance_fraction=fraction)
    else:
        grasps = grasps_of(washer, thin_part_clearance_fraction=fraction)
        assert [each.tip_m[2] for each in grasps] == pytest.approx([tip_z_m] * len(grasps))


@pytest.fixture
def rig():
    pytest.importorskip(installed_planner())
    return Rig(**AS_IN_THE_SIMULATOR)


def error_of(rig, *arguments):
    with pytest.raises(EdgeVlaError) as caught:
        rig.run(*arguments)
    return caught.value.code


@pytest.mark.parametrize("is_tool", [False, True])
def test_a_tool_is_squeezed_harder_than_a_block_of_its_width(rig, is_tool):
    entity = from_above(screwdriver, 0.11) if is_tool else thing(1, HERE, (0.032,) * 3)
    rig.robot.object_width_m = 0.032
    assert rig.run(MotionPrimitive.PICK, scene_of(entity), PICK).arm.holding
    assert any(each is GRIPPER.squeeze_command for each in rig.robot.commands) == is_tool


def test_a_thin_rim_is_squeezed_and_may_settle_but_not_vanish(rig):
    scene = scene_of(from_above(mug, 0.08, is_hollow=True), card(2, (0.55, 0.25)))
    rig.robot.object_width_m = 0.0
    assert error_of(rig, MotionPrimitive.PICK, scene, PICK) is ErrorCode.EMPTY_GRASP
    assert not any(each is GRIPPER.squeeze_command for each in rig.robot.commands)
    rig.robot.object_width_m = 0.008
    assert rig.run(MotionPrimitive.PICK, scene, PICK).arm.holding
    assert any(each is GRIPPER.squeeze_command for each in rig.robot.commands)
    rig.robot.object_width_m = 0.0025
    assert rig.run(MotionPrimitive.HOME, scene).arm.holding
    rig.after(0.2, lambda: setattr(rig.robot, "object_width_m", 0.0))
    assert error_of(rig, MotionPrimitive.PLACE, scene, step_of()) is ErrorCode.OBJECT_DROPPED


@pytest.mark.parametrize("is_dropped", [False, True])
def test_each_retry_takes_another_grasp_wherever_the_thing_has_gone(rig, is_dropped):
    in_its_frame = []
    for at, yaw in (((0.45, -0.2), 0.0), ((0.5, -0.1), 0.6), ((0.4, -0.15), -0.3)):
        cube = thing(1, at, (0.05, 0.05, 0.05), yaw=yaw)
        rig.robot.object_width_m = 0.05 * is_dropped
        if is_dropped:
            rig.when(
                lambda: rig.arm.held and rig.state.tool_to_base[2, 3] > 0.06,
                lambda: setattr(rig.robot, "object_width_m", 0.0),
            )
        error_of(rig, MotionPrimitive.PICK, scene_of(cube), PICK)
        pose = invert(cube.entity_to_base) @ rig.runner.last_poses[0]
        assert not any(are_alike(pose, earlier) for earlier in in_its_frame)
        in_its_frame.append(pose)


def test_the_only_grasp_is_tried_again(rig, monkeypatch):
    scene = box_and_card()
    only = grasps_of(scene.entity(1))[:1]
    monkeypatch.setattr(AntipodalGraspGenerator, "generate", lambda *_: only)
    rig.robot.object_width_m = 0.0
    assert error_of(rig, MotionPrimitive.PICK, scene, PICK) is ErrorCode.EMPTY_GRASP
    rig.robot.object_width_m = 0.05
    assert rig.run(MotionPrimitive.PICK, scene, PICK).arm.holding


@pytest.mark.parametrize("robot", ["ur5", "ur5-pivot"])
def test_a_bottle_out_of_reach_from_above_is_taken_from_the_side(rig, robot):
    scene = scene_of(thing(1, (0.85, -0.1), (0.05, 0.05, 0.25), "cylinder"), card(2, (0.6, 0.25)))
    top_down = Rig(robot, grasp_generator="top_down")
    assert error_of(top_down, MotionPrimitive.PICK, scene, step_of()) is ErrorCode.OUT_OF_REACH
    rig = Rig(robot)
    primitives = (MotionPrimitive.PICK, MotionPrimitive.PLACE, MotionPrimitive.HOME)
    pick, place, home = (rig.run(each, scene, step_of(), continues=True) for each in primitives)
    placed = scene.entity(1).moved(place.reached_tool_to_base @ invert(pick.reached_tool_to_base))
    assert placed.center_m == pytest.approx((0.6, 0.25, 0.128), abs=0.004)
    assert home.arm.at_home


def test_a_can_under_a_board_is_drawn_out_without_touching_it(rig):
    can = thing(1, (0.72, -0.1), (0.05, 0.05, 0.14), "cylinder")
    rig = Rig(cell=(solid((0.2, 0.4, 0.02), (0.76, -0.1, 0.195)),))
    grasped = rig.run(MotionPrimitive.PICK, scene_of(can), PICK).reached_tool_to_base
    poses = rig.arm.kinematics.tool_pose(np.array([joints for _, joints in rig.robot.trace]))
    lifted = poses[np.abs(poses - grasped).max(axis=(1, 2)).argmin() :] @ invert(grasped)
    tops_m = lifted[:, :3] @ (*can.center_m[:2], can.top_z_m, 1)
    assert tops_m[-1, 2] > 0.2
    assert tops_m[tops_m[:, 0] > 0.66 - 0.025, 2].max() < 0.185


def test_only_the_simulators_defaults_take_the_fingertips_down_to_a_3_mm_part(rig):
    scene = scene_of(thing(1, HERE, (0.03, 0.03, 0.003), "cylinder"))
    rig.robot.object_width_m = 0.03
    assert rig.run(MotionPrimitive.PICK, scene, PICK).arm.holding
    real = Rig()
    for primitive in (MotionPrimitive.PICK, MotionPrimitive.PUSH):
        with pytest.raises(EdgeVlaError, match="too flat"):
            real.run(primitive, scene, PICK)
    assert not real.robot.commands


@pytest.mark.parametrize(("width_m", "stall_m"), [(0.006, 0.002), (0.014, 0.004)])
def test_fingers_that_stop_just_short_of_closed_have_missed_a_narrow_part(width_m, stall_m):
    pytest.importorskip(installed_planner())
    rig, scene = Rig(), scene_of(thing(1, HERE, (0.1, width_m, 0.02)))
    rig.robot.object_width_m = stall_m
    assert error_of(rig, MotionPrimitive.PICK, scene, PICK) is ErrorCode.EMPTY_GRASP
    rig.robot.object_width_m = 0.002
    assert not rig.run(MotionPrimitive.CLOSE).arm.holding


def test_a_tool_is_lifted_far_enough_to_hang_clear_of_the_table():
    pytest.importorskip(installed_planner())
    profile, scene = profile_of("ur5"), with_fitted_solids(scene_of(from_above(screwdriver, 0.11)))
    start = StartState(joints_rad=np.array(profile.home_rad), opening_m=0.085, scene=scene)
    plan = PrimitivePlanner(profile, ControlParameters(), ()).pick(start, PICK)
    assert Kinematics(profile).tool_pose(plan.lift.end_rad)[2, 3] > 0.19


def test_a_tool_that_is_held_by_one_end_is_carried_as_if_it_hung():
    scene = with_fitted_solids(scene_of(from_above(screwdriver, 0.11)))
    tool, grasp = scene.entities[0], grasps_of(from_above(screwdriver, 0.11))[0]
    at_end = replace(grasp, tool_to_base=grasp.tool_to_base.copy())
    at_end.tool_to_base[0, 3] = HERE[0] - 0.1
    sags_m = [
        max(solid.solid_to_parent[2, 3] for solid in HeldObject(tool, "it", each).sagged_solids)
        for each in (grasp, at_end)
    ]
    assert sags_m[0] < 0.07
    assert sags_m[1] > 0.19
