"""Parses a lead-in about the robot's own motion: "turn left", "walk over to the desk".

A fixed arm has nowhere to go, so such a clause asks for nothing. It may introduce a thing.
"""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_reasoning.interpreters.grammar.chain_state import Mode
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.imperatives import PICKING
from edge_vla_reasoning.interpreters.grammar.modifiers import chain
from edge_vla_reasoning.interpreters.grammar.syntax import Clause, Modifier, Noun
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.refusals import unsupported

_JOINERS = (Tag.COMMA, Tag.THEN, Tag.AND, Tag.FULL_STOP)


def approach(c: Cursor) -> Clause | None:
    """A lead-in, if an order follows it. After an order, "turn left" may be said of a thing."""
    start = c.at
    if not (verb := c.take_longest(Tag.WALK)):
        return None
    goal = chain(c, Mode()) if verb.tags[Tag.WALK] == "to" else None
    words = c.since(start)
    with c.looking_ahead():
        following = c.peek(Tag.VERB, Tag.WALK) if c.skip(*_JOINERS) else None
        names_object = following and c.peek(Tag.DET, ahead=following.length)
    if not following or (verb.tags[Tag.WALK] == "to" and not goal):
        return None
    if goal is None:
        return Clause("remark")
    if goal.head.kind == "surface":
        return Clause("topic", action="hint", parts=(goal,))
    if not goal.head.thing.has_noun:  # "Move your hand to the left and ...".
        return Clause("hint")
    if not (names_object or following.tags.get(Tag.VERB) in PICKING):
        # In "go to the bin and drop it", the bin is not what is dropped.
        raise unsupported(f'I cannot "{words}". Say only what to move and where.')
    return Clause("topic", action="hint", parts=(goal,))


def on_approached_surface(clause: Clause, earlier: Sequence[Clause]) -> Clause:
    """The order after "go to the desk", in which "on it" and "there" mean that desk."""
    goals = [part.head for each in earlier[-1:] if each.kind == "topic" for part in each.parts]
    if clause.kind != "order" or not goals or goals[-1].kind != "surface":
        return clause
    *others, last = clause.parts
    said = (*last.modifiers[:-1], *(_on(goals[-1], each) for each in last.modifiers[-1:]))
    return replace(clause, parts=(*others, replace(last, modifiers=said)))


def _on(surface: Noun, place: Modifier) -> Modifier:
    is_on = place.kind == "relation" and place.value in ("on", "to") and not place.zone
    if not (is_on and place.nouns[0].thing.pronoun in ("it", "there")):
        return place
    words = f"{surface.thing.article} {surface.thing.text}".strip()
    return replace(place, kind="surface", nouns=(surface,), place_words=words)
