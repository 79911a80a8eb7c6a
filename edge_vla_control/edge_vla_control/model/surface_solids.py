"""The collision solids of the support surfaces other than the table."""

from collections.abc import Sequence

import numpy as np
from shapely.geometry import LineString, Polygon
from shapely.geometry.polygon import orient

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis.surfaces import BOARD_THICKNESS_M, box_over
from edge_vla_common.types.scene import Entity, SupportSurface
from edge_vla_common.types.solid import Solid

_THICKNESS_M = 0.1  # Thick enough that no link passes through between two checked states.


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
        bottom_z_m, ends_m = surface.z_m - _THICKNESS_M, np.array(outline.exterior.coords)
        sides = (LineString(ends_m[index : index + 2]) for index in range(len(ends_m) - 1))
        walls = (side.buffer(-_THICKNESS_M, single_sided=True).exterior.coords for side in sides)
        return (
            box_over(outline_m, bottom_z_m, surface.z_m),
            *(box_over(np.array(each), bottom_z_m, table_z_m) for each in walls),
            *surface.solids,
        )
    if surface.solids:
        return surface.solids
    has_room = any(e.top_z_m < surface.z_m and outline.intersects(e.outline) for e in entities)
    bottom_z_m = min(surface.z_m - BOARD_THICKNESS_M, surface.z_m if has_room else table_z_m)
    return (box_over(outline_m, bottom_z_m, surface.z_m),)
