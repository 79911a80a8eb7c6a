"""Grasps from any side, curved objects, several surfaces and given collision solids."""

from dataclasses import replace

import pytest

from edge_vla_control.parameters import installed_planner

pytest.importorskip(installed_planner())

import numpy as np
from control_rig import Rig
from control_scenes import WALL_M, arc, card, on_surface, scene_of, step_of, thing
from planner_contract import solid
from scipy.spatial.transform import Rotation
from shapely.geometry import box

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import invert, make_transform
from edge_vla_common.types.grasp import Grasp
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation, Task
from edge_vla_common.types.scene import SupportSurface
from edge_vla_control.grasping.antipodal import AntipodalGraspGenerator
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.planning.planner import CollisionWorld, load_planner
from edge_vla_control.planning.plans import StartState
from edge_vla_control.planning.primitive_planner import PrimitivePlanner
from edge_vla_control.safety.guard import Guard

BOTTLE = thing(1, (0.6, -0.2), (0.05, 0.05, 0.18), "cylinder")
CARD = card(2, (0.6, 0.2))


def tilted(tilt_deg, turn_deg=0):
    """A grasp of the bottle whose approach leans from straight down towards +x."""
    rotation = Rotation.from_euler("zy", (turn_deg, 180 - tilt_deg), degrees=True).as_matrix()
    pose = make_transform(rotation, (0.61, -0.2, 0.14))
    return Grasp(tool_to_base=pose, approach=rotation[:, 2], width_m=0.05, opening_m=0.07, score=0)


def propose(monkeypatch, *grasps):
    monkeypatch.setattr(AntipodalGraspGenerator, "generate", lambda *_: grasps)


def joints_of(rig, since=0):
    return np.array([joints for _, joints in rig.robot.trace[since:]])


def assert_moves_along(rig, since, pose):
    """Within 4 cm of a pose, the tool stays on that pose's z axis and does not turn."""
    local = invert(pose) @ rig.arm.kinematics.tool_pose(joints_of(rig, since))
    near = local[np.linalg.norm(local[:, :3, 3], axis=1) < 0.04]
    assert near[:, 2, 3].min() < -0.03
    assert np.abs(near[:, :2, 3]).max() < 0.002
    assert np.abs(near[:, :3, :3] - np.eye(3)).max() < 0.02


def assert_avoided(rig, *obstacles):
    planner = load_planner(rig.parameters.planner, rig.profile)
    planner.set_world(CollisionWorld(obstacles=obstacles, opening_m=0.07))
    assert planner.is_free(joints_of(rig))


def move(rig, scene, step):
    """Pick, place and go home. Return the object as the arm's real poses have left it."""
    primitives = (MotionPrimitive.PICK, MotionPrimitive.PLACE, MotionPrimitive.HOME)
    pick, place, home = (rig.run(each, scene, step, continues=True) for each in primitives)
    assert home.arm.at_home
    return scene.entity(1).moved(place.reached_tool_to_base @ invert(pick.reached_tool_to_base))


@pytest.mark.parametrize("continues", [False, True])
@pytest.mark.parametrize("tilt_deg", [40, 90])
def test_a_tilted_grasp_is_approached_and_left_along_its_axis(monkeypatch, tilt_deg, continues):
    propose(monkeypatch, tilted(tilt_deg), tilted(tilt_deg, 180))
    rig, scene, marks = Rig(), scene_of(BOTTLE, CARD), []
    rig.when(lambda: rig.robot.wanted_opening_m == 0, lambda: marks.append(list(rig.robot.trace)))
    grasped = rig.run(
        MotionPrimitive.PICK, scene, step_of(), continues=continues
    ).reached_tool_to_base
    assert grasped[2, 2] == pytest.approx(-np.cos(np.radians(tilt_deg)), abs=0.01)
    rig.when(lambda: rig.robot.wanted_opening_m > 0, lambda: marks.append(len(rig.robot.trace)))
    released = rig.run(
        MotionPrimitive.PLACE, scene, step_of(), continues=continues
    ).reached_tool_to_base
    assert rig.run(MotionPrimitive.HOME, scene).arm.at_home

    placed = BOTTLE.moved(released @ invert(grasped))
    assert placed.center_m == pytest.approx((0.6, 0.2, 0.093), abs=0.004)
    assert placed.rotation[2, 2] == pytest.approx(1, abs=1e-3)
    assert_avoided(rig, solid((4, 4, 0.1), (0, 0, -0.05)))
    assert_moves_along(rig, marks[1], released)
    rig.robot.trace = marks[0]
    assert_moves_along(rig, 0, grasped)


