"""The control node's side of the watchdog: starts that process, and reports each motion to it."""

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

_WATCHDOG_MODULE = "edge_vla_control.watchdog.process"
_REPORT_PERIOD_S = 0.05
_SEND_TIMEOUT_S = 1  # A watchdog that is blocked this long is replaced.
_EXIT_TIMEOUT_S = 3.0  # The longest wait for the watchdog to brake any motion and exit.
_WAITING_FOR_START = "its watchdog to start"


class WatchdogLink(Watchdog):
    """A watchdog in a child process, which is replaced if it dies or freezes."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._lock = threading.RLock()  # Goals and heartbeats use the pipe from their own threads.
        self._has_braked = self._is_closed = False
        self._offset_s = 0.0  # The trajectory time at which the part sent to the watchdog begins.
        self._report_due_at = 0.0
        self._spawn()

    def waiting_for(self) -> str:
        """Like `Watchdog.waiting_for`, and restart the process if it has died."""
        with self._lock:
            self._receive()
            if self._pipe.closed and not self._is_closed:
                self._spawn()
            return self._waiting_for

    def announce(self, tracker: TrajectoryTracker, speed_factor: float) -> None:
        # A policy's trajectory grows with each splice, so the part behind the arm is left out.
        trajectory = tracker.trajectory
        first_index = max(int(trajectory.times_s.searchsorted(tracker.progress_s)) - 1, 0)
        self._offset_s, self._report_due_at = float(trajectory.times_s[first_index]), 0.0
        progress_s = tracker.progress_s - self._offset_s
        self._send(
            Progress(tracker.stamp_s, progress_s, speed_factor, trajectory.from_point(first_index))
        )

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
            raise self.halted_error()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._pipe.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(_EXIT_TIMEOUT_S)
            self._stop_process()

    def _spawn(self) -> None:
        # Pickle is safe here: a socket pair has no address that anyone else could connect to.
        parent_socket, child_socket = socket.socketpair()
        with child_socket:
            # A new session lets the watchdog survive a kill of this node's process group.
            self._child = subprocess.Popen(
                module_command(_WATCHDOG_MODULE, str(child_socket.fileno())),
                stdin=subprocess.DEVNULL,
                pass_fds=[child_socket.fileno()],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,
            )
        with parent_socket:
            self._pipe, self._waiting_for = (
                Connection(os.dup(parent_socket.fileno())),
                _WAITING_FOR_START,
            )
            self._send(self._setup)
            parent_socket.setsockopt(
                socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", _SEND_TIMEOUT_S, 0)
            )

    def _send(self, message: Setup | Progress | None) -> None:
        with self._lock:
            try:
                self._pipe.send(message)
            except OSError:
                self._stop_process()

    def _receive(self) -> None:
        with self._lock:
            try:
                while self._pipe.poll():
                    status: Status = self._pipe.recv()
                    self._waiting_for = status.waiting_for
                    self._has_braked |= status.has_braked
            except (EOFError, OSError):
                self._stop_process()
            else:
                if any(process_state(self._child.pid)):
                    self._stop_process()

    def _stop_process(self) -> None:
        self._waiting_for = _WAITING_FOR_START
        stop_child(self._child)  # Stop it first, or closing the pipe would make it brake.
        self._pipe.close()
