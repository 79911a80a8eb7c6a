"""Grasps from straight above for plain shapes, which need no search: prisms and balls."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_from_rpy
from edge_vla_common.scene_analysis.shapes import has_flat_top
from edge_vla_common.types.grasp import Grasp, GraspRequest
from edge_vla_common.types.scene import Entity
from edge_vla_control.grasping.clearance import FINGER_GAPS_M, Clutter
from edge_vla_control.model import shapes

DOWN = np.array([0.0, 0.0, -1.0])
PALM_MARGIN_M = 0.012
"""The smallest gap between the palm and the object."""
PAST_THE_MIDDLE_M = 0.008
"""The fingertips go this far past the object's middle, or a ball slips out."""
SHALLOW_DEPTH_M = 0.018
"""The depth of a grasp near the top, which clears low neighbours and leaves what is below."""
MIN_WIDTH_M = 0.003
"""Holding a thinner object cannot be distinguished from holding nothing."""
MIN_VISIBLE_FRACTION = 0.9
"""Below this visible fraction, the points miss part of the shape."""

_MIN_FINGER_GAP_M = 0.0025  # The smallest gap between each fully open finger and the object.
_MIN_POINTS = 10  # Fewer points than this do not describe a shape.
_SURFACE_TOLERANCE_M = 0.004  # A point this close to a plain shape's surface lies on it.
_MIN_FRACTION_ON_SURFACE = 0.85
_MIN_TOP_FILL = 0.6  # A prism's top covers at least this much of its outline.
_MIN_POINTS_FOR_CONCAVITY = 100  # In a sparser cloud, gaps between points look like concavities.
_CONCAVE_DEPTH_M = 0.01  # Shallower concavities are ignored: they are within the width tolerance.
_MIN_SHIFT_M = 0.008  # An off-centre pinch is proposed only if its offset exceeds this.
_PARALLEL_SIDES_FILL = 0.93  # Sides count as parallel if the object fills this much of the grip.
_ROUND_ASPECT = 1.12  # An outline whose widths differ by less than this factor is round.


def pointing_down(tip_m: FloatArray, yaw_rad: float) -> Transform:
    """The pose of a tool that points straight down, with its fingers closing along a heading."""
    return transform_from_rpy(tip_m, (np.pi, 0.0, yaw_rad + np.pi / 2))


def is_plain(entity: Entity) -> bool:
    """Whether an entity's points show an upright box, an upright cylinder or a ball."""
    points_m, outline = entity.points_m, entity.outline
    if len(points_m) < _MIN_POINTS:
        return True
    if entity.is_hollow or entity.rotation[2, 2] < 0.99 or shapes.is_irregular(entity):
        return False
    radius_m = entity.size_m[:2].mean() / 2
    radii_m = np.linalg.norm(points_m - (*entity.center_m[:2], entity.top_z_m - radius_m), axis=1)
    on_ball = np.abs(radii_m - radius_m) < min(_SURFACE_TOLERANCE_M, radius_m / 5)
    if shapes.is_round(entity) and on_ball.mean() > _MIN_FRACTION_ON_SURFACE:
        return True
    # The tolerances shrink for a low or narrow entity, or a knife would pass for a bar.
    top_tolerance_m = np.clip(entity.height_m / 5, _SURFACE_TOLERANCE_M / 2, _SURFACE_TOLERANCE_M)
    side_tolerance_m = min(_SURFACE_TOLERANCE_M, entity.size_m[:2].min() / 8)
    on_top = points_m[:, 2] > entity.top_z_m - top_tolerance_m
    on_side = ~shapely.contains_xy(outline.buffer(-side_tolerance_m), *points_m[:, :2].T)
    if on_top.sum() < _MIN_POINTS or (on_top | on_side).mean() < _MIN_FRACTION_ON_SURFACE:
        return False
    return entity.visible_fraction < MIN_VISIBLE_FRACTION or (
        shapes.hull(points_m[on_top]).area > _MIN_TOP_FILL * outline.area
        and not _is_concave(points_m[:, :2])
    )


