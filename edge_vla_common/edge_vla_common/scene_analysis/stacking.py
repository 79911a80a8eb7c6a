"""Which entities rest on which, and whether one may be hiding another under it.

Seen from above, an object on a smaller one looks like a single tall object. The only evidence is a
gap between the lowest visible point of the upper object and the surface below.
"""

from collections.abc import Iterable

import numpy as np
from shapely.geometry import Point

from edge_vla_common.scene_analysis.flush_cubes import cube_counts, part_of_row, row_length
from edge_vla_common.scene_analysis.shapes import ball_bottom_z_m, has_flat_top, is_plain, is_prism
from edge_vla_common.types.plan import Relation, Step
from edge_vla_common.types.scene import Entity, Scene

_RESTING_GAP_M = 0.012  # Largest measured gap between two objects that touch.
_MIN_OVERLAP_FRACTION = 0.1  # Stacked objects share at least this much of the smaller footprint.
_MIN_CONTACT_POINTS = 10
_MIN_HIDDEN_HEIGHT_M = 0.019  # Depth noise alone can cause a smaller gap under an object.
_MIN_STACK_HEIGHT_M = 0.062  # A shorter object is assumed not to be a stack of two.
_MIN_COVER_HEIGHT_M = 0.005
_SIZE_TOLERANCE_M = 0.003
_MAX_PRINTED_BLOCK_M = 0.08  # A wider printed box is a package.
_MAX_ROUND_FILL = 0.865  # Of the bounding rectangle. A disc fills 0.785.
_MIN_SIDE_PX = 2.5  # A gap that spans fewer pixels cannot be measured.
_MAX_CLEAN_SCATTER_M = 0.0001  # Median deviation of a flat top. Noisier depth fills in a gap.


def object_below(entity: Entity, scene: Scene) -> Entity | None:
    """The solid object that an entity stands on. Flat entities and containers do not count."""
    support = scene.find(entity.support_id)
    return support if support and support.is_solid else None


def stack_under(entity: Entity, scene: Scene) -> list[Entity]:
    """An entity and the solid objects under it, from the bottom up."""
    stack = [entity]
    while (below := object_below(stack[0], scene)) and below not in stack:
        stack.insert(0, below)
    return stack


def entities_on(entity: Entity, scene: Scene) -> list[Entity]:
    """Every entity that lies on or in this one, directly or indirectly, highest first."""
    found = [entity]
    for below in found:  # A breadth-first search: the list grows during the loop.
        found += [each for each in scene.entities if each not in found and _lies_on(each, below)]
    return sorted(found[1:], key=lambda each: -each.top_z_m)


def _lies_on(upper: Entity, lower: Entity) -> bool:
    if upper.support_id == lower.id:
        return True
    if upper.support_id and lower.is_solid and not np.isclose(upper.rotation[2, 2], 1.0):
        # A leaning thing rests on whatever reaches its underside.
        half_m = upper.size_m / 2
        local_m = (lower.points_m - upper.center_m) @ upper.rotation + (0, 0, half_m[2])
        touches = (np.abs(local_m) < (*half_m[:2], _RESTING_GAP_M)).all(axis=1)
        is_other = lower.id != upper.id and lower.support_id != upper.id
        return is_other and bool((touches & (local_m[:, 0] > 0)).sum() >= _MIN_CONTACT_POINTS)
    # A plank across two blocks has only one of them as its support.
    return (
        upper.is_solid
        and lower.is_solid
        and upper.visible_fraction > 0
        and upper.bottom_z_m > lower.bottom_z_m + _RESTING_GAP_M
        and abs(upper.bottom_z_m - lower.top_z_m) < _RESTING_GAP_M
        and upper.outline.intersection(lower.outline).area
        > _MIN_OVERLAP_FRACTION * min(upper.outline.area, lower.outline.area)
    )


def has_gap_below(entity: Entity, scene: Scene) -> bool:
    """Whether the entity's visible side ends well above its supposed support."""
    unseen_m = _unseen_height_m(entity)
    return bool(
        unseen_m > _MIN_HIDDEN_HEIGHT_M
        # A narrow entity may be a sliver that noise has cut off the side of another.
        and entity.size_m[:2].min() > _MIN_HIDDEN_HEIGHT_M
        and unseen_m * _side_px_per_m(entity, scene) > _MIN_SIDE_PX
    )


