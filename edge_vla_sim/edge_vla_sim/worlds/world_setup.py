"""The scene and conditions of one trial: everything that can change without restarting Gazebo."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from edge_vla_common.config.files import StrictModel
from edge_vla_sim.worlds.scene import CameraMount, SimScene

_Scale = Annotated[float, Field(gt=0, le=10)]


class Lighting(StrictModel):
    """A factor on the brightness of all lights, and the direction of the one that casts shadows."""

    intensity: _Scale = 1.0
    azimuth_deg: float = -35.0
    elevation_deg: float = Field(default=62.0, gt=0, le=90)


class GripperScales(StrictModel):
    """Factors on the simulated gripper's values in the robot profile."""

    friction: _Scale = 1.0
    stiffness: _Scale = 1.0
    damping: _Scale = 1.0


class WorldSetup(StrictModel):
    """A scene, with its camera pose, lighting, gripper physics and depth noise."""

    scene: SimScene
    camera: CameraMount = CameraMount()
    lighting: Lighting = Lighting()
    gripper: GripperScales = GripperScales()
    depth_noise_seed: int | None = Field(default=None, ge=0)
    """If set, depth images get noise and holes like a Kinect's."""

    @model_validator(mode="before")
    @classmethod
    def _default_to_the_scenes_camera(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(scene := data.get("scene"), SimScene):
            seed = 0 if scene.depth_noise else None
            return {"camera": scene.camera, "depth_noise_seed": seed, **data}
        return data
