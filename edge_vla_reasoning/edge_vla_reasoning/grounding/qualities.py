"""Finds the words of a name that qualify its noun, and checks those that need no model."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from edge_vla_common.types.description import Colour, Description
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.grounding.appearance import is_plain, saturation_and_value
from edge_vla_reasoning.grounding.forms import SHAPE_ADJECTIVES, SHAPE_NOUNS, specific_noun
from edge_vla_reasoning.wordlists import BIN_NOUNS, INVISIBLE_QUALITIES, MARKINGS, singulars

_CLAUSE = re.compile(r" (?=(?:with|without|in|wearing|holding|having|made|that|which|who) )")
_FILLERS = frozenset({"a", "an", "the", "of", "and", "very", "is", "are", "that", "which"})
_MIN_TINT_SHARE = 0.4
# Words for a finish, with the colours that the camera sees for it.
_TINTS: dict[str, tuple[Colour, ...]] = {
    **dict.fromkeys(("silver", "silvery"), ("grey", "white")),
    **dict.fromkeys(("gold", "golden", "brass"), ("yellow",)),
    **dict.fromkeys(("copper", "bronze", "tan", "beige"), ("brown", "orange")),
}
# Words for a shade, as tests of the median saturation and value.
_SHADES: dict[str, Callable[[float, float], bool]] = {
    **dict.fromkeys(("dark", "deep"), lambda _, value: value < 0.6),
    **dict.fromkeys(("light", "pale"), lambda saturation, value: saturation < 0.7 < value + 0.15),
    **dict.fromkeys(("bright", "vivid"), lambda _, value: value > 0.55),
}
_LOOSE_NOUNS = frozenset({"part", "parts", "piece", "pieces", "item", "items"})
_OTHER_NOUNS = frozenset({*SHAPE_NOUNS, *BIN_NOUNS, "lady", "guy", "gentleman", "child", "kid"})
_PLAIN = ("plain", "blank", "unmarked", "unlabelled", "unlabeled")


def qualities_of(wanted: Description, is_noun: Callable[[str], bool]) -> tuple[str, ...]:
    """The description's qualities, and any other modifiers that are only in its name.

    A name whose last word is no known noun may be a proper name or a compound, so of its words only
    those that are known as qualities count.
    """
    if wanted.is_written or wanted.shows_symbol or wanted.clues:
        return wanted.qualities
    if wanted.only_form:  # A mark that only the user's words mention still has to be there.
        clauses = _CLAUSE.split(wanted.text.lower(), maxsplit=1)[1:]
        return wanted.qualities or tuple(c for c in clauses if not MARKINGS.isdisjoint(c.split()))
    head, *clause = _CLAUSE.split(wanted.name, maxsplit=1)
    words = head.split()
    form_nouns = {wanted.form, *(BIN_NOUNS if wanted.form == "container" else ())}
    nouns = [each for each in words if form_nouns & singulars(each)] or words[-1:]
    if _lacks_noun(wanted):
        nouns = []
    are_known = all(
        any(is_noun(each) or each in _OTHER_NOUNS for each in singulars(noun)) for noun in nouns
    )
    has_noun = bool(wanted.form) or (" of " not in head and are_known)
    if not has_noun and wanted.text.lower().endswith((f"{head} one", f"{head} ones")):
        return wanted.qualities or (head,)  # A model finds some best match for any word at all.
    modifiers = [each for each in words if each not in (*nouns, *_FILLERS)]
    if not (has_noun and nouns):
        modifiers = [each for each in modifiers if needs_no_model(each)]
    given = " ".join(wanted.qualities).lower()
    derived = [each for each in (*modifiers, *clause) if f" {each} " not in f" {given} "]
    return (*wanted.qualities, *derived)


def needs_no_model(word: str) -> bool:
    """Whether the word is either measured, or beyond what any picture can show."""
    return word in (*SHAPE_ADJECTIVES, *_TINTS, *_SHADES, *_PLAIN) or word in INVISIBLE_QUALITIES


def is_invisible(quality: str) -> bool:
    return not INVISIBLE_QUALITIES.isdisjoint(quality.lower().split())


def is_loose_part(wanted: Description) -> bool:
    """Whether the noun is a word for any loose object, as in "the green parts"."""
    words = wanted.name.split()
    if words and words[-1] in _LOOSE_NOUNS and not wanted.is_written:  # But not "chess piece".
        return all(map(needs_no_model, words[:-1]))
    return (
        wanted.is_raised
        and not _LOOSE_NOUNS.isdisjoint(wanted.text.lower().split()[-1:])
        and _lacks_noun(wanted)
    )


def without_measured_words(wanted: Description) -> Description:
    """The description to match by appearance: "the long block" is first of all a block."""
    if is_loose_part(wanted):
        return replace(wanted, name="")
    words = wanted.name.split()
    rest = [each for each in words if not needs_no_model(each)]
    is_only_form = len(rest) == 1 and bool(wanted.form) and wanted.form != "can"
    if wanted.is_written or rest == words or not (is_only_form or _lacks_noun(wanted)):
        return wanted
    return replace(wanted, name=" ".join(rest), only_form=is_only_form, has_clause=False)


def with_loose_state(wanted: Description) -> Description:
    """The description with the quality "loose" as a state, since it says where a thing lies."""
    if "loose" not in wanted.qualities:
        return wanted
    name = " ".join(each for each in wanted.name.split() if each != "loose")
    return replace(
        wanted,
        name=name,
        only_form=wanted.form in singulars(name) and bool(name),
        qualities=tuple(each for each in wanted.qualities if each != "loose"),
        states=(*wanted.states, "loose"),
    )


def has_own_noun(wanted: Description, entity: Entity) -> bool:
    """Whether the phrase says "box" or "cylinder", but the entity is a cube, bar or washer."""
    is_general = wanted.only_form and wanted.form in ("box", "cylinder") and not wanted.shows_symbol
    return is_general and bool(specific_noun(entity)) and is_plain(entity)


def typical_of_form(wanted: Description, found: Sequence[Entity]) -> list[Entity]:
    """The matches without those that have a noun of their own, unless the words need them."""
    typical = [each for each in found if not has_own_noun(wanted, each)]
    needed = 1 if wanted.any_will_do or wanted.excluded else wanted.count or 1
    return typical if len(typical) >= needed and len(wanted.colours) < 2 else list(found)


def measure(
    quality: str, wanted: Description, entity: Entity, shares: Mapping[Colour, float]
) -> bool | None:
    """Whether depth and colour show the quality, or None if it is not of their kind."""
    if quality in SHAPE_ADJECTIVES and not (entity.is_flat and not is_plain(entity)):
        return SHAPE_ADJECTIVES[quality](entity)
    if quality in _TINTS:
        return bool(np.sum([shares[each] for each in _TINTS[quality]]) >= _MIN_TINT_SHARE)
    if quality in _SHADES and (wanted.colours or quality != "light"):  # Else it may be a weight.
        return _SHADES[quality](*saturation_and_value(entity))
    return is_plain(entity) if quality in _PLAIN else None


def _lacks_noun(wanted: Description) -> bool:
    """Whether the name only qualifies a generic noun, as in "the heavy one" or "the round part"."""
    is_generic = (
        wanted.noun_omitted or wanted.is_raised or wanted.text.endswith(("thing", "things"))
    )
    return is_generic and all(map(needs_no_model, wanted.name.split()))
