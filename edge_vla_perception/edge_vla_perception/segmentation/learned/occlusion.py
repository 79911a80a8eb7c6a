"""Whether two pieces of a segmentation may be one surface that runs on under a nearer thing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.imaging import masks
from edge_vla_perception.measurement.steps import MIN_STEP_M
from edge_vla_perception.segmentation.learned.piece import Piece

_MAX_HIDDEN_M = 0.08  # How much of a thing another may hide, between two of its pieces.
_FACING_BAND_M = 0.012  # The lines between two facing edges differ in length by up to this.
_MIN_COVERED_FRACTION, _MIN_LINES = 0.3, 10
_MIN_PLANE_M2 = 3e-3  # Smaller level tops are often those of equal blocks.


class Crossing(NamedTuple):
    """Where a nearer thing covers the gap between two pieces.

    Attributes:
        cover_px: Rows and columns on the cover.
        gap_m: The gap's width.
        step_m: How much the pieces' heights differ across it.
    """

    cover_px: tuple[NDArray[np.intp], NDArray[np.intp]]
    gap_m: float
    step_m: float


def find_crossing(large: Piece, small: Piece) -> Crossing | None:
    """The covered gap between the edges at which two pieces face each other, if it is covered."""
    evidence, distances = large.evidence, cdist(large.outline_px, small.outline_px)
    gaps_m = distances.min(axis=0) * evidence.pixel_m
    if gaps_m.min() > _MAX_HIDDEN_M:
        return None
    is_facing = gaps_m < gaps_m.min() + _FACING_BAND_M
    starts = large.outline_px[distances.argmin(axis=0)][is_facing]
    stops = small.outline_px[is_facing]
    # Each line runs from just inside one piece to just inside the other.
    steps = (stops - starts) / np.maximum(np.linalg.norm(stops - starts, axis=1, keepdims=True), 1)
    lines = np.linspace(starts - 3 * steps, stops + 3 * steps, 9).round().astype(np.intp)
    rows, columns = np.moveaxis(lines.clip(0, np.array(evidence.size[::-1]) - 1), 2, 0)
    heights_m, depths_m = evidence.height_m[rows, columns], evidence.depth_m[rows, columns]
    is_own = (large.inside | small.inside)[rows, columns]
    min_step_m = max(MIN_STEP_M, 3 * evidence.height_map.noise_m)
    is_nearer = depths_m < np.linspace(depths_m[0], depths_m[-1], 9) - min_step_m
    is_covered = is_own[0] & is_own[-1] & ((is_nearer & ~is_own)[3:6].sum(axis=0) >= 2)
    if is_covered.sum() < max(_MIN_LINES, _MIN_COVERED_FRACTION * len(is_covered)):
        return None
    step_m = np.median(np.abs(heights_m[0] - heights_m[-1])[is_covered])
    cover_px = rows[3:6, is_covered], columns[3:6, is_covered]
    return Crossing(cover_px, float(gaps_m.min()), float(step_m))


def is_one_face(large: Piece, small: Piece) -> bool:
    """Whether two pieces lie in one plane, and only nearer things are between them."""
    evidence = large.evidence
    if small.area * evidence.pixel_m**2 < _MIN_PLANE_M2 or len(small.points_m) < 10:
        return False
    tolerance_m = 0.001 + 2 * evidence.height_map.noise_m
    levels_m = [np.median(each.points_m[:, 2]) for each in (large, small)]
    if abs(levels_m[0] - levels_m[1]) > tolerance_m or any(
        (np.abs(each.points_m[:, 2] - levels_m[0]) < tolerance_m).mean() < 0.5
        for each in (large, small)
    ):
        return False
    if cdist(large.outline_px, small.outline_px).min() * evidence.pixel_m > _MAX_HIDDEN_M:
        return False
    both = large.inside | small.inside
    between = masks.erode(masks.filled_hull(both), 2) & ~masks.dilate(both, 2)
    rises_m = evidence.height_m[between] - levels_m[0]
    is_covered = (rises_m > MIN_STEP_M).sum() > 0.6 * len(rises_m)
    return bool(is_covered and (rises_m > -MIN_STEP_M).mean() > 0.95)


def is_hidden_between(one: Piece, other: Piece) -> bool:
    """Whether something nearer covers the gap between two pieces, which are level across it."""
    evidence, (line, expected_m) = one.evidence, line_between(one, other)
    is_nearer = evidence.depth_m[line] < expected_m - 2 * evidence.height_map.noise_m
    return bool(len(is_nearer) and (is_nearer | ~evidence.measured[line]).mean() > 0.65)


def line_between(one: Piece, other: Piece) -> tuple[tuple[NDArray[np.intp], ...], FloatArray]:
    """Rows and columns across the gap between two pieces, and the depths that would bridge it.

    There are none if the pieces are too far apart, in the image or in depth.
    """
    evidence = one.evidence
    ends = [one.outline_px, other.outline_px]
    distances = cdist(*ends)
    # Of the many short lines between two straight edges, take the one between their middles.
    to_other, to_one = (cdist(ends[index], [ends[1 - index].mean(axis=0)]) for index in (0, 1))
    first, second = np.unravel_index(
        (distances + (to_other + to_one.T) / 4).argmin(), distances.shape
    )
    levels_m = []
    for piece, (row, column) in ((one, ends[0][first]), (other, ends[1][second])):
        patch = np.s_[max(row - 8, 0) : row + 9, max(column - 8, 0) : column + 9]
        levels_m.append(np.median(evidence.depth_m[patch][piece.inside[patch]]))
    gap_m = distances.min() * evidence.pixel_m
    count = 10 if abs(levels_m[0] - levels_m[1]) - 0.005 < gap_m <= _MAX_HIDDEN_M else 0
    line = np.linspace(ends[0][first], ends[1][second], count + 2)[1:-1].round().astype(np.intp)
    return tuple(line.T), np.linspace(float(levels_m[0]), float(levels_m[1]), count)
