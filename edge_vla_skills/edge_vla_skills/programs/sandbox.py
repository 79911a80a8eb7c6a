"""Runs a program in Monty, a restricted Python interpreter in a separate process.

The program can act only by pausing to request a function call from this process. It is stopped by
leaving a request unanswered, or by killing the interpreter. The program can catch neither.
"""

import contextlib
import math
import os
import re
import signal
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pydantic_monty as monty

from edge_vla_agent.parameters.programs import ProgramParameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode

_WATCH_PERIOD_S = 0.02
_MAX_RECURSION = 200
_MAX_REQUESTS = 100_000  # Calls and sleeps in one run.
_MAX_ERROR_CHARACTERS = 1000
_COMPILE_TIMEOUT_S = 60.0
_MAX_DEPTH = 32
_SURROGATE = re.compile(r"[\ud800-\udfff]")

Caller = Callable[[str, tuple[Any, ...], dict[str, Any], int], Any]
"""Executes a call, given the function's name, positional and keyword arguments, and line number."""


class CallError(Exception):
    """A failed call, which the program receives as a ``RuntimeError`` with the same text."""


class TooLargeError(ValueError):
    """A value exceeds the size limit."""


class UncaughtError(EdgeVlaError):
    """An exception that ended the program. ``text`` is the exception's message."""

    def __init__(self, kind: str, text: str, line: int) -> None:
        description = f"{kind}: {text:.{_MAX_ERROR_CHARACTERS}}" if text else kind
        location = f" in line {line}" if line else ""
        super().__init__(ErrorCode.PROGRAM_FAILED, f"The program failed{location}: {description}")
        self.text = text


def limit_error(reason: str, parameter: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.PROGRAM_LIMIT,
        f"The program was stopped: {reason}. The limit is the agent's programs.{parameter}.",
    )


def to_json_value(value: Any, max_characters: int) -> Any:
    """Copy a value as JSON data, with tuples as lists, or raise `ValueError`.

    The size is counted during the copy, because nested references to one list take little memory
    in the sandbox but grow exponentially as text.
    """
    remaining = max_characters

    def copy(each: Any, depth: int) -> Any:
        nonlocal remaining
        remaining -= len(each) + 2 if isinstance(each, str) else 2
        if remaining < 0:
            raise TooLargeError(f"it has over {max_characters} characters")
        if depth > _MAX_DEPTH:
            raise ValueError(f"it is nested over {_MAX_DEPTH} deep")
        if isinstance(each, list | tuple):
            return [copy(item, depth + 1) for item in each]
        if isinstance(each, dict):
            if not all(isinstance(key, str | int) for key in each):
                raise ValueError("a key of a dictionary is neither text nor an integer")
            return {str(copy(key, depth)): copy(item, depth + 1) for key, item in each.items()}
        if isinstance(each, float) and not math.isfinite(each):
            raise ValueError(f"it holds the number {each}")
        if isinstance(each, int) and each.bit_length() > 63:
            raise ValueError("it holds an integer of over 63 bits")
        if isinstance(each, str) and _SURROGATE.search(each):
            raise ValueError("it holds bytes that are not text")
        if each is None or isinstance(each, str | int | float):
            return each
        raise ValueError("it holds more than text, numbers, booleans, None, lists and dictionaries")

    return copy(value, 0)


def find_unsupported(source: str) -> tuple[int, str] | None:
    """Compile a source without running it. Return the line and the reason if Monty rejects it."""
    with _session(ProgramParameters(max_duration_s=_COMPILE_TIMEOUT_S)) as session:
        try:
            session.feed_start(f"pause()\n{source}")  # Execution stops at the added call.
        except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
            return max(_line_of(error) - 1, 1), error.display("msg")
        except monty.MontyError as error:
            return 1, f"The sandbox cannot read it: {error}"
    return None


