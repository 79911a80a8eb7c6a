"""Parses words that say where: a rank, a spot, a preposition with its landmark, or "there"."""

from dataclasses import replace
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.nouns import ends_phrase, noun
from edge_vla_reasoning.interpreters.grammar.prepositions import (
    DEPTHWAYS,
    ON_SURFACE,
    SIDEWAYS,
    preposition,
    skip_degree,
)
from edge_vla_reasoning.interpreters.grammar.superlatives import superlative
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier, Noun
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.words import continues_name, starts_noun


def location(c: Cursor) -> Modifier | None:
    there = c.attempt(_there) if c.longest().has(Tag.THERE) and c.longest().length > 1 else None
    found = there or c.attempt(superlative) or c.attempt(_spot)
    return found or c.attempt(preposition) or c.attempt(_there)


def anywhere_but(c: Cursor) -> Modifier | None:
    """The place that "anywhere but in the bin" rules out."""
    start = c.at
    if not c.take_value(Tag.NEVER, "anywhere"):
        return None
    found = c.attempt(preposition)
    if found is None and (landmark := noun(c)) and landmark.kind not in ("surface", "viewer"):
        found = Modifier("relation", value="to", nouns=(landmark,))
    if found is None or found.kind != "relation" or found.is_negated:
        return None
    barred = replace(found, is_negated=True, is_motion=False)
    return replace(barred, words=c.since(start), place_words="anywhere")


def _there(c: Cursor) -> Modifier | None:
    """A preposition whose landmark is implied: "on top", "inside", "there"."""
    token = c.take(Tag.THERE)
    if token is None or c.peek(Tag.OF, Tag.SIDE, Tag.SIDE_NOUN) or continues_name(c):
        return None
    if token.key == "on top" and c.word().key == "the":  # "On top the box".
        return None
    if (token.link and starts_noun(c)) or (token.length == 1 and c.peek(Tag.COPULA)):
        return None
    pronoun: Any = "there" if token.tags[Tag.THERE] == "to" else "it"
    landmark = Noun(Description(text="there", pronoun=pronoun))
    return Modifier("relation", value=token.tags[Tag.THERE], nouns=(landmark,), place_words="there")


def _spot(c: Cursor) -> Modifier | None:
    """A word for room, which only leads up to the place: "in the gap between the cups"."""
    link = c.take(Tag.LINK)
    start, _, spot = c.at, c.take(Tag.DET, Tag.ANY), c.take(Tag.SPOT)
    if not (link and spot and link.link in ("to", "at", "on", "in")):
        return None
    is_free, is_motion = spot.tags[Tag.SPOT] == "free", link.has(Tag.MOTION)
    if is_free and (ends_phrase(c) or (c.take(Tag.OF) and c.attempt(_surface))):
        table = Noun(Description(text=spot.text), "surface")
        return Modifier("surface", "", "on", (table,), None, c.since(start), is_motion=is_motion)
    if c.take(Tag.RELATIVE):
        c.take(Tag.COPULA)
    skip_degree(c)
    if not (found := preposition(c)):
        return None
    if found.kind == "zone" and found.zone:  # "The spot on the left" may be a marked one.
        return found if is_free or found.zone.is_absolute else None
    relation = ON_SURFACE.get(found.value, found.value)
    is_beside = relation in (*SIDEWAYS, *DEPTHWAYS, "near", "between")
    is_place = is_beside or found.kind == "surface" or (is_free and relation in ("on", "in"))
    return replace(found, value=relation, is_motion=is_motion) if is_place else None


def _surface(c: Cursor) -> Noun | None:
    found = noun(c)
    return found if found and found.kind == "surface" else None
