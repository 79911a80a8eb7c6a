"""Halts a motion when the node that requested it, its supervisor, is no longer running."""

import time

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros.presence import Presence


class SupervisorWatch:
    """Cancels a goal when its supervisor dies, is restarted or falls silent."""

    def __init__(
        self, name: str, presence: Presence, timeout_s: float, cancel: CancelToken
    ) -> None:
        """An empty name stands for a goal that has no supervisor."""
        self._name = name
        self._presence = presence
        self._is_local = bool(name) and presence.is_here()
        self._timeout_s = timeout_s
        self._cancel = cancel
        self._received_at = time.monotonic()

    def on_heartbeat(self, node: str, state: str) -> None:
        """Process a heartbeat, which may be from any node."""
        if self._name and node == self._name:
            self._received_at = time.monotonic()
            if state == "unconfigured":
                self._halt("was restarted")

    def check(self) -> None:
        silence_s = time.monotonic() - self._received_at
        if self._is_local and not self._presence.is_here():
            self._halt("has died")
        elif self._name and silence_s > self._timeout_s:
            self._halt(f"has sent no heartbeat for {silence_s:.1f} s")

    def _halt(self, event: str) -> None:
        self._cancel.cancel(
            ErrorCode.STOPPED, f"The node '{self._name}' {event}, so the arm was halted."
        )
