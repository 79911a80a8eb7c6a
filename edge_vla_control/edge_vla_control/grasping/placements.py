"""Finds the poses at which a held object can be set down so that a spatial relation holds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial.transform import Rotation
from shapely.geometry import Polygon

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import (
    FloatArray,
    Transform,
    make_transform,
    transform_from_rpy,
    transform_points,
    yaw_rotation,
)
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.stacking import entities_on
from edge_vla_common.types.grasp import Grasp, GripperGeometry
from edge_vla_common.types.plan import BESIDE_RELATIONS, Relation
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene, SupportSurface
from edge_vla_control.grasping import stability
from edge_vla_control.grasping.clearance import Clutter
from edge_vla_control.grasping.destination import Destination
from edge_vla_control.grasping.lowering import Lowering, hand_points_m
from edge_vla_control.grasping.spots import BELOW_RIM_M, Spot, SpotSearch
from edge_vla_control.model import shapes
from edge_vla_control.model.height_fields import Columns, columns_of, tops_z_m

_NEIGHBOUR_MARGIN_M = 0.004  # The smallest gap between the object and a neighbour.
_SAME_LEVEL_M = 0.003  # A neighbour's top may be this far above the object's bottom.
_SWING_FRACTION = 0.25  # A tall object may swing by this fraction of its length below the fingers.
# Beside a tall target the gripper may lean away by this angle. The object rocks back when let go.
_LEAN_RAD, _TRIES_BEFORE_LEANING = np.radians(15), 14
# Under a board that is lower than this, the gripper's unit axis points down by at most this much.
_HEADROOM_M, _MAX_COVERED_DESCENT = 0.3, 0.75
# The least and an ample distance from the centre of mass to the edge of its support polygon.
_MIN_SUPPORT_MARGIN_M, _AMPLE_SUPPORT_MARGIN_M = 0.002, 0.02
# Costs are in metres: each is equivalent to that distance from the ideal spot.
_COST_OF_COVERING = 0.1
_COST_OF_A_TIGHT_FIT = 0.015
_COST_PER_M_NEAR_WALL = 10.0
_COST_PER_M_NEAR_EDGE = 3.0


class Placement(NamedTuple):
    """The tool's pose at touchdown, the opening for the release, and the object as placed."""

    tool_to_base: Transform
    opening_m: float
    entity: Entity
    # The entities that the object's true shape is known to clear, though its solids may not.
    cleared_ids: tuple[int, ...] = ()


