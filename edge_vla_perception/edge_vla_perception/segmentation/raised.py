"""Objects and containers: raised pixels, parted along steps and creases."""

from collections import defaultdict

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import yaw_rotation
from edge_vla_common.types.scene import NO_ENTITY, Entity, Mask
from edge_vla_perception.segmentation import containers, layers, regions, seams
from edge_vla_perception.segmentation.height_map import Surface
from edge_vla_perception.segmentation.regions import Indices
from edge_vla_perception.segmentation.shapes import Shape, bounding_box, corners_of
from edge_vla_perception.tracking import pictures

MAX_POINTS = 600
_MIN_AREA_M2 = 1.2e-4
_CREASE_REACH_M = 0.003
_CREASE_COSINE = 0.8
_TABLE_MARGIN_M = 0.04
_SIDE_REACH_M = 0.004
_SEEN_OF_A_LAYER = 0.25


def find_objects(surface: Surface) -> list[Entity]:
    """Raised things, as yet without ids, and all reaching down to the table."""
    min_pixels = _MIN_AREA_M2 / surface.pixel_m**2
    reach = surface.table.buffer(_TABLE_MARGIN_M)
    shapely.prepare(reach)
    shapes: list[Shape] = []
    for blob in regions.components(surface.raised, min_pixels):
        sample = regions.values_in(surface.points_m, blob)[::7]
        if shapely.contains_xy(reach, sample[:, 0], sample[:, 1]).any():
            shapes += _join_sides(
                _join_parts(surface, blob, _label_parts(surface, blob, min_pixels / 3))
            )
    shapes = containers.fill(containers.join_walls(shapes))
    for split in (seams.split_neighbours, seams.split_top):
        shapes = [piece for shape in shapes for piece in split(shape)]
    return [
        _entity_of(shape)
        for shape in layers.split_stacks(shapes)
        if shape.given_outline is not None
        or (len(shape.pixels) >= min_pixels and _stands_on(reach, shape))
    ]


def _stands_on(table: shapely.Polygon, shape: Shape) -> bool:
    surface = shape.surface
    if shape.top_m < 1.5 * surface.raised_m or shape.outline.area < _MIN_AREA_M2 / 2:
        return False
    if surface.smeared and bounding_box(corners_of(shape.outline))[2].min() < 5 * surface.noise_m:
        return False
    x, y = shape.points_m[::5, :2].T
    return bool(
        surface.trusted.ravel()[shape.pixels].mean() > 0.25
        and shapely.contains_xy(table, x, y).mean() > 0.6
    )


def _label_parts(surface: Surface, blob: Mask, min_pixels: float) -> NDArray[np.int32]:
    """Number the blob's convex parts from 1, in its box."""
    height, width = surface.depth_m.shape
    pixels = regions.indices_of(blob, width)
    rows, columns = np.divmod(pixels, width)
    points, depths = surface.points_m.reshape(-1, 3), surface.depth_m.ravel()
    reach = max(2, round(max(_CREASE_REACH_M, 4 * surface.noise_m) / surface.pixel_m))
    min_sag_m = max(0.0012, 3 * surface.noise_m)
    creased = np.zeros(len(pixels), dtype=bool)
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        before, after = (
            np.clip(rows + step * down, 0, height - 1) * width
            + np.clip(columns + step * right, 0, width - 1)
            for step in (-reach, reach)
        )
        sags = depths[pixels] - 2 / (1 / depths[before] + 1 / depths[after]) > min_sag_m
        middle = points[pixels[sags]]
        into, out_of = middle - points[before[sags]], points[after[sags]] - middle
        lengths = np.linalg.norm(into, axis=1) * np.linalg.norm(out_of, axis=1)
        creased[sags] |= (into * out_of).sum(axis=1) < _CREASE_COSINE * lengths
    cores = np.zeros(blob.inside.shape, np.uint8)
    cores[blob.inside] = ~creased & (
        surface.trusted.ravel()[pixels] | ~surface.measured.ravel()[pixels]
    )
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cores, connectivity=4)
    labels[stats[labels, cv2.CC_STAT_AREA] < min_pixels] = 0
    if len(np.unique(labels[labels > 0])) < 2:
        return blob.inside.astype(np.int32)
    return _spread_labels(surface, blob, labels)


