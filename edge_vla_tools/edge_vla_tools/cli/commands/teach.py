"""Teach a thing's name from photographs, or list or forget taught names.

It asks a running stack. With none, it changes the files of the robot that was used last.
"""

import argparse
from pathlib import Path

from edge_vla_tools.cli.arguments import add_namespace_argument, add_params_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="leave out to list the names")
    parser.add_argument(
        "photos",
        metavar="PHOTO",
        nargs="*",
        type=Path,
        help="a JPEG, PNG or WebP of the thing, alone on a plain surface",
    )
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--replace", action="store_true", help="drop the name's earlier pictures")
    change.add_argument("--forget", action="store_true", help="delete the name and its pictures")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_namespace_argument(parser)
    add_params_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.cli.teaching import teach

    return teach(arguments)
