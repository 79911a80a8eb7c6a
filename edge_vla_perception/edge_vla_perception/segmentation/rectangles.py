"""Finds rectangular cards in the top view: proposes them from straight edges, then scores them.

A card's sides need to be visible only in part, so it may touch others or be partly covered.

Lengths are in cells of the top view. A rectangle is a row of five numbers: its angle, then its low
and high limits along the first axis of a frame at that angle, then those along the second axis.
"""

from bisect import bisect_right
from itertools import product

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.imaging.polygons import axes_of
from edge_vla_perception.segmentation.top_view import CELL_M, TopView, sample

MIN_EDGE_STEP = 0.045
"""The smallest step in `TopView.channels` that counts as an edge."""
_EDGE_OFFSET = 2.0  # A step is measured between points this many cells to either side of a line.
_BATCH_SIZE = 2000  # Candidates are scored in batches, to limit memory.
MIN_SIDE, MAX_SIDE = 0.028 / CELL_M, 0.42 / CELL_M
# Where along a line the image is probed. The ends are left out, since corners are blurred.
_PROBE_FRACTIONS = np.linspace(0.06, 0.94, 24)
_SIDE_OFFSET = 3.0  # How far from a line the image is probed to learn what lies on either side.
_MAX_ASPECT_RATIO = 3.2
_MIN_SEGMENT_LENGTH = 9
_MAX_SEGMENTS = 500


def find_rectangles(view: TopView) -> list[FloatArray]:
    """The corners (4, 2) of each rectangle that is not a part of the table's own pattern."""
    candidates = _propose_rectangles(view)
    if not len(candidates):
        return []
    batches = np.split(candidates, range(_BATCH_SIZE, len(candidates), _BATCH_SIZE))
    scores = np.concatenate([_score(view, batch) for batch in batches])
    order = np.argsort(-scores)[: int((scores > 0).sum())]
    best = order[_suppress_overlaps(shapely.polygons(_corners(candidates[order])), scores[order])]
    cards = [card for each in candidates[best] for card in _split_row(view, _refine(view, each))]
    return list(_corners(np.array(cards))) if cards else []


def _suppress_overlaps(outlines: NDArray[np.object_], scores: FloatArray) -> list[int]:
    """Non-maximum suppression: the indices to keep, of outlines that are sorted best first."""
    areas, tree = shapely.area(outlines), shapely.STRtree(outlines)
    available = np.ones(len(outlines), dtype=bool)
    kept = []
    for index, outline in enumerate(outlines):
        if not available[index]:
            continue
        neighbours = np.sort(tree.query(outline))
        neighbours = neighbours[available[neighbours]]
        overlap_areas = shapely.area(shapely.intersection(outlines[neighbours], outline))
        # Prefer two cards to one outline around both, if together they score higher.
        inner = neighbours[
            (overlap_areas > 0.9 * areas[neighbours]) & (areas[neighbours] < 0.7 * areas[index])
        ]
        if len(inner) > 1:
            inner = inner[_suppress_overlaps(outlines[inner], scores[inner])]
        if scores[inner].sum() > 1.05 * scores[index]:
            # Its near copies score less and would lose too. A marker board has thousands.
            is_copy = overlap_areas > 0.8 * np.maximum(areas[neighbours], areas[index])
            available[neighbours[is_copy]] = False
            continue
        kept.append(index)
        available[neighbours[overlap_areas > 0.1 * np.minimum(areas[neighbours], areas[index])]] = (
            False
        )
    return kept


def _corners(rectangles: FloatArray) -> FloatArray:
    cos, sin = np.cos(rectangles[:, :1]), np.sin(rectangles[:, :1])
    u, v = rectangles[:, [1, 2, 2, 1]], rectangles[:, [3, 3, 4, 4]]
    return np.stack([u * cos - v * sin, u * sin + v * cos], axis=-1)


def _fraction(flags: BoolImage | FloatImage) -> FloatArray:
    """For each rectangle, the fraction of its probes at which a flag is set."""
    return np.asarray(flags.mean(axis=(1, 2)))