def may_hide_another(entity: Entity, scene: Scene) -> bool:
    """Whether an object could be hidden under this one.

    True if a gap is visible, or if the entity is as tall as two objects and the camera, from right
    above, cannot see its sides. The second case alone does not justify moving the entity.
    """
    height_m = entity.height_m
    return has_gap_below(entity, scene) or (
        _unseen_height_m(entity) > 0
        and height_m > _MIN_STACK_HEIGHT_M
        and height_m * _side_px_per_m(entity, scene) < 2 * _MIN_SIDE_PX
        and _is_block(entity)
    )


def _is_block(entity: Entity) -> bool:
    """Whether an entity looks like a block that stacks flush, unlike a can or a bottle."""
    width_m, length_m = sorted(entity.size_m[:2])
    is_small_box = not _is_round(entity) and length_m < min(_MAX_PRINTED_BLOCK_M, 2 * width_m)
    return entity.is_solid and is_prism(entity) and (is_small_box or is_plain(entity.picture))


def _is_round(entity: Entity) -> bool:
    return bool(entity.outline.area < _MAX_ROUND_FILL * entity.size_m[:2].prod())


def could_hide_unseen(cover: Entity, like: Entity, scene: Scene) -> bool:
    """Whether an object as large as ``like`` could be under ``cover`` with no visible gap."""
    sizes = zip(sorted(like.size_m[:2]), sorted(cover.size_m[:2]), strict=True)
    return bool(
        all(inner_m < outer_m + _SIZE_TOLERANCE_M for inner_m, outer_m in sizes)
        and like.outline.area < 1.1 * cover.outline.area
        # The corners of a cube would show under a disc of its width.
        and _diameter_m(like) < _diameter_m(cover) + _SIZE_TOLERANCE_M
        and cover.height_m > like.height_m + _MIN_COVER_HEIGHT_M
        and like.height_m > _MIN_HIDDEN_HEIGHT_M
        and cover.is_solid
        and cover.visible_fraction > 0
        and has_flat_top(cover)
        and is_prism(cover)
        and (is_side_out_of_sight(cover, like.height_m, scene) or _is_noisy(cover))
    )


def is_side_out_of_sight(entity: Entity, height_m: float, scene: Scene) -> bool:
    """Whether the camera is so nearly above the entity that a gap of this height cannot show."""
    return height_m * _side_px_per_m(entity, scene) <= _MIN_SIDE_PX


def _diameter_m(entity: Entity) -> float:
    """The footprint's widest extent. A rectangle's is its diagonal, as noise rounds corners off."""
    size_m = entity.size_m[:2]
    return float(size_m.max() if _is_round(entity) else np.hypot(*size_m))


def _is_noisy(entity: Entity) -> bool:
    """Whether the points on an entity's flat top scatter in height, or are missing."""
    heights_m = entity.points_m[:, 2]
    top_m = heights_m[heights_m > entity.top_z_m - _MIN_COVER_HEIGHT_M]
    return not len(top_m) or bool(
        np.median(np.abs(top_m - np.median(top_m))) > _MAX_CLEAN_SCATTER_M
    )


def has_room_under(entity: Entity) -> bool:
    """Whether the entity is tall enough to believe a user who says that an object is under it."""
    height_m = entity.height_m
    has_gap = (
        height_m > 2 * _MIN_HIDDEN_HEIGHT_M and _unseen_height_m(entity) > _MIN_HIDDEN_HEIGHT_M
    )
    return entity.is_solid and (height_m > _MIN_STACK_HEIGHT_M or has_gap)


