"""Snaps a model's point or box, in the main camera's pixels, to the entity that it indicates."""

from dataclasses import dataclass

import numpy as np
from shapely.geometry import Point, Polygon

from edge_vla_common.geometry.transforms import FloatArray, Pixel
from edge_vla_common.types.scene import Entity, Scene

_SURE_OVERLAP = 0.5  # A box with this IoU with an entity's bounding box selects that entity.
_CLEAR_LEAD = 2.0  # A point on the table must be this much nearer one entity than the next.
_EDGE_PX = 3  # A point closer than this to a mask's edge is replaced by the entity's own pixel.


@dataclass(frozen=True, eq=False)
class Hit:
    """An entity, and a pixel that lies on it."""

    entity: Entity
    pixel: Pixel


def visible_entities(scene: Scene) -> list[Entity]:
    """The entities that have a mask in the main camera's image, which is all that a model sees."""
    return [e for e in scene.entities if scene.view_of(e) is scene.views[0] and e.mask.inside.any()]


def snap(scene: Scene, corners_px: FloatArray, reach_m: float) -> Hit | None:
    """The entity that a point (1, 2) or a box (2, 2) indicates, or None if that is not clear.

    A point may miss the entity by ``reach_m``, measured at the entity's distance from the camera.
    """
    entities, middle = visible_entities(scene), corners_px.mean(axis=0)
    if not entities:
        return None
    entity = _at_point(scene, entities, middle, reach_m)
    if len(corners_px) == 2:
        best = max(entities, key=lambda each: _overlap(each, corners_px))
        if _overlap(best, corners_px) >= _SURE_OVERLAP:
            entity = best
        elif entity and any(_is_rival(other, entity, corners_px) for other in entities):
            return None
    if entity is None:
        return None
    x, y = (round(float(value)) for value in middle)
    return Hit(entity, (x, y) if _is_well_inside(entity, (x, y)) else entity.pixel)


def _at_point(
    scene: Scene, entities: list[Entity], point: FloatArray, reach_m: float
) -> Entity | None:
    distances = {entity: _distance_px(entity, point) for entity in entities}
    nearest, *others = sorted(entities, key=lambda each: (distances[each], -each.top_z_m))
    if distances[nearest] == 0:
        return nearest
    for entity in entities:
        # A container's floor may not be part of its mask.
        if entity.is_hollow and _opening(scene, entity).contains(Point(point)):
            return entity
    range_m = np.linalg.norm(nearest.center_m - scene.camera.optical_to_base[:3, 3])
    if distances[nearest] * range_m / scene.camera.intrinsics.fx > reach_m:
        return None
    if others and distances[others[0]] < _CLEAR_LEAD * distances[nearest]:
        return None
    return nearest


def _distance_px(entity: Entity, point: FloatArray) -> float:
    rows, columns = np.nonzero(entity.mask.inside)
    x, y = np.round(point) - entity.mask.origin
    return float(np.hypot(columns - x, rows - y).min())


def _opening(scene: Scene, entity: Entity) -> Polygon:
    """The outline of a container's rim, in pixels."""
    heights = np.full((len(entity.footprint_m), 1), entity.top_z_m)
    return Polygon(scene.camera.project(np.hstack([entity.footprint_m, heights])))


def _overlap(entity: Entity, box: FloatArray) -> float:
    """The intersection over union of a box and the bounding box of an entity's mask."""
    rows, columns = np.nonzero(entity.mask.inside)
    own = np.array([[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]])
    own += entity.mask.origin
    shared = np.prod(np.maximum(0, np.minimum(own[1], box[1]) - np.maximum(own[0], box[0])))
    return float(shared / (np.prod(own[1] - own[0]) + np.prod(box[1] - box[0]) - shared))


def _is_rival(other: Entity, entity: Entity, box: FloatArray) -> bool:
    """Whether the box also holds ``other``, which is neither on nor under the chosen entity."""
    related = other is entity or other.id == entity.support_id or other.support_id == entity.id
    return not related and bool(((box[0] <= other.pixel) & (other.pixel <= box[1])).all())


def _is_well_inside(entity: Entity, pixel: Pixel) -> bool:
    x, y = np.subtract(pixel, entity.mask.origin) - _EDGE_PX
    side = 2 * _EDGE_PX + 1
    return bool(min(x, y) >= 0 and entity.mask.inside[y : y + side, x : x + side].sum() == side**2)
