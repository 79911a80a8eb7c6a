"""What a robot's body can do. Skills declare what they need, and bodies what they have."""

from dataclasses import dataclass
from enum import Enum


class Capability(str, Enum):
    """A part of a body that a skill may need."""

    ARM = "arm"
    GRIPPER = "gripper"
    BASE = "base"
    FLIGHT = "flight"
    CAMERA = "camera"


@dataclass(frozen=True, kw_only=True)
class BodyFeatures:
    """What one body has. See ``BodyFeatures.msg`` for the fields."""

    name: str
    capabilities: frozenset[Capability]
    joint_names: tuple[str, ...] = ()
    cameras: tuple[str, ...] = ()
    simulated: bool = False
