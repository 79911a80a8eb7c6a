"""How far an instruction has got, stored between steps so that the rest can be planned anew."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_common.types.task import Command, Description


class Slot(NamedTuple):
    """Identifies a noun phrase within an instruction.

    Attributes:
        command: The index of its command.
        part: The index of the reading, or of the phrase in an arrangement's list.
        role: "object", "target", or "target of ID" where each object has its own target. The role
            "reading" is no phrase: it is bound to the index of the command's chosen reading.
    """

    command: int
    part: int
    role: str


Bindings = Mapping[Slot, tuple[int, ...]]
"""The ids of the entities that each resolved phrase stands for."""


@dataclass(frozen=True)
class History:
    """What the earlier commands of an instruction did, for later ones to refer to.

    Attributes:
        initial_scene: The scene before the first move, plus the entities uncovered since.
        it: The entities that "it" or "them" stands for.
        there: The entity that "there" stands for: the last target, or the support last cleared.
        was_cleared: Whether the last command took things off ``there``.
        steps: The steps of the earlier commands.
        ranked: The entity that each earlier phrase with a ranking, such as "the left cube", meant.
    """

    initial_scene: Scene
    it: tuple[int, ...]
    there: int = NO_ENTITY
    was_cleared: bool = False
    steps: tuple[Step, ...] = ()
    ranked: Mapping[Description, int] = field(default_factory=dict)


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
