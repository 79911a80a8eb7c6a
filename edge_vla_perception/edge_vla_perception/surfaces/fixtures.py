"""Finds the pieces of things that rise out of the workspace, such as an arm or a lamp's stand.

They cannot be moved, so they become solids of the table and not entities.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis.surfaces import box_over
from edge_vla_common.types.frames import PosedFrame, SegmentedFrame
from edge_vla_common.types.scene import Entity
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.measurement.height_map import HeightMap, height_map_of

_TALL_M = 0.3  # A lower thing that the image's top cuts off may be a bottle or a box.
_TOP_ROWS = 4
_MIN_PART_PX = 100
_MAX_PART_WIDTH_M = 0.2  # A wider patch may be a wall, whose foot is hidden by what stands at it.
_MAX_GAP_M = 0.02  # Between two pieces of one thing.
_ROBOT_MARGIN_M = 0.03


def with_fixtures_apart(segmented: SegmentedFrame, on_table: PosedFrame) -> SegmentedFrame:
    """Turn such detections into solids. ``on_table`` is the frame of the table's own pixels."""
    frame, limit_m = segmented.frame, on_table.workspace.max_object_height_m
    table, *others = frame.workspace.surfaces
    tall_z_m = table.z_m + min(_TALL_M, limit_m - _MAX_GAP_M)
    free = [
        each
        for each in segmented.detections
        if each.surface == table.name and not each.is_flat and len(each.points_m)
    ]
    height_map, fixed = height_map_of(on_table), list[Entity]()
    beyond = _pixels_beyond(on_table)
    if not beyond.any():
        return segmented
    # What the robot holds may reach as high, and must not become an obstacle to itself.
    free = [each for each in free if _is_clear_of_robot(each.points_m, frame).all()]
    # Each cloud has the height from which a piece that touches its side belongs to it.
    clouds = [(height_map.points_m[beyond].astype(np.float64), tall_z_m)]
    clouds += [(each, np.inf) for each in _undetected_parts_m(height_map, beyond, segmented)]
    clouds = [(points_m[::3] + np.array([0, 0, table.z_m]), z_m) for points_m, z_m in clouds]
    while clouds:
        cloud_m, min_top_z_m = clouds.pop()
        pieces = [each for each in free if _goes_on_into(each, cloud_m, min_top_z_m)]
        free = [each for each in free if each not in pieces]
        fixed += pieces
        clouds += [(each.points_m, tall_z_m) for each in pieces]
    if not fixed:
        return segmented
    boxes = (box_over(each.footprint_m, table.z_m, each.top_z_m) for each in fixed)
    table = replace(table, solids=(*table.solids, *boxes))
    frame = replace(frame, workspace=replace(frame.workspace, surfaces=(table, *others)))
    return SegmentedFrame(frame, tuple(x for x in segmented.detections if x not in fixed))


def _pixels_beyond(frame: PosedFrame) -> BoolImage:
    """The pixels above the height limit, or high up at the image's top, apart from the robot's."""
    height_map = height_map_of(frame)
    beyond = height_map.height_m > frame.workspace.max_object_height_m
    beyond[:_TOP_ROWS] |= height_map.height_m[:_TOP_ROWS] > _TALL_M
    beyond &= height_map.measured & ~height_map.flying
    if frame.excluded is not None:
        beyond &= ~frame.excluded
    points_m = height_map.points_m[beyond] + np.array([0, 0, height_map.table_z_m])
    beyond[beyond.copy()] = _is_clear_of_robot(points_m, frame)
    return np.asarray(beyond)


def _is_clear_of_robot(points_m: FloatArray, frame: PosedFrame) -> BoolImage:
    is_clear = np.ones(len(points_m), dtype=bool)
    if frame.robot_spheres_m is not None:
        for *center_m, radius_m in frame.robot_spheres_m:
            rest = np.flatnonzero(is_clear)
            is_clear[rest] = cdist(points_m[rest], [center_m])[:, 0] > radius_m + _ROBOT_MARGIN_M
    return is_clear


def _undetected_parts_m(
    height_map: HeightMap, beyond: BoolImage, segmented: SegmentedFrame
) -> list[FloatArray]:
    """The points of each narrow raised patch that adjoins ``beyond`` and is in no detection."""
    rest = height_map.raised & height_map.measured & ~height_map.flying
    for each in segmented.detections:
        rest[each.mask.window] &= ~each.mask.inside
    near = masks.dilate(beyond, 2)
    parts = (x for x in masks.components(rest, _MIN_PART_PX) if masks.values_in(near, x).any())
    clouds_m = (masks.values_in(height_map.points_m, each) for each in parts)
    return [each for each in clouds_m if np.ptp(each[:, :2], axis=0).max() < _MAX_PART_WIDTH_M]


def _goes_on_into(piece: Entity, cloud_m: FloatArray, tall_z_m: float) -> bool:
    """Whether a piece touches a cloud high up, or from below. A low neighbour does neither."""
    is_below = np.percentile(cloud_m[:, 2], 2) > piece.top_z_m - _MAX_GAP_M
    if not (is_below or piece.top_z_m > tall_z_m):
        return False
    gaps_m, _ = KDTree(piece.points_m).query(cloud_m, distance_upper_bound=_MAX_GAP_M)
    return bool(np.isfinite(gaps_m).any())
