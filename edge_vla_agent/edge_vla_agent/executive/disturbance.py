"""Compares two scenes, to find what has moved although the robot was not to move it."""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.spatial import KDTree
from shapely.geometry import MultiPoint

from edge_vla_agent.parameters import Tolerances
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis.shapes import bounding_sides_m
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Entity, Scene

# Below this visible fraction, an entity's centre is too uncertain to show a small shift.
_MIN_VISIBLE_FRACTION = 0.9
_MIN_PARTIAL_FRACTION = 0.5  # Below this, it cannot show any shift.
SAME_SIZE_M = 0.008  # Two measurements of one length differ by less.
_PARTLY_HIDDEN_FACTOR = 3  # How much farther a partly hidden entity must move to show it.
_MIN_TOPPLE_M = 0.02
_ANGLES_RAD = np.radians(np.arange(0, 360, 15))
_DIRECTIONS = np.array([np.cos(_ANGLES_RAD), np.sin(_ANGLES_RAD)])
_MIN_POINTS = 50
_MIN_VACATED_FRACTION = 0.35  # Of an entity's points. A new mask of a still entity loses fewer.
_MIN_SPACING_RAD = 0.005  # Rays from the camera that are closer than this meet the same surface.
_TOUCH_M = 0.015


class DisturbanceError(EdgeVlaError):
    """The arm may have displaced or lost something. More motion could do harm, so none is made."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.NOT_VERIFIED, message)


def displacement_m(before: Entity, after: Entity) -> float:
    """How far an entity's centre has moved horizontally."""
    return float(np.linalg.norm(after.center_m[:2] - before.center_m[:2]))


def shift_m(before: Entity, after: Entity) -> float:
    """How far an entity has surely moved horizontally.

    The footprint's centroid counts, since the box of a wedge-shaped thing may lie along either of
    its sides. The centroid also shifts if more or less of it is measured, as when a neighbour has
    uncovered it. So if its size has changed, only a shift that two opposite edges share counts.
    """
    moved_m = float(before.outline.centroid.distance(after.outline.centroid))
    sides_m = [np.sort(bounding_sides_m(each)) for each in (before, after)]
    if np.abs(sides_m[0] - sides_m[1]).max() < SAME_SIZE_M / 2:
        return moved_m
    old_m, new_m = (each.footprint_m @ _DIRECTIONS for each in (before, after))
    advances_m = [new_m.max(axis=0) - old_m.max(axis=0), new_m.min(axis=0) - old_m.min(axis=0)]
    return min(moved_m, max(float(np.min(advances_m, axis=0).max()), 0.0))


def _has_toppled(before: Entity, after: Entity) -> bool:
    """Whether an entity has become much lower and much longer. A new split changes only one way."""
    drop_m = before.height_m - after.height_m
    growth_m = bounding_sides_m(after).max() - bounding_sides_m(before).max()
    return bool(min(drop_m, before.top_z_m - after.top_z_m, growth_m) > _MIN_TOPPLE_M)


def disturbed(
    step: Step, before: Scene, after: Scene, tolerances: Tolerances, *, anywhere: bool = False
) -> Iterator[Entity]:
    """Yield the other objects that moved or vanished near the step's grasp or release.

    For a push, the whole way between the two counts. Changes farther away are assumed to have been
    made by a person, unless they count ``anywhere``, as they do after a fall.
    """
    things = filter(None, (scene.find(step.object_id) for scene in (before, after)))
    if (ends := MultiPoint([each.center_m[:2] for each in things])).is_empty:
        return
    way = ends.convex_hull if step.push else ends
    for earlier in before.entities:
        if (
            earlier.id not in (step.object_id, step.target_id)
            and not earlier.is_flat
            and earlier.support_id != step.object_id
            and (anywhere or earlier.outline.distance(way) <= tolerances.hand_radius_m)
        ):
            is_clear = earlier.visible_fraction >= _MIN_VISIBLE_FRACTION
            if (is_clear and has_left(earlier, after, tolerances)) or (
                _has_vacated(earlier, after) and not _was_part_of_load(earlier, step, before, after)
            ):
                yield earlier


def is_crowded(entity: Entity, scene: Scene) -> bool:
    """Whether another object touches an entity, and so may move when that is lifted."""
    return any(
        other.is_solid
        and other.id not in (entity.id, entity.support_id)
        and other.outline.distance(entity.outline) < _TOUCH_M
        for other in scene.entities
    )


