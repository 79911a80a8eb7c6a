"""How far an instruction has got, stored between steps so that the rest can be planned anew."""

import uuid
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import RESUME_PREFIX, Relation, Step, Task
from edge_vla_common.types.scene import NO_ENTITY
from edge_vla_common.types.task import Command
from edge_vla_reasoning.grounding.references import Bindings, History, Slot

_MAX_STORED = 256


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The state of an instruction after one of its steps.

    Attributes:
        commands: The whole instruction.
        bindings: The phrases that the user's replies or earlier observations have resolved.
        history: What the commands before the current one did.
        index: The current command, which is next or under way.
        taken: Its steps so far.
        remaining: Its other steps as last planned, or None if it has not started.
        it: The entities that "it" stands for once it is done.
        examined: The entities that were in full view when its sets were resolved.
        searched: The entities that have been lifted to see what is under them.
        omissions: A sentence for each thing that the earlier commands had to leave out.
    """

    commands: tuple[Command, ...]
    bindings: Bindings
    history: History
    index: int = 0
    taken: tuple[Step, ...] = ()
    remaining: tuple[Step, ...] | None = None
    it: tuple[int, ...] = ()
    examined: frozenset[int] = frozenset()
    searched: frozenset[int] = frozenset()
    omissions: tuple[str, ...] = ()

    @property
    def command(self) -> Command:
        return self.commands[self.index]

    @property
    def moves_a_set(self) -> bool:
        """Whether the current command moves a set, which a later observation may add to."""
        command = self.command
        is_swap = command.arrangement is not None and command.arrangement.kind == "swap"
        return command.task is Task.PLACE and not is_swap and any(t.several for t in command.things)

    def next_command(self, omissions: Sequence[str]) -> "Progress":
        """The progress once the current command is done, with the given things left out."""
        initial, there, was_cleared = self.history.initial_scene, NO_ENTITY, False
        if self.taken:
            last = self.taken[-1]
            there, was_cleared = last.target_id, last.relation is Relation.ASIDE
            if was_cleared and (thing := initial.find(last.object_id)):
                there = thing.support_id
        ranked, wanted = dict(self.history.ranked), self.command.things[0]
        ids = self.bindings.get(Slot(self.index, 0, "object"), ())
        if len(ids) == 1 and wanted.rankings:
            ranked[wanted] = ids[0]
        steps = (*self.history.steps, *self.taken)
        return Progress(
            commands=self.commands,
            bindings=self.bindings,
            history=History(initial, self.it, there, was_cleared, steps, ranked),
            index=self.index + 1,
            searched=self.searched,
            omissions=(*self.omissions, *omissions),
        )


class ProgressStore:
    """Keeps the latest `Progress` values, each under the `Step.resume_id` of the step before it."""

    def __init__(self) -> None:
        self._stored: OrderedDict[str, tuple[Progress, str]] = OrderedDict()

    def save(self, progress: Progress, conversation_id: str) -> str:
        """Store the progress of a conversation's instruction, and return a new resume id."""
        resume_id = RESUME_PREFIX + uuid.uuid4().hex
        self._stored[resume_id] = progress, conversation_id
        while len(self._stored) > _MAX_STORED:
            self._stored.popitem(last=False)
        return resume_id

    def find(self, resume_id: str) -> tuple[Progress, str] | None:
        """The progress and its conversation's id, or None if this is no resume id."""
        if resume_id not in self._stored and resume_id.startswith(RESUME_PREFIX):
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                "The reasoning node has lost track of this instruction. Send what is left again.",
            )
        return self._stored.get(resume_id)
