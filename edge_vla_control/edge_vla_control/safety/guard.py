"""The one check that every trajectory passes before it reaches a driver."""

import numpy as np

from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.limits import Limits, overshoot
from edge_vla_control.model.workspace import ToolWorkspace
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.planning_scene import PlanningScene
from edge_vla_control.safety.rule_checker import SafetyRuleChecker
from edge_vla_description.profile import RobotProfile

_LIMIT_TOLERANCE = 1.01  # Rounding may exceed speed and acceleration limits by this factor.
_LONGEST_PERIOD_S = 0.05  # Sparser points could hide a violation between them.
_TABLE_TOLERANCE_M = 0.003
_REST_RAD_S = 1e-3  # The tolerance on the start and end velocities.
_DRIFT_RAD_S = 2.5e-3  # How far positions may drift from the integral of the velocities.


def _rejection_error(reason: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.GUARD_REJECTED, f"The motion was not started: {reason}.")


class Guard:
    """Checks continuity, joint limits, the workspace, the table and the site's rules."""

    def __init__(
        self, profile: RobotProfile, parameters: ControlParameters, rules: SiteRules = NO_RULES
    ) -> None:
        self.rule_checker = SafetyRuleChecker(profile, rules)
        self._names = profile.joint_names
        self._kinematics = Kinematics(profile)
        self._limits = Limits.of(profile, parameters.speed_scale)
        self._workspace = ToolWorkspace(parameters)
        self._table_z_m = parameters.table_z_m
        self._start_tolerance_rad = parameters.arm.start_tolerance_rad

    def check(
        self,
        trajectory: Trajectory,
        joints_rad: FloatArray,
        velocities_rad_s: FloatArray | float = 0.0,
    ) -> None:
        """Raise ``GUARD_REJECTED`` unless an arm at these joints and speeds may run the trajectory.

        Raise ``RULE_VIOLATED`` if the trajectory is valid, but the site's rules forbid it.
        """
        self._check_format(trajectory)
        limits, positions = self._limits, trajectory.positions_rad
        velocities = trajectory.velocities_rad_s
        self._require(positions[:1] - joints_rad, self._start_tolerance_rad, "is not at its start")
        self._require(velocities[:1] - velocities_rad_s, _REST_RAD_S, "would start with a jolt")
        self._require(velocities[-1:], _REST_RAD_S, "would not end at rest")
        excess_rad = overshoot(positions, limits.lower_rad, limits.upper_rad)
        self._require(excess_rad, 1e-6, "would pass its position limit")
        self._require(velocities, limits.velocity_rad_s * _LIMIT_TOLERANCE, "would move too fast")
        max_acceleration = limits.acceleration_rad_s2 * _LIMIT_TOLERANCE
        self._require(
            trajectory.accelerations_rad_s2, max_acceleration, "would accelerate too hard"
        )
        periods_s = np.diff(trajectory.times_s)[:, None]
        expected_steps = (velocities[:-1] + velocities[1:]) / 2 * periods_s
        step_tolerance = (limits.acceleration_rad_s2 * periods_s + _DRIFT_RAD_S) * periods_s
        steps = np.diff(positions, axis=0)
        self._require(steps - expected_steps, step_tolerance, "would jump")
        self._require(
            steps / periods_s, limits.velocity_rad_s * _LIMIT_TOLERANCE, "would move too fast"
        )
        tips_m = self._kinematics.tool_pose(positions)[:, :3, 3]
        if not self._workspace.contains(tips_m):
            raise _rejection_error("the tool would leave the workspace")
        self._check_table(tips_m)
        self.rule_checker.check(trajectory)

    def _check_table(self, tips_m: FloatArray) -> None:
        """Keep the tool out of the table, wherever the workspace's floor does not."""
        scene, declared = self.rule_checker.scene, self._workspace.declared
        obstacles = PlanningScene((), scene, self._table_z_m, declared=declared)
        is_exposed = obstacles.is_table_raised or self._workspace.is_lowered
        for slab in obstacles.table(0.0) if is_exposed else ():
            offsets_m = np.abs(tips_m - slab.solid_to_parent[:3, 3])
            depths_m = (slab.size_m / 2 - offsets_m).min(axis=1)
            # A tool that starts inside the table may leave it, but go no deeper.
            if depths_m.max() > max(depths_m[0], 0.0) + _TABLE_TOLERANCE_M:
                raise _rejection_error("the tool would go into the table")

    def _check_format(self, trajectory: Trajectory) -> None:
        times_s = trajectory.times_s
        arrays = (trajectory.positions_rad, trajectory.velocities_rad_s)
        if len(times_s) < 2 or any(t.shape != (len(times_s), len(self._names)) for t in arrays):
            raise _rejection_error(f"it needs two or more points of {len(self._names)} joints")
        if not all(np.isfinite(values).all() for values in (times_s, *arrays)):
            raise _rejection_error("it holds a number that is not finite")
        periods_s = np.diff(times_s)
        if times_s[0] != 0 or periods_s.min() <= 0 or periods_s.max() > _LONGEST_PERIOD_S:
            raise _rejection_error(
                f"its times must rise from 0, by at most {_LONGEST_PERIOD_S} s a point"
            )

    def _require(self, values: FloatArray, bound: FloatArray | float, problem: str) -> None:
        is_exceeded = ~(np.abs(values) <= bound).all(axis=0)  # Written so that NaN fails too.
        if is_exceeded.any():
            raise _rejection_error(f"{self._names[int(is_exceeded.argmax())]} {problem}")
