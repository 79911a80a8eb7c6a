"""How a function becomes a skill: the ``@skill`` decorator, and the context that it is given."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias, TypeVar, get_type_hints

from edge_vla_agent.protocols import AgentServices, EffectCounter, Robot
from edge_vla_agent.skills.registry import Registry
from edge_vla_agent.skills.result import CallResult
from edge_vla_agent.skills.spec import Arguments, Effect, Output, SkillSpec
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError
from edge_vla_common.types.embodiment import Capability
from edge_vla_common.types.motion import MotionRequest
from edge_vla_common.types.plan import Step
from edge_vla_common.types.result import InstructionResult
from edge_vla_common.types.scene import Entity, Scene

ArgumentsT = TypeVar("ArgumentsT", bound=Arguments)
Chooser: TypeAlias = Callable[[Scene], Sequence[Step]]
"""Returns a goal's steps for a scene, in place of the reasoning node."""


class SkillContext(AgentServices, Protocol):
    """The first argument of every skill. A skill runs on its own thread, and may block.

    Attributes:
        cancel: Set when the call is cancelled or the arm is stopped. Check it during long work.
        robot: Perception and guarded motion. Only a ``MOVES`` skill may move with it.
        depth: Nesting level: 0 for a client's call, 1 for a call made by that skill, and so on.
    """

    cancel: CancelToken
    robot: Robot
    registry: Registry
    call_id: str
    trace_id: str
    conversation_id: str
    dry_run: bool
    depth: int

    @property
    def tally(self) -> EffectCounter:
        """Counts what the call moves, touches and drops, for its result."""

    def observe(self) -> Scene:
        """Observe the scene now. A held object is included, with a ``visible_fraction`` of 0."""

    def remember_held(self, entity: Entity) -> None:
        """Register an object grasped outside `execute`, so that later goals can refer to it."""

    def execute(
        self, instruction: str, choose: Chooser | None = None, cancel: CancelToken | None = None
    ) -> InstructionResult:
        """Carry out and verify an instruction, as a child goal in the same trace."""

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        dry_run: bool = False,
        cancel: CancelToken | None = None,
    ) -> CallResult:
        """Call another skill in the same trace. Only a ``MOVES`` skill may call one that moves.

        A ``cancel`` token replaces this call's own, so the caller must forward cancellations.
        """

    def watching_motions(
        self, on_motion: Callable[[MotionRequest], None]
    ) -> AbstractContextManager[None]:
        """Call ``on_motion`` before each real motion, nested ones too. It may raise to veto."""

    def report(self, activity: str) -> None:
        """Send the client a short description of the current activity, as feedback."""

    def forget_scene(self) -> None:
        """Make perception drop its tracked entities, after the scene has been replaced."""

    def halt(self) -> str:
        """Stop the arm, whoever is moving it, and return the control node's acknowledgement."""

    def outcome_of(self, key: str, wait_s: float) -> CallResult | None:
        """The result of the call with this request key, or None if it still runs after ``wait_s``.

        An empty key selects the latest call that had a key.
        """


def skill(
    effect: Effect,
    *,
    example: Mapping[str, Any] | None = None,
    requires: Iterable[Capability] = (),
    has_dry_run: bool = False,
) -> Callable[[Callable[[SkillContext, ArgumentsT], Output]], SkillSpec]:
    """Make a skill from a function's name, docstring and annotations.

    The function takes a `SkillContext` and an `Arguments`, and returns an `Output`. `SkillSpec`
    describes the options.
    """

    def make(function: Callable[[SkillContext, ArgumentsT], Output]) -> SkillSpec:
        hints, parameters = get_type_hints(function), list(inspect.signature(function).parameters)
        arguments = hints.get(parameters[1]) if len(parameters) == 2 else None
        output = hints.get("return")
        if not (
            isinstance(arguments, type)
            and isinstance(output, type)
            and issubclass(arguments, Arguments)
            and issubclass(output, Output)
        ):
            raise ConfigurationError(
                f"The skill {function.__name__} must take a context and an `Arguments`, and return "
                "an `Output`. Annotate it with those classes, or with subclasses."
            )
        return SkillSpec(
            name=function.__name__,
            description=" ".join((function.__doc__ or "").split()),
            effect=effect,
            arguments=arguments,
            output=output,
            example=example or {},
            run=function,
            requires=frozenset(map(Capability, requires)),
            has_dry_run=has_dry_run,
        )

    return make
