"""Completes an entity's partial points to a whole surface, on which grasps can be searched.

The space under the seen surface counts as occupied, and so does the space just behind it within
the footprint. A container is the exception: its wall is as thick as its rim.
"""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray, yaw_rotation
from edge_vla_common.types.scene import Entity
from edge_vla_control.grasping.top_down import MIN_VISIBLE_FRACTION, MIN_WIDTH_M
from edge_vla_control.model import shapes

_CELL_M = 0.002  # The spacing of the completed points, seen from above.
_MAX_CELLS = 130  # A longer entity gets larger cells.
_LAYER_M = 0.004  # Their vertical spacing.
_MIN_POINTS = 10
_NOISE_M = 0.003  # How far depth noise moves a point off its surface.
_RIM_BAND_M = 0.006  # Points this close to a container's top belong to its rim.
_GRIPPED_WALL_M = 0.03  # The wall's slope is measured this far down from the rim.


class Body(NamedTuple):
    """An entity's completed shape, in the base frame."""

    points_m: FloatArray  # Dense points on the whole surface.
    center_of_mass_m: FloatArray  # At uniform density.
    volume_m3: float
    wall_tilt_rad: float = 0.0  # How far a container's wall leans outwards.


def complete(entity: Entity, camera_m: FloatArray) -> Body:
    """The whole shape of an entity that a camera has seen from a position."""
    if entity.is_hollow and (body := _container(entity)):
        return body
    points_m, outline = entity.points_m, entity.outline
    spacing_m = _spacing_m(points_m)
    # A rounded body of height h hides h (1 - cos a) / 2 of its far side from a camera that is a
    # off the vertical. Half as much again is lost where the view grazes the surface.
    ray = entity.center_m - camera_m
    ray /= np.linalg.norm(ray)
    hidden_m = 0.75 * (1 + ray[2]) * (points_m[:, 2:] - entity.bottom_z_m)
    away_and_down = np.append(ray[:2] / max(float(np.hypot(*ray[:2])), 1e-6), -1.0)
    parts = [points_m + share * hidden_m * away_and_down for share in np.linspace(0, 1, 6)]
    if entity.visible_fraction < MIN_VISIBLE_FRACTION:  # Continue the shape under its occluder.
        grid_m = shapes.cells_m(outline, spacing_m)
        grid_m = grid_m[~shapely.contains_xy(shapes.hull(points_m).buffer(spacing_m), *grid_m.T)]
        parts.append(np.c_[grid_m, points_m[KDTree(points_m[:, :2]).query(grid_m)[1], 2]])
    return _columns(np.vstack(parts), spacing_m, entity)


def _spacing_m(points_m: FloatArray) -> float:
    """The typical distance between neighbouring points."""
    return float(np.clip(np.median(KDTree(points_m).query(points_m, [5])[0]), _CELL_M, 0.01))


def _columns(points_m: FloatArray, spacing_m: float, entity: Entity) -> Body:
    """The space under some points, within an entity's footprint and box."""
    turn, origin_m = yaw_rotation(entity.yaw_rad), np.append(entity.center_m[:2], entity.bottom_z_m)
    half_m = np.abs((entity.footprint_m - origin_m[:2]) @ turn[:2, :2]).max(axis=0)
    cell_m = max(_CELL_M, 2 * half_m.max() / _MAX_CELLS)
    radius = int(np.ceil(1.5 * spacing_m / cell_m))  # Smaller holes are gaps between the points.
    middle = np.ceil(half_m / cell_m).astype(int) + radius + 1
    heights_m = np.zeros(2 * middle + 1)
    local_m = (points_m - origin_m) @ turn
    local_m = local_m[(np.abs(local_m[:, :2]) < half_m + cell_m).all(axis=1)]
    cells = np.round(local_m[:, :2] / cell_m).astype(int) + middle
    np.maximum.at(heights_m, tuple(cells.T), np.minimum(local_m[:, 2], entity.height_m))
    disc = np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius
    heights_m = ndimage.grey_closing(heights_m, footprint=disc)

    # Sparse points leave a ragged edge. Where the footprint runs near it, the footprint is exact.
    xy_m = (np.moveaxis(np.indices(heights_m.shape), 0, -1) - middle) * cell_m @ turn[:2, :2].T
    xy_m += origin_m[:2]
    inside = shapely.contains_xy(entity.outline, xy_m[..., 0], xy_m[..., 1])
    gaps, nearest = ndimage.distance_transform_edt(heights_m <= 0, return_indices=True)
    is_edge = (gaps <= radius / 2) & (gaps + ndimage.distance_transform_edt(inside) <= radius)
    heights_m = np.where(inside & ((gaps == 0) | is_edge), heights_m[tuple(nearest)], 0.0)

    layer_m = max(min(_LAYER_M, entity.height_m / 2), cell_m / 2)
    levels_m = np.arange(layer_m / 2, entity.height_m, layer_m)
    filled = levels_m < heights_m[..., None]

    def positions_m(voxels: NDArray[np.bool_]) -> FloatArray:
        rows, columns, layers = np.nonzero(voxels)
        return np.column_stack([xy_m[rows, columns], origin_m[2] + levels_m[layers]])

    if entity.rotation[2, 2] < 0.99:  # A leaning entity ends at the underside of its box.
        in_box_m = np.abs((positions_m(filled) - entity.center_m) @ entity.rotation)
        filled[np.nonzero(filled)] = (in_box_m < entity.size_m / 2 + 0.001).all(axis=1)
    tops_m = np.column_stack([xy_m[heights_m > 0], origin_m[2] + heights_m[heights_m > 0]])
    surface_m = np.vstack([tops_m, positions_m(filled & ~ndimage.binary_erosion(filled))])
    if not filled.any():
        return Body(surface_m, entity.center_m, 0.0)
    # A part that is higher than it is wide may be a raised end, so its mass is capped.
    half_widths = ndimage.distance_transform_edt(heights_m > 0)
    widths_m = 2 * cell_m * ndimage.maximum_filter(half_widths, 2 * int(half_widths.max()) + 1)
    weights = np.minimum(filled.sum(axis=2) * layer_m, widths_m)
    center_m = positions_m(filled).mean(axis=0)
    center_m[:2] = np.tensordot(weights, xy_m) / weights.sum()
    return Body(surface_m, center_m, float(filled.sum() * cell_m**2 * layer_m))


