"""Parting a stack by the colours of its layers, where depth shows little or no step between."""

from functools import reduce

import numpy as np
import shapely
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Picture
from edge_vla_perception.segmentation import regions
from edge_vla_perception.segmentation.regions import Flags, Floats
from edge_vla_perception.segmentation.shapes import Shape, bounding_box, box_corners, corners_of

_SAME_COLOR = 0.3
_BRIGHTNESS_WEIGHT = 0.2  # Shade changes brightness far more than tint.
_MAX_COLORS = 6
_MIN_SHARE_LIKE_TABLE = 0.1
_RING_PX = 3
_MIN_PIXELS = 18
_MIN_PLAIN_SHARE = 0.85
_MIN_LAYER_M = 0.015
_MIN_SIDE_M = 0.008
_OVERLAP_M = 0.005
_FRAGMENT_REACH_M = 0.012
_CORNER_REACH_M = 0.004
_ROUND_WITHIN = 0.12


def split_stacks(shapes: list[Shape]) -> list[Shape]:
    """The shapes, with those that form a stack of plain things cut anew into its layers."""
    left = sorted((each for each in shapes if each.rim is None), key=lambda each: -each.top_m)
    done = [each for each in shapes if each.rim is not None]
    while left:
        pile = [left.pop(0)]
        for upper in pile:
            below = [each for each in left if _is_under(each, upper)]
            pile += below
            left = [each for each in left if each not in below]
        done += _layers(reduce(Shape.joined, pile), has_step=len(pile) > 1) or pile
    return done


def _is_under(lower: Shape, upper: Shape) -> bool:
    if lower.outline.distance(upper.outline) > _FRAGMENT_REACH_M:
        return False
    shared = lower.outline.intersection(upper.outline.buffer(_FRAGMENT_REACH_M)).area
    return bool(shared > 0.8 * lower.outline.area) or lower.outline.contains(upper.outline.centroid)


def _layers(pile: Shape, *, has_step: bool) -> list[Shape]:
    """From the top down, or nothing unless plain colours lie one above the other."""
    surface = pile.surface
    heights = surface.height_m.ravel()[pile.pixels]
    if heights.max() < 2 * _MIN_LAYER_M:
        return []
    patches = _one_above_another(_plain_patches(pile), heights)
    if len(patches) < 2 or np.any(patches, axis=0).mean() < _MIN_PLAIN_SHARE:
        return []
    patches.sort(key=lambda patch: -np.median(heights[patch]))
    top = Shape(surface, pile.pixels[patches[0]])
    # A lid or a print of another colour has no side of its own.
    has_side = (heights[patches[0]] < top.top_m - _MIN_SIDE_M).sum() >= _MIN_PIXELS / 3
    tops_m = [top.top_m, *(_span_m(heights[patch])[1] for patch in patches[1:]), 0.0]
    if not (has_side or has_step) or min(-np.diff(tops_m)) < _MIN_LAYER_M:
        return []
    # Along an edge a pixel's colour is mixed, so it goes by its height.
    by_height = (heights[:, None] < np.array(tops_m[1:-1]) + _OVERLAP_M / 2).sum(axis=1)
    numbers = np.where(np.any(patches, axis=0), np.argmax(patches, axis=0), by_height)
    layers = [Shape(surface, pile.pixels[numbers == 0])]
    for number in range(1, len(patches)):
        part, cover = Shape(surface, pile.pixels[numbers == number]), layers[-1].outline
        own_m = surface.points_m.reshape(-1, 3)[pile.pixels[patches[number]], :2].astype(np.float64)
        if part.plateau.any() and part.outline.contains(cover):
            own_m = corners_of(part.outline)  # Its ledge shows, which is surer than its sides.
        outline = _outline_under(own_m, cover)
        layers.append(Shape(surface, part.pixels, outline, tops_m[number]))
    return layers


def _span_m(heights_m: Floats) -> tuple[float, float]:
    low_m, high_m = np.percentile(heights_m, (8, 96))
    return float(low_m), float(high_m)


