"""Divides a chain's modifiers between the object and the destination.

In "put the cube near the cup in the bin", either preposition could start the destination. Each way
that makes sense becomes a `Reading`, and the likeliest comes first.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import Anchor, Description
from edge_vla_common.types.task import Prohibition, Reading
from edge_vla_reasoning.interpreters.grammar.attachment import (
    anchor_at,
    attach,
    exclusions,
    landmarks_at,
    region_of,
)
from edge_vla_reasoning.interpreters.grammar.descriptions import lacks_noun
from edge_vla_reasoning.interpreters.grammar.syntax import Chain, Modifier, Noun, Zone
from edge_vla_reasoning.refusals import ABILITIES, prohibited, unreadable, unsupported

_MAX_READINGS = 4
_ONTO = ("to", "at", "on", "above", "in")
_BESIDE = ("near", "left_of", "right_of", "in_front_of", "behind", "between")
_AS_PLACEMENT = {"at": "to", "below": "in_front_of", "amid": "between"}
_AS_PLACEMENT |= dict.fromkeys(("closer", "towards", "nearest", "touching", "against"), "near")
_WAYS = {"up": "back", "back": "back", "down": "front"}


@dataclass(frozen=True)
class Placement:
    """A reading, with the prohibitions that its words hold: "..., but not in the blue bin"."""

    reading: Reading
    prohibitions: tuple[Prohibition, ...] = ()


def placements(part: Chain, action: str) -> list[Placement]:
    """Every reading of a chain after a verb of moving, the likeliest first."""
    said, details = _without_details(part.modifiers, action)
    found: list[tuple[float, Placement]] = []
    failures = []
    for cost, setting, start in _divisions(part.head, said, action):
        try:
            thing = attach(
                part.head, [each for each in said[:setting] if not _is_refused(each, said[start])]
            )
            placed = _placement(thing, said[setting:start], said[start:], action)
            found.append((cost, replace(placed, reading=replace(placed.reading, **details))))
        except EdgeVlaError as error:
            if error.code is ErrorCode.PROHIBITED:
                raise
            failures.append(error)
    ordered = [each for _, each in sorted(found, key=lambda each: each[0])]
    if ordered:
        return [_with_distance(each) for each in dict.fromkeys(ordered)][:_MAX_READINGS]
    if failures:
        raise failures[0]
    for each in said:
        if each.kind == "relation" and each.is_place and each.value not in ("nearest", "farthest"):
            raise _unsupported(each)
    raise no_destination(attach(part.head, said))


def no_destination(thing: Description) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.NOT_UNDERSTOOD,
        f'Where should "{f"{thing.article} {thing.text}".strip()}" go? Say it again, with a place.',
    )


def _unsupported(modifier: Modifier) -> EdgeVlaError:
    return unsupported(f'I cannot put a thing "{modifier.words}". {ABILITIES}')


def _is_refused(modifier: Modifier, destination: Modifier) -> bool:
    """Whether it is the "not on A" of "not on A but on B", which the destination settles."""
    return modifier.is_negated and not modifier.is_bound and destination.joiner == "but"


def _without_details(
    modifiers: Sequence[Modifier], action: str
) -> tuple[list[Modifier], dict[str, Any]]:
    """The modifiers without the distance, the angle and the particles, and the fields for those."""
    details: dict[str, Any] = {}
    said: list[Modifier] = []
    has_measure = any(each.kind == "measure" for each in modifiers)
    places = [each for each in modifiers if each.is_place]
    for index, each in enumerate(modifiers):
        following = modifiers[index + 1] if modifiers[index + 1 :] else each
        if each.kind == "measure" and not each.is_bound:
            if "distance_m" in details and each.amount is not None:
                raise unreadable(each.words)
            details |= {"is_slight": True} if each.amount is None else {"distance_m": each.amount}
        elif each.kind == "turn" and each.amount is not None:
            details["turn_deg"] = each.amount * float(each.value or 1)
        elif each.kind == "particle":
            is_way = each.value in _WAYS and action == "move"
            is_only = not places or (
                (has_measure or each.value == "up")
                and all(p.kind == "surface" and not p.is_motion for p in places)
            )
            is_diagonal = following.joiner == "and" and following.kind in ("zone", "direction")
            if is_way and (is_only or is_diagonal):
                said.append(
                    Modifier(
                        "direction",
                        each.words,
                        zone=Zone((_WAYS[each.value],)),
                        place_words=each.words,
                    )
                )
        elif (
            each.value == "from"
            and each.kind == "relation"
            and "distance_m" in details
            and not each.is_exit
            and modifiers[index - 1].kind == "measure"
        ):
            said.append(replace(each, value="near"))  # "5 cm from the cup".
        elif (
            each.value == "apart_from"
            and each.kind == "relation"
            and "distance_m" in details
            and not each.is_bound
        ):
            said.append(replace(each, value="near"))
        else:
            said.append(each)
    return said, details


def _with_distance(placed: Placement) -> Placement:
    """Beside a target, "a little" adds nothing. With a distance, a bare side is a direction."""
    reading = placed.reading
    is_measured = reading.distance_m is not None or reading.is_slight
    if reading.target:
        return replace(placed, reading=replace(reading, is_slight=False))
    if (
        is_measured
        and reading.region
        and reading.region.sides
        and " of " not in reading.place_words
    ):
        return replace(
            placed,
            reading=replace(
                reading, relation="direction", directions=reading.region.sides, region=None
            ),
        )
    return placed


def _is_beside(modifier: Modifier) -> bool:
    relation = _AS_PLACEMENT.get(modifier.value, modifier.value)
    return modifier.kind == "relation" and relation in _BESIDE


def _is_setting(modifier: Modifier) -> bool:
    """Whether it can say roughly where, as the first half of "on the desk, by the cup" does."""
    is_furniture = modifier.kind == "relation" and modifier.nouns[0].kind == "furniture"
    return modifier.is_place and (
        modifier.kind != "relation" or (is_furniture and modifier.value in _ONTO)
    )


def _divisions(
    head: Noun, said: Sequence[Modifier], action: str
) -> Iterator[tuple[float, int, int]]:
    """Each way to divide the modifiers: its cost, where its setting starts, and its destination."""
    starts = [i for i, each in enumerate(said) if each.is_place]
    for order, start in enumerate(starts):
        place, earlier = said[start], [said[i] for i in starts[:order]]
        later = [said[i] for i in starts[order + 1 :]]
        setting = start
        while setting > 0 and _is_setting(said[setting - 1]):
            setting -= 1
        is_bare = (
            place.kind == "zone" and place.zone and not (place.zone.part or place.zone.is_absolute)
        )
        cost = order - 5.0 * place.is_motion
        cost -= 1.5 * (
            action == "move"
            and fold_first(place) in ("to", "towards", "a", "nach", "vers", "hacia")
        )
        cost += 1.5 * (start > 0 and said[start - 1].is_bound and _is_beside(place) and bool(later))
        cost += 1.5 * (
            place.value == "between"
            and any(each.value in ("on", "in") and each.kind == "relation" for each in later)
        )
        if place.joiner == "and" and earlier and not place.is_motion:
            continue
        if place.kind == "relation":
            has_surface = any(each.kind == "surface" for each in said[setting:start])
            relation = "behind" if place.value == "above" and has_surface else place.value
            if relation in ("nearest", "farthest") and not (has_surface or head.thing.pronoun):
                continue
            if _AS_PLACEMENT.get(relation, relation) not in (
                *_ONTO,
                *_BESIDE,
                "place_of",
                "apart_from",
                "farther",
            ):
                continue
            if setting < start and (_is_beside(place) or relation == "behind"):
                first = said[setting]
                is_sure = (
                    first.kind != "zone"
                    or first.value != "on"
                    or bool(first.zone and (first.zone.part or first.zone.is_absolute))
                )
                if is_sure or head.thing.pronoun:
                    yield starts.index(setting) - 6.5, setting, start
                    if first.kind != "zone":
                        continue
        elif any(each.kind == "relation" for each in later) and not (
            place.kind == "zone" and later[0].joiner == "and"
        ):
            conditions = ("apart_from",) if place.kind == "surface" else ("nearest", "apart_from")
            if not all(each.value in conditions for each in later if each.kind == "relation"):
                continue
        elif place.value == "in_front_of" and any(each.kind == "surface" for each in earlier):
            continue  # "On the table in front of you".
        elif (
            place.kind == "surface"
            and not place.is_motion
            and any(e.kind != "relation" or _is_beside(e) for e in earlier)
        ) or (is_bare and any(each.kind == "relation" for each in earlier) and cost >= order):
            continue
        if head.thing.pronoun and any(each.kind != "surface" for each in earlier):
            continue
        yield cost, start, start


def fold_first(modifier: Modifier) -> str:
    return modifier.words.lower().partition(" ")[0]


def _placement(
    thing: Description, setting: Sequence[Modifier], said: Sequence[Modifier], action: str
) -> Placement:
    """The reading in which ``said`` starts with the destination."""
    if said[0].kind != "relation":
        return _without_target(thing, said, action)
    place = said[0]
    relation: Any = _AS_PLACEMENT.get(place.value, place.value)
    relation = "behind" if relation == "above" and setting else relation
    if place.nouns[-1].kind == "viewer" or _is_floor(place):
        raise _unsupported(place)
    if relation in ("apart_from", "farther"):
        anchors, end = anchor_at([replace(place, value="apart_from"), *said[1:]], 0, thing)
        return _with_rest(
            Reading(thing, "away", place_words=place.words, conditions=tuple(anchors)), said, end
        )
    if place.nouns[-1].kind == "surface":
        raise _unsupported(place)
    zone, end = place.zone, 1
    if relation in _ONTO and place.nouns[0].kind == "furniture" and not zone and said[1:]:
        part = said[1].zone if said[1].kind == "zone" else None  # "On the shelf, in the corner".
        if part and (part.part or "middle" in part.sides) and not part.is_absolute:
            zone, said = part, [place, *said[2:]]
    # "Put the red cube on the green one" leaves the kind of target open.
    is_open = relation in _ONTO and not place.nouns[0].thing.is_rest
    targets, end = landmarks_at(said, 0, Description(text="") if is_open else thing)
    target, *others = map(_as_target, targets)
    reading = Reading(
        thing,
        relation,
        target,
        viewpoint=place.viewpoint if relation in _BESIDE[1:5] or zone else "picture",
    )
    if place.value in ("touching", "against"):
        reading = replace(reading, distance_m=0.0)
    if relation == "between":
        if len(others) > 1 or not (
            others or targets[0].several or targets[0].may_be_plural or target.pronoun
        ):
            raise unreadable(place.words)
        reading = replace(
            reading,
            target=target if others else replace(targets[0], any_will_do=False),
            second_target=next(iter(others), None),
        )
    elif others:
        reading = replace(
            reading,
            conditions=tuple(
                Anchor(relation, each, viewpoint=reading.viewpoint) for each in others
            ),
        )
    if zone:
        reading = replace(reading, region=region_of(zone, place.viewpoint))
    return _with_rest(_in_setting(reading, setting), said, end)


def _is_floor(place: Modifier) -> bool:
    return place.nouns[0].thing.name in ("floor", "ground", "hand", "air")


def _as_target(thing: Description) -> Description:
    """One target, or one for each thing. If a plural has several matches, the robot asks which."""
    if thing.each or thing.count or thing.pronoun:
        return thing
    return replace(
        thing,
        several=False,
        may_be_plural=(thing.several and not thing.matching) or thing.may_be_plural,
    )


def _in_setting(reading: Reading, setting: Sequence[Modifier]) -> Reading:
    """The reading with the words that came before its relation. Its target lies there too."""
    for each in setting:
        if each.kind == "relation":
            anchors, _ = anchor_at(
                [
                    replace(
                        each, is_motion=False, value="in" if each.value == "in" else "on", zone=None
                    )
                ],
                0,
                reading.object,
            )
            reading = replace(reading, conditions=(*reading.conditions, *anchors))
        is_part = (
            each.zone
            and each.kind != "direction"
            and (each.zone.part or each.zone.is_absolute or each.value != "to")
        )
        if (
            is_part
            and each.zone
            and reading.target
            and each.nouns[:1] != ()
            and each.kind == "relation"
        ):
            continue
        if (
            is_part
            and each.zone
            and reading.target
            and not any(n.kind == "viewer" for n in each.nouns)
            and each.zone.part != "other_side"
        ):
            region = region_of(each.zone, each.viewpoint)
            region = (
                replace(region, part="side")
                if region.sides and region.part != "side" and len(region.sides) == 1
                else region
            )
            reading = replace(
                reading, target=replace(reading.target, regions=(*reading.target.regions, region))
            )
    return replace(reading, place_words=" ".join(each.words for each in setting))


def _without_target(thing: Description, said: Sequence[Modifier], action: str) -> Placement:
    """The reading for the table, a part of it, or a direction. Several such phrases add up."""
    end = next(
        (
            i
            for i, each in enumerate(said)
            if each.is_negated or each.kind in ("relation", "except")
        ),
        len(said),
    )
    zones = []
    for each in said[:end]:
        is_ahead = said[0].kind == "surface" and each.kind == "zone" and each.value == "in_front_of"
        if each.zone and not is_ahead:
            zones.append(each)
        elif (each.kind == "trait" and each.nouns and zones) or (
            each.kind == "trait" and each.nouns and each.nouns[0].thing.rankings
        ):  # "The edge that is nearest you".
            zones += _as_zones(each)
        elif (
            each.kind != "surface"
            and not is_ahead
            and (zones or each.kind not in ("with", "tail", "trait"))
        ):
            raise unreadable(each.words)
    words = " ".join([said[0].place_words, *(each.words for each in said[1:end])])
    if not zones:
        surface = said[0].place_words
        is_described = end < len(said) and said[end].is_bound  # "The table that is by the door".
        return _with_rest(
            Reading(thing, "table", place_words=surface), said, len(said) if is_described else end
        )
    if len({each.viewpoint for each in zones if each.zone and each.zone.sides}) > 1:
        raise unreadable(words)
    parts = [each.zone for each in zones if each.zone]
    zone = Zone(
        tuple(side for each in parts for side in each.sides),
        max(
            (each.part for each in parts),
            key=("", "row", "side", "other_side", "edge", "corner").index,
        ),
        any(each.is_absolute for each in parts),
        any(each.is_utmost for each in parts),
    )
    viewpoint: Any = next(
        (each.viewpoint for each in zones if each.zone and each.zone.sides), "picture"
    )
    region = region_of(zone, viewpoint)
    is_sideways = set(zone.sides) <= {"left", "right"} or any(
        each.kind == "direction" for each in zones
    )
    is_way = all(each.kind == "direction" or each.value in ("", "to", "towards") for each in zones)
    is_table_part = (
        zone.part
        or zone.is_utmost
        or any(" of " in each.place_words for each in zones if each.kind == "zone")
    )
    is_way = is_way and not is_table_part and bool(region.sides) and "middle" not in zone.sides
    if (
        is_way
        and (is_sideways or zones[0].value != "to")
        and (said[0].kind != "surface" or action == "move")
    ):
        reading = Reading(
            thing, "direction", place_words=words, viewpoint=viewpoint, directions=region.sides
        )
    else:
        region = replace(region, part="other_side") if zone.part == "other_side" else region
        reading = Reading(thing, "region", place_words=words, viewpoint=viewpoint, region=region)
    return _with_rest(reading, said, end)


def _as_zones(trait: Modifier) -> list[Modifier]:
    sides = {"inner": "front", "outer": "back"}
    rankings = trait.nouns[0].thing.rankings
    if not rankings or any(each.place > 1 or each.order in ("least", "most") for each in rankings):
        raise unreadable(trait.words)
    return [
        Modifier(
            "zone",
            value="at",
            zone=Zone((sides.get(each.order, each.order),)),
            viewpoint="robot" if each.order in sides else each.viewpoint,
        )
        for each in rankings
    ]


def _with_rest(reading: Reading, said: Sequence[Modifier], index: int) -> Placement:
    """Apply the modifiers from ``index`` on, which come after the destination."""
    banned: list[Prohibition] = []
    while index < len(said):
        each, end, target = said[index], index + 1, reading.target
        if each.is_motion:
            raise unreadable(each.words)
        if each.kind == "except":
            end = next(
                (i for i in range(end, len(said)) if said[i].joiner or said[i].kind == "except"),
                len(said),
            )
            reading = _with_exception(reading, said[index:end])
        elif (
            each.kind == "relation"
            and (each.is_negated or each.value == "apart_from")
            and not each.is_bound
        ):
            relation = {"apart_from": "near", "to": "on", "at": "near", "above": "on"}.get(
                each.value, each.value
            )
            anchors, end = anchor_at(
                [*said[:index], replace(each, value=relation), *said[end:]], index, reading.object
            )
            if not anchors or (each.is_negated and each.value == "apart_from"):
                raise prohibited(f'I cannot be sure to keep to "{each.words}"')
            words = " ".join(part.words for part in said[index:end])
            banned += [Prohibition(words, "place", reading.object, anchor) for anchor in anchors]
            if target and relation in _ONTO and reading.relation in _ONTO:
                excluded = (*target.excluded, *(anchor.landmark for anchor in anchors))
                reading = replace(reading, target=replace(target, excluded=excluded))
        elif each.is_negated and not each.is_bound:
            raise prohibited(f'I cannot be sure to keep to "{each.words}"')
        elif (
            each.kind == "relation"
            and not each.is_exit
            and not each.is_bound
            and reading.relation not in _ONTO
        ):
            near = replace(each, value="near") if each.value in ("nearest", "closer") else each
            near = replace(
                near, value={"above": "behind", "below": "in_front_of"}.get(near.value, near.value)
            )
            anchors, end = anchor_at([*said[:index], near, *said[end:]], index, reading.object)
            if not anchors or each.zone:
                raise unreadable(each.words)
            reading = replace(reading, conditions=(*reading.conditions, *anchors))
        elif each.kind != "surface":
            end = next((i for i in range(end, len(said)) if said[i].joiner), len(said))
            reading = _with_afterthought(reading, said[index:end], said[0])
        index = end
    return Placement(reading, tuple(banned))


def _with_afterthought(reading: Reading, said: Sequence[Modifier], place: Modifier) -> Reading:
    """Words after the destination that describe the target, or else the object."""
    target, thing = reading.target, reading.object
    trait = said[0].nouns[0].thing if said[0].value == "apposition" else None
    is_of_object = (
        trait
        and trait.colours
        and not thing.colours
        and thing.form
        and not (target and target.form)
    )
    if said[0].is_exit or is_of_object:  # "Put the cube on the star, the red one".
        return replace(reading, object=attach(Noun(thing), said))
    if target is None or target.pronoun or reading.second_target:
        raise unreadable(said[0].words)
    return replace(reading, target=attach(Noun(target, place.nouns[0].kind), said))


def _with_exception(reading: Reading, said: Sequence[Modifier]) -> Reading:
    """Give an exception after the destination to the object or the target, whichever it is like."""
    thing, target = reading.object, reading.target
    first = said[0].nouns[0].thing
    is_like_target = target is not None and (
        said[0].value == "target"
        or first.form == "container"
        or first.is_card
        or (bool(target.form) and target.form == first.form)
        or (lacks_noun(first) and bool(first.colours) and bool(target.colours))
    )
    is_like_object = (
        thing.several
        or (first.form == thing.form != "")
        or (
            lacks_noun(first)
            and bool(first.colours)
            and bool(thing.colours or not (target and target.form))
        )
    )
    if target is None or said[0].value == "" or (is_like_object and not is_like_target):
        return replace(
            reading, object=replace(thing, excluded=(*thing.excluded, *exclusions(thing, said)))
        )
    return replace(
        reading, target=replace(target, excluded=(*target.excluded, *exclusions(target, said)))
    )
