"""The extension point for consumers of the agent's event stream: recorders, viewers, exporters.

Register an `EventSinkFactory`, usually the sink's class, under `ENTRY_POINT_GROUP`, and add its
name to the agent's parameter ``event_sinks``. The events are in `edge_vla_common.types.events`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from edge_vla_common.types.events import Event

ENTRY_POINT_GROUP = "edge_vla.event_sinks"


class EventSink(Protocol):
    """Receives every event, in order, on a thread that serves only this sink.

    A sink may block or raise without affecting goals or other sinks. An exception is logged, and
    the next event is still delivered. If the sink falls too far behind, it gets one `EventsDropped`
    in place of the events that did not fit in its queue.

    Attributes:
        wants_depth: Whether `SceneObserved` should carry depth images, which costs bandwidth.
    """

    wants_depth: bool

    def handle(self, event: Event) -> None:
        """Process one event.

        Ignore unknown event types, and tolerate events whose `GoalStarted` was dropped. Free a
        goal's images when the goal ends. After `EventsDropped`, free those of all running goals.
        """

    def close(self) -> None:
        """Write out buffered data and release resources. No event follows."""


@dataclass(frozen=True, kw_only=True)
class SinkContext:
    """What the agent gives a sink when it is configured.

    Attributes:
        state_folder: The folder for persistent files that all robots share. It may not exist yet.
        warn: Writes a warning to the agent's log.
        flush: Blocks until this sink has handled every event so far. Use it before reading the
            sink's data from another thread, and never inside ``handle``.
        agent: The `edge_vla_agent.skills.AgentServices`, for a sink that needs the parameters or
            the models, or that shares state with skills.
    """

    state_folder: Path
    warn: Callable[[str], None]
    flush: Callable[[], object]
    agent: Any


EventSinkFactory: TypeAlias = Callable[[SinkContext], EventSink]
"""Creates a sink, or raises `ConfigurationError`, which fails the agent's configuration."""
