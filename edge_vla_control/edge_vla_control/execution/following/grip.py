"""What a policy's fingers close on, and where that lands when they open."""

from dataclasses import dataclass, replace

import numpy as np
from shapely.geometry import Point

from edge_vla_common.geometry.transforms import (
    FloatArray,
    Transform,
    invert,
    transform_from_rpy,
    transform_points,
    yaw_of,
)
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.grasping.top_down import Grasp, pointing_down
from edge_vla_control.model import shapes
from edge_vla_control.planning.plans import Held
from edge_vla_description.gripper import Gripper

_SAMPLE_STEP_M = 0.003
_SLACK_M = 0.01


@dataclass(frozen=True, eq=False)
class Taken(Held):
    """Held in a grasp that need not point straight down."""

    tool_to_base: Transform

    @property
    def solid(self) -> Solid:
        solid = shapes.bounding_solid(self.entity)
        return replace(solid, solid_to_parent=invert(self.tool_to_base) @ solid.solid_to_parent)


def name_of(entity: Entity) -> str:
    x, y, _ = entity.center_m
    return f"the {entity.kind.value} at ({x:.2f}, {y:.2f}) m"


def between_fingers(
    scene: Scene, gripper: Gripper, tool_to_base: Transform, opening_m: float
) -> list[Entity]:
    """Whatever closing would touch, with what fills most of the gap first."""
    finger = gripper.finger
    spans = ((-finger.width_m / 2, finger.width_m / 2), (-opening_m / 2, opening_m / 2))
    axes = [
        np.linspace(low, high, int((high - low) / _SAMPLE_STEP_M) + 2)
        for low, high in (*spans, (-finger.length_m, 0.0))
    ]
    gap_m = transform_points(tool_to_base, np.stack(np.meshgrid(*axes), -1).reshape(-1, 3))
    counts = {
        entity: sum(_count_inside(solid, gap_m) for solid in shapes.solids_of(entity))
        for entity in scene.entities
    }
    return sorted((each for each in counts if counts[each]), key=lambda each: -counts[each])


def taken(entity: Entity, tool_to_base: Transform, width_m: float, opening_m: float) -> Taken:
    """The entity in the hand, once the fingers have closed from an opening to a width."""
    tip_m, closing = tool_to_base[:3, 3], tool_to_base[:3, :3] @ Gripper.closing_axis
    name = name_of(entity)
    if entity.is_solid:  # The fingers have pushed it to their middle.
        shift_m = closing * ((tip_m - entity.center_m) @ closing) * (1, 1, 0)
        entity = shapes.moved(entity, transform_from_rpy(shift_m, (0, 0, 0)), entity.support_id)
    yaw_rad = float(np.arctan2(closing[1], closing[0]))
    grasp = Grasp(tip_m, yaw_rad, width_m, opening_m, entity.top_z_m - float(tip_m[2]), 0.0)
    return Taken(entity, name, grasp, tool_to_base)


def after_release(scene: Scene, held: Held, tool_to_base: Transform) -> Scene:
    """The best guess until the next look: the entity has dropped straight down, upright."""
    entity, grasp = held.entity, held.grasp
    grasped_at = (
        held.tool_to_base if isinstance(held, Taken) else pointing_down(grasp.tip_m, grasp.yaw_rad)
    )
    carried = tool_to_base @ invert(grasped_at)
    center_m = transform_points(carried, entity.center_m)
    bottom_z_m = center_m[2] - entity.size_m[2] / 2
    others = [each for each in scene.entities if each.id != entity.id]
    supports = [(scene.table_z_m, NO_ENTITY)]
    for other in others:
        if other.outline.contains(middle := Point(center_m[:2])):
            hollow = other.is_hollow
            z_m = shapes.floor_z_m(other, middle.buffer(0.01)) if hollow else other.top_z_m
            if z_m < bottom_z_m + _SLACK_M:
                supports.append((z_m, other.id))
    z_m, support_id = max(supports)
    center_m[2] = z_m + entity.size_m[2] / 2
    motion = transform_from_rpy(center_m, (0, 0, yaw_of(carried)))
    motion = motion @ transform_from_rpy(-entity.center_m, (0, 0, 0))
    return replace(scene, entities=(*others, shapes.moved(entity, motion, support_id)))


def is_seen_again(released: Entity, scene: Scene) -> bool:
    """Whether a look shows a released entity, even under a new id. The hand hides it at first."""
    middle = Point(released.center_m[:2])
    return any(
        each.id == released.id
        or (
            each.outline.contains(middle)
            and abs(each.top_z_m - released.top_z_m) < _SLACK_M
            and each.kind is released.kind
        )
        for each in scene.entities
        if each.visible_fraction
    )


def _count_inside(solid: Solid, points_m: FloatArray) -> int:
    shares = np.abs(transform_points(invert(solid.solid_to_parent), points_m)) / (solid.size_m / 2)
    if solid.shape is Shape.CYLINDER:
        shares[:, 0] = np.hypot(shares[:, 0], shares[:, 1])
    return int((shares <= 1).all(axis=1).sum())
