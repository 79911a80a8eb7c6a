"""How commands show progress and results, and the exit status that follows from them."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import InstructionResult, Outcome, Progress, outcome_of

SUCCEEDED, FAILED, BAD_INPUT, DECLINED = 0, 1, 2, 3
_WORST_LAST = (SUCCEEDED, DECLINED, FAILED, BAD_INPUT)


def exit_status(outcome: Outcome, code: ErrorCode) -> int:
    if code in (ErrorCode.INVALID_INPUT, ErrorCode.INVALID_CONFIGURATION):
        return BAD_INPUT
    if outcome in (Outcome.DONE, Outcome.PLANNED):
        return SUCCEEDED
    return DECLINED if outcome in (Outcome.QUESTION, Outcome.REFUSED) else FAILED


def worst_status(*statuses: int) -> int:
    return max(statuses, key=_WORST_LAST.index)


def exit_status_of_error(error: EdgeVlaError) -> int:
    return exit_status(outcome_of(error.code), error.code)


def as_edge_vla_error(error: Exception | KeyboardInterrupt) -> EdgeVlaError:
    """Whatever ended a command, as a code and a sentence."""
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
    """Tell the user how things are going. Standard output is kept for results."""
    print(text, file=sys.stderr, flush=True)


def show(text: str) -> None:
    """Print a result. If the reader has left, as `head` does, the rest is dropped."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class ProgressLines:
    """Prints a line whenever a goal enters another phase."""

    def __init__(self) -> None:
        self._last = ""

    def __call__(self, progress: Progress) -> None:
        line = progress.phase.value
        if progress.step_count > 1:
            line += f", step {progress.step} of {progress.step_count}"
        if progress.retries:
            line += f", retry {progress.retries}"
        if line != self._last:
            self._last = line
            note(f"{progress.elapsed_s:6.1f} s  {line}")


class Results:
    """Prints each instruction's result, as a sentence or as JSON."""

    def __init__(self, stream: TextIO, as_json: bool) -> None:
        self._stream = stream
        self._as_json = as_json
        self.count = 0
        self.exit_status = SUCCEEDED

    def add(self, result: InstructionResult, **extra_fields: Any) -> None:
        status = exit_status(result.outcome, result.code)
        self.exit_status = worst_status(self.exit_status, status)
        self.count += 1
        if self._as_json:
            print(json.dumps(result.to_json() | extra_fields), file=self._stream, flush=True)
        elif status == BAD_INPUT:
            note(f"edge-vla: {result.message}")
        else:
            code = "" if result.code is ErrorCode.OK else f" ({result.code.name})"
            lines = [f"{result.outcome.value}{code}: {result.message}"]
            for step in result.steps if result.outcome is Outcome.PLANNED else ():
                target = f", target at {list(step.target_px)}" if step.target_px else ""
                lines.append(f"  object at pixel {list(step.object_px)}{target}")
            print("\n".join(lines), file=self._stream, flush=True)


@contextmanager
def results_of(instructions: Sequence[str], as_json: bool) -> Iterator[Results]:
    """Reserve standard output for results.

    Native libraries print there too, so meanwhile its descriptor leads to standard error. If an
    error ends the command, each instruction that has no result yet still gets its JSON object.
    """
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "w", errors="backslashreplace") as stream:
        os.dup2(2, 1)
        results = Results(stream, as_json)
        try:
            yield results
        except (Exception, KeyboardInterrupt) as error:
            for instruction in instructions[results.count :] if as_json else ():
                results.add(InstructionResult.of_error(instruction, as_edge_vla_error(error)))
            raise
        finally:
            sys.stdout.flush()
            os.dup2(stream.fileno(), 1)
