"""Whether a task can be done in a setup, by geometry alone."""

import math
from collections.abc import Iterator

import numpy as np
from shapely import affinity
from shapely.geometry import MultiPoint, Point, Polygon, box

from edge_vla_common.errors import InputError
from edge_vla_common.types.camera import Camera
from edge_vla_description.gripper import Gripper
from edge_vla_sim.evaluation.relations import holds
from edge_vla_sim.worlds.cell import WORK_AREA_M, camera_at
from edge_vla_sim.worlds.layout import Body, collide, lay_out, stand
from edge_vla_sim.worlds.scene import Card, Goal, GoalRelation, SceneObject, SceneTask, is_bin
from edge_vla_sim.worlds.world_setup import WorldSetup

_MIN_VISIBLE = 0.7
_FINGER_CLEARANCE_M = 0.005
_GRIP_DEPTH_M = 0.03
_SPOT_STEP_M = 0.015
_BESIDE_M = 0.1
# The robot chooses the spots or the order for these, so only their grasps are checked.
_LEFT_TO_THE_ROBOT = (GoalRelation.OUT_OF, GoalRelation.STACKED_WITH, GoalRelation.AT_PLACE_OF)


def why_impossible(setup: WorldSetup, task: SceneTask, gripper: Gripper) -> str | None:
    """The first reason why a task cannot be done, or None if it can.

    The goals are tried in their order, each on the table as the earlier ones leave it.
    """
    try:
        bodies = lay_out(setup.scene)
    except InputError as error:
        return error.message
    camera = camera_at(setup.camera.optical_to_base)
    for name in {name for goal in task.goals for name in (goal.object, goal.target) if name}:
        if not _is_in_view(bodies[name], _others(bodies, name, *task.movable), camera):
            return f"'{name}' is not in view."
    for name in task.may_move:
        if all(name not in (goal.object, goal.target) for goal in task.goals):
            bodies.pop(name, None)
    for goal in task.goals:
        if goal.relation is GoalRelation.POINTED_AT:
            continue
        if not any(_free_grasps(bodies[goal.object], _others(bodies, goal.object), gripper)):
            return f"'{goal.object}' has no free grasp."
        if goal.target is not None and goal.relation not in _LEFT_TO_THE_ROBOT:
            spot = _find_spot(goal, bodies, gripper)
            if spot is None:
                return f"There is no room for {goal}."
            bodies[goal.object] = spot
    return None


def _others(bodies: dict[str, Body], *names: str) -> list[Body]:
    return [b for name, b in bodies.items() if name not in names and not isinstance(b.thing, Card)]


def _is_in_view(body: Body, others: list[Body], camera: Camera) -> bool:
    def outline(each: Body) -> Polygon:
        return MultiPoint(camera.project(each.hull_m)).convex_hull

    seen = whole = outline(body)
    if not box(0, 0, camera.intrinsics.width, camera.intrinsics.height).covers(whole):
        return False
    for other in others:
        if other.surface_z_m > body.top_z_m and not is_bin(body.thing):
            seen = seen.difference(outline(other))
    return bool(seen.area >= _MIN_VISIBLE * whole.area)


def _free_grasps(body: Body, others: list[Body], gripper: Gripper) -> Iterator[bool]:
    """For each way to close across the object, whether fingers and palm have room."""
    assert isinstance(body.thing, SceneObject)
    is_round = body.thing.shape.value in ("cylinder", "sphere")
    tips_z = max(body.top_z_m - _GRIP_DEPTH_M, body.bottom_z_m + _FINGER_CLEARANCE_M)
    finger, palm = gripper.finger, gripper.palm_size_m
    for turn_deg in range(0, 180, 30 if is_round else 90):
        opening = body.size_m[turn_deg == 90] + 2 * _FINGER_CLEARANCE_M
        if opening > gripper.max_opening_m:
            continue
        reach = opening / 2 + finger.thickness_m + _FINGER_CLEARANCE_M
        parts = (
            (reach, finger.width_m / 2 + _FINGER_CLEARANCE_M, tips_z),
            (palm[1] / 2, palm[0] / 2, tips_z + finger.length_m),
        )
        yield not any(
            _blocks(other, _place(box(-x, -y, x, y), body, turn_deg), lowest_z)
            for x, y, lowest_z in parts
            for other in others
        )


def _place(outline: Polygon, body: Body, turn_deg: float) -> Polygon:
    turned = affinity.rotate(outline, body.thing.yaw_deg + turn_deg, origin=(0, 0))
    return affinity.translate(turned, *body.center_m[:2])


def _blocks(other: Body, outline: Polygon, lowest_z_m: float) -> bool:
    if other.top_z_m <= lowest_z_m or not other.footprint.intersects(outline):
        return False
    return not (is_bin(other.thing) and other.surface.covers(outline))


def _find_spot(goal: Goal, bodies: dict[str, Body], gripper: Gripper) -> Body | None:
    """The object where the goal holds, it touches nothing, and the fingers can let go."""
    assert goal.target is not None
    thing, target = bodies[goal.object].thing, bodies[goal.target]
    others = _others(bodies, goal.object)
    is_on = goal.relation in (GoalRelation.ON, GoalRelation.IN)
    region = target.surface if is_on else target.footprint.buffer(_BESIDE_M)
    steps = math.ceil((max(target.size_m[:2]) + (0 if is_on else _BESIDE_M)) / _SPOT_STEP_M)
    offsets = np.mgrid[-steps : steps + 1, -steps : steps + 1].reshape(2, -1).T * _SPOT_STEP_M
    for x, y in sorted(offsets, key=np.linalg.norm) + target.center_m[:2]:
        if not region.covers(Point(x, y)):
            continue
        for yaw_deg in (thing.yaw_deg, target.thing.yaw_deg, target.thing.yaw_deg + 90):
            turned = thing.model_copy(update={"yaw_deg": yaw_deg})
            spot = stand(turned, (x, y), target.surface_z_m if is_on else 0.0)
            if (
                holds(goal, {**bodies, goal.object: spot})
                and (is_on or box(*WORK_AREA_M).covers(spot.footprint))
                and not any(collide(spot, other) for other in others)
                and any(_free_grasps(spot, others, gripper))
            ):
                return spot
    return None
