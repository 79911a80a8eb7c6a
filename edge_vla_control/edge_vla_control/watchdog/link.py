"""Control's side of the watchdog: starts its process, and keeps it informed of the motion."""

import contextlib
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from multiprocessing.connection import Connection

from edge_vla_common.child_processes import module_command, stop_child
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros.presence import process_state
from edge_vla_control.execution.executor import Watchdog
from edge_vla_control.execution.tracking import TrajectoryTracker
from edge_vla_control.watchdog.messages import Progress, Setup, Status

_PROGRAM = "edge_vla_control.watchdog.process"
_REPORT_PERIOD_S = 0.05
_SEND_S = 1  # A watchdog that accepts no message for this long is replaced.
_EXIT_S = 3.0  # How long it may take to exit, which includes braking a motion that still runs.
_STARTING = "its watchdog to start"


class WatchdogLink(Watchdog):
    """A watchdog in a child process, which is replaced if it dies or freezes."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._lock = threading.RLock()  # Goals and heartbeats use the pipe from their own threads.
        self._has_braked = self._is_closed = False
        self._offset_s = self._report_due_at = 0.0
        self._spawn()

    def waiting_for(self) -> str:
        """What the watchdog lacks in order to brake, or "". A dead one is started again."""
        with self._lock:
            self._receive()
            if self._pipe.closed and not self._is_closed:
                self._spawn()
            return self._waiting_for

    def watch(self, tracker: TrajectoryTracker, speed_factor: float) -> None:
        # A policy's trajectory grows with each splice, so the part behind the arm is left out.
        whole = tracker.trajectory
        first = max(int(whole.times_s.searchsorted(tracker.progress_s)) - 1, 0)
        self._offset_s, self._report_due_at = float(whole.times_s[first]), 0.0
        progress_s = tracker.progress_s - self._offset_s
        self._send(Progress(tracker.stamp_s, progress_s, speed_factor, whole.from_point(first)))

    def report(self, tracker: TrajectoryTracker, speed_factor: float) -> None:
        if (now := time.monotonic()) >= self._report_due_at:
            self._report_due_at = now + _REPORT_PERIOD_S
            self._send(Progress(tracker.stamp_s, tracker.progress_s - self._offset_s, speed_factor))
            self._receive()

    def release(self) -> None:
        with self._lock:
            self._send(None)
            self._has_braked = False

    def has_braked(self) -> bool:
        self._receive()
        return self._has_braked

    def check(self) -> None:
        if self._waiting_for:
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                f"Control is waiting for {self._waiting_for}, and does not move the arm without "
                "the watchdog. Send the goal again.",
            )
        if self._has_braked:
            raise self.halted()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._pipe.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(_EXIT_S)
            self._discard()

    def _spawn(self) -> None:
        # Pickle is safe here: a socket pair has no address that anyone else could connect to.
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, it survives a kill of control's whole process group.
            self._child = subprocess.Popen(
                module_command(_PROGRAM, str(theirs.fileno())),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,
            )
        with ours:
            self._pipe, self._waiting_for = Connection(os.dup(ours.fileno())), _STARTING
            self._send(self._setup)
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", _SEND_S, 0))

    def _send(self, message: Setup | Progress | None) -> None:
        with self._lock:
            try:
                self._pipe.send(message)
            except OSError:
                self._discard()

    def _receive(self) -> None:
        with self._lock:
            try:
                while self._pipe.poll():
                    status: Status = self._pipe.recv()
                    self._waiting_for = status.waiting_for
                    self._has_braked |= status.has_braked
            except (EOFError, OSError):
                self._discard()
            else:
                if any(process_state(self._child.pid)):
                    self._discard()

    def _discard(self) -> None:
        self._waiting_for = _STARTING
        stop_child(self._child)  # First, since it would take the pipe's end for control's death.
        self._pipe.close()