@dataclass
class Sandbox:
    """One run of one program.

    Attributes:
        limits: The sandbox enforces the limits on CPU time, memory and output.
        cancel: Ends the run, even in a busy loop.
        functions: The names that the program may call.
        call: Executes those calls. It raises `CallError` for a failure that the program may catch.
            Any other error ends the run.
    """

    limits: ProgramParameters
    cancel: CancelToken
    functions: Collection[str]
    call: Caller
    printed: str = field(default="", init=False)
    _printed_too_much: bool = field(default=False, init=False)

    def run(self, source: str, variables: Mapping[str, Any]) -> Any:
        """Return the value of the last expression as JSON data, or raise `EdgeVlaError`."""
        self.cancel.raise_if_cancelled()
        with _session(self.limits) as session, self._watchdog(session.worker_pid):
            try:
                pause = session.feed_start(
                    source, inputs=dict(variables), print_callback=self._on_print
                )
                while True:
                    self._raise_if_ended()
                    if isinstance(pause, monty.MontyComplete):
                        return self._result_of(pause.output)
                    pause = self._answer(pause, source)
            except monty.MontyError as error:
                self._raise_if_ended()
                raise self._convert_error(error) from error

    def _answer(self, pause: monty.SyncSnapshot, source: str) -> monty.SyncSnapshot:
        """Answer the request at which the program has paused, and run it to its next pause."""
        if isinstance(pause, monty.NameLookupSnapshot):
            if pause.variable_name not in self.functions:
                return pause.resume()
            return pause.resume(value=_function_named(pause.variable_name))
        assert isinstance(pause, monty.FunctionSnapshot)  # Async snapshots never occur here.
        name = pause.function_name
        line = source.encode().count(b"\n", 0, pause.position.start) + 1
        if pause.is_os_function:
            if name != "time.sleep":
                raise EdgeVlaError(
                    ErrorCode.PROGRAM_FAILED,
                    f"The program was stopped in line {line}, at `{name}`: a program reaches no "
                    "file, network or environment.",
                )
            self.cancel.wait(min(pause.args[0], self.limits.max_duration_s))
            self._raise_if_ended()
            return pause.resume({"return_value": None})
        if name not in self.functions:
            return pause.resume({"exception": NameError(f"name '{name}' is not defined")})
        try:
            value = self.call(name, pause.args, pause.kwargs, line)
        except CallError as error:
            self._raise_if_ended()
            return pause.resume({"exception": RuntimeError(str(error))})
        self._raise_if_ended()
        return pause.resume({"return_value": value})

    def _on_print(self, _stream: str, text: str) -> None:
        remaining = self.limits.max_output_characters - len(self.printed)
        self.printed += text[:remaining]
        self._printed_too_much |= len(text) > remaining

    def _raise_if_ended(self) -> None:
        self.cancel.raise_if_cancelled()
        if self._printed_too_much:
            limit = self.limits.max_output_characters
            raise limit_error(f"it printed over {limit} characters", "max_output_characters")

    @contextlib.contextmanager
    def _watchdog(self, worker_pid: int | None) -> Iterator[None]:
        """Kill the interpreter on a cancel or excess output, since a busy loop never pauses."""
        assert worker_pid is not None
        run_ended = threading.Event()

        def watch() -> None:
            while not run_ended.wait(_WATCH_PERIOD_S):
                if self.cancel.cancelled or self._printed_too_much:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(worker_pid, signal.SIGKILL)
                    return

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            run_ended.set()
            watcher.join()

    def _result_of(self, value: Any) -> Any:
        try:
            return to_json_value(value, self.limits.max_output_characters)
        except TooLargeError as error:
            raise limit_error(
                f"its result is too long, as {error}", "max_output_characters"
            ) from error
        except ValueError as error:
            raise EdgeVlaError(
                ErrorCode.PROGRAM_FAILED,
                f"The program ran to its end, but its last value cannot be returned: {error}.",
            ) from error

    def _convert_error(self, error: monty.MontyError) -> EdgeVlaError:
        limits = self.limits
        compute_limit_error = limit_error(
            f"it computed for over {limits.max_compute_s:g} s", "max_compute_s"
        )
        if not isinstance(error, monty.MontySyntaxError | monty.MontyRuntimeError):
            if isinstance(error, monty.MontyCrashedError) and error.timed_out:
                return compute_limit_error
            return EdgeVlaError(ErrorCode.PROGRAM_FAILED, f"The program's sandbox failed: {error}")
        cause, text = error.exception(), error.display("msg")
        if isinstance(cause, TimeoutError) and "limit exceeded" in text:
            return compute_limit_error
        if isinstance(cause, MemoryError) and "limit" in text:
            return limit_error(f"it needed over {limits.max_memory_mb:g} MB", "max_memory_mb")
        if text.startswith("suspension limit"):
            return EdgeVlaError(
                ErrorCode.PROGRAM_LIMIT,
                f"The program was stopped: it called or slept over {_MAX_REQUESTS} times.",
            )
        return UncaughtError(type(cause).__name__, text, _line_of(error))


@contextlib.contextmanager
def _session(limits: ProgramParameters) -> Iterator[monty.MontySession]:
    with contextlib.ExitStack() as resources:
        try:
            # Count CPU time, so that load on the machine does not use up the program's limit.
            pool = monty.Monty(
                min_processes=0,
                max_processes=1,
                execution_clock="cpu",
                request_timeout=limits.max_duration_s + _COMPILE_TIMEOUT_S,
            )
            checkout = resources.enter_context(pool).checkout(
                script_name="program",
                limits={
                    "max_feed_duration_secs": limits.max_compute_s,
                    "max_memory": round(limits.max_memory_mb * 1e6),
                    "max_recursion_depth": _MAX_RECURSION,
                    "max_suspensions": _MAX_REQUESTS,
                },
                os_policy={"sleep": "call_host"},
            )
            session = resources.enter_context(checkout)
        except (OSError, RuntimeError, monty.MontyError) as error:
            raise ConfigurationError(
                f"Cannot start the sandbox for programs: {error}. Reinstall pydantic-monty."
            ) from error
        yield session


def _function_named(name: str) -> Callable[[], None]:
    """A placeholder for a skill used as a value. Monty later requests the call by this name."""

    def function() -> None: ...

    function.__name__ = name
    return function


def _line_of(error: monty.MontySyntaxError | monty.MontyRuntimeError) -> int:
    frames = error.traceback()
    return frames[-1].line if frames else 0
