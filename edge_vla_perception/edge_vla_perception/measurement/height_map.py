"""Converts a frame to a height map: cleaned depth, and each pixel's height above the table."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from shapely.geometry import Polygon, box

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, invert, transform_points
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.frames import PosedFrame
from edge_vla_common.types.scene import Entity, Mask, Picture
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.imaging.polygons import convex_hull
from edge_vla_perception.measurement.edge_bleeding import snap_to_color_edges

_MIN_RAISED_M = 0.004  # Even with noise-free depth, anything lower counts as flat.
_ROBOT_MARGIN_M = 0.012  # Added to the robot's spheres, for calibration error.
# Holes are filled from their edges, one pixel per round. Each round's limit is on the summed RGB
# difference from the neighbour that gives the depth. The last rounds accept any colour.
_FILL_TOLERANCES = (20, 20, 20, 50, 50, 50, 765, 765, 765)
_MAD_TO_SIGMA = 1.48  # From median absolute deviation to standard deviation.
_MIN_STEREO_NOISE_M = 0.0006  # Depth with less noise is not taken for a stereo camera's.


@dataclass(frozen=True, eq=False, kw_only=True)
class HeightMap:
    """Per-pixel geometry of one frame. Every array has the image's rows and columns.

    Attributes:
        rgb: The colour image.
        camera: The camera's intrinsics and pose.
        table_z_m: Height of the table top in the base frame.
        depth_m: Smoothed depth. Small holes are filled, and large ones get the table's depth.
        points_m: x and y in the base frame, and height above the table.
        measured: Pixels for which the sensor gave a depth.
        reliable: Measured pixels, without the flying pixels along depth edges.
        occluders: Pixels on the robot, or too high to belong to a thing on the table.
        raised: Pixels above the table, without the occluders.
        at_table: Pixels at the table's height, and those in large holes.
        table_outline: The part of the table that is in view and in the workspace.
        blurs_edges: Whether the sensor blurs depth across edges, as stereo cameras do.
        noise_m: Standard deviation of the table's height after smoothing.
        min_raised_m: The height from which a pixel counts as raised.
        pixel_m: The width of a pixel on the table.
    """

    rgb: Picture
    camera: Camera
    table_z_m: float
    depth_m: FloatImage
    points_m: FloatImage
    measured: BoolImage
    reliable: BoolImage
    occluders: BoolImage
    raised: BoolImage
    at_table: BoolImage
    table_outline: Polygon
    blurs_edges: bool
    noise_m: float
    min_raised_m: float
    pixel_m: float

    @property
    def height_m(self) -> FloatImage:
        return self.points_m[..., 2]

    @property
    def width_px(self) -> int:
        return int(self.rgb.shape[1])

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
                uncovered[masks.window(entity.mask)] &= ~entity.mask.inside
        return uncovered


_cache: WeakKeyDictionary[PosedFrame, HeightMap] = WeakKeyDictionary()


def height_map_of(frame: PosedFrame) -> HeightMap:
    """A frame's height map, computed once for all stages of perception. May raise ``NO_TABLE``."""
    if frame not in _cache:
        _cache[frame] = _build(frame)
    return _cache[frame]


def _build(frame: PosedFrame) -> HeightMap:
    workspace, table_z_m = frame.workspace, frame.workspace.surfaces[0].z_m
    intrinsics, pose = frame.camera.intrinsics, frame.camera.optical_to_base.astype(np.float32)
    across = ((np.arange(intrinsics.width) - intrinsics.cx) / intrinsics.fx).astype(np.float32)
    down = ((np.arange(intrinsics.height) - intrinsics.cy) / intrinsics.fy).astype(np.float32)[
        :, None
    ]
    rays = [row[0] * across + (row[1] * down + row[2]) for row in pose[:3]]
    origin = pose[:3, 3] - np.array([0, 0, table_z_m], np.float32)
    table_depth = origin[2] / np.maximum(-rays[2], np.float32(0.02))

    # Smooth the depth relative to the table's, in which the table is constant from any angle.
    relief = frame.depth_m - table_depth
    on_table = np.abs(relief[::4, ::4]) < 0.012 * table_depth[::4, ::4]
    if on_table.sum() < 20:
        raise EdgeVlaError(
            ErrorCode.NO_TABLE, "Too little of the table is in view. Clear a part of it."
        )
    pixel_m = float(np.median(table_depth[::4, ::4][on_table])) / intrinsics.fx
    errors = relief[::4, ::4][on_table]
    raw_noise_m = _MAD_TO_SIGMA * float(np.median(np.abs(errors)))
    flying = _flying_pixels(frame.depth_m, max(5 * pixel_m, 4 * raw_noise_m))
    relief = _fill_holes(relief, frame.rgb)
    if raw_noise_m > 1e-4:
        relief = cv2.bilateralFilter(relief, 7, 3 * raw_noise_m, 3)
    depth = table_depth + relief
    height = origin[2] + rays[2] * depth
    points = cv2.merge([origin[0] + rays[0] * depth, origin[1] + rays[1] * depth, height])

    noise_m = _MAD_TO_SIGMA * float(np.median(np.abs(height[::4, ::4][on_table])))
    min_raised_m = max(_MIN_RAISED_M, 4 * noise_m)
    above = (height > min_raised_m) & (rays[2] < -0.02)
    at_table = np.abs(height) <= min_raised_m
    # Errors that barely change over four pixels show that the sensor has smoothed the depth.
    roughness_m = float(np.minimum(np.abs(np.diff(errors)), 3 * raw_noise_m).mean())
    blurs_edges = noise_m > _MIN_STEREO_NOISE_M and roughness_m < 0.75 * raw_noise_m
    if blurs_edges:
        above = snap_to_color_edges(frame.rgb, above, at_table, intrinsics.fx)
        at_table &= ~above
        flying |= ~masks.erode(above, 3)
    occluders = height > workspace.max_object_height_m
    if frame.robot_spheres_m is not None:
        occluders |= above & _robot_pixels(points, frame.camera, table_z_m, frame.robot_spheres_m)

    measured = np.isfinite(frame.depth_m)
    (min_x, max_x), (min_y, max_y) = workspace.x_range_m, workspace.y_range_m
    outline = _table_outline(points, at_table & measured) & box(min_x, min_y, max_x, max_y)
    if outline.area < 0.005:
        raise EdgeVlaError(
            ErrorCode.NO_TABLE,
            "The camera sees no table within table.x_range_m and table.y_range_m. "
            "Check them, and the camera's pose.",
        )
    return HeightMap(
        rgb=frame.rgb,
        camera=frame.camera,
        table_z_m=table_z_m,
        depth_m=depth,
        points_m=points,
        measured=measured,
        reliable=measured & ~flying,
        occluders=occluders,
        raised=above & ~occluders,
        at_table=at_table,
        table_outline=outline,
        blurs_edges=blurs_edges,
        noise_m=noise_m,
        min_raised_m=min_raised_m,
        pixel_m=pixel_m,
    )


