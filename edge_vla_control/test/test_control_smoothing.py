"""Whatever rows a policy sends, their motion passes the guard."""

import numpy as np
import pytest
from control_rig import profile_of
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_vla_control.execution.following.smoothing import CORNER_RAD, smoothed
from edge_vla_control.model.limits import Limits
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.safety.guard import Guard

PROFILE = profile_of("ur5")
HOME, REST, LIMITS = np.array(PROFILE.home_rad), np.zeros(6), Limits.of(PROFILE)
# Only these joints can go far without leaving their limits or the workspace.
FREE = np.array([0, 0, 0, 1, 1, 1])


@settings(deadline=None, max_examples=40, database=None)
@given(
    seed=st.integers(0, 2**32 - 1),
    rows=st.integers(1, 30),
    step_rad=st.sampled_from([0.0, 1e-4, 0.02, 0.2]),
    period_s=st.sampled_from([0.004, 0.02, 0.1]),
    speed_share=st.sampled_from([0.0, 0.1, 1.0]),
    overdue_s=st.sampled_from([0.0, 0.3]),
)
def test_any_rows_from_any_speed_pass_the_guard_and_end_at_the_last(
    seed, rows, step_rad, period_s, speed_share, overdue_s
):
    noise = np.random.default_rng(seed).uniform(-1, 1, (rows + 2, 6)) * FREE
    points = HOME + np.cumsum(noise[1:] * step_rad, axis=0)
    velocities = noise[0] * LIMITS.velocity_rad_s * speed_share
    motion = smoothed(HOME, velocities, points, period_s, LIMITS, overdue_s)
    Guard(PROFILE, ControlParameters()).check(motion, HOME, velocities)
    assert motion.end_rad == pytest.approx(points[-1], abs=1e-6)


def test_a_sharp_corner_is_slowed_for_rather_than_cut():
    legs = np.repeat(np.eye(6)[:2], 10, axis=0) * 0.1
    points = HOME + np.cumsum([REST, *legs], axis=0)
    motion = smoothed(HOME, REST, points, 0.05, LIMITS)
    assert np.abs(motion.positions_rad - points[10]).max(axis=1).min() <= CORNER_RAD


def test_rows_that_the_arm_has_passed_are_left_out():
    points = HOME + np.outer(np.arange(21) * 0.025, np.eye(6)[0])
    motion = smoothed(points[8], np.eye(6)[0] * 0.5, points, 0.05, LIMITS, overdue_s=0.4)
    assert motion.velocities_rad_s[:, 0].min() >= 0
    assert motion.duration_s < 0.75


def test_an_arm_that_stood_while_the_policy_thought_leaves_out_nothing():
    points = HOME + np.outer(np.sin(np.linspace(0, np.pi, 21)) * 0.2, np.eye(6)[0])
    points[-1] -= 0.001
    motion = smoothed(HOME - 0.001, REST, points, 0.05, LIMITS, overdue_s=5.0)
    assert motion.positions_rad[:, 0].max() == pytest.approx(HOME[0] + 0.2, abs=CORNER_RAD)
