"""Start everything, run one instruction in Gazebo, save a picture and a video, and stop."""

import argparse

from edge_vla_tools.cli.arguments import (
    add_json_argument,
    add_path,
    add_scene_arguments,
    add_stack_arguments,
    check_scene,
)
from edge_vla_tools.cli.commands import Needs
from edge_vla_tools.output import results_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "instruction",
        metavar="INSTRUCTION",
        nargs="?",
        help="what to do (default: the scene's first task). Without --scene, the built-in scene "
        "that lists this instruction is used, or else the showcase",
    )
    add_scene_arguments(parser)
    add_path(parser, "--out DIR", "where the picture, the video and the logs go", "edge-vla-demo")
    parser.add_argument(
        "--no-video", dest="video", action="store_false", help="record no video, to save CPU time"
    )
    add_stack_arguments(parser)
    add_json_argument(parser)


def needs(arguments: argparse.Namespace) -> Needs:
    return Needs(gazebo=True, model=True)


def run(arguments: argparse.Namespace) -> int:
    with results_of([arguments.instruction or ""], arguments.json) as results:
        check_scene(arguments)
        from edge_vla_tools.cli.demonstration import demonstrate

        demonstrate(arguments, results)
    return results.exit_status
