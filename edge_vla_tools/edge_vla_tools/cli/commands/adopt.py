"""Copy taught places, things and programs to a robot, from another robot or an earlier version.

Each robot, simulated or real, keeps its own state. The command lists the copies, and asks first.
"""

import argparse

from edge_vla_tools.cli.arguments import add_params_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from",
        dest="source",
        metavar="ROBOT",
        help="a robot, such as sim-ur5 (default: what version 0.1.0 stored)",
    )
    parser.add_argument("--to", metavar="ROBOT", help="a robot (default: the one used last)")
    parser.add_argument(
        "--memory", action="store_true", help="copy the memory too, and set the robot's own aside"
    )
    parser.add_argument("--yes", action="store_true", help="copy without asking")
    add_params_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.cli.adoption import adopt

    return adopt(arguments)
