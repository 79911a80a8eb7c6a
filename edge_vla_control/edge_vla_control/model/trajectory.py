"""Builds trajectories that hold a position, join or slow others, or brake to a stop."""

from collections.abc import Sequence

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.trajectory import Trajectory

PERIOD_S = 0.004
"""The time between points. Gazebo's controller does not interpolate, so a longer one jerks."""


def _ticks_s(count: int) -> FloatArray:
    return np.asarray(np.arange(count) * PERIOD_S, dtype=np.float64)


def standing(joints_rad: FloatArray) -> Trajectory:
    """A trajectory that holds a position. It has two points, as an empty one crashes Gazebo."""
    positions = np.array([joints_rad, joints_rad])
    return Trajectory(_ticks_s(2), positions, np.zeros_like(positions))


def join(pieces: Sequence[Trajectory]) -> Trajectory:
    """Concatenate trajectories. Each must start where the previous one ends."""
    starts_s = np.cumsum([piece.duration_s for piece in pieces])[:-1]
    first, *rest = pieces
    later_s = (piece.times_s[1:] + start_s for piece, start_s in zip(rest, starts_s, strict=True))
    return Trajectory(
        np.concatenate([first.times_s, *later_s]),
        np.vstack([first.positions_rad, *(piece.positions_rad[1:] for piece in rest)]),
        np.vstack([first.velocities_rad_s, *(piece.velocities_rad_s[1:] for piece in rest)]),
    )


def slowed(trajectory: Trajectory, factor: float) -> Trajectory:
    """The same path, taking ``factor`` times as long."""
    times_s, velocities = trajectory.times_s * factor, trajectory.velocities_rad_s / factor
    return Trajectory(times_s, trajectory.positions_rad, velocities)


def brake_along(trajectory: Trajectory, from_s: float, braking_rad_s2: FloatArray) -> Trajectory:
    """The quickest stop that stays on a trajectory's path, which is known to be free.

    It plays the trajectory from ``from_s`` at a rate that falls from 1 to 0.
    """
    time_s, rate = from_s, 1.0
    position, velocity = trajectory.at(time_s)
    positions, velocities = [position], [velocity]
    while rate > 0:
        min_speeds = np.maximum(np.abs(velocities[-1]) - braking_rad_s2 * PERIOD_S, 0.0)
        next_rate = rate
        for _ in range(2):  # Iterate, since the step's length depends on its final rate.
            step_s = (rate + next_rate) / 2 * PERIOD_S
            position, velocity = trajectory.at(time_s + step_s)
            next_rate = min(rate, float((min_speeds / (np.abs(velocity) + 1e-9)).max()))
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
    time_fraction = times_s / times_s[-1]
    positions = joints_rad + np.outer(times_s * (1 - time_fraction / 2), velocities_rad_s)
    return Trajectory(times_s, positions, np.outer(1 - time_fraction, velocities_rad_s))
