"""Asks a grasp generator for grasps, and validates its answer before anything is planned."""

from dataclasses import replace

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.grasp_generator import MAX_GRASPS, GraspGenerator
from edge_vla_common.scene_analysis.flush_cubes import part_of_row, row_length
from edge_vla_common.types.grasp import Grasp, GraspRequest


def propose_grasps(generator: GraspGenerator, request: GraspRequest) -> list[Grasp]:
    """The generator's best grasps, or ``NOT_GRASPABLE`` with the reason."""
    entity, name = request.entity, request.name
    if any(each.support_id == entity.id for each in request.scene.entities):
        raise not_graspable(f"Something rests on or in {name}. Move that first.")
    grasps = list(generator.generate(request))[:MAX_GRASPS]
    if not grasps:
        raise not_graspable(f"No grasp was found for {name}.")
    if not all(_is_valid(grasp, request.gripper.max_opening_m) for grasp in grasps):
        raise EdgeVlaError(
            ErrorCode.INTERNAL_ERROR,
            f"{type(generator).__name__} returned an invalid grasp. Each needs a rigid pose, a "
            "unit approach vector, a finite score, and 0 <= width <= opening <= maximum opening.",
        )
    return grasps


def propose_end_grasps(generator: GraspGenerator, request: GraspRequest) -> list[Grasp]:
    """Like `propose_grasps`, for the cube at either end of a row of touching cubes."""
    row, scene, count = request.entity, request.scene, row_length(request.entity)
    others = [each for each in scene.entities if each.id != row.id]
    unused_id = max(each.id for each in scene.entities) + 1
    grasps, errors = [], []
    for end, rest in (((0, 1), (1, count)), ((count - 1, count), (0, count - 1))):
        cube, obstacle = part_of_row(row, *end), replace(part_of_row(row, *rest), id=unused_id)
        split_scene = replace(scene, entities=(*others, cube, obstacle))
        try:
            grasps += propose_grasps(generator, replace(request, scene=split_scene, entity=cube))
        except EdgeVlaError as error:
            errors.append(error)
    if not grasps:
        raise errors[0]
    return sorted(grasps, key=lambda grasp: -grasp.score)


def not_graspable(message: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.NOT_GRASPABLE, message)


def no_finger_room(name: str) -> EdgeVlaError:
    return not_graspable(f"There is no room for the hand around {name}. Move its neighbours away.")


def _is_valid(grasp: Grasp, max_opening_m: float) -> bool:
    rotation = grasp.tool_to_base[:3, :3]
    return bool(
        np.isfinite([*grasp.tool_to_base.ravel(), grasp.score]).all()
        and np.abs(rotation @ rotation.T - np.eye(3)).max() < 1e-4
        and np.linalg.det(rotation) > 0
        and abs(np.linalg.norm(grasp.approach) - 1) < 1e-4
        and 0 <= grasp.width_m <= grasp.opening_m <= max_opening_m
    )
