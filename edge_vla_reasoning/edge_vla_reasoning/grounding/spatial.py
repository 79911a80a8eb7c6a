"""Spatial relations between entities, and rankings by position and size.

Left, right, top and bottom are directions in the main camera's image, measured along the table.
"""

from collections.abc import Sequence

import numpy as np
from shapely.geometry import Point

from edge_vla_common.scene_analysis.stacking import entities_on, may_hide_another, object_below
from edge_vla_common.types.description import Ranking
from edge_vla_common.types.scene import Entity, Scene

_SIDES = ("left", "right", "top", "bottom")
_SUPPORT_RELATIONS = ("on", "in", "from")
_BETWEEN_COSINE = -0.6  # "Between" needs an angle over 127 degrees at the middle entity.
_NEAR_M = 0.12  # The widest gap between two footprints that are "near".
_TIE_M = 0.015  # Positions that differ by less than this are tied.
_TIE_SIZE_RATIO = 1.08  # Sizes with a smaller ratio than this are tied.
# Words that also name a layer of a stack, mapped to (is on an object, is under an object).
_LAYERS = {"top": (True, False), "middle": (True, True), "bottom": (False, True)}


def order_keys(order: str, entities: Sequence[Entity], scene: Scene) -> list[float]:
    """A sort key for each entity, scaled so that keys less than 1 apart are tied."""
    if order in ("least", "most", "shortest", "tallest"):
        if order in ("shortest", "tallest"):
            sizes_m = np.maximum([entity.height_m for entity in entities], 0.003)
        else:
            sizes_m = np.cbrt(np.maximum([each.size_m for each in entities], 0.003).prod(axis=1))
        keys = np.log(sizes_m) / np.log(_TIE_SIZE_RATIO)
        return list(-keys if order in ("most", "tallest") else keys)
    if order in ("inner", "outer"):
        base_distances = (
            np.array([np.linalg.norm(entity.center_m[:2]) for entity in entities]) / _TIE_M
        )
        return list(base_distances if order == "inner" else -base_distances)
    places = np.array([_across_and_down_m(entity, scene) for entity in entities]) / _TIE_M
    if order == "middle":
        return list(np.linalg.norm(places - np.median(places, axis=0), axis=1))
    keys = places[:, 0 if order in ("left", "right") else 1]
    return list(keys if order in ("left", "top") else -keys)


def ranked(rankings: Sequence[Ranking], among: Sequence[Entity], scene: Scene) -> list[Entity]:
    """The entities that satisfy all the rankings, with ties. "Top left" counts as one ranking."""
    found = list(among)
    is_single = len(rankings) == 1 and rankings[0].place <= 1
    if is_single and (in_stacks := _by_layer(rankings[0].order, found, scene)):
        return in_stacks
    sides = [each.order for each in rankings if each.place == 1 and each.order in _SIDES]
    if found and len(sides) == len(rankings) == 2:
        keys = np.sum([order_keys(side, found, scene) for side in sides], axis=0)
        return _at_rank(found, list(keys), 1)
    for ranking in sorted(rankings, key=lambda each: (each.place > 1, each.order in _SIDES)):
        if found:
            found = _at_rank(found, order_keys(ranking.order, found, scene), ranking.place)
    return found


def leading(order: str, among: Sequence[Entity], count: int, scene: Scene) -> list[Entity]:
    """The first ``count`` entities in an order, as in "the two largest cubes".

    With a count of 0, as in "the large cubes", the cut is at the widest gap in the order.
    """
    if len(among) < 2:
        return list(among)
    if in_stacks := _by_layer(order, among, scene):
        return in_stacks
    keys = order_keys(order, among, scene)
    gaps = np.diff(sorted(keys))
    count = count or (int(gaps.argmax()) + 1 if gaps.max() >= 1 else len(among))
    last = sorted(keys)[min(count, len(among)) - 1]
    return [entity for entity, key in zip(among, keys, strict=True) if key < last + 1]


def is_related(entity: Entity, relation: str, landmark: Entity, scene: Scene) -> bool:
    """Whether "the entity is RELATION the landmark" is true, for a relation of two entities."""
    if entity is landmark:
        return False
    if relation in _SUPPORT_RELATIONS:
        return _rests_on(entity, landmark)
    if relation == "under":
        return _rests_on(landmark, entity)
    if relation == "near":
        return bool(entity.outline.distance(landmark.outline) <= _NEAR_M)
    across_m, down_m = np.subtract(
        _across_and_down_m(entity, scene), _across_and_down_m(landmark, scene)
    )
    if relation in ("left_of", "right_of"):
        return bool((across_m if relation == "right_of" else -across_m) > _TIE_M)
    upper, lower = (entity, landmark) if relation == "above" else (landmark, entity)
    is_in_line = abs(across_m) < abs(down_m)
    return _rests_on(upper, lower) or bool(is_in_line and (down_m < 0) == (relation == "above"))


