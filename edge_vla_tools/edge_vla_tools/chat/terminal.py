"""The chat's text interface: reads requests, handles built-in commands, and prints responses."""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from edge_vla_agent.skills import Effect, Image
from edge_vla_agent.skills.arguments import arguments_from_json
from edge_vla_agent.skills.registry import unknown_skill
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.privacy import make_private, make_private_folder
from edge_vla_common.types.plan import check_instruction
from edge_vla_common.types.result import Outcome
from edge_vla_reasoning.interpreters.request_kind import classify, read_request
from edge_vla_tools.chat.turn import Response, Stack, Turn
from edge_vla_tools.output import note, outcome_line, replace_images, show

HELP = (
    'Say what to do ("put the red cube in the bin"), or ask ("what is on the table?", "where did '
    'you last see the ball?"). /skills lists the skills, /NAME {JSON} calls one, and /quit ends '
    "the chat. Ctrl-C cancels what is running."
)
_QUIT_COMMANDS = ("/quit", "/exit", "quit", "exit")
_CONFIRMATION_LIFETIME_S = 60.0


@dataclass(frozen=True)
class Said:
    """A request. ``doubt`` is why a transcript must be confirmed before it can move anything."""

    text: str
    doubt: str = ""


def is_quit(text: str) -> bool:
    return text.lower().rstrip(".!") in _QUIT_COMMANDS


class Conversation(Protocol):
    """Decides which calls a request needs, and makes them."""

    def respond(self, turn: Turn) -> Response:
        """Handle the turn's request. A failure may be returned, or raised as `EdgeVlaError`."""

    def drop_plan(self) -> None:
        """Forget any plan that waits for approval, because the user has moved on."""


def read_requests(*, is_interactive: bool) -> Iterator[str]:
    """Yield the lines of standard input until it ends, the user quits, or Ctrl-C at a prompt."""
    while True:
        try:
            line = input("> " if is_interactive and sys.stdout.isatty() else "").strip()
        except EOFError:
            return
        except KeyboardInterrupt:
            if is_interactive:
                return
            raise
        if is_quit(line):
            return
        if line:
            yield line


@dataclass
class Terminal:
    """Serves one request at a time. Responses go to standard output, progress to standard error."""

    stack: Stack
    conversation: Conversation
    pictures: Path | None  # Where images are saved. None for a new temporary folder.
    as_json: bool
    _unconfirmed: str = ""  # A doubtful transcript that waits for a yes.
    _unconfirmed_until_s: float = 0.0

    def serve(self, request: str, doubt: str = "") -> Response:
        """Serve a request. With a ``doubt`` about its transcript, first ask whether it is right."""
        turn = Turn(request, self.stack, note)
        try:
            self._settle_doubt(turn, doubt)
            response = self._respond(turn)
        except EdgeVlaError as error:
            response = Response.of_error(error)
        except KeyboardInterrupt:
            message = " ".join(["Interrupted.", *(each.message for each in turn.results)])
            response = Response(Outcome.CANCELLED, ErrorCode.CANCELLED, message)
        self._print(turn, response)
        return response

    def _settle_doubt(self, turn: Turn, doubt: str) -> None:
        """Raise a question about a doubtful request. After a yes, put that request in the turn."""
        unconfirmed, self._unconfirmed = self._unconfirmed, ""
        agrees = read_request(turn.request).agrees if unconfirmed else None
        if agrees is False or (agrees and time.monotonic() > self._unconfirmed_until_s):
            raise EdgeVlaError(ErrorCode.NOT_UNDERSTOOD, "Nothing was done. Say it again.")
        if agrees:
            turn.request = unconfirmed
        # A question mark alone makes no question: "Open the gripper?" would call that skill.
        if doubt and not classify(turn.request.rstrip("? ")).is_question:
            self._unconfirmed = turn.request
            self._unconfirmed_until_s = time.monotonic() + _CONFIRMATION_LIFETIME_S
            raise EdgeVlaError(
                ErrorCode.NEEDS_CONFIRMATION,
                f'Did you say "{turn.request}"? I am not sure, because {doubt}. Say yes or no.',
            )

    def _respond(self, turn: Turn) -> Response:
        request = turn.request
        if request.lower() in ("/help", "help", "?"):
            return _answer(HELP)
        if read_request(request).is_stop:  # A stop never waits for a model.
            self.conversation.drop_plan()
            return Response.of_call(turn.run("stop", {}, ""), changes_things=True)
        if not request.startswith("/"):
            check_instruction(request)
            return self.conversation.respond(turn)
        skills = turn.skills()
        name, _, arguments = request[1:].partition(" ")
        if name == "skills":
            return _answer("".join(f"\n{key}: {each.description}" for key, each in skills.items()))
        if name not in skills:
            raise unknown_skill(name, skills)
        self.conversation.drop_plan()
        result = turn.run(name, arguments_from_json(arguments), turn.trace_id)
        return Response.of_call(result, changes_things=skills[name].effect is not Effect.READS)

    def _print(self, turn: Turn, response: Response) -> None:
        paths: list[str] = []
        calls = [
            replace_images(each.to_json(), lambda image: self._save_image(image, turn, paths))
            for each in turn.results
        ]
        if self.as_json:
            fields = {
                "request": turn.request,
                "outcome": response.word,
                "code": response.code.name,
                "message": response.message,
                "calls": calls,
                "pictures": paths,
                "trace_id": turn.trace_id,
            }
            show(json.dumps(fields))
            return
        line = outcome_line(response.word, response.code.name, response.message)
        show(line.replace("\n", "\n  "))
        for path in paths:
            show(f"picture: {path}")

    def _save_image(self, fields: dict[str, str], turn: Turn, paths: list[str]) -> str | None:
        """Save an image, add its path to ``paths`` and return it. Return None on failure."""
        try:
            image = Image.model_validate(fields)
            name = f"{turn.trace_id[:12]}-{len(paths) + 1}.{image.mime_type.partition('/')[2]}"
            self.pictures = self.pictures or Path(tempfile.mkdtemp(prefix="edge-vla-chat-"))
            make_private_folder(self.pictures)
            (self.pictures / name).write_bytes(image.content)
            make_private(self.pictures / name)
        except (OSError, ValueError) as error:
            note(f"edge-vla: Cannot save a picture: {error}. Choose a folder with --pictures.")
            return None
        paths.append(str(self.pictures / name))
        return paths[-1]


def _answer(text: str) -> Response:
    return Response(Outcome.DONE, ErrorCode.OK, text, is_answer=True)
