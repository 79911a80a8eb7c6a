"""The guard and the brakes, on motions that are made here by formula and not by our own timing."""

from dataclasses import replace

import numpy as np
import pytest
from control_rig import profile_of
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.limits import Limits
from edge_vla_control.model.trajectory import brake_along, brake_straight
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.safety.guard import Guard

PROFILE = profile_of("ur5")
LIMITS = Limits.of(PROFILE)
KINEMATICS = Kinematics(PROFILE)
MIDDLE, HALF_RANGE = (
    (LIMITS.upper_rad + LIMITS.lower_rad) / 2,
    (LIMITS.upper_rad - LIMITS.lower_rad) / 2,
)
FAR = np.full(3, 2.0)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=50)
joints = st.integers(0, 5)
signs = st.sampled_from([-1, 1])
shares = st.floats(0, 1)
postures = st.tuples(*[st.floats(-1, 1)] * 6).map(lambda each: MIDDLE + HALF_RANGE * each)


def guard_of(low_m=-FAR, high_m=FAR, speed_scale=1.0):
    workspace = {"min_m": tuple(low_m.tolist()), "max_m": tuple(high_m.tolist())}
    return Guard(PROFILE, ControlParameters(workspace=workspace, speed_scale=speed_scale))


GUARD = guard_of()


def glide(start, end, duration_s=None, period_s=0.004, bow=0.0):
    """Half a cosine from rest to rest, by default as fast as the limits allow.

    A ``bow`` bends the path: the joints make that excursion, and are back at the end.
    """
    reach = np.abs(end - start) / 2
    if duration_s is None:
        duration_s = np.pi * max(
            ((reach + np.abs(bow)) / LIMITS.velocity_rad_s).max(),
            ((reach + 2 * np.abs(bow)) / LIMITS.acceleration_rad_s2).max() ** 0.5,
            0.01,
        )
    times_s = np.linspace(0, duration_s, int(duration_s / period_s) + 3)
    phase = times_s[:, None] * np.pi / duration_s
    return Trajectory(
        times_s,
        start + (end - start) * (1 - np.cos(phase)) / 2 + bow * np.sin(phase) ** 2,
        ((end - start) * np.sin(phase) / 2 + bow * np.sin(2 * phase)) * np.pi / duration_s,
    )


motions = st.builds(glide, postures, postures, period_s=st.floats(0.002, 0.05))


def along(joint, value):
    return np.eye(6)[joint] * value


def tool_path(trajectory):
    return KINEMATICS.tool_pose(trajectory.positions_rad)[:, :3, 3]


def assert_rejected(trajectory, reason, guard=GUARD, start=None):
    with pytest.raises(EdgeVlaError, match=reason) as caught:
        guard.check(trajectory, trajectory.start_rad if start is None else start)
    assert caught.value.code is ErrorCode.GUARD_REJECTED


@seeded
@given(motions, st.floats(-0.019, 0.019), st.floats(0.1, 1))
def test_every_sound_motion_passes_even_in_the_tightest_workspace(motion, offset_rad, scale):
    slowed = Trajectory(
        motion.times_s / scale, motion.positions_rad, motion.velocities_rad_s * scale
    )
    if np.diff(slowed.times_s).max() > 0.05:
        slowed, scale = motion, 1.0
    path = tool_path(motion)
    guard = guard_of(path.min(axis=0) - 1e-6, path.max(axis=0) + 1e-6, scale)
    guard.check(slowed, motion.start_rad + offset_rad)


@seeded
@given(postures, joints, signs, st.floats(1e-4, 1), st.booleans())
def test_no_motion_passes_a_position_limit(start, joint, sign, excess_rad, starts_beyond_the_other):
    start, end = start.copy(), start.copy()
    end[joint] = MIDDLE[joint] + sign * (HALF_RANGE[joint] + excess_rad)
    if starts_beyond_the_other:
        start[joint] = MIDDLE[joint] - sign * (HALF_RANGE[joint] + 2 * excess_rad)
    assert_rejected(glide(start, end), f"{PROFILE.joint_names[joint]} would pass its position")


@seeded
@given(joints, signs, st.floats(1.02, 5), st.floats(0.1, 1))
def test_no_motion_is_too_fast_or_too_sudden(joint, sign, factor, scale):
    limits, guard = Limits.of(PROFILE, scale), guard_of(speed_scale=scale)
    reach = 0.9 * HALF_RANGE[joint]
    duration_s = np.pi * reach / (limits.velocity_rad_s[joint] * factor)
    offset = along(joint, sign * reach)
    assert_rejected(glide(MIDDLE - offset, MIDDLE + offset, duration_s), "too fast", guard)
    duration_s = np.pi * (0.1 / (limits.acceleration_rad_s2[joint] * factor)) ** 0.5
    offset = along(joint, sign * 0.1)
    assert_rejected(glide(MIDDLE - offset, MIDDLE + offset, duration_s), "too hard", guard)