def _score(view: TopView, rectangles: FloatArray) -> FloatArray:
    """Roughly the length of each outline that separates it from the table, or 0 for no card.

    Flags along the outlines have the shape (rectangles, 4 sides, probes).
    """
    corners = _corners(rectangles)
    # A third of the probes is enough to reject most candidates.
    sparse_probes = _probes_along(corners, np.roll(corners, -1, axis=1), _PROBE_FRACTIONS[1::3])
    visible, edge = (flags.sum(axis=(1, 2)) for flags in _probe_edges(view, *sparse_probes))
    is_plausible = (edge >= 0.62 * visible) & (visible > 0)
    scores = np.zeros(len(rectangles))
    if not is_plausible.any():
        return scores
    corners = corners[is_plausible]
    lengths = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
    probes, outward = _probes_along(corners, np.roll(corners, -1, axis=1))
    visible, edge = _probe_edges(view, probes, outward)
    outside, inside = probes + _SIDE_OFFSET * outward, probes - _SIDE_OFFSET * outward
    outer_edge = edge & (sample(view.foreground, outside) == 0)
    no_edge = visible & ~edge
    table_inside = sample(view.off_color, inside) == 0
    # A missing edge is worst on the bare table. Elsewhere it may be a seam between two cards.
    on_bare_table = no_edge & table_inside

    steps = np.linspace(0.08, 0.92, 14)
    across, down = (corners[:, side, None, None] - corners[:, 0, None, None] for side in (1, 3))
    grid = corners[:, 0, None, None] + steps[:, None, None] * across + steps[:, None] * down
    area_visible, printed = _fraction(sample(view.visible, grid)), sample(view.foreground, grid)

    # Accept a blank card only with bare table on all four sides, since a shadow touches its source.
    free_edge = edge & (sample(view.off_color, outside) == 0) & ~table_inside
    is_blank_card = (free_edge.mean(axis=2).min(axis=1) > 0.85) & (area_visible > 0.98)
    has_central_print = _fraction(printed[:, 4:-4, 4:-4]) > 0.08
    is_outlined = _fraction(edge) > 0.9
    # A candidate with gaps in its outline must be larger and have more printed area.
    min_printed = np.where(has_central_print | is_outlined, 0.025, 0.2)
    is_card = (
        ((_fraction(printed) > min_printed) | is_blank_card)
        & (_fraction(edge) >= 0.7 * _fraction(visible))
        & (_fraction(visible) > 0.5)
        & (is_outlined | (lengths.min(axis=1) > 1.8 * MIN_SIDE))
        & (_fraction(outer_edge) > 0.2)
        & ((edge.mean(axis=2) > 0.2).sum(axis=1) >= 3)
        & (area_visible > 0.25)
    )
    # Edges against the table add to the score. Gaps subtract, most of all on the bare table.
    reward = outer_edge * np.where(table_inside, -0.5, 1) + 0.02 * edge
    evidence = reward - no_edge - 6 * on_bare_table - 0.1 * ~visible
    score = (evidence.mean(axis=2) * lengths).sum(axis=1)
    # Detect a card of the table's own colour by the uniform margin around its printed picture.
    margin = sample(view.channels, inside).reshape(len(corners), -1, 4)
    uniform = colors.max_abs(margin - np.median(margin, axis=1, keepdims=True)) < 0.1
    is_faint = (uniform.mean(axis=1) > 0.7) & has_central_print
    faint_evidence = _fraction(outer_edge) - 3 * _fraction(on_bare_table)
    faint_score = 0.45 * lengths.sum(axis=1) * faint_evidence
    scores[is_plausible] = is_card * np.maximum(score, is_faint * faint_score)
    return scores


def _probe_edges(
    view: TopView, probes: FloatArray, normals: FloatArray
) -> tuple[BoolImage, BoolImage]:
    """Which probes are visible, and which of those lie on an edge that runs along their line."""
    middles, step = _to_complex(probes), _EDGE_OFFSET * _to_complex(normals)
    crosswise, lengthwise = (
        _from_complex(np.stack([middles + each, middles - each])) for each in (step, -1j * step)
    )
    across, along = (
        colors.max_abs(np.subtract(*sample(view.channels, pair)))
        for pair in (crosswise, lengthwise)
    )
    visible = sample(view.visible, crosswise).min(axis=0) > 0
    return visible, visible & (across > MIN_EDGE_STEP) & (across > 1.3 * along)


