from dataclasses import replace

import pytest

from edge_vla_control.parameters import installed_planner

pytest.importorskip(installed_planner())

import numpy as np
from control_rig import AS_IN_THE_SIMULATOR, STEP_S, Rig
from control_scenes import arc, card, scene_of, step_of, thing
from rule_checks import KINEMATICS, cites, write_rules, zone
from shapely.geometry import LineString, box

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis import areas
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation, Task
from edge_vla_common.types.scene import SupportSurface
from edge_vla_control.planning.push_planner import SPEED_M_S

AT = (0.5, -0.1)
WIDE = thing(1, AT, (0.12, 0.12, 0.04))


@pytest.fixture(scope="module")
def rig():
    return Rig(**AS_IN_THE_SIMULATOR)


def by(x_m, y_m):
    goal_m = np.add(AT, (x_m, y_m))
    area = areas.area_of(areas.around(goal_m), [goal_m])
    return replace(step_of(relation=Relation.DIRECTION, target_id=0), area=area, push=True)


def push(rig, scene, step):
    """Run one push and go home. Return the tool's positions during the stroke, and the scene."""
    stroke = []

    def note():
        if rig.arm.pushed:
            stroke.append(KINEMATICS.tool_pose(rig.robot.joints)[:3, 3])
            if len(stroke) == 1:
                assert (rig.state.pushed_id, rig.state.held_id, rig.state.holding) == (1, 0, False)

    rig.on_step = note
    rig.run(MotionPrimitive.PUSH, scene, step)
    after = rig.arm.memory.scene
    rig.run(MotionPrimitive.HOME)
    return np.array(stroke), after


def refusal(rig, scene, step):
    rig.robot.commands.clear()
    with pytest.raises(EdgeVlaError) as error:
        rig.run(MotionPrimitive.PUSH, scene, step)
    assert not rig.robot.commands
    return error.value


@pytest.mark.parametrize(
    ("size", "shape"),
    [((0.12, 0.12, 0.04), "box"), ((0.03, 0.03, 0.003), "cylinder"), ((0.1, 0.1, 0.16), "box")],
    ids=["wide", "thin", "taller than the fingers"],
)
def test_a_stroke_is_low_slow_and_through_the_centre(rig, size, shape):
    stroke_m, after = push(rig, scene_of(thing(1, AT, size, shape)), by(0.0, 0.08))
    assert np.abs(stroke_m[:, 0] - AT[0]).max() < 0.002
    assert 0.001 < stroke_m[:, 2].min() <= stroke_m[:, 2].max() < min(size[2], 0.015)
    # The fingers' leading edge is at most 11 mm ahead of the tool point.
    assert 0.006 < AT[1] + 0.08 - size[1] / 2 - stroke_m[-1, 1] < 0.013
    assert np.linalg.norm(np.diff(stroke_m, axis=0), axis=1).max() / STEP_S < 1.05 * SPEED_M_S
    assert after.entity(1).center_m[:2] == pytest.approx((0.5, -0.02), abs=0.001)


def test_a_push_goes_round_an_obstacle_in_two_legs(rig):
    post, step = thing(2, (0.55, 0.0), (0.03, 0.03, 0.05)), by(0.1, 0.2)
    scene = scene_of(thing(1, AT), post)
    for _ in range(2):
        start = scene.entity(1)
        _, scene = push(rig, scene, step)
        assert (
            start.outline.union(scene.entity(1).outline).convex_hull.distance(post.outline) > 0.003
        )
    assert scene.entity(1).center_m[:2] == pytest.approx((0.6, 0.1), abs=0.004)


