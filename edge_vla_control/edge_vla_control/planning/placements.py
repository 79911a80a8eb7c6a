"""Where a held object can be set down so that a relation holds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from shapely.geometry import Point, Polygon

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry import FloatArray, Transform, transform_from_rpy
from edge_vla_common.plan import Relation
from edge_vla_common.scene import NO_ENTITY, Entity, EntityKind, Scene
from edge_vla_control.planning import shapes
from edge_vla_control.planning.grasps import Clutter, Grasp, pointing_down
from edge_vla_description.gripper import Gripper

_NEIGHBOUR_MARGIN_M = 0.004
_COMFORTABLE_MARGIN_M = 0.012
_BESIDE_GAP_M = 0.014
_SIDE_CONE_RAD = np.radians(30)
_EDGE_MARGIN_M = 0.01
_SAME_LEVEL_M = 0.003
_GRID_STEP_M = 0.008
_MAX_GRID_SIDE = 15
_PUT_BACK_RADIUS_M = 0.25
# Costs are in metres from the ideal spot.
_COST_PER_RAD = 0.008
_COST_OF_COVERING_A_CARD = 0.1
_COST_OF_A_TIGHT_FIT = 0.015


@dataclass(frozen=True, eq=False)
class Destination:
    """A relation to a target, or with neither, the place that the object came from."""

    relation: Relation | None = None
    target: Entity | None = None
    name: str = "where it was"

    def no_room(self, object_name: str) -> EdgeVlaError:
        where = {Relation.LEFT_OF: "left of", Relation.RIGHT_OF: "right of"}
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
        motion = transform_from_rpy((0, 0, fit[0] - entity.bottom_z_m), (0, 0, spot.turn_rad))
        motion[:2, 3] = spot.center_m - motion[:2, :2] @ entity.center_m[:2]
        tool_to_base = motion @ pointing_down(grasp.tip_m, grasp.yaw_rad)
        yaw_rad = grasp.yaw_rad + spot.turn_rad
        if opening_m := self._clutter.widest_opening_m(tool_to_base[:3, 3], yaw_rad, grasp.width_m):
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
        if support and support.kind is EntityKind.CONTAINER:
            if not support.outline.contains(outline):
                return None
            z_m = shapes.floor_z_m(support, outline)
        if not support and not self._is_on_open_table(outline):
            return None
        if not self._clutter.has_room(outline, z_m + _SAME_LEVEL_M, _NEIGHBOUR_MARGIN_M):
            return None
        roomy = self._clutter.has_room(outline, z_m + _SAME_LEVEL_M, _COMFORTABLE_MARGIN_M)
        cost = 0.0 if roomy else _COST_OF_A_TIGHT_FIT
        for card in self._others:
            if card.kind is EntityKind.CARD and not support and card.outline.intersects(outline):
                z_m, cost = max(z_m, card.top_z_m), cost + _COST_OF_COVERING_A_CARD
        return z_m, cost

    def _is_on_open_table(self, outline: Polygon) -> bool:
        """In the camera's view, where the result can be checked, and in no container."""
        camera, flat = self._scene.camera, shapes.corners(outline)
        heights_m = self._scene.table_z_m + np.array([0.0, self._entity.size_m[2]])
        pixels = camera.project([(*corner, z_m) for corner in flat for z_m in heights_m])
        size = (camera.intrinsics.width, camera.intrinsics.height)
        return bool(((pixels >= 0) & (pixels < size)).all()) and not any(
            each.kind is EntityKind.CONTAINER and each.outline.intersects(outline)
            for each in self._others
        )

    def _candidates(self, destination: Destination) -> Iterator[_Spot]:
        relation, target = destination.relation, destination.target
        if target is None:
            return self._around_origin()
        if relation is Relation.IN and target.kind is EntityKind.OBJECT:
            raise EdgeVlaError(
                ErrorCode.NO_ROOM,
                f"Nothing can go in {destination.name}: it is not hollow. Ask for 'on' or 'near'.",
            )
        if relation not in (Relation.ON, Relation.IN):
            rightward = self._scene.camera.rightward
            sides = {Relation.LEFT_OF: -rightward, Relation.RIGHT_OF: rightward}
            return self._beside(target, sides.get(relation) if relation else None)
        if target.kind is EntityKind.OBJECT and not shapes.has_flat_top(target):
            raise EdgeVlaError(
                ErrorCode.NO_ROOM,
                f"Nothing would stay on {destination.name}: its top is not flat. Ask for 'near'.",
            )
        return self._upon(target)

    def _turns_rad(self, target: Entity) -> list[float]:
        """None, and those that square the object with the target or set it diagonally."""
        square = target.yaw_rad - self._entity.yaw_rad
        turns = (square + np.arange(8) * np.pi / 4 + np.pi) % (2 * np.pi) - np.pi
        return [0.0, *(float(turn) for turn in turns if abs(turn) > 0.02)]

    def _upon(self, target: Entity) -> Iterator[_Spot]:
        """Its centre well over the target, and on a raised one nearly over the middle."""
        half_m = float(target.size_m[:2].min()) / 2
        margin_m = min(_EDGE_MARGIN_M, half_m / 2)
        if target.kind is EntityKind.OBJECT:
            margin_m = max(margin_m, min(half_m, float(self._entity.size_m[:2].min()) / 2) * 0.7)
        area = target.outline.buffer(-margin_m)
        middle = np.array(target.outline.centroid.coords[0])
        axes = [_grid_m(extent_m / 2) for extent_m in target.size_m[:2]]
        offsets = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        ideal = middle
        if target.kind is EntityKind.CONTAINER:
            ideal = self._packing_point(target, middle)
        turns_rad = self._turns_rad(target)
        for center_m in middle + offsets @ target.entity_to_base[:2, :2].T:
            if area.contains(Point(center_m)):
                distance_m = float(np.linalg.norm(center_m - ideal))
                for turn_rad in turns_rad:
                    cost = distance_m + _COST_PER_RAD * abs(turn_rad)
                    yield _Spot(cost, center_m, turn_rad, target)

    def _packing_point(self, container: Entity, middle_m: FloatArray) -> FloatArray:
        """A corner if more could go in, since a thing in the middle leaves no room around it."""
        roomy = container.size_m[:2].max() > 2.5 * self._entity.size_m[:2].max()
        if not roomy or shapes.is_round(container):
            return middle_m
        return np.asarray(middle_m + container.entity_to_base[:2, :2] @ container.size_m[:2] / 4)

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


def _grid_m(half_extent_m: float) -> FloatArray:
    count = min(int(half_extent_m / _GRID_STEP_M), _MAX_GRID_SIDE // 2)
    return np.asarray(np.arange(-count, count + 1) * half_extent_m / (count + 1))
