"""Decides which of geometry's entities can be trusted, so that simple scenes need no SAM.

Geometry is reliable for upright boxes and cylinders, balls and bins. A blob of raised pixels is in
doubt unless such shapes explain all of it.
"""

import numpy as np
import shapely

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Entity, Mask
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.imaging.polygons import box_corners
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.measurement.raised_region import RaisedRegion

_MIN_AREA_M2 = 2e-4  # Fewer raised pixels than this, in no entity, are noise.
_MIN_FIT = 0.92  # The fraction of a thing's pixels that must fit a shape or a colour.
_MIN_BIN_COLOR_FIT = 0.75  # A bin may carry a label.
_CHROMA_TOLERANCE = 0.35
_MIN_RECTANGLE_FILL = 0.88  # Of its bounding box. A circle fills 0.79.
_MAX_PIECE_FILL = 0.84
_MIN_CAN_M = 0.06
_FLUSH_M = 0.004
_MIN_TOP_SIGMAS = 12  # Noise breaks a lower thing, such as a blade, into islands.
_MAX_WALL_M = 0.015
_HELD_GAP_M = 0.02  # A thing this near to the robot is in its gripper, or about to be.


def split_by_doubt(
    height_map: HeightMap, entities: list[Entity], robot_spheres_m: FloatArray | None
) -> tuple[list[Entity], BoolImage]:
    """Return the raised entities that can be trusted, and the raised pixels that are in doubt."""
    bins = [each for each in entities if _is_bin(each) and _is_simple(height_map, each)]
    walls = np.zeros_like(height_map.raised)
    for each in entities:  # Noise can break a piece off a bin's wall.
        if not each.is_hollow and any(_is_wall_of(each, container) for container in bins):
            walls[each.mask.window] |= each.mask.inside
    entities = [each for each in entities if not masks.values_in(walls, each.mask).all()]
    labels = np.zeros(height_map.raised.shape, np.int32)
    for label, entity in enumerate(entities, 1):
        labels[entity.mask.window][entity.mask.inside] = label
    min_pixels = _MIN_AREA_M2 / height_map.pixel_m**2
    # One false entry stands for the pixels of no entity.
    is_simple = np.array([False, *(_is_simple(height_map, each) for each in entities)])
    is_simple[1:] &= np.array([not _may_be_part(height_map, x, entities) for x in entities], bool)
    blobs = [
        (blob, np.bincount(masks.values_in(labels, blob), minlength=len(is_simple)))
        for blob in masks.components(height_map.raised & ~walls, min_pixels / 2)
        if not _is_at_robot(height_map, blob, robot_spheres_m)
    ]
    doubtful, is_trusted = np.zeros_like(height_map.raised), np.ones(len(is_simple), dtype=bool)
    for blob, counts in blobs:
        is_unexplained = counts[0] > max(min_pixels, (1 - _MIN_FIT) * counts.sum())
        is_stray = not counts[1:].any() and not _is_over_table(height_map, blob)
        if (is_unexplained and not is_stray) or (counts * ~is_simple)[1:].any():
            is_trusted &= counts == 0
    # A simple shape may be a part of its neighbour, as a cap or a mug's body is. A bin is not.
    is_trusted[1:] |= np.array([each in bins for each in entities], dtype=bool)
    is_trusted[0] = True
    for blob, counts in blobs:  # An entity may span blobs, as a bin with broken walls does.
        is_stray = not counts[1:].any()
        if (counts * ~is_trusted).any() or (
            is_stray and counts[0] > min_pixels and _is_over_table(height_map, blob)
        ):
            doubtful[blob.window] |= blob.inside
    trusted = [each for each, keep in zip(entities, is_trusted[1:], strict=True) if keep]
    return trusted, doubtful & ~(is_trusted[labels] & (labels > 0))


def _is_bin(entity: Entity) -> bool:
    return entity.is_hollow and _box_fill(entity) > _MIN_RECTANGLE_FILL


def _is_wall_of(entity: Entity, container: Entity) -> bool:
    walls = shapely.LinearRing(box_corners(container.center_m, container.yaw_rad, container.size_m))
    gaps_m = shapely.distance(walls, shapely.points(entity.points_m[::5, :2]))
    is_as_high = abs(entity.top_z_m - container.top_z_m) < 2 * _FLUSH_M
    return bool(is_as_high and (gaps_m < _MAX_WALL_M).mean() > _MIN_FIT)


