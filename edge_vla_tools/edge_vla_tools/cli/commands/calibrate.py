"""Calibrate the camera's pose and the table, by moving a marker on the gripper.

It needs a running stack, and the same --params. `edge-vla up --nodes control` is enough.
"""

import argparse

from edge_vla_tools.cli.arguments import (
    add_namespace_argument,
    add_number,
    add_params_argument,
    add_path,
)
from edge_vla_tools.output import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "--print-marker FILE", "only write the marker, as a .pdf to print or a .png")
    add_path(parser, "--out FILE", "the parameter file to write or add to", "calibration.yaml")
    add_number(parser, "--poses N", "at how many poses to detect the marker", 20, (10, 100))
    parser.add_argument("--yes", action="store_true", help="move without asking first")
    add_params_argument(parser)
    add_namespace_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.print_marker:
        from edge_vla_tools.calibration.marker import save_marker

        save_marker(arguments.print_marker)
        show(f"Wrote {arguments.print_marker}.")
        return 0

    from edge_vla_tools.calibration.procedure import calibrate
    from edge_vla_tools.stack import stack_options

    calibrate(stack_options(arguments), arguments.out, arguments.poses, ask=not arguments.yes)
    return 0
