"""The part of the guard that holds every motion of the arm and the fingers to the site's rules."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edge_vla_common.config.site_rules import SiteRules
from edge_vla_common.errors import ConfigurationError
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_common.types.solid import Solid
from edge_vla_control.model.keep_out import KeepOutZone, KeepOutZones, barriers_of, evenly
from edge_vla_control.model.robot_boxes import RobotBoxes
from edge_vla_control.model.trajectory import Trajectory
from edge_vla_control.safety.speed_caps import Caps
from edge_vla_description.profile import RobotProfile


class SafetyRuleChecker:
    """Each check raises ``RULE_VIOLATED``, and cites the rule."""

    def __init__(self, profile: RobotProfile, rules: SiteRules) -> None:
        """Raise `ConfigurationError` if the rules leave the arm no home."""
        self.rules = rules
        self.caps = Caps(profile, rules)
        widest_m = profile.gripper.max_opening_m
        self.hand: Callable[[], tuple[float, Solid | None]] = lambda: (widest_m, None)
        """Tells the widest that the fingers are or are about to be, and their load."""
        self._robot = RobotBoxes(profile) if rules.keep_out or rules.never_move else None
        self._barriers = barriers_of(rules, None)
        self._blind = bool(rules.never_move)
        if self._robot and self._barriers:
            fence = KeepOutZones(barriers=self._barriers, opening_m=widest_m)
            if barrier := fence.breach(self._robot, np.array([profile.home_rad])):
                raise ConfigurationError(
                    f"At home the arm is in the keep-out zone '{barrier.rule.name}' of "
                    f"{rules.file}. Shrink the zone, or change home in the robot profile."
                )

    @property
    def has_barriers(self) -> bool:
        return bool(self._barriers)

    def hear(
        self, scene: Scene | None, held_id: int = NO_ENTITY, *, withdrawing: bool = False
    ) -> None:
        """Learn the table for the motions to come. Only an arm that withdraws needs none."""
        if scene and scene.rules_digest not in ("", self.rules.digest):
            raise ConfigurationError(
                f"The agent's rules are not control's ({self.rules.file or 'none'}). Give both the "
                "same file, and restart both after a change to it."
            )
        self._barriers = barriers_of(self.rules, scene, [held_id])
        self._blind = bool(self.rules.never_move) and scene is None and not withdrawing
        self._require_sight()

    def check(self, trajectory: Trajectory) -> None:
        """An arm that starts too near a barrier may only leave, all the way and no nearer.

        Fingers that are round a protected thing without touching it may leave in several motions.
        """
        self._require_sight()
        self._check_speeds(trajectory)
        if self._robot and self._barriers:
            opening_m, load = self.hand()
            fence = KeepOutZones(barriers=self._barriers, opening_m=opening_m, load=load)
            leaving = replace(fence, leaving_rad=trajectory.start_rad)
            self._refuse("The arm", leaving.breach(self._robot, trajectory.positions_rad))
            at_end = fence.slack_m(self._robot, trajectory.end_rad[None]) < 0
            at_end[:, self._robot.jaws] &= [each.entity_id == NO_ENTITY for each in self._barriers]
            self._refuse("The arm", fence.first_of(at_end))

    def check_fingers(self, path_rad: FloatArray, from_m: float, to_m: float) -> None:
        """For a change of the opening anywhere on the path that the arm has yet to follow."""
        self._require_sight()
        robot = self._robot
        if not (robot and self._barriers):
            return
        states_rad = evenly(path_rad)
        fence = KeepOutZones(barriers=self._barriers, opening_m=from_m)
        before_m = fence.slack_m(robot, states_rad)
        after_m = replace(fence, opening_m=to_m).slack_m(robot, states_rad)
        passed = (after_m < 0) & (before_m >= 0)
        if to_m < from_m:
            passed[:, robot.jaws] |= before_m[:, robot.jaws] < 0
        self._refuse("The fingers", fence.first_of(passed))
        if to_m > from_m:
            laden = replace(fence, load=self.hand()[1])
            self._refuse("The arm", laden.breach_by_fall(robot.kinematics.tool_pose(states_rad[0])))

    def _check_speeds(self, trajectory: Trajectory) -> None:
        ratio, rule = self.caps.worst(trajectory)
        if rule and ratio > 1:
            raise self.rules.violation(rule, f"The arm would move at {ratio:.0%} of a speed cap")

    def _require_sight(self) -> None:
        if self._blind:
            raise self.rules.violation(
                self.rules.never_move[0],
                "Control has been sent no scene, so it cannot tell what the arm would touch",
            )

    def _refuse(self, subject: str, barrier: KeepOutZone | None) -> None:
        if barrier:
            raise self.rules.violation(barrier.rule, f"{subject} would {barrier.trespass}")
