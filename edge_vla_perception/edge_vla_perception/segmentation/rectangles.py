"""Finds rectangular cards in the top view, by scoring candidates on the evidence for their edges.

A card's sides need to be visible only in part, so it may touch others or be partly covered.
Units and the form of a rectangle are those of `rectangle_candidates`.
"""

import numpy as np
import shapely
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.imaging import colors
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.imaging.polygons import axes_of
from edge_vla_perception.segmentation.rectangle_candidates import (
    MIN_SIDE,
    PROBE_FRACTIONS,
    SIDE_OFFSET,
    from_complex,
    probes_along,
    propose_rectangles,
    to_complex,
)
from edge_vla_perception.segmentation.top_view import TopView, sample

MIN_EDGE_STEP = 0.045
"""The smallest step in `TopView.channels` that counts as an edge."""
_EDGE_OFFSET = 2.0  # A step is measured between points this many cells to either side of a line.
_BATCH_SIZE = 2000  # Candidates are scored in batches, to limit memory.


def find_rectangles(view: TopView) -> list[FloatArray]:
    """The corners (4, 2) of each rectangle that is not a part of the table's own pattern."""
    candidates = propose_rectangles(view)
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
        near = np.sort(tree.query(outline))
        near = near[available[near]]
        shared = shapely.area(shapely.intersection(outlines[near], outline))
        # Prefer two cards to one outline around both, if together they score higher.
        inner = near[(shared > 0.9 * areas[near]) & (areas[near] < 0.7 * areas[index])]
        if len(inner) > 1:
            inner = inner[_suppress_overlaps(outlines[inner], scores[inner])]
        if scores[inner].sum() > 1.05 * scores[index]:
            available[index] = False
            continue
        kept.append(index)
        available[near[shared > 0.1 * np.minimum(areas[near], areas[index])]] = False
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
    sparse = probes_along(corners, np.roll(corners, -1, axis=1), PROBE_FRACTIONS[1::3])
    visible, edge = (flags.sum(axis=(1, 2)) for flags in _probe_edges(view, *sparse))
    likely = (edge >= 0.62 * visible) & (visible > 0)
    scores = np.zeros(len(rectangles))
    if not likely.any():
        return scores
    corners = corners[likely]
    lengths = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
    probes, outward = probes_along(corners, np.roll(corners, -1, axis=1))
    visible, edge = _probe_edges(view, probes, outward)
    outside, inside = probes + SIDE_OFFSET * outward, probes - SIDE_OFFSET * outward
    outer_edge = edge & (sample(view.foreground, outside) == 0)
    no_edge = visible & ~edge
    table_inside = sample(view.off_color, inside) == 0
    # Elsewhere, a side with no edge may be the seam between two cards that touch.
    on_bare_table = no_edge & table_inside

    steps = np.linspace(0.08, 0.92, 14)
    across, down = (corners[:, side, None, None] - corners[:, 0, None, None] for side in (1, 3))
    grid = corners[:, 0, None, None] + steps[:, None, None] * across + steps[:, None] * down
    area_visible, printed = _fraction(sample(view.visible, grid)), sample(view.foreground, grid)

    # A shadow touches what casts it, so a rectangle with four free sides is a blank card.
    free_edge = edge & (sample(view.off_color, outside) == 0) & ~table_inside
    is_blank_card = (free_edge.mean(axis=2).min(axis=1) > 0.85) & (area_visible > 0.98)
    has_central_print = _fraction(printed[:, 4:-4, 4:-4]) > 0.08
    is_outlined = _fraction(edge) > 0.9
    # A candidate with gaps in its outline must be larger and show more print.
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
    reward = outer_edge * np.where(table_inside, -0.5, 1) + 0.02 * edge
    evidence = reward - no_edge - 6 * on_bare_table - 0.1 * ~visible
    score = (evidence.mean(axis=2) * lengths).sum(axis=1)
    # A card of the table's own colour shows only as a uniform margin around its print.
    margin = sample(view.channels, inside).reshape(len(corners), -1, 4)
    uniform = colors.max_abs(margin - np.median(margin, axis=1, keepdims=True)) < 0.1
    is_faint = (uniform.mean(axis=1) > 0.7) & has_central_print
    faint_evidence = _fraction(outer_edge) - 3 * _fraction(on_bare_table)
    faint_score = 0.45 * lengths.sum(axis=1) * faint_evidence
    scores[likely] = is_card * np.maximum(score, is_faint * faint_score)
    return scores


def _probe_edges(
    view: TopView, probes: FloatArray, normals: FloatArray
) -> tuple[BoolImage, BoolImage]:
    """Which probes are visible, and which of those lie on an edge that runs along their line."""
    middles, step = to_complex(probes), _EDGE_OFFSET * to_complex(normals)
    crosswise, lengthwise = (
        from_complex(np.stack([middles + each, middles - each])) for each in (step, -1j * step)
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
    probes, outward = probes_along(corners, np.roll(corners, -1, axis=0))
    offsets = np.arange(-3, 3.1, 0.5)
    profiles = probes[:, :, None] + offsets[:, None] * outward[:, :, None]
    # Blur is symmetric in linear colour, not in log colour. The relief is scaled to match.
    values = np.exp(sample(view.channels, profiles)) * (1, 1, 1, 60)
    slopes = colors.max_abs(values[:, :, 2:] - values[:, :, :-2]) ** 2
    slopes *= slopes > 0.5 * slopes.max(axis=2, keepdims=True)
    shifts = (slopes * offsets[1:-1]).sum(axis=2) / (slopes.sum(axis=2) + 1e-9)
    usable = _probe_edges(view, probes, outward)[1]
    usable &= sample(view.visible, profiles).min(axis=2) > 0
    # Iteratively reweighted least squares, for an outward shift of each side and one rotation.
    center = corners.mean(axis=0)
    levers = ((probes - center)[..., ::-1] * (-1, 1) * outward).sum(axis=2)
    terms = np.column_stack([np.repeat(np.eye(4), len(PROBE_FRACTIONS), axis=0), levers.ravel()])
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
    """Split a row of square cards that lie edge to edge, if no print crosses the cuts."""
    spans = rectangle[[2, 4]] - rectangle[[1, 3]]
    long = 1 + 2 * int(spans.argmax())  # The index of the long axis's low limit.
    count = round(spans.max() / spans.min())
    if count < 2 or abs(spans.max() / spans.min() - count) > 0.1:
        return [rectangle]
    pieces = np.tile(rectangle, (count, 1))
    cuts = np.linspace(rectangle[long], rectangle[long + 1], count + 1)
    pieces[:, long], pieces[:, long + 1] = cuts[:-1], cuts[1:]
    corners = _corners(pieces[:-1])
    probes, normals = probes_along(corners[:, 1 if long == 1 else 3], corners[:, 2])
    is_seam = _probe_edges(view, probes, normals)[1].mean(axis=1) > 0.8
    band = sample(view.channels, np.stack([probes + step * normals for step in (-3, 0, 3)]))
    is_blank = np.ptp(band, axis=2).max(axis=(0, 2)) < 0.2
    return list(pieces) if (is_seam | is_blank).all() else [rectangle]
