"""Detects an entity that may really be several touching cubes, with no visible seam between them.

Such an entity is grasped at the top or at one end, since only lifting a cube reveals the others.
"""

from dataclasses import replace

import numpy as np
import shapely

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis.shapes import has_flat_top, is_plain, is_prism
from edge_vla_common.types.scene import Entity

_MIN_SIDE_M = 0.018  # A narrower entity is assumed to be a bar or a plate.
_MAX_PRINTED_SIDE_M = 0.06
_SIZE_TOLERANCE_M = 0.004
# Least footprint area / bounding rectangle area. Accepts an L of cubes (0.875), not a disc (0.785).
_MIN_FILL_RATIO = 0.85
_MAX_ROW_CUBES = 4  # A longer row may be one bar, which would slip if grasped at one end.


def cube_counts(entity: Entity) -> tuple[int, int, int]:
    """How many equal cubes fill the entity along its x, y and z. (1, 1, 1) if cubes do not fit."""
    size_m = entity.size_m
    is_upright = np.isclose(entity.rotation[2, 2], 1.0)
    if not (entity.is_solid and is_upright and len(entity.points_m)) or size_m.min() < _MIN_SIDE_M:
        return 1, 1, 1
    counts = np.round(size_m / size_m.min())
    error_m = np.abs(size_m - counts * size_m.sum() / counts.sum()).max()
    is_box = entity.outline.area >= _MIN_FILL_RATIO * size_m[0] * size_m[1] and has_flat_top(entity)
    fits = is_box and error_m <= _SIZE_TOLERANCE_M and is_prism(entity)
    # A printed box is a package, unless it is one line of small cubes.
    is_line = counts.prod() == counts.max() and size_m.min() < _MAX_PRINTED_SIDE_M
    fits = fits and (is_line or is_plain(entity.picture))
    x, y, z = counts.astype(int).tolist() if fits else (1, 1, 1)
    return x, y, z


def row_length(entity: Entity) -> int:
    """The number of cubes if the footprint matches a short, single row of them. Otherwise 1."""
    across, along = sorted(cube_counts(entity)[:2])
    return along if across == 1 and along <= _MAX_ROW_CUBES else 1


def part_of_row(row: Entity, start: int, stop: int) -> Entity:
    """The entity made of a row's cubes ``start`` to ``stop - 1``, counted along its long axis."""
    axis, count = int(row.size_m[:2].argmax()), row_length(row)
    side_m, size_m = row.size_m[axis] / count, row.size_m.copy()
    size_m[axis] = side_m * (stop - start)
    center_m = row.center_m + row.rotation[:, axis] * side_m * (start + stop - count) / 2
    corner_signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    footprint_m: FloatArray = (
        center_m[:2] + (corner_signs * size_m[:2] / 2) @ row.rotation[:2, :2].T
    )
    inside = shapely.contains_xy(shapely.Polygon(footprint_m), *row.points_m[:, :2].T)
    return replace(
        row,
        center_m=center_m,
        size_m=size_m,
        footprint_m=footprint_m,
        points_m=row.points_m[inside],
    )
