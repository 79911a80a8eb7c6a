"""All that can differ between two trials in one running simulator."""

import math
from typing import Annotated

from pydantic import Field

from edge_vla_common.files import StrictModel
from edge_vla_common.geometry import Transform, transform_from_rpy
from edge_vla_sim.cell import LOOKING_DOWN
from edge_vla_sim.scene import SimScene

_Scale = Annotated[float, Field(gt=0, le=10)]


class CameraMount(StrictModel):
    """How far the camera is from its nominal pose.

    The shift is in the base frame. Positive pitch turns the view towards the robot, roll turns it
    about the base's x, and yaw about the base's z.
    """

    shift_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    roll_deg: float = 0.0
    pitch_deg: float = 0.0
    yaw_deg: float = 0.0

    @property
    def optical_to_base(self) -> Transform:
        angles = [math.radians(each) for each in (self.roll_deg, self.pitch_deg, self.yaw_deg)]
        pose = transform_from_rpy(LOOKING_DOWN[:3, 3] + self.shift_m, angles)
        pose[:3, :3] = pose[:3, :3] @ LOOKING_DOWN[:3, :3]
        return pose


class Lighting(StrictModel):
    """The brightness of all lights against normal, and where the one that casts shadows stands."""

    intensity: _Scale = 1.0
    azimuth_deg: float = -35.0
    elevation_deg: float = Field(default=62.0, gt=0, le=90)


class GripperScales(StrictModel):
    """Factors on the values in the robot profile."""

    friction: _Scale = 1.0
    stiffness: _Scale = 1.0
    damping: _Scale = 1.0


class WorldSetup(StrictModel):
    """A scene and the conditions in which it is seen and handled."""

    scene: SimScene
    camera: CameraMount = CameraMount()
    lighting: Lighting = Lighting()
    gripper: GripperScales = GripperScales()
    depth_noise_seed: int | None = Field(default=None, ge=0)
    """With a seed, depth has noise and holes like a Kinect's."""
