"""A frame as a surface over the table: cleaned depth, and a position for every pixel."""

from dataclasses import dataclass

import cv2
import numpy as np
from shapely.geometry import Polygon, box

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, invert, transform_points
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.scene import Mask, Picture
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.parameters import TableParameters
from edge_vla_perception.segmentation import regions
from edge_vla_perception.segmentation.halo import snap_to_colors
from edge_vla_perception.segmentation.regions import Flags, Floats

_MIN_RAISED_M = 0.004
_ARM_MARGIN_M = 0.012
# Holes are filled from their rims, a pixel a round; the first rounds take only a like colour.
_FILL_TOLERANCES = (20, 20, 20, 50, 50, 50, 765, 765, 765)
_MAD_TO_SIGMA = 1.48
_MIN_SMEARED_NOISE_M = 0.0006


@dataclass(frozen=True, eq=False, kw_only=True)
class Surface:
    """Images of one frame, and the scales by which to judge them.

    Attributes:
        rgb: The colours.
        camera: With its corrected pose.
        table_z_m: Height of the table top in the base frame.
        depth_m: Smoothed, with small holes filled. In large ones it is the table's.
        points_m: x and y in the base frame, and height above the table.
        measured: Where the sensor gave a depth.
        trusted: Measured, and not afloat between two surfaces, so fit to shape an outline.
        blocked: The arm, and anything too high to stand on the table.
        raised: Above the table, and not blocked.
        level: At the table's height, as far as is known.
        table: The outline of the table that is in view and in range.
        smeared: Whether the sensor blurs depth across edges, as stereo cameras do.
        noise_m: Standard deviation of the table's height after smoothing.
        raised_m: The height from which a pixel is raised.
        pixel_m: The width of a pixel on the table.
    """

    rgb: Picture
    camera: Camera
    table_z_m: float
    depth_m: Floats
    points_m: Floats
    measured: Flags
    trusted: Flags
    blocked: Flags
    raised: Flags
    level: Flags
    table: Polygon
    smeared: bool
    noise_m: float
    raised_m: float
    pixel_m: float

    @property
    def height_m(self) -> Floats:
        return self.points_m[..., 2]

    @property
    def width_px(self) -> int:
        return int(self.rgb.shape[1])

    def project(self, outline_m: FloatArray, height_m: float = 0.0) -> FloatArray:
        """The pixels of x, y positions at one height above the table."""
        z = np.full(len(outline_m), self.table_z_m + height_m)
        return self.camera.project(np.column_stack([outline_m, z]))

    def mask_at(self, outline_m: FloatArray, height_m: float = 0.0) -> Mask:
        """The pixels that a level, convex outline would cover."""
        return regions.polygon_mask(self.project(outline_m, height_m), self.rgb.shape)


def build_surface(
    frame: Frame, camera: Camera, table: TableParameters, arm_spheres_m: FloatArray | None
) -> Surface:
    """Measure a frame whose camera pose agrees with the table plane."""
    lens, pose = camera.intrinsics, camera.optical_to_base.astype(np.float32)
    across = ((np.arange(lens.width) - lens.cx) / lens.fx).astype(np.float32)
    down = ((np.arange(lens.height) - lens.cy) / lens.fy).astype(np.float32)[:, None]
    rays = [row[0] * across + (row[1] * down + row[2]) for row in pose[:3]]
    origin = pose[:3, 3] - np.array([0, 0, table.z_m], np.float32)
    table_depth = origin[2] / np.maximum(-rays[2], np.float32(0.02))

    measured = np.isfinite(frame.depth_m)
    # Relative to the table's depth, the table is flat from any angle and so survives smoothing.
    relief = frame.depth_m - table_depth
    on_table = np.abs(relief[::4, ::4]) < 0.012 * table_depth[::4, ::4]
    if on_table.sum() < 20:
        raise EdgeVlaError(ErrorCode.NO_TABLE, "Too little of the table is in view. Clear some.")
    pixel_m = float(np.median(table_depth[::4, ::4][on_table])) / lens.fx
    raw_noise_m = _MAD_TO_SIGMA * float(np.median(np.abs(relief[::4, ::4][on_table])))
    afloat = _afloat(frame.depth_m, max(5 * pixel_m, 4 * raw_noise_m))
    relief = _fill_holes(relief, frame.rgb)
    if raw_noise_m > 1e-4:
        relief = cv2.bilateralFilter(relief, 7, 3 * raw_noise_m, 3)
    depth = table_depth + relief
    height = origin[2] + rays[2] * depth
    points = cv2.merge([origin[0] + rays[0] * depth, origin[1] + rays[1] * depth, height])

    noise_m = _MAD_TO_SIGMA * float(np.median(np.abs(height[::4, ::4][on_table])))
    raised_m = max(_MIN_RAISED_M, 4 * noise_m)
    above = (height > raised_m) & (rays[2] < -0.02)
    level = np.abs(height) <= raised_m
    # Errors that barely change over four pixels come from a sensor that has smoothed already.
    errors = (frame.depth_m[::4, ::4] - table_depth[::4, ::4])[on_table]
    roughness_m = float(np.minimum(np.abs(np.diff(errors)), 3 * raw_noise_m).mean())
    smeared = noise_m > _MIN_SMEARED_NOISE_M and roughness_m < 0.75 * raw_noise_m
    if smeared:
        above = snap_to_colors(frame.rgb, above, level, lens.fx)
        level &= ~above
        afloat |= ~regions.shrink(above, 3)
    blocked = height > table.max_object_height_m
    if arm_spheres_m is not None:
        blocked |= above & _inside_spheres(points, camera, table.z_m, arm_spheres_m)
    in_range = box(table.x_range_m[0], table.y_range_m[0], table.x_range_m[1], table.y_range_m[1])
    outline = _table_outline(points, level & measured).intersection(in_range)
    if outline.area < 0.005:
        raise EdgeVlaError(
            ErrorCode.NO_TABLE,
            "The camera sees no table within table.x_range_m and table.y_range_m. "
            "Check them, and the camera's pose.",
        )
    return Surface(
        rgb=frame.rgb,
        camera=camera,
        table_z_m=table.z_m,
        depth_m=depth,
        points_m=points,
        measured=measured,
        trusted=measured & ~afloat,
        blocked=blocked,
        raised=above & ~blocked,
        level=level,
        table=outline,
        smeared=smeared,
        noise_m=noise_m,
        raised_m=raised_m,
        pixel_m=pixel_m,
    )


