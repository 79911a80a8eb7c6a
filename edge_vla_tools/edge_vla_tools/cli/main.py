"""The entry point of the ``edge-vla`` command: finds the subcommands, and runs the chosen one.

`edge_vla_tools.cli.commands` describes how to write a subcommand.
"""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import entry_points
from types import ModuleType
from typing import Any, NoReturn

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.terminal import printable
from edge_vla_tools.cli.commands import ENTRY_POINT_GROUP, Needs
from edge_vla_tools.output import as_edge_vla_error, exit_status_of_error, note

_EPILOG = (
    "Exit status: 0 done or planned, 1 failed or cancelled, 2 bad usage or input, "
    "3 question or refusal."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # The message may quote control characters.


def build_parser(packages: Iterable[str] = ()) -> argparse.ArgumentParser:
    """Build the parser of the commands in these packages, or by default in all installed ones."""
    packages = packages or [entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)]
    modules = {
        f"{package}.{found.name}"
        for package in packages
        for found in pkgutil.iter_modules(importlib.import_module(package).__path__)
    }
    commands = sorted(map(importlib.import_module, modules), key=_command_name)
    parser = _Parser(
        prog="edge-vla",
        description="Tell a robot arm what to do in plain words, fully offline.",
        epilog=_EPILOG,
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    actions_by_command = {
        _command_name(module): _add_command(subparsers, module)
        for module in commands
        if not hasattr(module, "PARENT_COMMAND")
    }
    for module in commands:
        if hasattr(module, "PARENT_COMMAND"):
            _add_command(actions_by_command[module.PARENT_COMMAND], module)
    return parser


def _command_name(module: ModuleType) -> str:
    return module.__name__.rpartition(".")[2].replace("_", "-")


def _add_command(subparsers: Any, module: ModuleType) -> Any:
    """Add a module's parser, and return the subparsers of its actions, if it has any."""
    description = (module.__doc__ or "").strip()
    parser = subparsers.add_parser(
        _command_name(module), help=description.partition("\n")[0], description=description
    )
    parser.set_defaults(run=module.run, needs=getattr(module, "needs", lambda _: Needs()))
    return module.add_arguments(parser)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    arguments = build_parser().parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except (EdgeVlaError, OSError, KeyboardInterrupt) as error:
        cause = as_edge_vla_error(error)
        note(f"edge-vla: {cause.message}")
        return exit_status_of_error(cause)


if __name__ == "__main__":
    sys.exit(main())
