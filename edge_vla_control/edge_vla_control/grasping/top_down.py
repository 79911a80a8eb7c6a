"""The built-in grasp generator: two-finger grasps from straight above."""

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_from_rpy
from edge_vla_common.scene_analysis.shapes import has_flat_top
from edge_vla_common.types.grasp import Grasp, GraspRequest
from edge_vla_control.grasping.clearance import FINGER_GAPS_M, Clutter
from edge_vla_control.grasping.pinches import find_pinches
from edge_vla_control.grasping.proposals import no_finger_room, not_graspable
from edge_vla_control.model import shapes

_DOWN = np.array([0.0, 0.0, -1.0])
_MIN_FINGER_GAP_M = 0.0025  # Between each fully open finger and the object.
_PALM_MARGIN_M = 0.012  # Between the palm and the object's top.
_PAST_THE_MIDDLE_M = 0.008  # A ball is only held if the fingertips pass its equator.
_MIN_DEPTH_M = 0.003  # The fingertips must reach at least this far below the object's top.
_SHALLOW_DEPTH_M = 0.018  # The depth of the fallback grasp, which clears low neighbours.
_MIN_WIDTH_M = 0.005  # A thinner object cannot be told from an empty gripper.


def pointing_down(tip_m: FloatArray, yaw_rad: float) -> Transform:
    """The pose of a tool that points straight down, with its fingers closing along a heading."""
    return transform_from_rpy(tip_m, (np.pi, 0.0, yaw_rad + np.pi / 2))


class TopDownGraspGenerator:
    """A `GraspGenerator` that prefers deep, central and narrow grasps with room for the fingers."""

    def generate(self, request: GraspRequest) -> list[Grasp]:
        entity, gripper = request.entity, request.gripper
        depths_m = _depths_m(request)
        if entity.is_flat or not depths_m:
            raise not_graspable(f"The fingers cannot grip {request.name}: it is too flat.")
        clutter = Clutter((e for e in request.scene.entities if e.id != entity.id), gripper)
        widest_m = gripper.max_opening_m - 2 * _MIN_FINGER_GAP_M
        grasps, widths_m = [], []
        for rank, depth_m in enumerate(depths_m[-1:] if request.near_top else depths_m):
            tip_z_m = entity.top_z_m - depth_m
            for pinch in find_pinches(entity, tip_z_m, gripper.finger.width_m):
                widths_m.append(width_m := pinch.width_m)
                if not _MIN_WIDTH_M <= width_m <= widest_m:
                    continue
                tip_m = np.array([*pinch.center_m, tip_z_m])
                poses = [pointing_down(tip_m, pinch.yaw_rad + turn) for turn in (0.0, np.pi)]
                if opening_m := clutter.widest_opening_m(poses[0], width_m):
                    tightness = 1 - (opening_m - width_m) / 2 / FINGER_GAPS_M[0]
                    score = -(tightness + 0.6 * rank + 30 * pinch.offset_m + 2 * width_m)
                    sizes = {"width_m": width_m, "opening_m": opening_m, "score": score}
                    grasps += [Grasp(tool_to_base=pose, approach=_DOWN, **sizes) for pose in poses]
        if grasps:
            return sorted(grasps, key=lambda grasp: -grasp.score)
        if min(widths_m, default=0.0) > widest_m:
            raise not_graspable(
                f"The fingers cannot grip {request.name}: it is {min(widths_m) * 1000:.0f} mm "
                f"wide, and they take at most {widest_m * 1000:.0f} mm."
            )
        if max(widths_m, default=0.0) < _MIN_WIDTH_M:
            raise not_graspable(f"The fingers cannot grip {request.name}: it is too thin.")
        raise no_finger_room(request.name)


def _depths_m(request: GraspRequest) -> list[float]:
    """How far below the top to grasp: past the middle, and on a flat top also shallowly."""
    scene, entity = request.scene, request.entity
    floor_z_m = max(entity.bottom_z_m, scene.surface_of(entity).z_m)
    support = scene.find(entity.support_id)
    if support and support.is_hollow:
        floor_z_m = max(floor_z_m, shapes.floor_z_m(support, entity.outline.buffer(0.02)))
    height_m = entity.top_z_m - floor_z_m
    deep_m = min(
        height_m / 2 + _PAST_THE_MIDDLE_M,
        height_m - request.fingertip_clearance_m,
        request.gripper.finger.length_m - _PALM_MARGIN_M,
    )
    if deep_m < _MIN_DEPTH_M:
        return []
    if deep_m > _SHALLOW_DEPTH_M + 0.005 and has_flat_top(entity):
        return [deep_m, _SHALLOW_DEPTH_M]
    return [deep_m]