def _refine(view: TopView, rectangle: FloatArray) -> FloatArray:
    """Fit a rectangle to the steepest gradients near its sides, to a fraction of a cell."""
    corners = _corners(rectangle[None])[0]
    probes, outward = _probes_along(corners, np.roll(corners, -1, axis=0))
    offsets = np.arange(-3, 3.1, 0.5)
    profiles = probes[:, :, None] + offsets[:, None] * outward[:, :, None]
    # Use linear colour, in which blur is symmetric. The relief channel is scaled to match.
    values = np.exp(sample(view.channels, profiles)) * (1, 1, 1, 60)
    slopes = colors.max_abs(values[:, :, 2:] - values[:, :, :-2]) ** 2
    slopes *= slopes > 0.5 * slopes.max(axis=2, keepdims=True)
    shifts = (slopes * offsets[1:-1]).sum(axis=2) / (slopes.sum(axis=2) + 1e-9)
    usable = _probe_edges(view, probes, outward)[1]
    usable &= sample(view.visible, profiles).min(axis=2) > 0
    # Iteratively reweighted least squares, for an outward shift of each side and one rotation.
    center = corners.mean(axis=0)
    lever_arms = ((probes - center)[..., ::-1] * (-1, 1) * outward).sum(axis=2)
    terms = np.column_stack(
        [np.repeat(np.eye(4), len(_PROBE_FRACTIONS), axis=0), lever_arms.ravel()]
    )
    weights = usable.ravel().astype(float)
    for _ in range(3):
        weighted = terms.T * weights
        fit = np.linalg.solve(weighted @ terms + 0.3 * np.eye(5), weighted @ shifts.ravel())
        weights = usable.ravel() / (1 + (2 * (terms @ fit - shifts.ravel())) ** 2)
    angle = rectangle[0] + fit[4]
    u, v = axes_of(angle) @ center
    half_u, half_v = (rectangle[2] - rectangle[1]) / 2, (rectangle[4] - rectangle[3]) / 2
    return np.array(
        [angle, u - half_u - fit[3], u + half_u + fit[1], v - half_v - fit[0], v + half_v + fit[2]]
    )


def _split_row(view: TopView, rectangle: FloatArray) -> list[FloatArray]:
    """Split a row of square cards that lie edge to edge, unless a printed picture crosses a cut."""
    spans = rectangle[[2, 4]] - rectangle[[1, 3]]
    long_index = 1 + 2 * int(spans.argmax())  # The index of the long axis's low limit.
    count = round(spans.max() / spans.min())
    if count < 2 or abs(spans.max() / spans.min() - count) > 0.1:
        return [rectangle]
    pieces = np.tile(rectangle, (count, 1))
    cuts = np.linspace(rectangle[long_index], rectangle[long_index + 1], count + 1)
    pieces[:, long_index], pieces[:, long_index + 1] = cuts[:-1], cuts[1:]
    corners = _corners(pieces[:-1])
    probes, normals = _probes_along(corners[:, 1 if long_index == 1 else 3], corners[:, 2])
    is_seam = _probe_edges(view, probes, normals)[1].mean(axis=1) > 0.8
    band = sample(view.channels, np.stack([probes + step * normals for step in (-3, 0, 3)]))
    is_blank = np.ptp(band, axis=2).max(axis=(0, 2)) < 0.2
    return list(pieces) if (is_seam | is_blank).all() else [rectangle]