def tipping_deg(rig, grasped):
    """The furthest that the object grasped at a pose has been tipped since the trace began."""
    upright = (rig.arm.kinematics.tool_pose(joints_of(rig)) @ invert(grasped))[:, 2, 2]
    return np.degrees(np.arccos(min(upright.min(), 1)))


@pytest.mark.parametrize("tilt_deg", [40, 90])
def test_home_and_point_keep_the_tilt_of_an_object_held_from_the_side(monkeypatch, tilt_deg):
    propose(monkeypatch, tilted(tilt_deg), tilted(tilt_deg, 180))
    rig, scene = Rig(), scene_of(BOTTLE, CARD)
    home_m = rig.state.tool_to_base[:3, 3]
    grasped = rig.run(MotionPrimitive.PICK, scene, step_of(task=Task.PICK)).reached_tool_to_base
    rig.robot.trace = rig.robot.trace[-1:]

    for _ in range(2):
        arm = rig.run(MotionPrimitive.HOME, scene).arm
        assert (arm.at_home, arm.holding) == (True, True)
        assert arm.tool_to_base[:3, 3] == pytest.approx(home_m, abs=0.004)
    arm = rig.run(MotionPrimitive.POINT, scene, step_of(2, task=Task.POINT)).arm
    assert not arm.at_home
    assert arm.tool_to_base[:2, 3] == pytest.approx(CARD.center_m[:2], abs=0.004)
    assert 0.025 < BOTTLE.moved(arm.tool_to_base @ invert(grasped)).bottom_z_m < 0.11
    assert tipping_deg(rig, grasped) < 3

    rig.run(MotionPrimitive.HOME, scene)
    assert not rig.run(MotionPrimitive.OPEN).arm.at_home
    assert rig.run(MotionPrimitive.HOME, scene).arm.at_home
    assert rig.robot.joints == pytest.approx(rig.profile.home_rad, abs=0.005)


def test_a_side_held_object_can_be_placed_from_home(monkeypatch):
    propose(monkeypatch, tilted(90), tilted(90, 180))
    rig, scene = Rig(), scene_of(BOTTLE, CARD)
    grasped = rig.run(MotionPrimitive.PICK, scene, step_of(task=Task.PICK)).reached_tool_to_base
    rig.robot.trace = rig.robot.trace[-1:]
    rig.run(MotionPrimitive.HOME, scene)
    released = rig.run(MotionPrimitive.PLACE, scene, step_of()).reached_tool_to_base
    placed = BOTTLE.moved(released @ invert(grasped))
    assert placed.center_m == pytest.approx((0.6, 0.2, 0.093), abs=0.004)
    assert tipping_deg(rig, grasped) < 10


def test_a_missed_side_grasp_backs_out_along_its_axis(monkeypatch):
    propose(monkeypatch, tilted(90))
    rig = Rig()
    rig.robot.object_width_m = 0.0
    with pytest.raises(EdgeVlaError, match="missed"):
        rig.run(MotionPrimitive.PICK, scene_of(BOTTLE, CARD), step_of())
    assert_moves_along(rig, 0, tilted(90).tool_to_base)
    assert rig.state.tool_to_base[0, 3] < 0.575


@pytest.mark.parametrize(
    "fault",
    [
        {"approach": np.zeros(3)},
        {"opening_m": 0.2},
        {"score": np.nan},
        {"tool_to_base": np.diag([1.0, 1.0, -1.0, 1.0])},
    ],
)
def test_an_invalid_grasp_moves_nothing(monkeypatch, fault):
    propose(monkeypatch, replace(tilted(40), **fault))
    rig = Rig()
    with pytest.raises(EdgeVlaError, match="AntipodalGraspGenerator returned an invalid grasp"):
        rig.run(MotionPrimitive.PICK, scene_of(BOTTLE, CARD), step_of())
    assert not rig.robot.commands


