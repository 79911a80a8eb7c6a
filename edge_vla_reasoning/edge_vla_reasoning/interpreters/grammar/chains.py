"""Divides a clause's chain of noun phrases between the object and the target.

A chain is a list of noun phrases joined by prepositions, "and" or "not". In "the cube near the cup
in the bin", either preposition could start the target.
"""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import Anchor, Description
from edge_vla_common.types.task import Reading
from edge_vla_reasoning.interpreters.grammar.clauses import ABILITIES
from edge_vla_reasoning.interpreters.grammar.phrases import Phrase, describe_phrase, is_side
from edge_vla_reasoning.interpreters.grammar.tokens import Tag, Token, join_tokens
from edge_vla_reasoning.refusals import not_understood, unreadable, unsupported

Segment = tuple[str, Token, Phrase]
"""One element of a chain: the role and the token of the joining word, and then the noun phrase."""

# Prepositions that can start the target.
DESTINATIONS = ("to", "on", "above", "in", "near", "left_of", "right_of", "place_of", "away")
# Prepositions that cannot form an anchor (a relation to a landmark, such as "near the cup").
_NOT_ANCHORS = ("", "to", "between", "other", "place_of", "away")


def attach_modifiers(chain: Sequence[Segment], *, needs_destination: bool = False) -> list[Segment]:
    """Merge "on the left" into the phrase before it. Drop a redundant "on it" or "on the table"."""
    merged = list(chain[:1])
    for role, joiner, phrase in chain[1:]:
        previous = merged[-1][2]
        describes_print = any(token.has(Tag.WITH, Tag.WRITTEN) for _, token in previous)
        can_drop = not needs_destination or len(chain) > 2
        if role == "LINK" and joiner.link in ("on", "in", "to", "from") and is_side(phrase):
            sides = [each for each in phrase if each[0] == "WORD"]
            start = 1 if previous[0][0] == "DET" else 0
            if previous[0][0] == "IT":
                raise not_understood("I can move a thing only to another thing, not to a side.")
            merged[-1] = (*merged[-1][:2], [*previous[:start], *sides, *previous[start:]])
        elif joiner.link in ("on", "from") and can_drop and _is_the_table(phrase):
            is_last = phrase is chain[-1][2] and joiner.text.lower() in ("onto", "on to")
            if needs_destination and is_last and not destinations(merged):
                # Here the table is the target: "move the cube from the bin onto the table".
                merged.append((role, joiner, phrase))
            continue  # Otherwise "on the table" adds nothing: everything is on the table.
        elif not (
            joiner.link in ("on", "in") and phrase[0][0] == "IT" and describes_print and can_drop
        ):
            merged.append((role, joiner, phrase))
    return merged


def _is_the_table(phrase: Phrase) -> bool:
    return [token.has(Tag.TABLE) for role, token in phrase if role != "DET"] == [True]


def split_at_and(chain: Sequence[Segment]) -> list[list[Segment]]:
    """Split a chain at each "and". One that continues a list of exceptions becomes a "not"."""
    groups: list[list[Segment]] = []
    for index, segment in enumerate(chain):
        if segment[0] == "AND" and groups and _lists_exceptions(groups[-1], chain[index:]):
            segment = ("NOT", _last_exception(groups[-1])[1], segment[2])
        elif not groups or segment[0] == "AND":
            groups.append([])
        groups[-1].append(segment)
    return groups


def _last_exception(group: Sequence[Segment]) -> Segment:
    return next((each for each in reversed(group) if each[0] == "NOT"), group[0])


def _lists_exceptions(group: Sequence[Segment], rest: Sequence[Segment]) -> bool:
    """Whether an "and" adds an exception: "all except A and B", but not "... and B on the mat"."""
    if _last_exception(group)[0] != "NOT" or not describe_phrase(group[0][2]).several:
        return False
    next_group = rest[
        : next((i for i, each in enumerate(rest) if i and each[0] == "AND"), len(rest))
    ]
    return not destinations(group) or (group[-1][0] == "NOT" and not destinations(next_group))


