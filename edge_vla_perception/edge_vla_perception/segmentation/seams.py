"""Parting things that stand side by side with no step between them."""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from edge_vla_perception.segmentation import regions
from edge_vla_perception.segmentation.regions import Flags, Floats
from edge_vla_perception.segmentation.shapes import Shape

_MIN_WIDTH_M = 0.014
_MIN_NOTCH_M = 0.004
_PLAIN = 0.12  # How far, in `regions.log_colors`, a plain surface's colours may spread.
_DISTINCT = 0.3
_MIN_NEIGHBOUR_M2 = 0.0015


def split_top(shape: Shape) -> list[Shape]:
    """Cut a level top where its outline or its colours show two things."""
    if not shape.plateau.any() or shape.rim is not None:
        return [shape]
    surface = shape.surface
    mask = regions.mask_of(shape.pixels[shape.plateau], surface.width_px)
    top, window = mask.inside, regions.window(mask)
    logs = regions.log_colors(surface.rgb[window])
    lower = surface.height_m[window] < shape.top_m - surface.raised_m
    min_width_px = _MIN_WIDTH_M / surface.pixel_m
    notch_px = (_MIN_NOTCH_M + 2 * surface.noise_m) / surface.pixel_m
    first = None if surface.smeared else _cut_at_notch(top, lower, logs, notch_px, min_width_px)
    if first is None:
        first = _cut_by_color(top, logs, min_width_px)
    if first is None:
        return [shape]
    # Each pixel, of the sides too, goes with the piece that is nearest from above.
    points = surface.points_m.reshape(-1, 3)[shape.pixels, :2]
    distances = [
        cKDTree(surface.points_m[window][piece][:, :2]).query(points)[0]
        for piece in (top & first, top & ~first)
    ]
    nearer = distances[0] <= distances[1]
    halves = (Shape(surface, shape.pixels[side]) for side in (nearer, ~nearer))
    return [piece for half in halves for piece in split_top(half)]


def is_wide(piece: Flags, min_width_px: float) -> bool:
    clearance = cv2.distanceTransform(np.pad(piece, 1).astype(np.uint8), cv2.DIST_L2, 3)
    return bool(2 * clearance.max() >= min_width_px)


def _cut_at_notch(
    top: Flags, lower: Flags, logs: Floats, min_notch_px: float, min_width_px: float
) -> Flags | None:
    hull = regions.polygon_mask(regions.convex_hull(np.argwhere(top)[:, ::-1]), top.shape).inside
    inset = cv2.distanceTransform(np.pad(hull, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    notches = []
    for gap in regions.components(hull & lower & ~top, 6):
        depths = inset[regions.window(gap)] * gap.inside
        if depths.max() > min_notch_px + 1:
            row, column = np.unravel_index(depths.argmax(), depths.shape)
            notches.append((float(depths.max()), column + gap.origin[0], row + gap.origin[1]))
    if not notches:
        return None
    tips = np.array(sorted(notches, reverse=True))[:, 1:]
    rows, columns = np.indices(top.shape)
    best_score, best = 0.0, None
    for angle in np.linspace(0, np.pi, 36, endpoint=False):
        normal = np.array([np.cos(angle), np.sin(angle)])
        offsets = (columns - tips[0, 0]) * normal[0] + (rows - tips[0, 1]) * normal[1]
        cut = top & (np.abs(offsets) < 3)
        flanks = [cut & (sign * offsets > 1) for sign in (1, -1)]
        pieces = [top & (offsets > 0), top & (offsets <= 0)]
        if not all(flank.any() for flank in flanks) or min(map(np.sum, pieces)) < min_width_px**2:
            continue
        contrast = np.abs(np.median(logs[flanks[0]], axis=0) - np.median(logs[flanks[1]], axis=0))
        waisted = bool((np.abs((tips[1:] - tips[0]) @ normal) < 3).any())
        # One notch in one colour is just a bent thing.
        if not waisted and contrast.max() < _DISTINCT / 2:
            continue
        solidities = [regions.solidity(piece) for piece in pieces]
        score = sum(solidities) + 0.05 * waisted + 0.1 * min(float(contrast.max()), 0.5)
        wide = all(is_wide(piece, min_width_px) for piece in pieces)
        if score > best_score and max(solidities) > 0.88 and wide:
            best_score, best = score, offsets > 0
    return best


def _cut_by_color(top: Flags, logs: Floats, min_width_px: float) -> Flags | None:
    """Plain, convex patches that make up the whole top are things; print is not."""
    left = regions.shrink(np.pad(top, 1))[1:-1, 1:-1]
    total = left.sum()
    patches: list[Flags] = []
    while left.sum() > min_width_px**2 / 2 and len(patches) < 6:
        colors = logs[left][:: 1 + int(left.sum()) // 60]
        votes = (regions.strongest(colors[:, None] - colors) < _PLAIN).sum(axis=1)
        patch = left & (regions.strongest(logs - colors[votes.argmax()]) < _PLAIN)
        if not is_wide(patch, min_width_px) or regions.solidity(patch) < 0.88:
            break
        patches.append(patch)
        left = left & ~regions.grow(patch, 2)
    if len(patches) < 2 or left.sum() > 0.03 * total:
        return None
    # A shadow across a top changes its brightness, not its tint.
    first, second = (np.median(logs[patch], axis=0) for patch in patches[:2])
    tinted = np.abs(regions.tints(first - second)).max() > _DISTINCT
    if not tinted and np.abs(first - second).min() < 1:
        return None
    to_first, to_rest = (
        cv2.distanceTransform((~patch).astype(np.uint8), cv2.DIST_L2, 3)
        for patch in (patches[0], np.any(patches[1:], axis=0))
    )
    return np.asarray(to_first < to_rest)


def split_neighbours(shape: Shape) -> list[Shape]:
    """Where smeared depth shows no crease, cut off a patch of one tint that stands by itself."""
    surface = shape.surface
    if not surface.smeared:
        return [shape]
    mask = regions.mask_of(shape.pixels, surface.width_px)
    tints = regions.tints(regions.log_colors(surface.rgb[regions.window(mask)]))
    left, min_pixels = mask.inside, _MIN_NEIGHBOUR_M2 / surface.pixel_m**2
    for _ in range(4):
        if left.sum() < min_pixels:
            break
        sample = tints[left][:: 1 + int(left.sum()) // 80]
        votes = (regions.strongest(sample[:, None] - sample) < _DISTINCT).sum(axis=1)
        alike = left & (regions.strongest(tints - sample[votes.argmax()]) < 1.5 * _DISTINCT)
        left = left & ~alike
        for patch in regions.components(regions.shrink(np.pad(alike, 1))[1:-1, 1:-1], min_pixels):
            if regions.solidity(patch.inside) < 0.75:
                continue
            inside = regions.grow(patch.in_image(*alike.shape[::-1]), 4)[mask.inside]
            if (~inside).sum() < min_pixels:
                continue
            part, rest = (Shape(surface, shape.pixels[side]) for side in (inside, ~inside))
            gaps_m = cKDTree(rest.points_m[::3, :2]).query(part.points_m[::5, :2])[0]
            shared = (gaps_m < 3 * surface.pixel_m).mean()
            if shared < 0.3 and part.points_m[:, 2].min() < 0.5 * part.top_m:
                return [part, *split_neighbours(rest)]
    return [shape]
