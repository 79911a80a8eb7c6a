"""The steps of ``edge-vla calibrate``: check, ask, move, solve, report and write."""

import threading
from pathlib import Path

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import node_values, read_sections, validate_parameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_perception.cameras.table_plane import find_planes
from edge_vla_perception.parameters import TableParameters
from edge_vla_tools.calibration.assessment import assess, describe
from edge_vla_tools.calibration.collection import SampleCollector
from edge_vla_tools.calibration.marker import find_marker
from edge_vla_tools.calibration.parameter_file import check_writable, write_calibration
from edge_vla_tools.calibration.poses import CLEARANCE_M
from edge_vla_tools.calibration.ros_cell import connect_cell
from edge_vla_tools.output import note, require_yes, show
from edge_vla_tools.signals import handling_stop_signals
from edge_vla_tools.stack import NODE_PARAMETERS


def calibrate(options: StackOptions, out: Path, pose_count: int, *, ask: bool) -> None:
    """Calibrate the running stack's camera. On failure, raise and leave ``out`` unchanged."""
    parameters = validate_parameters(options, NODE_PARAMETERS)
    perception, control = parameters[names.PERCEPTION_NODE], parameters[names.CONTROL_NODE]
    table_z_m = max(perception.table.z_m, control.table_z_m)
    expected_table = perception.table.model_copy(update={"z_m": table_z_m})
    perception_values = node_values(options, names.PERCEPTION_NODE, read_sections(options))
    use_sim_time = bool(perception_values.get("use_sim_time"))
    check_writable(out, options.namespace)

    cancel = CancelToken()

    def cancel_on_signal(*_: object) -> None:
        """Cancel the goal to brake the arm. Raising here would let the motion finish."""
        reason = (ErrorCode.CANCELLED, "Cancelled. Nothing was written.")
        # Cancel from a new thread, because the interrupted thread may hold the token's lock.
        threading.Thread(target=cancel.cancel, args=reason).start()

    with connect_cell(options.namespace, perception.camera, use_sim_time, cancel) as cell:
        # Try the camera and the detectors first, so that any fault shows before the arm moves.
        frame = cell.capture_frame()
        find_planes(frame)
        find_marker(frame)
        cell.check_free()
        note(_motion_warning(expected_table))
        if ask:
            require_yes("Move the arm?", "nothing moved")
        with handling_stop_signals(cancel_on_signal):
            cell.check_free()
            samples, frame = SampleCollector(cell, expected_table, note).run(pose_count)

    calibration = assess(samples, frame, expected_table)
    show(describe(calibration))
    if fault := next(calibration.faults(), None):
        raise EdgeVlaError(ErrorCode.NO_CAMERA_POSE, f"Nothing was written. {fault}")
    write_calibration(out, options.namespace, calibration.table)
    if calibration.table.z_m < control.workspace.min_m[2]:
        note("The table lies below control's workspace. Lower the z of workspace.min_m.")
    show(f"Wrote {out}. Take the marker off, and restart the stack with this file last.")


def _motion_warning(table: TableParameters) -> str:
    (low_x, high_x), (low_y, high_y) = table.x_range_m, table.y_range_m
    return (
        f"The arm will move over x {low_x:g} to {high_x:g} m and y {low_y:g} to {high_y:g} m, and "
        f"around where it stands if the marker is in view.\nIts poses are {CLEARANCE_M:g} m or "
        f"more above the table, which is taken to be no higher than z = {table.z_m:g} m.\n"
        "Clear the table, fix the marker to the gripper, and stand clear. Ctrl-C halts the arm."
    )
