"""Halts motion when the robot reports a safety stop, or when the node that sent the goal dies."""

import time
from collections.abc import Callable

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros.presence import Presence

_MIN_SPEED_FACTOR = 0.005  # A lower speed factor counts as a stop.


class Interlock:
    """A `SafetyStatus` that allows motion until a source forbids it.

    ``on_trip`` is called for every stop, however brief.
    """

    def __init__(self, on_trip: Callable[[EdgeVlaError], None]) -> None:
        self._on_trip = on_trip
        self._reasons: dict[str, str] = {}
        self.speed_factor = 1.0
        """The rate at which the robot's controller plays a trajectory."""

    def report(self, source: str, reason: str) -> None:
        """Forbid motion for a reason. An empty reason clears this source's stop."""
        is_new_stop = reason and not self._reasons.get(source)
        self._reasons[source] = reason
        if is_new_stop:
            self._on_trip(_protective_stop_error(reason))

    def report_speed(self, source: str, factor: float) -> None:
        is_running = factor >= _MIN_SPEED_FACTOR
        if is_running:
            self.speed_factor = min(factor, 1.0)
        self.report(source, "" if is_running else "The robot is paused or its speed slider is at 0")

    def check(self) -> None:
        """Raise ``PROTECTIVE_STOP`` if any source forbids motion."""
        for reason in list(self._reasons.values()):  # Copy, since other threads report meanwhile.
            if reason:
                raise _protective_stop_error(reason)


def _protective_stop_error(reason: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.PROTECTIVE_STOP, f"{reason}. Clear that at the robot, then send a new goal."
    )


class SupervisorWatch:
    """Cancels a goal when its supervisor, the node that sent it, dies, restarts or falls silent."""

    def __init__(
        self, name: str, presence: Presence, timeout_s: float, cancel: CancelToken
    ) -> None:
        """An empty name means that the goal has no supervisor."""
        self.name = name
        self._presence = presence
        self._is_local = bool(name) and presence.is_here()
        self._timeout_s = timeout_s
        self._cancel = cancel
        self._received_at = time.monotonic()

    def on_heartbeat(self, node: str, state: str) -> None:
        """Process a heartbeat, which may be from any node."""
        if self.name and node == self.name:
            self._received_at = time.monotonic()
            if state == "unconfigured":
                self._halt("was restarted")
            elif state == "finalized":
                self._halt("has ended")

    def check(self) -> None:
        silence_s = time.monotonic() - self._received_at
        if self._is_local and not self._presence.is_here():
            self._halt("has died")
        elif self.name and silence_s > self._timeout_s:
            self._halt(f"has sent no heartbeat for {silence_s:.1f} s")

    def _halt(self, event: str) -> None:
        self._cancel.cancel(
            ErrorCode.STOPPED, f"The node '{self.name}' {event}, so the arm was halted."
        )
