"""Builds an `Entity` from a segmenter's mask, from a raised region or from a flat outline.

The entities have no id yet, and their boxes reach down to the table.
"""

from dataclasses import replace

import cv2
import numpy as np
import shapely
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray, yaw_rotation
from edge_vla_common.types.scene import NO_ENTITY, Entity, Mask, Picture
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.imaging.polygons import (
    bounding_box,
    box_corners,
    corners_of,
    hull_geometry,
)
from edge_vla_perception.measurement.completion import completed_outline
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.measurement.opening import find_opening
from edge_vla_perception.measurement.raised_region import RaisedRegion
from edge_vla_perception.measurement.silhouette import fit_prism, has_known_height, prism_points_m
from edge_vla_perception.measurement.steps import (
    MIN_PART_HEIGHT_M,
    is_thin_part,
    is_thin_tool,
    step_height_m,
)
from edge_vla_perception.measurement.visible_surface import VisibleSurface, even_sample

FLAT_THICKNESS_M = 0.001
"""The height given to every flat entity, since depth is too coarse to measure it."""
TABLE_MARGIN_M = 0.04
"""How far beyond the table's visible outline an object may still be on the table."""

_MAX_RAISED_POINTS, _FLAT_POINTS = 600, 100
_MAX_MASK_POINTS = 1500  # Enough to show a mug's handle, at 18 kB in a message.
_HIDDEN_TABLE_M = 0.15  # How far the table may go on behind what stands at its visible edge.
_MIN_MASK_PIXELS = 10
_MAX_HOLE_FRACTION = 0.5  # If more of a mask lacks depth, its silhouette gives the shape.
_MIN_RAISED_FRACTION = 0.25  # A mask with a smaller raised fraction is flat, unless it has a rim.
_MIN_MEASURED_FRACTION = 0.15  # If a smaller fraction has depth, an object's height is unknown.
_STACK_LAYER_VISIBILITY = 0.25  # The nominal visible fraction of a lower layer of a stack.
_PICTURE_PX = 224  # The longer side of a picture, which is the image encoder's input size.
_CROP_MARGIN = 0.08  # The margin on each side of the mask, as a fraction of its size.


def measure_mask(height_map: HeightMap, mask: Mask) -> Entity | None:
    """The entity that a mask shows, or None for a speck, the robot or an object off the table.

    The mask may cover holes in the depth, and may spill over the object's edge by a few pixels.
    """
    surface = VisibleSurface(height_map, mask)
    count, raised_count = int(surface.inside.sum()), int(surface.raised.sum())
    hole_count = int((surface.inside & ~surface.measured).sum())
    if count < _MIN_MASK_PIXELS or raised_count + hole_count + surface.level.sum() <= (
        mask.inside.sum() / 2
    ):
        return None
    # Every sensor loses depth along edges, which is most of a thin object, so look further in.
    core = masks.erode(surface.inside, 2)
    core = core if core.sum() > count / 4 else surface.inside
    lacks_depth = (core & ~surface.measured).sum() > _MAX_HOLE_FRACTION * core.sum()
    opening = find_opening(surface) if raised_count >= _MIN_MASK_PIXELS else None
    if opening is None and lacks_depth:
        return _measure_silhouette(surface)
    if opening is not None or raised_count > max(_MIN_MASK_PIXELS, _MIN_RAISED_FRACTION * count):
        return _measure_surface(surface, opening)
    if surface.level.sum() < _MIN_MASK_PIXELS:
        return None
    return _measure_low(surface)


def _measure_surface(surface: VisibleSurface, opening: Polygon | None) -> Entity | None:
    """The solid or hollow entity that a mask with enough depth shows."""
    height_map, is_hollow = surface.height_map, opening is not None
    region, whole = (
        RaisedRegion(height_map, masks.to_indices(surface.as_mask(each), height_map.width_px))
        for each in (surface.trusted, surface.raised)
    )
    points_m = surface.points_m
    if not _is_within_reach(height_map, points_m):
        return None
    if opening is not None:  # A container's floor may be too thin to count as raised.
        floor_m = surface.cloud_m[surface.level]
        is_floor = shapely.contains_xy(opening.buffer(-0.003), *floor_m[:, :2].T)
        points_m = np.vstack([points_m, floor_m[is_floor].clip((-np.inf, -np.inf, 0))])
    points_m = even_sample(points_m, _MAX_MASK_POINTS - 1)
    # The region's top is robust to noise, but ignores a small part above it, such as a knob.
    top_m, peak_m = region.top_m, surface.peak_m
    if peak_m > top_m + 0.002 + 3 * height_map.noise_m:
        top_m = peak_m
    if region.sphere is None or is_hollow:
        outline = completed_outline(surface, top_m, is_hollow=is_hollow)
    else:
        outline = region.outline
    if not is_hollow:
        points_m = np.vstack(
            [replace(whole, inferred_outline=outline).lowest_side_point_m, points_m]
        )
    entity = _upright_entity(height_map, surface.as_mask(surface.inside), outline, top_m, points_m)
    visible_fraction = surface.visible_fraction(is_hollow=is_hollow)
    return replace(entity, is_hollow=is_hollow, visible_fraction=visible_fraction)


