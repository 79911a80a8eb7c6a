"""Checks a policy's motion for collisions. Only closing fingers may touch anything."""

from dataclasses import replace

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Scene
from edge_vla_common.types.solid import Load, Solid
from edge_vla_control.execution.following.held_object import name_of
from edge_vla_control.model.shapes import padded
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.planner import CollisionWorld
from edge_vla_control.planning.plans import HeldObject
from edge_vla_control.planning.primitive_planner import PrimitivePlanner
from edge_vla_control.planning.process import PlanningProcess

_STEP_RAD = 0.008  # The spacing of the states that are checked along a path.
_OPENING_STEP_M = 0.008  # The spacing of the openings that are checked.
# A new scene may show an entity slightly inside the gripper. The contact tolerance is then
# multiplied by this, so that the gripper can move away.
_TOLERANCE_FACTOR = 3


class CollisionMonitor:
    """Checks paths against one scene, in the motion planner's process."""

    def __init__(
        self,
        planning: PlanningProcess,
        parameters: ControlParameters,
        scene: Scene,
        cancel: CancelToken,
    ) -> None:
        self.scene = scene
        self._planning = planning
        self._cancel = cancel
        self._tolerance_m = parameters.following.contact_tolerance_m
        self._clearance_m = parameters.planning.clearance_m
        self._obstacles = planning.call(cancel, PrimitivePlanner.planning_scene, scene)
        self._solids_by_name: dict[str, list[Solid]] = {}
        self._world = CollisionWorld(obstacles=(), opening_m=0.0)

    def start_at(
        self, joints_rad: FloatArray, opening_m: float, load: Load, held: HeldObject | None
    ) -> None:
        """Set the state of the resting arm and its gripper, for the checks that follow."""
        obstacles, held_id = self._obstacles, held.entity.id if held else None
        for tolerance_m, clearance_m in (
            (self._tolerance_m, self._clearance_m),
            (self._tolerance_m * _TOLERANCE_FACTOR, 0.0),
        ):
            self._solids_by_name = {
                "the table": list(obstacles.table(0.0)),
                **{f"the {name}": list(each) for name, each in obstacles.other_surfaces.items()},
                "an obstacle of the cell": [padded(each, clearance_m) for each in obstacles.cell],
            }
            for entity in self.scene.entities:
                if entity.id != held_id:
                    solids = (padded(each, -tolerance_m) for each in obstacles.entities[entity.id])
                    self._solids_by_name.setdefault(name_of(entity), []).extend(solids)
            self._world = CollisionWorld(
                obstacles=tuple(
                    each for solids in self._solids_by_name.values() for each in solids
                ),
                opening_m=opening_m,
                load=tuple(padded(each, -tolerance_m) for each in load),
            )
            if self._is_free(joints_rad[None], self._world):
                return

    def is_free(self, path_rad: FloatArray) -> bool:
        return self._is_free(_subsampled(path_rad), self._world)

    def collision(self, path_rad: FloatArray) -> str:
        """Describe the first collision on a path that is not free, found by bisection."""
        path_rad = _subsampled(path_rad)
        free_count, colliding_count = 0, len(path_rad)
        while colliding_count - free_count > 1:
            middle = (free_count + colliding_count) // 2
            if self._is_free(path_rad[max(free_count - 1, 0) : middle], self._world):
                free_count = middle
            else:
                colliding_count = middle
        step_rad = path_rad[max(free_count - 1, 0) : colliding_count]
        unloaded_world = replace(self._world, load=())
        world, subject = unloaded_world, "the arm"
        if self._is_free(step_rad, unloaded_world):
            world, subject = self._world, "what the hand holds"
        for name, solids in {"the robot itself": [], **self._solids_by_name}.items():
            if not self._is_free(step_rad, replace(world, obstacles=tuple(solids))):
                return f"{subject} would hit {name}"
        return f"{subject} would hit something"

    def widest_opening_m(self, joints_rad: FloatArray, limit_m: float) -> float:
        """How far the fingers can open from their present opening without pushing anything."""
        opening_m = self._world.opening_m
        while opening_m < limit_m:
            wider_m = min(opening_m + _OPENING_STEP_M, limit_m)
            world = replace(self._world, opening_m=wider_m, load=())
            if not self._is_free(joints_rad[None], world):
                break
            opening_m = wider_m
        return opening_m

    def _is_free(self, path_rad: FloatArray, world: CollisionWorld) -> bool:
        return self._planning.call(self._cancel, PrimitivePlanner.is_free, path_rad, world)


def _subsampled(path_rad: FloatArray) -> FloatArray:
    """A path's two ends, and points between them that are about `_STEP_RAD` apart."""
    lengths = np.cumsum(np.linalg.norm(np.diff(path_rad, axis=0), axis=1))
    kept_indices = np.flatnonzero(np.diff(lengths // _STEP_RAD, prepend=0)) + 1
    return np.asarray(path_rad[np.unique([0, *kept_indices, len(path_rad) - 1])])
