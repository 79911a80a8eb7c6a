"""Parses prohibitions, and gives their meaning: "don't touch the cup", "leave the ball alone"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_common.types.task import Prohibition
from edge_vla_reasoning.interpreters.grammar.afterthoughts import bare_count
from edge_vla_reasoning.interpreters.grammar.attachment import anchor_at, attach
from edge_vla_reasoning.interpreters.grammar.chain_state import Mode
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.destinations import as_anchor, relation_of
from edge_vla_reasoning.interpreters.grammar.imperatives import (
    MOVING,
    PICKING,
    PUSHING,
    action_of,
    parts,
)
from edge_vla_reasoning.interpreters.grammar.modifiers import chain, modifiers
from edge_vla_reasoning.interpreters.grammar.syntax import Chain, Clause, Modifier, Noun
from edge_vla_reasoning.interpreters.grammar.tags import PUNCTUATION, Tag
from edge_vla_reasoning.interpreters.grammar.words import starts_name
from edge_vla_reasoning.refusals import prohibited, retracted

_STRICTEST_FIRST = ("touch", "move", "lift", "push", "put")
_ACTIONS = dict.fromkeys(MOVING, "put") | dict.fromkeys((*PICKING, "move", "remove"), "move")
_ACTIONS |= dict.fromkeys(PUSHING, "push") | {"pick": "lift"}
_ACTIONS |= {"arrange": "touch"}  # "Don't use the grey bin".
_KEPT = Mode(stops=(Tag.UNMOVED, Tag.STAYS, Tag.VERB))
_ANYTHING = Description(text="anything")


def ban(c: Cursor) -> Clause | None:
    """The action of a ban is "touch", "move", "lift", "push", "keep" or "put"."""
    halt = c.longest()
    if c.at and halt.has(Tag.HALT) and halt.length > 1 and c.peek(*PUNCTUATION, ahead=halt.length):
        raise retracted(halt.text)
    for rule in (_negated_verb, _verb_last, _one_kept, _kept, _shunned, _nothing, _negated_subject):
        if found := c.attempt(rule):
            return found
    return None


def _ban(action: str | None, listed: Sequence[Chain] | None) -> Clause | None:
    return Clause("ban", action=action, parts=tuple(listed)) if action and listed else None


def _verbs(c: Cursor) -> str | None:
    """The strictest action of one verb or several: "touch or move"."""
    actions = []
    while verb := c.take(Tag.TOUCH) or c.take_longest(Tag.VERB, Tag.GERUND, Tag.PARTICIPLE):
        actions.append("touch" if verb.has(Tag.TOUCH) else _ACTIONS.get(action_of(verb), ""))
        if not (c.peek(Tag.TOUCH, Tag.VERB, Tag.GERUND, ahead=1) and _or(c)):
            break
    if {"lift", "push"} <= set(actions):
        actions.append("move")
    return min(actions, key=_STRICTEST_FIRST.index) if actions and all(actions) else None


def _or(c: Cursor) -> bool | None:
    c.skip(Tag.COMMA)
    return bool(c.take(Tag.NOR) or c.take_value(Tag.CONDITION, "or")) or None


def _things(c: Cursor, mode: Mode) -> tuple[Chain, ...] | None:
    """The protected things. In a prohibition, "or" means "and"."""
    listed = parts(c, mode)
    while listed and c.attempt(_or):
        last = listed[-1]
        if more := c.attempt(parts, mode):
            if mode.moves and last.has_place and not more[-1].has_place:  # "... in A or B".
                place = replace(last.modifiers[-1], nouns=(more[0].head,))
                more = (Chain(last.head, (*last.modifiers[:-1], place, *more[0].modifiers)),)
        elif said := modifiers(c, mode, last.head):  # "... in the bin or on the mat".
            more = (Chain(last.head, said),)
        else:
            return None
        listed += more
    return listed


def _negated_verb(c: Cursor) -> Clause | None:
    """A negation and a verb: "don't move X", "ne touche pas X", "beweg X nicht"."""
    is_negated = c.take_longest(Tag.DONT, Tag.WITHOUT) is not None
    c.skip(Tag.HEDGE)
    if not (action := _verbs(c)):
        return None
    if c.lexicon.language != "en" and c.take(Tag.NOT, Tag.NOR):
        is_negated = True
    if action == "touch":
        c.take_value(Tag.LINK, "to")
    mode = Mode(moves=action != "touch", stops=() if is_negated else (Tag.NOT,))
    listed = _things(c, mode)
    if listed and not is_negated:
        *others, last = listed
        if not (c.lexicon.verb_may_end_clause and not last.has_place and c.take(Tag.NOT)):
            return None
        said = modifiers(c, mode, last.head)
        if any(each.joiner for each in said):  # "Nicht auf A, sondern auf B" is an order.
            return None
        listed = (*others, last.plus(*said))
    may_cover_next_verb = action != "touch" and c.peek(Tag.AND) and c.peek(Tag.VERB, ahead=1)
    return None if may_cover_next_verb else _ban(action, listed)


def _verb_last(c: Cursor) -> Clause | None:
    """A ban that ends with its verb: "den Ball nicht bewegen", "sans rien déplacer"."""
    if not ((is_negated := c.take(Tag.WITHOUT)) or c.lexicon.verb_may_end_clause):
        return None
    listed = parts(c, Mode(stops=(Tag.NOT, Tag.VERB, Tag.TOUCH)))
    return _ban(_verbs(c), listed) if c.take(Tag.NOT) or is_negated else None


def _one_kept(c: Cursor) -> Clause | None:
    """An article that stands for one thing: "deja una", "lass einen liegen", "gardes-en un"."""
    if c.lexicon.language == "en" or not c.take(Tag.KEEP):
        return None
    c.take_value(Tag.LINK, "at")
    if not (article := c.take_value(Tag.DET, "a")) or (starts_name(c) and not c.peek(Tag.UNMOVED)):
        return None
    c.take(Tag.UNMOVED)
    one = Noun(Description(text=article.text, count=1, any_will_do=True))
    return _ban("keep", [Chain(one, modifiers(c, Mode(), one))])


def _kept(c: Cursor) -> Clause | None:
    """The forms of "leave X alone", "keep X away from Y" and "keep X clear"."""
    is_aside = c.word(-1).has(Tag.BUT) or c.longest().key.endswith("ing")
    if not (verb := c.take(Tag.KEEP)) or not (listed := parts(c, _KEPT)):
        return None
    *others, last = listed
    thing = last.head.thing
    if verb.tags[Tag.KEEP] == "skip" and not (thing.form or thing.colours or thing.rankings):
        return None  # "Skip that step" takes the order back.
    if c.take_value(Tag.UNMOVED, "clear"):
        return _ban("put", list(map(_anything_at, listed)))
    if unmoved := c.take(Tag.UNMOVED):
        action = "keep" if bare_count(thing) else unmoved.tags[Tag.UNMOVED]
        return _ban(action, [each.bound() for each in listed])
    for index, each in enumerate(last.modifiers):
        if each.kind == "relation" and (each.is_exit or relation_of(each) == "away"):
            place = replace(each, value="to" if each.is_exit else "near", is_motion=True)
            said = (*last.modifiers[:index], place, *last.modifiers[index + 1 :])
            return _ban("put", [*others, Chain(last.head, said)])
    if (last.has_place and not is_aside) or last.head.thing.pronoun:
        return None  # "Leave the ball in the bin" may ask for a move.
    return _ban("keep", [each.bound() for each in listed])


def _anything_at(place: Chain) -> Chain:
    there = Modifier("relation", value="to", nouns=(place.head,))
    return Chain(Noun(_ANYTHING), (there, *place.modifiers))


def _nothing(c: Cursor) -> Clause | None:
    """The forms of "nothing goes in X" and "put nothing in X"."""
    has_verb = c.take_value(Tag.VERB, "put") is not None
    if not (c.take_value(Tag.NEVER, "nothing") and (has_verb or c.take(Tag.GOES))):
        return None
    c.skip(Tag.HELPER)
    anything = Chain(Noun(_ANYTHING), modifiers(c, Mode(moves=True), Noun(_ANYTHING)))
    return _ban("put", [anything]) if anything.has_place else None


def _shunned(c: Cursor) -> Clause | None:
    is_shunned = c.take_longest(Tag.SHUN) and not c.peek(Tag.GERUND)
    return _ban("touch", _things(c, Mode())) if is_shunned else None


def _negated_subject(c: Cursor) -> Clause | None:
    """The forms of "X stays" and "X must not be moved"."""
    if not (subject := chain(c, _KEPT)):
        return None
    if stays := c.take(Tag.STAYS):
        if c.take_value(Tag.UNMOVED, "clear"):
            return _ban("put", [_anything_at(subject)])
        c.take(Tag.UNMOVED)
        return _ban(
            stays.tags[Tag.STAYS] or "move",
            [subject.plus(*modifiers(c, Mode(), subject.head)).bound()],
        )
    if not c.take(Tag.MUST_NOT):
        return None
    c.skip(Tag.HELPER)
    action = c.attempt(_verbs)
    said = modifiers(c, Mode(moves=True), subject.head)
    if c.lexicon.verb_may_end_clause:
        action = action or c.attempt(_verbs)
        c.skip(Tag.HELPER)
    return _ban(action or "put", [subject.bound().plus(*said)])


def prohibitions(clause: Clause) -> Iterator[Prohibition]:
    """What a ban forbids. Raise ``PROHIBITED`` if the types cannot express it.

    Where the words have several readings, as "don't move the cube next to the cup" has, every one
    of them is forbidden.
    """
    action: Any = "move" if clause.action in ("keep", "lift", "push") else clause.action
    last = clause.parts[-1].modifiers
    shared = next((last[i:] for i, each in enumerate(last) if each.is_place), ())
    for part in clause.parts:
        if bare_count(part.head.thing) and not part.head.thing.text.isdigit():
            raise prohibited(f'I cannot tell which things "{clause.words}" is about')
        said = part.without("particle").modifiers
        said += shared if action == "put" and not part.has_place else ()
        motions = [i for i, each in enumerate(said) if each.is_motion]
        places = [i for i, each in enumerate(said) if each.is_place and each.kind == "relation"]
        if action != "put" and not motions:
            yield Prohibition(clause.words, action, _protected(attach(part.head, said)))
        elif not places:
            raise prohibited(f'I cannot be sure to keep to "{clause.words}"')
        for start in (motions[:1] or places) if action != "touch" or motions else ():
            relation = as_anchor(relation_of(said[start]), said[start])
            place = [replace(said[start], value=relation), *said[start + 1 :]]
            anchors, end = anchor_at(place, 0, _ANYTHING) if relation else ([], 0)
            if not anchors or place[end:]:
                raise prohibited(f'I cannot be sure to keep to "{clause.words}"')
            things = _protected(attach(part.head, said[:start]))
            yield from (Prohibition(clause.words, "place", things, each) for each in anchors)


def _protected(thing: Description) -> Description | None:
    """Every match of the description, or None if it says no more than "anything else"."""
    thing = replace(thing, any_will_do=False)
    plain = replace(thing, several=False, is_rest=False, is_raised=False, noun_omitted=False)
    return None if plain == Description(text=thing.text, article=thing.article) else thing
