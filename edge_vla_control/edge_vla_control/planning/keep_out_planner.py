"""A planner that also keeps to a world's fence, by the same test as the guard's."""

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
from edge_vla_control.planning.planner import Planner, World
from edge_vla_control.planning.planning_scene import padded

# The planner knows the links' true shapes, and the fence their boxes, which are a little larger.
_BERTHS_M = (0.055, 0.04, 0.02, 0.0)
_SEARCHES = 2
_ROOM_M = 0.07
_BACKING_RAD, _BACKING_STEPS = 0.04, 12


class KeepOutPlanner:
    """See `Planner`. ``hindrances`` counts the paths that each rule has ruled out, by trespass."""

    def __init__(self, planner: Planner, robot: RobotBoxes) -> None:
        self._planner = planner
        self._robot = robot
        self._world = World(obstacles=(), opening_m=0.0)
        self.hindrances: Counter[tuple[Rule, str]] = Counter()

    def set_world(self, world: World) -> None:
        self._world = world
        self._planner.set_world(world)

    def tool_pose(self, joints_rad: FloatArray) -> Transform:
        return self._planner.tool_pose(joints_rad)

    def solve_ik(self, tool_to_base: Transform, seed_rad: FloatArray) -> FloatArray | None:
        return self._planner.solve_ik(tool_to_base, seed_rad)

    def straight_path(self, start_rad: FloatArray, tool_to_base: Transform) -> FloatArray | None:
        return self._planner.straight_path(start_rad, tool_to_base)

    def is_free(self, path_rad: FloatArray) -> bool:
        return self.allows(path_rad, self._world.fence) and self._planner.is_free(path_rad)

    def allows(self, path_rad: FloatArray, fence: KeepOutZones | None) -> bool:
        return self._note(fence.breach(self._robot, path_rad) if fence else None)

    def allows_release(self, tool_to_base: Transform, fence: KeepOutZones | None) -> bool:
        """Whether the hand may be at a pose, and let its load go there."""
        return fence is None or self._note(
            fence.breach_by_hand(self._robot, tool_to_base) or fence.breach_by_fall(tool_to_base)
        )

    def _note(self, barrier: KeepOutZone | None) -> bool:
        if barrier:
            self.hindrances[barrier.rule, barrier.trespass] += 1
        return not barrier

    def free_path(self, start_rad: FloatArray, goal_rad: FloatArray) -> FloatArray | None:
        """Backs away from the barriers at both ends, and gives them a wide berth in between."""
        world = self._world
        if world.fence is None:
            return self._planner.free_path(start_rad, goal_rad)
        ends_rad = np.array([self._backed_away(world.fence, end) for end in (start_rad, goal_rad)])
        try:
            for first in range(_SEARCHES):
                solids = self._widened(world.fence, ends_rad, _BERTHS_M[first:])
                self._planner.set_world(replace(world, obstacles=(*world.obstacles, *solids)))
                path = self._planner.free_path(ends_rad[0], ends_rad[1])
                if path is not None and self.allows(path, world.fence):
                    return np.vstack([start_rad, path, goal_rad])
            return None
        finally:
            self._planner.set_world(world)

    def _backed_away(self, fence: KeepOutZones, joints_rad: FloatArray) -> FloatArray:
        """A state with more room, which a free straight move reaches."""
        steps_rad = _BACKING_RAD * np.vstack([sign * np.eye(len(joints_rad)) for sign in (1, -1)])
        best_rad = joints_rad
        for _ in range(_BACKING_STEPS):
            choices = np.vstack([best_rad, best_rad + steps_rad])
            slack_m = fence.slack_m(self._robot, choices).min(axis=1)
            lack_m = np.maximum(_ROOM_M - slack_m, 0.0).sum(axis=1)
            better = (choices[i] for i in lack_m.argsort() if lack_m[i] < lack_m[0] - 1e-3)
            free = (each for each in better if self.is_free(np.array([joints_rad, each])))
            if (found := next(free, None)) is None:
                break
            best_rad = found
        return best_rad

    def _widened(
        self, fence: KeepOutZones, ends_rad: FloatArray, berths_m: tuple[float, ...]
    ) -> Iterator[Solid]:
        for barrier in fence.barriers:
            choices = [padded(barrier.solid, berth_m) for berth_m in berths_m]
            gaps_m = self._robot.gaps_m(ends_rad, fence.opening_m, fence.load, choices)
            yield from itertools.islice(itertools.compress(choices, gaps_m.min((0, 1)) > 0), 1)
