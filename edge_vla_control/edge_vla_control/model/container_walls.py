"""Fits a container's shell: a level floor, and a wall with the same profile all round the rim.

The shared profile completes the parts of the wall that the camera cannot see. A point's "inset" is
its horizontal distance inwards from the rim's outer edge.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from shapely.geometry import LineString, Polygon

from edge_vla_common.geometry.transforms import FloatArray, make_transform, transform_from_rpy
from edge_vla_common.scene_analysis.shapes import bounding_sides_m
from edge_vla_common.types.scene import Entity
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.model import shapes

_ROUND_SIDES = 12  # A round wall is made of this many flat pieces.
_MAX_ROUND_FILL = 0.9  # An outline that fills more of its box is not round. A disc fills 0.785.
_MIN_ON_CIRCLE = 0.6  # The fraction of a round rim's points on its circle. A handle has the rest.
_CIRCLE_TRIALS = 60
_THINNEST_M = 0.004  # A wall or a floor is assumed to be at least this thick.
_UNSEEN_FLOOR_M = 0.008  # The thickness assumed for a floor that the camera cannot see.
_NOISE_M = 0.003  # Points and profiles that differ by less than this agree.
_FEATURE_GAP_M = 0.007  # A point this far from the shell belongs to a handle or a divider.
_KNEE_FRACTION = 0.35  # The profile may bend at this fraction of the wall's height.
_PLAIN_RUN_M = 0.008  # A wall that leans by less than this is upright.


class Shell(NamedTuple):
    """A container's wall and floor in the base frame, and the points that lie on neither."""

    solids: list[Solid]
    other_points_m: FloatArray
    is_round: bool
    is_plain: bool  # Whether upright walls along the footprint describe it as well.


def fit_shell(container: Entity) -> Shell:
    points_m, top_z_m = container.points_m, container.top_z_m
    heights_m = points_m[:, 2]
    if circle := _rim_circle(container):
        middle_m, radius_m = circle
        insets_m = radius_m - np.linalg.norm(points_m[:, :2] - middle_m, axis=1)
        # The polygon has the circle's mean radius, so that it errs equally to both sides.
        corner_m = 2 * radius_m / (1 + np.cos(np.pi / _ROUND_SIDES))
        bearings_rad = np.arange(_ROUND_SIDES) * 2 * np.pi / _ROUND_SIDES
        rim = Polygon(middle_m + corner_m * shapes.heading(bearings_rad).T)
    else:
        rim = container.outline.simplify(0.004)
        insets_m = shapes.depths_m(container.footprint_m, points_m[:, :2])
        radius_m = float(bounding_sides_m(container).min()) / 2
    floor_z_m = min(_floor_z_m(container, insets_m / radius_m), top_z_m - _NOISE_M)

    is_wall = (heights_m > floor_z_m + _NOISE_M) & (
        np.abs(insets_m - radius_m / 3) < radius_m * 0.4
    )
    knots_m = floor_z_m + np.array([0.0, _KNEE_FRACTION, 1.0]) * (top_z_m - floor_z_m)
    profile_m, thickness_m = _inner_profile(heights_m[is_wall], insets_m[is_wall], knots_m)
    profile_m = np.minimum(profile_m, 0.9 * radius_m)
    line = LineString(np.column_stack([profile_m, knots_m])).simplify(_NOISE_M)
    solids = [
        _wall_piece(ends_m, rim, np.array(tier), thickness_m, is_top=tier[1][1] == knots_m[-1])
        for tier in pairwise(line.coords)
        for ends_m in pairwise(np.array(rim.exterior.coords))
    ]
    floor_m = floor_z_m - container.bottom_z_m
    shape = Shape.CYLINDER if circle else Shape.BOX
    sides_m = np.full(2, 2 * radius_m) if circle else container.size_m[:2]
    center_m = (*(circle[0] if circle else container.center_m[:2]), floor_z_m - floor_m / 2)
    size_m = np.array([*(sides_m - 2 * profile_m[0]), max(floor_m, 0.001)])
    solids.append(Solid(shape, size_m, transform_from_rpy(center_m, (0, 0, container.yaw_rad))))

    is_inside = (
        insets_m > np.interp(heights_m - _FEATURE_GAP_M, knots_m, profile_m) + _FEATURE_GAP_M
    )
    is_other = (is_inside & (heights_m > floor_z_m + _FEATURE_GAP_M)) | (insets_m < -_NOISE_M)
    is_plain = not circle and bool(np.ptp(profile_m) < _PLAIN_RUN_M)
    return Shell(solids, points_m[is_other], bool(circle), is_plain)


def _floor_z_m(container: Entity, relative_insets: FloatArray) -> float:
    """The floor's height in the middle. An oblique camera may see only its edge, or none of it."""
    heights_m = container.points_m[:, 2]
    is_low = heights_m < container.top_z_m - container.height_m / 4
    for least_inset in (0.6, 0.35):
        if len(floor_m := heights_m[is_low & (relative_insets > least_inset)]) >= 5:
            return max(float(np.percentile(floor_m, 60)), container.bottom_z_m + _THINNEST_M)
    return container.bottom_z_m + _UNSEEN_FLOOR_M


