"""What the skill planner is told, and what it answers. All of it crosses a process boundary."""

from dataclasses import dataclass, replace

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray, Transform, invert, transform_from_rpy
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.grasping.top_down import Grasp, pointing_down
from edge_vla_control.model.shapes import bounding_solid
from edge_vla_control.model.trajectory import Trajectory

UNKNOWN_LOAD = Solid(Shape.BOX, np.full(3, 0.1), transform_from_rpy((0, 0, 0.02), (0, 0, 0)))
"""What is assumed of something that the fingers hold but no pick took, in the tool's frame."""


@dataclass(frozen=True, eq=False)
class Held:
    """An entity as it lay, and the grasp that took it."""

    entity: Entity
    name: str
    grasp: Grasp

    @property
    def solid(self) -> Solid:
        """In the tool's frame."""
        solid = bounding_solid(self.entity)
        base_to_tool = invert(pointing_down(self.grasp.tip_m, self.grasp.yaw_rad))
        return replace(solid, solid_to_parent=base_to_tool @ solid.solid_to_parent)


@dataclass(frozen=True, eq=False, kw_only=True)
class Situation:
    """Where a plan starts. ``held`` is None where the load is not known, or there is none."""

    joints_rad: FloatArray
    opening_m: float
    scene: Scene | None
    load: Solid | None = None
    held: Held | None = None


@dataclass(frozen=True, eq=False)
class MovePlan:
    """One motion, and the pose at which it ends."""

    trajectory: Trajectory
    tool_to_base: Transform


@dataclass(frozen=True, eq=False, kw_only=True)
class PlacePlan:
    """Get clear, carry, open, retreat. ``scene`` is the table afterwards.

    ``home`` is the way on. In a blended plan it starts before the retreat, and takes that in.
    """

    escape: Trajectory | None = None
    carry: MovePlan
    opening_m: float
    retreat: Trajectory
    scene: Scene
    home: MovePlan


@dataclass(frozen=True, eq=False, kw_only=True)
class PickPlan:
    """Get clear, approach while the fingers take their opening, grip, lift.

    Attributes:
        escape: Out of close quarters, before the fingers may move.
        approach: To the grasp.
        descent_s: When in the approach the fingers must be ready.
        held: What the hand then holds.
        lift: Straight up.
        place: What follows, if the step has a target. In a blended plan it takes in the lift.
    """

    escape: Trajectory | None
    approach: MovePlan
    descent_s: float
    held: Held
    lift: Trajectory
    place: PlacePlan | None