def test_the_fingers_reach_into_the_bend_of_a_concave_thing(rig):
    banana = arc(1, (0.42, -0.1))
    area = areas.area_of(areas.around(goal_m := np.add(banana.center_m[:2], (0.05, 0))), [goal_m])
    stroke_m, _ = push(rig, scene_of(banana), replace(by(0, 0), area=area))
    assert banana.outline.intersects(LineString(stroke_m[: len(stroke_m) // 3, :2]))


def test_a_thing_is_pushed_beside_a_target_or_onto_a_card(rig):
    _, after = push(rig, scene_of(WIDE, thing(2, (0.5, 0.15))), step_of(relation=Relation.NEAR))
    assert 0.005 < after.entity(1).outline.distance(after.entity(2).outline) < 0.02
    _, after = push(rig, scene_of(WIDE, card(2, (0.5, 0.15))), step_of())
    assert after.entity(1).center_m[:2] == pytest.approx((0.5, 0.15), abs=0.01)


def test_a_hemmed_in_thing_is_pushed_to_where_it_can_be_grasped(rig):
    bar, pick = thing(1, AT, (0.1, 0.04, 0.03)), step_of(task=Task.PICK)
    scene = scene_of(bar, thing(2, (0.5, -0.058), (0.1, 0.04, 0.05)))
    with pytest.raises(EdgeVlaError, match="no room"):
        rig.run(MotionPrimitive.PICK, scene, pick, dry_run=True)
    _, after = push(rig, scene, pick)
    rig.run(MotionPrimitive.PICK, after, pick, dry_run=True)
    assert "anywhere else" in refusal(rig, scene_of(WIDE), pick).message


@pytest.mark.parametrize(
    ("scene", "step", "words"),
    [
        (scene_of(thing(1, AT, (0.06,) * 3, "sphere")), by(0, 0.05), "roll"),
        (scene_of(thing(1, AT, (0.02, 0.02, 0.15))), by(0, 0.05), "topple"),
        (scene_of(card(1, AT)), by(0, 0.05), "too flat"),
        (scene_of(WIDE, thing(2, (0.5, 0.05))), by(0, 0.15), "no room"),
        (scene_of(WIDE, thing(2, (0.5, 0.02), (0.6, 0.03, 0.05))), by(0, 0.25), "no free way"),
        (scene_of(WIDE, thing(2, (0.5, 0.15), (0.18, 0.18, 0.05), "bin")), step_of(), "into"),
        (scene_of(WIDE), replace(by(0, 0.05), turn_rad=1.0), "turn"),
        (
            replace(
                scene_of(WIDE),
                surfaces=(
                    SupportSurface(z_m=0.0, outline_m=np.array([(0, -1), (1, -1), (1, 0), (0, 0)])),
                ),
            ),
            by(0, 0.06),
            "no room",
        ),
    ],
    ids=["ball", "pen", "card", "taken", "wall", "bin", "turn", "edge"],
)
def test_a_push_that_cannot_work_is_refused_before_any_motion(rig, scene, step, words):
    assert words in refusal(rig, scene, step).message


def test_the_pushed_thing_keeps_out_of_a_zone_that_the_fingers_would_miss(tmp_path):
    corner = zone((0.545, -0.02, 0.0), (0.6, 0.0, 0.02))
    rig = Rig(rules=write_rules(tmp_path, keep_out={"zone": corner}))
    error = refusal(rig, scene_of(WIDE), by(0, 0.06))
    assert error.code is ErrorCode.RULE_VIOLATED
    assert cites(error.message, "keep_out")


def test_a_protected_thing_is_not_pushed(tmp_path):
    rig = Rig(rules=write_rules(tmp_path, never_move={"thing": "the vase"}))
    scene = replace(scene_of(WIDE), recognitions={"the vase": (1,)})
    assert cites(refusal(rig, scene, by(0, 0.06)).message, "never_move")


def test_a_stop_ends_a_stroke_and_the_arm_can_leave():
    rig, scene = Rig(), scene_of(WIDE)
    rig.when(lambda: rig.arm.pushed, lambda: rig.after(0.6, rig.stop))
    with pytest.raises(EdgeVlaError) as error:
        rig.run(MotionPrimitive.PUSH, scene, by(0, 0.15))
    assert (error.value.code, rig.state.pushed_id) == (ErrorCode.CANCELLED, 0)
    assert rig.state.tool_to_base[1, 3] < -0.12
    near_side_m = rig.arm.memory.scene.entity(1).outline.bounds[1]
    assert 0.006 < near_side_m - rig.state.tool_to_base[1, 3] < 0.013
    assert near_side_m > WIDE.outline.bounds[1] + 0.01
    assert rig.run(MotionPrimitive.HOME, scene).arm.at_home
    assert rig.arm.memory.scene.entity(1).outline.bounds[1] == near_side_m


@pytest.mark.parametrize(
    ("card_at", "step"), [(AT, by(0, 0.1)), ((0.5, 0.15), step_of())], ids=["off", "onto"]
)
def test_a_thing_does_not_slide_on_a_card_that_must_not_move(rig, tmp_path, card_at, step):
    scene = scene_of(thing(1, AT), card(2, card_at))
    rig.run(MotionPrimitive.PUSH, scene, step, dry_run=True)
    assert refusal(rig, scene, replace(step, protected_ids=(2,))).code is ErrorCode.PROHIBITED
    ruled = Rig(rules=write_rules(tmp_path, never_move={"thing": "the card"}))
    error = refusal(ruled, replace(scene, recognitions={"the card": (2,)}), step)
    assert (cites(error.message, "never_move"), "drag" in error.message) == (True, True)


def test_a_thing_is_pushed_clear_only_if_its_step_can_then_be_finished(rig):
    wedged = thing(1, AT, (0.1, 0.04, 0.03)), thing(3, (0.5, -0.058), (0.1, 0.04, 0.05))
    step = replace(step_of(), task=Task.PICK, push=True)
    rig.run(MotionPrimitive.PUSH, scene_of(*wedged, card(2, (0.5, 0.25))), step, dry_run=True)
    assert refusal(rig, scene_of(*wedged, card(2, (1.5, 0.25))), step).code is ErrorCode.NO_ROOM


def test_no_leg_enters_a_place_that_is_ruled_out(rig):
    ruled_out = box(0.54, -0.13, 0.7, 0.02)  # Across the straight way, and on one detour's corner.
    step = replace(by(0.1, 0.2), avoid_m=(tuple(ruled_out.exterior.coords),))
    scene = scene_of(thing(1, AT))
    for _ in range(2):
        start = scene.entity(1)
        _, scene = push(rig, scene, step)
        assert not start.outline.union(scene.entity(1).outline).convex_hull.intersects(ruled_out)
    assert scene.entity(1).center_m[:2] == pytest.approx((0.6, 0.1), abs=0.004)
