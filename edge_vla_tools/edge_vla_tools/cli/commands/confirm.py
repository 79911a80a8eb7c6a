"""In confirm mode, approve the motion that the control node is waiting to run."""

import argparse

from edge_vla_tools.cli.arguments import add_namespace_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no", action="store_true", help="reject it, which ends the goal")
    add_namespace_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.connection import connect

    with connect(arguments.namespace) as client:
        client.confirm(not arguments.no)
    print("Rejected." if arguments.no else "Approved.")
    return 0
