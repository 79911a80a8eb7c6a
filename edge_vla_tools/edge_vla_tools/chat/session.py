"""Runs a chat against a stack on ROS."""

import contextlib
import importlib
import io
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edge_vla_agent.client import Client
from edge_vla_agent.skills import CallResult, SkillDescription
from edge_vla_common.types.result import Outcome
from edge_vla_tools.chat.terminal import HELP, Conversation, Terminal, read_requests
from edge_vla_tools.cli.connection import connect, interrupted_by_termination
from edge_vla_tools.cli.output import FAILED, SUCCEEDED, exit_status, note, worst_status

_POLL_S = 0.02


class _ClientStack:
    """A `Stack` on which Ctrl-C cancels the running call, and still waits to hear how it ended."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.is_interrupted = self.must_end = False

    def list_skills(self) -> list[SkillDescription]:
        return self._client.list_skills()

    def call(self, skill: str, arguments: Mapping[str, Any], **options: Any) -> CallResult:
        if self.is_interrupted:  # The last call ended well, just as it was cancelled.
            raise KeyboardInterrupt
        # Ctrl-C only sets the flag here, so that it can never leave a call running unseen.
        with contextlib.ExitStack() as undo:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if (usual := signal.getsignal(number)) != signal.SIG_IGN:
                    undo.callback(signal.signal, number, usual)
                    signal.signal(number, self._note_signal)
            call = self._client.start_call(skill, arguments, **options)
            while not call.wait(_POLL_S):
                if self.is_interrupted:
                    call.cancel()
        if self.is_interrupted and options.get("dry_run"):
            raise KeyboardInterrupt  # It did nothing, and a long wait for the planner may follow.
        return call.result()

    def _note_signal(self, number: int, _: object) -> None:
        self.is_interrupted = True
        self.must_end |= number != signal.SIGINT


def chat(conversation: Conversation, namespace: str, pictures: Path | None, as_json: bool) -> int:
    """The exit status is 0 from a terminal, and that of the worst request from a pipe."""
    is_interactive, status = sys.stdin.isatty(), SUCCEEDED
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="surrogateescape")  # One bad line is refused on its own.
    with interrupted_by_termination(), connect(namespace) as client:
        stack = _ClientStack(client)
        stack.list_skills()  # With no stack, say so before anything is typed.
        terminal = Terminal(stack, conversation, pictures, as_json=as_json)

        def end(number: int, frame: object) -> None:
            stack.must_end = True
            raise KeyboardInterrupt

        if is_interactive:
            with contextlib.suppress(ImportError):
                importlib.import_module("readline")  # It gives `input` editing and history.
            signal.signal(signal.SIGTERM, end)
            note(HELP)
        for request in read_requests(is_interactive=is_interactive):
            stack.is_interrupted = False
            ending = terminal.serve(request)
            status = worst_status(status, exit_status(ending.outcome, ending.code))
            halted = stack.is_interrupted or ending.outcome is Outcome.CANCELLED
            if stack.must_end or (halted and not is_interactive):
                return FAILED  # The lines that follow were written before the arm was stopped.
    return SUCCEEDED if is_interactive else status
