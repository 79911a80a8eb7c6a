"""Connects a command to a running stack, and follows a goal on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rclpy.exceptions import InvalidNamespaceException

from edge_vla_agent.client import Client, NoStackError, ResultT, RunningGoal
from edge_vla_common.errors import InputError
from edge_vla_common.types.result import InstructionResult, Phase, Progress
from edge_vla_tools.output import CONFIRMATION_HINT, note
from edge_vla_tools.signals import handling_stop_signals

_POLL_S = 0.1


@contextmanager
def connect(namespace: str = "", timeout_s: float = 10.0) -> Iterator[Client]:
    """Yield a client, and raise `InputError` if no stack is running.

    Meanwhile SIGTERM and a closed terminal act like Ctrl-C, so that no goal outlives its command.
    """
    try:
        with (
            handling_stop_signals(),
            Client(namespace=namespace, connect_timeout_s=timeout_s) as client,
        ):
            yield client
    except NoStackError as error:
        raise InputError(error.message) from error
    except InvalidNamespaceException as error:
        raise InputError(
            f"'{namespace}' is not a ROS namespace. Use letters, digits, _ and /."
        ) from error


def follow_goal(
    client: Client,
    instruction: str,
    *,
    dry_run: bool = False,
    check_stack: Callable[[], None] = lambda: None,
) -> InstructionResult:
    """Run a goal as `wait_or_cancel` does, and print each phase."""
    last_line = ""

    def on_progress(progress: Progress) -> None:
        nonlocal last_line
        line = progress.phase.value
        if progress.step_count > 1:
            line += f", step {progress.step} of {progress.step_count}"
        if progress.retries:
            line += f", retry {progress.retries}"
        if line != last_line:
            last_line = line
            note(f"{progress.elapsed_s:6.1f} s  {line}")
            if progress.phase is Phase.CONFIRMING:
                note(f"{'':10}{CONFIRMATION_HINT}")

    goal = client.start(instruction, dry_run=dry_run, on_progress=on_progress)
    return wait_or_cancel(goal, check_stack)


def wait_or_cancel(goal: RunningGoal[ResultT], check: Callable[[], None] = lambda: None) -> ResultT:
    """Return a goal's result, even if Ctrl-C cancels it. ``check`` may raise to stop waiting."""
    try:
        while not goal.wait(_POLL_S):
            check()
    except KeyboardInterrupt:
        goal.cancel()
        note("Cancelling.")
    return goal.result()
