"""Exposes a running stack's skills as Python functions, for ``Client.skills``."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from edge_vla_agent.skills.registry import unknown_skill
from edge_vla_agent.skills.result import CallResult
from edge_vla_agent.skills.spec import SkillDescription


class SkillFunctions:
    """Each attribute is a skill of the running stack. ``dir`` and ``help`` work on it."""

    def __init__(
        self,
        list_skills: Callable[[], list[SkillDescription]],
        call: Callable[[str, Mapping[str, Any]], CallResult],
    ) -> None:
        self._list_skills, self._call = list_skills, call
        self._descriptions: dict[str, SkillDescription] = {}

    def __dir__(self) -> list[str]:
        self._descriptions = {each.name: each for each in self._list_skills()}
        return sorted(self._descriptions)

    def __getattr__(self, name: str) -> Callable[..., CallResult]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._descriptions and name not in dir(self):
            raise AttributeError(unknown_skill(name, self._descriptions).message)
        description = self._descriptions[name]

        def function(*values: Any, **arguments: Any) -> CallResult:
            # dir() refreshes the list: a saved program's parameters may have changed since.
            if values and name in dir(self):
                arguments = (
                    signature_of(self._descriptions[name]).bind(*values, **arguments).arguments
                )
            return self._call(name, arguments)

        function.__name__ = function.__qualname__ = name
        function.__doc__ = description.description
        function.__dict__["__signature__"] = signature_of(description)
        return function


def signature_of(description: SkillDescription) -> inspect.Signature:
    """A Python signature for a skill: its required arguments first, and otherwise in order."""
    required = description.input_schema.get("required", [])
    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=inspect.Parameter.empty if name in required else schema.get("default"),
        )
        for name, schema in description.input_schema.get("properties", {}).items()
    ]
    return inspect.Signature(sorted(parameters, key=lambda each: each.name not in required))
