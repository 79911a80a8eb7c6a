"""The reference policy's server, as a child process that cannot outlive this one."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_vla_bringup.process_reaper import guard_command
from edge_vla_common.errors import EdgeVlaError, ErrorCode

_READY = re.compile(r"^ready (ws://\S+)\n", re.MULTILINE)
_START_S, _GRACE_S, _POLL_S = 300.0, 5.0, 0.1


@contextmanager
def reference_server(robot: str | None, log: Path) -> Iterator[str]:
    """Start it on a free port of loopback, and give its address once it listens."""
    command = [sys.executable, "-u", "-m", "edge_vla_tools.cli.main", "policy", "serve", "--port=0"]
    with log.open("wb") as file:
        server = subprocess.Popen(
            [*guard_command(_GRACE_S), *command, *([f"--robot={robot}"] if robot else [])],
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            env={
                "OMP_WAIT_POLICY": "PASSIVE",
                **os.environ,
                "EDGE_VLA_GUARDIAN_PARENT": str(os.getpid()),
            },
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + _START_S
        while not (ready := _READY.search(log.read_text(errors="replace"))):
            if server.poll() is not None or time.monotonic() > deadline:
                raise EdgeVlaError(
                    ErrorCode.POLICY_UNAVAILABLE, f"The reference policy did not start. See {log}"
                )
            time.sleep(_POLL_S)
        yield ready[1]
    finally:
        server.terminate()
        server.wait(4 * _GRACE_S)
