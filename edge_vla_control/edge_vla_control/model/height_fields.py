"""Entities as height fields: an object's upper and lower surface, and the relief around a place."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from edge_vla_common.geometry.transforms import FloatArray, invert, transform_points
from edge_vla_common.scene_analysis.shapes import bounding_sides_m
from edge_vla_common.types.scene import Entity
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.model import shapes

Indices: TypeAlias = NDArray[np.intp]

# About this many samples cover an object, within these limits on their spacing.
_SAMPLE_COUNT = 200
_SAMPLE_SPACING_M = (0.004, 0.009)
_MAX_LYING_ASPECT = 1.3  # An object that is taller for its width stands on a flat base.


class Columns(NamedTuple):
    """An object as vertical columns: where each one is, (n, 2), and the heights of its two ends."""

    xy_m: FloatArray
    lower_z_m: FloatArray
    upper_z_m: FloatArray

    @property
    def center_of_mass_m(self) -> FloatArray:
        """The centroid, which is the centre of mass at an even density."""
        middles_m = np.column_stack([self.xy_m, (self.lower_z_m + self.upper_z_m) / 2])
        weights = np.maximum(self.upper_z_m - self.lower_z_m, 1e-4)
        return np.asarray(np.average(middles_m, axis=0, weights=weights))


def columns_of(entity: Entity) -> Columns:
    """Sample an entity. The unseen underside of one that lies is taken to mirror its top."""
    spacing_m = float(np.clip(np.sqrt(entity.outline.area / _SAMPLE_COUNT), *_SAMPLE_SPACING_M))
    xy_m = shapes.cells_m(entity.outline.buffer(-1e-4), spacing_m)
    lower_z_m, upper_z_m = np.full(len(xy_m), entity.bottom_z_m), tops_z_m(entity, xy_m)
    if entity.is_hollow and entity.collision_solids:
        lower_z_m = np.maximum(_spans_m(shapes.solids_of(entity), xy_m)[0], lower_z_m)
    elif entity.height_m < _MAX_LYING_ASPECT * bounding_sides_m(entity).min():
        is_high = entity.is_solid & (upper_z_m > entity.center_m[2])
        lower_z_m[is_high] += np.maximum(entity.top_z_m - upper_z_m[is_high], 0.0)
    is_filled = np.isfinite(upper_z_m)
    if not is_filled.any():  # Its given solids are thinner than the samples' spacing.
        return Columns(xy_m, *np.outer([entity.bottom_z_m, entity.top_z_m], np.ones(len(xy_m))))
    return Columns(xy_m[is_filled], lower_z_m[is_filled], upper_z_m[is_filled])


def tops_z_m(entity: Entity, xy_m: FloatArray) -> FloatArray:
    """The height of an entity's upper surface at each x and y, or -inf where it is not."""
    tops_m = _spans_m(shapes.solids_of(entity), xy_m)[1]
    if entity.is_hollow and entity.collision_solids:
        return tops_m
    is_within = shapely.intersects_xy(entity.outline, *xy_m.T)
    if entity.is_hollow:  # Its solids are only the walls.
        middle = entity.outline.centroid.buffer(bounding_sides_m(entity).min() / 4)
        return np.where(is_within, np.maximum(tops_m, shapes.floor_z_m(entity, middle)), tops_m)
    tops_m[~is_within] = -np.inf
    if len(points_m := entity.points_m):
        # A solid has a flat top, so follow the points where there are some.
        _, nearby = KDTree(points_m[:, :2]).query(
            xy_m[is_within], k=24, distance_upper_bound=shapes.point_spacing_m(entity)
        )
        seen_m = np.append(points_m[:, 2], -np.inf)[nearby].max(axis=1)
        tops_m[is_within] = np.minimum(
            tops_m[is_within], np.where(seen_m > -np.inf, seen_m, np.inf)
        )
    return tops_m


def _spans_m(solids: Iterable[Solid], xy_m: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Where a vertical line at each x and y first enters and last leaves some solids."""
    lowest_m, highest_m = np.full(len(xy_m), np.inf), np.full(len(xy_m), -np.inf)
    for solid in solids:
        pose, half_m = solid.solid_to_parent, solid.size_m / 2
        is_near = np.abs(xy_m - pose[:2, 3]) <= np.abs(pose[:2, :3]) @ half_m
        near = np.flatnonzero(is_near[:, 0] & is_near[:, 1])
        origins_m = transform_points(invert(pose), np.pad(xy_m[near], ((0, 0), (0, 1))))
        up = np.where(np.abs(pose[2, :3]) < 1e-9, 1e-9, pose[2, :3])
        crossings_m = np.array([-half_m - origins_m, half_m - origins_m]) / up
        low_m, high_m = crossings_m.min(axis=0).max(axis=1), crossings_m.max(axis=0).min(axis=1)
        is_hit = low_m <= high_m
        if solid.shape is Shape.CYLINDER and abs(up[2]) > 0.999:
            is_hit &= np.linalg.norm(xy_m[near] - pose[:2, 3], axis=1) <= half_m[0]
        hits = near[is_hit]
        lowest_m[hits] = np.minimum(lowest_m[hits], low_m[is_hit])
        highest_m[hits] = np.maximum(highest_m[hits], high_m[is_hit])
    return lowest_m, highest_m


class Grid:
    """A square grid in the plane. A cell is named by its index in the flattened grid."""

    def __init__(self, center_m: FloatArray, half_side_m: float, step_m: float) -> None:
        self.step_m = step_m
        self.side = 2 * int(half_side_m / step_m) + 1
        self._origin_m = center_m - self.side // 2 * step_m

    def xy_m(self, cells: Indices) -> FloatArray:
        return np.asarray(self._origin_m + np.stack(np.divmod(cells, self.side), -1) * self.step_m)

    def relief_m(self, entities: Iterable[Entity], ground_z_m: float) -> FloatArray:
        """The height of the highest surface in each cell, (side, side)."""
        heights_m = np.full(self.side**2, ground_z_m)
        for entity in entities:
            bounds = (np.reshape(entity.outline.bounds, (2, 2)) - self._origin_m) / self.step_m
            low, high = np.clip(bounds + np.array([[-3], [4]]), 0, self.side).astype(int)
            rows, columns = map(np.arange, low, high)
            if len(cells := (rows[:, None] * self.side + columns).ravel()):
                heights_m[cells] = np.maximum(heights_m[cells], tops_z_m(entity, self.xy_m(cells)))
        return heights_m.reshape(self.side, self.side)

    def gaps_m(self, relief_m: FloatArray, cells: Indices, offsets_m: FloatArray) -> FloatArray:
        """How far above a relief each of some points (n, 3) is, from each cell: (cells, n)."""
        shifts = np.round(offsets_m[:, :2] / self.step_m).astype(np.intp) @ (self.side, 1)
        return np.asarray(offsets_m[:, 2] - relief_m.take(cells[:, None] + shifts, mode="clip"))
