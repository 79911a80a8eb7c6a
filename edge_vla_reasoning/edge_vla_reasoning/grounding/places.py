"""Where things are: relative to one another, and as the camera's image shows them."""

from collections.abc import Sequence

import numpy as np
from shapely.geometry import Point

from edge_vla_common.geometry.stacking import carrier_of, covers_of, may_hide_another
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.interpreters.grammar.commands import Ranking

_SIDES = ("left", "right", "top", "bottom")
_BETWEEN_COSINE = -0.6
_NEAR_M = 0.12
_TIE_M = 0.015
_TIE_SIZE_RATIO = 1.08


def _across_and_down_m(entity: Entity, scene: Scene) -> tuple[float, float]:
    """Along the table, rightwards and downwards in the image."""
    right_x, right_y = scene.camera.rightward
    x, y = entity.center_m[:2]
    return float(x * right_x + y * right_y), float(x * right_y - y * right_x)


def order_keys(order: str, entities: Sequence[Entity], scene: Scene) -> list[float]:
    """A key for each entity, least first. Keys less than 1 apart are too close to call."""
    if order in ("least", "most", "shortest", "tallest"):
        sizes = np.maximum([entity.size_m for entity in entities], 0.003)
        measure = sizes[:, 2] if order in ("shortest", "tallest") else np.cbrt(sizes.prod(axis=1))
        keys = np.log(measure) / np.log(_TIE_SIZE_RATIO)
        return list(-keys if order in ("most", "tallest") else keys)
    if order in ("inner", "outer"):
        reaches = np.array([np.linalg.norm(entity.center_m[:2]) for entity in entities]) / _TIE_M
        return list(reaches if order == "inner" else -reaches)
    places = np.array([_across_and_down_m(entity, scene) for entity in entities]) / _TIE_M
    if order == "middle":
        return list(np.linalg.norm(places - np.median(places, axis=0), axis=1))
    keys = places[:, 0 if order in ("left", "right") else 1]
    return list(keys if order in ("left", "top") else -keys)


def at_place(entities: Sequence[Entity], keys: Sequence[float], place: int) -> list[Entity]:
    """The entity with that place in the order of the keys, and any that tie with it."""
    if not 0 < place <= len(entities):
        return []
    key = sorted(keys)[place - 1]
    return [entity for entity, own in zip(entities, keys, strict=True) if abs(own - key) < 1]


def ranked(rankings: Sequence[Ranking], among: Sequence[Entity], scene: Scene) -> list[Entity]:
    """What is left after each ranking by place or size. "Top left" is a single one."""
    found = list(among)
    if len(rankings) == 1 and (in_stacks := _by_layer(rankings[0], found, scene)):
        return in_stacks
    sides = [r.order for r in rankings if r.place == 1 and r.order in _SIDES]
    if found and len(sides) == len(rankings) == 2:
        keys = np.sum([order_keys(side, found, scene) for side in sides], axis=0)
        return at_place(found, list(keys), 1)
    for ranking in sorted(rankings, key=lambda each: (each.place > 1, each.order in _SIDES)):
        if found:
            found = at_place(found, order_keys(ranking.order, found, scene), ranking.place)
    return found


def _by_layer(ranking: Ranking, among: Sequence[Entity], scene: Scene) -> list[Entity]:
    """Where things are stacked, "the top one" is not the one at the top of the image."""
    layer = {"top": (True, False), "middle": (True, True), "bottom": (False, True)}.get(
        ranking.order
    )
    if layer is None or ranking.place > 1:
        return []
    solids = (each for each in among if each.is_solid)
    return [e for e in solids if (bool(carrier_of(e, scene)), bool(covers_of(e, scene))) == layer]


def leading(order: str, among: Sequence[Entity], count: int, scene: Scene) -> list[Entity]:
    """As in "the two largest cubes", or with no count "the large cubes": up to the widest gap."""
    if len(among) < 2 or (in_stacks := _by_layer(Ranking(order), among, scene)):
        return list(among) if len(among) < 2 else in_stacks
    keys = order_keys(order, among, scene)
    gaps = np.diff(sorted(keys))
    count = count or (int(gaps.argmax()) + 1 if gaps.max() >= 1 else len(among))
    last = sorted(keys)[min(count, len(among)) - 1]
    return [entity for entity, key in zip(among, keys, strict=True) if key < last + 1]


