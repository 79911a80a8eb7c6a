"""A noise model that makes rendered depth resemble that of a structured-light camera."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

_EDGE_STEP_M = 0.015  # A larger depth step between neighbouring pixels is an edge.
_EDGE_LOSS_FRACTION = 0.35  # The fraction of edge pixels that get no depth.
_HOLE_FRACTION = 0.01  # The fraction of all pixels that lie in holes.
_LATERAL_PX = 0.6  # The standard deviation of sideways jitter.


def add_depth_noise(
    depth_m: NDArray[np.float32], random: np.random.Generator
) -> NDArray[np.float32]:
    """Add ragged edges, noise that grows with range, millimetre steps, and holes as NaN."""
    grid = np.indices(depth_m.shape)
    jittered = [axis + _LATERAL_PX * _smooth_noise(depth_m.shape, 1.0, random) for axis in grid]
    depth = ndimage.map_coordinates(depth_m, jittered, order=0, mode="nearest")
    has_depth = np.isfinite(depth)
    depth = np.where(has_depth, depth, 0)
    at_edge = ndimage.morphological_gradient(depth, size=3) > _EDGE_STEP_M
    # Axial noise after Nguyen, Izadi and Lovell (2012): 1.9 mm at one metre.
    deviation = 0.0012 + 0.0019 * (depth - 0.4) ** 2
    noisy = np.round(depth + deviation * _smooth_noise(depth.shape, 1.0, random), 3)
    patches = _smooth_noise(depth.shape, 3.0, random)
    is_dropped = patches > np.quantile(patches, 1 - _HOLE_FRACTION)
    is_dropped |= at_edge & (random.random(depth.shape) < _EDGE_LOSS_FRACTION)
    return np.where(has_depth & ~is_dropped, noisy, np.nan).astype(np.float32)


def _smooth_noise(
    shape: tuple[int, ...], radius_px: float, random: np.random.Generator
) -> NDArray[np.float32]:
    """Spatially correlated Gaussian noise with a standard deviation of one."""
    smooth = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), radius_px)
    return np.asarray(smooth / smooth.std())
