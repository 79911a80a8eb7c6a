"""Explains why a process exited, from its exit status and its log."""

import re
import signal
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode

TAIL_BYTES = 16_384
_MAX_CAUSE_CHARACTERS = 600
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ROUTINE_LINE = re.compile(r"\[(DEBUG|INFO|WARN|Dbg|Msg|Wrn)\]")
_ROS_PREFIX = re.compile(r"\[(ERROR|FATAL)\] \[[\d.]+\] \[[^\]]*\]: ")
_BAD_USAGE = 2


def last_error_line(output: str) -> str:
    """The last line that is not a routine log message: an error, or the end of a traceback."""
    for line in reversed(_COLOUR.sub("", output).splitlines()):
        if line.strip() and not _ROUTINE_LINE.match(line):
            return _ROS_PREFIX.sub("", line).strip()[:_MAX_CAUSE_CHARACTERS]
    return ""


def describe_exit(name: str, status: int, output: str) -> str:
    """A sentence on why a process exited unexpectedly, from its status and its last output."""
    number = -status if status < 0 else status - 128
    if number == signal.SIGKILL:
        return f"The {name} process was killed. Unless you did that, check for lack of memory."
    if 0 < number < signal.NSIG:
        return f"The {name} process crashed: {signal.strsignal(number)}."
    cause = last_error_line(output).removeprefix(f"{name}: ") if status else ""
    return f"The {name} process ended{f': {cause}' if cause else ''}".rstrip(".") + "."


def explain_exit(name: str, status: int, log: Path, start: int) -> EdgeVlaError:
    """The error for a process that exited unexpectedly, whose output begins at byte ``start``."""
    with log.open("rb") as file:
        file.seek(max(start, log.stat().st_size - TAIL_BYTES))
        output = file.read().decode(errors="replace")
    code = ErrorCode.INVALID_INPUT if status == _BAD_USAGE else ErrorCode.INTERNAL_ERROR
    return EdgeVlaError(code, f"{describe_exit(name, status, output)} Its log is {log}")
