"""Decides whether two pieces of a segmentation are one physical thing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.imaging.polygons import hull_geometry, width_of
from edge_vla_perception.measurement.steps import MIN_STEP_M
from edge_vla_perception.segmentation.learned.evidence import Evidence
from edge_vla_perception.segmentation.learned.proposals import Proposal

_MIN_COVERED = 0.6  # A mask includes a piece if it covers this fraction of it.
_MIN_SHARE = 0.45  # Of a mask, for it to be evidence about the pieces that fill that part.
_BORDER_GAP_PX = 4  # Pieces this near to each other are neighbours.
_MIN_BORDER_M = 0.008  # A shorter border is too little to tell smooth from creased.
_MAX_SEAM_FRACTION = 0.4  # Two pieces are continuous if less of their border is a seam.
_MAX_CONTACT_GAP_M = 0.015
_MAX_CUTLERY_HEIGHT_M = 0.03
_MAX_RECESS_M = 0.01
_MAX_HIDDEN_M = 0.08  # How much of a thing another may hide, between two of its pieces.
_MAX_CROSSING_M = 0.035  # How much a thin thing hides of what it lies across.
_MIN_HOLLOW_M, _MIN_OPENING_M2 = 0.01, 1.5e-3
_SURE_QUALITY, _COMPLETE_QUALITY = 0.85, 0.9
_MIN_OVERRULING_SUPPORT = 0.6  # With less, two pieces stay apart if one is complete by itself.
_CLASHING_CHROMA = 0.8  # In log colour, as between red and green.
_MIN_FACING_COSINE = 0.25
_MAX_LOOP_SOLIDITY = 0.7
_MAX_APPENDAGE_FRACTION = 0.35  # The area of a handle or a spout, relative to the body's.
_MIN_IN_LINE_COSINE = 0.97  # Two pieces of a tool are in line to within 14 degrees.
_MIN_ROD_ASPECT, _MAX_ROD_WIDTH_M = 3.5, 0.022


@dataclass(frozen=True, eq=False)
class Piece:
    """Pixels of one thing.

    Attributes:
        inside: Its pixels, in the evidence's whole grid.
        shared: For each proposal, how many of those it covers.
    """

    evidence: Evidence
    inside: BoolImage
    shared: NDArray[np.intp]

    def joined(self, other: "Piece") -> "Piece":
        return Piece(self.evidence, self.inside | other.inside, self.shared + other.shared)

    @cached_property
    def mask(self) -> Mask:
        return masks.cropped(self.inside)

    @cached_property
    def area(self) -> int:
        return int(self.mask.inside.sum())

    @cached_property
    def thickness_px(self) -> float:
        return masks.thickness_px(self.mask.inside)

    @cached_property
    def included_by(self) -> BoolImage:
        """For each proposal, whether it includes the piece."""
        return self.shared > _MIN_COVERED * self.area

    @cached_property
    def surroundings(self) -> BoolImage:
        return masks.dilate(self.inside, _BORDER_GAP_PX)

    @cached_property
    def outline(self) -> Mask:
        return Mask(self.mask.origin, self.mask.inside & ~masks.erode_cropped(self.mask.inside))

    @cached_property
    def points_m(self) -> FloatArray:
        """A sample of its measured points, clear of its edge if it is wide enough."""
        known = masks.intersect(self.mask, self.evidence.measured).inside
        core = known & masks.erode_cropped(self.mask.inside)
        points_m = self.evidence.points_m[self.mask.window][core if core.sum() > 20 else known]
        return np.asarray(points_m[:: 1 + len(points_m) // 400], np.float64)

    @cached_property
    def log_color(self) -> FloatArray:
        return np.asarray(np.median(masks.values_in(self.evidence.log_colors, self.mask), axis=0))

    @cached_property
    def axis(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """In the image: its centre, its long direction, and its half length and half width."""
        pixels = np.argwhere(self.mask.inside)[:, ::-1] + self.mask.origin
        variances, directions = np.linalg.eigh(np.cov(pixels.T))
        return pixels.mean(axis=0), directions[:, 1], np.sqrt(3 * variances[::-1] + 0.25)


def affinity(large: Piece, small: Piece, proposals: list[Proposal]) -> float:
    """How surely two pieces are one thing: 0 if they are not, and over 1 if shape shows it."""
    evidence, has_both = large.evidence, large.included_by & small.included_by
    border = masks.intersect(small.outline, large.surroundings)
    is_tool = _ends_at(large, small) or _ends_at(small, large)
    is_in_line = is_tool and _is_parallel(large, small)
    if (is_in_line or (is_tool and _are_low(large, small))) and _are_touching(large, small):
        return 1.2
    if _is_crossed(large, small):
        return 0.7
    if not border.inside.any():
        support = 0.6 if is_in_line else _mutual_support(large, small, proposals, has_both)
        return 0.6 * support if support > 0.5 and _is_hidden_between(large, small) else 0.0
    contact = border.inside.sum() / min(large.thickness_px, small.thickness_px)
    clash = np.abs(colors.chroma(large.log_color - small.log_color)).max() > _CLASHING_CHROMA
    is_seam = masks.values_in(evidence.on_seams, masks.intersect(border, evidence.well_measured))
    if len(is_seam) * evidence.pixel_m > _MIN_BORDER_M and is_seam.mean() < _MAX_SEAM_FRACTION:
        is_long = len(is_seam) > 0.5 * np.sqrt(small.area)
        is_clear = is_long and is_seam.mean() < _MAX_SEAM_FRACTION / 2
        is_wide = contact > 1 and not clash and not _are_low(large, small)
        if is_clear or (has_both.any() and (is_long or is_wide)):
            return 2 - float(is_seam.mean())
    if border.inside.sum() > small.outline.inside.sum() / 3 and _is_print(large, small):
        return 1.5
    if _is_lid(large, small) or _is_lid(small, large):
        return 1.1
    if _is_content(large, small) or _is_content(small, large):
        return 0.0
    # A mask that is mostly of something else, such as the bowl around both, says nothing of them.
    has_both &= large.shared + small.shared > _MIN_SHARE * np.array([x.area for x in proposals])
    if small.area < _MAX_APPENDAGE_FRACTION * large.area:
        is_claimed = has_both.any() and _support(small, proposals, has_both) >= 0.5
        is_loop = masks.solidity(small.mask.inside) < _MAX_LOOP_SOLIDITY
        is_handle = (is_claimed or is_loop) and _have_same_color(large, small)
        is_attached = is_handle or (is_claimed and _is_cap(large, small))
        if is_attached and _are_touching(large, small, 2 * _MAX_CONTACT_GAP_M):
            return 0.5
    # SAM often groups neighbours, so it must be sure of pieces that barely touch or that clash.
    wholes = [proposals[index] for index in np.flatnonzero(has_both)]
    is_sure = any(each.point and each.quality > _SURE_QUALITY for each in wholes)
    fills_box = any(each.point is None for each in wholes)
    barely_touch = contact < (0.5 if fills_box else 1.5)
    if (barely_touch or clash) and not (is_sure or (is_tool and fills_box)):
        return 0.0
    support = _mutual_support(large, small, proposals, has_both)
    if 0 < support < _MIN_OVERRULING_SUPPORT and not is_sure and _is_complete(large, proposals):
        # The halves of a laptop are each complete too, but they share a whole side.
        shares_side = contact > 2.5 and masks.solidity(large.joined(small).mask.inside) > 0.85
        return support if shares_side else 0.0
    return support


def _is_complete(piece: Piece, proposals: list[Proposal]) -> bool:
    """Whether a point prompts a mask of just this piece, of which SAM is very sure."""
    return any(
        each.point
        and each.quality > _COMPLETE_QUALITY
        and shared > 0.8 * max(piece.area, each.area)
        for each, shared in zip(proposals, piece.shared, strict=True)
    )


def _mutual_support(
    one: Piece, other: Piece, proposals: list[Proposal], has_both: BoolImage
) -> float:
    """How well the points on two pieces agree that they are one thing, from 0 to 1."""
    if not has_both.any():
        return 0.0
    first, second = (_support(each, proposals, has_both) for each in (one, other))
    return first * second if min(first, second) >= 0.25 and first + second >= 1 else 0.0


def _support(piece: Piece, proposals: list[Proposal], is_chosen: BoolImage) -> float:
    """The fraction of the points on a piece that prompt a chosen mask. 0.5 if it has no point."""
    own = {each.point for each in proposals if each.point and piece.inside[each.point[::-1]]}
    chosen = {proposals[index].point for index in np.flatnonzero(is_chosen)}
    return len(own & chosen) / len(own) if own else 0.5


def _are_touching(one: Piece, other: Piece, max_gap_m: float = _MAX_CONTACT_GAP_M) -> bool:
    gaps_m = cdist(one.points_m, other.points_m)
    return bool(gaps_m.size and gaps_m.min() < max_gap_m)


def _are_low(one: Piece, other: Piece) -> bool:
    """Whether two pieces are about as low as cutlery."""
    return all(x.points_m[:, 2].max(initial=0) < _MAX_CUTLERY_HEIGHT_M for x in (one, other))


def _have_same_color(one: Piece, other: Piece, tolerance: float = 1.0) -> bool:
    gap = one.log_color - other.log_color
    return bool(
        np.abs(colors.chroma(gap)).max() < 0.25 * tolerance and np.abs(gap).min() < 0.7 * tolerance
    )


def _is_cap(body: Piece, part: Piece) -> bool:
    """Whether a piece is on top of a body that narrows towards it, and so has no level top."""
    if min(len(body.points_m), len(part.points_m)) < 10:
        return False
    shoulder_m = np.percentile(body.points_m[:, 2], 98) - 0.004
    top_xy_m = body.points_m[body.points_m[:, 2] > shoulder_m, :2]
    neck = hull_geometry(part.points_m[:, :2]).buffer(0.01)
    is_narrow = shapely.contains_xy(neck, *top_xy_m.T).mean() > 0.85
    return bool(is_narrow and np.median(part.points_m[:, 2]) > shoulder_m)


def _is_lid(can: Piece, lid: Piece) -> bool:
    """Whether a piece fills another's rim, just below its top."""
    if min(len(can.points_m), len(lid.points_m)) < 10:
        return False
    rim_m = np.percentile(can.points_m[:, 2], 95)
    low_m, high_m = np.percentile(lid.points_m[:, 2], (20, 80))
    if not rim_m - _MAX_RECESS_M < low_m <= high_m < rim_m + 0.001:
        return False
    rim = hull_geometry(can.points_m[can.points_m[:, 2] > low_m, :2])
    disc = hull_geometry(lid.points_m[:, :2])
    return bool((rim & disc).area > 0.6 * (rim | disc).area)


