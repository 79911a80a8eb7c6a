"""Check by geometry whether a task can be done, so that no impossible trial is ever scored."""

import math
from collections.abc import Iterator

import numpy as np
from shapely import affinity
from shapely.geometry import MultiPoint, Point, Polygon, box

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import FloatArray, transform_points
from edge_vla_common.types.camera import Camera
from edge_vla_description.gripper import Gripper
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.cell import WORK_AREA_M, camera_at
from edge_vla_sim.worlds.layout import collide, lay_out, stand, stand_on
from edge_vla_sim.worlds.relations import holds_for
from edge_vla_sim.worlds.scene import Shape
from edge_vla_sim.worlds.tasks import Goal, GoalRelation, SceneTask
from edge_vla_sim.worlds.world_setup import WorldSetup

_MIN_VISIBLE_FRACTION = 0.7
_FINGER_CLEARANCE_M = 0.005
_GRASP_DEPTH_M = 0.03  # How far the fingertips reach below the object's top.
_PLACEMENT_STEP_M = 0.015  # The spacing of the grid of placements that are tried.
_NEAR_SEARCH_M = 0.1  # How far from its target a placement for `near` is sought.
# For these relations, and for those with no target, only the grasps are checked.
_GRASP_ONLY = (GoalRelation.OUT_OF, GoalRelation.STACKED_WITH, GoalRelation.AT_PLACE_OF)


def why_impossible(setup: WorldSetup, task: SceneTask, gripper: Gripper) -> str | None:
    """Return the first reason why a task cannot be done, or None if it can.

    The goals are checked in order, each in the layout that the earlier goals leave behind.
    """
    try:
        bodies = lay_out(setup.scene)
    except InputError as error:
        return error.message
    camera = camera_at(setup.camera.optical_to_base)
    goal_names = {name for goal in task.goals for name in goal.names}
    for name in sorted(goal_names):
        if not _is_in_view(bodies[name], _objects_except(bodies, name, *task.movable), camera):
            return f"'{name}' is not in view."
    for name in set(task.may_move) - goal_names:
        del bodies[name]
    for goal in task.goals:
        if goal.relation is GoalRelation.POINTED_AT:
            continue
        reasons = []
        moved_count = 0
        for name in goal.objects:
            if moved_count == goal.required_count:
                break
            if reason := _try_move(name, goal, bodies, gripper):
                reasons.append(reason)
            else:
                moved_count += 1
        if moved_count < goal.required_count:
            return reasons[0]
    return None


def _try_move(name: str, goal: Goal, bodies: dict[str, Body], gripper: Gripper) -> str | None:
    """Move one object in ``bodies`` to where the goal holds, or return why that is impossible."""
    if not _has_free_grasp(bodies[name], _objects_except(bodies, name), gripper):
        return f"'{name}' has no free grasp."
    if goal.target is not None and goal.relation not in _GRASP_ONLY:
        placement = _find_placement(name, goal, bodies, gripper)
        if placement is None:
            return f"There is no room for {goal}."
        bodies[name] = placement
    return None


def _objects_except(bodies: dict[str, Body], *names: str) -> list[Body]:
    return [body for name, body in bodies.items() if name not in names and not body.is_card]


def _is_in_view(body: Body, others: list[Body], camera: Camera) -> bool:
    def outline(each: Body) -> Polygon:
        return MultiPoint(camera.project(each.hull_m)).convex_hull

    visible_outline = full_outline = outline(body)
    if not box(0, 0, camera.intrinsics.width, camera.intrinsics.height).covers(full_outline):
        return False
    for other in others:
        if other.surface_z_m > body.top_z_m and not body.is_container:
            visible_outline = visible_outline.difference(outline(other))
    return bool(visible_outline.area >= _MIN_VISIBLE_FRACTION * full_outline.area)


