"""Run a program inside the runtime, with ROS 2 and Edge-VLA available."""

import argparse
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from edge_vla_common.errors import InputError
from edge_vla_tools.cli.commands import Needs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        metavar="COMMAND",
        nargs=argparse.PARSER,
        help="a program and its arguments, as in: python my_script.py",
    )


def needs(arguments: argparse.Namespace) -> Needs:
    return Needs(gazebo=True)  # The program may start the simulator.


def run(arguments: argparse.Namespace) -> int:
    replace_process(command_line(arguments), os.environ)


def command_line(arguments: argparse.Namespace) -> list[str]:
    words: list[str] = arguments.words
    return words[1:] if words[0] == "--" else words


def replace_process(command: Sequence[str], variables: Mapping[str, str]) -> NoReturn:
    """Replace this process, so that signals and the exit status are the command's own."""
    sys.stdout.flush()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python's SIG_IGN would be inherited.
    try:
        os.execvpe(command[0], list(command), variables)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"Cannot run {command[0]!r}: {reason}. Name a program on PATH, or give its path."
        ) from error
