"""Splits objects that stand side by side, where depth shows no step or crease between them."""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.measurement.raised_region import RaisedRegion

_MIN_WIDTH_M = 0.014  # No cut may leave a narrower piece.
_MIN_NOTCH_DEPTH_M = 0.004
_MAX_UNIFORM_SPREAD = 0.12  # How far the log colours of a uniform surface may vary.
_MIN_COLOR_CONTRAST = 0.3  # Log colours that differ by more are different colours.
_MIN_CHROMA_PATCH_M2 = 0.0015
_MIN_CONVEX_SOLIDITY = 0.88


def split_flat_top(region: RaisedRegion) -> list[RaisedRegion]:
    """Recursively split a region where its flat top's outline or colours show two objects."""
    if not region.on_flat_top.any() or region.rim is not None:
        return [region]
    height_map, mask = region.height_map, region.subset(region.on_flat_top).mask
    top, window = mask.inside, mask.window
    log_colors = colors.to_log(height_map.rgb[window])
    min_width_px = _MIN_WIDTH_M / height_map.pixel_m
    first_side = None
    if not height_map.blurs_edges:
        below_top = height_map.height_m[window] < region.top_m - height_map.min_raised_m
        notch_px = (_MIN_NOTCH_DEPTH_M + 2 * height_map.noise_m) / height_map.pixel_m
        first_side = _cut_at_notch(
            top, _notch_tips(top, below_top, notch_px), log_colors, min_width_px
        )
    if first_side is None:
        first_side = _cut_by_color(top, log_colors, min_width_px)
    if first_side is None:
        return [region]
    # Every pixel, those on the sides too, joins the piece of the top that is nearest in x and y.
    to_first, to_second = (
        cKDTree(height_map.points_m[window][piece][:, :2]).query(region.all_points_m[:, :2])[0]
        for piece in (top & first_side, top & ~first_side)
    )
    in_first = to_first <= to_second
    return split_flat_top(region.subset(in_first)) + split_flat_top(region.subset(~in_first))


def _notch_tips(top: BoolImage, below_top: BoolImage, min_depth_px: float) -> FloatImage:
    """The x and y of the deepest pixel of each concavity in a top's outline, deepest first."""
    hull = masks.filled_hull(top)
    inset = masks.distance_to_edge(hull, 5)
    notches = []
    for gap in masks.components(hull & below_top & ~top, 6):
        depths = inset[gap.window] * gap.inside
        is_hole = inset[gap.window][gap.inside].min() > min_depth_px  # Far from the outline.
        if depths.max() > min_depth_px + 1 and not is_hole:
            row, column = np.unravel_index(depths.argmax(), depths.shape)
            notches.append((float(depths.max()), column + gap.origin[0], row + gap.origin[1]))
    return np.array(sorted(notches, reverse=True)).reshape(-1, 3)[:, 1:]


def _cut_at_notch(
    top: BoolImage, tips: FloatImage, log_colors: FloatImage, min_width_px: float
) -> BoolImage | None:
    """One side of the straight cut through the deepest notch that leaves the most convex pieces."""
    if not len(tips):
        return None
    rows, columns = np.indices(top.shape)
    best_score, best = 0.0, None
    for angle in np.linspace(0, np.pi, 36, endpoint=False):
        normal = np.array([np.cos(angle), np.sin(angle)])
        offsets = (columns - tips[0, 0]) * normal[0] + (rows - tips[0, 1]) * normal[1]
        strips = [top & (np.abs(offsets) < 3) & (sign * offsets > 1) for sign in (1, -1)]
        pieces = [top & (offsets > 0), top & (offsets <= 0)]
        if not all(strip.any() for strip in strips) or min(map(np.sum, pieces)) < min_width_px**2:
            continue
        one, other = (np.median(log_colors[strip], axis=0) for strip in strips)
        contrast = float(np.abs(one - other).max())
        meets_other_notch = bool((np.abs((tips[1:] - tips[0]) @ normal) < 3).any())
        # Do not cut at a single notch with no colour change, since that is one bent object.
        if not meets_other_notch and contrast < _MIN_COLOR_CONTRAST / 2:
            continue
        solidities = [masks.solidity(piece) for piece in pieces]
        score = sum(solidities) + 0.05 * meets_other_notch + 0.1 * min(contrast, 0.5)
        are_wide = min(map(masks.thickness_px, pieces)) >= min_width_px
        if score > best_score and max(solidities) > _MIN_CONVEX_SOLIDITY and are_wide:
            best_score, best = score, offsets > 0
    return best


def _cut_by_color(top: BoolImage, log_colors: FloatImage, min_width_px: float) -> BoolImage | None:
    """One side of a cut between colours, if convex patches of uniform colour fill the top."""
    remaining = masks.erode_cropped(top)
    total = remaining.sum()
    patches: list[BoolImage] = []
    while remaining.sum() > min_width_px**2 / 2 and len(patches) < 6:
        color = colors.dominant(log_colors[remaining], _MAX_UNIFORM_SPREAD)
        patch = remaining & (colors.max_abs(log_colors - color) < _MAX_UNIFORM_SPREAD)
        if masks.thickness_px(patch) < min_width_px or masks.solidity(patch) < _MIN_CONVEX_SOLIDITY:
            break
        patches.append(patch)
        remaining = remaining & ~masks.dilate(patch, 2)
    if len(patches) < 2 or remaining.sum() > 0.03 * total:
        return None
    # Do not cut at a shadow, which changes brightness moderately and leaves chroma unchanged.
    gap = np.median(log_colors[patches[0]], axis=0) - np.median(log_colors[patches[1]], axis=0)
    if np.abs(colors.chroma(gap)).max() <= _MIN_COLOR_CONTRAST and np.abs(gap).min() < 1:
        return None
    to_first, to_rest = (
        cv2.distanceTransform((~patch).astype(np.uint8), cv2.DIST_L2, 3)
        for patch in (patches[0], np.any(patches[1:], axis=0))
    )
    return np.asarray(to_first < to_rest)


def split_by_chroma(region: RaisedRegion) -> list[RaisedRegion]:
    """Split off one-colour patches that are separate objects. Only stereo depth needs this."""
    height_map = region.height_map
    if not height_map.blurs_edges:
        return [region]
    mask = region.mask
    chroma = colors.chroma(colors.to_log(height_map.rgb[mask.window]))
    remaining, min_pixels = mask.inside, _MIN_CHROMA_PATCH_M2 / height_map.pixel_m**2
    for _ in range(4):
        if remaining.sum() < min_pixels:
            break
        color = colors.dominant(chroma[remaining], _MIN_COLOR_CONTRAST, samples=80)
        same_chroma = remaining & (colors.max_abs(chroma - color) < 1.5 * _MIN_COLOR_CONTRAST)
        remaining = remaining & ~same_chroma
        for patch in masks.components(masks.erode_cropped(same_chroma), min_pixels):
            inside = masks.dilate(patch.in_image(*same_chroma.shape[::-1]), 4)[mask.inside]
            if masks.solidity(patch.inside) < 0.75 or (~inside).sum() < min_pixels:
                continue
            part, rest = region.subset(inside), region.subset(~inside)
            # Do not split off a label or lid: it overlaps the rest, or ends far above the table.
            gaps_m = cKDTree(rest.points_m[::3, :2]).query(part.points_m[::5, :2])[0]
            overlap_fraction = (gaps_m < 3 * height_map.pixel_m).mean()
            if overlap_fraction < 0.3 and part.points_m[:, 2].min() < 0.5 * part.top_m:
                return [part, *split_by_chroma(rest)]
    return [region]
