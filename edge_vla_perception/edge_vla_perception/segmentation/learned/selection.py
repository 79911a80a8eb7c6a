"""Turns SAM's nested and overlapping proposals into one label for each physical thing.

The best proposals tile the crop with pieces. Neighbouring pieces are then joined where depth shows
one continuous surface, or where points on each of them prompt masks that include the other.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging import masks
from edge_vla_perception.segmentation.learned.evidence import Evidence
from edge_vla_perception.segmentation.learned.proposals import Proposal

Labels = NDArray[np.int32]

_MIN_QUALITY = 0.55
_MIN_FREE_FRACTION = 0.15  # A proposal adds a piece if this much of it is in no piece yet.
_MIN_COVERED = 0.6  # A mask includes a piece if it covers this fraction of it.
_MAX_SEAM_FRACTION = 0.35  # Two pieces are continuous if less of their border is a seam.
_BORDER_GAP_PX = 4  # Pieces this near to each other are neighbours.
_MIN_BORDER_M = 0.008


def select(evidence: Evidence, proposals: list[Proposal]) -> Labels:
    """A label image in which each thing has a positive number."""
    labels = _tile(evidence, proposals)
    graph = _Graph.of(evidence, labels, proposals)
    owners = np.arange(labels.max() + 1, dtype=np.int32)
    while pair := graph.best_pair():
        graph.join(*pair)
        owners[owners == pair[1]] = pair[0]
    return owners[labels]


def _tile(evidence: Evidence, proposals: list[Proposal]) -> Labels:
    """Give each pixel to the best proposal that covers it."""
    labels, count = np.zeros(evidence.size[::-1], np.int32), 0
    good = [each for each in proposals if each.quality > _MIN_QUALITY]
    for proposal in sorted(
        good, key=lambda each: -each.quality * _fit_to_seams(evidence, each.mask)
    ):
        window = labels[proposal.mask.window]
        free = proposal.mask.inside & (window == 0)
        if free.sum() < 0.9 * proposal.area:  # Drop the fringe by which masks of one thing differ.
            free &= masks.dilate(masks.erode_cropped(free, 2), 3)
        if free.sum() > _MIN_FREE_FRACTION * proposal.area:
            count += 1
            window[free] = count
    return labels


def _fit_to_seams(evidence: Evidence, mask: Mask) -> float:
    """Near 1 for a mask that seams enclose and do not cross, as for a convex thing. At least 0."""
    insets = masks.distance_to_edge(mask.inside)
    outline = evidence.near_seams[mask.window][insets == insets[mask.inside].min()]
    inner = evidence.seams[mask.window][insets > evidence.seam_px + 1]
    crossed = inner.sum() / mask.inside.sum()
    return float((0.6 + 0.4 * outline.mean()) * (1 - min(crossed, 0.3)))


@dataclass
class _Graph:
    """The evidence for joining pieces. Each array is indexed by label, and label 0 is nothing.

    Attributes:
        borders: The length of the border between two pieces, in metres.
        measured: The part of that length which has depth.
        seams: The part of that which is a seam.
        shared: For each proposal, how many pixels of each piece it covers.
        sources: For each proposal, the piece that its point is on. 0 for a box.
        prompts: For each proposal, a number that is the same for the masks of one point.
    """

    pixel_m: float
    areas: FloatArray
    borders: FloatArray
    measured: FloatArray
    seams: FloatArray
    shared: FloatArray
    sources: Labels
    prompts: Labels

    @classmethod
    def of(cls, evidence: Evidence, labels: Labels, proposals: list[Proposal]) -> "_Graph":
        count, gap = labels.max() + 1, _BORDER_GAP_PX
        lengths = np.zeros((3, count, count))
        seams, known = masks.dilate(evidence.seams), evidence.measured
        for one, other in ((np.s_[gap:], np.s_[:-gap]), (np.s_[:, gap:], np.s_[:, :-gap])):
            is_border = (labels[one] != labels[other]) & (labels[one] > 0) & (labels[other] > 0)
            is_measured = is_border & known[one] & known[other]
            is_seam = is_measured & (seams[one] | seams[other])
            for total, flags in zip(lengths, (is_border, is_measured, is_seam), strict=True):
                np.add.at(total, (labels[one][flags], labels[other][flags]), evidence.pixel_m / gap)
        shared = [np.bincount(masks.values_in(labels, x.mask), minlength=count) for x in proposals]
        points = [each.point for each in proposals]
        return cls(
            evidence.pixel_m,
            np.bincount(labels.ravel()).astype(float),
            *(lengths + lengths.transpose(0, 2, 1)),
            np.array(shared, float).reshape(-1, count),
            np.array([labels[each[::-1]] if each else 0 for each in points], np.int32),
            np.array([points.index(each) for each in points], np.int32),
        )

    def best_pair(self) -> tuple[int, int] | None:
        """The larger and the smaller of the two pieces that are most surely one thing, if any."""
        includes = self.shared > _MIN_COVERED * np.maximum(self.areas, 1)
        best, best_score = None, 0.0
        for pair in np.argwhere(np.triu(self.borders, 1) > _MIN_BORDER_M).tolist():
            large, small = sorted(pair, key=lambda each: -self.areas[each])
            if (score := self._affinity(large, small, includes)) > best_score:
                best, best_score = (large, small), score
        return best

    def _affinity(self, large: int, small: int, includes: NDArray[np.bool_]) -> float:
        has_both = includes[:, large] & includes[:, small]
        measured_m = self.measured[large, small]
        seam_fraction = self.seams[large, small] / measured_m if measured_m > _MIN_BORDER_M else 1
        up, down = (self._support(each, has_both) for each in (small, large))
        if seam_fraction < _MAX_SEAM_FRACTION:
            is_long = measured_m > 0.5 * np.sqrt(self.areas[small]) * self.pixel_m
            return (
                (2 - seam_fraction) if has_both.any() or (is_long and seam_fraction < 0.15) else 0
            )
        if not has_both.any():
            return 0
        up, down = (0.5 if each is None else each for each in (up, down))
        return float(up * down) if min(up, down) >= 0.25 and up + down >= 1 else 0

    def _support(self, piece: int, has_both: NDArray[np.bool_]) -> float | None:
        """The fraction of the points on a piece that prompt one of some masks."""
        is_own = self.sources == piece
        total = len(set(self.prompts[is_own]))
        return len(set(self.prompts[is_own & has_both])) / total if total else None

    def join(self, kept: int, dropped: int) -> None:
        self.sources[self.sources == dropped] = kept
        lengths = (self.borders, self.measured, self.seams)
        for table in (self.areas, self.shared.T, *lengths, *(each.T for each in lengths)):
            table[kept] += table[dropped]
            table[dropped] = 0
