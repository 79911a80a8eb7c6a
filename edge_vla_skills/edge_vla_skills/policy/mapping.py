"""The mapping file, which says where a checkpoint is served and what its keys and numbers mean."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from edge_vla_common.config.files import StrictModel, read_yaml, validate
from edge_vla_common.errors import ConfigurationError, InputError

FORMAT = 1

_Pixels = Annotated[int, Field(ge=8, le=4096)]


class Source(str, Enum):
    """What an observation's key can hold."""

    IMAGE = "image"
    BLANK_IMAGE = "blank_image"
    DEPTH = "depth"
    INTRINSICS = "intrinsics"
    CAMERA_POSE = "camera_pose"
    JOINTS = "joints"
    GRIPPER = "gripper"
    STATE = "state"
    TOOL_POSE = "tool_pose"
    PROMPT = "prompt"
    STEP = "step"
    CONSTANT = "constant"


_PICTURES = (Source.IMAGE, Source.BLANK_IMAGE)
_SIZED = (*_PICTURES, Source.DEPTH, Source.INTRINSICS)


class Feature(StrictModel):
    """One key of the observation. ``size`` is a width and a height."""

    source: Source
    size: tuple[_Pixels, _Pixels] | None = None
    channels_first: bool = False
    value: bool | int | float | str | tuple[float, ...] | None = None

    @model_validator(mode="after")
    def _check_options(self) -> "Feature":
        if self.size and self.source not in _SIZED:
            raise ValueError(f"the source '{self.source.value}' takes no size")
        if self.channels_first and self.source not in _PICTURES:
            raise ValueError("only an image takes channels_first")
        if (self.value is None) == (self.source is Source.CONSTANT):
            raise ValueError("a constant needs a value, and no other source takes one")
        return self


class ActionSpace(str, Enum):
    """What a row's joint values are.

    Positions; offsets from the observed position; offsets from the row before; or speeds.
    """

    ABSOLUTE = "absolute"
    DELTA = "delta"
    INCREMENT = "increment"
    VELOCITY = "velocity"


class Actions(StrictModel):
    """How to read a reply. ``scale`` takes its joint values to radians, or radians a second."""

    key: str = "actions"
    space: ActionSpace
    rate_hz: float = Field(ge=1, le=250)
    horizon: int = Field(default=50, ge=1, le=1000)
    scale: float = Field(default=1.0, gt=0)
    ask_ahead_s: float = Field(default=0.0, ge=0, le=10)
    settle_chunks: int = Field(default=3, ge=1, le=1000)


class GripperConvention(StrictModel):
    """The checkpoint's numbers for fingers that are fully open and fully closed."""

    open: float = 0.0
    closed: float = 1.0

    @model_validator(mode="after")
    def _check_distinct(self) -> "GripperConvention":
        if self.open == self.closed:
            raise ValueError("open and closed must differ")
        return self


class Mapping(StrictModel):
    """One checkpoint. Empty ``joints`` stand for the robot's own order."""

    format: Literal[1]
    description: str = ""
    address: str
    api_key_variable: str = Field(default="", pattern=r"^([A-Za-z_][A-Za-z0-9_]*)?$")
    connect_timeout_s: float = Field(default=5.0, gt=0, le=120)
    timeout_s: float = Field(default=10.0, gt=0, le=300)
    max_late_replies: int = Field(default=2, ge=0, le=20)
    joints: tuple[str, ...] = ()
    observation: dict[str, Feature] = Field(min_length=1, max_length=32)
    actions: Actions
    gripper: GripperConvention = GripperConvention()

    @field_validator("address")
    @classmethod
    def _check_address(cls, address: str) -> str:
        parts = urlsplit(address)
        if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.port == 0:
            raise ValueError("write it as ws://HOST:PORT or wss://HOST:PORT")
        if parts.username is not None:
            raise ValueError("it may hold no user or password; use api_key_variable")
        return address

    @field_validator("joints")
    @classmethod
    def _check_distinct(cls, joints: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(joints)) < len(joints):
            raise ValueError("a joint is named twice")
        return joints


def load_mapping(path: Path, address: str = "") -> Mapping:
    """Read a mapping file, with another address if one is given, or raise `ConfigurationError`."""
    try:
        data: dict[str, Any] = read_yaml(path, "policy mapping")
        if isinstance(version := data.get("format"), int) and version > FORMAT:
            raise InputError(
                f"The policy mapping {path} has format {version}, and this release reads up to "
                f"{FORMAT}. Update Edge-VLA."
            )
        if address:
            data["address"] = address
        return validate(Mapping, data, f"policy mapping {path}")
    except InputError as error:
        raise ConfigurationError(error.message) from error
