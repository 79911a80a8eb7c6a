"""The pinhole model of an undistorted image. The optical frame has x right, y down, z forward."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edge_vla_common.geometry.transforms import FloatArray, Transform, invert, transform_points


@dataclass(frozen=True)
class Intrinsics:
    """Image size, focal lengths and principal point, in pixels."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @property
    def matrix(self) -> FloatArray:
        """The 3 x 3 camera matrix, K."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    def backproject(self, pixels: ArrayLike, depth_m: ArrayLike) -> FloatArray:
        """Points (..., 3) in the optical frame, from pixels (..., 2) and their depths along z."""
        xy = (np.asarray(pixels) - (self.cx, self.cy)) / (self.fx, self.fy)
        rays = np.concatenate([xy, np.ones_like(xy[..., :1])], axis=-1)
        return np.asarray(rays * np.asarray(depth_m)[..., None])

    def project(self, points_m: ArrayLike) -> FloatArray:
        """Pixels (..., 2) of points (..., 3) in the optical frame."""
        points = np.asarray(points_m, dtype=np.float64)
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera at a known pose in the base frame."""

    intrinsics: Intrinsics
    optical_to_base: Transform

    def project(self, points_m: ArrayLike) -> FloatArray:
        """Pixels (..., 2) of points (..., 3) in the base frame."""
        return self.intrinsics.project(transform_points(invert(self.optical_to_base), points_m))

    def backproject(self, pixels: ArrayLike, depth_m: ArrayLike) -> FloatArray:
        """Points (..., 3) in the base frame, from pixels (..., 2) and their depths."""
        return transform_points(self.optical_to_base, self.intrinsics.backproject(pixels, depth_m))

    @property
    def rightward(self) -> FloatArray:
        """The image's rightward direction, as a unit vector in the base frame's xy plane."""
        direction = self.optical_to_base[:2, 0]
        return np.asarray(direction / np.linalg.norm(direction))
