from dataclasses import replace

import numpy as np
import pytest

from edge_vla_control.parameters import installed_planner

pytest.importorskip(installed_planner())

from control_rig import Rig
from control_scenes import box_and_card, card, scene_of, step_of, thing
from rule_checks import cites, enters, speeds_of, write_rules, zone
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import make_transform, transform_points
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation, Task
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.model.limits import Limits
from edge_vla_control.model.robot_boxes import box_gaps_m
from edge_vla_control.planning.timing import Curve

WALL = zone((0.42, -0.01, 0), (0.7, 0.01, 0.15))
ROUND_THE_CARD = zone((0.45, 0.15, 0), (0.65, 0.35, 0.1))
VASE = "the vase"


def rig_with(folder, **kinds):
    return Rig(rules=write_rules(folder, **kinds))


def carry(rig, scene, step=None):
    for primitive in (MotionPrimitive.PICK, MotionPrimitive.PLACE):
        result = rig.run(primitive, scene, step or step_of(), continues=True)
    assert rig.run(MotionPrimitive.HOME, scene).arm.at_home
    return result.reached_tool_to_base[:3, 3]


def refused(rig, kind, action, *arguments, **keywords):
    """The message of a refusal that cites its rule, and came before any command."""
    before = len(rig.robot.commands)
    with pytest.raises(EdgeVlaError) as caught:
        action(*arguments, **keywords)
    assert caught.value.code is ErrorCode.RULE_VIOLATED, caught.value.message
    assert cites(caught.value.message, kind), caught.value.message
    assert len(rig.robot.commands) == before
    return caught.value.message


def with_vase(scene, *ids):
    return replace(scene, recognitions={VASE: ids})


def joints_at(tip_m):
    rig = Rig()
    rig.run(
        MotionPrimitive.MOVE_TO_POSE, scene_of(), tool_to_base=pointing_down(np.array(tip_m), 0.0)
    )
    return rig.robot.joints


def line(rig, *joints):
    return Curve(np.array([rig.robot.joints, *joints])).timed(Limits.of(rig.profile))


def put_arm(rig, joints):
    rig.robot.joints = joints
    rig.wait(0.3)


def test_a_gap_between_boxes_is_at_most_their_distance_and_negative_only_if_they_meet():
    random, signs = np.random.default_rng(0), set()
    for seed in range(60):
        first, second = (
            make_transform(turn.as_matrix(), random.uniform(-0.1, 0.1, 3))
            for turn in Rotation.random(2, random_state=seed)
        )
        halves = random.uniform(0.005, 0.12, (2, 3))
        other = Solid(Shape.BOX, 2 * halves[1], second)
        gap = box_gaps_m(first[None, None], halves[:1], [other]).item()

        def squared_mm(x, first=first, second=second):
            return 1e6 * np.sum(
                (transform_points(first, x[:3]) - transform_points(second, x[3:])) ** 2
            )

        bounds = [(-half, half) for half in halves.ravel()]
        distance = minimize(squared_mm, np.zeros(6), bounds=bounds).fun ** 0.5 / 1e3
        assert gap <= distance + 1e-4
        assert (gap < 0) == (distance < 1e-4)
        signs.add(gap < 0)
    assert signs == {True, False}


@pytest.mark.parametrize("box", [WALL, zone((0.55, -0.03, 0), (0.9, 0.06, 1))], ids=["low", "tall"])
def test_work_is_routed_round_a_zone(tmp_path, box):
    scene = scene_of(thing(1, (0.6, -0.22)), card(2, (0.6, 0.25)))
    free, ruled = Rig(), rig_with(tmp_path, keep_out={"zone": box})
    carry(free, scene)
    assert carry(ruled, scene)[:2] == pytest.approx((0.6, 0.25), abs=0.01)
    assert enters(free.robot, box)
    assert not enters(ruled.robot, box)


def test_a_thing_is_set_down_on_the_side_that_is_allowed(tmp_path):
    scene, near = box_and_card(), step_of(relation=Relation.NEAR)
    box = zone((0.3, 0.1, 0), (0.55, 0.3, 0.03))
    assert carry(Rig(), scene, near)[1] < 0.2
    assert carry(rig_with(tmp_path, keep_out={"zone": box}), scene, near)[0] > 0.57


@pytest.mark.parametrize(
    "box",
    [
        ROUND_THE_CARD,
        zone((0.4, -0.25, 0), (0.5, -0.15, 0.01)),
        zone((0.52, 0.22, 0), (0.58, 0.28, 0.005)),
    ],
    ids=["the target", "the object", "only the load"],
)
def test_work_in_a_zone_is_refused_before_it_starts(tmp_path, box):
    rig = rig_with(tmp_path, keep_out={"zone": box})
    refused(rig, "keep_out", rig.run, MotionPrimitive.PICK, box_and_card(), step_of())


