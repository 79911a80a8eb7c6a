"""Tests whether SigLIP2 really sees a quality, since it scores "the wooden cube" well on any cube.

A quality's *gain* is how many logits the name scores above the same name with "ordinary" in the
quality's place. The margins were chosen on the tuning half of
``edge_vla_eval.studies.look_alikes``.
"""

import re

from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.backends.embedded.vocabulary import LOGO
from edge_vla_reasoning.grounding.appearance import is_plain
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.look_alikes import without_form
from edge_vla_reasoning.grounding.qualities import is_invisible
from edge_vla_reasoning.wordlists import PAINTABLE_MATERIALS, is_broad, singulars

# From these gains on, the quality is there. A plain surface suits any material a little, and a word
# for a class ("sea animal") says no more than the picture's own name does.
_MIN_GAIN, _MIN_PLAIN_GAIN, _MIN_CLASS_GAIN = 0.8, 1.6, -0.5
_ABSENT_GAIN = -0.5  # Below this gain, it is not.
_MIN_PURPOSE_GAIN = -1.5  # A noun for a place or a purpose, as in "kitchen knife", does not show.
_NOUNS_LIKE_PARTICIPLES = ("chicken", "garden", "kitchen", "oven", "pen", "screen", "seed", "bed")
_ADJECTIVE_ENDINGS = ("y", "ish", "less", "ful", "ous")


def judge_quality(
    quality: str, wanted: Description, entity: Entity, reader: EntityReader, *, is_photo: bool
) -> tuple[bool | None, float | None]:
    """Whether the entity shows the quality, with None for "cannot tell", and the gain if used."""
    quality = reader.correct_spelling(quality.lower())
    name = reader.correct_spelling(wanted.name)
    if reader.share_read(re.sub(r"^(with|of) (the |an? )?", "", quality), entity):
        return True, None
    shares = reader.features.colours(entity)
    colour = max(shares, key=shares.__getitem__)
    if any(colour[:i] + colour[i + 1 :] == quality for i in range(1, len(colour) - 1)):
        return True, None  # A typo for its colour.
    if is_invisible(quality):
        return None, None
    if quality in PAINTABLE_MATERIALS and wanted.colours:
        return True, None  # Paint hides the material, so the colour says which one is meant.
    # A compound such as "teddy bear", or the contents of a box, may be what the picture shows.
    contents = reader.correct_spelling(without_form(wanted))
    if reader.listed_name(entity) in singulars(name) | singulars(contents) and quality in name:
        return True, None
    rest = " ".join(f" {name} ".replace(f" {quality} ", " ", 1).split()) or "object"
    if quality not in name:
        name = f"{rest} {quality}" if " " in quality else f"{quality} {rest}"
    if is_photo:
        is_participle = quality.endswith(("ed", "en")) and quality not in _NOUNS_LIKE_PARTICIPLES
        is_adjective = quality in wanted.qualities or is_participle
        return _judge_photo(quality, name, rest, entity, reader, is_adjective or " " in quality)
    is_named_for_material = quality in PAINTABLE_MATERIALS and reader.vocabulary.knows(rest)
    if is_named_for_material and solid_of(entity) == "box" and not wanted.form:
        return True, None  # The material is a part of the name, which was matched as a whole.
    suffix = f" {LOGO}" if reader.category(entity) == LOGO and LOGO not in name else ""
    (picture,) = reader.vectors([entity])
    gain = reader.scorer.lead(name + suffix, f"ordinary {rest}{suffix}", picture)
    enough = _MIN_CLASS_GAIN if entity.is_flat and is_broad(rest) else _MIN_GAIN
    enough = _MIN_PLAIN_GAIN if is_plain(entity) else enough
    return (None if _ABSENT_GAIN <= gain < enough else gain >= enough), gain


def _judge_photo(
    quality: str, name: str, rest: str, entity: Entity, reader: EntityReader, needs_proof: bool
) -> tuple[bool | None, float | None]:
    """A noun or a brand, as in "soup can", needs no proof: the photo matched it with the name."""
    is_noun = not needs_proof and any(map(reader.vocabulary.knows, singulars(quality)))
    # A listed compound such as "wooden block" has competed as a whole with the other names.
    is_listed = reader.photos.is_listed(name)
    if is_noun or is_listed or reader.is_printed(quality, entity):
        return True, None
    gain = reader.photos.lead(name, f"ordinary {rest}", reader.sighting(entity))
    may_be_purpose = reader.is_word(quality) and not quality.endswith(_ADJECTIVE_ENDINGS)
    may_be_purpose = may_be_purpose and not reader.vocabulary.category_of(f"{quality} {LOGO}")
    enough = _MIN_PURPOSE_GAIN if may_be_purpose else _ABSENT_GAIN
    enough = _MIN_GAIN if needs_proof else enough
    return (None if _ABSENT_GAIN <= gain < enough else gain >= enough), gain
