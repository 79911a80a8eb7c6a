"""Geometric checks that decide, from the camera and the joint states, whether a step is done."""

from collections.abc import Collection, Iterator

import numpy as np
from shapely.geometry import Point

from edge_vla_agent.parameters import Tolerances
from edge_vla_agent.wording import destination, quoted
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.surfaces import ending_surface
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import AREA_RELATIONS, Relation, Step
from edge_vla_common.types.scene import Entity, Scene

# Below this visible fraction, an entity's centre is too uncertain to show a small shift.
_MIN_VISIBLE_FRACTION = 0.9


def placement_flaw(step: Step, scene: Scene, tolerances: Tolerances) -> str | None:
    """None if the scene shows a ``PLACE`` step to be done, or else a clause that says why not."""
    thing, target = scene.find(step.object_id), scene.find(step.target_id)
    if thing is None or thing.visible_fraction == 0:
        return f"I cannot see {quoted(step.object_name)}"
    if step.has_target and target is None:
        return f"I cannot see {quoted(step.target_name)}"
    if areas.avoided_by(step).intersects(thing.outline):
        return f"{quoted(step.object_name)} is in a place that you ruled out"
    if ending_surface(step, scene) not in ("", scene.surface_of(thing).name):
        return f"{quoted(step.object_name)} is not {destination(step)}"
    if step.relation in AREA_RELATIONS:
        is_placed = _holds_apart_from_area(step, thing, scene, tolerances)
    elif target and step.has_target:
        is_placed = _is_at_its_target(step, thing, target, scene, tolerances)
    else:
        is_placed = _is_at_its_spot(step, thing, scene, tolerances)
    if step.area:
        shape = areas.shape_of(step.area, areas.origin_of(step, scene))
        is_placed = is_placed and shape.covers(Point(thing.center_m[:2]))
    return None if is_placed else f"{quoted(step.object_name)} is not {destination(step)}"


def _holds_apart_from_area(step: Step, thing: Entity, scene: Scene, tolerances: Tolerances) -> bool:
    """Whether what a relation demands beyond its area holds: no raised support, or both targets."""
    if step.relation not in (Relation.REGION, Relation.BETWEEN):
        return step.area is not None
    support, second = scene.find(thing.support_id), scene.find(step.second_target_id)
    if support and not support.is_flat:
        return False
    if step.relation is Relation.REGION:
        return step.area is not None
    if second is None:
        return False
    strip, _ = areas.between(scene.entity(step.target_id), second)
    return bool(strip.distance(Point(thing.center_m[:2])) <= tolerances.edge_margin_m)


def _is_at_its_target(
    step: Step, thing: Entity, target: Entity, scene: Scene, tolerances: Tolerances
) -> bool:
    depth_inside_m = _depth_inside(target, thing.center_m)
    if step.relation is Relation.ON:
        rests = (
            thing.support_id == target.id
            or abs(thing.bottom_z_m - target.top_z_m) <= tolerances.resting_gap_m
        )
        return rests and depth_inside_m >= tolerances.edge_margin_m
    if step.relation is Relation.IN:
        below_rim = thing.bottom_z_m < target.top_z_m - tolerances.edge_margin_m
        return below_rim and depth_inside_m >= tolerances.edge_margin_m
    gap_m = float(thing.outline.distance(target.outline))
    has_gap = gap_m <= tolerances.near_gap_m
    if step.gap_m is not None:
        has_gap = abs(gap_m - step.gap_m) <= areas.PRECISION_M
    return (
        depth_inside_m <= -tolerances.edge_margin_m
        and has_gap
        and (step.area is not None or _on_the_named_side(step.relation, thing, target, scene))
    )


def _is_at_its_spot(step: Step, thing: Entity, scene: Scene, tolerances: Tolerances) -> bool:
    """Whether the object is at ``spot_m``. For ``ASIDE``: away from it, and on the table."""
    distance_to_spot_m = (
        np.inf if step.spot_m is None else np.linalg.norm(thing.center_m[:2] - step.spot_m)
    )
    if step.relation is Relation.AT_PLACE_OF:
        return bool(distance_to_spot_m <= tolerances.displacement_m)
    # The longest horizontal extent of any of the box's axes, which may be tilted.
    length_m = (thing.size_m * np.linalg.norm(thing.rotation[:2], axis=0)).max()
    return scene.find(thing.support_id) is None and bool(distance_to_spot_m > length_m)


