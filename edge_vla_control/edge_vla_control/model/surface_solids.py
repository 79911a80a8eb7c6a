"""The collision solids of the support surfaces other than the table."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import shapely
from shapely.geometry import LineString, Polygon
from shapely.geometry.polygon import orient

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis.surfaces import BOARD_THICKNESS_M, box_over
from edge_vla_common.types.scene import Entity, SupportSurface
from edge_vla_common.types.solid import Solid
from edge_vla_control.model.shapes import corners

_THICKNESS_M = 0.1  # Thick enough that no link passes through between two checked states.
_MAX_GAP_M2 = 1e-6  # A smaller gap between a hole and its well's walls is a rounding error.


def surface_solids(
    surface: SupportSurface, outline_m: FloatArray, table_z_m: float, entities: Sequence[Entity]
) -> tuple[Solid, ...]:
    """A surface's own solids, or else the smallest box around its outline.

    That box reaches down to the table, unless an entity is known to be under it. A surface below
    the table is the floor of a well, so that the table's level is open only within its outline.
    """
    if not len(outline_m):
        return surface.solids
    outline = orient(Polygon(outline_m).convex_hull)
    if surface.z_m < table_z_m:
        bottom_z_m = surface.z_m - _THICKNESS_M
        return (
            box_over(outline_m, bottom_z_m, surface.z_m),
            *(box_over(corners(each), bottom_z_m, table_z_m) for each in _walls(outline)),
            *surface.solids,
        )
    if surface.solids:
        return surface.solids
    has_room = any(e.top_z_m < surface.z_m and outline.intersects(e.outline) for e in entities)
    bottom_z_m = min(surface.z_m - BOARD_THICKNESS_M, surface.z_m if has_room else table_z_m)
    return (box_over(outline_m, bottom_z_m, surface.z_m),)


def well_holes(outline_m: FloatArray) -> list[tuple[FloatArray, FloatArray]]:
    """Rectangles to cut out of the table for a well, each as its lowest and highest x and y.

    Together they open the whole well. A turned well gets several, so that its walls fill the rest.
    """
    outline = orient(Polygon(outline_m).convex_hull)
    modelled, corners_x_m = shapely.union_all([outline, *_walls(outline)]), corners(outline)[:, 0]
    x0, y0, x1, y1 = outline.bounds

    def strips(left: float, right: float) -> list[tuple[FloatArray, FloatArray]]:
        _, low, _, high = (outline & shapely.box(left, y0, right, y1)).bounds
        if (shapely.box(left, low, right, high) - modelled).area < _MAX_GAP_M2:
            return [(np.array([left, low]), np.array([right, high]))]
        middle, margin = (left + right) / 2, (right - left) / 100
        inner = corners_x_m[(corners_x_m > left + margin) & (corners_x_m < right - margin)]
        cut = min(inner, key=lambda x: abs(x - middle), default=middle)
        return strips(left, cut) + strips(cut, right)

    return strips(x0, x1)


def _walls(outline: Polygon) -> list[Polygon]:
    """A rectangle outside each side of a counter-clockwise outline."""
    sides = map(LineString, pairwise(outline.exterior.coords))
    return [side.buffer(-_THICKNESS_M, single_sided=True) for side in sides]