def _measure_silhouette(surface: VisibleSurface) -> Entity | None:
    """The entity that a mask with little depth shows. It has no points if its height is a guess."""
    height_map, (outline, top_m) = surface.height_map, fit_prism(surface)
    if not _is_within_reach(height_map, shapely.get_coordinates(outline.centroid)):
        return None
    points_m = np.zeros((0, 3))
    if has_known_height(surface):
        points_m = even_sample(prism_points_m(outline, top_m, surface.camera_m), _MAX_RAISED_POINTS)
    return _upright_entity(height_map, surface.as_mask(surface.inside), outline, top_m, points_m)


def _measure_low(surface: VisibleSurface) -> Entity | None:
    """The thin part or the card that a mask at the height of the support surface shows."""
    height_map, mask = surface.height_map, surface.as_mask(surface.inside)
    top_m = step_height_m(height_map, mask) or 0.0
    rays = surface.rays(surface.inside)
    points_m, ground_m = (
        surface.camera_m + rays * (z_m - surface.camera_m[2]) / rays[:, 2:] for z_m in (top_m, 0.0)
    )
    # The silhouette includes the near side, so the footprint is what its top and bottom share.
    hull = hull_geometry(points_m[:, :2])
    hull = hull & hull_geometry(ground_m[:, :2]) or hull
    # Grow the hull, since the centres of the outermost pixels lie inside the true edge.
    outline = hull.buffer(0.2 * height_map.pixel_m, cap_style="square", join_style="mitre")
    if not (is_thin_part(height_map, outline, top_m) or is_thin_tool(height_map, mask, top_m)):
        visible = masks.intersect(mask, ~height_map.raised).in_image(*height_map.rgb.shape[1::-1])
        return measure_flat(height_map, visible, corners_of(outline))
    if not height_map.table_outline.contains(outline.centroid):
        return None
    top_m = max(top_m, MIN_PART_HEIGHT_M)
    return _upright_entity(
        height_map, mask, outline, top_m, even_sample(points_m, _MAX_RAISED_POINTS)
    )


def is_over_table(region: RaisedRegion) -> bool:
    """Whether most of a region is above the part of the table that is in the workspace."""
    table = region.height_map.table_outline.buffer(TABLE_MARGIN_M)
    return bool(shapely.contains_xy(table, *region.points_m[::5, :2].T).mean() > 0.6)


def _is_within_reach(height_map: HeightMap, points_m: FloatArray) -> bool:
    """Like `is_over_table`, for a mask. Things at the back hide the table that they stand on."""
    table = height_map.visible_table.buffer(_HIDDEN_TABLE_M)
    table &= height_map.workspace_outline.buffer(TABLE_MARGIN_M)
    return bool(shapely.contains_xy(table, *points_m[::5, :2].T).mean() > 0.6)


def measure_raised(region: RaisedRegion) -> Entity:
    """The solid or hollow entity that a raised region shows."""
    height_map, pixels = region.height_map, region.pixels
    # Shuffle the points, so that truncating them leaves an even sample.
    points = region.points_m[np.random.default_rng(0).permutation(len(region.points_m))]
    if region.rim is None:
        points = np.vstack([points[: _MAX_RAISED_POINTS - 1], region.lowest_side_point_m])
    elif not height_map.blurs_edges:
        # A container's floor may be too thin to count as raised, but it belongs in the mask.
        opening = height_map.mask_at(corners_of(region.rim), region.top_m)
        floor = masks.intersect(opening, height_map.at_table)
        pixels = np.concatenate([pixels, masks.to_indices(floor, height_map.width_px)])
    mask = masks.from_indices(pixels, height_map.width_px)
    return replace(
        _upright_entity(
            height_map, mask, region.outline, region.top_m, points[:_MAX_RAISED_POINTS]
        ),
        is_hollow=region.rim is not None,
        visible_fraction=1.0 if region.inferred_outline is None else _STACK_LAYER_VISIBILITY,
    )


def _upright_entity(
    height_map: HeightMap, mask: Mask, outline: Polygon, top_m: float, points_m: FloatArray
) -> Entity:
    """A solid entity. ``top_m`` and the points' z are heights above the support surface."""
    footprint = corners_of(outline)
    center, yaw, size = bounding_box(footprint)
    return Entity(
        id=NO_ENTITY,
        center_m=np.array([*center, height_map.table_z_m + top_m / 2]),
        rotation=yaw_rotation(yaw),
        size_m=np.array([*size, top_m]),
        footprint_m=footprint,
        points_m=points_m + np.array([0, 0, height_map.table_z_m]),
        pixel=masks.inner_pixel(mask),
        mask=mask,
        picture=crop_picture(height_map.rgb, mask),
    )


