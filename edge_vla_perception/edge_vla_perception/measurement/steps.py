"""Measures thin parts, such as washers and circuit boards, that are lower than the depth noise.

The median height of a whole patch is far more accurate than one pixel's. It is compared with the
surface right around the patch, since a real sensor's table is warped by a few millimetres.
"""

import numpy as np
from shapely.geometry import Polygon

from edge_vla_common.types.scene import MAX_FLAT_HEIGHT_M, Mask
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.polygons import width_of
from edge_vla_perception.measurement.height_map import HeightMap

MIN_PART_HEIGHT_M = 0.003
"""A thin part is reported at least this high, so that it does not count as flat."""
MIN_STEP_M = 0.002
"""A lower step is a card or a label. Smoothing makes a 3 mm part measure little more than this."""
_MIN_MAT_WIDTH_M = 0.08  # A wider object below the raised threshold is treated as a flat mat.
_MIN_OPEN_FRACTION = 0.25  # A card shows less of the table within its convex hull.
_RING_PX = (2, 6)  # The surrounding height is taken between these distances from a patch.


def step_height_m(height_map: HeightMap, mask: Mask) -> float | None:
    """How far a patch stands above the level surface around it, or None if that does not show."""
    inside, window = masks.with_margin(mask, _RING_PX[1], height_map.depth_m.shape)
    heights_m, measured = height_map.height_m[window], height_map.measured[window]
    around = masks.dilate(inside, _RING_PX[1]) & ~masks.dilate(inside, _RING_PX[0])
    core = masks.erode(inside) & measured
    core = core if core.sum() >= 10 else inside & measured
    if not (core.any() and (around & measured).any()):
        return None
    ring_m = heights_m[around & measured]
    ring_m = ring_m[np.abs(ring_m - np.median(ring_m)) < max(0.001, 3 * height_map.noise_m)]
    if len(ring_m) < 0.5 * around.sum():
        return None
    return float(np.median(heights_m[core]) - np.median(ring_m))


def is_thin_part(height_map: HeightMap, outline: Polygon, step_m: float) -> bool:
    """Whether a patch with this outline and step is a part to pick, and not a card or a mat."""
    is_mat = width_of(outline) > _MIN_MAT_WIDTH_M and step_m <= height_map.min_raised_m
    # Stereo errors are as wide as a small part, so they do not average out.
    noise_m = (3 if height_map.blurs_edges else 1.5) * height_map.noise_m
    return step_m > max(MIN_STEP_M, MAX_FLAT_HEIGHT_M - noise_m, noise_m) and not is_mat


def is_thin_tool(height_map: HeightMap, mask: Mask, step_m: float) -> bool:
    """Whether a patch in stereo depth is a solid by its open shape, as scissors are.

    Such depth flattens narrow parts. No card has that shape, so a lower step is proof enough.
    """
    if not height_map.blurs_edges or step_m <= max(MIN_PART_HEIGHT_M, 2 * height_map.noise_m):
        return False
    hull = masks.filled_hull(mask.inside)
    is_table = (height_map.at_table & height_map.measured)[mask.window] & ~mask.inside
    return bool(is_table[hull].mean() > _MIN_OPEN_FRACTION)
