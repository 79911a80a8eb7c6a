"""Properties of an entity's shape, estimated from its points."""

import numpy as np

from edge_vla_common.types.scene import Entity

_MIN_POINTS = 10
_FLATNESS_TOLERANCE_M = 0.003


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
    return bool(
        np.median(center_heights_m) - np.percentile(ring_heights_m, 60) < _FLATNESS_TOLERANCE_M
    )
