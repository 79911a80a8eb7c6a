"""Whole primitives, with the real planner."""

from dataclasses import replace

import pytest

from edge_vla_control.parameters import PLANNER_GROUP, installed_planner

pytest.importorskip(installed_planner())

import numpy as np
from control_rig import Rig
from control_scenes import box_and_card, card, scene_of, step_of, thing
from planner_contract import solid

from edge_vla_common.config.plugins import load_plugin
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive, MotionStage
from edge_vla_common.types.plan import Relation, Task
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.planning.planner import load_planner
from edge_vla_control.planning.planning_scene import PlanningScene
from edge_vla_control.planning.reference_cycle import reference_cycle_s

SCENE, STEP = box_and_card(), step_of()
BOX, CARD = SCENE.entities


def failure_of(rig, *arguments, **request):
    with pytest.raises(EdgeVlaError) as caught:
        rig.run(*arguments, **request)
    return caught.value


def cycle(rig, scene=SCENE, step=STEP, continues=True):
    primitives = (MotionPrimitive.PICK, MotionPrimitive.PLACE, MotionPrimitive.HOME)
    return [rig.run(primitive, scene, step, continues=continues) for primitive in primitives]


def assert_touched_nothing(rig, scene, cell=(), load=(), since=0):
    """Check the joints that the arm really went through, with the object left out."""
    planner = load_planner(rig.parameters.planner, rig.profile)
    planner.set_world(PlanningScene(cell, scene, 0.0).world(0.0, 0.05, load, without=[1]))
    assert planner.is_free(np.array([joints for _, joints in rig.robot.trace[since:]]))


def height_m(rig):
    return rig.arm.kinematics.tool_pose(rig.robot.joints)[2, 3]


@pytest.mark.parametrize("robot", ["ur5", "ur5-pivot"])
def test_a_cycle_is_planned_once_and_beats_the_reference_cycle_time(robot):
    rig = Rig(robot)
    started_s = rig.robot.time_s
    pick, place, home = cycle(rig, continues=False)
    assert (pick.arm.holding, pick.arm.held_id, pick.arm.moving) == (True, 1, False)
    assert pick.reached_tool_to_base == pytest.approx(pick.planned_tool_to_base, abs=0.003)
    assert place.reached_tool_to_base[:2, 3] == pytest.approx(CARD.center_m[:2], abs=0.003)
    assert not place.arm.holding
    assert place.arm.tool_to_base[2, 3] > BOX.top_z_m
    assert home.arm.at_home
    assert rig.planning.calls == ["pick"]
    planner = load_planner(rig.parameters.planner, rig.profile)
    reference_s = reference_cycle_s(rig.profile, planner, BOX.center_m, (0.55, 0.25, 0.03))
    assert 0.8 < (rig.robot.time_s - started_s) / reference_s < 1.0


def test_a_continued_cycle_stops_only_for_the_fingers_and_leaves_straight_up():
    plain, rig = Rig(), Rig()
    cycle(plain, continues=False)
    pick, place, home = cycle(rig)
    assert rig.planning.calls == ["pick"]
    assert rig.stages.count(MotionStage.MOVING) == 3
    assert (pick.arm.holding, place.arm.holding, home.arm.at_home) == (True, False, True)
    assert rig.robot.time_s < plain.robot.time_s - 0.1
    points = rig.arm.kinematics.tool_pose(np.array([j for _, j in rig.robot.trace]))[:, :3, 3]
    low = points[points[:, 2] < BOX.top_z_m, :2]
    offsets = [np.abs(low - spot.center_m[:2]).max(axis=1) for spot in (BOX, CARD)]
    assert np.minimum(*offsets).max() < 0.002


@pytest.mark.parametrize(
    "primitives", [(MotionPrimitive.PUT_BACK, MotionPrimitive.HOME), (MotionPrimitive.HOME,)]
)
def test_another_primitive_may_follow_a_pick_that_was_to_be_continued(primitives):
    rig = Rig()
    rig.run(MotionPrimitive.PICK, SCENE, STEP, continues=True)
    arm = [rig.run(primitive) for primitive in primitives][-1].arm
    assert arm.at_home
    assert arm.holding is (MotionPrimitive.PUT_BACK not in primitives)
    assert_touched_nothing(rig, SCENE)


def test_the_last_centimetres_of_an_approach_are_straight_down():
    rig = Rig()
    rig.run(MotionPrimitive.PICK, SCENE, STEP)
    points = rig.arm.kinematics.tool_pose(np.array([j for _, j in rig.robot.trace]))[:, :3, 3]
    assert np.abs(points[points[:, 2] < BOX.top_z_m, :2] - BOX.center_m[:2]).max() < 0.001


