"""The ``@skill`` decorator, which turns an annotated function into a `SkillSpec`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, get_type_hints

from edge_vla_agent.skills.context import SkillContext
from edge_vla_agent.skills.spec import Arguments, Effect, Output, SkillSpec
from edge_vla_common.errors import ConfigurationError
from edge_vla_common.types.embodiment import Capability

ArgumentsT = TypeVar("ArgumentsT", bound=Arguments)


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
