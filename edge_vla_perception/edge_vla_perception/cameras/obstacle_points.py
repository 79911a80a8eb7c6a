"""Reduces a depth image to a sparse cloud of everything above the table, the robot included."""

from collections.abc import Sequence

import numpy as np
import shapely

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.scene import DepthImage, SupportSurface

_PIXELS_PER_RAD = 165  # Larger images are subsampled to this: 6 mm per pixel at one metre.
_MIN_HEIGHT_M = 0.015  # Lower points may be the table's noise.
_VOXEL_M = 0.01
# A pixel counts if this many of its eight neighbours are at about its depth. Speckles, and the
# flying pixels between an edge and its background, have fewer.
_MIN_NEIGHBOURS = 4
_SAME_SURFACE_M = 0.015
_MIN_VALID_FRACTION = 0.2  # If a smaller fraction has depth, the camera is assumed to be covered.


def obstacle_points(
    depth_m: DepthImage, camera: Camera, table_z_m: float, others: Sequence[SupportSurface] = ()
) -> FloatArray:
    """Points (n, 3) in the base frame, at most one in each voxel.

    The image shows the camera's whole view, at the camera's resolution or a lower one. Below
    the table's level, only points over one of the ``others`` count, such as a hand in a tote.

    Raises:
        EdgeVlaError: ``NO_DEPTH``, since an empty cloud would claim that the arm's path is clear.
    """
    scale = camera.intrinsics.width / depth_m.shape[1]
    stride = max(1, round(camera.intrinsics.fx / scale / _PIXELS_PER_RAD))
    depth_m = depth_m[::stride, ::stride]
    if np.isfinite(depth_m).mean() < _MIN_VALID_FRACTION:
        raise EdgeVlaError(ErrorCode.NO_DEPTH, "The camera has almost no depth. Is it covered?")
    (height, width), padded_m = depth_m.shape, np.pad(depth_m, 1, constant_values=np.nan)
    neighbours_m = np.array([padded_m[y : y + height, x : x + width] for y, x in np.ndindex(3, 3)])
    same_surface_count = (np.abs(neighbours_m - depth_m) < _SAME_SURFACE_M).sum(axis=0)
    rows, columns = np.nonzero(
        same_surface_count > _MIN_NEIGHBOURS
    )  # The count includes the pixel itself.
    pixels = (np.column_stack([columns, rows]) * stride + 0.5) * scale - 0.5
    points_m = camera.backproject(pixels, depth_m[rows, columns])
    is_obstacle = points_m[:, 2] > table_z_m + _MIN_HEIGHT_M
    for surface in (each for each in others if each.z_m < table_z_m):
        is_over = shapely.contains_xy(shapely.Polygon(surface.outline_m), *points_m[:, :2].T)
        is_obstacle |= is_over & (points_m[:, 2] > surface.z_m + _MIN_HEIGHT_M)
    points_m = points_m[is_obstacle]
    # Pack each voxel's three indices into one integer, so that np.unique can compare them.
    voxels = np.floor(points_m / _VOXEL_M).astype(np.int64) @ (1 << 32, 1 << 16, 1)
    return np.asarray(points_m[np.unique(voxels, return_index=True)[1]])
