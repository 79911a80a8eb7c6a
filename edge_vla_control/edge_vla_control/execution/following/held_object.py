"""Infers which entity a policy's fingers close on, and where it lands when they open."""

from dataclasses import replace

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
from edge_vla_common.types.grasp import Grasp
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.model import shapes
from edge_vla_control.planning.plans import HeldObject
from edge_vla_description.gripper import Gripper

_SAMPLE_STEP_M = 0.003  # The spacing of the test points between the fingers.
_HEIGHT_TOLERANCE_M = 0.01


def name_of(entity: Entity) -> str:
    x, y, _ = entity.center_m
    return f"the {entity.kind.value} at ({x:.2f}, {y:.2f}) m"


def between_fingers(
    scene: Scene, gripper: Gripper, tool_to_base: Transform, opening_m: float
) -> list[Entity]:
    """The entities that closing would touch, starting with the one that fills most of the gap."""
    finger = gripper.finger
    spans = ((-finger.width_m / 2, finger.width_m / 2), (-opening_m / 2, opening_m / 2))
    axes = [
        np.linspace(low, high, int((high - low) / _SAMPLE_STEP_M) + 2)
        for low, high in (*spans, (-finger.length_m, 0.0))
    ]
    gap_points_m = transform_points(tool_to_base, np.stack(np.meshgrid(*axes), -1).reshape(-1, 3))
    counts = {
        entity: sum(_count_inside(solid, gap_points_m) for solid in shapes.solids_of(entity))
        for entity in scene.entities
    }
    return sorted((each for each in counts if counts[each]), key=lambda each: -counts[each])


def held_after_closing(
    entity: Entity, tool_to_base: Transform, width_m: float, opening_m: float
) -> HeldObject:
    """The entity as it is held, once the fingers have closed from an opening to a width."""
    name, approach = name_of(entity), tool_to_base[:3, 2]
    grasp = Grasp(
        tool_to_base=tool_to_base, approach=approach, width_m=width_m, opening_m=opening_m, score=0
    )
    if entity.is_solid:  # Closing the fingers has centred the entity between them.
        closing_direction = tool_to_base[:3, :3] @ Gripper.closing_axis
        shift_m = (
            closing_direction * ((grasp.tip_m - entity.center_m) @ closing_direction) * (1, 1, 0)
        )
        entity = entity.moved(transform_from_rpy(shift_m, (0, 0, 0)))
    return HeldObject(entity, name, grasp)


def after_release(scene: Scene, held: HeldObject, tool_to_base: Transform) -> Scene:
    """Predict the scene after a release, assuming that the entity falls straight down."""
    entity, carry_motion = held.entity, tool_to_base @ invert(held.grasp.tool_to_base)
    center_m = transform_points(carry_motion, entity.center_m)
    bottom_z_m = center_m[2] - entity.height_m / 2
    others = [each for each in scene.entities if each.id != entity.id]
    surface = scene.surface_below(center_m)
    supports = [(surface.z_m, NO_ENTITY)]
    for other in others:
        if other.outline.contains(middle := Point(center_m[:2])):
            hollow = other.is_hollow
            z_m = shapes.floor_z_m(other, middle.buffer(0.01)) if hollow else other.top_z_m
            if z_m < bottom_z_m + _HEIGHT_TOLERANCE_M:
                supports.append((z_m, other.id))
    z_m, support_id = max(supports)
    center_m[2] = z_m + entity.height_m / 2
    motion = transform_from_rpy(center_m, (0, 0, yaw_of(carry_motion)))
    motion = motion @ transform_from_rpy(-entity.center_m, (0, 0, 0))
    landed_entity = replace(entity.moved(motion), support_id=support_id, surface=surface.name)
    return replace(scene, entities=(*others, landed_entity))


def is_seen_again(released: Entity, scene: Scene) -> bool:
    """Whether a scene shows a released entity, under any id. At first the gripper hides it."""
    middle = Point(released.center_m[:2])
    return any(
        each.id == released.id
        or (
            each.outline.contains(middle)
            and abs(each.top_z_m - released.top_z_m) < _HEIGHT_TOLERANCE_M
            and (each.is_hollow, each.is_flat) == (released.is_hollow, released.is_flat)
        )
        for each in scene.entities
        if each.visible_fraction
    )


def _count_inside(solid: Solid, points_m: FloatArray) -> int:
    normalized = np.abs(transform_points(invert(solid.solid_to_parent), points_m)) / (
        solid.size_m / 2
    )
    if solid.shape is Shape.CYLINDER:
        normalized[:, 0] = np.hypot(normalized[:, 0], normalized[:, 1])
    return int((normalized <= 1).all(axis=1).sum())
