"""Compute where a scene's cards and objects start, and reject layouts that cannot be built."""

import itertools
import math

import numpy as np
from shapely.geometry import Point, box

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_sim.worlds.body import Body, involves_mesh
from edge_vla_sim.worlds.cell import ROBOT_BASE_RADIUS_M, TABLE_AREA_M, WORK_AREA_M
from edge_vla_sim.worlds.furniture import check_against_table
from edge_vla_sim.worlds.scene import Card, SceneObject, Shape, SimScene

_EDGE_TOLERANCE_M = 0.02  # How far a footprint may stick out of the area allowed for it.
_TOUCH_TOLERANCE_M = 0.0005  # Bodies that overlap by less than this only touch.


def stand(thing: Card | SceneObject, at_m: tuple[float, float], on_z_m: float = 0.0) -> Body:
    """Place a card or object upright, centred at ``at_m``, with its bottom at a given height."""
    center_m = (*at_m, on_z_m + Body(thing, np.eye(4)).size_m[2] / 2)
    return Body(thing, transform_from_rpy(center_m, (0, 0, math.radians(thing.yaw_deg))))


def stand_on(thing: Card | SceneObject, at_m: tuple[float, float], support: Body) -> Body:
    """Place an object upright on a support, or in it if the support is a container."""
    body = stand(thing, at_m, support.surface_z_m)
    if not support.mesh:
        return body
    clearance_m = body.samples.clearance_above_m(support.samples)
    return stand(thing, at_m, max(support.surface_z_m - clearance_m, support.bottom_z_m))


def lay_out(scene: SimScene) -> dict[str, Body]:
    """The initial body of each card and object, by name. Raises `InputError` for a bad layout."""
    bodies = {card.name: stand(card, card.at) for card in scene.cards}
    unplaced = sorted(scene.objects, key=_placement_order)
    while unplaced:
        placeable = next((each for each in unplaced if each.on_top_of in (None, *bodies)), None)
        if placeable is None:
            raise InputError(
                f"'{unplaced[0].name}' is in a stack that never reaches the table. "
                "Correct its 'on_top_of'."
            )
        bodies[placeable.name] = _place(placeable, bodies)
        _check_on_table(bodies[placeable.name])
        unplaced.remove(placeable)
    for card in scene.cards:
        _check_on_table(bodies[card.name])
    for body in bodies.values():
        check_against_table(body, scene)
    for first, second in itertools.combinations(bodies.values(), 2):
        if collide(first, second):
            raise InputError(
                f"'{first.thing.name}' and '{second.thing.name}' overlap. "
                "Move one, or stack objects with 'on_top_of'."
            )
    return {name: bodies[name] for name in scene.things}


def collide(first: Body, second: Body) -> bool:
    """Whether two upright bodies overlap. An object may stand on a card, or in a container."""
    card_count = first.is_card + second.is_card
    z_overlap_m = min(first.top_z_m, second.top_z_m) - max(first.bottom_z_m, second.bottom_z_m)
    if card_count == 1 or (card_count == 0 and z_overlap_m < _TOUCH_TOLERANCE_M):
        return False
    if not first.footprint.buffer(-2 * _TOUCH_TOLERANCE_M).intersects(second.footprint):
        return False
    if involves_mesh(first, second):
        pairs = ((first.samples, second.samples), (second.samples, first.samples))
        return all(upper.clearance_above_m(lower) < -_TOUCH_TOLERANCE_M for upper, lower in pairs)
    return not (_lies_in(first, second) or _lies_in(second, first))


def _placement_order(thing: SceneObject) -> float:
    """Containers come first, and the largest first, since later objects may stand in them."""
    body = Body(thing, np.eye(4))
    return -body.size_m[0] * body.size_m[1] if body.is_container else 0.0


def _lies_in(body: Body, container: Body) -> bool:
    return (
        container.is_container
        and body.bottom_z_m > container.surface_z_m - _TOUCH_TOLERANCE_M
        and bool(container.surface.buffer(_TOUCH_TOLERANCE_M).covers(body.footprint))
    )


def _place(thing: SceneObject, placed: dict[str, Body]) -> Body:
    """Place an object on its ``on_top_of``, or else at ``at``, in a container or on the table."""
    if thing.at and thing.z is not None:
        return stand(thing, thing.at, thing.z)
    if thing.on_top_of is None:
        assert thing.at is not None
        if thing.drop_from_m is not None:
            return stand(thing, thing.at, thing.drop_from_m)
        for container in reversed(placed.values()):
            if not container.is_dropped and _lies_in(
                stand(thing, thing.at, container.surface_z_m), container
            ):
                return stand_on(thing, thing.at, container)
        return stand(thing, thing.at)
    support = placed[thing.on_top_of]
    if support.shape is Shape.SPHERE:
        raise InputError(f"'{thing.name}' would roll off '{thing.on_top_of}'. Stack it elsewhere.")
    # A mug's opening is not at the centre of its bounding box, which includes the handle.
    center_m = support.surface.centroid.coords[0] if support.mesh else support.center_m
    at_m = thing.at or (float(center_m[0]), float(center_m[1]))
    if not stand(thing, at_m).is_over(support):
        raise InputError(
            f"'{thing.name}' is not over '{thing.on_top_of}'. Leave out its 'at' to centre it."
        )
    body = stand_on(thing, at_m, support)
    if support.shape is Shape.BIN and not _lies_in(body, support):
        return stand(thing, at_m, support.top_z_m)
    return body


def _check_on_table(body: Body) -> None:
    """Require a body to be in the work area. A fixed object may be anywhere on the table."""
    name, is_fixture = body.thing.name, body.is_static and not body.is_card
    x0, y0, x1, y1 = TABLE_AREA_M if is_fixture else WORK_AREA_M
    area = box(x0, y0, x1, y1).buffer(_EDGE_TOLERANCE_M)
    # Check the centre first: at huge coordinates, rounding collapses a footprint to a point.
    if not (np.abs(body.center_m).max() < 10 and area.covers(body.footprint)):
        raise InputError(
            f"'{name}' is off the table. Keep all of it ({body.size_m[0]:.3g} by "
            f"{body.size_m[1]:.3g} m) within x {x0} to {x1} m and y {y0} to {y1} m."
        )
    if body.footprint.distance(Point(0, 0)) < ROBOT_BASE_RADIUS_M:
        raise InputError(f"'{name}' and the robot's base overlap. Move it away from the origin.")
