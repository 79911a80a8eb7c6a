"""The trajectory that the arm is running for a policy, onto which new segments are spliced."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.execution.executor import Splice
from edge_vla_control.execution.following.chunks import Segment, rejection_error
from edge_vla_control.execution.following.collision_monitor import CollisionMonitor
from edge_vla_control.execution.following.smoothing import smoothed
from edge_vla_control.execution.manipulator import Manipulator
from edge_vla_control.model.limits import Limits
from edge_vla_control.model.trajectory import PERIOD_S, join

_FIRST_LEAD_S = 0.12  # A splice branches off this far ahead of the arm. Doubled if too late.
_MAX_SLOWDOWNS = 4  # How many times a piece may be slowed down to meet the speed caps.


@dataclass(eq=False)
class ActiveTrajectory:
    """Holds ``trajectory``, which is always free of collisions and ends at rest.

    A new segment is checked while the arm moves on, so it branches off a little ahead of the arm.
    """

    _arm: Manipulator
    _monitor: CollisionMonitor
    _speed_scale: float
    trajectory: Trajectory = field(init=False)
    _lead_s: float = _FIRST_LEAD_S
    _unspliceable_segment: Segment | None = None  # A segment that must start from rest.

    def start(self, joints_rad: FloatArray, segment: Segment) -> None:
        """Start from rest, or raise if the segment would break a rule or collide."""
        self.trajectory, _ = self._smoothed_piece(
            joints_rad, np.zeros_like(joints_rad), segment, 0.0
        )
        # Check the site rules first, as a broken rule is a more useful error than a collision.
        self._arm.rule_checker.check(self.trajectory)
        if not self._monitor.is_free(self.trajectory.positions_rad):
            raise rejection_error(self._monitor.collision(self.trajectory.positions_rad))

    def left_s(self, progress_s: float) -> float:
        """The time still to run. It is never 0, which would mean that the arm has arrived."""
        return max(self.trajectory.duration_s - progress_s, PERIOD_S)

    def branch(
        self, progress_s: float, segment: Segment, on_spliced: Callable[[], object]
    ) -> Splice | None:
        """The splice onto a segment, or None if the segment must start from rest."""
        if (
            segment is self._unspliceable_segment
            or progress_s + self._lead_s >= self.trajectory.duration_s
        ):
            return None
        common_prefix = self.trajectory.until(progress_s + self._lead_s)
        piece, is_within_limits = self._smoothed_piece(
            common_prefix.end_rad, common_prefix.velocities_rad_s[-1], segment, self._lead_s
        )
        # The arm's momentum may have caused the failure, so retry the segment from rest later.
        if not (is_within_limits and self._is_allowed(piece)):
            self._unspliceable_segment = segment
            return None

        def splice(head: Trajectory) -> Trajectory | None:
            if len(head.times_s) > len(common_prefix.times_s):
                self._lead_s *= 2  # The arm has passed the branch point already.
                return None
            self.trajectory = join([common_prefix, piece])
            on_spliced()
            return self.trajectory.from_point(len(head.times_s) - 1)

        return splice

    def _is_allowed(self, piece: Trajectory) -> bool:
        try:
            self._arm.rule_checker.check(piece)
        except EdgeVlaError:
            return False
        return self._monitor.is_free(piece.positions_rad)

    def _smoothed_piece(
        self, joints_rad: FloatArray, velocities_rad_s: FloatArray, segment: Segment, delay_s: float
    ) -> tuple[Trajectory, bool]:
        """A trajectory that starts ``delay_s`` from now, and whether it obeys every limit."""
        begun_s = math.inf if segment.begun_s is None else segment.begun_s
        overdue_s = max(self._arm.feed.clock_s() + delay_s - begun_s, 0.0)
        limits, caps = Limits.of(self._arm.profile, self._speed_scale), self._arm.rule_checker.caps
        speed_fraction = 1.0
        for _ in range(_MAX_SLOWDOWNS):
            piece = smoothed(
                joints_rad,
                velocities_rad_s,
                segment.points_rad,
                segment.period_s / (speed_fraction * self._speed_scale),
                replace(limits, velocity_rad_s=limits.velocity_rad_s * speed_fraction),
                overdue_s,
            )
            ratio = float(caps.ratios(piece.positions_rad, piece.velocities_rad_s).max())
            if ratio <= 1:
                break
            speed_fraction *= (
                0.97 / ratio
            )  # Aim a little under the cap, so that one retry is usually enough.
        positions = piece.positions_rad
        in_range = (limits.lower_rad <= positions) & (positions <= limits.upper_rad)
        return piece, ratio <= 1 and bool(in_range.all())
