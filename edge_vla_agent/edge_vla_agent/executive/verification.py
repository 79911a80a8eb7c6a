"""Geometric checks that decide, from the camera and the joint states, whether a step is done."""

import numpy as np
import shapely
from shapely.geometry import Point

from edge_vla_agent.executive.disturbance import SAME_SIZE_M, has_left
from edge_vla_agent.parameters import Tolerances
from edge_vla_agent.wording import destination, quoted
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.shapes import bounding_sides_m, opening_of
from edge_vla_common.scene_analysis.surfaces import ending_surface
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import AREA_RELATIONS, Relation, Step
from edge_vla_common.types.scene import Entity, Scene

_SAME_SIZE_FRACTION = 0.05  # Those of a long object differ by this much of its length more.
_MAX_HEIGHT_TO_ROOM = 1.2  # How far an inferred height may exceed the room above a floor.
_MIN_LIFT_M = 0.004
_MIN_INSIDE_FRACTION = 0.9  # An object with less of its footprint in an opening touches the rim.
_MIN_LOW_FRACTION = 0.05  # If more of its points are deep in a container, it has gone in.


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
        # A thing that leans on a raised target, or lies in the bend of a thin one, is not on it.
        is_lifted = thing.bottom_z_m > target.bottom_z_m + min(target.height_m / 2, _MIN_LIFT_M)
        return (
            rests and (is_lifted or target.is_flat) and depth_inside_m >= tolerances.edge_margin_m
        )
    if step.relation is Relation.IN:
        below_rim = thing.bottom_z_m < target.top_z_m - tolerances.edge_margin_m
        is_in_opening = not target.is_hollow or opening_of(target).covers(Point(thing.center_m[:2]))
        return below_rim and is_in_opening and depth_inside_m >= tolerances.edge_margin_m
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
    check uses the object's size from an ``earlier`` observation instead.
    """
    thing, target = scene.find(step.object_id), scene.find(step.target_id)
    if step.relation is not Relation.IN or thing is None or target is None:
        return False
    opening, height_m = opening_of(target), _present_height_m(earlier, thing, target)
    dip_m = tolerances.edge_margin_m
    if thing.outline.intersection(opening).area < _MIN_INSIDE_FRACTION * thing.outline.area:
        dip_m = max(dip_m, min(height_m, target.height_m) / 2)  # A curved thing sags into a rim.
    x_m, y_m, z_m = thing.points_m.T
    is_low = z_m < target.top_z_m - max(dip_m, tolerances.resting_gap_m)
    if (is_low & shapely.contains_xy(opening, x_m, y_m)).sum() > _MIN_LOW_FRACTION * len(z_m):
        return False
    return thing.top_z_m - height_m > target.top_z_m - dip_m


def _present_height_m(earlier: Entity, thing: Entity, container: Entity) -> float:
    """An object's height in its present pose. Its diagonal is the same in any pose."""
    before_m, now_m = (np.sort(bounding_sides_m(each)) for each in (earlier, thing))
    if np.abs(now_m - before_m).max() < SAME_SIZE_M + _SAME_SIZE_FRACTION * before_m.max():
        return earlier.height_m
    squared_m2 = (earlier.size_m**2).sum() - (now_m**2).sum()
    height_m = float(np.sqrt(max(squared_m2, earlier.size_m.min() ** 2)))
    # If that would reach through the floor, a part of the footprint is only hidden.
    room_m = thing.top_z_m - container.bottom_z_m
    return height_m if height_m < _MAX_HEIGHT_TO_ROOM * room_m + SAME_SIZE_M else earlier.height_m


def is_pointing_at(arm: ArmState, entity: Entity) -> bool:
    """Whether the joint states put the fingertips over the entity."""
    tool_m = arm.tool_to_base[:3, 3]
    return bool(tool_m[2] > entity.top_z_m and _depth_inside(entity, tool_m) > 0)


def is_undone(step: Step, before: Scene, after: Scene, tolerances: Tolerances) -> bool:
    """Whether a ``PLACE`` step that held in the scene ``before`` does not hold in ``after``.

    Its object or target must be seen to have moved. Being covered by a later step does not count.
    """
    ids = [step.object_id, *([step.target_id, step.second_target_id] if step.has_target else [])]
    things = filter(None, map(before.find, ids))
    has_changed = any(has_left(each, after, tolerances) for each in things)
    return has_changed and placement_flaw(step, after, tolerances) is not None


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
