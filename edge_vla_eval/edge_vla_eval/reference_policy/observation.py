"""Validates the observations that the reference policy receives.

Their keys are those of the agent's policy mapping ``reference``.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.plan import check_instruction
from edge_vla_description.profile import RobotProfile
from edge_vla_perception.cameras.frame import Frame, make_frame
from edge_vla_perception.cameras.lens import Lens

KEYS = ("image", "depth", "intrinsics", "camera_pose", "joints", "gripper", "prompt")
OPEN, CLOSED = 0.0, 1.0
"""The ends of the gripper's range, in observations and in actions."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Observation:
    """One request to the policy. ``opening_m`` is the gap between the fingers."""

    frame: Frame
    optical_to_base: Transform
    joints_rad: FloatArray
    opening_m: float
    prompt: str


def read_observation(message: Mapping[str, Any], robot: RobotProfile) -> Observation:
    """Raise an `InputError` that names the key if a value is missing or has the wrong shape."""
    if missing := [key for key in KEYS if key not in message]:
        raise InputError(f"The observation lacks {', '.join(missing)}. Send {', '.join(KEYS)}.")
    if not isinstance(prompt := message["prompt"], str):
        raise InputError("'prompt' must be text.")
    check_instruction(prompt)
    image, depth = message["image"], message["depth"]
    if not (_is_array(image, 3) and image.dtype == np.uint8 and image.shape[2] == 3):
        raise InputError("'image' must be a uint8 array of rows, columns and R, G, B.")
    if not _is_array(depth, 2):
        raise InputError("'depth' must be an array of rows and columns, in metres.")
    matrix = _finite_array(message, "intrinsics", (3, 3))
    pose = _finite_array(message, "camera_pose", (4, 4))
    if not np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-3):
        raise InputError("'camera_pose' must be a rigid transform, from optical frame to base.")
    height, width = image.shape[:2]
    lens = Lens.from_calibration(width, height, matrix.ravel().tolist(), "", ())
    closed_fraction = float(np.clip(_finite_array(message, "gripper", (1,))[0], OPEN, CLOSED))
    return Observation(
        frame=make_frame(image, depth, lens),
        optical_to_base=pose,
        joints_rad=_finite_array(message, "joints", (len(robot.joints),)),
        opening_m=(1 - closed_fraction) * robot.gripper.max_opening_m,
        prompt=prompt,
    )


def _is_array(value: Any, dimensions: int) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == dimensions and value.dtype.kind in "fiu"


def _finite_array(message: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> FloatArray:
    error_message = f"'{key}' must be {' x '.join(map(str, shape))} finite numbers."
    try:
        values: NDArray[np.float64] = np.array(message[key], np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(error_message) from error
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(error_message)
    return values
