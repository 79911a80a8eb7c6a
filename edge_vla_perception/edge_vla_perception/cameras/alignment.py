"""Detects depth that is not registered to the colour image, by comparing their edges."""

import cv2
import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.cameras.frame import Frame

_WIDTH_PX = 320  # Images are compared at this width. The pixel lengths below refer to it.
_MAX_SHIFT_PX = 32
_TOLERANCE_PX = 3  # In registered images, depth and colour edges are at most this far apart.
_ZOOMS = (1.0, 0.9, 1.1, 0.8, 1.2, 0.7, 1.3, 1.4, 1.5)  # Tried for unequal fields of view.
_MIN_DEPTH_STEP_RATIO = 0.015  # A depth edge is a step of this fraction of the distance.
# A colour edge has full strength at this multiple of the mean gradient, clipped to this range. So a
# faint outline counts in a plain image, and texture does not count in a detailed one.
_FULL_EDGE_RATIO, _FULL_EDGE_RANGE = 5.0, (12.0, 200.0)
_MAX_DEPTH_M = 3.0  # Farther away, noise alone makes such steps.
_MIN_EDGE_PX = 60
_MIN_GAIN = 1.25  # Misalignment is reported if a shift or zoom improves the fit by this factor.
# The shifted fit must also reach _MIN_FIT. Few edge pixels can match a printed pattern by chance,
# so the required fit rises towards 1 as their number falls from _MANY_EDGES_PX.
_MIN_FIT, _MANY_EDGES_PX = 0.4, 700


def check_alignment(frame: Frame) -> bool:
    """Raise ``BAD_FRAME`` if shifted or zoomed depth edges fit the colour edges much better.

    Returns:
        Whether the frame has enough depth edges for this check.
    """
    height, width = frame.depth_m.shape
    size = _WIDTH_PX, max(round(height * _WIDTH_PX / width), 1)
    depth_m = cv2.resize(frame.depth_m, size, interpolation=cv2.INTER_NEAREST)
    edge_axes, pixels = _depth_edges(np.minimum(depth_m, _MAX_DEPTH_M))
    if len(pixels) < _MIN_EDGE_PX:
        return False
    rgb = cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA)
    color_edges = _color_edges(np.asarray(rgb))
    small_shifts = slice(_MAX_SHIFT_PX - _TOLERANCE_PX, _MAX_SHIFT_PX + _TOLERANCE_PX + 1)
    unshifted_fit = _fit_by_shift(color_edges, edge_axes, pixels)[small_shifts, small_shifts].max()
    if _MIN_GAIN * unshifted_fit >= 1:  # A fit is at most 1, so no shift can gain enough.
        return True
    center = np.array(size) / 2
    fits = np.array(
        [_fit_by_shift(color_edges, edge_axes, center + (pixels - center) * z) for z in _ZOOMS]
    )
    required_fit = max(_MIN_FIT, 1 - len(pixels) / _MANY_EDGES_PX)
    if fits.max() > max(_MIN_GAIN * unshifted_fit, required_fit):
        zoom, *shift = np.unravel_index(fits.argmax(), fits.shape)
        shift_px = np.linalg.norm(np.subtract(shift, _MAX_SHIFT_PX)) * width / _WIDTH_PX
        how = "have another field of view" if zoom else f"lie {shift_px:.0f} pixels apart"
        raise EdgeVlaError(
            ErrorCode.BAD_FRAME,
            f"The depth is not aligned with the colour image: their edges {how}. "
            "Use depth that is registered to the colour camera, from the same moment.",
        )
    return True


def _depth_edges(depth_m: FloatArray) -> tuple[FloatArray, FloatArray]:
    """For each step in the depth, the axis that crosses it (0 for x, 1 for y), and its x and y."""
    axes, pixels = [], []
    for axis, rows in enumerate((depth_m, depth_m.T)):
        steps = np.abs(np.diff(rows, axis=1)) / rows[:, 1:]
        # Subtract the nearby steps, since a surface at a grazing angle has large, uniform steps.
        nearby_steps = np.fmin(np.roll(steps, 2, axis=1), np.roll(steps, -2, axis=1))
        found = np.argwhere(steps - nearby_steps > _MIN_DEPTH_STEP_RATIO)
        pixels.append(found if axis else found[:, ::-1])
        axes.append(np.full(len(found), axis))
    return np.concatenate(axes), np.concatenate(pixels)


def _color_edges(rgb: FloatArray) -> FloatArray:
    """How clearly the colour changes along x and along y, from 0 to 1, (2, height, width)."""
    changes = (cv2.Sobel(rgb, cv2.CV_32F, 1 - axis, axis) for axis in (0, 1))
    gradients = np.array([np.abs(each).max(axis=2) for each in changes])
    full_edge = float(np.clip(_FULL_EDGE_RATIO * gradients.mean(), *_FULL_EDGE_RANGE))
    return np.asarray(np.minimum(gradients / full_edge, 1))


def _fit_by_shift(color_edges: FloatArray, axes: FloatArray, pixels: FloatArray) -> FloatArray:
    """The mean colour edge strength at the depth edges, for each (y, x) shift of those edges."""
    height, width = color_edges.shape[1:]
    xs, ys = np.rint(pixels).astype(int).T
    inside = (xs >= 0) & (xs < width) & (ys >= 0) & (ys < height)
    marks = np.zeros_like(color_edges)
    np.add.at(marks, (axes[inside].astype(int), ys[inside], xs[inside]), 1)
    sums = [
        cv2.matchTemplate(np.pad(edges, _MAX_SHIFT_PX), marked, cv2.TM_CCORR)
        for edges, marked in zip(color_edges, marks, strict=True)
    ]
    return np.asarray(np.sum(sums, axis=0) / max(inside.sum(), len(pixels) / 2))
