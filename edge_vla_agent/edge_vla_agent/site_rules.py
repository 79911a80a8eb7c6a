"""The agent's part of the site rules: finding protected objects, and checking a plan early."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols import Models, Robot
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.site_rules import NeverMove, load_rules
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.manual import Manual
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_common.types.plan import Step, Task
from edge_vla_common.types.scene import Entity, Scene

_FULLY_VISIBLE = 0.9  # The visible fraction below which an entity counts as partly hidden.
_SAME_PLACE_M = 0.01  # A smaller shift is noise, and needs no new search.


def open_manual(parameters: AgentParameters) -> Manual:
    """The factory of the site's manual, for ``shared``."""
    return Manual(parameters.manual)


class ProtectedObjectFinder:
    """Finds the entities that ``never_move`` rules describe, with a cache. It is thread-safe."""

    def __init__(self, parameters: AgentParameters) -> None:
        self.rules = load_rules(parameters.rules)
        self._lock = threading.Lock()
        self._searched: Scene | None = None  # The last scene that the model was asked about.
        self._last: tuple[Scene, Scene] | None = None  # The last input and output of `annotate`.

    def annotate(self, scene: Scene, models: Models, cancel: CancelToken) -> Scene:
        """Fill in the scene's ``recognitions``. Raises ``RULE_VIOLATED`` if the model fails."""
        if not self.rules.file:
            return scene
        with self._lock:
            last, searched = self._last, self._searched
        # Return the identical object for the same scene, so that it is not sent to control again
        # and control keeps the plans that it made for it.
        if last and any(scene is each for each in last):
            return last[1]
        is_known = searched is not None and _is_unchanged(searched, scene)
        if searched and is_known:
            found = dict(searched.recognitions)
        else:
            found, named = {}, {rule.thing: rule for rule in self.rules.never_move if rule.thing}
            for thing, rule in named.items():
                ids = self._find(rule, thing, scene, models, cancel)
                found[thing] = tuple(sorted(ids | _still_protected(thing, searched, scene)))
        result = replace(scene, recognitions=found, rules_digest=self.rules.digest)
        with self._lock:
            self._last, self._searched = (scene, result), searched if is_known else result
        return result

    def require_movable(self, step: Step, scene: Scene) -> None:
        """Raise ``RULE_VIOLATED`` if a step would move a protected object of an annotated scene."""
        if step.task is Task.POINT:
            return
        self.rules.require_allowed(step, scene)
        # Also compare names: grounding may choose an entity that the rule's own search missed.
        for rule in self.rules.never_move:
            if rule.thing and _content_words(rule.thing) == _content_words(step.object_name):
                raise self.rules.violation(rule, f"'{step.object_name}' is not to be moved")

    def _find(
        self, rule: NeverMove, thing: str, scene: Scene, models: Models, cancel: CancelToken
    ) -> set[int]:
        if not scene.entities:
            return set()
        try:
            return {each.entity_id for each in models.find(thing, scene, cancel).entity_labels}
        except EdgeVlaError as error:
            cancel.raise_if_cancelled()
            cause = f"{error.code.name}: {error.message.removesuffix('.')}"
            raise self.rules.violation(
                rule, f"I may move nothing, since I could not look for '{thing}' ({cause})"
            ) from error


def dry_run_later_steps(
    robot: Robot, steps: Sequence[Step], scene: Scene, cancel: CancelToken
) -> None:
    """Raise if control finds a rule violation in a later step that earlier steps do not affect."""
    moved: set[int] = set()
    for index, step in enumerate(steps):
        if index and not moved & {step.object_id, step.target_id}:
            primitive = MotionPrimitive.POINT if step.task is Task.POINT else MotionPrimitive.PICK
            request = MotionRequest(primitive=primitive, scene=scene, step=step, dry_run=True)
            try:
                robot.run(request, cancel, lambda _: None)
            except EdgeVlaError as error:
                cancel.raise_if_cancelled()
                # Any other obstacle may be gone by the time that the step is due.
                if error.code is ErrorCode.RULE_VIOLATED:
                    raise
        if step.task is not Task.POINT:
            moved.add(step.object_id)


def _content_words(name: str) -> list[str]:
    return [word for word in name.casefold().split() if word not in ("a", "an", "the")]


def _still_protected(thing: str, before: Scene | None, scene: Scene) -> set[int]:
    """Earlier matches that look the same or are partly hidden, in case the model misses them."""
    known = [before.find(each) for each in before.recognitions[thing]] if before else []
    return {
        old.id
        for old in known
        if old
        and (new := scene.find(old.id))
        and (new.visible_fraction < _FULLY_VISIBLE or _has_same_picture(old, new))
    }


def _is_unchanged(before: Scene, scene: Scene) -> bool:
    return len(before.entities) == len(scene.entities) and all(
        (old := before.find(new.id))
        and _has_same_picture(old, new)
        and abs(old.visible_fraction - new.visible_fraction) < 1 - _FULLY_VISIBLE
        and abs(old.center_m - new.center_m).max() < _SAME_PLACE_M
        for new in scene.entities
    )


def _has_same_picture(old: Entity, new: Entity) -> bool:
    return old.picture.tobytes() == new.picture.tobytes()
