"""Takes words that describe a thing, but that the grammar has no types for.

Words about its looks or use become the *tail* of its name, for the recognition model. Words about
its place become `Description.unchecked`, so that the robot asks. Neither ever includes a negation,
a condition, a destination or a further order.
"""

from collections.abc import Sequence

from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier, Noun
from edge_vla_reasoning.interpreters.grammar.tags import ESSENTIAL, Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token

_LOCATING = (Tag.SIDE, Tag.SIDE_NOUN, Tag.NEAREST, Tag.ORDINAL, Tag.GROUP, Tag.SPATIAL)
_LOCATING_TOO = (Tag.RECIPROCAL, Tag.MANNER, Tag.DIRECTION, Tag.UNIT, Tag.REST)
_PLAIN_LINKS = ("", "to", "at", "on", "in", "from")
_DESTINATIONS = ("to", "on", "in", "near", "closer", "in_front_of", "behind", "between", "above")
_ENDS = (*ESSENTIAL, Tag.CORRECTION, Tag.NO, Tag.REASON, Tag.BUT, Tag.SEQUENCE, Tag.RESULTING)
_MAX_WORDS = 40


def free_clause(
    c: Cursor, host: Noun, is_clause: bool, needs_place: bool, has_place: bool
) -> Modifier | None:
    """The words from here to the end of the description of ``host``, if they can describe it.

    ``is_clause`` says that they start with "that" or the like. ``needs_place`` and ``has_place``
    say whether the chain's destination is still to come, or may have been given.
    """
    first, second = c.longest(), c.word(1)
    is_verbal = first.key.endswith(("ed", "ing")) and not first.has(
        Tag.GERUND, Tag.COLOUR, Tag.THING, Tag.VERB
    )
    is_purpose = first.key == "to" and second.text.islower() and not second.has(Tag.DET, Tag.VIEWER)
    is_reduced = first.key.startswith("you") and not host.thing.form and len(second.text) > 1
    describes = (
        is_clause
        or is_reduced
        or first.has(Tag.WITH, Tag.FOR)
        or (is_verbal and first.text.isalpha())
    )
    describes = describes or (is_purpose and (has_place or host.thing.any_will_do))
    describes = describes or (
        first.link in ("in", "from") and has_place and not first.has(Tag.MOTION)
    )
    locates = first.has(
        Tag.LINK, Tag.SPATIAL, Tag.NEAREST, Tag.ORDINAL, Tag.EXTREME, Tag.POSTURE, Tag.HEDGE
    )
    locates = locates or (
        first.has(Tag.NUMBER) and bool(c.peek(Tag.SPATIAL, Tag.LINK, Tag.PARTICLE, ahead=2))
    )
    locates = locates or (first.has(Tag.OF) and bool(c.peek(Tag.NUMBER, Tag.GROUP, ahead=2)))
    if not (describes or (locates and not needs_place and not first.has(Tag.MOTION, Tag.TRAILER))):
        return None
    start, tokens = c.at, _extent(c, needs_place)
    if len(tokens) < 2 or (
        tokens[-1].has(Tag.DET, Tag.OF, Tag.COPULA)
        and not tokens[-1].has(Tag.IT)
        and len(tokens[-1].text) > 1
    ):
        return None
    c.at += sum(each.length for each in tokens)
    words = c.since(start)
    # A plain block has no looks that a verb or another block could describe.
    is_block = host.thing.only_form and host.thing.form in ("cube", "block")
    has_block = any(each.tags.get(Tag.FORM) in ("cube", "block") for each in tokens)
    has_verb = any(each.has(Tag.VERB, Tag.UNSUPPORTED) for each in tokens[1:2]) and is_clause
    if is_locating(tokens) or first.has(Tag.OF) or (is_block and (has_block or has_verb)):
        return Modifier("unchecked", words, is_bound=is_clause)
    if not describes:
        return None
    if first.has(Tag.WHAT):  # "What a rabbit eats" is "something that a rabbit eats".
        rest = words.removeprefix(first.text).strip()
        words = (
            f"that {rest}" if not first.tags[Tag.WHAT] else words if first.key == "where" else rest
        )
    is_hint = (is_clause or is_purpose or is_reduced) and not any(
        each.has(Tag.WITH, Tag.CARD, Tag.NUMBER, Tag.COPULA) or each.key in ("like", "resembles")
        for each in tokens
    )
    is_quality = any(each.has(Tag.WITH, Tag.COPULA) for each in tokens[:2])
    return Modifier(
        "tail", words, "clue" if is_hint else "quality" * is_quality, is_bound=is_clause
    )


