"""The geometry of a raised region, from its points. Heights are above the table."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely
from scipy.spatial import cKDTree
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.segmentation import regions
from edge_vla_perception.segmentation.height_map import Surface
from edge_vla_perception.segmentation.regions import Flags, Indices

_MIN_TOP_AREA_M2 = 1.5e-4
_MIN_HOLLOW_WIDTH_M = 0.035
_MIN_HOLLOW_DEPTH_M = 0.008
_TRAIL_CELL_PX = 6
_SEEN_THROUGH = 0.75


def bounding_box(outline_m: FloatArray) -> tuple[FloatArray, float, FloatArray]:
    """Centre, yaw within 45 degrees of zero, and size of the least rectangle around an outline."""
    _, _, angle_deg = cv2.minAreaRect(outline_m.astype(np.float32))
    yaw = float(np.radians((angle_deg + 45) % 90 - 45))
    along = outline_m @ axes_of(yaw).T
    low, high = along.min(axis=0), along.max(axis=0)
    return (low + high) / 2 @ axes_of(yaw), yaw, high - low


def axes_of(yaw_rad: float) -> FloatArray:
    """The unit x and y axes of a turned frame, as rows."""
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return np.array([[cos, sin], [-sin, cos]])


def box_corners(center_m: FloatArray, yaw_rad: float, size_m: FloatArray) -> FloatArray:
    """Counter-clockwise, from the corner at the least x and y of the box's own frame."""
    signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    return np.asarray(center_m[:2] + (signs * size_m[:2] / 2) @ axes_of(yaw_rad))


def corners_of(outline: Polygon) -> FloatArray:
    return regions.convex_hull(shapely.get_coordinates(outline))