@pytest.mark.parametrize("yaw", [0.0, 0.9, 2.0])
def test_a_banana_is_turned_to_fit_inside_a_bin(yaw):
    banana, container = (
        arc(1, (0.45, -0.2), yaw=yaw),
        thing(2, (0.55, 0.2), (0.25, 0.15, 0.06), "bin"),
    )
    rig = Rig()
    rig.robot.object_width_m = 0.036
    placed = move(rig, scene_of(banana, container), step_of(relation=Relation.IN))
    assert container.outline.buffer(-WALL_M).contains(placed.outline)
    assert placed.bottom_z_m == pytest.approx(WALL_M + 0.002, abs=0.003)


@pytest.mark.parametrize("yaw", [0.0, 2.0])
@pytest.mark.slow
def test_a_banana_longer_than_a_bin_goes_in_diagonally_but_not_through_an_obstacle(yaw):
    banana, step = arc(1, (0.45, -0.2), yaw=yaw), step_of(relation=Relation.IN)
    container = thing(2, (0.55, 0.2), (0.18, 0.18, 0.06), "bin", yaw=0.3)
    assert banana.size_m.max() > 0.18
    rig, scene = Rig(), scene_of(banana, container)
    rig.robot.object_width_m = 0.036
    placed = move(rig, scene, step)
    assert container.outline.buffer(-WALL_M - 0.003).contains(placed.outline)
    # Only its true shape can pass these ledges, and nothing passes a lid.
    ledges = tuple(solid((0.3, 0.04, 0.01), (0.55, y, 0.03)) for y in (0.12, 0.28))
    rig = Rig(cell=ledges)
    rig.robot.object_width_m = 0.036
    _, y_m, z_m = move(rig, scene, step).points_m.T
    assert z_m[np.abs(y_m - 0.2) > 0.06].min(initial=1.0) > 0.035 + 0.018
    lid = solid((0.3, 0.3, 0.01), (0.55, 0.2, 0.055))
    with pytest.raises(EdgeVlaError, match="no room"):
        Rig(cell=(lid,)).run(MotionPrimitive.PICK, scene, step, dry_run=True)


def test_a_tall_bottle_is_kept_clear_of_a_bins_walls():
    bottle = thing(1, (0.45, -0.2), (0.05, 0.09, 0.19))
    container = thing(2, (0.55, 0.2), (0.24, 0.24, 0.06), "bin")
    placed = move(Rig(), scene_of(bottle, container), step_of(relation=Relation.IN))
    assert container.outline.buffer(-WALL_M - 0.026).contains(placed.outline)


def surface(name, z_m):
    corners_m = np.array(box(0.35, -0.35, 0.65, -0.05).exterior.coords)[:-1]
    return SupportSurface(name=name, z_m=z_m, outline_m=corners_m)


@pytest.mark.parametrize("z_m", [0.15, -0.08], ids=["a shelf", "a tote below the table"])
def test_things_move_between_the_table_and_a_second_surface(z_m):
    second, workspace = surface("second", z_m), {"min_m": (-1.5, -1.5, -0.2)}
    under_it = solid((0.3, 0.3, 0.15), (0.5, -0.2, z_m - 0.075))

    rig = Rig(workspace=workspace)
    scene = scene_of(on_surface(thing(1, (0.5, -0.2)), second), CARD, surfaces=[second])
    assert move(rig, scene, step_of()).center_m == pytest.approx((0.6, 0.2, 0.033), abs=0.004)
    assert_avoided(rig, under_it, solid((1, 0.5, 0.1), (0.7, 0.2, -0.05)))

    rig, target = Rig(workspace=workspace), on_surface(thing(2, (0.5, -0.2)), second)
    scene = scene_of(thing(1, (0.55, 0.2)), target, surfaces=[second])
    placed = move(rig, scene, step_of(relation=Relation.NEAR))
    assert placed.bottom_z_m == pytest.approx(z_m + 0.002, abs=0.003)
    assert all(second.covers(corner) for corner in placed.footprint_m)
    assert_avoided(rig, under_it)


