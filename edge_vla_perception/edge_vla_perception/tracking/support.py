"""Works out which entity rests on or in which."""

from dataclasses import replace

import numpy as np
from shapely import STRtree

from edge_vla_common.types.scene import NO_ENTITY, Entity

MIN_HEIGHT_STEP_M = 0.006
"""Tops whose heights differ by less than this are at the same level."""
_FLOOR_THICKNESS_M = 0.003  # Assumed for a container whose floor is not seen.


def with_supports(entities: list[Entity], surface_z_m: float) -> list[Entity]:
    """Set the ``support_id`` of each visible, raised entity, and start its box at that support."""
    tree = STRtree([entity.outline for entity in entities])

    def supported(entity: Entity) -> Entity:
        if entity.is_flat or entity.visible_fraction == 0:
            return entity
        below = [entities[index] for index in tree.query(entity.outline.centroid, "intersects")]
        candidates = [
            (z_m, other.id)
            for other in below
            if other is not entity and (z_m := _resting_z_m(entity, other, surface_z_m)) is not None
        ]
        bottom_z_m, support_id = max(candidates, default=(surface_z_m, NO_ENTITY))
        if not np.isclose(entity.rotation[2, 2], 1):  # A segmenter fitted this tilted box itself.
            return replace(entity, support_id=support_id)
        return replace(
            entity,
            support_id=support_id,
            center_m=np.array([*entity.center_m[:2], (entity.top_z_m + bottom_z_m) / 2]),
            size_m=np.array([*entity.size_m[:2], entity.top_z_m - bottom_z_m]),
        )

    return [supported(entity) for entity in entities]


def _resting_z_m(entity: Entity, below: Entity, surface_z_m: float) -> float | None:
    """The height at which an entity would rest on or in one under its centre, if it could."""
    if below.is_hollow:
        inside = entity.outline.intersection(below.outline).area > 0.8 * entity.outline.area
        if inside and entity.outline.area < below.outline.area:
            floor_z_m = float(below.points_m[:, 2].min(initial=below.top_z_m))
            if floor_z_m >= below.top_z_m - 0.7 * below.height_m:  # Only the walls were seen.
                floor_z_m = below.bottom_z_m + _FLOOR_THICKNESS_M
            return min(floor_z_m, entity.top_z_m - _FLOOR_THICKNESS_M)
    if below.is_flat:
        return below.top_z_m
    if entity.top_z_m <= below.top_z_m + MIN_HEIGHT_STEP_M:
        return None
    # A side that runs down past the other's top rules that out as a support, unless the other is
    # hidden: then the two are flush, and the lower part of the side is its own.
    heights = entity.points_m[:, 2]
    lowest_z_m = float(np.percentile(heights, 8)) if len(heights) else surface_z_m
    is_support = below.visible_fraction == 0 or lowest_z_m > below.top_z_m - 0.01
    return below.top_z_m if is_support else None
