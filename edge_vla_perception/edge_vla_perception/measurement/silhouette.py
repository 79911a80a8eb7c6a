"""Estimates the shape of a dark, shiny or clear object, whose depth is mostly missing.

The object is taken to be a prism on the support surface that fills its silhouette. Points have
x and y in the base frame, and their height above that surface as z.
"""

import numpy as np
import shapely
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.polygons import corners_of, hull_geometry, width_of
from edge_vla_perception.measurement.visible_surface import VisibleSurface

_MIN_SLANT = 0.36  # From a steeper view (20 degrees), a silhouette does not show a height.
_MIN_DEPTH_PIXELS = 10
_MAX_STANDING_HEIGHT_M = 0.35
_MARGIN_M = 0.01  # How far measured points may lie outside a shape that explains them.
_SPACING_M = 0.003


def has_known_height(surface: VisibleSurface) -> bool:
    """Whether some depth, or a view from the side, tells how tall the object is."""
    return surface.slant > _MIN_SLANT or bool(surface.trusted.sum() >= _MIN_DEPTH_PIXELS)


def fit_prism(surface: VisibleSurface) -> tuple[Polygon, float]:
    """The footprint and the height. If in doubt the object stands, since that is the taller."""
    rays = surface.rays(surface.inside & ~masks.erode_cropped(surface.inside))
    rays[:, 2] = np.minimum(rays[:, 2], -0.02)
    measured_m = surface.cloud_m[surface.trusted]
    has_depth = len(measured_m) >= _MIN_DEPTH_PIXELS
    measured_top_m = float(np.percentile(measured_m[:, 2], 98)) if has_depth else 0.0
    if surface.slant > _MIN_SLANT and (standing := _standing(surface, rays)):
        is_within = shapely.contains_xy(standing[0].buffer(_MARGIN_M), *measured_m[:, :2].T)
        if not has_depth or is_within.mean() > 0.8:
            return standing[0], max(standing[1], measured_top_m)

    def section(height_m: float) -> Polygon:
        lengths = (height_m - surface.camera_m[2]) / rays[:, 2:]
        return hull_geometry(surface.camera_m[:2] + rays[:, :2] * lengths).buffer(1e-4, 1)

    shadow = section(0.0)
    # Without depth, a lying object is as tall as it is wide.
    heights_m = np.linspace(0.05, 1, 20) * min(width_of(shadow), surface.camera_m[2] / 2)
    for height_m in [measured_top_m] if has_depth else heights_m:
        footprint = shadow & section(height_m)
        if footprint.is_empty or width_of(footprint) <= height_m:
            break
    return (footprint if footprint.area else section(height_m)), float(height_m)


def _standing(surface: VisibleSurface, rays: FloatArray) -> tuple[Polygon, float] | None:
    """The upright cylinder that touches the surface at the silhouette's near end, if one fits."""
    camera_m, axes = surface.camera_m, surface.view_axes
    forward, sideways = (rays[:, :2] @ axes.T).T
    if forward.min() <= 0:
        return None
    contact_m = float((forward * camera_m[2] / -rays[:, 2]).min())
    radius_m = 0.0
    for _ in range(3):  # The axis is one radius behind the contact, and the radius depends on that.
        offsets_m = sideways / forward * (contact_m + radius_m)
        radius_m = float(np.ptp(offsets_m)) / 2
    # The silhouette's far end is the back of the top, which may be narrower than the body.
    heights_m = camera_m[2] + rays[:, 2] / forward * (contact_m + 1.7 * radius_m)
    height_m, middle_m = float(heights_m.max()), (offsets_m.max() + offsets_m.min()) / 2
    if not radius_m < height_m < _MAX_STANDING_HEIGHT_M:
        return None
    if abs(offsets_m[heights_m > 0.8 * height_m].mean() - middle_m) >= 0.4 * radius_m:
        return None  # Its top is not above its middle.
    center_m = camera_m[:2] + np.array([contact_m + radius_m, middle_m]) @ axes
    return shapely.Point(center_m).buffer(radius_m, 8), height_m


def prism_points_m(footprint: Polygon, height_m: float, camera_m: FloatArray) -> FloatArray:
    """Points on the top of a prism, and on the sides that face a camera."""
    low_m, high_m = np.reshape(footprint.bounds, (2, 2))
    spacing_m = max(_SPACING_M, float((high_m - low_m).max()) / 60)
    grid_m = np.mgrid[low_m[0] : high_m[0] : spacing_m, low_m[1] : high_m[1] : spacing_m]
    top_m = grid_m[:, shapely.contains_xy(footprint, *grid_m)].T
    edge_m = shapely.get_coordinates(Polygon(corners_of(footprint)).segmentize(spacing_m))
    is_facing = (np.diff(edge_m, axis=0)[:, ::-1] * (1, -1) * (camera_m[:2] - edge_m[1:])).sum(
        1
    ) > 0
    layers = [(np.vstack([top_m, edge_m]), height_m)]
    layers += [(edge_m[1:][is_facing], z_m) for z_m in np.arange(0, height_m, spacing_m)]
    return np.vstack([np.column_stack([xy_m, np.full(len(xy_m), z_m)]) for xy_m, z_m in layers])
