"""Finds thin objects, such as washers and circuit boards, that are lower than the depth noise.

The median height of a whole patch is far more accurate than one pixel's. It is compared with the
table right around the patch, since a real sensor's table is warped by a few millimetres.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from edge_vla_common.types.scene import MAX_FLAT_HEIGHT_M, Entity, Mask
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.imaging.polygons import width_of
from edge_vla_perception.measurement.entities import is_over_table, measure_raised
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.measurement.raised_region import RaisedRegion

_MIN_AREA_M2 = 5e-5
_MIN_WIDTH_M = 0.004
_MIN_MAT_WIDTH_M = 0.08  # A wider object below the raised threshold is treated as a flat mat.
_MIN_SIGMAS = 3.0  # The smallest height, in standard deviations of the depth noise.
_MIN_CONTRAST = 0.25  # In noisy depth, a patch must differ from the table by this in log colour.
_LOW_NOISE_M = 0.0003  # With less depth noise, no colour contrast is required.
_RING_PX = (2, 6)  # The table's height and colour are taken between these distances from a patch.


def find_thin_entities(height_map: HeightMap, raised_entities: list[Entity]) -> list[Entity]:
    """The objects that are not flat, but are too low to be among the ``raised_entities``."""
    occupied = height_map.occluders.copy()
    for entity in raised_entities:
        occupied[entity.mask.window] |= entity.mask.inside
    # Exclude a margin around raised objects, since their depth spreads past their edges.
    unoccupied = ~masks.dilate(occupied, 8 if height_map.blurs_edges else 2)
    heights_m = cv2.medianBlur(np.ascontiguousarray(height_map.height_m), 5)
    slightly_raised = unoccupied & (
        heights_m > max(0.8 * MAX_FLAT_HEIGHT_M, 2 * height_map.noise_m)
    )
    return [
        measure_raised(region)
        for patch in masks.components(slightly_raised, _MIN_AREA_M2 / height_map.pixel_m**2)
        for region in _thin_region(height_map, patch, unoccupied)
    ]


def _thin_region(
    height_map: HeightMap, patch: Mask, unoccupied: BoolImage
) -> Iterator[RaisedRegion]:
    """Yield the patch as a region, if it is a thin object that is surrounded by bare table."""
    (left, top), (rows, columns), margin = patch.origin, patch.inside.shape, _RING_PX[1]
    window = np.s_[top - margin : top + rows + margin, left - margin : left + columns + margin]
    inside = np.pad(patch.inside, margin)
    if min(left, top) < margin or unoccupied[window].shape != inside.shape:
        return
    heights_m, usable = (
        height_map.height_m[window],
        unoccupied[window] & height_map.measured[window],
    )
    around = masks.dilate(inside, margin) & ~masks.dilate(inside, _RING_PX[0])
    ring = around & usable & height_map.at_table[window]
    if ring.sum() < 0.6 * around.sum() or usable[inside].mean() < 0.6:
        return
    top_m = float(np.median(heights_m[inside & usable]) - np.median(heights_m[ring]))
    min_top_m = max(MAX_FLAT_HEIGHT_M, _MIN_SIGMAS * height_map.noise_m)
    if not min_top_m < top_m < 3 * height_map.min_raised_m:
        return
    log_colors = colors.to_log(height_map.rgb[window])
    contrast = colors.max_abs(log_colors[inside] - np.median(log_colors[ring], axis=0))
    if height_map.noise_m > _LOW_NOISE_M and np.median(contrast) < _MIN_CONTRAST:
        return
    pixels = masks.to_indices(patch, height_map.width_px)
    region = RaisedRegion(height_map, pixels, inferred_top_m=top_m)
    width_m = width_of(region.outline)
    is_mat = width_m > _MIN_MAT_WIDTH_M and top_m <= height_map.min_raised_m
    if width_m >= _MIN_WIDTH_M + 2 * height_map.noise_m and not is_mat and is_over_table(region):
        yield region
