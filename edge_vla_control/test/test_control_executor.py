"""Faults in the middle of a motion, and in the joint states."""

import numpy as np
import pytest
from control_rig import Rig

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.model.limits import Limits
from edge_vla_control.model.trajectory import PERIOD_S, join, standing
from edge_vla_control.planning.timing import Curve

PAN = np.eye(6)[0]


def swing(rig, angle=-3.0, watch=None):
    start = rig.executor.resting_joints(rig.cancel)
    trajectory = Curve(np.array([start, start + angle * PAN])).timed(Limits.of(rig.profile))
    rig.executor.run(trajectory, rig.cancel, watch)
    return trajectory


def failure_of(rig):
    with pytest.raises(EdgeVlaError) as caught:
        swing(rig)
    return caught.value


def assert_stays_short_of_the_goal(rig):
    rig.wait(3)
    assert rig.robot.joints[0] > rig.profile.home_rad[0] - 2.9


@pytest.mark.parametrize("delay_s", [0.0, 0.2])
def test_a_cancel_at_full_speed_stops_within_half_a_second_without_a_jolt(delay_s):
    rig = Rig(delay_s=delay_s, arm={"command_latency_s": 0.01})
    rig.after(0.75, rig.stop)
    assert failure_of(rig).code is ErrorCode.CANCELLED
    assert rig.feed.fresh().is_at_rest
    assert_stays_short_of_the_goal(rig)
    _, speeds = rig.robot.speeds()
    assert np.abs(speeds).max() == pytest.approx(3.14, abs=0.7)
    assert rig.robot.last_moved_s() - rig.acted_s < 0.5
    assert speeds[:, 0].max() < 1e-6  # The setpoint never went back.


def once_at(time_s, splice):
    waiting = [splice]
    return lambda progress_s, _: waiting.pop() if waiting and progress_s >= time_s else None


@pytest.mark.parametrize("delay_s", [0.0, 0.2])
def test_a_spliced_piece_takes_over_at_speed(delay_s):
    rig, pieces = Rig(delay_s=delay_s, arm={"command_latency_s": 0.01}), []

    def swing_back(head):
        """The speed falls along a cosine, reverses, and dies away. The wrist turns meanwhile."""
        joints, speeds = head.end_rad, head.velocities_rad_s[-1]
        times = np.arange(751) * PERIOD_S
        fade = np.cos(times / times[-1] * 1.5 * np.pi)
        velocities = np.outer(fade, speeds)
        velocities[:, 5] += 0.3 * np.sin(times / times[-1] * np.pi)
        steps = (velocities[1:] + velocities[:-1]) / 2 * PERIOD_S
        positions = joints + np.vstack([np.zeros(6), np.cumsum(steps, axis=0)])
        pieces.append(Trajectory(times, positions, velocities))
        return pieces[0]

    swing(rig, watch=once_at(0.2, swing_back))
    assert pieces[0].velocities_rad_s[0, 0] < -0.9
    assert rig.robot.joints == pytest.approx(pieces[0].end_rad)


def test_a_piece_that_does_not_fit_is_rejected_and_the_arm_halts():
    rig = Rig()
    with pytest.raises(EdgeVlaError, match="jolt") as caught:
        swing(rig, watch=once_at(0.3, lambda head: standing(head.end_rad)))
    assert caught.value.code is ErrorCode.GUARD_REJECTED
    assert_stays_short_of_the_goal(rig)


@pytest.mark.parametrize("angle", [0.03, 0.1, 0.2, 0.4, 0.7])
def test_a_path_that_retraces_itself_is_followed_in_order(angle):
    rig, seen_s = Rig(), []
    start = rig.executor.resting_joints(rig.cancel)
    ends = np.array([start, start - angle * PAN])
    limits = Limits.of(rig.profile)
    legs = [Curve(ends).timed(limits), Curve(ends[::-1]).timed(Limits.of(rig.profile, 0.9))]
    started_s = rig.robot.time_s
    rig.executor.run(
        join(legs), rig.cancel, lambda at_s, now: seen_s.append(at_s - (now.stamp_s - started_s))
    )
    assert np.abs(seen_s).max() < 0.04


def test_a_cancel_before_the_start_sends_nothing():
    rig = Rig()
    rig.stop()
    assert failure_of(rig).code is ErrorCode.CANCELLED
    assert not rig.robot.commands


def test_moves_in_a_row_finish_although_the_joint_states_are_late():
    rig = Rig(delay_s=0.2)
    for move in range(20):
        trajectory = swing(rig, 0.3 * (-1) ** move)
        assert rig.robot.joints == pytest.approx(trajectory.end_rad)


def test_nothing_resumes_when_a_protective_stop_is_cleared():
    rig = Rig()

    def trip():
        rig.robot.speed_factor = 0.0
        rig.interlock.report("safety", "The robot is in a protective stop")

    rig.after(0.5, trip)
    assert failure_of(rig).code is ErrorCode.PROTECTIVE_STOP
    stopped = rig.robot.joints
    rig.wait(3)
    rig.robot.speed_factor = 1.0
    rig.interlock.report("safety", "")
    rig.wait(3)
    assert rig.robot.joints == pytest.approx(stopped)


def set_slider(rig, factor):
    rig.robot.speed_factor = factor
    rig.interlock.report_speed("speed", factor)