def with_exceptions_moved(
    object_chain: Sequence[Segment], target: Sequence[Segment]
) -> tuple[Sequence[Segment], Sequence[Segment]]:
    """Give a trailing exception to the object: "put everything in the bin except the ball"."""
    split_index = next((i for i, each in enumerate(target) if i and each[0] == "NOT"), None)
    if split_index is None or not describe_phrase(object_chain[0][2]).several:
        return object_chain, target
    first, destination = describe_phrase(target[split_index][2]), describe_phrase(target[0][2])
    excludes_a_target = (
        first.form == "container"
        or first.is_card
        or (destination.form and destination.form == first.form)
    )
    if excludes_a_target and not target[split_index][1].has(Tag.EXCEPT):
        return object_chain, target
    return [*object_chain, *target[split_index:]], target[:split_index]


def describe_chain(chain: Sequence[Segment]) -> Description:
    """The description of the first phrase, with the later ones as its anchors and exclusions."""
    description = describe_phrase(chain[0][2])
    split_index = next(
        (i for i, (role, *_) in enumerate(chain) if i and role != "LINK"), len(chain)
    )
    if split_index > 1:
        joiner = chain[1][1]
        if joiner.link == "between" and split_index == 3 and chain[2][1].has(Tag.AND):
            anchor = Anchor("between", describe_phrase(chain[1][2]), describe_phrase(chain[2][2]))
        elif joiner.link in _NOT_ANCHORS or description.pronoun:
            raise unreadable(_text_of(chain[1:split_index]))
        else:
            anchor = Anchor(joiner.link, describe_chain(chain[1:split_index]))
        description = replace(description, anchors=(anchor,))
        if [token.has(Tag.THING) for role, token in chain[0][2] if role == "WORD"] == [True]:
            description = replace(description, number=None)  # "The one next to the cup".
    starts = [i for i in range(split_index, len(chain)) if chain[i][0] != "LINK"]
    excluded = [
        describe_chain(chain[a:b]) for a, b in zip(starts, [*starts[1:], len(chain)], strict=False)
    ]
    if excluded and chain[split_index][0] == "AND":
        raise unreadable(_text_of(chain[split_index:]))
    if excluded and description.text.lower() == "one":
        description = replace(description, number=None)
    return replace(description, excluded=tuple(excluded))


def destinations(chain: Sequence[Segment]) -> list[int]:
    """The indices in the chain at which the target could begin."""
    return [
        i for i, (role, t, _) in enumerate(chain) if i and role == "LINK" and t.link in DESTINATIONS
    ]


def placements(chain: Sequence[Segment]) -> tuple[Reading, ...]:
    """Every reading of "A preposition B preposition C" as an object and a target."""
    readings, failures = [], []
    for index in destinations(chain):
        try:
            readings.append(placement(chain[:index], chain[index][1], chain[index:]))
        except EdgeVlaError as error:
            failures.append(error)
    if readings:
        return tuple(readings)
    if failures:
        raise failures[0]
    for _, joiner, _ in chain[1:]:
        if joiner.link in ("below", "between", "other"):
            raise _unsupported_link(joiner)
    raise EdgeVlaError(
        ErrorCode.NOT_UNDERSTOOD,
        f'Where should "{join_tokens(token for _, token in chain[0][2])}" go? '
        "Say it again, with a thing on the table as the target.",
    )


def placement(object_chain: Sequence[Segment], link: Token, target: Sequence[Segment]) -> Reading:
    """The reading in which ``object_chain`` goes to ``target``, by the preposition ``link``."""
    if link.link not in DESTINATIONS:
        raise _unsupported_link(link)
    if is_side(target[0][2]):
        raise not_understood("I can move a thing only to another thing, not to a side.")
    object_chain, target = with_exceptions_moved(object_chain, target)
    if _is_the_table(target[0][2]) or link.link == "away":
        if len(target) > 1 or link.link not in ("on", "to", "away"):
            raise not_understood("I can put a thing on the table, but not at a given part of it.")
        return Reading(describe_chain(object_chain), "away" if link.link == "away" else "table")
    destination = describe_chain(target)
    if destination.several and not destination.matching:
        raise not_understood(f'"{destination.text}" is more than one target.')
    return Reading(describe_chain(object_chain), link.link, replace(destination, several=False))


def _unsupported_link(link: Token) -> EdgeVlaError:
    return unsupported(f'I cannot put one thing "{link.text}" another. {ABILITIES}')


def _text_of(chain: Sequence[Segment]) -> str:
    return join_tokens(
        token for _, joiner, phrase in chain for token in (joiner, *(t for _, t in phrase))
    )
