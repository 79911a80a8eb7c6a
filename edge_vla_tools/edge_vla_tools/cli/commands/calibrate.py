"""Calibrate the camera's pose and the table, by moving a marker on the gripper.

It needs a running stack, and the same --params. `edge-vla up --nodes control` is enough.
"""

import argparse
from pathlib import Path

from edge_vla_tools.cli.arguments import add_namespace_argument, add_params_argument, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--print-marker",
        metavar="FILE",
        type=Path,
        help="only write the marker, as a .pdf to print or as a .png",
    )
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        default=Path("calibration.yaml"),
        help="the parameter file to write or add to (default: %(default)s)",
    )
    parser.add_argument(
        "--poses",
        metavar="N",
        type=whole_number(10, 100),
        default=20,
        help="the number of poses at which to detect the marker (default: %(default)s)",
    )
    parser.add_argument("--yes", action="store_true", help="move without asking first")
    add_params_argument(parser)
    add_namespace_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.print_marker:
        from edge_vla_tools.calibration.marker import save_marker

        save_marker(arguments.print_marker)
        print(f"Wrote {arguments.print_marker}.")
        return 0

    from edge_vla_tools.calibration.procedure import calibrate
    from edge_vla_tools.stack import stack_options

    calibrate(stack_options(arguments), arguments.out, arguments.poses, ask=not arguments.yes)
    return 0
