"""Stereo depth smears each object over its background. Colour tells where it really ends."""

import cv2
import numpy as np

from edge_vla_common.types.scene import Picture
from edge_vla_perception.segmentation import regions
from edge_vla_perception.segmentation.regions import Flags

_WIDTH_RAD = 0.03
_SMOOTH = 0.07
_LIKE_TABLE = 0.16


def snap_to_colors(rgb: Picture, above: Flags, level: Flags, focal_px: float) -> Flags:
    """``above`` without what the background reaches without crossing an edge of colour.

    Low parts that the sensor missed, such as the bottom of a bowl, are added in the same way.
    """
    width_px = round(_WIDTH_RAD * focal_px)
    logs = regions.log_colors(cv2.GaussianBlur(rgb, (0, 0), 1.2))
    steps = regions.strongest(cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    smooth = regions.shrink(steps < _SMOOTH)
    offsets = logs - np.median(logs[::4, ::4][level[::4, ::4]], axis=0).astype(np.float32)
    tinted = regions.strongest(regions.tints(offsets))
    foreign = (tinted > 1.5 * _LIKE_TABLE) | (offsets[..., 1] > 4 * _LIKE_TABLE)
    like_table = regions.shrink((tinted < _LIKE_TABLE / 2) & (np.abs(offsets[..., 1]) < 0.3))

    missed = _reach(regions.shrink(above, 4), smooth & foreign & (level | above)) & level
    above = above | (regions.grow(missed, 2) & level)
    background = ~regions.grow(above, 3)
    passable = regions.grow(smooth | like_table)
    # Only what looks like the table may be lost to any width.
    reached = background | _reach(background, like_table)
    for _ in range(width_px + 3):
        reached |= regions.grow(reached) & passable
    # What is left of the halo is thin: grain, and the edges of shadows.
    return above & regions.grow(regions.shrink(above & ~reached, 3), 3)


def _reach(start: Flags, passable: Flags) -> Flags:
    """The connected parts of ``passable`` that overlap ``start``."""
    count, labels = cv2.connectedComponents(passable.astype(np.uint8), connectivity=4)
    touched = np.bincount(labels[start & passable], minlength=count) > 0
    return np.asarray(touched[labels])
