"""Blocks motion while the robot reports a safety stop, and tracks its speed slider."""

from collections.abc import Callable

from edge_vla_common.errors import EdgeVlaError, ErrorCode

_PAUSED_BELOW = 0.005  # A lower speed factor counts as a stop.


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
        """Forbid motion for a reason, or with an empty reason lift this source's stop."""
        tripped = reason and not self._reasons.get(source)
        self._reasons = {**self._reasons, source: reason}
        if tripped:
            self._on_trip(_blocked(reason))

    def report_speed(self, source: str, factor: float) -> None:
        running = factor >= _PAUSED_BELOW
        if running:
            self.speed_factor = min(factor, 1.0)
        self.report(source, "" if running else "The robot is paused or its speed slider is at 0")

    def check(self) -> None:
        """Raise ``PROTECTIVE_STOP`` if any source forbids motion."""
        for reason in self._reasons.values():
            if reason:
                raise _blocked(reason)


def _blocked(reason: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.PROTECTIVE_STOP, f"{reason}. Clear that at the robot, then send a new goal."
    )
