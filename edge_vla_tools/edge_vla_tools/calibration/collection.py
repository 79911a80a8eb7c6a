"""Collects calibration samples, by moving the marker through poses in front of the camera."""

import contextlib
import itertools
from collections.abc import Callable
from typing import Protocol

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import Transform
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.parameters import TableParameters
from edge_vla_tools.calibration import poses
from edge_vla_tools.calibration.marker import Detection, find_marker
from edge_vla_tools.calibration.solver import HandEyeProblem, Sample, Solution
from edge_vla_tools.calibration.table import find_table

_FIRST_SAMPLES = 5  # Enough for a first solution, which then guides the choice of poses.
_TRIES_PER_POSE = 3
_FRAMES_PER_POSE = 8
_MAX_STILL_SHIFT_PX = 0.4  # A smaller shift between two frames counts as no motion.
_MAX_MEDIAN_ERROR_M = 0.01  # Do not choose poses from a solution with a larger error.


class Cell(Protocol):
    """An arm and a camera. Any call may raise `EdgeVlaError`, which ends the calibration."""

    def move_to(self, tool_to_base: Transform) -> bool:
        """Move the tool, and wait until it is still. Return False if the pose is unreachable."""

    def go_home(self) -> None:
        """Take the arm out of the camera's view."""

    def tool_to_base(self) -> Transform:
        """The tool's present pose, by forward kinematics."""

    def capture_frame(self) -> Frame:
        """A frame taken after this call."""


class SampleCollector:
    """Runs the motions of one calibration. ``table`` is the table's configured position."""

    def __init__(self, cell: Cell, table: TableParameters, report: Callable[[str], None]) -> None:
        self._cell, self._table, self._report = cell, table, report
        self._frame = cell.capture_frame()
        self._missed_poses: list[Transform] = []
        self._reached_count = 0
        self._samples: list[Sample] = []

    def run(self, count: int) -> tuple[list[Sample], Frame]:
        """Collect up to ``count`` samples and go home. Return them, and a frame of the table."""
        self._find_marker()
        if len(self._samples) >= _FIRST_SAMPLES:
            self._sample_across_image(count)
        self._report("Going home.")
        self._cell.go_home()
        if not self._samples:
            raise self._explain_failure()
        return self._samples, self._cell.capture_frame()

    def _find_marker(self) -> None:
        """Get the first samples. The present pose is tried first, so a user can jog the arm."""
        for pose in itertools.chain([None], poses.search_poses(self._table)):
            if not (self._take_sample() if pose is None else self._visit(pose)):
                continue
            self._missed_poses.clear()
            for nudged_pose in poses.nudged_poses(self._samples[-1].tool_to_base, self._table.z_m):
                if self._visit(nudged_pose) and len(self._samples) >= _FIRST_SAMPLES:
                    return

    def _sample_across_image(self, count: int) -> None:
        solution, solved_count = None, 0
        for _ in range(_TRIES_PER_POSE * count):
            if len(self._samples) >= count:
                return
            if solution is None or solved_count < len(self._samples):
                solution, solved_count = self._solve(solution), len(self._samples)
            if solution is None:
                return
            sampled_poses = [each.tool_to_base for each in self._samples]
            pose = poses.next_pose(
                solution, self._frame.intrinsics, self._table, sampled_poses, self._missed_poses
            )
            if pose is None:
                return
            self._visit(pose)

    def _solve(self, earlier: Solution | None) -> Solution | None:
        """Update the solution. Return None if the samples disagree too much to plan poses with."""
        problem = HandEyeProblem(self._samples, self._frame.intrinsics)
        solution = problem.refine(earlier) if earlier else problem.solve()
        if np.median(problem.errors(solution)[:, 1]) > _MAX_MEDIAN_ERROR_M:
            return None
        if earlier is None:
            # Raise the poses if the table is higher than configured. The search for the table
            # may fail here, because the arm can hide it.
            with contextlib.suppress(EdgeVlaError):
                z_m = find_table(self._frame, solution, self._table).z_m
                self._table = self._table.model_copy(update={"z_m": max(z_m, self._table.z_m)})
        return solution

    def _visit(self, pose: Transform) -> bool:
        reached = self._cell.move_to(pose)
        self._reached_count += reached
        seen = reached and self._take_sample()
        if not seen:
            self._missed_poses.append(pose)
        outcome = f"marker seen ({len(self._samples)})" if seen else "marker not seen"
        x, y, z = pose[:3, 3]
        self._report(f"Tool at {x:5.2f} {y:5.2f} {z:5.2f} m: {outcome if reached else 'skipped'}")
        return seen

    def _take_sample(self) -> bool:
        """Add a sample once the marker is still in two frames. The arm sways, and cameras lag."""
        previous: Detection | None = None
        for index in range(_FRAMES_PER_POSE):
            self._frame = self._cell.capture_frame()
            marker = find_marker(self._frame)
            if index and not marker and not previous:
                break  # The marker is missing from two successive frames.
            if marker and previous and _shift_px(marker, previous) < _MAX_STILL_SHIFT_PX:
                self._samples.append(Sample(self._cell.tool_to_base(), marker))
                return True
            previous = marker
        return False

    def _explain_failure(self) -> EdgeVlaError:
        if not self._reached_count:
            return EdgeVlaError(
                ErrorCode.OUT_OF_REACH,
                "The arm could reach no pose over the table. Set perception's table.x_range_m, "
                "table.y_range_m and table.z_m to roughly where the table is, and check control's "
                "workspace and cell.",
            )
        return EdgeVlaError(
            ErrorCode.NOT_FOUND,
            f"The camera saw the marker at none of {self._reached_count} poses. Fix it to the "
            "gripper facing the camera, and take any other copy out of view. If it is far from the "
            "camera, print it larger. Or jog the arm until the camera sees it, and start there.",
        )


def _shift_px(one: Detection, other: Detection) -> float:
    return float(np.linalg.norm(np.nanmean(one.corners_px - other.corners_px, axis=0)))
