"""Looking in a scene for the things that rules name in words."""

import threading
from dataclasses import replace

from edge_vla_agent.executive.models import Models
from edge_vla_agent.parameters import AgentParameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.site_rules import NeverMove, load_rules
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.scene import Entity, Scene

_IN_VIEW = 0.9
_SAME_PLACE_M = 0.01


class Screening:
    """The agent's rules, and what was last recognised. Safe to call from several threads."""

    def __init__(self, parameters: AgentParameters) -> None:
        self.rules = load_rules(parameters.rules)
        self._lock = threading.Lock()
        self._asked: Scene | None = None
        self._last: tuple[Scene, Scene] | None = None

    def screen(self, scene: Scene, models: Models, cancel: CancelToken) -> Scene:
        """The scene with its recognitions, or ``RULE_VIOLATED`` if the model cannot be asked."""
        if not self.rules.file:
            return scene
        with self._lock:
            last, asked = self._last, self._asked
        # Control is not sent the same object twice, and keeps the plans that it made for it.
        if last and any(scene is each for each in last):
            return last[1]
        is_known = asked is not None and _looks_the_same(asked, scene)
        if asked and is_known:
            found = dict(asked.recognitions)
        else:
            named = {rule.thing: rule for rule in self.rules.never_move if rule.thing}
            found = {
                thing: tuple(
                    sorted(
                        self._find(rule, thing, scene, models, cancel) | _still(thing, asked, scene)
                    )
                )
                for thing, rule in named.items()
            }
        result = replace(scene, recognitions=found, rules_digest=self.rules.digest)
        with self._lock:
            self._last, self._asked = (scene, result), asked if is_known else result
        return result

    def _find(
        self, rule: NeverMove, thing: str, scene: Scene, models: Models, cancel: CancelToken
    ) -> set[int]:
        if not scene.entities:
            return set()
        try:
            return {each.entity_id for each in models.find(thing, scene, cancel).namings}
        except EdgeVlaError as error:
            cancel.raise_if_cancelled()
            cause = f"{error.code.name}: {error.message.removesuffix('.')}"
            raise self.rules.violation(
                rule, f"I may move nothing, since I could not look for '{thing}' ({cause})"
            ) from error


def _still(thing: str, before: Scene | None, scene: Scene) -> set[int]:
    """What was recognised before stays so while it looks the same or is partly hidden."""
    known = [before.find(each) for each in before.recognitions[thing]] if before else []
    return {
        old.id
        for old in known
        if old
        and (new := scene.find(old.id))
        and (new.visible_fraction < _IN_VIEW or _has_same_look(old, new))
    }


def _looks_the_same(before: Scene, scene: Scene) -> bool:
    return len(before.entities) == len(scene.entities) and all(
        (old := before.find(new.id))
        and _has_same_look(old, new)
        and abs(old.visible_fraction - new.visible_fraction) < 1 - _IN_VIEW
        and abs(old.center_m - new.center_m).max() < _SAME_PLACE_M
        for new in scene.entities
    )


def _has_same_look(old: Entity, new: Entity) -> bool:
    return old.picture.tobytes() == new.picture.tobytes()
