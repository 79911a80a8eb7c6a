"""The part of the guard that checks every motion of the arm and fingers against site rules."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edge_vla_common.config.site_rules import SiteRules
from edge_vla_common.errors import ConfigurationError
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_common.types.solid import Load
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.model.keep_out import KeepOutZone, KeepOutZones, keep_out_zones, resample_path
from edge_vla_control.model.limits import SpeedCaps
from edge_vla_control.model.robot_boxes import RobotBoxes
from edge_vla_description.profile import RobotProfile


class SafetyRuleChecker:
    """Checks motions against site rules, and raises ``RULE_VIOLATED`` naming the broken rule."""

    def __init__(self, profile: RobotProfile, rules: SiteRules) -> None:
        """Raise `ConfigurationError` if the home pose is in a keep-out zone."""
        self.rules = rules
        self.scene: Scene | None = None
        self.caps = SpeedCaps(profile, rules)
        widest_m = profile.gripper.max_opening_m
        self.gripper_state: Callable[[], tuple[float, Load]] = lambda: (widest_m, ())
        """Returns the widest opening that the fingers have or are moving to, and their load."""
        self._robot = RobotBoxes(profile) if rules.keep_out or rules.never_move else None
        self._zones = keep_out_zones(rules, None)
        self._lacks_scene = bool(rules.never_move)
        if self._robot and self._zones:
            keep_out = KeepOutZones(zones=self._zones, opening_m=widest_m)
            if zone := keep_out.first_violated(self._robot, np.array([profile.home_rad])):
                raise ConfigurationError(
                    f"At home the arm is in the keep-out zone '{zone.rule.name}' of "
                    f"{rules.file}. Shrink the zone, or change home in the robot profile."
                )

    @property
    def has_keep_out_zones(self) -> bool:
        return bool(self._zones)

    def set_scene(
        self, scene: Scene | None, held_id: int = NO_ENTITY, *, withdrawing: bool = False
    ) -> None:
        """Set the scene for the following checks.

        With a ``never_move`` rule, motion needs a scene, unless it is ``withdrawing``: going home
        or opening the fingers.
        """
        if scene and scene.rules_digest not in ("", self.rules.digest):
            raise ConfigurationError(
                f"The agent's rules are not control's ({self.rules.file or 'none'}). Give both the "
                "same file, and restart both after a change to it."
            )
        self.scene = scene
        self._zones = keep_out_zones(self.rules, scene, [held_id])
        self._lacks_scene = bool(self.rules.never_move) and scene is None and not withdrawing
        self._require_scene()

    def check(self, trajectory: Trajectory) -> None:
        """Check a trajectory against the speed caps and the keep-out zones.

        An arm that starts too close to a zone must get no closer, and must end clear of the zone.
        The exception is open fingers around a protected entity: if they do not touch it, they may
        take several motions to leave.
        """
        self._require_scene()
        ratio, rule = self.caps.worst(trajectory)
        if rule and ratio > 1:
            raise self.rules.violation(rule, f"The arm would move at {ratio:.0%} of a speed cap")
        if self._robot and self._zones:
            opening_m, load = self.gripper_state()
            keep_out = KeepOutZones(zones=self._zones, opening_m=opening_m, load=load)
            escape_zones = replace(keep_out, escape_start_rad=trajectory.start_rad)
            self._raise_if_violated(
                "The arm", escape_zones.first_violated(self._robot, trajectory.positions_rad)
            )
            violations_at_end = keep_out.slack_m(self._robot, trajectory.end_rad[None]) < 0
            # Open fingers may end around a protected entity, but never around a fixed zone.
            violations_at_end[:, self._robot.jaws_index] &= [
                each.entity_id == NO_ENTITY for each in self._zones
            ]
            self._raise_if_violated("The arm", keep_out.first_flagged(violations_at_end))

    def check_fingers(self, path_rad: FloatArray, from_m: float, to_m: float) -> None:
        """Check a change of opening that may happen anywhere on the arm's remaining path."""
        self._require_scene()
        robot = self._robot
        if not (robot and self._zones):
            return
        states_rad = resample_path(path_rad)
        keep_out = KeepOutZones(zones=self._zones, opening_m=from_m)
        before_m = keep_out.slack_m(robot, states_rad)
        after_m = replace(keep_out, opening_m=to_m).slack_m(robot, states_rad)
        violations = (after_m < 0) & (before_m >= 0)
        if to_m < from_m:  # The fingers must not close on a zone that lies between them.
            violations[:, robot.jaws_index] |= before_m[:, robot.jaws_index] < 0
        self._raise_if_violated("The fingers", keep_out.first_flagged(violations))
        if to_m > from_m:
            loaded_zones = replace(keep_out, load=self.gripper_state()[1])
            self._raise_if_violated(
                "The arm",
                loaded_zones.violated_by_release(robot.kinematics.tool_pose(states_rad[0])),
            )

    def _require_scene(self) -> None:
        if self._lacks_scene:
            raise self.rules.violation(
                self.rules.never_move[0],
                "Control has been sent no scene, so it cannot tell what the arm would touch",
            )

    def _raise_if_violated(self, subject: str, zone: KeepOutZone | None) -> None:
        if zone:
            raise self.rules.violation(zone.rule, f"{subject} would {zone.violation}")
