"""Plans quick, collision-free motions between joint positions.

Two collision worlds are used. ``padded_world`` keeps a clearance around every obstacle, and applies
wherever the arm moves freely. ``unpadded_world`` has no clearance, and applies on the straight
lines into and out of a grasp or a placement. A state is "clear" if it is free in the padded world,
and a line's "clear point" is its first such state. An "arch" is a curve that rises, crosses over
and descends, and its "corners" are the via points at which it turns.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.limits import Limits, SpeedCaps
from edge_vla_control.model.robot_boxes import RobotBoxes
from edge_vla_control.model.trajectory import join
from edge_vla_control.model.workspace import ToolWorkspace
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.keep_out_planner import KeepOutPlanner
from edge_vla_control.planning.planner import CollisionWorld, Planner
from edge_vla_control.planning.timing import Curve
from edge_vla_description.profile import RobotProfile

_MAX_LINE_M = 0.32  # The longest straight line. High arches take their corners from its far end.
# The arches to try. Each gives its corners' distance past the clear point, in line steps: at the
# start, and at the goal.
_ARCHES = ((0, 4), (4, 4), (10, 10), (18, 18), (32, 32))
# The first arch's corners are moved this fraction of the way towards each other. That widens the
# turns, so the arm slows down less there.
_LEAN_FRACTION = 0.12
_LEANING_STEPS = 4  # The distance of that arch's corners past the clear point.
_CORNER_RAD = 0.08  # A searched path's corners are rounded within this distance.
_RANDOM_SEED_COUNT = (
    12  # Random inverse kinematics seeds, used if the tool's direction differs from home's.
)
_MAX_SEARCHES = 2  # Calls to the sampling planner per motion.
UP = np.array([0.0, 0.0, 1.0])
LINE_STEP_M = 0.01  # The spacing of the states along a line.

_LINE_TOLERANCE_M = 0.0015  # How far the tool may deviate from the line.
_MAX_ROTATION_CHANGE = 0.02  # How much an element of the tool's rotation matrix may change.
_JUMP_RAD = 0.2  # A larger joint step means that inverse kinematics changed branch.
_PIECE_M = 0.08  # A line is planned in pieces of this length, which is halved on failure.
_SHORTEST_PIECE_M = 0.02


@dataclass(frozen=True, eq=False)
class LinearPath:
    """Joint states along a free, straight line of the tool, `LINE_STEP_M` apart.

    The line leads away from a grasp or a placement. ``clear_index`` is the index of its
    first clear state.
    """

    joints_rad: FloatArray
    clear_index: int

    def past_clear(self, steps: int) -> FloatArray:
        """The joints this many steps past the clear point, or at the line's end."""
        return np.asarray(self.joints_rad[min(self.clear_index + steps, len(self.joints_rad) - 1)])

    def leaning_to(self, other_rad: FloatArray) -> FloatArray:
        """An arch's corner: a little past the clear point, and shifted towards another state."""
        corner_rad = self.past_clear(_LEANING_STEPS)
        return corner_rad + _LEAN_FRACTION * (other_rad - corner_rad)

    @property
    def retreat_rad(self) -> FloatArray:
        """The states from the line's start to its clear point."""
        return self.joints_rad[: self.clear_index + 1]

    @property
    def controls_rad(self) -> FloatArray:
        """Spline control points: `retreat_rad` and one more, since a spline turns a step early."""
        return self.joints_rad[: self.clear_index + 2 if self.clear_index else 1]