def plain_grasps(request: GraspRequest, lowest_tip_z_m: float, floor_z_m: float) -> list[Grasp]:
    """A plain entity's grasps, if any. Deep, central and narrow ones with room score best."""
    entity, gripper = request.entity, request.gripper
    deep_m = min(
        (entity.top_z_m - floor_z_m) / 2 + PAST_THE_MIDDLE_M,
        entity.top_z_m - lowest_tip_z_m,
        gripper.finger.length_m - PALM_MARGIN_M,
    )
    depths_m = [deep_m]
    if deep_m > SHALLOW_DEPTH_M + 0.005 and has_flat_top(entity):
        depths_m = [SHALLOW_DEPTH_M] if request.near_top else [deep_m, SHALLOW_DEPTH_M]
    clutter = Clutter((e for e in request.scene.entities if e.id != entity.id), gripper)
    pinches = [
        pinch
        for pinch in _pinches_of_outline(entity.outline, gripper.finger.width_m)
        if MIN_WIDTH_M <= pinch.width_m <= gripper.max_opening_m - 2 * _MIN_FINGER_GAP_M
    ]
    grasps = []
    for rank, depth_m in enumerate(depths_m):
        for center_m, yaw_rad, width_m, offset_m in pinches:
            tip_m = np.array([*center_m, entity.top_z_m - depth_m])
            poses = [pointing_down(tip_m, yaw_rad + turn) for turn in (0.0, np.pi)]
            if opening_m := clutter.widest_opening_m(poses[0], width_m):
                tightness = 1 - (opening_m - width_m) / 2 / FINGER_GAPS_M[0]
                # Penalise a tight opening, a shallow grasp, an off-centre one and a wide one.
                score = -(tightness + 0.6 * rank + 30 * offset_m + 2 * width_m)
                sizes = {"width_m": width_m, "opening_m": opening_m, "score": score}
                grasps += [Grasp(tool_to_base=pose, approach=DOWN, **sizes) for pose in poses]
    return grasps


class _Pinch(NamedTuple):
    """Where the fingers close, seen from above."""

    center_m: FloatArray  # The point midway between the two contacts.
    yaw_rad: float  # The heading along which the fingers close.
    width_m: float  # The distance between the contacts.
    offset_m: float  # How far the pinch is from the most central one.


def _is_concave(points_m: FloatArray) -> bool:
    """Whether an edge of the points' convex hull spans empty space, as it does on a banana."""
    if len(points_m) < _MIN_POINTS_FOR_CONCAVITY or (hull := shapes.hull(points_m)).area <= 0:
        return False
    boundary_m = shapes.corners(hull.segmentize(_CONCAVE_DEPTH_M / 3))
    gap_m = KDTree(points_m).query(boundary_m)[0].max()
    spacing_m = (hull.area / len(points_m)) ** 0.5
    return bool(gap_m > max(_CONCAVE_DEPTH_M, 2.5 * spacing_m))


def _pinches_of_outline(outline: Polygon, finger_width_m: float) -> Iterator[_Pinch]:
    """Pinch a convex shape at its centroid, and to either side where its sides are parallel."""
    if outline.area <= 0:
        return
    corners_m, centroid_m = shapes.corners(outline), np.array(outline.centroid.coords[0])
    for yaw_rad in _stable_headings(corners_m):
        along, across = shapes.heading(yaw_rad), shapes.heading(yaw_rad + np.pi / 2)
        length_m, full_width_m = float(np.ptp(corners_m @ across)), float(np.ptp(corners_m @ along))
        shift_m = min(length_m / 4, length_m / 2 - finger_width_m / 2)
        for offset_m in (0.0, shift_m, -shift_m) if shift_m > _MIN_SHIFT_M else (0.0,):
            middle_m = centroid_m + offset_m * across
            path = shapes.rectangle(middle_m, yaw_rad, (4 * full_width_m, finger_width_m))
            band = outline.intersection(path)
            reach_m = (shapes.corners(band) - middle_m) @ along
            # Off centre, require parallel sides, or the object would be squeezed out.
            if not offset_m or band.area > _PARALLEL_SIDES_FILL * full_width_m * finger_width_m:
                center_m = middle_m + along * (reach_m.max() + reach_m.min()) / 2
                yield _Pinch(center_m, yaw_rad, float(np.ptp(reach_m)), abs(offset_m))


def _stable_headings(corners_m: FloatArray) -> list[float]:
    """The headings of locally smallest width. A squeezed object rotates to one of them."""
    yaws = np.radians(np.arange(180.0))
    widths = np.ptp(corners_m @ shapes.heading(yaws), axis=0)
    if widths.max() < _ROUND_ASPECT * widths.min():
        return [float(yaw) for yaw in yaws[::15]]
    # Use a narrow window, since worn or noisy corners make a long side's minimum shallow.
    window = np.array([np.roll(widths, shift) for shift in range(-8, 9)])
    minima = sorted(np.flatnonzero(widths <= window.min(axis=0)), key=lambda index: widths[index])
    headings: list[float] = []
    for yaw in yaws[minima]:
        if all(abs(np.sin(yaw - other)) > 0.3 for other in headings):
            headings.append(float(yaw))
    return headings
