"""Explains why a process exited, from its exit status and its log."""

import re
import signal

TAIL_BYTES = 16_384  # How much of the end of a log is searched for the cause.
_MAX_CAUSE_CHARACTERS = 600
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ROUTINE_LINE = re.compile(r"\[(DEBUG|INFO|WARN|Dbg|Msg|Wrn)\]")
_ROS_PREFIX = re.compile(r"\[(ERROR|FATAL)\] \[[\d.]+\] \[[^\]]*\]: ")


def describe_exit(name: str, status: int, output: str) -> str:
    """Explain in one sentence why a process exited, from its exit status and last output."""
    # subprocess reports signal N as -N, and the process reaper as 128 + N.
    signal_number = -status if status < 0 else status - 128
    if signal_number == signal.SIGKILL:
        return f"The {name} process was killed. Unless you did that, check for lack of memory."
    if 0 < signal_number < signal.NSIG:
        return f"The {name} process crashed: {signal.strsignal(signal_number)}."
    # The last line that is not a routine log message is an error, or the end of a traceback.
    for line in reversed(_COLOUR.sub("", output).splitlines()):
        cause = _ROS_PREFIX.sub("", line).strip()[:_MAX_CAUSE_CHARACTERS].removeprefix(f"{name}: ")
        if status and cause and not _ROUTINE_LINE.match(line):
            return f"The {name} process ended: {cause.rstrip('.')}."
    return f"The {name} process ended."
