"""Corrects edge bleeding: stereo depth spreads each object a little over its background.

The colour image has sharp edges, so it shows where the object really ends.
"""

import cv2
import numpy as np

from edge_vla_common.types.scene import Picture
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage

_BLEED_WIDTH_RAD = 0.03  # How far depth may bleed, as an angle seen from the camera.
_MAX_SMOOTH_GRADIENT = 0.07  # A larger step in log colour is an edge.
_TABLE_COLOR_SPREAD = 0.16  # The scale of the table's own variation, in log colour.


def snap_to_color_edges(
    rgb: Picture, above: BoolImage, at_table: BoolImage, focal_px: float
) -> BoolImage:
    """Return the region ``above`` the table, with its boundary moved onto colour edges.

    Pixels that the background reaches without crossing an edge are removed. Low parts that the
    sensor missed, such as the bottom of a bowl, are added from those ``at_table`` height.
    """
    logs = colors.to_log(cv2.GaussianBlur(rgb, (0, 0), 1.2))
    gradient = colors.max_abs(cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    smooth = masks.erode(gradient < _MAX_SMOOTH_GRADIENT)
    offsets = logs - np.median(logs[::4, ::4][at_table[::4, ::4]], axis=0).astype(np.float32)
    chroma_gap, brighter = colors.max_abs(colors.chroma(offsets)), offsets[..., 1]
    unlike_table = (chroma_gap > 1.5 * _TABLE_COLOR_SPREAD) | (brighter > 4 * _TABLE_COLOR_SPREAD)
    like_table = masks.erode((chroma_gap < _TABLE_COLOR_SPREAD / 2) & (np.abs(brighter) < 0.3))

    missed = _flood(masks.erode(above, 4), smooth & unlike_table & (at_table | above)) & at_table
    above = above | (masks.dilate(missed, 2) & at_table)
    # The background spreads without limit over the table's colour, and a short way over others.
    background = ~masks.dilate(above, 3)
    background |= _flood(background, like_table)
    passable = masks.dilate(smooth | like_table)
    for _ in range(round(_BLEED_WIDTH_RAD * focal_px) + 3):
        background |= masks.dilate(background) & passable
    # The opening removes thin remains, such as wood grain and the edges of shadows.
    return above & masks.opening(above & ~background, 3)


def _flood(seeds: BoolImage, passable: BoolImage) -> BoolImage:
    """The connected components of ``passable`` that contain a seed."""
    count, labels = cv2.connectedComponents(passable.astype(np.uint8), connectivity=4)
    is_seeded = np.bincount(labels[seeds & passable], minlength=count) > 0
    return np.asarray(is_seeded[labels])
