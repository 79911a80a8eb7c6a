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
from edge_vla_reasoning.grounding.look_alikes import without_form
from edge_vla_reasoning.grounding.qualities import is_invisible
from edge_vla_reasoning.wordlists import singulars

_MIN_GAIN = 1.6  # From this gain on, the quality is there.
_ABSENT_GAIN = -0.5  # Below this gain, it is not.


def judge_quality(
    quality: str, wanted: Description, entity: Entity, reader: EntityReader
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
    # A compound such as "teddy bear", or the contents of a box, may be what the picture shows.
    contents = reader.correct_spelling(without_form(wanted))
    if reader.listed_name(entity) in singulars(name) | singulars(contents) and quality in name:
        return True, None
    rest = " ".join(f" {name} ".replace(f" {quality} ", " ", 1).split()) or "object"
    if quality not in name:
        name = f"{rest} {quality}" if " " in quality else f"{quality} {rest}"
    suffix = f" {LOGO}" if reader.category(entity) == LOGO and LOGO not in name else ""
    (picture,) = reader.vectors([entity])
    gain = reader.scorer.lead(name + suffix, f"ordinary {rest}{suffix}", picture)
    return (None if _ABSENT_GAIN <= gain < _MIN_GAIN else gain > 0), gain
