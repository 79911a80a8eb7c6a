"""Whether a frame shows anything that an earlier one did not, far quicker than a full pass can.

The sensor's noise is measured in each comparison. In doubt, the answer is that something changed.
"""

from functools import cached_property

import cv2
import numpy as np

from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.segmentation.regions import Floats

_MAD_TO_SIGMA = 1.48
# Colours are compared in cells. One may change by half of the faintest edge that makes a card,
# and by a share of the contrast around it, since edges shimmer.
_CELL_M = 0.006
_COLOR_SHARE, _BLACK_LEVEL = 0.02, 16
_SHIMMER = 0.3
_MAX_COLOR_NOISE = 8.0
# Depths are compared in windows. An edge may flicker, but one that moved has done so all along.
_WINDOW_M = 0.024
_FLICKER_M, _EDGE_SHIFT_M = 0.0015, 0.001
_MIN_STEP_M = 0.003
_MAX_LOST = 0.8


class Snapshot:
    """A frame to compare later ones with. ``pixel_m`` is the width of a pixel on the table."""

    def __init__(self, frame: Frame, pixel_m: float) -> None:
        self._frame = frame
        self._pixel_m = pixel_m

    def matches(self, frame: Frame) -> bool:
        return (
            frame.lens == self._frame.lens and self._same_colors(frame) and self._same_depths(frame)
        )

    def _in_pixels(self, length_m: float) -> int:
        return max(1, round(length_m / self._pixel_m))

    def _cells_of(self, frame: Frame) -> Floats:
        scale = 1 / self._in_pixels(_CELL_M)
        cells = cv2.resize(frame.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return np.asarray(cells, np.float32)

    @cached_property
    def _colors_and_leeway(self) -> tuple[Floats, Floats]:
        colors = self._cells_of(self._frame)
        contrast = cv2.morphologyEx(colors, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        return colors, 1 + np.maximum(_COLOR_SHARE * (colors + _BLACK_LEVEL), _SHIMMER * contrast)

    def _same_colors(self, frame: Frame) -> bool:
        colors, leeway = self._colors_and_leeway
        gaps = np.abs(self._cells_of(frame) - colors)
        # Most gaps round to 0, which a median would take for no noise at all.
        noise = min(8 * float(gaps.mean()), _MAX_COLOR_NOISE)
        return bool((gaps <= leeway + noise).all())

    def _nearness_of(self, frame: Frame) -> Floats:
        """Inverse depth, in which noise is alike at any distance, scaled to metres at the table."""
        return np.float32((self._pixel_m * frame.intrinsics.fx) ** 2) / frame.depth_m

    @cached_property
    def _nearness_and_range(self) -> tuple[Floats, Floats, Floats]:
        """Also the least and the greatest within a flicker of each pixel, or NaN in a hole."""
        nearness = self._nearness_of(self._frame)
        holes = np.isnan(nearness)
        kernel = np.ones((2 * self._in_pixels(_FLICKER_M) + 1,) * 2, np.uint8)
        least = cv2.erode(np.where(holes, np.float32(np.inf), nearness), kernel)
        most = cv2.dilate(np.where(holes, np.float32(0), nearness), kernel)
        least[holes] = most[holes] = np.nan
        return nearness, least, most

    def _same_depths(self, frame: Frame) -> bool:
        (before, least, most), now = self._nearness_and_range, self._nearness_of(frame)
        if self._largest_mean(np.isnan(now).astype(np.float32) - np.isnan(before)) > _MAX_LOST:
            return False
        rises_m = (now[::8, ::8] - before[::8, ::8]).ravel()
        rises_m = rises_m[np.isfinite(rises_m)]
        if not rises_m.size:
            return False
        # A camera that has moved changes every depth alike, and that is no noise.
        noise_m = _MAD_TO_SIGMA * float(np.median(np.abs(rises_m - np.median(rises_m))))
        step_m = max(_MIN_STEP_M, 2.5 * noise_m)
        steps = (now > most + step_m).astype(np.float32) - (now < least - step_m)
        return self._largest_mean(steps) < _EDGE_SHIFT_M / _WINDOW_M

    def _largest_mean(self, values: Floats) -> float:
        window = (self._in_pixels(_WINDOW_M),) * 2
        means = cv2.blur(values, window, borderType=cv2.BORDER_CONSTANT)
        return float(cv2.norm(means, cv2.NORM_INF))
