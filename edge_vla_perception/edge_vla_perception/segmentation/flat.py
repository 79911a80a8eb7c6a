"""Finds flat things, such as cards, by colour: rectangles, and convex patches with sharp edges."""

import numpy as np
import shapely
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Entity
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.imaging.polygons import bounding_box, convex_hull, points_along
from edge_vla_perception.measurement.entities import measure_flat
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.segmentation.rectangle_candidates import MAX_SIDE, MIN_SIDE
from edge_vla_perception.segmentation.rectangles import MIN_EDGE_STEP, find_rectangles
from edge_vla_perception.segmentation.top_view import TopView, build_top_view, sample


def find_flat_entities(height_map: HeightMap, uncovered: BoolImage) -> list[Entity]:
    """The flat things among the pixels that no raised thing covers."""
    view = build_top_view(height_map, uncovered)
    outlines = find_rectangles(view)
    outlines += _convex_patches(view, outlines)
    footprints = [convex_hull(view.to_base_xy(outline)) for outline in outlines]
    entities = [measure_flat(height_map, uncovered, footprint) for footprint in footprints]
    return [entity for entity in entities if entity]


def _convex_patches(view: TopView, found: list[FloatArray]) -> list[FloatArray]:
    """The outlines, in cells, of other flat things that do not overlap those already found."""
    remaining = view.foreground.copy()
    for corners in found:
        covered = masks.from_polygon(corners, remaining.shape)
        remaining[masks.window(covered)] &= ~covered.inside
    patches: list[FloatArray] = []
    for patch in masks.components(masks.opening(remaining), MIN_SIDE**2 / 2):
        hull = convex_hull(np.argwhere(patch.inside)[:, ::-1] + patch.origin)
        size = bounding_box(hull)[2]
        if size.min() < MIN_SIDE or size.max() > MAX_SIDE:
            continue
        outline = Polygon(hull)
        overlaps = (outline.intersection(Polygon(other)).area for other in found + patches)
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
