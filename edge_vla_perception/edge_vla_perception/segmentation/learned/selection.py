"""Turns SAM's nested and overlapping proposals into one label for each physical thing.

The best proposals tile the crop with pieces. Pieces of one thing are then joined, the surest first.
"""

from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging import masks
from edge_vla_perception.segmentation.learned.evidence import Evidence
from edge_vla_perception.segmentation.learned.joining import affinity
from edge_vla_perception.segmentation.learned.piece import Piece
from edge_vla_perception.segmentation.learned.proposals import Proposal
from edge_vla_perception.segmentation.learned.relations import MIN_RISE_M

Labels = NDArray[np.int32]

_MIN_QUALITY = 0.55
_SMALL_AREA_M2, _MIN_SMALL_QUALITY = 1e-3, 0.75  # Most small, vague masks are fragments.
_MIN_FREE_FRACTION = 0.15  # A proposal adds a piece if this much of it is in no piece yet.
_MAX_CRACK_PX = 3
_MIN_BUMP_QUALITY, _MAX_BUMP_FRACTION = 0.8, 0.35


def select(evidence: Evidence, proposals: list[Proposal]) -> Labels:
    """A label image in which each thing has a positive number."""
    labels = tile(evidence, proposals)
    count = labels.max() + 1
    shared = np.array(
        [np.bincount(masks.values_in(labels, x.mask), minlength=count) for x in proposals]
    )
    pieces = [Piece(evidence, labels == label, shared[:, label]) for label in range(1, count)]
    pieces = [each for each in pieces if each.inside.any()]

    @cache
    def score(pair: tuple[Piece, Piece]) -> float:
        return affinity(*pair, proposals)

    while len(pieces) > 1:
        pieces.sort(key=lambda each: -each.area)
        large, small = best = max(combinations(pieces, 2), key=score)
        if not score(best):
            break
        pieces = [large.joined(small), *(each for each in pieces if each not in best)]
    for label, piece in enumerate(pieces, 1):
        labels[piece.inside] = label
    return labels


def tile(evidence: Evidence, proposals: list[Proposal]) -> Labels:
    """Give each pixel to the best proposal that covers it."""
    labels, count = np.zeros(evidence.size[::-1], np.int32), 0
    # SAM often takes a shadow along with its thing. Sharp depth shows that it is level.
    is_bare = evidence.level & evidence.like_table & (not evidence.height_map.blurs_edges)
    small_px = _SMALL_AREA_M2 / evidence.pixel_m**2
    good = [
        x for x in proposals if x.quality > (_MIN_QUALITY, _MIN_SMALL_QUALITY)[x.area < small_px]
    ]
    for proposal in sorted(
        good, key=lambda each: -each.quality * _fit_to_seams(evidence, each.mask)
    ):
        window = labels[proposal.mask.window]
        free = proposal.mask.inside & (window == 0) & ~is_bare[proposal.mask.window]
        parts = [Mask((0, 0), free)]
        if free.sum() < 0.9 * proposal.area:
            if not evidence.height_map.blurs_edges:  # A mask of a group leaves bits of each thing.
                parts = list(masks.components(masks.dilate(free, _MAX_CRACK_PX)))
            # Drop the fringe by which masks of one thing differ.
            free &= masks.dilate(masks.erode_cropped(free, 2), 3)
        if free.sum() > _MIN_FREE_FRACTION * proposal.area:
            for part in (masks.intersect(each, free) for each in parts):
                if part.inside.any():
                    count += 1
                    window[part.window][part.inside] = count
    if not evidence.height_map.blurs_edges:
        for proposal in good:
            if _stands_out(evidence, proposal, labels):
                count += 1
                labels[proposal.mask.window][proposal.mask.inside] = count
    return labels


def _stands_out(evidence: Evidence, proposal: Proposal, labels: Labels) -> bool:
    """Whether a sure mask rises from the middle of a larger piece, which has swallowed it."""
    host = np.bincount(masks.values_in(labels, proposal.mask)).argmax()
    if proposal.quality < _MIN_BUMP_QUALITY or not host:
        return False
    if proposal.area > _MAX_BUMP_FRACTION * (labels == host).sum():
        return False
    inside, window = masks.with_margin(proposal.mask, 4, labels.shape)
    ring = masks.dilate(inside, 4) & ~masks.dilate(inside)
    heights_m, on_host = evidence.height_m[window], ring & (labels[window] == host)
    if on_host.sum() < 0.15 * ring.sum() or evidence.near_seams[window][ring].mean() < 0.8:
        return False
    return bool(np.median(heights_m[inside]) > np.percentile(heights_m[on_host], 75) + MIN_RISE_M)


def _fit_to_seams(evidence: Evidence, mask: Mask) -> float:
    """Near 1 for a mask that seams enclose and do not cross, as for a convex thing. At least 0."""
    insets = masks.distance_to_edge(mask.inside)
    outline = evidence.near_seams[mask.window][insets == insets[mask.inside].min()]
    inner = evidence.seams[mask.window][insets > evidence.seam_px + 1]
    crossed = inner.sum() / mask.inside.sum()
    return float((0.6 + 0.4 * outline.mean()) * (1 - min(crossed, 0.3)))
