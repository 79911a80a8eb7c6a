"""The event sink ``memory``, which feeds the long-term memory from the agent's event stream."""

from edge_vla_agent.records.draft import DraftAssembler
from edge_vla_agent.skills import AgentServices
from edge_vla_common.protocols.event_sink import SinkContext
from edge_vla_common.ros import names
from edge_vla_common.types import events
from edge_vla_common.types.scene import NO_ENTITY
from edge_vla_skills.memory.writer import MemoryWriter


class MemorySink:
    """Implements `EventSink`. It only queues work for the `MemoryWriter`, so it never blocks."""

    wants_depth = False

    def __init__(self, context: SinkContext) -> None:
        self._agent: AgentServices = context.agent
        self._assembler = DraftAssembler(keep_images=False)
        self._running_goals: set[str] = set()
        self._writer = self._agent.shared(MemoryWriter)
        self._writer.start(self._agent.models, context.warn, context.flush, self._is_model_cheap)

    def handle(self, event: events.Event) -> None:
        if draft := self._assembler.add(event):
            self._writer.submit(draft)
        match event:
            case events.GoalStarted():
                self._running_goals.add(event.goal_id)
            case events.GoalEnded():
                self._running_goals.discard(event.goal_id)
            case events.EventsDropped():
                self._running_goals.clear()
            case events.SceneUpdated():
                held_id = event.arm.held_id if event.arm and event.arm.holding else NO_ENTITY
                self._writer.submit_scene(event.decode, event.time_s, held_id)
        self._writer.set_agent_busy(bool(self._running_goals))

    def close(self) -> None:
        """Do nothing: skills share the writer, so the agent closes it."""

    def _is_model_cheap(self) -> bool:
        """Whether labelling can run in the background. A generative model would delay goals."""
        reasoning = self._agent.stack_parameters().get(names.REASONING_NODE, {})
        return bool(reasoning.get("model") == "embedded")
