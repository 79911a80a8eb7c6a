"""A policy's chunks on an arm without physics, with the real guard, executor and planner."""

from dataclasses import replace

import numpy as np
import pytest

from edge_vla_control.parameters import installed_planner

pytest.importorskip(installed_planner())

import itertools

from control_rig import STEP_S, Rig
from control_scenes import card, scene_of, step_of, thing
from rule_checks import cites, enters, speeds_of, write_rules, zone

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.types.chunks import Chunk
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.scene import SupportSurface
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.execution.following.chunks import ChunkInbox
from edge_vla_control.grasping.top_down import pointing_down

PERIOD_S = 0.05
BOX = thing(1, (0.45, -0.1), (0.05, 0.05, 0.06))
TABLE = scene_of(BOX, card(2, (0.55, 0.2)))
OVER_BOX, AT_BOX, OVER_CARD = (0.45, -0.1, 0.15), (0.45, -0.1, 0.025), (0.55, 0.2, 0.15)


def rows_to(rig, *tips_m, count=20):
    """Straight in joint space from the arm through poses that point down."""
    corners = [rig.robot.joints]
    for tip_m in tips_m:
        corners.append(rig.reach(pointing_down(np.array(tip_m), 0.0), corners[-1]))
    return np.vstack([np.linspace(a, b, count + 1)[1:] for a, b in itertools.pairwise(corners)])


def chunk_of(rig, rows, grips=False, origin=None):
    return Chunk(
        observed_s=rig.robot.time_s,
        origin_rad=rig.robot.joints if origin is None else origin,
        period_s=PERIOD_S,
        positions_rad=np.array(rows),
        grips=np.broadcast_to(grips, len(rows)),
    )


def turning(rig, speed_rad_s, count=20):
    steps = np.arange(1, count + 1) * speed_rad_s * PERIOD_S
    return chunk_of(rig, rig.robot.joints + np.outer(steps, np.eye(6)[0]))


def follow(rig, *makers, scene=TABLE, ahead_s=0.0, last_scene=None):
    """Make each chunk when no more than ``ahead_s`` of motion is left. Return how it ended."""
    inbox, waiting = ChunkInbox(), list(makers)
    rig.planning._create()  # MoveIt must start on the main thread, as in the planning process.

    def on_step():
        left_s = inbox.put(None)
        if waiting and left_s <= ahead_s:
            if chunk := waiting.pop(0)():
                inbox.put(chunk, None if waiting else last_scene)
        elif not left_s:
            rig.stop()

    rig.cancel, rig.on_step = type(rig.cancel)(), on_step
    with pytest.raises(EdgeVlaError) as caught:
        rig.follower.follow(scene, inbox, rig.cancel, rig)
    rig.on_step = lambda: None
    return caught.value


def assert_smooth(rig):
    _, speeds = rig.robot.speeds()
    assert np.abs(np.diff(speeds, axis=0)).max() / STEP_S < 11


def picking(rig):
    rows = rows_to(rig, OVER_BOX, AT_BOX, OVER_BOX)
    return chunk_of(rig, rows, np.arange(len(rows)) >= 40)


def test_a_chunk_is_played_at_its_own_pace_and_ends_at_its_last_row():
    rig = Rig()
    chunk, began_s = turning(rig, -0.4), rig.robot.time_s
    assert follow(rig, lambda: chunk).code is ErrorCode.CANCELLED
    assert rig.robot.joints == pytest.approx(chunk.positions_rad[-1], abs=1e-6)
    assert 1.0 <= rig.robot.last_moved_s() - began_s < 1.2
    assert np.abs(rig.robot.speeds()[1]).max() == pytest.approx(0.4, abs=0.01)


def test_a_chunk_may_name_its_joints_in_another_order():
    rig = Rig()
    chunk = turning(rig, -0.4)
    reversed_chunk = replace(
        chunk,
        joint_names=rig.profile.joint_names[::-1],
        origin_rad=chunk.origin_rad[::-1],
        positions_rad=chunk.positions_rad[:, ::-1],
    )
    assert follow(rig, lambda: reversed_chunk).code is ErrorCode.CANCELLED
    assert rig.robot.joints == pytest.approx(chunk.positions_rad[-1], abs=1e-6)


