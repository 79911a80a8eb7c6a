"""Reads and completes the parts of a clause, whatever its verb."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from edge_vla_common.types.description import Description
from edge_vla_reasoning.interpreters.grammar.attachment import attach
from edge_vla_reasoning.interpreters.grammar.descriptions import lacks_noun
from edge_vla_reasoning.interpreters.grammar.ellipsis import with_shared_nouns
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Chain, Modifier


def particles(parts: Sequence[Chain]) -> set[str]:
    return {each.value for part in parts for each in part.modifiers if each.kind == "particle"}


def with_whole_heads(parts: Sequence[Chain]) -> list[Chain]:
    """Complete the heads of a list: "the red and the blue cube", "two cubes here and one there"."""
    things = [each.head.thing for each in parts]
    for index, thing in enumerate(things):
        is_one = lacks_noun(thing) and thing.text.lower() == "one"
        is_number = index and things[0].any_will_do and thing.number and thing.text.isalnum()
        if (is_one or is_number) and not thing.article:
            count = int(thing.number or 1)
            things[index] = Description(
                text=thing.text, count=count, several=count > 1, any_will_do=True, noun_omitted=True
            )
    return [
        part if part.head is IMPLIED else replace(part, head=replace(part.head, thing=thing))
        for part, thing in zip(parts, with_shared_nouns(things), strict=True)
    ]


def things_of(parts: Sequence[Chain]) -> list[Description]:
    """The things of a clause with no destination. A source at the end is that of all."""
    things = [attach(each.head, each.without("particle").modifiers) for each in parts]
    sources = tuple(each for each in things[-1].anchors if each.relation == "from")
    return [replace(each, anchors=each.anchors or sources) for each in things]


def has_motion(parts: Sequence[Chain]) -> bool:
    return any(each.is_motion for part in parts for each in part.modifiers)


def has_exit(parts: Sequence[Chain]) -> bool:
    """Whether the things are taken out of or off something other than the table."""
    exits = [each for part in parts for each in part.modifiers if each.is_exit]
    return any(each.kind == "relation" for each in exits) or bool(particles(parts) & {"out", "off"})


def with_exit(part: Chain) -> Chain:
    """Putting a thing "outside the bowl" takes it out of the bowl."""
    places = [each for each in part.modifiers if each.is_place]
    if len(places) != 1 or not places[0].words.lower().startswith("outside"):
        return part
    leaving = replace(places[0], value="from", is_exit=True)
    return replace(part, modifiers=tuple(leaving if m is places[0] else m for m in part.modifiers))


def with_shared_landmark(parts: Sequence[Chain]) -> list[Chain]:
    """Complete "A to the left of the plate and B to the right"."""
    found = list(parts)
    for index, (first, second) in enumerate(pairwise(parts), 1):
        for side, other in zip(first.modifiers[-1:], second.modifiers[-1:], strict=False):
            way = (
                other.zone.sides
                if other.kind == "zone" and other.zone and not other.zone.is_absolute
                else ()
            )
            if side.value in ("left_of", "right_of") and way in (("left",), ("right",)):
                beside = replace(side, value=f"{way[0]}_of")
                found[index] = Chain(second.head, (*second.modifiers[:-1], beside))
    return found


def for_each_target(part: Chain) -> list[Chain]:
    """Split "a cube in bin A and in bin B", which takes two cubes."""
    *before, last = part.modifiers or (Modifier("tail"),)
    is_repeated = (
        before and last.joiner == "and" and last.is_place and last.value == before[-1].value
    )
    if not (is_repeated and part.head.thing.any_will_do and last.value in ("in", "on", "to")):
        return [part]
    return [Chain(part.head, tuple(before)), Chain(part.head, (*before[:-1], last))]


def lies_off_to_side(part: Chain) -> bool:
    """Whether "off" only locates a thing: "take the block off to the right"."""
    return any(
        (off.kind, off.value, side.value) == ("particle", "off", "to")
        and bool(side.zone and side.zone.sides)
        for off, side in pairwise(part.modifiers)
    )


def leaves_table(parts: Sequence[Chain]) -> bool:
    return any(m.kind == "surface" and m.value == "from" for each in parts for m in each.modifiers)
