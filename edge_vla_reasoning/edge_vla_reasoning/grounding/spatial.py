"""Spatial relations between two entities, and rankings by position and size.

Sides are measured along the table, from a `Viewpoint`. "Top" and "bottom" are the back and the
front, unless they name a layer of a stack.
"""

from collections.abc import Sequence

import numpy as np
from shapely.geometry import Point

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis.stacking import entities_on, object_below
from edge_vla_common.types.description import Ranking, Side, Viewpoint
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.viewpoints import direction_of

SIZE_ORDERS = ("least", "most", "shortest", "tallest")
SIDE_OF_ORDER: dict[str, Side] = {
    "left": "left", "right": "right", "front": "front", "back": "back", "top": "back",
    "bottom": "front",
}  # fmt: skip
SIDE_OF_RELATION: dict[str, Side] = {
    "left_of": "left", "right_of": "right", "in_front_of": "front", "behind": "back",
    "above": "back", "below": "front",
}  # fmt: skip
SUPPORT_RELATIONS = ("on", "in", "from")
NEAR_M = 0.12  # The widest gap between two footprints that are "near".
TIE_M = 0.015  # Positions that differ by less than this are tied.
_TOUCHING_M = 0.006  # The widest measured gap between two footprints that touch.
_BETWEEN_COSINE = -0.6  # "Between" needs an angle over 127 degrees at the middle entity.
_TIE_SIZE_RATIO = 1.08  # Sizes with a smaller ratio than this are tied.
# Words that also name a layer of a stack, mapped to (is on an object, is under an object).
_LAYERS = {"top": (True, False), "middle": (True, True), "bottom": (False, True)}


def order_keys(
    order: str, entities: Sequence[Entity], scene: Scene, viewpoint: Viewpoint = "picture"
) -> list[float]:
    """A sort key for each entity, scaled so that keys less than 1 apart are tied."""
    if order in SIZE_ORDERS:
        if order in ("shortest", "tallest"):
            sizes_m = np.maximum([entity.height_m for entity in entities], 0.003)
        else:
            sizes_m = np.cbrt(np.maximum([each.size_m for each in entities], 0.003).prod(axis=1))
        keys = np.log(sizes_m) / np.log(_TIE_SIZE_RATIO)
        return list(-keys if order in ("most", "tallest") else keys)
    places = np.array([entity.center_m[:2] for entity in entities]) / TIE_M
    if order in ("inner", "outer"):
        return list(np.linalg.norm(places, axis=1) * (1 if order == "inner" else -1))
    if order == "middle":
        places = np.column_stack(_along_and_across(places, "right", viewpoint, scene))
        return list(np.linalg.norm(places - np.median(places, axis=0), axis=1))
    return list(-places @ direction_of(SIDE_OF_ORDER[order], viewpoint, scene))


def ranked(rankings: Sequence[Ranking], among: Sequence[Entity], scene: Scene) -> list[Entity]:
    """The entities that satisfy all the rankings, with ties. "Top left" counts as one ranking."""
    found = list(among)
    is_single = len(rankings) == 1 and rankings[0].place <= 1
    if is_single and (in_stacks := _by_layer(rankings[0].order, found, scene)):
        return in_stacks
    sides = [each for each in rankings if each.place == 1 and each.order in SIDE_OF_ORDER]
    if found and len(sides) == len(rankings) == 2:
        return at_rank(found, _summed_keys(sides, found, scene), 1)
    for each in sorted(rankings, key=lambda each: (each.place > 1, each.order in SIDE_OF_ORDER)):
        if found:
            found = at_rank(found, _summed_keys([each], found, scene), each.place)
    return found


def leading(
    rankings: Sequence[Ranking], among: Sequence[Entity], count: int, scene: Scene
) -> list[Entity]:
    """The first ``count`` entities in the rankings' joint order: "the two largest cubes".

    With a count of 0, as in "the large cubes", the cut is at the widest gap in the order.
    """
    if len(among) < 2 or not rankings:
        return list(among)
    if len(rankings) == 1 and (in_stacks := _by_layer(rankings[0].order, among, scene)):
        return in_stacks
    keys = _summed_keys(rankings, among, scene)
    gaps = np.diff(sorted(keys))
    count = count or (int(gaps.argmax()) + 1 if gaps.max() >= 1 else len(among))
    last = sorted(keys)[min(count, len(among)) - 1]
    return [entity for entity, key in zip(among, keys, strict=True) if key < last + 1]


