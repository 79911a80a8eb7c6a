"""Grounds the phrases that name a support surface: "the top shelf", "the tote", "the side table".

A surface is no entity, so no phrase for things ever selects it.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from shapely.geometry import Polygon

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.scene_analysis.shapes import has_flat_top
from edge_vla_common.scene_analysis.surfaces import (
    SHELF_NOUNS,
    is_container,
    no_such_surface,
    surface_words,
    surfaces_called,
)
from edge_vla_common.types.description import Anchor, Description, Ranking
from edge_vla_common.types.scene import NO_ENTITY, Entity, Mask, Scene, SupportSurface
from edge_vla_reasoning.grounding import locating, spatial
from edge_vla_reasoning.grounding.appearance import is_plain
from edge_vla_reasoning.grounding.consent import Consent
from edge_vla_reasoning.refusals import unsupported
from edge_vla_reasoning.wordlists import BIN_NOUNS

_TABLES = frozenset({"table", "desk", "bench", "workbench", "counter", "surface", "worktop"})
# Before one of those, these words tell it from the table at which the robot stands.
_OTHER = frozenset({
    "side", "other", "another", "second", "spare", "next", "adjacent", "neighbouring", "end",
    "upper", "lower", "higher",
})  # fmt: skip
_LEVELS = {"top": "top", "upper": "top", "highest": "top", "topmost": "top", "higher": "top"}
_LEVELS |= dict.fromkeys(("bottom", "lower", "lowest"), "bottom") | {"middle": "middle"}
_PARTS = ("board", "level", "tier", "of", "the")  # As in "the lower board of the shelf".
_RISER_MIN_WIDTH_M, _RISER_MIN_AREA_M2, _RISER_MIN_HEIGHT_M = 0.12, 0.03, 0.03


def surfaces_meant(wanted: Description, scene: Scene, consent: Consent) -> list[SupportSurface]:
    """The other surfaces that a phrase names, or none if it is about things.

    Raises ``NOT_FOUND`` if its noun is a surface's but none fits, and asks about words that no
    surface's name or place confirms.
    """
    if len(scene.surfaces) == 1 or wanted.pronoun or wanted.is_card or wanted.is_mat:
        return []
    words, others = surface_words(wanted.text), scene.surfaces[1:]
    found = [each for each in surfaces_called(wanted.text, scene) if each in others]
    if found:
        rankings = [e for e in wanted.rankings if e.order not in words and e.order not in _LEVELS]
        doubts = []
    elif found := _by_noun(wanted, scene):
        rankings = [each for each in wanted.rankings if each.order not in _LEVELS]
        nouns = (
            *SHELF_NOUNS,
            *BIN_NOUNS,
            *_LEVELS,
            *_PARTS,
            *surface_words(" ".join(e.name for e in found)),
        )
        doubts = [e for e in (*wanted.colours, *surface_words(wanted.name)) if e not in nouns]
        found = _at_level([*words, *(each.order for each in wanted.rankings)], found)
    else:
        return []
    if not (found := _ranked(rankings, wanted, found, scene)):
        raise no_such_surface(wanted.text, scene)
    doubts += [*wanted.unchecked, *(each for each in wanted.states if each != "loose")]
    doubts += [wanted.text] * bool(wanted.ordinal or wanted.excluded or wanted.anchors)
    if doubts:
        names = " or ".join(f"the {each.name}" for each in found)
        consent.require(
            [("surface", wanted.text, NO_ENTITY)],
            f'I cannot confirm "{" ".join(dict.fromkeys(doubts))}". Do you mean {names}?',
        )
    return found


def _by_noun(wanted: Description, scene: Scene) -> list[SupportSurface]:
    """The surfaces of a phrase's kind. "The bin" is a tote only if no other container is there."""
    others = scene.surfaces[1:]
    if wanted.is_written or wanted.shows_symbol:
        return []
    if wanted.form == "container":
        has_bin = any(each.is_hollow for each in scene.entities)
        return [] if has_bin else list(filter(is_container, others))
    noun = " ".join(surface_words(wanted.name)[-1:])
    return [] if wanted.form else [e for e in surfaces_called(noun, scene) if e in others]


def _at_level(words: Sequence[str], found: list[SupportSurface]) -> list[SupportSurface]:
    """A single board is a top one. A lower one that the camera does not see must not become it."""
    by_height = sorted(found, key=lambda each: each.z_m)
    levels = {"top": by_height[-1:], "middle": by_height[1:-1], "bottom": by_height[:-1][:1]}
    return next((levels[_LEVELS[each]] for each in words if each in _LEVELS), found)


