"""Which plain solid a thing is, from its points alone."""

from dataclasses import replace

import numpy as np

from edge_vla_common.geometry.stacking import stands_on_something_unseen
from edge_vla_common.types.scene import Entity, Scene

_MAX_CUBE_ASPECT = 1.25
_MAX_ROUND_ASPECT = 1.25
_MIN_RECTANGLE_FILL = 0.865  # Of the bounding rectangle. A disc fills 0.785.


def solid_of(entity: Entity) -> str:
    """As in "cube", "box", "ball", "cylinder", "container", or "" for anything else."""
    if not entity.is_solid:
        return "container" if entity.is_hollow else ""
    size_m = np.maximum(entity.size_m, 1e-4)
    if not len(entity.points_m):
        return ""
    flat_top = _has_flat_top(entity)
    if entity.outline.area / (size_m[0] * size_m[1]) >= _MIN_RECTANGLE_FILL:
        if not flat_top:
            return "cylinder"  # On its side.
        return "cube" if size_m.max() / size_m.min() <= _MAX_CUBE_ASPECT else "box"
    if size_m[:2].max() / size_m[:2].min() > _MAX_ROUND_ASPECT:
        return ""
    if flat_top:
        return "cylinder"
    return "ball" if size_m.max() / size_m.min() <= 1.4 else ""


def as_seen(entity: Entity, scene: Scene) -> Entity:
    """With only its own height, if it was measured together with something hidden under it."""
    if not stands_on_something_unseen(entity, scene):
        return entity
    own_m = entity.top_z_m - float(entity.points_m[:, 2].min())
    return replace(entity, size_m=np.array([*entity.size_m[:2], own_m]))


def _has_flat_top(entity: Entity) -> bool:
    """Whether the top is as high towards its edge as in its middle, on both axes."""
    heading = np.array([np.cos(entity.yaw_rad), np.sin(entity.yaw_rad)])
    axes = np.array([heading, [-heading[1], heading[0]]])
    half_m = np.maximum(entity.size_m[:2], 1e-4) / 2
    offsets = np.abs((entity.points_m[:, :2] - entity.center_m[:2]) @ axes.T) / half_m
    radius, heights_m = np.linalg.norm(offsets, axis=1), entity.points_m[:, 2]
    middle = heights_m[radius < 0.35]
    for axis in (0, 1):
        edge = heights_m[(offsets[:, axis] > 0.6) & (radius < 0.85)]
        if len(edge) and len(middle) and np.median(middle) - np.median(edge) > 0.16 * half_m[axis]:
            return False
    return True


def fits_form(entity: Entity, form: str) -> bool:
    """Whether the word, a value of the lexicons' FORM, can be said of the thing."""
    solid = solid_of(entity)
    if form == "can":
        return solid == "cylinder"
    return solid == form or (form in ("box", "block") and solid in ("cube", "box"))