def test_the_speed_slider_is_followed_even_as_it_moves():
    rig = Rig()
    set_slider(rig, 0.2)
    rig.after(2.0, lambda: set_slider(rig, 0.6))
    started_s = rig.robot.time_s
    trajectory = swing(rig)
    assert rig.robot.time_s - started_s == pytest.approx(
        2 + (trajectory.duration_s - 0.4) / 0.6, abs=0.1
    )


def test_the_slider_does_not_slow_a_stop():
    rig = Rig()
    set_slider(rig, 0.2)
    rig.after(4.0, rig.stop)
    failure_of(rig)
    assert rig.robot.last_moved_s() - rig.acted_s < 0.15


def test_a_slider_at_zero_ends_the_motion():
    rig = Rig()
    rig.after(0.5, lambda: set_slider(rig, 0.0))
    assert failure_of(rig).code is ErrorCode.PROTECTIVE_STOP


def test_a_blocked_arm_is_not_pushed_on():
    rig = Rig()
    rig.after(0.4, lambda: setattr(rig.robot, "blocked", True))
    error = failure_of(rig)
    assert error.code is ErrorCode.TRACKING_ERROR
    assert "shoulder_pan_joint" in error.message
    assert rig.robot.time_s - rig.acted_s < 0.4
    assert rig.robot.commands[-1].end_rad == pytest.approx(rig.robot.joints)


@pytest.mark.parametrize("glitch_rad", [0.1, -1.0, 2 * np.pi])
def test_one_false_joint_state_halts_the_arm_on_its_path(glitch_rad):
    rig = Rig()

    def glitch():
        stamp_s, names, positions = rig.robot.step()
        positions[1] += glitch_rad
        rig.feed.update(stamp_s, names, positions)
        rig.paused = True
        rig.on_step = lambda: setattr(rig, "paused", False)

    rig.after(0.5, glitch)
    assert failure_of(rig).code is ErrorCode.TRACKING_ERROR
    assert_stays_short_of_the_goal(rig)
    assert np.abs(rig.robot.speeds()[1][:, 1:]).max() < 1e-6


def test_an_arm_that_never_starts_is_reported():
    rig = Rig()
    rig.robot.blocked = True
    assert "did not start" in failure_of(rig).message


def test_an_arm_whose_joint_states_cease_is_braked_by_the_clock():
    rig = Rig(arm={"joint_state_max_age_s": 0.1})
    rig.after(0.3, lambda: setattr(rig, "silent", True))
    assert failure_of(rig).code is ErrorCode.STALE_JOINT_STATES
    assert_stays_short_of_the_goal(rig)
    assert rig.robot.speeds()[1][:, 0].max() < 1e-6


def test_a_moving_arm_is_not_given_the_time_that_late_joint_states_get():
    rig = Rig(arm={"joint_state_max_age_s": 20.0})
    rig.after(0.3, lambda: setattr(rig, "silent", True))
    error = failure_of(rig)
    assert (error.code, "ceased" in error.message) == (ErrorCode.STALE_JOINT_STATES, True)
    assert_stays_short_of_the_goal(rig)


def test_a_paused_simulator_ends_the_goal_and_the_arm_brakes_when_it_resumes():
    rig = Rig()
    rig.after(0.5, rig.pause)
    error = failure_of(rig)
    assert (error.code, "paused" in error.message) == (ErrorCode.STALE_JOINT_STATES, True)
    rig.paused = False
    assert_stays_short_of_the_goal(rig)


def test_a_clock_that_jumps_back_ends_the_goal():
    rig = Rig()
    rig.after(0.5, lambda: setattr(rig.robot, "time_s", 0.0))
    assert failure_of(rig).code is ErrorCode.CLOCK_MISMATCH


def test_simulated_stamps_on_a_wall_clock_point_to_use_sim_time():
    rig = Rig()
    rig.feed.clock_s = lambda: 1.8e9
    rig.step()
    error = failure_of(rig)
    assert (error.code, "use_sim_time" in error.message) == (ErrorCode.CLOCK_MISMATCH, True)
    assert not rig.robot.commands


def test_joints_are_matched_by_name():
    rig = Rig()
    stamp_s, names, positions = rig.robot.step()
    rig.feed.update(stamp_s, ["thumb", *names[::-1]], [9.0, *positions[::-1]])
    assert rig.feed.fresh().stamp_s == stamp_s
    assert rig.feed.fresh().joints_rad == pytest.approx(rig.profile.home_rad)


def test_the_gripper_may_report_by_itself():
    rig = Rig()
    stamp_s, names, positions = rig.robot.step()
    rig.feed.update(stamp_s, names[6:], [0.01, 0.01])
    rig.feed.update(stamp_s, names[:6], positions[:6])
    assert rig.feed.fresh().opening_m == pytest.approx(0.02)


def test_an_unreadable_finger_is_named():
    rig = Rig()
    stamp_s, names, positions = rig.robot.step()
    rig.feed.update(stamp_s, names, [*positions[:-1], np.nan])
    error = failure_of(rig)
    assert (error.code, names[-1] in error.message) == (ErrorCode.BAD_JOINT_STATES, True)


@pytest.mark.parametrize("absent", [True, False])
def test_a_missing_or_unreadable_joint_is_named(absent):
    rig = Rig()
    stamp_s, names, positions = rig.robot.step()
    positions[4] = np.nan
    if absent:
        del names[4], positions[4]
    rig.feed.update(stamp_s, names, positions)
    error = failure_of(rig)
    assert (error.code, "wrist_2_joint" in error.message) == (ErrorCode.BAD_JOINT_STATES, True)
