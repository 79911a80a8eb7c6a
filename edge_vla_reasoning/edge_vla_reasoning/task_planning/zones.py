"""Where on the table a relation to a landmark holds, for conditions and prohibitions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry import LineString, Point, Polygon

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis import areas
from edge_vla_common.types.description import Anchor, Side
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.phrasing import full_text
from edge_vla_reasoning.grounding.viewpoints import direction_of
from edge_vla_reasoning.refusals import unsupported

SIDES: dict[str, Side] = {
    "left_of": "left",
    "right_of": "right",
    "in_front_of": "front",
    "below": "front",
    "behind": "back",
    "above": "back",
}
"""The side of its landmark that each relation names."""
SUPPORT_RELATIONS = ("on", "in", "from")

_CLOSE_M = 0.015  # The gap that an object prefers beside a landmark.
_NEAR_M = 0.025  # The widest gap that counts as near, where that is asked for.
_APART_M = 0.12  # The narrowest gap that counts as not near, where that is asked for.
_FAR_M = 2 * areas.MAX_DISTANCE_M


class Landmarks(NamedTuple):
    """An anchor, with the entities that match its landmark and its second landmark."""

    anchor: Anchor
    first: Sequence[Entity]
    second: Sequence[Entity] = ()


def words_for(anchor: Anchor) -> str:
    """An anchor as a place in a message, such as: left of "cup"."""
    relation = "away from" if anchor.relation == "apart_from" else anchor.relation.replace("_", " ")
    names = (f'"{full_text(each)}"' for each in (anchor.landmark, anchor.second_landmark) if each)
    return f"{relation} {' and '.join(names)}"


def required_zone(
    condition: Landmarks, thing: Entity, scene: Scene
) -> tuple[shapely.Geometry, list[FloatArray]]:
    """Where a thing's centre meets a condition, and the points at which it meets it best."""
    anchor, radius_m = condition.anchor, areas.radius_of(thing)
    outlines = shapely.union_all([each.outline for each in condition.first])
    centers_m = [each.center_m[:2] for each in condition.first]
    if anchor.relation in SUPPORT_RELATIONS:
        if not all(each.is_flat for each in condition.first):
            raise unsupported(f"I cannot combine that with a place {words_for(anchor)}.")
        return outlines, centers_m
    if anchor.relation in ("near", "nearest"):
        return outlines.buffer(float(thing.size_m[:2].min()) / 2 + _NEAR_M), centers_m
    if anchor.relation == "apart_from":
        return areas.disc(centers_m[0], _FAR_M) - outlines.buffer(radius_m + _APART_M), []
    if anchor.relation == "between":
        strips = [areas.between(*pair) for pair in _pairs(condition)]
        return shapely.union_all([strip for strip, _ in strips]), [middle for _, middle in strips]
    if anchor.relation not in SIDES:
        raise unsupported(f"I cannot choose a place that is {words_for(anchor)}.")
    side = direction_of(SIDES[anchor.relation], anchor.viewpoint, scene)
    edge_m = max((edge_of(each, side) for each in condition.first), key=lambda edge: edge @ side)
    return _beyond(edge_m + side * radius_m / 2, side), [edge_m + side * (radius_m + _CLOSE_M)]


def keep_out(
    step: Step,
    scene: Scene,
    forbidden: Sequence[tuple[Anchor, Sequence[Entity], Sequence[Entity]]],
) -> Step:
    """The step, with the forbidden places for its object to avoid. ``scene`` is just before it.

    Each place is an anchor with the matches of its two landmarks, as in `Landmarks`.

    Raises:
        EdgeVlaError: ``PROHIBITED``, if the step leaves the object no other place.
    """
    thing = scene.find(step.object_id)
    if step.task is not Task.PLACE or thing is None:
        return step
    for anchor, *matches in forbidden:
        first, second = ([e for e in each if e.id != thing.id] for each in matches)
        # What stands on a block does not stand on the mat under that block.
        is_elsewhere = step.relation in (Relation.ON, Relation.IN) and all(
            each.id != step.target_id for each in first
        )
        if anchor.relation in SUPPORT_RELATIONS and is_elsewhere:
            continue
        zones = list(_forbidden_zones(Landmarks(anchor, first, second), scene))
        outlines_m = (each for zone in zones for each in areas.area_of(zone, ()).outlines_m)
        step = replace(step, avoid_m=(*step.avoid_m, *outlines_m))
        too_close = areas.avoided_by(step).buffer(float(thing.size_m[:2].min()) / 2)
        if (possible := _possible_centers(step, thing, scene)) and too_close.covers(possible):
            # "Away from the cup" names the place to go to. Every other relation names its opposite.
            near = replace(anchor, relation="near") if anchor.relation == "apart_from" else anchor
            raise EdgeVlaError(
                ErrorCode.PROHIBITED,
                f'"{step.object_name}" would end up {words_for(near)}, which you ruled out. '
                "Name another place.",
            )
    return step


def edge_of(entity: Entity, side: FloatArray) -> FloatArray:
    """The point straight to one side of an entity's centre that is level with its outer edge."""
    center_m = entity.center_m[:2]
    return np.asarray(center_m + side * ((entity.footprint_m - center_m) @ side).max())


def _forbidden_zones(place: Landmarks, scene: Scene) -> Iterator[Polygon]:
    anchor = place.anchor
    if anchor.relation == "between":
        yield from (areas.between(*pair)[0] for pair in _pairs(place))
        return
    for landmark in place.first:
        if anchor.relation in SUPPORT_RELATIONS:
            yield landmark.outline
        elif anchor.relation == "touching":
            yield landmark.outline.buffer(areas.PRECISION_M, 4)
        elif anchor.relation in ("near", "nearest", "among", "apart_from"):
            yield landmark.outline.buffer(_APART_M, 4)
        elif anchor.relation in SIDES:
            side = direction_of(SIDES[anchor.relation], anchor.viewpoint, scene)
            yield _beyond(edge_of(landmark, side), side)
            if anchor.relation == "above":  # It may also mean on top of.
                yield landmark.outline
        else:
            raise unsupported(f"I cannot tell which places are {words_for(anchor)}.")


def _pairs(place: Landmarks) -> Iterator[tuple[Entity, Entity]]:
    pairs = product(place.first, place.second) if place.second else combinations(place.first, 2)
    return (pair for pair in pairs if pair[0] is not pair[1])


def _beyond(point_m: FloatArray, side: FloatArray) -> Polygon:
    """The half-plane on one side of a point, as a large rectangle."""
    return LineString([point_m, point_m + _FAR_M * side]).buffer(_FAR_M, cap_style="flat")


def _possible_centers(step: Step, thing: Entity, scene: Scene) -> shapely.Geometry | None:
    """An outer bound on where the step can leave its object's centre, if it has one."""
    target = scene.find(step.target_id)
    if step.has_target and target is None:
        return None
    if step.area:
        return areas.shape_of(step.area, areas.origin_of(step, scene))
    if step.relation is Relation.AT_PLACE_OF:
        return Point(step.spot_m)
    if target is None:
        return None
    if step.relation in (Relation.ON, Relation.IN):
        return target.outline
    around = target.outline.buffer(areas.radius_of(thing) + _NEAR_M)
    side = areas.pictures_side(step.relation, scene)
    return around if side is None else around & _beyond(edge_of(target, side), side)
