"""What lies on what, as reasoning, control and the agent all need to know it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from shapely.geometry import Point

from edge_vla_common.types.plan import Relation, Step
from edge_vla_common.types.scene import Entity, Scene

_RESTING_GAP_M = 0.012
_LEAST_OVERLAP = 0.1
_THINNEST_M = 0.019  # Noise can take less than this off the foot of a side.
_TWO_THINGS_M = 0.062
_SEEN_SIDE_PX = 2.5  # A stretch of side that is shorter in the image says nothing.


def carrier_of(entity: Entity, scene: Scene) -> Entity | None:
    """The raised, solid thing that it stands on."""
    support = scene.find(entity.support_id)
    return support if support and support.is_solid else None


def stack_under(entity: Entity, scene: Scene) -> list[Entity]:
    """The thing and the solid things under it, from the bottom up."""
    stack = [entity]
    while (below := carrier_of(stack[0], scene)) and below not in stack:
        stack.insert(0, below)
    return stack


def covers_of(entity: Entity, scene: Scene) -> list[Entity]:
    """All that lies on or in it, directly or not, highest first."""
    found = [entity]
    for below in found:
        found += [each for each in scene.entities if each not in found and _lies_on(each, below)]
    return sorted(found[1:], key=lambda each: -each.top_z_m)


def _lies_on(upper: Entity, lower: Entity) -> bool:
    if upper.support_id == lower.id:
        return True
    # A plank across two blocks has only one of them as its support.
    return (
        upper.is_solid
        and lower.is_solid
        and upper.visible_fraction > 0
        and upper.bottom_z_m > lower.bottom_z_m + _RESTING_GAP_M
        and abs(upper.bottom_z_m - lower.top_z_m) < _RESTING_GAP_M
        and upper.outline.intersection(lower.outline).area
        > _LEAST_OVERLAP * min(upper.outline.area, lower.outline.area)
    )


def stands_on_something_unseen(entity: Entity, scene: Scene) -> bool:
    """Whether a side that faces the camera ends well above what it is thought to stand on."""
    unseen_m = _unseen_height_m(entity)
    return bool(
        unseen_m > _THINNEST_M
        and entity.size_m[:2].min() > _THINNEST_M  # Noise cuts slivers off the sides of things.
        and unseen_m * _side_px_per_m(entity, scene) > _SEEN_SIDE_PX
    )


def may_hide_another(entity: Entity, scene: Scene) -> bool:
    """That, or it is as tall as two things, and so squarely under the camera that no side shows.

    The second is only a doubt, and no reason to move it.
    """
    height_m = entity.height_m
    return stands_on_something_unseen(entity, scene) or (
        _unseen_height_m(entity) > 0
        and height_m > _TWO_THINGS_M
        and height_m * _side_px_per_m(entity, scene) < 2 * _SEEN_SIDE_PX
    )


def has_room_under(entity: Entity) -> bool:
    """Whether somebody who says that a thing is under it could be right."""
    height_m = entity.height_m
    has_gap = height_m > 2 * _THINNEST_M and _unseen_height_m(entity) > _THINNEST_M
    return entity.is_solid and (height_m > _TWO_THINGS_M or has_gap)


def is_lifted_with_care(step: Step, scene: Scene) -> bool:
    """Whether a step's object is gripped near its top, and measured anew once it is in the hand.

    That takes longer, so a mere doubt counts only where a set is moved or a thing is uncovered.
    """
    thing = scene.entity(step.object_id)
    if step.batch or step.relation is Relation.ASIDE:
        return may_hide_another(thing, scene)
    return stands_on_something_unseen(thing, scene)


def _unseen_height_m(entity: Entity) -> float:
    """From its underside to the lowest point seen. A ball's lower half never shows."""
    heights_m = entity.points_m[:, 2]
    if not entity.is_solid or entity.visible_fraction == 0 or len(heights_m) < 30:
        return 0.0
    is_flat = (heights_m > entity.top_z_m - 0.003).mean() > 0.4
    overhang_m = 0.0 if is_flat else float(entity.size_m[:2].max())
    return float(heights_m.min()) - entity.bottom_z_m - overhang_m


def _side_px_per_m(entity: Entity, scene: Scene) -> float:
    """How long a metre of its near side is in the image."""
    eye_m = scene.camera.optical_to_base[:3, 3]
    drop_m = max(float(eye_m[2]) - entity.top_z_m, 0.1)
    return scene.camera.intrinsics.fx * float(entity.outline.distance(Point(eye_m[:2]))) / drop_m**2


def without_what_it_hid(lifted: Entity, others: Iterable[Entity]) -> Entity:
    """A lifted thing, given as it lay, ending at the top of what is now seen in its place."""
    tops_m = [
        each.top_z_m
        for each in others
        if each.id != lifted.id
        and each.is_solid
        and lifted.bottom_z_m + 0.005 < each.top_z_m < lifted.top_z_m - 0.005
        and each.outline.intersection(lifted.outline).area
        > 0.5 * min(each.outline.area, lifted.outline.area)
    ]
    if not tops_m:
        return lifted
    bottom_z_m = max(tops_m)
    return replace(
        lifted,
        center_m=np.array([*lifted.center_m[:2], (lifted.top_z_m + bottom_z_m) / 2]),
        size_m=np.array([*lifted.size_m[:2], lifted.top_z_m - bottom_z_m]),
    )
