"""Stores what each conversation left open: a question, and what "it" refers to."""

import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from edge_vla_common.types.scene import NO_ENTITY
from edge_vla_reasoning.grounding.clarification import PendingQuestion

MAX_CONVERSATIONS = 64


@dataclass(frozen=True)
class DialogueState:
    """The state of one conversation between two goals.

    Attributes:
        question: The "which one?" question that awaits a reply.
        it_id: The entity that was last moved or mentioned, which "it" refers to.
        it_name: What that entity was called.
    """

    question: PendingQuestion | None = None
    it_id: int = NO_ENTITY
    it_name: str = ""


class Conversations:
    """The states of the latest conversations, by id. Each expires after ``lifetime_s``."""

    def __init__(self, lifetime_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._lifetime_s, self._clock = lifetime_s, clock
        self._states: OrderedDict[str, tuple[float, DialogueState]] = OrderedDict()

    def take(self, conversation_id: str) -> DialogueState:
        """Remove and return a state. It survives this turn only if it is passed to `keep`."""
        expiry_s, state = self._states.pop(conversation_id, (0.0, DialogueState()))
        return state if self._clock() < expiry_s else DialogueState()

    def keep(self, conversation_id: str, state: DialogueState) -> None:
        self._states[conversation_id] = (self._clock() + self._lifetime_s, state)
        while len(self._states) > MAX_CONVERSATIONS:
            self._states.popitem(last=False)
