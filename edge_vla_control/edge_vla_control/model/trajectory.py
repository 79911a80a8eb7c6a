"""Timed joint motion, and the pieces that bring it to a stand."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray

PERIOD_S = 0.004
"""The time between points. Gazebo's controller does not interpolate, and jerks on sparser ones."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Times from 0, (n,), with positions and velocities, (n, joints). It ends at rest."""

    times_s: FloatArray
    positions_rad: FloatArray
    velocities_rad_s: FloatArray

    @property
    def duration_s(self) -> float:
        return float(self.times_s[-1])

    @property
    def start_rad(self) -> FloatArray:
        return np.asarray(self.positions_rad[0])

    @property
    def end_rad(self) -> FloatArray:
        return np.asarray(self.positions_rad[-1])

    @property
    def accelerations_rad_s2(self) -> FloatArray:
        """One row for each interval."""
        return np.diff(self.velocities_rad_s, axis=0) / np.diff(self.times_s)[:, None]

    def at(self, time_s: float) -> tuple[FloatArray, FloatArray]:
        """Positions and velocities at a time, which is clamped to the trajectory's own."""
        index = min(max(int(self.times_s.searchsorted(time_s)), 1), len(self.times_s) - 1)
        pair = slice(index - 1, index + 1)
        share = float(np.interp(time_s, self.times_s[pair], (0.0, 1.0)))
        weights = np.array([1 - share, share])
        return weights @ self.positions_rad[pair], weights @ self.velocities_rad_s[pair]

    def until(self, time_s: float) -> "Trajectory":
        """The points up to the first at or after a time. It need not end at rest, so join it."""
        points = slice(int(self.times_s.searchsorted(time_s)) + 1)
        return Trajectory(
            self.times_s[points], self.positions_rad[points], self.velocities_rad_s[points]
        )

    def from_point(self, index: int) -> "Trajectory":
        """The points from this one on, with their times from 0."""
        times_s = self.times_s[index:] - self.times_s[index]
        return Trajectory(times_s, self.positions_rad[index:], self.velocities_rad_s[index:])


def _ticks_s(count: int) -> FloatArray:
    return np.asarray(np.arange(count) * PERIOD_S, dtype=np.float64)


def standing(joints_rad: FloatArray) -> Trajectory:
    """Stay put. It has two points, since an empty trajectory crashes Gazebo."""
    positions = np.array([joints_rad, joints_rad])
    return Trajectory(_ticks_s(2), positions, np.zeros_like(positions))


def join(pieces: Sequence[Trajectory]) -> Trajectory:
    """One after the other. Each must start where the last one ended."""
    starts_s = np.cumsum([piece.duration_s for piece in pieces])[:-1]
    first, *rest = pieces
    return Trajectory(
        np.concatenate(
            [first.times_s, *(p.times_s[1:] + t for p, t in zip(rest, starts_s, strict=True))]
        ),
        np.vstack([first.positions_rad, *(piece.positions_rad[1:] for piece in rest)]),
        np.vstack([first.velocities_rad_s, *(piece.velocities_rad_s[1:] for piece in rest)]),
    )


def brake_along(trajectory: Trajectory, from_s: float, braking_rad_s2: FloatArray) -> Trajectory:
    """The quickest stop that stays on a trajectory's path, which is known to be free.

    It plays the trajectory from ``from_s`` at a rate that falls from 1 to 0.
    """
    time_s, rate = from_s, 1.0
    position, velocity = trajectory.at(time_s)
    positions, velocities = [position], [velocity]
    while rate > 0:
        slowest = np.maximum(np.abs(velocities[-1]) - braking_rad_s2 * PERIOD_S, 0.0)
        next_rate = rate
        for _ in range(2):  # How far the step goes depends on the rate that it ends with.
            step_s = (rate + next_rate) / 2 * PERIOD_S
            position, velocity = trajectory.at(time_s + step_s)
            next_rate = min(rate, float((slowest / (np.abs(velocity) + 1e-9)).max()))
        time_s, rate = time_s + step_s, next_rate if time_s < trajectory.duration_s else 0.0
        positions.append(position)
        velocities.append(velocity * rate)
    return Trajectory(_ticks_s(len(positions)), np.array(positions), np.array(velocities))


def brake_straight(
    joints_rad: FloatArray, velocities_rad_s: FloatArray, braking_rad_s2: FloatArray
) -> Trajectory:
    """The quickest stop of an arm that has left its trajectory."""
    steps = max(int(np.ceil((np.abs(velocities_rad_s) / braking_rad_s2).max() / PERIOD_S)), 1)
    times_s = _ticks_s(steps + 1)
    share = times_s / times_s[-1]
    return Trajectory(
        times_s,
        joints_rad + np.outer(times_s * (1 - share / 2), velocities_rad_s),
        np.outer(1 - share, velocities_rad_s),
    )
