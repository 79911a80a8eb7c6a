"""Finds a container's opening: a rim all round, and depth that sinks inside it."""

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import cKDTree
from shapely.geometry import Polygon

from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.polygons import corners_of, hull_geometry, points_along, width_of
from edge_vla_perception.measurement.visible_surface import VisibleSurface

_SECTORS = 24
_MIN_WIDTH_M = 0.033
_MIN_TROUGH_WIDTH_M = 0.06
_MIN_DEPTH_M = 0.008  # A can's lid and the foot of an upturned cup are recessed by less.
_MAX_RIM_GAP_M, _MIN_RIM_CLOSURE = 0.008, 0.65
_MAX_PLATE_DEPTH = 0.13  # A round dish that is shallower than this, over its width, is a plate.
_MAX_ROUND_FILL = 0.865  # Of the bounding rectangle. A disc fills 0.785.


def find_opening(surface: VisibleSurface) -> Polygon | None:
    """The outline of a container's rim, or None if the object is not open at the top."""
    points_m, height_map = surface.points_m, surface.height_map
    hull = hull_geometry(points_m[:, :2])
    if not hull.area or width_of(hull) < _MIN_WIDTH_M:
        return None
    # The rim is the highest point in each direction. A handle or tall contents affect only a few.
    x_m, y_m = (points_m[:, :2] - hull.centroid.coords[0]).T
    sectors = (np.arctan2(y_m, x_m) / (2 * np.pi) % 1 * _SECTORS).astype(int)
    peaks = ndimage.maximum_position(points_m[:, 2], sectors, np.unique(sectors))
    peaks_m = points_m[np.ravel(peaks)]
    rim_m = float(np.percentile(peaks_m[:, 2], 55))
    # Stereo depth flattens the near side of a thin rim.
    tolerance_m = max(0.004, (0.4 if height_map.blurs_edges else 0.15) * rim_m)
    on_rim = np.abs(peaks_m[:, 2] - rim_m) < tolerance_m
    if on_rim.sum() < 0.6 * _SECTORS:
        return None
    rim = hull_geometry(peaks_m[on_rim, :2])
    if rim.area < 0.45 * hull.area or (width_m := width_of(rim)) < _MIN_WIDTH_M:
        return None

    if not height_map.blurs_edges:  # The high points of a bent tool leave a long gap.
        high_m = points_m[points_m[:, 2] > rim_m - _MIN_DEPTH_M, :2]
        gaps_m = cKDTree(high_m).query(shapely.get_coordinates(points_along(rim, 48)))[0]
        if (gaps_m < _MAX_RIM_GAP_M).mean() < _MIN_RIM_CLOSURE:
            return None

    inner = rim.buffer(-max(0.003, 0.1 * width_m))
    outline_px = height_map.project(corners_of(inner), rim_m) - surface.origin
    shape = surface.inside.shape
    through = masks.from_polygon(outline_px, shape).in_image(*shape[::-1]) & surface.measured
    depths_m = rim_m - surface.cloud_m[..., 2]
    is_sunk = through & (depths_m > max(_MIN_DEPTH_M, 4 * height_map.noise_m, 0.12 * rim_m))
    own_sunk, own_level = ((surface.inside & each).sum() for each in (is_sunk, through & ~is_sunk))
    # The table shows between the jaws of a tool, but through a container only if its rim is closed.
    is_table = through & ~surface.inside & (surface.cloud_m[..., 2] < height_map.min_raised_m)
    if on_rim.sum() >= _SECTORS - 1:
        own_sunk += is_table.sum()
    elif is_table.sum() > 0.2 * through.sum():
        return None
    max_level = (1.5 if height_map.blurs_edges else 0.7) * own_sunk
    if is_sunk.sum() < max(10, 0.05 * through.sum()) or own_level > max_level:
        return None
    # Stereo depth sags on a plain, narrow top.
    if height_map.blurs_edges and width_m < _MIN_TROUGH_WIDTH_M and rim.length > 6 * width_m:
        return None
    is_round = rim.area < _MAX_ROUND_FILL * rim.minimum_rotated_rectangle.area
    return None if is_round and rim_m < _MAX_PLATE_DEPTH * width_m else rim