def _spread_labels(surface: Surface, blob: Mask, cores: NDArray[np.int32]) -> NDArray[np.int32]:
    """Give each crease pixel to the neighbour that is nearest in depth and colour."""
    labels = np.pad(cores, 1)
    flat, width = labels.ravel(), labels.shape[1]
    depths = np.pad(surface.depth_m[regions.window(blob)], 1).ravel()
    logs = regions.log_colors(np.pad(surface.rgb[regions.window(blob)], ((1, 1), (1, 1), (0, 0))))
    logs = logs.reshape(-1, 3)
    waiting = np.flatnonzero(np.pad(blob.inside & (cores == 0), 1))
    neighbours = waiting + np.array([-1, 1, -width, width])[:, None]
    costs = np.abs(depths[neighbours] - depths[waiting]) / surface.pixel_m
    costs += 20 * regions.strongest(logs[neighbours] - logs[waiting])
    for limit in (2, 4, 8, 16, 1e6):
        while len(waiting):
            offers = np.where(flat[neighbours] > 0, costs, np.inf)
            taken = offers.min(axis=0) < limit
            if not taken.any():
                break
            flat[waiting[taken]] = flat[neighbours[offers.argmin(axis=0), np.arange(len(taken))]][
                taken
            ]
            waiting, neighbours, costs = waiting[~taken], neighbours[:, ~taken], costs[:, ~taken]
    return labels[1:-1, 1:-1]


def _join_parts(surface: Surface, blob: Mask, labels: NDArray[np.int32]) -> list[Shape]:
    """Join the parts that are not things by themselves to the neighbours they belong to."""
    shapes = {
        int(label): Shape(
            surface, regions.indices_of(Mask(blob.origin, labels == label), surface.width_px)
        )
        for label in np.unique(labels[labels > 0])
    }
    borders: defaultdict[int, defaultdict[int, int]] = defaultdict(lambda: defaultdict(int))
    depths = surface.depth_m[regions.window(blob)]
    for numbers, values in ((labels, depths), (labels.T, depths.T)):
        one, other = numbers[1:], numbers[:-1]
        touch = (one != other) & (one > 0) & (other > 0)
        touch &= np.abs(values[1:] - values[:-1]) < 8 * surface.pixel_m
        for first, second in zip(one[touch].tolist(), other[touch].tolist(), strict=True):
            borders[first][second] += 1
            borders[second][first] += 1
    for label in sorted(shapes, key=lambda each: len(shapes[each].pixels)):
        near = sorted(borders[label], key=lambda each: -borders[label][each])
        owner = next((each for each in near if _belong(shapes[label], shapes[each])), None)
        if owner is None:
            continue
        shapes[owner] = shapes[owner].joined(shapes.pop(label))
        for each, length in borders.pop(label).items():
            del borders[each][label]
            if each != owner:
                borders[each][owner] += length
                borders[owner][each] += length
    return containers.join_halves(list(shapes.values()))


def _join_sides(shapes: list[Shape]) -> list[Shape]:
    """Join a side that holes or print have cut off to the level top that it lies under."""
    for side in [shape for shape in shapes if not shape.is_whole and shape.rim is None]:
        x, y = side.points_m[:, :2].T
        for index, body in enumerate(shapes):
            under = body.plateau.any() and side.top_m < body.top_m
            if under and shapely.contains_xy(body.outline.buffer(_SIDE_REACH_M), x, y).mean() > 0.8:
                if body.rim is None:
                    shapes[index] = body.joined(side)
                    shapes.remove(side)
                break
    return shapes


def _belong(part: Shape, other: Shape) -> bool:
    if part.is_whole and (other.is_whole or other.rim is not None):
        return False
    if part.rim is not None and other.is_whole:
        return False
    sliver = len(part.pixels) * part.surface.pixel_m**2 < _MIN_AREA_M2 * (
        8 if part.surface.smeared else 2
    )
    return part.is_colored_like(other) or (sliver and not part.is_whole)


def _with_floor(shape: Shape, rim: shapely.Polygon) -> Indices:
    """A container's pixels, with those of a floor too thin to count as raised."""
    surface = shape.surface
    opening = regions.indices_of(surface.mask_at(corners_of(rim), shape.top_m), surface.width_px)
    return np.concatenate(
        [shape.pixels, opening[surface.level.ravel()[opening] & (not surface.smeared)]]
    )


def _entity_of(shape: Shape) -> Entity:
    surface = shape.surface
    footprint = corners_of(shape.outline)
    center, yaw, size = bounding_box(footprint)
    pixels = shape.pixels if shape.rim is None else _with_floor(shape, shape.rim)
    mask = regions.mask_of(pixels, surface.width_px)
    points = shape.points_m
    chosen = np.random.default_rng(0).permutation(len(points))[:MAX_POINTS]
    points = points[chosen]
    if shape.rim is None:
        points = np.vstack([points[: MAX_POINTS - 1], shape.foot_m])
    return Entity(
        id=NO_ENTITY,
        is_hollow=shape.rim is not None,
        center_m=np.array([*center, surface.table_z_m + shape.top_m / 2]),
        rotation=yaw_rotation(yaw),
        size_m=np.array([*size, shape.top_m]),
        footprint_m=footprint,
        points_m=points + np.array([0, 0, surface.table_z_m]),
        pixel=regions.inner_pixel(mask),
        mask=mask,
        picture=pictures.crop(surface.rgb, mask),
        visible_fraction=1.0 if shape.given_outline is None else _SEEN_OF_A_LAYER,
    )
