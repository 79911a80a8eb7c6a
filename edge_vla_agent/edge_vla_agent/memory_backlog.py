"""Tracks what has happened to a robot and is not yet in its memory, so that a gap is always known.

Across restarts, one empty file says that the memory is complete. It is deleted before a goal's
first motion, which works even on a full disk, and made again once the goal is committed. So a kill,
a failed write or a memory that is switched off all leave it missing.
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
        self._mark, self._lock = folder / COMPLETE_MARK, threading.Lock()
        self._is_remembering = parameters.memory.enabled
        self._moved_s: dict[str, float] = {}  # The latest motion of each goal not yet stored.
        was_complete = os.path.exists(self._mark) or not os.path.isdir(folder)  # noqa: PTH110, PTH112
        self.lost_s = 0.0 if was_complete else started_s
        """The time of the latest loss that the memory has not recorded as a gap, or 0."""

    def latest_s(self) -> float:
        """The time of the latest thing that the memory lacks, lost or only late, or 0."""
        with self._lock:
            return max([self.lost_s, *self._moved_s.values()])

    def before_motion(self, goal_id: str) -> None:
        with self._lock:
            self._remove_mark()
            if self._is_remembering:
                self._moved_s[goal_id] = time.time()

    def lose(self, goal_id: str | None) -> None:
        """Note that a goal, a scene (an empty id) or any goal (None) will never be stored."""
        with self._lock:
            self._remove_mark()
            self.lost_s = max(self.lost_s, time.time())
            if goal_id is None:
                self._moved_s.clear()
            else:
                self._moved_s.pop(goal_id, None)

    def settle(self, goal_id: str, recorded_gap_s: float) -> None:
        """Note that the memory has committed a goal or a scene, and a gap up to this time."""
        with self._lock:
            self._moved_s.pop(goal_id, None)
            if self.lost_s <= recorded_gap_s:
                self.lost_s = 0.0
            if not (self.lost_s or self._moved_s):
                with contextlib.suppress(OSError):
                    self._mark.touch(0o600)

    def _remove_mark(self) -> None:
        # In a read-only folder the mark stays. After a restart, the table then shows the gap.
        with contextlib.suppress(OSError):
            self._mark.unlink()
            descriptor = os.open(self._mark.parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)  # A power cut must not bring it back.
            finally:
                os.close(descriptor)


class Backlogs:
    """Each robot's `Backlog`. The agent and the memory get it from ``shared``."""

    def __init__(self, parameters: AgentParameters) -> None:
        self._parameters, self._started_s = parameters, time.time()
        self._by_key: dict[str, Backlog] = {}
        self._lock = threading.Lock()

    def of(self, key: str) -> Backlog:
        with self._lock:
            if key not in self._by_key:
                self._by_key[key] = Backlog(self._parameters, key, self._started_s)
            return self._by_key[key]