@dataclass(frozen=True, eq=False)
class Shape:
    """Raised pixels that are taken for one thing, or for a part of one.

    A layer of a stack shows too little to be measured, so it is given its outline and height.
    """

    surface: Surface
    pixels: Indices
    given_outline: Polygon | None = None
    given_top_m: float | None = None

    def joined(self, other: "Shape") -> "Shape":
        return Shape(self.surface, np.concatenate([self.pixels, other.pixels]))

    @cached_property
    def _all_points(self) -> FloatArray:
        return self.surface.points_m.reshape(-1, 3)[self.pixels].astype(np.float64)

    @cached_property
    def _trusted_points(self) -> FloatArray:
        trusted = self.surface.trusted.ravel()[self.pixels]
        return self._all_points[trusted] if trusted.sum() >= 5 else self._all_points

    @property
    def _tolerance_m(self) -> float:
        return max(0.001, 2.5 * self.surface.noise_m)

    @cached_property
    def _plateau_m(self) -> float | None:
        """The height of a level top, if there is one."""
        heights = self._trusted_points[:, 2]
        high = heights[heights > np.percentile(heights, 85) - 2 * self._tolerance_m]
        level = float(np.median(high))
        on_it = int((np.abs(heights - level) < self._tolerance_m).sum())
        above = int((heights > level + 3 * self._tolerance_m).sum())
        wide = on_it * self.surface.pixel_m**2 > _MIN_TOP_AREA_M2
        return level if wide and on_it > 0.3 * len(heights) and above < 0.08 * on_it else None

    @cached_property
    def plateau(self) -> Flags:
        """Which of the pixels lie on a level top."""
        if self._plateau_m is None or self.sphere is not None:
            return np.zeros(len(self.pixels), dtype=bool)
        return np.asarray(np.abs(self._all_points[:, 2] - self._plateau_m) < 2 * self._tolerance_m)

    @cached_property
    def sphere(self) -> tuple[FloatArray, float] | None:
        """Centre and radius, if it is a ball. Its far side is hidden but follows from them."""
        points = self._trusted_points[:: 1 + len(self._trusted_points) // 400]
        if len(points) < 30:
            return None
        mean = points.mean(axis=0)
        kept = points - mean
        for _ in range(2):
            terms = np.column_stack([2 * kept, np.ones(len(kept))])
            fit = np.linalg.lstsq(terms, (kept**2).sum(axis=1), rcond=None)[0]
            radius = float(np.sqrt(fit[3] + fit[:3] @ fit[:3]))
            misses = np.abs(np.linalg.norm(points - mean - fit[:3], axis=1) - radius)
            kept = (points - mean)[misses <= np.percentile(misses, 85)]
        tight = np.percentile(misses, 80) < min(0.0003 + 2 * self.surface.noise_m, 0.055 * radius)
        spans = 1.6 * radius < np.ptp(kept[:, :2], axis=0).max() < 2.3 * radius
        center = mean + fit[:3]
        rests = center[2] > radius - 0.004
        return (center, radius) if tight and spans and rests and fit[2] < 0 else None

    @property
    def is_whole(self) -> bool:
        """Whether it looks like a thing by itself, and not like a side or a knob of another."""
        return self.sphere is not None or bool(self.plateau.any())

    @cached_property
    def top_m(self) -> float:
        if self.given_top_m is not None:
            return self.given_top_m
        if self.sphere is not None:
            return float(self.sphere[0][2] + self.sphere[1])
        if self._plateau_m is not None:
            return self._plateau_m
        return float(np.percentile(self._trusted_points[:, 2], 98))

    @cached_property
    def points_m(self) -> FloatArray:
        """The points that are surely its own."""
        points = self._trusted_points
        points = points[points[:, 2] < self.top_m + 3 * self._tolerance_m]
        if self.sphere is not None:
            center, radius = self.sphere
            return np.asarray(points[np.linalg.norm(points - center, axis=1) < 1.1 * radius])
        if self.surface.smeared:
            points = _without_trails(points, self.surface.pixel_m)
        if not self.plateau.any():
            return points
        # Under a level top, a few stray points are depth's smeared edge. Many are a wider body.
        top = self._top_hull(points).buffer(1.5 * self.surface.pixel_m)
        under = shapely.contains_xy(top, *points[:, :2].T)
        return np.asarray(points[under]) if under.mean() > 0.85 else points

    @property
    def foot_m(self) -> FloatArray:
        """The lowest point seen of its side, as (1, 3). A steep side has no trusted points.

        Where a hole in the depth or another thing hides the rest, the side is taken to go on down.
        """
        surface = self.surface
        x, y, z = self._all_points[self._all_points[:, 2].argmin()]
        lower = surface.mask_at(corners_of(self.outline.buffer(-0.001) or self.outline), z / 3)
        beyond = np.setdiff1d(regions.indices_of(lower, surface.width_px), self.pixels)
        is_clear = surface.measured.ravel()[beyond] & (surface.height_m.ravel()[beyond] < z / 3)
        if len(beyond) and is_clear.mean() < _SEEN_THROUGH:
            z = 0.0
        on_outline = shapely.shortest_line(self.outline, shapely.Point(x, y)).coords[0]
        return np.array([[*on_outline, z]])

    def _top_hull(self, points: FloatArray) -> shapely.Geometry:
        lowest_m = min(self.top_m - 2 * self._tolerance_m, points[:, 2].max())
        return _hull(points[points[:, 2] >= lowest_m, :2])

    @cached_property
    def outline(self) -> Polygon:
        """The convex outline from above."""
        if self.given_outline is not None:
            return self.given_outline
        if self.sphere is not None:
            return shapely.Point(self.sphere[0][:2]).buffer(self.sphere[1], 8)
        pixel_m = self.surface.pixel_m
        hull, top = _hull(self.points_m[:, :2]), self._top_hull(self.points_m)
        # Pixel centres stop short of the edge.
        margin_m = 0.2 * pixel_m
        if self.rim is not None and top.area > 0.8 * hull.area:
            hull = top
        elif self.plateau.any() and hull.within(top.buffer(2.2 * pixel_m)):
            hull = top
            # A ragged edge widens a hull but leaves the area, unless a part is hidden.
            fitted_m = (self._plateau_area_m2() - top.area) / max(top.length, pixel_m)
            if -1.5 * pixel_m < fitted_m < pixel_m and top.area > -2 * fitted_m * top.length:
                margin_m = fitted_m
        outline = hull.buffer(margin_m, cap_style=3, join_style=2, mitre_limit=1.5)
        return outline.simplify(0.1 * pixel_m)

    def _plateau_area_m2(self) -> float:
        camera = self.surface.camera
        drop_m = camera.optical_to_base[2, 3] - self.surface.table_z_m - self.top_m
        cubes = self.surface.depth_m.ravel()[self.pixels[self.plateau]] ** 3
        return float(cubes.sum() / (camera.intrinsics.fx * camera.intrinsics.fy * drop_m))

    @cached_property
    def color(self) -> FloatArray:
        """Its median colour, in `regions.log_colors`."""
        sample = self.surface.rgb.reshape(-1, 3)[self.pixels[:: 1 + len(self.pixels) // 300]]
        return np.asarray(np.median(regions.log_colors(sample), axis=0), dtype=np.float64)

    def is_colored_like(self, other: "Shape") -> bool:
        """Whether only shading sets their colours apart."""
        gap = (self.color - other.color).astype(np.float32)
        return bool(np.abs(regions.tints(gap)).max() < 0.25 and np.abs(gap).min() < 0.7)

    @cached_property
    def rim(self) -> Polygon | None:
        """The opening, if its high points form a ring through which something lower is seen."""
        points, surface = self._all_points, self.surface
        if self.given_outline is not None:
            return None
        if surface.smeared:
            points = self.points_m
        depth_m = max(_MIN_HOLLOW_DEPTH_M, 0.3 * (self.top_m - float(points[:, 2].min())))
        high = points[points[:, 2] > self.top_m - depth_m, :2]
        if self.sphere is not None or len(high) < 20:
            return None
        rim = _hull(high)
        width_m = float(bounding_box(corners_of(rim))[2].min()) if rim.area else 0.0
        if width_m < _MIN_HOLLOW_WIDTH_M:
            return None
        opening = rim.buffer(-0.2 * width_m)
        if opening.is_empty or shapely.contains_xy(opening, *high.T).mean() > 0.25:
            return None
        seen = regions.values_in(surface.height_m, surface.mask_at(corners_of(opening), self.top_m))
        if not len(seen) or (seen < self.top_m - depth_m).mean() < 0.2:
            return None
        stations = shapely.line_interpolate_point(
            rim.exterior, np.linspace(0, 1, 32, endpoint=False), normalized=True
        )
        gaps_m = cKDTree(high).query(shapely.get_coordinates(stations))[0]
        # Smeared depth loses the near side of a thin rim.
        needed = 0.6 if surface.smeared else 0.78
        return rim if (gaps_m < max(0.008, 0.1 * width_m)).mean() > needed else None


def _hull(points_m: FloatArray) -> shapely.Geometry:
    return shapely.multipoints(regions.convex_hull(points_m)).convex_hull


def _without_trails(points_m: FloatArray, pixel_m: float) -> FloatArray:
    """Drop the sparse points that trail from an edge towards the background."""
    cells = np.floor(points_m[:, :2] / (_TRAIL_CELL_PX * pixel_m)).astype(int) @ (1, 1 << 20)
    _, numbers, counts = np.unique(cells, return_inverse=True, return_counts=True)
    dense = counts[numbers] > 0.4 * _TRAIL_CELL_PX**2
    return np.asarray(points_m[dense]) if dense.mean() > 0.5 else points_m
