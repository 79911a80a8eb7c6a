"""A policy's action chunks, and the state that the control node returns while executing them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.motion import ArmState, MotionPrimitive, MotionRequest

MAX_CHUNK_ROWS = 1000
MAX_CHUNK_S = 30.0


@dataclass(frozen=True, eq=False, kw_only=True)
class FollowRequest(MotionRequest):
    """The goal of the ``Follow`` action. The policy's name and prompt are only recorded."""

    policy: str
    prompt: str
    primitive: MotionPrimitive = MotionPrimitive.FOLLOW


@dataclass(frozen=True, eq=False, kw_only=True)
class Chunk:
    """A policy's next actions. See ``Chunk.msg``. ``positions_rad`` is (rows, joints)."""

    observed_s: float
    origin_rad: FloatArray
    period_s: float
    positions_rad: FloatArray
    grips: NDArray[np.bool_]
    joint_names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class FollowState:
    """The robot's state while it follows a policy. See the response of ``Steer.srv``."""

    left_s: float
    stamp_s: float
    joint_names: tuple[str, ...]
    joints_rad: FloatArray
    max_opening_m: float
    arm: ArmState
