"""Tracks the object in the gripper from one goal to the next."""

from dataclasses import replace

import numpy as np

from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene


class HeldObjectTracker:
    """Remembers the entity last picked, which the camera cannot see in the gripper."""

    def __init__(self) -> None:
        self._entity: Entity | None = None

    def remember(self, entity: Entity) -> None:
        self._entity = entity

    def add_held_entity(self, scene: Scene, arm: ArmState) -> Scene:
        """Add the held entity at the tool's position, so that an instruction can refer to it."""
        entity = self._entity
        if entity is None or not arm.holding or arm.held_id != entity.id:
            return scene
        tool_m = arm.tool_to_base[:3, 3]
        camera = scene.view_of(entity).camera
        x, y = camera.project(tool_m).clip(
            0, (camera.intrinsics.width - 1, camera.intrinsics.height - 1)
        )
        held = replace(
            entity.moved(make_transform(np.eye(3), tool_m - entity.center_m)),
            pixel=(int(x), int(y)),
            mask=replace(entity.mask, inside=entity.mask.inside[:0, :0]),
            support_id=NO_ENTITY,
            visible_fraction=0.0,
        )
        others = [each for each in scene.entities if each.id != entity.id]
        return replace(scene, entities=(*others, held))
