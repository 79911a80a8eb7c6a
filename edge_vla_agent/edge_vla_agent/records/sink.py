"""The event sink ``records``, which stores a record of each goal when the goal ends."""

import time
from collections.abc import Callable

from edge_vla_agent.records.draft import Draft, DraftAssembler
from edge_vla_agent.records.store import RecordStore
from edge_vla_common.protocols.event_sink import SinkContext
from edge_vla_common.types.events import Event

# Encoding starts this long after a goal's end, so that it does not hold the GIL against the result.
_WRITE_DELAY_S = 0.1
_MAX_CONVERSATIONS = 64


class RecordSink:
    """Implements `EventSink`. It warns once when records start to be lost, and not for each."""

    wants_depth = True

    def __init__(self, store: RecordStore, cap_bytes: int, warn: Callable[[str], None]) -> None:
        self._store, self._cap_bytes, self._warn = store, cap_bytes, warn
        self._assembler = DraftAssembler()
        self._last_goal_ids: dict[str, str] = {}  # By conversation, least recent first.
        self._is_failing = False

    def handle(self, event: Event) -> None:
        draft = self._assembler.add(event)
        # Skill calls that did not move the arm themselves would crowd out the useful records.
        if draft and (draft.log.motions or not draft.log.skill):
            self._link_to_conversation(draft)
            waited_s = max(0.0, time.time() - event.time_s)
            time.sleep(max(0.0, _WRITE_DELAY_S - waited_s))
            self._write(draft)

    def close(self) -> None:
        """Do nothing, since each record was written when its goal ended."""

    def _link_to_conversation(self, draft: Draft) -> None:
        log = draft.log
        if log.grounding:  # Only a goal that was grounded is a turn of the conversation.
            log.follows = self._last_goal_ids.pop(log.conversation_id, "")
            self._last_goal_ids[log.conversation_id] = log.goal_id
            if len(self._last_goal_ids) > _MAX_CONVERSATIONS:
                del self._last_goal_ids[next(iter(self._last_goal_ids))]

    def _write(self, draft: Draft) -> None:
        try:
            self._store.add(draft, self._cap_bytes)
            self._is_failing = False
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
