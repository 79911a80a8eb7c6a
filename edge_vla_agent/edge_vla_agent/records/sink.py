"""The event sink ``records``, which stores a goal's record before it moves, and when it ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from edge_vla_agent.records.draft import Draft, DraftAssembler
from edge_vla_agent.records.store import ProvisionalRecord, RecordStore
from edge_vla_common.protocols.event_sink import SinkContext
from edge_vla_common.types.events import Event, EventsDropped, MotionStarted

# Delay encoding after a goal ends, so that it does not compete for the GIL with sending the result.
_WRITE_DELAY_S = 0.1
_MAX_CONVERSATIONS = 64


class RecordSink:
    """Implements `EventSink`. It warns once when writes begin to fail, not for each record."""

    wants_depth = True

    def __init__(self, store: RecordStore, cap_bytes: int, warn: Callable[[str], None]) -> None:
        self._store, self._cap_bytes, self._warn = store, cap_bytes, warn
        self._assembler = DraftAssembler()
        self._last_goal_ids: dict[str, str] = {}  # By conversation, least recent first.
        self._provisional: dict[str, ProvisionalRecord] = {}  # By goal id.
        self._is_failing = False

    def handle(self, event: Event) -> None:
        draft = self._assembler.add(event)
        if draft:
            self._finish(draft, event.time_s)
        elif isinstance(event, MotionStarted):
            self._note_motion(event)
        elif isinstance(event, EventsDropped):  # The running goals' records are now incomplete.
            while self._provisional:
                self._provisional.popitem()[1].discard()

    def close(self) -> None:
        """Unlock the provisional records, so that goals still running show as interrupted."""
        while self._provisional:
            self._provisional.popitem()[1].release()

    def _note_motion(self, motion: MotionStarted) -> None:
        for log in self._assembler.interrupted_logs(motion):
            with self._warning_once():
                if record := self._provisional.get(log.goal_id):
                    record.update(log)
                else:
                    self._provisional[log.goal_id] = self._store.begin(log)

    def _finish(self, draft: Draft, ended_s: float) -> None:
        provisional = self._provisional.pop(draft.log.goal_id, None)
        try:
            # Do not record skill calls that made no motion. They would crowd out useful records.
            if draft.log.motions or not draft.log.skill:
                self._link_to_conversation(draft)
                if provisional:  # Save the result first, in case the agent dies encoding images.
                    with suppress(OSError):
                        provisional.update(draft.log)
                time.sleep(max(0.0, _WRITE_DELAY_S - max(0.0, time.time() - ended_s)))
                with self._warning_once():
                    self._store.add(draft, self._cap_bytes)
                    self._is_failing = False
        finally:
            if provisional:
                provisional.discard()

    def _link_to_conversation(self, draft: Draft) -> None:
        log = draft.log
        if log.grounding:  # Only a goal that was grounded is a turn of the conversation.
            log.follows = self._last_goal_ids.pop(log.conversation_id, "")
            self._last_goal_ids[log.conversation_id] = log.goal_id
            if len(self._last_goal_ids) > _MAX_CONVERSATIONS:
                del self._last_goal_ids[next(iter(self._last_goal_ids))]

    @contextmanager
    def _warning_once(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self._is_failing:
                self._warn(
                    f"Cannot keep the records of goals in {self._store.folder}: {error.strerror}. "
                    "Goals go on without them. Free some space, or set records.folder or "
                    "records.max_size_mb."
                )
            self._is_failing = True


def create_sink(context: SinkContext) -> RecordSink:
    """The sink's entry point, which applies the agent's ``records`` parameters."""
    parameters = context.agent.parameters
    cap_bytes = round(parameters.records.max_size_mb * 1e6)
    return RecordSink(RecordStore.of(parameters), cap_bytes, context.warn)
