"""An example grasp generator that approaches at 45 degrees.

It closes across a side of the entity's box, so it suits upright objects.
"""

import itertools

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import make_transform, yaw_rotation
from edge_vla_common.types.grasp import Grasp, GraspRequest

_GAP_M = 0.008  # The clearance between the object and the open gripper.
_DEPTH_M = 0.025  # The tool point's maximum depth below the object's top.
_UP = np.array([0.0, 0.0, 1.0])


class ExampleGraspGenerator:
    """Tries each of the box's four horizontal directions, leaning to either side."""

    def generate(self, request: GraspRequest) -> list[Grasp]:
        options = itertools.product(range(4), (-1, 1))
        grasps = [grasp for turn, lean in options if (grasp := _grasp(request, turn, lean))]
        if not grasps:
            raise EdgeVlaError(ErrorCode.NOT_GRASPABLE, f"No tilted grasp fits {request.name}.")
        return sorted(grasps, key=lambda grasp: -grasp.score)


def _grasp(request: GraspRequest, quarter_turns: int, lean: int) -> Grasp | None:
    entity, finger = request.entity, request.gripper.finger
    across, closing, _ = yaw_rotation(entity.yaw_rad + quarter_turns * np.pi / 2).T
    approach = (lean * across - _UP) / np.sqrt(2)

    # Measure the width on the points that will be between the fingers.
    offsets_m = entity.points_m - entity.center_m
    between_m = offsets_m[np.abs(offsets_m @ across) < finger.width_m] @ closing
    if not len(between_m):
        return None
    width_m = float(np.ptp(between_m))
    tip_m = entity.center_m + closing * (between_m.min() + width_m / 2)
    tip_m[2] = entity.top_z_m - min(_DEPTH_M, entity.height_m / 2)

    rotation = np.column_stack([np.cross(closing, approach), closing, approach])
    x_m, _, z_m = ((entity.points_m - tip_m) @ rotation).T  # The points in the tool frame.
    before_palm = np.abs(x_m) < request.gripper.palm_size_m[0] / 2 + _GAP_M
    if (
        width_m + 2 * _GAP_M > request.gripper.max_opening_m
        or tip_m[2] - finger.width_m / 2 < entity.bottom_z_m + request.fingertip_clearance_m
        or (z_m[before_palm] < _GAP_M - finger.length_m).any()  # The palm would hit the object.
    ):
        return None
    return Grasp(
        tool_to_base=make_transform(rotation, tip_m),
        approach=approach,
        width_m=width_m,
        opening_m=width_m + 2 * _GAP_M,
        score=-width_m,
    )
