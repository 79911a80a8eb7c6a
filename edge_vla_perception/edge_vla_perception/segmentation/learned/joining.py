"""Decides whether two pieces of a segmentation are one physical thing."""

import numpy as np

from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.segmentation.learned import occlusion, relations
from edge_vla_perception.segmentation.learned.piece import Piece
from edge_vla_perception.segmentation.learned.proposals import Proposal

_MIN_SHARE = 0.45  # Of a mask, for it to be evidence about the pieces that fill that part.
_MIN_PAIR_SHARE = 0.7  # Of a mask, for it to be a mask of just two pieces.
_MIN_BORDER_M = 0.008  # A shorter border is too little to tell smooth from creased.
_MAX_SEAM_FRACTION = 0.4  # Two pieces are continuous if less of their border is a seam.
_SURE_QUALITY = 0.85
_DISTINCT_QUALITY, _COMPLETE_QUALITY = 0.7, 0.88  # Of a piece that may be a thing, and that is one.
_SEPARATE_QUALITY, _WHOLE_QUALITY = 0.8, 0.93
_PAIR_QUALITY, _CLEAR_LEAD = 0.89, 0.08  # The quality of a mask that settles what one thing is.
_FLUSH_M, _MAX_HIDDEN_SLOPE = 0.0045, 0.4
_MIN_STRONG_SUPPORT = 0.6
_CLASHING_CHROMA = 0.8  # In log colour, as between red and green.
_MAX_LOOP_SOLIDITY = 0.7
_MAX_APPENDAGE_FRACTION = 0.35  # The area of a handle or a spout, relative to the body's.
_MAX_APPENDAGE_GAP_M = 0.03
_MAX_CAP_M = 0.08
_MIN_SIDE_M2 = 1e-3  # A smaller fragment is level with, and coloured like, too many things.


def affinity(large: Piece, small: Piece, proposals: list[Proposal]) -> float:
    """How surely two pieces are one thing: 0 if they are not, and over 1 if shape shows it."""
    if relations.are_end_to_end(large, small):
        return 0.0
    evidence, has_both = large.evidence, large.included_by & small.included_by
    border = masks.intersect(small.outline, large.surroundings)
    is_tool = relations.ends_at(large, small) or relations.ends_at(small, large)
    is_in_line = is_tool and relations.is_parallel(large, small)
    if is_tool and relations.is_one_tool(
        large, small, _mutual_support(large, small, proposals, has_both)
    ):
        return 1.2
    pair_quality = max((each.quality for each in _of_pair(large, small, proposals)), default=0.0)
    if relations.is_whole_tool(large) or relations.is_whole_tool(small):
        pair_quality = min(pair_quality, _PAIR_QUALITY)  # It needs no other piece.
    if is_tool and pair_quality > _PAIR_QUALITY and relations.are_slim(large, small):
        return 1.2
    if _is_split_by_a_cover(large, small, proposals):
        return 0.7
    if not border.inside.any():
        support = 0.6 if is_in_line else _mutual_support(large, small, proposals, has_both)
        return 0.6 * support if support > 0.5 and occlusion.is_hidden_between(large, small) else 0.0
    contact = border.inside.sum() / min(large.thickness_px, small.thickness_px)
    clash = np.abs(colors.chroma(large.log_color - small.log_color)).max() > _CLASHING_CHROMA
    is_seam = masks.values_in(evidence.on_seams, masks.intersect(border, evidence.well_measured))
    if len(is_seam) * evidence.pixel_m > _MIN_BORDER_M and is_seam.mean() < _MAX_SEAM_FRACTION:
        is_long = len(is_seam) > 0.5 * np.sqrt(small.area)
        is_clear = is_long and is_seam.mean() < _MAX_SEAM_FRACTION / 2
        is_wide = contact > 1 and not clash and not relations.are_low(large, small)
        if is_clear or (has_both.any() and (is_long or is_wide)):
            return 2 - float(is_seam.mean())
    if border.inside.sum() > small.outline.inside.sum() / 3 and relations.is_print(large, small):
        return 1.5
    if relations.is_lid(large, small) or relations.is_lid(small, large):
        return 1.1
    if relations.is_content(large, small) or relations.is_content(small, large):
        return 0.0
    is_creased = masks.values_in(evidence.near_seams, border).mean() > 0.5
    if is_creased and _is_loose(large, small, proposals):
        return 0.0
    own_quality = max(_own_quality(each, proposals, boxes=True) for each in (large, small))
    are_alike = relations.share_colors(large, small)
    if are_alike and pair_quality > max(_PAIR_QUALITY, own_quality + _CLEAR_LEAD):
        return 0.6
    may_be_apart = is_creased and not (are_alike or is_tool or evidence.height_map.blurs_edges)
    is_whole = own_quality > max(_PAIR_QUALITY, pair_quality + _CLEAR_LEAD)
    if may_be_apart and is_whole and not relations.is_cap(large, small):
        return 0.0
    # A mask that is mostly of something else, such as the bowl around both, says nothing of them.
    has_both &= large.shared + small.shared > _MIN_SHARE * np.array([x.area for x in proposals])
    if small.area < _MAX_APPENDAGE_FRACTION * large.area:
        is_claimed = has_both.any() and _support(small, proposals, has_both) >= 0.5
        is_loop = masks.solidity(small.mask.inside) < _MAX_LOOP_SOLIDITY
        is_handle = (is_claimed or is_loop) and relations.have_same_color(large, small)
        is_handle &= not relations.is_whole_tool(small)
        is_attached = is_handle or (is_claimed and relations.is_cap(large, small))
        if is_attached and relations.are_touching(large, small, _MAX_APPENDAGE_GAP_M):
            return 0.5
    return _vote(large, small, proposals, has_both, contact, clash=bool(clash))


