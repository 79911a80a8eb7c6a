"""Quick, collision-free motions between joint positions.

Each query takes two worlds. ``padded`` keeps a gap around everything, and holds wherever the arm
moves freely. ``tight`` has no gap, and holds on the straight lines into and out of close quarters.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.limits import Limits
from edge_vla_control.model.trajectory import Trajectory, join
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.lines import LINE_STEP_M, UP, line_from
from edge_vla_control.planning.planner import Planner, World
from edge_vla_control.planning.timing import Curve
from edge_vla_control.safety.guard import stays_in_workspace, workspace_excess_m
from edge_vla_control.safety.speed_caps import Caps
from edge_vla_description.profile import RobotProfile

_COLUMN_M = 0.32
# How many line steps above the clear height a curve's corner lies: at the start, and at the goal.
_ARCHES = ((0, 4), (4, 4), (10, 10), (18, 18), (32, 32))
# The first arch tried has its corners this share of the way towards each other. That makes them
# blunter, so the arm slows less there.
_LEAN = 0.12
_LEANING_STEPS = 4
_PIN_RAD = 0.08
_SPARE_SEEDS = 12
_SEARCHES = 2


@dataclass(frozen=True, eq=False)
class Column:
    """Joints along a free line, a step apart. From index ``clear`` on, the padded world holds."""

    joints_rad: FloatArray
    clear: int

    def above(self, steps: int) -> FloatArray:
        """The joints so many steps past the clear height, or at the line's end."""
        return np.asarray(self.joints_rad[min(self.clear + steps, len(self.joints_rad) - 1)])

    def leaning_to(self, other_rad: FloatArray) -> FloatArray:
        """A corner a little above the clear height, and a little towards another state."""
        corner_rad = self.above(_LEANING_STEPS)
        return corner_rad + _LEAN * (other_rad - corner_rad)

    @property
    def way_out_rad(self) -> FloatArray:
        return self.joints_rad[: self.clear + 1]

    @property
    def controls_rad(self) -> FloatArray:
        """The way out for a curve, which leaves its control points a step early."""
        return self.joints_rad[: self.clear + 2 if self.clear else 1]


