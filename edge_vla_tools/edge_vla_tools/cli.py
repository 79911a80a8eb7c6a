"""The ``edge-vla`` command line, as it runs inside the runtime."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from edge_vla_common.errors import EdgeVlaError
from edge_vla_tools import commands
from edge_vla_tools.output import exit_status_of_error, explain, note

_EPILOG = (
    "Exit status: 0 done or planned, 1 failed or cancelled, 2 bad usage or input, "
    "3 question or refusal."
)


def build_parser() -> argparse.ArgumentParser:
    """The parser of every command. It needs only the standard library."""
    parser = argparse.ArgumentParser(
        prog="edge-vla",
        description="Tell a robot arm what to do in plain words, fully offline.",
        epilog=_EPILOG,
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        summary = (module.__doc__ or "").strip()
        subparser = subparsers.add_parser(
            found.name, help=summary.splitlines()[0], description=summary
        )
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
