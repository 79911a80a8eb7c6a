"""Decide from the true poses whether a drawn household scene is a possible instance of its task.

Nothing here knows what the stack can do. A scene is kept only if it has the task's layout, at
least half of each named thing is visible, and grasps alone can solve it. That also rejects scenes
that a robot could solve by pushing the object free, or by uncovering a mostly hidden thing.
"""

import itertools
from collections.abc import Iterator, Mapping
from enum import Enum

import numpy as np
import shapely
from shapely import affinity

from edge_vla_common.geometry.transforms import transform_from_rpy, transform_points
from edge_vla_description.gripper import Gripper
from edge_vla_sim.household.catalog import HouseholdTask, Start
from edge_vla_sim.household.grasps import has_grasp
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.cell import WORK_AREA_M, camera_at
from edge_vla_sim.worlds.relations import NEAR_M, holds, is_on_or_in
from edge_vla_sim.worlds.tasks import GoalRelation
from edge_vla_sim.worlds.visibility import visible_fractions

_MIN_VISIBLE_FRACTION = 0.5
_REACH_TOLERANCE_M = 0.02
_CONTACT_M = 0.003  # Surfaces this close touch. Their samples are about half as far apart.
_STANDING_M = 0.001  # A body stands on its points that are this close to the table.
_RELEASE_HEIGHT_M = 0.025  # Just under the fall that the judge counts as a drop.

Bodies = Mapping[str, Body]


class Rejection(str, Enum):
    """Why a draw is not used."""

    TABLE_FULL = "table_full"
    NOT_AT_REST = "not_at_rest"
    OTHER_LAYOUT = "other_layout"
    ALREADY_DONE = "already_done"
    OUT_OF_REACH = "out_of_reach"
    HIDDEN = "hidden"
    NO_GRASP = "no_grasp"
    NO_FIT = "no_fit"


def why_rejected(task: HouseholdTask, bodies: Bodies, gripper: Gripper) -> Rejection | None:
    """The first reason not to use a scene whose bodies are at rest, or None."""
    area = shapely.box(*WORK_AREA_M).buffer(_REACH_TOLERANCE_M)
    load = resting_on(task.object, bodies)
    needed = (*task.goal.names, *load)
    has_fallen = any(body.top_z_m < 0 for body in bodies.values())
    if has_fallen or not all(area.covers(bodies[name].footprint) for name in needed):
        return Rejection.OUT_OF_REACH
    if not _is_laid_out_as(task, bodies, load):
        return Rejection.OTHER_LAYOUT
    if task.target and holds(task.goal, bodies):
        return Rejection.ALREADY_DONE
    visible = visible_fractions(bodies, camera_at(task.view.optical_to_base))
    if any(visible[name] < _MIN_VISIBLE_FRACTION for name in task.goal.names):
        return Rejection.HIDDEN
    remaining = dict(bodies)
    for name in (*load, task.object):
        body = remaining.pop(name)
        if not has_grasp(body, list(remaining.values()), gripper):
            return Rejection.NO_GRASP
    if task.target and not _fits(task, bodies[task.object], remaining, gripper):
        return Rejection.NO_FIT
    return None


def resting_on(name: str, bodies: Bodies) -> list[str]:
    """The things that lie or lean on a body, directly or through others, highest first."""
    unsteady = [key for key, body in bodies.items() if key != name and not _stands_alone(body)]
    supports = [name]
    for lower in supports:  # The list grows as things are found.
        supports += [k for k in unsteady if k not in supports and _bears(bodies[lower], bodies[k])]
    return sorted(supports[1:], key=lambda key: -bodies[key].center_m[2])


def _stands_alone(body: Body) -> bool:
    """Whether a body's centre of mass is over the points at which it touches the table."""
    feet = shapely.multipoints(body.hull_m[body.hull_m[:, 2] < _STANDING_M, :2]).convex_hull
    center_m = transform_points(
        body.to_base, body.mesh.center_of_mass_m if body.mesh else (0, 0, 0)
    )
    return bool(feet.buffer(_STANDING_M).covers(shapely.Point(center_m[:2])))


def _bears(lower: Body, upper: Body) -> bool:
    is_near = lower.footprint.distance(upper.footprint) < _CONTACT_M
    return bool(is_near and lower.samples.supports(upper.samples, _CONTACT_M))


def _is_laid_out_as(task: HouseholdTask, bodies: Bodies, load: list[str]) -> bool:
    """Whether the dropped things have stayed in their pile or their container."""
    body = bodies[task.object]
    if container := task.start.container:
        return is_on_or_in(body, bodies[container], bodies)
    if task.start is Start.ON_PILE:
        return not _stands_alone(body)
    return bool(load) or task.start is not Start.UNDER_PILE


def _fits(task: HouseholdTask, body: Body, others: Bodies, gripper: Gripper) -> bool:
    """Whether the goal holds in some place at which the gripper can release the body."""
    assert task.target is not None
    target, obstacles = others[task.target], list(others.values())
    is_near = task.relation is GoalRelation.NEAR
    places = _beside(body, target, obstacles) if is_near else _on_top(body, target)
    return any(
        holds(task.goal, {**others, task.object: placed})
        and has_grasp(_raised(placed, _RELEASE_HEIGHT_M), obstacles, gripper)
        for placed in places
    )


def _turned(body: Body, yaw_deg: float, at_m: tuple[float, ...]) -> Body:
    """A body in the stable pose that it was drawn in, standing on the table."""
    center_m = (*at_m, body.size_m[2] / 2)
    return Body(body.thing, transform_from_rpy(center_m, (0, 0, np.radians(yaw_deg))))


def _raised(body: Body, height_m: float) -> Body:
    return Body(body.thing, transform_from_rpy((0, 0, height_m), (0, 0, 0)) @ body.to_base)


def _on_top(body: Body, target: Body) -> Iterator[Body]:
    """A body lowered on to the middle of a target, in several directions."""
    for yaw_deg in range(0, 180, 15):
        placed = _turned(body, target.thing.yaw_deg + yaw_deg, target.surface.centroid.coords[0])
        yield _raised(placed, -min(placed.samples.clearance_above_m(target.samples), 0.0))


def _beside(body: Body, target: Body, obstacles: list[Body]) -> Iterator[Body]:
    """A body at each free place of a ring around a target."""
    taken = shapely.union_all([each.footprint for each in obstacles])
    room = shapely.box(*WORK_AREA_M).difference(taken)
    outline = _turned(body, 0, (0.0, 0.0)).footprint
    for distance_m, yaw_deg in itertools.product(np.arange(0.02, 0.14, 0.02), range(0, 180, 30)):
        turned = affinity.rotate(outline, yaw_deg, (0, 0))
        ring = target.footprint.buffer(distance_m).exterior
        for point in ring.interpolate(np.linspace(0, 1, 24, endpoint=False), normalized=True):
            moved = affinity.translate(turned, point.x, point.y)
            if room.covers(moved) and moved.distance(target.footprint) < NEAR_M:
                yield _turned(body, yaw_deg, (point.x, point.y))
