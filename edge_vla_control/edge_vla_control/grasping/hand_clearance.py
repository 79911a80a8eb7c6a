"""Tests many poses of the open gripper against the solids around an entity at once."""

from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray, make_transform, yaw_rotation
from edge_vla_common.types.grasp import GraspRequest
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.grasping.clearance import TIP_MARGIN_M
from edge_vla_control.model import shapes

_MARGINS_M = (0.002, 0.006)  # The range of the gap that is kept beside a finger.
_PALM_MARGIN_M = 0.004
_APPROACH_M = 0.06  # The gripper's way in must be free for this distance.
_NEARBY_M = 0.25  # Entities further away are left to the motion planner.
_FLOOR_REACH_M, _FLOOR_TILE_M = 0.03, 0.006  # The part of a container's floor that is tested.
_CYLINDER_BOXES = 6  # A cylinder is tested as a 12-sided prism: the union of this many boxes.


class HandClearance:
    """The neighbours, the container and the fixed obstacles around the entity of a request."""

    def __init__(self, request: GraspRequest) -> None:
        self._gripper, entity = request.gripper, request.entity
        solids = list(request.obstacles)
        for other in request.scene.entities:
            if other.id != entity.id and other.outline.distance(entity.outline) < _NEARBY_M:
                solids += shapes.solids_of(other)
        container = request.scene.find(entity.support_id)
        if container and container.is_hollow:  # A bowl's floor rises around what lies in it.
            points_m = container.points_m
            is_near = shapely.contains_xy(entity.outline.buffer(_FLOOR_REACH_M), *points_m[:, :2].T)
            size_m = np.full(3, _FLOOR_TILE_M)
            solids += [
                Solid(Shape.BOX, size_m, make_transform(np.eye(3), point_m - (0, 0, size_m[2] / 2)))
                for point_m in points_m[is_near]
            ]
        boxes = [box for solid in solids for box in _as_boxes(solid)]
        poses = np.reshape([box.solid_to_parent for box in boxes], (-1, 4, 4))
        self._axes, self._centers_m = poses[:, :3, :3], poses[:, :3, 3]
        self._halves_m = np.reshape([box.size_m / 2 for box in boxes], (-1, 3))

    def are_free(
        self,
        rotations: FloatArray,
        tips_m: FloatArray,
        widths_m: FloatArray,
        openings_m: FloatArray,
    ) -> NDArray[np.bool_]:
        """For each grasp, whether the gripper can move in and close without touching a solid.

        A finger keeps half of its gap to the entity as a margin on its other sides, so a wide
        opening also stands for a wide clearance.
        """
        finger, palm_m = self._gripper.finger, np.array(self._gripper.palm_size_m)
        gaps_m, zeros = (openings_m - widths_m) / 2, np.zeros(len(tips_m))
        margins_m = np.clip(gaps_m / 2, *_MARGINS_M)
        across_m, length_m = gaps_m + finger.thickness_m + margins_m, finger.length_m + _APPROACH_M
        finger_m = np.c_[finger.width_m + 2 * margins_m, across_m, zeros + length_m]
        middle_m = np.c_[zeros, (widths_m + across_m) / 2, zeros + TIP_MARGIN_M - length_m / 2]
        palm_m += (2 * _PALM_MARGIN_M, 2 * _PALM_MARGIN_M, _APPROACH_M)
        palm_z_m = _PALM_MARGIN_M - finger.length_m - palm_m[2] / 2
        is_free = np.ones(len(tips_m), dtype=bool)
        for offsets_m, sizes_m in (
            (middle_m, finger_m),
            (middle_m * (1, -1, 1), finger_m),
            (np.c_[zeros, zeros, zeros + palm_z_m], palm_m + zeros[:, None]),
        ):
            centers_m = tips_m + np.einsum("nij,nj->ni", rotations, offsets_m)
            is_free[is_free] = ~self._collide(
                rotations[is_free], centers_m[is_free], sizes_m[is_free] / 2
            )
        return is_free

    def _collide(
        self, axes: FloatArray, centers_m: FloatArray, halves_m: FloatArray
    ) -> NDArray[np.bool_]:
        """Whether each box overlaps any solid, by the separating axis theorem."""
        extents_m = np.einsum("nij,nj->ni", np.abs(axes), halves_m)
        solid_extents_m = np.einsum("nij,nj->ni", np.abs(self._axes), self._halves_m)
        offsets_m = self._centers_m - centers_m[:, None]
        box, solid = np.nonzero((np.abs(offsets_m) < extents_m[:, None] + solid_extents_m).all(2))
        own, other = axes[box].swapaxes(1, 2), self._axes[solid].swapaxes(1, 2)
        edges = np.cross(own[:, :, None], other[:, None]).reshape(-1, 9, 3)
        directions = np.concatenate([own, other, edges], axis=1)
        reach_m = np.abs(directions @ axes[box]) @ halves_m[box, :, None]
        reach_m += np.abs(directions @ self._axes[solid]) @ self._halves_m[solid, :, None]
        is_apart = (np.abs(directions @ offsets_m[box, solid, :, None]) > reach_m + 1e-9).any(
            (1, 2)
        )
        return np.bincount(box[~is_apart], minlength=len(axes)) > 0


def _as_boxes(solid: Solid) -> list[Solid]:
    if solid.shape is Shape.BOX:
        return [solid]
    step_rad = np.pi / _CYLINDER_BOXES
    size_m = solid.size_m[[0, 0, 2]] * (1, np.tan(step_rad / 2), 1)
    turns = (make_transform(yaw_rotation(i * step_rad), (0, 0, 0)) for i in range(_CYLINDER_BOXES))
    return [replace(solid, size_m=size_m, solid_to_parent=solid.solid_to_parent @ t) for t in turns]
