"""Solves hand-eye calibration by robust least squares on the reprojection of the marker's corners.

The unknowns are the camera's pose and the marker's pose on the tool. The arm's motion fixes the
metric scale, so the scales of the printed marker and of the depth image are estimated too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from edge_vla_common.geometry.transforms import FloatArray, Transform, invert, make_transform
from edge_vla_common.types.camera import Intrinsics
from edge_vla_tools.calibration.marker import CORNERS_M, Detection

# The standard deviations that weight the residuals. The last two are priors around 1.
_CORNER_SIGMA_PX = 0.5
_DEPTH_SIGMA_M = 0.001
_PRINT_SCALE_SIGMA = 0.3
_DEPTH_SCALE_SIGMA = 0.02
_REFINED_GUESSES = 3  # How many of the best initial guesses are refined.


@dataclass(frozen=True, eq=False)
class Sample:
    """One detection of the marker, and the tool pose at that moment."""

    tool_to_base: Transform
    marker: Detection


@dataclass(frozen=True, eq=False)
class Solution:
    """The estimated poses of the camera and the marker, and the estimated scale errors."""

    optical_to_base: Transform  # The pose of the camera's optical frame.
    marker_to_tool: Transform
    print_scale: FloatArray  # The printed size over the nominal size, along the marker's x and y.
    depth_scale: float  # Measured depth over true depth.


class HandEyeProblem:
    """The least-squares problem for a set of samples from one camera."""

    def __init__(self, samples: Sequence[Sample], intrinsics: Intrinsics) -> None:
        self._intrinsics = intrinsics
        self._tool_poses = np.array([each.tool_to_base for each in samples])
        self._marker_poses = np.array([each.marker.marker_to_optical for each in samples])
        self._corners_px = np.array([each.marker.corners_px for each in samples])
        self._depths_m = np.array([each.marker.depth_m for each in samples])

    def solve(self) -> Solution:
        """Solve with no initial guess, by starting from 60 evenly spread camera rotations."""
        starts = [
            self._initial_guess(rotation) for rotation in Rotation.create_group("I").as_matrix()
        ]
        best = sorted(starts, key=self._cost)[:_REFINED_GUESSES]
        return min((self.refine(start) for start in best), key=self._cost)

    def refine(self, start: Solution) -> Solution:
        def apply_step(step: FloatArray) -> Solution:
            """``step`` holds two rotation vectors, two translations and three scale changes."""
            rotations = Rotation.from_rotvec(step[:6].reshape(2, 3)).as_matrix()
            return Solution(
                start.optical_to_base @ make_transform(rotations[0], step[6:9]),
                start.marker_to_tool @ make_transform(rotations[1], step[9:12]),
                start.print_scale + step[12:14],
                start.depth_scale + float(step[14]),
            )

        def residuals(step: FloatArray) -> FloatArray:
            return self._residuals(apply_step(step))

        fit = least_squares(residuals, np.zeros(15), loss="soft_l1", ftol=1e-6, max_nfev=60)
        return apply_step(fit.x)

    def errors(self, solution: Solution) -> FloatArray:
        """For each sample: RMS reprojection error in pixels and in metres, and depth error in m."""
        errors_px, distances_m = self._predict(solution)
        rms_px = np.sqrt(np.nanmean((errors_px**2).sum(axis=2), axis=1))
        rms_m = rms_px * np.abs(distances_m) / self._intrinsics.fx
        return np.column_stack([rms_px, rms_m, self._depths_m / solution.depth_scale - distances_m])

    def _predict(self, solution: Solution) -> tuple[FloatArray, FloatArray]:
        """Each corner's reprojection error in pixels, and the marker's predicted depth in m."""
        poses = invert(solution.optical_to_base) @ self._tool_poses @ solution.marker_to_tool
        corners_m = CORNERS_M * (*solution.print_scale, 1)
        points_m = corners_m @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]
        points_m[..., 2] = np.maximum(points_m[..., 2], 0.01)
        return self._intrinsics.project(points_m) - self._corners_px, poses[:, 2, 3]

    def _residuals(self, solution: Solution) -> FloatArray:
        errors_px, distances_m = self._predict(solution)
        parts = (
            errors_px.ravel() / _CORNER_SIGMA_PX,
            (self._depths_m / solution.depth_scale - distances_m) / _DEPTH_SIGMA_M,
            (solution.print_scale - 1) / _PRINT_SCALE_SIGMA,
            [(solution.depth_scale - 1) / _DEPTH_SCALE_SIGMA],
        )
        return np.asarray(np.nan_to_num(np.concatenate(parts)))

    def _cost(self, solution: Solution) -> float:
        return float(np.sqrt(1 + self._residuals(solution) ** 2).sum())

    def _initial_guess(self, camera_rotation: FloatArray) -> Solution:
        """For a given camera rotation, solve both translations by linear least squares."""
        depth_ratios = self._depths_m / self._marker_poses[:, 2, 3]
        scale = float(np.nanmedian(depth_ratios)) if np.isfinite(depth_ratios).any() else 1.0
        tool_rotations = self._tool_poses[:, :3, :3]
        identities = np.broadcast_to(np.eye(3), tool_rotations.shape)
        matrix = np.concatenate([identities, -tool_rotations], axis=2).reshape(-1, 6)
        right_side_m = (
            self._tool_poses[:, :3, 3] - scale * self._marker_poses[:, :3, 3] @ camera_rotation.T
        )
        translations_m = np.linalg.lstsq(matrix, right_side_m.ravel(), rcond=0.02)[0]
        marker_rotations = (
            tool_rotations.transpose(0, 2, 1) @ camera_rotation @ self._marker_poses[:, :3, :3]
        )
        return Solution(
            make_transform(camera_rotation, translations_m[:3]),
            make_transform(
                Rotation.from_matrix(marker_rotations).mean().as_matrix(), translations_m[3:]
            ),
            np.full(2, scale),
            1.0,
        )
