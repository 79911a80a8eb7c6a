"""Properties of an entity's shape, estimated from its points."""

import numpy as np

from edge_vla_common.types.scene import Entity

_MIN_POINTS = 10
_FLATNESS_TOLERANCE_M = 0.003


def has_flat_top(entity: Entity) -> bool:
    """Whether the outer half of the top is about as high as the middle, as it is not on a ball.

    An entity with almost no points is assumed to be flat on top.
    """
    if len(entity.points_m) < _MIN_POINTS:
        return True
    heights_m = entity.points_m[:, 2]
    radii_m = np.linalg.norm(entity.points_m[:, :2] - entity.center_m[:2], axis=1)
    upper = heights_m > entity.center_m[2]
    if upper.sum() < _MIN_POINTS:
        return False
    inner_m, outer_m = np.percentile(radii_m[upper], (25, 50))
    middle_m = heights_m[upper & (radii_m <= inner_m)]
    ring_m = heights_m[upper & (radii_m >= outer_m)]
    return bool(np.median(middle_m) - np.percentile(ring_m, 60) < _FLATNESS_TOLERANCE_M)