def _rim_circle(container: Entity) -> tuple[FloatArray, float] | None:
    """The centre and outer radius of a round rim, by RANSAC, or None if the rim is not round."""
    points_m, size_m = container.points_m, container.size_m
    high_m = points_m[points_m[:, 2] > container.top_z_m - max(0.005, 0.12 * size_m[2]), :2]
    if len(high_m) < 12 or container.outline.area > _MAX_ROUND_FILL * size_m[:2].prod():
        return None
    origin_m = container.center_m[:2]
    high_m = high_m - origin_m
    # A circle is linear in these terms: x^2 + y^2 = 2 a x + 2 b y + c.
    terms, squares = np.column_stack([2 * high_m, np.ones(len(high_m))]), (high_m**2).sum(axis=1)
    trials = np.random.default_rng(0).integers(len(high_m), size=(_CIRCLE_TRIALS, 3))
    fits = (np.linalg.pinv(terms[trials]) @ squares[trials][..., None])[..., 0]
    radii_m = np.linalg.norm(high_m - fits[:, None, :2], axis=2)
    tolerance_m = _NOISE_M + 0.03 * size_m[:2].min()
    is_on = np.abs(radii_m - np.median(radii_m, axis=1, keepdims=True)) < tolerance_m
    is_on = is_on[is_on.sum(axis=1).argmax()]
    if is_on.mean() < _MIN_ON_CIRCLE:
        return None
    center_m = np.linalg.lstsq(terms[is_on], squares[is_on], rcond=None)[0][:2]
    radius_m = float(np.percentile(np.linalg.norm(high_m[is_on] - center_m, axis=1), 97))
    # The circle must span the footprint, which rules out an arc of an oval.
    spans = abs(2 * radius_m - size_m[:2].min()) < 2 * tolerance_m
    return (origin_m + center_m, radius_m) if spans else None


def _inner_profile(
    heights_m: FloatArray, insets_m: FloatArray, knots_m: FloatArray
) -> tuple[FloatArray, float]:
    """The inset of the wall's inner face at each knot's height, and the wall's thickness.

    The fit is piecewise linear and reweighted, so that dividers and contents do not pull it.
    """
    if not len(heights_m):
        return np.full(3, _THINNEST_M), _THINNEST_M
    basis = np.column_stack([np.interp(heights_m, knots_m, row) for row in np.eye(3)])
    # Where there are no points, the wall goes straight on, or else straight down.
    slopes = np.diff(np.eye(3), axis=0) / np.diff(knots_m)[:, None] * np.ptp(knots_m)
    prior = np.vstack([0.15 * np.diff(slopes, axis=0), 0.3 * slopes[1:]])
    weights = np.ones(len(heights_m))
    for _ in range(8):
        weighted = basis.T * weights
        profile_m = np.linalg.solve(weighted @ basis + prior.T @ prior, weighted @ insets_m)
        errors_m = insets_m - basis @ profile_m
        weights = 1 / (1 + (errors_m / _NOISE_M) ** 2)
    is_near = np.abs(errors_m) <= max(2 * _FEATURE_GAP_M, np.abs(errors_m).min())
    outer_m, inner_m = np.percentile(errors_m[is_near], (10, 88))
    # A wall that overhangs is taken to go straight down, since things enter from above.
    profile_m = np.maximum.accumulate(np.maximum(profile_m + inner_m, _THINNEST_M)[::-1])[::-1]
    steepness = np.ptp(knots_m) / np.hypot(np.ptp(knots_m), np.ptp(profile_m))
    return np.asarray(profile_m, float), max(float((inner_m - outer_m) * steepness), _THINNEST_M)


def _wall_piece(
    ends_m: tuple[FloatArray, FloatArray],
    rim: Polygon,
    tier_m: FloatArray,
    thickness_m: float,
    *,
    is_top: bool,
) -> Solid:
    """The box along one side of the rim whose inner face joins two points (inset, z)."""
    start_m, end_m = ends_m
    side_m = float(np.linalg.norm(end_m - start_m))
    along = np.append(end_m - start_m, 0.0) / side_m
    along *= 1 if rim.exterior.is_ccw else -1
    inward_and_up = np.array([(-along[1], along[0], 0.0), (0.0, 0.0, 1.0)])
    foot_m, head_m = tier_m
    rise = (head_m - foot_m) / np.linalg.norm(head_m - foot_m)
    if is_top and (short_m := head_m[0] - thickness_m * rise[1]) > 0:
        # Reach the rim's outer edge: a steep wall gets thicker, and a shallow one longer.
        if rise[1] > -rise[0]:
            thickness_m += short_m / rise[1]
        else:
            head_m = head_m + rise * short_m / -rise[0]
    outward = np.array([-rise[1], rise[0]])
    offset_m = ((foot_m + head_m + outward * thickness_m) / 2) @ inward_and_up
    # The side is shorter further in, in proportion to its distance from the middle.
    middle_m = (start_m + end_m) / 2
    apothem_m = float((np.array(rim.centroid.coords[0]) - middle_m) @ inward_and_up[0, :2])
    length_m = side_m * np.clip(1 - (head_m[0] - thickness_m) / apothem_m, 0.3, 1.0)
    slope = rise @ inward_and_up
    rotation = np.column_stack([along, np.cross(slope, along), slope])
    size_m = np.array([length_m, thickness_m, np.linalg.norm(head_m - foot_m)])
    return Solid(Shape.BOX, size_m, make_transform(rotation, np.append(middle_m, 0.0) + offset_m))
