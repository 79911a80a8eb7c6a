"""Search the true geometry for a grasp, from any side, to tell whether a thing can be picked up.

The search is generous: it asks only for opposite contacts and 2 mm of room, so that no trial is
left out because it is hard.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_description.gripper import Gripper
from edge_vla_sim.worlds.body import Body

_CONTACTS = 150  # How many points of the surface are tried as a first contact.
_STRIDE = 5  # Every fifth surface sample is used, so that they are about 3 mm apart.
_LINE_TOLERANCE_M = 0.004
_FRICTION_CONE_COSINE = math.cos(math.radians(25))
_CLEARANCE_M = 0.002
_TIP_OVERLAPS_M = (0.004, 0.015)  # How far the fingertips reach past the contacts.
_APPROACHES_DEG = (0, 20, -20, 45, -45, 70, -70, 90, -90)  # From the steepest possible.
_APPROACH_M = 0.05  # The gripper must be free for this far behind the grasp.


def has_grasp(body: Body, obstacles: Sequence[Body], gripper: Gripper) -> bool:
    """Whether the open gripper can close on a body without touching the table or an obstacle."""
    samples = body.samples
    own_m, normals = samples.points_m[::_STRIDE], samples.normals[::_STRIDE]
    reach_m = gripper.finger.length_m + max(gripper.palm_size_m) + _APPROACH_M
    near = [each for each in obstacles if each.footprint.distance(body.footprint) < reach_m]
    solid_m = np.vstack([own_m, *(each.samples.points_m[::_STRIDE] for each in near)])
    for center_m, closing, width_m in _antipodal_pairs(own_m, normals, gripper.max_opening_m):
        steepest = closing * closing[2] - (0, 0, 1)
        steepest /= max(float(np.linalg.norm(steepest)), 1e-9)
        level = np.cross(closing, steepest)
        # The palm's width bounds what any approach can touch, so the rest is left out once.
        offsets_m = solid_m - center_m
        is_near = np.abs(offsets_m @ closing) < _half_span_m(gripper)
        offsets_m, is_other = offsets_m[is_near], np.flatnonzero(is_near) >= len(own_m)
        for angle in np.radians(_APPROACHES_DEG):
            approach = math.cos(angle) * steepest + math.sin(angle) * level
            axes = np.column_stack([np.cross(closing, approach), closing, approach])
            if _is_free(offsets_m @ axes, is_other, axes[2], center_m[2], width_m, gripper):
                return True
    return False


def _antipodal_pairs(
    points_m: FloatArray, normals: FloatArray, max_opening_m: float
) -> Iterator[tuple[FloatArray, FloatArray, float]]:
    """Yield the midpoint, direction and distance of contacts that friction can hold."""
    # The samples are in random order. Level pairs come first, since most of them are free.
    chosen = np.arange(min(3 * _CONTACTS, len(points_m)))
    for index in chosen[np.argsort(np.abs(normals[chosen, 2]))][:_CONTACTS]:
        inwards = -normals[index]
        offsets_m = points_m[normals @ inwards > _FRICTION_CONE_COSINE] - points_m[index]
        along_m = offsets_m @ inwards
        off_line_m = np.linalg.norm(offsets_m - along_m[:, None] * inwards, axis=1)
        fits = (along_m > 0) & (along_m < max_opening_m - 2 * _CLEARANCE_M)
        if (widths_m := along_m[fits & (off_line_m < _LINE_TOLERANCE_M)]).size:
            width_m = float(widths_m.max())
            yield points_m[index] + inwards * width_m / 2, inwards, width_m


def _half_span_m(gripper: Gripper) -> float:
    fingers_m = gripper.max_opening_m / 2 + gripper.finger.thickness_m
    return max(fingers_m, gripper.palm_size_m[1] / 2) + _CLEARANCE_M


def _is_free(
    points_m: FloatArray,
    is_other: NDArray[np.bool_],
    up: FloatArray,
    height_m: float,
    width_m: float,
    gripper: Gripper,
) -> bool:
    """Whether the gripper fits at some depth and opening, along with its way in.

    ``points_m`` and ``up`` are along the tool's axes. The points are relative to the midpoint of
    the contacts, which is ``height_m`` above the table. Those of other bodies must not even lie
    between the fingers.
    """
    finger, (palm_x_m, palm_y_m, palm_z_m) = gripper.finger, gripper.palm_size_m
    is_near = np.abs(points_m[:, 0]) < max(palm_x_m, finger.width_m) / 2 + _CLEARANCE_M
    points_m, is_other = points_m[is_near], is_other[is_near]
    x_m, y_m, z_m = np.abs(points_m[:, 0]), np.abs(points_m[:, 1]), points_m[:, 2]
    for tip_m in _TIP_OVERLAPS_M:
        palm_m = tip_m - finger.length_m
        is_behind_palm = (z_m < palm_m + _CLEARANCE_M) & (z_m > palm_m - palm_z_m - _APPROACH_M)
        lowest_palm_m = height_m + up @ (0, 0, palm_m) - np.abs(up[:2]) @ (palm_x_m, palm_y_m) / 2
        if lowest_palm_m < _CLEARANCE_M or is_behind_palm.any():
            continue
        is_beside_fingers = (x_m < finger.width_m / 2 + _CLEARANCE_M) & (z_m > palm_m)
        is_beside_fingers &= z_m < tip_m + _CLEARANCE_M
        across_m, is_across_other = y_m[is_beside_fingers], is_other[is_beside_fingers]
        for margin_m in np.array([1.5, 3, 6]) * _CLEARANCE_M:
            inner_m = min(width_m / 2 + margin_m, gripper.max_opening_m / 2)
            outer_m = inner_m + finger.thickness_m
            lowest_m = height_m + up[2] * tip_m - np.abs(up[:2]) @ (finger.width_m / 2, outer_m)
            is_in_way = is_across_other | (across_m > inner_m - _CLEARANCE_M / 2)
            hits = is_in_way & (across_m < outer_m + _CLEARANCE_M)
            if lowest_m > _CLEARANCE_M / 2 and not hits.any():
                return True
    return False
