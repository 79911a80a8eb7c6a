"""Plans how to set a held object down: the carry, the release, the retreat and the way home."""

from dataclasses import dataclass, replace

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform, invert
from edge_vla_control.grasping.placements import Placement, PlacementFinder
from edge_vla_control.model.shapes import is_irregular, padded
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

_MAX_ATTEMPTS = 40  # Arm postures to try before giving up.
_MAX_UNREACHABLE = 8  # Give up after this many distinct unreachable poses.
_SAME_POSITION_M = 0.015  # A pose this close to an unreachable one is skipped.
# A wide area may extend far out of reach. There the search goes on for this many unusable poses,
# and the distance within which each rules others out grows by this fraction every time.
_MAX_UNUSABLE_IN_AREA, _SPACING_GROWTH = 32, 0.05
_TOUCHDOWN_M = 0.002  # The load is shrunk by this much, so that touching its support is allowed.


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
            postures = self.transit.reach(pose, start_rad)
            if not postures:
                unreachable_poses.append(pose)
            for joints_rad in postures:
                attempts += 1
                try:
                    return self._set_down(start, placement, joints_rad)
                except EdgeVlaError as error:
                    failures.add(error)
            if postures and is_wide:
                unreachable_poses.append(pose)
            limit = _MAX_UNUSABLE_IN_AREA if is_wide else _MAX_UNREACHABLE
            if attempts >= _MAX_ATTEMPTS or len(unreachable_poses) >= limit:
                break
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
        loaded_world = self.obstacles.world(clearance_m, held.grasp.width_m, held.solids, held_ids)
        descent = self._descent(opening_m, joints_rad, loaded_world)
        if descent is None:
            raise destination.no_room(held.name)

        assert self.obstacles.scene is not None
        others = (each for each in self.obstacles.scene.entities if each.id != held.entity.id)
        scene_after = replace(self.obstacles.scene, entities=(*others, placement.entity))
        released_world = replace(self.obstacles, scene=scene_after).world(clearance_m, opening_m)
        motion = placement.tool_to_base @ invert(held.grasp.tool_to_base)
        retreat = transit.linear_path(
            joints_rad,
            self.obstacles.world(0.0, opening_m, (), held_ids),
            released_world,
            max(approach_m, held.depth_m + clearance_m),
            -motion[:3, :3] @ held.grasp.approach,
        )
        if retreat is None:
            raise destination.no_room(held.name)

        if isinstance(start, LinearPath):
            carry = transit.retreat_and_approach(start, descent, loaded_world)
        else:
            carry = transit.approach_along(start, descent, loaded_world)
        if carry is None:
            raise no_path(f"that carries {held.name} to {destination.name}")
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
        self, opening_m: float, joints_rad: FloatArray, loaded_world: CollisionWorld
    ) -> LinearPath | None:
        """The vertical line above a release pose, if the arm and the load are free along it."""
        held, target, length_m = self.held, self.finder.destination.target, self.settings.approach_m
        load = tuple(padded(solid, -_TOUCHDOWN_M) for solid in held.solids)
        unpadded_world = self.obstacles.world(0.0, opening_m, held.solids, [held.entity.id])
        if not (target and target.is_hollow and is_irregular(held.entity)):
            return self.transit.linear_path(
                joints_rad, replace(unpadded_world, load=load), loaded_world, length_m
            )
        # The empty corners of the load's box may overlap the container, whose walls the finder has
        # checked against the true outline. So check the box only against everything else.
        line = self.transit.linear_path(
            joints_rad, replace(unpadded_world, load=()), loaded_world, length_m
        )
        others = self.obstacles.world(0.0, opening_m, load, [held.entity.id, target.id])
        return line if line and self.transit.is_free(line.controls_rad, others) else None


def _is_similar(pose: Transform, other: Transform, spacing_m: float) -> bool:
    """Whether two tool poses differ by little more than a turn of the wrist."""
    is_near = np.linalg.norm(pose[:3, 3] - other[:3, 3]) < spacing_m
    return bool(is_near and pose[:3, 2] @ other[:3, 2] > 0.99)
