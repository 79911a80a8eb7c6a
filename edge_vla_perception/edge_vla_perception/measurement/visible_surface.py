"""Separates the depth that belongs to a masked object from what the mask and the sensor add to it.

Points have x and y in the base frame, and their height above the support surface as z.
"""

from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.measurement.height_map import HeightMap

_MARGIN_PX = 8  # The window reaches this far beyond the mask, to show what surrounds it.
_MIN_PIXELS = 10
_PEAK_PIXELS = 5  # Fewer pixels that stand out are noise.
_MAX_SLOPE = 3.0  # Depth grows faster than this (72 degrees) only in the smear behind an edge.
_MIN_OBLIQUE_SLANT = 0.45  # From a steeper view (24 degrees), smear hardly widens a footprint.
_BLEED_PX = 3  # How far a mask may spill onto its neighbours.
_MIN_BLEED_M = 0.001  # How much nearer than the object such a neighbour is, at least.
_MIN_PIECE_FRACTION = 0.02  # A smaller detached cluster of points is noise.
_OCCLUDER_PX = 3  # An occluder is looked for this far outside the mask.
_MIN_VOXEL_M = 0.002
_MIN_LOW_PART_M = 0.0012  # A card is thinner.


class VisibleSurface:
    """The pixels of one mask, sorted by what their depth shows. Arrays cover ``window``.

    Attributes:
        window: The image's rows and columns around the mask.
        inside: The mask, without the robot.
        measured: Pixels that have a depth, inside the mask or not.
        raised: Pixels of the mask that are measured above the support surface.
        level: Pixels of the mask that are measured at that surface's height.
    """

    def __init__(self, height_map: HeightMap, mask: Mask) -> None:
        self.height_map = height_map
        whole, self.window = masks.with_margin(mask, _MARGIN_PX, height_map.depth_m.shape)
        self.inside: BoolImage = whole & ~height_map.occluders[self.window]
        self.measured: BoolImage = height_map.measured[self.window]
        self.depth_m: FloatImage = height_map.depth_m[self.window]
        self.cloud_m: FloatImage = height_map.points_m[self.window]
        heights_m, known = self.cloud_m[..., 2], self.inside & self.measured
        self.raised: BoolImage = known & (heights_m > height_map.min_raised_m)
        self.level: BoolImage = known & (np.abs(heights_m) <= height_map.min_raised_m)
        self.camera_m = height_map.camera.optical_to_base[:3, 3] - (0, 0, height_map.table_z_m)

    @property
    def origin(self) -> tuple[int, int]:
        return self.window[1].start, self.window[0].start

    def as_mask(self, region: BoolImage) -> Mask:
        """A region of the window as a mask of the image."""
        width = self.height_map.width_px
        return masks.from_indices(masks.to_indices(Mask(self.origin, region), width), width)

    def rays(self, region: BoolImage) -> FloatArray:
        """The direction from the camera through each pixel of a region, with a depth of 1."""
        return np.asarray((self.cloud_m[region] - self.camera_m) / self.depth_m[region][:, None])

    @cached_property
    def _mean_ray(self) -> FloatArray:
        return np.asarray(self.rays(self.inside).mean(axis=0))

    @property
    def slant(self) -> float:
        """The tangent of the angle between the line of sight and the vertical."""
        return float(np.linalg.norm(self._mean_ray[:2]) / max(-self._mean_ray[2], 0.02))

    @property
    def view_axes(self) -> FloatArray:
        """Horizontal unit vectors away from the camera and across its line of sight, as rows."""
        yaw_rad = np.arctan2(self._mean_ray[1], self._mean_ray[0])
        return np.array([[np.cos(yaw_rad), np.sin(yaw_rad)], [-np.sin(yaw_rad), np.cos(yaw_rad)]])

    @cached_property
    def pixel_m(self) -> float:
        """The width of a pixel on the object."""
        depths_m = self.depth_m[self.raised if self.raised.any() else self.inside]
        return float(np.median(depths_m)) / self.height_map.camera.intrinsics.fx

    @cached_property
    def trusted(self) -> BoolImage:
        """The raised pixels, without flying pixels, stereo smear and bleed onto other things."""
        height_map, trusted = self.height_map, self.raised & ~self.height_map.flying[self.window]
        if height_map.blurs_edges or self.slant > _MIN_OBLIQUE_SLANT:
            # Smear trails behind an edge, so it is much farther than a pixel next to it.
            depths_m = np.where(self.raised, self.depth_m, np.float32(np.inf))
            nearest_m = cv2.erode(depths_m, np.ones((5, 5), np.uint8))
            trusted &= self.depth_m - nearest_m < (
                2 * _MAX_SLOPE * self.pixel_m + 3 * height_map.noise_m
            )
        trusted &= ~self._on_occluders()
        if trusted.sum() < max(_MIN_PIXELS, 0.1 * self.raised.sum()):
            trusted = self.raised.copy()
        if trusted.any():
            trusted[trusted] = self._is_in_main_clusters(trusted)
        return trusted

    def _on_occluders(self) -> BoolImage:
        """The pixels near the mask's edge whose depth is that of a nearer thing beside it."""
        core = masks.erode(self.inside, _BLEED_PX) & self.raised
        others = self.measured & ~self.inside & ~self.height_map.flying[self.window]
        if not core.any():
            return np.zeros_like(core)
        gaps_px, nearest = ndimage.distance_transform_edt(~core, return_indices=True)
        kernel = np.ones((2 * _BLEED_PX + 1,) * 2, np.uint8)
        other_m = cv2.erode(np.where(others, self.depth_m, np.float32(np.inf)), kernel)
        limit_m = self.depth_m[tuple(nearest)] - (_MIN_BLEED_M + 2 * self.height_map.noise_m)
        is_nearer = (self.depth_m < limit_m) & (other_m < limit_m)
        return np.asarray(is_nearer & (gaps_px < 2 * _BLEED_PX))

    def _is_in_main_clusters(self, region: BoolImage) -> BoolImage:
        """For each pixel, whether its cluster in space is more than a speck or a neighbour."""
        points_m = self.cloud_m[region]
        cell_m = max(4 * self.pixel_m, 3 * self.height_map.noise_m)
        first, voxels = _voxels(points_m, cell_m)
        pairs = cKDTree(points_m[first]).query_pairs(2.2 * cell_m, output_type="ndarray")
        graph = coo_matrix((np.ones(len(pairs), bool), pairs.T), shape=(len(first),) * 2)
        clusters = connected_components(graph, directed=False)[1][voxels]
        sizes = np.bincount(clusters)
        has_core = np.bincount(clusters, masks.erode(self.inside, _BLEED_PX)[region]) > 0.1 * sizes
        # A thin rim has no core either, but only a neighbour's surface goes on outside the mask.
        outside = masks.dilate(self.inside, 4) & ~masks.dilate(self.inside, 2) & self.measured
        outside &= self.cloud_m[..., 2] > self.height_map.min_raised_m
        gaps_m = cKDTree(self.cloud_m[outside]).query(
            points_m[first], distance_upper_bound=cell_m * 2
        )
        continued = np.bincount(clusters, np.isfinite(gaps_m[0])[voxels])
        goes_on = continued > 0.5 * sizes
        is_piece = (has_core | ~goes_on) & (sizes > _MIN_PIECE_FRACTION * len(clusters))
        # The background shows through a shiny lid, or beside an edge where colour is misaligned.
        forward_m, sideways_m = (points_m[:, :2] @ self.view_axes.T).T
        is_main = clusters == sizes.argmax()
        is_far = forward_m > forward_m[is_main].max() + np.ptp(sideways_m[is_main])
        is_piece &= (np.bincount(clusters, is_far) < 0.9 * sizes) | (continued < 0.05 * sizes)
        return np.asarray((is_piece | (sizes > 0.5 * sizes.max()))[clusters])

    @cached_property
    def points_m(self) -> FloatArray:
        """One point for each trusted pixel, and for the silhouette's pixels that lack one.

        Depth is worst along the silhouette, where the mask is most exact. Those pixels take the
        depth of their trusted neighbours. Parts that are too low to count as raised are included.
        """
        gaps_px, (rows, columns) = ndimage.distance_transform_edt(
            ~self.trusted, return_indices=True
        )
        is_lost = self.inside & ~self.trusted & (self.raised | ~self.measured) & (gaps_px <= 2)
        is_lost &= ~masks.erode(self.inside, 3)
        depths_m = self.depth_m[rows[is_lost], columns[is_lost]]
        restored_m = self.camera_m + self.rays(is_lost) * depths_m[:, None]
        restored_m[:, 2] = restored_m[:, 2].clip(0, self.cloud_m[self.trusted][:, 2].max())
        low_m = self.cloud_m[self._low_parts(gaps_px > _BLEED_PX)].clip((-np.inf, -np.inf, 0))
        return np.vstack([self.cloud_m[self.trusted], restored_m, low_m]).astype(np.float64)

    @property
    def peak_m(self) -> float:
        """The height of the highest part that is not beside a neighbour at least as high."""
        heights_m = self.cloud_m[..., 2]
        others = self.measured & ~masks.dilate(self.inside)
        kernel = np.ones((2 * _BLEED_PX + 3,) * 2, np.uint8)
        beside_m = cv2.dilate(np.where(others, heights_m, np.float32(0)), kernel)
        own_m = heights_m[self.trusted & (heights_m > beside_m + _MIN_BLEED_M)]
        return float(np.sort(own_m)[-_PEAK_PIXELS]) if len(own_m) >= _PEAK_PIXELS else 0.0

    def _low_parts(self, far: BoolImage) -> BoolImage:
        """The ``far`` parts, such as a tool's flat end, that are raised only on average."""
        parts = np.zeros_like(far)
        if not self.height_map.blurs_edges:  # Stereo errors do not average out.
            for part in masks.components(self.level & far, 2 * _MIN_PIXELS):
                height_m = np.median(masks.values_in(self.cloud_m[..., 2], part))
                if height_m > max(_MIN_LOW_PART_M, self.height_map.noise_m):
                    parts[part.window] |= part.inside
        return parts

    @cached_property
    def _edges(self) -> tuple[BoolImage, BoolImage]:
        """The mask's edge pixels, and those at which a nearer thing or the border cuts it."""
        edge = self.inside & ~masks.erode_cropped(self.inside)
        others = self.measured & ~masks.dilate(self.inside, 1)
        others &= self.cloud_m[..., 2] > self.height_map.min_raised_m
        if self.height_map.blurs_edges:  # The object's own depth spreads beyond its mask.
            others &= ~masks.dilate(self.inside, _MARGIN_PX - _OCCLUDER_PX)
        reach_px = _MARGIN_PX if self.height_map.blurs_edges else _OCCLUDER_PX + 1
        own_m, other_m = (
            cv2.erode(
                np.where(region, self.depth_m, np.float32(np.inf)),
                np.ones((2 * reach_px + 1,) * 2, np.uint8),
            )
            for region in (self.inside & self.measured, others)
        )
        is_cut = other_m < own_m - (2 * self.pixel_m + 4 * self.height_map.noise_m)
        is_cut |= ~masks.erode_cropped(np.ones_like(edge), 2)  # Only the image's border is so near.
        return edge, edge & is_cut

    @property
    def cut_edge(self) -> BoolImage:
        """The edge pixels beyond which the object may continue out of sight."""
        return self._edges[1]

    def visible_fraction(self, *, is_hollow: bool) -> float:
        """The part of the outline that is the object's own. Contents do not hide a container."""
        edge, cut = self._edges
        if is_hollow:
            outer = ~masks.erode_cropped(masks.filled_hull(self.inside), 2)
            edge, cut = edge & outer, cut & outer
        fraction = 1 - float(cut.sum() / max(edge.sum(), 1))
        return 1.0 if fraction > 0.97 else max(fraction, 0.05)

    def is_unseen(self, points_m: FloatArray) -> BoolImage:
        """For each point, whether it is behind a measured surface or outside the image."""
        height_map = self.height_map
        camera, size = height_map.camera, np.array(height_map.depth_m.shape[::-1])
        pixels = np.round(camera.project(points_m + np.array([0, 0, height_map.table_z_m])))
        columns, rows = pixels.clip(0, size - 1).astype(int).T
        depths_m = (points_m - self.camera_m) @ camera.optical_to_base[:3, 2]
        is_behind = height_map.depth_m[rows, columns] < depths_m + 2 * height_map.noise_m
        is_behind &= height_map.height_m[rows, columns] > height_map.min_raised_m
        return np.asarray(is_behind | ((pixels < 0) | (pixels >= size)).any(axis=1))


def even_sample(points_m: FloatArray, count: int) -> FloatArray:
    """At most ``count`` evenly spread points in random order. Each is the mean of a voxel."""
    cell_m = _MIN_VOXEL_M
    first, voxels = _voxels(points_m, cell_m)
    if len(first) > count:
        first, voxels = _voxels(points_m, 1.1 * cell_m * np.sqrt(len(first) / count))
    sums_m = np.column_stack([np.bincount(voxels, each) for each in points_m.T])
    means_m = sums_m / np.bincount(voxels)[:, None]
    return np.asarray(means_m[np.random.default_rng(0).permutation(len(first))[:count]])


def _voxels(
    points_m: FloatArray | FloatImage, cell_m: float
) -> tuple[masks.PixelIndices, masks.PixelIndices]:
    """The index of one point in each occupied voxel, and the number of each point's voxel."""
    cells = np.floor((points_m - points_m.min(axis=0)) / cell_m).astype(np.int64)
    keys = cells @ np.array([1, 1 << 20, 1 << 40])
    _, first, voxels = np.unique(keys, return_index=True, return_inverse=True)
    return first, voxels