def test_a_chunk_for_other_joints_moves_nothing():
    rig = Rig()
    names = (*rig.profile.joint_names[:5], "thumb")
    ending = follow(rig, lambda: replace(turning(rig, -0.4), joint_names=names))
    assert (ending.code, "wrist_3_joint" in ending.message) == (ErrorCode.GUARD_REJECTED, True)
    assert not rig.robot.commands


def test_the_speed_scale_slows_a_chunk():
    rig = Rig(speed_scale=0.25)
    follow(rig, lambda: turning(rig, -0.4))
    assert np.abs(rig.robot.speeds()[1]).max() == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize("delay_s", [0.0, 0.1])
def test_chunks_that_overlap_make_one_motion(delay_s):
    rig = Rig(delay_s=delay_s, arm={"command_latency_s": 0.01})
    ending = follow(rig, *[lambda: turning(rig, -0.3)] * 8, ahead_s=0.6)
    assert ending.code is ErrorCode.CANCELLED, ending.message
    speeds = -rig.robot.speeds()[1][:, 0]
    cruise = np.flatnonzero(speeds > 0.25)
    assert len(cruise) > 350
    assert speeds[cruise[0] : cruise[-1]].min() > 0.15
    assert speeds.max() < 0.55


def test_with_no_chunks_the_arm_holds_still_and_resumes_without_a_jump():
    rig, held_at = Rig(), []

    def nothing():
        held_at.append(rig.robot.joints)

    follow(rig, lambda: turning(rig, -1.0), *[nothing] * 200, lambda: turning(rig, 1.0))
    assert np.ptp(held_at[10:], axis=0).max() == 0
    assert rig.robot.joints == pytest.approx(rig.profile.home_rad, abs=0.005)
    assert_smooth(rig)


def test_a_stop_halts_the_arm_within_the_chunk():
    rig, inbox = Rig(), ChunkInbox()
    inbox.put(chunk := turning(rig, -1.0))
    rig.after(0.4, rig.stop)
    with pytest.raises(EdgeVlaError, match="Cancelled"):
        rig.follower.follow(TABLE, inbox, rig.cancel, rig)
    assert rig.robot.last_moved_s() - rig.acted_s < 0.2
    assert rig.robot.joints[0] > chunk.positions_rad[-1, 0] + 0.4
    assert not rig.state.moving


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rows: rows * np.where(np.arange(20) == 9, np.nan, 1)[:, None], "not finite"),
        (lambda rows: rows + np.outer(np.arange(20) > 4, np.eye(6)[2]), "elbow_joint would jump"),
        (lambda rows: rows + 0.5, "in row 0"),
        (lambda rows: rows + np.outer(np.arange(20), np.eye(6)[1]) * 0.1, "position limit"),
        (lambda rows: rows[:, :5], "rows of 6 joints"),
        (lambda rows: rows[:0], "1 to 1000 rows"),
    ],
)
def test_a_bad_chunk_moves_nothing(spoil, words):
    rig = Rig()
    ending = follow(rig, lambda: chunk_of(rig, spoil(turning(rig, 0.1).positions_rad), True))
    assert ending.code is ErrorCode.GUARD_REJECTED
    assert words in ending.message
    assert not rig.robot.commands


def test_a_bad_chunk_halts_the_one_that_is_running():
    rig = Rig()
    first = turning(rig, -0.5, 40)
    ending = follow(rig, lambda: first, lambda: chunk_of(rig, [[np.inf] * 6]), ahead_s=1.5)
    assert ending.code is ErrorCode.GUARD_REJECTED
    assert rig.robot.joints[0] > first.positions_rad[-1, 0] + 0.5


POST = Solid(Shape.BOX, np.array([0.05, 0.05, 0.5]), transform_from_rpy((0.55, 0.2, 0.25), [0] * 3))