def _is_print(body: Piece, mark: Piece) -> bool:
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


def _is_content(vessel: Piece, thing: Piece) -> bool:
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


def _is_parallel(one: Piece, other: Piece) -> bool:
    """Whether two pieces are long, and point the same way."""
    (_, along, size), (_, other_along, other_size) = one.axis, other.axis
    are_long = size[0] > 2 * size[1] and other_size[0] > 2 * other_size[1]
    return bool(are_long and abs(along @ other_along) > _MIN_IN_LINE_COSINE)


def _ends_at(rod: Piece, head: Piece) -> bool:
    """Whether a piece is a thin rod, with the middle of another beyond one of its ends."""
    (center, along, (half_length, half_width)), (head_center, _, head_size) = rod.axis, head.axis
    is_thin = 2 * half_width * rod.evidence.pixel_m < _MAX_ROD_WIDTH_M
    offset = head_center - center
    forward, sideways = abs(offset @ along), abs(offset[0] * along[1] - offset[1] * along[0])
    is_beyond = forward > 0.75 * half_length + 0.5 * head_size[1]
    is_on_axis = sideways < 0.6 * head_size[1] + 0.04 * forward
    return bool(is_thin and half_length > _MIN_ROD_ASPECT * half_width and is_beyond and is_on_axis)


