"""Proposes the spots at which an object could be set down, each with a cost."""

from collections.abc import Iterable, Iterator
from itertools import chain, product
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry import LineString, MultiPoint, Point, Polygon
from shapely.ops import nearest_points

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, yaw_rotation
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.shapes import bounding_sides_m
from edge_vla_common.scene_analysis.surfaces import furniture_area
from edge_vla_common.types.plan import AREA_RELATIONS, Relation
from edge_vla_common.types.scene import Entity, Scene, SupportSurface
from edge_vla_control.grasping.destination import Destination
from edge_vla_control.grasping.stability import flat_top, is_long, may_swing
from edge_vla_control.model import shapes

_PREFERRED_MARGIN_M = 0.012  # A smaller gap than this is a tight fit.
_PACKED_MARGIN_M = 0.006  # Replaces the preferred margin in a crowded container.
_FINGER_ROOM_M = 0.02  # Added to each object's size, to estimate how full a container gets.
_BESIDE_GAP_M = 0.014  # The gap beside a target, if none is stated.
_MIN_GAP_M = 0.005  # A stated gap is widened to this, so that the object touches nothing.
_SIDE_CONE_RAD = np.radians(30)  # The largest angle between a spot and the named side.
_AIM_MARGIN_M = 0.003  # The object is aimed this far inside an area, to allow for errors.
_AREA_SPOTS = 800  # About this many spots cover a large area.
_EDGE_MARGIN_M = 0.01  # The object's centre stays this far inside a target's edge.
_GRID_STEP_M = 0.008  # The spacing of candidate spots on or in a target.
_MAX_GRID_SIDE = 15  # On a large target, the spacing grows instead.
_PUT_BACK_RADIUS_M = 0.25  # How far from its origin an object may be put back.
_ASIDE_STEP_M = 0.025  # The spacing of candidate spots for setting an object aside.
_ASIDE_RADIUS_M = 0.4  # The largest x or y offset of a spot for setting an object aside.
_ASIDE_ROOM_M = 0.07  # The preferred gap around an object set aside, so a loaded gripper fits.
_SPOT_SLACK_M = 0.006  # How far an object may be placed from a requested position.
BELOW_RIM_M = 0.01  # In a container, the object's bottom must be this far below the rim.
_LARGE_FRACTION = 0.6  # Above this fraction of a container's width, an object barely fits.
_FINE_TURN_RAD = np.radians(5)  # The step of the rotations tried for an irregular object.
_UNSEEN_END_M = 0.05  # A tool may be this much longer than measured, if its end is thin.
# Costs are in metres: each is equivalent to that distance from the ideal spot.
_COST_PER_RAD = 0.008
_COST_PER_M_OFF_SPOT = 5.0  # Where a position is stated.
_COST_OF_A_SECOND_LAYER = 1.0


class Spot(NamedTuple):
    """A candidate position, rotation about z, and supporting entity (None for the surface)."""

    cost: float
    center_m: FloatArray
    turn_rad: float
    support: Entity | None


