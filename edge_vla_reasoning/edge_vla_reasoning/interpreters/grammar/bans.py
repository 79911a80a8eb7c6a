"""Parses prohibitions, and gives their meaning: "don't touch the cup", "leave the ball alone"."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_common.types.task import Prohibition
from edge_vla_reasoning.interpreters.grammar.attachment import anchor_at, attach
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.imperatives import MOVING, parts
from edge_vla_reasoning.interpreters.grammar.modifiers import Mode, chain, modifiers
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Chain, Clause, Modifier
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.refusals import prohibited

_LIFTING = ("pick", "take", "get", "remove", "choose", "arrange")
_KEPT = Mode(stops=(Tag.UNMOVED, Tag.STAYS, Tag.VERB))
_KEPT_FROM = {"apart_from": "near", "from": "on", "farther": "near"}


def ban(c: Cursor) -> Clause | None:
    """The action of a ban is "touch", "move" or "put". A "move" may also have a destination."""
    for rule in (_negated_verb, _kept, _shunned, _negated_subject):
        if found := c.attempt(rule):
            return found
    return None


def _verbs(c: Cursor) -> str | None:
    """The strictest action of one verb or several: "touch or move"."""
    actions = []
    while verb := c.take(Tag.TOUCH) or c.take_longest(Tag.VERB, Tag.GERUND, Tag.PARTICIPLE):
        said = next(
            verb.tags[t] for t in (Tag.TOUCH, Tag.VERB, Tag.GERUND, Tag.PARTICIPLE) if verb.has(t)
        )
        if said not in ("touch", *MOVING, *_LIFTING):
            return None
        actions.append("move" if said in _LIFTING else said if said in ("touch", "move") else "put")
        if not (c.peek(Tag.TOUCH, Tag.VERB, Tag.GERUND, ahead=1) and _or(c)):
            break
    return min(actions, key=("touch", "move", "put").index) if actions else None


def _or(c: Cursor) -> bool:
    return bool(c.take(Tag.NOR) or c.take_value(Tag.CONDITION, "or"))


def _things(c: Cursor, mode: Mode) -> tuple[Chain, ...] | None:
    """The protected things. In a prohibition, "or" means "and"."""
    listed = parts(c, mode)
    while listed and c.peek(Tag.NOR, Tag.CONDITION, ahead=int(c.word().has(Tag.COMMA))):
        c.skip(Tag.COMMA)
        if not _or(c):
            return None
        if not (more := c.attempt(parts, mode)):  # "... in the bin or on the mat".
            more = (Chain(listed[-1].head, modifiers(c, mode, listed[-1].head)),)
            if not more[0].modifiers:
                return None
        elif listed[-1].has_place and mode.moves and not more[-1].has_place:  # "... in A or B".
            *before, place = listed[-1].modifiers
            place = replace(place, nouns=(more[0].head,))
            more = (Chain(listed[-1].head, (*before, place, *more[0].modifiers)), *more[1:])
        listed += more
    return listed


def _negated_verb(c: Cursor) -> Clause | None:
    """A negation and a verb in any order: "don't move X", "beweg X nicht", "ne touche pas X"."""
    is_negated = c.take_longest(Tag.DONT, Tag.WITHOUT) is not None
    c.skip(Tag.HEDGE)
    if not (action := _verbs(c)):
        return _verb_last(c) if c.lexicon.verb_may_end_clause else None
    if c.lexicon.language != "en":
        is_negated = c.take(Tag.NOT, Tag.NOR) is not None or is_negated
    c.take_value(Tag.LINK, "to") if action == "touch" else None
    mode = Mode(moves=action != "touch", stops=(Tag.NOT,) * (not is_negated))
    if not (listed := _things(c, mode)):
        return None
    if c.lexicon.verb_may_end_clause and not is_negated and c.take(Tag.NOT):
        is_negated, (*others, last) = True, listed
        said = modifiers(c, mode, last.head)
        listed = (*others, replace(last, modifiers=(*last.modifiers, *said)))
        if c.peek(Tag.BUT, ahead=int(c.word().has(Tag.COMMA))) or any(each.joiner for each in said):
            return None  # "Nicht auf A, sondern auf B" is an order.
        is_negated = (
            not c.word(-len(said) - 1).has(Tag.COMMA)
            and not listed[-1].modifiers[: -len(said) or None][-1:]
        ) or not Chain(last.head, last.modifiers).has_place
    if (
        action != "put"
        and c.word(-1).has(Tag.AND) is False
        and c.peek(Tag.AND)
        and action == "move"
        and c.peek(Tag.VERB, ahead=1)
    ):
        return None  # The negation may cover the next verb too.
    if action == "put" and c.peek(Tag.AND) and c.peek(Tag.VERB, ahead=1):
        return None
    return Clause("ban", action=action, parts=listed) if is_negated else None


def _verb_last(c: Cursor) -> Clause | None:
    """The German "ohne den Ball zu berühren" and "den Ball nicht bewegen"."""
    is_negated = c.word(-1).has(Tag.WITHOUT)
    listed = parts(c, Mode(stops=(Tag.NOT, Tag.VERB, Tag.TOUCH)))
    is_negated = c.take(Tag.NOT) is not None or is_negated
    action = _verbs(c)
    return Clause("ban", action=action, parts=listed) if listed and action and is_negated else None


def _kept(c: Cursor) -> Clause | None:
    """The forms of "leave X alone" and "keep X away from Y"."""
    is_aside = c.word(-1).has(Tag.BUT) or c.word().key.endswith("ing")
    if not c.take(Tag.KEEP) or not (listed := parts(c, _KEPT)):
        return None
    *others, last = listed
    if unmoved := c.take(Tag.UNMOVED):
        if unmoved.tags[Tag.UNMOVED] == "clear":
            place = Modifier("relation", value="on", nouns=(last.head,), is_motion=True)
            anything = replace(IMPLIED, thing=Description(text="anything"))
            return (
                None
                if others
                else Clause("ban", action="put", parts=(Chain(anything, (place, *last.modifiers)),))
            )
        return Clause("ban", action=unmoved.tags[Tag.UNMOVED], parts=listed)
    index = next(
        (
            i
            for i, m in enumerate(last.modifiers)
            if m.kind == "relation" and m.value in _KEPT_FROM and (m.is_exit or m.value != "from")
        ),
        None,
    )
    if index is not None:
        kept = last.modifiers[index]
        is_in = kept.value == "from" and kept.nouns[0].kind == "vessel"
        place = replace(kept, value="in" if is_in else _KEPT_FROM[kept.value], is_motion=True)
        said = (*last.modifiers[:index], place, *last.modifiers[index + 1 :])
        return Clause("ban", action="put", parts=(*others, replace(last, modifiers=said)))
    places = [each for each in last.modifiers if each.is_place]
    if (places and not is_aside) or last.head.thing.pronoun:
        return None  # "Leave the ball in the bin" may ask for a move.
    located = tuple(replace(m, is_bound=True) for m in last.modifiers if m.kind != "particle")
    return Clause("ban", action="move", parts=(*others, replace(last, modifiers=located)))


def _shunned(c: Cursor) -> Clause | None:
    listed = c.take_longest(Tag.SHUN) and not c.peek(Tag.GERUND) and _things(c, Mode())
    return Clause("ban", action="touch", parts=listed) if listed else None


def _negated_subject(c: Cursor) -> Clause | None:
    """The forms of "X stays" and "X must not be moved"."""
    if not (subject := chain(c, _KEPT)):
        return None
    subject = replace(
        subject, modifiers=tuple(replace(m, is_bound=True) for m in subject.modifiers)
    )
    if c.take(Tag.STAYS):
        c.take(Tag.UNMOVED)
        said = tuple(replace(m, is_bound=True) for m in modifiers(c, Mode(), subject.head))
        return Clause(
            "ban", action="move", parts=(replace(subject, modifiers=subject.modifiers + said),)
        )
    if not c.take(Tag.MUST_NOT):
        return None
    c.skip(Tag.HELPER)
    action = c.attempt(_verbs) or "put"
    said = modifiers(c, Mode(moves=True), subject.head)
    action = (c.attempt(_verbs) if c.lexicon.verb_may_end_clause else None) or action
    c.skip(Tag.HELPER)
    return Clause(
        "ban", action=action, parts=(replace(subject, modifiers=subject.modifiers + said),)
    )


def prohibitions(clause: Clause) -> Iterator[Prohibition]:
    """What a ban forbids. Raise ``PROHIBITED`` if the types cannot express it.

    "Don't move the cube next to the cup" has two readings, and both are forbidden.
    """
    last = clause.parts[-1]
    shared = next(
        (last.modifiers[i:] for i, each in enumerate(last.modifiers) if each.is_place), ()
    )
    for part in clause.parts:
        said = tuple(each for each in part.modifiers if each.kind != "particle")
        if not part.has_place and clause.action == "put":
            said += shared
        starts = [i for i, each in enumerate(said) if each.is_place]
        starts = [i for i in starts if said[i].is_motion] or starts
        is_placing = clause.action == "put" or any(said[i].is_motion for i in starts)
        if (
            clause.action != "touch"
            and starts
            and (is_placing or said[starts[0]].kind == "relation")
        ):
            place = said[starts[0]]
            if (
                place.kind != "relation"
                or place.value in ("place_of", "towards")
                or (place.nouns[1:] and place.value != "between")
            ):
                raise prohibited(f'I cannot be sure to keep to "{clause.words}"')
            relation = {
                "to": "in" if place.nouns[0].kind == "vessel" else "on",
                "above": "on",
                "closer": "near",
            }
            said = (
                *said[: starts[0]],
                replace(place, value=relation.get(place.value, place.value), is_motion=False),
                *said[starts[0] + 1 :],
            )
            anchors, _ = anchor_at(said, starts[0], Description(text=""))
            things = _protected(attach(part.head, said[: starts[0]]))
            yield Prohibition(clause.words, "place", things, anchors[0])
        elif clause.action == "put":
            raise prohibited(f'"{clause.words}" tells me what not to do')
        if not is_placing:
            action: Any = clause.action
            yield Prohibition(clause.words, action, _protected(attach(part.head, said)))


def _protected(thing: Description) -> Description | None:
    """Every match of the description, or None if it says no more than "anything else"."""
    bare = Description(text=thing.text, article=thing.article)
    ignored = {"several": False, "any_will_do": False, "is_rest": False, "is_raised": False}
    is_anything = replace(thing, noun_omitted=False, **ignored) == bare  # type: ignore[arg-type]
    return None if is_anything else replace(thing, any_will_do=False)
