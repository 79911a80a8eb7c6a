"""Implements ``edge-vla judges record``, which records labelled trajectories of a policy."""

import argparse
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import check_instruction
from edge_vla_description.gripper import Gripper
from edge_vla_eval.options import FAST_REAL_TIME_FACTOR
from edge_vla_eval.studies.success_detectors.trajectories import (
    Perturbation,
    PolicyTrial,
    open_trajectories,
)
from edge_vla_sim.worlds.conditions import CONDITIONS, draw_setup
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_sim.worlds.scene_file import load_suite
from edge_vla_sim.worlds.tasks import SceneTask
from edge_vla_tools.output import note, show
from edge_vla_tools.stack import check_stack, stack_options

_MAX_CHUNKS_WHEN_CUT_SHORT = 5


def record(arguments: argparse.Namespace) -> None:
    tasks = plain_tasks(load_suite(arguments.suite))
    if not tasks:
        raise InputError("The suite has no plain task with goals. Add 'tasks' to its scene files.")
    for _, task in tasks:
        check_instruction(task.instruction)
    conditions = arguments.condition or ["position"]
    if unknown := next((each for each in conditions if each not in CONDITIONS), None):
        raise InputError(f"There is no condition '{unknown}'. Use {', '.join(CONDITIONS)}.")
    real_time_factor = FAST_REAL_TIME_FACTOR if arguments.fast else None
    options = stack_options(arguments, real_time_factor=real_time_factor)
    note(check_stack(options))

    # This loads ROS, so it follows the input checks.
    from edge_vla_eval.studies.success_detectors.harness import PolicyBench

    with (
        open_trajectories(arguments.out) as folder,
        PolicyBench(folder, options, arguments.policy) as bench,
    ):
        gripper, successes = bench.robot.gripper, 0
        trials = draw_trials(tasks, conditions, arguments.faults, arguments.seed, gripper)
        for number, trial in enumerate(itertools.islice(trials, arguments.count), 1):
            trajectory = bench.run(trial)
            successes += trajectory.success
            fault = f" [{trajectory.fault.value}]" if trajectory.fault else ""
            note(f"{number}/{arguments.count} {trajectory.task}{fault}: {trajectory.verdict_text}")
    show(f"{arguments.count} trajectories in {arguments.out}: {successes} succeeded.")


def plain_tasks(scenes: Sequence[SimScene]) -> list[tuple[SimScene, SceneTask]]:
    """The tasks that a policy can attempt: with goals, no dialogue and no injected fault."""
    return [
        (scene, task)
        for scene in scenes
        for task in scene.tasks
        if task.goals and not (task.has_dialogue or task.inject)
    ]


def draw_trials(
    tasks: Sequence[tuple[SimScene, SceneTask]],
    conditions: Sequence[str],
    fault_percent: int,
    seed: int,
    gripper: Gripper,
) -> Iterator[PolicyTrial]:
    """Yield endless shuffled rounds of the tasks, cycling through the kinds of perturbation."""
    random = np.random.default_rng(list(str(seed).encode()))
    perturbations = itertools.cycle(Perturbation)
    order = (index for _ in itertools.count() for index in random.permutation(len(tasks)))
    for number, index in enumerate(order):
        scene, task = tasks[index]
        # Spread the perturbed trials evenly, so that any prefix has the requested percentage.
        fault = next(perturbations) if (number + 1) * fault_percent % 100 < fault_percent else None
        condition = conditions[int(random.integers(len(conditions)))]
        other_instructions = [
            t.instruction for s, t in tasks if s is scene and t.goals != task.goals
        ]
        arguments: dict[str, Any] = {}
        if fault is Perturbation.OTHER_TASK and not other_instructions:
            fault = Perturbation.CUT_SHORT
        if fault is Perturbation.OTHER_TASK:
            arguments["prompt"] = other_instructions[random.integers(len(other_instructions))]
        elif fault is Perturbation.CUT_SHORT:
            arguments["max_chunks"] = int(random.integers(1, _MAX_CHUNKS_WHEN_CUT_SHORT + 1))
        yield PolicyTrial(
            key=f"record/{seed}/{number}",
            setup=draw_setup(scene, task, condition, int(random.integers(2**31)), gripper).setup,
            task=task,
            arguments=arguments,
            fault=fault,
            tags={"condition": condition},
        )
