"""Rigid transforms as 4 x 4 matrices, in metres and radians.

A transform names both frames: ``camera_to_base`` takes points in the camera's frame to the base
frame, so it is also the camera's pose in the base frame. Quaternions are x, y, z, w.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

FloatArray: TypeAlias = NDArray[np.float64]
Transform: TypeAlias = NDArray[np.float64]
Pixel: TypeAlias = tuple[int, int]
"""x (rightwards) and y (downwards) from the image's top left corner."""


def make_transform(rotation: ArrayLike, translation_m: ArrayLike) -> Transform:
    """Build a transform from a 3 x 3 rotation matrix and a translation."""
    transform = np.eye(4)
    transform[:3, :3] = rotation
    transform[:3, 3] = translation_m
    return transform


def transform_from_rpy(translation_m: ArrayLike, rpy_rad: ArrayLike) -> Transform:
    """Build a transform from roll, pitch and yaw about fixed axes, as URDF gives them."""
    return make_transform(Rotation.from_euler("xyz", rpy_rad).as_matrix(), translation_m)


def transform_from_quaternion(translation_m: ArrayLike, quaternion: ArrayLike) -> Transform:
    return make_transform(Rotation.from_quat(quaternion).as_matrix(), translation_m)


def yaw_rotation(yaw_rad: float) -> FloatArray:
    """The 3 x 3 matrix of a rotation about z."""
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def quaternion_of(transform: Transform) -> FloatArray:
    return np.asarray(Rotation.from_matrix(np.array(transform[:3, :3])).as_quat())


def yaw_of(transform: Transform) -> float:
    """The heading of the x axis of a transform or a rotation matrix, seen from above."""
    return float(np.arctan2(transform[1, 0], transform[0, 0]))


def invert(transform: Transform) -> Transform:
    rotation = transform[:3, :3].T
    return make_transform(rotation, -rotation @ transform[:3, 3])


def transform_points(transform: Transform, points_m: ArrayLike) -> FloatArray:
    """Apply a transform to points of shape (..., 3)."""
    return np.asarray(np.asarray(points_m) @ transform[:3, :3].T + transform[:3, 3])