def test_a_zone_above_the_object_needs_a_tilted_grasp(tmp_path):
    box = zone((0.45, -0.3, 0.2), (0.6, -0.1, 0.25))
    rules = write_rules(tmp_path, keep_out={"zone": box})
    upright, tilting = Rig(rules=rules, grasp_generator="top_down"), Rig(rules=rules)
    refused(upright, "keep_out", upright.run, MotionPrimitive.PICK, box_and_card(), step_of())
    assert carry(tilting, box_and_card())[:2] == pytest.approx((0.55, 0.25), abs=0.01)
    assert not enters(tilting.robot, box)


def test_a_rule_is_not_blamed_for_what_is_impossible_anyway(tmp_path):
    rig = rig_with(tmp_path, keep_out={"zone": WALL})
    with pytest.raises(EdgeVlaError) as caught:
        rig.run(
            MotionPrimitive.PICK, scene_of(thing(1, (0.45, -0.2)), card(2, (1.5, 0))), step_of()
        )
    assert caught.value.code is ErrorCode.OUT_OF_REACH


def test_the_guard_refuses_what_no_planner_made(tmp_path):
    start, end = joints_at((0.55, -0.2, 0.1)), joints_at((0.55, 0.2, 0.1))
    rig = rig_with(tmp_path, keep_out={"zone": zone((0.5, 0, 0), (0.7, 0.0001, 0.11))})
    put_arm(rig, start)
    refused(rig, "keep_out", rig.executor.run, line(rig, end), rig.cancel)
    for where in ({}, {"zone": zone((0.4, -0.1, 0), (0.7, 0.3, 0.2))}):
        rig = rig_with(tmp_path, speed_caps={"tool_m_s": 0.2, **where})
        refused(rig, "speed_caps", rig.executor.run, line(rig, end), rig.cancel)


def test_an_arm_that_is_in_a_zone_may_only_leave(tmp_path):
    rig = rig_with(tmp_path, keep_out={"zone": ROUND_THE_CARD})
    put_arm(rig, joints_at((0.55, 0.25, 0.08)))
    for tip_m in ((0.55, 0.25, 0.05), (0.56, 0.25, 0.08)):
        refused(rig, "keep_out", rig.executor.run, line(rig, joints_at(tip_m)), rig.cancel)
    assert rig.run(MotionPrimitive.HOME, box_and_card()).arm.at_home


@pytest.mark.parametrize("y_m", [0.25, 0.14], ids=["above it", "overhanging it"])
def test_a_load_is_not_dropped_into_a_zone(tmp_path, y_m):
    rig, scene = rig_with(tmp_path, keep_out={"zone": ROUND_THE_CARD}), box_and_card()
    rig.run(MotionPrimitive.PICK, scene, step_of(task=Task.PICK))
    rig.run(
        MotionPrimitive.MOVE_TO_POSE,
        scene,
        tool_to_base=pointing_down(np.array([0.55, y_m, 0.2]), 0),
    )
    refused(rig, "keep_out", rig.run, MotionPrimitive.OPEN)
    assert not rig.run(MotionPrimitive.PUT_BACK, scene).arm.holding


def test_a_thing_is_not_picked_to_be_set_down_above_a_zone(tmp_path):
    rig = rig_with(tmp_path, keep_out={"zone": zone((0.45, 0.15, 0), (0.65, 0.35, 0.02))})
    scene = scene_of(thing(1, (0.45, -0.2)), thing(2, (0.55, 0.25), (0.08, 0.08, 0.06)))
    assert "above" in refused(rig, "keep_out", rig.run, MotionPrimitive.PICK, scene, step_of())


def test_a_thing_is_let_go_close_beside_a_low_zone(tmp_path):
    rig = rig_with(tmp_path, keep_out={"zone": zone((0.45, 0.295, 0), (0.65, 0.4, 0.005))})
    assert carry(rig, box_and_card())[:2] == pytest.approx((0.55, 0.25), abs=0.01)


def test_a_zone_round_home_is_a_bad_configuration(tmp_path):
    with pytest.raises(ConfigurationError, match="At home the arm is in the keep-out zone"):
        rig_with(tmp_path, keep_out={"zone": zone((0, 0, 0.2), (1, 1, 0.5))})