def is_reachable(scene, tip_m):
    pose = pointing_down(np.array(tip_m), 0.0)
    try:
        Rig().run(MotionPrimitive.MOVE_TO_POSE, scene, tool_to_base=pose, dry_run=True)
    except EdgeVlaError as error:
        return {ErrorCode.NO_PATH: False}[error.code]
    return True


def test_an_empty_shelf_is_an_obstacle():
    assert is_reachable(scene_of(), (0.5, -0.2, 0.1))
    assert not is_reachable(scene_of(surfaces=[surface("shelf", 0.15)]), (0.5, -0.2, 0.1))


def test_collision_solids_replace_an_entitys_box():
    rack = thing(1, (0.5, 0.0), (0.1, 0.4, 0.15), yaw=np.pi)
    post = solid((0.1, 0.04, 0.15), (0, 0.18, 0))
    scene = scene_of(replace(rack, collision_solids=(post,)))
    assert not is_reachable(scene_of(rack), (0.5, 0.18, 0.1))
    assert is_reachable(scene, (0.5, 0.18, 0.1))
    assert not is_reachable(scene, (0.5, -0.18, 0.1))


@pytest.mark.parametrize(
    "scene",
    [
        scene_of(surfaces=[SupportSurface(name="shelf", z_m=0.1, outline_m=np.ones((3, 2)))]),
        scene_of(surfaces=[surface("shelf", 150.0)]),
        scene_of(replace(BOTTLE, collision_solids=(solid((0.1, np.nan, 0.1), (0, 0, 0)),))),
    ],
)
def test_unusable_geometry_is_refused(scene):
    with pytest.raises(EdgeVlaError, match="usable") as caught:
        Rig().run(MotionPrimitive.HOME, scene)
    assert caught.value.code is ErrorCode.INVALID_INPUT


def on_table_at(z_m, *entities):
    table = SupportSurface(z_m=z_m)
    return replace(scene_of(*(on_surface(each, table) for each in entities)), surfaces=(table,))


@pytest.mark.parametrize("z_m", [0.025, 0.06, 0.2])
def test_a_bare_table_is_an_obstacle_at_the_height_where_it_was_seen(z_m):
    assert is_reachable(on_table_at(z_m), (0.5, -0.2, z_m + 0.03))
    assert not is_reachable(on_table_at(z_m), (0.5, -0.2, z_m - 0.005))


@pytest.mark.parametrize("is_seen", [True, False], ids=["seen before", "parameter"])
def test_a_move_without_a_scene_avoids_a_raised_table(is_seen):
    rig = Rig(table_z_m=0.0 if is_seen else 0.06)
    if is_seen:
        rig.run(MotionPrimitive.HOME, on_table_at(0.06))
    low, high = (pointing_down(np.array((0.5, -0.2, z_m)), 0.0) for z_m in (0.04, 0.09))
    with pytest.raises(EdgeVlaError) as caught:
        rig.run(MotionPrimitive.MOVE_TO_POSE, None, tool_to_base=low)
    assert caught.value.code is ErrorCode.NO_PATH
    rig.run(MotionPrimitive.MOVE_TO_POSE, None, tool_to_base=high)


@pytest.mark.parametrize("z_m", [0.02, 0.06])
def test_a_thing_is_moved_on_a_raised_table(z_m):
    placed = move(Rig(), on_table_at(z_m, thing(1, (0.5, -0.2)), CARD), step_of())
    assert placed.bottom_z_m == pytest.approx(z_m + 0.003, abs=0.003)


def test_the_guard_refuses_a_path_into_the_table_that_was_seen():
    rig = Rig()
    planner = PrimitivePlanner(rig.profile, rig.parameters, ())
    start = StartState(joints_rad=np.array(rig.profile.home_rad), opening_m=0.08, scene=None)
    path = planner.move_to_pose(start, pointing_down(np.array((0.5, 0, 0.04)), 0.0)).trajectory
    guard = Guard(rig.profile, rig.parameters)
    guard.check(path, path.start_rad)
    guard.rule_checker.set_scene(on_table_at(0.06))
    with pytest.raises(EdgeVlaError, match="into the table"):
        guard.check(path, path.start_rad)
