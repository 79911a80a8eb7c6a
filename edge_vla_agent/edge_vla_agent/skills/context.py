"""What a running skill may use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from edge_vla_agent.executive.models import Models
from edge_vla_agent.executive.robot import Robot
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.skills.result import CallResult
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.motion import MotionRequest
from edge_vla_common.types.plan import Step
from edge_vla_common.types.result import InstructionResult
from edge_vla_common.types.scene import Entity, Scene

if TYPE_CHECKING:
    from edge_vla_agent.skills.registry import Registry

SharedT = TypeVar("SharedT")
Chooser: TypeAlias = Callable[[Scene], Sequence[Step]]
"""Gives a goal's steps over a scene, in place of the model."""


class SkillContext(Protocol):
    """One call's way to the rest of the system. A skill runs on a thread of its own, and may block.

    Attributes:
        cancel: Set by a cancel or a stop. A skill that works for long must check it.
        robot: Perception and guarded motion, recorded. It moves only for a ``MOVES`` skill.
        depth: 0 for a caller's own call, 1 for a call that such a call makes, and so on.
    """

    cancel: CancelToken
    parameters: AgentParameters
    robot: Robot
    models: Models
    registry: Registry
    call_id: str
    trace_id: str
    conversation_id: str
    dry_run: bool
    depth: int

    def observe(self) -> Scene:
        """A fresh look at the table. What the hand holds is in it, as an entity out of view."""

    def remember_held(self, entity: Entity) -> None:
        """Tell what the hand has taken other than by `execute`, so that later goals can name it."""

    def execute(
        self, instruction: str, choose: Chooser | None = None, cancel: CancelToken | None = None
    ) -> InstructionResult:
        """Carry out an instruction, and confirm it, as a goal of the same trace."""

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        dry_run: bool = False,
        cancel: CancelToken | None = None,
    ) -> CallResult:
        """Call another skill in the same trace. Only a ``MOVES`` skill may call one that moves.

        A ``cancel`` of its own replaces this call's, so pass a cancellation on to it.
        """

    def watching_motions(
        self, on_motion: Callable[[MotionRequest], None]
    ) -> AbstractContextManager[None]:
        """Hear of each real motion of this call and of those that it makes. Raise to veto it."""

    def stack_parameters(self) -> dict[str, dict[str, Any]]:
        """Every node's parameters as last heard: by node, then by dotted name."""

    def report(self, activity: str) -> None:
        """Tell the caller what the skill is busy with."""

    def shared(self, factory: Callable[[AgentParameters], SharedT]) -> SharedT:
        """The one object that this factory makes. Its ``close``, if any, is called at clean-up."""

    def forget_scene(self) -> None:
        """Have perception start afresh, for a table that has been laid anew."""

    def halt(self) -> str:
        """Stop the arm, whoever is moving it, and return control's acknowledgement."""

    def outcome_of(self, key: str, wait_s: float) -> CallResult | None:
        """The result of the call with this request key, or None while it runs.

        The empty key stands for the latest.
        """
