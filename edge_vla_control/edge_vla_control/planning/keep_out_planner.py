"""Adds the site's keep-out zones to any motion planner, using the same test as the guard."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edge_vla_common.config.site_rules import Rule
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.solid import Solid
from edge_vla_control.model.keep_out import KeepOutZone, KeepOutZones
from edge_vla_control.model.robot_boxes import RobotBoxes
from edge_vla_control.model.shapes import padded
from edge_vla_control.planning.planner import CollisionWorld, Planner

# Paddings for zones during a search, largest first. They are needed because the motion planner
# checks the links' true shapes, while the zone test uses their slightly larger boxes.
_PADDINGS_M = (0.055, 0.04, 0.02, 0.0)
_MAX_SEARCHES = 2  # Each further search starts from the next smaller padding.
_END_CLEARANCE_M = 0.07  # How far from the zones a search should start and end.
_BACKING_RAD = 0.04  # The joint step by which each end of a search backs away from the zones.
_MAX_BACKING_STEPS = 12


class KeepOutPlanner:
    """Checks and searches paths. ``violations`` counts the paths that each rule has forbidden."""

    def __init__(self, planner: Planner, robot: RobotBoxes) -> None:
        self._planner = planner
        self._robot = robot
        self._world = CollisionWorld(obstacles=(), opening_m=0.0)
        self.violations: Counter[tuple[Rule, str]] = Counter()

    def set_world(self, world: CollisionWorld) -> None:
        self._world = world
        self._planner.set_world(world)

    def is_free(self, path_rad: FloatArray) -> bool:
        return self.allows(path_rad, self._world.keep_out) and self._planner.is_free(path_rad)

    def allows(self, path_rad: FloatArray, keep_out: KeepOutZones | None) -> bool:
        """Whether a path stays out of these zones. Other obstacles are not checked."""
        return self._allows(keep_out.first_violated(self._robot, path_rad) if keep_out else None)

    def allows_release(self, tool_to_base: Transform, keep_out: KeepOutZones | None) -> bool:
        """Whether the rules allow the gripper to be at a pose, and to release its load there."""
        return keep_out is None or self._allows(
            keep_out.violated_by_hand(self._robot, tool_to_base)
            or keep_out.violated_by_release(tool_to_base)
        )

    def _allows(self, zone: KeepOutZone | None) -> bool:
        """Count a violated zone, and return whether there was none."""
        if zone:
            self.violations[zone.rule, zone.violation] += 1
        return not zone

    def free_path(self, start_rad: FloatArray, goal_rad: FloatArray) -> FloatArray | None:
        """Back away from the zones at both ends, and search with the zones as padded obstacles."""
        world = self._world
        if world.keep_out is None:
            return self._planner.free_path(start_rad, goal_rad)
        ends_rad = np.array(
            [self._backed_away(world.keep_out, end) for end in (start_rad, goal_rad)]
        )
        try:
            for first in range(_MAX_SEARCHES):
                solids = self._padded_zones(world.keep_out, ends_rad, _PADDINGS_M[first:])
                self._planner.set_world(replace(world, obstacles=(*world.obstacles, *solids)))
                path = self._planner.free_path(ends_rad[0], ends_rad[1])
                if path is not None and self.allows(path, world.keep_out):
                    return np.vstack([start_rad, path, goal_rad])
            return None
        finally:
            self._planner.set_world(world)

    def _backed_away(self, keep_out: KeepOutZones, joints_rad: FloatArray) -> FloatArray:
        """A nearby state further from the zones, reachable by a free, straight joint move."""
        steps_rad = _BACKING_RAD * np.vstack([sign * np.eye(len(joints_rad)) for sign in (1, -1)])
        best_rad = joints_rad
        for _ in range(_MAX_BACKING_STEPS):
            choices = np.vstack([best_rad, best_rad + steps_rad])
            slack_m = keep_out.slack_m(self._robot, choices).min(axis=1)
            shortfall_m = np.maximum(_END_CLEARANCE_M - slack_m, 0.0).sum(axis=1)
            better_states = (
                choices[i] for i in shortfall_m.argsort() if shortfall_m[i] < shortfall_m[0] - 1e-3
            )
            free_states = (
                each for each in better_states if self.is_free(np.array([joints_rad, each]))
            )
            if (found := next(free_states, None)) is None:
                break
            best_rad = found
        return best_rad

    def _padded_zones(
        self, keep_out: KeepOutZones, ends_rad: FloatArray, paddings_m: tuple[float, ...]
    ) -> Iterator[Solid]:
        """Each zone with the largest padding that leaves both ends of the path free."""
        for zone in keep_out.zones:
            choices = [padded(zone.solid, padding_m) for padding_m in paddings_m]
            gaps_m = self._robot.gaps_m(ends_rad, keep_out.opening_m, keep_out.load, choices)
            fitting_solids = itertools.compress(choices, gaps_m.min((0, 1)) > 0)
            yield from itertools.islice(fitting_solids, 1)  # The first, if there is one.
