"""Finds the poses at which a held object can be set down so that a spatial relation holds."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import (
    Transform,
    transform_from_rpy,
)
from edge_vla_common.scene_analysis import areas
from edge_vla_common.types.grasp import Grasp, GripperGeometry
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene, SupportSurface
from edge_vla_control.grasping.clearance import Clutter
from edge_vla_control.grasping.destination import Destination
from edge_vla_control.grasping.spots import BELOW_RIM_M, Spot, SpotSearch
from edge_vla_control.model import shapes

_NEIGHBOUR_MARGIN_M = 0.004  # The smallest gap between the object and a neighbour.
_SAME_LEVEL_M = 0.003  # A neighbour's top may be this far above the object's bottom.
_SWING_FRACTION = 0.25  # A tall object may swing by this fraction of its length below the fingers.
# Costs are in metres: each is equivalent to that distance from the ideal spot.
_COST_OF_COVERING = 0.1
_COST_OF_A_TIGHT_FIT = 0.015
_COST_PER_M_NEAR_WALL = 10.0


class Placement(NamedTuple):
    """The tool's pose at touchdown, the opening for the release, and the object as placed."""

    tool_to_base: Transform
    opening_m: float
    entity: Entity


class PlacementFinder:
    """Finds placements for one entity, given in the pose that it had when it was grasped.

    The entity is only moved and turned about the vertical, so it rests on the same side as before.
    """

    def __init__(
        self, scene: Scene, entity: Entity, destination: Destination, gripper: GripperGeometry
    ) -> None:
        self.destination = destination
        self._scene = scene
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

    @property
    def keeps_turn(self) -> bool:
        """Whether the object may be turned by only one angle, so that the wrist has no choice."""
        return len({spot.turn_rad for spot in self._spots}) == 1

    def placements(self, grasp: Grasp) -> Iterator[Placement]:
        """The placements with room for the object and the opening gripper, best first."""
        # `_fit` is slow, so call it lazily. Yield a spot once no later spot can be cheaper.
        postponed: list[tuple[float, int]] = []
        for index, spot in enumerate(self._spots):
            postponed.sort()
            while postponed and postponed[0][0] <= spot.cost:
                yield from self._with_gripper(postponed.pop(0)[1], grasp)
            if index not in self._fits:
                self._fits[index] = self._fit(spot)
            if fit := self._fits[index]:
                postponed.append((spot.cost + fit[1], index))
        for _, index in sorted(postponed):
            yield from self._with_gripper(index, grasp)

    def _with_gripper(self, index: int, grasp: Grasp) -> Iterator[Placement]:
        """The placements at one spot that leave the gripper room to open."""
        spot, fit, entity = self._spots[index], self._fits[index], self._entity
        assert fit is not None
        turns_rad = [spot.turn_rad]
        if self._search.container and shapes.is_round(entity) and self.destination.turn_rad is None:
            # Also try closing the fingers along the container's sides.
            closing_rad = np.arctan2(grasp.tool_to_base[1, 1], grasp.tool_to_base[0, 1])
            aligned_rad = self._search.container.yaw_rad - closing_rad + np.arange(4) * np.pi / 2
            turns_rad += sorted((aligned_rad + np.pi) % (2 * np.pi) - np.pi, key=abs)[:2]
        for turn_rad in turns_rad:
            motion = transform_from_rpy((0, 0, fit[0] - entity.bottom_z_m), (0, 0, turn_rad))
            motion[:2, 3] = spot.center_m - motion[:2, :2] @ entity.center_m[:2]
            tool_to_base = motion @ grasp.tool_to_base
            if opening_m := self._clutter.widest_opening_m(tool_to_base, grasp.width_m):
                support_id = spot.support.id if spot.support else NO_ENTITY
                surface = spot.support.surface if spot.support else self._surface.name
                placed = replace(entity.moved(motion), support_id=support_id, surface=surface)
                yield Placement(tool_to_base, opening_m, placed)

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
        if support and support.is_hollow:
            cost += _COST_PER_M_NEAR_WALL * self._missing_wall_gap_m(outline, support)
        for flat in () if support else self._others:
            is_level = self._scene.surface_of(flat) is self._surface
            if flat.is_flat and is_level and flat.outline.intersects(outline):
                z_m, cost = max(z_m, flat.top_z_m), cost + _COST_OF_COVERING
        return z_m, cost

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
            if other is surface and not area.covers(outline):
                return False
            if is_covering and area.intersects(outline):
                return False
        if any(each.is_hollow and each.outline.intersects(outline) for each in self._others):
            return False
        heights_m = (surface.z_m, surface.z_m + self._entity.height_m)
        return areas.is_in_view(shapes.corners(outline), heights_m, scene)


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
