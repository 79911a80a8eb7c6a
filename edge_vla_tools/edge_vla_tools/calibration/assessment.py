"""From sightings to a calibration, with its errors and the reasons not to trust it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, invert, transform_points
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.parameters import TableParameters
from edge_vla_tools.calibration.solver import Evidence, Sighting, Solution
from edge_vla_tools.calibration.table import Table, find_table

_MIN_SIGHTINGS = 8
_OUTLIER_FACTOR, _OUTLIER_FLOOR_M = 3.0, 0.0015
_MAX_OUTLIER_SHARE = 0.2
_MAX_HELD_OUT_M = 0.003
_MAX_UNCERTAINTY_M = 0.005
_MIN_TURN_RAD, _MIN_SPREAD_M = 0.12, 0.03
_MAX_DEPTH_ERROR = 0.04
_MAX_TILT_DEG = 2.0


@dataclass(frozen=True, eq=False)
class Calibration:
    """Errors have a row per sighting, as `Evidence.errors` gives them.

    Attributes:
        solution: Fitted to the sightings that are ``used``.
        table: With the camera pose to configure.
        sightings: All of them.
        used: False for an outlier.
        fitted_errors: Against ``solution``.
        held_out_errors: Each against a solution that was fitted without it.
        uncertainty_m: Two standard errors, by the jackknife, at the table's worst corner.
    """

    solution: Solution
    table: Table
    sightings: Sequence[Sighting]
    used: NDArray[np.bool_]
    fitted_errors: FloatArray
    held_out_errors: FloatArray
    uncertainty_m: float

    def rms(self, errors: FloatArray) -> tuple[float, float]:
        """Over the sightings used, in pixels and in metres."""
        pixels, metres = np.sqrt((errors[self.used, :2] ** 2).mean(axis=0))
        return float(pixels), float(metres)

    def faults(self) -> Iterator[str]:
        """Why it must not be used, the likeliest root cause first."""
        held_out_m, outliers = self.rms(self.held_out_errors)[1], int((~self.used).sum())
        if held_out_m > _MAX_HELD_OUT_M or outliers > _MAX_OUTLIER_SHARE * len(self.used):
            yield (
                f"The poses disagree: {outliers} of {len(self.used)} are outliers, and the others "
                f"miss by {held_out_m * 1000:.1f} mm (the limits are {_MAX_OUTLIER_SHARE:.0%} and "
                f"{_MAX_HELD_OUT_M * 1000:g} mm). Check that neither the marker nor the camera can "
                "shift, and that camera_info and the robot's URDF are right."
            )
        tools = np.array([each.tool_to_base for each in self.sightings])[self.used]
        offsets = (tools - tools.mean(axis=0)) / np.sqrt(len(tools))
        # A mounting's offset shows only along directions that the turns have moved.
        turn_rad = np.linalg.svd(offsets[:, :3, :3].reshape(-1, 3), compute_uv=False)[-1]
        if turn_rad < _MIN_TURN_RAD or np.linalg.norm(offsets[:, :3, 3]) < _MIN_SPREAD_M:
            yield (
                "The poses at which the marker was seen are too much alike. Fix it where the arm "
                "hides it less, or give the arm more room."
            )
        if self.uncertainty_m > _MAX_UNCERTAINTY_M:
            yield (
                f"Places on the table are uncertain by {self.uncertainty_m * 1000:.1f} mm (the "
                f"limit is {_MAX_UNCERTAINTY_M * 1000:g} mm). Raise --poses, or print the marker "
                "larger."
            )
        if abs(self.solution.depth_scale - 1) > _MAX_DEPTH_ERROR:
            yield (
                f"Depth reads {self.solution.depth_scale:.1%} of the marker's true distance. Check "
                "that camera_info is the colour image's, and calibrate the camera's depth."
            )
        if self.table.tilt_deg > _MAX_TILT_DEG:
            yield (
                f"The table seems {self.table.tilt_deg:.1f} degrees from level with the robot's "
                f"base (the limit is {_MAX_TILT_DEG:g}). Level it, or calibrate the camera's depth."
            )


def assess(sightings: Sequence[Sighting], frame: Frame, expected: TableParameters) -> Calibration:
    """Solve, and find the table in ``frame``. Raises `EdgeVlaError` if there is too little."""
    if len(sightings) < _MIN_SIGHTINGS:
        raise EdgeVlaError(
            ErrorCode.NO_CAMERA_POSE,
            f"The marker was usable at only {len(sightings)} poses, and {_MIN_SIGHTINGS} are "
            "needed. Check that it is fixed firmly to the gripper, well lit, and where the arm "
            "does not hide it.",
        )

    def evidence_of(chosen: NDArray[np.bool_]) -> Evidence:
        return Evidence(list(compress(sightings, chosen)), frame.intrinsics)

    everything = Evidence(sightings, frame.intrinsics)
    solution = everything.solve()
    misses_m = everything.errors(solution)[:, 1]
    used = misses_m <= max(_OUTLIER_FACTOR * float(np.median(misses_m)), _OUTLIER_FLOOR_M)
    solution = evidence_of(used).refine(solution)
    table = find_table(frame, solution, expected)

    fitted = everything.errors(solution)
    held_out, corners_m = fitted.copy(), []
    corners_seen_m = transform_points(invert(solution.optical_to_base), table.corners_m)
    for index in np.flatnonzero(used):
        without = evidence_of(used & (np.arange(len(used)) != index)).refine(solution)
        held_out[index] = everything.errors(without)[index]
        rescaled_m = corners_seen_m * solution.depth_scale / without.depth_scale
        corners_m.append(transform_points(without.optical_to_base, rescaled_m))
    variances = (len(corners_m) - 1) * np.var(corners_m, axis=0).sum(axis=1)
    uncertainty_m = 2 * float(np.sqrt(variances.max()))
    return Calibration(solution, table, sightings, used, fitted, held_out, uncertainty_m)
