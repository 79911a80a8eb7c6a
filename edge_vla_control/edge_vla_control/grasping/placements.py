"""Finds the poses at which a held object can be set down so that a spatial relation holds."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry import Point, Polygon

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import (
    FloatArray,
    Transform,
    transform_from_rpy,
    yaw_rotation,
)
from edge_vla_common.scene_analysis.shapes import has_flat_top
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.grasp import Grasp, GripperGeometry
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene, SupportSurface
from edge_vla_control.grasping.clearance import Clutter
from edge_vla_control.grasping.destination import Destination
from edge_vla_control.model import shapes

_NEIGHBOUR_MARGIN_M = 0.004  # The smallest gap between the object and a neighbour.
_PREFERRED_MARGIN_M = 0.012  # A smaller gap than this is a tight fit.
_PACKED_MARGIN_M = 0.006  # Replaces the preferred margin in a crowded container.
_FINGER_ROOM_M = 0.02  # Added to each object's size, to estimate how full a container gets.
_BESIDE_GAP_M = 0.014  # The gap to the target for near, left of and right of.
_SIDE_CONE_RAD = np.radians(30)  # The largest angle between a spot and straight left or right.
_EDGE_MARGIN_M = 0.01  # The object's centre stays this far inside a target's edge.
_SAME_LEVEL_M = 0.003  # A neighbour's top may be this far above the object's bottom.
_GRID_STEP_M = 0.008  # The spacing of candidate spots on or in a target.
_MAX_GRID_SIDE = 15  # On a large target, the spacing grows instead.
_PUT_BACK_RADIUS_M = 0.25  # How far from its origin an object may be put back.
_ASIDE_STEP_M = 0.025  # The spacing of candidate spots for setting an object aside.
_ASIDE_RADIUS_M = 0.4  # The largest x or y offset of a spot for setting an object aside.
_ASIDE_ROOM_M = 0.07  # The preferred gap around an object set aside, so a loaded gripper fits.
_SPOT_SLACK_M = 0.006  # How far an object may be placed from a requested position.
_BELOW_RIM_M = 0.01  # In a container, the object's bottom must be this far below the rim.
_SWING_FRACTION = 0.25  # A tall object may swing by this fraction of its length below the fingers.
_LARGE_FRACTION = 0.6  # Above this fraction of a container's width, an object barely fits.
_FINE_TURN_RAD = np.radians(5)  # The step of the rotations tried for an irregular object.
# Costs are in metres: each is equivalent to that distance from the ideal spot.
_COST_PER_RAD = 0.008
_COST_OF_COVERING = 0.1
_COST_OF_A_TIGHT_FIT = 0.015
_COST_OF_A_SECOND_LAYER = 1.0
_COST_PER_M_NEAR_WALL = 10.0


class Placement(NamedTuple):
    """The tool's pose at touchdown, the opening for the release, and the object as placed."""

    tool_to_base: Transform
    opening_m: float
    entity: Entity


