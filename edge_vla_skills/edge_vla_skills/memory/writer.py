"""The event sink ``memory``, which fills the long-term memory without delaying any goal."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from edge_vla_agent.memory_backlog import Backlogs
from edge_vla_agent.records import RecordStore
from edge_vla_agent.records.draft import Draft, DraftAssembler
from edge_vla_agent.skills import AgentParameters, AgentServices
from edge_vla_agent.state import MEMORY_FILE, open_robot_folder
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.event_sink import EventSink, SinkContext
from edge_vla_common.ros import names
from edge_vla_common.types import events
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import Scene
from edge_vla_skills.memory.intake import Intake
from edge_vla_skills.memory.recognition import Recogniser
from edge_vla_skills.memory.store import MemoryStore

IDLE_BEFORE_LABELLING_S = 2.0

# A write waits this long, so that it does not hold the GIL while the goal's result is sent.
_WRITE_DELAY_S = 0.1
# If another goal has begun, a write waits until that goal is past its CPU-heavy grounding.
_BUSY_WRITE_DELAY_S = 3.0
_POLL_S = 0.05  # How often the background thread checks whether work is due.
_MAX_QUEUED_WRITES, _MAX_QUEUED_BYTES = 1000, 200_000_000
_MAX_QUEUE_FOR_SCENES = 8  # With a longer queue, only the latest published scene is kept.
_LABELLING_RETRY_S = 30.0
_CLOSE_TIMEOUT_S = 5.0
_MAX_CONVERSATIONS = 64


@dataclass(frozen=True)
class _QueuedWrite:
    robot_key: str
    apply: Callable[[Intake], object]
    goal_id: str = ""
    size_bytes: int = 0
    queued_at: float = field(default_factory=time.monotonic)


class MemoryWriter:
    """Implements `EventSink`, and owns the memory's file. Skills get it from ``context.shared``.

    A background thread stores observations and operations within seconds. It labels observations
    only while the agent is idle, because goals need the same model. Each write goes to the memory
    of the robot concerned, and a failed or dropped write is recorded as a gap.
    """

    wants_depth = False

    def __init__(self, parameters: AgentParameters) -> None:
        self._parameters = parameters
        self._sink_context: SinkContext | None = None
        self._backlogs, self._started_s = Backlogs(parameters), time.time()
        self._thread = threading.Thread(target=self._run, name="memory", daemon=True)
        self._closed = threading.Event()
        self._store_lock = threading.RLock()
        self._intake: Intake | None = None
        self._assembler = DraftAssembler(keep_images=False)
        self._running_goals: set[str] = set()
        self._latest_scene: deque[tuple[str, events.SceneUpdated]] = deque(maxlen=1)
        self._writes: deque[_QueuedWrite] = deque()
        self._may_have_unlabelled, self._is_failing = True, False
        self._topics: dict[str, str] = {}
        self._schedule_labelling()

    def start(self, context: SinkContext) -> None:
        self._sink_context, self._backlogs = context, context.agent.shared(Backlogs)
        self._thread.start()

    def handle(self, event: events.Event) -> None:
        match event:
            case events.GoalStarted():
                self._running_goals.add(event.goal_id)
                self._labelling_token.cancel()
            case events.GoalEnded():
                self._running_goals.discard(event.goal_id)
            case events.EventsDropped():
                self._running_goals.clear()
                self._note_lost_write(self._robot_key, None)
            case events.SceneUpdated():  # During a goal, keep only the latest scene.
                self._latest_scene.append((self._robot_key, event))
        if draft := self._assembler.add(event):
            self._queue_goal(draft)
        if self._labelling_token.cancelled and not self._running_goals:
            self._schedule_labelling()
        self._queue_latest_scene()

    def close(self) -> None:
        self._closed.set()
        self._labelling_token.cancel()
        if self._thread.is_alive():
            self._thread.join(_CLOSE_TIMEOUT_S)
        with self._store_lock:
            self._write_queued()
            if self._intake:
                self._intake.store.close()

    def flushed_store(self) -> MemoryStore:
        """The store, once every goal that has ended is in it. Raises if it cannot be opened."""
        if self._sink_context:
            self._sink_context.flush()
        with self._store_lock:
            self._write_queued()
            return self._open(self._robot_key).store

    def store_scene(self, scene: Scene, arm: ArmState) -> tuple[MemoryStore, dict[int, int]]:
        """Flush, then store a scene. Return the store, and the observation ids by entity id."""
        self.flushed_store()
        with self._store_lock:
            intake = self._open(self._robot_key)
            return intake.store, intake.add_scene(scene, time.time(), arm)

    def topic(self, conversation_id: str) -> str:
        """The object that a conversation last asked the memory about, or an empty string."""
        return self._topics.get(conversation_id, "")

    def set_topic(self, conversation_id: str, description: str) -> None:
        with self._store_lock:
            others = [each for each in self._topics.items() if each[0] != conversation_id]
            self._topics = dict([*others, (conversation_id, description)][-_MAX_CONVERSATIONS:])

    @property
    def _robot_key(self) -> str:
        return self._parameters.robot_key or ""

    def _schedule_labelling(self) -> None:
        self._label_at = time.monotonic() + IDLE_BEFORE_LABELLING_S
        self._labelling_token = CancelToken()  # The next goal cancels it.

    def _queue_goal(self, draft: Draft) -> None:
        """Queue a goal that has ended. If the disk is far behind, its observations are dropped."""
        size_bytes = sum(each.size_bytes for each in draft.observations.values())
        if size_bytes + sum(each.size_bytes for each in self._writes.copy()) > _MAX_QUEUED_BYTES:
            draft, size_bytes = Draft(draft.log), 0
        key, goal_id = draft.log.robot or self._robot_key, draft.log.goal_id
        if len(self._writes) >= _MAX_QUEUED_WRITES:
            self._note_lost_write(key, goal_id)
            self._warn_once("The disk cannot keep up.")
        elif key:  # With no control node, nothing has moved and the robot is unknown.
            self._writes.append(
                _QueuedWrite(key, lambda intake: intake.add_goal(draft), goal_id, size_bytes)
            )

    def _queue_latest_scene(self) -> None:
        if not self._running_goals and len(self._writes) < _MAX_QUEUE_FOR_SCENES:
            with contextlib.suppress(IndexError):  # No scene waits, or another thread took it.
                key, update = self._latest_scene.pop()
                if key:
                    self._writes.append(
                        _QueuedWrite(
                            key,
                            lambda intake: intake.add_scene(
                                update.decode(), update.time_s, update.arm
                            ),
                        )
                    )

    def _note_lost_write(self, robot_key: str, goal_id: str | None) -> None:
        if robot_key:
            self._backlogs.of(robot_key).lose(goal_id)

    def _open(self, robot_key: str) -> Intake:
        if not (memory := self._parameters.memory).enabled:
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED, "I keep no memory. Set the agent's memory.enabled to true."
            )
        with self._store_lock:
            path = open_robot_folder(self._parameters, robot_key) / MEMORY_FILE
            # The robot may have changed, or a user may have moved or deleted the file.
            if self._intake and not (self._intake.store.path == path and path.exists()):
                self._intake.store.close()
                self._intake = None
            if not self._intake:
                store = MemoryStore(path, round(memory.max_size_mb * 1e6))
                store.unrecorded_gap_s = self._backlogs.of(robot_key).latest_s
                self._intake = Intake(store, self._started_s)
                with contextlib.suppress(EdgeVlaError):  # The sink "records" reports a bad folder.
                    Intake(store).import_records(RecordStore.of(self._parameters).interrupted())
            return self._intake

    def _run(self) -> None:
        while not self._closed.wait(_POLL_S):
            now = time.monotonic()
            if self._writes:
                delay_s = _BUSY_WRITE_DELAY_S if self._running_goals else _WRITE_DELAY_S
                if any(now >= each.queued_at + delay_s for each in self._writes.copy()):
                    self._write_queued()
            elif self._may_have_unlabelled and now >= self._label_at:
                self._label_one(self._labelling_token)

    def _write_queued(self) -> None:
        with self._store_lock:
            while self._writes:
                write = self._writes.popleft()
                backlog = self._backlogs.of(write.robot_key)
                try:
                    intake, lost_s = self._open(write.robot_key), backlog.lost_s
                    if lost_s:
                        intake.abandon_open_moves()
                    with intake.store.database.writing():
                        intake.store.record_gap(lost_s)
                        write.apply(intake)
                        intake.store.trim()
                    backlog.settle(write.goal_id, lost_s)
                    self._is_failing = False
                except Exception as error:
                    backlog.lose(write.goal_id)
                    self._warn_once(error)
                self._may_have_unlabelled = True
                self._queue_latest_scene()

    def _label_one(self, cancel: CancelToken) -> None:
        assert self._sink_context
        agent: AgentServices = self._sink_context.agent
        try:
            cancel.raise_if_cancelled()
            # A generative model would delay goals, so it labels only when a question needs that.
            model = agent.stack_parameters().get(names.REASONING_NODE, {}).get("model")
            with self._store_lock:
                store = self._open(self._robot_key).store
                unlabelled = store.observations.unidentified(1) if model == "embedded" else []
                self._may_have_unlabelled = bool(unlabelled)
            if unlabelled:
                Recogniser(store, agent.models, cancel).identify(unlabelled)
        except Exception as error:
            if not cancel.cancelled:
                self._label_at = time.monotonic() + _LABELLING_RETRY_S
                # The reasoning node often takes longer to start than the agent.
                if getattr(error, "code", None) is not ErrorCode.NOT_READY:
                    self._warn_once(error)

    def _warn_once(self, cause: Exception | str) -> None:
        """Warn at the first failure, and then not again until a write has succeeded."""
        if self._sink_context and not self._is_failing:
            self._is_failing = True
            text = cause if isinstance(cause, EdgeVlaError | str) else repr(cause)
            self._sink_context.warn(f"Goals go on, but may not be remembered. {text}")


def open_sink(context: SinkContext) -> EventSink:
    """Implements `EventSinkFactory`, with the writer that the agent's skills share."""
    writer: MemoryWriter = context.agent.shared(MemoryWriter)
    writer.start(context)
    return writer