class SpotSearch:
    """The candidate spots for one entity and one destination, whether they are free or not.

    Attributes:
        container: The container that the spots are in, once `candidates` has been called.
        preferred_margin_m: The gap to keep from neighbours and walls, if there is a choice.
        needs_fine_fit: Whether the entity is irregular, and barely fits its target.
    """

    def __init__(
        self, scene: Scene, entity: Entity, destination: Destination, surface: SupportSurface
    ) -> None:
        self._scene, self._entity, self._surface = scene, entity, surface
        self._destination = destination
        self._size_m = bounding_sides_m(entity)
        self._others = [each for each in scene.entities if each.id != entity.id]
        self.container: Entity | None = None
        self.preferred_margin_m = _PREFERRED_MARGIN_M
        target = destination.target
        is_large = target and self._size_m.max() > _LARGE_FRACTION * bounding_sides_m(target).min()
        self.needs_fine_fit = bool(is_large) and shapes.is_irregular(entity)

    def outline_m(self, turn_rad: float) -> FloatArray:
        """The object's outline relative to its centre, after a rotation about z."""
        rotation = yaw_rotation(turn_rad)[:2, :2]
        return np.asarray((self._entity.footprint_m - self._entity.center_m[:2]) @ rotation.T)

    def candidates(self) -> Iterator[Spot]:
        destination = self._destination
        relation, target = destination.relation, destination.target
        if relation is Relation.ASIDE:
            return self._spots_aside(destination.spot_m)
        if destination.spot_m is not None:
            return self._spots_at(np.array(destination.spot_m))
        if relation in AREA_RELATIONS:
            return self._spots_in(destination.area, None)
        if target is None:
            return self._around_origin()
        if relation is Relation.IN and target.is_solid:
            raise EdgeVlaError(
                ErrorCode.NO_ROOM,
                f"Nothing can go in {destination.name}: it is not hollow. Ask for 'on' or 'near'.",
            )
        if relation not in (Relation.ON, Relation.IN):
            return self._spots_beside(target)
        if target.is_solid and not flat_top(target):
            raise EdgeVlaError(
                ErrorCode.NO_ROOM,
                f"Nothing would stay on {destination.name}: its top is not flat. Ask for 'near'.",
            )
        if target.is_hollow and target.collision_solids:
            return iter(())  # Its floor is not one level area, so `Lowering` searches it.
        if destination.area:
            self.container = target if target.is_hollow else None
            return self._spots_in(destination.area & self._steady_area(target), target)
        if target.is_hollow:
            floor = self._spots_inside(target, is_one_of_many=destination.is_one_of_many)
            return chain(floor, self._centered_in(target), self._on_contents(target))
        return self._on_top_of(target, leaves_room=destination.is_one_of_many)

    def _turns_rad(self, target: Entity) -> list[float]:
        """The rotations to try: none, and those that align with the target's sides or diagonals."""
        aligned_rad = target.yaw_rad - self._entity.yaw_rad
        turns = (aligned_rad + np.arange(8) * np.pi / 4 + np.pi) % (2 * np.pi) - np.pi
        return self._allowed_turns_rad([0.0, *(turn for turn in turns if abs(turn) > 0.02)])

    def _allowed_turns_rad(self, choices_rad: Iterable[float] | None = None) -> list[float]:
        """The rotation that the destination asks for, or else these choices or the usual ones."""
        if choices_rad is None:
            # On a shelf the gripper may have to come from one side, so more turns are needed.
            is_shelf = self._surface.z_m > self._scene.table_z_m
            choices_rad = np.radians([0, 90, -90, 45, -45, 135, -135, 180] if is_shelf else [0, 90])
        wanted_rad = self._destination.turn_rad
        return list(map(float, choices_rad)) if wanted_rad is None else [wanted_rad]

    def _steady_area(self, support: Entity) -> Polygon:
        """Where the object's centre is inside a support's edge, by a wider margin on a solid."""
        half_m = float(bounding_sides_m(support).min()) / 2
        margin_m = min(_EDGE_MARGIN_M, half_m / 2)
        if support.is_solid:
            margin_m = max(margin_m, min(half_m, float(self._size_m.min()) / 2) * 0.7)
        return support.outline.buffer(-margin_m)

    def _spots_in(self, area: shapely.Geometry, target: Entity | None) -> Iterator[Spot]:
        """Spots all over an area, on a target or the surface, by distance from a preferred one."""
        destination, entity = self._destination, self._entity
        if not (inner := area.buffer(-_AIM_MARGIN_M) or area).area:
            return
        wished = map(Point, destination.preferred_m or [entity.center_m[:2]])
        preferred = MultiPoint([nearest_points(inner, each)[0] for each in wished])
        low_m, high_m = np.reshape(inner.bounds, (2, 2))
        step_m = max(_AIM_MARGIN_M, np.sqrt(inner.area / _AREA_SPOTS), (high_m - low_m).max() / 400)
        grid_m = np.stack(np.meshgrid(*map(np.arange, low_m, high_m, (step_m, step_m))), axis=-1)
        grid_m = grid_m[shapely.contains_xy(inner, grid_m[..., 0], grid_m[..., 1])]
        centers_m = np.vstack([shapely.get_coordinates(preferred), grid_m])
        costs = shapely.distance(preferred, shapely.points(centers_m))
        costs *= _COST_PER_M_OFF_SPOT if destination.is_exact else 1.0
        # An object that is only shifted keeps its heading, and stays on or in what it rests on.
        is_shifted = destination.relation in (Relation.DIRECTION, Relation.IN_PLACE, Relation.AT)
        below = self._scene.find(entity.support_id) if is_shifted else None
        on_below = Polygon()
        if below and not below.is_flat:
            on_below = self._steady_area(below) | areas.around(entity.center_m[:2])
        turns_rad = self._turns_rad(target) if target else self._allowed_turns_rad()
        if is_shifted or destination.is_exact:
            turns_rad = turns_rad[:1]
        for center_m, cost in zip(centers_m, costs.tolist(), strict=True):
            support = below if shapely.contains_xy(on_below, *center_m) else target
            for turn_rad in turns_rad:
                yield Spot(cost + _COST_PER_RAD * abs(turn_rad), center_m, turn_rad, support)

    def _on_top_of(self, target: Entity, *, leaves_room: bool = False) -> Iterator[Spot]:
        """Spots on a target's top, the central ones first."""
        size_m, axes = bounding_sides_m(target), yaw_rotation(target.yaw_rad)[:2, :2]
        area = self._steady_area(target)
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
                    yield Spot(cost, center_m, turn_rad, target)

    def _spots_inside(self, container: Entity, *, is_one_of_many: bool) -> Iterator[Spot]:
        """Spots on a container's floor: towards a corner if more could fit, in rows if crowded."""
        size_m, half_m = self._size_m, bounding_sides_m(container) / 2
        solids = [each for each in self._others if each.is_solid]
        contents = [each for each in solids if each.support_id == container.id]
        needed_m2 = sum(
            (bounding_sides_m(e) + _FINGER_ROOM_M).prod() for e in (self._entity, *solids)
        )
        is_crowded = (is_one_of_many or bool(contents)) and needed_m2 > 0.5 * container.outline.area
        self.container = container
        self.preferred_margin_m = _PACKED_MARGIN_M if is_crowded else _PREFERRED_MARGIN_M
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
        elif may_swing(self._entity) and not is_one_of_many:  # Keep it far from every wall.
            costs = np.linalg.norm(offsets_m, axis=1)
        elif 2 * half_m.max() > 2.5 * size_m.max() and not shapes.is_round(container):
            costs = np.linalg.norm(offsets_m - far_corner * half_m / 2, axis=1)
        else:
            costs = np.linalg.norm(offsets_m, axis=1)
        # For a round object only the gripper's heading matters, which the finder chooses.
        turns_rad = self._turns_rad(container)[: 1 if shapes.is_round(self._entity) else None]
        overhangs_m = self._overhangs_m(container, centers_m, turns_rad)
        for index in np.flatnonzero(shapely.contains_xy(free_area, *centers_m.T)):
            for turn_rad, overhang_m in zip(turns_rad, overhangs_m[:, index], strict=True):
                cost = float(costs[index]) + _COST_PER_RAD * abs(turn_rad) * (1 - 0.8 * is_crowded)
                yield Spot(cost + overhang_m, centers_m[index], turn_rad, container)

    def _overhangs_m(
        self, container: Entity, centers_m: FloatArray, turns_rad: list[float]
    ) -> FloatArray:
        """(turns, centres): how far the unseen ends of a long tool could reach past the walls."""
        entity, overhangs_m = self._entity, np.zeros((len(turns_rad), len(centers_m)))
        if is_long(entity) and (entity.collision_solids or not flat_top(entity)):
            yaw_rad = entity.yaw_rad + self._size_m.argmax() * np.pi / 2
            reach_m = self._size_m.max() / 2 + _UNSEEN_END_M
            for (row, turn_rad), end_m in product(enumerate(turns_rad), (reach_m, -reach_m)):
                ends_m = centers_m + end_m * shapes.heading(yaw_rad + turn_rad)
                overhangs_m[row] -= shapes.depths_m(container.footprint_m, ends_m).clip(None, 0)
        return overhangs_m

    def _centered_in(self, container: Entity) -> Iterator[Spot]:
        """For a large, irregular object, the most central spot at each of many rotations."""
        floor = container.outline.buffer(-shapes.wall_thickness_m(container))
        if self.needs_fine_fit and not floor.is_empty:
            for turn_rad in self._allowed_turns_rad(np.arange(-np.pi, np.pi, _FINE_TURN_RAD)):
                center_m = shapes.fitting_center_m(floor, self.outline_m(turn_rad))
                if center_m is not None:
                    cost = self._overhangs_m(container, center_m[None], [turn_rad]).item()
                    yield Spot(cost + _COST_PER_RAD * abs(turn_rad), center_m, turn_rad, container)

    def _on_contents(self, container: Entity) -> Iterator[Spot]:
        """Spots for a second layer: on flat-topped contents that are well below the rim."""
        for each in self._others:
            is_low = each.top_z_m < container.top_z_m - BELOW_RIM_M
            if each.support_id == container.id and is_low and flat_top(each):
                for spot in self._on_top_of(each):
                    yield spot._replace(cost=spot.cost + _COST_OF_A_SECOND_LAYER)

    def _spots_at(self, spot_m: FloatArray) -> Iterator[Spot]:
        """Spots at or very near a position, on top of whatever is there now."""
        entities_below = [each for each in self._others if each.outline.contains(Point(spot_m))]
        solid = [each for each in entities_below if each.is_solid]
        support = max(solid or entities_below, key=lambda each: each.top_z_m, default=None)
        if support in solid and not flat_top(support):
            return
        shifts = [np.zeros(2), *(_SPOT_SLACK_M * shapes.heading(i * np.pi / 4) for i in range(8))]
        for shift_m in shifts:
            for turn_rad in self._turns_rad(support or self._entity):
                cost = _COST_PER_M_OFF_SPOT * float(np.linalg.norm(shift_m))
                cost += _COST_PER_RAD * abs(turn_rad)
                yield Spot(cost, spot_m + shift_m, turn_rad, support)

    def _spots_aside(self, clear_of_m: tuple[float, float] | None) -> Iterator[Spot]:
        """Spots on the free surface nearby, out of the way of whatever may be moved next."""
        origin_m, radius_m = self._entity.center_m[:2], float(self._size_m.max()) / 2
        axis = np.arange(-_ASIDE_RADIUS_M, _ASIDE_RADIUS_M, _ASIDE_STEP_M)
        centers_m = origin_m + np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
        points = shapely.points(centers_m)
        occupied_areas = [each.outline for each in self._others]
        if self._surface is self._scene.surfaces[0] and (furniture := furniture_area(self._scene)):
            occupied_areas.append(furniture)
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
            for turn_rad in self._allowed_turns_rad():
                cost = float(costs[index]) + _COST_PER_RAD * abs(turn_rad)
                yield Spot(cost, centers_m[index], turn_rad, None)

    def _spots_beside(self, target: Entity) -> Iterator[Spot]:
        """Spots at the gap from a target: in the destination's area, or on its relation's side."""
        destination, middle = self._destination, np.array(target.outline.centroid.coords[0])
        area, side = destination.area, areas.pictures_side(destination.relation, self._scene)
        if area:
            area = area.buffer(-_AIM_MARGIN_M) or area
            sides = [np.subtract(each, middle) for each in destination.preferred_m]
            side = sides[0] / max(np.linalg.norm(sides[0]), 1e-9) if sides else None
        is_stated = destination.gap_m is not None
        gap_m = _BESIDE_GAP_M if destination.gap_m is None else max(destination.gap_m, _MIN_GAP_M)
        known_area = shapes.hull(np.vstack([each.footprint_m for each in self._scene.entities]))
        for turn_rad in self._turns_rad(target):
            # The outlines touch when the centre is on the boundary of their Minkowski difference.
            contact_centers_m = target.footprint_m[:, None] - self.outline_m(turn_rad)
            contacts = shapes.hull(contact_centers_m.reshape(-1, 2))
            ring = contacts.buffer(gap_m, 16 if is_stated else 4).exterior
            points = list(shapely.line_interpolate_point(ring, np.arange(48) / 48, normalized=True))
            if area and side is not None:  # Add the spot that is straight to that side.
                ray = LineString([middle, middle + side * ring.length])
                points += list(map(Point, shapely.get_coordinates(ring & ray)))
            for point in points:
                if area and not area.contains(point):
                    continue
                center_m = np.array(point.coords[0])
                if side is None:
                    cost = 0.1 * float(np.linalg.norm(center_m - self._entity.center_m[:2]))
                    cost += 0.3 * float(np.linalg.norm(center_m - middle))
                else:
                    direction = (center_m - middle) / np.linalg.norm(center_m - middle)
                    angle_rad = float(np.arccos(np.clip(direction @ side, -1, 1)))
                    if angle_rad > _SIDE_CONE_RAD and not area:
                        continue
                    cost = 0.1 * angle_rad
                # Prefer spots between the entities, since the surface may end beyond them.
                cost += 0.0 if area and side is not None else 0.5 * known_area.distance(point)
                yield Spot(cost + _COST_PER_RAD * abs(turn_rad), center_m, turn_rad, None)

    def _around_origin(self) -> Iterator[Spot]:
        """The spot where the object was picked, and then ever wider rings around it."""
        origin_m = self._entity.center_m[:2]
        support = self._scene.find(self._entity.support_id)
        if support and support.outline.contains(Point(origin_m)):
            yield Spot(-1.0, origin_m, 0.0, support)
        yield Spot(-0.5, origin_m, 0.0, None)
        radii_m, bearings_rad = np.arange(0.02, _PUT_BACK_RADIUS_M, 0.02), np.arange(12) * np.pi / 6
        for radius_m, bearing_rad, turn_rad in product(radii_m, bearings_rad, (0.0, np.pi / 2)):
            center_m = origin_m + radius_m * shapes.heading(bearing_rad)
            yield Spot(float(radius_m) + _COST_PER_RAD * turn_rad, center_m, turn_rad, None)


def _grid_m(half_size_m: FloatArray, fineness: int = 1) -> FloatArray:
    """A grid of offsets, (n, 2), inside a rectangle that is centred on the origin."""
    counts = fineness * np.minimum((half_size_m / _GRID_STEP_M).astype(int), _MAX_GRID_SIDE // 2)
    axes = (
        np.arange(-n, n + 1) * half / (n + 1) for n, half in zip(counts, half_size_m, strict=True)
    )
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
