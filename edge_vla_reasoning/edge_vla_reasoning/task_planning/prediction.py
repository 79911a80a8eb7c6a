"""Predicts roughly how a step changes the scene, so that later commands can be checked early."""

from dataclasses import replace

import numpy as np
from shapely.geometry import Point

from edge_vla_common.geometry.transforms import FloatArray, make_transform
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.stacking import entities_on
from edge_vla_common.scene_analysis.surfaces import ending_surface, surface_named
from edge_vla_common.types.plan import Relation, Step
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene

_GAP_M = 0.015  # Between an object and the target that it is put beside.
_ASIDE_GAP_M = 0.05  # Clearance that is sufficient for an object that is set aside.


def scene_after(step: Step, scene: Scene) -> Scene:
    """The scene after the step, assuming that anything on its object was set aside first."""
    thing, target = scene.find(step.object_id), scene.find(step.target_id)
    if thing is None or step.relation is None:
        return scene
    for cover in entities_on(thing, scene):
        scene = _with_moved(scene, cover, _free_spot_m(cover, scene))
    target, ending = target and scene.entity(target.id), ending_surface(step, scene)
    if step.turn_rad:
        thing = areas.moved_to(thing, thing.center_m[:2], step.turn_rad)
    if step.area and step.area.preferred_m and (target or not step.has_target):
        spot_m = areas.origin_of(step, scene) + step.area.preferred_m[0]
        support = target if step.relation in (Relation.ON, Relation.IN) else None
        if step.relation in (Relation.DIRECTION, Relation.IN_PLACE):
            below = scene.find(thing.support_id)
            support = below if below and below.outline.contains(Point(spot_m)) else None
        return _with_moved(scene, thing, spot_m, support=support, beside=target, on=ending)
    if step.relation is Relation.AT_PLACE_OF and step.spot_m:
        under = [
            e for e in scene.entities if e.id != thing.id and e.outline.contains(Point(step.spot_m))
        ]
        support = max(under, key=lambda each: each.bottom_z_m, default=None)
        return _with_moved(
            scene, thing, np.array(step.spot_m), support=support, beside=target, on=ending
        )
    if target is None:
        return _with_moved(scene, thing, _free_spot_m(thing, scene), on=ending)
    if step.relation in (Relation.ON, Relation.IN):
        return _with_moved(scene, thing, target.center_m[:2], support=target)
    if (direction := areas.pictures_side(step.relation, scene)) is None:
        # The 1e-6 avoids a zero direction when the two centres coincide.
        direction = (thing.center_m - target.center_m)[:2] + 1e-6
    offset_m = (thing.size_m[:2].max() + target.size_m[:2].max()) / 2 + _GAP_M
    spot_m = target.center_m[:2] + offset_m * direction / np.linalg.norm(direction)
    return _with_moved(scene, thing, spot_m, beside=target)


def _free_spot_m(thing: Entity, scene: Scene) -> FloatArray:
    """A nearby position (x, y) with the most clearance, up to `_ASIDE_GAP_M`."""
    angles = np.arange(8) * np.pi / 4
    headings = np.column_stack([np.cos(angles), np.sin(angles)])
    spots_m = [
        thing.center_m[:2] + distance_m * each
        for distance_m in (0.1, 0.15, 0.2)
        for each in headings
    ]
    outlines = [each.outline for each in scene.entities]
    return np.asarray(
        max(spots_m, key=lambda s: min(_ASIDE_GAP_M, *(o.distance(Point(s)) for o in outlines)))
    )


def _with_moved(
    scene: Scene,
    thing: Entity,
    spot_m: FloatArray,
    *,
    support: Entity | None = None,
    beside: Entity | None = None,
    on: str = "",
) -> Scene:
    """The scene with ``thing`` at (x, y): on or in ``support``, or on the surface named ``on``.

    With neither, it is on the surface of ``beside``, or on its own.
    """
    surface = scene.surface_of(support or beside or thing)
    if on and not support:
        surface = surface_named(on, scene)
    bottom_z_m = surface.z_m
    if support:
        bottom_z_m = support.bottom_z_m if support.is_hollow else support.top_z_m
    shift_m = np.array([*(spot_m - thing.center_m[:2]), bottom_z_m - thing.bottom_z_m])
    moved = replace(
        thing.moved(make_transform(np.eye(3), shift_m)),
        surface=surface.name,
        support_id=support.id if support else NO_ENTITY,
    )
    return replace(scene, entities=tuple(moved if e.id == thing.id else e for e in scene.entities))