@pytest.mark.parametrize(
    ("tips_m", "cell", "words"),
    [
        ([OVER_CARD, (0.55, 0.2, -0.01)], (), "the arm would hit the table"),
        ([(0.495, -0.1, 0.15), (0.495, -0.1, 0.03)], (), "the object at (0.45, -0.10) m"),
        ([OVER_CARD], (POST,), "an obstacle of the cell"),
    ],
)
def test_a_chunk_that_would_hit_something_moves_nothing(tips_m, cell, words):
    rig = Rig(cell=cell)
    ending = follow(rig, lambda: chunk_of(rig, rows_to(rig, *tips_m)))
    assert ending.code is ErrorCode.GUARD_REJECTED
    assert words in ending.message
    assert not rig.robot.commands


def test_an_arm_that_would_fold_into_itself_is_stopped():
    rig = Rig()
    folded = rig.robot.joints * (1, 1, 0, 1, 1, 1) + (0, -0.3, 3.1, 0, 0, 0)
    folded[1] = -2.6
    ending = follow(rig, lambda: chunk_of(rig, np.linspace(rig.robot.joints, folded, 40)))
    assert "the robot itself" in ending.message
    assert not rig.robot.commands


def test_a_dive_that_comes_during_a_motion_is_never_spliced_on():
    rig = Rig()
    ending = follow(
        rig,
        lambda: chunk_of(rig, rows_to(rig, OVER_CARD)),
        lambda: chunk_of(rig, rows_to(rig, (0.55, 0.2, -0.015))),
        ahead_s=0.5,
    )
    assert "the table" in ending.message
    tips_m = rig.arm.kinematics.tool_pose(np.array([joints for _, joints in rig.robot.trace]))
    assert tips_m[:, 2, 3].min() > 0.14


@pytest.mark.parametrize(
    ("skill", "step"), [(MotionPrimitive.PUT_BACK, None), (MotionPrimitive.PLACE, step_of())]
)
def test_planned_motion_takes_over_what_a_policy_picked(skill, step):
    rig = Rig()
    assert follow(rig, lambda: picking(rig)).code is ErrorCode.CANCELLED
    assert rig.state.holding
    assert rig.state.held_id == BOX.id
    reached_m = rig.run(skill, step=step).reached_tool_to_base[:3, 3]
    wanted_m = (0.55, 0.2, 0.028) if step else (0.45, -0.1, 0.027)
    assert reached_m == pytest.approx(wanted_m, abs=0.003)
    assert rig.run(MotionPrimitive.HOME).arm.at_home
    assert not rig.state.holding
    assert_smooth(rig)


def test_the_load_may_not_be_pressed_into_the_table():
    rig = Rig()
    pressing = lambda: chunk_of(rig, rows_to(rig, (0.45, -0.1, 0.012)), True)  # noqa: E731
    ending = follow(rig, lambda: picking(rig), pressing)
    assert "what the hand holds would hit the table" in ending.message
    assert rig.state.held_id == BOX.id


@pytest.mark.parametrize(
    ("seen", "in_the_way"),
    [((), True), ((replace(BOX, visible_fraction=0.0),), True), ((BOX,), False)],
    ids=["missing", "remembered", "seen elsewhere"],
)
def test_a_released_thing_is_an_obstacle_where_it_landed_until_it_is_seen(seen, in_the_way):
    rig = Rig()

    def placing():
        rows = rows_to(rig, OVER_CARD, (0.55, 0.2, 0.035), OVER_CARD)
        return chunk_of(rig, rows, np.arange(len(rows)) < 40)

    grazing = lambda: chunk_of(rig, rows_to(rig, (0.595, 0.2, 0.15), (0.595, 0.2, 0.03)))  # noqa: E731
    ending = follow(rig, lambda: picking(rig), placing, grazing, last_scene=scene_of(*seen))
    assert ("the object at (0.55, 0.20) m" in ending.message) is in_the_way
    assert not rig.state.holding
    assert rig.state.gripper_width_m > 0.08


def test_fingers_open_no_wider_than_there_is_room_for():
    rig = Rig()
    rig.robot.object_width_m = 0.0

    def beside_the_box():
        rows = rows_to(rig, (0.505, -0.1, 0.15), (0.505, -0.1, 0.03))
        return chunk_of(rig, [*rows, rows[-1]], np.arange(41) < 40)

    assert follow(rig, beside_the_box).code is ErrorCode.CANCELLED
    assert 0.03 < rig.state.gripper_width_m < 0.047


