"""A timed joint trajectory, as the control node sends it to an arm's driver."""

from dataclasses import dataclass

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Times from 0, (n,), with joint positions and velocities, (n, joints). It ends at rest."""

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
        """The acceleration over each interval between two points, (n - 1, joints)."""
        return np.diff(self.velocities_rad_s, axis=0) / np.diff(self.times_s)[:, None]

    def at(self, time_s: float) -> tuple[FloatArray, FloatArray]:
        """Interpolate the positions and velocities at a time, clamped to the duration."""
        index = min(max(int(self.times_s.searchsorted(time_s)), 1), len(self.times_s) - 1)
        pair = slice(index - 1, index + 1)
        fraction = float(np.interp(time_s, self.times_s[pair], (0.0, 1.0)))
        weights = np.array([1 - fraction, fraction])
        return weights @ self.positions_rad[pair], weights @ self.velocities_rad_s[pair]

    def until(self, time_s: float) -> "Trajectory":
        """The part up to the first point at or after a time. That part need not end at rest."""
        points = slice(int(self.times_s.searchsorted(time_s)) + 1)
        return Trajectory(
            self.times_s[points], self.positions_rad[points], self.velocities_rad_s[points]
        )

    def from_point(self, index: int) -> "Trajectory":
        """The part from one point on, with its times shifted to start at 0."""
        times_s = self.times_s[index:] - self.times_s[index]
        return Trajectory(times_s, self.positions_rad[index:], self.velocities_rad_s[index:])
