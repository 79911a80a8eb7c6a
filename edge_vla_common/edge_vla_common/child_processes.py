"""Child processes that cannot outlive this one."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

_PR_SET_PDEATHSIG = 1
_RUN_MODULE = (
    "import sys; sys.path[:] = filter(None, sys.path); import runpy; "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)


def module_command(module: str, *arguments: str) -> list[str]:
    """The command that runs a module on this interpreter, with unbuffered output.

    ``python -m`` would import a user's ``random.py`` from the working folder in place of the real
    one, and Python 3.10 has no option to prevent that.
    """
    return [sys.executable, "-u", "-c", _RUN_MODULE, module, *arguments]


def start_child(command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a process that the kernel kills when the calling thread ends, however it ends."""
    prctl, parent_pid = ctypes.CDLL(None).prctl, os.getpid()

    def die_with_parent() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent_pid:  # The parent died before prctl took effect.
            os._exit(1)

    # A new session shields the child from Ctrl-C, which would otherwise look like a crash.
    return subprocess.Popen(command, preexec_fn=die_with_parent, start_new_session=True, **options)


def stop_child(child: "subprocess.Popen[bytes]") -> None:
    """Kill a child process at once. No child of Edge-VLA has state to save."""
    child.kill()
    child.wait()
