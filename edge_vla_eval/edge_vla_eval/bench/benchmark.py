"""The work of ``edge-vla bench``."""

import argparse
import os

from edge_vla_bringup.parameter_files import CONFIG_FOLDER
from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import check_instruction
from edge_vla_eval.bench.choices import EDGE_VLA, Pace
from edge_vla_eval.bench.folder import open_run
from edge_vla_eval.bench.identity import describe_run
from edge_vla_eval.bench.publishing import REPORT_FILE, publish, read_runs, text_table
from edge_vla_eval.bench.trials import list_trials
from edge_vla_sim.worlds.scene_file import SUITES, built_in_scenes, load_suite
from edge_vla_tools.cli.output import note
from edge_vla_tools.cli.stack import check_stack, stack_options

_FAST_FACTOR = 4.0
_FAULT_PARAMETERS = CONFIG_FOLDER / "fault_trials.yaml"


def benchmark(arguments: argparse.Namespace) -> None:
    scenes = load_suite(_existing(arguments.suite))
    trials = list_trials(
        scenes,
        arguments.condition or ["baseline"],
        arguments.method or [EDGE_VLA],
        arguments.repeats,
        arguments.only,
        arguments.shard,
    )
    for trial in trials:
        for text in (trial.task.instruction, *trial.task.answers):
            check_instruction(text)
    fast = arguments.pace is Pace.FAST
    options = stack_options(arguments, real_time_factor=_FAST_FACTOR if fast else None)
    # By the suite and not by the trials, so that --only does not change a folder's settings.
    if any(task.inject for scene in scenes for task in scene.tasks):
        files = (_FAULT_PARAMETERS, *options.params_file)
        options = options.model_copy(update={"use_respawn": True, "params_file": files})
    note(check_stack(options))
    settings, robot = describe_run(arguments.suite, scenes, arguments.seed, arguments.pace, options)

    from edge_vla_eval.bench.runner import Runner  # Bad input is refused before ROS loads.

    with open_run(arguments.out, settings) as folder:
        runner = Runner(
            folder=folder,
            settings=settings,
            options=options,
            robot=robot,
            timeout_s=arguments.timeout,
        )
        try:
            runner.run(trials)
        except KeyboardInterrupt:
            note("Run the same command again to resume.")
            raise
        finally:
            records = read_runs([folder.path])
            publish(records, folder.path)
    print(text_table(records))
    note(f"Saved {folder.path / REPORT_FILE}")


def _existing(suite: str) -> str:
    if suite in SUITES or suite in built_in_scenes() or os.path.exists(suite):  # noqa: PTH110
        return suite
    raise InputError(
        f"There is no suite '{suite}'. Give a scene file, a folder of them, {', '.join(SUITES)}, "
        f"or one of the scenes {', '.join(built_in_scenes())}."
    )