def _may_be_part(height_map: HeightMap, entity: Entity, others: list[Entity]) -> bool:
    """Whether an entity that touches another may be its handle, or half of one printed package."""
    neighbours = [
        other
        for other in others
        if other is not entity
        and not _is_bin(other)
        and other.outline.distance(entity.outline) < _FLUSH_M
    ]
    if not neighbours or _is_bin(entity):
        return False
    if entity.size_m[:2].min() < _MAX_WALL_M:
        return True
    if all(abs(other.top_z_m - entity.top_z_m) > _FLUSH_M for other in neighbours):
        return False
    width_m, length_m = sorted(entity.size_m[:2])
    if _box_fill(entity) < _MAX_PIECE_FILL and width_m < 0.82 * length_m:
        return True  # Geometry cuts a bent thing into pieces that are neither boxes nor discs.
    heights_m = height_map.height_m[entity.mask.window] + height_map.table_z_m
    top = masks.erode_cropped(entity.mask.inside & (heights_m > entity.top_z_m - _FLUSH_M), 2)
    log_colors = colors.to_log(height_map.rgb[entity.mask.window][top])
    if not len(log_colors):
        return False
    gaps = log_colors - np.median(log_colors, axis=0)
    is_print = (colors.max_abs(colors.chroma(gaps)) > _CHROMA_TOLERANCE) | (
        colors.max_abs(gaps) > 0.8
    )
    return bool(is_print.mean() > 0.03)


def _box_fill(entity: Entity) -> float:
    return float(entity.outline.area / np.prod(entity.size_m[:2]))


def _is_over_table(height_map: HeightMap, blob: Mask) -> bool:
    xy_m = masks.values_in(height_map.points_m, blob)[::5, :2]
    return bool(shapely.contains_xy(height_map.table_outline, *xy_m.T).mean() > 0.1)


def _is_at_robot(height_map: HeightMap, blob: Mask, spheres_m: FloatArray | None) -> bool:
    if spheres_m is None or not len(spheres_m):
        return False
    points_m = masks.values_in(height_map.points_m, blob)
    points_m = points_m[:: 1 + len(points_m) // 100] + np.array([0, 0, height_map.table_z_m])
    gaps_m = np.linalg.norm(points_m[:, None] - spheres_m[:, :3], axis=2) - spheres_m[:, 3]
    return bool(np.median(gaps_m.min(axis=1)) < _HELD_GAP_M)


def _is_simple(height_map: HeightMap, entity: Entity) -> bool:
    """Whether an entity is a ball, a bin, or an upright prism that is plain or regular."""
    pixels = masks.to_indices(
        masks.intersect(entity.mask, height_map.reliable), height_map.width_px
    )
    pixels = pixels[height_map.raised.ravel()[pixels]]
    is_lower_layer = entity.visible_fraction < 1  # Of a stack, which geometry has split by colour.
    if (
        is_lower_layer
        and entity.size_m[:2].min() > _MIN_CAN_M
        and _box_fill(entity) < _MAX_PIECE_FILL
    ):
        return False  # A can's lid and label would pass for two layers.
    if not len(pixels):
        return is_lower_layer
    if RaisedRegion(height_map, pixels).sphere is not None:
        return not is_lower_layer
    pixels = pixels[:: 1 + len(pixels) // 500]
    x, y, heights_m = height_map.points_m.reshape(-1, 3)[pixels].T
    chroma = colors.chroma(colors.to_log(height_map.rgb.reshape(-1, 3)[pixels]))
    color_fit = (colors.max_abs(chroma - np.median(chroma, axis=0)) < _CHROMA_TOLERANCE).mean()
    outline, top_m = entity.outline, entity.top_z_m - height_map.table_z_m
    tolerance_m = 0.0015 + 3 * height_map.noise_m
    if entity.is_hollow:
        on_walls = ~shapely.contains_xy(outline.buffer(-_MAX_WALL_M), x, y)
        fits = on_walls | (heights_m < _MAX_WALL_M)
        return bool(_is_bin(entity) and color_fit > _MIN_BIN_COLOR_FIT and fits.mean() > _MIN_FIT)
    if top_m < _MIN_TOP_SIGMAS * height_map.noise_m:
        return False
    inner = outline.buffer(-(2 * height_map.pixel_m + height_map.noise_m))
    is_inner = shapely.contains_xy(inner, x, y)
    if (is_inner & (np.abs(heights_m - top_m) > tolerance_m)).mean() > 1 - _MIN_FIT:
        return False
    if is_lower_layer:
        return bool(color_fit > _MIN_BIN_COLOR_FIT)
    # The whole top must be there, except where something higher hides it.
    top = masks.intersect(height_map.mask_at(entity.footprint_m, top_m), height_map.reliable)
    core = Mask(top.origin, top.inside & masks.erode_cropped(masks.dilate(top.inside), 2))
    is_there = masks.values_in(height_map.height_m, core) > top_m - tolerance_m
    if not is_there.size or is_there.mean() < _MIN_FIT:
        return False
    length_m, width_m = sorted(entity.size_m[:2], reverse=True)
    fill = _box_fill(entity)
    is_round = width_m > 0.9 * length_m and abs(fill - np.pi / 4) < 0.06
    is_behind_robot = masks.dilate(height_map.occluders, 4)[entity.mask.window].any()
    return bool(fill > _MIN_RECTANGLE_FILL or is_round or is_behind_robot or color_fit > _MIN_FIT)
