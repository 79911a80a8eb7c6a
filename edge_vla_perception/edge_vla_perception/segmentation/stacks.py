"""Splits a stack into its layers by their colours, where depth shows little or no step.

A patch is a set of pixels of one colour, given as one flag for each pixel of the stack.
"""

from functools import reduce

import numpy as np
import shapely
from scipy import ndimage
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Picture
from edge_vla_perception.imaging import colors
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.imaging.polygons import bounding_box, box_corners, corners_of
from edge_vla_perception.measurement.raised_region import RaisedRegion

_COLOR_TOLERANCE = 0.3  # The largest difference in `_color_features` within one patch.
_BRIGHTNESS_WEIGHT = 0.2  # Brightness counts less than chroma, since shading changes it more.
_MAX_PATCHES = 6
_MIN_PATCH_PIXELS = 18
_MIN_TABLE_COLORED_FRACTION = 0.1  # A smaller patch in the table's colour is depth noise.
_MIN_UNIFORM_FRACTION = 0.85  # If the patches cover less, the region is one printed object.
_MIN_PRINT_CONTRAST = 0.3  # A printed mark differs by this much in some channel of log colour.
_MIN_PRINT_FRACTION = 0.01  # A top is printed if marks cover this fraction of its pixels.
_MIN_LAYER_HEIGHT_M = 0.015
_MIN_SIDE_HEIGHT_M = 0.008
_MAX_HEIGHT_OVERLAP_M = 0.005  # How far the heights of two adjacent layers' points may overlap.
_FRAGMENT_MARGIN_M = 0.012  # How far a piece of a lower layer may stick out from under the top.
_CORNER_TOLERANCE_M = 0.004
_MAX_RADIUS_SPREAD = 0.12  # A round layer's points vary in radius by less than this fraction.


def split_stacks(regions: list[RaisedRegion]) -> list[RaisedRegion]:
    """Replace the regions that form a stack of uniformly coloured objects with its layers."""
    result = [region for region in regions if region.rim is not None]
    solids = sorted((each for each in regions if each.rim is None), key=lambda each: -each.top_m)
    while solids:
        stack = [solids.pop(0)]
        for upper in stack:  # The list grows during the loop, so lower layers are searched too.
            stack += [lower for lower in solids if _is_under(lower, upper)]
            solids = [region for region in solids if region not in stack]
        result += _layers(reduce(RaisedRegion.merged, stack), has_step=len(stack) > 1) or stack
    return result


def _is_under(lower: RaisedRegion, upper: RaisedRegion) -> bool:
    if lower.outline.distance(upper.outline) > _FRAGMENT_MARGIN_M:
        return False
    shared = lower.outline.intersection(upper.outline.buffer(_FRAGMENT_MARGIN_M)).area
    return bool(shared > 0.8 * lower.outline.area) or lower.outline.contains(upper.outline.centroid)


def _layers(stack: RaisedRegion, *, has_step: bool) -> list[RaisedRegion]:
    """The layers from the top down, or an empty list unless uniform colours lie above each other.

    ``has_step`` is true if depth alone already showed more than one part.
    """
    heights = stack.height_map.height_m.ravel()[stack.pixels]
    if heights.max() < 2 * _MIN_LAYER_HEIGHT_M:
        return []
    patches = _at_distinct_heights(_uniform_patches(stack), heights)
    if len(patches) < 2 or np.any(patches, axis=0).mean() < _MIN_UNIFORM_FRACTION:
        return []
    patches.sort(key=lambda patch: -np.median(heights[patch]))
    # With no depth step, treat a printed top as one package, since packaging has colour bands too.
    if not has_step and _has_printed_top(stack):
        return []
    top_m = stack.subset(patches[0]).top_m
    # Require the top layer to have a side of its own, to exclude a coloured lid or label.
    has_side = (heights[patches[0]] < top_m - _MIN_SIDE_HEIGHT_M).sum() >= _MIN_PATCH_PIXELS / 3
    tops_m = [top_m, *(_height_range_m(heights[patch])[1] for patch in patches[1:]), 0.0]
    if not (has_side or has_step) or min(-np.diff(tops_m)) < _MIN_LAYER_HEIGHT_M:
        return []
    # Pixels on edges have mixed colours and are in no patch, so they are assigned by height.
    by_height = (heights[:, None] < np.array(tops_m[1:-1]) + _MAX_HEIGHT_OVERLAP_M / 2).sum(axis=1)
    layer_of_pixel = np.where(np.any(patches, axis=0), np.argmax(patches, axis=0), by_height)
    layers = [stack.subset(layer_of_pixel == 0)]
    for index in range(1, len(patches)):
        layer, upper_outline = stack.subset(layer_of_pixel == index), layers[-1].outline
        visible_xy_m = stack.all_points_m[patches[index], :2]
        if layer.on_flat_top.any() and layer.outline.contains(upper_outline):
            visible_xy_m = corners_of(
                layer.outline
            )  # A visible ledge is more accurate than the sides.
        outline = _infer_outline(visible_xy_m, upper_outline)
        layers.append(RaisedRegion(stack.height_map, layer.pixels, outline, tops_m[index]))
    return layers