def _is_crossed(one: Piece, other: Piece) -> bool:
    """Whether two pieces of one colour face each other from the two sides of a thin thing."""
    if not _have_same_color(one, other, 0.6):
        return False
    evidence = one.evidence
    ends = [np.argwhere(each.outline.inside)[::2] + each.mask.origin[::-1] for each in (one, other)]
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
    widths_px = [2 * len(np.unique(each[is_bridged], axis=0)) for each in (starts, stops)]
    return min(widths_px) > max(6, 0.5 * min(one.thickness_px, other.thickness_px))


def _is_hidden_between(one: Piece, other: Piece) -> bool:
    """Whether something nearer covers the gap between two pieces, which are level across it."""
    evidence = one.evidence
    ends = [np.argwhere(each.outline.inside) + each.mask.origin[::-1] for each in (one, other)]
    distances = cdist(*ends)
    first, second = np.unravel_index(distances.argmin(), distances.shape)
    if distances.min() * evidence.pixel_m > _MAX_HIDDEN_M:
        return False
    levels_m = []
    for piece, (row, column) in ((one, ends[0][first]), (other, ends[1][second])):
        patch = np.s_[max(row - 8, 0) : row + 9, max(column - 8, 0) : column + 9]
        levels_m.append(np.median(evidence.depth_m[patch][piece.inside[patch]]))
    line = tuple(np.linspace(ends[0][first], ends[1][second], 12)[1:-1].round().astype(int).T)
    is_nearer = (
        evidence.depth_m[line]
        < np.linspace(levels_m[0], levels_m[1], 10) - 2 * evidence.height_map.noise_m
    )
    is_level = abs(levels_m[0] - levels_m[1]) < 0.005 + distances.min() * evidence.pixel_m
    return bool(is_level and (is_nearer | ~evidence.measured[line]).mean() > 0.65)
