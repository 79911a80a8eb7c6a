"""When a goal holds, for bodies that stand still."""

import math
from collections.abc import Mapping

import numpy as np
from shapely.geometry import Point

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_sim.worlds.layout import Body
from edge_vla_sim.worlds.scene import Card, Goal, GoalRelation, is_bin

NEAR_M = 0.03
SAME_PLACE_M = 0.02
_CONTACT_M = 0.004
_HOVER_M = 0.15
_AIM_M = 0.01


def holds(goal: Goal, bodies: Mapping[str, Body], start: Mapping[str, Body] | None = None) -> bool:
    """Whether a goal with a target holds. Right is +y, as in the camera's image.

    ``start`` is the table as the task found it, if that was not ``bodies``.
    """
    assert goal.target is not None
    body, target = bodies[goal.object], bodies[goal.target]
    if goal.relation is GoalRelation.AT_PLACE_OF:
        was = (start or bodies)[goal.target]
        is_there = math.dist(body.center_m[:2], was.center_m[:2]) <= SAME_PLACE_M
        return is_there and abs(body.bottom_z_m - was.bottom_z_m) < _CONTACT_M
    if goal.relation is GoalRelation.STACKED_WITH:
        return _stands_above(body, target, bodies) or _stands_above(target, body, bodies)
    if goal.relation is GoalRelation.OUT_OF:
        return not body.is_over(target) and abs(body.bottom_z_m) < _CONTACT_M
    if goal.relation in (GoalRelation.ON, GoalRelation.IN):
        if is_bin(target.thing):
            return _is_in(body, target) and is_supported(body, bodies)
        return _is_on(body, target)
    if body.is_over(target) or body.footprint.distance(target.footprint) > NEAR_M:
        return False
    if not is_supported(body, bodies):
        return False
    if goal.relation is GoalRelation.NEAR:
        return True
    dx, dy, _ = body.center_m - target.center_m
    return bool((dy if goal.relation is GoalRelation.RIGHT_OF else -dy) >= abs(dx))


def is_supported(body: Body, bodies: Mapping[str, Body]) -> bool:
    """Whether it reaches down to the table, or to another object under it."""
    return abs(body.bottom_z_m) < _CONTACT_M or any(
        other is not body
        and not isinstance(other.thing, Card)
        and other.bottom_z_m < body.bottom_z_m < other.surface_z_m + _CONTACT_M
        and other.footprint.intersects(body.footprint)
        for other in bodies.values()
    )


def is_between_fingers(body: Body, tool_point_m: FloatArray) -> bool:
    """Whether the point midway between the fingertips is inside the body's bounding box."""
    local = body.to_base[:3, :3].T @ (tool_point_m - body.center_m)
    return bool((np.abs(local) <= np.array(body.size_m) / 2 + _AIM_M).all())


def is_pointed_at(body: Body, tool_point_m: FloatArray) -> bool:
    is_over = body.footprint.distance(Point(tool_point_m[:2])) <= _AIM_M
    return bool(is_over and 0 < tool_point_m[2] - body.top_z_m <= _HOVER_M)


def _is_on(body: Body, other: Body) -> bool:
    return body.is_over(other) and abs(body.bottom_z_m - other.top_z_m) < _CONTACT_M


def _stands_above(body: Body, lower: Body, bodies: Mapping[str, Body]) -> bool:
    """On it, or on what stands above it."""
    return any(
        other is lower or _stands_above(other, lower, bodies)
        for other in bodies.values()
        if other.bottom_z_m < body.bottom_z_m and _is_on(body, other)
    )


def _is_in(body: Body, container: Body) -> bool:
    is_below_rim = body.bottom_z_m < container.top_z_m - _CONTACT_M
    is_above_floor = body.bottom_z_m > container.surface_z_m - _CONTACT_M
    return is_below_rim and is_above_floor and container.surface.covers(Point(body.center_m[:2]))