def at_rank(entities: Sequence[Entity], keys: Sequence[float], rank: int) -> list[Entity]:
    """The entity with the ``rank``-th smallest key, and any that tie with it. The last is -1."""
    if not 0 < abs(rank) <= len(entities):
        return []
    key = sorted(keys)[rank - 1 if rank > 0 else rank]
    return [each for each, its in zip(entities, keys, strict=True) if abs(its - key) < 1]


def is_related(
    entity: Entity, relation: str, landmark: Entity, scene: Scene, viewpoint: Viewpoint = "picture"
) -> bool:
    """Whether "the entity is RELATION the landmark" is true, for a relation of two entities."""
    if entity is landmark:
        return False
    if relation in SUPPORT_RELATIONS:
        return rests_on(entity, landmark)
    if relation == "under":
        return rests_on(landmark, entity)
    if relation == "near":
        return bool(entity.outline.distance(landmark.outline) <= NEAR_M)
    if relation == "touching":
        gap_z_m = max(entity.bottom_z_m - landmark.top_z_m, landmark.bottom_z_m - entity.top_z_m)
        return max(entity.outline.distance(landmark.outline), gap_z_m) <= _TOUCHING_M
    along_m, across_m = offset_m(entity, relation, landmark, scene, viewpoint)
    if relation in ("left_of", "right_of"):
        return along_m > TIE_M
    if relation in ("in_front_of", "behind"):
        return along_m > max(TIE_M, across_m / 2)
    upper, lower = (entity, landmark) if relation == "above" else (landmark, entity)
    return rests_on(upper, lower) or along_m > across_m


def offset_m(
    entity: Entity, relation: str, landmark: Entity, scene: Scene, viewpoint: Viewpoint
) -> tuple[float, float]:
    """How far the entity is from the landmark towards the relation's side, and off that line."""
    offset = (entity.center_m - landmark.center_m)[:2]
    along, across = _along_and_across(offset, SIDE_OF_RELATION[relation], viewpoint, scene)
    return float(along), abs(float(across))


def is_between(entity: Entity, first: Entity, second: Entity) -> bool:
    """Whether the other two lie on roughly opposite sides of the entity."""
    one, other = ((each.center_m - entity.center_m)[:2] for each in (first, second))
    return bool(one @ other < _BETWEEN_COSINE * np.linalg.norm(one) * np.linalg.norm(other))


def rests_on(entity: Entity, support: Entity) -> bool:
    """Whether the entity is on or in the support, directly or not."""
    if support.support_id == entity.id:  # Check first: a bin's centre may be above its contents.
        return False
    return entity.support_id == support.id or (
        entity.surface == support.surface
        and entity.center_m[2] > support.center_m[2]
        and support.outline.contains(Point(entity.center_m[:2]))
    )


def _summed_keys(rankings: Sequence[Ranking], among: Sequence[Entity], scene: Scene) -> list[float]:
    return list(np.sum([order_keys(r.order, among, scene, r.viewpoint) for r in rankings], axis=0))


def _along_and_across(
    points: FloatArray, side: Side, viewpoint: Viewpoint, scene: Scene
) -> tuple[FloatArray, FloatArray]:
    x, y = direction_of(side, viewpoint, scene)
    return points @ np.array([x, y]), points @ np.array([-y, x])


def _by_layer(order: str, among: Sequence[Entity], scene: Scene) -> list[Entity]:
    """The entities in the top, middle or bottom layer of a stack, if the order is one of those."""
    solids = (each for each in among if each.is_solid and order in _LAYERS)
    return [
        each
        for each in solids
        if (bool(object_below(each, scene)), bool(entities_on(each, scene))) == _LAYERS[order]
    ]
