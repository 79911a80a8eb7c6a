"""Writing records on a thread of their own, so that no goal waits for a disk or fails with it."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable

from edge_vla_agent.records.record import Draft
from edge_vla_agent.records.store import RecordStore

MAX_WAITING = 64
MAX_WAITING_BYTES = 100_000_000

_HEAD_START_S = 0.1  # For the goal's result, which needs the interpreter too.
_REMEMBERED_CONVERSATIONS = 64


class RecordWriter:
    """Stores drafts in order. It warns when records begin to be lost, not for each one."""

    def __init__(self, store: RecordStore, cap_bytes: int, warn: Callable[[str], None]) -> None:
        self._store, self._cap_bytes, self._warn = store, cap_bytes, warn
        self._changed = threading.Condition()
        self._waiting: deque[Draft] = deque()
        self._last_goals: OrderedDict[str, str] = OrderedDict()
        self._losing = False

    def submit(self, draft: Draft) -> None:
        """Return at once. If the disk has fallen too far behind, the draft is dropped."""
        with self._changed:
            self._link_to_conversation(draft)
            held = sum(sight.size_bytes for each in self._waiting for sight in each.sights.values())
            if len(self._waiting) >= MAX_WAITING or held > MAX_WAITING_BYTES:
                self._lose("the disk cannot keep up")
                return
            self._waiting.append(draft)
            if len(self._waiting) == 1:
                threading.Thread(target=self._write_waiting, daemon=True).start()

    def wait_until_idle(self, timeout_s: float) -> bool:
        """Whether every draft has been stored or given up within the time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, timeout_s)

    def _link_to_conversation(self, draft: Draft) -> None:
        log = draft.log
        if log.grounding:  # No other goal is a turn of the conversation.
            log.follows = self._last_goals.pop(log.conversation_id, "")
            self._last_goals[log.conversation_id] = log.goal_id
            if len(self._last_goals) > _REMEMBERED_CONVERSATIONS:
                self._last_goals.popitem(last=False)

    def _write_waiting(self) -> None:
        time.sleep(_HEAD_START_S)
        while True:
            problem = ""
            try:
                self._store.add(self._waiting[0], self._cap_bytes)
            except Exception as error:
                problem = getattr(error, "strerror", None) or repr(error)
            with self._changed:
                self._waiting.popleft()
                if problem:
                    self._lose(problem)
                if not self._waiting:
                    self._losing = bool(problem)
                    self._changed.notify_all()
                    return

    def _lose(self, cause: str) -> None:
        if not self._losing:
            self._losing = True
            self._warn(
                f"Cannot keep the records of goals in {self._store.folder}: {cause}. Goals go on "
                "without them. Free some space, or set records.folder or records.max_size_mb."
            )
