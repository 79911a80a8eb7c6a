"""Deciding from what the sensors show whether a step is done."""

from collections.abc import Iterator

import numpy as np
from shapely.geometry import Point

from edge_vla_agent.executive.wording import destination, quoted
from edge_vla_agent.parameters import Tolerances
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import TARGET_RELATIONS, Relation, Step
from edge_vla_common.types.scene import Entity, Scene

# Below this share in view, an entity's centre is too uncertain to show a small shift.
_WELL_SEEN = 0.9


def placement_flaw(step: Step, scene: Scene, tolerances: Tolerances) -> str | None:
    """Why the scene does not show a ``PLACE`` step done, as a clause, or None if it does."""
    thing, target = scene.find(step.object_id), scene.find(step.target_id)
    if thing is None or thing.visible_fraction == 0:
        return f"I cannot see {quoted(step.object_name)}"
    if step.relation in (Relation.ASIDE, Relation.AT_PLACE_OF):
        holds = _is_at_its_spot(step, thing, scene, tolerances)
        return None if holds else f"{quoted(step.object_name)} is not {destination(step)}"
    if target is None:
        return f"I cannot see {quoted(step.target_name)}"

    depth_inside_m = _depth_inside(target, thing.center_m)
    if step.relation is Relation.ON:
        rests = (
            thing.support_id == target.id
            or abs(thing.bottom_z_m - target.top_z_m) <= tolerances.resting_gap_m
        )
        holds = rests and depth_inside_m >= tolerances.edge_margin_m
    elif step.relation is Relation.IN:
        below_rim = thing.bottom_z_m < target.top_z_m - tolerances.edge_margin_m
        holds = below_rim and depth_inside_m >= tolerances.edge_margin_m
    else:
        holds = (
            depth_inside_m <= -tolerances.edge_margin_m
            and thing.outline.distance(target.outline) <= tolerances.near_gap_m
            and _on_the_named_side(step.relation, thing, target, scene)
        )
    return None if holds else f"{quoted(step.object_name)} is not {destination(step)}"


def _is_at_its_spot(step: Step, thing: Entity, scene: Scene, tolerances: Tolerances) -> bool:
    """At the step's spot, or for ``ASIDE`` on the bare table and clear of it."""
    away_m = np.inf if step.spot_m is None else np.linalg.norm(thing.center_m[:2] - step.spot_m)
    if step.relation is Relation.AT_PLACE_OF:
        return bool(away_m <= tolerances.displacement_m)
    return scene.find(thing.support_id) is None and bool(away_m > thing.size_m[:2].max())


def is_perched(step: Step, was: Entity, scene: Scene, tolerances: Tolerances) -> bool:
    """Whether a thing that seems to be in a container stands too high for that, by its old size.

    The camera cannot see its underside there, and takes it to reach the floor.
    """
    if step.relation is not Relation.IN:
        return False
    underside_z_m = scene.entity(step.object_id).top_z_m - float(was.size_m[2])
    return underside_z_m > scene.entity(step.target_id).top_z_m - tolerances.edge_margin_m


def is_pointing_at(arm: ArmState, entity: Entity) -> bool:
    """Whether the joint states put the fingertips over the entity."""
    tool_m = arm.tool_to_base[:3, 3]
    return bool(tool_m[2] > entity.top_z_m and _depth_inside(entity, tool_m) > 0)


def displacement_m(before: Entity, after: Entity) -> float:
    return float(np.linalg.norm(after.center_m[:2] - before.center_m[:2]))


def disturbed(step: Step, before: Scene, after: Scene, tolerances: Tolerances) -> Iterator[Entity]:
    """Bystanders that moved or vanished beside the spots where the hand worked.

    One that moved elsewhere was moved by somebody else, and says nothing about the step.
    """
    spots = [
        Point(thing.center_m[:2])
        for scene in (before, after)
        if (thing := scene.find(step.object_id))
    ]
    for was in before.entities:
        if (
            was.id not in (step.object_id, step.target_id)
            and not was.is_flat
            and was.support_id != step.object_id
            and was.visible_fraction >= _WELL_SEEN
            and any(was.outline.distance(spot) <= tolerances.hand_radius_m for spot in spots)
            and has_left(was, after, tolerances)
        ):
            yield was


def is_undone(step: Step, then: Scene, now: Scene, tolerances: Tolerances) -> bool:
    """Whether a ``PLACE`` step that one look showed done has since been upset.

    Its object or its target must be seen to have gone. Being covered by later work is no harm.
    """
    ids = [step.object_id, *([step.target_id] if step.relation in TARGET_RELATIONS else [])]
    things = filter(None, map(then.find, ids))
    has_changed = any(has_left(each, now, tolerances) for each in things)
    return has_changed and placement_flaw(step, now, tolerances) is not None


def has_left(was: Entity, after: Scene, tolerances: Tolerances) -> bool:
    """Whether a later look shows that a thing has moved or gone."""
    now = after.find(was.id)
    if now is not None:
        shifted = displacement_m(was, now) > tolerances.displacement_m
        return shifted and now.visible_fraction >= _WELL_SEEN
    # Things that touch may be seen as one, so a lost id counts only if its place is bare.
    return not any(
        not other.is_flat and other.outline.intersects(was.outline) for other in after.entities
    )


def _depth_inside(entity: Entity, position_m: FloatArray) -> float:
    """The distance from above to the entity's outline: positive inside it, negative outside."""
    point, outline = Point(position_m[:2]), entity.outline
    distance_m = float(outline.exterior.distance(point))
    return distance_m if outline.contains(point) else -distance_m


def _on_the_named_side(
    relation: Relation | None, thing: Entity, target: Entity, scene: Scene
) -> bool:
    if relation is Relation.NEAR:
        return True
    offset_m = thing.center_m[:2] - target.center_m[:2]
    sideways_m = float(offset_m @ scene.camera.rightward)
    if relation is Relation.LEFT_OF:
        sideways_m = -sideways_m
    # More to that side than in front or behind.
    return sideways_m > float(np.linalg.norm(offset_m) / np.sqrt(2))
