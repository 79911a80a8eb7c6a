"""What depth, outline and colour say about two pieces of a segmentation."""

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.distance import cdist

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.polygons import hull_geometry, width_of
from edge_vla_perception.measurement.steps import MIN_STEP_M
from edge_vla_perception.segmentation.learned.piece import Piece

_MAX_CONTACT_GAP_M, _MAX_FLUSH_M = 0.015, 0.008
_MAX_CUTLERY_HEIGHT_M = 0.03
_MAX_RECESS_M = 0.01
_MAX_HIDDEN_M = 0.08  # How much of a thing another may hide, between two of its pieces.
_MAX_CROSSING_M = 0.035  # How much a thin thing hides of what it lies across.
_MIN_HOLLOW_M, _MIN_OPENING_M2 = 0.01, 1.5e-3
_MIN_FACING_COSINE = 0.25
_MIN_IN_LINE_COSINE = 0.97  # Two pieces of a tool are in line to within 14 degrees.
_MIN_ROD_ASPECT, _MAX_ROD_WIDTH_M = 2.8, 0.022  # An oblique view shortens a rod.
_MIN_TOOL_LENGTH_M = 0.15
_MAX_HEAD_WIDTH_M, _MAX_NECK_BEND_M = 0.045, 0.008


def are_touching(one: Piece, other: Piece, max_gap_m: float = _MAX_CONTACT_GAP_M) -> bool:
    gaps_m = cdist(one.points_m, other.points_m)
    return bool(gaps_m.size and gaps_m.min() < max_gap_m)


def are_flush(one: Piece, other: Piece) -> bool:
    """Whether two pieces touch closely, and are equally high."""
    if not are_touching(one, other, 1.5 * _MAX_FLUSH_M):
        return False
    first_m, second_m = (np.percentile(each.points_m[:, 2], 80) for each in (one, other))
    return bool(abs(first_m - second_m) < _MAX_FLUSH_M)


def are_low(one: Piece, other: Piece) -> bool:
    """Whether two pieces are about as low as cutlery."""
    return all(x.points_m[:, 2].max(initial=0) < _MAX_CUTLERY_HEIGHT_M for x in (one, other))


def have_same_color(one: Piece, other: Piece) -> bool:
    gap = one.log_color - other.log_color
    return bool(np.abs(colors.chroma(gap)).max() < 0.25 and np.abs(gap).min() < 0.7)


def is_cap(body: Piece, part: Piece) -> bool:
    """Whether a piece is on top of a body that narrows towards it, and so has no level top."""
    if min(len(body.points_m), len(part.points_m)) < 10:
        return False
    shoulder_m = np.percentile(body.points_m[:, 2], 98) - 0.004
    top_xy_m = body.points_m[body.points_m[:, 2] > shoulder_m, :2]
    neck = hull_geometry(part.points_m[:, :2]).buffer(0.01)
    is_narrow = shapely.contains_xy(neck, *top_xy_m.T).mean() > 0.85
    return bool(is_narrow and np.median(part.points_m[:, 2]) > shoulder_m)


def is_lid(can: Piece, lid: Piece) -> bool:
    """Whether a piece fills another's rim, just below its top."""
    if min(len(can.points_m), len(lid.points_m)) < 10:
        return False
    rim_m = np.percentile(can.points_m[:, 2], 95)
    low_m, high_m = np.percentile(lid.points_m[:, 2], (20, 80))
    if not rim_m - _MAX_RECESS_M < low_m <= high_m < rim_m + 0.001:
        return False
    rim = hull_geometry(can.points_m[can.points_m[:, 2] >= min(low_m, rim_m), :2])
    disc = hull_geometry(lid.points_m[:, :2])
    return bool((rim & disc).area > 0.6 * (rim | disc).area)


