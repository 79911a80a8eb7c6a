"""Admits goals: only one may move the arm at a time, and each request key runs only once."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from edge_vla_agent.executive.goal import Goal
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError

_REMEMBERED_KEYS = 256
_CANCEL_POLL_S = 0.1

ResultT = TypeVar("ResultT")


class Admission:
    """Thread-safe holder of the busy lock (the right to move the arm) and of recent results."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.running: Goal | None = None
        self._by_key: OrderedDict[str, tuple[Goal, Future[Any]]] = OrderedDict()

    def run(
        self, goal: Goal, work: Callable[[], ResultT], cancel: CancelToken, *, moves: bool = True
    ) -> ResultT:
        """Run ``work``, or return the result of an earlier goal with the same request key.

        Raises:
            EdgeVlaError: ``BUSY`` if ``moves`` is set and another goal holds the lock.
                ``INVALID_INPUT`` if an id is too long, or if the key was used for a different
                request.
        """
        goal.check_ids()
        outcome: Future[ResultT] = Future()
        with self._lock:
            earlier = self._by_key.get(goal.request_key)
            if earlier is None:
                self._claim(goal, outcome, moves)
        if earlier is not None:
            earlier_goal, outcome = earlier
            _require_same_request(goal, earlier_goal)
            _await(outcome, math.inf, cancel)  # The earlier goal's own deadlines bound this wait.
            return outcome.result()
        try:
            result = work()
        except Exception as error:
            self._release(goal)
            outcome.set_exception(error)
            raise
        # Unlock first: a client that gets the result may send its next goal at once.
        self._release(goal)
        outcome.set_result(result)
        return result

    def look_up(self, key: str, wait_s: float, cancel: CancelToken) -> tuple[Goal, Any]:
        """The goal with this request key and its result, or None if ``wait_s`` runs out first.

        An empty key selects the latest goal that had a key.
        """
        with self._lock:
            entry = self._by_key.get(key or next(reversed(self._by_key), ""))
        if entry is None:
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND,
                f"No call with the request key {key!r:.80} is known. It was never run, or the "
                f"agent has restarted or served {_REMEMBERED_KEYS} other keys since.",
            )
        goal, outcome = entry
        return goal, outcome.result() if _await(outcome, wait_s, cancel) else None

    def _claim(self, goal: Goal, outcome: "Future[Any]", moves: bool) -> None:
        if moves:
            if self.running is not None:
                raise EdgeVlaError(
                    ErrorCode.BUSY,
                    f'I am busy with "{self.running.wording}". Wait for it, or stop it first.',
                )
            self.running = goal
        if goal.request_key:
            self._by_key[goal.request_key] = (goal, outcome)
            if len(self._by_key) > _REMEMBERED_KEYS:
                self._by_key.popitem(last=False)

    def _release(self, goal: Goal) -> None:
        with self._lock:
            if self.running is goal:
                self.running = None


def _require_same_request(goal: Goal, earlier: Goal) -> None:
    fields = ("instruction", "skill", "arguments", "dry_run")
    if any(getattr(goal, name) != getattr(earlier, name) for name in fields):
        raise InputError(
            f'That request key was used for another request, "{earlier.wording}". '
            "Give each request a key of its own."
        )


def _await(outcome: "Future[Any]", wait_s: float, cancel: CancelToken) -> bool:
    """Wait for a future while checking for cancellation, and return whether it is done."""
    deadline = time.monotonic() + wait_s
    while not outcome.done() and (remaining_s := deadline - time.monotonic()) > 0:
        cancel.raise_if_cancelled()
        wait([outcome], min(remaining_s, _CANCEL_POLL_S))
    return outcome.done()
