"""`ToolPose`: the form of a tool pose in skills' arguments and outputs, and in taught places."""

import warnings

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from edge_vla_agent.skills.spec import Arguments
from edge_vla_agent.skills.things import Vector, rounded
from edge_vla_common.geometry.transforms import Transform, transform_from_rpy


class ToolPose(Arguments):
    """Where the fingertips are, in the base frame."""

    position_m: Vector = Field(description="x, y and z. The table top is near z = 0.")
    rpy_deg: Vector = Field(
        default=(180.0, 0.0, 0.0),
        description="Roll, pitch and yaw about fixed axes. [180, 0, yaw] points straight down.",
    )

    @classmethod
    def of(cls, tool_to_base: Transform) -> "ToolPose":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # SciPy warns of gimbal lock, but the pose is valid.
            rpy_deg = Rotation.from_matrix(np.array(tool_to_base[:3, :3])).as_euler("xyz", True)
        return cls(position_m=rounded(tool_to_base[:3, 3]), rpy_deg=rounded(rpy_deg, 2))

    @property
    def tool_to_base(self) -> Transform:
        return transform_from_rpy(self.position_m, np.radians(self.rpy_deg))
