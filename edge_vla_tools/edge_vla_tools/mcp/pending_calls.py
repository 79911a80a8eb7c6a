"""Tracks skill calls that outlive their MCP request, so that a retry never moves the arm twice.

An MCP client that times out usually sends the same request again. The server then attaches the
new request to the call that is still running, or that ended without its result being delivered.
"""

import time
import uuid
from dataclasses import dataclass, field

from edge_vla_agent.client import RunningGoal
from edge_vla_agent.skills import CallResult
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import Outcome

_RETENTION_S = 600.0  # How long an undelivered result is kept after its last request has gone.
_OUTCOMES_WITHOUT_EFFECT = (Outcome.PLANNED, Outcome.REFUSED)


@dataclass(eq=False)
class PendingCall:
    """A skill call that this server has sent to the agent."""

    fingerprint: str  # Equal for requests with the same skill, arguments and options.
    key: str = field(default_factory=lambda: uuid.uuid4().hex)  # The agent's idempotency key.
    activity: str = "starting"  # Its latest progress message.
    is_cancelled: bool = False  # Whether this server has cancelled it.
    detached_at_s: float = field(default_factory=time.monotonic)  # When its last request ended.
    goal: RunningGoal[CallResult] = field(init=False)  # Set when it starts.

    def on_progress(self, activity: str) -> None:
        self.activity = activity

    def cancel(self) -> None:
        self.is_cancelled = True
        self.goal.cancel()

    @property
    def has_ended(self) -> bool:
        return self.goal.wait(0)

    @property
    def ended_without_effect(self) -> bool:
        if not self.has_ended:
            return False
        result = self.goal.result()
        if result.outcome is Outcome.QUESTION:
            return not (result.output.get("moved") or result.output.get("touched"))
        return result.code is ErrorCode.BUSY or result.outcome in _OUTCOMES_WITHOUT_EFFECT

    @property
    def was_cancelled_before_any_step(self) -> bool:
        """Whether running the call again is safe, because no step of it was done."""
        if not (self.is_cancelled and self.has_ended):
            return False
        result = self.goal.result()
        has_output = "message" in result.output
        is_untouched = not has_output or result.output.get("steps_done") == 0
        return result.outcome is Outcome.CANCELLED and is_untouched


class UndeliveredCalls:
    """The state-changing calls whose result no client has received yet. Not thread-safe."""

    def __init__(self) -> None:
        self._calls: list[PendingCall] = []
        # For each new call, the undelivered calls that had ended before it started.
        self._supersedes: dict[PendingCall, list[PendingCall]] = {}
        self._latest_key = ""

    @property
    def latest_key(self) -> str:
        """The key of the latest undelivered call, or else of the latest call."""
        self._drop_expired()
        return self._calls[-1].key if self._calls else self._latest_key

    def find(self, fingerprint: str) -> PendingCall | None:
        self._drop_expired()
        return next((each for each in self._calls if each.fingerprint == fingerprint), None)

    def add(self, call: PendingCall) -> None:
        self._supersedes[call] = [each for each in self._calls if each.has_ended]
        if self._supersedes[call] == self._calls:  # No other call runs, so this is not BUSY.
            self._latest_key = call.key
        self._calls.append(call)

    def mark_delivered(self, key: str) -> None:
        self._drop_expired()
        self._calls = [each for each in self._calls if each.key != key]

    def _drop_expired(self) -> None:
        """Forget each ended call that is too old, or was followed by a call that moved or stored.

        After such a later call, an identical request counts as a new request and not as a retry.
        """
        now_s = time.monotonic()
        expired = {each for each in self._calls if now_s - each.detached_at_s > _RETENTION_S}
        for call in [each for each in self._supersedes if each.has_ended]:
            superseded = self._supersedes.pop(call)
            expired.update(() if call.ended_without_effect else superseded)
        self._calls = [each for each in self._calls if not (each in expired and each.has_ended)]
