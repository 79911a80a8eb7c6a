"""Finds objects and containers in a height map.

Each connected blob of raised pixels is over-segmented into convex parts along concave creases and
depth steps. Parts of one object are then merged, and touching or stacked objects are split.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import reduce

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from edge_vla_common.types.scene import Entity, Mask
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.polygons import width_of
from edge_vla_perception.measurement.entities import TABLE_MARGIN_M, is_over_table, measure_raised
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.measurement.raised_region import RaisedRegion
from edge_vla_perception.segmentation import containers, stacks, touching

_MIN_AREA_M2 = 1.2e-4  # A smaller blob is noise.
_CREASE_BASELINE_M = 0.003  # A pixel is compared with the points this far to either side.
_CREASE_COSINE = 0.8  # A concave bend of more than 37 degrees is a crease.
_SIDE_MARGIN_M = 0.004  # How far a side's points may lie outside the outline of its top.
_MAX_LEAN = 0.05  # The side of a real box leans or bulges by up to this fraction of its height.
_MAX_LIP_HEIGHT_M, _MAX_LIP_WIDTH_M = 0.008, 0.007  # The raised edge around a recessed lid.


def find_raised_entities(height_map: HeightMap) -> list[Entity]:
    """The solid and hollow entities on the table."""
    min_pixels = _MIN_AREA_M2 / height_map.pixel_m**2
    table = height_map.table_outline.buffer(TABLE_MARGIN_M)
    shapely.prepare(table)
    regions: list[RaisedRegion] = []
    for blob in masks.components(height_map.raised, min_pixels):
        sample = masks.values_in(height_map.points_m, blob)[::7]
        if shapely.contains_xy(table, sample[:, 0], sample[:, 1]).any():
            parts = _merge_parts(height_map, blob, _label_parts(height_map, blob, min_pixels / 3))
            parts = [piece for part in parts for piece in containers.split_tall_contents(part)]
            parts = _merge_sides(containers.merge_halves(parts))
            regions += _merge_into_flat_tops(parts, _lip_pieces)
    regions = containers.merge_interiors(containers.merge_walls(regions))
    for split in (touching.split_by_chroma, touching.split_flat_top):
        regions = [piece for region in regions for piece in split(region)]
    return [
        measure_raised(region)
        for region in _merge_into_flat_tops(stacks.split_stacks(regions), _leaning_sides)
        if region.inferred_outline is not None
        or (len(region.pixels) >= min_pixels and not _is_noise(region) and is_over_table(region))
    ]


def _is_noise(region: RaisedRegion) -> bool:
    """Whether a region is too low, small, thin or unreliably measured to be an object."""
    height_map = region.height_map
    return bool(
        region.top_m < 1.5 * height_map.min_raised_m
        or region.outline.area < _MIN_AREA_M2 / 2
        or (height_map.blurs_edges and width_of(region.outline) < 5 * height_map.noise_m)
        or height_map.reliable.ravel()[region.pixels].mean() <= 0.25
    )


def _label_parts(height_map: HeightMap, blob: Mask, min_pixels: float) -> NDArray[np.int32]:
    """A label image of the blob's bounding box, with its convex parts numbered from 1."""
    height, width = height_map.depth_m.shape
    pixels = masks.to_indices(blob, width)
    rows, columns = np.divmod(pixels, width)
    points, depths = height_map.points_m.reshape(-1, 3), height_map.depth_m.ravel()
    baseline = max(2, round(max(_CREASE_BASELINE_M, 4 * height_map.noise_m) / height_map.pixel_m))
    min_dip_m = max(0.0012, 3 * height_map.noise_m)
    is_crease = np.zeros(len(pixels), dtype=bool)
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        before, after = (
            np.clip(rows + step * down, 0, height - 1) * width
            + np.clip(columns + step * right, 0, width - 1)
            for step in (-baseline, baseline)
        )
        # On a plane, a pixel's depth is the harmonic mean of the depths to either side.
        concave = depths[pixels] - 2 / (1 / depths[before] + 1 / depths[after]) > min_dip_m
        middle = points[pixels[concave]]
        incoming, outgoing = middle - points[before[concave]], points[after[concave]] - middle
        lengths = np.linalg.norm(incoming, axis=1) * np.linalg.norm(outgoing, axis=1)
        is_crease[concave] |= (incoming * outgoing).sum(axis=1) < _CREASE_COSINE * lengths
    is_flying_pixel = height_map.measured.ravel()[pixels] & ~height_map.reliable.ravel()[pixels]
    cores = np.zeros(blob.inside.shape, np.uint8)
    cores[blob.inside] = ~is_crease & ~is_flying_pixel
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cores, connectivity=4)
    labels[stats[labels, cv2.CC_STAT_AREA] < min_pixels] = 0
    if len(np.unique(labels[labels > 0])) < 2:
        return blob.inside.astype(np.int32)
    return grow_labels(height_map, blob, labels)


