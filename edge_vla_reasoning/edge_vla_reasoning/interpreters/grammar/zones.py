"""Gives the meaning of a part of the table: a `Region`, or a rank among the things that match."""

from dataclasses import replace
from typing import Any, get_args

from edge_vla_common.types.description import Description, Ranking, Region, SizeOrder, Viewpoint
from edge_vla_reasoning.interpreters.grammar.prepositions import AS_SIDE, OPPOSITE
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier, Zone
from edge_vla_reasoning.refusals import unreadable


def region_of(zone: Zone, viewpoint: Viewpoint) -> Region:
    named = (AS_SIDE.get(each, each) for each in zone.sides if each != "middle")
    sides: tuple[Any, ...] = tuple(dict.fromkeys(named))
    if any(OPPOSITE[each] in sides for each in sides):
        raise unreadable(" ".join(zone.sides))
    if "middle" in zone.sides and not sides:
        return Region("centre")
    part: Any = "corner" if len(sides) > 1 else zone.part
    if part not in ("corner", "edge", "other_side"):
        part = "edge" if zone.is_utmost or "middle" in zone.sides else "side"
    return Region(part, sides, viewpoint)


def in_zone(thing: Description, modifier: Modifier) -> Description:
    """A zone ranks the matches, unless it names a part of the table or another word ranks them."""
    zone, viewpoint = modifier.zone or Zone(), modifier.viewpoint
    is_ranked = any(each.relation in ("nearest", "farthest") for each in thing.anchors) or any(
        each.order not in get_args(SizeOrder) or "est " in thing.text for each in thing.rankings
    )
    is_contact = modifier.value in ("against", "touching") and not (zone.part or zone.is_absolute)
    if (
        is_contact
        or zone.part == "other_side"
        or (zone.part == "row" and not (zone.sides or is_ranked))
    ):
        return replace(thing, unchecked=(*thing.unchecked, modifier.words))
    is_part = zone.is_absolute or zone.part in ("corner", "edge") or not zone.sides
    is_utmost = zone.is_utmost and zone.part != "corner"
    is_counted = modifier.value == "from" and thing.ordinal
    if (is_part or is_ranked) and not (zone.part == "row" or is_utmost or is_counted):
        thing = replace(thing, regions=(*thing.regions, region_of(zone, viewpoint)))
        if zone.part != "corner" or is_ranked or thing.several:
            return thing
    rankings = [Ranking(side, viewpoint=viewpoint) for side in zone.sides]
    if thing.ordinal and zone.part == "row":  # A row is counted from the left.
        rankings.append(Ranking("left" if thing.ordinal > 0 else "right", abs(thing.ordinal)))
    elif thing.ordinal and rankings:
        rankings[-1] = replace(rankings[-1], place=max(thing.ordinal, 1))
    is_last = any(each.place > 1 for each in rankings)
    ordered = (*thing.rankings, *rankings) if is_last else (*rankings, *thing.rankings)
    return replace(thing, rankings=ordered, ordinal=0 if rankings else thing.ordinal)
