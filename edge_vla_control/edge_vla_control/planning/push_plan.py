"""The plan of one push, and the scene that it leaves."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray, transform_from_rpy
from edge_vla_common.types.scene import Scene
from edge_vla_common.types.solid import Load
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.planning.plans import MovePlan


@dataclass(frozen=True, eq=False, kw_only=True)
class PushPlan:
    """The motions of one push."""

    escape: Trajectory | None = None  # Moves the arm clear of obstacles, before the fingers move.
    opening_m: float
    approach: Trajectory  # Ends with the fingertips behind the thing.
    stroke: MovePlan
    retreat: Trajectory  # Backs off the thing, and rises.
    pushed: Load  # The thing with its contents, in the tool frame during the stroke.
    scene: Scene  # The scene as it should be after the stroke.
    moving_ids: list[int]  # The thing and its contents.
    shift_m: FloatArray  # How far the whole stroke moves them, in x and y.

    def scene_at(self, tool_m: FloatArray) -> Scene:
        """The scene as it should be if the stroke ends early, with the tool at a position."""
        to_go_m = (self.stroke.tool_to_base[:3, 3] - tool_m)[:2]
        fraction = np.clip(to_go_m @ self.shift_m / (self.shift_m @ self.shift_m), 0.0, 1.0)
        return slid(self.scene, self.moving_ids, -fraction * self.shift_m)


def slid(scene: Scene, ids: Collection[int], shift_m: FloatArray) -> Scene:
    """The scene with some of its entities shifted in x and y."""
    motion = transform_from_rpy((*shift_m, 0.0), (0, 0, 0))
    entities = (each.moved(motion) if each.id in ids else each for each in scene.entities)
    return replace(scene, entities=tuple(entities))