def needs_shallow_grasp(step: Step, scene: Scene) -> bool:
    """Whether to grasp a step's object near its top, and to measure it again after lifting.

    This avoids picking up two objects at once, or releasing from too high. It is slower, so without
    a visible gap it is used only in steps that move a set of objects or uncover one.
    """
    thing = scene.entity(step.object_id)
    # An upright box that reaches well below its support's top shows that the underside is unknown.
    below = object_below(thing, scene)
    is_upright = np.isclose(thing.rotation[2, 2], 1.0)
    if below and is_upright and below.top_z_m - thing.bottom_z_m > _MIN_HIDDEN_HEIGHT_M:
        return True
    return has_gap_below(thing, scene) or (
        _moves_set_or_uncovers(step) and _may_be_several(thing, scene)
    )


def needs_end_grasp(step: Step, scene: Scene) -> bool:
    """Whether to grasp a step's object by one end, since it may be a row of cubes."""
    thing = scene.find(step.object_id)
    return thing is not None and _moves_set_or_uncovers(step) and row_length(thing) > 1


def _moves_set_or_uncovers(step: Step) -> bool:
    return bool(step.batch) or step.relation is Relation.ASIDE


def _may_be_several(entity: Entity, scene: Scene) -> bool:
    """Whether the entity may really be several objects, lying flush or stacked."""
    height_m, widths_m = entity.height_m, entity.size_m[:2]
    if may_hide_another(entity, scene) or max(cube_counts(entity)) > 1:
        return True
    has_equal_sides = abs(height_m - widths_m).max() < 2 * _SIZE_TOLERANCE_M  # Such as a cube.
    if has_equal_sides or height_m < 2 * _MIN_HIDDEN_HEIGHT_M or not has_flat_top(entity):
        return False
    if not _is_block(entity):
        return False
    is_side_unseen = height_m * _side_px_per_m(entity, scene) < 2 * _MIN_SIDE_PX
    return bool(is_side_unseen or height_m > min(_MIN_STACK_HEIGHT_M, 1.5 * widths_m.max()))


def _unseen_height_m(entity: Entity) -> float:
    """Height of the gap under a prism or a ball. Any other shape may hide its own lower part."""
    heights_m = entity.points_m[:, 2]
    if not entity.is_solid or entity.visible_fraction == 0 or len(heights_m) < 30:
        return 0.0
    if (heights_m > entity.top_z_m - 0.003).mean() > 0.4 and is_prism(entity):
        return float(heights_m.min()) - entity.bottom_z_m
    if (ball_z_m := ball_bottom_z_m(entity)) is None:
        return 0.0
    return min(ball_z_m, float(heights_m.min())) - entity.bottom_z_m


def _side_px_per_m(entity: Entity, scene: Scene) -> float:
    """Pixels per metre of height, on the side of the entity that faces the camera."""
    camera = scene.view_of(entity).camera
    camera_m = camera.optical_to_base[:3, 3]
    depth_m = max(float(camera_m[2]) - entity.top_z_m, 0.1)
    return camera.intrinsics.fx * float(entity.outline.distance(Point(camera_m[:2]))) / depth_m**2


def corrected_after_lift(lifted: Entity, others: Iterable[Entity]) -> Entity:
    """Correct a lifted object's size from the entities that are still visible in its old place.

    ``lifted`` is in its pose before the pick. The bottom of its box is raised to the top of any
    entity in ``others`` at the same place. For a row of cubes, the cubes left behind are removed.
    """
    others = [each for each in others if each.id != lifted.id and each.is_solid]
    if (count := row_length(lifted)) > 1:
        same_height = [e for e in others if abs(e.top_z_m - lifted.top_z_m) < _MIN_COVER_HEIGHT_M]
        cube_centers = (part_of_row(lifted, i, i + 1).outline.centroid for i in range(count))
        lifted_indices = [
            i
            for i, center in enumerate(cube_centers)
            if not any(e.outline.contains(center) for e in same_height)
        ]
        if 0 < len(lifted_indices) < count:
            lifted = part_of_row(lifted, lifted_indices[0], lifted_indices[-1] + 1)
    tops_m = [
        each.top_z_m
        for each in others
        if lifted.bottom_z_m + 0.005 < each.top_z_m < lifted.top_z_m - 0.005
        and each.outline.intersection(lifted.outline).area
        > 0.5 * min(each.outline.area, lifted.outline.area)
    ]
    return lifted.spanning(max(tops_m), lifted.top_z_m) if tops_m else lifted
