"""Run perception and reasoning on saved files: no simulator, no robot, no reach check."""

import argparse
from pathlib import Path

from edge_vla_tools.arguments import add_json_argument, add_model_arguments, add_params_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("instructions", metavar="INSTRUCTION", nargs="+")
    for name, meaning in (
        ("--rgb", "a PNG or JPEG"),
        ("--depth", "a 16-bit PNG in millimetres or a .npy in metres, aligned with it"),
        ("--camera", "ROS's camera calibration YAML"),
    ):
        parser.add_argument(name, metavar="FILE", type=Path, required=True, help=meaning)
    parser.add_argument(
        "--picture", metavar="FILE", type=Path, help="save the frame with the answers drawn on it"
    )
    add_model_arguments(parser)
    add_params_argument(parser)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.output import results_of

    with results_of(arguments.instructions, arguments.json) as results:
        from edge_vla_tools.grounding import ground_files

        ground_files(arguments, results)
    return results.exit_status