def is_perched(step: Step, earlier: Entity, scene: Scene, tolerances: Tolerances) -> bool:
    """Whether an object that seems to be inside a container is in fact resting on its rim.

    Perception cannot see the object's underside there, and assumes that it reaches the floor. This
    check uses the object's height from an ``earlier`` observation instead.
    """
    if step.relation is not Relation.IN:
        return False
    underside_z_m = scene.entity(step.object_id).top_z_m - earlier.height_m
    return underside_z_m > scene.entity(step.target_id).top_z_m - tolerances.edge_margin_m


def is_pointing_at(arm: ArmState, entity: Entity) -> bool:
    """Whether the joint states put the fingertips over the entity."""
    tool_m = arm.tool_to_base[:3, 3]
    return bool(tool_m[2] > entity.top_z_m and _depth_inside(entity, tool_m) > 0)


def displacement_m(before: Entity, after: Entity) -> float:
    """How far an entity's centre has moved horizontally."""
    return float(np.linalg.norm(after.center_m[:2] - before.center_m[:2]))


def disturbed(step: Step, before: Scene, after: Scene, tolerances: Tolerances) -> Iterator[Entity]:
    """Yield the other objects that moved or vanished near the step's grasp or release.

    Changes farther from those two points are assumed to have been made by a person.
    """
    grasp_and_release = [
        Point(thing.center_m[:2])
        for scene in (before, after)
        if (thing := scene.find(step.object_id))
    ]
    for earlier in before.entities:
        if (
            earlier.id not in (step.object_id, step.target_id)
            and not earlier.is_flat
            and earlier.support_id != step.object_id
            and earlier.visible_fraction >= _MIN_VISIBLE_FRACTION
            and any(
                earlier.outline.distance(spot) <= tolerances.hand_radius_m
                for spot in grasp_and_release
            )
            and has_left(earlier, after, tolerances)
        ):
            yield earlier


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


def is_undone(step: Step, before: Scene, after: Scene, tolerances: Tolerances) -> bool:
    """Whether a ``PLACE`` step that held in the scene ``before`` does not hold in ``after``.

    Its object or target must be seen to have moved. Being covered by a later step does not count.
    """
    ids = [step.object_id, *([step.target_id, step.second_target_id] if step.has_target else [])]
    things = filter(None, map(before.find, ids))
    has_changed = any(has_left(each, after, tolerances) for each in things)
    return has_changed and placement_flaw(step, after, tolerances) is not None


def has_left(earlier: Entity, after: Scene, tolerances: Tolerances) -> bool:
    """Whether the scene ``after`` shows that an entity has moved or gone."""
    current = after.find(earlier.id)
    if current is not None:
        shifted = displacement_m(earlier, current) > tolerances.displacement_m
        return shifted and current.visible_fraction >= _MIN_VISIBLE_FRACTION
    # Touching objects may merge into one entity, so "gone" also requires its place to be empty.
    return not any(
        not other.is_flat and other.outline.intersects(earlier.outline) for other in after.entities
    )


def _depth_inside(entity: Entity, position_m: FloatArray) -> float:
    """The horizontal distance to the entity's outline: positive inside it, negative outside."""
    point, outline = Point(position_m[:2]), entity.outline
    distance_m = float(outline.exterior.distance(point))
    return distance_m if outline.contains(point) else -distance_m


def _on_the_named_side(
    relation: Relation | None, thing: Entity, target: Entity, scene: Scene
) -> bool:
    if (side := areas.pictures_side(relation, scene)) is None:
        return True
    offset_m = thing.center_m[:2] - target.center_m[:2]
    return bool(offset_m @ side > np.linalg.norm(offset_m) / np.sqrt(2))  # Within 45 degrees.
