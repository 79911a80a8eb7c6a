"""Solves a calibration from its samples, and reports its errors and whether to trust it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, invert, transform_points
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.parameters import TableParameters
from edge_vla_tools.calibration.parameter_file import rpy_deg_of
from edge_vla_tools.calibration.solver import HandEyeProblem, Sample, Solution
from edge_vla_tools.calibration.table import Table, find_table

_MIN_SAMPLES = 8
# A sample is an outlier if its error exceeds both this multiple of the median and this distance.
_OUTLIER_FACTOR, _OUTLIER_FLOOR_M = 3.0, 0.0015
# A calibration that exceeds any of the following limits is refused.
_MAX_OUTLIER_RATIO = 0.2
_MAX_HELD_OUT_M = 0.003  # The RMS error in leave-one-out cross-validation.
_MAX_UNCERTAINTY_M = 0.005
_MIN_TURN_RAD, _MIN_SPREAD_M = 0.12, 0.03  # The minimum variation of the tool poses.
_MAX_DEPTH_ERROR = 0.04  # The relative error of the depth image's scale.
_MAX_TILT_DEG = 2.0


@dataclass(frozen=True, eq=False)
class Calibration:
    """A solved calibration. Error arrays have a row per sample, from `HandEyeProblem.errors`."""

    solution: Solution  # Fitted to the samples that are `used`.
    table: Table
    samples: Sequence[Sample]
    used: NDArray[np.bool_]  # For each sample, False if it is an outlier.
    fitted_errors: FloatArray  # Against `solution`.
    held_out_errors: FloatArray  # Against a solution that was fitted without that sample.
    uncertainty_m: float  # Two jackknife standard errors of position, at the table's worst corner.

    def rms(self, errors: FloatArray) -> tuple[float, float]:
        """The RMS reprojection error over the samples used, in pixels and in metres."""
        pixels, metres = np.sqrt((errors[self.used, :2] ** 2).mean(axis=0))
        return float(pixels), float(metres)

    def faults(self) -> Iterator[str]:
        """Yield the reasons not to use this calibration, the likeliest root cause first."""
        held_out_m, outliers = self.rms(self.held_out_errors)[1], int((~self.used).sum())
        if held_out_m > _MAX_HELD_OUT_M or outliers > _MAX_OUTLIER_RATIO * len(self.used):
            yield (
                f"The poses disagree: {outliers} of {len(self.used)} are outliers, and the others "
                f"miss by {held_out_m * 1000:.1f} mm (the limits are {_MAX_OUTLIER_RATIO:.0%} and "
                f"{_MAX_HELD_OUT_M * 1000:g} mm). Check that neither the marker nor the camera can "
                "shift, and that camera_info and the robot's URDF are right."
            )
        tool_poses = np.array([each.tool_to_base for each in self.samples])[self.used]
        offsets = (tool_poses - tool_poses.mean(axis=0)) / np.sqrt(len(tool_poses))
        # The marker's offset from the tool is observable only if the tool rotates about two axes.
        min_rotation_rad = np.linalg.svd(offsets[:, :3, :3].reshape(-1, 3), compute_uv=False)[-1]
        if min_rotation_rad < _MIN_TURN_RAD or np.linalg.norm(offsets[:, :3, 3]) < _MIN_SPREAD_M:
            yield (
                "The poses at which the marker was seen are too much alike. Fix it where the arm "
                "hides it less, or give the arm more room."
            )
        if self.uncertainty_m > _MAX_UNCERTAINTY_M:
            yield (
                f"Positions on the table are uncertain by {self.uncertainty_m * 1000:.1f} mm (the "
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
    """Calibrate the camera and find the table. Raise `EdgeVlaError` if samples are too few."""
    if len(samples) < _MIN_SAMPLES:
        raise EdgeVlaError(
            ErrorCode.NO_CAMERA_POSE,
            f"The marker was usable at only {len(samples)} poses, and {_MIN_SAMPLES} are "
            "needed. Check that it is fixed firmly to the gripper, well lit, and where the arm "
            "does not hide it.",
        )

    def problem_of(sample_mask: NDArray[np.bool_]) -> HandEyeProblem:
        return HandEyeProblem(list(compress(samples, sample_mask)), frame.intrinsics)

    full_problem = HandEyeProblem(samples, frame.intrinsics)
    solution = full_problem.solve()
    errors_m = full_problem.errors(solution)[:, 1]
    used = errors_m <= max(_OUTLIER_FACTOR * float(np.median(errors_m)), _OUTLIER_FLOOR_M)
    solution = problem_of(used).refine(solution)
    table = find_table(frame, solution, expected)

    fitted_errors = full_problem.errors(solution)
    held_out_errors, corner_estimates_m = fitted_errors.copy(), []
    corners_camera_m = transform_points(invert(solution.optical_to_base), table.corners_m)
    # Jackknife: refit without each sample in turn, and see how far the table's corners move.
    for index in np.flatnonzero(used):
        held_out_solution = problem_of(used & (np.arange(len(used)) != index)).refine(solution)
        held_out_errors[index] = full_problem.errors(held_out_solution)[index]
        rescaled_m = corners_camera_m * solution.depth_scale / held_out_solution.depth_scale
        corner_estimates_m.append(transform_points(held_out_solution.optical_to_base, rescaled_m))
    variances = (len(corner_estimates_m) - 1) * np.var(corner_estimates_m, axis=0).sum(axis=1)
    uncertainty_m = 2 * float(np.sqrt(variances.max()))
    return Calibration(
        solution, table, samples, used, fitted_errors, held_out_errors, uncertainty_m
    )


def describe(calibration: Calibration) -> str:
    """A table of each sample's errors, followed by a summary."""
    solution, table = calibration.solution, calibration.table
    lines = [
        "              tool (m)           fitted       held out    depth",
        "pose      x      y      z      px     mm     px     mm       mm",
    ]
    for index, sample in enumerate(calibration.samples):
        fitted_px, fitted_m, _ = calibration.fitted_errors[index]
        held_out_px, held_out_m, depth_error_m = calibration.held_out_errors[index]
        lines.append(
            f"{index + 1:4d}{_format_row(sample.tool_to_base[:3, 3], '7.3f')} "
            + _format_row((fitted_px, fitted_m * 1000, held_out_px, held_out_m * 1000), "7.2f")
            + (f"{depth_error_m * 1000:9.1f}" if np.isfinite(depth_error_m) else "     none")
            + ("" if calibration.used[index] else "  outlier, not used")
        )
    fitted_px, fitted_m = calibration.rms(calibration.fitted_errors)
    held_out_px, held_out_m = calibration.rms(calibration.held_out_errors)
    rms_errors = (fitted_px, fitted_m * 1000, held_out_px, held_out_m * 1000)
    camera, (low_x, low_y), (high_x, high_y) = table.optical_to_base, table.min_xy_m, table.max_xy_m
    lines += [
        f"{' RMS':26}{_format_row(rms_errors, '7.2f')}",
        "",
        f"Camera  at{_format_row(camera[:3, 3], ' .4f', ' ')} m, roll, pitch and yaw"
        f"{_format_row(rpy_deg_of(camera), ' .2f', ' ')} degrees",
        f"Table   z {table.z_m:.4f} m, x {low_x:.2f} to {high_x:.2f} m, y {low_y:.2f} to "
        f"{high_y:.2f} m, {table.tilt_deg:.2f} degrees from level",
        f"Marker  at{_format_row(solution.marker_to_tool[:3, 3], ' .3f', ' ')} m from the tool "
        f"point, printed at {solution.print_scale.mean():.0%}",
        f"Depth   reads {solution.depth_scale:.1%} of the true distance",
        f"Positions on the table are uncertain by {calibration.uncertainty_m * 1000:.1f} mm.",
    ]
    return "\n".join(lines)


def _format_row(values: Iterable[float], format_spec: str, prefix: str = "") -> str:
    return "".join(prefix + format(value, format_spec) for value in values)
