"""Checks the entity that a vision-language model pointed at against what can be measured.

These checks of colours, shapes and positions overrule the model only where the evidence is clear.
"""

from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.grounding.appearance import (
    colour_shares,
    is_plain,
    largest_share,
)
from edge_vla_reasoning.grounding.forms import fits_form, solid_of

_ABSENT_COLOUR_SHARE = 0.1  # Below this fraction, an entity certainly lacks the colour.
_CLEAR_COLOUR_SHARE = 0.5  # From this fraction on, it certainly has the colour.
_CONTRADICTING_SOLIDS = {"ball": ("cube", "box"), "cube": ("ball", "cylinder", "container")}


def is_measurable(wanted: Description) -> bool:
    """Whether colour and shape are all that the description says about appearance."""
    needs_model = wanted.shows_symbol or wanted.is_written or wanted.pronoun
    return not needs_model and (wanted.only_form or not wanted.name)


def contradicts(wanted: Description, entity: Entity) -> bool:
    """Whether the entity certainly does not fit. Only single-coloured entities are judged."""
    return is_plain(entity) and (
        bool(wanted.letter or wanted.is_written or wanted.is_number)
        or (wanted.is_card and not entity.is_flat)
        or largest_share(wanted.colours, colour_shares(entity)) < _ABSENT_COLOUR_SHARE
        or any(_clearly_fits(x, entity) for x in wanted.excluded if not (x.rankings or x.anchors))
        or (wanted.only_form and solid_of(entity) in _CONTRADICTING_SOLIDS.get(wanted.form, ()))
    )


def _clearly_fits(wanted: Description, entity: Entity) -> bool:
    """Whether measurement alone shows that the entity's appearance fits."""
    if not is_measurable(wanted) or (wanted.is_card and not entity.is_flat):
        return False
    form = "box" if wanted.form == "cube" else wanted.form  # Depth noise may stretch a cube.
    has_form = not form or fits_form(entity, form)
    return has_form and largest_share(wanted.colours, colour_shares(entity)) >= _CLEAR_COLOUR_SHARE
