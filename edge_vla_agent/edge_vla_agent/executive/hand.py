"""What the gripper holds from one goal to the next."""

from dataclasses import replace

from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene


class HandMemory:
    """Remembers the entity last picked, which the camera cannot see in the gripper."""

    def __init__(self) -> None:
        self._entity: Entity | None = None

    def remember(self, entity: Entity) -> None:
        self._entity = entity

    def add_held_entity(self, scene: Scene, arm: ArmState) -> Scene:
        """The scene with the held entity in it, so that an instruction can name that too."""
        entity = self._entity
        if entity is None or not arm.holding or arm.held_id != entity.id:
            return scene
        tool_m = arm.tool_to_base[:3, 3]
        shift_m = tool_m - entity.center_m
        intrinsics = scene.camera.intrinsics
        x, y = scene.camera.project(tool_m).clip(0, (intrinsics.width - 1, intrinsics.height - 1))
        held = replace(
            entity,
            center_m=tool_m,
            footprint_m=entity.footprint_m + shift_m[:2],
            points_m=entity.points_m + shift_m,
            pixel=(int(x), int(y)),
            mask=replace(entity.mask, inside=entity.mask.inside[:0, :0]),
            support_id=NO_ENTITY,
            visible_fraction=0.0,
        )
        others = [each for each in scene.entities if each.id != entity.id]
        return replace(scene, entities=(*others, held))
