"""Completes an object's footprint over the parts that the camera cannot see.

Every guess comes from a symmetry, and is kept only where the camera has not seen free space.
"""

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import cKDTree
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.polygons import (
    bounding_box,
    box_corners,
    corners_of,
    fit_circle,
    hull_geometry,
    points_along,
    width_of,
)
from edge_vla_perception.measurement.visible_surface import VisibleSurface, even_sample

_SLICE_M = 0.008
_MIN_TOP_COVER = 0.85  # A planar top that covers this much of the hull shows the whole outline.
_PLANE_TRIALS = 40
_MAX_HIDDEN_WIDTH = 0.28  # The fraction of its width that a round body hides, seen at 45 degrees.
_MIN_CUT_PIXELS = 8
_OUTLINE_SAMPLES = 64
_MIN_OWN_FRACTION = 0.4  # A shape is fitted only if this much of the hull is the object's own edge.


def completed_outline(surface: VisibleSurface, top_m: float, *, is_hollow: bool) -> Polygon:
    """The convex outline from above. A container's rim shows its back, so that is not guessed."""
    points_m = surface.points_m
    hull = hull_geometry(points_m[:, :2])
    guesses_m = [corners_of(hull)]
    if hull.area and not is_hollow:
        round_back_m = _round_back(surface, hull, top_m)
        guesses_m.append(_back(surface, hull) if round_back_m is None else round_back_m)
    if hull.area and surface.cut_edge.sum() >= _MIN_CUT_PIXELS:
        guesses_m.append(_cut_off_part(surface, hull_geometry(np.vstack(guesses_m)), top_m))
    # Pixel centres lie inside the true edge, and noise scatters points beyond it.
    margin_m = 0.3 * surface.pixel_m - surface.height_map.noise_m * min(surface.slant, 1.0)
    hull = hull_geometry(np.vstack(guesses_m))
    outline = hull.buffer(margin_m, cap_style="square", join_style="mitre", mitre_limit=1.5)
    if outline.area <= 0.5 * hull.area:
        outline = hull.buffer(0.3 * surface.pixel_m, cap_style="square", join_style="mitre")
    return outline.simplify(0.2 * surface.pixel_m)


def _round_back(surface: VisibleSurface, hull: Polygon, top_m: float) -> FloatArray | None:
    """The x and y of the far side of a circle, or None unless the near side is half of one."""
    edge_m = shapely.get_coordinates(points_along(hull, _OUTLINE_SAMPLES))
    forward_m, sideways_m = (edge_m @ surface.view_axes.T).T
    half_width_m = float(np.ptp(sideways_m)) / 2
    front_m = edge_m[forward_m < forward_m.min() + 0.85 * half_width_m]
    if len(front_m) < 0.3 * _OUTLINE_SAMPLES or len(front_m) > 0.7 * _OUTLINE_SAMPLES:
        return None
    center_m, radius_m, errors_m = fit_circle(front_m)
    is_round = errors_m.max() < 0.05 * radius_m + surface.height_map.noise_m / 2
    reach_m = np.linalg.norm(edge_m - center_m, axis=1).max()
    if not is_round or abs(radius_m / half_width_m - 1) > 0.12 or reach_m > 1.2 * radius_m:
        return None
    xy_m = corners_of(shapely.Point(center_m).buffer(min(radius_m, half_width_m), 8))
    is_unseen = surface.is_unseen(np.column_stack([xy_m, np.full(len(xy_m), 0.1 * top_m)]))
    return np.asarray(xy_m[is_unseen])


