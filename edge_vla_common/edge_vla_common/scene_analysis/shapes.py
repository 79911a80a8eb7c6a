"""Properties of an entity's shape, estimated from its points."""

import numpy as np
from shapely.geometry import LineString, Polygon

from edge_vla_common.geometry.transforms import FloatArray, yaw_rotation
from edge_vla_common.types.scene import Entity, Picture

_MIN_POINTS = 10
_FLATNESS_TOLERANCE_M = 0.003
_RIM_BAND_M = 0.005
_MIN_LEVEL_COVER, _MIN_FLAT_COVER, _MIN_RIM_COVER = 0.78, 0.7, 0.65  # Of the footprint.
_MAX_HUE_SHIFT, _MAX_SHADING = 0.3, 0.7  # Differences within one colour, in log RGB.
_MAX_PRINT_FRACTION = 0.2


def has_flat_top(entity: Entity) -> bool:
    """Whether the outer half of the top is about as high as its centre. False for a ball.

    An entity with almost no points is assumed to be flat on top.
    """
    if len(entity.points_m) < _MIN_POINTS:
        return True
    heights_m = entity.points_m[:, 2]
    radii_m = np.linalg.norm(entity.points_m[:, :2] - entity.center_m[:2], axis=1)
    is_upper_half = heights_m > entity.center_m[2]
    if is_upper_half.sum() < _MIN_POINTS:
        return False
    inner_radius_m, outer_radius_m = np.percentile(radii_m[is_upper_half], (25, 50))
    center_heights_m = heights_m[is_upper_half & (radii_m <= inner_radius_m)]
    ring_heights_m = heights_m[is_upper_half & (radii_m >= outer_radius_m)]
    level_z_m = float(np.median(center_heights_m)) - _FLATNESS_TOLERANCE_M
    if np.percentile(ring_heights_m, 60) > level_z_m:
        return True
    # In an oblique view, most of the outer points are on the sides.
    level, upper = (_hull_above(entity, each) for each in (level_z_m, entity.center_m[2]))
    return bool(level.area > _MIN_FLAT_COVER * upper.area)


def is_prism(entity: Entity) -> bool:
    """Whether a level top covers most of the footprint. A bottle, a fruit or a tool has none."""
    if len(entity.points_m) < _MIN_POINTS:
        return True
    level = _hull_above(entity, entity.top_z_m - _FLATNESS_TOLERANCE_M)
    return bool(level.area > _MIN_LEVEL_COVER * entity.outline.area)


def is_plain(picture: Picture) -> bool:
    """Whether an entity's picture shows one colour, apart from shading, and no print."""
    sample = picture[::4, ::4]
    logs = np.log(sample[sample[..., 3] > 0][:, :3] + 16.0)
    if not len(logs):
        return True
    gaps = logs - np.median(logs, axis=0)
    is_other = (np.ptp(gaps, axis=1) > _MAX_HUE_SHIFT) | (np.abs(gaps[:, 1]) > _MAX_SHADING)
    return bool(is_other.mean() < _MAX_PRINT_FRACTION)


def ball_bottom_z_m(entity: Entity) -> float | None:
    """The z of the underside if the points lie on a ball as wide as the footprint, or else None."""
    width_m, length_m = sorted(entity.size_m[:2])
    if len(entity.points_m) < _MIN_POINTS or length_m > 1.15 * width_m:
        return None
    radius_m = float(width_m + length_m) / 4
    center_m = np.array([*entity.center_m[:2], entity.top_z_m - radius_m])
    errors_m = np.abs(np.linalg.norm(entity.points_m - center_m, axis=1) - radius_m)
    is_ball = np.percentile(errors_m, 90) < 0.1 * radius_m
    return entity.top_z_m - 2 * radius_m if is_ball else None


def bounding_sides_m(entity: Entity) -> FloatArray:
    """The sides of an entity's box seen from above, along and across its heading."""
    return np.asarray(np.abs((yaw_rotation(-entity.yaw_rad) @ entity.rotation)[:2]) @ entity.size_m)


def opening_of(container: Entity) -> Polygon:
    """A container's footprint without its handle: the outline of its rim, if all of that shows."""
    rim = _hull_above(container, container.top_z_m - _RIM_BAND_M).buffer(_FLATNESS_TOLERANCE_M)
    is_whole = rim.area > _MIN_RIM_COVER * container.outline.area
    return rim & container.outline if is_whole else container.outline


def _hull_above(entity: Entity, z_m: float) -> Polygon:
    xy_m = entity.points_m[entity.points_m[:, 2] > z_m, :2]
    return LineString(xy_m).convex_hull if len(xy_m) > 2 else Polygon()
