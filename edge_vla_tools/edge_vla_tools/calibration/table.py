"""Measures the table's height and extent, from a depth image and the calibrated camera pose."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import (
    FloatArray,
    Transform,
    make_transform,
    transform_points,
)
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.cameras.table_plane import find_planes
from edge_vla_perception.parameters import TableParameters
from edge_vla_tools.calibration.solver import Solution

_MAX_TILT_DEG = 10.0  # A steeper plane is not a table.
_PLANE_TOLERANCE_RATIO = 0.008  # A fraction of the distance, as depth noise grows with distance.
_SUBSAMPLED_WIDTH_PX = 160
_MAX_RANGE_M = 1.5  # Points further from the base in x or y are ignored.


@dataclass(frozen=True, eq=False)
class Table:
    """The part of the table top that the camera sees, in the base frame."""

    z_m: float  # The height of its centre.
    min_xy_m: FloatArray
    max_xy_m: FloatArray
    tilt_deg: float
    # The camera pose to configure, adjusted so that raw depth shows the table level and in place.
    # Otherwise perception would level it by rotating about the camera, which shifts every object.
    optical_to_base: Transform

    @property
    def corners_m(self) -> FloatArray:
        xs, ys = zip(self.min_xy_m, self.max_xy_m, strict=True)
        return np.array([(x, y, self.z_m) for x in xs for y in ys])


def find_table(frame: Frame, solution: Solution, expected: TableParameters) -> Table:
    """Find the level surface that fills most of the expected area, or raise `EdgeVlaError`."""
    height, width = frame.depth_m.shape
    stride = max(1, width // _SUBSAMPLED_WIDTH_PX)
    rows, columns = np.mgrid[0:height:stride, 0:width:stride]
    points_camera_m = frame.intrinsics.backproject(
        np.dstack([columns, rows]), frame.depth_m[rows, columns]
    )
    pose = solution.optical_to_base
    points_base_m = transform_points(pose, points_camera_m / solution.depth_scale)
    min_xy_m, max_xy_m = np.transpose([expected.x_range_m, expected.y_range_m])
    xy_m = points_base_m[..., :2]
    in_area = ((xy_m > min_xy_m) & (xy_m < max_xy_m)).all(axis=2)
    in_range = (np.abs(xy_m) < _MAX_RANGE_M).all(axis=2)

    surfaces = []
    for plane in find_planes(frame):
        normal_base = pose[:3, :3] @ plane.up
        on_plane = (
            np.abs(points_camera_m @ plane.up / plane.camera_height_m + 1) < _PLANE_TOLERANCE_RATIO
        )
        # Morphological opening removes the thin line where the plane intersects a wall.
        regions, count = ndimage.label(ndimage.binary_opening(on_plane & in_range, iterations=2))
        if count and normal_base[2] > np.cos(np.radians(_MAX_TILT_DEG)):
            # Score by pixels in the expected area. The 0.01 lets size decide among regions outside.
            scores = ndimage.sum(in_area + 0.01, regions, range(1, count + 1))
            surfaces.append(
                (float(scores.max()), regions == scores.argmax() + 1, plane, normal_base)
            )
    if not surfaces:
        raise EdgeVlaError(
            ErrorCode.NO_TABLE,
            "The depth image shows no surface that is level with the robot's base. Clear the "
            "table, and point the camera at it.",
        )
    _, table_mask, plane, normal_base = max(surfaces, key=lambda each: each[0])

    center_camera_m = points_camera_m[table_mask].mean(axis=0)
    # Slide the centre along its camera ray onto the fitted plane, which removes depth noise.
    center_camera_m *= -plane.camera_height_m / (center_camera_m @ plane.up)
    center_base_m = transform_points(pose, center_camera_m / solution.depth_scale)
    tilt_rad = float(np.arccos(min(normal_base[2], 1.0)))
    # The cross product has the length sin(tilt). Dividing by sinc makes that the tilt itself.
    levelling = Rotation.from_rotvec(np.cross(normal_base, (0, 0, 1)) / np.sinc(tilt_rad / np.pi))
    rotation = levelling.as_matrix() @ pose[:3, :3]
    return Table(
        z_m=float(center_base_m[2]),
        min_xy_m=points_base_m[table_mask][:, :2].min(axis=0),
        max_xy_m=points_base_m[table_mask][:, :2].max(axis=0),
        tilt_deg=float(np.degrees(tilt_rad)),
        optical_to_base=make_transform(rotation, center_base_m - rotation @ center_camera_m),
    )