def _container(entity: Entity) -> Body | None:
    """A wall that has the same profile all round the rim, with any handle and contents.

    Returns None if the points show no rim.
    """
    points_m = entity.points_m
    depths_m = entity.top_z_m - points_m[:, 2]
    on_rim = depths_m < _RIM_BAND_M
    if on_rim.sum() < _MIN_POINTS or (rim := _rim(points_m[on_rim, :2])).area <= 0:
        return None
    insets_m = shapely.distance(rim.exterior, shapely.points(points_m[:, :2]))
    insets_m *= np.where(shapely.contains_xy(rim, *points_m[:, :2].T), 1, -1)
    outer_m, inner_m = np.percentile(insets_m[on_rim], (10, 80))
    thickness_m = max(inner_m - outer_m, MIN_WIDTH_M)

    # The wall's middle at each depth. Where the camera has missed it, it runs straight down.
    layers_m = np.arange(0.0, entity.height_m, _LAYER_M)
    profile_m = np.full(len(layers_m), (outer_m + inner_m) / 2)
    for index, depth_m in enumerate(layers_m):
        seen_m = insets_m[(np.abs(depths_m - depth_m) < _LAYER_M) & (insets_m > -_NOISE_M)]
        seen_m = seen_m[seen_m < profile_m[index] + 3 * _LAYER_M]  # The rest is floor.
        if depth_m > _RIM_BAND_M and len(seen_m) >= 5:
            profile_m[index:] = max(profile_m[index], np.median(seen_m) - thickness_m / 2)
    rings = []
    for depth_m, middle_m in zip(layers_m, profile_m, strict=True):
        for side in (-0.5, 0.0, 0.5):
            ring = rim.buffer(-(middle_m + side * thickness_m), join_style="mitre")
            ring_m = shapely.get_coordinates(ring.segmentize(1.5 * _CELL_M))
            rings.append(np.c_[ring_m, np.full(len(ring_m), entity.top_z_m - depth_m)])
    off_wall_m = np.abs(insets_m - np.interp(depths_m, layers_m, profile_m))
    others_m = points_m[off_wall_m > thickness_m + _NOISE_M]
    if len(others_m) >= _MIN_POINTS:
        rings.append(_columns(others_m, _spacing_m(points_m), entity).points_m)
    gripped_m = min(_GRIPPED_WALL_M, 0.6 * entity.height_m)
    return Body(
        np.vstack(rings),
        np.array([*rim.centroid.coords[0], entity.center_m[2]]),
        rim.length * entity.height_m * thickness_m,
        float(np.arctan2(np.interp(gripped_m, layers_m, profile_m) - profile_m[0], gripped_m)),
    )


def _rim(points_m: FloatArray) -> Polygon:
    """A circle if most of a rim's points lie on one, which bridges its gaps. Else their hull."""
    inliers_m = points_m
    for _ in range(4):
        terms = np.c_[2 * inliers_m, np.ones(len(inliers_m))]
        center_m = np.linalg.lstsq(terms, (inliers_m**2).sum(axis=1), rcond=None)[0][:2]
        radii_m = np.linalg.norm(points_m - center_m, axis=1)
        errors_m = np.abs(radii_m - np.median(radii_m))
        inliers_m = points_m[errors_m <= np.percentile(errors_m, 80)]
    is_round = (
        np.percentile(errors_m, 80) < _NOISE_M and np.median(radii_m) < np.ptp(points_m, 0).max()
    )
    return (
        shapely.Point(center_m).buffer(np.median(radii_m), 12)
        if is_round
        else shapes.hull(points_m)
    )
