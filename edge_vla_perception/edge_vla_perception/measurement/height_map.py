"""Converts a frame to a height map: cleaned depth, and each pixel's height above the table."""

from collections.abc import Iterable
from itertools import product
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from shapely.geometry import Polygon, box

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, invert, transform_points
from edge_vla_common.types.frames import PosedFrame
from edge_vla_common.types.scene import Entity, Mask, Picture
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.imaging.polygons import convex_hull

_MIN_RAISED_M = 0.004  # Even with noise-free depth, a lower point counts as flat.
_ROBOT_MARGIN_M = 0.012  # Added to the robot's spheres, for calibration error.
# Holes are filled from their edges, one pixel per round. These are each round's limits on the
# summed RGB difference from the neighbour whose depth is copied. 765 accepts any colour.
_FILL_TOLERANCES = (20, 20, 20, 50, 50, 50, 765, 765, 765)
_MAD_TO_SIGMA = 1.48  # From median absolute deviation to standard deviation.
_MIN_STEREO_NOISE_M = 0.0006  # A sensor with less depth noise is not treated as a stereo camera.
_BLEED_WIDTH_RAD = 0.03  # How far depth may spread past an edge, as an angle from the camera.
_MAX_SMOOTH_GRADIENT = 0.07  # A larger step in log colour is an edge.
_TABLE_COLOR_SPREAD = 0.16  # The scale of the table's own variation, in log colour.


