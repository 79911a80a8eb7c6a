"""The work of ``edge-vla judges record``."""

import argparse
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import check_instruction
from edge_vla_description.gripper import Gripper
from edge_vla_eval.studies.success_detectors.trajectories import (
    PolicyTrial,
    Upset,
    open_trajectories,
)
from edge_vla_sim.worlds.conditions import CONDITIONS, draw_setup
from edge_vla_sim.worlds.scene import SceneTask, SimScene
from edge_vla_sim.worlds.scene_file import load_suite
from edge_vla_tools.cli.output import note, show
from edge_vla_tools.cli.stack import check_stack, stack_options

_FAST_FACTOR = 4.0
_MAX_CHUNKS_WHEN_CUT = 5


def record(arguments: argparse.Namespace) -> None:
    scenes = load_suite(arguments.suite)
    tasks = usable_tasks(scenes)
    conditions = arguments.condition or ["position"]
    if unknown := next((each for each in conditions if each not in CONDITIONS), None):
        raise InputError(f"There is no condition '{unknown}'. Use {', '.join(CONDITIONS)}.")
    options = stack_options(arguments, real_time_factor=_FAST_FACTOR if arguments.fast else None)
    note(check_stack(options))

    from edge_vla_eval.studies.success_detectors.harness import (
        PolicyBench,  # Bad input is refused before ROS loads.
    )

    with (
        open_trajectories(arguments.out) as folder,
        PolicyBench(folder, options, arguments.policy) as bench,
    ):
        trials = draw_trials(
            tasks, conditions, arguments.faults, arguments.seed, bench.robot.gripper
        )
        successes = 0
        try:
            for number, trial in enumerate(itertools.islice(trials, arguments.count), 1):
                trajectory = bench.run(trial)
                successes += trajectory.success
                fault = f" [{trajectory.fault.value}]" if trajectory.fault else ""
                verdict = " ".join(trajectory.causes) or "Success."
                note(f"{number}/{arguments.count} {trial.words}{fault}: {verdict}")
        except KeyboardInterrupt:
            note("Run the same command again to resume.")
            raise
    show(f"{arguments.count} trajectories in {arguments.out}: {successes} succeeded.")


def usable_tasks(scenes: Sequence[SimScene]) -> list[tuple[SimScene, SceneTask]]:
    """Those that ask for motion, with no question to answer and no fault of their own."""
    tasks = [
        (scene, task)
        for scene in scenes
        for task in scene.tasks
        if task.goals and not (task.answers or task.inject)
    ]
    if not tasks:
        raise InputError("The suite has no plain task with goals. Add 'tasks' to its scene files.")
    for _, task in tasks:
        check_instruction(task.instruction)
    return tasks


def draw_trials(
    tasks: Sequence[tuple[SimScene, SceneTask]],
    conditions: Sequence[str],
    fault_percent: int,
    seed: int,
    gripper: Gripper,
) -> Iterator[PolicyTrial]:
    """Endless rounds of every task on drawn tables, with the faults taking turns among them."""
    random = np.random.default_rng(list(str(seed).encode()))
    upsets = itertools.cycle(Upset)
    order = (index for _ in itertools.count() for index in random.permutation(len(tasks)))
    for number, index in enumerate(order):
        scene, task = tasks[index]
        fault = next(upsets) if (number + 1) * fault_percent % 100 < fault_percent else None
        condition = conditions[int(random.integers(len(conditions)))]
        others = [e.instruction for s, e in tasks if s is scene and e.goals != task.goals]
        arguments: dict[str, Any] = {}
        if fault is Upset.OTHER_TASK and not others:
            fault = Upset.CUT_SHORT
        if fault is Upset.OTHER_TASK:
            arguments["prompt"] = others[random.integers(len(others))]
        elif fault is Upset.CUT_SHORT:
            arguments["max_chunks"] = int(random.integers(1, _MAX_CHUNKS_WHEN_CUT + 1))
        yield PolicyTrial(
            key=f"record/{seed}/{number}",
            setup=draw_setup(scene, task, condition, int(random.integers(2**31)), gripper).setup,
            task=task,
            arguments=arguments,
            fault=fault,
            tags={"condition": condition},
        )
