"""Finds entities that nearly match a set or its exceptions, so that the user can be asked."""

from dataclasses import replace
from math import prod

import numpy as np

from edge_vla_common.scene_analysis.flush_cubes import cube_counts
from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.appearance import is_plain, largest_share
from edge_vla_reasoning.grounding.forms import nearly_fits_form
from edge_vla_reasoning.grounding.qualities import without_measured_words
from edge_vla_reasoning.grounding.recogniser import Recogniser

_DOUBTFUL_COLOUR_SHARE = 0.2  # Below this fraction, an entity does not have the colour.
_BORDER_PX = 2.0  # An outline this near the image's border may continue beyond it.


def may_have_colour(wanted: Description, entity: Entity, recogniser: Recogniser) -> bool:
    return largest_share(wanted.colours, recogniser.colours(entity)) >= _DOUBTFUL_COLOUR_SHARE


def nearly_fits(wanted: Description, entity: Entity, scene: Scene, recogniser: Recogniser) -> bool:
    """Whether the entity's colour, shape and name are each close to those asked for."""
    if wanted.shows_symbol or not may_have_colour(wanted, entity, recogniser):
        return False
    if False in recogniser.check_qualities(wanted, entity).values():
        return False
    wanted = without_measured_words(wanted)
    is_named = bool(wanted.name) and not wanted.only_form
    if wanted.colours and not is_plain(entity):  # The colour may be only that of a label.
        if not is_named:
            return False
    elif wanted.only_form:
        return nearly_fits_form(entity, wanted.form) or _is_cut_off(entity, scene)
    elif wanted.colours:
        wanted = replace(wanted, colours=())
    elif not is_named:
        return False
    # Match the entity on its own, so that the set's clear members cannot outscore it.
    matches = recogniser.match(replace(wanted, anchors=(), excluded=()), [entity], scene)
    return bool(matches.entities or matches.look_alikes)


def possible_exception(
    wanted: Description, entity: Entity, scene: Scene, recogniser: Recogniser
) -> Description | None:
    """The excluded class that the entity may belong to: "cylinders" in "all but the cylinders"."""
    for excluded in wanted.excluded if wanted.several else ():
        # Skip single exceptions ("the green cube"), which have already been resolved.
        if excluded.depends_on_place or not (excluded.several or excluded.any_will_do):
            continue
        may_be_cubes = excluded.form == "cube" and prod(cube_counts(entity)) > 1
        has_unknown_form = excluded.only_form and (may_be_cubes or not len(entity.points_m))
        if nearly_fits(excluded, entity, scene, recogniser) or (
            has_unknown_form and may_have_colour(excluded, entity, recogniser)
        ):
            return excluded
    return None


def _is_cut_off(entity: Entity, scene: Scene) -> bool:
    """Whether the entity's top reaches the image's border, so that its shape is unknown."""
    camera = scene.view_of(entity).camera
    pixels = np.array(
        [camera.project(np.array([*xy, entity.top_z_m])) for xy in entity.footprint_m]
    )
    last_px = np.array([camera.intrinsics.width, camera.intrinsics.height]) - 1
    return entity.is_solid and bool(np.minimum(pixels, last_px - pixels).min() < _BORDER_PX)
