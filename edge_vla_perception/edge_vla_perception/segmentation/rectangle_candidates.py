"""Proposes rectangles that could be cards, from the straight edges in the top view.

Lengths are in cells of the top view. A rectangle is a row of five numbers: its angle, then its low
and high limits along the first axis of a frame at that angle, then those along the second axis.
"""

from bisect import bisect_right
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.imaging.polygons import axes_of
from edge_vla_perception.segmentation.top_view import CELL_M, TopView, sample

MIN_SIDE, MAX_SIDE = 0.028 / CELL_M, 0.42 / CELL_M
PROBE_FRACTIONS = np.linspace(0.06, 0.94, 24)
"""Where along a line the image is probed. The ends are left out, since corners are blurred."""
SIDE_OFFSET = 3.0
"""How far from a line the image is probed to learn what lies on either side."""
_MAX_ASPECT_RATIO = 3.2
_MIN_SEGMENT_LENGTH = 9
_MAX_SEGMENTS = 500


def propose_rectangles(view: TopView) -> FloatArray:
    """Rectangles (n, 5) with a long line segment on one side and other segments on the rest."""
    segments = _line_segments(view)
    if not len(segments):
        return np.zeros((0, 5))
    steps = segments[:, 1] - segments[:, 0]
    lengths, angles = np.linalg.norm(steps, axis=1), np.arctan2(steps[:, 1], steps[:, 0])
    candidates = []
    inward = _inward_sides(view, segments) & (lengths > 0.8 * MIN_SIDE)
    for base in np.flatnonzero(inward.any(axis=0)):
        angle, half = float(angles[base]), float(lengths[base]) / 2
        axes = axes_of(angle)
        middle = (axes @ segments[base].mean(axis=0)).tolist()
        # The ends of all segments, with u along the base segment and v across it.
        u, v = (segments @ axes.T - middle).T
        parallel = np.abs(np.sin(angles - angles[base])) < 0.12
        normal = np.abs(np.cos(angles - angles[base])) < 0.12
        opposite = parallel & (np.maximum(*u) > -half - 25) & (np.minimum(*u) < half + 25)
        for sign in np.array([1, -1])[inward[:, base]].tolist():
            ahead = sign * v
            adjacent = normal & (np.maximum(*ahead) > 6) & (np.minimum(*ahead) < max(4 * half, 60))
            ends = np.sort((u[0] + u[1])[adjacent] / 2)
            backs, fronts = (
                [*_first_distinct(each.tolist(), 3, half - 4, np.inf), half + 1]
                for each in (-ends[::-1], ends)
            )
            depths = np.sort((ahead[0] + ahead[1])[opposite] / 2).tolist()
            for low, high in product([-each for each in backs], fronts):
                width = high - low
                if not MIN_SIDE <= width <= MAX_SIDE:
                    continue
                limits = width / _MAX_ASPECT_RATIO, width * _MAX_ASPECT_RATIO
                # A square is always proposed too, in case the card's far side is covered.
                candidates += [
                    (angle, middle[0] + low, middle[0] + high, middle[1], middle[1] + sign * depth)
                    for depth in (*_first_distinct(depths, 4, *limits), width)
                    if MIN_SIDE <= depth <= MAX_SIDE
                ]
    rectangles = np.array(candidates).reshape(-1, 5)
    rectangles[:, 3:].sort(axis=1)
    # Drop duplicates to within about one degree and 1.5 cells.
    keys = np.round(rectangles * (60, 1, 1, 1, 1) / (1, 1.5, 1.5, 1.5, 1.5)).astype(int)
    return rectangles[np.sort(np.unique(keys, axis=0, return_index=True)[1])]


def probes_along(
    starts: FloatArray, ends: FloatArray, fractions: FloatArray = PROBE_FRACTIONS
) -> tuple[FloatArray, FloatArray]:
    """Points (..., probes, 2) along lines, and the unit normals (..., 1, 2) to their right."""
    steps = (ends - starts)[..., None, :]
    normals = steps[..., ::-1] * (1, -1) / np.linalg.norm(steps, axis=-1, keepdims=True)
    return from_complex(to_complex(starts)[..., None] + fractions * to_complex(steps)), normals


