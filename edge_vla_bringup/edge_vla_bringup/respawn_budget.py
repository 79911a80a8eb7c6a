"""Limits how often a dead process is started again."""

import time

_MAX_RESPAWNS, _RESPAWN_WINDOW_S = 5, 60.0


class RespawnBudget:
    """Counts a process's restarts, so that a crash loop ends the stack."""

    def __init__(self) -> None:
        self._restarted_at: list[float] = []

    def spend(self) -> bool:
        """Count one restart, and return whether it is allowed."""
        now = time.monotonic()
        self._restarted_at = [at for at in self._restarted_at if now - at < _RESPAWN_WINDOW_S]
        self._restarted_at.append(now)
        return len(self._restarted_at) <= _MAX_RESPAWNS
