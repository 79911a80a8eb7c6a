"""Moving the marker about in front of the camera, and collecting what the camera sees."""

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
from edge_vla_tools.calibration.solver import Evidence, Sighting, Solution
from edge_vla_tools.calibration.table import find_table

_FIRST_SIGHTINGS = 5
_TRIES_PER_POSE = 3
_FRAMES_PER_POSE = 8
_STILL_PX = 0.4
_TRUSTED_M = 0.01


class Cell(Protocol):
    """An arm and a camera. Any call may raise `EdgeVlaError`, which ends the calibration."""

    def move_to(self, tool_to_base: Transform) -> bool:
        """Return with the arm standing, and tell whether it could go there."""

    def go_home(self) -> None:
        """Take the arm out of the camera's view."""

    def tool_to_base(self) -> Transform:
        """Where the joints put the tool now."""

    def look(self) -> Frame:
        """A frame taken after this call."""


class Survey:
    """One calibration's motions. ``table`` is where the parameters expect the table to be."""

    def __init__(self, cell: Cell, table: TableParameters, tell: Callable[[str], None]) -> None:
        self._cell, self._table, self._tell = cell, table, tell
        self._frame = cell.look()
        self._missed: list[Transform] = []
        self._reached = 0
        self._sightings: list[Sighting] = []

    def run(self, count: int) -> tuple[list[Sighting], Frame]:
        """Try for this many sightings, and go home. Also gives a frame of the bare table."""
        self._find_marker()
        if len(self._sightings) >= _FIRST_SIGHTINGS:
            self._spread_out(count)
        self._tell("Going home.")
        self._cell.go_home()
        if not self._sightings:
            raise self._explain_failure()
        return self._sightings, self._cell.look()

    def _find_marker(self) -> None:
        """Starting where the arm stands, which is the user's way to help."""
        for pose in itertools.chain([None], poses.search_poses(self._table)):
            if not (self._sight() if pose is None else self._visit(pose)):
                continue
            self._missed.clear()
            for nudged in poses.nudged_poses(self._sightings[-1].tool_to_base, self._table.z_m):
                if self._visit(nudged) and len(self._sightings) >= _FIRST_SIGHTINGS:
                    return

    def _spread_out(self, count: int) -> None:
        solution, solved_for = None, 0
        for _ in range(_TRIES_PER_POSE * count):
            if len(self._sightings) >= count:
                return
            if solution is None or solved_for < len(self._sightings):
                solution, solved_for = self._solve(solution), len(self._sightings)
            if solution is None:
                return
            seen = [each.tool_to_base for each in self._sightings]
            pose = poses.next_pose(
                solution, self._frame.intrinsics, self._table, seen, self._missed
            )
            if pose is None:
                return
            self._visit(pose)

    def _solve(self, earlier: Solution | None) -> Solution | None:
        """None if the sightings disagree, since no motion should rest on them then."""
        evidence = Evidence(self._sightings, self._frame.intrinsics)
        solution = evidence.refine(earlier) if earlier else evidence.solve()
        if np.median(evidence.errors(solution)[:, 1]) > _TRUSTED_M:
            return None
        if earlier is None:
            # The arm may hide the table now. It is looked for again at the end.
            with contextlib.suppress(EdgeVlaError):
                z_m = find_table(self._frame, solution, self._table).z_m
                self._table = self._table.model_copy(update={"z_m": max(z_m, self._table.z_m)})
        return solution

    def _visit(self, pose: Transform) -> bool:
        reached = self._cell.move_to(pose)
        self._reached += reached
        seen = reached and self._sight()
        if not seen:
            self._missed.append(pose)
        outcome = f"marker seen ({len(self._sightings)})" if seen else "marker not seen"
        x, y, z = pose[:3, 3]
        self._tell(f"Tool at {x:5.2f} {y:5.2f} {z:5.2f} m: {outcome if reached else 'skipped'}")
        return seen

    def _sight(self) -> bool:
        """Two frames in a row must agree: the arm may sway, and a camera may lag."""
        before: Detection | None = None
        for index in range(_FRAMES_PER_POSE):
            self._frame = self._cell.look()
            marker = find_marker(self._frame)
            if index and not marker and not before:
                break
            if marker and before and _shift_px(marker, before) < _STILL_PX:
                self._sightings.append(Sighting(self._cell.tool_to_base(), marker))
                return True
            before = marker
        return False

    def _explain_failure(self) -> EdgeVlaError:
        if not self._reached:
            return EdgeVlaError(
                ErrorCode.OUT_OF_REACH,
                "The arm could reach no pose over the table. Set perception's table.x_range_m, "
                "table.y_range_m and table.z_m to roughly where the table is, and check control's "
                "workspace and cell.",
            )
        return EdgeVlaError(
            ErrorCode.NOT_FOUND,
            f"The camera saw the marker at none of {self._reached} poses. Fix it to the gripper "
            "facing the camera, and take any other copy out of view. If it is far from the "
            "camera, print it larger. Or jog the arm until the camera sees it, and start there.",
        )


def _shift_px(one: Detection, other: Detection) -> float:
    return float(np.linalg.norm(np.nanmean(one.corners_px - other.corners_px, axis=0)))
