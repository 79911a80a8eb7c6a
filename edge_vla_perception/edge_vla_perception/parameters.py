"""The parameters of the perception node."""

import math
from typing import Literal

from pydantic import Field, field_validator

from edge_vla_common.config.parameters import Parameters
from edge_vla_common.geometry.transforms import Transform, transform_from_rpy
from edge_vla_perception.tracking.numbering import parse_first_ids


class CameraParameters(Parameters):
    """The topics and timing of the RGB-D camera."""

    color_topic: str = Field(
        default="camera/color/image_raw",
        min_length=1,
        description="Colour images: rgb8, bgr8, rgba8, bgra8 or mono8.",
    )
    depth_topic: str = Field(
        default="camera/depth/image_raw",
        min_length=1,
        description="Depth aligned with the colour image: 16UC1 millimetres or 32FC1 metres.",
    )
    depth_scale_m: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="One unit of depth, such as 0.00025. With 0, it follows from the encoding.",
    )
    info_topic: str = Field(
        default="camera/camera_info", min_length=1, description="The colour camera's calibration."
    )
    trigger_topic: str = Field(
        default="camera/trigger",
        description="The Bool topic that requests each frame. Empty for a free-running camera.",
    )
    coarse_depth_topic: str = Field(
        default="camera/coarse_depth/image_raw",
        min_length=1,
        description="Small, undistorted depth images of the same view, to watch the arm's path.",
    )
    coarse_trigger_topic: str = Field(
        default="camera/coarse_depth/trigger",
        min_length=1,
        description="The Bool topic that requests those. With no subscriber, full frames are used.",
    )
    reliability: Literal["reliable", "best_effort"] = Field(
        default="reliable",
        description="Subscription QoS: reliable, or best_effort if the driver offers only that.",
    )
    sync_tolerance_s: float = Field(
        default=0.02, ge=0, le=1, description="Largest gap between colour and depth stamps."
    )
    timeout_s: float = Field(
        default=5.0, gt=0, le=120, description="How long to wait for a free-running camera."
    )
    triggered_timeout_s: float = Field(
        default=25.0, gt=0, le=120, description="How long to wait for a triggered camera."
    )


class CameraPoseParameters(Parameters):
    """The camera's pose, and how far the table plane may disagree with it."""

    source: Literal["parameter", "tf"] = Field(
        default="parameter",
        description="parameter for the pose given here, or tf to look it up at each image's time.",
    )
    position_m: tuple[float, float, float] = Field(
        default=(0.5, 0.0, 1.0), description="Position of the optical frame in the base frame."
    )
    rpy_deg: tuple[float, float, float] = Field(
        default=(180.0, 0.0, 90.0),
        description="Roll, pitch and yaw of the optical frame (x right, y down, z forward).",
    )
    mount: Literal["fixed", "wrist"] = Field(
        default="fixed", description="What carries the camera. Only fixed is supported."
    )
    warn_tilt_deg: float = Field(
        default=2.0,
        gt=0,
        le=45,
        description="Warn if the camera's tilt, measured from the table plane, is off by more.",
    )
    max_tilt_deg: float = Field(
        default=15.0, gt=0, le=45, description="Refuse frames if the camera's tilt is off by more."
    )
    warn_height_error_m: float = Field(
        default=0.01,
        gt=0,
        le=0.3,
        description="Warn if the camera's height above the table is off by more.",
    )
    max_height_error_m: float = Field(
        default=0.06,
        gt=0,
        le=0.3,
        description="Refuse frames if the camera's height is off by more.",
    )

    @field_validator("mount")
    @classmethod
    def _refuse_wrist(cls, mount: str) -> str:
        if mount == "wrist":
            raise ValueError("a camera on the wrist is not supported; fix it above the table")
        return mount

    @property
    def optical_to_base(self) -> Transform:
        return transform_from_rpy(self.position_m, [math.radians(each) for each in self.rpy_deg])


class TableParameters(Parameters):
    """The part of the table in which to look for entities, in the base frame."""

    z_m: float = Field(default=0.0, ge=-3, le=3, description="Height of the table top.")
    x_range_m: tuple[float, float] = Field(
        default=(0.18, 0.85), description="Things outside this range of x are ignored."
    )
    y_range_m: tuple[float, float] = Field(
        default=(-0.5, 0.5), description="Things outside this range of y are ignored."
    )
    max_object_height_m: float = Field(
        default=0.4,
        gt=0,
        le=2,
        description="Anything higher above the table is an occluder, not an entity.",
    )

    @field_validator("x_range_m", "y_range_m")
    @classmethod
    def _check_order(cls, limits: tuple[float, float]) -> tuple[float, float]:
        if limits[0] >= limits[1]:
            raise ValueError("give the lower limit first")
        return limits


class PerceptionParameters(Parameters):
    """Everything that the perception node reads on configure."""

    base_frame: str = Field(
        default="base_link", min_length=1, description="The frame of all poses. Its z is up."
    )
    watch_period_s: float = Field(
        default=2.0,
        ge=0,
        le=3600,
        description="How often to look for changes while the arm is still; 0 for never.",
    )
    first_ids: str = Field(
        default="",
        description="Reserves ids for entities whose tops appear at given positions: id, x, y and "
        'z, as in "7 0.5 0.1 0.04, 9 0.4 0 0". A rehearsal sets it to keep the real scene\'s ids.',
    )
    surfaces: str = Field(
        default="",
        description="The path of a file of surfaces beside the table. Control shares it.",
    )
    segmenter: str = Field(
        default="auto",
        description="The plug-in that finds the things in a frame, from edge_vla.segmenters. "
        "auto is sam where PyTorch and its weights are installed, and else geometric.",
    )
    scene_model: str = Field(
        default="tracker",
        description="The plug-in that fuses frames into a scene, from edge_vla.scene_models.",
    )
    camera: CameraParameters = CameraParameters()
    camera_pose: CameraPoseParameters = CameraPoseParameters()
    table: TableParameters = TableParameters()

    @field_validator("first_ids")
    @classmethod
    def _check_first_ids(cls, text: str) -> str:
        parse_first_ids(text)
        return text
