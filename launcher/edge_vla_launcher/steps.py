"""Runs the installers and builds as logged steps, with progress on standard error."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode

_NETWORK_REMEDY = (
    "Check the network, and your proxy or mirror settings (docs/getting-started.md). Then run the "
    "command again: it resumes the download."
)
_TIMEOUT_S = 4 * 3600.0
_REPORT_PERIOD_S = 15.0
_SHOWN_LOG_LINES = 12


def say(message: str) -> None:
    """Print a message on standard error. Standard output is reserved for JSON or MCP."""
    print(f"edge-vla: {message}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def process_group(
    command: Sequence[str | Path],
    variables: Mapping[str, str],
    folder: Path,
    log: Path,
    *,
    grace_s: float = 0.0,
    pass_fds: Sequence[int] = (),
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a command in ``folder``, with its output in ``log``. On exit, kill its process group.

    With ``grace_s``, a running command first gets SIGINT, and that many seconds to exit.
    """
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            env=variables,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            pass_fds=pass_fds,
        )
    try:
        yield process
    finally:
        if grace_s and process.poll() is None:
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGINT)
                process.wait(grace_s)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@dataclass(frozen=True)
class StepRunner:
    """Runs set-up steps. Each gets a log file, and inherits the lock on ``EDGE_VLA_HOME``."""

    logs: Path
    lock_descriptor: int

    def run(
        self,
        title: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        remedy: str = _NETWORK_REMEDY,
        folder: Path | None = None,
    ) -> str:
        """Run a command and return its output. On failure, raise with its log and ``remedy``."""
        self.logs.mkdir(parents=True, exist_ok=True)
        log = self.logs / ("-".join(re.findall(r"\w+", title.lower())) + ".log")
        say(f"{title} ...")
        started_s, lock = time.monotonic(), [self.lock_descriptor]
        with process_group(command, variables, folder or self.logs, log, pass_fds=lock) as process:
            while process.poll() is None and time.monotonic() - started_s < _TIMEOUT_S:
                try:
                    process.wait(_REPORT_PERIOD_S)
                except subprocess.TimeoutExpired:
                    last_line = "".join(_last_lines(log, 1))[:100]
                    say(f"  {time.monotonic() - started_s:.0f} s  {last_line}")
        if process.returncode != 0:
            log_tail = "".join(f"  | {line[:300]}\n" for line in _last_lines(log, _SHOWN_LOG_LINES))
            if "No space left on device" in log_tail:
                remedy = "The disk is full. Free some space, or move EDGE_VLA_HOME to a larger one."
            raise EdgeVlaError(
                ErrorCode.NOT_READY, f"{title} failed:\n{log_tail}{remedy} The whole log is {log}."
            )
        return log.read_text(errors="replace")


def _last_lines(log: Path, count: int) -> list[str]:
    lines = log.read_text(errors="replace").splitlines()
    return [line.rstrip() for line in lines if line.strip()][-count:]
