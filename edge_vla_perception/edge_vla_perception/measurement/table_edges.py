"""Finds the table's edges, so that nothing is set down beyond them."""

from itertools import pairwise

import numpy as np
import shapely
from shapely.geometry import LineString, Polygon, box
from shapely.geometry.polygon import orient

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.measurement.height_map import HeightMap

_MIN_DROP_M = 0.04  # A point this far below the table top is not depth noise.
_MIN_EDGE_M = 0.15  # A shorter side of the table's outline gives no reliable direction.
_STRIP_WIDTH_M = 0.05  # The drop is looked for in this strip beyond each side.
_MIN_DROP_FRACTION = 0.2  # A side is an edge if this fraction of its strip shows a drop.
_FAR_M = 3.0  # Where no edge is in view, the table is assumed to extend this far.
_STRIDE_PX = 4


def table_boundary_m(height_map: HeightMap) -> FloatArray:
    """The table's outline from above, (n, 2). It has no points if no edge is in view."""
    points_m = height_map.points_m[::_STRIDE_PX, ::_STRIDE_PX]
    is_measured = height_map.measured[::_STRIDE_PX, ::_STRIDE_PX]
    below_m = points_m[is_measured & (points_m[..., 2] < -_MIN_DROP_M)]
    # Where the rays to those points cross the table's plane.
    camera_m = height_map.camera.optical_to_base[:3, 3] - (0, 0, height_map.table_z_m)
    ray_fractions = camera_m[2] / (camera_m[2] - below_m[:, 2:])
    crossings_m = camera_m[:2] + (below_m[:, :2] - camera_m[:2]) * ray_fractions
    sample_area_m2 = (_STRIDE_PX * height_map.pixel_m) ** 2

    unbounded = boundary = box(-_FAR_M, -_FAR_M, _FAR_M, _FAR_M)
    # The sides run counter-clockwise, so the table is to their left.
    corners_m = np.array(orient(height_map.visible_table.simplify(0.01)).exterior.coords)
    for start_m, end_m in pairwise(corners_m):
        side = LineString([start_m, end_m])
        if side.length < _MIN_EDGE_M:
            continue
        strip = side.buffer(-_STRIP_WIDTH_M, single_sided=True)
        drop_area_m2 = shapely.contains_xy(strip, *crossings_m.T).sum() * sample_area_m2
        if drop_area_m2 > _MIN_DROP_FRACTION * strip.area:
            boundary &= _left_of(start_m, (end_m - start_m) / side.length)
    return np.zeros((0, 2)) if boundary is unbounded else np.array(boundary.exterior.coords[:-1])


def _left_of(point_m: FloatArray, direction: FloatArray) -> Polygon:
    """The half-plane to the left of a line, as a large rectangle."""
    along_m = 4 * _FAR_M * direction
    return LineString([point_m - along_m, point_m + along_m]).buffer(4 * _FAR_M, single_sided=True)
