"""Putting a container together from the pieces in which depth shows it."""

from functools import reduce
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from edge_vla_perception.segmentation import regions, seams
from edge_vla_perception.segmentation.shapes import Shape

_MAX_FLOOR_M = 0.012
_MAX_WALL_M = 0.014
_NEAR_GAP_M, _FAR_GAP_M = 0.02, 0.05
_LEVEL_M = 0.006


def join_walls(shapes: list[Shape]) -> list[Shape]:
    """Join thin walls of one height and colour that close a ring. Holes in depth break them up."""
    walls = [shape for shape in shapes if _is_thin(shape)]
    shapes = _close_rings(shapes, walls, _NEAR_GAP_M)
    # Noise can take a whole stretch of a wall. Rings that are closed already take no part.
    loose = [wall for wall in walls if wall in shapes and wall.rim is None]
    return _close_rings(shapes, loose, _FAR_GAP_M)


def _close_rings(shapes: list[Shape], walls: list[Shape], max_gap_m: float) -> list[Shape]:
    if len(walls) < 2:
        return shapes
    linked = np.zeros((len(walls),) * 2, dtype=bool)
    for (row, one), (column, other) in combinations(enumerate(walls), 2):
        linked[row, column] = (
            abs(one.top_m - other.top_m) < _LEVEL_M
            and one.outline.distance(other.outline) < max_gap_m
            and one.is_colored_like(other)
        )
    count, groups = connected_components(linked, directed=False)
    for group in range(count):
        pieces = [walls[index] for index in np.flatnonzero(groups == group)]
        ring = reduce(Shape.joined, pieces)
        if ring.rim is not None:
            shapes = [ring, *(shape for shape in shapes if shape not in pieces)]
    return shapes


def _is_thin(shape: Shape) -> bool:
    surface = shape.surface
    high = surface.height_m.ravel()[shape.pixels] > shape.top_m - _LEVEL_M
    top = regions.mask_of(shape.pixels[high], surface.width_px).inside
    return shape.sphere is None and not seams.is_wide(top, _MAX_WALL_M / surface.pixel_m)


def join_halves(shapes: list[Shape]) -> list[Shape]:
    """Seen at a slant, a cup is its near wall's outside and its far wall's inside."""
    for one, other in combinations([shape for shape in shapes if not shape.is_whole], 2):
        level = abs(one.top_m - other.top_m) < 0.15 * one.top_m
        if level and one.outline.distance(other.outline) < 0.4 * one.top_m:
            cup = one.joined(other)
            if cup.rim is not None:
                return join_halves([cup, *(each for each in shapes if each not in (one, other))])
    return shapes


def fill(shapes: list[Shape]) -> list[Shape]:
    """Join floors and inner walls to their containers."""
    for container in [shape for shape in shapes if shape.rim is not None]:
        if container not in shapes:
            continue
        around = container.outline.buffer(0.004 + 5 * container.surface.noise_m)
        parts = [
            shape
            for shape in shapes
            if shape is not container
            and shape.outline.intersection(around).area > 0.7 * shape.outline.area
            and (_is_floor(shape, container) or _is_wall(shape, container))
        ]
        shapes = [shape for shape in shapes if shape is not container and shape not in parts]
        for part in parts:
            container = container.joined(part)
        shapes.append(container)
    return shapes


def _is_wall(shape: Shape, container: Shape) -> bool:
    spans = shape.outline.area > 0.5 * container.outline.area
    at_rim = spans and abs(shape.top_m - container.top_m) < 0.1 * container.top_m
    return at_rim or (not shape.is_whole and shape.is_colored_like(container))


def _is_floor(shape: Shape, container: Shape) -> bool:
    wide = shape.outline.area > 0.3 * container.outline.area
    low = shape.top_m < min(_MAX_FLOOR_M, 0.6 * container.top_m)
    return (low and (wide or shape.is_colored_like(container))) or (
        wide and shape.is_colored_like(container)
    )
