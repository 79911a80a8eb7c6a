"""Finds where two fingers can close on a body, for one orientation of the tool.

The body is projected along the approach into a depth map. Whatever is nearer than the fingertips
forms a silhouette, and the flat pads touch that silhouette's edges. So the contact faces need not
have been seen, and the same map shows whether the gripper would hit the body on its way in.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.grasp import GripperGeometry
from edge_vla_control.grasping.clearance import FINGER_GAPS_M
from edge_vla_control.grasping.top_down import MIN_WIDTH_M, PALM_MARGIN_M

MIN_GAP_M = 0.0015
"""The smallest gap between an open finger and the body."""
GAPS_M = (0.02, *FINGER_GAPS_M, 0.0025)
"""The gaps that are tried. The widest allows for an unseen side that bulges more than assumed."""

_PAD_COLUMNS = 5  # The map's columns run along the closing axis. A pad covers this many.
_ROW_M = 0.001  # The map's resolution along the closing axis.
_DEPTH_STEP_M, _MAX_DEPTHS = 0.005, 14
_LANDING_MARGIN_M = 0.003  # The gap between a fingertip and any part of the body ahead of it.
_MIN_FACE_M = 0.008  # A face's slope along the approach is measured only past this depth.

_Indices = NDArray[np.intp]


class Pinches(NamedTuple):
    """Ways to close the fingers, as arrays with one row each. Slopes are tangents."""

    tip_m: FloatArray  # (n, 3): the tool point, in the frame of the points.
    width_m: FloatArray
    opening_m: FloatArray
    bite_m: FloatArray  # How far the fingertips reach past the nearest material between them.
    coverage: FloatArray  # The fraction of the pads' width that has material between them.
    recess_m: FloatArray  # The faces' mean distance from the touching pads. Large at a corner.
    slopes: FloatArray  # (n, 2): how each face slopes outwards across the pad.
    flares: FloatArray  # (n, 2): how each face slopes outwards along the approach.


def find_pinches(points_m: FloatArray, deepest_m: float, gripper: GripperGeometry) -> Pinches:
    """Every pinch, at each opening with which the gripper does not hit the body.

    Args:
        points_m: The body's surface in the tool's axes, sorted by falling z.
        deepest_m: The largest z of the fingertips.
        gripper: The gripper's dimensions.
    """
    finger = gripper.finger
    cell_m = np.array([finger.width_m / _PAD_COLUMNS, _ROW_M])
    cells = np.round(points_m[:, :2] / cell_m).astype(np.intp)
    margin = (_PAD_COLUMNS, round((GAPS_M[0] + finger.thickness_m) / _ROW_M) + 2)
    origin = cells.min(axis=0) - margin
    cells -= origin
    depth_m = np.full(cells.max(axis=0) + margin + 1, np.inf, np.float32)
    depth_m[cells[:, 0], cells[:, 1]] = points_m[:, 2]  # The nearest point is written last.
    nearest_m = points_m[-1, 2]
    deepest_m = min(deepest_m, nearest_m + 2 * finger.length_m)
    step_m = max(_DEPTH_STEP_M, (deepest_m - nearest_m) / _MAX_DEPTHS)
    levels_m = np.arange(deepest_m, nearest_m, -step_m)[::-1]

    under_pad_m = minimum_filter1d(depth_m, _PAD_COLUMNS, axis=0)
    room = (finger.thickness_m + 2 * FINGER_GAPS_M[-1]) / _ROW_M
    spans = _spans(under_pad_m < levels_m[:, None, None], room)
    fits = (spans[3] - spans[2]) * _ROW_M <= gripper.max_opening_m - 2 * MIN_GAP_M
    level, column, low, high = spans[:, fits]
    middle, tip_z_m = (low + high) / 2, levels_m[level]
    width_m = np.maximum((high - low + 1) * _ROW_M, MIN_WIDTH_M)

    # The faces at the fingertips' depth, and one step nearer, in each column under the pad.
    offsets = np.arange(_PAD_COLUMNS) - _PAD_COLUMNS // 2
    occupied = depth_m < np.append(nearest_m - step_m, levels_m)[:, None, None]
    rows = np.arange(depth_m.shape[1], dtype=np.int16)
    last = np.maximum.accumulate(np.where(occupied, rows, 0), axis=2)
    first = np.minimum.accumulate(np.where(occupied, rows, rows[-1])[..., ::-1], axis=2)[..., ::-1]

    def recesses_m(at_level: _Indices) -> FloatArray:
        """(n, 2, columns): each face's distance from its pad, or inf where there is no material."""
        under = at_level[:, None], column[:, None] + offsets
        lows, highs = first[(*under, low[:, None])], last[(*under, high[:, None])]
        gaps = np.stack([lows - low[:, None], high[:, None] - highs], axis=1)
        return np.where((lows <= highs)[:, None], gaps * _ROW_M, np.inf)

    faces_m = recesses_m(level + 1)
    has_material = np.isfinite(faces_m[:, :1])
    faces_m, count = np.where(has_material, faces_m, 0.0), has_material.sum(axis=2)
    across_m = offsets * cell_m[0] * has_material
    across_m = (across_m - across_m.sum(axis=2, keepdims=True) / count[..., None]) * has_material
    slopes = -(faces_m * across_m).sum(axis=2) / np.maximum((across_m**2).sum(axis=2), 1e-9)
    bounds = np.column_stack([low, high + 1]) + column[:, None] * len(rows)
    bite_m = tip_z_m - np.minimum.reduceat(under_pad_m.ravel(), bounds.ravel())[::2]
    flares = recesses_m(level).min(axis=2) / step_m
    flares[bite_m < max(_MIN_FACE_M, 1.01 * step_m)] = 0.0

    palm_m = _nearest_under(depth_m, np.add(gripper.palm_size_m[:2], PALM_MARGIN_M) / cell_m)
    is_palm_clear = palm_m[column, middle.astype(np.intp)] > (
        tip_z_m - finger.length_m + PALM_MARGIN_M
    )
    finger_rows = (finger.thickness_m + MIN_GAP_M) / _ROW_M
    finger_m = _nearest_under(depth_m, np.array([_PAD_COLUMNS + 2, finger_rows]))
    openings_m = np.minimum(width_m[:, None] + 2 * np.array(GAPS_M), gripper.max_opening_m)
    reach = (openings_m + finger.thickness_m) / 2 / _ROW_M
    is_clear = is_palm_clear[:, None] & (np.diff(openings_m, axis=1, append=0) < 0)
    for side in (-1, 1):
        ahead_m = finger_m[
            column[:, None], np.round(middle[:, None] + side * reach).astype(np.intp)
        ]
        is_clear &= ahead_m > tip_z_m[:, None] + _LANDING_MARGIN_M
    index, choice = np.nonzero(is_clear)
    tip_m = np.column_stack([(np.column_stack([column, middle]) + origin) * cell_m, tip_z_m])
    return Pinches(
        tip_m=tip_m[index],
        width_m=width_m[index],
        opening_m=openings_m[index, choice],
        bite_m=bite_m[index],
        coverage=count[index, 0] / _PAD_COLUMNS,
        recess_m=(faces_m.sum(axis=2) / count).mean(axis=1)[index],
        slopes=slopes[index],
        flares=flares[index],
    )


def _spans(occupied: NDArray[np.bool_], room: float) -> _Indices:
    """The level, column, first row and last row (4, n) of each stretch that the fingers may span.

    A gap of more than ``room`` rows takes a finger, and so ends a stretch. Where a column has
    several stretches, as across a cup, the fingers may also span them all.
    """
    line, row = np.divmod(np.flatnonzero(occupied), occupied.shape[2])
    is_new_line = np.diff(line, prepend=-1) > 0
    pairs = []
    for is_start in (is_new_line | (np.diff(row, prepend=0) > room), is_new_line):
        pairs.append([np.flatnonzero(is_start), np.flatnonzero(np.roll(is_start, -1))])
    start, end = np.unique(np.hstack(pairs), axis=1)
    return np.array([*np.divmod(line[start], occupied.shape[1]), row[start], row[end]])


def _nearest_under(depth_m: NDArray[np.float32], size: FloatArray) -> NDArray[np.float32]:
    """The smallest depth under a rectangle of this many cells, centred on each cell."""
    for axis, cells in enumerate(size):
        depth_m = minimum_filter1d(depth_m, int(cells) | 1, axis)
    return depth_m
