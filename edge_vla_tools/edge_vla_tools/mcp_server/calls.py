"""Calls that outlive the request that made them, so that a repeated request moves nothing."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from edge_vla_agent.client import RunningGoal
from edge_vla_agent.skills import CallResult
from edge_vla_common.result import Outcome

_UNANSWERED_S = 600.0


@dataclass(eq=False)
class PendingCall:
    """A call on the stack. ``wish`` is the same for requests that ask for the same."""

    wish: str
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    activity: str = "starting"
    is_halted: bool = False
    left_at_s: float = field(default_factory=time.monotonic)
    goal: RunningGoal[CallResult] = field(init=False)

    def hear(self, activity: str) -> None:
        self.activity = activity

    def halt(self) -> None:
        self.is_halted = True
        self.goal.cancel()

    @property
    def has_ended(self) -> bool:
        return self.goal.wait(0)

    @property
    def was_halted_before_any_step(self) -> bool:
        """If so, to send it again can repeat nothing."""
        if not (self.is_halted and self.has_ended):
            return False
        result = self.goal.result()
        is_untouched = not result.output or result.output.get("steps_done") == 0
        return result.outcome is Outcome.CANCELLED and is_untouched


class Unanswered:
    """The calls that change things, and whose result no client has had yet. For one thread."""

    def __init__(self) -> None:
        self._calls: list[PendingCall] = []
        self.latest_key = ""

    def find(self, wish: str) -> PendingCall | None:
        self._drop(lambda each: time.monotonic() - each.left_at_s > _UNANSWERED_S)
        return next((each for each in self._calls if each.wish == wish), None)

    def add(self, call: PendingCall) -> None:
        # After another change, the same request as before is a new wish.
        self._drop(lambda _: True)
        if not self._calls:  # Otherwise this one is about to be refused as busy.
            self.latest_key = call.key
        self._calls.append(call)

    def note_answered(self, key: str) -> None:
        self._calls = [each for each in self._calls if each.key != key]

    def _drop(self, is_old: Callable[[PendingCall], bool]) -> None:
        self._calls = [each for each in self._calls if not (each.has_ended and is_old(each))]
