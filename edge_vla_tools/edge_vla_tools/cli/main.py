"""The ``edge-vla`` command line, as it runs inside the runtime."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import entry_points

from edge_vla_common.errors import EdgeVlaError
from edge_vla_tools.cli.output import exit_status_of_error, explain, note

_EPILOG = (
    "Exit status: 0 done or planned, 1 failed or cancelled, 2 bad usage or input, "
    "3 question or refusal."
)


def build_parser(packages: Iterable[str] = ()) -> argparse.ArgumentParser:
    """The parser of the commands in these packages, or by default in all installed ones."""
    packages = packages or [entry.value for entry in entry_points(group="edge_vla.commands")]
    modules = {
        found.name: f"{package}.{found.name}"
        for package in packages
        for found in pkgutil.iter_modules(importlib.import_module(package).__path__)
    }
    parser = argparse.ArgumentParser(
        prog="edge-vla",
        description="Tell a robot arm what to do in plain words, fully offline.",
        epilog=_EPILOG,
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in sorted(modules):
        module = importlib.import_module(modules[name])
        summary = (module.__doc__ or "").strip()
        subparser = subparsers.add_parser(name, help=summary.splitlines()[0], description=summary)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except (EdgeVlaError, OSError, KeyboardInterrupt) as error:
        cause = explain(error)
        note(f"edge-vla: {cause.message}")
        return exit_status_of_error(cause)


if __name__ == "__main__":
    sys.exit(main())
