"""Plans a pick from proposed grasps: the approach, the lift, and the rest of a ``PLACE`` step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.grasp import Grasp
from edge_vla_common.types.scene import Entity
from edge_vla_common.types.solid import Solid
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.grasping.placements import PlacementFinder
from edge_vla_control.grasping.proposals import no_finger_room
from edge_vla_control.model.shapes import padded
from edge_vla_control.parameters import PlanningParameters
from edge_vla_control.planning.place_planner import PlacePlanner
from edge_vla_control.planning.planner import CollisionWorld
from edge_vla_control.planning.planning_scene import PlanningScene
from edge_vla_control.planning.plans import (
    FailureTracker,
    HeldObject,
    MovePlan,
    PickPlan,
    no_path,
    out_of_reach,
)
from edge_vla_control.planning.transit_planner import LINE_STEP_M, UP, LinearPath, TransitPlanner

_MAX_ATTEMPTS = 16  # Pairs of a grasp and an arm posture to try before giving up.
_MAX_UNPLACEABLE = 32  # Also give up after this many grasps with which the object has no place.
_MAX_POSTURES = 3  # For each grasp.
_PREGRASP_GAP_M = 0.005  # The straight approach starts at least this far from the object.
# After an attempt fails, each pair whose joints are this close to it is put back by this cost.
_SIMILAR_RAD, _SIMILAR_COST_S = 0.4, 0.7
_SIMILAR_TIP_M = 0.02
_RISE_UNDER_BOARD_M = 0.02  # Under a board, the object rises this far before it is drawn out.
_DRAW_OUT_M = (0.06, 0.12, 0.18, 0.24)  # The distances that are tried for that.
_RISE_OUTSIDE_M = 0.12  # It is out once it can rise this far.
_TOUCH_M = 0.003  # The load is shrunk by this much, so that it may start against an obstacle.


@dataclass(eq=False)
class _Pair:
    """A grasp, and a posture of the arm that reaches it."""

    grasp: Grasp
    joints_rad: FloatArray
    cost_s: float


@dataclass(frozen=True, eq=False, kw_only=True)
class PickPlanner:
    """Plans the pick of one entity, from joints that are clear of obstacles."""

    transit: TransitPlanner
    settings: PlanningParameters
    obstacles: PlanningScene
    entity: Entity
    name: str
    start_rad: FloatArray
    lift_m: float
    finder: PlacementFinder | None  # Given for a ``PLACE`` step.
    blended: bool  # Whether the lift blends into the carry without a stop.

    def plan(self, grasps: list[Grasp]) -> PickPlan:
        """Choose the best grasp from which the rest of the step is possible too."""
        transit, obstacles = self.transit, self.obstacles
        failures, attempts = FailureTracker(out_of_reach(self.name, self.entity.center_m)), 0
        unplaceable: set[Grasp] = set()
        for grasp, joints_rad in self._pairs(grasps):
            keep_out = obstacles.keep_out(0.0, grasp.opening_m, (), ())
            if not transit.planner.allows(joints_rad[None], keep_out):
                continue
            unpadded_world = obstacles.world(0.0, grasp.opening_m, without=[self.entity.id])
            if not transit.is_free(joints_rad, unpadded_world):  # Too cheap to count as an attempt.
                failures.add(no_finger_room(self.name))
                continue
            if self.finder and (grasp in unplaceable or not self.finder.admits(grasp)):
                failures.add(self.finder.no_room(self.name))
                unplaceable.add(grasp)
                if len(unplaceable) == _MAX_UNPLACEABLE:
                    break
                continue
            try:
                return self._attempt(grasp, joints_rad, unpadded_world)
            except EdgeVlaError as error:
                # With a given turn, another grasp leaves the wrist at another angle.
                if error.code is ErrorCode.OUT_OF_REACH and self.finder and self.finder.keeps_turn:
                    failures.furthest_error = error
                else:
                    failures.add(error)
            if (attempts := attempts + 1) == _MAX_ATTEMPTS:
                break
        raise failures.furthest_error

    def _pairs(self, grasps: list[Grasp]) -> Iterator[tuple[Grasp, FloatArray]]:
        """Each grasp with each posture that reaches it, ordered by travel time and score.

        Asking for another pair means that the last one failed, so pairs like it are put back.
        Inverse kinematics is slow for a tilted tool, and is solved only once the grasp could win.
        """
        pairs = [pair for one in grasps if _is_vertical(one) for pair in self._postures(one)]
        waiting = sorted((one for one in grasps if not _is_vertical(one)), key=lambda g: g.score)
        while pairs or waiting:
            best = min(pairs, key=lambda pair: pair.cost_s, default=None)
            if best is None or (waiting and waiting[-1].score >= best.grasp.score):
                pairs += self._postures(waiting.pop())
                continue
            pairs.remove(best)
            yield best.grasp, best.joints_rad
            for pair in pairs:
                is_near = np.linalg.norm(pair.grasp.tip_m - best.grasp.tip_m) < _SIMILAR_TIP_M
                if is_near and np.abs(pair.joints_rad - best.joints_rad).max() < _SIMILAR_RAD:
                    pair.cost_s += _SIMILAR_COST_S

    def _postures(self, grasp: Grasp) -> list[_Pair]:
        pairs: list[_Pair] = []
        for joints_rad in self.transit.reach(grasp.tool_to_base, self.start_rad):
            if not any(np.allclose(joints_rad, each.joints_rad, atol=0.01) for each in pairs):
                # The travel counts twice, for the way back. The wrist's rotation breaks ties.
                travel_s = self.transit.limits.travel_time_s(self.start_rad, joints_rad)
                turn_rad = abs(float(joints_rad[-1] - self.start_rad[-1]))
                pairs.append(_Pair(grasp, joints_rad, 2 * travel_s + 0.01 * turn_rad - grasp.score))
        return pairs[:_MAX_POSTURES]

    def _attempt(
        self, grasp: Grasp, joints_rad: FloatArray, unpadded_world: CollisionWorld
    ) -> PickPlan:
        transit, settings = self.transit, self.settings
        held = HeldObject(self.entity, self.name, grasp)
        padded_world = self.obstacles.world(settings.clearance_m, grasp.opening_m)
        approach_m = max(settings.approach_m, held.depth_m + _PREGRASP_GAP_M)
        line = transit.linear_path(
            joints_rad, unpadded_world, padded_world, approach_m, -grasp.approach
        )
        lift = line and self._lift(held, joints_rad, unpadded_world)
        if not line or not lift:
            raise no_finger_room(self.name)
        place = None
        if self.finder:
            placer = PlacePlanner(
                transit, settings, self.obstacles, self.finder, held, self.blended
            )
            place = placer.plan(lift if self.blended else lift.past_clear(0))
        approach = transit.approach_along(self.start_rad, line, padded_world)
        if approach is None:
            raise no_path(f"to {self.name}")
        return PickPlan(
            escape=None,
            approach=MovePlan(approach, grasp.tool_to_base),
            fingers_ready_s=self._time_within(approach, line.clear_index * LINE_STEP_M),
            held=held,
            lift=transit.retreat_along(lift),
            retreat=transit.retreat_along(line),
            place=place,
        )

    def _lift(
        self, held: HeldObject, joints_rad: FloatArray, unpadded_world: CollisionWorld
    ) -> LinearPath | None:
        """Straight up. Under a board: a little up, out against the approach, and then up."""
        transit, obstacles, grasp, ids = self.transit, self.obstacles, held.grasp, [self.entity.id]
        keep_out = obstacles.keep_out(0.0, grasp.opening_m, held.solids, ())
        hand_world = replace(unpadded_world, keep_out=keep_out)
        clearance_m = self.settings.clearance_m
        clear_world = obstacles.world(clearance_m, grasp.width_m, held.sagged_solids, ids)
        lift = transit.linear_path(joints_rad, hand_world, clear_world, self.lift_m)
        # The load may start against its neighbours, so it is tested only against what is above it.
        above = tuple(s for s in hand_world.obstacles if _lowest_z_m(s) > self.entity.top_z_m)
        load = tuple(padded(solid, -_TOUCH_M) for solid in held.solids)
        roof_world = CollisionWorld(obstacles=above, opening_m=grasp.width_m, load=load)
        if not above or (lift and transit.is_free(lift.controls_rad, roof_world)):
            return lift
        if _is_vertical(grasp):
            return None
        loaded_world = replace(hand_world, opening_m=grasp.width_m, load=load)
        rise = transit.linear_path(
            joints_rad, loaded_world, loaded_world, _RISE_UNDER_BOARD_M, UP, 2 * _RISE_UNDER_BOARD_M
        )
        backwards = grasp.approach * (-1, -1, 0) / np.linalg.norm(grasp.approach[:2])
        out = rise and transit.linear_path(
            rise.past_clear(0), loaded_world, loaded_world, 0.0, backwards
        )
        if not rise or not out:
            return None
        for distance_m in _DRAW_OUT_M:
            out_rad = out.joints_rad[1 : round(distance_m / LINE_STEP_M) + 1]
            before_rad = np.vstack([rise.retreat_rad, out_rad])
            if up := transit.linear_path(
                before_rad[-1], loaded_world, clear_world, _RISE_OUTSIDE_M
            ):
                states_rad = np.vstack([before_rad[:-1], up.joints_rad])
                return LinearPath(states_rad, len(before_rad) - 1 + up.clear_index)
        return None

    def _time_within(self, trajectory: Trajectory, distance_m: float) -> float:
        """The time after which the tool stays within a distance of its goal."""
        points_m = self.transit.kinematics.tool_pose(trajectory.positions_rad)[:, :3, 3]
        outside = np.linalg.norm(points_m - points_m[-1], axis=1) > distance_m
        return float(trajectory.times_s[outside].max(initial=0.0))


def _is_vertical(grasp: Grasp) -> bool:
    return bool(grasp.approach[2] < -0.95)


def _lowest_z_m(solid: Solid) -> float:
    pose = solid.solid_to_parent
    return float(pose[2, 3] - np.abs(pose[2, :3]) @ solid.size_m / 2)
