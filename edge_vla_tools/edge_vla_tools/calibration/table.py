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
_ON_PLANE = 0.008  # The inlier tolerance, relative to distance, since depth noise grows with that.
_SAMPLES_ACROSS = 160  # The width, in pixels, to which the depth image is subsampled.
_MAX_RANGE_M = 1.5  # Points further from the base in x or y are ignored.


@dataclass(frozen=True, eq=False)
class Table:
    """The part of the table top that the camera sees, in the base frame."""

    z_m: float  # The height of its centre.
    low_m: FloatArray  # Its least x and y.
    high_m: FloatArray
    tilt_deg: float
    # The camera pose to configure, adjusted so that raw depth shows the table level and in place.
    # Otherwise perception would level it by rotating about the camera, which shifts every object.
    optical_to_base: Transform

    @property
    def corners_m(self) -> FloatArray:
        xs, ys = zip(self.low_m, self.high_m, strict=True)
        return np.array([(x, y, self.z_m) for x in xs for y in ys])


def find_table(frame: Frame, solution: Solution, expected: TableParameters) -> Table:
    """Find the level surface that fills most of the expected area, or raise `EdgeVlaError`."""
    height, width = frame.depth_m.shape
    stride = max(1, width // _SAMPLES_ACROSS)
    rows, columns = np.mgrid[0:height:stride, 0:width:stride]
    seen_m = frame.intrinsics.backproject(np.dstack([columns, rows]), frame.depth_m[rows, columns])
    pose = solution.optical_to_base
    places_m = transform_points(pose, seen_m / solution.depth_scale)
    low_m, high_m = np.transpose([expected.x_range_m, expected.y_range_m])
    in_area = ((places_m[..., :2] > low_m) & (places_m[..., :2] < high_m)).all(axis=2)
    in_range = (np.abs(places_m[..., :2]) < _MAX_RANGE_M).all(axis=2)

    surfaces = []
    for plane in find_planes(frame):
        up = pose[:3, :3] @ plane.up
        on_plane = np.abs(seen_m @ plane.up / plane.camera_height_m + 1) < _ON_PLANE
        # Morphological opening removes the thin line where the plane intersects a wall.
        pieces, count = ndimage.label(ndimage.binary_opening(on_plane & in_range, iterations=2))
        if count and up[2] > np.cos(np.radians(_MAX_TILT_DEG)):
            scores = ndimage.sum(in_area + 0.01, pieces, range(1, count + 1))
            surfaces.append((float(scores.max()), pieces == scores.argmax() + 1, plane, up))
    if not surfaces:
        raise EdgeVlaError(
            ErrorCode.NO_TABLE,
            "The depth image shows no surface that is level with the robot's base. Clear the "
            "table, and point the camera at it.",
        )
    _, top, plane, up = max(surfaces, key=lambda each: each[0])

    middle_seen_m = seen_m[top].mean(axis=0)
    middle_seen_m *= -plane.camera_height_m / (middle_seen_m @ plane.up)
    middle_m = transform_points(pose, middle_seen_m / solution.depth_scale)
    tilt_rad = float(np.arccos(min(up[2], 1.0)))
    levelling = Rotation.from_rotvec(np.cross(up, (0, 0, 1)) / np.sinc(tilt_rad / np.pi))
    rotation = levelling.as_matrix() @ pose[:3, :3]
    return Table(
        z_m=float(middle_m[2]),
        low_m=places_m[top][:, :2].min(axis=0),
        high_m=places_m[top][:, :2].max(axis=0),
        tilt_deg=float(np.degrees(tilt_rad)),
        optical_to_base=make_transform(rotation, middle_m - rotation @ middle_seen_m),
    )
