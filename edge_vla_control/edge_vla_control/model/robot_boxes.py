"""Distances between the robot's bounding boxes and other boxes, computed without a planner."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray, Transform, invert, make_transform
from edge_vla_common.types.solid import Load, Shape, Solid
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.self_filter import bounding_boxes
from edge_vla_description.profile import RobotProfile

_EXACT_WITHIN_M = 0.15  # Pairs that are further apart only get a cheap bounding-sphere estimate.
_POSE_BATCH_SIZE = 500  # The batch size, which limits memory use.
_PARALLEL_TOLERANCE = 1e-6  # A shorter cross product means that two edges are parallel.
_DISTANT_POSE = make_transform(np.eye(3), (0, 0, 1000))


class RobotBoxes:
    """The robot as boxes: one per moving collision shape, one between the fingers, and the load."""

    def __init__(self, profile: RobotProfile) -> None:
        self.kinematics = Kinematics(profile)
        self._tool_frame = profile.tool_frame
        self._finger = profile.gripper.finger
        self._home_rad = np.array(profile.home_rad)
        self._hand_links = (*profile.gripper.touch_links, profile.tool_frame)
        self._cached_hand_poses = functools.lru_cache(maxsize=8)(self._hand_to_tool)
        fixed = self.kinematics.fixed_frames
        boxes = bounding_boxes(profile)
        self._links = [(link, box) for link, box in boxes if link not in fixed]
        self.fixed = [
            replace(box, solid_to_parent=fixed[link] @ box.solid_to_parent)
            for link, box in boxes
            if link in fixed
        ]
        """The boxes of the links that never move, in the base frame."""
        self.jaws_index = len(self._links)
        """The index of the box between the fingers. The load's boxes follow it."""

    def gaps_m(
        self, path_rad: FloatArray, opening_m: float, load: Load, others: Sequence[Solid]
    ) -> FloatArray:
        """Lower bounds on the distances to other solids' boxes, (states, robot boxes, others).

        Where two boxes overlap, the value is minus the depth of the overlap.
        """
        parts = []
        for first in range(0, len(path_rad), _POSE_BATCH_SIZE):
            states_rad = path_rad[first : first + _POSE_BATCH_SIZE]
            parts.append(box_gaps_m(*self.boxes(states_rad, opening_m, load), others))
        return np.concatenate(parts)

    def boxes(
        self, states_rad: FloatArray, opening_m: float, load: Load
    ) -> tuple[FloatArray, FloatArray]:
        """The poses (states, boxes, 4, 4) of the moving boxes, and their half sizes (boxes, 3)."""
        return self._boxes(self.kinematics.link_poses(states_rad, opening_m), opening_m, load)

    def hand_gaps_m(
        self, tool_to_base: Transform, opening_m: float, load: Load, others: Sequence[Solid]
    ) -> FloatArray:
        """Like `gaps_m` for one tool pose and only the gripper. The arm counts as far away."""
        hand = {
            link: tool_to_base[None] @ pose
            for link, pose in self._cached_hand_poses(opening_m).items()
        }
        arm = dict.fromkeys((link for link, _ in self._links), _DISTANT_POSE)
        return box_gaps_m(*self._boxes(arm | hand, opening_m, load), others)

    def _hand_to_tool(self, opening_m: float) -> dict[str, Transform]:
        poses = self.kinematics.link_poses(self._home_rad, opening_m)
        base_to_tool = invert(poses[self._tool_frame])
        return {link: base_to_tool @ poses[link] for link in self._hand_links}

    def _boxes(
        self, links: dict[str, Transform], opening_m: float, load: Load
    ) -> tuple[FloatArray, FloatArray]:
        finger = self._finger
        size_m = np.array([finger.width_m, max(opening_m, 0.0), finger.length_m])
        jaws = Solid(Shape.BOX, size_m, make_transform(np.eye(3), (0, 0, -finger.length_m / 2)))
        boxes = [*self._links, *((self._tool_frame, each) for each in (jaws, *load))]
        half_sizes_m = np.array([box.size_m / 2 for _, box in boxes])
        poses = np.broadcast_arrays(*(links[link] @ box.solid_to_parent for link, box in boxes))
        return np.stack(poses, axis=1), half_sizes_m


def box_gaps_m(poses: FloatArray, half_sizes_m: FloatArray, others: Sequence[Solid]) -> FloatArray:
    """Distances (n, b, k) from boxes at poses (n, b, 4, 4), with half sizes (b, 3), to k solids."""
    frames = np.array([other.solid_to_parent for other in others])
    other_half_sizes_m = np.array([other.size_m / 2 for other in others])
    offsets_m = poses[:, :, None, :3, 3] - frames[:, :3, 3]
    centers_m = (offsets_m[..., None, :] @ frames[:, :3, :3])[..., 0, :]
    gaps_m = np.linalg.norm(np.maximum(np.abs(centers_m) - other_half_sizes_m, 0.0), axis=-1)
    gaps_m -= np.linalg.norm(half_sizes_m, axis=1)[:, None]
    near = state, box, other = np.nonzero(gaps_m < _EXACT_WITHIN_M)
    if len(state):
        edges = poses[state, box, :3, :3].transpose(0, 2, 1) @ frames[other, :3, :3]
        widest_m = _widest_gaps_m(
            centers_m[near], edges, half_sizes_m[box], other_half_sizes_m[other]
        )
        gaps_m[near] = np.where(gaps_m[near] > 0, np.maximum(gaps_m[near], widest_m), widest_m)
    return np.asarray(gaps_m)


def _widest_gaps_m(
    centers_m: FloatArray,
    edges: FloatArray,
    half_sizes_m: FloatArray,
    other_half_sizes_m: FloatArray,
) -> FloatArray:
    """Gaps by the separating axis test, in the other box's frame. Rows of ``edges`` are axes."""
    cross_axes = np.cross(edges[:, :, None], np.eye(3)).reshape(-1, 9, 3)
    axes = np.concatenate([np.broadcast_to(np.eye(3), edges.shape), edges, cross_axes], axis=1)
    reach_m = np.abs(axes) @ other_half_sizes_m[..., None]
    reach_m += np.abs(axes @ edges.transpose(0, 2, 1)) @ half_sizes_m[..., None]
    gaps_m = (np.abs(axes @ centers_m[..., None]) - reach_m)[..., 0]
    lengths = np.linalg.norm(axes, axis=2)
    scaled_m = gaps_m / np.maximum(lengths, _PARALLEL_TOLERANCE)
    return np.asarray(np.where(lengths > _PARALLEL_TOLERANCE, scaled_m, -np.inf).max(axis=1))