class TransitPlanner:
    """Prefers one smooth arch, and searches only where none is free."""

    def __init__(
        self,
        profile: RobotProfile,
        parameters: ControlParameters,
        planner: Planner,
        rules: SiteRules = NO_RULES,
    ) -> None:
        self._planner = planner
        self._workspace = parameters.workspace
        self.kinematics = Kinematics(profile)
        self.limits = Limits.of(profile, parameters.speed_scale, Caps(profile, rules))
        self.home_rad = np.array(profile.home_rad)
        self._home_pose = planner.tool_pose(self.home_rad)
        axes = self.kinematics.joint_axes(self.home_rad)
        self._base_turn = round(float(axes[0] @ UP))
        self._wrist_turn = round(float(axes[-1] @ self._home_pose[:3, 2]))
        spread = np.random.default_rng(0).uniform(-2, 2, (_SPARE_SEEDS, len(self.home_rad)))
        self._spare_seeds = self.home_rad + spread

    def reach(self, tool_to_base: Transform, start_rad: FloatArray) -> list[FloatArray]:
        """The ways to put the tool at a pose, with the least travel first. They may collide."""
        if workspace_excess_m(tool_to_base[:3, 3], self._workspace) > 0:
            return []
        # Home shows the posture that the user wants, if the tool points the same way there.
        seeds = [self._aimed_seed(tool_to_base), start_rad]
        like_home = tool_to_base[:3, 2] @ self._home_pose[:3, 2] > 0.9
        found = []
        for seed in seeds if like_home else [*seeds, *self._spare_seeds]:
            seed = np.clip(seed, self.limits.lower_rad, self.limits.upper_rad)
            if (joints := self._planner.solve_ik(tool_to_base, seed)) is not None:
                found.append(self._nearest_turns(joints, start_rad))
                if like_home:
                    break
        return sorted(found, key=lambda joints: self.limits.travel_time_s(start_rad, joints))

    def is_free(self, joints_rad: FloatArray, world: World) -> bool:
        """Of one state, or of a path."""
        self._planner.set_world(world)
        return self._planner.is_free(np.atleast_2d(joints_rad))

    def column(
        self,
        foot_rad: FloatArray,
        tight: World,
        padded: World,
        least_m: float,
        direction: FloatArray = UP,
        length_m: float = _COLUMN_M,
    ) -> Column | None:
        """The line out of a place, if it is free for ``least_m`` and until it is in the clear."""
        if not self.is_free(foot_rad, tight):
            return None
        line = line_from(self._planner, self.kinematics, foot_rad, direction, length_m)
        excess_m = workspace_excess_m(self.kinematics.tool_pose(line)[:, :3, 3], self._workspace)
        self._planner.set_world(tight)
        for index in range(1, len(line)):
            step = line[index - 1 : index + 1]
            if excess_m[index] > excess_m[0] + 1e-4 or not self._planner.is_free(step):
                line = line[:index]
                break
        self._planner.set_world(padded)
        for index in range(int(np.ceil(least_m / LINE_STEP_M - 1e-6)), len(line)):
            if self._planner.is_free(line[index : index + 2]):
                return Column(line, index)
        return None

    def leave(self, column: Column) -> Trajectory:
        """From a column's foot to where it is clear."""
        way_out = column.way_out_rad
        return Curve(way_out if column.clear else way_out[[0, 0]]).timed(self.limits)

    def travel(
        self, start_rad: FloatArray, goal_rad: FloatArray, padded: World
    ) -> Trajectory | None:
        """From one state in the clear to another."""
        direct = np.array([start_rad, goal_rad])
        self._planner.set_world(padded)
        if self._allows(direct):
            return Curve(direct).timed(self.limits)
        column = self.column(goal_rad, padded, padded, 0.0)
        return self.enter(start_rad, column, padded) if column else None

    def enter(self, start_rad: FloatArray, column: Column, padded: World) -> Trajectory | None:
        """From a state in the clear to a column's foot, the last of the way straight down."""
        vias = self._vias(start_rad, column, padded)
        arch = self._arch(start_rad[None], vias, column.controls_rad[::-1], padded)
        return arch or self._search(start_rad, column, padded)

    def leave_and_enter(self, source: Column, goal: Column, padded: World) -> Trajectory | None:
        """From one column's foot to another's, with no stop between if an arch is free."""
        vias = [
            [
                source.leaning_to(goal.above(_LEANING_STEPS)),
                goal.leaning_to(source.above(_LEANING_STEPS)),
            ],
            *([source.above(rise), goal.above(drop)] for rise, drop in _ARCHES[1:]),
        ]
        if arch := self._arch(source.controls_rad, vias, goal.controls_rad[::-1], padded):
            return arch
        onward = self.enter(source.above(0), goal, padded)
        return onward and join([self.leave(source), onward])

    def leave_and_travel(
        self, source: Column, goal_rad: FloatArray, padded: World
    ) -> Trajectory | None:
        """From a column's foot to a state in the clear, likewise."""
        vias = [[source.leaning_to(goal_rad)], *([source.above(rise)] for rise, _ in _ARCHES[1:])]
        if arch := self._arch(source.controls_rad, vias, goal_rad[None], padded):
            return arch
        onward = self.travel(source.above(0), goal_rad, padded)
        return onward and join([self.leave(source), onward])

    def _arch(
        self,
        way_out_rad: FloatArray,
        choices: Iterable[list[FloatArray]],
        way_in_rad: FloatArray,
        padded: World,
    ) -> Trajectory | None:
        """Through the first choice of corners that is free. The two ways are known to be."""
        for vias in choices:
            controls = _without_repeats(np.vstack([way_out_rad, vias, way_in_rad]))
            curve = Curve(controls)
            last_free = max(len(controls) - len(way_in_rad) - 1, 0)
            self._planner.set_world(padded)
            if self._allows(curve.shaped_by(min(len(way_out_rad), last_free), last_free)):
                return curve.timed(self.limits)
        return None

    def _vias(
        self, start_rad: FloatArray, column: Column, padded: World
    ) -> Iterator[list[FloatArray]]:
        """The corners of ever higher arches."""
        yield [column.leaning_to(start_rad)]
        rising: Column | None = None
        for rise, drop in _ARCHES:
            above_goal = column.above(drop)
            if rise:
                rising = rising or self.column(start_rad, padded, padded, 0.0)
            if rise and rising:
                yield [rising.joints_rad[min(rise, len(rising.joints_rad) - 1)], above_goal]
            else:
                yield [above_goal]

    def _search(self, start_rad: FloatArray, column: Column, padded: World) -> Trajectory | None:
        """Ask the planner, round its corners a little if that is free, and stop above the goal."""
        way_in = column.way_out_rad[::-1]
        self._planner.set_world(padded)
        for _ in range(_SEARCHES):
            path = self._planner.free_path(start_rad, way_in[0])
            if path is None or not self._allows(path := _without_repeats(path)):
                continue
            curves = [Curve(_pinned(path))]
            if not self._allows(curves[0].shaped_by(0, len(curves[0].controls_rad) - 1)):
                curves = [Curve(np.array(pair)) for pair in itertools.pairwise(path)]
            if column.clear:
                curves.append(Curve(way_in))
            return join([curve.timed(self.limits) for curve in curves])
        return None

    def _allows(self, path_rad: FloatArray) -> bool:
        if not self._planner.is_free(path_rad):
            return False
        if len(path_rad) < 20:
            path_rad = np.vstack([np.linspace(a, b, 20) for a, b in itertools.pairwise(path_rad)])
        return stays_in_workspace(self.kinematics.tool_pose(path_rad)[:, :3, 3], self._workspace)

    def _aimed_seed(self, tool_to_base: Transform) -> FloatArray:
        """Home, with the base turned to face the pose and the wrist turned to match it."""
        seed = self.home_rad.copy()
        here, there = complex(*self._home_pose[:2, 3]), complex(*tool_to_base[:2, 3])
        seed[0] += self._base_turn * np.angle(there * here.conjugate())
        twist = self._planner.tool_pose(seed)[:3, :3].T @ tool_to_base[:3, :3]
        seed[-1] += self._wrist_turn * np.arctan2(twist[1, 0], twist[0, 0])
        return self._nearest_turns(seed, self.home_rad)

    def _nearest_turns(self, joints_rad: FloatArray, start_rad: FloatArray) -> FloatArray:
        """Add whole turns to each joint, within its limits, to bring it nearest the start."""
        options = joints_rad + 2 * np.pi * np.array([0, -1, 1, -2, 2])[:, None]
        allowed = (options >= self.limits.lower_rad) & (options <= self.limits.upper_rad)
        best = np.where(allowed, np.abs(options - start_rad), np.inf).argmin(axis=0)
        return np.asarray(options[best, np.arange(len(joints_rad))])


def _without_repeats(points_rad: FloatArray) -> FloatArray:
    """Keeps the last point, and at least two."""
    distinct = np.abs(np.diff(points_rad, axis=0)).max(axis=1) > 1e-6
    kept = points_rad[np.append(distinct, True)]
    return np.asarray(kept if len(kept) > 1 else points_rad[[0, -1]])


def _pinned(path_rad: FloatArray) -> FloatArray:
    """With control points close to each corner, so that a curve cuts it only a little."""
    controls = [path_rad[0]]
    for start, end in itertools.pairwise(path_rad):
        share = min(_PIN_RAD / max(float(np.linalg.norm(end - start)), 1e-9), 1 / 3)
        controls += [start + share * (end - start), end - share * (end - start), end]
    return np.array(controls)
