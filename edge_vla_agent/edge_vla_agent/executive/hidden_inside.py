"""Decides whether an object that the camera cannot see is certainly in its container."""

import numpy as np
from shapely.affinity import translate
from shapely.geometry import Point
from shapely.geometry.base import BaseGeometry

from edge_vla_agent.executive.disturbance import SAME_SIZE_M, has_left, shift_m
from edge_vla_agent.parameters import Tolerances
from edge_vla_common.scene_analysis.shapes import bounding_sides_m, opening_of
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Entity, Scene

_BELOW_RIM_M = 0.004  # How far below the rim a centre must be, given the error of both heights.
_MAX_ROLL_M = 0.04  # How far from its last known place an object is believed to have rolled.


def doubt(
    step: Step, last_known: Entity | None, before: Scene, after: Scene, tolerances: Tolerances
) -> str | None:
    """None if the unseen object of an ``IN`` step must be inside, or else a clause on why not.

    ``last_known`` is the object where the fingers let go of it, or where it was seen afterwards.
    With its centre in the opening and below the rim, it lacks the energy to get out.
    """
    earlier = before.find(step.object_id)
    old_target, target = before.find(step.target_id), after.find(step.target_id)
    if not (old_target and target and target.is_hollow and target.visible_fraction):
        return "I cannot make out the container either"
    if not (earlier and last_known):
        return "I do not know where it was when I let go"
    center = Point(last_known.center_m[:2])
    rim_z_m = min(old_target.top_z_m, target.top_z_m)
    is_over_opening = opening_of(target).buffer(-earlier.size_m.min() / 2).covers(center)
    if not (is_over_opening and last_known.center_m[2] < rim_z_m - _BELOW_RIM_M):
        return "it was not below the rim when I let go, so it may have bounced out"
    if max(shift_m(old_target, target), abs(target.top_z_m - old_target.top_z_m)) >= SAME_SIZE_M:
        return "the container has moved or changed in height"
    if not _hiding_places(earlier, target, after).intersects(center.buffer(_MAX_ROLL_M)):
        return "the wall could not hide it where I let go"
    if _has_stray(step, earlier, before, after, tolerances):
        return "something else has appeared or moved"
    return None


def _hiding_places(thing: Entity, container: Entity, scene: Scene) -> BaseGeometry:
    """The centres at which the container's near wall hides all of a thing that lies flat."""
    thickness_m, width_m, length_m = np.sort(thing.size_m)
    opening = opening_of(container)
    ray_m = container.center_m - scene.view_of(container).camera.optical_to_base[:3, 3]
    drop_m = container.height_m - thickness_m
    longest_m = np.hypot(bounding_sides_m(container).max(), container.height_m)
    if drop_m <= 0 or ray_m[2] >= 0 or length_m > longest_m:
        return Point()
    in_view = translate(opening, *(ray_m[:2] * drop_m / -ray_m[2]))
    return (opening - in_view).buffer(-width_m / 2)


def _has_stray(
    step: Step, thing: Entity, before: Scene, after: Scene, tolerances: Tolerances
) -> bool:
    """Whether any other entity may be the thing, or have been hit by it or merged with it."""
    for old in before.entities:
        if old.id not in (thing.id, step.target_id) and old.visible_fraction:
            new = after.find(old.id)
            has_grown = new is not None and new.top_z_m - old.top_z_m >= SAME_SIZE_M
            if has_grown or has_left(old, after, tolerances):
                return True
    covered_below_m = thing.bottom_z_m + min(SAME_SIZE_M, thing.height_m / 2)
    for new in after.entities:
        was_covered = new.top_z_m < covered_below_m and new.outline.intersects(thing.outline)
        is_too_flat = new.is_flat and thing.size_m.min() > SAME_SIZE_M
        known = before.find(new.id)
        # An id that was out of view may have been given to the thing.
        is_known = known is not None and not has_left(known, after, tolerances)
        if not (new.id == thing.id or is_known or was_covered or is_too_flat):
            return True
    return False