def test_a_dry_run_commands_nothing():
    rig = Rig()
    for primitive in (MotionPrimitive.PICK, MotionPrimitive.PLACE, MotionPrimitive.POINT):
        assert rig.run(primitive, SCENE, STEP, dry_run=True).planned_tool_to_base is not None
    rig.run(MotionPrimitive.CLOSE, dry_run=True)
    assert not rig.robot.commands


@pytest.mark.parametrize(
    ("entities", "code"),
    [
        ((thing(1, (1.1, 0.0)), CARD), ErrorCode.OUT_OF_REACH),
        ((BOX, card(2, (1.2, 0.0))), ErrorCode.OUT_OF_REACH),
        ((thing(1, (0.45, -0.2), (0.1,) * 3), CARD), ErrorCode.NOT_GRASPABLE),
        ((BOX, CARD, thing(3, (0.55, 0.25), (0.1,) * 3)), ErrorCode.NO_ROOM),
        ((BOX,), ErrorCode.ENTITY_LOST),
        ((replace(BOX, points_m=np.empty((0, 3))), CARD), ErrorCode.NO_DEPTH),
        ((replace(BOX, center_m=np.full(3, np.nan)), CARD), ErrorCode.INVALID_INPUT),
    ],
)
def test_a_step_that_cannot_be_finished_is_not_begun(entities, code):
    rig = Rig()
    assert failure_of(rig, MotionPrimitive.PICK, scene_of(*entities), STEP).code is code
    assert not rig.robot.commands


def test_a_tall_thing_in_between_is_cleared_by_the_load_too():
    rig, scene = Rig(), scene_of(BOX, CARD, thing(3, (0.52, 0.03), (0.3, 0.05, 0.2)))
    rig.run(MotionPrimitive.PICK, scene, STEP)
    picked = len(rig.robot.trace)
    rig.run(MotionPrimitive.PLACE, scene, STEP)
    assert_touched_nothing(rig, scene)
    assert_touched_nothing(
        rig, scene, load=(solid((0.069, 0.049, 0.06), (0, 0, -0.009)),), since=picked
    )


def test_a_post_of_the_cell_is_avoided_from_the_first_move():
    cell = (solid((0.04, 0.04, 1.2), (0.56, 0.05, 0.6)),)
    rig = Rig(cell=cell)
    for tip in ((0.55, 0.35, 0.2), (0.55, -0.3, 0.2)):
        rig.run(MotionPrimitive.MOVE_TO_POSE, tool_to_base=pointing_down(np.array(tip), 0.0))
    assert rig.run(MotionPrimitive.HOME).arm.at_home
    assert_touched_nothing(rig, None, cell)


def test_a_pose_inside_an_obstacle_has_no_path():
    rig, pose = Rig(), pointing_down(np.array([0.45, -0.2, -0.01]), 0.0)
    assert (
        failure_of(rig, MotionPrimitive.MOVE_TO_POSE, SCENE, tool_to_base=pose).code
        is ErrorCode.NO_PATH
    )


@pytest.mark.parametrize("seed", range(4))
def test_clutter_is_never_touched(seed):
    rng, entities = np.random.default_rng(seed), [BOX, CARD]
    while len(entities) < 14:
        size = (*np.full(2, rng.uniform(0.03, 0.06)), rng.uniform(0.02, 0.12))
        at, shape = rng.uniform((0.3, -0.36), (0.7, 0.36)), rng.choice(["box", "cylinder"])
        new = thing(len(entities) + 1, at, size, shape, rng.uniform(0, 3))
        if all(new.outline.distance(e.outline) > (0.04 if e is BOX else 0.001) for e in entities):
            entities.append(new)
    rig, scene = Rig(), scene_of(*entities)
    assert cycle(rig, scene)[-1].arm.at_home
    assert_touched_nothing(rig, scene)


def test_a_thing_goes_into_a_bin_and_out_again():
    container = thing(2, (0.55, 0.2), (0.18, 0.18, 0.08), "bin")
    rig, scene = Rig(), scene_of(BOX, container)
    cycle(rig, scene, step_of(relation=Relation.IN))
    scene = scene_of(thing(1, (0.55, 0.2), on=container), container, card(3, (0.4, -0.2)))
    cycle(rig, scene, step_of(target_id=3))
    assert_touched_nothing(rig, scene)


