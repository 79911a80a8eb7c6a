"""Compares a frame's depth with earlier frames', to show where things have arrived and left.

This does not depend on how the frames were segmented, nor on which face a thing shows.
"""

import cv2
import numpy as np

from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import FloatImage
from edge_vla_perception.measurement.height_map import HeightMap

_MIN_CHANGE_M = 0.004
_MIN_KNOWN_FRACTION = 0.3  # With less depth on a mask, before or after, its change is unknown.


class DepthChanges:
    """The change from the last height that each pixel showed, with the robot out of the way.

    Attributes:
        heights_m: Each pixel's latest known z, or NaN. The next frame is compared with these.
    """

    def __init__(self, height_map: HeightMap, earlier_m: FloatImage | None) -> None:
        is_known = height_map.measured & ~height_map.occluders
        if earlier_m is None or earlier_m.shape != is_known.shape:
            earlier_m = np.full(is_known.shape, np.nan, np.float32)
        heights_m = height_map.height_m + np.float32(height_map.table_z_m)
        self.heights_m: FloatImage = np.where(is_known, heights_m, earlier_m)
        self._is_known, self._earlier_m = is_known, earlier_m
        self._tolerance_m = max(_MIN_CHANGE_M, 5 * height_map.noise_m)

    def risen(self, mask: Mask) -> Mask:
        """The part of a mask where something has arrived."""
        return self._beyond(mask, 1)

    def sunk(self, mask: Mask) -> Mask:
        """The part of a mask from which something has left."""
        return self._beyond(mask, -1)

    def fractions(self, mask: Mask) -> tuple[float, float] | None:
        """The fractions of a mask that have risen and that have sunk, or None if unknown."""
        is_known = self._is_known[mask.window] & np.isfinite(self._earlier_m[mask.window])
        count = int((mask.inside & is_known).sum())
        if count <= _MIN_KNOWN_FRACTION * mask.inside.sum():
            return None
        risen, sunk = (int(self._beyond(mask, sign).inside.sum()) for sign in (1, -1))
        return risen / count, sunk / count

    def _beyond(self, mask: Mask, sign: int) -> Mask:
        """Each pixel is compared with its earlier neighbours too, since depth edges jitter."""
        inside, window = masks.with_margin(mask, 1, self._is_known.shape)
        earlier_m = sign * self._earlier_m[window]
        limits_m = cv2.dilate(np.nan_to_num(earlier_m, nan=-1e3), np.ones((3, 3), np.uint8))
        inside &= self._is_known[window] & np.isfinite(earlier_m)
        inside &= sign * self.heights_m[window] > limits_m + self._tolerance_m
        return Mask((window[1].start, window[0].start), inside)
