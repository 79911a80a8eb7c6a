"""Finds where two fingertips must touch a thing, so that it slides straight without turning.

The push goes through the centre of friction, which is taken to be the footprint's centroid. It is
stable if that line passes between the two contacts, and within their friction cones (Lynch and
Mason, 1996).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
import shapely.affinity
from shapely.geometry import LineString, MultiPoint, Polygon

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_from_rpy
from edge_vla_common.types.grasp import GripperGeometry
from edge_vla_common.types.scene import Entity
from edge_vla_control.model import shapes

_FRICTION_CONE_RAD = np.radians(20)  # For a coefficient of 0.36 between a finger and the thing.
_SUPPORT_FRICTION = 0.7  # The most that is assumed between the thing and its support.
_MAX_SLENDERNESS = 10.0  # A thing this much taller than half its depth may topple at a jolt.
_SPREADS = (0.3, 0.15)  # Each contact's offset from the push line, over the thing's width.
_MIN_OPENING_M = 0.002  # The fingers are not closed fully, since that means a grip.
_SEARCH_STEP_M = 0.0005
_FACE_M = 0.008  # A contact's normal is that of this much of the outline.
_MIN_POINTS = 100  # Fewer points do not show a concavity or a round section.


@dataclass(frozen=True, eq=False)
class Contact:
    """The fingertips against a thing, relative to the thing's centre."""

    direction: FloatArray  # The unit vector of the push.
    facing: FloatArray  # The unit vector that is square to the line between the fingers.
    tip_m: FloatArray  # x and y of the tool point when the first finger touches.
    opening_m: float
    fingers: Polygon  # The outline around both fingertips at that moment.

    def tool_pose(self, tip_m: FloatArray, lean_rad: float, is_flipped: bool) -> Transform:
        """The tool at a position, with its palm leaning back from the thing by an angle."""
        yaw_rad = float(np.arctan2(self.facing[1], self.facing[0]))
        lean = transform_from_rpy(tip_m, (0.0, -lean_rad, yaw_rad))
        return np.asarray(lean @ transform_from_rpy((0, 0, 0), (np.pi, 0.0, np.pi * is_flipped)))


def not_pushable(name: str, reason: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.NOT_GRASPABLE, f"I cannot push {name}: {reason}.")


def would_roll(entity: Entity) -> bool:
    """Whether the thing is round across its narrow side, like a ball or a can that lies."""
    if entity.is_hollow or len(entity.points_m) < _MIN_POINTS:
        return False
    axes = shapes.heading(np.radians(np.arange(0.0, 180.0, 3.0)))
    widths_m = np.ptp(entity.footprint_m @ axes, axis=0)
    across, radius_m = axes[:, widths_m.argmin()], widths_m.min() / 2
    if not 0.7 < entity.height_m / (2 * radius_m) < 1.3:
        return False
    offsets_m = entity.points_m[:, :2] @ across - (entity.footprint_m @ across).min() - radius_m
    heights_m = entity.points_m[:, 2]
    top_z_m = np.percentile(heights_m, 98)
    # At 0.7 radii from the middle, a circle has dropped by 0.29 radii and a flat top by none.
    flanks = [heights_m[side * offsets_m > 0.7 * radius_m] for side in (1, -1)]
    return all(top_z_m - np.percentile(z, 95) > 0.17 * radius_m for z in flanks if len(z))


