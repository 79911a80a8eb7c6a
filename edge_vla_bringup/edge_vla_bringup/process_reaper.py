"""Runs a child process, and terminates it and its descendants if the launching process dies.

    python process_reaper.py GRACE_SECONDS PROGRAM [ARGUMENT]...

On a stop signal or the parent's death, the child gets SIGTERM, and SIGKILL after the grace time.
This wrapper (the reaper) then kills any orphans, and exits with the child's status (128 + N for
signal N). Every process has its own reaper, so this file imports only the standard library.
"""

import contextlib
import ctypes
import fcntl
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

REAPER_EXIT_S = 8.0
"""How long a reaper may take to clean up and exit after its child's grace time."""

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_SIGNALS = {*_STOP_SIGNALS, signal.SIGCHLD}
_PARENT_FIELD, _START_TIME_FIELD = 1, 19  # In /proc/PID/stat, after the name.
_PARENT_POLL_S = 0.25
_ORPHAN_GRACE_S = 1.0
_ORPHAN_LIMIT_S = 5.0
_SHARED_MEMORY = Path("/dev/shm")
_SEGMENT = re.compile(r"fast(?:rtps|dds)_(?:port\d+|[0-9a-f]{16})")


def reaper_command(grace_s: float) -> list[str]:
    """The command prefix that runs an executable under a reaper."""
    return [sys.executable, "-I", "-S", __file__, str(grace_s)]


def children_of(parent: int) -> list[int]:
    """The ids of a process's children, oldest first."""
    children = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):  # The process has just exited.
            fields = (entry / "stat").read_bytes().rpartition(b")")[2].split()
            if int(fields[_PARENT_FIELD]) == parent:
                children.append((int(fields[_START_TIME_FIELD]), int(entry.name)))
    return [child for _, child in sorted(children)]


def remove_dead_shared_memory() -> None:
    """Delete this user's Fast DDS segments and ports that no living process maps or locks."""
    unused_segments = {
        match[0] for path in _SHARED_MEMORY.glob("*") if (match := _SEGMENT.search(path.name))
    }
    if not unused_segments:
        return
    time.sleep(0.1)  # A starting process creates its files first, and maps and locks them next.
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            unused_segments -= set(_SEGMENT.findall((entry / "maps").read_text(errors="replace")))
    for segment in unused_segments:
        locks = [_SHARED_MEMORY / f"{segment}_{kind}" for kind in ("el", "sl")]
        files = [_SHARED_MEMORY / segment, _SHARED_MEMORY / f"sem.{segment}_mutex", *locks]
        with contextlib.suppress(OSError), contextlib.ExitStack() as held_locks:
            if any(file.stat().st_uid != os.getuid() for file in files if file.exists()):
                continue
            for lock in filter(Path.exists, locks):  # Its owner may be in another container.
                fcntl.flock(
                    held_locks.enter_context(lock.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB
                )
            for file in files:
                file.unlink(missing_ok=True)


def _prepare_child() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)


def _supervise(child: "subprocess.Popen[bytes]", parent: int, grace_s: float) -> int:
    deadline = None
    while (status := child.poll()) is None:
        received = signal.sigtimedwait(_SIGNALS, _PARENT_POLL_S)
        stop_requested = received is not None and received.si_signo in _STOP_SIGNALS
        if deadline is None and (stop_requested or os.getppid() != parent):
            child.terminate()
            deadline = time.monotonic() + grace_s
        elif deadline is not None and time.monotonic() > deadline:
            child.kill()
    return status if status >= 0 else 128 - status


def _end_orphans() -> None:
    """End the orphaned descendants, which this process inherits as a Linux subreaper."""
    started = time.monotonic()
    terminated: set[int] = set()
    while (waited_s := time.monotonic() - started) < _ORPHAN_LIMIT_S:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        for orphan in children_of(os.getpid()):
            if waited_s > _ORPHAN_GRACE_S:
                os.kill(orphan, signal.SIGKILL)
            elif orphan not in terminated:
                os.kill(orphan, signal.SIGTERM)
                terminated.add(orphan)
        signal.sigtimedwait({signal.SIGCHLD}, 0.05)


def main() -> int:
    grace_s, command = float(sys.argv[1]), sys.argv[2:]
    # The parent may be dead already, so prefer the pid that it passed in the environment.
    parent = int(os.environ.pop("EDGE_VLA_REAPER_PARENT", os.getppid()))
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    for number in _SIGNALS:  # An ignored signal would stay ignored in the child.
        signal.signal(number, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        # Leave the terminal's process group: its SIGHUP would kill the control node mid-motion.
        shares_group = os.getpgrp() != os.getpid()
        child = subprocess.Popen(command, preexec_fn=_prepare_child, start_new_session=shares_group)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}.", file=sys.stderr)
        return 127
    status = _supervise(child, parent, grace_s)
    _end_orphans()
    remove_dead_shared_memory()
    return status


if __name__ == "__main__":
    sys.exit(main())
