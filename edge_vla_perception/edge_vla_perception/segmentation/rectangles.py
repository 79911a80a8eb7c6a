"""Rectangles in the top view, from their edges. Lengths are in cells.

A rectangle is a row of five numbers: its angle, then its low and high limits along the two axes of
that angle. Its sides need be seen only in part, so it may be touched or partly covered.
"""

from bisect import bisect_right
from itertools import product

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.segmentation import regions
from edge_vla_perception.segmentation.regions import Flags, Floats
from edge_vla_perception.segmentation.shapes import axes_of
from edge_vla_perception.segmentation.top_view import CELL_M, TopView

MIN_SIDE, MAX_SIDE = 0.028 / CELL_M, 0.42 / CELL_M
MIN_EDGE = 0.045
"""The least step in `TopView.channels` that is an edge."""
_MAX_ASPECT = 3.2
_MIN_SEGMENT = 9
_MAX_SEGMENTS = 500
_STATIONS = np.linspace(0.06, 0.94, 24)
_FLANK = 2.0


def find_rectangles(view: TopView) -> list[FloatArray]:
    """The corners (4, 2) of each rectangle that is not a part of the table's own pattern."""
    guesses = _guess(view, _segments(view))
    if not len(guesses):
        return []
    scores = np.concatenate(
        [_score(view, guesses[start : start + 2000]) for start in range(0, len(guesses), 2000)]
    )
    order = np.argsort(-scores)[: int((scores > 0).sum())]
    chosen = order[_choose(shapely.polygons(_corners(guesses[order])), scores[order])]
    pieces = [piece for each in guesses[chosen] for piece in _split_row(view, _refine(view, each))]
    return list(_corners(np.array(pieces))) if pieces else []


def _choose(outlines: NDArray[np.object_], scores: FloatArray) -> list[int]:
    """The best outlines that do not overlap, of some that are in order of score."""
    areas, tree = shapely.area(outlines), shapely.STRtree(outlines)
    open_to_choice = np.ones(len(outlines), dtype=bool)
    chosen = []
    for index, outline in enumerate(outlines):
        if not open_to_choice[index]:
            continue
        near = np.sort(tree.query(outline))
        near = near[open_to_choice[near]]
        shared = shapely.area(shapely.intersection(outlines[near], outline))
        # One outline around two cards and the gap between them explains less than the two do.
        inner = near[(shared > 0.9 * areas[near]) & (areas[near] < 0.7 * areas[index])]
        parts = inner[_choose(outlines[inner], scores[inner])] if len(inner) > 1 else inner
        if scores[parts].sum() > 1.05 * scores[index]:
            open_to_choice[index] = False
            continue
        chosen.append(index)
        open_to_choice[near[shared > 0.1 * np.minimum(areas[near], areas[index])]] = False
    return chosen