class TransitPlanner:
    """Plans motions between states, and tries arches before the slower sampling planner."""

    def __init__(
        self,
        profile: RobotProfile,
        parameters: ControlParameters,
        planner: Planner,
        rules: SiteRules = NO_RULES,
    ) -> None:
        self._solver = planner  # For kinematics and straight lines, which ignore obstacles.
        self.planner = KeepOutPlanner(planner, RobotBoxes(profile))
        self._workspace = ToolWorkspace(parameters)
        self.kinematics = Kinematics(profile)
        self.limits = Limits.of(profile, parameters.speed_scale, SpeedCaps(profile, rules))
        self.home_rad = np.array(profile.home_rad)
        self._home_pose = planner.tool_pose(self.home_rad)
        axes = self.kinematics.joint_axes(self.home_rad)
        # Each sign is 1 or -1 if that joint turns about the vertical or the tool's axis, else 0.
        self._base_sign = round(float(axes[0] @ UP))
        self._wrist_sign = round(float(axes[-1] @ self._home_pose[:3, 2]))
        spread = np.random.default_rng(0).uniform(-2, 2, (_RANDOM_SEED_COUNT, len(self.home_rad)))
        self._random_seeds = self.home_rad + spread

    def reach(self, tool_to_base: Transform, start_rad: FloatArray) -> list[FloatArray]:
        """The postures that put the tool at a pose, nearest first. Collisions are ignored."""
        if self._workspace.excess_m(tool_to_base[:3, 3]) > 0:
            return []
        # If the tool points as it does at home, keep home's posture, which the user has chosen.
        seeds = [self._aimed_seed(tool_to_base), start_rad]
        points_like_home = tool_to_base[:3, 2] @ self._home_pose[:3, 2] > 0.9
        found = []
        for seed in seeds if points_like_home else [*seeds, *self._random_seeds]:
            seed = np.clip(seed, self.limits.lower_rad, self.limits.upper_rad)
            if (joints := self._solver.solve_ik(tool_to_base, seed)) is not None:
                found.append(self._nearest_turns(joints, start_rad))
                if points_like_home:
                    break
        return sorted(found, key=lambda joints: self.limits.travel_time_s(start_rad, joints))

    def is_free(self, joints_rad: FloatArray, world: CollisionWorld) -> bool:
        """Whether a state or a path is free of collisions in a world."""
        self.planner.set_world(world)
        return self.planner.is_free(np.atleast_2d(joints_rad))

    def linear_path(
        self,
        start_rad: FloatArray,
        unpadded_world: CollisionWorld,
        padded_world: CollisionWorld,
        min_length_m: float,
        direction: FloatArray = UP,
        length_m: float = _MAX_LINE_M,
    ) -> LinearPath | None:
        """A collision-free line whose clear point is at least ``min_length_m`` away, or None."""
        if not self.is_free(start_rad, unpadded_world):
            return None
        line = line_from(self._solver, self.kinematics, start_rad, direction, length_m)
        excess_m = self._workspace.excess_m(self.kinematics.tool_pose(line)[:, :3, 3])
        self.planner.set_world(unpadded_world)
        for index in range(1, len(line)):
            step = line[index - 1 : index + 1]
            if excess_m[index] > excess_m[0] + 1e-4 or not self.planner.is_free(step):
                line = line[:index]
                break
        self.planner.set_world(padded_world)
        for index in range(int(np.ceil(min_length_m / LINE_STEP_M - 1e-6)), len(line)):
            if self.planner.is_free(line[index : index + 2]):
                return LinearPath(line, index)
        return None

    def retreat_along(self, line: LinearPath) -> Trajectory:
        """Move from a line's start to its clear point."""
        states_rad = line.retreat_rad
        return Curve(states_rad if line.clear_index else states_rad[[0, 0]]).timed(self.limits)

    def travel(
        self, start_rad: FloatArray, goal_rad: FloatArray, padded_world: CollisionWorld
    ) -> Trajectory | None:
        """Move from one clear state to another."""
        direct = np.array([start_rad, goal_rad])
        self.planner.set_world(padded_world)
        if self._allows(direct):
            return Curve(direct).timed(self.limits)
        line = self.linear_path(goal_rad, padded_world, padded_world, 0.0)
        return self.approach_along(start_rad, line, padded_world) if line else None

    def approach_along(
        self, start_rad: FloatArray, line: LinearPath, padded_world: CollisionWorld
    ) -> Trajectory | None:
        """Move from a clear state onto a line, and along it to its start."""
        vias = self._vias(start_rad, line, padded_world)
        arch = self._arch(start_rad[None], vias, line.controls_rad[::-1], padded_world)
        return arch or self._search(start_rad, line, padded_world)

    def retreat_and_approach(
        self, source: LinearPath, goal: LinearPath, padded_world: CollisionWorld
    ) -> Trajectory | None:
        """Move out along one line and in along another, without a stop if an arch is free."""
        first, last = source.past_clear(_LEANING_STEPS), goal.past_clear(_LEANING_STEPS)
        vias = [[source.leaning_to(last), goal.leaning_to(first)]]
        vias += [[source.past_clear(rise), goal.past_clear(drop)] for rise, drop in _ARCHES[1:]]
        if arch := self._arch(source.controls_rad, vias, goal.controls_rad[::-1], padded_world):
            return arch
        onward_motion = self.approach_along(source.past_clear(0), goal, padded_world)
        return join([self.retreat_along(source), onward_motion]) if onward_motion else None

    def retreat_and_travel(
        self, source: LinearPath, goal_rad: FloatArray, padded_world: CollisionWorld
    ) -> Trajectory | None:
        """Move out along a line and on to a clear state, without a stop if an arch is free."""
        vias = [[source.leaning_to(goal_rad)]]
        vias += [[source.past_clear(rise)] for rise, _ in _ARCHES[1:]]
        if arch := self._arch(source.controls_rad, vias, goal_rad[None], padded_world):
            return arch
        onward_motion = self.travel(source.past_clear(0), goal_rad, padded_world)
        return join([self.retreat_along(source), onward_motion]) if onward_motion else None

    def _arch(
        self,
        retreat_rad: FloatArray,
        choices: Iterable[list[FloatArray]],
        approach_rad: FloatArray,
        padded_world: CollisionWorld,
    ) -> Trajectory | None:
        """A curve through the first free choice of corners. Both ends are known to be free."""
        for vias in choices:
            controls = _without_repeats(np.vstack([retreat_rad, vias, approach_rad]))
            curve = Curve(controls)
            last_free = max(len(controls) - len(approach_rad) - 1, 0)
            self.planner.set_world(padded_world)
            if self._allows(curve.sample_near(min(len(retreat_rad), last_free), last_free)):
                return curve.timed(self.limits)
        return None

    def _vias(
        self, start_rad: FloatArray, line: LinearPath, padded_world: CollisionWorld
    ) -> Iterator[list[FloatArray]]:
        """Yield the corner points of one arch after another, each higher than the last."""
        yield [line.leaning_to(start_rad)]
        rising_line: LinearPath | None = None
        for rise, drop in _ARCHES:
            before_goal = line.past_clear(drop)
            if rise:
                rising_line = rising_line or self.linear_path(
                    start_rad, padded_world, padded_world, 0.0
                )
            if rise and rising_line:
                yield [
                    rising_line.joints_rad[min(rise, len(rising_line.joints_rad) - 1)],
                    before_goal,
                ]
            else:
                yield [before_goal]

    def _search(
        self, start_rad: FloatArray, line: LinearPath, padded_world: CollisionWorld
    ) -> Trajectory | None:
        """Use the sampling planner up to a line's clear point, stop, and follow the line."""
        approach_rad = line.retreat_rad[::-1]
        self.planner.set_world(padded_world)
        for _ in range(_MAX_SEARCHES):
            path = self.planner.free_path(start_rad, approach_rad[0])
            if path is None or not self._allows(path := _without_repeats(path)):
                continue
            curves = [Curve(_with_tight_corners(path))]
            if not self._allows(curves[0].sample_near(0, len(curves[0].controls_rad) - 1)):
                curves = [Curve(np.array(pair)) for pair in itertools.pairwise(path)]
            if line.clear_index:
                curves.append(Curve(approach_rad))
            return join([curve.timed(self.limits) for curve in curves])
        return None

    def _allows(self, path_rad: FloatArray) -> bool:
        if not self.planner.is_free(path_rad):
            return False
        if len(path_rad) < 20:
            path_rad = np.vstack([np.linspace(a, b, 20) for a, b in itertools.pairwise(path_rad)])
        return self._workspace.contains(self.kinematics.tool_pose(path_rad)[:, :3, 3])

    def _aimed_seed(self, tool_to_base: Transform) -> FloatArray:
        """An inverse kinematics seed: home, with the base and the wrist turned towards a pose."""
        seed = self.home_rad.copy()
        home_xy, goal_xy = complex(*self._home_pose[:2, 3]), complex(*tool_to_base[:2, 3])
        seed[0] += self._base_sign * np.angle(goal_xy * home_xy.conjugate())
        twist = self._solver.tool_pose(seed)[:3, :3].T @ tool_to_base[:3, :3]
        seed[-1] += self._wrist_sign * np.arctan2(twist[1, 0], twist[0, 0])
        return self._nearest_turns(seed, self.home_rad)

    def _nearest_turns(self, joints_rad: FloatArray, start_rad: FloatArray) -> FloatArray:
        """Add whole turns to each joint, within its limits, to bring it nearest the start."""
        options = joints_rad + 2 * np.pi * np.array([0, -1, 1, -2, 2])[:, None]
        allowed = (options >= self.limits.lower_rad) & (options <= self.limits.upper_rad)
        best = np.where(allowed, np.abs(options - start_rad), np.inf).argmin(axis=0)
        return np.asarray(options[best, np.arange(len(joints_rad))])


