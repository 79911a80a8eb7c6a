"""Applies a speaker's self-corrections, as in "put the cube on A, no wait, on B"."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.description import Description
from edge_vla_reasoning.interpreters.grammar.descriptions import lacks_noun, with_noun_of
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Chain, Clause, Noun
from edge_vla_reasoning.refusals import not_understood, retracted


def apply_corrections(clauses: Sequence[Clause]) -> list[Clause]:
    """The clauses, after each correction has replaced the part that it corrects."""
    corrected: list[Clause] = []
    for clause in clauses:
        if (clause.joiner != "correction" and clause.action != "instead") or not corrected:
            corrected.append(clause)
            continue
        old = corrected.pop()
        is_left = clause.action == "leave" and all(
            each.place_words == "there" for each in clause.modifiers if each.is_place
        )
        if is_left or "ban" in (old.kind, clause.kind):
            raise retracted(clause.words)
        orders = [each for each in corrected if each.kind == "order"]
        if (
            clause.kind not in ("order", "fragment")
            or old.kind == "remark"
            or not (old.parts and clause.parts)
        ):
            raise _unclear(clause)
        if clause.kind == "order" and not clause.parts[0].head.thing.pronoun:
            if orders or old.parts[1:] or clause.timing:
                raise _unclear(clause)
            corrected.append(replace(_with_old_place(clause, old.parts[0]), joiner=old.joiner))
        elif old.parts[1:] and not clause.parts[0].head.thing.pronoun:
            raise _unclear(clause)
        else:
            earlier = orders[-1].parts[0].head if orders else None
            part = _corrected(old.parts[-1], clause, earlier)
            action = clause.action if clause.kind == "order" else old.action
            corrected.append(
                replace(old, action=action, parts=(*old.parts[:-1], part, *clause.parts[1:]))
            )
    return corrected


def _with_old_place(clause: Clause, old: Chain) -> Clause:
    """The order of "put A in the bin, no, put B there", with the bin as its place."""
    *others, last = clause.parts
    starts = [i for i, each in enumerate(old.modifiers) if each.is_place]
    if not (last.ends_there and starts):
        return clause
    if starts[1:]:
        raise _unclear(clause)
    said = (*last.modifiers[:-1], *old.modifiers[starts[0] :])
    return replace(clause, parts=(*others, replace(last, modifiers=said)))


def _corrected(old: Chain, clause: Clause, earlier: Noun | None) -> Chain:
    """The chain with its object, its destination or its target replaced."""
    new = clause.parts[0]
    starts = [i for i, each in enumerate(old.modifiers) if each.is_place]
    start = starts[0] if starts else len(old.modifiers)
    if new.head is IMPLIED or new.head.thing.pronoun:
        if len(starts) > 1 or not new.has_place:
            raise _unclear(clause)
        return replace(old, modifiers=(*old.modifiers[:start], *new.modifiers))
    place = old.modifiers[start] if starts and old.modifiers[start].kind == "relation" else None
    moved = earlier if earlier and old.head.thing.pronoun else old.head
    if place and _similarity(new.head, moved) <= _similarity(new.head, place.nouns[0]):
        if len(starts) > 1 or any(each.is_motion for each in new.modifiers):
            raise _unclear(clause)
        located = (replace(each, is_bound=True) for each in new.modifiers)
        place = replace(place, nouns=(_completed(new.head, place.nouns[0]),))
        return replace(old, modifiers=(*old.modifiers[:start], place, *located))
    if moved is not old.head or len(starts) > 1:
        raise _unclear(clause)
    has_own = any(each.is_place and each.kind != "zone" for each in new.modifiers)
    return Chain(
        _completed(new.head, old.head), (*new.modifiers, *old.modifiers[start:] * (not has_own))
    )


def _completed(new: Noun, old: Noun) -> Noun:
    """The corrected noun. "The red one" after "the blue cube" gives "the red cube"."""
    if new.thing.number is not None and old.thing.count and new.thing.text.isalnum():
        count = int(new.thing.number)  # "Two cubes, no, three".
        text = f"{new.thing.text} {old.thing.text.partition(' ')[2]}"
        return replace(old, thing=replace(old.thing, text=text, count=count, several=count > 1))
    if old.thing.carrier and not (new.thing.carrier or new.thing.form or lacks_noun(new.thing)):
        name = new.thing.text.lower()  # "The M6 box, no, the M8".
        return replace(old, thing=replace(old.thing, text=new.thing.text, name=name))
    if not lacks_noun(new.thing):
        return new
    thing = with_noun_of(new.thing, old.thing)
    text = f"{thing.text.removesuffix(' one')} {old.thing.name}".strip()
    return replace(old, thing=replace(thing, text=text, colours=thing.colours or old.thing.colours))


def _similarity(new: Noun, old: Noun) -> int:
    """How many words, and kinds of word, two phrases share."""

    def traits(thing: Description) -> set[str]:
        kinds = {
            "COLOUR": thing.colours,
            "FORM": thing.form not in ("", "container"),
            "CONTAINER": thing.form == "container",
            "NUMBER": thing.number is not None or thing.count,
            "CODE": any(map(str.isdigit, thing.name)),
            "CARD": thing.is_card,
            "RANK": thing.rankings,
        }
        return {name for name, value in kinds.items() if value} | set(thing.text.lower().split())

    return len(traits(new.thing) & traits(old.thing))


def _unclear(clause: Clause) -> EdgeVlaError:
    return not_understood(f'I cannot tell what "{clause.words}" corrects.')