def sample(image: Floats | Flags, cells: FloatArray) -> Floats:
    """The image's values at positions (..., 2), and 0 outside it."""
    flat = cells.reshape(-1, 2)
    # OpenCV takes at most 32767 positions in a row.
    padded = np.zeros((len(flat) // 1024 + 1, 1024, 2), np.float32)
    padded.reshape(-1, 2)[: len(flat)] = flat
    source = image.view(np.uint8) if image.dtype == bool else image
    values = cv2.remap(source, padded, None, cv2.INTER_LINEAR).reshape(-1, *image.shape[2:])
    return np.asarray(values[: len(flat)].reshape(*cells.shape[:-1], *image.shape[2:]))


def _segments(view: TopView) -> FloatArray:
    """Straight edges (n, 2, 2) that have the table on one side."""
    found = [np.zeros((0, 2, 2))]
    # Contrast is spent near the table's own brightness, where the faint edges are.
    green = view.channels[..., 1]
    table = np.median(green[view.known][::16]) if view.known.any() else 0
    grey = (128 + 127 * np.tanh((green - table) / 0.6)).astype(np.uint8)
    detector = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, 0.7)
    for patch in regions.components(regions.grow(_solid(view.foreign), 34)):
        lines = detector.detect(np.ascontiguousarray(grey[regions.window(patch)]))[0]
        if lines is not None:
            found.append(lines.reshape(-1, 2, 2) + np.array(patch.origin) + 0.2)
    # Edges of tint or of lift may not show in grey.
    for flags in (view.differs, view.foreign):
        contours, _ = cv2.findContours(
            _solid(flags).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        found += [_straight_runs(each) for each in contours if len(each) > 2 * MIN_SIDE]
    segments = np.concatenate(found)
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    segments = segments[np.argsort(-lengths)[: int((lengths >= _MIN_SEGMENT).sum())]]
    if not len(segments):
        return segments
    stations, normals = _along(segments[:, 0], segments[:, 1])
    flanks = np.stack([stations + 1.5 * _FLANK * normals, stations - 1.5 * _FLANK * normals])
    known = sample(view.known, flanks).min(axis=0).mean(axis=1) > 0.5
    outer = sample(view.foreign, flanks).mean(axis=2).min(axis=0) < 0.7
    return np.asarray(segments[known & outer][:_MAX_SEGMENTS])


def _solid(flags: Flags) -> Flags:
    return regions.grow(regions.shrink(flags))


def _straight_runs(contour: FloatArray) -> FloatArray:
    points = contour.reshape(-1, 2)
    bends = cv2.approxPolyDP(contour, 1.8, True).reshape(-1, 2)
    starts = sorted(int((points == bend).all(axis=1).argmax()) for bend in bends)
    runs = []
    for start, end in zip(starts, [*starts[1:], starts[0] + len(points)], strict=True):
        if end - start >= _MIN_SEGMENT:
            run = points.take(range(start, end + 1), axis=0, mode="wrap").astype(np.float32)
            direction, middle = cv2.fitLine(run[2:-2], cv2.DIST_L2, 0, 0.01, 0.01).reshape(2, 2)
            runs.append(middle + np.outer((run[[0, -1]] - middle) @ direction, direction))
    return np.array(runs).reshape(-1, 2, 2)


def _along(
    starts: FloatArray, ends: FloatArray, shares: FloatArray = _STATIONS
) -> tuple[FloatArray, FloatArray]:
    """Stations (..., stations, 2) along lines, and the normals (..., 1, 2) to their right."""
    steps = (ends - starts)[..., None, :]
    normals = steps[..., ::-1] * (1, -1) / np.linalg.norm(steps, axis=-1, keepdims=True)
    return _as_cells(_as_complex(starts)[..., None] + shares * _as_complex(steps)), normals


def _as_complex(cells: FloatArray) -> NDArray[np.complex128]:
    """Positions as single numbers: NumPy is slow to broadcast over a last axis of two."""
    return np.ascontiguousarray(cells, np.float64).view(np.complex128)[..., 0]


def _as_cells(numbers: NDArray[np.complex128]) -> FloatArray:
    return np.ascontiguousarray(numbers)[..., None].view(np.float64)


def _first_distinct(ascending: list[float], count: int, least: float, most: float) -> list[float]:
    """The lowest few values between two limits that are not nearly the same."""
    kept: list[float] = []
    index = bisect_right(ascending, least)
    while index < len(ascending) and ascending[index] < most and len(kept) < count:
        kept.append(ascending[index])
        index = bisect_right(ascending, kept[-1] + 2, index)
    return kept


def _inward_sides(view: TopView, segments: FloatArray) -> Flags:
    """Whether a card could lie to the left of each segment, and to its right: (2, n)."""
    stations, normals = _along(segments[:, 0], segments[:, 1])
    sideways = np.stack([-normals, normals])
    differs = sample(view.differs, stations + 1.5 * _FLANK * sideways).mean(axis=2)
    ahead = stations[:, ::2] + np.arange(6, 42, 3)[:, None, None, None, None] * sideways
    picture = sample(view.foreign, ahead).mean(axis=(0, 3)) > 0.02
    return np.asarray((differs > differs[::-1] - 0.3) & (picture | (differs - differs[::-1] > 0.7)))


def _guess(view: TopView, segments: FloatArray) -> FloatArray:
    """Rectangles that have a long segment on one side and other segments on the rest."""
    if not len(segments):
        return np.zeros((0, 5))
    steps = segments[:, 1] - segments[:, 0]
    lengths, angles = np.linalg.norm(steps, axis=1), np.arctan2(steps[:, 1], steps[:, 0])
    guesses = []
    inward = _inward_sides(view, segments) & (lengths > 0.8 * MIN_SIDE)
    for base in np.flatnonzero(inward.any(axis=0)):
        angle, half = float(angles[base]), float(lengths[base]) / 2
        axes = axes_of(angle)
        middle = (axes @ segments[base].mean(axis=0)).tolist()
        u, v = (segments @ axes.T - middle).T
        parallel = np.abs(np.sin(angles - angles[base])) < 0.12
        square = np.abs(np.cos(angles - angles[base])) < 0.12
        facing = parallel & (np.maximum(*u) > -half - 25) & (np.minimum(*u) < half + 25)
        for sign in np.array([1, -1])[inward[:, base]].tolist():
            ahead = sign * v
            beside = square & (np.maximum(*ahead) > 6) & (np.minimum(*ahead) < max(4 * half, 60))
            ends = np.sort((u[0] + u[1])[beside] / 2)
            backs, fronts = (
                [*_first_distinct(each.tolist(), 3, half - 4, np.inf), half + 1]
                for each in (-ends[::-1], ends)
            )
            depths = np.sort((ahead[0] + ahead[1])[facing] / 2).tolist()
            for low, high in product([-each for each in backs], fronts):
                width = high - low
                if not MIN_SIDE <= width <= MAX_SIDE:
                    continue
                fitting = _first_distinct(depths, 4, width / _MAX_ASPECT, width * _MAX_ASPECT)
                # A square is the guess for a card whose far side is covered.
                guesses += [
                    (angle, middle[0] + low, middle[0] + high, middle[1], middle[1] + sign * depth)
                    for depth in (*fitting, width)
                    if MIN_SIDE <= depth <= MAX_SIDE
                ]
    rectangles = np.array(guesses).reshape(-1, 5)
    rectangles[:, 3:].sort(axis=1)
    keys = np.round(rectangles * (60, 1, 1, 1, 1) / (1, 1.5, 1.5, 1.5, 1.5)).astype(int)
    return rectangles[np.sort(np.unique(keys, axis=0, return_index=True)[1])]


def _corners(rectangles: FloatArray) -> FloatArray:
    cos, sin = np.cos(rectangles[:, :1]), np.sin(rectangles[:, :1])
    u, v = rectangles[:, [1, 2, 2, 1]], rectangles[:, [3, 3, 4, 4]]
    return np.stack([u * cos - v * sin, u * sin + v * cos], axis=-1)


def _score(view: TopView, rectangles: FloatArray) -> FloatArray:
    """The length of outline that parts each rectangle from the table, or 0 if it is no card."""
    corners = _corners(rectangles)
    # Most guesses fail on a third of the stations, at a third of the cost.
    known, edge = _edges(view, *_along(corners, np.roll(corners, -1, axis=1), _STATIONS[1::3]))
    likely = (edge.sum(axis=(1, 2)) >= 0.62 * known.sum(axis=(1, 2))) & known.any(axis=(1, 2))
    scores = np.zeros(len(rectangles))
    if not likely.any():
        return scores
    corners = corners[likely]
    stations, outward = _along(corners, np.roll(corners, -1, axis=1))
    known, edge = _edges(view, stations, outward)
    outside, inside = stations + 1.5 * _FLANK * outward, stations - 1.5 * _FLANK * outward
    outer = edge & (sample(view.foreign, outside) == 0)
    missing = known & ~edge
    # With no edge and table inside, the line crosses bare table. Otherwise it may be a seam.
    bare = sample(view.differs, inside) == 0
    leaks = missing & bare

    steps = np.linspace(0.08, 0.92, 14)
    across, down = (corners[:, side, None, None] - corners[:, 0, None, None] for side in (1, 3))
    grid = corners[:, 0, None, None] + steps[:, None, None] * across + steps[:, None] * down
    seen, foreign = sample(view.known, grid), sample(view.foreign, grid)

    def share(flags: Flags | Floats) -> FloatArray:
        return np.asarray(flags.mean(axis=(1, 2)))

    # A shadow is never a whole rectangle, since it starts at what casts it.
    alone = edge & (sample(view.differs, outside) == 0) & ~bare
    whole = (alone.mean(axis=2).min(axis=1) > 0.85) & (share(seen) > 0.98)
    lengths = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
    centred = share(foreign[:, 4:-4, 4:-4]) > 0.08
    # The less of its outline is seen, the more of a picture it must show.
    needed = np.where(centred | (share(edge) > 0.9), 0.025, 0.2)
    is_card = (
        ((share(foreign) > needed) | whole)
        & (share(edge) >= 0.7 * share(known))
        & (share(known) > 0.5)
        & ((share(edge) > 0.9) | (lengths.min(axis=1) > 1.8 * MIN_SIDE))
        & (share(outer) > 0.2)
        & ((edge.mean(axis=2) > 0.2).sum(axis=1) >= 3)
        & (share(seen) > 0.25)
    )
    merit = outer * np.where(bare, -0.5, 1) + 0.02 * edge - missing - 6 * leaks - 0.1 * ~known
    total = (merit.mean(axis=2) * lengths).sum(axis=1)
    # A card of the table's own colour shows as a plain margin around a picture.
    margin = sample(view.channels, inside).reshape(len(corners), -1, 4)
    plain = regions.strongest(margin - np.median(margin, axis=1, keepdims=True)) < 0.1
    faint = (plain.mean(axis=1) > 0.7) & centred
    faint_total = 0.45 * lengths.sum(axis=1) * (share(outer) - 3 * share(leaks))
    scores[likely] = is_card * np.maximum(total, faint * faint_total)
    return scores


def _edges(view: TopView, stations: FloatArray, normals: FloatArray) -> tuple[Flags, Flags]:
    """Which stations are in view, and which of those lie on an edge that runs along the line."""
    middles, step = _as_complex(stations), _FLANK * _as_complex(normals)
    flanks, lengthwise = (
        _as_cells(np.stack([middles + each, middles - each])) for each in (step, -1j * step)
    )
    across, along = (
        regions.strongest(np.subtract(*sample(view.channels, pair)))
        for pair in (flanks, lengthwise)
    )
    known = sample(view.known, flanks).min(axis=0) > 0
    return known, known & (across > MIN_EDGE) & (across > 1.3 * along)


def _refine(view: TopView, rectangle: FloatArray) -> FloatArray:
    """Move each side onto the steepest change near it, and turn the whole to fit."""
    corners = _corners(rectangle[None])[0]
    stations, outward = _along(corners, np.roll(corners, -1, axis=0))
    offsets = np.arange(-3, 3.1, 0.5)
    probes = stations[:, :, None] + offsets[:, None] * outward[:, :, None]
    values = np.exp(sample(view.channels, probes)) * (1, 1, 1, 60)
    slopes = regions.strongest(values[:, :, 2:] - values[:, :, :-2]) ** 2
    slopes *= slopes > 0.5 * slopes.max(axis=2, keepdims=True)
    shifts = (slopes * offsets[1:-1]).sum(axis=2) / (slopes.sum(axis=2) + 1e-9)
    usable = _edges(view, stations, outward)[1] & (sample(view.known, probes).min(axis=2) > 0)
    center = corners.mean(axis=0)
    levers = ((stations - center)[..., ::-1] * (-1, 1) * outward).sum(axis=2)
    terms = np.column_stack([np.repeat(np.eye(4), len(_STATIONS), axis=0), levers.ravel()])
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
    """Part square cards that lie flush in a row, along lines that no picture crosses."""
    spans = rectangle[[2, 4]] - rectangle[[1, 3]]
    long = 1 + 2 * int(spans.argmax())
    count = round(spans.max() / spans.min())
    if count < 2 or abs(spans.max() / spans.min() - count) > 0.1:
        return [rectangle]
    pieces = np.tile(rectangle, (count, 1))
    cuts = np.linspace(rectangle[long], rectangle[long + 1], count + 1)
    pieces[:, long], pieces[:, long + 1] = cuts[:-1], cuts[1:]
    corners = _corners(pieces[:-1])
    stations, normals = _along(corners[:, 1 if long == 1 else 3], corners[:, 2])
    seam = _edges(view, stations, normals)[1].mean(axis=1) > 0.8
    band = sample(view.channels, np.stack([stations + step * normals for step in (-3, 0, 3)]))
    blank = np.ptp(band, axis=2).max(axis=(0, 2)) < 0.2
    return list(pieces) if (seam | blank).all() else [rectangle]
