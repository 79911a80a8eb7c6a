"""How commands talk to a running stack."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rclpy.exceptions import InvalidNamespaceException

from edge_vla_agent.client import Client, NoStackError
from edge_vla_common.errors import InputError
from edge_vla_common.types.result import InstructionResult, Phase, Progress
from edge_vla_tools.cli.output import ProgressLines, note

_WATCH_PERIOD_S = 0.1


@contextmanager
def connect(namespace: str = "") -> Iterator[Client]:
    """A client for a command, to which a missing stack is bad usage."""
    try:
        with Client(namespace=namespace) as client:
            yield client
    except NoStackError as error:
        raise InputError(error.message) from error
    except InvalidNamespaceException as error:
        raise InputError(
            f"'{namespace}' is no ROS namespace. Use letters, digits, _ and /."
        ) from error


@contextmanager
def interrupted_by_termination() -> Iterator[None]:
    """Take SIGTERM and a closed terminal for Ctrl-C, so that no goal outlives its command."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` is respected.
                    signal.signal(number, signal.default_int_handler)
                    undo.callback(signal.signal, number, signal.SIG_DFL)
            # A script's background job starts deaf to Ctrl-C, and its arm would move on.
            if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                undo.callback(signal.signal, signal.SIGINT, signal.SIG_IGN)
        yield


def follow_goal(
    client: Client,
    instruction: str,
    *,
    dry_run: bool = False,
    check_stack: Callable[[], None] = lambda: None,
) -> InstructionResult:
    """Run a goal and show its progress. Ctrl-C cancels it, and its result is still returned.

    ``check_stack`` is called often, and may raise to abandon the goal.
    """
    show = ProgressLines()
    confirming = False

    def hear(progress: Progress) -> None:
        nonlocal confirming
        show(progress)
        if progress.phase is Phase.CONFIRMING and not confirming:
            note(
                "          The path is on show in RViz. Run `edge-vla confirm` to let it go ahead."
            )
        confirming = progress.phase is Phase.CONFIRMING

    goal = client.start(instruction, dry_run=dry_run, on_progress=hear)
    try:
        while not goal.wait(_WATCH_PERIOD_S):
            check_stack()
    except KeyboardInterrupt:
        goal.cancel()
        note("Cancelling.")
    return goal.result()