class PlacementFinder:
    """Finds placements for one entity, given in the pose that it had when it was grasped.

    The entity rests on the same side as before, and one that was leaning is levelled first. It is
    tilted only to get it into a container, or the gripper clear of a tall target.
    """

    def __init__(
        self, scene: Scene, entity: Entity, destination: Destination, gripper: GripperGeometry
    ) -> None:
        self.destination = destination
        self._scene, self._gripper, self._as_picked = scene, gripper, entity
        entity, self._levelling = stability.levelled(entity)
        self._entity = entity
        self._surface = _surface_for(scene, entity, destination)
        self._others = [each for each in scene.entities if each.id != entity.id]
        self._clutter = Clutter(self._others, gripper)
        self._swing_m = _SWING_FRACTION * (entity.height_m - gripper.finger.length_m)
        if destination.is_exact and not destination.target:
            center_m = np.array(destination.area.centroid.coords[0])
            placed = areas.moved_to(entity, center_m, destination.turn_rad or 0.0)
            areas.require_on_visible_surface(placed, "it", destination.place_name, scene)
        self._search = SpotSearch(scene, entity, destination, self._surface)
        self._spots = sorted(self._search.candidates(), key=lambda spot: spot.cost)
        self._fits: dict[int, tuple[float, float] | None] = {}
        self._top_of = cache(stability.flat_top)
        self._problem = ""

    @property
    def keeps_turn(self) -> bool:
        """Whether the object may be turned by only one angle, so that the wrist has no choice."""
        is_given = self.destination.turn_rad is not None
        return is_given or len({spot.turn_rad for spot in self._spots}) == 1

    def no_room(self, name: str) -> EdgeVlaError:
        """The error that says why the placements so far were too few."""
        return self.destination.no_room(name, self._problem)

    def admits(self, grasp: Grasp) -> bool:
        """Whether a grasp has any placement, without regard to the arm's reach."""
        return next(self.placements(grasp), None) is not None

    def placements(self, grasp: Grasp) -> Iterator[Placement]:
        """The placements with room for the object and the opening gripper, best first."""
        if self.destination.relation is None:
            yield from self._as_it_was(grasp)
        grasp = replace(
            grasp,
            tool_to_base=self._levelling @ grasp.tool_to_base,
            approach=self._levelling[:3, :3] @ grasp.approach,
        )
        level = self._at_spots(grasp, None)
        if neighbour := self._towering_target(grasp):
            # Mix the two kinds, since the arm may not fit where the gripper does.
            yield from islice(level, _TRIES_BEFORE_LEANING)
            yield from islice(self._at_spots(grasp, neighbour), _TRIES_BEFORE_LEANING)
        yield from level
        if (lowering := self._lowering) and (container := self.destination.target):
            cleared_ids = (container.id, *(e.id for e in entities_on(container, self._scene)))
            for motion, opening_m in lowering.releases(grasp):
                placed = self._placed(motion, container)
                yield Placement(motion @ grasp.tool_to_base, opening_m, placed, cleared_ids)
            self._problem = lowering.problem

    @cached_property
    def _lowering(self) -> Lowering | None:
        """The search for a container, unless it and all in it are simple enough for the spots."""
        entity, destination, target = self._entity, self.destination, self.destination.target
        if not (target and target.is_hollow and destination.relation in (Relation.IN, Relation.ON)):
            return None
        is_rod = stability.is_long(entity) and not stability.flat_top(entity)
        involved = (entity, target, *entities_on(target, self._scene))
        if not is_rod and not any(each.collision_solids for each in involved):
            return None
        return Lowering(self._scene, entity, destination, self._gripper)

    def _towering_target(self, grasp: Grasp) -> Entity | None:
        """The target to lean away from, if it stands beside the palm and the object can lean."""
        entity, target = self._entity, self.destination.target
        if not target or self.destination.relation not in BESIDE_RELATIONS:
            return None
        palm_m = grasp.tip_m[2] - entity.bottom_z_m + self._gripper.finger.length_m
        is_beside_palm = target.top_z_m > self._surface.z_m + palm_m
        return target if is_beside_palm and not stability.is_delicate(entity) else None

    def _as_it_was(self, grasp: Grasp) -> Iterator[Placement]:
        """The pose at the pick, if the object leaned or its support is not level."""
        entity, support = self._as_picked, self._scene.find(self._as_picked.support_id)
        if entity is not self._entity or (support and support.collision_solids):
            cleared_ids = (support.id,) if support else ()
            yield Placement(grasp.tool_to_base, grasp.opening_m, entity, cleared_ids)

    def _at_spots(self, grasp: Grasp, away_from: Entity | None) -> Iterator[Placement]:
        # `_fit` is slow, so call it lazily. Yield a spot once no later spot can be cheaper.
        postponed: list[tuple[float, int]] = []
        for index, spot in enumerate(self._spots):
            postponed.sort()
            while postponed and postponed[0][0] <= spot.cost:
                yield from self._with_gripper(postponed.pop(0)[1], grasp, away_from)
            if index not in self._fits:
                self._fits[index] = self._fit(spot)
            if fit := self._fits[index]:
                postponed.append((spot.cost + fit[1], index))
        for _, index in sorted(postponed):
            yield from self._with_gripper(index, grasp, away_from)

    def _with_gripper(
        self, index: int, grasp: Grasp, away_from: Entity | None
    ) -> Iterator[Placement]:
        """The placements at one spot that leave the gripper room to open."""
        spot, fit, entity = self._spots[index], self._fits[index], self._entity
        assert fit is not None
        turns_rad, support = [spot.turn_rad], spot.support
        if grasp.approach[2] < -_MAX_COVERED_DESCENT and any(
            0 < each.z_m - fit[0] < _HEADROOM_M and each.covers(spot.center_m)
            for each in self._scene.surfaces[1:]
            if each is not self._surface and len(each.outline_m)
        ):
            return
        if self._search.container and shapes.is_round(entity) and self.destination.turn_rad is None:
            # Also try closing the fingers along the container's sides.
            closing_rad = np.arctan2(grasp.tool_to_base[1, 1], grasp.tool_to_base[0, 1])
            aligned_rad = self._search.container.yaw_rad - closing_rad + np.arange(4) * np.pi / 2
            turns_rad += sorted((aligned_rad + np.pi) % (2 * np.pi) - np.pi, key=abs)[:2]
        is_in_container = support and support.is_hollow and shapes.is_irregular(entity)
        cleared_ids = (support.id,) if support and is_in_container else ()
        for turn_rad in turns_rad:
            motion = transform_from_rpy((0, 0, fit[0] - entity.bottom_z_m), (0, 0, turn_rad))
            motion[:2, 3] = spot.center_m - motion[:2, :2] @ entity.center_m[:2]
            if away_from:
                away = np.append(_direction_from(away_from, spot.center_m), 0.0)
                lean = Rotation.from_rotvec(_LEAN_RAD * np.cross((0, 0, 1), away)).as_matrix()
                middle_m = transform_points(motion, entity.center_m)
                motion = make_transform(lean, middle_m - lean @ middle_m) @ motion
            if away_from or entity is not self._as_picked:
                # An edge or a finger may reach below the support, so let go a little higher.
                underside_m = np.column_stack(self._columns[:2])
                parts_m = np.vstack([underside_m, hand_points_m(self._gripper, grasp)])
                rise_m = max(fit[0] - transform_points(motion, parts_m)[:, 2].min(), 0.0)
                if rise_m > stability.MAX_FALL_M:
                    continue
                motion[2, 3] += rise_m
            tool_to_base = motion @ grasp.tool_to_base
            if opening_m := self._clutter.widest_opening_m(tool_to_base, grasp.width_m):
                yield Placement(tool_to_base, opening_m, self._placed(motion, support), cleared_ids)

    def _placed(self, motion: Transform, support: Entity | None) -> Entity:
        support_id = support.id if support else NO_ENTITY
        surface = support.surface if support else self._surface.name
        return replace(self._entity.moved(motion), support_id=support_id, surface=surface)

    def _fit(self, spot: Spot) -> tuple[float, float] | None:
        """The object's bottom height at a spot and an extra cost, or None if it does not fit."""
        outline, support = (
            Polygon(self._search.outline_m(spot.turn_rad) + spot.center_m),
            spot.support,
        )
        if self.destination.avoided.distance(outline) < _NEIGHBOUR_MARGIN_M:  # NaN if it is empty.
            return None
        z_m = support.top_z_m if support else self._surface.z_m
        if support and support.is_hollow:
            if not support.outline.contains(outline):
                return None
            z_m = shapes.floor_z_m(support, outline)
            if support.collision_solids:
                z_m = float(tops_z_m(support, shapes.cells_m(outline, _SAME_LEVEL_M)).max())
            if z_m > support.top_z_m - min(BELOW_RIM_M, support.height_m / 3):
                return None
        if not support and not self._is_on_open_surface(outline):
            return None
        if not self._clutter.has_room(outline, z_m + _SAME_LEVEL_M, _NEIGHBOUR_MARGIN_M):
            return None
        has_wide_gap = self._clutter.has_room(
            outline, z_m + _SAME_LEVEL_M, self._search.preferred_margin_m
        )
        cost = 0.0 if has_wide_gap else _COST_OF_A_TIGHT_FIT
        if support and support.is_solid and self._may_overbalance(support):
            if (margin_m := self._support_margin_m(spot, support)) < _MIN_SUPPORT_MARGIN_M:
                self._problem = "it would not balance there"
                return None
            cost += _COST_PER_M_NEAR_EDGE * max(_AMPLE_SUPPORT_MARGIN_M - margin_m, 0.0)
        if support and support.is_hollow:
            cost += _COST_PER_M_NEAR_WALL * self._missing_wall_gap_m(outline, support)
        for flat in () if support else self._others:
            is_level = self._scene.surface_of(flat) is self._surface
            if flat.is_flat and is_level and flat.outline.intersects(outline):
                z_m, cost = max(z_m, flat.top_z_m), cost + _COST_OF_COVERING
        return z_m, cost

    def _may_overbalance(self, support: Entity) -> bool:
        """Whether the object's box may mislead about its mass, or the support's about its top."""
        return bool(self._entity.collision_solids) or not self._top_of(support).equals(
            support.outline
        )

    @cached_property
    def _columns(self) -> Columns:
        return columns_of(self._entity)

    def _support_margin_m(self, spot: Spot, support: Entity) -> float:
        """How far the centre of mass is inside the part of the object that a flat top carries."""
        points_m = np.vstack([self._columns.center_of_mass_m[:2], self._columns.xy_m])
        turn = yaw_rotation(spot.turn_rad)[:2, :2]
        points_m = (points_m - self._entity.center_m[:2]) @ turn.T + spot.center_m
        is_carried = shapely.contains_xy(self._top_of(support), *points_m[1:].T)
        return stability.support_margin_m(points_m[1:][is_carried], points_m[0])

    def _missing_wall_gap_m(self, outline: Polygon, container: Entity) -> float:
        """How much further from a container's walls a tall or irregular object should be."""
        if self._swing_m <= self._search.preferred_margin_m and not self._search.needs_fine_fit:
            return 0.0
        gap_m = container.outline.exterior.distance(outline) - shapes.wall_thickness_m(container)
        return float(max(max(self._swing_m, self._search.preferred_margin_m) - gap_m, 0.0))

    def _is_on_open_surface(self, outline: Polygon) -> bool:
        """Whether an outline is on the free surface, and in view so the result can be checked."""
        scene, surface = self._scene, self._surface
        table = scene.surfaces[0]
        for other in (each for each in scene.surfaces if len(each.outline_m)):
            area = Polygon(other.outline_m)
            # A surface hides a lower one, and interrupts the table, whose outline is only a guess.
            is_covering = other is not table and (other.z_m > surface.z_m or surface is table)
            # The object may go under a shelf's upper board, if it fits. The planner checks the arm.
            if surface is not table and other.z_m > surface.z_m + self._entity.height_m:
                is_covering = False
            if other is surface and not area.covers(outline):
                return False
            if is_covering and area.intersects(outline):
                return False
        if any(each.is_hollow and each.outline.intersects(outline) for each in self._others):
            return False
        heights_m = (surface.z_m, surface.z_m + self._entity.height_m)
        return areas.is_in_view(shapes.corners(outline), heights_m, scene)


def _direction_from(entity: Entity, point_m: FloatArray) -> FloatArray:
    """The unit vector in the plane from the nearest point of an entity's outline to a point."""
    start_m, end_m = np.array(shapely.shortest_line(entity.outline, shapely.Point(point_m)).coords)
    return np.asarray((end_m - start_m) / max(float(np.linalg.norm(end_m - start_m)), 1e-9))


def _surface_for(scene: Scene, entity: Entity, destination: Destination) -> SupportSurface:
    """The surface under the destination: the spot's, the target's, or else the object's own."""
    if destination.surface:
        return destination.surface
    if destination.relation is Relation.REGION:
        return scene.surfaces[0]
    if destination.relation in (Relation.AT_PLACE_OF, Relation.AT):
        spot_m = np.array(destination.spot_m or destination.area.centroid.coords[0])
        bounded = [one for one in scene.surfaces[1:] if len(one.outline_m) and one.covers(spot_m)]
        return max(bounded, key=lambda surface: surface.z_m, default=scene.surfaces[0])
    return scene.surface_of(destination.target or entity)