def test_a_load_that_slips_out_ends_the_goal():
    rig = Rig()

    def slipping():
        rig.robot.object_width_m = 0.0
        return chunk_of(rig, rows_to(rig, OVER_CARD), True)

    assert follow(rig, lambda: picking(rig), slipping).code is ErrorCode.OBJECT_DROPPED
    assert not rig.state.holding


def test_a_caller_that_falls_silent_loses_the_arm():
    rig = Rig(following={"idle_timeout_s": 0.01})
    with pytest.raises(EdgeVlaError, match="silent"):
        rig.follower.follow(TABLE, ChunkInbox(), rig.cancel, rig)


@pytest.mark.parametrize("ahead_s", [0.0, 0.5])
def test_a_policy_is_slowed_to_a_sites_speed_cap(tmp_path, ahead_s):
    rig = Rig(
        rules=write_rules(tmp_path, speed_caps={"tool_m_s": 0.1}), arm={"command_latency_s": 0.01}
    )
    ending = follow(rig, *[lambda: turning(rig, -1.0, 5)] * 3, ahead_s=ahead_s)
    assert ending.code is ErrorCode.CANCELLED, ending.message
    # A splice may move the setpoint on by up to one point, so the speed is taken over 0.2 s.
    assert 0.07 < np.convolve(speeds_of(rig.robot)[1], np.full(20, 1 / 20)).max() < 0.09


@pytest.mark.parametrize("ahead_s", [0.0, 0.5])
def test_a_policy_is_kept_out_of_a_zone(tmp_path, ahead_s):
    box = zone((0.45, 0.15, 0), (0.65, 0.35, 0.1))
    rig = Rig(rules=write_rules(tmp_path, keep_out={"zone": box}))
    above = lambda: chunk_of(rig, rows_to(rig, OVER_CARD))  # noqa: E731
    ending = follow(
        rig, above, lambda: chunk_of(rig, rows_to(rig, (0.55, 0.2, 0.05))), ahead_s=ahead_s
    )
    assert cites(ending.message, "keep_out"), ending.message
    assert rig.robot.commands
    assert not enters(rig.robot, box, opening_m=0.085)


@pytest.mark.parametrize(("protected", "picks"), [((BOX.id,), False), ((), True)])
def test_a_policy_cannot_take_a_protected_thing(tmp_path, protected, picks):
    rig = Rig(rules=write_rules(tmp_path, never_move={"thing": "the vase"}))
    scene = replace(TABLE, recognitions={"the vase": protected})
    ending = follow(rig, lambda: picking(rig), scene=scene)
    assert ending.code is (ErrorCode.CANCELLED if picks else ErrorCode.RULE_VIOLATED)
    assert rig.state.holding is bool(rig.robot.commands) is picks


def test_a_policy_may_put_a_thing_into_a_protected_region_but_not_take_it_again(tmp_path):
    rig = Rig(
        rules=write_rules(tmp_path, never_move={"zone": zone((0.5, 0.1, 0), (0.7, 0.3, 0.1))})
    )

    def placing():
        rows = rows_to(rig, OVER_CARD, (0.55, 0.2, 0.03), (0.55, 0.2, 0.04))
        return chunk_of(rig, rows, np.arange(len(rows)) < 40)

    rising = lambda: chunk_of(rig, rows_to(rig, (0.55, 0.2, 0.05)))  # noqa: E731
    closing = lambda: chunk_of(rig, [rig.robot.joints], True)  # noqa: E731
    ending = follow(rig, lambda: picking(rig), placing, rising, closing)
    assert ending.message.startswith("The fingers"), ending.message
    assert cites(ending.message, "never_move")
    assert rig.state.tool_to_base[2, 3] == pytest.approx(0.05, abs=0.001)
    assert not rig.state.holding


def test_a_policy_may_not_enter_a_bare_table_that_is_seen_higher():
    rig, scene = Rig(), replace(scene_of(), surfaces=(SupportSurface(z_m=0.06),))
    dive = rows_to(rig, OVER_CARD, (0.55, 0.2, 0.04))
    ending = follow(rig, lambda: chunk_of(rig, dive), scene=scene)
    assert "the arm would hit the table" in ending.message
    assert not rig.robot.commands
