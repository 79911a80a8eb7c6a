"""Straight-line tool motion. Every line that a planner returns is verified here."""

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.planning.planner import CollisionWorld, Planner

UP = np.array([0.0, 0.0, 1.0])
LINE_STEP_M = 0.01  # The spacing of the states along a line.

_STRAY_M = 0.0015  # How far the tool may deviate from the line.
_TILT = 0.02  # How much an element of its rotation matrix may change.
_JUMP_RAD = 0.2  # A larger joint step means that inverse kinematics changed branch.
_PIECE_M = 0.08  # A line is planned in pieces of this length, which is halved on failure.
_SHORTEST_PIECE_M = 0.02


def is_straight(path_rad: FloatArray, goal: Transform, kinematics: Kinematics) -> bool:
    """Whether a path moves the tool all the way to a pose, on a line, without turn or jump."""
    if len(path_rad) < 2 or not np.abs(np.diff(path_rad, axis=0)).max() <= _JUMP_RAD:
        return False
    poses = kinematics.tool_pose(np.vstack([path_rad, (path_rad[1:] + path_rad[:-1]) / 2]))
    offsets_m, line_m = poses[:, :3, 3] - poses[0, :3, 3], goal[:3, 3] - poses[0, :3, 3]
    shares = np.clip(offsets_m @ line_m / (line_m @ line_m), 0, 1)
    shares[len(path_rad) - 1] = 1
    return bool(
        np.linalg.norm(offsets_m - np.outer(shares, line_m), axis=1).max() < _STRAY_M
        and np.abs(poses[:, :3, :3] - goal[:3, :3]).max() < _TILT
    )


def line_from(
    planner: Planner,
    kinematics: Kinematics,
    start_rad: FloatArray,
    direction: FloatArray,
    length_m: float,
) -> FloatArray:
    """Joint states every `LINE_STEP_M` along a line, as far as the arm can follow it.

    It ignores obstacles, and leaves the planner's world empty.
    """
    planner.set_world(CollisionWorld(obstacles=(), opening_m=0.0))
    origin = kinematics.tool_pose(start_rad)
    path, done_m, piece_m = start_rad[None], 0.0, _PIECE_M
    while done_m < length_m - 1e-6 and piece_m >= _SHORTEST_PIECE_M:
        goal = origin.copy()
        goal[:3, 3] += direction * (done_m + piece_m)
        piece = planner.straight_path(path[-1], goal)
        if piece is not None and is_straight(np.vstack([path[-1], piece[1:]]), goal, kinematics):
            path, done_m = np.vstack([path, piece[1:]]), done_m + piece_m
        else:
            piece_m /= 2
    # Resample, since planners space their points unevenly and a spline needs them even.
    reached_m = np.maximum.accumulate(
        (kinematics.tool_pose(path)[:, :3, 3] - origin[:3, 3]) @ direction
    )
    wanted_m = np.arange(round(min(done_m, length_m) / LINE_STEP_M) + 1) * LINE_STEP_M
    even = np.column_stack([np.interp(wanted_m, reached_m, joint) for joint in path.T])
    even[0] = start_rad
    return even
