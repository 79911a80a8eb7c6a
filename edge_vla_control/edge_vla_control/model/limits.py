"""The limits on the arm's motion: each joint's, and the site's speed caps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_vla_common.config.site_rules import SiteRules, SpeedCap, Zone
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.model.keep_out import zone_solid
from edge_vla_control.model.robot_boxes import RobotBoxes
from edge_vla_description.profile import RobotProfile

# Planned speeds are the cap divided by this, since the arm can overshoot its commanded speed (by
# 10% in Gazebo).
_HEADROOM = 1.15
_ZONE_LEAD_M = 0.025  # Slow down this far before a zone: timed states are 1 cm apart.
_DIFFERENCE_STEP_S = 1e-5  # The step of the finite difference that gives the tool's speed.
# States this close share one zone test. The test is slow, and could delay a stop while a policy's
# motion is being spliced.
_SAME_STATE_RAD = 0.004
_NEAR_CAP_FRACTION = 0.95  # Below this fraction of a cap, the zone test is skipped.


class SpeedCaps:
    """The site's speed caps. Falsy if there are none. Arrays are (states, joints) along a path."""

    def __init__(self, profile: RobotProfile, rules: SiteRules) -> None:
        self._rules = rules.speed_caps
        self._robot = RobotBoxes(profile) if self._rules else None
        self._widest_m = profile.gripper.max_opening_m

    def __bool__(self) -> bool:
        return bool(self._rules)

    def ratios(self, positions_rad: FloatArray, velocities_rad_s: FloatArray) -> FloatArray:
        """Each state's speed divided by its cap, with headroom. Above 1, slow by that factor."""
        ratios = np.zeros(len(positions_rad))
        steps_rad = np.diff(positions_rad, axis=0, prepend=positions_rad[:1])
        # Group neighbouring states, and test only the first of each group against the zones.
        bins = np.cumsum(np.linalg.norm(steps_rad, axis=1)) // _SAME_STATE_RAD
        _, first_indices, groups = np.unique(bins, return_index=True, return_inverse=True)
        for rule, fractions in self._cap_fractions(positions_rad, velocities_rad_s):
            if rule.zone:
                fractions *= self._is_within(positions_rad[first_indices], rule.zone, _ZONE_LEAD_M)[
                    groups
                ]
            ratios = np.maximum(ratios, fractions * _HEADROOM)
        return ratios

    def worst(self, trajectory: Trajectory) -> tuple[float, SpeedCap | None]:
        """The largest fraction of a cap that a trajectory uses, and that cap.

        Both the stated velocities and the steps between positions count. A fraction well below 1
        may come from outside the cap's zone.
        """
        if not self:
            return 0.0, None
        points = trajectory.positions_rad
        steps = np.diff(points, axis=0) / np.diff(trajectory.times_s)[:, None]
        positions = np.vstack([points, (points[:-1] + points[1:]) / 2])
        peaks = []
        for rule, fractions in self._cap_fractions(
            positions, np.vstack([trajectory.velocities_rad_s, steps])
        ):
            if rule.zone and (is_fast := fractions > _NEAR_CAP_FRACTION).any():
                fractions[is_fast] *= self._is_within(positions[is_fast], rule.zone, 0.0)
            peaks.append((float(fractions.max()), rule))
        return max(peaks, key=lambda peak: peak[0])

    def _cap_fractions(
        self, positions_rad: FloatArray, velocities_rad_s: FloatArray
    ) -> Iterator[tuple[SpeedCap, FloatArray]]:
        """For each cap, every state's speed as a fraction of it, ignoring the cap's zone."""
        if self._robot is None:
            return
        poses = self._robot.kinematics.tool_pose(
            np.array([positions_rad, positions_rad + velocities_rad_s * _DIFFERENCE_STEP_S])
        )
        tool_m_s = (
            np.linalg.norm(poses[1, :, :3, 3] - poses[0, :, :3, 3], axis=1) / _DIFFERENCE_STEP_S
        )
        joint_deg_s = np.degrees(np.abs(velocities_rad_s).max(axis=1))
        for rule in self._rules:
            tool_fraction = tool_m_s / (rule.tool_m_s or np.inf)
            yield rule, np.maximum(tool_fraction, joint_deg_s / (rule.joint_deg_s or np.inf))

    def _is_within(self, positions_rad: FloatArray, zone: Zone, gap_m: float) -> NDArray[np.bool_]:
        assert self._robot is not None
        gaps_m = self._robot.gaps_m(positions_rad, self._widest_m, (), [zone_solid(zone)])
        return np.asarray(gaps_m.min(axis=(1, 2)) <= gap_m)


@dataclass(frozen=True, eq=False)
class Limits:
    """The limits of each arm joint, and the site's speed caps."""

    lower_rad: FloatArray
    upper_rad: FloatArray
    velocity_rad_s: FloatArray
    acceleration_rad_s2: FloatArray
    braking_rad_s2: FloatArray
    caps: SpeedCaps | None = None

    @staticmethod
    def of(
        profile: RobotProfile, speed_scale: float = 1.0, caps: SpeedCaps | None = None
    ) -> "Limits":
        """A profile's limits. Halving ``speed_scale`` doubles durations, except for braking."""
        joints = profile.joints
        return Limits(
            np.array([joint.lower_rad for joint in joints]),
            np.array([joint.upper_rad for joint in joints]),
            np.array([joint.velocity_rad_s for joint in joints]) * speed_scale,
            np.array([joint.acceleration_rad_s2 for joint in joints]) * speed_scale**2,
            np.array([joint.braking_rad_s2 for joint in joints]),
            caps,
        )

    def travel_time_s(self, start_rad: FloatArray, goal_rad: FloatArray) -> float:
        """The shortest time from rest to rest, which the slowest joint determines."""
        distance = np.abs(goal_rad - start_rad)
        peak = np.minimum(self.velocity_rad_s, np.sqrt(distance * self.acceleration_rad_s2))
        return float((distance / np.maximum(peak, 1e-9) + peak / self.acceleration_rad_s2).max())


def overshoot(rows: FloatArray, lower: ArrayLike, upper: ArrayLike) -> FloatArray:
    """How far each value exceeds its bounds, once those are widened to include the first row."""
    return np.asarray(rows - np.clip(rows, np.minimum(lower, rows[0]), np.maximum(upper, rows[0])))
