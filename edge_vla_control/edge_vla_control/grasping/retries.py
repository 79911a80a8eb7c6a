"""Lowers the scores of grasps like those that have failed, whichever generator proposed them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from edge_vla_common.geometry.transforms import Transform, transform_from_rpy
from edge_vla_common.scene_analysis.shapes import bounding_sides_m
from edge_vla_common.types.grasp import Grasp
from edge_vla_common.types.scene import Entity
from edge_vla_control.model import shapes

_PENALTY = 4.0  # More than a usable alternative costs. Nothing is ruled out, so a retry is made.
_SAME_TIP_M = 0.012
_SAME_AXIS_COSINE = np.cos(np.radians(25))
_ELONGATED_ASPECT = 1.15


def are_alike(first: Transform, second: Transform) -> bool:
    """Whether two tool poses put the fingers in about the same places, perhaps swapped."""
    cosines = (first[:3, :3] * second[:3, :3]).sum(axis=0)
    is_near = np.linalg.norm(first[:3, 3] - second[:3, 3]) < _SAME_TIP_M
    return bool(is_near and min(abs(cosines[1]), cosines[2]) > _SAME_AXIS_COSINE)


def avoiding(
    grasps: list[Grasp], entity: Entity, failures: Iterable[tuple[Entity, Grasp]]
) -> list[Grasp]:
    """The grasps, with a penalty for each failure that they would repeat.

    A failure is the entity as it was then, and the grasp. That grasp moves with the entity.
    """
    failed = [
        _motion(before, entity) @ grasp.tool_to_base
        for before, grasp in failures
        if before.id == entity.id
    ]
    repeats = [sum(are_alike(each.tool_to_base, pose) for pose in failed) for each in grasps]
    return [
        replace(grasp, score=grasp.score - _PENALTY * count)
        for grasp, count in zip(grasps, repeats, strict=True)
    ]


def _motion(before: Entity, after: Entity) -> Transform:
    """The shift, and the smallest turn about the vertical, that take one box to another."""
    turn_rad = 0.0
    if not shapes.is_round(after):
        sizes_m = [bounding_sides_m(each) for each in (before, after)]
        is_elongated = sizes_m[1].max() > _ELONGATED_ASPECT * sizes_m[1].min()
        period_rad = np.pi if is_elongated else np.pi / 2
        quarter_turns = int(sizes_m[1].argmax() - sizes_m[0].argmax())
        turn_rad = after.yaw_rad - before.yaw_rad + quarter_turns * np.pi / 2
        turn_rad = (turn_rad + period_rad / 2) % period_rad - period_rad / 2
    motion = transform_from_rpy((0, 0, 0), (0, 0, turn_rad))
    motion[:3, 3] = after.center_m - motion[:3, :3] @ before.center_m
    return motion
