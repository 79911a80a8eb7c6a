"""The agent's part of the site rules: finding protected objects, and checking a plan early."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache, partial
from typing import TypeAlias

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols import Models, Robot
from edge_vla_agent.teaching.store import Revision, TaughtThings
from edge_vla_agent.wording import at_pixel
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.site_rules import NeverMove, load_rules
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.manual import Manual
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_common.types.plan import Step, Task
from edge_vla_common.types.queries import Answer
from edge_vla_common.types.scene import Entity, Scene

_MIN_VISIBLE_FRACTION = 0.9  # The visible fraction below which an entity counts as partly hidden.
_POSITION_NOISE_M = 0.01  # A smaller shift is noise, and needs no new search.
_TYPO_RATIO = 0.65  # Minimum difflib similarity. One typo in a three-letter word scores 0.67.
_MAX_LISTED = 3


def open_manual(parameters: AgentParameters) -> Manual:
    """Open the site's manual. Pass this function to `AgentServices.shared`."""
    return Manual(parameters.manual)


@dataclass(frozen=True, eq=False)
class Doubt:
    """A possible match: an entity that a rule's description might mean, so the user is asked."""

    rule: NeverMove
    entity: Entity


@dataclass(frozen=True)
class _Matches:
    """One rule's matches in a scene, as labels by entity id, and the ids of possible matches."""

    labels: dict[int, str]
    doubtful_ids: frozenset[int]


IsDismissed: TypeAlias = Callable[[str, Entity], bool]
"""Whether the user has agreed to move a possible match, given the rule's description and entity."""


class ProtectedObjectFinder:
    """Finds the entities that ``never_move`` rules describe, with a cache. It is thread-safe."""

    def __init__(self, parameters: AgentParameters) -> None:
        self.rules = load_rules(parameters.rules)
        self._lock = threading.Lock()
        self._searched_scene: Scene | None = None  # The last scene that the model was asked about.
        self._matches: dict[str, _Matches] = {}  # For that scene, by rule description.
        self._last: tuple[Scene, Scene] | None = None  # The last input and output of `annotate`.
        self._taught = TaughtThings(parameters)
        self._revision: Revision = ()  # Of the taught things, when the matches were found.

    def annotate(
        self,
        scene: Scene,
        models: Models,
        cancel: CancelToken,
        is_dismissed: IsDismissed = lambda *_: False,
    ) -> Scene:
        """Fill in the scene's ``recognitions``, doubtful entities included.

        Raises ``RULE_VIOLATED`` if the model fails.
        """
        if not self.rules.file:
            return scene
        with self._lock:
            if (revision := self._taught.revision()) != self._revision:
                self._revision, self._last, self._searched_scene = revision, None, None
            last, searched_scene, matches = self._last, self._searched_scene, self._matches
        is_cached = last is not None and any(scene is each for each in last)
        if not (is_cached or (searched_scene and _is_unchanged(searched_scene, scene))):
            matches, searched_scene = (
                self._search(scene, searched_scene, matches, models, cancel),
                scene,
            )
        recognitions = {
            thing: tuple(
                each.id
                for each in sorted(scene.entities, key=lambda entity: entity.id)
                if each.id in match.labels
                or (each.id in match.doubtful_ids and not is_dismissed(thing, each))
            )
            for thing, match in matches.items()
        }
        # Return the identical object for the same scene, so that it is not sent again and the
        # control node keeps its cached plans.
        if last and is_cached and last[1].recognitions == recognitions:
            return last[1]
        result = replace(scene, recognitions=recognitions, rules_digest=self.rules.digest)
        with self._lock:
            self._last, self._searched_scene, self._matches = (
                (scene, result),
                searched_scene,
                matches,
            )
        return result

    def doubt_about(self, step: Step, scene: Scene, is_dismissed: IsDismissed) -> Doubt | None:
        """Check a step in an annotated scene, and return what to ask the user about, if anything.

        Raises ``RULE_VIOLATED`` if the step would move an object that a rule definitely matches.
        """
        if step.task is Task.POINT:
            return None
        matched_ids = {thing: tuple(match.labels) for thing, match in self._matches.items()}
        self.rules.require_allowed(step, replace(scene, recognitions=matched_ids))
        described_rules = [(rule, rule.thing) for rule in self.rules.never_move if rule.thing]
        # Also compare names: grounding may choose an entity that the rule's own search missed.
        for rule, thing in described_rules:
            if _content_words(thing) == _content_words(step.object_name):
                raise self.rules.violation(rule, f"'{step.object_name}' is not to be moved")
        for rule, thing in described_rules:
            ids = list(scene.recognitions[thing])
            if not matched_ids[thing] and _resembles(thing, step.object_name):
                ids.append(step.object_id)
            for entity in filter(None, map(scene.find, ids)):
                if _moves_with(entity, step.object_id, scene) and not is_dismissed(thing, entity):
                    return Doubt(rule, entity)
        return None

    def protected(self, scene: Scene) -> Iterator[tuple[NeverMove, dict[int, str], list[Entity]]]:
        """Yield each rule, its matches' names by id, and its possible matches, after `annotate`."""
        for rule in self.rules.never_move:
            if zone := rule.zone:
                yield rule, {e.id: at_pixel(e) for e in scene.entities if zone.touches(e)}, []
            elif rule.thing:
                labels = self._matches[rule.thing].labels
                doubtful = (each for each in scene.recognitions[rule.thing] if each not in labels)
                yield rule, labels, list(map(scene.entity, doubtful))

    def report(self, scene: Scene) -> str:
        """A sentence for each ``never_move`` rule, on what it matches in an annotated scene."""
        sentences = []
        for rule, names, doubtful in self.protected(scene):
            verdict = f"protects {_listed(list(names.values()))}" if names else "matches nothing"
            doubt = f", and might mean {_listed(list(map(at_pixel, doubtful)))}" if doubtful else ""
            sentences.append(f"Rule '{rule.name}' {verdict}{doubt}.")
        return " ".join(sentences)

    def _search(
        self,
        scene: Scene,
        before: Scene | None,
        earlier: dict[str, _Matches],
        models: Models,
        cancel: CancelToken,
    ) -> dict[str, _Matches]:
        """Ask the model for each rule's matches. ``earlier`` are those of the scene ``before``."""
        matches, retained_ids = {}, _unchanged_or_hidden(before, scene)
        describe = cache(partial(models.describe, scene, cancel))
        for thing, rule in {e.thing: e for e in self.rules.never_move if e.thing}.items():
            old = earlier.get(thing, _Matches({}, frozenset()))
            labels = {each: label for each, label in old.labels.items() if each in retained_ids}
            doubtful = set(old.doubtful_ids & retained_ids)
            try:
                answer = models.find(thing, scene, cancel) if scene.entities else Answer("")
                labels |= {each.entity_id: each.label for each in answer.entity_labels}
                doubtful.update(answer.doubtful_ids)
                if scene.entities and not labels:  # The rule may contain a typo.
                    doubtful.update(
                        each.entity_id
                        for each in describe().entity_labels
                        if _resembles(thing, f"{each.colour} {each.label}")
                    )
            except EdgeVlaError as error:
                cancel.raise_if_cancelled()
                cause = f"{error.code.name}: {error.message.removesuffix('.')}"
                raise self.rules.violation(
                    rule, f"I may move nothing, since I could not look for '{thing}' ({cause})"
                ) from error
            matches[thing] = _Matches(labels, frozenset(doubtful))
        return matches