class ContactFinder:
    """The stable contacts with one thing. They are the same wherever the thing has slid to."""

    def __init__(self, entity: Entity, gripper: GripperGeometry) -> None:
        self._entity, self._gripper = entity, gripper
        outline = _touchable_outline(entity)
        self._outline = shapely.affinity.translate(outline, *-entity.center_m[:2])
        self._corners_m = shapely.get_coordinates(self._outline)
        self._centroid_m = np.array(self._outline.centroid.coords[0])
        shapely.prepare(self._outline)

    def directions(self) -> list[FloatArray]:
        """The directions to try for the legs of a detour: square to the sides, and all round."""
        box_m = shapely.get_coordinates(self._outline.minimum_rotated_rectangle)
        yaw_rad = np.arctan2(*(box_m[1] - box_m[0])[::-1])
        return list(shapes.heading(yaw_rad + np.arange(16) * np.pi / 8).T)

    def would_topple(self, direction: FloatArray) -> bool:
        """Whether friction at its base, or a jolt, would tip the thing over its leading edge."""
        entity, finger = self._entity, self._gripper.finger
        lead_m = float(((self._corners_m - self._centroid_m) @ direction).max())
        # A vessel may flare, so that the fingers touch its rim and not its foot.
        touch_m = min(
            entity.height_m, finger.length_m / 2 if entity.is_hollow else finger.width_m / 2
        )
        return lead_m < max(_SUPPORT_FRICTION * touch_m, entity.height_m / _MAX_SLENDERNESS)

    def contacts(self, direction: FloatArray) -> Iterator[Contact]:
        """The stable contacts for a push, the widest first."""
        if self.would_topple(direction):
            return
        thickness_m, left = self._gripper.finger.thickness_m, _left_of(direction)
        width_m = float(np.ptp(self._corners_m @ left))
        narrowest_m = (thickness_m + _MIN_OPENING_M) / 2
        widest_m = 0.9 * (thickness_m + self._gripper.max_opening_m) / 2
        spreads_m = [*np.clip(np.multiply(_SPREADS, width_m), narrowest_m, widest_m), narrowest_m]
        for spread_m in dict.fromkeys(spreads_m):
            touches = [self._touch(side * spread_m * left, direction) for side in (-1, 1)]
            if touches[0] is None or touches[1] is None:
                continue
            (right_m, right_rad), (left_m, left_rad) = touches[0], touches[1]
            low_rad, high_rad = sorted((right_rad, left_rad))
            if low_rad <= _FRICTION_CONE_RAD and high_rad >= -_FRICTION_CONE_RAD:
                yield from self._between(right_m, left_m, direction)

    def _touch(
        self, offset_m: FloatArray, direction: FloatArray
    ) -> tuple[FloatArray, float] | None:
        """Where a line beside the centroid enters the outline, and the inward normal's angle."""
        through_m = self._centroid_m + offset_m
        line = LineString([through_m - 10 * direction, through_m + 10 * direction])
        if not len(hits_m := shapely.get_coordinates(line & self._outline)):
            return None
        point_m, ring = hits_m[(hits_m @ direction).argmin()], self._outline.exterior
        along_m = ring.project(shapely.Point(point_m)) + np.array([-0.5, 0.5]) * _FACE_M
        ends_m = shapely.get_coordinates(
            shapely.line_interpolate_point(ring, along_m % ring.length)
        )
        tangent = ends_m[1] - ends_m[0]
        tangent *= np.sign(tangent @ _left_of(direction)) or 1.0
        return point_m, float(np.arctan2(-tangent @ direction, tangent @ _left_of(direction)))

    def _between(
        self, right_m: FloatArray, left_m: FloatArray, direction: FloatArray
    ) -> Iterator[Contact]:
        """The fingers in line with two points of the outline, moved up until one touches."""
        finger, span_m = self._gripper.finger, float(np.linalg.norm(left_m - right_m))
        along = (left_m - right_m) / span_m
        facing = -_left_of(along)
        opening_m = max(span_m - finger.thickness_m, _MIN_OPENING_M)
        if opening_m > self._gripper.max_opening_m or facing @ direction < 0.5:
            return
        half_m = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) / 2
        one_m = half_m @ [finger.width_m * facing, finger.thickness_m * along]
        both_m = one_m + np.outer((-1, 1), along * (opening_m + finger.thickness_m) / 2)[:, None]
        backs_m = np.arange(3 * finger.width_m, -finger.width_m, -_SEARCH_STEP_M)
        tips_m = (right_m + left_m) / 2 - np.outer(backs_m, direction)
        touching = shapely.intersects(
            self._outline, shapely.polygons(tips_m[:, None, None] + both_m)
        )
        if first := int(touching.any(axis=1).argmax()):
            tip_m = tips_m[first - 1]
            fingers = shapes.hull(tip_m + both_m.reshape(-1, 2))
            yield Contact(direction, facing, tip_m, opening_m, fingers)


def _left_of(direction: FloatArray) -> FloatArray:
    return np.array([-direction[1], direction[0]])


def _touchable_outline(entity: Entity) -> Polygon:
    """The convex footprint, or the points' own outline if they show it to bridge a wide gap."""
    footprint = entity.outline
    if entity.is_hollow or len(entity.points_m) < _MIN_POINTS:
        return footprint
    seen = shapely.concave_hull(MultiPoint(entity.points_m[:, :2]), ratio=0.15)
    is_concave = seen.area < 0.75 * footprint.area and seen.convex_hull.area > 0.85 * footprint.area
    return seen.buffer(0.001, 2) if is_concave else footprint
