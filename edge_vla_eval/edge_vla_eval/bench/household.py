"""The trials of the suite `household`, whose worlds are drawn with the simulator's help."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

from edge_vla_common.errors import InputError
from edge_vla_description.gripper import Gripper
from edge_vla_eval.bench.trials import Trial, list_trials
from edge_vla_eval.options import EDGE_VLA
from edge_vla_sim.household.catalog import Catalog, HouseholdTask, load_catalog, load_tasks
from edge_vla_sim.household.drawing import Build, build_possible_world, scene_of
from edge_vla_sim.household.ycb import mesh_folder
from edge_vla_sim.worlds.conditions import Draw
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_tools.output import note


@dataclass(frozen=True, eq=False)
class HouseholdTrial(Trial):
    """A trial whose ``scene`` holds only the things that its task names, not yet laid out."""

    household_task: HouseholdTask
    catalog: Catalog

    @property
    def groups(self) -> tuple[str, ...]:
        task = self.household_task
        view = task.view.value
        return tuple(sorted({task.category, task.start.layout, view, f"{task.category}, {view}"}))

    def draw(self, seed: int, gripper: Gripper) -> Draw:
        """The bare scene. `build` draws the layout, since only the physics can settle a pile."""
        return Draw(WorldSetup(scene=self.scene), rejected=0)

    def build(self, draw: Draw, seed: int, gripper: Gripper, build: Build) -> Draw:
        trial_seed = self._trial_seed(seed)
        return build_possible_world(self.household_task, self.catalog, trial_seed, gripper, build)


def household_trials(arguments: argparse.Namespace) -> list[HouseholdTrial]:
    """The trials that the command's arguments select. Pass them to `with_meshes` before a run."""
    if set(arguments.condition or ()) - {"baseline"}:
        raise InputError(
            "The suite household draws its own layouts, cameras and noise. Leave out --condition."
        )
    catalog, tasks = load_catalog(Path()), {task.name: task for task in load_tasks()}
    scenes = [scene_of(each, tuple(map(catalog.thing, each.goal.names))) for each in tasks.values()]
    methods, repeats = arguments.method or [EDGE_VLA], arguments.repeats
    return [
        HouseholdTrial(**vars(trial), household_task=tasks[trial.scene.name], catalog=catalog)
        for trial in list_trials(
            scenes, ["baseline"], methods, repeats, arguments.only, arguments.shard
        )
    ]


def with_meshes(trials: list[HouseholdTrial], folder: Path | None) -> list[Trial]:
    """Find or download the meshes, and point the trials at them."""
    catalog = load_catalog(mesh_folder(folder, note))
    return [replace(trial, catalog=catalog) for trial in trials]