def _one_above_another(patches: list[Flags], heights_m: Floats) -> list[Flags]:
    """A patch that shares its heights with a larger one is an edge, a shadow or print."""
    kept: list[tuple[Flags, float, float]] = []
    for patch in sorted(patches, key=lambda each: -each.sum()):
        low_m, high_m = _span_m(heights_m[patch])
        if all(
            min(high_m - low, high - low_m) < _OVERLAP_M and abs(high - high_m) > _MIN_LAYER_M
            for _, low, high in kept
        ):
            kept.append((patch, low_m, high_m))
    return [patch for patch, _, _ in kept]


def _colors(rgb: Picture) -> FloatArray:
    logs = regions.log_colors(rgb)
    return np.column_stack([regions.tints(logs), _BRIGHTNESS_WEIGHT * logs.mean(axis=1)])


def _background(pile: Shape) -> FloatArray:
    """The usual colour just outside it, which noisy depth lends to its foot."""
    rgb = pile.surface.rgb.reshape(-1, 3)
    steps = _RING_PX * np.array([1, -1, pile.surface.width_px, -pile.surface.width_px])
    ring = np.setdiff1d((pile.pixels[::3, None] + steps).clip(0, len(rgb) - 1), pile.pixels)
    return np.asarray(np.median(_colors(rgb[ring if len(ring) else pile.pixels]), axis=0))


def _plain_patches(pile: Shape) -> list[Flags]:
    colors = _colors(pile.surface.rgb.reshape(-1, 3)[pile.pixels])
    left = np.ones(len(colors), dtype=bool)
    patches: list[Flags] = []
    centers: list[FloatArray] = []
    while left.sum() >= _MIN_PIXELS and len(patches) < _MAX_COLORS:
        sample = colors[left][:: 1 + int(left.sum()) // 60]
        votes = (np.abs(sample[:, None] - sample).max(axis=2) < _SAME_COLOR / 2).sum(axis=1)
        center = sample[votes.argmax()]
        patch = left & (np.abs(colors - center).max(axis=1) < _SAME_COLOR)
        if patch.sum() < _MIN_PIXELS:
            break
        left = left & ~patch
        if patch.mean() < _MIN_SHARE_LIKE_TABLE and (
            np.abs(center - _background(pile)).max() < 1.5 * _SAME_COLOR
        ):
            continue
        kin = [i for i, each in enumerate(centers) if _is_shade_of(center, each)]
        if kin:
            patches[kin[0]] = patches[kin[0]] | patch
        else:
            patches.append(patch)
            centers.append(center)
    return patches


def _is_shade_of(color: FloatArray, other: FloatArray) -> bool:
    """A vivid colour keeps the direction of its tint in shade, though not the strength."""
    one, two = color[:-1], other[:-1]
    lengths = np.linalg.norm(one), np.linalg.norm(two)
    return bool(min(lengths) > _SAME_COLOR and one @ two > 0.92 * lengths[0] * lengths[1])


def _outline_under(points_m: FloatArray, cover: Polygon) -> Polygon:
    """The outline of a thing of which a cover leaves only a side and some edges in view."""
    own = shapely.multipoints(points_m).convex_hull
    radii_m = np.linalg.norm(points_m - cover.centroid.coords[0], axis=1)
    inner_m, outer_m = np.percentile(radii_m, (25, 95))
    is_arc = len(points_m) >= _MIN_PIXELS and own.length > 3 * outer_m
    if is_arc and outer_m - inner_m < _ROUND_WITHIN * outer_m:
        return cover.centroid.buffer(outer_m, 8)
    if own.area < 0.9 * cover.area and cover.buffer(_CORNER_REACH_M).contains(own):
        return cover
    outline = own if own.contains(cover.centroid) and own.area > cover.area else own.union(cover)
    outline = outline.convex_hull
    # Two corners in view make it a box, and tell where the hidden ones are.
    corners = box_corners(*bounding_box(corners_of(outline)))
    is_seen = shapely.distance(own, shapely.points(corners)) < _CORNER_REACH_M
    return Polygon(corners) if is_seen.sum() >= 2 else outline
