"""Finds where two parallel fingers can pinch an entity, in the plane seen from above."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Entity
from edge_vla_control.model import shapes

_MIN_POINTS = 10  # Fewer points than this do not describe a shape.
_MIN_POINTS_FOR_CONCAVITY = 100  # In a sparser cloud, gaps between points look like concavities.
_FULLY_VISIBLE = 0.9  # Below this visible fraction, the points miss part of the shape.
_CONCAVE_DEPTH_M = 0.01  # A shallower dent changes a grasp's width by less than its tolerance.
_BELOW_TIPS_M = 0.005  # Points this far below the fingertips still count as between the fingers.
_MIN_SHIFT_M = 0.008  # A pinch is offered off centre only if it can move at least this far.
_PARALLEL_SIDES_FILL = 0.93  # With parallel sides, the band between the fingers is this full.
_ROUND_ASPECT = 1.12  # An outline whose widths differ by less than this factor is round.
_CURVED_PINCHES = 5  # How many places along a concave shape are tried.


class Pinch(NamedTuple):
    """Where the fingers close, seen from above."""

    center_m: FloatArray  # The point midway between the two contacts.
    yaw_rad: float  # The heading along which the fingers close.
    width_m: float  # The distance between the contacts.
    offset_m: float  # How far the pinch is from the most central one.


def find_pinches(entity: Entity, tip_z_m: float, finger_width_m: float) -> Iterator[Pinch]:
    """The stable pinches of the part of an entity that is above the fingertips' height."""
    points_m, outline = entity.points_m, entity.outline
    if entity.visible_fraction > _FULLY_VISIBLE:
        upper_m = points_m[points_m[:, 2] > tip_z_m - _BELOW_TIPS_M, :2]
        if _is_concave(points_m[:, :2]) and len(upper_m) >= _MIN_POINTS:
            return _pinches_of_points(upper_m, finger_width_m)
        # On a bottle, only the neck is between the fingers.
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


def _pinches_of_points(points_m: FloatArray, finger_width_m: float) -> Iterator[Pinch]:
    """Pinch a concave shape across its body, at the points nearest to its centroid.

    A width spans all points in the fingers' path, so no finger lands on another part of the shape.
    """
    yaws_rad = np.radians(np.arange(0.0, 180.0, 3.0))
    alongs, acrosses = shapes.heading(yaws_rad), shapes.heading(yaws_rad + np.pi / 2)
    centroid_m, remaining_m = points_m.mean(axis=0), points_m
    found: list[tuple[FloatArray, float, float]] = []
    while len(remaining_m) and len(found) < _CURVED_PINCHES:
        middle_m = remaining_m[np.linalg.norm(remaining_m - centroid_m, axis=1).argmin()]
        anchor_m = middle_m
        for _ in range(2):  # The first pass starts at the body's edge, and finds its middle.
            reach_m, side_m = (points_m - middle_m) @ alongs, (points_m - middle_m) @ acrosses
            in_path = np.abs(side_m) <= finger_width_m / 2
            near_m = np.where(in_path, reach_m, np.inf).min(axis=0)
            far_m = np.where(in_path, reach_m, -np.inf).max(axis=0)
            best = int(np.where(in_path.any(axis=0), far_m - near_m, np.inf).argmin())
            middle_m = middle_m + alongs[:, best] * (near_m[best] + far_m[best]) / 2
        width_m = float(far_m[best] - near_m[best])
        # At a tip of the shape, the pads would only partly be on it.
        if min(side_m[:, best].max(), -side_m[:, best].min()) >= finger_width_m / 2:
            found.append((middle_m, float(yaws_rad[best]), width_m))
        remaining_m = remaining_m[np.linalg.norm(remaining_m - anchor_m, axis=1) > finger_width_m]
    for center_m, yaw_rad, width_m in found:
        yield Pinch(center_m, yaw_rad, width_m, float(np.linalg.norm(center_m - found[0][0])))


def _pinches_of_outline(outline: Polygon, finger_width_m: float) -> Iterator[Pinch]:
    """Pinch a convex shape at its centroid, and to either side where its sides are parallel."""
    if outline.area <= 0:
        return
    corners_m, centroid_m = shapes.corners(outline), np.array(outline.centroid.coords[0])
    for yaw_rad in _stable_headings(corners_m):
        along, across = shapes.heading(yaw_rad), shapes.heading(yaw_rad + np.pi / 2)
        length_m, full_m = float(np.ptp(corners_m @ across)), float(np.ptp(corners_m @ along))
        shift_m = min(length_m / 4, length_m / 2 - finger_width_m / 2)
        for offset_m in (0.0, shift_m, -shift_m) if shift_m > _MIN_SHIFT_M else (0.0,):
            middle_m = centroid_m + offset_m * across
            path = shapes.rectangle(middle_m, yaw_rad, (4 * full_m, finger_width_m))
            band = outline.intersection(path)
            reach_m = (shapes.corners(band) - middle_m) @ along
            # Off centre, an object without parallel sides would be squeezed out of the fingers.
            if not offset_m or band.area > _PARALLEL_SIDES_FILL * full_m * finger_width_m:
                center_m = middle_m + along * (reach_m.max() + reach_m.min()) / 2
                yield Pinch(center_m, yaw_rad, float(np.ptp(reach_m)), abs(offset_m))


def _stable_headings(corners_m: FloatArray) -> list[float]:
    """The headings at which the width is locally smallest, since a squeezed object turns to one."""
    yaws = np.radians(np.arange(180.0))
    widths = np.ptp(corners_m @ shapes.heading(yaws), axis=0)
    if widths.max() < _ROUND_ASPECT * widths.min():
        return [float(yaw) for yaw in yaws[::15]]
    # Worn or noisy corners make the minimum across a long side shallow, hence the narrow window.
    window = np.array([np.roll(widths, shift) for shift in range(-8, 9)])
    minima = sorted(np.flatnonzero(widths <= window.min(axis=0)), key=lambda index: widths[index])
    headings: list[float] = []
    for yaw in yaws[minima]:
        if all(abs(np.sin(yaw - other)) > 0.3 for other in headings):
            headings.append(float(yaw))
    return headings
