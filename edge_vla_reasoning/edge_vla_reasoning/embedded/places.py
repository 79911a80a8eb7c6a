"""Where things are: relative to one another, and as the camera's image shows them."""

from collections.abc import Sequence

import numpy as np
from shapely.geometry import Point

from edge_vla_common.scene import Entity, Scene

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
    places = np.array([_across_and_down_m(entity, scene) for entity in entities]) / _TIE_M
    if order == "middle":
        return list(np.linalg.norm(places - np.median(places, axis=0), axis=1))
    keys = places[:, 0 if order in ("left", "right") else 1]
    return list(keys if order in ("left", "top") else -keys)


def distance_keys(entities: Sequence[Entity], landmarks: Sequence[Entity]) -> list[float]:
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
