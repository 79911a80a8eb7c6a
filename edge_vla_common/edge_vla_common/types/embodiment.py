"""Robot capabilities. A skill declares those that it needs, and a robot those that it has."""

from dataclasses import dataclass
from enum import Enum


class Capability(str, Enum):
    """A part of a robot that a skill may need."""

    ARM = "arm"
    GRIPPER = "gripper"
    BASE = "base"
    FLIGHT = "flight"
    CAMERA = "camera"


@dataclass(frozen=True, kw_only=True)
class BodyFeatures:
    """What one robot has. See ``BodyFeatures.msg`` for the fields."""

    name: str
    capabilities: frozenset[Capability]
    joint_names: tuple[str, ...] = ()
    cameras: tuple[str, ...] = ()
    simulated: bool = False
