"""Works out which entity "this" is, from what was held, handled or put down last."""

import threading
import time

from edge_vla_agent.parameters import AgentParameters
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import Entity, Scene

LIFETIME_S = 300.0
"""For how long a thing counts as just handled or just put down, and a question stays open."""


class Attention:
    """Follows the agent's observations and motions. It is thread-safe."""

    def __init__(self, _: AgentParameters) -> None:
        self._lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        self._known_ids: set[int] | None = None  # Those of the last observation.
        self._recent_ids: set[int] = set()
        self._expiry_s = 0.0
        self._has_moved = False

    def note_scene(self, scene: Scene) -> None:
        ids = {each.id for each in scene.entities}
        with self._lock:
            # After a motion, a new entity is one that the arm has uncovered or split off.
            if self._known_ids is not None and ids - self._known_ids and not self._has_moved:
                self._recent_ids, self._expiry_s = (
                    ids - self._known_ids,
                    time.monotonic() + LIFETIME_S,
                )
            self._known_ids, self._has_moved = ids, False

    def note_handled(self, entity_id: int) -> None:
        with self._lock:
            self._recent_ids, self._expiry_s = {entity_id}, time.monotonic() + LIFETIME_S
            self._has_moved = True

    def candidates(self, scene: Scene, arm: ArmState) -> list[Entity]:
        """What "this" may be, in a scene that includes the held entity."""
        if arm.holding:
            return [each for each in scene.entities if each.id == arm.held_id]
        visible = [each for each in scene.entities if each.visible_fraction]
        with self._lock:
            recent_ids = self._recent_ids if time.monotonic() < self._expiry_s else set()
        recent = [each for each in visible if each.id in recent_ids]
        return recent if len(recent) == 1 else visible