def _flying_pixels(depth: FloatImage, step_m: float) -> BoolImage:
    """Pixels that lie between two surfaces: a step from both neighbours in a row or a column."""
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
    colors = np.pad(rgb, ((1, 1), (1, 1), (0, 0))).reshape(-1, 3).astype(np.int16)
    flat, width = values.ravel(), values.shape[1]
    holes = np.flatnonzero(np.pad(~known & masks.dilate(known, len(_FILL_TOLERANCES)), 1))
    offsets = np.array([-1, 1, -width, width])
    for tolerance in _FILL_TOLERANCES:
        edge = holes[np.isfinite(flat[holes + offsets[:, None]]).any(axis=0)]
        neighbours = edge + offsets[:, None]
        gaps = np.abs(colors[neighbours] - colors[edge])
        costs = np.where(np.isfinite(flat[neighbours]), gaps @ np.ones(3, np.int16), 999)
        alike = costs.min(axis=0) <= tolerance
        sources = (edge + offsets[costs.argmin(axis=0)])[alike]
        flat[edge[alike]], colors[edge[alike]] = flat[sources], colors[sources]
        holes = holes[np.isnan(flat[holes])]
    return np.nan_to_num(values[1:-1, 1:-1])


def _robot_pixels(
    points: FloatImage, camera: Camera, table_z_m: float, spheres_m: FloatArray
) -> BoolImage:
    """The pixels whose points lie in a sphere. For speed, each is tested only where it projects."""
    inside = np.zeros(points.shape[:2], dtype=bool)
    centers = transform_points(invert(camera.optical_to_base), spheres_m[:, :3])
    cube = np.array(list(product((-1, 1), repeat=3)))
    for sphere, center in zip(spheres_m, centers, strict=True):
        radius = sphere[3] + _ROBOT_MARGIN_M
        in_front = np.maximum(center + cube * radius, (-np.inf, -np.inf, 0.01))
        pixels = camera.intrinsics.project(in_front)
        left, top = np.maximum(pixels.min(axis=0), 0).astype(int)
        right, bottom = np.maximum(pixels.max(axis=0) + 1, 0).astype(int)
        offsets = points[top:bottom, left:right] - (sphere[:3] - (0, 0, table_z_m)).astype("f4")
        inside[top:bottom, left:right] |= np.einsum("ijk,ijk->ij", offsets, offsets) < radius**2
    return inside


def _table_outline(points: FloatImage, at_table: BoolImage) -> Polygon:
    """The convex hull of the large patches at the table's height."""
    stride = max(1, at_table.shape[1] // 160)
    points, at_table = points[::stride, ::stride, :2], at_table[::stride, ::stride]
    # Furniture and walls cross the table's plane in thin lines, which the erosion removes.
    patches = list(masks.components(masks.erode(at_table, 2)))
    if not patches:
        return Polygon()
    largest = max(patch.inside.sum() for patch in patches)
    kept = np.zeros(at_table.shape, dtype=bool)
    for patch in patches:
        if patch.inside.sum() > largest / 8:
            kept[masks.window(patch)] |= patch.inside
    return Polygon(convex_hull(points[masks.dilate(kept, 2) & at_table]))