def related(
    among: Sequence[Entity], link: str, landmarks: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """All of which "LINK the landmark" is true. What lies under it comes before what is below."""
    if link == "below":
        under = [e for e in among if any(_rests_on(mark, e) for mark in landmarks)]
        if under:
            return under
        if any(may_hide_another(mark, scene) for mark in landmarks):
            among = [each for each in among if not each.is_solid]
    return [
        entity
        for entity in among
        if any(mark is not entity and is_related(entity, link, mark, scene) for mark in landmarks)
    ]


def anchored(
    among: Sequence[Entity], link: str, landmarks: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """Those of which "LINK the landmark" is true, and of several the nearest if that is clear."""
    others = [entity for entity in among if [entity] != list(landmarks)]
    if not landmarks or not others:
        return []
    if link not in ("nearest", "farthest"):
        others = related(others, link, landmarks, scene)
        if link in ("on", "in", "from") or len(landmarks) > 1:
            return others
    keys = _distance_keys(others, landmarks)
    if link == "farthest":
        return at_place(others, [-key for key in keys], 1)
    # "Next to" is vaguer than "nearest", so it needs a clearer lead.
    return at_place(others, keys if link == "nearest" else [key / 3 for key in keys], 1)


def is_between(entity: Entity, first: Entity, second: Entity) -> bool:
    """Whether the two lie on roughly opposite sides of it."""
    one, other = ((each.center_m - entity.center_m)[:2] for each in (first, second))
    return bool(one @ other < _BETWEEN_COSINE * np.linalg.norm(one) * np.linalg.norm(other))


def _distance_keys(entities: Sequence[Entity], landmarks: Sequence[Entity]) -> list[float]:
    """Like `order_keys`, by distance from the nearest landmark."""
    return [
        min(float(np.linalg.norm((e.center_m - mark.center_m)[:2])) for mark in landmarks) / _TIE_M
        for e in entities
    ]


def is_related(entity: Entity, link: str, landmark: Entity, scene: Scene) -> bool:
    """Whether "the entity LINK the landmark" is true now."""
    if link in ("on", "in", "from"):
        return _rests_on(entity, landmark)
    if link == "near":
        return bool(entity.outline.distance(landmark.outline) <= _NEAR_M)
    (across, down), (mark_across, mark_down) = (
        _across_and_down_m(each, scene) for each in (entity, landmark)
    )
    if link in ("left_of", "right_of"):
        return (across - mark_across) * (1 if link == "right_of" else -1) > _TIE_M
    upper, lower = (entity, landmark) if link == "above" else (landmark, entity)
    in_line = abs(across - mark_across) < abs(down - mark_down)
    return _rests_on(upper, lower) or (in_line and (down < mark_down) == (link == "above"))


def _rests_on(entity: Entity, support: Entity) -> bool:
    if support.support_id == entity.id:  # A bin's centre may be above that of a low thing in it.
        return False
    return entity.support_id == support.id or (
        entity.center_m[2] > support.center_m[2]
        and support.outline.contains(Point(entity.center_m[:2]))
    )


def whereabouts(entities: Sequence[Entity], scene: Scene) -> list[tuple[Entity, str]]:
    """The entities in the order in which they lie, with words that would single each out."""
    across, down = (order_keys(order, entities, scene) for order in ("left", "top"))
    sideways = min(np.diff(sorted(across))) >= min(3.0, *np.diff(sorted(down)))
    first, last = ("on the left", "on the right") if sideways else ("at the top", "at the bottom")
    order = np.argsort(across if sideways else down)
    edge = first.split()[-1]
    inner = [f"{_ordinal(place)} from the {edge}" for place in range(2, len(entities))]
    words = [first, *(["in the middle"] if len(inner) == 1 else inner), last]
    return [(entities[index], where) for index, where in zip(order, words, strict=True)]


def _ordinal(place: int) -> str:
    return {2: "2nd", 3: "3rd"}.get(place, f"{place}th")
