"""Speed caps: how a motion's speeds compare with them."""

from collections.abc import Iterator

import numpy as np

from edge_vla_common.geometry import FloatArray
from edge_vla_common.rules import SiteRules, SpeedCap
from edge_vla_control.motion.trajectory import Trajectory
from edge_vla_control.rules.boxes import RobotBoxes
from edge_vla_control.rules.fence import zone_solid
from edge_vla_description.profile import RobotProfile

# A cap is for the arm, which can run faster than its command: by 10% in Gazebo.
_HEADROOM = 1.15
# Timing looks at states about 1 cm apart, so it must be slow a little before a zone begins.
_EARLY_M = 0.025
_INSTANT_S = 1e-5


class Caps:
    """False if there are none. Positions and velocities are rows of joints, or one row."""

    def __init__(self, profile: RobotProfile, rules: SiteRules) -> None:
        self._rules = rules.speed_caps
        self._robot = RobotBoxes(profile) if self._rules else None
        self._widest_m = profile.gripper.max_opening_m

    def __bool__(self) -> bool:
        return bool(self._rules)

    def ratios(self, positions_rad: FloatArray, velocities_rad_s: FloatArray) -> FloatArray:
        """What each row's velocity must be divided by, if that is over 1, to be safely slow."""
        ratios = np.zeros(len(np.atleast_2d(positions_rad)))
        for _, each in self._each(positions_rad, velocities_rad_s, _EARLY_M):
            ratios = np.maximum(ratios, each * _HEADROOM)
        return ratios

    def worst(self, trajectory: Trajectory) -> tuple[float, SpeedCap | None]:
        """The greatest share of a cap that its velocities or its steps take, and that cap."""
        if not self:
            return 0.0, None
        positions = trajectory.positions_rad
        steps = np.diff(positions, axis=0) / np.diff(trajectory.times_s)[:, None]
        ratios = self._each(
            np.vstack([positions, (positions[:-1] + positions[1:]) / 2]),
            np.vstack([trajectory.velocities_rad_s, steps]),
        )
        peaks = [(float(each.max()), rule) for rule, each in ratios]
        return max(peaks, key=lambda peak: peak[0])

    def _each(
        self, positions_rad: FloatArray, velocities_rad_s: FloatArray, within_m: float = 0.0
    ) -> Iterator[tuple[SpeedCap, FloatArray]]:
        if self._robot is None:
            return
        positions, velocities = np.atleast_2d(positions_rad), np.atleast_2d(velocities_rad_s)
        poses = self._robot.kinematics.tool_pose(
            np.array([positions, positions + velocities * _INSTANT_S])
        )
        tool_m_s = np.linalg.norm(poses[1, :, :3, 3] - poses[0, :, :3, 3], axis=1) / _INSTANT_S
        joint_deg_s = np.degrees(np.abs(velocities).max(axis=1))
        for rule in self._rules:
            ratios = np.maximum(
                tool_m_s / (rule.tool_m_s or np.inf), joint_deg_s / (rule.joint_deg_s or np.inf)
            )
            if rule.zone:
                gaps_m = self._robot.gaps_m(
                    positions, self._widest_m, None, [zone_solid(rule.zone)]
                )
                ratios = ratios * (gaps_m.min(axis=(1, 2)) <= within_m)
            yield rule, ratios
