"""The geometric definition of each goal relation, such as ``on``, ``in`` and ``near``."""

import itertools
import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from shapely.geometry import LineString, Point, Polygon, box

from edge_vla_common.geometry.transforms import FloatArray, yaw_of
from edge_vla_sim.worlds.body import Body, involves_mesh
from edge_vla_sim.worlds.tasks import Goal, GoalRelation

NEAR_M = 0.03  # The largest gap between the footprints of two bodies that are near each other.
_SAME_PLACE_M = 0.02
_CONTACT_GAP_M = 0.004  # Surfaces this close together count as touching.
_MAX_POINTING_HEIGHT_M = 0.15
_TOOL_TOLERANCE_M = 0.01
_TURN_TOLERANCE_DEG = 5.0
_ROW_TOLERANCE_M = 0.01  # How far a centre may be from the line through the ends of a row.
_ROW_GAP_M = 0.06  # The widest gap between neighbours in a row.
# The direction of each side in the camera's image, as x and y in the base frame.
_SIDES = {
    GoalRelation.LEFT_OF: (0, -1),
    GoalRelation.RIGHT_OF: (0, 1),
    GoalRelation.IN_FRONT_OF: (1, 0),
    GoalRelation.BEHIND: (-1, 0),
}

Bodies = Mapping[str, Body]


def holds(goal: Goal, bodies: Bodies, start: Bodies | None = None) -> bool:
    """Whether a goal that is a placement holds.

    ``start`` gives the bodies at the start of the task, which some relations refer to. It defaults
    to ``bodies``.
    """
    return sum(holds_for(name, goal, bodies, start) for name in goal.objects) == goal.required_count


def holds_for(name: str, goal: Goal, bodies: Bodies, start: Bodies | None = None) -> bool:
    """Whether one object is in the goal's relation."""
    body, relation = bodies[name], goal.relation
    if goal.target is None:
        return _holds_without_target(name, goal, bodies, start or bodies)
    target = bodies[goal.target]
    if goal.second_target:
        return _is_between(body, target, bodies[goal.second_target])
    if relation is GoalRelation.AT_PLACE_OF:
        original = (start or bodies)[goal.target]
        is_there = math.dist(body.center_m[:2], original.center_m[:2]) <= _SAME_PLACE_M
        return is_there and abs(body.bottom_z_m - original.bottom_z_m) < _CONTACT_GAP_M
    if relation is GoalRelation.STACKED_WITH:
        return _is_stacked_above(body, target, bodies) or _is_stacked_above(target, body, bodies)
    if relation is GoalRelation.OUT_OF:
        return not body.is_over(target) and _is_on_table(body)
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
    offset_m = (body.center_m - target.center_m)[:2]
    return bool(offset_m @ _SIDES[relation] >= np.abs(offset_m).max())


def area_of(goal: Goal, start: Body) -> Polygon:
    """Where the centre of a body that began as ``start`` must end, for a goal with an area."""
    assert goal.area is not None
    origin_m = start.center_m[:2] if goal.relation is GoalRelation.MOVED_BY else (0.0, 0.0)
    return box(*np.add(goal.area, np.tile(origin_m, 2)))


def is_on_or_in(body: Body, target: Body, bodies: Bodies) -> bool:
    """The relation ``on``. For a bin it means ``in``. For a hollow mesh, it means either."""
    if target.is_container and not target.mesh:
        return _is_in(body, target, bodies)
    return _is_in(body, target, bodies) or _is_on(body, target)


def is_supported(body: Body, bodies: Bodies) -> bool:
    """Whether a body stands on the table or on another object, rather than hanging in the air."""
    return _is_on_table(body) or any(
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


def _holds_without_target(name: str, goal: Goal, bodies: Bodies, start: Bodies) -> bool:
    body, before = bodies[name], start[name]
    if goal.relation is GoalRelation.IN_ROW:
        return _is_row([bodies[each] for each in goal.objects])
    if goal.area:
        return _is_on_table(body) and bool(area_of(goal, before).covers(Point(body.center_m[:2])))
    assert goal.turn_deg is not None
    rotation = body.to_base[:3, :3] @ before.to_base[:3, :3].T
    errors_deg = (np.subtract(goal.turn_deg, math.degrees(yaw_of(rotation))) + 180) % 360 - 180
    return bool(
        np.abs(errors_deg).min() <= _TURN_TOLERANCE_DEG
        and rotation[2, 2] >= math.cos(math.radians(_TURN_TOLERANCE_DEG))
        and math.dist(body.center_m, before.center_m) <= _SAME_PLACE_M
        and is_supported(body, bodies)
    )


def _is_on_table(body: Body) -> bool:
    return abs(body.bottom_z_m) < _CONTACT_GAP_M


def _is_between(body: Body, first: Body, second: Body) -> bool:
    """Whether a body stands on the part of the line between two others that neither covers."""
    line = LineString([first.center_m[:2], second.center_m[:2]])
    gap = line.difference(first.footprint).difference(second.footprint)
    is_clear = _is_on_table(body) and not (body.is_over(first) or body.is_over(second))
    return is_clear and bool(gap.distance(Point(body.center_m[:2])) <= NEAR_M)


def _is_row(bodies: list[Body]) -> bool:
    ends = max(
        itertools.combinations([each.center_m[:2] for each in bodies], 2),
        key=lambda pair: math.dist(*pair),
    )
    in_order = sorted(bodies, key=lambda each: math.dist(each.center_m[:2], ends[0]))
    gaps_m = [a.footprint.distance(b.footprint) for a, b in itertools.pairwise(in_order)]
    return max(gaps_m) <= _ROW_GAP_M and all(
        _is_on_table(each)
        and LineString(ends).distance(Point(each.center_m[:2])) <= _ROW_TOLERANCE_M
        for each in bodies
    )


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