def _back(surface: VisibleSurface, hull: Polygon) -> FloatArray:
    """The x and y of the far side: each slice along the line of sight, mirrored about its crest."""
    tolerance_m = 0.0015 + 2 * surface.height_map.noise_m
    points_m = even_sample(surface.points_m, 3000)
    if _planar_top_area_m2(points_m, 1.3 * tolerance_m) > _MIN_TOP_COVER * hull.area:
        return np.zeros((0, 2))
    local_m, heights_m = points_m[:, :2] @ surface.view_axes.T, points_m[:, 2]
    slices = np.unique(local_m[:, 1] // _SLICE_M, return_inverse=True)[1]
    crests_m = ndimage.maximum(heights_m, slices, np.arange(slices.max() + 1))[slices]
    on_crest = heights_m > crests_m - tolerance_m
    sums_m = np.column_stack([np.bincount(slices, on_crest * each) for each in local_m.T])
    offsets_m = (sums_m / np.bincount(slices, on_crest)[:, None])[slices] - local_m
    # A round body hides more of its back the wider it is and the lower the camera. Anything beyond
    # that is the image of a handle or a long slope in front of the crest.
    backs_m = ndimage.maximum(local_m[:, 0], slices, np.arange(slices.max() + 1))[slices]
    width_m = np.minimum(width_of(hull), 2.5 * crests_m)
    limits_m = backs_m + _MAX_HIDDEN_WIDTH * min(surface.slant, 1.5) * width_m
    mirrored_m = local_m + 2 * offsets_m
    is_plausible = (mirrored_m[:, 0] > backs_m) & (mirrored_m[:, 0] < limits_m)
    mirrored_m = np.column_stack([mirrored_m @ surface.view_axes, heights_m])[is_plausible]
    return np.asarray(mirrored_m[surface.is_unseen(mirrored_m), :2])


def _planar_top_area_m2(points_m: FloatArray, tolerance_m: float) -> float:
    """The area from above of the largest plane, level or sloping, that RANSAC finds."""
    triples_m = np.random.default_rng(0).choice(points_m, (_PLANE_TRIALS, 3))
    normals = np.cross(triples_m[:, 1] - triples_m[:, 0], triples_m[:, 2] - triples_m[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    on_plane = np.abs(points_m @ normals.T - (triples_m[:, 0] * normals).sum(axis=1)) < tolerance_m
    best = (on_plane.sum(axis=0) * (np.abs(normals[:, 2]) > 0.7)).argmax()
    # A plane that cuts through a round body has points above it.
    heights_m = (points_m - triples_m[best, 0]) @ normals[best] * np.sign(normals[best, 2])
    is_top = abs(normals[best, 2]) > 0.7 and (heights_m > tolerance_m).mean() < 0.05
    return float(hull_geometry(points_m[on_plane[:, best], :2]).area) if is_top else 0.0


def _cut_off_part(surface: VisibleSurface, hull: Polygon, top_m: float) -> FloatArray:
    """The x and y of the rest of a circle or rectangle, if the visible outline follows one."""
    cut_m = surface.cloud_m[masks.dilate(surface.cut_edge, 3) & surface.trusted][:, :2]
    edge_m = shapely.get_coordinates(points_along(hull, _OUTLINE_SAMPLES))
    near_m = 0.003 + 2 * surface.height_map.noise_m
    is_own = cKDTree(surface.points_m[::3, :2]).query(edge_m)[0] < 2 * near_m
    if len(cut_m):
        is_own &= cKDTree(cut_m).query(edge_m)[0] > near_m
    if is_own.mean() < _MIN_OWN_FRACTION:
        return np.zeros((0, 2))
    center_m, radius_m, radial_errors_m = fit_circle(edge_m[is_own])
    box = Polygon(box_corners(*bounding_box(corners_of(hull))))
    box_errors_m = shapely.distance(box.exterior, shapely.points(edge_m[is_own]))
    circle_error_m, box_error_m = np.percentile([radial_errors_m, box_errors_m], 85, axis=1)
    is_circle = circle_error_m < box_error_m and radius_m < hull.length / 4
    if (circle_error_m if is_circle else box_error_m) > 0.6 * near_m:
        return np.zeros((0, 2))
    shape = shapely.Point(center_m).buffer(radius_m, 8) if is_circle else box
    xy_m = shapely.get_coordinates(shape.segmentize(2 * near_m))
    is_unseen = surface.is_unseen(np.column_stack([xy_m, np.full(len(xy_m), 0.7 * top_m)]))
    return np.asarray(xy_m[is_unseen])
