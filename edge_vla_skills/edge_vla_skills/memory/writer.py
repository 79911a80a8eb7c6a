"""Remembering in the background, so that no goal waits for the memory or fails with it."""

import contextlib
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from edge_vla_agent.executive.models import Models
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.records import RecordStore
from edge_vla_agent.records.record import Draft
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import Scene
from edge_vla_skills.memory.intake import Intake
from edge_vla_skills.memory.recognition import Recogniser
from edge_vla_skills.memory.store import MemoryStore, open_memory

MAX_WAITING = 1000
MAX_WAITING_BYTES = 200_000_000
QUIET_S = 2.0
"""How long the agent must have been idle before a model is given work."""

_HEAD_START_S = 0.1  # For the goal's result, which needs the interpreter too.
_LONGEST_DELAY_S = 3.0  # By then a goal that followed at once is past its grounding.
_MOST_WAITING_GLANCES = 8
_RETRY_S = 30.0
_CLOSE_S = 5.0
_REMEMBERED_CONVERSATIONS = 64


@dataclass(frozen=True)
class _Job:
    do: Callable[[Intake], object]
    size_bytes: int
    queued_at: float


class MemoryWriter:
    """The agent's memory, and the thread that fills it. Get it with ``context.shared(MemoryWriter)``.

    Rows are written within seconds. Labels and embeddings, and old records, wait until the agent
    is idle, and are dropped for the moment when a goal or a call arrives.
    """

    def __init__(self, parameters: AgentParameters) -> None:
        self._parameters = parameters
        self._changed = threading.Condition()
        self._writing = threading.RLock()
        self._opened: tuple[MemoryStore, Intake] | None = None
        self._jobs: deque[_Job] = deque()
        self._glance: Callable[[Intake], object] | None = None
        self._busy = 0
        self._quiet_at = time.monotonic() + QUIET_S
        self._has_chores = True
        self._chore = CancelToken()
        self._closed = self._failing = False
        self._warn: Callable[[str], None] = lambda _: None
        self._may_label: Callable[[], bool] = lambda: False
        self._thread: threading.Thread | None = None
        self._topics: OrderedDict[str, str] = OrderedDict()

    def start(
        self,
        models: Models,
        warn: Callable[[str], None],
        may_label: Callable[[], bool] = lambda: True,
        old_records: RecordStore | None = None,
    ) -> None:
        """Unless it ``may_label`` unasked, observations wait for the first question."""
        self._warn, self._may_label = warn, may_label
        self._thread = threading.Thread(
            target=self._run, args=(models, old_records), name="memory", daemon=True
        )
        self._thread.start()

    def submit(self, draft: Draft) -> None:
        """Return at once. If the disk has fallen far behind, its looks are dropped."""
        sights = {
            number: replace(sight, scene=sight.scene.without_images(), depth_m=None)
            for number, sight in draft.sights.items()
        }
        size_bytes = sum(sight.size_bytes for sight in sights.values())
        with self._changed:
            if size_bytes + sum(job.size_bytes for job in self._jobs) > MAX_WAITING_BYTES:
                sights, size_bytes = {}, 0
            self._queue(lambda intake: intake.take(Draft(draft.log, sights)), size_bytes)

    def see(self, read_scene: Callable[[], Scene], held_id: int) -> None:
        """Take a look that perception published. Of those during a goal, only the last counts."""
        time_s = time.time()
        with self._changed:
            self._glance = lambda intake: intake.see(read_scene(), time_s, held_id)
            self._queue_glance()

    @contextlib.contextmanager
    def giving_way(self) -> Iterator[None]:
        """Leave the cores and the model to the work in this block."""
        with self._changed:
            self._busy += 1
            self._chore.cancel()
        try:
            yield
        finally:
            with self._changed:
                self._busy -= 1
                self._queue_glance()
                self._quiet_at = time.monotonic() + QUIET_S
                self._changed.notify_all()

    def settled(self) -> MemoryStore:
        """The memory with all in it that has been submitted, or the error that prevents it."""
        with self._writing:
            store, _ = self._open()
            self._write_waiting()
            return store

    def settled_with(self, scene: Scene, held_id: int) -> dict[int, int]:
        """Add a fresh look at once, and return the observation of each entity on the table."""
        with self._writing:
            self.settled()
            return self._open()[1].see(scene, time.time(), held_id)

    def topic(self, conversation_id: str) -> str:
        """The thing that a conversation last asked the memory about, or ""."""
        with self._changed:
            return self._topics.get(conversation_id, "")

    def set_topic(self, conversation_id: str, description: str) -> None:
        with self._changed:
            self._topics.pop(conversation_id, None)
            self._topics[conversation_id] = description
            if len(self._topics) > _REMEMBERED_CONVERSATIONS:
                self._topics.popitem(last=False)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._chore.cancel()
            self._changed.notify_all()
        if self._thread:
            self._thread.join(_CLOSE_S)
        with self._writing:
            self._write_waiting()
            if self._opened:
                self._opened[0].close()

    def _queue_glance(self) -> None:
        if self._glance and not self._busy and len(self._jobs) < _MOST_WAITING_GLANCES:
            self._queue(self._glance, 0)
            self._glance = None

    def _queue(self, do: Callable[[Intake], object], size_bytes: int) -> None:
        if len(self._jobs) >= MAX_WAITING:
            self._fail("The disk cannot keep up.")
        elif self._thread and not self._closed:
            self._jobs.append(_Job(do, size_bytes, time.monotonic()))
            self._changed.notify_all()

    def _open(self) -> tuple[MemoryStore, Intake]:
        with self._writing:
            if self._opened and not self._opened[0].path.exists():  # Moved away, or deleted.
                self._opened[0].close()
                self._opened = None
            if not self._opened:
                store = open_memory(self._parameters)
                self._opened = store, Intake(store)
            return self._opened

    def _write_waiting(self) -> None:
        with self._writing:
            while self._jobs:
                try:
                    store, intake = self._open()
                    with store.database.writing():
                        self._jobs[0].do(intake)
                        store.trim()
                    self._failing = False
                except Exception as error:
                    self._fail(_told(error))
                with self._changed:
                    self._jobs.popleft()
                    self._queue_glance()
                    self._has_chores = True
                    self._changed.notify_all()

    def _run(self, models: Models, old_records: RecordStore | None) -> None:
        importing: Iterator[bool] | None = None
        while chore := self._await_turn():
            if self._jobs:
                self._write_waiting()
                continue
            try:
                with self._writing:
                    store, _ = self._open()
                    if old_records:
                        importing = Intake(store).take_records(old_records, only_older=True)
                        old_records = None
                    if importing and next(importing, None) is not None:
                        continue
                    waiting = store.observations.unidentified(1) if self._may_label() else []
                    self._has_chores = bool(waiting)
                if waiting:
                    Recogniser(store, models, chore).identify(waiting)
            except Exception as error:
                if not chore.cancelled:
                    self._quiet_at = time.monotonic() + _RETRY_S
                    # Reasoning may well take longer to start than the agent.
                    if getattr(error, "code", None) is not ErrorCode.NOT_READY:
                        self._fail(_told(error))

    def _await_turn(self) -> CancelToken | None:
        """Until there is work that may be done now. None once closed."""
        with self._changed:
            while not self._closed:
                due_at = None
                if self._jobs:
                    delay_s = _LONGEST_DELAY_S if self._busy else _HEAD_START_S
                    due_at = self._jobs[0].queued_at + delay_s
                elif self._has_chores and not self._busy:
                    due_at = self._quiet_at
                if due_at is not None and due_at <= time.monotonic():
                    self._chore = CancelToken()
                    return self._chore
                self._changed.wait(None if due_at is None else due_at - time.monotonic())
        return None

    def _fail(self, cause: str) -> None:
        """Warn when trouble begins, and not each time."""
        if not self._failing:
            self._failing = True
            self._warn(f"Goals go on, but may not be remembered. {cause}")


def _told(error: Exception) -> str:
    return error.message if isinstance(error, EdgeVlaError) else repr(error)
