"""The table's plane, found in depth, and the camera pose that follows from it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform, make_transform
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.parameters import CameraPoseParameters

_SAMPLES = 4000
_TRIALS = 120
_MAX_PLANES = 4
_MIN_SHARE = 0.05
_TOLERANCE = 0.006  # Of a point's distance, since depth noise grows with it.
_FLOOR_DROP_M = 0.25


@dataclass(frozen=True, eq=False)
class Plane:
    """A plane in the optical frame. ``share`` is of the picture, with its middle counting most."""

    up: FloatArray
    camera_height_m: float
    share: float


def find_planes(frame: Frame) -> list[Plane]:
    """The large planes in view, or raise ``NO_DEPTH`` or ``NO_TABLE``."""
    height, width = frame.depth_m.shape
    stride = max(1, round((height * width / _SAMPLES) ** 0.5))
    rows, columns = np.mgrid[stride // 2 : height : stride, stride // 2 : width : stride]
    depths = frame.depth_m[rows, columns]
    known = np.isfinite(depths)
    if known.mean() < _MIN_SHARE:
        raise EdgeVlaError(
            ErrorCode.NO_DEPTH,
            f"Only {known.mean():.0%} of the pixels have a depth. Check that the sensor is "
            "uncovered and that the table is within its range.",
        )
    pixels = np.column_stack([columns[known], rows[known]])
    points = frame.intrinsics.backproject(pixels, depths[known])
    weights = np.exp(-4 * ((pixels / (width, height) - 0.5) ** 2).sum(axis=1))
    weights /= weights.sum()
    random = np.random.default_rng(0)
    planes: list[Plane] = []
    while len(planes) < _MAX_PLANES and weights.sum() > _MIN_SHARE and len(points) > 30:
        coefficients = _fit(points, random)
        inside = np.abs(points @ coefficients - 1) < 2 * _TOLERANCE
        if weights[inside].sum() < _MIN_SHARE:
            break
        distance_m = 1 / float(np.linalg.norm(coefficients))
        planes.append(Plane(-coefficients * distance_m, distance_m, float(weights[inside].sum())))
        points, weights = points[~inside], weights[~inside]
    if not planes:
        raise EdgeVlaError(
            ErrorCode.NO_TABLE,
            "The depth image shows no table. Point the camera at it, and clear a part of it.",
        )
    return planes


def _fit(points: FloatArray, random: np.random.Generator) -> FloatArray:
    """The ``c`` for which ``c . p = 1`` holds for the most points."""
    triples = points[random.integers(len(points), size=(_TRIALS, 3))]
    guesses = np.linalg.pinv(triples).sum(axis=2)
    misses = np.abs(points[::3] @ guesses.T - 1)
    best = guesses[np.minimum(misses, _TOLERANCE).sum(axis=0).argmin()]
    # Inverse depth is linear over a plane. The band narrows to the noise, which leaves cards out.
    rays, inverse_depths = points / points[:, 2:], 1 / points[:, 2]
    band = _TOLERANCE
    for _ in range(5):
        errors = np.abs(points @ best - 1)
        inside = errors <= band
        if inside.sum() < 10:
            break
        best = np.linalg.lstsq(rays[inside], inverse_depths[inside], rcond=None)[0]
        spread = float(np.median(np.abs(points[inside] @ best - 1)))
        band = min(max(3.5 * spread, 1e-4), 2 * _TOLERANCE)
    return np.asarray(best)


def _likeliest_table(planes: list[Plane]) -> Plane:
    # To a camera that looks down, a wall ahead faces the bottom of the picture.
    best = max(planes, key=lambda plane: plane.share * (0.15 if plane.up[1] > 0.35 else 1))
    above = [
        plane
        for plane in planes
        if plane.up @ best.up > 0.97
        and plane.camera_height_m < best.camera_height_m - _FLOOR_DROP_M
        and plane.share > 0.12
    ]
    return max(above, key=lambda plane: plane.share, default=best)


def pose_over_table(planes: list[Plane]) -> Transform:
    """The camera's pose in a frame on the table below it: image-right is +y, image-down is +x."""
    table = _likeliest_table(planes)
    y_axis = np.array([1.0, 0.0, 0.0]) - table.up * table.up[0]
    y_axis /= np.linalg.norm(y_axis)
    rotation = np.array([np.cross(y_axis, table.up), y_axis, table.up])
    return make_transform(rotation, (0.0, 0.0, table.camera_height_m))


def correct_pose(
    planes: list[Plane], optical_to_base: Transform, table_z_m: float, limits: CameraPoseParameters
) -> tuple[Transform, tuple[str, ...]]:
    """The pose with the tilt and height that the table shows, and warnings; or ``CAMERA_DRIFT``."""
    rotation, position = optical_to_base[:3, :3], optical_to_base[:3, 3]

    def drift(plane: Plane) -> tuple[float, float]:
        tilt_deg = float(np.degrees(np.arccos(np.clip(rotation[2] @ plane.up, -1, 1))))
        return tilt_deg, abs(plane.camera_height_m - float(position[2] - table_z_m))

    def within(plane: Plane, tilt_deg: float, height_m: float) -> bool:
        return drift(plane)[0] <= tilt_deg and drift(plane)[1] <= height_m

    possible = [p for p in planes if within(p, limits.max_tilt_deg, limits.max_height_error_m)]
    # A tray may fill more of the picture than the table does, but it is not at the table's height.
    table = max(
        possible,
        key=lambda plane: plane.share / (0.005 + drift(plane)[1]),
        default=_likeliest_table(planes),
    )
    tilt_deg, height_m = drift(table)
    found = (
        f"The table shows the camera {tilt_deg:.0f} degrees and {height_m * 100:.0f} cm in height "
        "from its configured pose"
    )
    if not possible:
        remedy = "Calibrate the camera's pose and the table's height."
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
    turn = Rotation.from_rotvec(
        axis / max(float(np.linalg.norm(axis)), 1e-12) * np.radians(tilt_deg)
    )
    corrected = make_transform(
        turn.as_matrix() @ rotation, (*position[:2], table_z_m + table.camera_height_m)
    )
    if within(table, limits.warn_tilt_deg, limits.warn_height_error_m):
        return corrected, ()
    return corrected, (
        f"{found}. That is corrected, but a shift sideways cannot be: calibrate it.",
    )
