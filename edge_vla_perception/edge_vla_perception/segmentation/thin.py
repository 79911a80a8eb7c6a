"""Finds thin parts, such as washers and circuit boards, on the table and on or in other things."""

from collections.abc import Iterator

import cv2
import numpy as np

from edge_vla_common.types.scene import Entity, Mask
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.imaging.polygons import width_of
from edge_vla_perception.measurement.entities import is_over_table, measure_raised
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.measurement.raised_region import RaisedRegion
from edge_vla_perception.measurement.steps import (
    MIN_PART_HEIGHT_M,
    MIN_STEP_M,
    is_thin_part,
    step_height_m,
)

_MIN_AREA_M2 = 5e-5
_MIN_HOST_AREA_M2 = 0.003  # A smaller top or floor shows too little around a part.
_MIN_WIDTH_M = 0.004
_MIN_CONTRAST = 0.25  # A patch must differ from its surroundings by this in log colour.
_LOW_NOISE_M = 0.0003  # With less depth noise, a part on the table needs no colour contrast.
_MAX_PRINT_STEP_M = 0.0015  # A card or a label is no thicker.
_CHANCE_SIGMAS = 12.0  # Standard errors of a patch's mean. It is large, as neighbours share noise.
_RING_PX = (2, 6)  # The surrounding colour is taken between these distances from a patch.


def find_thin_entities(height_map: HeightMap, raised_entities: list[Entity]) -> list[Entity]:
    """The objects that are not flat, but are too low to be among the ``raised_entities``."""
    occupied = height_map.occluders.astype(np.uint8)
    for entity in raised_entities:
        occupied[entity.mask.window] += entity.mask.inside
    # Exclude a margin around raised objects, since their depth spreads past their edges.
    margin_px = 8 if height_map.blurs_edges else 2
    heights_m = cv2.medianBlur(np.ascontiguousarray(height_map.height_m), 5)
    table = Mask((0, 0), ~masks.dilate(occupied > 0, margin_px))
    regions = list(_thin_regions(height_map, heights_m, table, 0.0))
    for host in raised_entities:
        if host.outline.area > _MIN_HOST_AREA_M2 and not host.is_flat:
            own = host.mask.inside & (occupied[host.mask.window] == 1)
            area = Mask(host.mask.origin, masks.erode_cropped(own, margin_px))
            if area.inside.any():
                level_m = float(np.median(masks.values_in(heights_m, area)))
                regions += _thin_regions(height_map, heights_m, area, level_m)
    return [measure_raised(region) for region in regions]


def _thin_regions(
    height_map: HeightMap, heights_m: FloatImage, area: Mask, level_m: float
) -> Iterator[RaisedRegion]:
    """The thin parts in an area that is level at some height, which is 0 for the table."""
    rises_m = heights_m[area.window] - level_m
    slightly_raised = area.inside & (rises_m > max(MIN_STEP_M, 2 * height_map.noise_m))
    if height_map.noise_m > _LOW_NOISE_M:  # Noise breaks a part's patch up.
        slightly_raised |= area.inside & masks.erode(masks.dilate(slightly_raised))
    bare = area.inside & (np.abs(rises_m) <= height_map.min_raised_m)
    needs_contrast = bool(level_m) or height_map.noise_m > _LOW_NOISE_M
    for patch in masks.components(slightly_raised, _MIN_AREA_M2 / height_map.pixel_m**2):
        inside, window = masks.with_margin(patch, _RING_PX[1], area.inside.shape)
        origin = area.origin[0] + window[1].start, area.origin[1] + window[0].start
        in_image = Mask(origin, inside).window
        around = masks.dilate(inside, _RING_PX[1]) & ~masks.dilate(inside, _RING_PX[0])
        ring = around & bare[window] & height_map.measured[in_image]
        is_cut_off = min(np.subtract(inside.shape, patch.inside.shape)) < 2 * _RING_PX[1]
        if is_cut_off or ring.sum() < 0.6 * around.sum():
            continue
        if needs_contrast:
            inside = _by_contrast(colors.to_log(height_map.rgb[in_image]), inside, ring)
        if not inside.any() or height_map.measured[in_image][inside].mean() < 0.6:
            continue
        step_m = step_height_m(height_map, Mask(origin, inside)) or 0.0
        # The patch was chosen for being high, so noise alone gives it a step if it is small.
        chance_m = _CHANCE_SIGMAS * height_map.noise_m / np.sqrt(inside.sum())
        pixels = masks.to_indices(Mask(origin, inside), height_map.width_px)
        top_m = level_m + max(step_m, MIN_PART_HEIGHT_M)
        region = RaisedRegion(height_map, pixels, inferred_top_m=top_m)
        if (
            max(MIN_STEP_M, _MAX_PRINT_STEP_M + chance_m) < step_m < 3 * height_map.min_raised_m
            and is_thin_part(height_map, region.outline, step_m)
            and width_of(region.outline) >= _MIN_WIDTH_M + 2 * height_map.noise_m
            and is_over_table(region)
        ):
            yield region


def _by_contrast(log_colors: FloatImage, patch: BoolImage, ring: BoolImage) -> BoolImage:
    """A patch with its ragged edge moved onto the colour edge. Empty if it has no contrast."""
    differs = colors.max_abs(log_colors - np.median(log_colors[ring], axis=0)) > _MIN_CONTRAST
    # If the contrast goes on beyond the patch, the patch is only noise on a print.
    if differs[patch].mean() < 0.5 or differs[ring].mean() > 0.25:
        return np.zeros_like(patch)
    return masks.erode(patch) | (masks.dilate(patch, _RING_PX[0]) & differs)
