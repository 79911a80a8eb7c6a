"""Delivers the agent's events to its sinks, so that a slow or failing sink never affects a goal."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols import AgentServices
from edge_vla_agent.state import state_folder
from edge_vla_common.config.plugins import load_plugin, plugin_names
from edge_vla_common.protocols.event_sink import ENTRY_POINT_GROUP, EventSink, SinkContext
from edge_vla_common.types.events import Event, EventsDropped

# A sink whose queue has reached either limit misses events until the queue is shorter again.
MAX_QUEUED_EVENTS = 10_000
MAX_QUEUED_BYTES = 100_000_000

_CLOSE_TIMEOUT_S = 5.0  # A stuck sink is abandoned after this, so that the node can shut down.


def enabled_sinks(parameters: AgentParameters) -> list[str]:
    """The names of the sinks that the parameters turn on.

    The ``memory`` sink follows ``memory.enabled`` and need not be listed. Otherwise, omitting it by
    mistake would make "put it back" act on stale data.
    """
    names = [each for each in parameters.event_sinks if each not in ("", "memory")]
    if parameters.memory.enabled and "memory" in plugin_names(ENTRY_POINT_GROUP):
        names.append("memory")
    return [
        each for each in dict.fromkeys(names) if each != "records" or parameters.records.enabled
    ]


class EventStream:
    """Gives each sink a bounded queue and a thread. Any thread may publish."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._workers: dict[str, _SinkWorker] = {}

    @property
    def sinks(self) -> dict[str, EventSink]:
        return {name: worker.sink for name, worker in self._workers.items()}

    def open(self, name: str, agent: AgentServices) -> None:
        """Create and attach the installed plug-in with this name, or raise `ConfigurationError`."""
        context = SinkContext(
            state_folder=state_folder(agent.parameters),
            warn=self._warn,
            flush=partial(self.flush, name),
            agent=agent,
        )
        self.attach(name, load_plugin(ENTRY_POINT_GROUP, name)(context))

    def attach(self, name: str, sink: EventSink) -> None:
        # A new dictionary, since other threads may be iterating over the old one.
        self._workers = self._workers | {name: _SinkWorker(name, sink, self._warn)}

    def publish(self, event: Event) -> None:
        """Queue an event for every sink. This never blocks."""
        for worker in self._workers.values():
            worker.put(event)

    def flush(self, name: str, timeout_s: float | None = None) -> bool:
        """Wait for a sink to handle every event so far, and return whether it did in time."""
        worker = self._workers.get(name)
        return worker is None or worker.flush(timeout_s)

    def is_idle(self) -> bool:
        return all(worker.flush(0) for worker in self._workers.values())

    def close(self) -> None:
        """Let every sink handle its queued events, and then close it."""
        workers, self._workers = self._workers, {}
        for worker in workers.values():
            worker.close()


class _SinkWorker:
    """One sink's queue and thread. An event stays in the queue until it has been handled."""

    def __init__(self, name: str, sink: EventSink, warn: Callable[[str], None]) -> None:
        self.sink = sink
        self._name, self._warn = name, warn
        self._changed = threading.Condition()
        self._queue: deque[Event] = deque()
        self._queued_bytes = self._handled_count = 0
        self._is_closed = self._is_behind = False
        self._reported_errors: set[type[Exception]] = set()
        self._thread = threading.Thread(target=self._run, name=f"sink {name}", daemon=True)
        self._thread.start()

    def put(self, event: Event) -> None:
        with self._changed:
            if len(self._queue) >= MAX_QUEUED_EVENTS or self._queued_bytes >= MAX_QUEUED_BYTES:
                if isinstance(self._queue[-1], EventsDropped):
                    return
                event = EventsDropped(time_s=time.time())
                if not self._is_behind:
                    self._is_behind = True
                    self._warn(f"The event sink {self._name} cannot keep up, and misses events.")
            self._queue.append(event)
            self._queued_bytes += event.size_bytes
            self._changed.notify_all()

    def flush(self, timeout_s: float | None) -> bool:
        with self._changed:
            target_count = self._handled_count + len(self._queue)
            return self._changed.wait_for(lambda: self._handled_count >= target_count, timeout_s)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._thread.join(_CLOSE_TIMEOUT_S)

    def _run(self) -> None:
        # No local variable holds an event, so its images are freed as soon as it is handled.
        while self._wait_for_event():
            self._call_sink(lambda: self.sink.handle(self._queue[0]))
            with self._changed:
                self._queued_bytes -= self._queue.popleft().size_bytes
                self._handled_count += 1
                self._is_behind &= bool(self._queue)
                self._changed.notify_all()
        self._call_sink(lambda: self.sink.close())

    def _wait_for_event(self) -> bool:
        """Return False once the worker is closed and its queue is empty."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._is_closed)
            return bool(self._queue)

    def _call_sink(self, call: Callable[[], None]) -> None:
        try:
            call()
        except Exception as error:
            if type(error) not in self._reported_errors:
                self._reported_errors.add(type(error))
                self._warn(f"The event sink {self._name} failed, and goals go on: {error!r}")