def _has_free_grasp(body: Body, others: list[Body], gripper: Gripper) -> bool:
    """Whether some top-down grasp fits the gripper and leaves room for its fingers and palm."""
    tips_z_m = max(body.top_z_m - _GRASP_DEPTH_M, body.bottom_z_m + _FINGER_CLEARANCE_M)
    finger, palm = gripper.finger, gripper.palm_size_m
    for center_m, yaw_deg, width_m in _top_down_grasps(body, finger.width_m):
        opening_m = width_m + 2 * _FINGER_CLEARANCE_M
        reach_m = opening_m / 2 + finger.thickness_m + _FINGER_CLEARANCE_M
        fingers = _rectangle(center_m, yaw_deg, reach_m, finger.width_m / 2 + _FINGER_CLEARANCE_M)
        hand = _rectangle(center_m, yaw_deg, palm[1] / 2, palm[0] / 2)
        if opening_m <= gripper.max_opening_m and not any(
            _blocks(other, fingers, tips_z_m) or _blocks(other, hand, tips_z_m + finger.length_m)
            for other in others
        ):
            return True
    return False


def _top_down_grasps(body: Body, pad_width_m: float) -> Iterator[tuple[FloatArray, float, float]]:
    """Yield each candidate's centre (x, y), closing direction in degrees, and width."""
    if body.mesh is None:
        for turn_deg in range(0, 180, 30 if body.shape in (Shape.CYLINDER, Shape.SPHERE) else 90):
            width_m = body.size_m[1] if turn_deg == 90 else body.size_m[0]
            yield body.center_m[:2], body.thing.yaw_deg + turn_deg, width_m
        return
    # Close on a slice of the footprint through the centre of mass, as wide as the finger pads.
    center_m = transform_points(body.to_base, body.mesh.center_of_mass_m)[:2]
    for yaw_deg in range(0, 180, 10):
        section = body.footprint.intersection(_rectangle(center_m, yaw_deg, 1.0, pad_width_m / 2))
        if not section.is_empty:
            axis = np.array([math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))])
            along_m = (np.asarray(section.convex_hull.exterior.coords) - center_m) @ axis
            yield center_m + axis * (along_m.min() + along_m.max()) / 2, yaw_deg, np.ptp(along_m)


def _rectangle(center_m: FloatArray, yaw_deg: float, half_x_m: float, half_y_m: float) -> Polygon:
    centered = box(-half_x_m, -half_y_m, half_x_m, half_y_m)
    return affinity.translate(affinity.rotate(centered, yaw_deg, origin=(0, 0)), *center_m)


def _blocks(other: Body, outline: Polygon, lowest_z_m: float) -> bool:
    """Whether a body is in the way of a part of the gripper that descends to a given height."""
    if other.top_z_m <= lowest_z_m or not other.footprint.intersects(outline):
        return False
    return not (other.is_container and other.surface.covers(outline))


def _find_placement(
    name: str, goal: Goal, bodies: dict[str, Body], gripper: Gripper
) -> Body | None:
    """Find a pose where the goal holds, nothing collides, and the fingers have room to open."""
    assert goal.target is not None
    thing, target = bodies[name].thing, bodies[goal.target]
    others = _objects_except(bodies, name)
    is_on = goal.relation in (GoalRelation.ON, GoalRelation.IN)
    is_into_bin = is_on and target.shape is Shape.BIN
    region = target.surface if is_on else target.footprint.buffer(_NEAR_SEARCH_M)
    steps = math.ceil(
        (max(target.size_m[:2]) + (0 if is_on else _NEAR_SEARCH_M)) / _PLACEMENT_STEP_M
    )
    grid = np.mgrid[-steps : steps + 1, -steps : steps + 1].reshape(2, -1).T * _PLACEMENT_STEP_M
    yaws_deg = [thing.yaw_deg, target.thing.yaw_deg, target.thing.yaw_deg + 90]
    if is_into_bin and bodies[name].mesh:  # A long mesh may fit only diagonally.
        yaws_deg += range(0, 180, 10)
    for x, y in sorted(grid, key=np.linalg.norm) + target.center_m[:2]:
        if not region.covers(Point(x, y)):
            continue
        for yaw_deg in yaws_deg:
            rotated_thing = thing.model_copy(update={"yaw_deg": yaw_deg})
            placed = (
                stand_on(rotated_thing, (x, y), target) if is_on else stand(rotated_thing, (x, y))
            )
            if (
                (is_on or box(*WORK_AREA_M).covers(placed.footprint))
                and (not is_into_bin or region.buffer(0.001).covers(placed.footprint))
                and _has_free_grasp(placed, others, gripper)
                and holds_for(name, goal, {**bodies, name: placed})
                and not any(collide(placed, other) for other in others)
            ):
                return placed
    return None