def is_between(entity: Entity, first: Entity, second: Entity) -> bool:
    """Whether the other two lie on roughly opposite sides of the entity."""
    one, other = ((each.center_m - entity.center_m)[:2] for each in (first, second))
    return bool(one @ other < _BETWEEN_COSINE * np.linalg.norm(one) * np.linalg.norm(other))


def strictly_related(
    among: Sequence[Entity], relation: str, landmarks: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """For a query: all entities in the relation to a landmark. "Beside" excludes stacked ones."""

    def holds(entity: Entity, landmark: Entity) -> bool:
        is_beside = relation in ("near", "left_of", "right_of")
        if is_beside and (_rests_on(entity, landmark) or _rests_on(landmark, entity)):
            return False
        return is_related(entity, relation, landmark, scene)

    return [entity for entity in among if any(holds(entity, each) for each in landmarks)]


def related(
    among: Sequence[Entity], relation: str, landmarks: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """For a set in an instruction: all entities in the relation to some landmark.

    "Below" means under the landmark if anything is, and otherwise lower in the image.
    """
    if relation in ("nearest", "farthest"):
        return best_related(among, relation, landmarks, scene)
    if relation == "below":
        if under := related(among, "under", landmarks, scene):
            return under
        if any(may_hide_another(each, scene) for each in landmarks):
            among = [each for each in among if not each.is_solid]
    return [e for e in among if any(is_related(e, relation, each, scene) for each in landmarks)]


def best_related(
    among: Sequence[Entity], relation: str, landmarks: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """For a single object: like `related`, but only the nearest entity if it is clearly nearest."""
    if relation in ("below", "under") and len(landmarks) == 1:
        carrier = object_below(landmarks[0], scene)
        if carrier and carrier in among:
            return [carrier]
    others = [entity for entity in among if [entity] != list(landmarks)]
    if not landmarks:
        return []
    if relation not in ("nearest", "farthest"):
        others = related(others, relation, landmarks, scene)
        if relation in _SUPPORT_RELATIONS or len(landmarks) > 1:
            return others
    distances_m = [
        min(float(np.linalg.norm((entity.center_m - each.center_m)[:2])) for each in landmarks)
        for entity in others
    ]
    # "Next to" is vaguer than "nearest", so its tolerance for ties is three times as large.
    # A negative tolerance reverses the order, so that the farthest ranks first.
    tie_m = {"nearest": _TIE_M, "farthest": -_TIE_M}.get(relation, 3 * _TIE_M)
    return _at_rank(others, [each / tie_m for each in distances_m], 1)


def _across_and_down_m(entity: Entity, scene: Scene) -> tuple[float, float]:
    """The entity's position along the image's rightward and downward directions on the table."""
    right_x, right_y = scene.camera.rightward
    x, y = entity.center_m[:2]
    return float(x * right_x + y * right_y), float(x * right_y - y * right_x)


def _at_rank(entities: Sequence[Entity], keys: Sequence[float], rank: int) -> list[Entity]:
    """The entity with the ``rank``-th smallest key, and any that tie with it."""
    if not 0 < rank <= len(entities):
        return []
    key = sorted(keys)[rank - 1]
    return [
        entity
        for entity, entity_key in zip(entities, keys, strict=True)
        if abs(entity_key - key) < 1
    ]


def _by_layer(order: str, among: Sequence[Entity], scene: Scene) -> list[Entity]:
    """The entities in the top, middle or bottom layer of a stack, if the order is one of those."""
    solids = (each for each in among if each.is_solid and order in _LAYERS)
    return [
        each
        for each in solids
        if (bool(object_below(each, scene)), bool(entities_on(each, scene))) == _LAYERS[order]
    ]


def _rests_on(entity: Entity, support: Entity) -> bool:
    if support.support_id == entity.id:  # Check first: a bin's centre may be above its contents.
        return False
    return entity.support_id == support.id or (
        entity.center_m[2] > support.center_m[2]
        and support.outline.contains(Point(entity.center_m[:2]))
    )
