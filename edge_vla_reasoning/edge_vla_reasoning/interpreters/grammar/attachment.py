"""Decides which noun each modifier of a chain describes, and builds the `Description`.

A modifier describes the nearest noun before it that can take it. After "and" or a comma, it goes
back to the first noun: in "the cube near the cup and behind the box", both locate the cube.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

from edge_vla_common.types.description import (
    Anchor,
    AnchorRelation,
    Description,
    Ranking,
)
from edge_vla_reasoning.interpreters.grammar import descriptions
from edge_vla_reasoning.interpreters.grammar.descriptions import lacks_noun, merged, with_tail
from edge_vla_reasoning.interpreters.grammar.ellipsis import like, with_shared_nouns
from edge_vla_reasoning.interpreters.grammar.nouns import showing
from edge_vla_reasoning.interpreters.grammar.prepositions import OPPOSITE
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier, Noun
from edge_vla_reasoning.interpreters.grammar.zones import in_zone
from edge_vla_reasoning.refusals import prohibited, unreadable
from edge_vla_reasoning.spelling import fold

_AS_ANCHOR = {"at": "near", "closer": "nearest", "farther": "farthest", "under": "below"}
_AS_ANCHOR |= {"against": "touching", "amid": "among", "to": "from"}


def attach(head: Noun, modifiers: Sequence[Modifier]) -> Description:
    """The description of a noun, where every modifier describes or locates it or a landmark."""
    thing, index = head.thing, 0
    zones: list[Modifier] = []
    if head.kind == "viewer":
        raise unreadable(thing.text)
    while index < len(modifiers):
        modifier, end = modifiers[index], _end_of(modifiers, index)
        if modifier.is_motion or modifier.kind in ("turn", "particle", "layer"):
            raise unreadable(modifier.words)
        if (
            modifier.is_negated
            and not (modifier.is_bound or modifier.joiner or modifier.kind == "with")
            and (modifier.value in ("on", "in", "from", "to") or modifier.kind != "relation")
        ):
            raise prohibited(f'"{modifier.words}" tells me what not to do')
        if modifier.kind == "measure" and modifier.amount is not None:  # "3 cm from the edge".
            end = _end_of(modifiers, index + 1) if modifiers[index + 1 :] else end
            thing = _with_unchecked(thing, modifiers[index:end])
        elif modifier.kind == "zone" and not modifier.is_negated:
            is_restated = (
                modifier.joiner == "comma"
                and not modifier.value
                and any(
                    {*each.zone.sides, *(modifier.zone or each.zone).sides} <= {"left", "right"}
                    for each in zones[-1:]
                    if each.zone
                )
            )  # "My left, your right".
            zones = [*zones[: -1 if is_restated else None], modifier]
            thing = _without_open_rank(thing) if modifier.completes_rank else thing
        elif modifier.kind == "relation":
            thing, end = _with_relation(thing, head, modifiers, index)
        elif modifier.kind == "except" and modifier.amount:  # "All the cubes except one".
            thing = replace(thing, all_but=int(modifier.amount), any_will_do=True)
        elif modifier.kind == "except":
            thing = replace(
                thing, excluded=(*thing.excluded, *exclusions(thing, modifiers[index:end]))
            )
        else:
            thing = _with_description(thing, head, modifier)
        index = end
    for modifier in zones:
        thing = in_zone(thing, modifier)
    return thing


def _end_of(modifiers: Sequence[Modifier], index: int) -> int:
    """The index after the last modifier that describes the landmark of the one at ``index``."""
    owner, end = modifiers[index], index + 1
    if owner.kind not in ("relation", "except") or owner.is_inverse or not owner.nouns:
        return end
    landmark = owner.nouns[-1]
    if landmark.thing.pronoun or landmark.kind in ("viewer", "reciprocal"):
        return end
    is_vague = landmark.thing.any_will_do or landmark.thing.count > 0
    for each in modifiers[end:]:
        is_apposition = (
            each.value == "apposition" and end == index + 1 and not landmark.thing.colours
        )
        is_rank = each.kind == "trait" and any(n.thing.rankings for n in each.nouns)
        is_high = (
            each.is_exit
            or each.kind in ("except", "particle", "turn")
            or (each.is_negated and not each.is_bound and each.kind != "with")
        )
        is_high = is_high or (
            is_vague and (is_rank or each.value in ("nearest", "farthest")) and end == index + 1
        )
        if (each.joiner and not is_apposition) or (is_high and not each.completes_rank):
            break
        end += 1
    return end


def landmarks_at(
    modifiers: Sequence[Modifier], index: int, host: Description
) -> tuple[list[Description], int]:
    """The landmarks of a relation, and the index of the first modifier that is not about them."""
    modifier, end = modifiers[index], _end_of(modifiers, index)
    *others, last = modifier.nouns
    found = [*(each.thing for each in others), attach(last, modifiers[index + 1 : end])]
    if last.kind == "reciprocal":
        found[-1] = replace(descriptions.as_one(_kind_of(host)), any_will_do=True, is_rest=True)
    if modifier.value == "between" and len(found) == 1 and len(found[0].colours) == 2:
        one = descriptions.as_one(found[0])  # "Between the red and blue cubes".
        found = [replace(one, colours=(each,), text=f"{each} {one.name}") for each in one.colours]
    if modifiers[end:] and modifiers[end].completes_rank and modifiers[end].value == "between":
        second, end = landmarks_at(modifiers, end, host)
        found += second
    return [like(each, host) for each in with_shared_nouns(found)], end


def anchor_at(
    modifiers: Sequence[Modifier], index: int, host: Description
) -> tuple[list[Anchor], int]:
    """The anchors of a relation, or none if the types have no such relation."""
    modifier = modifiers[index]
    landmarks, end = landmarks_at(modifiers, index, host)
    relation: Any = _AS_ANCHOR.get(modifier.value, modifier.value)
    relation = "under" if modifier.is_inverse and modifier.value == "under" else relation
    relation = (
        "near" if relation == "nearest" and modifier.nouns[0].kind == "reciprocal" else relation
    )
    viewpoint = modifier.viewpoint if relation.endswith(("_of", "behind")) else "picture"
    if relation == "between" and len(landmarks) == 2:
        return [Anchor(relation, landmarks[0], landmarks[1])], end
    if relation == "between":
        pair = replace(landmarks[0], count=0, any_will_do=False)
        if len(landmarks) == 1 and (landmarks[0].count == 2 or pair.pronoun):
            return [Anchor(relation, pair, pair)], end
        relation = "among" if len(landmarks) == 1 else "near"
    if relation not in get_args(AnchorRelation) or modifier.nouns[-1].kind == "surface":
        return [], end
    if relation == "among" and len(landmarks) > 1:
        relation = "near"
    return [Anchor(relation, each, viewpoint=viewpoint) for each in landmarks], end


def _with_relation(
    thing: Description, head: Noun, modifiers: Sequence[Modifier], index: int
) -> tuple[Description, int]:
    modifier = modifiers[index]
    if modifier.place_words == "there":  # "The cube on top", "the cup over there".
        return merged(
            thing, Description(text="", rankings=(Ranking("top"),) * (modifier.value == "on"))
        ), index + 1
    if modifier.nouns[-1].kind == "viewer":
        if modifier.value == "to" or modifier.is_exit:
            raise unreadable(modifier.words)
        return _with_unchecked(thing, [modifier]), index + 1
    anchors, end = anchor_at(modifiers, index, thing)
    is_layer = any(each.order in ("top", "middle", "bottom") for each in thing.rankings)
    if is_layer and modifier.nouns[0].thing.is_stack and end == index + 1:
        return thing, end  # "The top cube off the stack".
    is_in_group = modifier.nouns[-1].kind == "group" and modifier.value in (
        "in",
        "on",
        "from",
        "at",
    )
    is_second_rank = (
        head.is_partitive and thing.rankings and modifier.value in ("nearest", "farthest")
    ) and not modifier.completes_rank
    sides = modifier.zone.sides if modifier.zone else ()
    is_part = (modifier.zone and not sides) or any(
        descriptions.is_mere_part(each.thing) for each in modifier.nouns
    )
    if not anchors or is_in_group or is_second_rank or is_part:
        if modifier.is_negated or modifier.value in ("to", "place_of"):
            raise unreadable(modifier.words)
        return _with_unchecked(thing, modifiers[index:end]), end
    if modifier.completes_rank:
        thing = _without_open_rank(thing)
    if modifier.is_negated and anchors[0].relation in ("near", "touching", "among"):
        anchors = [replace(each, relation="apart_from") for each in anchors]
    elif modifier.is_negated:
        there = (replace(_kind_of(thing), anchors=(each,), several=True) for each in anchors)
        return replace(thing, excluded=(*thing.excluded, *there)), end
    rankings = tuple(Ranking(each, viewpoint=modifier.viewpoint) for each in sides)
    return replace(
        thing, anchors=(*thing.anchors, *anchors), rankings=thing.rankings + rankings
    ), end


def _kind_of(thing: Description) -> Description:
    """The noun and the colours of a thing, without what locates it."""
    bare = Description(text=thing.text, colours=thing.colours)
    return descriptions.with_noun_of(bare, thing)


def _without_open_rank(thing: Description) -> Description:
    """Drop the "nearest" or the "third" before a noun, once the words after it have been read."""
    rankings = tuple(each for each in thing.rankings if each.order not in ("inner", "outer"))
    return replace(thing, rankings=rankings, ordinal=0)


def _with_unchecked(thing: Description, modifiers: Sequence[Modifier]) -> Description:
    if any(each.is_negated or each.is_motion or each.kind == "except" for each in modifiers):
        raise unreadable(modifiers[0].words)
    return replace(thing, unchecked=(*thing.unchecked, " ".join(each.words for each in modifiers)))


def _with_description(thing: Description, head: Noun, modifier: Modifier) -> Description:
    """Apply a modifier that has no landmark."""
    other = modifier.nouns[0].thing if modifier.nouns else None
    worded = f"{thing.text} {modifier.words}"
    is_set = thing.several and thing.name and not (thing.any_will_do or thing.anchors)
    if modifier.kind == "surface" and not modifier.is_negated:
        thing = replace(thing, surface=modifier.place_words)
    if modifier.kind == "surface" and is_set and not modifier.is_negated:
        return replace(thing, states=(*thing.states, "loose"))  # Not those in a bin.
    if (modifier.kind == "surface" and not modifier.is_negated) or modifier.kind == "measure":
        return thing
    if (
        modifier.kind == "direction" and modifier.zone and thing.ordinal > 0
    ):  # "From left to right".
        counted = Ranking(OPPOSITE[modifier.zone.sides[0]], thing.ordinal, modifier.viewpoint)  # type: ignore[arg-type]
        return replace(thing, rankings=(*thing.rankings, counted), ordinal=0)
    if modifier.kind == "manner" and modifier.value == "together" and thing.several:
        beside = replace(descriptions.as_one(_kind_of(thing)), any_will_do=True, is_rest=True)
        return replace(thing, anchors=(*thing.anchors, Anchor("near", beside)))
    if modifier.kind == "zone" and modifier.zone:
        there = in_zone(replace(_kind_of(thing), several=thing.several), modifier)
        return replace(thing, excluded=(*thing.excluded, there))
    if modifier.kind == "direction":  # "The one that is closer to you".
        if not (modifier.zone and modifier.nouns) or modifier.is_negated:
            raise unreadable(modifier.words)
        order: Any = modifier.zone.sides[0]
        order = (
            {"front": "inner", "back": "outer"}[order] if modifier.viewpoint == "robot" else order
        )
        return replace(thing, rankings=(*thing.rankings, Ranking(order)))
    if modifier.kind in ("unchecked", "manner", "surface"):
        if modifier.completes_rank:  # No type counts from a landmark.
            return replace(_without_open_rank(thing), unchecked=(f"{thing.text} {modifier.words}",))
        return _with_unchecked(thing, [modifier])
    *before, quality = modifier.words.lower().split() or [""]
    if (
        modifier.kind == "tail"
        and before[-1:] in (["is"], ["are"])
        and thing.name
        and len(before) < 3
    ):
        named = Description(text="", name=quality, qualities=(quality,))  # "That is cracked".
        return replace(merged(thing, named), text=f"{quality} {thing.text}")
    if modifier.kind == "tail":
        clues = [fold(word) for word in modifier.words.split()[1:]]
        is_clue = modifier.value == "clue" and not thing.form and head.kind != "person"
        thing = with_tail(
            thing, modifier.words, is_quality=modifier.value == "quality" and bool(thing.name)
        )
        return replace(thing, text=f"{thing.text} {modifier.words}", clues=tuple(clues) * is_clue)
    if other is None:
        return thing
    if modifier.kind == "trait" and modifier.is_negated:  # "That is not the leftmost".
        return replace(thing, excluded=(*thing.excluded, other))
    if modifier.kind == "trait":
        return _with_trait(thing, head, modifier, other)
    if modifier.is_negated:  # "The card without a star".
        having = (
            other
            if thing.is_card or not thing.form
            else with_tail(_kind_of(thing), f"with {other.text}", is_quality=True)
        )
        return replace(thing, excluded=(*thing.excluded, replace(having, any_will_do=False)))
    return replace(_with_shown(thing, head, modifier, other), text=worded)


def _with_trait(
    thing: Description, head: Noun, modifier: Modifier, other: Description
) -> Description:
    if head.is_partitive and thing.rankings and other.rankings and not modifier.completes_rank:
        return _with_unchecked(thing, [modifier])
    if modifier.completes_rank:
        thing = _without_open_rank(thing)
    if other.matching:
        return replace(thing, matching=True, text=f"matching {thing.text}")
    is_located = (
        other.rankings or other.states or not other.text or not (other.colours or other.has_noun)
    )
    text = (
        thing.text
        if is_located or thing.pronoun or thing.text == other.text
        else f"{other.text.removesuffix(' one')} {thing.text}"
        if lacks_noun(other)
        else thing.text
    )
    return replace(merged(thing, other), text=text)


def _with_shown(
    thing: Description, head: Noun, modifier: Modifier, shown: Description
) -> Description:
    """The thing with what is printed on it, or with a part that only a model can check."""
    is_symbol = not shown.name and (shown.shows_symbol or bool(shown.colours and not thing.name))
    if shown.is_written or (modifier.kind == "says" and not is_symbol):
        base = replace(thing, name="") if head.kind == "person" else thing
        return descriptions.with_print(base, shown.name)
    if is_symbol and modifier.kind == "says" and thing.name:
        return descriptions.with_print(thing, shown.letter or str(shown.number))
    if is_symbol:
        return merged(thing, replace(shown, is_card=False))
    if thing.is_card and not thing.name:
        return showing(thing, shown)
    if shown.is_card and shown.name and thing.only_form:  # "The box with a picture of a cat".
        return replace(thing, name=f"{thing.name} {shown.name}", only_form=False)
    words = modifier.words.removesuffix(" on it")
    return with_tail(thing, words, is_quality=True)


def exclusions(thing: Description, modifiers: Sequence[Modifier]) -> list[Description]:
    """What an exception excludes. From a set, "not a ball" excludes every ball."""
    found = []
    *others, last = modifiers[0].nouns
    for each in with_shared_nouns([*(n.thing for n in others), attach(last, modifiers[1:])]):
        is_kind = each.any_will_do or (
            not each.article and bool(each.colours) and not each.has_noun
        )
        found.append(
            replace(each, any_will_do=False, several=each.several or (is_kind and thing.several))
        )
    return found
