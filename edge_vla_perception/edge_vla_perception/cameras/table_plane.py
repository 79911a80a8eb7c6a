"""Finds the table plane in a depth image by RANSAC, and derives the camera's pose from it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform, make_transform
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.parameters import CameraPoseParameters

_SAMPLES = 4000  # How many pixels are sampled, on a regular grid.
_RANSAC_TRIALS = 120
_MAX_PLANES = 4
_MIN_COVERAGE = 0.05
_INLIER_TOLERANCE_RATIO = 0.006  # A fraction of a point's distance, since noise grows with it.
_HEIGHT_NOISE_M = 0.003  # A smaller rise of the table is ignored: the fingertip gap covers it.
_WRONG_UNIT_RATIO = 1.5
_MIN_TABLE_HEIGHT_M = 0.25  # A table is at least this far above the floor.


@dataclass(frozen=True, eq=False)
class Plane:
    """A plane in the camera's optical frame.

    Attributes:
        up: Its unit normal, on the camera's side.
        camera_height_m: The camera's distance from it.
        coverage: The fraction of the image that it fills, weighted towards the image's centre.
    """

    up: FloatArray
    camera_height_m: float
    coverage: float


def find_planes(frame: Frame) -> list[Plane]:
    """Return the large planes in view, or raise ``NO_DEPTH`` or ``NO_TABLE``."""
    height, width = frame.depth_m.shape
    stride = max(1, round((height * width / _SAMPLES) ** 0.5))
    rows, columns = np.mgrid[stride // 2 : height : stride, stride // 2 : width : stride]
    depths = frame.depth_m[rows, columns]
    known = np.isfinite(depths)
    if known.mean() < _MIN_COVERAGE:
        raise EdgeVlaError(
            ErrorCode.NO_DEPTH,
            f"Only {known.mean():.0%} of the pixels have a depth. Check that the sensor is "
            "uncovered and that the table is within its range.",
        )
    pixels = np.column_stack([columns[known], rows[known]])
    points = frame.intrinsics.backproject(pixels, depths[known])
    # The camera is aimed at the table, so pixels near the image's centre count for more.
    weights = np.exp(-4 * ((pixels / (width, height) - 0.5) ** 2).sum(axis=1))
    weights /= weights.sum()
    random = np.random.default_rng(0)
    planes: list[Plane] = []
    while len(planes) < _MAX_PLANES and weights.sum() > _MIN_COVERAGE and len(points) > 30:
        coefficients = _fit_plane(points, random)
        inliers = np.abs(points @ coefficients - 1) < 2 * _INLIER_TOLERANCE_RATIO
        if weights[inliers].sum() < _MIN_COVERAGE:
            break
        distance_m = 1 / float(np.linalg.norm(coefficients))
        planes.append(Plane(-coefficients * distance_m, distance_m, float(weights[inliers].sum())))
        points, weights = points[~inliers], weights[~inliers]
    if not planes:
        raise EdgeVlaError(
            ErrorCode.NO_TABLE,
            "The depth image shows no table. Point the camera at it, and clear a part of it.",
        )
    return planes


def _fit_plane(points: FloatArray, random: np.random.Generator) -> FloatArray:
    """Fit the plane ``c . p = 1`` that has the most inliers, and return ``c``."""
    triples = points[random.integers(len(points), size=(_RANSAC_TRIALS, 3))]
    candidates = np.linalg.pinv(triples).sum(axis=2)
    errors = np.abs(points[::3] @ candidates.T - 1)
    best = candidates[np.minimum(errors, _INLIER_TOLERANCE_RATIO).sum(axis=0).argmin()]
    # Refit in inverse depth, which is linear on a plane. The band of inliers narrows to the noise
    # level, so that cards on the table do not bias the fit.
    rays, inverse_depths = points / points[:, 2:], 1 / points[:, 2]
    band = _INLIER_TOLERANCE_RATIO
    for _ in range(5):
        errors = np.abs(points @ best - 1)
        inliers = errors <= band
        if inliers.sum() < 10:
            break
        best = np.linalg.lstsq(rays[inliers], inverse_depths[inliers], rcond=None)[0]
        spread = float(np.median(np.abs(points[inliers] @ best - 1)))
        band = min(max(3.5 * spread, 1e-4), 2 * _INLIER_TOLERANCE_RATIO)
    return np.asarray(best)


def _likeliest_table(planes: list[Plane]) -> Plane:
    """The largest plane other than a wall. If that is the floor, a plane well above it."""
    # Penalise walls: for a camera that looks down, a wall's normal points down the image.
    best = max(planes, key=lambda plane: plane.coverage * (0.15 if plane.up[1] > 0.35 else 1))
    higher_planes = [
        plane
        for plane in planes
        if plane.up @ best.up > 0.97
        and plane.camera_height_m < best.camera_height_m - _MIN_TABLE_HEIGHT_M
        and plane.coverage > 0.12
    ]
    return max(higher_planes, key=lambda plane: plane.coverage, default=best)


def pose_over_table(planes: list[Plane]) -> Transform:
    """The camera's pose over an origin on the table, with +y right and +x down in the image."""
    table = _likeliest_table(planes)
    y_axis = np.array([1.0, 0.0, 0.0]) - table.up * table.up[0]
    y_axis /= np.linalg.norm(y_axis)
    rotation = np.array([np.cross(y_axis, table.up), y_axis, table.up])
    return make_transform(rotation, (0.0, 0.0, table.camera_height_m))


