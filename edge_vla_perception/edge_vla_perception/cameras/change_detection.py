"""Detects whether a frame differs from an earlier one, to avoid segmenting a still scene again.

Each comparison estimates the sensor's noise from the two frames. In doubt, it reports a change.
"""

from functools import cached_property

import cv2
import numpy as np

from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.imaging.colors import BLACK_LEVEL
from edge_vla_perception.imaging.masks import BoolImage, FloatImage

_MAD_TO_SIGMA = 1.48  # From median absolute deviation to standard deviation.
_COLOR_CELL_M = 0.006  # Colours are averaged over cells of this size.
_MAX_COLOR_CHANGE = 0.02  # A fraction of the colour value: half the faintest card's contrast.
_MAX_EDGE_FLICKER = 0.3  # At an edge, a cell may change by this fraction of the local contrast.
_MAX_COLOR_NOISE = 8.0  # In 8-bit levels.
_DEPTH_WINDOW_M = 0.024  # Changes in depth are counted in windows of this size.
_EDGE_JITTER_M = 0.0015  # A depth edge may jitter sideways by this much anywhere.
_MAX_EDGE_SHIFT_M = 0.001  # The further shift that is allowed, averaged over a window.
_MIN_DEPTH_STEP_M = 0.003
_MAX_HOLE_CHANGE = 0.8  # The fraction of a window that may lose or gain its depth readings.


class ChangeDetector:
    """Compares frames with a reference frame. ``pixel_m`` is the width of a pixel on the table."""

    def __init__(self, reference: Frame, pixel_m: float) -> None:
        self._reference = reference
        self._pixel_m = pixel_m

    def is_unchanged(self, frame: Frame) -> bool:
        return (
            frame.lens == self._reference.lens
            and not self._changed_colors(frame).any()
            and not self._changed_depths(frame).any()
        )

    def changed_pixels(self, frame: Frame) -> BoolImage:
        """Where a frame differs, to within a centimetre."""
        if frame.lens != self._reference.lens:
            return np.ones(frame.depth_m.shape, dtype=bool)
        cells = self._changed_colors(frame).any(axis=2).view(np.uint8)
        in_color = cv2.resize(cells, frame.depth_m.shape[::-1], interpolation=cv2.INTER_NEAREST)
        return np.asarray((in_color > 0) | self._changed_depths(frame))

    def _in_pixels(self, length_m: float) -> int:
        return max(1, round(length_m / self._pixel_m))

    def _color_cells(self, frame: Frame) -> FloatImage:
        scale = 1 / self._in_pixels(_COLOR_CELL_M)
        cells = cv2.resize(frame.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return np.asarray(cells, np.float32)

    @cached_property
    def _reference_colors(self) -> tuple[FloatImage, FloatImage]:
        """The colour of each cell, and how far it may change."""
        cells = self._color_cells(self._reference)
        contrast = cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        limits = np.maximum(_MAX_COLOR_CHANGE * (cells + BLACK_LEVEL), _MAX_EDGE_FLICKER * contrast)
        return cells, 1 + limits

    def _changed_colors(self, frame: Frame) -> BoolImage:
        cells, limits = self._reference_colors
        changes = np.abs(self._color_cells(frame) - cells)
        # Estimate noise from the mean. Most changes round to 0, so the median would be 0.
        noise = min(8 * float(changes.mean()), _MAX_COLOR_NOISE)
        return np.asarray(changes > limits + noise)

    def _disparity(self, frame: Frame) -> FloatImage:
        """Inverse depth, whose noise is the same at any distance, scaled to metres at the table."""
        return np.float32((self._pixel_m * frame.intrinsics.fx) ** 2) / frame.depth_m

    @cached_property
    def _reference_disparity(self) -> tuple[FloatImage, FloatImage, FloatImage]:
        """The disparity, and its minimum and maximum around each pixel. All are NaN in holes."""
        disparity = self._disparity(self._reference)
        holes = np.isnan(disparity)
        kernel = np.ones((2 * self._in_pixels(_EDGE_JITTER_M) + 1,) * 2, np.uint8)
        local_min = cv2.erode(np.where(holes, np.float32(np.inf), disparity), kernel)
        local_max = cv2.dilate(np.where(holes, np.float32(0), disparity), kernel)
        local_min[holes] = local_max[holes] = np.nan
        return disparity, local_min, local_max

    def _changed_depths(self, frame: Frame) -> BoolImage:
        (before, local_min, local_max), current = self._reference_disparity, self._disparity(frame)
        new_holes = np.isnan(current).astype(np.float32) - np.isnan(before)
        rises_m = (current[::8, ::8] - before[::8, ::8]).ravel()
        rises_m = rises_m[np.isfinite(rises_m)]
        if not rises_m.size:
            return np.ones(current.shape, dtype=bool)
        # Subtract the median, so that a camera that has moved does not count as noise.
        noise_m = _MAD_TO_SIGMA * float(np.median(np.abs(rises_m - np.median(rises_m))))
        step_m = max(_MIN_DEPTH_STEP_M, 2.5 * noise_m)
        steps = (current > local_max + step_m).astype(np.float32) - (current < local_min - step_m)
        has_moved = self._window_means(steps) >= _MAX_EDGE_SHIFT_M / _DEPTH_WINDOW_M
        return has_moved | (self._window_means(new_holes) > _MAX_HOLE_CHANGE)

    def _window_means(self, values: FloatImage) -> FloatImage:
        """The magnitude of the mean around each pixel."""
        window = (self._in_pixels(_DEPTH_WINDOW_M),) * 2
        return np.asarray(np.abs(cv2.blur(values, window, borderType=cv2.BORDER_CONSTANT)))