def to_complex(cells: FloatArray) -> NDArray[np.complex128]:
    """Positions as x + iy, because NumPy is slow to broadcast over a last axis of length two."""
    return np.ascontiguousarray(cells, np.float64).view(np.complex128)[..., 0]


def from_complex(numbers: NDArray[np.complex128]) -> FloatArray:
    return np.ascontiguousarray(numbers)[..., None].view(np.float64)


def _line_segments(view: TopView) -> FloatArray:
    """The ends (n, 2, 2) of the straight edges that have the table on one side, longest first."""
    found = [np.zeros((0, 2, 2))]
    # Stretch the contrast around the table's own brightness, where the faint edges are.
    green = view.channels[..., 1]
    table = np.median(green[view.visible][::16]) if view.visible.any() else 0
    grey = (128 + 127 * np.tanh((green - table) / 0.6)).astype(np.uint8)
    detector = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, 0.7)
    for patch in masks.components(masks.dilate(masks.opening(view.foreground), 34)):
        lines = detector.detect(np.ascontiguousarray(grey[masks.window(patch)]))[0]
        if lines is not None:
            found.append(lines.reshape(-1, 2, 2) + np.array(patch.origin) + 0.2)
    # Edges in chroma or in depth may not show in grey, but they do in the contours of the masks.
    for region in (view.off_color, view.foreground):
        contours, _ = cv2.findContours(
            masks.opening(region).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        found += [_straight_runs(each) for each in contours if len(each) > 2 * MIN_SIDE]
    segments = np.concatenate(found)
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    segments = segments[np.argsort(-lengths)[: int((lengths >= _MIN_SEGMENT_LENGTH).sum())]]
    if not len(segments):
        return segments
    probes, normals = probes_along(segments[:, 0], segments[:, 1])
    sides = np.stack([probes + SIDE_OFFSET * normals, probes - SIDE_OFFSET * normals])
    visible = sample(view.visible, sides).min(axis=0).mean(axis=1) > 0.5
    borders_table = sample(view.foreground, sides).mean(axis=2).min(axis=0) < 0.7
    return np.asarray(segments[visible & borders_table][:_MAX_SEGMENTS])


def _straight_runs(contour: FloatArray) -> FloatArray:
    """The ends (n, 2, 2) of lines fitted to a contour between its corners."""
    points = contour.reshape(-1, 2)
    corners = cv2.approxPolyDP(contour, 1.8, True).reshape(-1, 2)
    starts = sorted(int((points == corner).all(axis=1).argmax()) for corner in corners)
    runs = []
    for start, end in zip(starts, [*starts[1:], starts[0] + len(points)], strict=True):
        if end - start >= _MIN_SEGMENT_LENGTH:
            run = points.take(range(start, end + 1), axis=0, mode="wrap").astype(np.float32)
            direction, middle = cv2.fitLine(run[2:-2], cv2.DIST_L2, 0, 0.01, 0.01).reshape(2, 2)
            runs.append(middle + np.outer((run[[0, -1]] - middle) @ direction, direction))
    return np.array(runs).reshape(-1, 2, 2)


def _first_distinct(ascending: list[float], count: int, least: float, most: float) -> list[float]:
    """The first ``count`` values between two limits that are more than two cells apart."""
    kept: list[float] = []
    index = bisect_right(ascending, least)
    while index < len(ascending) and ascending[index] < most and len(kept) < count:
        kept.append(ascending[index])
        index = bisect_right(ascending, kept[-1] + 2, index)
    return kept


def _inward_sides(view: TopView, segments: FloatArray) -> BoolImage:
    """Whether a card could lie to the left of each segment, and to its right, as (2, n)."""
    probes, normals = probes_along(segments[:, 0], segments[:, 1])
    sideways = np.stack([-normals, normals])
    this_side = sample(view.off_color, probes + SIDE_OFFSET * sideways).mean(axis=2)
    other_side = this_side[::-1]
    farther = probes[:, ::2] + np.arange(6, 42, 3)[:, None, None, None, None] * sideways
    has_print = sample(view.foreground, farther).mean(axis=(0, 3)) > 0.02
    return np.asarray((this_side > other_side - 0.3) & (has_print | (this_side - other_side > 0.7)))
