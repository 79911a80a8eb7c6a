"""Decides what each entity rests on, in or against.

Footprints are convex, so their overlap proves nothing for a banana or a tool. The evidence is the
*contact*: the points of one entity that border another's mask in the image.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import cKDTree
from shapely import STRtree

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis.shapes import ball_bottom_z_m, is_prism, opening_of
from edge_vla_common.types.scene import NO_ENTITY, Entity
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.imaging.polygons import corners_of, hull_geometry, width_of
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.measurement.steps import MIN_PART_HEIGHT_M, MIN_STEP_M
from edge_vla_perception.tracking.association import MIN_HEIGHT_STEP_M
from edge_vla_perception.tracking.leaning import Lean, find_lean

_FLOOR_THICKNESS_M = 0.003  # The thickness assumed for a container's floor if it is not seen.
_TOUCH_M = 0.008  # Points of two things that touch are at most this far apart.
_SIDE_OVERLAP_M = 0.01  # How far a thing's side may seem to reach below the top of its support.
_MIN_CONTACT_PIXELS = 8
_MIN_COVERED_WIDTH_M = 0.014  # A narrower overlap is the overhang of a bowl or a fruit.
_MIN_CLEARANCE_M = 0.025  # A smaller gap under a thing may be its own rounded underside.
_MAX_DROOP_M = 0.05  # A thing that reaches farther below a contact must slope, to rest on it.
_MIN_PROP_SLOPE = 0.35  # A thing that is propped against a taller one is at least this steep.


def with_supports(
    entities: Sequence[Entity], height_map: HeightMap, surface_z_m: float
) -> list[Entity]:
    """The entities of one surface, each with its ``support_id`` and its box starting there.

    A leaning entity gets a tilted box. Hidden and flat entities keep the support that they had.
    """
    ids, tree = {each.id for each in entities}, STRtree([each.outline for each in entities])
    settled = {
        each.id: each if each.support_id in ids else replace(each, support_id=NO_ENTITY)
        for each in entities
        if each.is_flat or each.visible_fraction == 0
    }

    def rests_on(upper_id: int, lower_id: int) -> bool:
        for _ in entities:
            if upper_id == lower_id or upper_id not in settled:
                break
            upper_id = settled[upper_id].support_id
        return upper_id == lower_id

    for entity in sorted(entities, key=lambda each: each.top_z_m):
        if entity.id not in settled:
            nearby = (entities[index] for index in tree.query(entity.outline.buffer(_TOUCH_M)))
            others = [
                settled.get(each.id, each) for each in nearby if not rests_on(each.id, entity.id)
            ]
            settled[entity.id] = _Underside(entity, height_map, surface_z_m).settled_among(others)
    return [settled[each.id] for each in entities]


class _Underside:
    """The evidence of what is under one entity."""

    def __init__(self, entity: Entity, height_map: HeightMap, surface_z_m: float) -> None:
        self._entity, self._height_map, self._surface_z_m = entity, height_map, surface_z_m

    def settled_among(self, others: Sequence[Entity]) -> Entity:
        entity = self._entity
        supports = [
            (z_m, other) for other in others if (z_m := self._resting_z_m(other)) is not None
        ]
        z_m, support = max(supports, key=lambda each: each[0], default=(self._surface_z_m, None))
        floor_z_m = max(
            (z_m for z_m, other in supports if not other.is_solid), default=self._surface_z_m
        )
        is_leaning = False
        if support is None or support.is_flat:
            if prop := next(filter(self._leans_on, others), None):
                z_m, support, is_leaning = floor_z_m, prop, True
        elif support.is_solid and support.visible_fraction > 0:
            # A thing that is not balanced on its supports has an end on the floor.
            under = [other.outline for level_m, other in supports if level_m > z_m - _TOUCH_M]
            base = shapely.GeometryCollection(under).convex_hull
            is_balanced = base.distance(entity.outline.centroid) < _TOUCH_M
            is_balanced = is_balanced or self._is_aloft
            if not is_balanced or self._lowest_z_m < z_m - _SIDE_OVERLAP_M:
                z_m, is_leaning = floor_z_m, True
        entity = replace(entity, support_id=support.id if support else NO_ENTITY)
        if is_leaning and self._lean:
            return self._lean.tilted(entity, floor_z_m)
        return entity.spanning(z_m, entity.top_z_m)

    @cached_property
    def _lowest_z_m(self) -> float:
        heights_m = self._entity.points_m[:, 2]
        return float(np.percentile(heights_m, 8)) if len(heights_m) else self._surface_z_m

    @cached_property
    def _lean(self) -> Lean | None:
        return find_lean(self._entity)

    @cached_property
    def _ring(self) -> tuple[BoolImage, tuple[slice, slice]]:
        """A band of pixels around the mask, beyond the reach of its own depth, and its window."""
        inner_px, outer_px = (4, 9) if self._height_map.blurs_edges else (1, 5)
        shape = self._height_map.depth_m.shape
        inside, window = masks.with_margin(self._entity.mask, outer_px, shape)
        return masks.dilate(inside, outer_px) & ~masks.dilate(inside, inner_px), window

    def _points_m(self, region: BoolImage) -> FloatArray:
        """The well measured points of a part of the ring's window."""
        height_map, window = self._height_map, self._ring[1]
        region = region & height_map.measured[window] & ~height_map.flying[window]
        return np.asarray(height_map.points_m[window][region] + (0, 0, height_map.table_z_m))

    def _contact(self, other: Entity) -> BoolImage:
        ring, window = self._ring
        return np.asarray(ring & other.mask.in_image(*self._height_map.rgb.shape[1::-1])[window])

    def _resting_z_m(self, below: Entity) -> float | None:
        """The height at which the entity would rest on or in ``below``, or None if it does not."""
        entity = self._entity
        is_over = below.outline.intersects(entity.outline.centroid)
        if below.is_flat:
            return below.top_z_m if is_over else None
        if below.is_hollow and is_over and self._is_inside(below):
            floor_z_m = float(below.points_m[:, 2].min(initial=below.top_z_m))
            if floor_z_m >= below.top_z_m - 0.7 * below.height_m:  # Only the walls were seen.
                floor_z_m = below.bottom_z_m + _FLOOR_THICKNESS_M
            return min(floor_z_m, entity.top_z_m - MIN_PART_HEIGHT_M)
        ball_z_m = ball_bottom_z_m(entity)
        if ball_z_m is not None and ball_z_m < self._surface_z_m + MIN_STEP_M:
            return None
        contact_z_m = None if below.is_hollow else self._covered_z_m(below)
        is_at_top = contact_z_m is None or contact_z_m > below.top_z_m - MIN_HEIGHT_STEP_M
        if is_over and is_at_top and self._is_on_top_of(below):
            return below.top_z_m
        if contact_z_m is None and below.is_solid and self._is_aloft:
            return self._touching_z_m(below)
        return contact_z_m

    @cached_property
    def _is_aloft(self) -> bool:
        """Whether the camera sees free space under the entity's lowest part, as under a bridge."""
        entity, height_map = self._entity, self._height_map
        if not len(entity.points_m):
            return False
        low_m = entity.points_m[entity.points_m[:, 2] <= self._lowest_z_m]
        clearance_m = max(_MIN_CLEARANCE_M, 0.6 * float(entity.size_m[:2].min()))
        if np.percentile(low_m[:, 2], 20) < self._surface_z_m + clearance_m:
            return False
        under_m = low_m - (0, 0, _MIN_CLEARANCE_M)
        pixels = height_map.camera.project(under_m).round()
        columns, rows = pixels.clip(0, np.array(height_map.rgb.shape[1::-1]) - 1).astype(int).T
        seen_z_m = height_map.height_m[rows, columns] + height_map.table_z_m
        is_free = height_map.measured[rows, columns] & (seen_z_m < under_m[:, 2] - _TOUCH_M)
        return bool(is_free.mean() > 0.4)

    def _touching_z_m(self, below: Entity) -> float | None:
        """The entity's lowest z, if the top of ``below`` touches it and is lower than its own."""
        entity, reach_m = self._entity, _TOUCH_M + 4 * self._height_map.noise_m
        top_m = below.points_m[below.points_m[:, 2] > below.top_z_m - 2 * reach_m]
        touches = (cKDTree(entity.points_m).query(top_m)[0] < reach_m).sum() >= 3
        is_lower = self._surface_z_m + _MIN_CLEARANCE_M < below.top_z_m < entity.top_z_m - reach_m
        return min(self._lowest_z_m, below.top_z_m) if touches and is_lower else None

    def _is_inside(self, container: Entity) -> bool:
        entity, opening = self._entity, opening_of(container)
        if not opening.contains(entity.outline.centroid):
            return False
        if entity.top_z_m < container.top_z_m:
            # The camera sees a low thing through the opening, unless it lies under a flared wall.
            rim_m = container.top_z_m - self._height_map.table_z_m
            rim_px = shapely.Polygon(self._height_map.project(corners_of(opening), rim_m))
            if rim_px.distance(shapely.Point(entity.pixel)) > 5:
                return False
        if entity.outline.intersection(opening).area > 0.8 * entity.outline.area:
            return bool(entity.outline.area < container.outline.area)
        # A long thing sticks out over the rim, but its low end is inside.
        x_m, y_m, z_m = entity.points_m.T
        is_low = shapely.contains_xy(opening, x_m, y_m) & (z_m < container.top_z_m - MIN_STEP_M)
        return bool(is_low.sum() > 0.05 * len(z_m)) and entity.top_z_m > container.top_z_m

    def _is_on_top_of(self, below: Entity) -> bool:
        """Whether an entity whose centre is over ``below`` is carried by its top."""
        if self._entity.top_z_m <= below.top_z_m + MIN_HEIGHT_STEP_M:
            return False
        # If `below` is hidden, the two are flush, and the low part of the side belongs to `below`.
        if below.visible_fraction == 0:
            return True
        if self._lowest_z_m <= below.top_z_m - _SIDE_OVERLAP_M:
            return False
        # In the bend of a banana, the surface shows beside the entity and within the footprint.
        x_m, y_m, z_m = self._points_m(self._ring[0]).T
        is_within = shapely.contains_xy(below.outline.buffer(-_TOUCH_M / 2), x_m, y_m)
        is_bare = is_within & (z_m < self._surface_z_m + self._height_map.min_raised_m)
        return below.is_hollow or bool(
            is_bare.sum() <= max(_MIN_CONTACT_PIXELS, is_within.sum() / 4)
        )

    def _covered_z_m(self, below: Entity) -> float | None:
        """The height of the part of ``below`` that runs on under the entity, if any does."""
        entity, contact = self._entity, self._contact(below)
        contact_m = self._points_m(contact)
        if len(contact_m) < _MIN_CONTACT_PIXELS:
            return None
        patch = hull_geometry(contact_m[:, :2]).buffer(-0.002)
        over_m = entity.points_m[shapely.contains_xy(patch, *entity.points_m[:, :2].T)]
        if len(over_m) < 3:
            return None
        is_crossed = len(list(masks.components(masks.dilate(contact), 4 * _MIN_CONTACT_PIXELS))) > 1
        min_width_m = min(_MIN_COVERED_WIDTH_M, float(entity.size_m[:2].min()) / 2)
        if not is_crossed and width_of(hull_geometry(over_m[:, :2])) < min_width_m:
            return None
        z_m, (low_m, high_m) = (
            float(np.percentile(contact_m[:, 2], 60)),
            np.percentile(over_m[:, 2], (10, 70)),
        )
        min_step_m = 6 * self._height_map.noise_m if self._height_map.blurs_edges else MIN_STEP_M
        if high_m < z_m + min_step_m or low_m < z_m - _SIDE_OVERLAP_M:
            return None
        is_aside = not below.outline.intersects(entity.outline.centroid)
        if self._lowest_z_m < z_m - _MAX_DROOP_M and self._lean is None:
            return None
        width_m, length_m = sorted(entity.size_m[:2])
        # The end of a long thing may pass high over a low one, and a fruit bulges over it.
        passes_over = low_m > z_m + width_m + _SIDE_OVERLAP_M
        is_squat = length_m < 1.2 * width_m and entity.top_z_m - self._surface_z_m < length_m
        if is_aside and (passes_over or (is_squat and not is_prism(entity))):
            return None
        return min(z_m, entity.top_z_m - MIN_PART_HEIGHT_M)

    def _leans_on(self, other: Entity) -> bool:
        """Whether the entity slopes up to another, and has climbed to that one's height there."""
        if other.is_flat or not len(other.points_m) or (lean := self._lean) is None:
            return False
        points_m = self._entity.points_m
        gaps_m = cKDTree(points_m[:, :2]).query(other.points_m[:, :2])[0]
        # A steep thing has a prop, even if the camera cannot see where they touch.
        near_m = other.points_m[gaps_m < _TOUCH_M * (2 if lean.slope > _MIN_PROP_SLOPE else 1)]
        top_rise_m = float(lean.rise_m(points_m).max())
        near_m = near_m[lean.rise_m(near_m) > top_rise_m / 2]
        # A neighbour beside the slope carries nothing.
        across = lean.uphill[::-1] * (1, -1)
        left_m, right_m = np.percentile(points_m[:, :2] @ across, (15, 85))
        near_m = near_m[(left_m < near_m[:, :2] @ across) & (near_m[:, :2] @ across < right_m)]
        reach_m = self._entity.size_m[:2].min() + 2 * _TOUCH_M  # It may pass high over a neighbour.
        if len(near_m) < 3 or cKDTree(points_m).query(near_m)[0].min() > reach_m:
            return False
        height_m = float(np.percentile(near_m[:, 2], 90)) - self._surface_z_m
        if height_m > top_rise_m + _SIDE_OVERLAP_M:
            return lean.slope > _MIN_PROP_SLOPE
        return height_m > top_rise_m / 2