def _has_printed_top(stack: RaisedRegion) -> bool:
    """Whether the top's main colour encloses marks, such as lettering. Shadows are not enclosed."""
    top = stack.subset(stack.all_points_m[:, 2] > stack.top_m - _MIN_SIDE_HEIGHT_M).mask
    log_colors = colors.to_log(stack.height_map.rgb[top.window])
    main_color = colors.dominant(log_colors[top.inside], _MIN_PRINT_CONTRAST / 2)
    blank = top.inside & (colors.max_abs(log_colors - main_color) < _MIN_PRINT_CONTRAST)
    marks = ndimage.binary_fill_holes(blank) & top.inside & ~blank
    return bool(marks.sum() > max(_MIN_PATCH_PIXELS, _MIN_PRINT_FRACTION * top.inside.sum()))


def _height_range_m(heights_m: FloatImage) -> tuple[float, float]:
    low_m, high_m = np.percentile(heights_m, (8, 96))
    return float(low_m), float(high_m)


def _at_distinct_heights(patches: list[BoolImage], heights_m: FloatImage) -> list[BoolImage]:
    """Drop each patch at the same heights as a larger one, such as a shadow or printed text."""
    kept: list[tuple[BoolImage, float, float]] = []
    for patch in sorted(patches, key=lambda each: -each.sum()):
        low_m, high_m = _height_range_m(heights_m[patch])
        if all(
            min(high_m - low, high - low_m) < _MAX_HEIGHT_OVERLAP_M
            and abs(high - high_m) > _MIN_LAYER_HEIGHT_M
            for _, low, high in kept
        ):
            kept.append((patch, low_m, high_m))
    return [patch for patch, _, _ in kept]


def _color_features(rgb: Picture) -> FloatArray:
    """Two chroma values and a weighted brightness for each of some colours (n, 3)."""
    log_colors = colors.to_log(rgb)
    return np.column_stack(
        [colors.chroma(log_colors), _BRIGHTNESS_WEIGHT * log_colors.mean(axis=1)]
    )


def _background_color(stack: RaisedRegion) -> FloatArray:
    """The median colour three pixels outside a stack. Noisy depth adds such pixels to its base."""
    rgb, width = stack.height_map.rgb.reshape(-1, 3), stack.height_map.width_px
    around = stack.pixels[::3, None] + 3 * np.array([1, -1, width, -width])
    ring = np.setdiff1d(around.clip(0, len(rgb) - 1), stack.pixels)
    return np.asarray(np.median(_color_features(rgb[ring if len(ring) else stack.pixels]), axis=0))


def _uniform_patches(stack: RaisedRegion) -> list[BoolImage]:
    """Group a stack's pixels by colour, most common colour first."""
    features = _color_features(stack.height_map.rgb.reshape(-1, 3)[stack.pixels])
    remaining = np.ones(len(features), dtype=bool)
    patches: list[tuple[FloatArray, BoolImage]] = []
    while remaining.sum() >= _MIN_PATCH_PIXELS and len(patches) < _MAX_PATCHES:
        color = colors.dominant(features[remaining], _COLOR_TOLERANCE / 2)
        patch = remaining & (colors.max_abs(features - color) < _COLOR_TOLERANCE)
        if patch.sum() < _MIN_PATCH_PIXELS:
            break
        remaining &= ~patch
        is_small = patch.mean() < _MIN_TABLE_COLORED_FRACTION
        if is_small and np.abs(color - _background_color(stack)).max() < 1.5 * _COLOR_TOLERANCE:
            continue
        same_hue_patch = next(
            (each for other, each in patches if _has_same_hue(color, other)), None
        )
        if same_hue_patch is None:
            patches.append((color, patch))
        else:
            same_hue_patch |= patch  # Updates the array that is stored in `patches`.
    return [patch for _, patch in patches]


def _has_same_hue(color: FloatArray, other: FloatArray) -> bool:
    """Whether two saturated colours have the same chroma direction, which shade does not change."""
    one, two = color[:-1], other[:-1]
    lengths = np.linalg.norm(one), np.linalg.norm(two)
    return bool(min(lengths) > _COLOR_TOLERANCE and one @ two > 0.92 * lengths[0] * lengths[1])


def _infer_outline(visible_xy_m: FloatArray, upper_outline: Polygon) -> Polygon:
    """Infer a layer's outline from its few visible points (n, 2) and the layer that covers it."""
    visible_hull = shapely.multipoints(visible_xy_m).convex_hull
    radii_m = np.linalg.norm(visible_xy_m - upper_outline.centroid.coords[0], axis=1)
    inner_m, outer_m = np.percentile(radii_m, (25, 95))
    is_long_arc = len(visible_xy_m) >= _MIN_PATCH_PIXELS and visible_hull.length > 3 * outer_m
    if is_long_arc and outer_m - inner_m < _MAX_RADIUS_SPREAD * outer_m:
        return upper_outline.centroid.buffer(outer_m, 8)
    if visible_hull.area < 0.9 * upper_outline.area and upper_outline.buffer(
        _CORNER_TOLERANCE_M
    ).contains(visible_hull):
        return upper_outline
    surrounds_cover = (
        visible_hull.contains(upper_outline.centroid) and visible_hull.area > upper_outline.area
    )
    outline = (visible_hull if surrounds_cover else visible_hull.union(upper_outline)).convex_hull
    # If two corners of the bounding box are visible, the layer is a box with two hidden corners.
    corners = box_corners(*bounding_box(corners_of(outline)))
    is_visible = shapely.distance(visible_hull, shapely.points(corners)) < _CORNER_TOLERANCE_M
    return Polygon(corners) if is_visible.sum() >= 2 else outline
