"""Writes to the long-term memory on a background thread, so that goals never wait for it."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.records.draft import Draft
from edge_vla_agent.skills import Models
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import Scene
from edge_vla_skills.memory.intake import Intake
from edge_vla_skills.memory.recognition import Recogniser
from edge_vla_skills.memory.store import MemoryStore, open_memory

MAX_QUEUED_WRITES = 1000
MAX_QUEUED_BYTES = 200_000_000
IDLE_BEFORE_LABELLING_S = 2.0

# A write waits this long, so that it does not hold the GIL against the goal's result.
_WRITE_DELAY_S = 0.1
# It waits longer if another goal has begun: by then that goal is past its CPU-heavy grounding.
_BUSY_WRITE_DELAY_S = 3.0
_MAX_QUEUE_FOR_SCENES = 8  # With a longer queue, only the latest published scene is kept.
_LABELLING_RETRY_S = 30.0
_CLOSE_TIMEOUT_S = 5.0
_MAX_CONVERSATIONS = 64


@dataclass(frozen=True)
class _Write:
    apply: Callable[[Intake], object]
    size_bytes: int
    queued_at: float


class MemoryWriter:
    """Owns the memory's file and its writing thread. Skills get it from ``context.shared``.

    Observations and operations are stored within seconds. Labelling them needs the model, so it
    waits until the agent is idle, and is interrupted when a goal or a call arrives.
    """

    def __init__(self, parameters: AgentParameters) -> None:
        self._parameters = parameters
        self._changed = threading.Condition()  # Guards the queue, and is never held for long.
        self._store_lock = threading.RLock()
        self._opened: tuple[MemoryStore, Intake] | None = None
        self._writes: deque[_Write] = deque()
        self._pending_scene: Callable[[Intake], object] | None = None
        self._label_at = time.monotonic() + IDLE_BEFORE_LABELLING_S
        self._may_have_unlabelled = True
        self._labelling = CancelToken()
        self._is_agent_busy = self._is_closed = self._is_failing = False
        self._warn: Callable[[str], None] = lambda _: None
        self._flush_events: Callable[[], object] = lambda: None
        self._thread: threading.Thread | None = None
        self._topics: OrderedDict[str, str] = OrderedDict()

    def start(
        self,
        models: Models,
        warn: Callable[[str], None],
        flush_events: Callable[[], object],
        may_label: Callable[[], bool],
    ) -> None:
        """Start the background thread.

        Args:
            models: Label and embed the observations.
            warn: Is told once when writing starts to fail.
            flush_events: Blocks until every goal that has ended has been submitted.
            may_label: Whether to label in the background. If not, the first question does it.
        """
        self._warn, self._flush_events = warn, flush_events
        self._thread = threading.Thread(
            target=self._run, args=(models, may_label), name="memory", daemon=True
        )
        self._thread.start()

    def submit(self, draft: Draft) -> None:
        """Queue a goal that has ended. If the disk is far behind, its observations are dropped."""
        size_bytes = sum(each.size_bytes for each in draft.observations.values())
        with self._changed:
            if size_bytes + sum(each.size_bytes for each in self._writes) > MAX_QUEUED_BYTES:
                draft, size_bytes = Draft(draft.log), 0
            self._queue(lambda intake: intake.add_goal(draft), size_bytes)

    def submit_scene(self, decode: Callable[[], Scene], time_s: float, held_id: int) -> None:
        """Queue a scene that perception published. Of those during a goal, the last is kept."""
        with self._changed:
            self._pending_scene = lambda intake: intake.add_observation(decode(), time_s, held_id)
            self._queue_pending_scene()

    def set_agent_busy(self, is_busy: bool) -> None:
        """While the agent is busy, background work leaves the CPU and the model to its goals."""
        with self._changed:
            if is_busy == self._is_agent_busy:
                return
            self._is_agent_busy = is_busy
            self._labelling.cancel()
            self._label_at = time.monotonic() + IDLE_BEFORE_LABELLING_S
            self._queue_pending_scene()
            self._changed.notify_all()

    def settled(self) -> MemoryStore:
        """The store, once every goal that has ended is in it. Raises if it cannot be opened."""
        self._flush_events()
        with self._store_lock:
            store, _ = self._open()
            self._write_queued()
            return store

    def settled_with(self, scene: Scene, held_id: int) -> dict[int, int]:
        """Like `settled`, then store this scene. Returns observation ids by entity id."""
        with self._store_lock:
            self.settled()
            return self._open()[1].add_observation(scene, time.time(), held_id)

    def topic(self, conversation_id: str) -> str:
        """The thing that a conversation last asked the memory about, or an empty string."""
        with self._changed:
            return self._topics.get(conversation_id, "")

    def set_topic(self, conversation_id: str, description: str) -> None:
        with self._changed:
            self._topics.pop(conversation_id, None)
            self._topics[conversation_id] = description
            if len(self._topics) > _MAX_CONVERSATIONS:
                self._topics.popitem(last=False)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._labelling.cancel()
            self._changed.notify_all()
        if self._thread:
            self._thread.join(_CLOSE_TIMEOUT_S)
        with self._store_lock:
            self._write_queued()
            if self._opened:
                self._opened[0].close()

    def _queue_pending_scene(self) -> None:
        has_room = len(self._writes) < _MAX_QUEUE_FOR_SCENES
        if self._pending_scene and has_room and not self._is_agent_busy:
            self._queue(self._pending_scene, 0)
            self._pending_scene = None

    def _queue(self, apply: Callable[[Intake], object], size_bytes: int) -> None:
        if len(self._writes) >= MAX_QUEUED_WRITES:
            self._warn_once("The disk cannot keep up.")
        elif not self._is_closed:
            self._writes.append(_Write(apply, size_bytes, time.monotonic()))
            self._changed.notify_all()

    def _open(self) -> tuple[MemoryStore, Intake]:
        with self._store_lock:
            if self._opened and not self._opened[0].path.exists():  # A user moved or deleted it.
                self._opened[0].close()
                self._opened = None
            if not self._opened:
                store = open_memory(self._parameters)
                self._opened = store, Intake(store)
            return self._opened

    def _write_queued(self) -> None:
        with self._store_lock:
            while self._writes:
                try:
                    store, intake = self._open()
                    with store.database.writing():
                        self._writes[0].apply(intake)
                        store.trim()
                    self._is_failing = False
                except Exception as error:
                    self._warn_once(_message_of(error))
                with self._changed:
                    self._writes.popleft()
                    self._queue_pending_scene()
                    self._may_have_unlabelled = True
                    self._changed.notify_all()

    def _run(self, models: Models, may_label: Callable[[], bool]) -> None:
        while cancel := self._wait_for_work():
            if self._writes:
                self._write_queued()
                continue
            try:
                with self._store_lock:
                    store, _ = self._open()
                    unlabelled = store.observations.unidentified(1) if may_label() else []
                    self._may_have_unlabelled = bool(unlabelled)
                if unlabelled:
                    Recogniser(store, models, cancel).identify(unlabelled)
            except Exception as error:
                if not cancel.cancelled:
                    self._label_at = time.monotonic() + _LABELLING_RETRY_S
                    # The reasoning node often takes longer to start than the agent.
                    if getattr(error, "code", None) is not ErrorCode.NOT_READY:
                        self._warn_once(_message_of(error))

    def _wait_for_work(self) -> CancelToken | None:
        """Block until writing or labelling is due, and return its token, or None once closed."""
        with self._changed:
            while not self._is_closed:
                due_at = None
                if self._writes:
                    delay_s = _BUSY_WRITE_DELAY_S if self._is_agent_busy else _WRITE_DELAY_S
                    due_at = self._writes[0].queued_at + delay_s
                elif self._may_have_unlabelled and not self._is_agent_busy:
                    due_at = self._label_at
                if due_at is not None and due_at <= time.monotonic():
                    self._labelling = CancelToken()
                    return self._labelling
                self._changed.wait(None if due_at is None else due_at - time.monotonic())
        return None

    def _warn_once(self, cause: str) -> None:
        """Warn at the first failure, and then not again until a write has succeeded."""
        if not self._is_failing:
            self._is_failing = True
            self._warn(f"Goals go on, but may not be remembered. {cause}")


def _message_of(error: Exception) -> str:
    return error.message if isinstance(error, EdgeVlaError) else repr(error)