def _afloat(depth: Floats, step_m: float) -> Flags:
    """Pixels that are a step away from both of their neighbours along a row or a column."""
    afloat = np.zeros(depth.shape, dtype=bool)
    for flags, image in ((afloat, depth), (afloat.T, depth.T)):
        steps = image[1:] - image[:-1]
        # A hole counts as a step either way, since holes gather along edges.
        farther, nearer = ~(steps <= step_m), ~(steps >= -step_m)
        flags[1:-1] |= (farther[1:] & farther[:-1]) | (nearer[1:] & nearer[:-1])
    return afloat


def _fill_holes(relief: Floats, rgb: Picture) -> Floats:
    """Give each hole's pixels the value of the neighbour most like them in colour."""
    known = np.isfinite(relief)
    if known.all():
        return relief
    values = np.pad(relief, 1, constant_values=np.nan)
    colors = np.pad(rgb, ((1, 1), (1, 1), (0, 0))).reshape(-1, 3).astype(np.int16)
    flat, width = values.ravel(), values.shape[1]
    holes = np.flatnonzero(np.pad(~known & regions.grow(known, len(_FILL_TOLERANCES)), 1))
    offsets = np.array([-1, 1, -width, width])
    for tolerance in _FILL_TOLERANCES:
        rim = holes[np.isfinite(flat[holes + offsets[:, None]]).any(axis=0)]
        neighbours = rim + offsets[:, None]
        gaps = np.abs(colors[neighbours] - colors[rim])
        costs = np.where(np.isfinite(flat[neighbours]), gaps @ np.ones(3, np.int16), 999)
        alike = costs.min(axis=0) <= tolerance
        sources = (rim + offsets[costs.argmin(axis=0)])[alike]
        flat[rim[alike]], colors[rim[alike]] = flat[sources], colors[sources]
        holes = holes[np.isnan(flat[holes])]
    return np.nan_to_num(values[1:-1, 1:-1])


def _inside_spheres(points: Floats, camera: Camera, table_z_m: float, spheres: FloatArray) -> Flags:
    inside = np.zeros(points.shape[:2], dtype=bool)
    centers = transform_points(invert(camera.optical_to_base), spheres[:, :3])
    corners = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
    for sphere, center in zip(spheres, centers, strict=True):
        radius = sphere[3] + _ARM_MARGIN_M
        pixels = camera.intrinsics.project(
            np.maximum(center + corners * radius, (-np.inf, -np.inf, 0.01))
        )
        left, top = np.maximum(pixels.min(axis=0), 0).astype(int)
        right, bottom = np.maximum(pixels.max(axis=0) + 1, 0).astype(int)
        offsets = points[top:bottom, left:right] - (sphere[:3] - (0, 0, table_z_m)).astype("f4")
        inside[top:bottom, left:right] |= np.einsum("ijk,ijk->ij", offsets, offsets) < radius**2
    return inside


def _table_outline(points: Floats, level: Flags) -> Polygon:
    # Furniture and walls cross the table's plane in thin lines, which the shrinking removes.
    stride = max(1, level.shape[1] // 160)
    parts = list(regions.components(regions.shrink(level[::stride, ::stride], 2)))
    if not parts:
        return Polygon()
    largest = max(part.inside.sum() for part in parts)
    sparse = points[::stride, ::stride, :2]
    kept = np.zeros(sparse.shape[:2], dtype=bool)
    for part in parts:
        if part.inside.sum() > largest / 8:
            kept[regions.window(part)] |= part.inside
    return Polygon(regions.convex_hull(sparse[regions.grow(kept, 2) & level[::stride, ::stride]]))
