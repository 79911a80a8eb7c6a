"""Compares codes with printed text, and finds the bin that a label card belongs to."""

import re
from collections.abc import Sequence
from dataclasses import replace

from rapidfuzz.distance import OSA

from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.forms import has_cup_shape
from edge_vla_reasoning.grounding.look_alikes import words_to_read
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser
from edge_vla_reasoning.spelling import fold

_MAX_LABEL_GAP_M = 0.05
_CLEAR_GAP_M = 0.025  # Every other bin must be at least this much farther from the label.
_MIN_PART_CHARACTERS = 3  # A part of a hyphenated code must be this long to stand for the code.


def terms_of(text: str) -> list[str]:
    """The text's folded words without punctuation, but with decimal points: "M2.5" is not "M25"."""
    kept = re.sub(r"(?<=\d)[.,](?=\d)|([^\w\s]|_)", lambda m: "" if m[1] else ".", fold(text))
    return kept.split()


def is_code(text: str) -> bool:
    """Whether the text has a digit or a lone letter, so that no character of it may differ."""
    return any(len(each) == 1 or not each.isalpha() for each in terms_of(text))


def spells(term: str, printed: str) -> bool:
    """Whether some run of the printed words is exactly this term, apart from spaces and hyphens."""
    parts = [
        part for part in re.split(r"[\s\-_/:#]+", printed) if len(part) >= _MIN_PART_CHARACTERS
    ]
    words = terms_of(printed)
    runs = ("".join(words[i:j]) for j in range(len(words) + 1) for i in range(j))
    return term in (*runs, *terms_of(" ".join(parts)))


def match_with_labels(
    wanted: Description,
    among: Sequence[Entity],
    scene: Scene,
    recogniser: Recogniser,
    as_container: bool,
) -> Matches:
    """The matches by appearance, where a bin is also known by the label card beside it.

    With ``as_container``, the words need not mention a bin, and a "box" is preferably an open one.
    """
    matches, thing = recogniser.match(wanted, among, scene), wanted.carrier or wanted
    found = matches.entities
    if wanted.is_card or thing.is_card:
        return matches
    is_letter = len(wanted.letter) == 1 and wanted.text != "a"  # "Put it in a" is cut short.
    if as_container and is_letter and not (found or wanted.name):
        a_bin = replace(wanted, name="bin", form="container", only_form=True)  # "A" for "KIT A".
        if (by_letter := match_with_labels(a_bin, among, scene, recogniser, True)).entities:
            return by_letter
    alike = matches.look_alikes
    labels = [card for card, each in _bins_by_label(list(alike), scene).items() if each in alike]
    matches = replace(matches, look_alikes={e: x for e, x in alike.items() if e not in labels})
    is_open_box = as_container and thing.form == "box"
    if is_open_box and not wanted.only_form:
        found = [each for each in found if each.is_hollow] or found
    if words := " ".join(words_to_read(wanted)):
        # A bin wins over its label if both match, so that the user is not asked which is meant.
        found = [e for e in found if _bins_by_label([e], scene).get(e) not in found]
    bins = [each for each in among if each.is_hollow]
    if is_open_box and wanted.only_form and not wanted.shows_symbol:
        open_boxes = recogniser.match(replace(wanted, form="container"), bins, scene)
        return open_boxes if open_boxes.entities else matches
    says_bin = thing.form == "container" or is_open_box
    has_bin = any(each.is_hollow for each in found) and not (wanted.several or wanted.each)
    may_be_label = says_bin or (as_container and not (wanted.shows_symbol or thing.form))
    if not (words and may_be_label) or has_bin:
        return replace(matches, entities=found)
    bins = recogniser.match(Description(text="", colours=thing.colours), bins, scene).entities
    beside = _bins_by_label(scene.entities if says_bin else found, scene)
    beside = {card: each for card, each in beside.items() if each in bins}
    label = Description(text=words, name=words, is_written=True, several=wanted.several)
    cards = recogniser.match(label, list(beside), scene).entities if beside else []
    named = {
        card: beside[card]
        for card in cards
        if not _is_other_code(recogniser.printed(card), recogniser.printed(beside[card]))
    }
    if not named:
        return replace(matches, entities=found)
    found = [each for each in found if each not in named and (each.is_hollow or not is_open_box)]
    by_label = frozenset(named.values())
    return Matches(list(dict.fromkeys([*found, *named.values()])), matches.is_ranked, {}, by_label)


def _is_other_code(label: str, on_bin: str) -> bool:
    """Whether a bin's own print contradicts the label beside it, as "KIT A" does "KIT B"."""
    return bool(on_bin) and OSA.distance("".join(terms_of(label)), "".join(terms_of(on_bin))) == 1


def _bins_by_label(cards: Sequence[Entity], scene: Scene) -> dict[Entity, Entity]:
    """For each card that lies beside one bin, and clearly beside no other: that bin."""
    bins = [each for each in scene.entities if each.is_hollow and not has_cup_shape(each)]
    labelled = {}
    for card in (each for each in cards if each.is_flat and bins):
        gaps_m = {each: card.outline.distance(each.outline) for each in bins}
        nearest, *others = sorted(bins, key=gaps_m.__getitem__)
        if (
            gaps_m[nearest] <= _MAX_LABEL_GAP_M
            and all(gaps_m[each] >= gaps_m[nearest] + _CLEAR_GAP_M for each in others)
            and card.outline.area <= nearest.outline.area  # A larger card is a mat.
        ):
            labelled[card] = nearest
    return labelled