def measure_flat(
    height_map: HeightMap, visible: BoolImage, footprint_m: FloatArray
) -> Entity | None:
    """The flat entity with a given footprint, or None if it is off the table or not ``visible``.

    A shiny or clear object shows in colour but not in depth, so it only seems flat. It gets no
    points, and is assumed to be as tall as it is wide so that the arm keeps clear of it.
    """
    if not height_map.table_outline.contains(shapely.Polygon(footprint_m).centroid):
        return None
    center, yaw, size = bounding_box(footprint_m)
    # Of the four possible headings, the x axis takes the one nearest to downwards in the image.
    right = height_map.camera.rightward
    quarter_turns = round((np.arctan2(-right[0], right[1]) - yaw) / (np.pi / 2))
    placeholder = Entity(
        id=NO_ENTITY,
        center_m=np.array([*center, height_map.table_z_m + FLAT_THICKNESS_M / 2]),
        rotation=yaw_rotation(yaw + quarter_turns * np.pi / 2),
        size_m=np.array([*(size[::-1] if quarter_turns % 2 else size), FLAT_THICKNESS_M]),
        footprint_m=footprint_m,
        points_m=np.zeros((0, 3)),
        pixel=(0, 0),
        mask=masks.EMPTY,
        picture=np.zeros((1, 1, 4), np.uint8),
    )
    entity = observe_flat(height_map, visible, placeholder)
    if entity is None:
        return None
    if masks.values_in(height_map.measured, entity.mask).mean() >= _MIN_MEASURED_FRACTION:
        return entity
    return replace(
        entity.spanning(height_map.table_z_m, height_map.table_z_m + size.min()),
        points_m=np.zeros((0, 3)),
        picture=crop_picture(height_map.rgb, entity.mask),
    )


def observe_flat(height_map: HeightMap, visible: BoolImage, entity: Entity) -> Entity | None:
    """Update a flat entity's mask, points and picture from this frame. None if it is hidden."""
    outline_px = height_map.project(entity.footprint_m, FLAT_THICKNESS_M)
    full_mask = masks.from_polygon(outline_px, visible.shape)
    mask = masks.intersect(full_mask, visible)
    if mask.inside.sum() < 0.05 * full_mask.inside.sum() + 9:
        return None
    points = masks.values_in(height_map.points_m, mask).astype(np.float64)
    points = points[np.random.default_rng(0).integers(len(points), size=_FLAT_POINTS)]
    points[:, 2] = entity.top_z_m
    corners_m = box_corners(entity.center_m, entity.yaw_rad, entity.size_m)
    corners_px = height_map.project(corners_m, FLAT_THICKNESS_M)
    # Use the outline's area, so that any part outside the image counts as not visible.
    area_px = max(full_mask.inside.sum(), cv2.contourArea(outline_px.astype(np.float32)))
    return replace(
        entity,
        points_m=points,
        pixel=masks.inner_pixel(mask),
        mask=mask,
        picture=_rectified_picture(height_map.rgb, mask, corners_px, entity.size_m),
        visible_fraction=float(mask.inside.sum() / area_px),
    )


def crop_picture(rgb: Picture, mask: Mask) -> Picture:
    """A square RGBA picture of the image around a mask, which is opaque on the mask."""
    rows, columns = mask.inside.shape
    scale = _PICTURE_PX / (max(rows, columns) * (1 + 2 * _CROP_MARGIN))
    shift = (_PICTURE_PX - 1) / 2 - scale * (np.array([columns, rows]) - 1) / 2
    from_mask = np.column_stack([np.eye(2) * scale, shift])
    from_image = np.column_stack([np.eye(2) * scale, shift - scale * np.array(mask.origin)])
    size = (_PICTURE_PX, _PICTURE_PX)
    colors = cv2.warpAffine(rgb, from_image, size, borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.warpAffine(mask.inside * np.uint8(255), from_mask, size)
    return np.dstack([colors, (alpha > 127) * np.uint8(255)])


def _rectified_picture(
    rgb: Picture, mask: Mask, corners_px: FloatArray, size_m: FloatArray
) -> Picture:
    """A flat rectangle as seen from straight above, with its x axis pointing down the picture.

    ``corners_px`` are the rectangle's corners in the image, in the order of `box_corners`.
    """
    rows, columns = np.maximum(np.round(_PICTURE_PX * size_m[:2] / size_m[:2].max()), 8).astype(int)
    target = np.array([(0, 0), (0, rows), (columns, rows), (columns, 0)], np.float32) - 0.5
    from_image, from_mask = (
        cv2.getPerspectiveTransform((corners_px - origin).astype(np.float32), target)
        for origin in ((0, 0), mask.origin)
    )
    size = (int(columns), int(rows))
    colors = cv2.warpPerspective(
        rgb, from_image, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    alpha = cv2.warpPerspective(mask.inside * np.uint8(255), from_mask, size)
    return np.dstack([colors, (alpha > 0) * np.uint8(255)])
