"""Solves a calibration from its samples, estimates its errors, and decides whether to trust it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, invert, transform_points
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.parameters import TableParameters
from edge_vla_tools.calibration.solver import HandEyeProblem, Sample, Solution
from edge_vla_tools.calibration.table import Table, find_table

_MIN_SAMPLES = 8
# A sample is an outlier if its error exceeds both this multiple of the median and this floor.
_OUTLIER_FACTOR, _OUTLIER_FLOOR_M = 3.0, 0.0015
# A calibration that exceeds any of the following limits is refused.
_MAX_OUTLIER_SHARE = 0.2
_MAX_HELD_OUT_M = 0.003  # The RMS error in leave-one-out cross-validation.
_MAX_UNCERTAINTY_M = 0.005
_MIN_TURN_RAD, _MIN_SPREAD_M = 0.12, 0.03  # How much the tool poses must vary.
_MAX_DEPTH_ERROR = 0.04  # The relative error of the depth image's scale.
_MAX_TILT_DEG = 2.0


@dataclass(frozen=True, eq=False)
class Calibration:
    """A solved calibration. Error arrays have a row per sample, from `HandEyeProblem.errors`.

    Attributes:
        solution: The fit to the samples that are ``used``.
        table: The table, with the camera pose to configure.
        samples: All samples, outliers included.
        used: For each sample, False if it is an outlier.
        fitted_errors: Each sample's errors against ``solution``.
        held_out_errors: Each sample's errors against a solution fitted without that sample.
        uncertainty_m: Two jackknife standard errors of position, at the table's worst corner.
    """

    solution: Solution
    table: Table
    samples: Sequence[Sample]
    used: NDArray[np.bool_]
    fitted_errors: FloatArray
    held_out_errors: FloatArray
    uncertainty_m: float

    def rms(self, errors: FloatArray) -> tuple[float, float]:
        """The RMS reprojection error over the samples used, in pixels and in metres."""
        pixels, metres = np.sqrt((errors[self.used, :2] ** 2).mean(axis=0))
        return float(pixels), float(metres)

    def faults(self) -> Iterator[str]:
        """Yield the reasons not to use this calibration, the likeliest root cause first."""
        held_out_m, outliers = self.rms(self.held_out_errors)[1], int((~self.used).sum())
        if held_out_m > _MAX_HELD_OUT_M or outliers > _MAX_OUTLIER_SHARE * len(self.used):
            yield (
                f"The poses disagree: {outliers} of {len(self.used)} are outliers, and the others "
                f"miss by {held_out_m * 1000:.1f} mm (the limits are {_MAX_OUTLIER_SHARE:.0%} and "
                f"{_MAX_HELD_OUT_M * 1000:g} mm). Check that neither the marker nor the camera can "
                "shift, and that camera_info and the robot's URDF are right."
            )
        tools = np.array([each.tool_to_base for each in self.samples])[self.used]
        offsets = (tools - tools.mean(axis=0)) / np.sqrt(len(tools))
        # The marker's offset from the tool is observable only if the tool rotates about two axes.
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


def assess(samples: Sequence[Sample], frame: Frame, expected: TableParameters) -> Calibration:
    """Solve, and find the table in ``frame``. Raise `EdgeVlaError` if samples are too few."""
    if len(samples) < _MIN_SAMPLES:
        raise EdgeVlaError(
            ErrorCode.NO_CAMERA_POSE,
            f"The marker was usable at only {len(samples)} poses, and {_MIN_SAMPLES} are "
            "needed. Check that it is fixed firmly to the gripper, well lit, and where the arm "
            "does not hide it.",
        )

    def problem_of(chosen: NDArray[np.bool_]) -> HandEyeProblem:
        return HandEyeProblem(list(compress(samples, chosen)), frame.intrinsics)

    everything = HandEyeProblem(samples, frame.intrinsics)
    solution = everything.solve()
    errors_m = everything.errors(solution)[:, 1]
    used = errors_m <= max(_OUTLIER_FACTOR * float(np.median(errors_m)), _OUTLIER_FLOOR_M)
    solution = problem_of(used).refine(solution)
    table = find_table(frame, solution, expected)

    fitted = everything.errors(solution)
    held_out, corners_m = fitted.copy(), []
    corners_seen_m = transform_points(invert(solution.optical_to_base), table.corners_m)
    for index in np.flatnonzero(used):
        without = problem_of(used & (np.arange(len(used)) != index)).refine(solution)
        held_out[index] = everything.errors(without)[index]
        rescaled_m = corners_seen_m * solution.depth_scale / without.depth_scale
        corners_m.append(transform_points(without.optical_to_base, rescaled_m))
    variances = (len(corners_m) - 1) * np.var(corners_m, axis=0).sum(axis=1)
    uncertainty_m = 2 * float(np.sqrt(variances.max()))
    return Calibration(solution, table, samples, used, fitted, held_out, uncertainty_m)
