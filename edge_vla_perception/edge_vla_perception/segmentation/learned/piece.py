"""A piece of a segmentation, which is a thing or a part of one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.segmentation.learned.evidence import Evidence

_MIN_COVERED = 0.6  # A mask includes a piece if it covers this fraction of it.
_BORDER_GAP_PX = 4  # Pieces this near to each other are neighbours.


@dataclass(frozen=True, eq=False)
class Piece:
    """Pixels of one thing.

    Attributes:
        inside: Its pixels, in the evidence's whole grid.
        shared: For each proposal, how many of those it covers.
    """

    evidence: Evidence
    inside: BoolImage
    shared: NDArray[np.intp]

    def joined(self, other: "Piece") -> "Piece":
        return Piece(self.evidence, self.inside | other.inside, self.shared + other.shared)

    @cached_property
    def mask(self) -> Mask:
        return masks.cropped(self.inside)

    @cached_property
    def area(self) -> int:
        return int(self.mask.inside.sum())

    @cached_property
    def thickness_px(self) -> float:
        return masks.thickness_px(self.mask.inside)

    @property
    def length_m(self) -> float:
        """Its length in the image, at the table's scale."""
        return float(2 * self.axis[2][0] * self.evidence.pixel_m)

    @cached_property
    def included_by(self) -> BoolImage:
        """For each proposal, whether it includes the piece."""
        return self.shared > _MIN_COVERED * self.area

    @cached_property
    def surroundings(self) -> BoolImage:
        return masks.dilate(self.inside, _BORDER_GAP_PX)

    @cached_property
    def outline(self) -> Mask:
        return Mask(self.mask.origin, self.mask.inside & ~masks.erode_cropped(self.mask.inside))

    @cached_property
    def outline_px(self) -> NDArray[np.intp]:
        """The row and column of each pixel of the outline."""
        return np.asarray(np.argwhere(self.outline.inside) + self.mask.origin[::-1])

    @cached_property
    def points_m(self) -> FloatArray:
        """A sample of its measured points, clear of its edge if it is wide enough."""
        known = masks.intersect(self.mask, self.evidence.measured).inside
        core = known & masks.erode_cropped(self.mask.inside)
        points_m = self.evidence.points_m[self.mask.window][core if core.sum() > 20 else known]
        return np.asarray(points_m[:: 1 + len(points_m) // 400], np.float64)

    @cached_property
    def log_color(self) -> FloatArray:
        return np.asarray(np.median(masks.values_in(self.evidence.log_colors, self.mask), axis=0))

    @cached_property
    def log_colors(self) -> FloatArray:
        """A sample of its colours."""
        log_colors = masks.values_in(self.evidence.log_colors, self.mask)
        return np.asarray(log_colors[:: 1 + len(log_colors) // 100])

    @cached_property
    def axis(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """In the image: its centre, its long direction, and its half length and half width."""
        pixels = np.argwhere(self.mask.inside)[:, ::-1] + self.mask.origin
        variances, directions = np.linalg.eigh(np.cov(pixels.T))
        return pixels.mean(axis=0), directions[:, 1], np.sqrt(3 * variances[::-1] + 0.25)
