"""Where a held object can be set down so that a relation holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import shapely
from shapely.geometry import Point, Polygon

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_from_rpy
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_control.grasping.top_down import Clutter, Grasp, pointing_down
from edge_vla_control.model import shapes
from edge_vla_description.gripper import Gripper

_NEIGHBOUR_MARGIN_M = 0.004
_COMFORTABLE_MARGIN_M = 0.012
_PACKED_MARGIN_M = 0.006
_FINGER_ROOM_M = 0.02
_BESIDE_GAP_M = 0.014
_SIDE_CONE_RAD = np.radians(30)
_EDGE_MARGIN_M = 0.01
_SAME_LEVEL_M = 0.003
_GRID_STEP_M = 0.008
_MAX_GRID_SIDE = 15
_PUT_BACK_RADIUS_M = 0.25
_ASIDE_STEP_M = 0.025
_ASIDE_RADIUS_M = 0.4
_ELBOW_ROOM_M = 0.07  # Around a thing set aside, so that a hand and its load still fit between.
_SPOT_SLACK_M = 0.006
_BELOW_RIM_M = 0.01
# Costs are in metres from the ideal spot.
_COST_PER_RAD = 0.008
_COST_OF_COVERING_A_CARD = 0.1
_COST_OF_A_TIGHT_FIT = 0.015
_COST_OF_A_SECOND_LAYER = 1.0


@dataclass(frozen=True, eq=False)
class Destination:
    """A relation to a target or a spot, or with no relation, where the object came from."""

    relation: Relation | None = None
    target: Entity | None = None
    name: str = "where it was"
    spot_m: tuple[float, float] | None = None
    is_one_of_many: bool = False

    def no_room(self, object_name: str) -> EdgeVlaError:
        where = {
            Relation.LEFT_OF: "left of",
            Relation.RIGHT_OF: "right of",
            Relation.AT_PLACE_OF: "at",
            Relation.ASIDE: "on",
        }
        words = f"{where.get(self.relation, self.relation.value)} " if self.relation else ""
        return EdgeVlaError(
            ErrorCode.NO_ROOM,
            f"There is no room for {object_name} {words}{self.name}. "
            "Clear a space there, or name another place.",
        )


@dataclass(frozen=True, eq=False)
class Placement:
    """The tool's pose at touchdown, the opening that lets go, and the object as it then lies."""

    tool_to_base: Transform
    opening_m: float
    entity: Entity


@dataclass(frozen=True, eq=False)
class _Spot:
    cost: float
    center_m: FloatArray
    turn_rad: float
    support: Entity | None


