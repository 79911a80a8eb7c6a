"""Runs a chat session against a ROS stack, and handles Ctrl-C during it."""

import contextlib
import importlib
import io
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from edge_vla_agent.client import Client
from edge_vla_agent.skills import CallResult, SkillDescription
from edge_vla_common.types.result import Outcome
from edge_vla_tools.chat.listening import Listener
from edge_vla_tools.chat.terminal import HELP, Conversation, Said, Terminal, read_requests
from edge_vla_tools.connection import connect
from edge_vla_tools.output import FAILED, SUCCEEDED, exit_status, note, worst_status
from edge_vla_tools.signals import handling_stop_signals

_POLL_S = 0.02


class _ClientStack:
    """Implements `Stack`. Ctrl-C cancels the running call, and then waits for its result."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.is_interrupted = self.must_exit = False

    def list_skills(self) -> list[SkillDescription]:
        return self._client.list_skills()

    def call(self, skill: str, arguments: Mapping[str, Any], **options: Any) -> CallResult:
        if self.is_interrupted:  # The previous call succeeded just as Ctrl-C arrived.
            raise KeyboardInterrupt
        # The handler only sets a flag, because an exception could leave the call running.
        with handling_stop_signals(self._on_signal):
            call = self._client.start_call(skill, arguments, **options)
            while not call.wait(_POLL_S):
                if self.is_interrupted:
                    call.cancel()
        if self.is_interrupted and options.get("dry_run"):
            raise KeyboardInterrupt  # There is no effect to report, so end the turn at once.
        return call.result()

    def _on_signal(self, signal_number: int, _: object) -> None:
        self.is_interrupted = True
        self.must_exit |= signal_number != signal.SIGINT


def chat(
    conversation: Conversation,
    namespace: str,
    pictures: Path | None,
    as_json: bool,
    speech: Iterable[tuple[Said, float]] | None = None,
) -> int:
    """Serve requests until the input ends, and return the exit status.

    The status is 0 for an interactive or spoken session, and the worst request's for piped input.
    """
    is_interactive, status = sys.stdin.isatty() or speech is not None, SUCCEEDED
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="surrogateescape")  # Invalid UTF-8 fails only one request.
    with connect(namespace) as client:
        stack = _ClientStack(client)
        stack.list_skills()  # If no stack is running, this fails before the user types anything.
        terminal = Terminal(stack, conversation, pictures, as_json=as_json)

        def exit_session(signal_number: int, frame: object) -> None:
            stack.must_exit = True
            raise KeyboardInterrupt

        if is_interactive:
            with contextlib.suppress(ImportError):
                importlib.import_module("readline")  # Adds line editing and history to `input`.
            signal.signal(signal.SIGTERM, exit_session)
            note(HELP)
        requests: Iterable[Said] = map(Said, read_requests(is_interactive=is_interactive))
        if speech is not None:
            note('Listening. Say or type "stop" to stop the arm.')
            requests = Listener(stack).requests(speech, _typed_lines())
        for said in requests:
            response = terminal.serve(said.text, said.doubt)
            status = worst_status(status, exit_status(response.outcome, response.code))
            was_cancelled = stack.is_interrupted or response.outcome is Outcome.CANCELLED
            if stack.must_exit or (was_cancelled and not is_interactive):
                return FAILED  # The remaining piped requests assume that this one was completed.
            stack.is_interrupted = False
    return SUCCEEDED if is_interactive else status


def _typed_lines() -> Iterator[str]:
    """Standard input, unbuffered: a thread that waits in its buffer would abort Python's exit."""
    with io.FileIO(sys.stdin.fileno(), closefd=False) as keyboard:
        for line in keyboard:
            yield line.decode(errors="surrogateescape")