def _propose_rectangles(view: TopView) -> FloatArray:
    """Rectangles (n, 5) with a long line segment on one side and other segments on the rest."""
    segments = _line_segments(view)
    if not len(segments):
        return np.zeros((0, 5))
    steps = segments[:, 1] - segments[:, 0]
    lengths, angles = np.linalg.norm(steps, axis=1), np.arctan2(steps[:, 1], steps[:, 0])
    candidates = []
    inward = _inward_sides(view, segments) & (lengths > 0.8 * MIN_SIDE)
    for base in np.flatnonzero(inward.any(axis=0)):
        angle, half_length = float(angles[base]), float(lengths[base]) / 2
        axes = axes_of(angle)
        middle = (axes @ segments[base].mean(axis=0)).tolist()
        # The ends of all segments, with u along the base segment and v across it.
        u, v = (segments @ axes.T - middle).T
        parallel = np.abs(np.sin(angles - angles[base])) < 0.12
        is_perpendicular = np.abs(np.cos(angles - angles[base])) < 0.12
        opposite = (
            parallel & (np.maximum(*u) > -half_length - 25) & (np.minimum(*u) < half_length + 25)
        )
        for sign in np.array([1, -1])[inward[:, base]].tolist():
            inward_offsets = sign * v
            adjacent = (
                is_perpendicular
                & (np.maximum(*inward_offsets) > 6)
                & (np.minimum(*inward_offsets) < max(4 * half_length, 60))
            )
            ends = np.sort((u[0] + u[1])[adjacent] / 2)
            # Candidate limits along the base, at each end: nearby cross segments, or its own end.
            start_limits, end_limits = (
                [*_first_distinct(each.tolist(), 3, half_length - 4, np.inf), half_length + 1]
                for each in (-ends[::-1], ends)
            )
            depths = np.sort((inward_offsets[0] + inward_offsets[1])[opposite] / 2).tolist()
            for low, high in product([-each for each in start_limits], end_limits):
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


def _probes_along(
    starts: FloatArray, ends: FloatArray, fractions: FloatArray = _PROBE_FRACTIONS
) -> tuple[FloatArray, FloatArray]:
    """Points (..., probes, 2) along lines, and the unit normals (..., 1, 2) to their right."""
    steps = (ends - starts)[..., None, :]
    normals = steps[..., ::-1] * (1, -1) / np.linalg.norm(steps, axis=-1, keepdims=True)
    return _from_complex(_to_complex(starts)[..., None] + fractions * _to_complex(steps)), normals


def _to_complex(cells: FloatArray) -> NDArray[np.complex128]:
    """Positions as x + iy, because NumPy is slow to broadcast over a last axis of length two."""
    return np.ascontiguousarray(cells, np.float64).view(np.complex128)[..., 0]


def _from_complex(numbers: NDArray[np.complex128]) -> FloatArray:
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
        lines = detector.detect(np.ascontiguousarray(grey[patch.window]))[0]
        if lines is not None:
            found.append(lines.reshape(-1, 2, 2) + np.array(patch.origin) + 0.2)
    # Also use the masks' contours, since edges in chroma or depth may not show in grey.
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
    probes, normals = _probes_along(segments[:, 0], segments[:, 1])
    sides = np.stack([probes + _SIDE_OFFSET * normals, probes - _SIDE_OFFSET * normals])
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


def _first_distinct(
    ascending: list[float], count: int, lower_limit: float, upper_limit: float
) -> list[float]:
    """The first ``count`` values between two limits that are more than two cells apart."""
    kept: list[float] = []
    index = bisect_right(ascending, lower_limit)
    while index < len(ascending) and ascending[index] < upper_limit and len(kept) < count:
        kept.append(ascending[index])
        index = bisect_right(ascending, kept[-1] + 2, index)
    return kept


def _inward_sides(view: TopView, segments: FloatArray) -> BoolImage:
    """Whether a card could lie to the left of each segment, and to its right, as (2, n)."""
    probes, normals = _probes_along(segments[:, 0], segments[:, 1])
    sideways = np.stack([-normals, normals])
    this_side = sample(view.off_color, probes + _SIDE_OFFSET * sideways).mean(axis=2)
    other_side = this_side[::-1]
    farther = probes[:, ::2] + np.arange(6, 42, 3)[:, None, None, None, None] * sideways
    has_print = sample(view.foreground, farther).mean(axis=(0, 3)) > 0.02
    return np.asarray((this_side > other_side - 0.3) & (has_print | (this_side - other_side > 0.7)))
