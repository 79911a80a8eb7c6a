"""Smooth curves through joint space, and their time-optimal parameterisation.

The method is TOPP-RA (Pham and Pham, 2018), in which each step has a closed form for box limits. It
is written out because Humble's ``moveit_py`` has no retiming, and the ``toppra`` package has no
wheel for aarch64.
"""

import numpy as np
from scipy.interpolate import BSpline, CubicHermiteSpline

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.model.limits import Limits
from edge_vla_control.model.trajectory import PERIOD_S, slowed, standing

_GRID_STEP_RAD = 0.01  # The distance between the grid points at which limits are enforced.
_GRID_TURN_RAD = 0.03  # The largest change of direction between two grid points.
_SAMPLES_PER_SPAN = 60
_MIN_LENGTH_RAD = 1e-5  # A shorter curve is a standstill.
_CAP_MARGIN_FACTOR = 1.002  # Keeps rounding from taking a speed just over a cap.


class Curve:
    """A B-spline from the first control point to the last, which rounds off those between.

    It stays close to closely spaced control points, so a straight line stays straight.
    """

    def __init__(self, controls_rad: FloatArray) -> None:
        self.controls_rad = controls_rad
        self._degree = min(3, len(controls_rad) - 1)
        self._spans = len(controls_rad) - self._degree
        self._knots = np.pad(np.arange(self._spans + 1.0), self._degree, mode="edge")
        self._spline = BSpline(self._knots, controls_rad, self._degree)

    def sample_near(self, first: int, last: int) -> FloatArray:
        """A dense path along the part that the control points ``first`` to ``last`` influence."""
        start, end = self._knots[first], self._knots[last + self._degree + 1]
        return np.asarray(self._spline(self._grid(start, end)))

    def timed(self, limits: Limits) -> Trajectory:
        """The quickest motion along the curve, from rest to rest."""
        if np.ptp(self.controls_rad, axis=0).max() < _MIN_LENGTH_RAD:
            return standing(self.controls_rad[-1])
        grid = self._grid(0, self._spans)
        points, slopes = self._spline(grid), self._spline(grid, 1)
        second_derivatives = self._spline(grid, 2) if self._degree > 1 else np.zeros_like(points)
        speeds = np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-12)
        tangents = slopes / speeds
        curvatures = (
            second_derivatives
            - tangents * (second_derivatives * tangents).sum(axis=1, keepdims=True)
        ) / speeds**2
        steps = np.maximum(np.linalg.norm(np.diff(points, axis=0), axis=1), 1e-12)
        rates = _fastest_rates(points, steps, tangents, curvatures, limits)
        return _within_limits(_sample(points, tangents, steps, rates), limits)

    def _grid(self, start: float, end: float) -> FloatArray:
        """Spline parameters whose points are close in both distance and direction."""
        fine = np.linspace(start, end, max(round(end - start), 1) * _SAMPLES_PER_SPAN + 1)
        slopes = self._spline(fine, 1)
        tangents = slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-12)
        cost = np.linalg.norm(np.diff(self._spline(fine), axis=0), axis=1) / _GRID_STEP_RAD
        cost += np.linalg.norm(np.diff(tangents, axis=0), axis=1) / _GRID_TURN_RAD
        total = np.concatenate([[0.0], np.cumsum(cost + 1e-9)])
        return np.interp(np.linspace(0, total[-1], 2 * int(total[-1] / 2) + 21), total, fine)


def _fastest_rates(
    points: FloatArray,
    steps: FloatArray,
    tangents: FloatArray,
    curvatures: FloatArray,
    limits: Limits,
) -> FloatArray:
    """The highest feasible speed along the path at each grid point.

    Let x be the squared speed at an interval's start, and u the acceleration along it. At both ends
    of the interval, a joint's limit requires |u + coupling * x| <= u_max.
    """
    double_steps = 2 * steps[:, None]
    gains = np.hstack([tangents[:-1], tangents[1:] + double_steps * curvatures[1:]])
    gains = np.where(np.abs(gains) < 1e-7, 1e-7, gains)
    u_max = np.tile(limits.acceleration_rad_s2, 2) / np.abs(gains)
    coupling = np.hstack([curvatures[:-1], curvatures[1:]]) / gains

    def bound(limit: FloatArray, factor: FloatArray) -> FloatArray:
        """The largest x with factor * x <= limit."""
        return np.asarray(limit / np.maximum(factor, 1e-30))

    by_velocity = bound(limits.velocity_rad_s**2, tangents[:-1] ** 2)
    by_acceleration = bound(
        u_max[:, None] + u_max[..., None], coupling[:, None] - coupling[..., None]
    )
    by_next_speed = bound(
        double_steps * u_max, double_steps * coupling - 1
    )  # The next squared speed must not become negative.
    ceilings = np.hstack([by_velocity, by_acceleration.min(axis=1), by_next_speed]).min(axis=1)
    if limits.caps:
        ratios = limits.caps.ratios(points[:-1], tangents[:-1])
        ceilings = np.minimum(ceilings, 1 / np.maximum(ratios, 1e-9) ** 2)
    # At full acceleration, the next x is x_factor * x + x_increment.
    x_increment, x_factor = double_steps * u_max, 1 - double_steps * coupling
    squared_speeds = np.zeros(len(tangents))
    for i in reversed(range(1, len(steps))):  # Backward pass: the arm must be able to stop.
        squared_speeds[i] = min(
            ceilings[i], bound(squared_speeds[i + 1] + x_increment[i], x_factor[i]).min()
        )
    for i in range(len(steps) - 1):  # Forward pass: accelerate as hard as possible.
        squared_speeds[i + 1] = min(
            squared_speeds[i + 1],
            max((x_factor[i] * squared_speeds[i] + x_increment[i]).min(), 1e-8),
        )
    return np.sqrt(squared_speeds)


def _sample(
    points: FloatArray, tangents: FloatArray, steps: FloatArray, rates: FloatArray
) -> Trajectory:
    """Sample the timed path about every `PERIOD_S`."""
    lengths = np.concatenate([[0.0], np.cumsum(steps)])
    knots_s = np.concatenate([[0.0], np.cumsum(2 * steps / (rates[:-1] + rates[1:]))])
    times_s = np.linspace(0, knots_s[-1], int(np.ceil(knots_s[-1] / PERIOD_S)) + 2)
    rate = np.interp(times_s, knots_s, rates)
    index = np.minimum(np.searchsorted(knots_s, times_s, side="right") - 1, len(steps) - 1)
    length = lengths[index] + (rates[index] + rate) / 2 * (times_s - knots_s[index])
    path = CubicHermiteSpline(lengths, points, tangents)
    return Trajectory(times_s, path(length), path(length, 1) * rate[:, None])


def _within_limits(trajectory: Trajectory, limits: Limits) -> Trajectory:
    """Slow a trajectory uniformly, since it may slightly exceed its limits between grid points."""
    cap_ratio = limits.caps.worst(trajectory)[0] if limits.caps else 0.0
    slowdown = max(
        1.0,
        cap_ratio * _CAP_MARGIN_FACTOR,
        (np.abs(trajectory.velocities_rad_s) / limits.velocity_rad_s).max(),
        (np.abs(trajectory.accelerations_rad_s2) / limits.acceleration_rad_s2).max() ** 0.5,
    )
    return slowed(trajectory, slowdown)
