"""Stereo depth smears each object over its background. Colour tells where it really ends."""

import cv2
import numpy as np

from edge_vla_common.scene import Picture
from edge_vla_perception import regions
from edge_vla_perception.regions import Flags

_WIDTH_RAD = 0.03
_SMOOTH = 0.07
_LIKE_BACKGROUND = 0.16


def find_halo(rgb: Picture, above: Flags, focal_px: float) -> Flags:
    """The pixels of ``above`` that the background reaches without crossing an edge of colour."""
    width_px = round(_WIDTH_RAD * focal_px)
    logs = regions.log_colors(cv2.GaussianBlur(rgb, (0, 0), 1.2))
    steps = regions.strongest(cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    background = ~regions.grow(above, 3)
    weights, size = background.astype(np.float32), (2 * width_px + 9,) * 2
    around = cv2.blur(logs * weights[..., None], size) / (cv2.blur(weights, size)[..., None] + 1e-6)
    passable = (steps < _SMOOTH) | (regions.strongest(logs - around) < _LIKE_BACKGROUND)
    passable = regions.grow(regions.shrink(passable))
    reached = background
    for _ in range(width_px + 3):
        reached = background | (regions.grow(reached) & passable)
    # What is left of the halo is thin: grain, and the edges of shadows.
    return above & ~regions.grow(regions.shrink(above & ~reached, 3), 3)
