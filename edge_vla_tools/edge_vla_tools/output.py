"""Presents the progress and results of commands, and maps results to exit statuses.

Commands print through this module, which escapes terminal control characters.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TextIO

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.terminal import printable
from edge_vla_common.types.result import InstructionResult, Outcome, outcome_of

SUCCEEDED, FAILED, BAD_INPUT, DECLINED = 0, 1, 2, 3
"""The exit statuses. ``DECLINED`` is for a question or a refusal."""
CONFIRMATION_HINT = (
    "Control is waiting for approval of the path. Run `edge-vla confirm` to give it."
)

_STATUSES_BY_SEVERITY = (SUCCEEDED, DECLINED, FAILED, BAD_INPUT)


def exit_status(outcome: Outcome, code: ErrorCode) -> int:
    if code in (ErrorCode.INVALID_INPUT, ErrorCode.INVALID_CONFIGURATION):
        return BAD_INPUT
    if outcome in (Outcome.DONE, Outcome.PLANNED):
        return SUCCEEDED
    return DECLINED if outcome in (Outcome.QUESTION, Outcome.REFUSED) else FAILED


def worst_status(*statuses: int) -> int:
    return max(statuses, key=_STATUSES_BY_SEVERITY.index)


def exit_status_of_error(error: EdgeVlaError) -> int:
    return exit_status(outcome_of(error.code), error.code)


def as_edge_vla_error(error: Exception | KeyboardInterrupt) -> EdgeVlaError:
    """Convert the exception that ended a command to an error code and a message."""
    if isinstance(error, EdgeVlaError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return EdgeVlaError(ErrorCode.CANCELLED, "Interrupted.")
    if isinstance(error, OSError):
        return EdgeVlaError(
            ErrorCode.NOT_READY, f"{error}. Check the permissions and the free disk space."
        )
    return EdgeVlaError(
        ErrorCode.INTERNAL_ERROR, f"Internal error: {type(error).__name__}: {error}"
    )


def note(text: str) -> None:
    """Print progress or a warning on standard error. Standard output is reserved for results."""
    print(printable(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    """Print a result. If the pipe is closed, as by ``head``, all further output is dropped."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def require_yes(
    question: str, otherwise: str, remedy: str = "To skip the question, give --yes."
) -> None:
    """Ask on standard error, and raise unless told yes. ``otherwise`` says what was not done."""
    print(printable(f"{question} [y/N] "), end="", file=sys.stderr, flush=True)
    answer = sys.stdin.buffer.readline() if sys.stdin else b""
    if not answer:
        note("")
        raise InputError(f"There was no answer, so {otherwise}. {remedy}")
    if answer.strip().lower() not in (b"y", b"yes"):
        raise EdgeVlaError(ErrorCode.CANCELLED, f"Cancelled. {otherwise.capitalize()}.")


def outcome_line(outcome: str, code_name: str, message: str) -> str:
    """A result as one line, such as ``failed (NO_PATH): ...``. The code ``OK`` is left out."""
    return f"{outcome}{'' if code_name == 'OK' else f' ({code_name})'}: {message}"


def without_repeats(report: Callable[[str], None]) -> Callable[[str], None]:
    """Wrap a progress callback, so that it is called only when the text changes."""
    last = ""

    def report_change(text: str) -> None:
        nonlocal last
        if text and text != last:
            last = text
            report(text)

    return report_change


@dataclass
class Results:
    """Prints each instruction's result, as text or as JSON, and tracks the worst exit status."""

    stream: TextIO
    as_json: bool
    count: int = 0
    exit_status: int = SUCCEEDED

    def add(self, result: InstructionResult, **extra_fields: Any) -> None:
        status = exit_status(result.outcome, result.code)
        self.exit_status = worst_status(self.exit_status, status)
        self.count += 1
        if self.as_json:
            print(json.dumps(result.to_json() | extra_fields), file=self.stream, flush=True)
        elif status == BAD_INPUT:
            note(f"edge-vla: {result.message}")
        else:
            lines = [outcome_line(result.outcome.value, result.code.name, result.message)]
            for step in result.steps if result.outcome is Outcome.PLANNED else ():
                target = f", target at {list(step.target_px)}" if step.target_px else ""
                lines.append(f"  object at pixel {list(step.object_px)}{target}")
            print(printable("\n".join(lines)), file=self.stream, flush=True)


@contextmanager
def reserved_stdout() -> Iterator[TextIO]:
    """Yield the real standard output. All else printed, by native libraries too, goes to stderr."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "w", errors="backslashreplace") as stream:
        os.dup2(2, 1)
        try:
            yield stream
        finally:
            sys.stdout.flush()
            os.dup2(stream.fileno(), 1)


@contextmanager
def results_of(instructions: Sequence[str], as_json: bool) -> Iterator[Results]:
    """Reserve standard output for the results of these instructions.

    If the command raises, each instruction that has no result yet still gets a JSON object.
    """
    with reserved_stdout() as stream:
        results = Results(stream, as_json)
        try:
            yield results
        except (Exception, KeyboardInterrupt) as error:
            for instruction in instructions[results.count :] if as_json else ():
                results.add(InstructionResult.of_error(instruction, as_edge_vla_error(error)))
            raise


def replace_images(value: Any, replacement: Callable[[dict[str, str]], Any]) -> Any:
    """Copy a JSON value, replacing each image: an object of ``mime_type`` and base64 ``data``."""
    if isinstance(value, list):
        return [replace_images(each, replacement) for each in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"mime_type", "data"} and str(value["mime_type"]).startswith("image/"):
        return replacement(value)
    return {key: replace_images(each, replacement) for key, each in value.items()}
