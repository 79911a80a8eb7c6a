"""Tells from the sensors whether a grasp has failed because its object was not where expected."""

import numpy as np
from shapely.geometry import MultiPoint

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Entity
from edge_vla_control.execution.gripper import SETTLING_M
from edge_vla_control.planning.plans import HeldObject

_WIDTH_TOLERANCE_FRACTION = 0.35  # A wide grip may be narrower than expected by this fraction.
_OUTLINE_ERROR_M = 0.004  # How much wider than it is the camera may show a thin thing.
_CONTACT_M = 0.012  # Fingertips this close to the object's near side have hit it.
_MAX_SHIFT_M = 0.06  # Points this close to the object, at its height, may be part of it.


def may_be_shifted(entity: Entity, points_m: FloatArray) -> bool:
    """Whether points that block the way to an entity may be that entity, a little displaced."""
    is_same_height = abs(points_m[:, 2].max() - entity.top_z_m) < _CONTACT_M
    return bool(
        is_same_height and entity.outline.buffer(_MAX_SHIFT_M).contains(MultiPoint(points_m))
    )


def narrowest_grip_m(held: HeldObject) -> float:
    """The opening below which the fingers have missed the object."""
    width_m = held.grasp.width_m
    settled_m = width_m - max(SETTLING_M, _WIDTH_TOLERANCE_FRACTION * width_m)
    if held.entity.is_hollow:  # A sloping wall seems several times as thick as it is.
        return settled_m
    return max(settled_m, (width_m - _OUTLINE_ERROR_M) / 2)


def has_landed_on(target: HeldObject, tip_m: FloatArray) -> bool:
    """Whether the fingertips stopped where they would hit the object if it had shifted.

    On a rounded object, that is anywhere between its near side and the grasp.
    """
    approach = target.grasp.approach
    to_go_m = target.grasp.tip_m - tip_m
    along_m = np.clip(to_go_m @ approach, 0.0, target.depth_m)
    return bool(np.abs(to_go_m - along_m * approach).max() < _CONTACT_M)
