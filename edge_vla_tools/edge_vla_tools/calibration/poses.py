"""Chooses the tool poses of a calibration, as 4 x 4 transforms in the base frame.

There are three phases: search for the marker, vary the pose slightly to get a first solution, and
then spread the samples over the image.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from edge_vla_common.geometry.transforms import FloatArray, Transform, make_transform
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_perception.parameters import TableParameters
from edge_vla_tools.calibration.marker import SIDE_M
from edge_vla_tools.calibration.solver import Solution

CLEARANCE_M = 0.18
"""At every pose, the fingertips are at least this far above the table."""

_MARKER_CLEARANCE_M = 0.14  # The marker's least height above the table.
_SEARCH_HEIGHT_M = 0.22  # The tool's height above the table during the search.
_HEIGHT_SPAN_M = 0.2  # The range of heights above CLEARANCE_M that samples cover.
_BASE_RADIUS_M = 0.33  # The tool's minimum distance from the robot's base axis.
_CAMERA_GAP_M = 0.35  # The minimum distance of the tool and the wrist from the camera.
_NEARBY_M = 0.2  # The longest step from a known pose, and roughly the distance from tool to wrist.
_MAX_TILT_RAD = np.radians(65)  # The tool's greatest tilt from vertical.
_SEARCH_TILT_RAD = np.radians(50)
_MAX_VIEW_ANGLE_RAD = np.radians(50)  # The marker's greatest angle to the camera's line of sight.
_MAX_ROTATION_RAD = np.radians(40)  # The greatest rotation from a known pose.
_NUDGE_M, _NUDGE_RAD = 0.04, 0.25
_METRES_PER_RADIAN = 0.25  # The weight of rotation in the distance between two poses.
_CANDIDATES = 3000
_TOOL_DOWN = np.diag([1.0, -1.0, -1.0])  # The tool's rotation when it points straight down.


def search_poses(table: TableParameters) -> Iterator[Transform]:
    """Yield poses that face each side of the gripper in each direction, the likeliest first."""
    ranges_m = np.array([table.x_range_m, table.y_range_m])
    steps_m = np.minimum(np.ptp(ranges_m, axis=1) / 4, _NEARBY_M)
    center_m, *outer_points_m = (
        _away_from_base(ranges_m.mean(axis=1) + steps_m * direction)
        for direction in ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0))
    )
    outward_yaw_rad = float(np.arctan2(center_m[1], center_m[0]))
    # The yaw sweeps back and forth, so that the wrist does not wind up its cables.
    yaws_rad = itertools.cycle(np.radians([0, 90, 180, 270, 270, 180, 90, 0]))

    def yaw_sweep(
        xy_m: FloatArray, tilt_rad: float = 0.0, tilt_heading_rad: float = 0.0
    ) -> Iterator[Transform]:
        axis = np.array(
            [
                np.sin(outward_yaw_rad + tilt_heading_rad),
                -np.cos(outward_yaw_rad + tilt_heading_rad),
                0,
            ]
        )
        for yaw_rad in itertools.islice(yaws_rad, 4):
            rotation = Rotation.from_rotvec(tilt_rad * axis) * Rotation.from_euler(
                "z", outward_yaw_rad + yaw_rad
            )
            yield make_transform(
                rotation.as_matrix() @ _TOOL_DOWN, (*xy_m, table.z_m + _SEARCH_HEIGHT_M)
            )

    yield from yaw_sweep(center_m)
    yield from yaw_sweep(center_m, _SEARCH_TILT_RAD)
    for xy_m in outer_points_m:
        yield from yaw_sweep(xy_m)
    for tilt_heading_rad in (np.pi / 2, -np.pi / 2):
        yield from yaw_sweep(center_m, _SEARCH_TILT_RAD, tilt_heading_rad)
    for xy_m in outer_points_m:
        yield from yaw_sweep(xy_m, _SEARCH_TILT_RAD)


def nudged_poses(tool_to_base: Transform, table_z_m: float) -> Iterator[Transform]:
    """Yield small rotations and shifts of a pose, which should keep the marker in view."""
    axes = np.eye(3)
    for offset, sign, index in itertools.product((1, 2), (1, -1), range(3)):
        position_m = tool_to_base[:3, 3] + sign * _NUDGE_M * axes[(index + offset) % 3]
        position_m[2] = max(position_m[2], table_z_m + CLEARANCE_M)
        rotation = Rotation.from_rotvec(sign * _NUDGE_RAD * axes[index]).as_matrix()
        yield make_transform(rotation @ tool_to_base[:3, :3], position_m)


def next_pose(
    solution: Solution,
    intrinsics: Intrinsics,
    table: TableParameters,
    seen: Sequence[Transform],
    missed: Sequence[Transform],
) -> Transform | None:
    """The random pose that should show the marker and differs most from the samples, or None.

    The arm's reach and occlusions are unknown here. So candidates lie near the poses at which the
    marker was ``seen``, and are penalised for being near those at which it was ``missed``.
    """
    random = np.random.default_rng(len(seen) + len(missed))
    poses = np.array(seen)[random.integers(len(seen), size=_CANDIDATES)]
    axes = random.normal(size=(_CANDIDATES, 3))
    axes *= _MAX_ROTATION_RAD / np.linalg.norm(axes, axis=1, keepdims=True)
    rotations = Rotation.from_rotvec(axes * random.uniform(0.3, 1, (_CANDIDATES, 1)))
    poses[:, :3, :3] = rotations.as_matrix() @ poses[:, :3, :3]
    poses[:, :2, 3] += random.uniform(-_NEARBY_M, _NEARBY_M, (_CANDIDATES, 2))
    poses[:, 2, 3] = table.z_m + CLEARANCE_M + random.uniform(0, _HEIGHT_SPAN_M, _CANDIDATES)
    poses = poses[
        _is_safe(poses, solution, table, seen[0]) & _shows_marker(poses, solution, intrinsics)
    ]
    if not len(poses):
        return None
    novelty = _distances_m(poses, seen)
    if missed:
        novelty = np.minimum(novelty, _distances_m(poses, missed) - novelty)
    return np.asarray(poses[novelty.argmax()])


def _away_from_base(position_m: FloatArray) -> FloatArray:
    heading = np.arctan2(position_m[1], position_m[0])
    radius_m = max(float(np.linalg.norm(position_m)), _BASE_RADIUS_M)
    return np.array([radius_m * np.cos(heading), radius_m * np.sin(heading)])


def _is_safe(
    poses: FloatArray, solution: Solution, table: TableParameters, first_pose: Transform
) -> NDArray[np.bool_]:
    positions_m, markers_m = poses[:, :3, 3], (poses @ solution.marker_to_tool)[:, :3, 3]
    low_m, high_m = np.transpose([table.x_range_m, table.y_range_m])
    over_table = ((positions_m[:, :2] > low_m) & (positions_m[:, :2] < high_m)).all(axis=1)
    near_first = np.linalg.norm(positions_m[:, :2] - first_pose[:2, 3], axis=1) < _NEARBY_M
    wrists_m = positions_m - _NEARBY_M * poses[:, :3, 2]
    gaps_m = np.linalg.norm(
        np.array([positions_m, wrists_m]) - solution.optical_to_base[:3, 3], axis=2
    )
    # If the first pose is near or beyond the tilt limit, allow slightly more tilt than it has.
    min_tilt_cosine = min(np.cos(_MAX_TILT_RAD), -first_pose[2, 2] - 0.2)
    return np.asarray(
        (over_table | near_first)
        & (np.linalg.norm(positions_m[:, :2], axis=1) > _BASE_RADIUS_M)
        & (markers_m[:, 2] > table.z_m + _MARKER_CLEARANCE_M)
        & (gaps_m.min(axis=0) > _CAMERA_GAP_M)
        & (-poses[:, 2, 2] > min_tilt_cosine)
    )


def _shows_marker(
    poses: FloatArray, solution: Solution, intrinsics: Intrinsics
) -> NDArray[np.bool_]:
    markers, camera = poses @ solution.marker_to_tool, solution.optical_to_base
    to_camera_m = camera[:3, 3] - markers[:, :3, 3]
    depths_m = -to_camera_m @ camera[:3, 2]
    view_cosines = (to_camera_m * markers[:, :3, 2]).sum(axis=1) / np.linalg.norm(
        to_camera_m, axis=1
    )
    pixels = Camera(intrinsics, camera).project(markers[:, :3, 3])
    border_distance_px = np.minimum(pixels, (intrinsics.width, intrinsics.height) - pixels).min(
        axis=1
    )
    min_margin_m = 0.8 * SIDE_M * solution.print_scale.max()
    return np.asarray(
        (depths_m > 0)
        & (view_cosines > np.cos(_MAX_VIEW_ANGLE_RAD))
        & (border_distance_px * depths_m / intrinsics.fx > min_margin_m)
    )


def _distances_m(poses: FloatArray, others: Sequence[Transform]) -> FloatArray:
    """The distance from each pose to the nearest of the others, counting rotation too."""
    weights = np.array([_METRES_PER_RADIAN / np.sqrt(2)] * 3 + [1.0])
    gaps = (poses[:, None, :3] - np.array(others)[:, :3]) * weights
    return np.asarray(np.sqrt((gaps**2).sum(axis=(2, 3))).min(axis=1))
