"""Tells masks of things from those of the table, its shadows and grain, walls and furniture."""

import numpy as np

from edge_vla_common.types.scene import MAX_FLAT_HEIGHT_M, Mask
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.segmentation.learned.evidence import Evidence, Window, is_unlike_table
from edge_vla_perception.segmentation.learned.proposals import Proposal

_MAX_SIZE_M = 0.6
_MIN_LOW_AREA_M2 = 1.5e-4
_MAX_BLEED_AREA_M2 = 1.5e-3
_MAX_STRAY_FRACTION = 0.2  # Of a mask's pixels, those on the bare table or out of reach.
_MIN_LOW_QUALITY = 0.7  # Depth hardly confirms a low thing, so SAM must be sure of it.
_MIN_CONTRAST = 0.15  # In log colour. With less, a slight rise is the sensor's warp.
_RING_M = 0.012  # A mask is compared with its surroundings up to this distance.
_MAX_FOOT_M = 0.08  # Beyond the visible table, a thing must be seen to reach down this far.
_MIN_STEP_M = 0.03  # A free-standing thing is this much nearer than what is seen beside it.


def find_walls(evidence: Evidence) -> BoolImage:
    """Smooth surfaces beside the table that go on out of the image, and so need no prompts."""
    walls = np.zeros_like(evidence.raised)
    for surface in masks.components(masks.erode(evidence.raised & ~evidence.seams), 200):
        near_edge = masks.values_in(masks.dilate(evidence.at_image_edge, 2), surface).any()
        at_table = masks.values_in(evidence.over_table | evidence.before_table, surface)
        if near_edge and at_table.mean() < 0.05:
            walls[surface.window] |= surface.inside
    return masks.dilate(walls, 2)


def is_plausible(evidence: Evidence, proposal: Proposal, table: BoolImage) -> bool:
    """Whether a mask can be a thing, or a part of one. ``table`` is SAM's mask of the table."""
    mask = proposal.mask

    def fraction(pixels: BoolImage) -> float:
        return float(masks.values_in(pixels, mask).mean())

    if max(fraction(evidence.out_of_reach), fraction(evidence.taken)) > _MAX_STRAY_FRACTION:
        return False
    usable = masks.intersect(mask, evidence.measured & ~evidence.out_of_reach)
    points_m = masks.values_in(evidence.points_m, usable)[::3]
    if (
        len(points_m)
        and np.ptp(np.percentile(points_m, (3, 97), axis=0), axis=0).max() > _MAX_SIZE_M
    ):
        return False
    # SAM's table may include things, so colour or height must agree with it.
    is_low = (
        np.median(masks.values_in(evidence.height_m, mask)) < 3 * evidence.height_map.min_raised_m
    )
    could_be_table = ~evidence.unlike_table if is_low else evidence.like_table
    if fraction(table) > 0.6 and fraction(could_be_table) > 0.5:
        return False
    if evidence.height_map.blurs_edges and _is_depth_artefact(evidence, mask):
        return False
    raised = masks.intersect(mask, evidence.raised).inside
    if raised.mean() > 0.15 * mask.inside.mean():
        # A bowl's floor is level with the table, but lies within its raised rim.
        on_table = masks.intersect(mask, evidence.level).inside & ~masks.filled_hull(raised)
        if on_table.sum() < _MAX_STRAY_FRACTION * proposal.area:
            return True
    is_sure = proposal.point is not None or proposal.quality > _MIN_LOW_QUALITY
    return is_sure and _is_low_thing(evidence, mask)


def _is_depth_artefact(evidence: Evidence, mask: Mask) -> bool:
    """Whether only depth shows a mask. Stereo depth warps the table, and bleeds around things."""
    window, inside, around = _with_ring(evidence, mask)
    outline, like_table = inside & ~masks.erode_cropped(inside), evidence.like_table[window]
    is_sharp = evidence.near_edges[window]
    if like_table[inside].mean() < 0.6:
        return bool(is_sharp[outline].mean() < 0.4)
    # A patch of table between things has sharp sides, but opens to the rest of the table.
    is_open = outline & ~is_sharp & masks.dilate(around & like_table, 4)
    top_m = np.percentile(evidence.height_m[window][inside], 60)
    is_low = top_m < 3 * evidence.height_map.min_raised_m
    is_small = inside.sum() * evidence.pixel_m**2 < _MAX_BLEED_AREA_M2
    return bool(is_low or is_open.sum() > (0.05 if is_small else 0.25) * outline.sum())


def _is_low_thing(evidence: Evidence, mask: Mask) -> bool:
    """Whether a mask differs from the table around it, in height, colour or having no depth."""
    window, inside, around = _with_ring(evidence, mask)
    ring = around & evidence.level[window]
    if inside.sum() * evidence.pixel_m**2 < _MIN_LOW_AREA_M2 or ring.sum() < 0.25 * around.sum():
        return False
    if evidence.before_table[window][inside].mean() < 0.7:
        return False
    log_colors, heights_m = evidence.log_colors[window], evidence.height_m[window]
    gaps = log_colors[inside] - np.median(log_colors[ring], axis=0)
    measured = inside & evidence.measured[window]
    if measured.sum() < inside.sum() / 2:
        return not evidence.at_image_edge[window][inside].any()
    rise_m = np.median(heights_m[measured]) - np.median(heights_m[ring])
    if rise_m > max(MAX_FLAT_HEIGHT_M, 1.5 * evidence.height_map.noise_m):
        return bool(np.median(colors.max_abs(gaps)) > _MIN_CONTRAST)
    is_surrounded = ring.sum() > 0.6 * around.sum()
    return bool(is_surrounded and is_unlike_table(gaps).mean() > 0.6)


def is_on_table(evidence: Evidence, mask: Mask) -> bool:
    """Whether a whole thing is on the table, unlike a part of a wall or of the furniture.

    A mask that lies beyond the visible table, or that leaves the image, must stand out from its
    background. One that does both is no thing.
    """
    measured = masks.intersect(mask, evidence.measured)
    area = measured.inside.sum()
    if area < 0.2 * mask.inside.sum():
        return bool(masks.values_in(evidence.before_table, mask).mean() > 0.5)
    is_over_table = masks.values_in(evidence.over_table, measured).mean() > 0.4
    is_cut_off = masks.values_in(evidence.at_image_edge, mask).any()
    if masks.values_in(evidence.before_table, mask).mean() > 0.6:
        return True
    if is_over_table != is_cut_off:
        return bool(is_over_table)
    if not is_over_table and masks.values_in(evidence.height_m, measured).min() > _MAX_FOOT_M:
        return False
    window, inside, around = _with_ring(evidence, mask)
    depths_m, known = evidence.depth_m[window], evidence.measured[window]
    nearest = masks.nearest_in(masks.erode(inside) & known, depths_m)
    is_behind = ~known | (depths_m > nearest + _MIN_STEP_M)
    is_hidden = known & (depths_m < nearest - _MIN_STEP_M)
    return bool(is_behind[around].sum() > 0.4 * (around & ~is_hidden).sum())


def _with_ring(evidence: Evidence, mask: Mask) -> tuple[Window, BoolImage, BoolImage]:
    """A window around a mask, and in it the mask and a ring that is clear of its blurred edge."""
    margin = max(4, evidence.in_pixels(_RING_M))
    rows, columns = (slice(max(x.start - margin, 0), x.stop + margin) for x in mask.window)
    inside = mask.in_image(*evidence.size)[rows, columns].copy()
    return (
        (rows, columns),
        inside,
        masks.dilate(inside, margin) & ~masks.dilate(inside, margin // 2),
    )
