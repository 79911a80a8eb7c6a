"""An example `Segmenter`: every connected blob of pixels above the table is one object.

It returns only masks, and leaves the measuring to perception. Unlike the built-in segmenter, it
misses flat objects, and merges objects that touch in the image.
"""

import numpy as np
from scipy import ndimage

from edge_vla_common.types.frames import InstanceMask, PosedFrame

MIN_HEIGHT_M = 0.008
MIN_PIXELS = 50


class ExampleSegmenter:
    """Thresholds the height above the table, and labels the connected components."""

    def segment(self, frame: PosedFrame) -> list[InstanceMask]:
        height_m = frame.point_cloud_m()[..., 2] - frame.workspace.surfaces[0].z_m
        # Closing fills small holes in the depth image.
        labels, _ = ndimage.label(ndimage.binary_closing(height_m > MIN_HEIGHT_M, iterations=2))
        large = np.flatnonzero(np.bincount(labels.ravel()) >= MIN_PIXELS)
        return [InstanceMask.from_image(labels == label) for label in large if label]
