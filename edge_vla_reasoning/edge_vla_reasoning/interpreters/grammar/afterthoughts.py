"""Moves words at the end of an order to the things that they are about.

The parser leaves them on the last noun. In "put the cubes and the ball in the bin, except the big
cube" and "put the cubes in the bin, only the small ones", they are about the cubes.
"""

from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_reasoning.interpreters.grammar.descriptions import (
    as_one,
    is_same_kind,
    lacks_noun,
    merged,
)
from edge_vla_reasoning.interpreters.grammar.syntax import Chain, Clause
from edge_vla_reasoning.refusals import doubt, unreadable

_PLURAL_ARTICLES = ("los", "las", "les", "die")


def with_afterthoughts(clause: Clause) -> Clause:
    clause = _filled_up(clause)
    parts = _with_shared_exception(_with_further_targets(clause.parts))
    return replace(clause, parts=tuple(map(_narrowed, parts)))


def is_open(thing: Description) -> bool:
    """Whether the words mean a set, or leave a choice to the robot."""
    return thing.several or thing.may_be_plural or thing.any_will_do or thing.each


def bare_count(thing: Description) -> int:
    """The number of a phrase that is only a number, as "two" and "one" are, or else 0."""
    if thing.article or thing.name or thing.colours or thing.rankings or thing.is_rest:
        return 0
    if thing.number is not None and thing.text.isalnum():
        return max(int(thing.number), 0)
    return thing.count or int(lacks_noun(thing) and thing.text.lower() in ("one", "uno"))


def _is_labelled(thing: Description) -> bool:
    """Whether a phrase names one thing by its label, as "kit A" does."""
    return thing.is_written or not (thing.article or is_open(thing) or thing.form or thing.pronoun)


def _filled_up(clause: Clause) -> Clause:
    """Read "fill the bin up to three cubes" as "the bin needs three cubes"."""
    (target, *others), said = clause.parts, clause.parts[0].without("particle").modifiers
    if clause.action != "fill" or others or len(said) != 1 or said[0].value != "to":
        return clause
    if not any(each.thing.count for each in said[0].nouns):
        raise unreadable(said[0].words)
    things = Chain(said[0].nouns[0], (replace(said[0], nouns=(target.head,)),))
    return replace(clause, action="put", parts=(things,), tops_up=True)


def _with_further_targets(parts: tuple[Chain, ...]) -> tuple[Chain, ...]:
    """Read "a cube in kit A and kit B", or "in both bins", as one cube for each."""
    first, *others = parts
    if not (first.head.thing.any_will_do and len(first.modifiers) == 1):
        return parts
    (place,) = first.modifiers
    if not (place.is_place and place.kind == "relation" and place.value in ("in", "on", "to")):
        return parts
    target = place.nouns[0]
    if target.thing.count and not (others or target.thing.any_will_do or target.thing.article):
        every = replace(target, thing=replace(target.thing, each=target.thing.several))
        return (Chain(first.head, (replace(place, nouns=(every,)),)),)
    for each in others:
        is_alike = each.head.kind == target.kind != "thing"
        if each.modifiers or not (
            is_alike or all(_is_labelled(n.thing) for n in (each.head, target))
        ):
            return parts
    return first, *(Chain(first.head, (replace(place, nouns=(each.head,)),)) for each in others)


def _with_shared_exception(parts: tuple[Chain, ...]) -> tuple[Chain, ...]:
    """Give an exception at the end of a list to each set that could hold the excepted thing."""
    *others, last = parts
    said = last.modifiers
    start = next((i for i, each in enumerate(said) if each.kind == "except"), None)
    if start is None or not others or said[start].value not in ("", "not"):
        return parts
    exception, kept = said[start], Chain(last.head, said[:start], last.is_second)
    is_trailing = kept.has_place or not last.has_place
    sets = [
        index
        for index, each in enumerate(parts)
        if is_open(each.head.thing) and (is_trailing or each is last or not each.has_place)
    ]
    spared = [each.thing for each in exception.nouns]
    holders = [i for i in sets if any(_may_hold(parts[i].head.thing, each) for each in spared)]
    if len(sets) > 1 and (exception.amount or any(e.rankings and not e.name for e in spared)):
        raise doubt(f'Which things is "{exception.words}" about? Say it with their name.')
    if not holders or holders == [len(others)]:
        return parts
    moved = (replace(exception, value="", joiner="comma"), *said[start + 1 :] * is_trailing)
    found = [each.plus(*moved) if i in holders else each for i, each in enumerate(others)]
    return *found, kept if is_trailing and len(others) not in holders else last


def _may_hold(things: Description, thing: Description) -> bool:
    if things.colours and thing.colours and not set(things.colours) & set(thing.colours):
        return False
    if thing.form == "container" and things.form != "container":
        return False
    return not (things.form and thing.form) or is_same_kind(things, thing)


def _narrowed(part: Chain) -> Chain:
    """Give the object a last "the big one" that its target cannot take."""
    if len(part.modifiers) < 2 or part.modifiers[-1].value != "apposition":
        return part
    *before, place, last = part.modifiers
    thing, said = part.head.thing, last.nouns[0].thing
    if not (place.is_place and is_open(thing)):
        return part
    is_set = said.several or (thing.several and said.article.lower() in _PLURAL_ARTICLES)
    is_restricted = not last.words.startswith(said.article)  # It starts with "only" or the like.
    is_target_known = not place.nouns or _is_labelled(place.nouns[-1].thing)
    if not (is_set or is_restricted or is_target_known):
        return part
    narrowed = replace(merged(thing if is_set else as_one(thing), said), text=said.text)
    return Chain(replace(part.head, thing=narrowed), (*before, place), part.is_second)
