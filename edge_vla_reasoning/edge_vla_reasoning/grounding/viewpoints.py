"""Turns the sides and regions that a speaker names into directions and polygons on the table.

All results are x and y in the base frame, in metres.
"""

from itertools import product
from typing import get_args

import numpy as np
from shapely.geometry import MultiPoint, Polygon

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.description import Region, Side, Viewpoint
from edge_vla_common.types.scene import Scene

_MAX_RANGE_HEIGHTS = 3.0  # The table counts as visible up to this many camera heights away.
_MIN_BEARING_M = 0.1  # A base that is nearer the table's centre than this faces its own +x.
# How far each part reaches in from a named side, as a fraction of the surface's extent.
_DEPTHS = {"side": 1 / 2, "edge": 1 / 4, "corner": 1 / 3, "centre": 1 / 3}


def direction_of(side: Side, viewpoint: Viewpoint, scene: Scene) -> FloatArray:
    """The unit vector towards a side. The front is the side that is nearer the viewer."""
    right = scene.camera.rightward if viewpoint == "picture" else _robots_right(scene)
    front = np.array([right[1], -right[0]])
    return {"right": right, "left": -right, "front": front, "back": -front}[side]


def visible_table(scene: Scene) -> Polygon:
    """The part of the table that lies within the main camera's image."""
    camera, image = scene.camera, scene.camera.intrinsics
    pixels = np.array(
        list(product(np.linspace(0, image.width, 5), np.linspace(0, image.height, 5)))
    )
    origin_m = camera.optical_to_base[:3, 3]
    rays = camera.backproject(pixels, np.ones(len(pixels))) - origin_m
    # Steepen the rays near and above the horizon, which meet the table far away or never.
    descents = np.maximum(-rays[:, 2], np.hypot(*rays[:, :2].T) / _MAX_RANGE_HEIGHTS)
    offsets_m = rays[:, :2] * ((origin_m[2] - scene.table_z_m) / descents)[:, None]
    in_view, outline_m = (
        MultiPoint(origin_m[:2] + offsets_m).convex_hull,
        scene.surfaces[0].outline_m,
    )
    table = in_view & Polygon(outline_m) if len(outline_m) else in_view
    return Polygon((table if table.area else in_view).convex_hull)


def parts_of(surface: Polygon, region: Region, scene: Scene) -> list[Polygon]:
    """The parts of a convex surface that a region may mean: one, or four for "a corner".

    ``surface`` is `visible_table`, or an entity's outline. The list is empty if the sides
    contradict each other.
    """
    axes = np.array([direction_of(side, region.viewpoint, scene) for side in ("right", "front")])
    corners_m = np.array(surface.exterior.coords) @ axes.T
    low_m, extent_m = corners_m.min(axis=0), np.ptp(corners_m, axis=0)
    depth = _DEPTHS[region.part]
    parts = []
    for sides in _completions(region):
        # "The centre left" is central along the other axis only.
        margin = depth if region.part == "centre" else 0.0
        spans = [
            (1 - depth if high in sides else 0.0, depth if low in sides else 1.0)
            if {low, high} & set(sides)
            else (margin, 1 - margin)
            for low, high in (("left", "right"), ("back", "front"))
        ]
        if all(start < end for start, end in spans):
            box_m = (low_m + extent_m * np.array(list(product(*spans)))) @ axes
            parts.append(MultiPoint(box_m).convex_hull & surface)
    return [Polygon(each) for each in parts if each.area]


def _completions(region: Region) -> list[tuple[Side, ...]]:
    """Each way to add the sides that the region needs in order to name one part."""
    if region.part == "corner":
        pairs: list[tuple[Side, Side]] = [
            *(("left", "front"), ("right", "front"), ("left", "back"), ("right", "back"))
        ]
        return [pair for pair in pairs if set(region.sides) <= set(pair)]
    if region.sides or region.part == "centre":
        return [region.sides]
    return [(side,) for side in get_args(Side)]


def _robots_right(scene: Scene) -> FloatArray:
    """The robot faces the table's centre, along the nearest axis of its base or of the image."""
    bearing_m = np.array(visible_table(scene).centroid.coords[0])
    if np.linalg.norm(bearing_m) < _MIN_BEARING_M:
        bearing_m = np.array([1.0, 0.0])
    x, y = scene.camera.rightward
    axes = np.array([(1, 0), (0, 1), (x, y), (-y, x)])
    forward = max((*axes, *-axes), key=lambda axis: float(axis @ bearing_m))
    return np.array([forward[1], -forward[0]])
