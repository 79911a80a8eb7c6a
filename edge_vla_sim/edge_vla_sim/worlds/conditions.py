"""The benchmark's conditions: seeded random variations of a scene that keep its task possible."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from edge_vla_common.errors import InputError
from edge_vla_description.gripper import Gripper
from edge_vla_sim.worlds.feasibility import why_impossible
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.randomization import (
    NoFreePlaceError,
    add_clutter,
    shift_objects,
    shuffle_layout,
)
from edge_vla_sim.worlds.relations import holds
from edge_vla_sim.worlds.scene import CameraMount, SimScene
from edge_vla_sim.worlds.tasks import SceneTask
from edge_vla_sim.worlds.world_setup import GripperScales, Lighting, WorldSetup

_MAX_DRAWS = 200
_MAX_CROWDED_DRAWS = 20  # Limits draws that find no free place, since each tries hundreds.
_MAX_SHIFT_M = 0.05  # The largest shift of an object along x or y.
_GRIPPER_SCALES = (0.8, 1.2)  # The range of the factors on friction, stiffness and damping.
_MAX_PITCH_DEG = 10.0
_INTENSITY_RANGE = (0.4, 1.5)
_ELEVATION_RANGE_DEG = (35.0, 85.0)
_CLUTTER_COUNT_RANGE = (8, 12)


@dataclass(frozen=True)
class Draw:
    """A randomly drawn setup, and the number of impossible ones that were rejected before it."""

    setup: WorldSetup
    rejected: int
    rejections: Mapping[str, int] = field(default_factory=dict)
    """The same number by reason, for a suite that draws its own layouts."""


# Each condition varies some factors, in this order.
_FACTORS = {
    "baseline": (),
    **{factor: (factor,) for factor in ("position", "gripper", "tilt", "lighting", "clutter")},
    "shuffled": ("layout", "gripper", "tilt", "lighting", "clutter", "depth_noise"),
}
CONDITIONS = tuple(_FACTORS)


def applies_to(condition: str, task: SceneTask) -> bool:
    """Whether a condition applies. Reasoning and Person tasks skip lighting and clutter."""
    return condition not in ("lighting", "clutter") or task.category not in ("Reasoning", "Person")


def draw_setup(
    scene: SimScene, task: SceneTask, condition: str, seed: int, gripper: Gripper
) -> Draw:
    """Draw setups until the task is possible. The same arguments always give the same result.

    If the task is already impossible in its scene file, that is taken to be intended, and a draw
    only needs a valid layout.
    """
    if condition not in _FACTORS:
        raise InputError(f"There is no condition '{condition}'. Use {', '.join(CONDITIONS)}.")
    seed_digest = hashlib.sha256(
        f"{scene.name}|{task.instruction}|{condition}|{seed}".encode()
    ).digest()
    random = np.random.default_rng(list(seed_digest))
    nominal = WorldSetup(scene=scene)
    task_to_check = task
    if why_impossible(nominal, task, gripper) is not None:
        task_to_check = task.model_copy(update={"goals": ()})
    goals_met_at_start = _goals_met(scene, task)
    reason: str | None = None
    crowded_draws = 0
    for rejected in range(_MAX_DRAWS):
        setup = nominal
        try:
            for factor in _FACTORS[condition]:
                setup = setup.model_copy(update=_draw(factor, setup.scene, task, random))
        except NoFreePlaceError:
            reason = "The table is too full."
            crowded_draws += 1
            if crowded_draws == _MAX_CROWDED_DRAWS:
                break
            continue
        reason = why_impossible(setup, task_to_check, gripper)
        if reason is None and _goals_met(setup.scene, task) != goals_met_at_start:
            reason = "A goal holds from the start."
        if reason is None:
            return Draw(setup, rejected)
    raise InputError(
        f"No draw of '{condition}' lets '{task.instruction}' be done in the "
        f"scene '{scene.name}'. {reason} Leave more room in the scene, or leave the condition out."
    )


def _draw(
    factor: str, scene: SimScene, task: SceneTask, random: np.random.Generator
) -> dict[str, object]:
    """Draw a value for one factor, and return the fields of a `WorldSetup` that it changes."""
    match factor:
        case "position":
            names = task.movable or {each.name for each in scene.objects}
            return {"scene": shift_objects(scene, names, _MAX_SHIFT_M, random)}
        case "layout":
            return {"scene": shuffle_layout(scene, random)}
        case "clutter":
            count = int(random.integers(*_CLUTTER_COUNT_RANGE, endpoint=True))
            return {"scene": add_clutter(scene, task, count, random)}
        case "gripper":
            scales = {key: random.uniform(*_GRIPPER_SCALES) for key in GripperScales.model_fields}
            return {"gripper": GripperScales(**scales)}
        case "tilt":
            pitch_deg = random.uniform(-_MAX_PITCH_DEG, _MAX_PITCH_DEG)
            return {"camera": CameraMount(view=scene.camera.view, pitch_deg=pitch_deg)}
        case "lighting":
            lighting = Lighting(
                intensity=random.uniform(*_INTENSITY_RANGE),
                azimuth_deg=math.degrees(random.uniform(-math.pi, math.pi)),
                elevation_deg=random.uniform(*_ELEVATION_RANGE_DEG),
            )
            return {"lighting": lighting}
        case "depth_noise":
            return {"depth_noise_seed": int(random.integers(2**31))}
    raise ValueError(factor)


def _goals_met(scene: SimScene, task: SceneTask) -> list[bool]:
    bodies = lay_out(scene)
    return [holds(goal, bodies) for goal in task.goals if goal.relation.is_placement]
