"""The built-in grasp generator: two-finger grasps from straight above."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_from_rpy
from edge_vla_common.scene_analysis.shapes import has_flat_top
from edge_vla_common.types.grasp import Grasp, GraspRequest
from edge_vla_common.types.scene import Entity
from edge_vla_control.grasping.clearance import FINGER_GAPS_M, Clutter
from edge_vla_control.grasping.proposals import no_finger_room, not_graspable
from edge_vla_control.model import shapes

_DOWN = np.array([0.0, 0.0, -1.0])
_MIN_FINGER_GAP_M = 0.0025  # The smallest gap between each fully open finger and the object.
_PALM_MARGIN_M = 0.012  # The smallest gap between the palm and the object's top.
_PAST_THE_MIDDLE_M = 0.008  # The fingertips go this far below the middle, or a ball slips out.
_MIN_DEPTH_M = 0.0015  # The fingertips must reach at least this far below the object's top.
_SHALLOW_DEPTH_M = 0.018  # The depth of the fallback grasp, which clears low neighbours.
_MIN_WIDTH_M = 0.005  # Holding a thinner object cannot be distinguished from holding nothing.
_MIN_POINTS = 10  # Fewer points than this do not describe a shape.
_MIN_POINTS_FOR_CONCAVITY = 100  # In a sparser cloud, gaps between points look like concavities.
_MIN_VISIBLE_FRACTION = 0.9  # Below this visible fraction, the points miss part of the shape.
_CONCAVE_DEPTH_M = 0.01  # Shallower concavities are ignored: they are within the width tolerance.
_BELOW_TIPS_M = 0.005  # Points this far below the fingertips still count as between the fingers.
_MIN_SHIFT_M = 0.008  # An off-centre pinch is proposed only if its offset exceeds this.
_PARALLEL_SIDES_FILL = 0.93  # Sides count as parallel if the object fills this much of the grip.
_ROUND_ASPECT = 1.12  # An outline whose widths differ by less than this factor is round.
_CURVED_PINCHES = 5  # How many places along a concave shape are tried.


def pointing_down(tip_m: FloatArray, yaw_rad: float) -> Transform:
    """The pose of a tool that points straight down, with its fingers closing along a heading."""
    return transform_from_rpy(tip_m, (np.pi, 0.0, yaw_rad + np.pi / 2))


class TopDownGraspGenerator:
    """A `GraspGenerator` that prefers deep, central and narrow grasps with room for the fingers."""

    def generate(self, request: GraspRequest) -> list[Grasp]:
        entity, gripper = request.entity, request.gripper
        depths_m = _depths_m(request)
        if entity.is_flat or not depths_m:
            raise not_graspable(f"The fingers cannot grip {request.name}: it is too flat.")
        clutter = Clutter((e for e in request.scene.entities if e.id != entity.id), gripper)
        widest_m = gripper.max_opening_m - 2 * _MIN_FINGER_GAP_M
        grasps, widths_m = [], []
        for rank, depth_m in enumerate(depths_m[-1:] if request.near_top else depths_m):
            tip_z_m = entity.top_z_m - depth_m
            for pinch in _find_pinches(entity, tip_z_m, gripper.finger.width_m):
                widths_m.append(width_m := pinch.width_m)
                if not _MIN_WIDTH_M <= width_m <= widest_m:
                    continue
                tip_m = np.array([*pinch.center_m, tip_z_m])
                poses = [pointing_down(tip_m, pinch.yaw_rad + turn) for turn in (0.0, np.pi)]
                if opening_m := clutter.widest_opening_m(poses[0], width_m):
                    tightness = 1 - (opening_m - width_m) / 2 / FINGER_GAPS_M[0]
                    # Penalise a tight opening, a shallow grasp, an off-centre one and a wide one.
                    score = -(tightness + 0.6 * rank + 30 * pinch.offset_m + 2 * width_m)
                    sizes = {"width_m": width_m, "opening_m": opening_m, "score": score}
                    grasps += [Grasp(tool_to_base=pose, approach=_DOWN, **sizes) for pose in poses]
        if grasps:
            return sorted(grasps, key=lambda grasp: -grasp.score)
        if min(widths_m, default=0.0) > widest_m:
            raise not_graspable(
                f"The fingers cannot grip {request.name}: it is {min(widths_m) * 1000:.0f} mm "
                f"wide, and they take at most {widest_m * 1000:.0f} mm."
            )
        if max(widths_m, default=0.0) < _MIN_WIDTH_M:
            raise not_graspable(f"The fingers cannot grip {request.name}: it is too thin.")
        raise no_finger_room(request.name)


def _depths_m(request: GraspRequest) -> list[float]:
    """Grasp depths below the top: past the middle, and for a flat top also a shallow one."""
    scene, entity = request.scene, request.entity
    floor_z_m = max(entity.bottom_z_m, scene.surface_of(entity).z_m)
    support = scene.find(entity.support_id)
    if support and support.is_hollow:
        floor_z_m = max(floor_z_m, shapes.floor_z_m(support, entity.outline.buffer(0.02)))
    height_m = entity.top_z_m - floor_z_m
    deep_m = min(
        height_m / 2 + _PAST_THE_MIDDLE_M,
        height_m - request.fingertip_clearance_m,
        request.gripper.finger.length_m - _PALM_MARGIN_M,
    )
    if deep_m < _MIN_DEPTH_M:
        return []
    if deep_m > _SHALLOW_DEPTH_M + 0.005 and has_flat_top(entity):
        return [deep_m, _SHALLOW_DEPTH_M]
    return [deep_m]


class _Pinch(NamedTuple):
    """Where the fingers close, seen from above."""

    center_m: FloatArray  # The point midway between the two contacts.
    yaw_rad: float  # The heading along which the fingers close.
    width_m: float  # The distance between the contacts.
    offset_m: float  # How far the pinch is from the most central one.


def _find_pinches(entity: Entity, tip_z_m: float, finger_width_m: float) -> Iterator[_Pinch]:
    """The stable pinches of the part of an entity that is above the fingertips' height."""
    points_m, outline = entity.points_m, entity.outline
    if entity.visible_fraction > _MIN_VISIBLE_FRACTION:
        upper_m = points_m[points_m[:, 2] > tip_z_m - _BELOW_TIPS_M, :2]
        if _is_concave(points_m[:, :2]) and len(upper_m) >= _MIN_POINTS:
            return _pinches_of_points(upper_m, finger_width_m)
        # If the upper part is much narrower, such as a bottle's neck, use only its outline.
        if len(upper_m) >= _MIN_POINTS and 0 < shapes.hull(upper_m).area < 0.5 * outline.area:
            outline = shapes.hull(upper_m)
    return _pinches_of_outline(outline, finger_width_m)


