"""Distinguishes a true match from a look-alike, such as a duck for "goose" or MARIA for "MARTA".

If the named object is absent, a model picks the most similar one. A match therefore counts as
a look-alike if its printed text differs slightly from the name, or if another name fits better.
The margins were chosen on the tuning half of ``edge_vla_eval.studies.look_alikes``.
"""

from collections.abc import Sequence

from rapidfuzz.distance import OSA

from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.backends.embedded.vocabulary import GLYPH, LOGO, PRINTED_CATEGORIES
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.look_alikes import name_by_print, without_form, words_to_read
from edge_vla_reasoning.grounding.recogniser import Matches
from edge_vla_reasoning.spelling import fold, words_of
from edge_vla_reasoning.wordlists import covers, is_broad, singulars

# How many logits another name may lead by. More for names outside the vocabulary (rare synonyms).
_LISTED_MARGIN, _UNLISTED_MARGIN = 1.75, 3.0
_UNRELATED_MARGIN = 6.0  # For non-flat objects, whose top view often resembles something unrelated.
_MAX_PHOTO_SHORTFALL = 6.0  # A generative model knows real things better, so it gets leeway.
_MAX_LABEL_WORDS = 3  # More print than this is packaging, where some word is always a near miss.
_MAX_GLYPH_LAG = 4.0  # In logits. A character that scores further behind is not a look-alike.
# Groups of categories that can be confused with each other, but not with plain solids or text.
_FAMILIES = (("animal", "bird", "insect"), ("fruit", "vegetable"), ("plant", "flower"))
_VAGUE_CATEGORIES = ("solid", "shape", "symbol", "person", GLYPH)


def check_names(
    wanted: Description,
    found: Sequence[Entity],
    among: Sequence[Entity],
    reader: EntityReader,
) -> Matches:
    """Separate look-alikes from ``found``, and add any of ``among`` with nearly matching text."""
    if wanted.only_form and not wanted.shows_symbol:
        return Matches(list(found))
    words, seen = words_to_read(wanted), {}
    # A real thing that did not match is no look-alike, whatever its packaging says.
    among = [each for each in among if each in found or not reader.is_photo(each)]
    for entity in among:
        if _is_listed_photo(wanted, entity, reader) or _is_printed_on(wanted, entity, reader):
            continue
        if _is_near_miss(words, entity, reader, is_match=entity in found):
            seen[entity] = _name_by_print(entity, reader)
        elif entity in found and (other := _better_name(wanted, entity, reader)):
            seen[entity] = f"the {other}"
    if not seen:
        return Matches(list(found))
    # Once a look-alike is found, keep only matches that OCR or SigLIP2 confirms.
    certain_matches = [
        entity
        for entity in among
        if _is_printed_on(wanted, entity, reader)
        or (entity not in seen and _is_recognised(wanted, entity, entity in found, reader))
    ]
    return Matches(certain_matches, look_alikes=seen)


def _is_listed_photo(wanted: Description, entity: Entity, reader: EntityReader) -> bool:
    """Whether the entity is a real thing whose best listed name is a kind of the user's."""
    return reader.is_photo(entity) and reader.photos.is_kind(
        reader.listed_name(entity), wanted.name
    )


def _is_character(words: Sequence[str]) -> bool:
    return len("".join(words)) == 1


def _is_printed_on(wanted: Description, entity: Entity, reader: EntityReader) -> bool:
    """Whether the words are printed on the entity."""
    words = words_to_read(wanted)
    if wanted.name and not wanted.shows_symbol and reader.share_read(without_form(wanted), entity):
        return True
    if _is_character(words):
        is_part = not entity.is_flat and reader.share_read(words[0], entity) > 0
        return is_part or reader.glyph_lead(words[0], entity) >= 0
    if len(words) == 1 and wanted.number is not None and reader.number(entity) == wanted.number:
        return True
    return wanted.shows_symbol and bool(words) and reader.share_read(" ".join(words), entity) > 0


