"""Turns the modifiers that say where a thing is to go into a `Reading`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import Any

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.description import Anchor, Description, Region, Side, Viewpoint
from edge_vla_common.types.task import Prohibition, Reading
from edge_vla_reasoning.interpreters.grammar.attachment import (
    anchor_at,
    attach,
    exclusions,
    landmarks_at,
)
from edge_vla_reasoning.interpreters.grammar.descriptions import (
    is_mere_part,
    is_same_kind,
    lacks_noun,
)
from edge_vla_reasoning.interpreters.grammar.prepositions import ON_SURFACE
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier, Noun, Zone
from edge_vla_reasoning.interpreters.grammar.zones import region_of
from edge_vla_reasoning.refusals import (
    ABILITIES,
    doubt,
    not_understood,
    prohibited,
    unreadable,
    unsupported,
)

ONTO = ("to", "on", "above", "in")
BESIDE = ("near", "between", "left_of", "right_of", "in_front_of", "behind")

_AS_PLACEMENT = {"at": "to", "below": "in_front_of", "amid": "between"}
_AS_PLACEMENT |= dict.fromkeys(("closer", "towards", "nearest", "touching", "against"), "near")
_AS_PLACEMENT |= dict.fromkeys(("apart_from", "farther"), "away")
_PARTS = ("", "row", "side", "other_side", "edge", "corner")  # The later, the more exact.
_NOT_TARGETS = ("floor", "ground", "hand", "air")
_NO_NOUN = Description(text="")
_EDGES = ("edge", "table edge", "table's edge", "edge of the table")
_OPPOSITE: dict[str, Side] = {"left": "right", "right": "left", "front": "back", "back": "front"}


@dataclass(frozen=True)
class Placement:
    """A reading, with the prohibitions that its words hold: "..., but not in the blue bin"."""

    reading: Reading
    prohibitions: tuple[Prohibition, ...] = ()


def relation_of(place: Modifier, *, is_on_surface: bool = False) -> Any:
    """What a preposition means as a destination, or "" if the place has no landmark."""
    meanings = _AS_PLACEMENT | ON_SURFACE if is_on_surface else _AS_PLACEMENT
    return meanings.get(place.value, place.value) if place.kind == "relation" else ""


def as_anchor(relation: str, place: Modifier) -> str:
    """The relation, with "to" decided by its landmark."""
    if relation not in ("to", "above"):
        return relation
    return "in" if place.nouns[0].kind == "vessel" else "on"


def cannot_put(place: Modifier) -> EdgeVlaError:
    return unsupported(f'I cannot put a thing "{place.words}". {ABILITIES}')


def placement(
    thing: Description, setting: Sequence[Modifier], said: Sequence[Modifier], action: str
) -> Placement:
    """The reading in which ``said`` starts with the destination."""
    place, relation = said[0], relation_of(said[0], is_on_surface=bool(setting))
    if not relation:
        return _without_target(thing, said, action)
    landmark = place.nouns[-1]
    if landmark.kind in ("viewer", "surface") or landmark.thing.name in _NOT_TARGETS:
        raise cannot_put(place)
    if relation == "away" and (inwards := _from_edge(thing, said)):
        return Placement(inwards)
    if relation == "away":
        anchors, end = anchor_at([replace(place, value="apart_from"), *said[1:]], 0, thing)
        reading = Reading(thing, "away", place_words=place.words, conditions=tuple(anchors))
        return _with_rest(reading, said, end)
    zone = place.zone
    if relation in ONTO and landmark.kind == "furniture" and not zone and said[1:]:
        part = said[1].zone if said[1].kind == "zone" else None
        if part and part.part and not part.is_absolute:  # "On the shelf, in the corner".
            zone, said = part, [place, *said[2:]]
    # "Put the red cube on the green one" leaves the kind of target open.
    is_open = relation in ONTO and not landmark.thing.is_rest
    targets, end = landmarks_at(said, 0, _NO_NOUN if is_open else thing)
    reading = Reading(
        thing,
        relation,
        place_words=" ".join(each.words for each in setting),
        viewpoint=place.viewpoint if relation in BESIDE[2:] or zone else "picture",
        region=region_of(zone, place.viewpoint) if zone else None,
        distance_m=0.0 if place.value in ("touching", "against") else None,
    )
    return _with_rest(_in_setting(_with_targets(reading, targets, place), setting), said, end)


def _from_edge(thing: Description, said: Sequence[Modifier]) -> Reading | None:
    """The move "away from the edge" of the table. From a named edge, it is a direction."""
    place, edge = said[0], said[0].nouns[-1].thing
    if edge.name not in _EDGES or any(each.kind != "surface" for each in said[1:]):
        return None
    if not edge.rankings:
        return Reading(thing, "away", place_words=place.words, inwards=True)
    sides = tuple(_OPPOSITE[each.order] for each in edge.rankings if each.order in _OPPOSITE)
    if len(sides) < len(edge.rankings):
        raise unreadable(place.words)
    viewpoint = edge.rankings[0].viewpoint
    return Reading(
        thing, "direction", place_words=place.words, viewpoint=viewpoint, directions=sides
    )


def _with_targets(reading: Reading, targets: Sequence[Description], place: Modifier) -> Reading:
    for each in filter(is_mere_part, targets):
        raise doubt(f'I cannot place a thing by "the {each.text}". Name a whole thing.')
    target, *others = map(_as_target, targets)
    if reading.relation != "between":
        relation: Any = reading.relation
        conditions = tuple(Anchor(relation, each, viewpoint=reading.viewpoint) for each in others)
        return replace(reading, target=target, conditions=conditions)
    if len(others) == 1:
        return replace(reading, target=target, second_target=others[0])
    if others or not (target.several or target.may_be_plural or target.pronoun):
        raise unreadable(place.words)
    return replace(reading, target=replace(targets[0], any_will_do=False))


def _as_target(thing: Description) -> Description:
    """One target, or one for each thing. If a plural has several matches, the robot asks which."""
    if thing.each or thing.count or thing.pronoun:
        return thing
    is_plural = thing.may_be_plural or (thing.several and not thing.matching)
    return replace(thing, several=False, may_be_plural=is_plural)


def _in_setting(reading: Reading, setting: Sequence[Modifier]) -> Reading:
    """Apply what came before the relation. A part of the table bounds the place."""
    for each in setting:
        if each.kind == "relation":
            on = replace(each, is_motion=False, value="in" if each.value == "in" else "on")
            if each.zone:  # A condition cannot hold a part of its landmark, so the robot asks.
                whole = replace(each.nouns[0].thing, unchecked=(each.place_words,))
                on = replace(on, nouns=(replace(each.nouns[0], thing=whole),))
            anchors, _ = anchor_at([on], 0, reading.object)
            reading = replace(reading, conditions=(*reading.conditions, *anchors))
    parts = [each for each in setting if each.kind == "zone" and not _is_way(each)]
    return replace(reading, region=_region(parts, reading.place_words)[0]) if parts else reading


def _region(places: Sequence[Modifier], words: str) -> tuple[Region, Viewpoint]:
    """The part of the table that several zones add up to, and whose view they share."""
    zones = [each.zone for each in places if each.zone]
    viewpoints = {each.viewpoint for each in places if each.zone and each.zone.sides}
    viewpoint, *others = viewpoints or {places[0].viewpoint}
    if others:
        raise unreadable(words)
    sides = tuple(side for each in zones for side in each.sides)
    part = max((each.part for each in zones), key=_PARTS.index)
    zone = Zone(sides, part, is_utmost=any(each.is_utmost for each in zones))
    return region_of(zone, viewpoint), viewpoint


def _without_target(thing: Description, said: Sequence[Modifier], action: str) -> Placement:
    """The reading for the table, a part of it, or a direction. Several such phrases add up."""
    own = list(
        takewhile(
            lambda m: not (m.is_negated or (m.kind in ("relation", "except") and not m.is_bound)),
            said,
        )
    )
    words = " ".join([said[0].place_words, *(each.words for each in own[1:])])
    places = [zone for each in own for zone in _as_zones(each)]
    describing = ("surface", "with", "tail", "trait", "relation")  # "The table that has a lamp".
    for each in own:
        if not _as_zones(each) and (
            each.kind not in describing or (places and each.kind != "surface")
        ):
            raise unreadable(each.words)
    for first, second in pairwise(places):  # In "left of the stove to the left", the first locates.
        is_repeated = first.zone and second.zone and first.zone.sides == second.zone.sides
        if is_repeated and first.nouns and second.value == "to":
            raise unreadable(second.words)
    if not places:
        return _with_rest(Reading(thing, "table", place_words=words), said, len(own))
    region, viewpoint = _region(places, words)
    reading = Reading(thing, "region", place_words=words, viewpoint=viewpoint, region=region)
    if all(map(_is_way, places)) and (said[0].kind != "surface" or action == "move"):
        is_sideways = set(region.sides) <= {"left", "right"} or any(
            m.kind == "direction" for m in places
        )
        if is_sideways or places[0].value != "to":  # "To the back" is a part of the table.
            reading = replace(reading, relation="direction", region=None, directions=region.sides)
    return _with_rest(reading, said, len(own))


def _is_way(place: Modifier) -> bool:
    """Whether the words can be a way to move: "to the left", but not "to the left edge"."""
    zone = place.zone or Zone()
    is_side = not (zone.part or zone.is_utmost or "middle" in zone.sides)
    is_towards = place.value in ("", "to", "towards") and " of " not in place.place_words
    return is_side and (place.kind == "direction" or is_towards)


def _as_zones(modifier: Modifier) -> list[Modifier]:
    """The modifier if it has a zone, or the sides that it ranks by: "(the edge) nearest you"."""
    if modifier.kind in ("zone", "direction"):
        return [modifier]
    rankings = (
        modifier.nouns[0].thing.rankings if modifier.kind == "trait" and modifier.nouns else ()
    )
    if any(each.place > 1 or each.order in ("least", "most") for each in rankings):
        raise unreadable(modifier.words)
    by_robot = {"inner": "front", "outer": "back"}
    return [
        Modifier(
            "zone",
            value="at",
            zone=Zone((by_robot.get(each.order, each.order),)),
            viewpoint="robot" if each.order in by_robot else each.viewpoint,
        )
        for each in rankings
    ]


def _with_rest(reading: Reading, said: Sequence[Modifier], index: int) -> Placement:
    """Apply the modifiers from ``index`` on, which come after the destination."""
    banned: list[Prohibition] = []
    while index < len(said):
        each, is_relation = said[index], said[index].kind == "relation" and not said[index].is_bound
        breaks = (i for i, m in enumerate(said) if i > index and (m.joiner or m.kind == "except"))
        end = next(breaks, len(said))
        if each.is_motion:
            raise unreadable(each.words)
        if each.kind == "except" and each.amount:
            reading = replace(reading, object=attach(Noun(reading.object), said[index:end]))
        elif each.kind == "except":
            reading = _with_exception(reading, said[index:end])
        elif (each.is_negated and not each.is_bound and each.kind != "with") or (
            is_relation and each.value == "apart_from"
        ):
            anchors, end = _anchors(reading, said, index)
            words = " ".join(part.words for part in said[index:end])
            banned += [Prohibition(words, "place", reading.object, anchor) for anchor in anchors]
            if reading.target and reading.relation in ONTO and anchors[0].relation in ONTO:
                excluded = (*reading.target.excluded, *(anchor.landmark for anchor in anchors))
                reading = replace(reading, target=replace(reading.target, excluded=excluded))
        elif is_relation and not each.is_exit and reading.relation not in ONTO:
            anchors, end = _anchors(reading, said, index)
            reading = replace(reading, conditions=(*reading.conditions, *anchors))
        elif is_relation and each.joiner == "and" and each.value == reading.relation:
            raise not_understood("That is more than one target for one thing.")
        elif each.kind == "surface":
            end = index + 1
        else:
            reading = _with_afterthought(reading, said[index:end])
        index = end
    return Placement(reading, tuple(banned))


def _anchors(reading: Reading, said: Sequence[Modifier], index: int) -> tuple[list[Anchor], int]:
    """A further place, which is wanted or forbidden. Its "the blue one" is of the target's kind."""
    place = said[index]
    relation = relation_of(place, is_on_surface=reading.relation not in ONTO)
    relation = "near" if relation == "away" else as_anchor(relation, place)
    renamed = [*said[:index], replace(place, value=relation), *said[index + 1 :]]
    host = replace(reading.target or _NO_NOUN, colours=())
    anchors, end = anchor_at(renamed, index, host) if relation else ([], index)
    if place.is_negated and (not anchors or place.value == "apart_from"):
        raise prohibited(f'I cannot be sure to keep to "{place.words}"')
    if not anchors or (place.zone and not place.is_negated):
        raise unreadable(place.words)
    return anchors, end