class PlacementFinder:
    """Places one entity, given as it lay when it was grasped."""

    def __init__(
        self, scene: Scene, entity: Entity, destination: Destination, gripper: Gripper
    ) -> None:
        self._scene = scene
        self._entity = entity
        self._others = [each for each in scene.entities if each.id != entity.id]
        self._clutter = Clutter(self._others, gripper)
        self._container: Entity | None = None
        self._comfortable_m = _COMFORTABLE_MARGIN_M
        self._spots = sorted(self._candidates(destination), key=lambda spot: spot.cost)
        self._fits: dict[int, tuple[float, float] | None] = {}

    def placements(self, grasp: Grasp) -> Iterator[Placement]:
        """Those with room for the object and for the hand to open, best first."""
        postponed: list[tuple[float, int]] = []
        for index, spot in enumerate(self._spots):
            postponed.sort()
            while postponed and postponed[0][0] <= spot.cost:
                yield from self._with_hand(postponed.pop(0)[1], grasp)
            if index not in self._fits:
                self._fits[index] = self._fit(spot)
            if fit := self._fits[index]:
                postponed.append((spot.cost + fit[1], index))
        for _, index in sorted(postponed):
            yield from self._with_hand(index, grasp)

    def _with_hand(self, index: int, grasp: Grasp) -> Iterator[Placement]:
        spot, fit, entity = self._spots[index], self._fits[index], self._entity
        assert fit is not None
        turns_rad = [spot.turn_rad]
        if self._container and shapes.is_round(entity):
            square = self._container.yaw_rad - grasp.yaw_rad + np.arange(4) * np.pi / 2
            turns_rad += sorted((square + np.pi) % (2 * np.pi) - np.pi, key=abs)[:2]
        for turn_rad in turns_rad:
            motion = transform_from_rpy((0, 0, fit[0] - entity.bottom_z_m), (0, 0, turn_rad))
            motion[:2, 3] = spot.center_m - motion[:2, :2] @ entity.center_m[:2]
            tool_to_base = motion @ pointing_down(grasp.tip_m, grasp.yaw_rad)
            tip_m, yaw_rad = tool_to_base[:3, 3], grasp.yaw_rad + turn_rad
            if opening_m := self._clutter.widest_opening_m(tip_m, yaw_rad, grasp.width_m):
                support_id = spot.support.id if spot.support else NO_ENTITY
                yield Placement(tool_to_base, opening_m, shapes.moved(entity, motion, support_id))

    def _outline_m(self, turn_rad: float) -> FloatArray:
        """The object's outline about its centre, turned."""
        rotation = np.array([shapes.heading(turn_rad), shapes.heading(turn_rad + np.pi / 2)])
        return np.asarray((self._entity.footprint_m - self._entity.center_m[:2]) @ rotation)

    def _fit(self, spot: _Spot) -> tuple[float, float] | None:
        """The height of the object's underside and the spot's extra cost, if it fits there."""
        outline, support = Polygon(self._outline_m(spot.turn_rad) + spot.center_m), spot.support
        z_m = support.top_z_m if support else self._scene.table_z_m
        if support and support.is_hollow:
            if not support.outline.contains(outline):
                return None
            z_m = shapes.floor_z_m(support, outline)
            if z_m > support.top_z_m - min(_BELOW_RIM_M, support.size_m[2] / 3):
                return None
        if not support and not self._is_on_open_table(outline):
            return None
        if not self._clutter.has_room(outline, z_m + _SAME_LEVEL_M, _NEIGHBOUR_MARGIN_M):
            return None
        roomy = self._clutter.has_room(outline, z_m + _SAME_LEVEL_M, self._comfortable_m)
        cost = 0.0 if roomy else _COST_OF_A_TIGHT_FIT
        for card in self._others:
            if card.is_flat and not support and card.outline.intersects(outline):
                z_m, cost = max(z_m, card.top_z_m), cost + _COST_OF_COVERING_A_CARD
        return z_m, cost

    def _is_on_open_table(self, outline: Polygon) -> bool:
        """In the camera's view, where the result can be checked, and in no container."""
        camera, flat = self._scene.camera, shapes.corners(outline)
        heights_m = self._scene.table_z_m + np.array([0.0, self._entity.size_m[2]])
        pixels = camera.project([(*corner, z_m) for corner in flat for z_m in heights_m])
        size = (camera.intrinsics.width, camera.intrinsics.height)
        return bool(((pixels >= 0) & (pixels < size)).all()) and not any(
            each.is_hollow and each.outline.intersects(outline) for each in self._others
        )

    def _candidates(self, destination: Destination) -> Iterator[_Spot]:
        relation, target = destination.relation, destination.target
        if relation is Relation.ASIDE:
            return self._aside(destination.spot_m)
        if destination.spot_m is not None:
            return self._at(np.array(destination.spot_m))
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
            return self._beside(target, sides.get(relation) if relation else None)
        if target.is_solid and not shapes.has_flat_top(target):
            raise EdgeVlaError(
                ErrorCode.NO_ROOM,
                f"Nothing would stay on {destination.name}: its top is not flat. Ask for 'near'.",
            )
        if target.is_hollow:
            floor = self._inside(target, is_one_of_many=destination.is_one_of_many)
            return chain(floor, self._on_contents(target))
        return self._upon(target, leaves_room=destination.is_one_of_many)

    def _turns_rad(self, target: Entity) -> list[float]:
        """None, and those that square the object with the target or set it diagonally."""
        square = target.yaw_rad - self._entity.yaw_rad
        turns = (square + np.arange(8) * np.pi / 4 + np.pi) % (2 * np.pi) - np.pi
        return [0.0, *(float(turn) for turn in turns if abs(turn) > 0.02)]

    def _upon(self, target: Entity, *, leaves_room: bool = False) -> Iterator[_Spot]:
        """Its centre well over the target, and on a raised one nearly over the middle."""
        half_m = float(target.size_m[:2].min()) / 2
        margin_m = min(_EDGE_MARGIN_M, half_m / 2)
        if target.is_solid:
            margin_m = max(margin_m, min(half_m, float(self._entity.size_m[:2].min()) / 2) * 0.7)
        area = target.outline.buffer(-margin_m)
        middle = np.array(target.outline.centroid.coords[0])
        axes = [_grid_m(extent_m / 2) for extent_m in target.size_m[:2]]
        offsets = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        ideal = middle
        if leaves_room and target.size_m[:2].min() > 1.5 * self._entity.size_m[:2].max():
            # A thing in the middle would leave no room around it.
            ideal = middle + target.entity_to_base[:2, :2] @ target.size_m[:2] / 4
        turns_rad = self._turns_rad(target)
        for center_m in middle + offsets @ target.entity_to_base[:2, :2].T:
            if area.contains(Point(center_m)):
                distance_m = float(np.linalg.norm(center_m - ideal))
                for turn_rad in turns_rad:
                    cost = distance_m + _COST_PER_RAD * abs(turn_rad)
                    yield _Spot(cost, center_m, turn_rad, target)

    def _inside(self, container: Entity, *, is_one_of_many: bool) -> Iterator[_Spot]:
        """From a corner if more could go in, and in close rows if all on the table hardly would."""
        size_m, half_m = self._entity.size_m[:2], container.size_m[:2] / 2
        solids = [each for each in self._others if each.is_solid]
        contents = [each for each in solids if each.support_id == container.id]
        needed_m2 = sum((e.size_m[:2] + _FINGER_ROOM_M).prod() for e in (self._entity, *solids))
        is_crowded = (is_one_of_many or bool(contents)) and needed_m2 > 0.5 * container.outline.area
        self._container = container
        self._comfortable_m = _PACKED_MARGIN_M if is_crowded else _COMFORTABLE_MARGIN_M
        free = container.outline.buffer(-shapes.wall_thickness_m(container))
        for each in contents:
            free = free.difference(each.outline)
        free = free.buffer(-float(size_m.min()) / 2)
        grids = [_grid_m(each, 3 if is_crowded else 1) for each in half_m]
        offsets_m = np.stack(np.meshgrid(*grids), axis=-1).reshape(-1, 2)
        axes, middle_m = container.entity_to_base[:2, :2], container.center_m[:2]
        centers_m = middle_m + offsets_m @ axes.T
        # The camera sees into the corner that is farthest from it, so no wall hides what is there.
        away = np.where((middle_m - self._scene.camera.optical_to_base[:2, 3]) @ axes < 0, -1, 1)
        if is_crowded:
            costs = np.abs(offsets_m - away * half_m) @ np.array([1.0, 0.2])
        elif 2 * half_m.max() > 2.5 * size_m.max() and not shapes.is_round(container):
            costs = np.linalg.norm(offsets_m - away * half_m / 2, axis=1)
        else:
            costs = np.linalg.norm(offsets_m, axis=1)
        # Only the hand's heading matters to a round thing, and `_with_hand` chooses that.
        turns_rad = [0.0] if shapes.is_round(self._entity) else self._turns_rad(container)
        for index in np.flatnonzero(shapely.contains_xy(free, *centers_m.T)):
            for turn_rad in turns_rad:
                cost = float(costs[index]) + _COST_PER_RAD * abs(turn_rad) * (1 - 0.8 * is_crowded)
                yield _Spot(cost, centers_m[index], turn_rad, container)

    def _on_contents(self, container: Entity) -> Iterator[_Spot]:
        """When its floor is full: on what lies flat in it, well below the rim."""
        for each in self._others:
            is_low = each.top_z_m < container.top_z_m - _BELOW_RIM_M
            if each.support_id == container.id and is_low and shapes.has_flat_top(each):
                for spot in self._upon(each):
                    yield replace(spot, cost=spot.cost + _COST_OF_A_SECOND_LAYER)

    def _at(self, spot_m: FloatArray) -> Iterator[_Spot]:
        """On whatever is there now, and a little off the spot if its neighbours leave no room."""
        under = [each for each in self._others if each.outline.contains(Point(spot_m))]
        solid = [each for each in under if each.is_solid]
        support = max(solid or under, key=lambda each: each.top_z_m, default=None)
        if support in solid and not shapes.has_flat_top(support):
            return
        shifts = [np.zeros(2), *(_SPOT_SLACK_M * shapes.heading(i * np.pi / 4) for i in range(8))]
        for shift_m in shifts:
            for turn_rad in self._turns_rad(support or self._entity):
                cost = 5 * float(np.linalg.norm(shift_m)) + _COST_PER_RAD * abs(turn_rad)
                yield _Spot(cost, spot_m + shift_m, turn_rad, support)

    def _aside(self, clear_of_m: tuple[float, float] | None) -> Iterator[_Spot]:
        """On the bare table, near by, and out of the way of whatever may be moved next."""
        origin_m, radius_m = self._entity.center_m[:2], float(self._entity.size_m[:2].max()) / 2
        axis = np.arange(-_ASIDE_RADIUS_M, _ASIDE_RADIUS_M, _ASIDE_STEP_M)
        centers_m = origin_m + np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
        points = shapely.points(centers_m)
        taken = [each.outline for each in self._others]
        if clear_of_m is not None:
            taken.append(Point(clear_of_m).buffer(radius_m))
        gaps_m = np.full(len(points), np.inf)
        for outline in taken:
            gaps_m = np.minimum(gaps_m, shapely.distance(outline, points) - radius_m)
        # Between the things seen, and in the middle of the image, there is surely table.
        camera = self._scene.camera.optical_to_base
        reach_m = (self._scene.table_z_m - camera[2, 3]) / min(camera[2, 2], -0.1)
        middle_m = camera[:2, 3] + reach_m * camera[:2, 2]
        seen_m = [middle_m, origin_m, *(each.footprint_m for each in self._others)]
        costs = (
            0.2 * np.linalg.norm(centers_m - origin_m, axis=1)
            + 0.1 * np.linalg.norm(centers_m - middle_m, axis=1)
            + 0.6 * shapely.distance(shapes.hull(np.vstack(seen_m)), points)
            + 2.0 * np.maximum(_ELBOW_ROOM_M - gaps_m, 0.0)
        )
        for index in np.flatnonzero(gaps_m > _COMFORTABLE_MARGIN_M):
            for turn_rad in (0.0, np.pi / 2):
                cost = float(costs[index]) + _COST_PER_RAD * turn_rad
                yield _Spot(cost, centers_m[index], turn_rad, None)

    def _beside(self, target: Entity, side: FloatArray | None) -> Iterator[_Spot]:
        middle = np.array(target.outline.centroid.coords[0])
        known_table = shapes.hull(np.vstack([each.footprint_m for each in self._scene.entities]))
        for turn_rad in self._turns_rad(target):
            # The centres at which the outlines touch are the edge of their Minkowski difference.
            touching = target.footprint_m[:, None] - self._outline_m(turn_rad)
            ring = shapes.hull(touching.reshape(-1, 2)).buffer(_BESIDE_GAP_M, 4).exterior
            for share in np.arange(48) / 48:
                point = ring.interpolate(share, normalized=True)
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
                # Between the things seen there is surely table. Beyond them it may end.
                cost += 0.5 * known_table.distance(point) + _COST_PER_RAD * abs(turn_rad)
                yield _Spot(cost, center_m, turn_rad, None)

    def _around_origin(self) -> Iterator[_Spot]:
        origin_m = self._entity.center_m[:2]
        support = self._scene.find(self._entity.support_id)
        if support and support.outline.contains(Point(origin_m)):
            yield _Spot(-1.0, origin_m, 0.0, support)
        yield _Spot(-0.5, origin_m, 0.0, None)
        for radius_m in np.arange(0.02, _PUT_BACK_RADIUS_M, 0.02):
            for bearing_rad in np.arange(12) * np.pi / 6:
                for turn_rad in (0.0, np.pi / 2):
                    center_m = origin_m + radius_m * shapes.heading(bearing_rad)
                    yield _Spot(
                        float(radius_m) + _COST_PER_RAD * turn_rad, center_m, turn_rad, None
                    )


def _grid_m(half_extent_m: float, fineness: int = 1) -> FloatArray:
    count = fineness * min(int(half_extent_m / _GRID_STEP_M), _MAX_GRID_SIDE // 2)
    return np.asarray(np.arange(-count, count + 1) * half_extent_m / (count + 1))