def _without_repeats(points_rad: FloatArray) -> FloatArray:
    """Drop consecutive duplicates, but keep the last point, and at least two points."""
    distinct = np.abs(np.diff(points_rad, axis=0)).max(axis=1) > 1e-6
    kept = points_rad[np.append(distinct, True)]
    return np.asarray(kept if len(kept) > 1 else points_rad[[0, -1]])


def _with_tight_corners(path_rad: FloatArray) -> FloatArray:
    """Add control points close to each corner, so that a spline cuts it only a little."""
    controls = [path_rad[0]]
    for start, end in itertools.pairwise(path_rad):
        fraction = min(_CORNER_RAD / max(float(np.linalg.norm(end - start)), 1e-9), 1 / 3)
        controls += [start + fraction * (end - start), end - fraction * (end - start), end]
    return np.array(controls)


def is_straight(path_rad: FloatArray, goal: Transform, kinematics: Kinematics) -> bool:
    """Whether a path moves the tool along a line to a pose, with no rotation and no joint jump."""
    if len(path_rad) < 2 or not np.abs(np.diff(path_rad, axis=0)).max() <= _JUMP_RAD:
        return False
    poses = kinematics.tool_pose(np.vstack([path_rad, (path_rad[1:] + path_rad[:-1]) / 2]))
    offsets_m, line_m = poses[:, :3, 3] - poses[0, :3, 3], goal[:3, 3] - poses[0, :3, 3]
    fractions = np.clip(offsets_m @ line_m / (line_m @ line_m), 0, 1)
    fractions[len(path_rad) - 1] = 1  # The last state must be at the goal itself.
    return bool(
        np.linalg.norm(offsets_m - np.outer(fractions, line_m), axis=1).max() < _LINE_TOLERANCE_M
        and np.abs(poses[:, :3, :3] - goal[:3, :3]).max() < _MAX_ROTATION_CHANGE
    )


