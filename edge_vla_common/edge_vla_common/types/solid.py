"""Collision primitives."""

from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from edge_vla_common.geometry.transforms import FloatArray, Transform


class Shape(str, Enum):
    """A cylinder stands along its own z axis, and its diameter is its size along x."""

    BOX = "box"
    CYLINDER = "cylinder"


@dataclass(frozen=True, eq=False)
class Solid:
    """A shape that fills a box of ``size_m``, centred on the origin of ``solid_to_parent``."""

    shape: Shape
    size_m: FloatArray
    solid_to_parent: Transform


Load: TypeAlias = tuple[Solid, ...]
"""The solids of what a gripper holds, in the tool frame. It is empty if nothing is held."""
