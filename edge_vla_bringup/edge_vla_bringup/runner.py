"""The portable runner, which starts, monitors and stops the stack without ``ros2 launch``."""

import contextlib
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from edge_vla_bringup.domain import claim_stack, gazebo_environment
from edge_vla_bringup.logs import TAIL_BYTES, describe_exit
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.process_reaper import (
    REAPER_EXIT_S,
    children_of,
    reaper_command,
    remove_dead_shared_memory,
)
from edge_vla_bringup.processes import STATUS_FILE, Process, ProcessPlan
from edge_vla_bringup.respawn_budget import RespawnBudget
from edge_vla_bringup.supervision import StackState, Status
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.privacy import make_private, make_private_folder
from edge_vla_common.ros import names

_NO_RECORDS_CAP = {"records.max_size_mb": 1e7}  # The largest value that the agent accepts.
_POLL_S = 0.1
_MANAGER_SILENCE_S = 180.0  # A starting manager that writes no status for this long has hung.
_FIRST_HEARTBEAT_S = 45.0  # How long a respawned node may take to send a heartbeat.
_USAGE_EXIT_STATUS = 2  # The exit status of a process that was given a bad argument.
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _RunningProcess:
    """One running process. It has its own session, so Ctrl-C reaches only the runner."""

    def __init__(self, process: Process, log_dir: Path, claims: list[socket.socket]) -> None:
        self.process = process
        self.log = log_dir / f"{process.name}.log"
        self.budget = RespawnBudget()
        self._claims = claims
        self.log.write_bytes(b"")
        make_private(self.log)
        self.start()

    def start(self) -> None:
        environment = {
            **os.environ,
            **self.process.added_environment(),
            "RCUTILS_COLORIZED_OUTPUT": "0",
            "ROS_LOG_DIR": str(self.log.parent),
        }
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.reaper = subprocess.Popen(
                [*reaper_command(self.process.grace_s), *self.process.command()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
                pass_fds=[claim.fileno() for claim in self._claims],
            )

    def await_end(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.reaper.wait(self.process.grace_s + REAPER_EXIT_S)
        if self.reaper.returncode is not None and self.reaper.returncode >= 0:
            return
        # The reaper hangs or was killed. Give its process group time to end, then kill it.
        deadline = time.monotonic() + self.process.grace_s
        with contextlib.suppress(ProcessLookupError):
            while time.monotonic() < deadline:
                os.killpg(self.reaper.pid, 0)
                time.sleep(_POLL_S)
            os.killpg(self.reaper.pid, signal.SIGKILL)
        self.reaper.wait(REAPER_EXIT_S)

    def exit_error(self) -> EdgeVlaError:
        """Why the process exited, from its status and the end of its log."""
        with self.log.open("rb") as file:
            file.seek(max(self._log_start, self.log.stat().st_size - TAIL_BYTES))
            output, status = file.read().decode(errors="replace"), self.reaper.returncode
        code = ErrorCode.INVALID_INPUT if status == _USAGE_EXIT_STATUS else ErrorCode.INTERNAL_ERROR
        cause = describe_exit(self.process.name, status, output)
        return EdgeVlaError(code, f"{cause} Its log is {self.log}")


class PortableStack:
    """The stack's processes, as a context manager: entering it waits until the stack is ready.

    No process outlives the block, even if the caller gets SIGKILL. Inside the block, on the main
    thread, SIGTERM and SIGHUP raise KeyboardInterrupt unless they already have a handler.

    Args:
        options: What to start.
        log_dir: Receives each process's log and parameters.
        on_progress: Called with each status change, on another thread.
        user_records: Store goal records in the user's own folder. Otherwise they go beside the
            logs, so that a benchmark's many records do not evict the user's.
        state_dir: The folder for the agent's memory, places and saved programs, relative to
            ``log_dir``. None selects the user's own state folder.
    """

    def __init__(
        self,
        options: StackOptions,
        log_dir: Path,
        on_progress: Callable[[str], None] | None = None,
        *,
        user_records: bool = False,
        state_dir: Path | None = Path("state"),
    ) -> None:
        self._user_records, self._state_dir = user_records, state_dir
        self._options = options
        self._log_dir = log_dir.absolute()
        self._on_progress = on_progress or (lambda _: None)
        self._running: dict[str, _RunningProcess] = {}
        self._no_kill_before: dict[str, float] = {}
        self._cleanup = contextlib.ExitStack()
        self._status_changed = threading.Condition()
        self._stopping = threading.Event()
        self.status = Status()
        self._last_status_write = (-1, 0.0)  # The file's mtime, and when it was first seen.
        self._has_been_up = False
        self._failure: EdgeVlaError | None = None
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "PortableStack":
        try:
            self._start()
            self._await(lambda: self._has_been_up, None)
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def pid(self, name: str) -> int | None:
        """The id of a process, such as ``control`` or ``simulator``, if it is running."""
        running = self._running.get(name)
        if running is None or running.reaper.returncode is not None:
            return None
        return next(iter(children_of(running.reaper.pid)), None)

    def memory_mb(self) -> dict[str, float]:
        """The resident memory of each running Edge-VLA node, including its child processes."""
        pids = {name: self.pid(name) for name in (*self._options.nodes, self._options.manager_name)}
        return {name: mb for name, pid in pids.items() if pid and (mb := resident_mb(pid))}

    def renew_respawns(self, name: str) -> None:
        """Reset a process's restart count. Call this before killing the process on purpose."""
        self._running[name].budget = RespawnBudget()

    def check(self) -> None:
        """Raise the `EdgeVlaError` that ended the stack, if it has failed."""
        if self._failure:
            raise self._failure

    def wait(self, timeout_s: float | None = None) -> None:
        """Block until the time is up or the stack is stopped. If it fails, raise the cause."""
        self._await(self._stopping.is_set, timeout_s)

    def stop(self) -> None:
        """End every process, the control node first to halt the arm. Ctrl-C is ignored."""
        with contextlib.ExitStack() as signals:
            signals.push(self._cleanup)
            for number in _STOP_SIGNALS:
                _trap_signal(signals, number, lambda *_: None)
            self._stopping.set()
            if self._watcher.is_alive():
                self._watcher.join()
            self._end_processes()
            remove_dead_shared_memory()

    def _plan(self) -> list[Process]:
        folder_variables = (
            {} if self._user_records else {names.RECORDS_VARIABLE: str(self._log_dir / "records")}
        )
        if self._state_dir is not None:
            folder_variables[names.STATE_VARIABLE] = str(self._log_dir / self._state_dir)
        # A temporary stack must not prune the user's records: it does not know their size limit.
        shares_records = self._user_records and self._state_dir is not None
        defaults = {names.AGENT_NODE: _NO_RECORDS_CAP} if shares_records else None
        return [
            replace(each, environment={**each.environment, **folder_variables})
            for each in ProcessPlan(self._options, self._log_dir, defaults).processes()
        ]

    def _start(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                _trap_signal(self._cleanup, number, signal.default_int_handler)
        claims = [self._cleanup.enter_context(each) for each in claim_stack(self._options)]
        for name, value in gazebo_environment().items():  # The caller may use Gazebo too.
            os.environ.setdefault(name, value)
        try:
            make_private_folder(self._log_dir)  # Logs contain users' instructions.
            (self._log_dir / STATUS_FILE).unlink(missing_ok=True)
            for process in self._plan():
                self._running[process.name] = _RunningProcess(process, self._log_dir, claims)
        except OSError as error:
            raise InputError(
                f"Cannot start the stack with its logs in {self._log_dir}: {error.strerror}."
            ) from error
        self._watcher.start()

    def _await(self, condition: Callable[[], bool], timeout_s: float | None) -> None:
        with self._status_changed:
            self._status_changed.wait_for(lambda: self._failure or condition(), timeout_s)
        self.check()

    def _watch(self) -> None:
        try:
            while not self._stopping.wait(_POLL_S):
                self._poll_processes()
                if not self._has_been_up:
                    self._check_manager()
        except EdgeVlaError as error:
            self._failure = error
        except OSError as error:
            self._failure = EdgeVlaError(ErrorCode.INTERNAL_ERROR, f"Cannot go on: {error}.")
        with self._status_changed:
            self._status_changed.notify_all()
        if self._failure:  # Halt the arm here, since the caller's thread may be busy.
            self._end_processes()

    def _check_manager(self) -> None:
        """Fail if the lifecycle manager, which enforces the start-up timeouts, itself hangs."""
        file = self._log_dir / STATUS_FILE
        mtime_ns = file.stat().st_mtime_ns if file.exists() else 0
        if mtime_ns != self._last_status_write[0]:
            self._last_status_write = (mtime_ns, time.monotonic())
        elif time.monotonic() - self._last_status_write[1] > _MANAGER_SILENCE_S:
            raise EdgeVlaError(
                ErrorCode.TIMEOUT,
                f"The lifecycle manager does not answer. See the logs in {self._log_dir}",
            )

    def _poll_processes(self) -> None:
        # A failing manager writes its status and then exits, so look for dead processes first.
        dead = [each for each in self._running.values() if each.reaper.poll() is not None]
        status = Status.read(self._log_dir / STATUS_FILE) or self.status
        if status.state is StackState.FAILED:
            for name in status.lost:
                self._kill(name)
            raise EdgeVlaError(status.code, status.message)
        for each in dead:
            self._on_death(each)
        for name in status.lost:
            # Kill a hung node so that it respawns, but give a new one time for its first heartbeat.
            if time.monotonic() > self._no_kill_before.get(name, 0.0):
                self._kill(name)
        if status == self.status:
            return
        if status.message != self.status.message:
            self._on_progress(status.message)
        with self._status_changed:
            self.status = status
            self._has_been_up |= status.state in (StackState.READY, StackState.PAUSED)
            self._status_changed.notify_all()

    def _on_death(self, dead: _RunningProcess) -> None:
        dead.await_end()
        error = dead.exit_error()
        if not (dead.process.respawn and self._has_been_up and dead.budget.spend()):
            raise error
        self._on_progress(f"{error.message} Restarting it.")
        self._no_kill_before[dead.process.name] = time.monotonic() + _FIRST_HEARTBEAT_S
        dead.start()

    def _kill(self, name: str) -> None:
        if pid := self.pid(name):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _end_processes(self) -> None:
        if not self._has_been_up:  # The reasoning node ignores signals while its model loads.
            self._kill(names.REASONING_NODE)
        # The control node ends first. The simulator must keep running for the arm to brake, and
        # the agent must keep running to report the halted goal.
        for name in (names.CONTROL_NODE, self._options.manager_name):
            if name in self._running:
                self._running[name].reaper.terminate()
        if names.CONTROL_NODE in self._running:
            self._running[names.CONTROL_NODE].await_end()
        for each in self._running.values():
            each.reaper.terminate()
        while self._running:
            self._running.popitem()[1].await_end()


def resident_mb(pid: int) -> float:
    """The resident memory of a process and its descendants, in MB of 2**20 bytes, or 0 if it ended.

    A page that several processes share is counted in each.
    """
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    except OSError:
        return 0.0
    own_mb = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
    return round(own_mb + sum(map(resident_mb, children_of(pid))), 1)


def _trap_signal(undo: contextlib.ExitStack, number: int, handler: Callable[..., Any]) -> None:
    """Set a signal's handler until ``undo`` is closed. Only the main thread can do that."""
    if threading.current_thread() is threading.main_thread():
        undo.callback(signal.signal, number, signal.signal(number, handler))