def line_from(
    planner: Planner,
    kinematics: Kinematics,
    start_rad: FloatArray,
    direction: FloatArray,
    length_m: float,
) -> FloatArray:
    """Joint states every `LINE_STEP_M` along a line, as far as the arm can follow it.

    It ignores obstacles, and leaves the planner's world empty.
    """
    planner.set_world(CollisionWorld(obstacles=(), opening_m=0.0))
    origin = kinematics.tool_pose(start_rad)
    path, done_m, piece_m = start_rad[None], 0.0, _PIECE_M
    while done_m < length_m - 1e-6 and piece_m >= _SHORTEST_PIECE_M:
        goal = origin.copy()
        goal[:3, 3] += direction * (done_m + piece_m)
        piece = planner.straight_path(path[-1], goal)
        if piece is not None and is_straight(np.vstack([path[-1], piece[1:]]), goal, kinematics):
            path, done_m = np.vstack([path, piece[1:]]), done_m + piece_m
        else:
            piece_m /= 2
    # Resample, since planners space their points unevenly and a spline needs them even.
    reached_m = np.maximum.accumulate(
        (kinematics.tool_pose(path)[:, :3, 3] - origin[:3, 3]) @ direction
    )
    samples_m = np.arange(round(min(done_m, length_m) / LINE_STEP_M) + 1) * LINE_STEP_M
    resampled_rad = np.column_stack([np.interp(samples_m, reached_m, joint) for joint in path.T])
    resampled_rad[0] = start_rad
    return resampled_rad
