"""Which goals may run: one at a time, and each request key once."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, wait

from edge_vla_agent.goal import Goal
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.result import InstructionResult

_REMEMBERED_KEYS = 256
_CANCEL_POLL_S = 0.1


class Admission:
    """The busy lock and the memory of request keys. Safe to call from several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: Goal | None = None
        self._by_key: OrderedDict[str, tuple[Goal, Future[InstructionResult]]] = OrderedDict()

    def run(
        self, goal: Goal, work: Callable[[], InstructionResult], cancel: CancelToken
    ) -> InstructionResult:
        """Do the work, or return the result of the earlier goal with the same key.

        Raises:
            EdgeVlaError: ``BUSY``, or ``INVALID_INPUT`` if an id is too long or the key was
                another request's.
        """
        goal.check_ids()
        outcome: Future[InstructionResult] = Future()
        with self._lock:
            earlier = self._by_key.get(goal.request_key)
            if earlier is None:
                self._claim(goal, outcome)
        if earlier is not None:
            return _join(goal, *earlier, cancel)
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)
        finally:
            with self._lock:
                self._running = None
        return outcome.result()

    def _claim(self, goal: Goal, outcome: "Future[InstructionResult]") -> None:
        if self._running is not None:
            raise EdgeVlaError(
                ErrorCode.BUSY,
                f'I am busy with "{self._running.instruction}". Wait for it, or stop it first.',
            )
        self._running = goal
        if goal.request_key:
            self._by_key[goal.request_key] = (goal, outcome)
            if len(self._by_key) > _REMEMBERED_KEYS:
                self._by_key.popitem(last=False)


def _join(
    goal: Goal, earlier: Goal, outcome: "Future[InstructionResult]", cancel: CancelToken
) -> InstructionResult:
    if (goal.instruction, goal.dry_run) != (earlier.instruction, earlier.dry_run):
        raise InputError(
            f'That request key was used for another request, "{earlier.instruction}". '
            "Give each request a key of its own."
        )
    # The earlier goal's own deadlines bound this wait.
    while not wait([outcome], _CANCEL_POLL_S).done:
        cancel.raise_if_cancelled()
    return outcome.result()
