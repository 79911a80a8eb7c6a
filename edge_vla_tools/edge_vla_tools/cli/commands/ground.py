"""Run perception and reasoning on saved files or a goal's record, with no robot or reach check."""

import argparse

from edge_vla_common.errors import InputError
from edge_vla_tools.cli.arguments import (
    add_json_argument,
    add_model_arguments,
    add_params_argument,
    add_path,
    add_records_argument,
)
from edge_vla_tools.cli.commands import Needs
from edge_vla_tools.output import results_of

FILE_OPTIONS = {
    "rgb": "a PNG or JPEG",
    "depth": "a 16-bit PNG in millimetres or a .npy in metres, aligned with --rgb",
    "camera": "the calibration, as ROS, OpenCV, BOP, Open3D or RealSense's tools save it",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "instructions",
        metavar="INSTRUCTION",
        nargs="*",
        help="each is grounded separately (default with --record: the recorded instruction)",
    )
    for name, meaning in FILE_OPTIONS.items():
        add_path(parser, f"--{name} FILE", meaning)
    parser.add_argument(
        "--depth-scale",
        metavar="METRES",
        type=float,
        help="metres per unit of --depth, such as 0.00025 (default: the camera file's depth_scale)",
    )
    parser.add_argument(
        "--record",
        metavar="GOAL",
        help="in place of those files, the scene that a goal's model was shown: the goal's id, "
        "the start of it, its record's folder, or `last`",
    )
    add_records_argument(parser)
    parser.add_argument(
        "--perceive", action="store_true", help="with --record, run perception on its frame again"
    )
    add_path(parser, "--picture FILE", "save the frame with the answers drawn on it")
    add_model_arguments(parser)
    add_params_argument(parser)
    add_json_argument(parser)


def check_sources(arguments: argparse.Namespace) -> None:
    """Raise `InputError` unless there is a record, or else three files and an instruction."""
    missing = [f"--{name}" for name in FILE_OPTIONS if getattr(arguments, name) is None]
    if arguments.depth_scale is not None and not 0 < arguments.depth_scale <= 1:
        raise InputError("Give --depth-scale in metres per unit, such as 0.001 for millimetres.")
    if arguments.record is not None:
        if len(missing) < len(FILE_OPTIONS) or arguments.depth_scale:
            raise InputError("Give either --record, or --rgb, --depth and --camera.")
    elif arguments.perceive or arguments.records:
        raise InputError("--perceive and --records go with --record GOAL.")
    elif missing:
        raise InputError(f"Give {', '.join(missing)}, or else --record GOAL.")
    elif not arguments.instructions:
        raise InputError('Give an instruction, as in "put the cube on the mat".')


def needs(arguments: argparse.Namespace) -> Needs:
    return Needs(model=True)


def run(arguments: argparse.Namespace) -> int:
    # Copy the list, because a replay appends the recorded instruction to it.
    arguments.instructions = list(arguments.instructions)
    with results_of(arguments.instructions, arguments.json) as results:
        check_sources(arguments)
        from edge_vla_tools.cli.grounding import ground_files, ground_record

        (ground_files if arguments.record is None else ground_record)(arguments, results)
    return results.exit_status
