"""Finds the skills: the built-in ones, those of other packages, and those that come and go."""

import difflib
import importlib
import logging
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from types import ModuleType

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.skills.spec import SkillSpec
from edge_vla_common.errors import InputError

ENTRY_POINT_GROUP = "edge_vla.skills"
_LOG = logging.getLogger(__name__)
_BUILT_IN = "edge_vla_agent.skills.builtin"


@dataclass(frozen=True)
class SkillSource:
    """Skills that depend on the parameters or on stored files.

    ``load`` is asked at every look-up. It also gets the skills found so far, by name. A source
    that is ``last`` gets all the others, and can hide none of them.
    """

    load: Callable[[AgentParameters, Mapping[str, SkillSpec]], Iterable[SkillSpec]]
    last: bool = False


class Registry:
    """Skills by name. Of two with one name the first stays, so none replaces a built-in one."""

    def __init__(
        self,
        parameters: AgentParameters,
        offers: Iterable[SkillSpec | SkillSource],
        warn: Callable[[str], None] = _LOG.warning,
    ) -> None:
        self._parameters, self._warn = parameters, warn
        self._fixed: dict[str, SkillSpec] = {}
        self._sources: list[SkillSource] = []
        for offer in offers:
            if isinstance(offer, SkillSource):
                self._sources.append(offer)
            elif self._fixed.setdefault(offer.name, offer) is not offer:
                warn(f"A second skill is named {offer.name}, and is left out. Rename it.")

    @classmethod
    def discover(
        cls,
        parameters: AgentParameters,
        warn: Callable[[str], None] = _LOG.warning,
    ) -> "Registry":
        """With all that is installed. A broken plug-in is left out, with a warning."""
        offers = list(_offers_of(importlib.import_module(_BUILT_IN)))
        for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda each: each.name):
            try:
                if not (found := list(_offers_of(entry.load()))):
                    warn(f"The entry point {entry.name} ({entry.value}) holds no skill.")
                offers += found
            except Exception as error:
                warn(f"The skills of {entry.name} ({entry.value}) are left out: {error!r}")
        return cls(parameters, offers, warn)

    def __iter__(self) -> Iterator[SkillSpec]:
        return iter(self._current().values())

    def __contains__(self, name: str) -> bool:
        return name in self._fixed or name in self._current()

    def get(self, name: str) -> SkillSpec:
        """The skill of that name, or `InputError`."""
        if found := self._fixed.get(name):
            return found
        current = self._current()
        if name not in current:
            raise unknown_skill(name, current)
        return current[name]

    def _current(self) -> dict[str, SkillSpec]:
        skills = dict(self._fixed)
        for source in sorted(self._sources, key=lambda each: each.last):
            try:
                for spec in source.load(self._parameters, dict(skills)):
                    skills.setdefault(spec.name, spec)
            except Exception as error:
                self._warn(f"Some skills are left out: {error!r}")
        return skills


def unknown_skill(name: str, known: Iterable[str]) -> InputError:
    names = sorted(known)
    close = difflib.get_close_matches(name[:100], names, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(names)}."
    return InputError(f"There is no skill {name!r:.80}. {hint}")


def _offers_of(holder: object) -> Iterator[SkillSpec | SkillSource]:
    """Of a skill, a source, a module, or a package with all its modules."""
    if isinstance(holder, SkillSpec | SkillSource):
        yield holder
    elif isinstance(holder, ModuleType):
        for name, each in vars(holder).items():
            if isinstance(each, SkillSpec | SkillSource) and not name.startswith("_"):
                yield each
        for module in pkgutil.iter_modules(getattr(holder, "__path__", []), f"{holder.__name__}."):
            yield from _offers_of(importlib.import_module(module.name))