def _is_concave(points_m: FloatArray) -> bool:
    """Whether an edge of the points' convex hull spans empty space, as it does on a banana."""
    if len(points_m) < _MIN_POINTS_FOR_CONCAVITY or (hull := shapes.hull(points_m)).area <= 0:
        return False
    boundary_m = shapes.corners(hull.segmentize(_CONCAVE_DEPTH_M / 3))
    gap_m = KDTree(points_m).query(boundary_m)[0].max()
    spacing_m = (hull.area / len(points_m)) ** 0.5
    return bool(gap_m > max(_CONCAVE_DEPTH_M, 2.5 * spacing_m))


def _pinches_of_points(points_m: FloatArray, finger_width_m: float) -> Iterator[_Pinch]:
    """Pinch across a concave shape, at the points nearest to its centroid.

    A width spans all points in the fingers' path, so no finger lands on another part of the shape.
    """
    yaws_rad = np.radians(np.arange(0.0, 180.0, 3.0))
    closing_axes, lateral_axes = shapes.heading(yaws_rad), shapes.heading(yaws_rad + np.pi / 2)
    centroid_m, remaining_m = points_m.mean(axis=0), points_m
    pinches: list[tuple[FloatArray, float, float]] = []
    while len(remaining_m) and len(pinches) < _CURVED_PINCHES:
        middle_m = remaining_m[np.linalg.norm(remaining_m - centroid_m, axis=1).argmin()]
        anchor_m = middle_m
        for _ in range(2):  # The first pass moves from the shape's edge to its middle.
            reach_m, side_m = (
                (points_m - middle_m) @ closing_axes,
                (points_m - middle_m) @ lateral_axes,
            )
            in_path = np.abs(side_m) <= finger_width_m / 2
            near_m = np.where(in_path, reach_m, np.inf).min(axis=0)
            far_m = np.where(in_path, reach_m, -np.inf).max(axis=0)
            best = int(np.where(in_path.any(axis=0), far_m - near_m, np.inf).argmin())
            middle_m = middle_m + closing_axes[:, best] * (near_m[best] + far_m[best]) / 2
        width_m = float(far_m[best] - near_m[best])
        # Skip the ends of the shape, where the finger pads would be only partly on it.
        if min(side_m[:, best].max(), -side_m[:, best].min()) >= finger_width_m / 2:
            pinches.append((middle_m, float(yaws_rad[best]), width_m))
        remaining_m = remaining_m[np.linalg.norm(remaining_m - anchor_m, axis=1) > finger_width_m]
    for center_m, yaw_rad, width_m in pinches:
        yield _Pinch(center_m, yaw_rad, width_m, float(np.linalg.norm(center_m - pinches[0][0])))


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
