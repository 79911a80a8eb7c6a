"""The ``geometric`` segmenter plug-in: finds raised objects by depth, then flat ones by colour."""

import numpy as np
import shapely
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.frames import InstanceMask, PosedFrame
from edge_vla_common.types.scene import Entity
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.polygons import bounding_box, convex_hull, points_along
from edge_vla_perception.measurement.entities import measure_flat
from edge_vla_perception.measurement.height_map import HeightMap, height_map_of
from edge_vla_perception.segmentation.raised import find_raised_entities
from edge_vla_perception.segmentation.rectangles import (
    MAX_SIDE,
    MIN_EDGE_STEP,
    MIN_SIDE,
    find_rectangles,
)
from edge_vla_perception.segmentation.thin import find_thin_entities
from edge_vla_perception.segmentation.top_view import CELL_M, TopView, sample


class GeometricSegmenter:
    """A `Segmenter` that needs no learned model. Each mask comes with its measured entity."""

    def segment(self, frame: PosedFrame) -> list[InstanceMask]:
        height_map = height_map_of(frame)
        entities = find_raised_entities(height_map)
        entities += find_thin_entities(height_map, entities)
        entities += find_flat_entities(height_map, entities)
        return [InstanceMask(entity.mask, entity) for entity in entities]


def find_flat_entities(height_map: HeightMap, raised_entities: list[Entity]) -> list[Entity]:
    """The cards and other flat objects on the part of the table that the others leave in view."""
    uncovered = height_map.uncovered(raised_entities)
    view = TopView(height_map, uncovered)
    rectangles = find_rectangles(view)
    entities = (
        measure_flat(height_map, uncovered, convex_hull(view.origin_m + outline * CELL_M))
        for outline in rectangles + _convex_patches(view, rectangles)
    )
    return [entity for entity in entities if entity]


def _convex_patches(view: TopView, known_outlines: list[FloatArray]) -> list[FloatArray]:
    """The outlines, in cells, of convex flat objects that do not overlap those already found."""
    remaining = view.foreground.copy()
    for corners in known_outlines:
        covered_mask = masks.from_polygon(corners, remaining.shape)
        remaining[covered_mask.window] &= ~covered_mask.inside
    patches: list[FloatArray] = []
    for patch in masks.components(masks.opening(remaining), MIN_SIDE**2 / 2):
        hull = convex_hull(np.argwhere(patch.inside)[:, ::-1] + patch.origin)
        size = bounding_box(hull)[2]
        if size.min() < MIN_SIDE or size.max() > MAX_SIDE:
            continue
        outline = Polygon(hull)
        overlaps = (outline.intersection(Polygon(other)).area for other in known_outlines + patches)
        if max(overlaps, default=0) <= 0.1 * outline.area and _has_sharp_edge(view, outline):
            patches.append(hull)
    return patches


def _has_sharp_edge(view: TopView, outline: Polygon) -> bool:
    """Whether colour changes abruptly nearly all around an outline, unlike at a shadow or stain."""
    outside = points_along(outline.buffer(2.5), 48)
    crossings = shapely.shortest_line(outside, outline.buffer(-2.5).exterior)
    pairs = shapely.get_coordinates(crossings).reshape(-1, 2, 2)
    visible = sample(view.visible, pairs).min(axis=1) > 0
    values = sample(view.channels, pairs)
    sharp = colors.max_abs(values[:, 0] - values[:, 1]) > 3 * MIN_EDGE_STEP
    sharp &= sample(view.foreground, pairs[:, 1]) > 0
    return bool(visible.mean() > 0.7 and sharp[visible].mean() > 0.85)