class _Spot(NamedTuple):
    """A candidate position, rotation about z, and supporting entity (None for the surface)."""

    cost: float
    center_m: FloatArray
    turn_rad: float
    support: Entity | None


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
        self._size_m = shapes.footprint_size_m(entity)
        self._surface = _surface_for(scene, entity, destination)
        self._others = [each for each in scene.entities if each.id != entity.id]
        self._clutter = Clutter(self._others, gripper)
        self._container: Entity | None = None
        self._preferred_margin_m = _PREFERRED_MARGIN_M
        self._swing_m = _SWING_FRACTION * (entity.height_m - gripper.finger.length_m)
        target = destination.target
        is_large = (
            target and self._size_m.max() > _LARGE_FRACTION * shapes.footprint_size_m(target).min()
        )
        self._needs_fine_fit = bool(is_large) and shapes.is_irregular(entity)
        self._spots = sorted(self._candidates(destination), key=lambda spot: spot.cost)
        self._fits: dict[int, tuple[float, float] | None] = {}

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
        if self._container and shapes.is_round(entity):
            # Also try closing the fingers along the container's sides.
            closing_rad = np.arctan2(grasp.tool_to_base[1, 1], grasp.tool_to_base[0, 1])
            aligned_rad = self._container.yaw_rad - closing_rad + np.arange(4) * np.pi / 2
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

    def _outline_m(self, turn_rad: float) -> FloatArray:
        """The object's outline relative to its centre, after a rotation about z."""
        rotation = yaw_rotation(turn_rad)[:2, :2]
        return np.asarray((self._entity.footprint_m - self._entity.center_m[:2]) @ rotation.T)

    def _fit(self, spot: _Spot) -> tuple[float, float] | None:
        """The object's bottom height at a spot and an extra cost, or None if it does not fit."""
        outline, support = Polygon(self._outline_m(spot.turn_rad) + spot.center_m), spot.support
        z_m = support.top_z_m if support else self._surface.z_m
        if support and support.is_hollow:
            if not support.outline.contains(outline):
                return None
            z_m = shapes.floor_z_m(support, outline)
            if z_m > support.top_z_m - min(_BELOW_RIM_M, support.height_m / 3):
                return None
        if not support and not self._is_on_open_surface(outline):
            return None
        if not self._clutter.has_room(outline, z_m + _SAME_LEVEL_M, _NEIGHBOUR_MARGIN_M):
            return None
        has_wide_gap = self._clutter.has_room(
            outline, z_m + _SAME_LEVEL_M, self._preferred_margin_m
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
        if self._swing_m <= self._preferred_margin_m and not self._needs_fine_fit:
            return 0.0
        gap_m = container.outline.exterior.distance(outline) - shapes.wall_thickness_m(container)
        return float(max(max(self._swing_m, self._preferred_margin_m) - gap_m, 0.0))

    def _is_on_open_surface(self, outline: Polygon) -> bool:
        """Whether an outline is on the free surface, and in view so the result can be checked."""
        scene, surface = self._scene, self._surface
        for other in (each for each in scene.surfaces if len(each.outline_m)):
            area = Polygon(other.outline_m)
            # A bounded surface hides a lower one, and interrupts an unbounded one.
            is_covering = other.z_m > surface.z_m or not len(surface.outline_m)
            if other is surface and not area.covers(outline):
                return False
            if is_covering and area.intersects(outline):
                return False
        if any(each.is_hollow and each.outline.intersects(outline) for each in self._others):
            return False
        heights_m = (surface.z_m, surface.z_m + self._entity.height_m)
        points_m = np.array([(x, y, z_m) for x, y in shapes.corners(outline) for z_m in heights_m])
        return any(_is_in_view(view.camera, points_m) for view in scene.views)

    def _candidates(self, destination: Destination) -> Iterator[_Spot]:
        relation, target = destination.relation, destination.target
        if relation is Relation.ASIDE:
            return self._spots_aside(destination.spot_m)
        if destination.spot_m is not None:
            return self._spots_at(np.array(destination.spot_m))
        if target is None:
            return self._around_origin()
        if relation is Relation.IN and target.is_solid:
            raise EdgeVlaError(
                ErrorCode.NO_ROOM,
                f"Nothing can go in {destination.name}: it is not hollow. Ask for 'on' or 'near'.",
            )
        if relation not in (Relation.ON, Relation.IN):
            rightward = self._scene.camera.rightward
            sides = {Relation.LEFT_OF: -rightward, Relation.RIGHT_OF: rightward}
            return self._spots_beside(target, sides.get(relation) if relation else None)
        if target.is_solid and not has_flat_top(target):
            raise EdgeVlaError(
                ErrorCode.NO_ROOM,
                f"Nothing would stay on {destination.name}: its top is not flat. Ask for 'near'.",
            )
        if target.is_hollow:
            floor = self._spots_inside(target, is_one_of_many=destination.is_one_of_many)
            return chain(floor, self._centered_in(target), self._on_contents(target))
        return self._on_top_of(target, leaves_room=destination.is_one_of_many)

    def _turns_rad(self, target: Entity) -> list[float]:
        """The rotations to try: none, and those that align with the target's sides or diagonals."""
        aligned_rad = target.yaw_rad - self._entity.yaw_rad
        turns = (aligned_rad + np.arange(8) * np.pi / 4 + np.pi) % (2 * np.pi) - np.pi
        return [0.0, *(float(turn) for turn in turns if abs(turn) > 0.02)]

    def _on_top_of(self, target: Entity, *, leaves_room: bool = False) -> Iterator[_Spot]:
        """Spots that keep the object's centre inside the target, by a wider margin on a solid."""
        size_m, axes = shapes.footprint_size_m(target), yaw_rotation(target.yaw_rad)[:2, :2]
        half_m = float(size_m.min()) / 2
        margin_m = min(_EDGE_MARGIN_M, half_m / 2)
        if target.is_solid:
            margin_m = max(margin_m, min(half_m, float(self._size_m.min()) / 2) * 0.7)
        area = target.outline.buffer(-margin_m)
        middle = np.array(target.outline.centroid.coords[0])
        # Aim off centre if more objects follow, to leave room for them.
        is_off_center = leaves_room and size_m.min() > 1.5 * self._size_m.max()
        ideal_m = middle + axes @ size_m / 4 if is_off_center else middle
        turns_rad = self._turns_rad(target)
        for center_m in middle + _grid_m(size_m / 2) @ axes.T:
            if area.contains(Point(center_m)):
                distance_m = float(np.linalg.norm(center_m - ideal_m))
                for turn_rad in turns_rad:
                    cost = distance_m + _COST_PER_RAD * abs(turn_rad)
                    yield _Spot(cost, center_m, turn_rad, target)

    def _spots_inside(self, container: Entity, *, is_one_of_many: bool) -> Iterator[_Spot]:
        """Spots on a container's floor: towards a corner if more could fit, in rows if crowded."""
        size_m, half_m = self._size_m, shapes.footprint_size_m(container) / 2
        solids = [each for each in self._others if each.is_solid]
        contents = [each for each in solids if each.support_id == container.id]
        needed_m2 = sum(
            (shapes.footprint_size_m(e) + _FINGER_ROOM_M).prod() for e in (self._entity, *solids)
        )
        is_crowded = (is_one_of_many or bool(contents)) and needed_m2 > 0.5 * container.outline.area
        self._container = container
        self._preferred_margin_m = _PACKED_MARGIN_M if is_crowded else _PREFERRED_MARGIN_M
        free_area = container.outline.buffer(-shapes.wall_thickness_m(container))
        for each in contents:
            free_area = free_area.difference(each.outline)
        free_area = free_area.buffer(-float(size_m.min()) / 2)
        offsets_m = _grid_m(half_m, 3 if is_crowded else 1)
        axes, middle_m = yaw_rotation(container.yaw_rad)[:2, :2], container.center_m[:2]
        centers_m = middle_m + offsets_m @ axes.T
        # Prefer the corner farthest from the camera, where no wall hides the object.
        far_corner = np.where(
            (middle_m - self._scene.camera.optical_to_base[:2, 3]) @ axes < 0, -1, 1
        )
        if is_crowded:  # Unequal weights fill one row before the next.
            costs = np.abs(offsets_m - far_corner * half_m) @ np.array([1.0, 0.2])
        elif 2 * half_m.max() > 2.5 * size_m.max() and not shapes.is_round(container):
            costs = np.linalg.norm(offsets_m - far_corner * half_m / 2, axis=1)
        else:
            costs = np.linalg.norm(offsets_m, axis=1)
        # For a round object only the gripper's heading matters, which `_with_gripper` chooses.
        turns_rad = [0.0] if shapes.is_round(self._entity) else self._turns_rad(container)
        for index in np.flatnonzero(shapely.contains_xy(free_area, *centers_m.T)):
            for turn_rad in turns_rad:
                cost = float(costs[index]) + _COST_PER_RAD * abs(turn_rad) * (1 - 0.8 * is_crowded)
                yield _Spot(cost, centers_m[index], turn_rad, container)

    def _centered_in(self, container: Entity) -> Iterator[_Spot]:
        """For a large, irregular object, the most central spot at each of many rotations."""
        floor = container.outline.buffer(-shapes.wall_thickness_m(container))
        if self._needs_fine_fit and not floor.is_empty:
            for turn_rad in np.arange(-np.pi, np.pi, _FINE_TURN_RAD).tolist():
                center_m = shapes.fitting_center_m(floor, self._outline_m(turn_rad))
                if center_m is not None:
                    yield _Spot(_COST_PER_RAD * abs(turn_rad), center_m, turn_rad, container)

    def _on_contents(self, container: Entity) -> Iterator[_Spot]:
        """Spots for a second layer: on flat-topped contents that are well below the rim."""
        for each in self._others:
            is_low = each.top_z_m < container.top_z_m - _BELOW_RIM_M
            if each.support_id == container.id and is_low and has_flat_top(each):
                for spot in self._on_top_of(each):
                    yield spot._replace(cost=spot.cost + _COST_OF_A_SECOND_LAYER)

    def _spots_at(self, spot_m: FloatArray) -> Iterator[_Spot]:
        """Spots at or very near a position, on top of whatever is there now."""
        entities_below = [each for each in self._others if each.outline.contains(Point(spot_m))]
        solid = [each for each in entities_below if each.is_solid]
        support = max(solid or entities_below, key=lambda each: each.top_z_m, default=None)
        if support in solid and not has_flat_top(support):
            return
        shifts = [np.zeros(2), *(_SPOT_SLACK_M * shapes.heading(i * np.pi / 4) for i in range(8))]
        for shift_m in shifts:
            for turn_rad in self._turns_rad(support or self._entity):
                cost = 5 * float(np.linalg.norm(shift_m)) + _COST_PER_RAD * abs(turn_rad)
                yield _Spot(cost, spot_m + shift_m, turn_rad, support)

    def _spots_aside(self, clear_of_m: tuple[float, float] | None) -> Iterator[_Spot]:
        """Spots on the free surface nearby, out of the way of whatever may be moved next."""
        origin_m, radius_m = self._entity.center_m[:2], float(self._size_m.max()) / 2
        axis = np.arange(-_ASIDE_RADIUS_M, _ASIDE_RADIUS_M, _ASIDE_STEP_M)
        centers_m = origin_m + np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
        points = shapely.points(centers_m)
        occupied_areas = [each.outline for each in self._others]
        if clear_of_m is not None:
            occupied_areas.append(Point(clear_of_m).buffer(radius_m))
        distances_m = shapely.distance(np.array(occupied_areas, dtype=object)[:, None], points)
        gaps_m = distances_m.min(axis=0, initial=np.inf) - radius_m
        # Prefer spots between the entities or near the image centre, where the surface must exist.
        camera = self._scene.camera.optical_to_base
        reach_m = (self._surface.z_m - camera[2, 3]) / min(camera[2, 2], -0.1)
        middle_m = camera[:2, 3] + reach_m * camera[:2, 2]
        known_points_m = [middle_m, origin_m, *(each.footprint_m for each in self._others)]
        costs = (
            0.2 * np.linalg.norm(centers_m - origin_m, axis=1)
            + 0.1 * np.linalg.norm(centers_m - middle_m, axis=1)
            + 0.6 * shapely.distance(shapes.hull(np.vstack(known_points_m)), points)
            + 2.0 * np.maximum(_ASIDE_ROOM_M - gaps_m, 0.0)
        )
        for index in np.flatnonzero(gaps_m > _PREFERRED_MARGIN_M):
            for turn_rad in (0.0, np.pi / 2):
                cost = float(costs[index]) + _COST_PER_RAD * turn_rad
                yield _Spot(cost, centers_m[index], turn_rad, None)

    def _spots_beside(self, target: Entity, side: FloatArray | None) -> Iterator[_Spot]:
        """Spots next to a target, and in the direction ``side`` if one is given."""
        middle = np.array(target.outline.centroid.coords[0])
        known_area = shapes.hull(np.vstack([each.footprint_m for each in self._scene.entities]))
        for turn_rad in self._turns_rad(target):
            # The outlines touch when the centre is on the boundary of their Minkowski difference.
            contact_centers_m = target.footprint_m[:, None] - self._outline_m(turn_rad)
            ring = shapes.hull(contact_centers_m.reshape(-1, 2)).buffer(_BESIDE_GAP_M, 4).exterior
            for ring_fraction in np.arange(48) / 48:
                point = ring.interpolate(ring_fraction, normalized=True)
                center_m = np.array(point.coords[0])
                if side is None:
                    cost = 0.1 * float(np.linalg.norm(center_m - self._entity.center_m[:2]))
                    cost += 0.3 * float(np.linalg.norm(center_m - middle))
                else:
                    direction = (center_m - middle) / np.linalg.norm(center_m - middle)
                    angle_rad = float(np.arccos(np.clip(direction @ side, -1, 1)))
                    if angle_rad > _SIDE_CONE_RAD:
                        continue
                    cost = 0.1 * angle_rad
                # Prefer spots between the entities, since the surface may end beyond them.
                cost += 0.5 * known_area.distance(point) + _COST_PER_RAD * abs(turn_rad)
                yield _Spot(cost, center_m, turn_rad, None)

    def _around_origin(self) -> Iterator[_Spot]:
        """The spot where the object was picked, and then ever wider rings around it."""
        origin_m = self._entity.center_m[:2]
        support = self._scene.find(self._entity.support_id)
        if support and support.outline.contains(Point(origin_m)):
            yield _Spot(-1.0, origin_m, 0.0, support)
        yield _Spot(-0.5, origin_m, 0.0, None)
        radii_m, bearings_rad = np.arange(0.02, _PUT_BACK_RADIUS_M, 0.02), np.arange(12) * np.pi / 6
        for radius_m, bearing_rad, turn_rad in product(radii_m, bearings_rad, (0.0, np.pi / 2)):
            center_m = origin_m + radius_m * shapes.heading(bearing_rad)
            yield _Spot(float(radius_m) + _COST_PER_RAD * turn_rad, center_m, turn_rad, None)


def _surface_for(scene: Scene, entity: Entity, destination: Destination) -> SupportSurface:
    """The surface under the destination: the spot's, the target's, or else the object's own."""
    if destination.relation is Relation.AT_PLACE_OF and destination.spot_m is not None:
        spot_m = np.array(destination.spot_m)
        bounded = [one for one in scene.surfaces if len(one.outline_m) and one.covers(spot_m)]
        return max(bounded, key=lambda surface: surface.z_m, default=scene.surfaces[0])
    return scene.surface_of(destination.target or entity)


def _is_in_view(camera: Camera, points_m: FloatArray) -> bool:
    pixels, size = camera.project(points_m), (camera.intrinsics.width, camera.intrinsics.height)
    return bool(((pixels >= 0) & (pixels < size)).all())


def _grid_m(half_size_m: FloatArray, fineness: int = 1) -> FloatArray:
    """A grid of offsets, (n, 2), inside a rectangle that is centred on the origin."""
    counts = fineness * np.minimum((half_size_m / _GRID_STEP_M).astype(int), _MAX_GRID_SIDE // 2)
    axes = (
        np.arange(-n, n + 1) * half / (n + 1) for n, half in zip(counts, half_size_m, strict=True)
    )
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
