"""Formats a calibration as a table of errors and a summary."""

from collections.abc import Iterable

import numpy as np

from edge_vla_tools.calibration.assessment import Calibration
from edge_vla_tools.calibration.parameter_file import rpy_deg_of


def describe(calibration: Calibration) -> str:
    solution, table = calibration.solution, calibration.table
    lines = [
        "              tool (m)           fitted       held out    depth",
        "pose      x      y      z      px     mm     px     mm       mm",
    ]
    for index, sample in enumerate(calibration.samples):
        fitted_px, fitted_m, _ = calibration.fitted_errors[index]
        held_px, held_m, depth_m = calibration.held_out_errors[index]
        lines.append(
            f"{index + 1:4d}{_row(sample.tool_to_base[:3, 3], '7.3f')} "
            + _row((fitted_px, fitted_m * 1000, held_px, held_m * 1000), "7.2f")
            + (f"{depth_m * 1000:9.1f}" if np.isfinite(depth_m) else "     none")
            + ("" if calibration.used[index] else "  outlier, not used")
        )
    fitted_px, fitted_m = calibration.rms(calibration.fitted_errors)
    held_px, held_m = calibration.rms(calibration.held_out_errors)
    camera, (low_x, low_y), (high_x, high_y) = table.optical_to_base, table.low_m, table.high_m
    lines += [
        f"{' RMS':26}{_row((fitted_px, fitted_m * 1000, held_px, held_m * 1000), '7.2f')}",
        "",
        f"Camera  at{_row(camera[:3, 3], ' .4f', ' ')} m, roll, pitch and yaw"
        f"{_row(rpy_deg_of(camera), ' .2f', ' ')} degrees",
        f"Table   z {table.z_m:.4f} m, x {low_x:.2f} to {high_x:.2f} m, y {low_y:.2f} to "
        f"{high_y:.2f} m, {table.tilt_deg:.2f} degrees from level",
        f"Marker  at{_row(solution.marker_to_tool[:3, 3], ' .3f', ' ')} m from the tool point, "
        f"printed at {solution.print_scale.mean():.0%}",
        f"Depth   reads {solution.depth_scale:.1%} of the true distance",
        f"Places on the table are uncertain by {calibration.uncertainty_m * 1000:.1f} mm.",
    ]
    return "\n".join(lines)


def _row(values: Iterable[float], style: str, before: str = "") -> str:
    return "".join(before + format(value, style) for value in values)
