"""Smooths a policy's rows into a trajectory that starts at the arm's speed and ends at rest.

The rows are joined by straight lines within the speed limits, and then filtered with a moving
average. Averaging never raises the speed, and a long enough window bounds the acceleration. So a
trajectory exists for any rows, however noisy, and for any start state.
"""

import numpy as np
from scipy.spatial import KDTree

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.model.limits import Limits
from edge_vla_control.model.trajectory import PERIOD_S

CORNER_RAD = 0.01
"""Averaging cuts corners. The rows are slowed down until none is missed by more than this."""

_SLOWDOWNS = (1.0, 1.3, 1.7, 2.2, 3.0, 4.0)  # Factors on the duration, tried in order.
_SHORTEST_WINDOW_TICKS = 15  # In steps of PERIOD_S. The window grows to bound the acceleration.
_WINDOW_GROWTH = 1.25
_MIN_JOIN_SPEED_FRACTION = 0.1  # The slowest approach to the rows, as a fraction of full speed.
_TIE_RAD = 0.005  # Rows whose distances from the arm differ by less count as equally near.


def smoothed(
    joints_rad: FloatArray,
    velocities_rad_s: FloatArray,
    points_rad: FloatArray,
    period_s: float,
    limits: Limits,
    overdue_s: float = 0.0,
) -> Trajectory:
    """A trajectory from a state through points that are a period apart, never ahead of schedule.

    The first point is where the arm was expected ``overdue_s`` ago. Points that are already due,
    and that the arm has passed, are skipped.
    """
    for slowdown in _SLOWDOWNS:
        ticks = _SHORTEST_WINDOW_TICKS
        while True:
            window_s = ticks * PERIOD_S
            # The average lags by half a window, so the lines start that far ahead of the arm.
            lead_rad = joints_rad + velocities_rad_s * window_s / 2
            due_count = int((overdue_s + window_s / 2) / period_s) + 1 if overdue_s > 0 else 0
            corners = np.vstack([lead_rad, _remaining_points(points_rad, lead_rad, due_count)])
            times_s = slowdown * _times_s(corners, points_rad, period_s, limits)
            motion = _averaged(joints_rad, velocities_rad_s, corners, times_s, ticks)
            if (np.abs(motion.accelerations_rad_s2) <= limits.acceleration_rad_s2).all():
                break
            ticks = round(ticks * _WINDOW_GROWTH)
        # Ignore corners that the arm's momentum carries it past, since slowing cannot help there.
        checked_corners = corners[times_s >= (window_s if velocities_rad_s.any() else 0.0)]
        if (
            KDTree(motion.positions_rad).query(checked_corners, p=np.inf)[0].max(initial=0)
            <= CORNER_RAD
        ):
            break
    return motion


def _remaining_points(points_rad: FloatArray, joints_rad: FloatArray, due_count: int) -> FloatArray:
    """The points that the arm has not passed. Only the first ``due_count`` may have been passed."""
    gaps = np.linalg.norm(points_rad[: due_count + 1] - joints_rad, axis=1)
    # Take the earliest of the nearest points, so an out-and-back path is not skipped entirely.
    reached_index = int(np.argmax(gaps <= gaps.min() + _TIE_RAD))
    return points_rad[min(reached_index + 1, len(points_rad) - 1) :]


def _times_s(
    corners_rad: FloatArray, points_rad: FloatArray, period_s: float, limits: Limits
) -> FloatArray:
    """The time of each corner: a period apart, or more where the speed limits demand it."""

    def min_durations_s(path_rad: FloatArray) -> FloatArray:
        return np.asarray((np.abs(np.diff(path_rad, axis=0)) / limits.velocity_rad_s).max(axis=1))

    spans_s = min_durations_s(corners_rad)
    # An arm that is away from the rows approaches them at their speed, not at full speed.
    spans_s[0] /= np.clip(
        min_durations_s(points_rad).max() / period_s, _MIN_JOIN_SPEED_FRACTION, 1.0
    )
    return np.concatenate([[0.0], np.cumsum(np.maximum(spans_s, period_s))])


def _averaged(
    joints_rad: FloatArray,
    velocities_rad_s: FloatArray,
    corners_rad: FloatArray,
    times_s: FloatArray,
    ticks: int,
) -> Trajectory:
    """The moving average, over ``ticks`` steps, of the straight lines between the corners."""
    window_s = ticks * PERIOD_S
    # Before the start, the arm is taken to have moved at its present speed.
    waypoint_times_s = np.concatenate([[-window_s], times_s])
    waypoints_rad = np.vstack([corners_rad[0] - velocities_rad_s * window_s, corners_rad])
    grid_s = np.arange(-ticks, int(times_s[-1] / PERIOD_S) + ticks + 2) * PERIOD_S
    lines = np.column_stack(
        [np.interp(grid_s, waypoint_times_s, joint) for joint in waypoints_rad.T]
    )
    velocities = (lines[ticks:] - lines[:-ticks]) / window_s
    steps = (velocities[1:] + velocities[:-1]) / 2 * PERIOD_S
    positions = joints_rad + np.vstack([np.zeros_like(joints_rad), np.cumsum(steps, axis=0)])
    return Trajectory(np.asarray(grid_s[ticks:], dtype=np.float64), positions, velocities)