def _ranked(
    rankings: Sequence[Ranking], wanted: Description, found: list[SupportSurface], scene: Scene
) -> list[SupportSurface]:
    """The surfaces that fit a phrase's sides and sizes, as in "the left shelf"."""
    if not (rankings or wanted.regions):
        return found
    by_entity = {stand_in(each, scene): each for each in found if len(each.outline_m)}
    among = [
        each
        for each in by_entity
        if not any(locating.gap_to_region_m(each, region, scene) for region in wanted.regions)
    ]
    return [by_entity[each] for each in spatial.ranked(rankings, among, scene)]


def stand_in(surface: SupportSurface, scene: Scene) -> Entity:
    """A bounded surface as a block that is in no scene, for the geometry that works on entities."""
    if not len(surface.outline_m):
        raise unsupported(f"I do not know where the {surface.name} ends. Name a thing on it.")
    outline = Polygon(surface.outline_m)
    height_m = max(abs(surface.z_m - scene.table_z_m), 0.01)
    center_m = np.array([*outline.centroid.coords[0], surface.z_m - height_m / 2])
    return Entity(
        id=-scene.surfaces.index(surface),
        center_m=center_m,
        size_m=np.array([*np.ptp(surface.outline_m, axis=0), height_m]),
        footprint_m=surface.outline_m,
        points_m=np.zeros((0, 3)),
        pixel=(0, 0),
        mask=Mask((0, 0), np.zeros((1, 1), bool)),
        picture=np.zeros((1, 1, 4), np.uint8),
        surface=surface.name,
    )


def related_to_surfaces(
    among: Sequence[Entity], anchor: Anchor, surfaces: Sequence[SupportSurface], scene: Scene
) -> list[Entity]:
    """The entities in a relation to surfaces. What is on one is not beside it."""
    if anchor.relation in ("between", "coloured_like"):
        raise only_a_place(anchor.landmark)
    on_them = [each for each in among if scene.surface_of(each) in surfaces]
    if anchor.relation in (*spatial.SUPPORT_RELATIONS, "above"):
        return on_them
    blocks = [stand_in(each, scene) for each in surfaces]
    if anchor.relation in ("under", "below"):
        return [
            each
            for each in among
            if any(each.top_z_m < e.top_z_m and each.outline.intersects(e.outline) for e in blocks)
            and each not in on_them
        ]
    return locating.related([e for e in among if e not in on_them], anchor, blocks, scene)


def surface_in(words: str, scene: Scene) -> SupportSurface:
    """The surface in words that the interpreter took for the table or a part of it.

    Raises ``NOT_FOUND`` for "the side table" and its like, if no surface has that name.
    """
    said = f" {' '.join(surface_words(words))} "
    named = [e for e in scene.surfaces[1:] if f" {' '.join(surface_words(e.name))} " in said]
    if named:
        return max(named, key=lambda each: len(each.name))
    for adjective, noun in pairwise(said.split()):
        if adjective in _OTHER and noun in _TABLES:
            tables = [
                e for e in scene.surfaces[1:] if not _TABLES.isdisjoint(surface_words(e.name))
            ]
            if adjective == "other" and len(tables) == 1:
                return tables[0]
            raise no_such_surface(f"{adjective} {noun}", scene)
    return scene.surfaces[0]


def narrowed_to_surface(
    wanted: Description, among: Sequence[Entity], scene: Scene, *, to_lift: bool
) -> tuple[Description, Sequence[Entity]]:
    """A phrase and its candidates, once "on the table" and the words for a riser are applied."""
    if wanted.surface:
        surface = surface_in(wanted.surface, scene)
        among = [each for each in among if scene.surface_of(each) is surface]
    if to_lift and wanted.several and not wanted.has_noun:
        return wanted, [each for each in among if not is_riser(each)]
    noun = " ".join(surface_words(wanted.name))
    is_furniture = noun in SHELF_NOUNS and not (wanted.is_written or wanted.is_card)
    if is_furniture and (risers := list(filter(is_riser, among))):
        return replace(wanted, name=""), risers
    return wanted, among


def is_riser(entity: Entity) -> bool:
    """Whether it is a plain, wide block: furniture under which the camera could not see."""
    return bool(
        entity.size_m[:2].min() >= _RISER_MIN_WIDTH_M
        and entity.is_solid
        and entity.height_m >= _RISER_MIN_HEIGHT_M
        and entity.outline.area >= _RISER_MIN_AREA_M2
        and has_flat_top(entity)
        and is_plain(entity)
    )


def only_a_place(wanted: Description) -> EdgeVlaError:
    return unsupported(
        f'"{wanted.text}" is a fixed surface. I can put things on it or beside it, and take things '
        "from it."
    )
