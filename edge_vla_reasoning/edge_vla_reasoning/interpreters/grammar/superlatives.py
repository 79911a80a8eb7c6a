"""Parses a rank by distance: "closest to the cup", "third from the left"."""

from dataclasses import replace
from typing import Any

from edge_vla_common.types.description import Description, Ranking, Viewpoint
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.nouns import ends_phrase, noun, viewer
from edge_vla_reasoning.interpreters.grammar.prepositions import OPPOSITE, zone_phrase
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier, Noun
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token


def superlative(c: Cursor) -> Modifier | None:
    """A rank by distance: "second closest to you", "third from the left", "first on the right"."""
    if c.link() in ("closer", "farther") or c.longest().has(Tag.DIRECTION):
        return None
    c.take_value(Tag.DET, "")
    ordinal = c.take(Tag.ORDINAL)
    place = int(ordinal.tags[Tag.ORDINAL]) if ordinal else 1
    if token := c.take(Tag.NEAREST):
        c.take_value(Tag.THING, "one")
        return nearest(c, token.tags[Tag.NEAREST], max(place, 1))
    if not ordinal:
        return None
    c.take_value(Tag.THING, "one")
    c.take(Tag.PARTICLE)
    is_counted = c.link() in ("from", "apart_from") or (abs(place) == 1 and c.peek(Tag.LINK))
    found = nearest(c, "nearest", max(place, 1)) if is_counted else None
    return found if found and found.kind == "trait" else None


def nearest(c: Cursor, relation: str, place: int) -> Modifier | None:
    """What follows "closest" or "farthest". A rank among the matches becomes a trait."""
    if not c.peek(Tag.LINK):
        c.take_value(Tag.PARTICLE, "away")
    link = c.take(Tag.LINK) or c.take(Tag.OF) or Token("")
    is_from = link.link in ("from", "apart_from") or link.has(Tag.OF)

    def ranked(*orders: Any, viewpoint: Viewpoint = "picture") -> Modifier:
        rankings = tuple(Ranking(order, place, viewpoint) for order in orders)
        return Modifier("trait", nouns=(Noun(Description(text="", rankings=rankings)),))

    if found := c.attempt(zone_phrase, Token("", {Tag.LINK: "to"})):
        if found.kind != "zone" or found.zone is None:
            return None
        sides = found.zone.sides
        if relation == "farthest" and is_from:
            sides = tuple(OPPOSITE.get(each, "") for each in sides)
        if sides and all(each in OPPOSITE for each in sides):
            return ranked(*sides, viewpoint=found.viewpoint)
        return replace(found, is_bound=True) if relation == "nearest" and place == 1 else None
    if way := c.take(Tag.DIRECTION, Tag.PARTICLE):
        side = way.tags.get(Tag.DIRECTION) or {"up": "top", "down": "bottom"}.get(way.key)
        return ranked(side, viewpoint=c.viewpoint) if side in OPPOSITE else None
    if c.peek(Tag.DET, ahead=1):
        c.take_value(Tag.EVERY, "both")
    landmark = (
        None if not link.text and not c.peek(Tag.DET, Tag.VIEWER, Tag.IT) else viewer(c) or noun(c)
    )
    if landmark is None and (link.text or not (ends_phrase(c) or c.peek(Tag.LINK))):
        return None
    if landmark is None or (landmark.kind, landmark.viewpoint) == ("viewer", "robot"):
        return ranked("inner" if relation == "nearest" else "outer")
    if landmark.kind == "viewer":
        return ranked("front" if relation == "nearest" else "back")
    return (
        Modifier("relation", value=relation, nouns=(landmark,))
        if place == 1
        else Modifier("unchecked")
    )
