"""How far an instruction has got, stored between steps so that the rest can be planned anew."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_common.types.task import Command


class Slot(NamedTuple):
    """Identifies a noun phrase within an instruction."""

    command: int  # The index of its command.
    part: int  # The index of the reading, or of the phrase in an arrangement's list.
    # "object", "target", or "target of ID" where each object has its own target. The special role
    # "reading" is bound to the index of the command's chosen parse, instead of to entities.
    role: str


Bindings = Mapping[Slot, tuple[int, ...]]
"""The ids of the entities that each resolved phrase stands for."""


@dataclass(frozen=True)
class History:
    """What the earlier commands of an instruction did, for later ones to refer to."""

    initial_scene: Scene  # The scene before the first move, plus the entities uncovered since.
    it: tuple[int, ...]  # The entities that "it" or "them" stands for.
    there: int = NO_ENTITY  # "There": the last target, or the support that was last cleared.
    was_cleared: bool = False  # Whether the last command took objects off `there`.
    steps: tuple[Step, ...] = ()
    # The entity that each earlier phrase with a ranking, such as "the left cube", meant.
    ranked: Mapping[Description, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The state of an instruction after one of its steps."""

    commands: tuple[Command, ...]  # The whole instruction.
    bindings: Bindings  # The phrases that the user's replies or earlier observations resolved.
    history: History  # What the commands before the current one did.
    index: int = 0  # The current command, which is next or under way.
    taken: tuple[Step, ...] = ()  # The current command's steps so far.
    remaining: tuple[Step, ...] | None = None  # Its other steps, or None if it has not started.
    it: tuple[int, ...] = ()  # The entities that "it" refers to after the current command.
    # The entities that were fully visible when the current command's sets were resolved.
    examined: frozenset[int] = frozenset()
    searched: frozenset[int] = frozenset()  # The entities lifted to see what is under them.
    tried: tuple[Entity, ...] = ()  # Entities lifted by the current command, at their old poses.
    omissions: tuple[str, ...] = ()  # A sentence for each object that earlier commands skipped.
    remarks: tuple[str, ...] = ()  # Notes for the result message on what was or was not checked.

    @property
    def command(self) -> Command:
        return self.commands[self.index]

    @property
    def moves_a_set(self) -> bool:
        """Whether the current command moves a set, which a later observation may add to."""
        command = self.command
        is_swap = command.arrangement is not None and command.arrangement.kind == "swap"
        return command.task is Task.PLACE and not is_swap and any(t.several for t in command.things)

    def next_command(self, omissions: Sequence[str], remarks: Sequence[str]) -> "Progress":
        """The progress once the current command is done, with its ``omissions`` recorded."""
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
            remarks=(*self.remarks, *remarks),
        )
