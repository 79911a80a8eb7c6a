"""Shares a clause's noun phrases out between the object and the target."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.language.clauses import ABILITIES
from edge_vla_reasoning.language.commands import Anchor, Description, Reading
from edge_vla_reasoning.language.phrases import Phrase, describe, is_side
from edge_vla_reasoning.language.tokens import Tag, Token, not_understood, spell

Segment = tuple[str, Token, Phrase]
"""A phrase after the role and the token that join it to the one before."""

DESTINATIONS = ("to", "on", "above", "in", "near", "left_of", "right_of")
_NOT_ANCHORS = ("", "to", "between", "other")


def tidy(chain: Sequence[Segment], needs_destination: bool) -> list[Segment]:
    """Make "on the left" part of the phrase before it, and drop the "on it" of "with a dog"."""
    tidied = list(chain[:1])
    for role, joint, phrase in chain[1:]:
        previous = tidied[-1][2]
        shows = any(token.has(Tag.WITH, Tag.WRITTEN) for _, token in previous)
        is_spare = not needs_destination or len(chain) > 2
        if role == "LINK" and joint.link in ("on", "in", "to", "from") and is_side(phrase):
            sides = [each for each in phrase if each[0] == "WORD"]
            start = 1 if previous[0][0] == "DET" else 0
            if previous[0][0] == "IT":
                raise not_understood("I can move a thing only to another thing, not to a side.")
            tidied[-1] = (*tidied[-1][:2], [*previous[:start], *sides, *previous[start:]])
        elif joint.link in ("on", "from") and is_spare and _is_the_table(phrase):
            continue  # Everything is on the table.
        elif not (joint.link in ("on", "in") and phrase[0][0] == "IT" and shows and is_spare):
            tidied.append((role, joint, phrase))
    return tidied


def _is_the_table(phrase: Phrase) -> bool:
    return [token.has(Tag.TABLE) for role, token in phrase if role != "DET"] == [True]


def split_at_and(chain: Sequence[Segment]) -> list[list[Segment]]:
    groups: list[list[Segment]] = []
    for segment in chain:
        if not groups or segment[0] == "AND":
            groups.append([])
        groups[-1].append(segment)
    return groups


def describe_chain(chain: Sequence[Segment]) -> Description:
    """The first phrase, narrowed by those after it."""
    description = describe(chain[0][2])
    cut = next((i for i, (role, *_) in enumerate(chain) if i and role != "LINK"), len(chain))
    if cut > 1:
        joint = chain[1][1]
        if joint.link == "between" and cut == 3 and chain[2][1].has(Tag.AND):
            anchor = Anchor("between", describe(chain[1][2]), describe(chain[2][2]))
        elif joint.link in _NOT_ANCHORS or description.is_pronoun:
            raise not_understood(f'I could not place "{_spell(chain[1:cut])}".')
        else:
            anchor = Anchor(joint.link, describe_chain(chain[1:cut]))
        description = replace(description, anchors=(anchor,))
        if [token.has(Tag.THING) for role, token in chain[0][2] if role == "WORD"] == [True]:
            description = replace(description, number=None)  # "The one next to the cup".
    starts = [i for i in range(cut, len(chain)) if chain[i][0] != "LINK"]
    excluded = [
        describe_chain(chain[a:b]) for a, b in zip(starts, [*starts[1:], len(chain)], strict=False)
    ]
    if excluded and chain[cut][0] == "AND":
        raise not_understood(f'I could not place "{_spell(chain[cut:])}".')
    if excluded and description.text.lower() == "one":
        description = replace(description, number=None)
    return replace(description, excluded=tuple(excluded))


def destinations(chain: Sequence[Segment]) -> list[int]:
    """Where in the chain the target could begin."""
    return [
        i for i, (role, t, _) in enumerate(chain) if i and role == "LINK" and t.link in DESTINATIONS
    ]


def placements(chain: Sequence[Segment]) -> tuple[Reading, ...]:
    """Every reading of "A link B link C" as an object and a target."""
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
    for _, joint, _ in chain[1:]:
        if joint.link in ("below", "between", "other"):
            raise _unsupported_link(joint)
    raise EdgeVlaError(
        ErrorCode.NOT_UNDERSTOOD,
        f'Where should "{spell(token for _, token in chain[0][2])}" go? '
        "Say it again, with a thing on the table as the target.",
    )


def placement(moved: Sequence[Segment], link: Token, target: Sequence[Segment]) -> Reading:
    if link.link not in DESTINATIONS:
        raise _unsupported_link(link)
    if is_side(target[0][2]):
        raise not_understood("I can move a thing only to another thing, not to a side.")
    if _is_the_table(target[0][2]):
        raise not_understood("I can move a thing only to another thing, not to the bare table.")
    reading = Reading(describe_chain(moved), link.link, describe_chain(target))
    if reading.target and reading.target.several:
        raise not_understood(f'"{reading.target.text}" is more than one target.')
    return reading


def _unsupported_link(link: Token) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.UNSUPPORTED, f'I cannot put one thing "{link.text}" another. {ABILITIES}'
    )


def _spell(chain: Sequence[Segment]) -> str:
    return spell(token for _, joint, phrase in chain for token in (joint, *(t for _, t in phrase)))
