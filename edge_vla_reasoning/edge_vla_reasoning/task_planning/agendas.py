"""Instructions that are under way, kept so that their remaining steps can follow the table."""

import uuid
from collections import OrderedDict
from dataclasses import dataclass

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import RESUME_PREFIX, Step
from edge_vla_reasoning.grounding.matching import Bindings, Past
from edge_vla_reasoning.interpreters.grammar.commands import Command

_MAX_AGENDAS = 256


@dataclass(frozen=True, kw_only=True)
class Agenda:
    """An instruction, and how far it has come.

    Attributes:
        bindings: The phrases that are settled, by answers or by an earlier look.
        index: The command that is next, or under way.
        past: What the commands before that one did.
        taken: The steps that this one has taken.
        rest: Its other steps as forecast, or None if it is yet to be matched with the table.
        it: What "it" means once it is done.
        judged: The things that were in full view when it was last matched.
        searched: The things that have been lifted to see what is under them.
        left_out: What the earlier commands could not do.
    """

    commands: tuple[Command, ...]
    bindings: Bindings
    past: Past
    index: int = 0
    taken: tuple[Step, ...] = ()
    rest: tuple[Step, ...] | None = None
    it: tuple[int, ...] = ()
    judged: frozenset[int] = frozenset()
    searched: frozenset[int] = frozenset()
    left_out: tuple[str, ...] = ()


class Agendas:
    """The latest agendas, each under an id that `Step.resume_id` carries."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, tuple[Agenda, str]] = OrderedDict()

    def keep(self, agenda: Agenda, conversation_id: str) -> str:
        resume_id = RESUME_PREFIX + uuid.uuid4().hex
        self._kept[resume_id] = agenda, conversation_id
        while len(self._kept) > _MAX_AGENDAS:
            self._kept.popitem(last=False)
        return resume_id

    def find(self, resume_id: str) -> tuple[Agenda, str] | None:
        """The agenda and its conversation, or None for the id of an ordinary conversation."""
        if resume_id not in self._kept and resume_id.startswith(RESUME_PREFIX):
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                "The reasoning node has lost track of this instruction. Send what is left again.",
            )
        return self._kept.get(resume_id)
