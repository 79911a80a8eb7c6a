"""Prompts SAM at the points that depth suggests, and collects the masks that it is sure of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np
import shapely

from edge_vla_common.geometry.transforms import FloatArray, Pixel
from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.segmentation.learned.evidence import Evidence

if TYPE_CHECKING:
    from edge_vla_perception.segmentation.learned.sam import Sam

_MIN_STABILITY = 0.5
_MIN_PIXELS = 20
_SAME_BOX_IOU = 0.8
_MIN_PROMPT_GAP_M = 0.03
_MIN_PROMPT_INSET_M = 0.002


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mask on the evidence's grid.

    Attributes:
        quality: The IoU that SAM expects, lowered if the outline is vague. From 0 to 1. For a
            point it is also low if other masks are likely, so whole things often score little.
        point: The pixel that prompted it, or None for a box.
    """

    mask: Mask
    quality: float
    point: Pixel | None

    @cached_property
    def area(self) -> int:
        return int(self.mask.inside.sum())


class Proposer:
    """Encodes one crop, and then draws masks in it. No prompt is given twice."""

    def __init__(self, sam: "Sam", evidence: Evidence) -> None:
        self._sam, self._evidence = sam, evidence
        self._image = sam.encode(evidence.height_map.rgb[evidence.window])
        self._prompted = np.zeros(evidence.size[::-1], np.uint8)
        self._boxes: list[shapely.Polygon] = []

    def at_points(self, region: BoolImage, max_prompts: int) -> list[Proposal]:
        """Nested masks for points that are spread over a region, its widest parts first."""
        points = self._spread_points(region, max_prompts)
        return self._draw((np.reshape(points, (-1, 2)) + 0.5) / self._evidence.size, points)

    def in_boxes(self, regions: list[Mask], max_prompts: int) -> list[Proposal]:
        """The mask that fills the bounding box of each of the first distinct regions."""
        known = len(self._boxes)
        for region in regions:
            rows, columns = region.window
            box = shapely.box(columns.start, rows.start, columns.stop, rows.stop)
            shared = shapely.area(shapely.intersection(box, self._boxes))
            is_same = shared > _SAME_BOX_IOU * (box.area + shapely.area(self._boxes) - shared)
            if not is_same.any() and len(self._boxes) < known + max_prompts:
                self._boxes.append(box)
        bounds = shapely.bounds(self._boxes[known:]).reshape(-1, 4)
        return self._draw(bounds / np.tile(self._evidence.size, 2), [None] * len(bounds))

    def _draw(self, prompts: FloatArray, points: Sequence[Pixel | None]) -> list[Proposal]:
        proposals = []
        for start in range(0, len(prompts), 8):  # A few at a time, since logits are large.
            decoded = self._sam.decode(self._image, prompts[start : start + 8])
            for point, *outputs in zip(points[start:], *decoded, strict=False):
                for logits, score in zip(*outputs, strict=True):
                    stability = (logits > 1).sum() / max((logits > -1).sum(), 1)
                    if stability > _MIN_STABILITY:
                        quality = float(score * np.sqrt(stability))
                        proposals.append(Proposal(self._on_grid(logits), quality, point))
        return [each for each in proposals if each.area >= _MIN_PIXELS]

    def _spread_points(self, region: BoolImage, count: int) -> list[Pixel]:
        evidence = self._evidence
        insets = masks.distance_to_edge(region, 5) * (self._prompted == 0)
        points = []
        for _ in range(count):
            _, inset, _, point = cv2.minMaxLoc(insets)
            if inset <= evidence.in_pixels(_MIN_PROMPT_INSET_M):
                break
            points.append((point[0], point[1]))
            # Only this connected part is cleared, so that a small neighbour gets its own point.
            near = np.zeros_like(self._prompted)
            radius = max(round(2.5 * inset), evidence.in_pixels(_MIN_PROMPT_GAP_M))
            cv2.circle(near, point, radius, (1,), -1)
            near &= region
            cv2.floodFill(near, None, point, (2,))
            insets[near == 2] = 0
            cv2.circle(self._prompted, point, 3, (1,), -1)
        return points

    def _on_grid(self, logits: FloatImage) -> Mask:
        """A mask without the specks that SAM scatters around it."""
        inside = cv2.resize(logits, self._evidence.size) > 0
        _, labels, stats, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
        areas = stats[:, cv2.CC_STAT_AREA]
        areas[0] = 0
        return masks.cropped((areas > 0.05 * areas.max())[labels])