@pytest.mark.parametrize("fault", ["partial", "swinging"])
def test_a_line_that_is_not_whole_and_straight_is_never_run(monkeypatch, fault):
    planner = load_plugin(PLANNER_GROUP, installed_planner())
    honest = planner.straight_path

    def faulty(self, start, goal):
        path = honest(self, start, goal)
        if fault == "partial":
            return path[: max(int(0.4 * len(path)), 2)]
        path[len(path) // 2, -1] += 3.0
        return path

    monkeypatch.setattr(planner, "straight_path", faulty)
    rig = Rig()
    failure_of(rig, MotionPrimitive.PICK, SCENE, STEP)
    assert not rig.robot.commands


@pytest.mark.parametrize("width_m", [0.0, 0.015, 0.074])
def test_a_miss_leaves_the_hand_open_and_clear_and_a_retry_works(width_m):
    rig = Rig()
    rig.robot.object_width_m = width_m
    assert failure_of(rig, MotionPrimitive.PICK, SCENE, STEP).code is ErrorCode.EMPTY_GRASP
    assert not rig.state.holding
    assert rig.state.gripper_width_m > 0.07
    assert height_m(rig) > BOX.top_z_m
    rig.robot.object_width_m = 0.05
    assert (
        rig.run(MotionPrimitive.PICK, scene_of(thing(1, (0.5, -0.2)), CARD), STEP).arm.held_id == 1
    )


@pytest.mark.parametrize(
    ("above_top_m", "fingers_give", "code"),
    [
        (0.003, False, ErrorCode.EMPTY_GRASP),
        (0.003, True, ErrorCode.EMPTY_GRASP),
        (-0.02, True, ErrorCode.EMPTY_GRASP),
        (0.03, False, ErrorCode.TRACKING_ERROR),
    ],
)
def test_only_being_stopped_by_the_object_is_a_miss(above_top_m, fingers_give, code):
    rig = Rig()

    def land():
        rig.robot.blocked = True
        rig.robot.wanted_opening_m -= 0.005 * fingers_give

    rig.when(lambda: height_m(rig) < BOX.top_z_m + above_top_m, land)
    assert failure_of(rig, MotionPrimitive.PICK, SCENE, STEP).code is code
    rig.robot.blocked = False
    assert rig.run(MotionPrimitive.HOME, SCENE).arm.at_home


def test_a_slip_halts_the_carry_and_is_forgotten_by_the_planner():
    rig = Rig()
    rig.run(MotionPrimitive.PICK, SCENE, STEP)
    loaded = len(rig.state.body_spheres_m)
    rig.after(0.3, lambda: setattr(rig.robot, "object_width_m", 0.0))
    assert failure_of(rig, MotionPrimitive.PLACE, SCENE, STEP).code is ErrorCode.OBJECT_DROPPED
    assert (rig.state.holding, rig.state.held_id) == (False, 0)
    assert len(rig.state.body_spheres_m) < loaded
    assert failure_of(rig, MotionPrimitive.PLACE, SCENE, STEP).code is ErrorCode.HAND_EMPTY
    assert rig.run(MotionPrimitive.HOME).arm.at_home


def test_closing_far_from_anything_holds_nothing():
    rig = Rig()
    rig.robot.object_width_m = 0.0
    assert not rig.run(MotionPrimitive.CLOSE, SCENE).arm.holding


def test_a_full_hand_picks_nothing_keeps_its_load_at_home_and_can_put_it_back():
    rig = Rig()
    pick = rig.run(MotionPrimitive.PICK, SCENE, step_of(task=Task.PICK))
    assert pick.arm.tool_to_base[2, 3] - pick.planned_tool_to_base[2, 3] > 0.075
    assert failure_of(rig, MotionPrimitive.PICK, SCENE, STEP).code is ErrorCode.HAND_FULL
    assert rig.run(MotionPrimitive.HOME).arm.held_id == 1
    back = rig.run(MotionPrimitive.PUT_BACK, scene_of(CARD, stamp_s=2.0))
    assert back.reached_tool_to_base == pytest.approx(pick.planned_tool_to_base, abs=0.004)
    assert not back.arm.holding


def test_putting_back_finds_other_room_if_the_place_is_taken():
    rig, intruder = Rig(), thing(3, (0.45, -0.2))
    rig.run(MotionPrimitive.PICK, SCENE, STEP)
    rig.run(MotionPrimitive.HOME)
    pose = rig.run(
        MotionPrimitive.PUT_BACK, scene_of(CARD, intruder, stamp_s=2.0)
    ).reached_tool_to_base
    assert 0.05 < np.linalg.norm(pose[:2, 3] - (0.45, -0.2)) < 0.13


@pytest.mark.parametrize("stop_s", [0.6, 1.15, 1.45, 1.65, 2.3, 2.7, 3.02, 3.15])
def test_home_works_from_wherever_a_stop_left_the_arm(stop_s):
    neighbours = thing(3, (0.45, -0.11), (0.05, 0.05, 0.09)), thing(4, (0.55, 0.34))
    rig, scene = Rig(), scene_of(BOX, CARD, *neighbours)
    rig.after(stop_s, rig.stop)
    with pytest.raises(EdgeVlaError, match="Cancelled"):
        cycle(rig, scene)
    rig.wait(0.5)
    gripping = rig.robot.wanted_opening_m == 0
    assert (rig.state.holding, rig.state.held_id) == (gripping, int(gripping))
    arm = rig.run(MotionPrimitive.HOME).arm
    assert (arm.at_home, arm.holding) == (True, gripping)
    assert_touched_nothing(rig, scene)


def test_a_stop_as_the_fingers_close_reports_the_grip():
    rig = Rig()
    rig.when(lambda: rig.robot.wanted_opening_m == 0, rig.stop)
    assert failure_of(rig, MotionPrimitive.PICK, SCENE, STEP).code is ErrorCode.CANCELLED
    assert (rig.state.held_id, height_m(rig) < 0.03) == (1, True)
    assert not rig.run(MotionPrimitive.OPEN).arm.holding


def restarted_at_the_grasp(opening_m, cell=()):
    before, rig = Rig(), Rig(cell=cell)
    before.when(lambda: before.robot.wanted_opening_m == 0, before.stop)
    failure_of(before, MotionPrimitive.PICK, SCENE, STEP)
    rig.robot.joints, rig.robot.trace = before.robot.joints, []
    rig.robot.opening_m = rig.robot.wanted_opening_m = opening_m
    rig.wait(0.1)
    return rig


def test_a_restarted_node_keeps_the_grip_and_rises_before_it_goes_home():
    rig = restarted_at_the_grasp(0.05)
    assert (rig.state.holding, rig.state.held_id, rig.robot.commands) == (True, 0, [])
    assert rig.run(MotionPrimitive.HOME).arm.holding
    points = rig.arm.kinematics.tool_pose(np.array([j for _, j in rig.robot.trace]))[:, :3, 3]
    assert np.abs(points[points[:, 2] < 0.19, :2] - BOX.center_m[:2]).max() < 0.002


def test_home_leaves_slight_contact_with_a_thing_or_a_wall():
    touching = scene_of(thing(3, (0.52, -0.2)))
    assert restarted_at_the_grasp(0.085).run(MotionPrimitive.HOME, touching).arm.at_home
    wall = solid((0.1, 0.1, 0.2), (0.45 + 0.06 + 0.048, -0.2, 0.1))
    assert restarted_at_the_grasp(0.085, (wall,)).run(MotionPrimitive.HOME).arm.at_home


def test_pointing_hovers_over_the_thing():
    pose = Rig().run(MotionPrimitive.POINT, SCENE, step_of(task=Task.POINT)).arm.tool_to_base
    assert pose[:3, 3] == pytest.approx((0.45, -0.2, 0.09), abs=0.003)


def test_slow_fingers_open_before_the_arm_sets_off():
    rig = Rig(gripper={"speed_m_s": 0.005})
    rig.run(MotionPrimitive.PICK, SCENE, STEP)
    assert rig.stages[:3] == [MotionStage.PLANNING, MotionStage.GRIPPING, MotionStage.MOVING]


def test_fingers_that_do_not_open_halt_the_approach():
    rig = Rig()
    rig.robot.opening_m = 0.0
    rig.on_step = lambda: setattr(rig.robot, "wanted_opening_m", 0.0)
    rig.wait(0.05)
    assert failure_of(rig, MotionPrimitive.PICK, SCENE, STEP).code is ErrorCode.DRIVER_FAILED
    assert height_m(rig) > BOX.top_z_m


def test_what_may_be_a_row_of_cubes_is_lifted_by_one_end_until_it_is_above_the_rest():
    rig, row = Rig(), thing(1, (0.45, -0.2), (0.12, 0.04, 0.04))
    pick = rig.run(
        MotionPrimitive.PICK, scene_of(row, CARD), replace(STEP, batch=1), continues=True
    )
    grasp = pick.planned_tool_to_base
    assert np.abs(grasp[:2, 3] - row.center_m[:2]) == pytest.approx((0.04, 0), abs=0.002)
    assert abs(grasp[1, 1]) > 0.99  # The fingers close across the row.
    assert height_m(rig) - grasp[2, 3] > row.height_m + 0.01


def test_a_lid_that_proves_thinner_than_the_grasp_is_deep_is_set_down():
    rig, step = Rig(), replace(STEP, batch=1)
    column, hidden = (
        thing(1, (0.45, -0.2), (0.05, 0.05, 0.08)),
        thing(3, (0.45, -0.2), (0.04, 0.04, 0.066)),
    )
    rig.run(MotionPrimitive.PICK, scene_of(column, CARD), step)
    place = rig.run(MotionPrimitive.PLACE, scene_of(column, CARD, hidden, stamp_s=2.0), step)
    assert 0.004 <= place.planned_tool_to_base[2, 3] < 0.01
