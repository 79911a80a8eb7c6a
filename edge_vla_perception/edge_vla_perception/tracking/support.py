"""What rests on what."""

from dataclasses import replace

import numpy as np
from shapely import STRtree

from edge_vla_common.types.scene import NO_ENTITY, Entity

MIN_LAYER_M = 0.006
_FLOOR_M = 0.003


def with_supports(entities: list[Entity], table_z_m: float) -> list[Entity]:
    """Give each raised thing in view its support, and end its box there."""
    outlines = [entity.outline for entity in entities]
    tree = STRtree(outlines)
    settled = []
    for entity, outline in zip(entities, outlines, strict=True):
        if entity.is_flat or entity.visible_fraction == 0:
            settled.append(entity)
            continue
        offers = [
            (rest_z_m, entities[index].id)
            for index in tree.query(outline.centroid, predicate="intersects")
            if entities[index] is not entity
            and (rest_z_m := _rest_z_m(entity, entities[index], table_z_m)) is not None
        ]
        bottom_z_m, support_id = max(offers, default=(table_z_m, NO_ENTITY))
        settled.append(
            replace(
                entity,
                support_id=support_id,
                center_m=np.array([*entity.center_m[:2], (entity.top_z_m + bottom_z_m) / 2]),
                size_m=np.array([*entity.size_m[:2], entity.top_z_m - bottom_z_m]),
            )
        )
    return settled


def _rest_z_m(entity: Entity, below: Entity, table_z_m: float) -> float | None:
    """The height at which ``below``, which is under its centre, would carry an entity."""
    heights = entity.points_m[:, 2]
    lowest_z_m = float(np.percentile(heights, 8)) if len(heights) else table_z_m
    if below.is_hollow:
        inside = entity.outline.intersection(below.outline).area > 0.8 * entity.outline.area
        if inside and entity.outline.area < below.outline.area:
            floor_z_m = float(below.points_m[:, 2].min())
            seen = floor_z_m < below.top_z_m - 0.7 * below.size_m[2]
            rest_z_m = floor_z_m if seen else below.bottom_z_m + _FLOOR_M
            return min(rest_z_m, entity.top_z_m - _FLOOR_M)
    if below.is_flat:
        return below.top_z_m
    above = entity.top_z_m > below.top_z_m + MIN_LAYER_M
    # A side seen running down past the other's top may be the flush side of that very thing.
    flush = below.visible_fraction == 0
    return below.top_z_m if above and (flush or lowest_z_m > below.top_z_m - 0.01) else None
