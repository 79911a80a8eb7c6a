"""Lists a benchmark run's trials in order, and draws a random world for each."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_vla_common.errors import InputError
from edge_vla_description.gripper import Gripper
from edge_vla_eval.bench.record import TrialKey
from edge_vla_eval.options import ALL_CONDITIONS, METHODS, SINGLE_SHOT
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.cell import View
from edge_vla_sim.worlds.conditions import CONDITIONS, Draw, applies_to, draw_setup
from edge_vla_sim.worlds.scene import SimScene, Thing
from edge_vla_sim.worlds.tasks import SceneTask
from edge_vla_sim.worlds.world_setup import WorldSetup

_SEEDS_PER_RUN = 1_000_000  # Far above the number of repeats, so two runs never share a seed.


@dataclass(frozen=True, eq=False)
class Trial:
    """One attempt at one task. ``repeat`` counts from 1."""

    scene: SimScene
    task_index: int
    condition: str
    method: str
    repeat: int

    @property
    def task(self) -> SceneTask:
        return self.scene.tasks[self.task_index]

    @property
    def key(self) -> TrialKey:
        return self.scene.name, self.task_index, self.condition, self.method, self.repeat

    @property
    def groups(self) -> tuple[str, ...]:
        """The parts of its suite in which a report counts the trial."""
        return ()

    def draw(self, seed: int, gripper: Gripper) -> Draw:
        """Randomise the trial's world. Every method gets the same one, so they compare fairly."""
        return draw_setup(self.scene, self.task, self.condition, self._trial_seed(seed), gripper)

    def build(
        self,
        draw: Draw,
        seed: int,
        gripper: Gripper,
        build: Callable[[WorldSetup], Mapping[str, Body]],
    ) -> Draw:
        """Build the drawn world in the simulator, and return the draw that it then shows."""
        build(draw.setup)
        return draw

    def fault_random(self, seed: int) -> np.random.Generator:
        """The random generator for the timing and size of the trial's injected fault."""
        key = f"{self.scene.name}|{self.task_index}|{self.condition}|{self._trial_seed(seed)}"
        return np.random.default_rng(list(hashlib.sha256(key.encode()).digest()))

    def _trial_seed(self, seed: int) -> int:
        return seed * _SEEDS_PER_RUN + self.repeat


def list_trials(
    scenes: Sequence[SimScene],
    conditions: Sequence[str],
    methods: Sequence[str],
    repeats: int,
    only: re.Pattern[str] | None = None,
    shard: tuple[int, int] = (1, 1),
) -> list[Trial]:
    """List the trials of one shard, given as (index from 1, count).

    Scenes and conditions are interleaved within each repeat, so a partial run is balanced. A
    trial's shard does not depend on which others are requested, so a shard can be extended later.
    Trials under the oblique camera come last, since the stack must restart to be told of it.
    """
    _check_scenes(scenes)
    conditions = _expand_conditions(conditions)
    tasks = [(scene, index) for scene in scenes for index in range(len(scene.tasks))]
    tasks.sort(key=lambda each: each[1])
    # A trial's shard is this sum modulo the shard count, which spreads each task over the shards.
    numbered_trials = [
        (number + CONDITIONS.index(condition) + repeat, Trial(*task, condition, method, repeat))
        for repeat in range(1, repeats + 1)
        for number, task in enumerate(tasks)
        for condition in conditions
        for method in METHODS
        if method in methods
    ]
    selected_trials = [
        (number, trial) for number, trial in numbered_trials if _is_wanted(trial, only)
    ]
    if not selected_trials:
        raise InputError(
            "No task is left to run. --only is matched against each task's instruction, scene and "
            "category, and lighting and clutter skip the categories Reasoning and Person."
        )
    if any(trial.task.inject and trial.method == SINGLE_SHOT for _, trial in selected_trials):
        raise InputError(
            f"Faults are injected into the agent's goals, and {SINGLE_SHOT} bypasses the agent. "
            "Leave that method out."
        )
    index, count = shard
    trials = [trial for number, trial in selected_trials if number % count == index - 1]
    return sorted(trials, key=lambda trial: trial.scene.camera.view is not View.OVERHEAD)


def values_drawn(scene: SimScene, setup: WorldSetup) -> dict[str, Any]:
    """Describe how a drawn world differs from its scene file, for the trial's record."""
    nominal = WorldSetup(scene=scene).model_dump(mode="json", exclude={"scene"})
    actual = setup.model_dump(mode="json", exclude={"scene"})
    drawn = {name: value for name, value in actual.items() if value != nominal[name]}
    things = scene.things
    moved = {
        name: thing.model_dump(mode="json", include=_pose_keys(thing, things[name]))
        for name, thing in setup.scene.things.items()
        if name in things and thing != things[name]
    }
    added = [
        thing.model_dump(mode="json", exclude={"mesh"}, exclude_defaults=True)
        for name, thing in setup.scene.things.items()
        if name not in things
    ]
    return drawn | {name: each for name, each in (("moved", moved), ("added", added)) if each}


def _pose_keys(drawn: Thing, original: Thing) -> set[str]:
    changed = {key for key, value in drawn if value != getattr(original, key)}
    return {"at", "yaw_deg"} | (changed & {"rpy_deg", "drop_from_m"})


def _check_scenes(scenes: Sequence[SimScene]) -> None:
    names = [scene.name for scene in scenes]
    if duplicate := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two scenes of the suite are named '{duplicate}'. Rename one.")
    if not any(scene.tasks for scene in scenes):
        raise InputError("The suite lists no task. Add 'tasks' to its scene files.")


def _expand_conditions(conditions: Sequence[str]) -> list[str]:
    for condition in conditions:
        if condition not in (*CONDITIONS, ALL_CONDITIONS):
            raise InputError(
                f"There is no condition '{condition}'. "
                f"Use {', '.join(CONDITIONS)} or {ALL_CONDITIONS}."
            )
    return [each for each in CONDITIONS if each in conditions or ALL_CONDITIONS in conditions]


def _is_wanted(trial: Trial, only: re.Pattern[str] | None) -> bool:
    texts = (trial.task.instruction, trial.scene.name, trial.task.category)
    return applies_to(trial.condition, trial.task) and (not only or any(map(only.search, texts)))