def _with_afterthought(reading: Reading, said: Sequence[Modifier]) -> Reading:
    """Words after the destination that describe the target, or else the object."""
    target, thing = reading.target, reading.object
    is_colour = said[0].value == "apposition" and said[0].nouns[0].thing.colours
    lacks_colour = thing.form and not thing.colours and not (target and target.form)
    if said[0].is_exit or (is_colour and lacks_colour):  # "Put the cube on the star, the red one".
        return replace(reading, object=attach(Noun(thing), said))
    if target is None or target.pronoun or reading.second_target:
        raise unreadable(said[0].words)
    return replace(reading, target=attach(Noun(target), said))


def _with_exception(reading: Reading, said: Sequence[Modifier]) -> Reading:
    """Give a trailing exception to the object or the target, whichever it is like."""
    thing, target, first = reading.object, reading.target, said[0].nouns[0].thing

    def is_like(other: Description) -> bool:
        by_colour = lacks_noun(first) and first.colours and other.colours
        return bool(by_colour) or first.form == other.form != ""

    if target and (target.any_will_do or target.each) and said[0].value in ("", "not"):
        is_set = thing.several or thing.may_be_plural or thing.any_will_do
        is_own = is_same_kind(target, first) if first.has_noun else not target.article
        if (is_own or not is_set) and not (first.form and is_same_kind(first, thing)):
            return replace(reading, target=_excluding(target, said))  # "Any bin but the grey one".
        if lacks_noun(first) and not first.several:
            raise not_understood(f'Is "{first.text}" a thing to move, or a target? Say its name.')
    is_place = said[0].value == "target" or first.form == "container" or first.is_card
    is_fronted = (said[0].value, said[0].joiner) == ("instead", "comma")
    is_of_target = target and (said[0].is_bound or is_place or is_like(target))
    if (
        target is None
        or not said[0].value
        or (not is_of_target and (thing.several or is_like(thing)))
    ):
        return replace(reading, object=_excluding(thing, said))
    thing = _excluding(thing, said) if is_fronted and not is_of_target else thing
    return replace(reading, object=thing, target=_excluding(target, said))


def _excluding(thing: Description, said: Sequence[Modifier]) -> Description:
    return replace(thing, excluded=(*thing.excluded, *exclusions(thing, said)))
