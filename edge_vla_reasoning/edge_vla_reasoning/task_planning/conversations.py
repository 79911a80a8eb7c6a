"""What each conversation left open: a question, and the thing that "it" would mean."""

import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from edge_vla_common.types.scene import NO_ENTITY
from edge_vla_reasoning.interpreters.grammar.commands import Command

MAX_CONVERSATIONS = 64

Slot = tuple[int, int, str]
"""A noun phrase of an instruction: the command's index, the reading's, and "object" or "target"."""


@dataclass(frozen=True)
class Question:
    """Which of ``option_ids``, in the order listed, fills a slot. ``answers`` are earlier ones."""

    commands: tuple[Command, ...]
    answers: Mapping[Slot, tuple[int, ...]]
    slot: Slot
    option_ids: tuple[int, ...]


def nth(option_ids: Sequence[int], ordinal: int) -> Sequence[int]:
    """The option that "the second" or, with -1, "the last" means, if there is one."""
    return option_ids[-1:] if ordinal < 0 else option_ids[ordinal - 1 : ordinal]


@dataclass(frozen=True)
class Context:
    """The state of one conversation."""

    question: Question | None = None
    last_object_id: int = NO_ENTITY


class Conversations:
    """The latest conversations by id. Each is forgotten when its time is up."""

    def __init__(self, lifetime_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._lifetime_s, self._clock = lifetime_s, clock
        self._contexts: OrderedDict[str, tuple[float, Context]] = OrderedDict()

    def take(self, conversation_id: str) -> Context:
        """Remove and return a context, so that only what the next turn keeps lives on."""
        expiry_s, context = self._contexts.pop(conversation_id, (0.0, Context()))
        return context if self._clock() < expiry_s else Context()

    def keep(self, conversation_id: str, context: Context) -> None:
        self._contexts[conversation_id] = (self._clock() + self._lifetime_s, context)
        while len(self._contexts) > MAX_CONVERSATIONS:
            self._contexts.popitem(last=False)
