"""The limits on the arm's motion: each joint's, and the workspace box for the tool point."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_control.model.speed_caps import SpeedCaps
from edge_vla_control.parameters import WorkspaceParameters
from edge_vla_description.profile import RobotProfile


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
        """A profile's limits. Half the scale doubles every duration, but never slows braking."""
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


def workspace_excess_m(points_m: FloatArray, workspace: WorkspaceParameters) -> FloatArray:
    """How far each point (..., 3) lies outside the workspace."""
    inside_m = np.clip(points_m, workspace.min_m, workspace.max_m)
    return np.asarray(np.linalg.norm(points_m - inside_m, axis=-1))


def stays_in_workspace(points_m: FloatArray, workspace: WorkspaceParameters) -> bool:
    """Whether a path stays inside. One that starts outside may return, but not go further out."""
    return bool((np.abs(overshoot(points_m, workspace.min_m, workspace.max_m)) <= 1e-3).all())


def overshoot(rows: FloatArray, lower: ArrayLike, upper: ArrayLike) -> FloatArray:
    """How far each value exceeds its bounds, once those are widened to include the first row."""
    return np.asarray(rows - np.clip(rows, np.minimum(lower, rows[0]), np.maximum(upper, rows[0])))
