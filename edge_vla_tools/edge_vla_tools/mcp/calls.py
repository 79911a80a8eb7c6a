"""Calls that outlive the request that made them, so that a repeated request moves nothing."""

import time
import uuid
from dataclasses import dataclass, field

from edge_vla_agent.client import RunningGoal
from edge_vla_agent.skills import CallResult
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import Outcome

_UNANSWERED_S = 600.0
_UNTOUCHED = (Outcome.PLANNED, Outcome.QUESTION, Outcome.REFUSED)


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
    def was_turned_away(self) -> bool:
        """Whether it has ended without changing anything."""
        if not self.has_ended:
            return False
        result = self.goal.result()
        return result.code is ErrorCode.BUSY or result.outcome in _UNTOUCHED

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
        # Each new call, with those that had ended before it.
        self._overtaking: dict[PendingCall, list[PendingCall]] = {}
        self._latest_key = ""

    @property
    def latest_key(self) -> str:
        """That of the latest call whose result is owed, or else of the latest call."""
        self._drop_old()
        return self._calls[-1].key if self._calls else self._latest_key

    def find(self, wish: str) -> PendingCall | None:
        self._drop_old()
        return next((each for each in self._calls if each.wish == wish), None)

    def add(self, call: PendingCall) -> None:
        self._overtaking[call] = [each for each in self._calls if each.has_ended]
        if self._overtaking[call] == self._calls:  # Otherwise it is likely to be refused as busy.
            self._latest_key = call.key
        self._calls.append(call)

    def note_answered(self, key: str) -> None:
        self._drop_old()
        self._calls = [each for each in self._calls if each.key != key]

    def _drop_old(self) -> None:
        """After another change, the same request as before is a new wish."""
        now_s = time.monotonic()
        old = {each for each in self._calls if now_s - each.left_at_s > _UNANSWERED_S}
        for call in [each for each in self._overtaking if each.has_ended]:
            earlier = self._overtaking.pop(call)
            old.update(() if call.was_turned_away else earlier)
        self._calls = [each for each in self._calls if not (each in old and each.has_ended)]
