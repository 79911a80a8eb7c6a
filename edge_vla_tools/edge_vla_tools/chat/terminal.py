"""Reads requests, and prints how each ended."""

import json
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from pydantic import ValidationError

from edge_vla_agent.skills import Effect, Image
from edge_vla_agent.skills.arguments import arguments_from_json
from edge_vla_agent.skills.registry import unknown_skill
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import check_instruction
from edge_vla_common.types.result import Outcome
from edge_vla_tools.chat.direct import is_halt
from edge_vla_tools.chat.turn import Ending, Stack, Turn
from edge_vla_tools.cli.output import note, show

HELP = (
    'Say what to do ("put the red cube in the bin"), or ask ("what is on the table?", "where did '
    'you last see the ball?"). /skills lists the skills, /NAME {JSON} calls one, and /quit ends '
    "the chat. Ctrl-C cancels what is running."
)
_QUITS = ("/quit", "/exit", "quit", "exit")


class Conversation(Protocol):
    """Decides which calls a request needs, and makes them."""

    def respond(self, turn: Turn) -> Ending:
        """Raise `EdgeVlaError`, or return how it ended."""

    def drop_plan(self) -> None:
        """Forget a plan that waits for a yes, since the user has gone on to something else."""


def read_requests(*, is_interactive: bool) -> Iterator[str]:
    """Until the input ends. Ctrl-C at the prompt ends it too."""
    while True:
        try:
            line = input("> " if is_interactive and sys.stdout.isatty() else "").strip()
        except EOFError:
            return
        except KeyboardInterrupt:
            if is_interactive:
                return
            raise
        if line.lower() in _QUITS:
            return
        if line:
            yield line


class Terminal:
    """Serves one request at a time. Results go to standard output, and progress to the other."""

    def __init__(
        self, stack: Stack, conversation: Conversation, pictures: Path | None, *, as_json: bool
    ) -> None:
        self._stack, self._conversation = stack, conversation
        self._pictures, self._as_json = pictures, as_json

    def serve(self, request: str) -> Ending:
        turn = Turn(request, self._stack, lambda text: note(_printable(text)))
        try:
            ending = self._respond(turn)
        except EdgeVlaError as error:
            ending = Ending.of_error(error)
        except KeyboardInterrupt:
            told = " ".join(["Interrupted.", *(each.message for each in turn.results)])
            ending = Ending(Outcome.CANCELLED, ErrorCode.CANCELLED, told)
        self._print(turn, ending)
        return ending

    def _respond(self, turn: Turn) -> Ending:
        request = turn.request
        if request.lower() in ("/help", "help", "?"):
            return _answer(HELP)
        if is_halt(request):  # No model stands between this and the arm.
            self._conversation.drop_plan()
            return Ending.of_call(turn.run("stop", {}, ""), changes_things=True)
        if not request.startswith("/"):
            check_instruction(request)
            return self._conversation.respond(turn)
        skills = turn.skills()
        name, _, arguments = request[1:].partition(" ")
        if name == "skills":
            return _answer(
                "".join(f"\n{each.name}: {each.description}" for each in skills.values())
            )
        if name not in skills:
            raise unknown_skill(name, skills)
        self._conversation.drop_plan()
        result = turn.run(name, arguments_from_json(arguments), turn.trace_id)
        return Ending.of_call(result, changes_things=skills[name].effect is not Effect.READS)

    def _print(self, turn: Turn, ending: Ending) -> None:
        paths: list[str] = []
        outputs = [self._with_files(each.output, turn, paths) for each in turn.results]
        if self._as_json:
            calls = [
                r.to_json() | {"output": o} for r, o in zip(turn.results, outputs, strict=True)
            ]
            fields = {
                "request": turn.request,
                "outcome": ending.word,
                "code": ending.code.name,
                "message": ending.message,
                "calls": calls,
                "pictures": paths,
                "trace_id": turn.trace_id,
            }
            show(json.dumps(fields))
            return
        code = "" if ending.code is ErrorCode.OK else f" ({ending.code.name})"
        show(_printable(f"{ending.word}{code}: {ending.message}").replace("\n", "\n  "))
        for path in paths:
            show(f"picture: {path}")

    def _with_files(self, value: Any, turn: Turn, paths: list[str]) -> Any:
        """The output, with each picture saved and its path in its place."""
        if isinstance(value, list):
            return [self._with_files(each, turn, paths) for each in value]
        if not isinstance(value, Mapping):
            return value
        try:
            image = Image.model_validate(value)
            content = image.content
        except (ValidationError, ValueError):
            return {key: self._with_files(each, turn, paths) for key, each in value.items()}
        name = f"{turn.trace_id[:12]}-{len(paths) + 1}.{image.mime_type.partition('/')[2]}"
        try:
            self._pictures = self._pictures or Path(tempfile.mkdtemp(prefix="edge-vla-chat-"))
            self._pictures.mkdir(parents=True, exist_ok=True)
            (self._pictures / name).write_bytes(content)
        except OSError as error:
            note(f"edge-vla: Cannot save a picture: {error}. Choose a folder with --pictures.")
            return None
        paths.append(str(self._pictures / name))
        return paths[-1]


def _answer(text: str) -> Ending:
    return Ending(Outcome.DONE, ErrorCode.OK, text, is_answer=True)


def _printable(text: str) -> str:
    """A model's or a card's words must not steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)
