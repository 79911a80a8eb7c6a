"""Checks the entity that a vision-language model pointed at against what can be measured.

These checks of colours, shapes and positions overrule the model only where the evidence is clear.
"""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding import spatial
from edge_vla_reasoning.grounding.appearance import (
    colour_shares,
    is_plain,
    largest_share,
    look_alike,
)
from edge_vla_reasoning.grounding.forms import fits_form, solid_of
from edge_vla_reasoning.grounding.grounder import Grounder
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser

_ABSENT_COLOUR_SHARE = 0.1  # Below this fraction, an entity certainly lacks the colour.
_CLEAR_COLOUR_SHARE = 0.5  # From this fraction on, it certainly has the colour.
_CONTRADICTING_SOLIDS = {"ball": ("cube", "box"), "cube": ("ball", "cylinder", "container")}


class _MeasuringRecogniser(Recogniser):
    """Matches only the entities that clearly have a description's colour and shape."""

    def match(self, wanted: Description, among: Sequence[Entity], scene: Scene) -> Matches:
        return Matches([each for each in among if _clearly_fits(wanted, each)])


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


def rivals(wanted: Description | None, chosen: Entity, among: Sequence[Entity]) -> list[Entity]:
    """The chosen entity and all others that fit equally well, from left to right."""

    def fits_as_well(other: Entity) -> bool:
        same_shape = (other.is_flat, solid_of(other)) == (chosen.is_flat, solid_of(chosen))
        return bool(
            wanted and same_shape and all(_clearly_fits(wanted, e) for e in (chosen, other))
        )

    found = (e for e in among if e is chosen or look_alike(e, chosen) or fits_as_well(e))
    return sorted(found, key=lambda each: each.pixel)


def narrow_by_position(
    wanted: Description, chosen: Entity, among: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """Apply the rankings to ``among``. If geometry cannot decide, keep the model's choice."""
    by_context = wanted.pronoun or wanted.ordinal or wanted.excluded or wanted.anchors
    may_be_number = chosen.is_flat and any(r.order in ("least", "most") for r in wanted.rankings)
    # "The second" and "the middle" depend on every match, and only the model can find them all.
    needs_all = any(each.place > 1 or each.order == "middle" for each in wanted.rankings)
    if by_context or wanted.any_will_do or wanted.matching or may_be_number:
        return [chosen]
    if needs_all and not is_measurable(wanted):
        return [chosen]
    return spatial.ranked(wanted.rankings, among, scene)


def narrow_by_reply(
    reply: Description, chosen: Entity, options: Sequence[Entity], scene: Scene
) -> list[Entity]:
    """The options that fit the user's reply to "which one?". Pass them in the order listed."""
    if not reply.ordinal:
        if reply.anchors and chosen in options:
            return [chosen]
        if not all(is_measurable(each) and not each.anchors for each in (reply, *reply.excluded)):
            return [each for each in options if each is chosen or look_alike(each, chosen)]
    grounder, ids = Grounder(scene, _MeasuringRecogniser()), [each.id for each in options]
    ruled_out = {entity for each in reply.excluded for entity in grounder.select_option(each, ids)}
    allowed = ids if reply.ordinal else [each.id for each in options if each not in ruled_out]
    found = grounder.select_option(replace(reply, excluded=(), several=False), allowed)
    return found[:1] if reply.any_will_do else found


def _clearly_fits(wanted: Description, entity: Entity) -> bool:
    """Whether measurement alone shows that the entity's appearance fits."""
    if not is_measurable(wanted) or (wanted.is_card and not entity.is_flat):
        return False
    form = "box" if wanted.form == "cube" else wanted.form  # Depth noise may stretch a cube.
    has_form = not form or fits_form(entity, form)
    return has_form and largest_share(wanted.colours, colour_shares(entity)) >= _CLEAR_COLOUR_SHARE