def _is_near_miss(
    words: list[str], entity: Entity, reader: EntityReader, *, is_match: bool
) -> bool:
    """Whether the printed text is nearly ``words``. If ``is_match``, one similar word suffices."""
    if _is_character(words):
        return -_MAX_GLYPH_LAG < reader.glyph_lead(words[0], entity) < 0
    printed, typed = words_of(reader.printed(entity)) if words else [], "".join(words)
    if reader.is_photo(entity) and len(printed) > _MAX_LABEL_WORDS:
        return False
    # Compare each run of words without spaces, because OCR joins and splits words.
    pairs = [
        (typed, printed[start : start + count])
        for count in range(1, len(words) + 2)
        for start in range(len(printed) - count + 1)
        if is_match or not entity.is_flat or 2 * count >= len(printed)
    ]
    if is_match:
        unread = [each for each in words if not reader.share_read(each, entity)]
        pairs += [(word, [other]) for word in unread for other in printed if other not in words]
    for word, run in pairs:
        text = "".join(run)
        is_code = not (word + text).isalpha() and not (word + text).isdigit()
        max_edits = 1
        if is_match:  # Allow more edits, most of all on text-only cards, matched by spelling.
            is_all_print = entity.is_flat and reader.category(entity) in PRINTED_CATEGORIES
            max_edits = len(word) // 2 if is_all_print else 1 + (len(word) > 5)
        is_legible = entity.is_flat or all(not w.isalpha() or reader.is_word(w) for w in run)
        is_long_enough = min(len(word), len(text)) >= (2 if is_code else 3)
        if is_legible and is_long_enough and 0 < OSA.distance(word, text) <= max_edits:
            return True
    return False


def _name_by_print(entity: Entity, reader: EntityReader) -> str:
    text = reader.printed(entity)
    if len(text) == 1:
        text = reader.glyph(entity).upper() or text
    return name_by_print(text, entity)


def _better_name(wanted: Description, entity: Entity, reader: EntityReader) -> str:
    """The vocabulary name that fits the picture clearly better than the user's name, or ""."""
    name = fold(reader.correct_spelling(without_form(wanted)))
    is_description = wanted.clues or (wanted.has_clause and not wanted.form)
    if not name or is_description or wanted.is_written or wanted.shows_symbol:
        return ""
    best, category = reader.listed_name(entity), reader.category(entity)
    if reader.is_photo(entity):
        shortfall = reader.photos.shortfall(wanted.name, reader.sighting(entity))
        if shortfall <= _MAX_PHOTO_SHORTFALL or is_broad(wanted.name):
            return ""
        is_printed = any(reader.is_printed(name, entity, turned=each) for each in (False, True))
        return "" if is_printed else best
    if category == LOGO and (brand := f"{name} {LOGO}") in reader.vocabulary.names:
        return best if _logits_behind_best(brand, entity, reader) > _LISTED_MARGIN else ""
    listed = next((each for each in singulars(name) if each in reader.vocabulary.names), "")
    if not listed and is_broad(name):
        return ""
    noun = listed or name.split()[-1]  # For an unknown name ("old key"), use its last word.
    noun_category = next(
        filter(None, map(reader.vocabulary.category_of, sorted(singulars(noun)))), ""
    )
    if (is_broad(noun) and " " not in noun) or covers(noun, best):
        return ""
    family = next((each for each in _FAMILIES if noun_category in each), ())
    is_related = category == noun_category or category in family
    # Do not reject for an unrelated category: a "gift box" need not show a gift.
    if not is_related and (wanted.form or (category in (*_VAGUE_CATEGORIES, LOGO) and not family)):
        return ""
    if noun_category in _VAGUE_CATEGORIES and not (is_related and noun_category == "shape"):
        return ""
    is_unrelated_object = noun_category and not is_related and not entity.is_flat
    for each in dict.fromkeys((listed or name, noun, name)):
        margin = _LISTED_MARGIN if each in reader.vocabulary.names else _UNLISTED_MARGIN
        if _logits_behind_best(each, entity, reader) <= (
            _UNRELATED_MARGIN if is_unrelated_object else margin
        ):
            return ""
    return (solid_of(entity) or best) if category in _VAGUE_CATEGORIES else best


def _is_recognised(
    wanted: Description, entity: Entity, is_match: bool, reader: EntityReader
) -> bool:
    """Whether the picture shows the name. Unless ``is_match``, it must be the top-scoring name."""
    name = reader.correct_spelling(without_form(wanted))
    if not name or wanted.is_written or wanted.shows_symbol:
        return False
    if not is_match:
        return reader.listed_name(entity) in singulars(name)
    is_covered = (
        reader.is_photo(entity) or is_broad(name) or covers(name, reader.listed_name(entity))
    )
    return is_covered or _logits_behind_best(name, entity, reader) <= _UNLISTED_MARGIN


def _logits_behind_best(name: str, entity: Entity, reader: EntityReader) -> float:
    return reader.scorer.lag(name, reader.vectors([entity])[0], is_hollow=entity.is_hollow)
