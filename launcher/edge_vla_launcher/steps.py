"""Runs the programs that do the setting up, with progress on standard error only."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError, ErrorCode

NETWORK_REMEDY = (
    "Check the network, and your proxy or mirror settings (docs/getting-started.md). Then run the "
    "command again: it carries on from what it has downloaded."
)
_TIMEOUT_S = 4 * 3600.0
_REPORT_PERIOD_S = 15.0
_SHOWN_LOG_LINES = 12


def say(message: str) -> None:
    """Tell the user. Standard output belongs to the command, for JSON or MCP."""
    print(f"edge-vla: {message}", file=sys.stderr, flush=True)


def end_process_group(process: "subprocess.Popen[bytes]", grace_s: float = 0.0) -> None:
    """End a process that was started in a session of its own, and all that it started."""
    if grace_s and process.poll() is None:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)
            process.wait(grace_s)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@dataclass(frozen=True)
class Steps:
    """Runs steps under the home's lock, each with a log."""

    logs: Path
    lock_descriptor: int

    def run(
        self,
        title: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        remedy: str,
        folder: Path | None = None,
    ) -> str:
        """Run a program to its end and return its output, or raise with the end of it."""
        self.logs.mkdir(parents=True, exist_ok=True)
        log = self.logs / ("-".join(re.findall(r"\w+", title.lower())) + ".log")
        say(f"{title} ...")
        started = time.monotonic()
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                env=variables,
                cwd=folder or self.logs,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                pass_fds=[self.lock_descriptor],
            )
        try:
            while process.poll() is None and time.monotonic() - started < _TIMEOUT_S:
                try:
                    process.wait(_REPORT_PERIOD_S)
                except subprocess.TimeoutExpired:
                    latest = "".join(_last_lines(log, 1))[:100]
                    say(f"  {time.monotonic() - started:.0f} s  {latest}")
        finally:
            end_process_group(process)
        if process.returncode != 0:
            ending = "".join(f"  | {line[:300]}\n" for line in _last_lines(log, _SHOWN_LOG_LINES))
            if "No space left on device" in ending:
                remedy = "The disk is full. Free some space, or move EDGE_VLA_HOME to a larger one."
            raise EdgeVlaError(
                ErrorCode.NOT_READY, f"{title} failed:\n{ending}{remedy} The whole log is {log}."
            )
        return log.read_text(errors="replace")


def _last_lines(log: Path, count: int) -> list[str]:
    lines = log.read_text(errors="replace").splitlines()
    return [line.rstrip() for line in lines if line.strip()][-count:]
