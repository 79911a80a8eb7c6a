"""The geometric definition of each goal relation, such as ``on``, ``in`` and ``near``."""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from shapely.geometry import Point

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_sim.worlds.body import Body, involves_mesh
from edge_vla_sim.worlds.scene import Goal, GoalRelation

NEAR_M = 0.03  # The largest gap between the footprints of two bodies that are near each other.
_SAME_PLACE_M = 0.02
_CONTACT_GAP_M = 0.004  # Surfaces this close together count as touching.
_MAX_POINTING_HEIGHT_M = 0.15
_TOOL_TOLERANCE_M = 0.01

Bodies = Mapping[str, Body]


def holds(goal: Goal, bodies: Bodies, start: Bodies | None = None) -> bool:
    """Whether a goal that has a target holds.

    ``start`` gives the bodies at the start of the task, which ``at_place_of`` refers to. It
    defaults to ``bodies``.
    """
    return sum(holds_for(name, goal, bodies, start) for name in goal.objects) == goal.required_count


def holds_for(name: str, goal: Goal, bodies: Bodies, start: Bodies | None = None) -> bool:
    """Whether one object is in the goal's relation to its target. Right is +y, as in the image."""
    assert goal.target is not None
    body, target, relation = bodies[name], bodies[goal.target], goal.relation
    if relation is GoalRelation.AT_PLACE_OF:
        original = (start or bodies)[goal.target]
        is_there = math.dist(body.center_m[:2], original.center_m[:2]) <= _SAME_PLACE_M
        return is_there and abs(body.bottom_z_m - original.bottom_z_m) < _CONTACT_GAP_M
    if relation is GoalRelation.STACKED_WITH:
        return _is_stacked_above(body, target, bodies) or _is_stacked_above(target, body, bodies)
    if relation is GoalRelation.OUT_OF:
        return not body.is_over(target) and abs(body.bottom_z_m) < _CONTACT_GAP_M
    if relation is GoalRelation.IN:
        return _is_in(body, target, bodies)
    if relation is GoalRelation.ON:
        return is_on_or_in(body, target, bodies)
    if body.is_over(target) or body.footprint.distance(target.footprint) > NEAR_M:
        return False
    if not is_supported(body, bodies):
        return False
    if relation is GoalRelation.NEAR:
        return True
    dx, dy, _ = body.center_m - target.center_m
    return bool((dy if relation is GoalRelation.RIGHT_OF else -dy) >= abs(dx))


def is_on_or_in(body: Body, target: Body, bodies: Bodies) -> bool:
    """The relation ``on``. For a bin it means ``in``. For a hollow mesh, it means either."""
    if target.is_container and not target.mesh:
        return _is_in(body, target, bodies)
    return _is_in(body, target, bodies) or _is_on(body, target)


def is_supported(body: Body, bodies: Bodies) -> bool:
    """Whether a body stands on the table or on another object, rather than hanging in the air."""
    return abs(body.bottom_z_m) < _CONTACT_GAP_M or any(
        _is_supported_by(body, other) for other in bodies.values() if other is not body
    )


def is_between_fingers(body: Body, tool_point_m: FloatArray) -> bool:
    """Whether the point midway between the fingertips is inside the body's bounding box."""
    local = body.to_base[:3, :3].T @ (tool_point_m - body.center_m)
    return bool((np.abs(local) <= np.array(body.size_m) / 2 + _TOOL_TOLERANCE_M).all())


def is_pointed_at(body: Body, tool_point_m: FloatArray) -> bool:
    """Whether the fingertips hover over the body."""
    is_over = body.footprint.distance(Point(tool_point_m[:2])) <= _TOOL_TOLERANCE_M
    return bool(is_over and 0 < tool_point_m[2] - body.top_z_m <= _MAX_POINTING_HEIGHT_M)


@lru_cache(maxsize=256)  # Sampling is slow, and most moments of a trial share their unmoved bodies.
def _is_supported_by(body: Body, other: Body) -> bool:
    if other.is_card or not other.bottom_z_m < body.bottom_z_m < other.top_z_m + _CONTACT_GAP_M:
        return False
    if not other.footprint.intersects(body.footprint):
        return False
    if involves_mesh(body, other):
        return other.samples.supports(body.samples, _CONTACT_GAP_M)
    return body.bottom_z_m < other.surface_z_m + _CONTACT_GAP_M


def _is_on(body: Body, other: Body) -> bool:
    if not body.is_over(other):
        return False
    if involves_mesh(body, other):
        # A curved body may reach below the top of its support, but not down to the table.
        is_raised = body.bottom_z_m - other.bottom_z_m > min(_CONTACT_GAP_M, other.size_m[2] / 2)
        return is_raised and _is_supported_by(body, other)
    return abs(body.bottom_z_m - other.top_z_m) < _CONTACT_GAP_M


def _is_stacked_above(body: Body, lower: Body, bodies: Bodies) -> bool:
    """Whether a body is on ``lower``, directly or with other objects between them."""
    return any(
        other is lower or _is_stacked_above(other, lower, bodies)
        for other in bodies.values()
        if other.bottom_z_m < body.bottom_z_m and _is_on(body, other)
    )


def _is_in(body: Body, container: Body, bodies: Bodies) -> bool:
    if not container.is_container:
        return False
    below_rim_m = _CONTACT_GAP_M
    if involves_mesh(body, container):
        # A curved body that lies across the opening dips below the rim without being inside.
        depth_m = container.rim_z_m - container.surface_z_m
        below_rim_m = max(below_rim_m, min(depth_m, body.top_z_m - body.bottom_z_m) / 2)
    return (
        container.surface_z_m - _CONTACT_GAP_M < body.bottom_z_m < container.rim_z_m - below_rim_m
        and container.surface.covers(Point(body.center_m[:2]))
        and is_supported(body, bodies)
    )
