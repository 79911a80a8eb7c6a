"""Measures a set of raised pixels: its height and outline, and whether it is a ball or hollow.

Points have x and y in the base frame, and their height above the table as z.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import cKDTree
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage, PixelIndices
from edge_vla_perception.imaging.polygons import corners_of, hull_geometry, points_along, width_of
from edge_vla_perception.measurement.height_map import HeightMap

_MIN_FLAT_TOP_M2 = 1.5e-4
_MIN_OPENING_WIDTH_M = 0.035  # A narrower or shallower hollow does not make a container.
_MIN_OPENING_DEPTH_M = 0.008
_DENSITY_CELL_PX = 6  # Side of the grid cells in which points are counted to find outliers.
_MIN_CLEAR_FRACTION = 0.75  # Space under a region counts as empty if this fraction is seen to be.


@dataclass(frozen=True, eq=False)
class RaisedRegion:
    """Pixels above the table that belong to one object, or to a part of one.

    A lower layer of a stack shows too little to be measured, so its outline and the height of its
    top are inferred by the caller.
    """

    height_map: HeightMap
    pixels: PixelIndices
    inferred_outline: Polygon | None = None
    inferred_top_m: float | None = None

    def merged(self, other: "RaisedRegion") -> "RaisedRegion":
        return RaisedRegion(self.height_map, np.concatenate([self.pixels, other.pixels]))

    def subset(self, is_selected: BoolImage) -> "RaisedRegion":
        """The part of the region that a per-pixel flag selects."""
        return RaisedRegion(self.height_map, self.pixels[is_selected])

    @property
    def mask(self) -> Mask:
        return masks.from_indices(self.pixels, self.height_map.width_px)

    @cached_property
    def all_points_m(self) -> FloatArray:
        """One point for each pixel, outliers included."""
        return self.height_map.points_m.reshape(-1, 3)[self.pixels].astype(np.float64)

    @cached_property
    def _reliable_points_m(self) -> FloatArray:
        reliable = self.height_map.reliable.ravel()[self.pixels]
        return self.all_points_m[reliable] if reliable.sum() >= 5 else self.all_points_m

    @property
    def _tolerance_m(self) -> float:
        return max(0.001, 2.5 * self.height_map.noise_m)

    @cached_property
    def _flat_top_m(self) -> float | None:
        """The height of a flat top (many points at one level, almost none above), or None."""
        heights = self._reliable_points_m[:, 2]
        high = heights[heights > np.percentile(heights, 85) - 2 * self._tolerance_m]
        level = float(np.median(high))
        on_top = int((np.abs(heights - level) < self._tolerance_m).sum())
        above = int((heights > level + 3 * self._tolerance_m).sum())
        is_wide = on_top * self.height_map.pixel_m**2 > _MIN_FLAT_TOP_M2
        return level if is_wide and on_top > 0.3 * len(heights) and above < 0.08 * on_top else None

    @cached_property
    def on_flat_top(self) -> BoolImage:
        """For each pixel, whether it lies on a flat, horizontal top."""
        if self._flat_top_m is None or self.sphere is not None:
            return np.zeros(len(self.pixels), dtype=bool)
        gaps_m = np.abs(self.all_points_m[:, 2] - self._flat_top_m)
        return np.asarray(gaps_m < 2 * self._tolerance_m)

    @cached_property
    def sphere(self) -> tuple[FloatArray, float] | None:
        """The centre and radius of a least-squares sphere, if the region is the top of a ball."""
        points = self._reliable_points_m[:: 1 + len(self._reliable_points_m) // 400]
        if len(points) < 30:
            return None
        mean = points.mean(axis=0)
        inliers = points - mean
        for _ in range(2):
            terms = np.column_stack([2 * inliers, np.ones(len(inliers))])
            fit = np.linalg.lstsq(terms, (inliers**2).sum(axis=1), rcond=None)[0]
            radius = float(np.sqrt(fit[3] + fit[:3] @ fit[:3]))
            errors = np.abs(np.linalg.norm(points - mean - fit[:3], axis=1) - radius)
            inliers = (points - mean)[errors <= np.percentile(errors, 85)]
        center = mean + fit[:3]
        fits = np.percentile(errors, 80) < min(0.0003 + 2 * self.height_map.noise_m, 0.055 * radius)
        spans_diameter = 1.6 * radius < np.ptp(inliers[:, :2], axis=0).max() < 2.3 * radius
        is_above_table, is_convex = center[2] > radius - 0.004, fit[2] < 0
        is_ball = fits and spans_diameter and is_above_table and is_convex
        return (center, radius) if is_ball else None

    @property
    def is_complete(self) -> bool:
        """Whether the region can be a whole object, since it is a ball or has a flat top."""
        return self.sphere is not None or bool(self.on_flat_top.any())

    @cached_property
    def top_m(self) -> float:
        """The height of the top above the table."""
        if self.inferred_top_m is not None:
            return self.inferred_top_m
        if self.sphere is not None:
            return float(self.sphere[0][2] + self.sphere[1])
        if self._flat_top_m is not None:
            return self._flat_top_m
        return float(np.percentile(self._reliable_points_m[:, 2], 98))

    @cached_property
    def points_m(self) -> FloatArray:
        """The surface points, without outliers."""
        points = self._reliable_points_m
        points = points[points[:, 2] < self.top_m + 3 * self._tolerance_m]
        if self.sphere is not None:
            center, radius = self.sphere
            return np.asarray(points[np.linalg.norm(points - center, axis=1) < 1.1 * radius])
        if self.height_map.blurs_edges:
            points = _without_sparse_points(points, self.height_map.pixel_m)
        if not self.on_flat_top.any():
            return points
        # Drop a few points outside a flat top as noise. Many mean that the object is wider below.
        top = self._top_hull(points).buffer(1.5 * self.height_map.pixel_m)
        under = shapely.contains_xy(top, *points[:, :2].T)
        return np.asarray(points[under]) if under.mean() > 0.85 else points

    @property
    def lowest_side_point_m(self) -> FloatArray:
        """The lowest point seen on the side, as (1, 3). `points_m` lacks steep sides altogether.

        If a hole in the depth or another object hides what is below, the side is assumed to reach
        the table.
        """
        height_map = self.height_map
        x, y, z = self.all_points_m[self.all_points_m[:, 2].argmin()]
        lower = height_map.mask_at(corners_of(self.outline.buffer(-0.001) or self.outline), z / 3)
        below = np.setdiff1d(masks.to_indices(lower, height_map.width_px), self.pixels)
        is_clear = height_map.measured.ravel()[below] & (height_map.height_m.ravel()[below] < z / 3)
        if len(below) and is_clear.mean() < _MIN_CLEAR_FRACTION:
            z = 0.0
        on_outline = shapely.shortest_line(self.outline, shapely.Point(x, y)).coords[0]
        return np.array([[*on_outline, z]])

    def _top_hull(self, points: FloatArray) -> shapely.Geometry:
        lowest_m = min(self.top_m - 2 * self._tolerance_m, points[:, 2].max())
        return hull_geometry(points[points[:, 2] >= lowest_m, :2])

    @cached_property
    def outline(self) -> Polygon:
        """The convex outline from above."""
        if self.inferred_outline is not None:
            return self.inferred_outline
        if self.sphere is not None:
            return shapely.Point(self.sphere[0][:2]).buffer(self.sphere[1], 8)
        pixel_m = self.height_map.pixel_m
        hull, top = hull_geometry(self.points_m[:, :2]), self._top_hull(self.points_m)
        margin_m = 0.2 * pixel_m  # Pixel centres lie inside the true edge, so grow the hull.
        if self.rim is not None and top.area > 0.8 * hull.area:
            hull = top
        elif self.on_flat_top.any() and hull.within(top.buffer(2.2 * pixel_m)):
            hull = top
            # Noise at the edge widens the hull but not the area, so fit the margin to the area.
            # A large correction means that a part of the top is hidden, and is not applied.
            fitted_margin_m = (self._flat_top_area_m2() - top.area) / max(top.length, pixel_m)
            if (
                -1.5 * pixel_m < fitted_margin_m < pixel_m
                and top.area > -2 * fitted_margin_m * top.length
            ):
                margin_m = fitted_margin_m
        outline = hull.buffer(margin_m, cap_style="square", join_style="mitre", mitre_limit=1.5)
        return outline.simplify(0.1 * pixel_m)

    def _flat_top_area_m2(self) -> float:
        """Sum each pixel's area on a horizontal plane: depth^3 / (fx fy camera_height)."""
        camera = self.height_map.camera
        camera_height_m = camera.optical_to_base[2, 3] - self.height_map.table_z_m - self.top_m
        depths_cubed = self.height_map.depth_m.ravel()[self.pixels[self.on_flat_top]] ** 3
        return float(
            depths_cubed.sum() / (camera.intrinsics.fx * camera.intrinsics.fy * camera_height_m)
        )

    @cached_property
    def _median_log_color(self) -> FloatArray:
        sample = self.height_map.rgb.reshape(-1, 3)[self.pixels[:: 1 + len(self.pixels) // 300]]
        return np.asarray(np.median(colors.to_log(sample), axis=0), dtype=np.float64)

    def has_color_of(self, other: "RaisedRegion") -> bool:
        """Whether the colours of two regions differ only by shading."""
        gap = self._median_log_color - other._median_log_color
        return bool(np.abs(colors.chroma(gap)).max() < 0.25 and np.abs(gap).min() < 0.7)

    @cached_property
    def rim(self) -> Polygon | None:
        """A container's rim (a ring of high points with lower ones inside), or None."""
        if self.inferred_outline is not None or self.sphere is not None:
            return None
        height_map = self.height_map
        points = self.points_m if height_map.blurs_edges else self.all_points_m
        depth_m = max(_MIN_OPENING_DEPTH_M, 0.3 * (self.top_m - float(points[:, 2].min())))
        high = points[points[:, 2] > self.top_m - depth_m, :2]
        if len(high) < 20:
            return None
        rim = hull_geometry(high)
        width_m = width_of(rim) if rim.area else 0.0
        if width_m < _MIN_OPENING_WIDTH_M:
            return None
        opening = rim.buffer(-0.2 * width_m)
        if opening.is_empty or shapely.contains_xy(opening, *high.T).mean() > 0.25:
            return None
        opening_mask = height_map.mask_at(corners_of(opening), self.top_m)
        heights_inside_m = masks.values_in(height_map.height_m, opening_mask)
        if not len(heights_inside_m) or (heights_inside_m < self.top_m - depth_m).mean() < 0.2:
            return None
        gaps_m = cKDTree(high).query(shapely.get_coordinates(points_along(rim, 32)))[0]
        # Stereo depth loses the near side of a thin rim, so less of the ring is required.
        min_closed = 0.6 if height_map.blurs_edges else 0.78
        return rim if (gaps_m < max(0.008, 0.1 * width_m)).mean() > min_closed else None


def _without_sparse_points(points_m: FloatArray, pixel_m: float) -> FloatArray:
    """Drop the sparse points that stereo depth scatters between an edge and the background."""
    # Pack each cell's two indices into one integer, so that np.unique can count them.
    cells = np.floor(points_m[:, :2] / (_DENSITY_CELL_PX * pixel_m)).astype(int) @ (1, 1 << 20)
    _, cell_of_point, counts = np.unique(cells, return_inverse=True, return_counts=True)
    dense = counts[cell_of_point] > 0.4 * _DENSITY_CELL_PX**2
    return np.asarray(points_m[dense]) if dense.mean() > 0.5 else points_m