@pytest.mark.parametrize(("column", "cap"), [(1, {"tool_m_s": 0.2}), (2, {"joint_deg_s": 25})])
def test_motion_is_timed_to_a_cap(tmp_path, column, cap):
    rig = rig_with(tmp_path, speed_caps=cap)
    carry(rig, box_and_card())
    assert 0.85 < speeds_of(rig.robot)[column].max() / next(iter(cap.values())) < 0.9


def test_a_cap_in_a_zone_slows_only_there(tmp_path):
    box = zone((0.3, -0.4, 0), (0.7, -0.1, 0.1))
    rig = rig_with(tmp_path, speed_caps={"tool_m_s": 0.05, "zone": box})
    carry(rig, box_and_card())
    points, speeds, _ = speeds_of(rig.robot)
    inside = ((points >= box["min_m"]) & (points <= box["max_m"])).all(axis=1)
    assert 0.042 < speeds[inside].max() < 0.045
    assert speeds.max() > 0.5


def test_a_protected_thing_and_what_carries_it_are_not_picked(tmp_path):
    rig = rig_with(tmp_path, never_move={"thing": VASE})
    base = thing(1, (0.45, -0.2))
    scene = with_vase(scene_of(base, card(2, (0.55, 0.25)), thing(3, (0.45, -0.2), on=base)), 3)
    refused(rig, "never_move", rig.run, MotionPrimitive.PICK, scene, step_of(3))
    assert "carries" in refused(rig, "never_move", rig.run, MotionPrimitive.PICK, scene, step_of(1))


def test_without_recognition_or_a_scene_the_arm_may_only_withdraw(tmp_path):
    rig = rig_with(tmp_path, never_move={"thing": VASE})
    put_arm(rig, joints_at((0.45, -0.2, 0.02)))
    refused(rig, "never_move", rig.run, MotionPrimitive.CLOSE)
    assert rig.run(MotionPrimitive.HOME).arm.at_home
    assert "checked" in refused(
        rig, "never_move", rig.run, MotionPrimitive.PICK, box_and_card(), step_of()
    )
    carry(rig, with_vase(box_and_card()))


def test_the_fingers_neither_go_round_a_protected_thing_nor_close_on_it(tmp_path):
    rig = rig_with(tmp_path, never_move={"thing": VASE})
    scene, tip_m = (
        with_vase(scene_of(thing(1, (0.45, -0.2), (0.03, 0.03, 0.06))), 1),
        (0.45, -0.2, 0.03),
    )
    pose = pointing_down(np.array(tip_m), 0.0)
    refused(rig, "never_move", rig.run, MotionPrimitive.MOVE_TO_POSE, scene, tool_to_base=pose)
    put_arm(rig, joints_at(tip_m))
    refused(rig, "never_move", rig.run, MotionPrimitive.CLOSE, scene)
    refused(rig, "never_move", rig.arm.hand.start_towards, 0.02)
    assert rig.run(MotionPrimitive.HOME, scene).arm.at_home


@pytest.mark.parametrize(
    ("target", "relation"),
    [
        (card(2, (0.55, 0.25)), Relation.ON),
        (thing(2, (0.55, 0.25), (0.08, 0.08, 0.04)), Relation.ON),
        (thing(2, (0.55, 0.25), (0.06, 0.06, 0.1), "cylinder"), Relation.NEAR),
        (thing(2, (0.55, 0.25), (0.18, 0.18, 0.05), "bin"), Relation.IN),
    ],
)
def test_a_protected_thing_may_be_a_target(tmp_path, target, relation):
    rig = rig_with(tmp_path, never_move={"thing": VASE})
    carry(rig, with_vase(scene_of(thing(1, (0.45, -0.2)), target), 2), step_of(relation=relation))


def test_a_thing_may_be_taken_off_a_protected_one(tmp_path):
    base = thing(3, (0.45, -0.2), (0.08, 0.08, 0.04))
    scene = scene_of(thing(1, (0.45, -0.2), on=base), card(2, (0.55, 0.25)), base)
    carry(rig_with(tmp_path, never_move={"thing": VASE}), with_vase(scene, 3))


def test_a_thing_may_go_into_a_protected_region_but_not_out(tmp_path):
    rig = rig_with(tmp_path, never_move={"zone": ROUND_THE_CARD})
    carry(rig, box_and_card())
    after = scene_of(thing(1, (0.55, 0.25)), card(2, (0.45, -0.2)), stamp_s=2.0)
    refused(rig, "never_move", rig.run, MotionPrimitive.PICK, after, step_of())


def test_an_agent_with_other_rules_is_not_served():
    with pytest.raises(ConfigurationError, match="not control's"):
        Rig().run(MotionPrimitive.PICK, replace(box_and_card(), rules_digest="other"), step_of())
