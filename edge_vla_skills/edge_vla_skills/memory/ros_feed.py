"""Connects the agent's memory to the node that it runs in."""

import contextlib
import os
from functools import partial

from rclpy.node import Node
from rclpy.serialization import deserialize_message

from edge_vla_agent.executive.agent import Agent
from edge_vla_agent.executive.robot import Details
from edge_vla_agent.records import RecordStore
from edge_vla_agent.records.record import Draft
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.ros import conversions, names, qos
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_interfaces import msg
from edge_vla_skills.memory.writer import MemoryWriter


class RosMemory:
    """Feeds the memory with records, and with the table as it changes between goals."""

    def __init__(self, node: Node, agent: Agent) -> None:
        self._agent = agent
        self._keeper: MemoryWriter | None = None
        agent.hooks.on_draft.append(self._hear_draft)
        # Raw, since most arrive during goals and are never read.
        node.create_subscription(
            msg.Scene, names.SCENE_TOPIC, self._hear_scene, qos.LATEST, raw=True
        )

    def start(self) -> None:
        """Once the agent is configured. Closing the agent ends it."""
        agent, parameters = self._agent, self._agent.parameters
        self._keeper = agent.shared(MemoryWriter) if parameters.memory.enabled else None
        if self._keeper:
            named = os.environ.get(names.RECORDS_VARIABLE)
            # A demo has a memory of its own, but keeps its record among the user's.
            is_apart = os.environ.get(names.STATE_VARIABLE) and not named
            records = None if is_apart else RecordStore.of(parameters)
            self._keeper.start(agent.models, agent.hooks.warn, self._is_model_cheap, records)

    def giving_way(self) -> contextlib.AbstractContextManager[None]:
        return self._keeper.giving_way() if self._keeper else contextlib.nullcontext()

    def _is_model_cheap(self) -> bool:
        """A generative model takes seconds that a goal cannot claim back, and may be shared."""
        reasoning = self._agent.hooks.node_parameters().get(names.REASONING_NODE, {})
        return bool(reasoning.get("model") == "embedded")

    def _hear_draft(self, draft: Draft) -> None:
        if self._keeper:
            self._keeper.submit(draft)

    def _hear_scene(self, message: bytes) -> None:
        if self._keeper:
            held_id = NO_ENTITY
            with contextlib.suppress(EdgeVlaError):  # Control may not be up yet.
                arm = self._agent.connection.robot(Details()).arm_state()
                held_id = arm.held_id if arm.holding else NO_ENTITY
            self._keeper.see(partial(_scene_of, message), held_id)


def _scene_of(message: bytes) -> Scene:
    return conversions.scene_from_message(deserialize_message(message, msg.Scene))
