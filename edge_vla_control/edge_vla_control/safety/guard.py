"""The one check that every trajectory passes before it reaches a driver."""

import numpy as np
from numpy.typing import ArrayLike

from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.limits import Limits
from edge_vla_control.model.trajectory import Trajectory
from edge_vla_control.parameters import ControlParameters, WorkspaceParameters
from edge_vla_control.safety.rule_checker import SafetyRuleChecker
from edge_vla_description.profile import RobotProfile

_ROUNDING = 1.01
_LONGEST_PERIOD_S = 0.05
_REST_RAD_S = 1e-3
_DRIFT_RAD_S = 2.5e-3


def workspace_excess_m(points_m: FloatArray, workspace: WorkspaceParameters) -> FloatArray:
    """How far each point (..., 3) lies outside the workspace."""
    return np.asarray(
        np.linalg.norm(points_m - np.clip(points_m, workspace.min_m, workspace.max_m), axis=-1)
    )


def stays_in_workspace(points_m: FloatArray, workspace: WorkspaceParameters) -> bool:
    """A tool that starts outside may come back, but may go no farther out."""
    return bool((np.abs(_overshoot(points_m, workspace.min_m, workspace.max_m)) <= 1e-3).all())


def _overshoot(rows: FloatArray, lower: ArrayLike, upper: ArrayLike) -> FloatArray:
    """How far each value passes its bounds, which are widened just enough to hold the first row."""
    return np.asarray(rows - np.clip(rows, np.minimum(lower, rows[0]), np.maximum(upper, rows[0])))


def _rejected(reason: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.GUARD_REJECTED, f"The motion was not started: {reason}.")


class Guard:
    """Trusts nothing about how a trajectory was made."""

    def __init__(
        self, profile: RobotProfile, parameters: ControlParameters, rules: SiteRules = NO_RULES
    ) -> None:
        self.warden = SafetyRuleChecker(profile, rules)
        self._names = profile.joint_names
        self._kinematics = Kinematics(profile)
        self._limits = Limits.of(profile, parameters.speed_scale)
        self._workspace = parameters.workspace
        self._start_tolerance_rad = parameters.arm.start_tolerance_rad

    def check(
        self,
        trajectory: Trajectory,
        joints_rad: FloatArray,
        velocities_rad_s: FloatArray | float = 0.0,
    ) -> None:
        """Raise ``GUARD_REJECTED`` unless an arm at these joints and speeds may run it.

        Raise ``RULE_VIOLATED`` if it could, but the site's rules forbid that.
        """
        self._check_form(trajectory)
        limits, positions = self._limits, trajectory.positions_rad
        velocities = trajectory.velocities_rad_s
        self._require(positions[:1] - joints_rad, self._start_tolerance_rad, "is not at its start")
        self._require(velocities[:1] - velocities_rad_s, _REST_RAD_S, "would start with a jolt")
        self._require(velocities[-1:], _REST_RAD_S, "would not end at rest")
        beyond = _overshoot(positions, limits.lower_rad, limits.upper_rad)
        self._require(beyond, 1e-6, "would pass its position limit")
        self._require(velocities, limits.velocity_rad_s * _ROUNDING, "would move too fast")
        self._require(
            trajectory.accelerations_rad_s2,
            limits.acceleration_rad_s2 * _ROUNDING,
            "would accelerate too hard",
        )
        periods_s = np.diff(trajectory.times_s)[:, None]
        expected = (velocities[:-1] + velocities[1:]) / 2 * periods_s
        slack = (limits.acceleration_rad_s2 * periods_s + _DRIFT_RAD_S) * periods_s
        steps = np.diff(positions, axis=0)
        self._require(steps - expected, slack, "would jump")
        self._require(steps / periods_s, limits.velocity_rad_s * _ROUNDING, "would move too fast")
        if not stays_in_workspace(self._kinematics.tool_pose(positions)[:, :3, 3], self._workspace):
            raise _rejected("the tool would leave the workspace")
        self.warden.check(trajectory)

    def _check_form(self, trajectory: Trajectory) -> None:
        times_s = trajectory.times_s
        tables = (trajectory.positions_rad, trajectory.velocities_rad_s)
        if len(times_s) < 2 or any(t.shape != (len(times_s), len(self._names)) for t in tables):
            raise _rejected(f"it needs two or more points of {len(self._names)} joints")
        if not all(np.isfinite(values).all() for values in (times_s, *tables)):
            raise _rejected("it holds a number that is not finite")
        periods_s = np.diff(times_s)
        if times_s[0] != 0 or periods_s.min() <= 0 or periods_s.max() > _LONGEST_PERIOD_S:
            raise _rejected(f"its times must rise from 0, by at most {_LONGEST_PERIOD_S} s a point")

    def _require(self, values: FloatArray, bound: FloatArray | float, problem: str) -> None:
        over = ~(np.abs(values) <= bound).all(axis=0)  # So that NaN is over, too.
        if over.any():
            raise _rejected(f"{self._names[int(over.argmax())]} {problem}")
