"""Plans how to set a held object down: the carry, the release, the retreat and the way home."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import shapely

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform, invert
from edge_vla_control.grasping.placements import Placement, PlacementFinder
from edge_vla_control.grasping.stability import is_pendulum
from edge_vla_control.model.shapes import hull, padded
from edge_vla_control.model.trajectory import slowed
from edge_vla_control.parameters import PlanningParameters
from edge_vla_control.planning.planner import CollisionWorld
from edge_vla_control.planning.planning_scene import PlanningScene
from edge_vla_control.planning.plans import (
    FailureTracker,
    HeldObject,
    MovePlan,
    PlacePlan,
    no_path,
    out_of_reach,
)
from edge_vla_control.planning.transit_planner import LinearPath, TransitPlanner

_MAX_ATTEMPTS = 40  # Reachable poses to try before giving up.
_MAX_POSTURES = 3  # Arm postures to try at each.
_MAX_UNREACHABLE = 8  # Give up after this many distinct unreachable poses.
_SAME_POSITION_M = 0.015  # A pose this close to an unreachable one is skipped.
# A wide area may extend far out of reach. There the search goes on for this many unusable poses,
# and the distance within which each rules others out grows by this fraction every time.
_MAX_UNUSABLE_IN_AREA, _SPACING_GROWTH = 32, 0.05
_TOUCHDOWN_M = 0.002  # The load is shrunk by this much, so that touching its support is allowed.
# Replaces that for a load tipped by over this angle, as its solids' corners then stick out.
_TILTED_TOUCHDOWN_M, _LEVEL_RAD = 0.006, 0.05
_SLOWDOWN = 1.7  # For a load that would swing at full acceleration.
_MAX_CEILING_M = 0.3  # A board that is higher above the object leaves room to lower it from above.
_MIN_SIDEWAYS = 0.7  # A gripper is sideways if this much of its unit axis is horizontal.
_COVERED_RISE_M = 0.02  # How far above its place a load is moved in under a board.


@dataclass(frozen=True, eq=False)
class PlacePlanner:
    """Plans one placement, trying the finder's candidates in order."""

    transit: TransitPlanner
    settings: PlanningParameters
    obstacles: PlanningScene
    finder: PlacementFinder
    held: HeldObject
    blended: bool  # Whether the retreat blends into the way home without a stop.

    def plan(self, start: FloatArray | LinearPath) -> PlacePlan:
        """Plan from joints that are clear of obstacles, or from a lift that begins the carry."""
        held, destination, load = self.held, self.finder.destination, self.held.solids
        start_rad = start.past_clear(0) if isinstance(start, LinearPath) else start
        failures = FailureTracker(destination.no_room(held.name))
        unreachable_poses: list[Transform] = []
        attempts = forbidden_count = 0
        is_wide = bool(destination.area) and not (destination.is_exact or destination.target)
        for placement in self.finder.placements(held.grasp):
            pose = placement.tool_to_base.copy()
            pose[2, 3] += self.settings.release_gap_m
            spacing_m = _SAME_POSITION_M * (1 + _SPACING_GROWTH * is_wide) ** len(unreachable_poses)
            if any(_is_similar(pose, other, spacing_m) for other in unreachable_poses):
                continue
            # Do not count forbidden poses as attempts, or one keep-out zone could use them all.
            keep_out = self.obstacles.keep_out(0.0, placement.opening_m, load, [held.entity.id])
            if not self.transit.planner.allows_release(pose, keep_out):
                forbidden_count += 1
                continue
            postures = _distinct(self.transit.reach(pose, start_rad))[:_MAX_POSTURES]
            if not postures:
                unreachable_poses.append(pose)
            attempts += bool(postures)
            for joints_rad in postures:
                try:
                    return self._set_down(start, placement, joints_rad)
                except EdgeVlaError as error:
                    failures.add(error)
            if postures and is_wide:
                unreachable_poses.append(pose)
            limit = _MAX_UNUSABLE_IN_AREA if is_wide else _MAX_UNREACHABLE
            if attempts >= _MAX_ATTEMPTS or len(unreachable_poses) >= limit:
                break
        if not (attempts or unreachable_poses or forbidden_count):
            raise self.finder.no_room(held.name)
        if unreachable_poses and not attempts:
            name = destination.name + (
                ", with that turn of the wrist," if destination.turn_rad else ""
            )
            raise out_of_reach(name, unreachable_poses[0][:3, 3])
        if (
            forbidden_count and not attempts
        ):  # Every rotation was tried, so no other grasp would help.
            raise EdgeVlaError(
                ErrorCode.RULE_VIOLATED, f"No spot at {destination.name} is allowed."
            )
        raise failures.furthest_error

    def _set_down(
        self, start: FloatArray | LinearPath, placement: Placement, joints_rad: FloatArray
    ) -> PlacePlan:
        """Lower the object straight down, and back out along the grasp's approach axis."""
        transit, held, destination = self.transit, self.held, self.finder.destination
        approach_m, clearance_m = self.settings.approach_m, self.settings.clearance_m
        opening_m, held_ids = placement.opening_m, [held.entity.id]
        loaded_world = self.obstacles.world(
            clearance_m, held.grasp.width_m, held.sagged_solids, held_ids
        )
        descent = self._descent(placement, joints_rad, loaded_world)
        if descent is None:
            raise destination.no_room(held.name)

        assert self.obstacles.scene is not None
        others = (each for each in self.obstacles.scene.entities if each.id != held.entity.id)
        scene_after = replace(self.obstacles.scene, entities=(*others, placement.entity))
        released_world = replace(self.obstacles, scene=scene_after).world(clearance_m, opening_m)
        motion = placement.tool_to_base @ invert(held.grasp.tool_to_base)
        backwards = -motion[:3, :3] @ held.grasp.approach
        length_m = max(approach_m, held.depth_m + clearance_m)
        if way_out := self._way_out(placement):
            backwards, length_m = way_out[0], max(length_m, way_out[1])
        retreat = transit.linear_path(
            joints_rad,
            self.obstacles.world(0.0, opening_m, (), held_ids),
            released_world,
            length_m,
            backwards,
        )
        if retreat is None:
            raise destination.no_room(held.name)

        if isinstance(start, LinearPath):
            carry = transit.retreat_and_approach(start, descent, loaded_world)
        else:
            carry = transit.approach_along(start, descent, loaded_world)
        if carry is None:
            raise no_path(f"that carries {held.name} to {destination.name}")
        if is_pendulum(held.entity):
            carry = slowed(carry, _SLOWDOWN)
        if self.blended:
            home = transit.retreat_and_travel(retreat, transit.home_rad, released_world)
        else:
            home = transit.travel(retreat.past_clear(0), transit.home_rad, released_world)
        if home is None:
            raise no_path("home")
        return PlacePlan(
            carry=MovePlan(carry, transit.kinematics.tool_pose(joints_rad)),
            opening_m=opening_m,
            retreat=transit.retreat_along(retreat),
            scene=scene_after,
            home=MovePlan(home, transit.kinematics.tool_pose(transit.home_rad)),
        )

    def _descent(
        self, placement: Placement, joints_rad: FloatArray, loaded_world: CollisionWorld
    ) -> LinearPath | None:
        """The line above a release pose, if the arm and the load are free along it.

        Under a board the line is short, and goes on sideways along the grasp's approach axis.
        """
        held, transit, opening_m = self.held, self.transit, placement.opening_m
        is_tilted = held.tipping_rad(placement.tool_to_base) > _LEVEL_RAD
        shrink_m = _TILTED_TOUCHDOWN_M if is_tilted else _TOUCHDOWN_M
        load = tuple(padded(solid, -shrink_m) for solid in held.solids)
        world = replace(
            self.obstacles.world(0.0, opening_m, held.solids, [held.entity.id]),
            load=() if placement.cleared_ids else load,
        )
        if way_out := self._way_out(placement):
            backwards, length_m = way_out
            rise = transit.linear_path(joints_rad, world, world, _COVERED_RISE_M)
            line = rise and transit.linear_path(
                rise.past_clear(0), world, loaded_world, length_m, backwards
            )
            if rise and line:
                states_rad = np.vstack([rise.retreat_rad[:-1], line.joints_rad])
                line = LinearPath(states_rad, rise.clear_index + line.clear_index)
        else:
            line = transit.linear_path(joints_rad, world, loaded_world, self.settings.approach_m)
        if line and placement.cleared_ids:
            # The load's empty corners may overlap those entities, so check it against the rest.
            rest = self.obstacles.world(
                0.0, opening_m, load, [held.entity.id, *placement.cleared_ids]
            )
            return line if transit.is_free(line.controls_rad, rest) else None
        return line

    def _way_out(self, placement: Placement) -> tuple[FloatArray, float] | None:
        """For a sideways gripper under a board: the level way back, and how far the board goes."""
        entity, backwards = placement.entity, -placement.tool_to_base[:3, 2] * (1, 1, 0)
        if np.linalg.norm(backwards) < _MIN_SIDEWAYS:
            return None
        backwards /= np.linalg.norm(backwards)
        boxes_m = (each.corners_m for each in chain(*self.obstacles.other_surfaces.values()))
        boards = [
            hull(each) for each in boxes_m if 0 < each[:, 2].min() - entity.top_z_m < _MAX_CEILING_M
        ]
        if not (cover := shapely.union_all(boards)).intersects(entity.outline):
            return None
        lane = hull(np.vstack([entity.footprint_m, entity.footprint_m + backwards[:2]]))
        edge_m = (shapely.get_coordinates(cover & lane) @ backwards[:2]).max()
        return backwards, float(edge_m - (entity.footprint_m @ backwards[:2]).min())


def _distinct(postures: list[FloatArray]) -> list[FloatArray]:
    return [
        joints_rad
        for index, joints_rad in enumerate(postures)
        if all(np.abs(joints_rad - other).max() > 0.01 for other in postures[:index])
    ]


def _is_similar(pose: Transform, other: Transform, spacing_m: float) -> bool:
    """Whether two tool poses differ by little more than a turn of the wrist."""
    is_near = np.linalg.norm(pose[:3, 3] - other[:3, 3]) < spacing_m
    return bool(is_near and pose[:3, 2] @ other[:3, 2] > 0.99)
