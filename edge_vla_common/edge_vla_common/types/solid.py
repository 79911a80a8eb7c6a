"""Collision primitives."""

from dataclasses import dataclass
from enum import Enum
from itertools import product
from typing import TypeAlias

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_points

_UNIT_BOX = np.array(list(product((-0.5, 0.5), repeat=3)))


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

    @property
    def corners_m(self) -> FloatArray:
        """The eight corners of its box, in its parent's frame."""
        return transform_points(self.solid_to_parent, _UNIT_BOX * self.size_m)


Load: TypeAlias = tuple[Solid, ...]
"""The solids of what a gripper holds, in the tool frame. It is empty if nothing is held."""