def is_print(body: Piece, mark: Piece) -> bool:
    """Whether a piece lies in the plane of the surface around it."""
    evidence = body.evidence
    ring = masks.intersect(body.mask, mark.surroundings & evidence.measured)
    ring_m = masks.values_in(evidence.points_m, ring)
    if min(len(ring_m), len(mark.points_m)) < 10:
        return False
    inliers_m = ring_m
    for _ in range(2):  # The ring may run over an edge of the body.
        center_m, normal = inliers_m.mean(axis=0), np.linalg.eigh(np.cov(inliers_m.T))[1][:, 0]
        inliers_m = ring_m[np.argsort(np.abs((ring_m - center_m) @ normal))[: 3 * len(ring_m) // 4]]
    # Stereo depth smears an edge along the line of sight, and any neighbour is in that plane.
    sight = center_m - evidence.height_map.camera.optical_to_base[:3, 3]
    if abs(normal @ sight) < _MIN_FACING_COSINE * np.linalg.norm(sight):
        return False
    errors_m = (np.median(np.abs((each - center_m) @ normal)) for each in (ring_m, mark.points_m))
    return bool(max(errors_m) < 0.001 + evidence.height_map.noise_m)


def is_content(vessel: Piece, thing: Piece) -> bool:
    """Whether a piece lies within another's rim, and in front of that one's floor or far wall."""
    evidence = vessel.evidence
    near, far = (
        masks.intersect(one.mask, other.surroundings & evidence.measured)
        for one, other in ((thing, vessel), (vessel, thing))
    )
    if (
        not near.inside.any()
        or not far.inside.any()
        or min(len(vessel.points_m), len(thing.points_m)) < 10
    ):
        return False
    rim_m = np.percentile(vessel.points_m[:, 2], 97)
    floor_m = np.percentile(masks.values_in(evidence.height_m, far), 30)
    depths_m = [masks.values_in(evidence.depth_m, each) for each in (near, far)]
    if rim_m - floor_m < _MIN_HOLLOW_M or np.mean(depths_m[1]) - np.mean(depths_m[0]) < 0.001:
        return False
    high_xy_m = vessel.points_m[vessel.points_m[:, 2] > (rim_m + floor_m) / 2, :2]
    rim = hull_geometry(high_xy_m)
    opening = rim.buffer(-0.25 * width_of(rim))
    is_open = rim.area > _MIN_OPENING_M2 and shapely.contains_xy(opening, *high_xy_m.T).mean() < 0.1
    return bool(is_open and shapely.contains_xy(rim, *thing.points_m[:, :2].T).mean() > 0.7)


def is_parallel(one: Piece, other: Piece) -> bool:
    """Whether two pieces are long, and point the same way."""
    (_, along, size), (_, other_along, other_size) = one.axis, other.axis
    are_long = size[0] > 2 * size[1] and other_size[0] > 2 * other_size[1]
    return bool(are_long and abs(along @ other_along) > _MIN_IN_LINE_COSINE)


def ends_at(rod: Piece, head: Piece) -> bool:
    """Whether a piece is a thin rod, with the middle of another beyond one of its ends."""
    (center, along, (half_length, half_width)), (head_center, _, head_size) = rod.axis, head.axis
    is_thin = 2 * half_width * rod.evidence.pixel_m < _MAX_ROD_WIDTH_M
    offset = head_center - center
    forward, sideways = abs(offset @ along), abs(offset[0] * along[1] - offset[1] * along[0])
    is_beyond = forward > 0.75 * half_length + 0.5 * head_size[1]
    is_on_axis = sideways < 0.6 * head_size[1] + 0.04 * forward
    return bool(is_thin and half_length > _MIN_ROD_ASPECT * half_width and is_beyond and is_on_axis)


def are_end_to_end(one: Piece, other: Piece) -> bool:
    """Whether two rods, each as long as a whole tool, meet at an angle at their ends."""
    (center, _, size), (other_center, _, other_size) = one.axis, other.axis
    min_px = _MIN_TOOL_LENGTH_M / 2 / one.evidence.pixel_m
    are_rods = all(each[0] > max(min_px, _MIN_ROD_ASPECT * each[1]) for each in (size, other_size))
    are_apart = np.linalg.norm(center - other_center) > 0.7 * (size[0] + other_size[0])
    return bool(are_rods and are_apart and not is_parallel(one, other))


def is_one_tool(one: Piece, other: Piece, support: float) -> bool:
    """Whether a rod and the piece at its end are fixed to each other."""
    is_in_line = is_parallel(one, other)
    if are_touching(one, other):
        return is_in_line or are_low(one, other) or support == 1
    if max(one.thickness_px, other.thickness_px) * one.evidence.pixel_m > _MAX_HEAD_WIDTH_M:
        return False
    if is_in_line and are_touching(one, other, 2 * _MAX_CONTACT_GAP_M):
        return True
    # A spoon's neck is too thin for any mask, but its depth spans the gap.
    line, expected_m = _line_between(one, other)
    depths_m = ndimage.minimum_filter(one.evidence.depth_m, 3)[line]
    is_neck = masks.dilate(one.evidence.raised)[line] & (
        abs(depths_m - expected_m) < _MAX_NECK_BEND_M
    )
    return bool(len(is_neck) and is_neck.mean() > 0.65)


def is_crossed(one: Piece, other: Piece) -> bool:
    """Whether two pieces of one colour face each other from the two sides of a thin thing."""
    if not have_same_color(one, other):
        return False
    evidence = one.evidence
    ends = [np.argwhere(each.outline.inside) + each.mask.origin[::-1] for each in (one, other)]
    distances = cdist(*ends)
    is_near = distances.min(axis=0) * evidence.pixel_m < _MAX_CROSSING_M
    starts, stops = ends[0][distances.argmin(axis=0)][is_near], ends[1][is_near]
    if not len(stops):
        return False
    # Each line runs from just inside one piece to just inside the other.
    steps = (stops - starts) / np.maximum(np.linalg.norm(stops - starts, axis=1, keepdims=True), 1)
    lines = np.linspace(starts - 3 * steps, stops + 3 * steps, 9).round().astype(int)
    rows, columns = np.moveaxis(lines.clip(0, np.array(evidence.size[::-1]) - 1), 2, 0)
    heights_m, depths_m = evidence.height_m[rows, columns], evidence.depth_m[rows, columns]
    is_own = (one.inside | other.inside)[rows, columns]
    min_step_m = max(MIN_STEP_M, 3 * evidence.height_map.noise_m)
    is_nearer = depths_m < np.linspace(depths_m[0], depths_m[-1], 9) - min_step_m
    is_covered = (is_nearer & ~is_own)[3:6].sum(axis=0) >= 2
    is_level = np.abs(heights_m[0] - heights_m[-1]) < _MAX_CROSSING_M / 2
    is_bridged = is_own[0] & is_own[-1] & is_covered & is_level
    widths_px = [len(np.unique(each[is_bridged], axis=0)) for each in (starts, stops)]
    return min(widths_px) > max(6, 0.5 * min(one.thickness_px, other.thickness_px))


def is_hidden_between(one: Piece, other: Piece) -> bool:
    """Whether something nearer covers the gap between two pieces, which are level across it."""
    evidence, (line, expected_m) = one.evidence, _line_between(one, other)
    is_nearer = evidence.depth_m[line] < expected_m - 2 * evidence.height_map.noise_m
    return bool(len(is_nearer) and (is_nearer | ~evidence.measured[line]).mean() > 0.65)


def _line_between(one: Piece, other: Piece) -> tuple[tuple[NDArray[np.intp], ...], FloatArray]:
    """Rows and columns across the gap between two pieces, and the depths that would bridge it.

    There are none if the pieces are too far apart, in the image or in depth.
    """
    evidence = one.evidence
    ends = [np.argwhere(each.outline.inside) + each.mask.origin[::-1] for each in (one, other)]
    distances = cdist(*ends)
    # Of the many short lines between two straight edges, take the one between their middles.
    to_other, to_one = (cdist(ends[index], [ends[1 - index].mean(axis=0)]) for index in (0, 1))
    first, second = np.unravel_index(
        (distances + (to_other + to_one.T) / 4).argmin(), distances.shape
    )
    levels_m = []
    for piece, (row, column) in ((one, ends[0][first]), (other, ends[1][second])):
        patch = np.s_[max(row - 8, 0) : row + 9, max(column - 8, 0) : column + 9]
        levels_m.append(np.median(evidence.depth_m[patch][piece.inside[patch]]))
    gap_m = distances.min() * evidence.pixel_m
    count = 10 if abs(levels_m[0] - levels_m[1]) - 0.005 < gap_m <= _MAX_HIDDEN_M else 0
    line = np.linspace(ends[0][first], ends[1][second], count + 2)[1:-1].round().astype(np.intp)
    return tuple(line.T), np.linspace(float(levels_m[0]), float(levels_m[1]), count)
