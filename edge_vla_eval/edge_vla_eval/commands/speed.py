"""Measure the speed of perception and reasoning, and the stack's idle load and memory.

A part that cannot run on this machine, such as Gazebo on a Jetson, is skipped with the reason.
"""

import argparse
from pathlib import Path

from edge_vla_tools.cli.arguments import add_model_arguments, add_params_argument
from edge_vla_tools.cli.commands import Needs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_params_argument(parser)
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("edge-vla-speed"),
        help="where speed.json and the logs go (default: %(default)s)",
    )
    parser.add_argument(
        "--no-stack", dest="stack", action="store_false", help="skip Gazebo and the nodes"
    )
    parser.add_argument("--json", action="store_true", help="print the figures as a JSON object")


def needs(_: argparse.Namespace) -> Needs:
    return Needs(gazebo=True, model=True)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_eval.studies.speed.measurement import measure_speed

    return measure_speed(arguments)
