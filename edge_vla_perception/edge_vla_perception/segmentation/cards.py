"""Flat things: rectangles, and other convex patches with a sharp outline."""

from dataclasses import replace

import numpy as np
import shapely
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray, yaw_rotation
from edge_vla_common.types.scene import NO_ENTITY, Entity
from edge_vla_perception.segmentation import rectangles, regions
from edge_vla_perception.segmentation.height_map import Surface
from edge_vla_perception.segmentation.regions import Flags
from edge_vla_perception.segmentation.shapes import bounding_box
from edge_vla_perception.segmentation.top_view import TopView, build_top_view
from edge_vla_perception.tracking import pictures
from edge_vla_perception.tracking.pictures import CARD_THICKNESS_M

_MAX_POINTS = 100
_MIN_MEASURED = 0.15


def find_cards(surface: Surface, free: Flags) -> list[Entity]:
    """The flat things among the pixels in ``free``, as yet without ids.

    One that has no depth may be of any height, so it is an object without points.
    """
    view = build_top_view(surface, free)
    outlines = rectangles.find_rectangles(view)
    outlines += _convex_patches(view, outlines)
    cards = []
    for outline in outlines:
        footprint = regions.convex_hull(view.to_table(outline))
        if surface.table.contains(Polygon(footprint).centroid):
            card = _card_at(surface, free, footprint)
            if card.visible_fraction > 0:
                cards.append(_as_object_if_depthless(surface, card))
    return cards


def _convex_patches(view: TopView, taken: list[FloatArray]) -> list[FloatArray]:
    left = view.foreign.copy()
    for outline in taken:
        covered = regions.polygon_mask(outline, left.shape)
        left[regions.window(covered)] &= ~covered.inside
    patches = []
    for patch in regions.components(regions.grow(regions.shrink(left)), rectangles.MIN_SIDE**2 / 2):
        hull = regions.convex_hull(np.argwhere(patch.inside)[:, ::-1] + patch.origin)
        size, outline = bounding_box(hull)[2], Polygon(hull)
        if size.min() < rectangles.MIN_SIDE or size.max() > rectangles.MAX_SIDE:
            continue
        if any(outline.intersection(Polygon(each)).area > 0.1 * outline.area for each in taken):
            continue
        rings = [outline.buffer(offset).exterior for offset in (-2.5, 2.5)]
        stations = shapely.line_interpolate_point(
            rings[1], np.linspace(0, 1, 48, endpoint=False), normalized=True
        )
        pairs = shapely.get_coordinates(shapely.shortest_line(stations, rings[0])).reshape(-1, 2, 2)
        known = rectangles.sample(view.known, pairs).min(axis=1) > 0
        values = rectangles.sample(view.channels, pairs)
        sharp = regions.strongest(values[:, 0] - values[:, 1]) > 3 * rectangles.MIN_EDGE
        sharp &= rectangles.sample(view.foreign, pairs[:, 1]) > 0
        if known.mean() > 0.7 and sharp[known].mean() > 0.85:
            patches.append(hull)
            taken = [*taken, hull]
    return patches


def _card_at(surface: Surface, free: Flags, footprint_m: FloatArray) -> Entity:
    center, yaw, size = bounding_box(footprint_m)
    # Of its four headings, the card's x axis takes the one nearest to downwards in the image.
    right = surface.camera.rightward
    turns = round((np.arctan2(-right[0], right[1]) - yaw) / (np.pi / 2))
    card = Entity(
        id=NO_ENTITY,
        center_m=np.array([*center, surface.table_z_m + CARD_THICKNESS_M / 2]),
        rotation=yaw_rotation(yaw + turns * np.pi / 2),
        size_m=np.array([*(size[::-1] if turns % 2 else size), CARD_THICKNESS_M]),
        footprint_m=footprint_m,
        points_m=np.zeros((0, 3)),
        pixel=(0, 0),
        mask=regions.NO_MASK,
        picture=np.zeros((1, 1, 4), np.uint8),
    )
    return look_at_card(surface, free, card)


def look_at_card(surface: Surface, free: Flags, card: Entity) -> Entity:
    """The card with the mask, points and picture that its place shows now."""
    whole = surface.mask_at(card.footprint_m, CARD_THICKNESS_M)
    mask = replace(whole, inside=whole.inside & free[regions.window(whole)])
    if mask.inside.sum() < 0.05 * whole.inside.sum() + 9:
        return replace(card, mask=regions.NO_MASK, visible_fraction=0.0)
    area_px = regions.area_of(surface.project(card.footprint_m, CARD_THICKNESS_M))
    points = regions.values_in(surface.points_m, mask).astype(np.float64)
    points = points[np.random.default_rng(0).integers(len(points), size=_MAX_POINTS)]
    points[:, 2] = card.top_z_m
    return replace(
        card,
        points_m=points,
        pixel=regions.inner_pixel(mask),
        mask=mask,
        picture=pictures.rectify(surface, card.center_m, card.yaw_rad, card.size_m, mask),
        visible_fraction=float(mask.inside.sum() / max(whole.inside.sum(), area_px)),
    )


def _as_object_if_depthless(surface: Surface, card: Entity) -> Entity:
    if regions.values_in(surface.measured, card.mask).mean() >= _MIN_MEASURED:
        return card
    # The arm must keep clear of it, so it is taken to be as tall as it is wide.
    height_m = float(card.size_m[:2].min())
    return replace(
        card,
        center_m=np.array([*card.center_m[:2], surface.table_z_m + height_m / 2]),
        size_m=np.array([*card.size_m[:2], height_m]),
        points_m=np.zeros((0, 3)),
        picture=pictures.crop(surface.rgb, card.mask),
    )
