"""An event sink that keeps a journal: one JSON line as each goal or motion starts and ends.

Lines are written as events arrive, so the journal shows what was under way if the agent is killed.
Turn it on with the agent's parameter ``event_sinks: [records, example]``.
"""

import json

from edge_vla_common.protocols.event_sink import SinkContext
from edge_vla_common.types import events


class ExampleEventSink:
    """Appends to ``journal.jsonl`` in the agent's state folder."""

    wants_depth = False

    def __init__(self, context: SinkContext) -> None:
        context.state_folder.mkdir(parents=True, exist_ok=True)
        self._file = (context.state_folder / "journal.jsonl").open("a", encoding="utf-8")

    def handle(self, event: events.Event) -> None:
        match event:
            case events.GoalStarted():
                detail = event.instruction
            case events.MotionStarted():
                detail = event.request.primitive.value
            case events.MotionEnded():
                detail = event.code.name
            case events.GoalEnded():
                detail = event.result.outcome.value
            case events.EventsDropped():
                detail = "the journal has a gap here"
            case _:
                return
        name = type(event).__name__
        line = {"time_s": event.time_s, "goal_id": event.goal_id, "event": name, "detail": detail}
        print(json.dumps(line), file=self._file, flush=True)

    def close(self) -> None:
        self._file.close()
