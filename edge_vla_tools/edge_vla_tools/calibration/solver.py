"""The camera's pose and the marker's mounting, by robust least squares on the marker's corners.

The arm's own travel sets the scale, so the print's size and the depth's scale are solved for too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from edge_vla_common.geometry.transforms import FloatArray, Transform, invert, make_transform
from edge_vla_common.types.camera import Intrinsics
from edge_vla_tools.calibration.marker import CORNERS_M, Detection

# What each kind of error is expected to be. The scales' only keep a fit to few poses in bounds.
_CORNER_PX = 0.5
_DEPTH_M = 0.001
_PRINT_SCALE = 0.3
_DEPTH_SCALE = 0.02
_STARTS = 3


@dataclass(frozen=True, eq=False)
class Sighting:
    """The marker as it was seen with the tool at a known pose."""

    tool_to_base: Transform
    marker: Detection


@dataclass(frozen=True, eq=False)
class Solution:
    """``print_scale`` (along x and y) and ``depth_scale`` are 1 for a true print and true depth."""

    optical_to_base: Transform
    marker_to_tool: Transform
    print_scale: FloatArray
    depth_scale: float


class Evidence:
    """Sightings by one camera, as arrays."""

    def __init__(self, sightings: Sequence[Sighting], intrinsics: Intrinsics) -> None:
        self._intrinsics = intrinsics
        self._tools = np.array([each.tool_to_base for each in sightings])
        self._guesses = np.array([each.marker.marker_to_optical for each in sightings])
        self._corners_px = np.array([each.marker.corners_px for each in sightings])
        self._depths_m = np.array([each.marker.depth_m for each in sightings])

    def solve(self) -> Solution:
        """From no guess at all, so the camera may look from any side."""
        starts = [self._start(turn) for turn in Rotation.create_group("I").as_matrix()]
        best = sorted(starts, key=self._cost)[:_STARTS]
        return min((self.refine(start) for start in best), key=self._cost)

    def refine(self, start: Solution) -> Solution:
        def stepped(step: FloatArray) -> Solution:
            turns = Rotation.from_rotvec(step[:6].reshape(2, 3)).as_matrix()
            return Solution(
                start.optical_to_base @ make_transform(turns[0], step[6:9]),
                start.marker_to_tool @ make_transform(turns[1], step[9:12]),
                start.print_scale + step[12:14],
                start.depth_scale + float(step[14]),
            )

        def residuals(step: FloatArray) -> FloatArray:
            return self._residuals(stepped(step))

        fit = least_squares(residuals, np.zeros(15), loss="soft_l1", ftol=1e-6, max_nfev=60)
        return stepped(fit.x)

    def errors(self, solution: Solution) -> FloatArray:
        """A row per sighting: the corners' RMS in pixels and in metres, and the depth's error."""
        misses_px, distances_m = self._predict(solution)
        rms_px = np.sqrt(np.nanmean((misses_px**2).sum(axis=2), axis=1))
        rms_m = rms_px * np.abs(distances_m) / self._intrinsics.fx
        return np.column_stack([rms_px, rms_m, self._depths_m / solution.depth_scale - distances_m])

    def _predict(self, solution: Solution) -> tuple[FloatArray, FloatArray]:
        """How far each corner is from where it was seen, and the depth of the marker's middle."""
        poses = invert(solution.optical_to_base) @ self._tools @ solution.marker_to_tool
        corners_m = CORNERS_M * (*solution.print_scale, 1)
        points_m = corners_m @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]
        points_m[..., 2] = np.maximum(points_m[..., 2], 0.01)
        return self._intrinsics.project(points_m) - self._corners_px, poses[:, 2, 3]

    def _residuals(self, solution: Solution) -> FloatArray:
        misses_px, distances_m = self._predict(solution)
        parts = (
            misses_px.ravel() / _CORNER_PX,
            (self._depths_m / solution.depth_scale - distances_m) / _DEPTH_M,
            (solution.print_scale - 1) / _PRINT_SCALE,
            [(solution.depth_scale - 1) / _DEPTH_SCALE],
        )
        return np.asarray(np.nan_to_num(np.concatenate(parts)))

    def _cost(self, solution: Solution) -> float:
        return float(np.sqrt(1 + self._residuals(solution) ** 2).sum())

    def _start(self, camera_rotation: FloatArray) -> Solution:
        """Given the camera's rotation, both translations follow linearly."""
        ratios = self._depths_m / self._guesses[:, 2, 3]
        scale = float(np.nanmedian(ratios)) if np.isfinite(ratios).any() else 1.0
        tool_rotations = self._tools[:, :3, :3]
        identities = np.broadcast_to(np.eye(3), tool_rotations.shape)
        matrix = np.concatenate([identities, -tool_rotations], axis=2).reshape(-1, 6)
        gaps_m = self._tools[:, :3, 3] - scale * self._guesses[:, :3, 3] @ camera_rotation.T
        shifts_m = np.linalg.lstsq(matrix, gaps_m.ravel(), rcond=0.02)[0]
        mounts = tool_rotations.transpose(0, 2, 1) @ camera_rotation @ self._guesses[:, :3, :3]
        return Solution(
            make_transform(camera_rotation, shifts_m[:3]),
            make_transform(Rotation.from_matrix(mounts).mean().as_matrix(), shifts_m[3:]),
            np.full(2, scale),
            1.0,
        )
