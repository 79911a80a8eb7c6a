"""The fixed dimensions of the simulated work cell: its table and its camera.

Lengths are in metres in the robot's base frame. The table top is at z = 0.
"""

import math
from enum import Enum

import numpy as np

from edge_vla_common.geometry.transforms import Transform, transform_from_rpy
from edge_vla_common.types.camera import Camera, Intrinsics

TABLE_AREA_M = (-0.28, -0.65, 1.12, 0.65)
"""The table top, as minimum x and y, then maximum x and y."""

WORK_AREA_M = (0.28, -0.38, 0.72, 0.38)
"""The part of the table that the camera sees and the arm reaches, in the same order."""

ROBOT_BASE_RADIUS_M = 0.1

CAMERA_POSITION_M = (0.5, 0.0, 1.0)
CAMERA_FIELD_OF_VIEW_RAD = 0.9
CAMERA_SIZE_PX = (640, 480)
CAMERA_FRAME = "camera_optical_frame"

LOOKING_DOWN = transform_from_rpy(CAMERA_POSITION_M, (math.pi, 0.0, math.pi / 2))
"""The nominal pose of the camera's optical frame. Image-right is +y and image-down is +x."""


class View(str, Enum):
    """Where the camera is mounted. It is 1 m from the middle of the work area in either place.

    The oblique camera faces the robot from across the table, and looks down at 45 degrees. So left
    and right in its image are as in the overhead one, and the arm at home hides nothing.
    """

    OVERHEAD = "overhead"
    OBLIQUE = "oblique"

    @property
    def position_m(self) -> tuple[float, float, float]:
        return CAMERA_POSITION_M if self is View.OVERHEAD else (1.207, 0.0, 0.707)

    @property
    def rpy_deg(self) -> tuple[float, float, float]:
        return 180.0 if self is View.OVERHEAD else -135.0, 0.0, 90.0

    @property
    def optical_to_base(self) -> Transform:
        """The nominal pose of the camera's optical frame, which the stack is configured with."""
        return transform_from_rpy(self.position_m, np.radians(self.rpy_deg))


def camera_at(optical_to_base: Transform, size_px: tuple[int, int] = CAMERA_SIZE_PX) -> Camera:
    """The pinhole model of the simulated camera at a given pose."""
    width, height = size_px
    focal = width / 2 / math.tan(CAMERA_FIELD_OF_VIEW_RAD / 2)
    return Camera(Intrinsics(width, height, focal, focal, width / 2, height / 2), optical_to_base)
