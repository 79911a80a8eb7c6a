"""An example `SceneModel`: a detection takes the id of the nearest entity of the same size.

Unlike the built-in tracker, it adds objects that only a second camera sees. It ignores appearance,
and forgets an object as soon as no camera sees it, unless the gripper holds it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge_vla_common.protocols.scene_model import IdAllocator
from edge_vla_common.types.frames import SegmentedFrame
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene

MAX_SIZE_CHANGE_M = 0.01
NO_MATCH = 1000.0
"""The cost of pairing objects of different sizes. Other costs are distances in metres."""


class ExampleSceneModel:
    """Matches each update's detections with the last update's entities."""

    def __init__(self, allocate_ids: IdAllocator) -> None:
        self._allocate_ids = allocate_ids
        self._entities: list[Entity] = []

    def note_held(self, entity_id: int) -> None:
        """Nothing needs recording, since this model lets any entity move by any distance."""

    def update(self, frames: Sequence[SegmentedFrame], held_id: int) -> Scene:
        seen: list[Entity] = []
        for frame in frames:
            seen += [
                new
                for new in frame.detections
                if not any(old.outline.contains(new.outline.centroid) for old in seen)
            ]
        known = [entity for entity in self._entities if entity.id != held_id]
        costs = np.array([_cost(new, old) for new in seen for old in known])
        costs = costs.reshape(len(seen), len(known))
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        ids = {
            seen[row]: known[column].id for row, column in pairs if costs[row, column] < NO_MATCH
        }
        unknown = [entity for entity in seen if entity not in ids]
        ids.update(zip(unknown, self._allocate_ids(unknown), strict=True))
        seen = [replace(entity, id=ids[entity]) for entity in seen]

        held = [entity for entity in self._entities if entity.id == held_id]
        self._entities = [_supported(entity, seen) for entity in seen]
        self._entities += [replace(x, visible_fraction=0.0, support_id=NO_ENTITY) for x in held]
        main = frames[0].frame
        return Scene(
            stamp_s=main.stamp_s,
            frame_id=main.workspace.frame_id,
            views=tuple(each.frame.view for each in frames),
            surfaces=main.workspace.surfaces,
            entities=tuple(self._entities),
        )


def _cost(new: Entity, old: Entity) -> float:
    if np.abs(np.sort(new.size_m[:2]) - np.sort(old.size_m[:2])).max() > MAX_SIZE_CHANGE_M:
        return NO_MATCH
    return float(np.linalg.norm(new.center_m - old.center_m))


def _supported(entity: Entity, others: list[Entity]) -> Entity:
    """The entity, resting on or in the highest larger entity that is under its centre."""
    floors = [
        (other.bottom_z_m if other.is_hollow else other.top_z_m, other.id)
        for other in others
        if other.outline.area > entity.outline.area
        and other.outline.contains(entity.outline.centroid)
    ]
    below = [floor for floor in floors if floor[0] < entity.top_z_m]
    bottom_z_m, support_id = max(below, default=(entity.bottom_z_m, NO_ENTITY))
    return replace(
        entity,
        support_id=support_id,
        center_m=np.array([*entity.center_m[:2], (entity.top_z_m + bottom_z_m) / 2]),
        size_m=np.array([*entity.size_m[:2], entity.top_z_m - bottom_z_m]),
    )