def _has_vacated(earlier: Entity, after: Scene) -> bool:
    """Whether the camera now sees past much of an entity's surface.

    This needs no ids, so it holds for a thing that was partly hidden or is segmented differently.
    """
    if not earlier.is_solid or len(earlier.points_m) < _MIN_POINTS or not earlier.visible_fraction:
        return False
    if earlier.height_m < _TOUCH_M:  # The segmenter may miss so low a thing.
        return False
    # The robot is no entity, so what it has come to hide would seem to be gone.
    current = after.find(earlier.id)
    is_in_place = current and shift_m(earlier, current) < SAME_SIZE_M
    if current and is_in_place and current.visible_fraction < earlier.visible_fraction:
        return False
    camera_m = after.view_of(earlier).camera.optical_to_base[:3, 3]

    def rays(points_m: FloatArray) -> tuple[FloatArray, FloatArray]:
        ranges_m = np.linalg.norm(points_m - camera_m, axis=1)
        return (points_m - camera_m) / ranges_m[:, None], ranges_m

    old_rays, old_m = rays(earlier.points_m)
    new_rays, new_m = rays(np.vstack([np.zeros((0, 3)), *(e.points_m for e in after.entities)]))
    spacing_rad = max(np.median(KDTree(old_rays).query(old_rays, [6])[0]), _MIN_SPACING_RAD)
    _, nearest = KDTree(new_rays).query(old_rays, k=8, distance_upper_bound=spacing_rad)
    is_vacated = np.append(new_m, np.inf)[nearest].min(axis=1) > old_m + SAME_SIZE_M
    return bool(is_vacated.mean() > _MIN_VACATED_FRACTION)


def _was_part_of_load(earlier: Entity, step: Step, before: Scene, after: Scene) -> bool:
    """Whether a vanished entity was a fragment of the step's object, and has gone with it."""
    thing = before.find(step.object_id)
    known_ids = {each.id for each in before.entities}
    return (
        thing is not None
        and after.find(earlier.id) is None
        and thing.outline.distance(earlier.outline) < _TOUCH_M
        and earlier.outline.area < thing.outline.area / 3
        and all(each.id in known_ids or each.is_flat for each in after.entities)
    )


def displaced(
    before: Scene, after: Scene, carried_ids: Collection[int], tolerances: Tolerances
) -> Iterator[Entity]:
    """Yield each entity that has moved, at any distance, unless it or its support was carried."""
    for earlier in before.entities:
        if current := after.find(earlier.id):
            # If one outline covers the other, the shift may be a merge or split with a neighbour.
            small, large = sorted((earlier.outline, current.outline), key=lambda each: each.area)
            is_unclear = large.buffer(tolerances.edge_margin_m).covers(small)
        else:
            is_unclear = earlier.is_flat  # A flat entity that is missing may only be covered.
        if (
            not (is_unclear or earlier.id in carried_ids)
            and not (earlier.support_id and earlier.support_id in carried_ids)
            and earlier.visible_fraction >= _MIN_VISIBLE_FRACTION
            and has_left(earlier, after, tolerances)
        ):
            yield earlier


def is_mistaken(step: Step, before: Scene, after: Scene) -> bool:
    """Whether what has the object's id is a surface that another thing had, unmoved, before."""
    thing, earlier = after.find(step.object_id), before.find(step.object_id)
    others = [e.points_m for e in before.entities if e.is_solid and e.id != step.object_id]
    if not (thing and earlier and others and thing.visible_fraction and len(thing.points_m)):
        return False
    gaps_m, _ = KDTree(np.vstack(others)).query(thing.points_m)
    is_elsewhere = not thing.outline.intersects(earlier.outline)
    return is_elsewhere and bool(np.percentile(gaps_m, 65) < SAME_SIZE_M / 2)


def has_left(earlier: Entity, after: Scene, tolerances: Tolerances) -> bool:
    """Whether the scene ``after`` shows that an entity has moved or gone."""
    current = after.find(earlier.id)
    if current is not None:
        # An entity that is partly hidden must have moved farther to show it.
        is_clear = current.visible_fraction >= _MIN_VISIBLE_FRACTION
        limit_m = tolerances.displacement_m * (1 if is_clear else _PARTLY_HIDDEN_FACTOR)
        has_moved = shift_m(earlier, current) > limit_m or _has_toppled(earlier, current)
        return has_moved and current.visible_fraction >= _MIN_PARTIAL_FRACTION
    # Touching objects may merge into one entity, so "gone" also requires its place to be empty.
    return not any(
        not other.is_flat and other.outline.intersects(earlier.outline) for other in after.entities
    )
