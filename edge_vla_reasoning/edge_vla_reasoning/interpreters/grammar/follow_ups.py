"""Reads words that build on the last instruction: "another one", "no, the blue one"."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_common.types.task import FollowUp
from edge_vla_reasoning.interpreters.grammar.attachment import attach
from edge_vla_reasoning.interpreters.grammar.descriptions import lacks_noun
from edge_vla_reasoning.interpreters.grammar.ellipsis import with_shared_nouns
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Clause

_KINDS = {"correction": "instead", "and": "also", "then": "also"}
_RELATIONS = ("to", "on", "in", "near", "left_of", "right_of", "in_front_of", "behind")


def follow_up(clause: Clause) -> FollowUp | None:
    """The follow-up that a clause is if it stands alone, or None."""
    if clause.kind == "fragment" and clause.action == "more":
        return FollowUp("more")
    if replacement := _replacement(clause):
        return replacement
    is_addition = clause.action == "add" or (
        clause.action in ("put", "get", "move")
        and clause.parts[0].head.thing.is_rest
        and clause.parts[0].head.thing.any_will_do
    )
    if clause.kind != "fragment" and not (is_addition and not clause.parts[-1].has_place):
        return None
    kind: Any = "also" if is_addition else clause.action or _KINDS.get(clause.joiner, "")
    if kind not in ("", "also", "same", "instead"):
        return None
    if clause.parts[0].head is IMPLIED:
        place, *rest = clause.parts[0].modifiers
        if (
            not kind
            or place.kind != "relation"
            or place.value not in _RELATIONS
            or place.nouns[1:]
            or place.zone
            or place.is_negated
        ):
            return None
        return FollowUp(
            "same" if kind == "also" else kind,
            (attach(place.nouns[0], rest),),
            role="target",
            relation=place.value,
        )
    is_placed = any(
        each.is_motion or (each.is_place and each.kind == "relation" and each.value in ("on", "in"))
        for part in clause.parts
        for each in part.modifiers
    )
    if (is_placed and (kind != "instead" or not clause.parts[0].head.thing.article)) or any(
        m.is_motion for p in clause.parts for m in p.modifiers
    ):
        return None
    parts = [
        replace(p, modifiers=tuple(m for m in p.modifiers if m.kind != "particle"))
        for p in clause.parts
    ]
    things = with_shared_nouns([attach(each.head, each.modifiers) for each in parts])
    first = things[0]
    if first.is_rest and first.any_will_do and kind != "instead":  # "Another", "two more".
        if lacks_noun(first) and not (
            first.colours or first.rankings or first.anchors or things[1:]
        ):
            return FollowUp("more", count=first.count or 1)
        return FollowUp("also", tuple(replace(each, is_rest=False) for each in things))
    if kind == "instead" and first.pronoun and first.count and not things[1:]:  # "Two of them".
        return FollowUp(kind, (Description(text=str(first.count), number=Fraction(first.count)),))
    if first.is_rest and not kind and not things[1:]:
        kind = "also" if first.several else "instead"
    return FollowUp(kind, tuple(things)) if kind and not first.pronoun else None


def _replacement(clause: Clause) -> FollowUp | None:
    """An order that corrects only the object: "no, put the ball there"."""
    is_move = clause.kind == "order" and clause.action in ("put", "move", "drop")
    if not (is_move and clause.joiner == "correction") or clause.parts[0].head.thing.pronoun:
        return None
    *others, last = clause.parts
    if any(each.has_place for each in others) or (last.has_place and not last.ends_there):
        return None
    if clause.particles:
        return None
    last = replace(last, modifiers=last.modifiers[: -1 if last.ends_there else None])
    things = with_shared_nouns([attach(each.head, each.modifiers) for each in (*others, last)])
    return FollowUp("instead", tuple(things), role="object")
