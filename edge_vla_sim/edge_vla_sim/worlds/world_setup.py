"""All that can differ between two trials in one running simulator."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from edge_vla_common.config.files import StrictModel
from edge_vla_sim.worlds.scene import CameraMount, SimScene

__all__ = ["CameraMount", "GripperScales", "Lighting", "WorldSetup"]

_Scale = Annotated[float, Field(gt=0, le=10)]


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

    @model_validator(mode="before")
    @classmethod
    def _default_to_the_scenes_camera(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("scene"), SimScene):
            return {"camera": data["scene"].camera, **data}
        return data
