"""Runs a study as a command."""

from collections.abc import Callable

from edge_vla_common.errors import EdgeVlaError
from edge_vla_tools.output import as_edge_vla_error, exit_status_of_error, note


def exit_status_of(run: Callable[[], None]) -> int:
    """Run a study. If it fails, print the cause without a traceback."""
    try:
        run()
    except (EdgeVlaError, OSError, KeyboardInterrupt) as error:
        cause = as_edge_vla_error(error)
        note(cause.message)
        return exit_status_of_error(cause)
    return 0