@seeded
@given(joints, st.floats(-7, -1.4).map(lambda power: 10**power), st.floats(0.3, 9))
def test_speed_cannot_hide_behind_velocities_of_zero(joint, period_s, speed_rad_s):
    times_s = np.arange(3) * period_s
    positions = MIDDLE + np.outer(times_s, along(joint, speed_rad_s))
    assert_rejected(Trajectory(times_s, positions, np.zeros((3, 6))), "would jump")


@seeded
@given(motions, joints, signs, shares, st.floats(0.021, 0.5))
def test_no_jump_passes_at_the_start_or_later(motion, joint, sign, where, jump_rad):
    jump = along(joint, sign * jump_rad)
    assert_rejected(motion, "not at its start", start=motion.start_rad + jump)
    positions = motion.positions_rad.copy()
    positions[1 + int(where * (len(positions) - 2)) :] += jump
    assert_rejected(replace(motion, positions_rad=positions), "would jump|position limit")


@seeded
@given(motions, shares, st.sampled_from([np.nan, np.inf, -np.inf]))
def test_no_number_that_is_not_finite_passes(motion, where, value):
    def spoilt(values):
        values = values.copy()
        values.flat[int(where * (values.size - 1))] = value
        return values

    for field, values in vars(motion).items():
        damaged = replace(motion, **{field: spoilt(values)})
        assert_rejected(damaged, "not finite", start=motion.start_rad)
    assert_rejected(motion, "not at its start", start=spoilt(motion.start_rad))


@seeded
@given(motions, st.integers(0, 2), signs, st.floats(0.002, 0.01), st.booleans())
def test_no_motion_leaves_the_workspace(motion, axis, sign, excess_m, starts_outside_elsewhere):
    path = tool_path(motion)
    wall_m = sign * ((sign * path[:, axis]).max() - excess_m)
    assume(sign * path[0, axis] <= sign * wall_m)
    low_m, high_m = -FAR, FAR.copy()
    (high_m if sign > 0 else low_m)[axis] = wall_m
    if starts_outside_elsewhere:
        other = (axis + 1) % 3
        low_m[other] = path[0, other] + 0.3
    assert_rejected(motion, "leave the workspace", guard_of(low_m, high_m))


def assert_is_a_stop(stop, position, velocity):
    assert stop.start_rad == pytest.approx(position)
    assert stop.velocities_rad_s[0] == pytest.approx(velocity)
    assert not stop.velocities_rad_s[-1].any()
    assert stop.duration_s < 0.45
    assert (np.abs(stop.accelerations_rad_s2) <= 1.02 * LIMITS.braking_rad_s2).all()
    means = (stop.velocities_rad_s[1:] + stop.velocities_rad_s[:-1]) / 2
    steps = means * np.diff(stop.times_s)[:, None]
    assert np.diff(stop.positions_rad, axis=0) == pytest.approx(steps, abs=1e-4)


@settings(seeded, max_examples=100)
@given(postures, postures, st.tuples(*[st.floats(-1, 1)] * 6), st.floats(-0.05, 1.05))
def test_braking_from_any_point_is_quick_gentle_and_on_the_path(start, end, bow, share):
    motion = glide(start, end, bow=np.array(bow))
    from_s = share * motion.duration_s
    stop = brake_along(motion, from_s, LIMITS.braking_rad_s2)
    assert_is_a_stop(stop, *motion.at(from_s))
    ahead = motion.positions_rad[np.abs(motion.times_s - max(from_s, 0) - 0.2) < 0.25]
    gaps = np.abs(stop.positions_rad[:, None] - ahead).max(axis=2).min(axis=1)
    assert gaps.max() < 0.007


@seeded
@given(postures, st.tuples(*[st.floats(-1, 1)] * 6))
def test_braking_off_the_path_is_straight_and_never_turns_back(position, share):
    velocity = LIMITS.velocity_rad_s * share
    stop = brake_straight(position, velocity, LIMITS.braking_rad_s2)
    assert_is_a_stop(stop, position, velocity)
    assert stop.end_rad == pytest.approx(position + velocity * stop.duration_s / 2)
