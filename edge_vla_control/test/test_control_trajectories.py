"""Timing, braking and the guard, none of which needs a planner."""

from dataclasses import replace

import numpy as np
import pytest
from control_rig import profile_of

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_control.model.limits import Limits
from edge_vla_control.model.trajectory import brake_along, join
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.timing import Curve
from edge_vla_control.safety.guard import Guard

PROFILE = profile_of("ur5")
LIMITS = Limits.of(PROFILE)
HOME = np.array(PROFILE.home_rad)
PAN = np.eye(6)[0]
GUARD = Guard(PROFILE, ControlParameters(workspace={"min_m": (-2, -2, -2)}))


def line(offset, limits=LIMITS, start=HOME):
    return Curve(np.array([start, start + offset])).timed(limits)


def random_curve(seed):
    rng = np.random.default_rng(seed)
    offsets = rng.uniform(-1, 1, (rng.integers(1, 7), 6)) * rng.choice([0.02, 0.3, 1.0])
    return Curve(np.vstack([HOME, HOME + offsets]))


@pytest.mark.parametrize(
    ("distance", "seconds"), [(0.2, 2 * (0.2 / 5) ** 0.5), (3.0, 3 / 3.1415 + 3.1415 / 5)]
)
def test_a_line_takes_the_time_of_a_trapezoid(distance, seconds):
    assert line(-distance * PAN).duration_s == pytest.approx(seconds, rel=0.005)
    assert LIMITS.travel_time_s(HOME, HOME - distance * PAN) == pytest.approx(seconds)


def test_half_the_speed_takes_twice_as_long():
    assert line(PAN, Limits.of(PROFILE, 0.5)).duration_s == pytest.approx(2 * line(PAN).duration_s)


@pytest.mark.parametrize("seed", range(25))
def test_any_curve_passes_the_guard_and_uses_the_limits(seed):
    curve = random_curve(seed)
    trajectory = curve.timed(LIMITS)
    GUARD.check(trajectory, HOME)
    assert trajectory.end_rad == pytest.approx(curve.controls_rad[-1])
    effort = np.maximum(
        np.abs(trajectory.accelerations_rad_s2 / LIMITS.acceleration_rad_s2),
        np.abs(trajectory.velocities_rad_s[1:] / LIMITS.velocity_rad_s),
    )
    assert np.median(effort.max(axis=1)) > 0.9


@pytest.mark.parametrize("seed", range(10))
def test_braking_is_quick_smooth_and_on_the_path(seed):
    trajectory = random_curve(seed).timed(LIMITS)
    for from_s in np.linspace(0, trajectory.duration_s + 0.1, 7):
        stop = brake_along(trajectory, from_s, LIMITS.braking_rad_s2)
        assert stop.duration_s < 0.4
        assert stop.start_rad == pytest.approx(trajectory.at(from_s)[0])
        assert stop.velocities_rad_s[0] == pytest.approx(trajectory.at(from_s)[1])
        assert not stop.velocities_rad_s[-1].any()
        assert np.abs(stop.accelerations_rad_s2).max() < 10.1
        assert np.abs(trajectory.positions_rad - stop.end_rad).max(axis=1).min() < 0.007


def test_joined_pieces_pass_the_guard():
    GUARD.check(join([line(PAN), line(-PAN / 2, start=HOME + PAN)]), HOME)


def with_position(trajectory, index, change):
    positions = trajectory.positions_rad.copy()
    positions[index] += change
    return replace(trajectory, positions_rad=positions)


@pytest.mark.parametrize(
    ("trajectory", "reason"),
    [
        (with_position(line(PAN), 9, np.nan), "not finite"),
        (line(PAN, start=HOME + 0.1), "not at its start"),
        (line(3 * PAN), "shoulder_pan_joint would pass its position limit"),
        (line(-3 * PAN, replace(LIMITS, velocity_rad_s=np.full(6, 3.5))), "too fast"),
        (line(PAN / 2, replace(LIMITS, acceleration_rad_s2=np.full(6, 6.0))), "too hard"),
        (brake_along(line(PAN), 0.05, LIMITS.braking_rad_s2), "start with a jolt"),
        (replace(line(PAN), times_s=line(PAN).times_s[::-1]), "times must rise"),
        (replace(line(PAN), positions_rad=line(PAN).positions_rad[:, :5]), "6 joints"),
    ],
)
def test_the_guard_names_what_is_wrong(trajectory, reason):
    with pytest.raises(EdgeVlaError, match=reason) as caught:
        GUARD.check(trajectory, HOME)
    assert caught.value.code is ErrorCode.GUARD_REJECTED


@pytest.mark.parametrize("seed", range(20))
def test_the_guard_finds_a_jump_anywhere(seed):
    rng, trajectory = np.random.default_rng(seed), random_curve(seed).timed(LIMITS)
    index = (slice(rng.integers(1, len(trajectory.times_s)), None), rng.integers(6))
    with pytest.raises(EdgeVlaError, match="would jump"):
        GUARD.check(with_position(trajectory, index, rng.choice([-1, 1]) * 0.002), HOME)


def test_the_tool_may_come_back_into_the_workspace_but_not_leave_it():
    guard = Guard(PROFILE, ControlParameters(workspace={"min_m": (-1, 0.1, 0)}))
    with pytest.raises(EdgeVlaError, match="leave the workspace"):
        guard.check(line(-1.2 * PAN), HOME)
    guard.check(line(1.2 * PAN, start=HOME - 1.2 * PAN), HOME - 1.2 * PAN)