def dry_run_later_steps(
    robot: Robot, steps: Sequence[Step], scene: Scene, cancel: CancelToken
) -> None:
    """Dry-run each later step that earlier steps do not affect, and raise on a rule violation."""
    moved: set[int] = set()
    for index, step in enumerate(steps):
        if index and not moved & {step.object_id, step.target_id}:
            primitive = MotionPrimitive.POINT if step.task is Task.POINT else MotionPrimitive.PICK
            primitive = MotionPrimitive.PUSH if step.push else primitive
            request = MotionRequest(primitive=primitive, scene=scene, step=step, dry_run=True)
            try:
                robot.run(request, cancel, lambda _: None)
            except EdgeVlaError as error:
                cancel.raise_if_cancelled()
                # Ignore other errors, since earlier steps may remove their cause.
                if error.code is ErrorCode.RULE_VIOLATED:
                    raise
        if step.task is not Task.POINT:
            moved.add(step.object_id)


def _content_words(name: str) -> list[str]:
    return [word for word in re.findall(r"\w+", name.casefold()) if word not in ("a", "an", "the")]


def _resembles(thing: str, name: str) -> bool:
    """Whether ``name`` contains every word of the rule description ``thing``, allowing typos."""
    words = _content_words(name)
    return all(get_close_matches(each, words, 1, _TYPO_RATIO) for each in _content_words(thing))


def _moves_with(entity: Entity, moved_id: int, scene: Scene) -> bool:
    """Whether an entity is the one that is moved, or rests on or in it."""
    below: Entity | None = entity
    for _ in scene.entities:  # Bounded, in case the supports form a cycle.
        if below is None or below.id == moved_id:
            break
        below = scene.find(below.support_id)
    return below is not None and below.id == moved_id


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= _MAX_LISTED else f"{len(names)} things"


def _unchanged_or_hidden(before: Scene | None, scene: Scene) -> set[int]:
    """Ids of unchanged or partly hidden entities. They stay matched if the model misses them."""
    return {
        old.id
        for old in (before.entities if before else ())
        if (new := scene.find(old.id))
        and (new.visible_fraction < _MIN_VISIBLE_FRACTION or _has_same_picture(old, new))
    }


def _is_unchanged(before: Scene, scene: Scene) -> bool:
    return len(before.entities) == len(scene.entities) and all(
        (old := before.find(new.id))
        and _has_same_picture(old, new)
        and abs(old.visible_fraction - new.visible_fraction) < 1 - _MIN_VISIBLE_FRACTION
        and abs(old.center_m - new.center_m).max() < _POSITION_NOISE_M
        for new in scene.entities
    )


def _has_same_picture(old: Entity, new: Entity) -> bool:
    return old.picture.tobytes() == new.picture.tobytes()
