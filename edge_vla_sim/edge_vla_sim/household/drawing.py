"""Draw scenes for a household task until one is possible, and count the others."""

import hashlib
from collections import Counter
from collections.abc import Callable

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_description.gripper import Gripper
from edge_vla_sim.household.catalog import Catalog, HouseholdTask
from edge_vla_sim.household.layouts import draw_objects
from edge_vla_sim.household.rejection import Bodies, Rejection, resting_on, why_rejected
from edge_vla_sim.worlds.conditions import Draw
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.randomization import NoFreePlaceError
from edge_vla_sim.worlds.scene import CameraMount, SceneObject, SimScene
from edge_vla_sim.worlds.tasks import SceneTask
from edge_vla_sim.worlds.world_setup import WorldSetup

_MAX_DRAWS = 300

Build = Callable[[WorldSetup], Bodies]
"""Builds a world and returns its bodies at rest. Raises ``INVALID_INPUT`` if they keep moving."""


def scene_of(
    task: HouseholdTask, objects: tuple[SceneObject, ...], may_move: tuple[str, ...] = ()
) -> SimScene:
    scene_task = SceneTask(
        instruction=task.instruction, goals=(task.goal,), may_move=may_move, category=task.category
    )
    return SimScene(
        format=1,
        name=task.name,
        objects=objects,
        tasks=(scene_task,),
        camera=CameraMount(view=task.view),
        depth_noise=True,
    )


def build_possible_world(
    task: HouseholdTask, catalog: Catalog, seed: int, gripper: Gripper, build: Build
) -> Draw:
    """Draw a world in which the task is possible, and leave it built.

    A scene in which nothing is dropped is judged before it is built. Any other is judged as it has
    come to rest, and whatever then rests on the task's object may be moved.
    """
    random = np.random.default_rng(list(hashlib.sha256(f"{task.name}|{seed}".encode()).digest()))
    rejections = Counter[str]()
    for _ in range(_MAX_DRAWS):
        try:
            objects = draw_objects(task, catalog, random)
        except NoFreePlaceError:
            rejections[Rejection.TABLE_FULL.value] += 1
            continue
        noise_seed = int(random.integers(2**31))
        setup = WorldSetup(scene=scene_of(task, objects), depth_noise_seed=noise_seed)
        bodies: Bodies = lay_out(setup.scene)
        is_dropped = any(body.is_dropped for body in bodies.values())
        reason = None if is_dropped else why_rejected(task, bodies, gripper)
        if reason is None:
            try:
                bodies = build(setup)
            except EdgeVlaError as error:
                if error.code is not ErrorCode.INVALID_INPUT:
                    raise
                reason = Rejection.NOT_AT_REST
        if reason is None and is_dropped:
            reason = why_rejected(task, bodies, gripper)
        if reason is None:
            scene = scene_of(task, objects, tuple(resting_on(task.object, bodies)))
            return Draw(setup.model_copy(update={"scene": scene}), rejections.total(), rejections)
        rejections[reason.value] += 1
    raise InputError(
        f"No layout lets this robot do '{task.instruction}' ({task.name}). Most draws were "
        f"rejected as {rejections.most_common(1)[0][0]}. Leave the task out with --only."
    )
