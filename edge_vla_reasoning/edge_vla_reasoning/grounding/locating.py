"""Filters entities by where they are: beside landmarks, in a part of the table, or by themselves.

A landmark may be of the entity's own kind, so no entity ever counts as its own landmark.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from shapely.geometry import MultiPoint, Point

from edge_vla_common.scene_analysis.stacking import entities_on, may_hide_another, object_below
from edge_vla_common.types.description import Anchor, Region, Side, State
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding import spatial
from edge_vla_reasoning.grounding.forms import is_lying, is_upright
from edge_vla_reasoning.grounding.spatial import NEAR_M, SIDE_OF_RELATION, TIE_M, rests_on
from edge_vla_reasoning.grounding.viewpoints import direction_of, parts_of, visible_table

BY_DISTANCE = ("nearest", "farthest")
_SIDEWAYS = ("left_of", "right_of", "in_front_of", "behind")
_OPPOSITE: dict[Side, Side] = {"left": "right", "right": "left", "front": "back", "back": "front"}
_MIN_APART_M = 0.04  # With a smaller gap, an entity is not apart even on a crowded table.
_APART_RATIO = 1.5  # An entity whose gap is this much smaller than the widest is not apart.


def related(
    among: Sequence[Entity], anchor: Anchor, landmarks: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """Every entity in the anchor's relation to its landmarks, or to as many as it counts."""
    relation, landmark = anchor.relation, anchor.landmark
    if relation in BY_DISTANCE:
        return _by_distance(among, landmarks, TIE_M if relation == "nearest" else -TIE_M)
    if relation == "apart_from":
        return _apart(among, landmarks) if landmarks else []
    if relation == "among":
        return [each for each in among if _is_surrounded(each, landmarks)]

    def holds(entity: Entity, other: Entity) -> bool:
        if relation in (*_SIDEWAYS, "near") and _are_stacked(entity, other):
            return False
        return spatial.is_related(entity, relation, other, scene, anchor.viewpoint)

    truths = {e: [holds(e, each) for each in landmarks if each is not e] for e in among}
    # Two things cannot both be under one thing: "on the two mats" means on either.
    needed = 1 if relation in spatial.SUPPORT_RELATIONS else max(landmark.count, 1)
    found = [entity for entity in among if sum(truths[entity]) >= needed]
    if relation in SIDE_OF_RELATION and landmark.several and not landmark.any_will_do:
        return [entity for entity in found if all(truths[entity])] or found  # "Left of the cups".
    return found


def stacked_below(
    among: Sequence[Entity], anchor: Anchor, landmarks: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """For "below" in an instruction: under a landmark if anything is, else lower in the image."""
    if under := [e for e in among if any(rests_on(each, e) for each in landmarks)]:
        return under
    if any(may_hide_another(each, scene) for each in landmarks):
        among = [each for each in among if not each.is_solid]
    return related(among, anchor, landmarks, scene)


def best_related(
    found: Sequence[Entity], anchor: Anchor, landmarks: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """Of the entities in a relation, the one that is clearly its best example, or else all."""
    relation = anchor.relation
    if len(landmarks) != 1 or relation not in (*SIDE_OF_RELATION, "near", "under"):
        return list(found)
    carrier = object_below(landmarks[0], scene)
    if relation in ("below", "under") and carrier and carrier in found:
        return [carrier]
    if relation in _SIDEWAYS:
        offsets_m = {
            e: spatial.offset_m(e, relation, landmarks[0], scene, anchor.viewpoint) for e in found
        }
        found = [e for e, (along_m, across_m) in offsets_m.items() if along_m > across_m] or found
    # "Next to" is vaguer than "nearest", so its tolerance for ties is three times as large.
    return _by_distance(found, landmarks, 3 * TIE_M)


def gap_to_region_m(entity: Entity, region: Region, scene: Scene) -> float:
    """How far the entity's centre is outside a region of the visible table, or 0 if inside."""
    center_m = entity.center_m[:2]
    if region in (Region("side", ("left",), "robot"), Region("side", ("right",), "robot")):
        # The robot's own midline divides its sides.
        return max(-float(center_m @ direction_of(region.sides[0], "robot", scene)), 0.0)
    table = visible_table(scene)
    # An entity at the border of the view belongs to the part that is nearest to it.
    outside_m = table.distance(Point(center_m))
    gaps_m = (part.distance(Point(center_m)) for part in parts_of(table, region, scene))
    return max(float(min(gaps_m, default=np.inf) - outside_m - 1e-6), 0.0)


def straddles(entity: Entity, region: Region, scene: Scene) -> bool:
    """Whether the region is a half of the table, and the entity reaches into the other half."""
    if region.part != "side" or len(region.sides) != 1:
        return False
    other = replace(region, sides=(_OPPOSITE[region.sides[0]],))
    return bool(gap_to_region_m(entity, other, scene) < entity.size_m[:2].min() / 2)


def container_of(entity: Entity, scene: Scene) -> Entity | None:
    return next((e for e in scene.entities if e.is_hollow and _is_inside(entity, e)), None)


def _is_inside(entity: Entity, container: Entity) -> bool:
    return entity is not container and rests_on(entity, container)


def in_state(among: Sequence[Entity], state: State, scene: Scene) -> list[Entity]:
    """The entities in a state. Print and flat labels are not contents."""
    if state == "loose":
        return [each for each in among if not container_of(each, scene)]
    if state == "alone":
        return _apart(among, [each for each in scene.entities if not each.is_flat])
    if state in ("upright", "lying"):
        return list(filter(is_upright if state == "upright" else is_lying, among))
    occupied = {e for e in among if any(not each.is_flat for each in entities_on(e, scene))}
    return [entity for entity in among if (entity in occupied) == (state == "occupied")]


def _are_stacked(one: Entity, other: Entity) -> bool:
    return rests_on(one, other) or rests_on(other, one)


def _by_distance(
    among: Sequence[Entity], landmarks: Sequence[Entity], tie_m: float
) -> list[Entity]:
    """The entities nearest to a landmark, with ties. A negative ``tie_m`` gives the farthest."""
    keys = {
        entity: min(float(np.linalg.norm((entity.center_m - e.center_m)[:2])) for e in others)
        / tie_m
        for entity in among
        if (others := [each for each in landmarks if each is not entity])
    }
    return spatial.at_rank(list(keys), list(keys.values()), 1)


def _apart(among: Sequence[Entity], others: Sequence[Entity]) -> list[Entity]:
    """The entities that are near none of the others, or on a crowded table the least near."""
    gaps_m = {
        entity: min(
            (
                entity.outline.distance(each.outline)
                for each in others
                if each is not entity and not (entity.is_hollow and rests_on(each, entity))
            ),
            default=np.inf,
        )
        for entity in among
    }
    enough_m = np.clip(max(gaps_m.values(), default=0.0) / _APART_RATIO, _MIN_APART_M, NEAR_M)
    return [entity for entity in among if gaps_m[entity] >= enough_m]


def _is_surrounded(entity: Entity, landmarks: Sequence[Entity]) -> bool:
    near = [
        each
        for each in landmarks
        if each is not entity and entity.outline.distance(each.outline) <= 2 * NEAR_M
    ]
    hull = MultiPoint([each.center_m[:2] for each in near]).convex_hull
    return bool(hull.contains(Point(entity.center_m[:2]))) or any(
        spatial.is_between(entity, *pair) for pair in combinations(near, 2)
    )