def grow_labels(height_map: HeightMap, blob: Mask, cores: NDArray[np.int32]) -> NDArray[np.int32]:
    """Give each unlabelled pixel of a blob the label of its most similar neighbour."""
    labels, window = np.pad(cores, 1), blob.window
    flat_labels, width = labels.ravel(), labels.shape[1]
    depths = np.pad(height_map.depth_m[window], 1).ravel()
    log_colors = colors.to_log(np.pad(height_map.rgb[window], ((1, 1), (1, 1), (0, 0)))).reshape(
        -1, 3
    )
    pending = np.flatnonzero(np.pad(blob.inside & (cores == 0), 1))
    neighbours = pending + np.array([-1, 1, -width, width])[:, None]
    costs = np.abs(depths[neighbours] - depths[pending]) / height_map.pixel_m
    costs += 20 * colors.max_abs(log_colors[neighbours] - log_colors[pending])
    for max_cost in (2, 4, 8, 16, 1e6):  # Labels cross small steps in depth and colour first.
        while len(pending):
            labelled_costs = np.where(flat_labels[neighbours] > 0, costs, np.inf)
            can_label = labelled_costs.min(axis=0) < max_cost
            if not can_label.any():
                break
            best = neighbours[labelled_costs.argmin(axis=0), np.arange(len(can_label))]
            flat_labels[pending[can_label]] = flat_labels[best[can_label]]
            pending, neighbours, costs = (
                pending[~can_label],
                neighbours[:, ~can_label],
                costs[:, ~can_label],
            )
    return labels[1:-1, 1:-1]


def _merge_parts(
    height_map: HeightMap, blob: Mask, labels: NDArray[np.int32]
) -> list[RaisedRegion]:
    """Merge each part, smallest first, into the matching neighbour with the longest border."""
    parts = {
        int(label): RaisedRegion(
            height_map, masks.to_indices(Mask(blob.origin, labels == label), height_map.width_px)
        )
        for label in np.unique(labels[labels > 0])
    }
    border_lengths: defaultdict[int, Counter[int]] = defaultdict(Counter)
    depths = height_map.depth_m[blob.window]
    for label_image, values in ((labels, depths), (labels.T, depths.T)):
        one, other = label_image[1:], label_image[:-1]
        is_border = (one != other) & (one > 0) & (other > 0)
        is_border &= np.abs(values[1:] - values[:-1]) < 8 * height_map.pixel_m
        for first, second in zip(one[is_border].tolist(), other[is_border].tolist(), strict=True):
            border_lengths[first][second] += 1
            border_lengths[second][first] += 1
    for label in sorted(parts, key=lambda each: len(parts[each].pixels)):
        neighbours = (each for each, _ in border_lengths[label].most_common())
        owner = next((each for each in neighbours if _belongs_to(parts[label], parts[each])), None)
        if owner is None:
            continue
        parts[owner] = parts[owner].merged(parts.pop(label))
        for neighbour, length in border_lengths.pop(label).items():
            del border_lengths[neighbour][label]
            if neighbour != owner:
                border_lengths[neighbour][owner] += length
                border_lengths[owner][neighbour] += length
    return list(parts.values())


