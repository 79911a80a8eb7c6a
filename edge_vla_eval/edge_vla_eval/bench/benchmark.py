"""Implements ``edge-vla bench``: checks the arguments, runs the trials, and writes the report."""

import argparse
import os
from collections.abc import Sequence

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import CONFIG_FOLDER
from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import check_instruction
from edge_vla_eval.bench.identity import run_settings
from edge_vla_eval.bench.record import RunSettings
from edge_vla_eval.bench.report.publishing import print_results, read_runs, write_report
from edge_vla_eval.bench.trial_log import open_trial_log
from edge_vla_eval.bench.trials import Trial, list_trials
from edge_vla_eval.options import EDGE_VLA, FAST_REAL_TIME_FACTOR, HOUSEHOLD_SUITE, Pace
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_sim.worlds.scene_file import SUITES, built_in_scenes, load_suite
from edge_vla_tools.output import note
from edge_vla_tools.stack import check_stack, stack_options

_FAULT_PARAMETERS = CONFIG_FOLDER / "fault_trials.yaml"


def benchmark(arguments: argparse.Namespace) -> None:
    is_household = arguments.suite == HOUSEHOLD_SUITE
    trials, settings, options = (_plan_household if is_household else _plan_scenes)(arguments)

    from edge_vla_eval.bench.runner import Runner  # Loads ROS, so it follows the input checks.

    with open_trial_log(arguments.out, settings) as log:
        try:
            Runner(log, settings, options, arguments.timeout).run(trials)
        finally:
            records = read_runs([arguments.out])
            write_report(records, arguments.out)
    print_results(records, arguments.out)


def _plan_scenes(arguments: argparse.Namespace) -> tuple[list[Trial], RunSettings, StackOptions]:
    suite = arguments.suite
    if not (suite in SUITES or suite in built_in_scenes() or os.path.exists(suite)):  # noqa: PTH110
        raise InputError(
            f"There is no suite '{suite}'. Give a scene file, a folder of them, "
            f"{', '.join(SUITES)}, {HOUSEHOLD_SUITE}, "
            f"or one of the scenes {', '.join(built_in_scenes())}."
        )
    if arguments.ycb:
        raise InputError(f"--ycb is for the suite {HOUSEHOLD_SUITE}. Leave it out.")
    scenes = load_suite(suite)
    conditions, methods = arguments.condition or ["baseline"], arguments.method or [EDGE_VLA]
    trials = list_trials(
        scenes, conditions, methods, arguments.repeats, arguments.only, arguments.shard
    )
    for trial in trials:
        for text in (trial.task.instruction, *trial.task.answers, *trial.task.follow_ups):
            check_instruction(text)
    options = _checked_options(arguments, scenes)
    return trials, run_settings(suite, scenes, arguments.seed, arguments.pace, options), options


def _plan_household(arguments: argparse.Namespace) -> tuple[list[Trial], RunSettings, StackOptions]:
    from edge_vla_eval.bench.household import household_trials, with_meshes  # Loads trimesh.
    from edge_vla_sim.household.catalog import DATA_FILES

    trials, options = household_trials(arguments), _checked_options(arguments, ())
    settings = run_settings(
        HOUSEHOLD_SUITE, (), arguments.seed, arguments.pace, options, DATA_FILES
    )
    return with_meshes(trials, arguments.ycb), settings, options


def _checked_options(arguments: argparse.Namespace, scenes: Sequence[SimScene]) -> StackOptions:
    real_time_factor = FAST_REAL_TIME_FACTOR if arguments.pace is Pace.FAST else None
    options = stack_options(arguments, real_time_factor=real_time_factor)
    # Check the whole suite for faults, so that --only cannot change the run's stored settings.
    if any(task.inject for scene in scenes for task in scene.tasks):
        files = (_FAULT_PARAMETERS, *options.params_file)
        options = options.model_copy(update={"use_respawn": True, "params_file": files})
    note(check_stack(options))
    return options