def _is_loose(large: Piece, small: Piece, proposals: list[Proposal]) -> bool:
    """Whether a piece is a thing that lies on or beside another, though SAM may group them."""
    # Blurred depth cannot tell a small thing from the cap of a package.
    if large.evidence.height_map.blurs_edges and small.length_m < _MAX_CAP_M:
        return False
    if _own_quality(small, proposals, boxes=True) < _SEPARATE_QUALITY:
        return False
    if relations.lies_on(large, small):
        return not relations.have_same_color(large, small)
    is_sharp = not large.evidence.height_map.blurs_edges
    is_small = small.area < _MAX_APPENDAGE_FRACTION * large.area
    return is_sharp and is_small and relations.stands_alone(small)


def _is_split_by_a_cover(large: Piece, small: Piece, proposals: list[Proposal]) -> bool:
    """Whether two pieces are the sides of one thing, across which another lies."""
    if occlusion.is_one_face(large, small):
        return relations.share_colors(large, small) or bool(_of_pair(large, small, proposals))
    if not (crossing := occlusion.find_crossing(large, small)):
        return False
    if max(_own_quality(each, proposals) for each in (large, small)) > _WHOLE_QUALITY:
        return False
    if not relations.share_colors(large, small):
        return False
    evidence = large.evidence
    is_flush = crossing.step_m < _FLUSH_M and not evidence.height_map.blurs_edges
    if is_flush and small.area * evidence.pixel_m**2 > _MIN_SIDE_M2:
        return True
    # SAM often groups neighbours, but it leaves out a cover only if it knows what is under it.
    pairs = (each.mask.in_image(*evidence.size) for each in _of_pair(large, small, proposals))
    is_level = crossing.step_m < _FLUSH_M + _MAX_HIDDEN_SLOPE * crossing.gap_m
    return is_level and any(each[crossing.cover_px].mean() < 0.4 for each in pairs)


def _of_pair(one: Piece, other: Piece, proposals: list[Proposal]) -> list[Proposal]:
    """The masks that include two pieces, and little else."""
    is_pair = one.included_by & other.included_by
    is_pair &= one.shared + other.shared > _MIN_PAIR_SHARE * np.array([x.area for x in proposals])
    return [proposals[index] for index in np.flatnonzero(is_pair)]


def _vote(
    large: Piece,
    small: Piece,
    proposals: list[Proposal],
    has_both: BoolImage,
    contact: float,
    *,
    clash: bool,
) -> float:
    """The affinity of neighbours that only SAM's masks can join. SAM often groups two things.

    ``contact`` is the length of their border over the thinner one's thickness.
    """
    wholes = [proposals[index] for index in np.flatnonzero(has_both)]
    support = _mutual_support(large, small, proposals, has_both)
    if not wholes or any(each.point and each.quality > _SURE_QUALITY for each in wholes):
        return support
    fills_box = any(each.point is None for each in wholes)
    large_quality, small_quality = (_own_quality(each, proposals) for each in (large, small))
    # SAM is sure of no part of a drill, but the parts are flush with each other.
    are_parts = fills_box and contact > 1 and max(large_quality, small_quality) < _COMPLETE_QUALITY
    are_tools = relations.is_whole_tool(large) and relations.is_whole_tool(small)
    if are_parts and not are_tools and relations.are_flush(large, small):
        return max(support, 0.2)
    is_tool = relations.ends_at(large, small) or relations.ends_at(small, large)
    if (contact < (0.5 if fills_box else 1.5) or clash) and not (is_tool and fills_box):
        return 0.0
    is_weak, is_distinct = support < _MIN_STRONG_SUPPORT, small_quality > _DISTINCT_QUALITY
    stands_alone = small_quality > _COMPLETE_QUALITY or (is_weak and is_distinct)
    if (is_weak and large_quality > _COMPLETE_QUALITY) or (
        stands_alone and not relations.are_touching(large, small)
    ):
        # The halves of a laptop are each complete too, but they share a whole side.
        shares_side = contact > 2.5 and masks.solidity(large.joined(small).mask.inside) > 0.85
        return support if shares_side else 0.0
    return support


def _own_quality(piece: Piece, proposals: list[Proposal], *, boxes: bool = False) -> float:
    """The quality of the best mask of just this piece, or 0. A box prompts a mask of any part."""
    pairs = zip(proposals, piece.shared, strict=True)
    own = (x for x, shared in pairs if shared > 0.8 * max(piece.area, x.area))
    return max((each.quality for each in own if boxes or each.point), default=0.0)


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