def _belongs_to(part: RaisedRegion, neighbour: RaisedRegion) -> bool:
    """Whether two adjacent parts belong to one object. Two complete parts never do."""
    if part.is_complete and (neighbour.is_complete or neighbour.rim is not None):
        return False
    if part.rim is not None and neighbour.is_complete:
        return False
    area_m2 = len(part.pixels) * part.height_map.pixel_m**2
    is_sliver = area_m2 < _MIN_AREA_M2 * (8 if part.height_map.blurs_edges else 2)
    return part.has_color_of(neighbour) or (is_sliver and not part.is_complete)


def _merge_sides(regions: list[RaisedRegion]) -> list[RaisedRegion]:
    """Merge each flat top with its sides, where depth holes or printed patterns separated them."""
    for side in [region for region in regions if region.rim is None]:
        x, y = side.points_m[:, :2].T
        # One row of pixels along two sides is level, and so can pass for a complete top. Unlike
        # the ledge of a wider object below, it does not stick out.
        margin_m = side.height_map.pixel_m / 2 if side.is_complete else _SIDE_MARGIN_M
        for index, body in enumerate(regions):
            if not body.on_flat_top.any() or side.top_m >= body.top_m:
                continue
            if shapely.contains_xy(body.outline.buffer(margin_m), x, y).mean() > 0.8:
                if body.rim is None:
                    regions[index] = body.merged(side)
                    regions.remove(side)
                break
    return regions


def _lip_pieces(lid: RaisedRegion, others: list[RaisedRegion]) -> list[RaisedRegion]:
    """The pieces of the lip and the side around a recessed lid, such as a can's."""
    pieces = [
        other
        for other in others
        if 0 < other.top_m - lid.top_m < _MAX_LIP_HEIGHT_M
        and _is_along_edge(other, lid, _MAX_LIP_WIDTH_M)
    ]
    # Require the pieces to curve around the lid, to exclude a bin's wall beside a box.
    enclosed = shapely.GeometryCollection([piece.outline for piece in pieces]).convex_hull
    return pieces if enclosed.area > 0.25 * lid.outline.area else []


def _leaning_sides(body: RaisedRegion, others: list[RaisedRegion]) -> list[RaisedRegion]:
    """The sides of a tall object that stick out too far for `_merge_sides`."""
    margin_m = _MAX_LEAN * body.top_m
    if margin_m <= _SIDE_MARGIN_M:
        return []
    lower = [other for other in others if not other.is_complete and other.top_m < body.top_m]
    return [side for side in lower if _is_along_edge(side, body, margin_m)]


def _is_along_edge(part: RaisedRegion, body: RaisedRegion, margin_m: float) -> bool:
    if part.outline.distance(body.outline) > margin_m:
        return False
    edge = body.outline.exterior.buffer(margin_m)
    return bool(shapely.contains_xy(edge, *part.points_m[:, :2].T).mean() > 0.9)


def _merge_into_flat_tops(
    regions: list[RaisedRegion],
    find_parts: Callable[[RaisedRegion, list[RaisedRegion]], list[RaisedRegion]],
) -> list[RaisedRegion]:
    """Merge each flat-topped solid, largest first, with the parts that are found for it."""
    solids = [each for each in regions if each.rim is None and each.inferred_outline is None]
    for body in sorted(solids, key=lambda each: -len(each.pixels)):
        if body in solids and body.on_flat_top.any():
            parts = find_parts(body, [each for each in solids if each is not body])
            if parts:
                solids = [each for each in solids if each not in (body, *parts)]
                merged = reduce(RaisedRegion.merged, parts, body)
                regions = [merged if x is body else x for x in regions if x not in parts]
    return regions
