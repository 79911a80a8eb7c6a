"""Divides a chain's modifiers between the object and the destination.

In "put the cube near the cup in the bin", either preposition could start the destination. Each way
that makes sense becomes a `Reading`, and the likeliest comes first.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.task import Reading
from edge_vla_reasoning.interpreters.grammar.attachment import attach
from edge_vla_reasoning.interpreters.grammar.destinations import (
    BESIDE,
    ONTO,
    Placement,
    cannot_put,
    placement,
    relation_of,
)
from edge_vla_reasoning.interpreters.grammar.prepositions import BESIDE_ON, is_stove
from edge_vla_reasoning.interpreters.grammar.syntax import Chain, Modifier, Noun, Zone
from edge_vla_reasoning.refusals import doubt, unreadable

_MAX_READINGS = 4
_WAYS = {"up": "back", "back": "back", "down": "front"}
_TOWARDS = ("to", "towards", "a", "hacia", "nach", "vers")


def placements(part: Chain, action: str) -> list[Placement]:
    """Every reading of a chain after a verb of moving, the likeliest first."""
    said = _in_context(list(_with_ways(part.modifiers, action)))
    _refuse_solitude(said)
    details = _details(part.modifiers)
    found, failures = [], []
    for _, setting, start in sorted(_divisions(part.head, said, action)):
        # In "not on A but on B", the destination settles what is refused.
        is_settled = said[start].joiner == "but"
        located = [
            m for m in said[:setting] if not (is_settled and m.is_negated and not m.is_bound)
        ]
        try:
            placed = placement(
                attach(part.head, located), said[setting:start], said[start:], action
            )
        except EdgeVlaError as error:
            if error.code is ErrorCode.PROHIBITED:
                raise
            failures.append(error)
        else:
            found.append(replace(placed, reading=_with_details(placed.reading, details)))
    if found:
        return list(dict.fromkeys(found))[:_MAX_READINGS]
    if failures:
        raise failures[0]
    for each in said:
        if each.kind == "relation" and each.is_place and each.value not in ("nearest", "farthest"):
            raise cannot_put(each)
    thing = attach(part.head, said)
    words = f"{thing.article} {thing.text}".strip()
    raise EdgeVlaError(
        ErrorCode.NOT_UNDERSTOOD, f'Where should "{words}" go? Say it again, with a place.'
    )


def _refuse_solitude(said: Sequence[Modifier]) -> None:
    """Ask about the "by itself" of "on the table by itself", since no place has such a type."""
    for index, each in enumerate(said):
        is_alone = each.kind == "trait" and any("alone" in n.thing.states for n in each.nouns)
        later = [m.kind for m in said[index + 1 :] if m.is_place]
        if is_alone and not each.is_bound and later in ([], ["surface"]) and said[1:]:
            raise doubt(f'Where is "{each.words}"? Name a place, or what to keep it away from.')


def _is_detail(modifier: Modifier) -> bool:
    is_angle = modifier.kind == "turn" and modifier.amount is not None
    return is_angle or (modifier.kind == "measure" and not modifier.is_bound)


def _details(modifiers: Sequence[Modifier]) -> dict[str, Any]:
    """The fields of a reading for the distance and the angle."""
    details: dict[str, Any] = {}
    for each in filter(_is_detail, modifiers):
        name = "turn_deg" if each.kind == "turn" else "distance_m"
        if each.amount is None:
            details["is_slight"] = True
        elif name in details:
            raise unreadable(each.words)
        else:
            details[name] = each.amount * float(each.value or 1)
    return details


def _with_details(reading: Reading, details: dict[str, Any]) -> Reading:
    """Beside a target, "a little" adds nothing. With a distance, a bare side is a direction."""
    reading = replace(reading, **details)
    if reading.target:
        return replace(reading, is_slight=False)
    sides = reading.region.sides if reading.region and " of " not in reading.place_words else ()
    if sides and (reading.distance_m is not None or reading.is_slight):
        return replace(reading, relation="direction", directions=sides, region=None)
    return reading


def _with_ways(modifiers: Sequence[Modifier], action: str) -> Iterator[Modifier]:
    """The modifiers without details and particles. The "up" of "move it up" is a direction."""
    places = [each for each in modifiers if each.is_place]
    is_measured = any(each.kind == "measure" for each in modifiers)
    only_surfaces = all(each.kind == "surface" and not each.is_motion for each in places)
    blank = Modifier("tail")
    for before, each, after in zip(
        [blank, *modifiers], modifiers, [*modifiers[1:], blank], strict=False
    ):
        if each.kind == "particle":
            is_only = not places or (only_surfaces and (is_measured or each.value == "up"))
            is_diagonal = after.joiner == "and" and after.kind in ("zone", "direction")
            if each.value in _WAYS and action == "move" and (is_only or is_diagonal):
                zone = Zone((_WAYS[each.value],))
                yield replace(each, kind="direction", zone=zone, place_words=each.words)
        elif each.value in ("from", "apart_from") and _is_detail(before) and before.amount:
            yield replace(each, value="near") if each.kind == "relation" else each  # "5 cm from".
        elif _is_detail(before) and before.joiner == "and":  # "... and slightly left of it".
            yield from [replace(each, joiner="and")] * (not _is_detail(each))
        elif not _is_detail(each):
            yield each


def _in_context(said: Sequence[Modifier]) -> list[Modifier]:
    """The modifiers, each with the meaning that the one before it gives it."""
    found = list(said[:1])
    for each in said[1:]:
        before = found[-1]
        is_its_side = each.value in BESIDE_ON.values() and each.nouns[0].thing.pronoun == "it"
        if before.value == "near" and before.kind == "relation" and is_its_side and each.is_place:
            found[-1] = replace(before, value=each.value)  # "Next to the plate, on its left".
        elif before.kind == "surface" and before.is_place and each.is_place:
            found.append(_on_surface(each, before.nouns[0]))
        else:
            found.append(each)
    if found and not any(each.is_place for each in found):
        last = found[-1]  # "Put the can with the other cans".
        if last.kind == "with" and last.nouns[0].thing.is_rest and not last.is_negated:
            found[-1] = replace(last, kind="relation", value="near")
    return found


def _on_surface(place: Modifier, surface: Noun) -> Modifier:
    """After "on the table", a thing goes beside a landmark, and not on a part of it."""
    if place.value == "to" and place.words.lower().startswith("where"):
        return replace(place, value="near", is_motion=False)
    zone = place.zone or Zone()
    is_side = len(zone.sides) == 1 and zone.sides[0] in BESIDE_ON and zone.part in ("", "side")
    if not (is_side and place.nouns and place.value in ("", "on", "at", "to")):
        return place
    if place.kind == "zone" and (is_stove(surface) or not is_stove(place.nouns[0])):
        return place
    landmark = replace(place.nouns[0], kind="furniture")
    relation = BESIDE_ON[zone.sides[0]]
    return replace(place, kind="relation", value=relation, nouns=(landmark,), zone=None)


def _divisions(
    head: Noun, said: Sequence[Modifier], action: str
) -> Iterator[tuple[float, int, int]]:
    """Each way to divide the modifiers: its cost, where its setting starts, and its destination.

    A *setting* says roughly where, before a relation says exactly: "on the desk, next to the cup".
    """
    starts = [i for i, each in enumerate(said) if each.is_place]
    for order, start in enumerate(starts):
        place, setting = said[start], start
        earlier, later = [said[i] for i in starts[:order]], [said[i] for i in starts[order + 1 :]]
        if place.joiner == "and" and earlier and not place.is_motion:
            continue
        while setting > 0 and _is_setting(said[setting - 1]):
            setting -= 1
        first = said[setting]
        is_rank = place.value == "nearest" and any(m.zone for m in said[setting:start])
        is_flat = (first.kind, first.value) != ("relation", "in")  # Not "in the drawer under ...".
        if setting < start and relation_of(place, is_on_surface=is_flat) in BESIDE and not is_rank:
            if head.thing.pronoun or not first.is_bare_side:
                # In "in the bowl on the desk, left of the lamp", the desk locates the bowl.
                is_late = any(relation_of(said[i]) in ONTO for i in starts if i < setting)
                yield starts.index(setting) - 6.5 * (first.is_motion or not is_late), setting, start
            if first.kind != "zone":
                continue
        is_towards = action == "move" and place.words.lower().partition(" ")[0] in _TOWARDS
        is_located = not head.thing.pronoun or all(each.kind == "surface" for each in earlier)
        if is_located and _can_start(place, earlier, later, is_towards, head):
            # After "that is ...", or "between", a later "in" is the likelier destination.
            is_weak = place.value == "between" or (start > 0 and said[start - 1].is_bound)
            is_weak = is_weak and relation_of(place) in BESIDE
            yield order - 5 * place.is_motion - 1.5 * is_towards + 1.5 * is_weak, start, start


def _is_setting(modifier: Modifier) -> bool:
    is_on_furniture = modifier.value in ONTO and any(n.kind == "furniture" for n in modifier.nouns)
    return modifier.is_place and (modifier.kind != "relation" or is_on_furniture)


def _can_start(
    place: Modifier,
    earlier: Sequence[Modifier],
    later: Sequence[Modifier],
    is_towards: bool,
    head: Noun,
) -> bool:
    """Whether a place can be the destination, given the other places before and after it."""
    if place.kind == "relation":
        is_rank = place.value == "nearest" and not head.thing.pronoun
        return relation_of(place) in (*ONTO, *BESIDE, "place_of", "away") and not is_rank
    conditions = ("apart_from",) if place.kind == "surface" else ("apart_from", "nearest")
    relations = [each for each in later if each.kind == "relation" and each.joiner != "and"]
    if any(each.value not in conditions for each in relations):
        return False
    if place.is_motion or is_towards or place.kind == "direction":
        return True
    if place.kind == "surface" or (place.zone and (place.zone.part or place.zone.is_absolute)):
        return all(each.kind == "relation" and relation_of(each) in ONTO for each in earlier) or (
            place.kind == "zone" and all(each.kind == "relation" for each in earlier)
        )
    return all(each.is_bare_side for each in earlier)