def is_locating(tokens: Sequence[Token]) -> bool:
    """Whether the words are about a place."""
    return any(
        each.has(*_LOCATING, *_LOCATING_TOO)
        or each.link not in _PLAIN_LINKS
        or (each.has(Tag.VIEWER) and bool(before.link))
        or (each.tags.get(Tag.PARTICLE) in ("up", "down") and before.has(Tag.COPULA))
        for before, each in zip([Token(""), *tokens], tokens, strict=False)
    )


def follows_pick(c: Cursor) -> bool:
    """Whether the last verb before here is one like "grab", which takes no destination."""
    verbs = (
        c.peek(Tag.VERB, ahead=-back)
        for back in range(1, c.at + 1)
        if c.longest(-back).has(Tag.VERB)
        and not c.word(-back - 1).has(Tag.DET, Tag.COLOUR, Tag.SIDE)
    )
    verb = next(filter(None, verbs), None)
    return verb is not None and verb.tags[Tag.VERB] in ("pick", "choose")


def starts_order(c: Cursor, ahead: int) -> bool:
    """Whether an order seems to start so many words ahead, with no punctuation before it."""
    verb = c.peek(Tag.VERB, Tag.UNSUPPORTED, ahead=ahead)
    before = c.word(ahead - 1)
    if before.has(Tag.AND, Tag.COMMA, Tag.THEN, Tag.FULL_STOP):
        return verb is not None
    if (
        verb is None
        or not verb.has(Tag.VERB)
        or before.has(Tag.DET, Tag.RELATIVE, Tag.VIEWER, Tag.GOES, Tag.MAY)
    ):
        return False
    takes_object = c.peek(Tag.DET, Tag.IT, Tag.EVERY, ahead=ahead + verb.length) is not None
    return before.key != "to" and (takes_object or not verb.has(Tag.ALSO_NOUN, Tag.SIDE, Tag.STATE))


def _extent(c: Cursor, needs_place: bool) -> list[Token]:
    """The tokens up to the end of the clause, or up to the destination if one must follow."""
    tokens: list[Token] = []
    starts = []
    for ahead, token in c.clause_ahead():
        is_into = token.has(Tag.MOTION) and token.link != "to"
        ends = token.has(*_ENDS, Tag.COMMA) or is_into or starts_order(c, ahead)
        if token.has(Tag.AND):  # "And" may join two landmarks, but not two clauses.
            ends = ends or not c.peek(Tag.DET, Tag.COLOUR, Tag.NUMBER, Tag.SIDE, ahead=ahead + 1)
        if ahead > _MAX_WORDS:
            return []
        if ends and not (ahead == 0 and token.has(Tag.WHAT)):
            break
        following = c.word(ahead + token.length)
        is_last = following.has(Tag.LINK, Tag.FULL_STOP, Tag.COMMA)
        if tokens[1:] and token.link in _DESTINATIONS and not is_last:
            starts.append(len(tokens))
        tokens.append(token)
    else:
        is_into = False
    if needs_place and starts and not is_into:
        return tokens[: starts[-1]]
    while tokens and tokens[-1].has(Tag.TRAILER, Tag.TOO):
        tokens.pop()
    return tokens
