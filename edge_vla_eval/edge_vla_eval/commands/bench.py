"""Run a suite of tasks in Gazebo, judge each trial, and write a report.

Run it again with the same --out to resume, or to add conditions, methods or repeats.
"""

import argparse
import re

from edge_vla_eval import options
from edge_vla_eval.options import ALL_CONDITIONS, EDGE_VLA, METHODS, Pace
from edge_vla_tools.cli.arguments import add_stack_arguments, whole_number
from edge_vla_tools.cli.commands import Needs

_MAX_REPEATS = 1000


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
    parser.add_argument(
        "--repeats",
        metavar="N",
        type=whole_number(1, _MAX_REPEATS),
        default=5,
        help="trials of each task, condition and method (default: %(default)s)",
    )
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
    pace = parser.add_mutually_exclusive_group()
    pace.add_argument(
        "--fast",
        dest="pace",
        action="store_const",
        const=Pace.FAST,
        help="run faster than real time: success rates, but no cycle times",
    )
    pace.add_argument(
        "--at-once",
        dest="pace",
        action="store_const",
        const=Pace.AT_ONCE,
        help="send each goal as soon as its scene appears, without waiting for an idle stack",
    )
    parser.set_defaults(pace=Pace.IDLE)
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=whole_number(1, 86400),
        default=300,
        help="a goal that takes longer fails, and the stack is restarted (default: %(default)s)",
    )
    add_stack_arguments(parser)


def needs(_: argparse.Namespace) -> Needs:
    return Needs(gazebo=True, model=True)


def run(arguments: argparse.Namespace) -> int:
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
