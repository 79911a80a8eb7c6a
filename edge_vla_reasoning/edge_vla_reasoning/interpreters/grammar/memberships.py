"""Tells a set that a thing belongs to from a landmark that it lies on or in."""

import re
from dataclasses import replace

from edge_vla_reasoning.interpreters.grammar.chain_state import ChainState
from edge_vla_reasoning.interpreters.grammar.descriptions import as_one, is_same_kind, lacks_noun
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Modifier, Noun
from edge_vla_reasoning.interpreters.grammar.tokens import Token

_FORMATION = re.compile(r"pack|crowd|bunch|lot|([a-z][- ])?(shape|pattern|formation)")
_WITHIN = re.compile(r"((at|in|near) the |on the (?!left|right)).* of ")
_OUTSIDE = ("between", "amid", "nearest", "farthest", "closer", "farther", "apart_from")


def membership(found: Modifier, state: ChainState, first: Token) -> Modifier | None:
    """The meaning of a relation if it chooses from a set, or None. ``first`` is its first word."""
    landmark, thing = found.nouns[0], state.head.thing
    if state.head is IMPLIED:
        return None
    if landmark.kind == "group":
        is_within = first.link in ("in", "at", "on", "from") or first.key == "part"
        if is_within and found.value not in _OUTSIDE and not state.needs_place:
            return replace(found, value="in", zone=None, is_bound=True, is_exit=False)
        return None
    members = landmark.thing
    is_ranked = thing.rankings or any(
        each.value in ("nearest", "farthest") or (each.kind == "trait" and each.nouns)
        for each in state.found
    )
    is_alike = is_same_kind(thing, members) or (
        lacks_noun(thing) and members.form and landmark.kind == "thing"
    )
    is_among = (
        found.value in ("from", "amid") and not found.zone and not first.key.startswith("off")
    )
    is_plain = members.several and not (members.is_rest or members.rankings or members.pronoun)
    has_colours = not (thing.colours and members.colours) or thing.colours == members.colours
    if is_among and is_plain and is_ranked and is_alike and has_colours and not thing.several:
        member = replace(as_one(members), text="")  # "The nearest out of all the blue cubes".
        return Modifier("trait", nouns=(Noun(member),), is_bound=True)
    return None


def is_within_formation(found: Modifier, words: str) -> bool:
    """Whether a relation is a place within a group of things: "at the front of the pack"."""
    landmark = found.nouns[0]
    if "base of" in words and (landmark.thing.is_stack or landmark.kind == "group"):
        return True
    is_formation = _FORMATION.fullmatch(landmark.thing.text.lower())
    return bool(is_formation and _WITHIN.match(words.lower()))
