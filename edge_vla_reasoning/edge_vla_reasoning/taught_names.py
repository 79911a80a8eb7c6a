"""Makes any `Recogniser` honour the names that the user has taught.

The agent has compared the entities with the taught pictures, and lists the matches in the scene.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, cast

from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.taught import MATCH_PREFIX, POSSIBLE_PREFIX, is_same_name, name_words
from edge_vla_reasoning.grounding.appearance import colour_fit
from edge_vla_reasoning.grounding.qualities import measure
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser
from edge_vla_reasoning.interpreters.grammar.parser import parse_description

_CLAUSE = re.compile(r" (?:with|without|that|which|made|having|holding) ", re.IGNORECASE)


def with_taught_names(recogniser: Recogniser, scene: Scene) -> Recogniser:
    names = [
        key.removeprefix(MATCH_PREFIX) for key in scene.recognitions if key.startswith(MATCH_PREFIX)
    ]
    return cast(Recogniser, _TaughtNames(recogniser, scene, names)) if names else recogniser


@lru_cache(256)
def _as_read(name: str) -> Description:
    """What the grammar makes of a name: the "large" of "large spacer" reads as a ranking."""
    return parse_description(f"the {name}") or Description(text=name)


class _TaughtNames:
    """Answers for phrases whose noun is a taught name, and leaves all else to the recogniser."""

    _inner: Recogniser
    _scene: Scene
    _names: list[str]

    def __init__(self, inner: Recogniser, scene: Scene, names: Sequence[str]) -> None:
        longest_first = sorted(names, key=lambda each: -len(name_words(each)))
        vars(self).update(_inner=inner, _scene=scene, _names=longest_first)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._inner, name, value)

    def match(self, wanted: Description, among: Sequence[Entity], scene: Scene) -> Matches:
        if not (name := self._name_in(wanted)):
            return self._inner.match(wanted, among, scene)
        own, inner = _as_read(name), self._inner
        looks = replace(wanted, colours=tuple(c for c in wanted.colours if c not in own.colours))
        coloured = [each for each in among if colour_fit(looks, each, inner.colours(each))]
        found, possible = (
            [each for each in coloured if each.id in self._scene.recognitions.get(key + name, ())]
            for key in (MATCH_PREFIX, POSSIBLE_PREFIX)
        )
        # A taught "mug" is preferred, but the other mugs are still mugs to the model.
        if inner.knows(" ".join(name_words(name))):
            ordinary = inner.match(wanted, among, scene).entities
            others = [each for each in ordinary if each not in found]
            (found if wanted.several else possible).extend(others)
        return Matches(
            found,
            is_ranked=bool(own.rankings) and set(wanted.rankings) <= set(own.rankings),
            look_alikes={each: f"the {self.label(each, plain=True)}" for each in possible},
        )

    def check_qualities(self, wanted: Description, entity: Entity) -> dict[str, bool | None]:
        """Words beside a taught name are measured if they can be, and are otherwise asked about."""
        if not (name := self._name_in(wanted)):
            return self._inner.check_qualities(wanted, entity)
        head, *clause = _CLAUSE.split(wanted.name, maxsplit=1)
        words = [*head.split(), *clause, *wanted.qualities]
        own = name_words(name)
        return dict.fromkeys(_as_read(name).unchecked, True) | {
            each: measure(each, wanted, entity, self._inner.colours(entity))
            for each in words
            if not all(any(is_same_name(word, x) for x in own) for word in name_words(each))
        }

    def check_words(self, wanted: Description, found: Entity, *, may_hold_verb: bool) -> None:
        if not self._name_in(wanted):
            self._inner.check_words(wanted, found, may_hold_verb=may_hold_verb)

    def is_close_match(self, wanted: Description, found: Sequence[Entity]) -> bool:
        return bool(self._name_in(wanted)) or self._inner.is_close_match(wanted, found)

    def mismatch(self, wanted: Description, entity: Entity) -> str:
        name = self._name_in(wanted)
        if name and entity.id not in self._scene.recognitions[MATCH_PREFIX + name]:
            return "the taught pictures"
        return self._inner.mismatch(wanted, entity)

    def label(self, entity: Entity, *, plain: bool = False) -> str:
        return self._name_of(entity) or self._inner.label(entity, plain=plain)

    def labels(self, entities: Sequence[Entity]) -> list[str]:
        labels = zip(entities, self._inner.labels(entities), strict=True)
        return [self._name_of(entity) or label for entity, label in labels]

    def knows(self, noun: str) -> bool:
        is_taught = any(name_words(each)[-1:] == [noun] for each in self._names)
        return is_taught or self._inner.knows(noun)

    def is_unfamiliar(self, name: str) -> bool:
        is_taught = self._name_in(Description(text=name))
        return not is_taught and self._inner.is_unfamiliar(name)

    def _name_of(self, entity: Entity) -> str:
        matches = self._scene.recognitions
        return next((n for n in self._names if entity.id in matches[MATCH_PREFIX + n]), "")

    def _name_in(self, wanted: Description) -> str:
        """The taught name that ends the phrase's noun. "The spacer box" is no spacer."""
        heads = [name_words(wanted.text), name_words(_CLAUSE.split(wanted.text, maxsplit=1)[0])]
        for name in self._names:
            is_named = any(is_same_name(" ".join(h[-len(name_words(name)) :]), name) for h in heads)
            # "The card that says spacer" is about the print, but a code such as "M6" may be taught.
            own = _as_read(name)
            is_print = wanted.is_written and (
                not own.is_written or bool(wanted.carrier and not own.carrier)
            )
            if is_named and not is_print:
                return name
        return ""
