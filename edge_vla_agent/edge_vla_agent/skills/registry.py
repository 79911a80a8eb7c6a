"""The skill registry: built-in skills, those of installed packages, and dynamic ones."""

import difflib
import importlib
import logging
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from types import ModuleType
from typing import TypeAlias

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols import AgentServices, Robot
from edge_vla_agent.skills.spec import SkillSpec
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Scene

ENTRY_POINT_GROUP = "edge_vla.skills"
_LOG = logging.getLogger(__name__)
_BUILT_IN = "edge_vla_agent.skills.builtin"


@dataclass(frozen=True)
class SkillSource:
    """Provides skills that depend on the parameters or on stored files, such as saved programs.

    ``load`` is called at every look-up, with the parameters and the skills found so far. A source
    with ``last`` set is loaded after all others, so it sees their skills and cannot shadow them.
    """

    load: Callable[[AgentParameters, Mapping[str, SkillSpec]], Iterable[SkillSpec]]
    last: bool = False


@dataclass(frozen=True)
class InstructionHandler:
    """Grounds certain instructions, such as "put it back", instead of the reasoning node.

    Register it under the ``edge_vla.skills`` entry point, like a skill. ``ground`` returns the
    steps of an instruction that it recognises, and None for any other. Its robot cannot move. The
    site rules and verification apply to its steps as to any plan.
    """

    ground: Callable[[AgentServices, Robot, str, Scene, CancelToken], Sequence[Step] | None]


Contribution: TypeAlias = SkillSpec | SkillSource | InstructionHandler
"""What a package can register under the entry point group."""


class Registry:
    """Skills by name. If two share a name the first wins, so a built-in one is never replaced."""

    def __init__(
        self,
        parameters: AgentParameters,
        contributions: Iterable[Contribution],
        warn: Callable[[str], None] = _LOG.warning,
    ) -> None:
        self._parameters, self._warn = parameters, warn
        self._static_skills: dict[str, SkillSpec] = {}
        self._sources: list[SkillSource] = []
        self.instruction_handlers: list[InstructionHandler] = []
        for each in contributions:
            if isinstance(each, InstructionHandler):
                self.instruction_handlers.append(each)
            elif isinstance(each, SkillSource):
                self._sources.append(each)
            elif self._static_skills.setdefault(each.name, each) is not each:
                warn(f"A second skill is named {each.name}, and is left out. Rename it.")

    @classmethod
    def discover(
        cls, parameters: AgentParameters, warn: Callable[[str], None] = _LOG.warning
    ) -> "Registry":
        """Load the built-in and installed skills. A broken plug-in only gives a warning."""
        contributions = list(_contributions_of(importlib.import_module(_BUILT_IN)))
        for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda each: each.name):
            try:
                if not (found := list(_contributions_of(entry.load()))):
                    warn(f"The entry point {entry.name} ({entry.value}) holds no skill.")
                contributions += found
            except Exception as error:
                warn(f"The skills of {entry.name} ({entry.value}) are left out: {error!r}")
        return cls(parameters, contributions, warn)

    def __iter__(self) -> Iterator[SkillSpec]:
        return iter(self._all_skills().values())

    def __contains__(self, name: str) -> bool:
        return name in self._static_skills or name in self._all_skills()

    def get(self, name: str) -> SkillSpec:
        """The skill of that name, or `InputError`."""
        current = self._static_skills if name in self._static_skills else self._all_skills()
        if name not in current:
            raise unknown_skill(name, current)
        return current[name]

    def _all_skills(self) -> dict[str, SkillSpec]:
        skills = dict(self._static_skills)
        for source in sorted(self._sources, key=lambda each: each.last):
            try:
                for spec in source.load(self._parameters, dict(skills)):
                    skills.setdefault(spec.name, spec)
            except Exception as error:
                self._warn(f"Some skills are left out: {error!r}")
        return skills


def unknown_skill(name: str, known: Iterable[str]) -> InputError:
    names = sorted(known)
    similar = difflib.get_close_matches(name[:100], names, n=1)
    hint = f"Did you mean {similar[0]}?" if similar else f"There are: {', '.join(names)}."
    return InputError(f"There is no skill {name!r:.80}. {hint}")


def _contributions_of(target: object) -> Iterator[Contribution]:
    """Everything registered by an entry point's target: one object, a module or a whole package."""
    if isinstance(target, Contribution):
        yield target
    elif isinstance(target, ModuleType):
        for name, each in vars(target).items():
            if isinstance(each, Contribution) and not name.startswith("_"):
                yield each
        for module in pkgutil.iter_modules(getattr(target, "__path__", []), f"{target.__name__}."):
            yield from _contributions_of(importlib.import_module(module.name))
