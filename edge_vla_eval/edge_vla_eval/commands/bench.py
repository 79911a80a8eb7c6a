"""Run a suite of tasks in Gazebo, judge each trial, and write a report.

Run it again with the same --out to resume, or to add conditions, methods or repeats.
"""

import argparse
import os
import re
from pathlib import Path

from edge_vla_eval import options
from edge_vla_eval.options import ALL_CONDITIONS, EDGE_VLA, HOUSEHOLD_SUITE, METHODS, Pace
from edge_vla_tools.cli.arguments import add_number, add_stack_arguments
from edge_vla_tools.cli.commands import Needs

_PACE_HELP = {
    Pace.FAST: "run faster than real time: success rates, but no cycle times",
    Pace.AT_ONCE: "send each goal as soon as its scene appears, without waiting for an idle stack",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run_arguments(parser, options.DEFAULT_SUITE)
    parser.add_argument(
        "--condition",
        metavar="C",
        action="append",
        help="baseline (the default), position, gripper, tilt, lighting, clutter, shuffled or "
        f"{ALL_CONDITIONS}; may be repeated",
    )
    parser.add_argument(
        "--method",
        action="append",
        choices=METHODS,
        help=f"repeat it to run both (default: {EDGE_VLA})",
    )
    add_number(parser, "--repeats N", "trials of each task, condition and method", 5, (1, 1000))
    parser.add_argument(
        "--only",
        metavar="REGEX",
        type=_pattern,
        help="run only the tasks whose instruction, scene or category matches",
    )
    parser.add_argument(
        "--shard",
        metavar="I/N",
        type=_shard,
        default=(1, 1),
        help="run part I of N, counted from 1; `edge-vla report` merges the parts",
    )
    parser.add_argument(
        "--ycb",
        metavar="DIR",
        type=Path,
        help=f"for {HOUSEHOLD_SUITE}, a copy of the repository elpis-lab/YCB_Dataset or of its ycb "
        "folder (default: $EDGE_VLA_YCB, or else download the meshes)",
    )
    paces = parser.add_mutually_exclusive_group()
    for pace, help_text in _PACE_HELP.items():
        paces.add_argument(
            f"--{pace.value}", dest="pace", action="store_const", const=pace, help=help_text
        )
    parser.set_defaults(pace=Pace.IDLE)
    help_text = "a goal that takes longer fails, and the stack is restarted"
    add_number(parser, "--timeout SECONDS", help_text, 300, (1, 86400))
    add_stack_arguments(parser)


def needs(_: argparse.Namespace) -> Needs:
    return Needs(gazebo=True, model=True)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_sim.worlds.scene_file import load_suite

    # A bad file is refused before the imports below, which take a second.
    is_path = os.path.exists(arguments.suite)  # noqa: PTH110 (Path.exists raises on a long name)
    if is_path and arguments.suite != HOUSEHOLD_SUITE:
        load_suite(arguments.suite)
    from edge_vla_eval.bench.benchmark import benchmark

    benchmark(arguments)
    return 0


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"that is not a regular expression: {error}") from error


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("give I/N with I from 1 to N, as in 2/4")
    return int(match[1]), int(match[2])
