"""What depth, outline and colour say about two pieces of a segmentation."""

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial.distance import cdist

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.polygons import hull_geometry, width_of
from edge_vla_perception.segmentation.learned.occlusion import line_between
from edge_vla_perception.segmentation.learned.piece import Piece

MIN_RISE_M = 0.008
"""A thing that lies on another is at least this much higher."""
_MAX_CONTACT_GAP_M, _MAX_FLUSH_M = 0.015, 0.008
_MAX_CUTLERY_HEIGHT_M = 0.03
_MAX_RECESS_M = 0.01
_MIN_HOLLOW_M, _MIN_OPENING_M2 = 0.01, 1.5e-3
_MIN_FACING_COSINE = 0.25
_MIN_IN_LINE_COSINE = 0.97  # Two pieces of a tool are in line to within 14 degrees.
_MIN_ROD_ASPECT, _MAX_ROD_WIDTH_M = 2.8, 0.022  # An oblique view shortens a rod.
_MIN_TOOL_LENGTH_M = 0.15
_MAX_HEAD_WIDTH_M, _MAX_NECK_BEND_M = 0.05, 0.008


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


def share_colors(one: Piece, other: Piece) -> bool:
    """Whether most colours of one of two pieces are common in the other too."""
    gaps = one.log_colors[:, None] - other.log_colors
    is_alike = (colors.max_abs(colors.chroma(gaps)) < 0.2) & (np.abs(gaps[..., 1]) < 0.35)
    return any((is_alike.mean(axis=axis) > 0.05).mean() > 0.5 for axis in (0, 1))


def is_cap(body: Piece, part: Piece) -> bool:
    """Whether a piece is on top of a body that narrows towards it, and so has no level top."""
    if min(len(body.points_m), len(part.points_m)) < 10:
        return False
    shoulder_m = np.percentile(body.points_m[:, 2], 98) - 0.004
    top_xy_m = body.points_m[body.points_m[:, 2] > shoulder_m, :2]
    neck = hull_geometry(part.points_m[:, :2]).buffer(0.01)
    is_narrow = shapely.contains_xy(neck, *top_xy_m.T).mean() > 0.85
    return bool(is_narrow and np.median(part.points_m[:, 2]) > shoulder_m)


def _ring_m(body: Piece, piece: Piece) -> FloatArray:
    """The measured points of a body that surround a piece."""
    ring = masks.intersect(body.mask, piece.surroundings & body.evidence.measured)
    return masks.values_in(body.evidence.points_m, ring)


def lies_on(body: Piece, thing: Piece) -> bool:
    """Whether a piece rises in a step from a surface of another that goes on well past it."""
    ring_m = _ring_m(body, thing)
    if min(len(ring_m), len(thing.points_m)) < 10:
        return False
    level_m = np.percentile(ring_m[:, 2], 50)
    is_above = np.percentile(thing.points_m[:, 2], 60) > level_m + MIN_RISE_M
    return bool(is_above and not is_cap(body, thing))


def stands_alone(thing: Piece) -> bool:
    """Whether a piece is convex, and so low for its width that it must reach the table."""
    width_m = thing.thickness_px * thing.evidence.pixel_m
    is_squat = thing.points_m[:, 2].max(initial=0) < 1.4 * width_m
    return bool(is_squat and masks.solidity(thing.mask.inside) > 0.8)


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
    ring_m = _ring_m(body, mark)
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


def is_whole_tool(piece: Piece) -> bool:
    """Whether a piece is slender, and too long to be a part of a tool."""
    return piece.length_m > max(_MIN_TOOL_LENGTH_M, 4 * piece.thickness_px * piece.evidence.pixel_m)


def are_end_to_end(one: Piece, other: Piece) -> bool:
    """Whether two rods, each as long as a whole tool, meet at an angle at their ends."""
    (center, _, size), (other_center, _, other_size) = one.axis, other.axis
    min_px = _MIN_TOOL_LENGTH_M / 2 / one.evidence.pixel_m
    are_rods = all(each[0] > max(min_px, _MIN_ROD_ASPECT * each[1]) for each in (size, other_size))
    are_apart = np.linalg.norm(center - other_center) > 0.7 * (size[0] + other_size[0])
    return bool(are_rods and are_apart and not is_parallel(one, other))


def are_slim(one: Piece, other: Piece) -> bool:
    """Whether neither of two pieces is wider than the head of a spoon or a hammer."""
    return max(one.thickness_px, other.thickness_px) * one.evidence.pixel_m < _MAX_HEAD_WIDTH_M


def is_one_tool(one: Piece, other: Piece, support: float) -> bool:
    """Whether a rod and the piece at its end are fixed to each other."""
    is_in_line = is_parallel(one, other)
    is_slim = are_slim(one, other)
    if are_touching(one, other):
        is_level = are_low(one, other) or (is_slim and are_flush(one, other))
        return is_in_line or is_level or support == 1
    if not is_slim:
        return False
    if is_in_line and are_touching(one, other, 2 * _MAX_CONTACT_GAP_M):
        return True
    # A spoon's neck is too thin for any mask, but its depth spans the gap.
    line, expected_m = line_between(one, other)
    depths_m = ndimage.minimum_filter(one.evidence.depth_m, 3)[line]
    is_neck = masks.dilate(one.evidence.raised)[line] & (
        abs(depths_m - expected_m) < _MAX_NECK_BEND_M
    )
    return bool(len(is_neck) and is_neck.mean() > 0.65)
