"""The primitive planner's inputs, plans and errors. They cross a process boundary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import (
    FloatArray,
    Transform,
    invert,
    make_transform,
    yaw_rotation,
)
from edge_vla_common.types.grasp import Grasp
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.solid import Load, Shape, Solid
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.grasping.stability import is_long
from edge_vla_control.model.height_fields import columns_of
from edge_vla_control.model.shapes import bounding_solid, solids_of, transformed

UNKNOWN_LOAD = (Solid(Shape.BOX, np.full(3, 0.1), make_transform(np.eye(3), (0, 0, 0.02))),)
"""The shape, in the tool frame, that is assumed for a held object which the arm did not pick."""
_SAG_FRACTION = 0.25  # Of its length: how far an end sinks if a tool turns 30 degrees in the grip.
_MAX_BALANCED_LEVER_M = 0.025  # From the grip to the centre of mass.
_MAX_PATH_FAILURES = 2  # A failed path search is slow, so planning gives up after this many.


@dataclass(frozen=True, eq=False)
class HeldObject:
    """An entity in the pose that it had when it was grasped, its name, and the grasp."""

    entity: Entity
    name: str
    grasp: Grasp

    @cached_property
    def solids(self) -> Load:
        """The entity's collision solids, or else its bounding solid, in the tool frame."""
        entity = self.entity
        solids = solids_of(entity) if entity.collision_solids else (bounding_solid(entity),)
        return transformed(solids, invert(self.grasp.tool_to_base))

    @cached_property
    def sagged_solids(self) -> Load:
        """`solids`, with the space below a long tool into which its ends may sag on the way."""
        entity = self.entity
        if not (entity.collision_solids and is_long(entity) and self.grasp.approach[2] < -0.95):
            return self.solids
        sag_m = _SAG_FRACTION * entity.size_m.max()
        lever_m = (columns_of(entity).center_of_mass_m - self.grasp.tip_m)[:2]
        if np.linalg.norm(lever_m) > _MAX_BALANCED_LEVER_M:  # It may swing until it hangs.
            sag_m = np.linalg.norm(entity.footprint_m - self.grasp.tip_m[:2], axis=1).max()
        down_m = -sag_m * self.grasp.tool_to_base[2, :3]
        return (*self.solids, *transformed(self.solids, make_transform(np.eye(3), down_m)))

    def tipping_rad(self, tool_to_base: FloatArray) -> FloatArray:
        """The entity's tilt from its resting orientation, at tool poses (..., 4, 4)."""
        cosines = tool_to_base[..., 2, :3] @ self.grasp.tool_to_base[2, :3]
        return np.asarray(np.arccos(np.clip(cosines, -1, 1)))

    def level_pose(self, tip_m: FloatArray, turn_rad: float) -> Transform:
        """A tool pose that does not tip the entity: the grasp, moved and turned about z."""
        return make_transform(yaw_rotation(turn_rad) @ self.grasp.tool_to_base[:3, :3], tip_m)

    @property
    def depth_m(self) -> float:
        """How far the tool point is past the entity's near side, along the approach."""
        entity, approach = self.entity, self.grasp.approach
        heights_m = np.array([entity.bottom_z_m, entity.top_z_m])
        near_m = (entity.footprint_m @ approach[:2]).min() + (heights_m * approach[2]).min()
        return float(self.grasp.tip_m @ approach - near_m)


@dataclass(frozen=True, eq=False, kw_only=True)
class StartState:
    """The state from which a plan starts."""

    joints_rad: FloatArray
    opening_m: float  # The gap between the fingers.
    scene: Scene | None  # The latest scene, if one has been sent.
    load: Load = ()  # The shape of what the gripper holds, in the tool frame.
    held: HeldObject | None = None  # The held entity, if it is known.

    @property
    def held_ids(self) -> list[int]:
        """The ids to leave out of the obstacles: the held entity's, if there is one."""
        return [self.held.entity.id] if self.held else []


@dataclass(frozen=True, eq=False)
class MovePlan:
    """One motion, and the tool pose at which it ends."""

    trajectory: Trajectory
    tool_to_base: Transform


@dataclass(frozen=True, eq=False, kw_only=True)
class PlacePlan:
    """The motions that place a held object."""

    # Moves the arm clear of obstacles first, if it starts close to one.
    escape: Trajectory | None = None
    carry: MovePlan  # Moves the object to its release pose.
    opening_m: float  # The opening at which the object is released.
    retreat: Trajectory  # Backs the open gripper out along the grasp's approach axis.
    scene: Scene  # The scene as it will be after the release.
    home: MovePlan  # The way home. In a blended plan it includes the retreat.


@dataclass(frozen=True, eq=False, kw_only=True)
class PickPlan:
    """The motions that pick an entity."""

    escape: Trajectory | None  # Moves the arm clear of obstacles, before the fingers may move.
    approach: MovePlan  # Moves to the grasp, while the fingers go to their opening.
    fingers_ready_s: float  # The time in the approach by which the fingers must be at that opening.
    held: HeldObject  # What the gripper holds afterwards.
    lift: Trajectory  # Raises the object straight up.
    retreat: Trajectory  # Replaces the lift after a missed grasp. Follows the approach axis.
    # The rest of a ``PLACE`` step. In a blended plan its carry includes the lift.
    place: PlacePlan | None


class FailureTracker:
    """Keeps the error of the attempt that got furthest, and ends a hopeless search early."""

    _CODES_BY_PROGRESS = (ErrorCode.NOT_GRASPABLE, ErrorCode.NO_ROOM, ErrorCode.NO_PATH)

    def __init__(self, default_error: EdgeVlaError) -> None:
        self.furthest_error = default_error
        self._rank = -1
        self._path_failures = 0

    def add(self, error: EdgeVlaError) -> None:
        """Record a failed attempt, or raise its error if trying again is pointless."""
        self._path_failures += error.code is ErrorCode.NO_PATH
        if error.code not in self._CODES_BY_PROGRESS or self._path_failures >= _MAX_PATH_FAILURES:
            raise error
        if (rank := self._CODES_BY_PROGRESS.index(error.code)) > self._rank:
            self.furthest_error, self._rank = error, rank


def out_of_reach(name: str, point_m: FloatArray) -> EdgeVlaError:
    x, y, z = point_m
    return EdgeVlaError(
        ErrorCode.OUT_OF_REACH,
        f"The arm cannot reach {name} at ({x:.2f}, {y:.2f}, {z:.2f}) m. "
        "Bring it within the arm's reach and the workspace.",
    )


def no_path(where: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.NO_PATH,
        f"There is no free path {where}. Move what is in the way, and check the cell file.",
    )
