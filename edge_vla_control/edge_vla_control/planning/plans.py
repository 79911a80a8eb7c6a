"""The inputs and outputs of the primitive planner. All are pickled to cross a process boundary."""

from dataclasses import dataclass, replace

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray, Transform, invert, transform_from_rpy
from edge_vla_common.types.grasp import Grasp
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.model.shapes import bounding_solid

UNKNOWN_LOAD = Solid(Shape.BOX, np.full(3, 0.1), transform_from_rpy((0, 0, 0.02), (0, 0, 0)))
"""The shape, in the tool frame, that is assumed for an object which was handed to the gripper."""


@dataclass(frozen=True, eq=False)
class HeldObject:
    """An entity in the pose that it had when it was grasped, its name, and the grasp."""

    entity: Entity
    name: str
    grasp: Grasp

    @property
    def solid(self) -> Solid:
        """The entity's bounding solid in the tool frame."""
        solid, base_to_tool = bounding_solid(self.entity), invert(self.grasp.tool_to_base)
        return replace(solid, solid_to_parent=base_to_tool @ solid.solid_to_parent)

    @property
    def depth_m(self) -> float:
        """How far the tool point is past the entity's near side, along the approach."""
        entity, approach = self.entity, self.grasp.approach
        heights_m = np.array([entity.bottom_z_m, entity.top_z_m])
        near_m = (entity.footprint_m @ approach[:2]).min() + (heights_m * approach[2]).min()
        return float(self.grasp.tip_m @ approach - near_m)


@dataclass(frozen=True, eq=False, kw_only=True)
class StartState:
    """The state from which a plan starts.

    Attributes:
        joints_rad: The arm's joints.
        opening_m: The gap between the fingers.
        scene: The latest scene, if one has been sent.
        load: The shape of what the gripper holds, in the tool frame.
        held: Which entity that is, if it is known.
    """

    joints_rad: FloatArray
    opening_m: float
    scene: Scene | None
    load: Solid | None = None
    held: HeldObject | None = None

    @property
    def held_ids(self) -> list[int]:
        """The id of the held entity, which is then no obstacle, or nothing."""
        return [self.held.entity.id] if self.held else []


@dataclass(frozen=True, eq=False)
class MovePlan:
    """One motion, and the tool pose at which it ends."""

    trajectory: Trajectory
    tool_to_base: Transform


@dataclass(frozen=True, eq=False, kw_only=True)
class PlacePlan:
    """The motions that place a held object.

    Attributes:
        escape: Moves the arm clear of obstacles first, if it starts close to one.
        carry: Moves the object to its release pose.
        opening_m: The opening at which the object is released.
        retreat: Backs the open gripper out along the grasp's approach axis.
        scene: The scene as it will be after the release.
        home: The way home. In a blended plan it includes the retreat.
    """

    escape: Trajectory | None = None
    carry: MovePlan
    opening_m: float
    retreat: Trajectory
    scene: Scene
    home: MovePlan


@dataclass(frozen=True, eq=False, kw_only=True)
class PickPlan:
    """The motions that pick an entity.

    Attributes:
        escape: Moves the arm clear of obstacles, before the fingers may move.
        approach: Moves to the grasp, while the fingers go to their opening.
        fingers_ready_s: The time in the approach by which they must be there.
        held: What the gripper holds afterwards.
        lift: Raises the object straight up.
        retreat: Backs out along the approach axis instead, after a miss.
        place: The rest of a ``PLACE`` step. In a blended plan its carry includes the lift.
    """

    escape: Trajectory | None
    approach: MovePlan
    fingers_ready_s: float
    held: HeldObject
    lift: Trajectory
    retreat: Trajectory
    place: PlacePlan | None