class HeightMap:
    """Per-pixel geometry of one frame. Every array has the image's rows and columns.

    Attributes:
        rgb: The colour image.
        camera: The camera's intrinsics and pose.
        table_z_m: Height of the table top in the base frame.
        depth_m: Smoothed depth. Small holes are filled, and large ones get the table's depth.
        points_m: x and y in the base frame, and height above the table.
        height_m: That height alone.
        measured: Pixels for which the sensor gave a depth.
        flying: Pixels between two surfaces, along depth edges.
        reliable: Measured pixels, without those and without what stereo depth blurs.
        occluders: Pixels on the robot, on other surfaces, or too high for an object on the table.
        raised: Pixels above the table, without the occluders.
        at_table: Pixels at the table's height, and those in large holes.
        visible_table: The part of the table that is in view.
        workspace_outline: The ranges of x and y in which things are looked for.
        table_outline: The part of the visible table that is in those ranges.
        blurs_edges: Whether the sensor blurs depth across edges, as stereo cameras do.
        noise_m: Standard deviation of the table's height after smoothing.
        min_raised_m: The height from which a pixel counts as raised.
        pixel_m: The width of a pixel on the table.
    """

    def __init__(self, frame: PosedFrame) -> None:
        """Use `height_map_of`, which caches the result."""
        self.rgb, self.camera = frame.rgb, frame.camera
        self.width_px = int(frame.rgb.shape[1])
        self.table_z_m = frame.workspace.surfaces[0].z_m
        self.measured: BoolImage = np.isfinite(frame.depth_m)
        # Each pixel's ray, as three images of x, y and z, and the camera's place above the table.
        intrinsics, pose = frame.camera.intrinsics, frame.camera.optical_to_base.astype(np.float32)
        across = ((np.arange(intrinsics.width) - intrinsics.cx) / intrinsics.fx).astype(np.float32)
        down = ((np.arange(intrinsics.height) - intrinsics.cy) / intrinsics.fy).astype(np.float32)
        rays = [row[0] * across + (row[1] * down[:, None] + row[2]) for row in pose[:3]]
        origin = pose[:3, 3] - np.array([0, 0, self.table_z_m], np.float32)
        table_depth = origin[2] / np.maximum(-rays[2], np.float32(0.02))

        # The relief is depth minus the bare table's depth, so the table is level from any angle.
        relief = frame.depth_m - table_depth
        on_table = np.abs(relief[::4, ::4]) < 0.012 * table_depth[::4, ::4]
        if frame.excluded is not None:
            on_table &= ~frame.excluded[::4, ::4]
        if on_table.sum() < 20:
            raise EdgeVlaError(
                ErrorCode.NO_TABLE, "Too little of the table is in view. Clear a part of it."
            )
        self.pixel_m = float(np.median(table_depth[::4, ::4][on_table])) / intrinsics.fx
        errors = relief[::4, ::4][on_table]
        raw_noise_m = _MAD_TO_SIGMA * float(np.median(np.abs(errors)))
        flying = _flying_pixels(frame.depth_m, max(5 * self.pixel_m, 4 * raw_noise_m))
        self.flying: BoolImage = flying
        relief = _fill_holes(relief, frame.rgb)
        if raw_noise_m > 1e-4:
            relief = cv2.bilateralFilter(relief, 7, 3 * raw_noise_m, 3)
        self.depth_m: FloatImage = table_depth + relief
        x, y, height = (start + ray * self.depth_m for start, ray in zip(origin, rays, strict=True))
        self.points_m: FloatImage = cv2.merge([x, y, height])
        self.height_m = self.points_m[..., 2]

        self.noise_m = _MAD_TO_SIGMA * float(np.median(np.abs(height[::4, ::4][on_table])))
        self.min_raised_m = max(_MIN_RAISED_M, 4 * self.noise_m)
        above = (height > self.min_raised_m) & (rays[2] < -0.02)
        self.at_table: BoolImage = np.abs(height) <= self.min_raised_m
        # Errors that barely change over four pixels show that the sensor has smoothed the depth.
        roughness_m = float(np.minimum(np.abs(np.diff(errors)), 3 * raw_noise_m).mean())
        self.blurs_edges = self.noise_m > _MIN_STEREO_NOISE_M and roughness_m < 0.75 * raw_noise_m
        if self.blurs_edges:
            above = _snap_to_color_edges(frame.rgb, above, self.at_table, intrinsics.fx)
            self.at_table &= ~above
            flying = flying | ~masks.erode(above, 3)
        self.occluders: BoolImage = height > frame.workspace.max_object_height_m
        if frame.robot_spheres_m is not None:
            self.occluders |= above & self._robot_pixels(frame.robot_spheres_m)
        if frame.excluded is not None:
            self.occluders |= frame.excluded
            self.at_table &= ~frame.excluded
        self.raised: BoolImage = above & ~self.occluders
        self.reliable: BoolImage = self.measured & ~flying

        (min_x, max_x), (min_y, max_y) = frame.workspace.x_range_m, frame.workspace.y_range_m
        outline_m = frame.workspace.surfaces[0].outline_m
        self.visible_table = Polygon(outline_m) if len(outline_m) else self._visible_table()
        self.workspace_outline = box(min_x, min_y, max_x, max_y)
        if len(outline_m):
            self.workspace_outline &= self.visible_table
        self.table_outline = self.visible_table & self.workspace_outline
        if self.table_outline.area < 0.005:
            raise EdgeVlaError(
                ErrorCode.NO_TABLE,
                "The camera sees no table within table.x_range_m and table.y_range_m. "
                "Check them, and the camera's pose.",
            )

    def project(self, outline_m: FloatArray, height_m: float) -> FloatArray:
        """The pixels of x, y positions at one height above the table."""
        z = np.full(len(outline_m), self.table_z_m + height_m)
        return self.camera.project(np.column_stack([outline_m, z]))

    def mask_at(self, outline_m: FloatArray, height_m: float) -> Mask:
        """The pixels that a convex outline would cover at one height above the table."""
        return masks.from_polygon(self.project(outline_m, height_m), self.rgb.shape)

    def uncovered(self, entities: Iterable[Entity]) -> BoolImage:
        """The pixels that show the table or something flat on it, given the raised entities."""
        uncovered = self.at_table.copy()
        for entity in entities:
            if not entity.is_flat and len(entity.points_m):
                uncovered[entity.mask.window] &= ~entity.mask.inside
        return uncovered

    def _robot_pixels(self, spheres_m: FloatArray) -> BoolImage:
        """The pixels whose points lie in a sphere. Only pixels near each sphere are tested."""
        inside = np.zeros(self.depth_m.shape, dtype=bool)
        cube = np.array(list(product((-1, 1), repeat=3)))
        centers = transform_points(invert(self.camera.optical_to_base), spheres_m[:, :3])
        for sphere, center in zip(spheres_m, centers, strict=True):
            radius = sphere[3] + _ROBOT_MARGIN_M
            in_front = np.maximum(center + cube * radius, (-np.inf, -np.inf, 0.01))
            pixels = self.camera.intrinsics.project(in_front)
            left, top = np.maximum(pixels.min(axis=0), 0).astype(int)
            right, bottom = np.maximum(pixels.max(axis=0) + 1, 0).astype(int)
            window = np.s_[top:bottom, left:right]
            offsets = self.points_m[window] - (sphere[:3] - (0, 0, self.table_z_m)).astype("f4")
            inside[window] |= np.einsum("ijk,ijk->ij", offsets, offsets) < radius**2
        return inside

    def _visible_table(self) -> Polygon:
        """The convex hull of the large patches at the table's height, and of what joins them."""
        stride = max(1, self.width_px // 320)
        # The limit is wide, since a real sensor warps the far side of a table by a centimetre.
        table = np.abs(self.height_m[::stride, ::stride]) < 2 * self.min_raised_m
        table &= self.measured[::stride, ::stride]
        # Furniture and walls cross the table's plane in thin lines, which the erosion removes.
        _, labels = cv2.connectedComponents(masks.erode(table, 4).view(np.uint8))
        if not labels.any():
            return Polygon()
        areas = np.bincount(labels[labels > 0])
        # Gaps between things and the feet of things are thin too, but join a large patch.
        large_patches = _flood((areas > areas.max() / 8)[labels], table)
        return Polygon(convex_hull(self.points_m[::stride, ::stride, :2][large_patches]))


_cache: WeakKeyDictionary[PosedFrame, HeightMap] = WeakKeyDictionary()


def height_map_of(frame: PosedFrame) -> HeightMap:
    """A frame's height map, computed once for all stages of perception. May raise ``NO_TABLE``."""
    if frame not in _cache:
        _cache[frame] = HeightMap(frame)
    return _cache[frame]


def _flying_pixels(depth: FloatImage, step_m: float) -> BoolImage:
    """Pixels between two surfaces: far in depth from both neighbours in a row or a column."""
    flying = np.zeros(depth.shape, dtype=bool)
    for flags, image in ((flying, depth), (flying.T, depth.T)):
        steps = image[1:] - image[:-1]
        # The negations make NaN count as a step either way, since holes gather along edges.
        farther, nearer = ~(steps <= step_m), ~(steps >= -step_m)
        flags[1:-1] |= (farther[1:] & farther[:-1]) | (nearer[1:] & nearer[:-1])
    return flying


def _fill_holes(relief: FloatImage, rgb: Picture) -> FloatImage:
    """Give each NaN pixel the value of the neighbour closest in colour, or 0 deep in a hole."""
    known = np.isfinite(relief)
    if known.all():
        return relief
    values = np.pad(relief, 1, constant_values=np.nan)
    pixels = np.pad(rgb, ((1, 1), (1, 1), (0, 0))).reshape(-1, 3).astype(np.int16)
    flat_values, width = values.ravel(), values.shape[1]
    holes = np.flatnonzero(np.pad(~known & masks.dilate(known, len(_FILL_TOLERANCES)), 1))
    offsets = np.array([-1, 1, -width, width])
    for tolerance in _FILL_TOLERANCES:
        edge = holes[np.isfinite(flat_values[holes + offsets[:, None]]).any(axis=0)]
        neighbours = edge + offsets[:, None]
        gaps = np.abs(pixels[neighbours] - pixels[edge])
        costs = np.where(np.isfinite(flat_values[neighbours]), gaps @ np.ones(3, np.int16), 999)
        can_fill = costs.min(axis=0) <= tolerance
        sources = (edge + offsets[costs.argmin(axis=0)])[can_fill]
        flat_values[edge[can_fill]], pixels[edge[can_fill]] = flat_values[sources], pixels[sources]
        holes = holes[np.isnan(flat_values[holes])]
    return np.nan_to_num(values[1:-1, 1:-1])


def _snap_to_color_edges(
    rgb: Picture, above: BoolImage, at_table: BoolImage, focal_px: float
) -> BoolImage:
    """Return the region ``above`` the table, with its boundary moved onto colour edges.

    Stereo depth bleeds from each object over its background, while colour has sharp edges. So
    pixels that the background reaches without crossing a colour edge are removed. Low parts that
    the sensor missed, such as the bottom of a bowl, are added from those ``at_table`` height.
    """
    logs = colors.to_log(cv2.GaussianBlur(rgb, (0, 0), 1.2))
    gradient = colors.max_abs(cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    smooth = masks.erode(gradient < _MAX_SMOOTH_GRADIENT)
    offsets = logs - np.median(logs[::4, ::4][at_table[::4, ::4]], axis=0).astype(np.float32)
    chroma_gap, brightness_gap = colors.max_abs(colors.chroma(offsets)), offsets[..., 1]
    unlike_table = (chroma_gap > 1.5 * _TABLE_COLOR_SPREAD) | (
        brightness_gap > 4 * _TABLE_COLOR_SPREAD
    )
    like_table = masks.erode(
        (chroma_gap < _TABLE_COLOR_SPREAD / 2) & (np.abs(brightness_gap) < 0.3)
    )

    missed_parts = (
        _flood(masks.erode(above, 4), smooth & unlike_table & (at_table | above)) & at_table
    )
    above = above | (masks.dilate(missed_parts, 2) & at_table)
    # Grow the background without limit over the table's colour, and a short way over other colours.
    background = ~masks.dilate(above, 3)
    background |= _flood(background, like_table)
    passable = masks.dilate(smooth | like_table)
    for _ in range(round(_BLEED_WIDTH_RAD * focal_px) + 3):
        background |= masks.dilate(background) & passable
    # The opening removes thin remains, such as wood grain and the edges of shadows.
    return above & masks.opening(above & ~background, 3)


def _flood(seeds: BoolImage, passable: BoolImage) -> BoolImage:
    """The connected components of ``passable`` that contain a seed."""
    count, labels = cv2.connectedComponents(passable.astype(np.uint8), connectivity=4)
    is_seeded = np.bincount(labels[seeds & passable], minlength=count) > 0
    return np.asarray(is_seeded[labels])
