"""What a package of skills can use outside a skill call: in an event sink, or to ground words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols.models import Models
from edge_vla_agent.protocols.robot import Robot
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Scene

SharedT = TypeVar("SharedT")


class AgentServices(Protocol):
    """The parts of the agent that outlive any single goal."""

    parameters: AgentParameters
    models: Models

    def shared(self, factory: Callable[[AgentParameters], SharedT]) -> SharedT:
        """The agent-wide instance that ``factory`` makes, created on first use.

        If the instance has a ``close`` method, the agent calls that when it is cleaned up.
        """

    def stack_parameters(self) -> dict[str, dict[str, Any]]:
        """The last known parameters of every node, by node name and then by dotted name."""


@dataclass(frozen=True)
class InstructionHandler:
    """Grounds certain instructions, such as "put it back", in place of the reasoning node.

    Register it under the ``edge_vla.skills`` entry point, like a skill. ``ground`` returns the
    steps of an instruction that it recognises, and None for any other. Its robot cannot move. The
    site rules and verification apply to its steps as to any plan.
    """

    ground: Callable[[AgentServices, Robot, str, Scene, CancelToken], Sequence[Step] | None]
