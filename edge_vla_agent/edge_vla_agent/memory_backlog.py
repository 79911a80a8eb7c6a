"""Tracks motions that the long-term memory has not stored, so that gaps in it can be reported.

Across restarts, an empty marker file says that the memory is complete. It is deleted before a
goal's first motion, which works even on a full disk, and recreated once the goal is committed. So
the marker stays missing after a kill, a failed write, or a motion with the memory disabled.
"""

import contextlib
import os
import threading
import time

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.state import COMPLETE_MARK, open_robot_folder, robot_path
from edge_vla_common.errors import EdgeVlaError


class Backlog:
    """One robot's unstored motions and lost writes. Times are Unix seconds. It is thread-safe."""

    def __init__(self, parameters: AgentParameters, key: str, started_s: float) -> None:
        folder = robot_path(parameters, key)
        with contextlib.suppress(EdgeVlaError):
            open_robot_folder(parameters, key)
        self._marker_path, self._lock = folder / COMPLETE_MARK, threading.Lock()
        self._is_memory_enabled = parameters.memory.enabled
        self._pending_motion_s: dict[str, float] = {}  # Last motion time, by unstored goal.
        # Unlike pathlib, os.path returns False instead of raising for an unreadable folder.
        was_complete = os.path.exists(self._marker_path) or not os.path.isdir(folder)  # noqa: PTH110, PTH112
        self.lost_s = 0.0 if was_complete else started_s
        """The time of the latest loss that the memory has not recorded as a gap, or 0."""

    def latest_s(self) -> float:
        """The time of the latest event that the memory lacks, lost or pending; 0 if none."""
        with self._lock:
            return max([self.lost_s, *self._pending_motion_s.values()])

    def before_motion(self, goal_id: str) -> None:
        with self._lock:
            self._remove_marker()
            if self._is_memory_enabled:
                self._pending_motion_s[goal_id] = time.time()

    def lose(self, goal_id: str | None) -> None:
        """Note a lost write. ``goal_id`` is "" for a lost scene, and None for all pending goals."""
        with self._lock:
            self._remove_marker()
            self.lost_s = max(self.lost_s, time.time())
            if goal_id is None:
                self._pending_motion_s.clear()
            else:
                self._pending_motion_s.pop(goal_id, None)

    def settle(self, goal_id: str, recorded_gap_s: float) -> None:
        """Note that the memory has stored a goal or scene, and any gap up to ``recorded_gap_s``."""
        with self._lock:
            self._pending_motion_s.pop(goal_id, None)
            if self.lost_s <= recorded_gap_s:
                self.lost_s = 0.0
            if not (self.lost_s or self._pending_motion_s):
                with contextlib.suppress(OSError):
                    self._marker_path.touch(0o600)

    def _remove_marker(self) -> None:
        # In a read-only folder the marker stays, so after a restart only a changed scene reveals
        # the gap.
        with contextlib.suppress(OSError):
            self._marker_path.unlink()
            descriptor = os.open(self._marker_path.parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)  # Make the deletion survive a power cut.
            finally:
                os.close(descriptor)


class Backlogs:
    """Each robot's `Backlog`. The agent and the memory get it from `AgentServices.shared`."""

    def __init__(self, parameters: AgentParameters) -> None:
        self._parameters, self._started_s = parameters, time.time()
        self._by_key: dict[str, Backlog] = {}
        self._lock = threading.Lock()

    def of(self, key: str) -> Backlog:
        with self._lock:
            if key not in self._by_key:
                self._by_key[key] = Backlog(self._parameters, key, self._started_s)
            return self._by_key[key]