def correct_pose(
    planes: list[Plane], optical_to_base: Transform, table_z_m: float, limits: CameraPoseParameters
) -> tuple[Transform, float, tuple[str, ...]]:
    """Correct a configured camera pose's roll, pitch and height to fit the table plane.

    If the table is nearer than configured, either the table is higher or the camera is lower.
    Assume a higher table, since wrongly assuming a lower camera drives the gripper into the table.

    Returns:
        The corrected pose, the table's height, and a warning if the correction was large.

    Raises:
        EdgeVlaError: ``CAMERA_DRIFT`` if the correction would exceed the limits.
    """
    rotation, position = optical_to_base[:3, :3], optical_to_base[:3, 3]

    def tilt_and_height_error(plane: Plane) -> tuple[float, float]:
        tilt_deg = float(np.degrees(np.arccos(np.clip(rotation[2] @ plane.up, -1, 1))))
        return tilt_deg, abs(plane.camera_height_m - float(position[2] - table_z_m))

    max_drift = limits.max_tilt_deg, limits.max_height_error_m
    candidate_planes = [
        plane for plane in planes if np.less_equal(tilt_and_height_error(plane), max_drift).all()
    ]
    # Prefer a plane at the configured height, since a tray may fill more of the image.
    table = max(
        candidate_planes,
        key=lambda plane: plane.coverage / (0.005 + tilt_and_height_error(plane)[1]),
        default=_likeliest_table(planes),
    )
    tilt_deg, height_m = tilt_and_height_error(table)
    found = (
        f"Measured from the table plane, the camera is {tilt_deg:.0f} degrees and "
        f"{height_m * 100:.0f} cm in height from its configured pose"
    )
    if not candidate_planes:
        remedy = "Calibrate the camera's pose and the table's height."
        ratio = table.camera_height_m / max(float(position[2] - table_z_m), 1e-3)
        if not 1 / _WRONG_UNIT_RATIO < ratio < _WRONG_UNIT_RATIO:
            remedy += (
                f" The table reads {ratio:.2g} times as far away as it should be, so check the "
                "depth's unit, camera.depth_scale_m, too."
            )
        if tilt_deg > 45:
            remedy = (
                "Give the pose of its optical frame (x right, y down, z forward), not of its body "
                "frame, or calibrate it."
            )
        raise EdgeVlaError(
            ErrorCode.CAMERA_DRIFT,
            f"{found}; the limits are {limits.max_tilt_deg:g} degrees and "
            f"{limits.max_height_error_m * 100:g} cm. {remedy}",
        )
    axis = np.cross(rotation @ table.up, (0.0, 0.0, 1.0))
    axis /= max(float(np.linalg.norm(axis)), 1e-12)
    level_rotation = Rotation.from_rotvec(axis * np.radians(tilt_deg)).as_matrix() @ rotation
    correction = "That is corrected, but a sideways shift would not be."
    if (measured_z_m := float(position[2]) - table.camera_height_m) > table_z_m + _HEIGHT_NOISE_M:
        table_z_m = round(measured_z_m, 3)
        correction = f"The table is taken to be at z = {table_z_m:g} m, higher than configured."
    corrected = make_transform(level_rotation, (*position[:2], table_z_m + table.camera_height_m))
    if tilt_deg <= limits.warn_tilt_deg and height_m <= limits.warn_height_error_m:
        return corrected, table_z_m, ()
    return corrected, table_z_m, (f"{found}. {correction} Calibrate the camera.",)
