"""How far an instruction has got, stored between steps so that the rest can be planned anew."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_common.types.task import Command, Prohibition


class Slot(NamedTuple):
    """Identifies a noun phrase within an instruction."""

    command: int  # The index of its command.
    part: int  # The index of the reading, or of the phrase in an arrangement's list.
    # "object", "target", or "target of ID" where each object has its own target. "layers" holds the
    # stacks that a phrase stands for, and "surplus" what a kit has too much of. The special role
    # "reading" is bound to the index of the command's chosen parse, instead of to entities.
    role: str


Bindings = Mapping[Slot, tuple[int, ...]]
"""The ids of the entities that each resolved phrase stands for."""


@dataclass(frozen=True)
class Mention:
    """A phrase of a prohibition, and the entities that it stands for."""

    wanted: Description
    ids: frozenset[int] | None = None  # The matches, or None before the first observation.
    alike_ids: frozenset[int] = frozenset()  # The near matches, which count as matches.
    possible_ids: frozenset[int] = frozenset()  # If nothing matches: what it could still be.
    examined: frozenset[int] = frozenset()  # The entities that were in full view when matched.
    surfaces: frozenset[str] = frozenset()  # The surfaces that it names, in place of entities.

    def includes(self, entity: Entity) -> bool:
        return entity.id in (self.ids or ()) or entity.id in self.alike_ids


@dataclass(frozen=True)
class GroundedProhibition:
    """A prohibition with its entities. They are kept by id, since things move meanwhile."""

    prohibition: Prohibition
    things: Mention | None
    landmarks: tuple[Mention, ...]  # Those of its place.


@dataclass(frozen=True, kw_only=True)
class Background:
    """What the conversation's earlier goals mean for an instruction."""

    them: tuple[int, ...] = ()  # The entities that "them" stands for in its first command.
    recent: frozenset[int] = frozenset()  # What the last goal used: not "the other" or "the rest".
    # What the goals that this one follows up have delivered, as it was seen afterwards.
    delivered: tuple[Entity, ...] = ()
    rejected: frozenset[int] = frozenset()  # The entities that the user has said no to.
    origins: Mapping[int, Entity] = field(
        default_factory=dict
    )  # Poses from before an earlier goal.
    kinds: Mapping[int, Description] = field(default_factory=dict)  # What they called each entity.
    sources: frozenset[int] = frozenset()  # What the last goal took its things from.
    # What the goals that this one adds to have put at its target, for "do the same" to repeat.
    kit: tuple[Command, ...] = ()
    corrected: "Progress | None" = None  # The instruction that this one corrects.


@dataclass(frozen=True)
class History:
    """What the earlier commands of an instruction did, for later ones to refer to."""

    initial_scene: Scene  # The scene before the first move, plus the entities uncovered since.
    it: tuple[int, ...]  # The entities that "it" or "them" stands for.
    there: int = NO_ENTITY  # "There": the last target, or the support that was last cleared.
    was_cleared: bool = False  # Whether the last command took objects off `there`.
    steps_by_command: tuple[tuple[Step, ...], ...] = ()
    # The entity that each earlier phrase with a ranking, such as "the left cube", meant.
    ranked: Mapping[Description, int] = field(default_factory=dict)

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(chain(*self.steps_by_command))


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The state of an instruction after one of its steps."""

    commands: tuple[Command, ...]  # The whole instruction.
    bindings: Bindings  # The phrases that the user's replies or earlier observations resolved.
    history: History  # What the commands before the current one did.
    prohibitions: tuple[GroundedProhibition, ...] = ()
    background: Background = Background()
    undo: tuple[Step, ...] = ()  # The steps that take an earlier goal back. They come first.
    index: int = 0  # The current command, which is next or under way.
    taken: tuple[Step, ...] = ()  # The current command's steps so far.
    remaining: tuple[Step, ...] | None = None  # Its other steps, or None if it has not started.
    it: tuple[int, ...] = ()  # The entities that "it" refers to after the current command.
    # The entities that were fully visible when the current command's sets were resolved.
    examined: frozenset[int] = frozenset()
    searched: frozenset[int] = frozenset()  # The entities lifted to see what is under them.
    tried: tuple[Entity, ...] = ()  # Entities lifted by the current command, at their old poses.
    failed: frozenset[int] = frozenset()  # Chosen entities that the arm could not move.
    omissions: tuple[str, ...] = ()  # A sentence for each object that earlier commands skipped.
    remarks: tuple[str, ...] = ()  # Notes for the result message on what was or was not checked.

    @property
    def command(self) -> Command:
        return self.commands[self.index]

    @property
    def pronouns(self) -> Mapping[str, tuple[int, ...]]:
        """The ids that each pronoun stands for in the current command."""
        history = self.history
        them = history.it if history.steps else self.background.them or history.it
        return {"it": history.it, "them": them, "there": (history.there,)}

    @property
    def has_begun(self) -> bool:
        return bool(self.history.steps or self.taken or self.searched)

    @property
    def moves_a_set(self) -> bool:
        """Whether the current command moves a set, whose members a later observation may change."""
        command = self.command
        is_swap = command.arrangement is not None and command.arrangement.kind == "swap"
        is_plural = any(t.several or t.share or t.all_but for t in command.things) or any(
            reading.target and reading.target.each for reading in command.readings
        )
        return command.task is Task.PLACE and not is_swap and is_plural

    def phrases_bound(self) -> Iterator[tuple[Slot, Description, tuple[int, ...]]]:
        """Each resolved phrase for things to handle, with its slot and its entities."""
        for slot, ids in self.bindings.items():
            if slot.role == "object":
                command = self.commands[slot.command]
                phrases = [each.object for each in command.readings] or command.things
                yield slot, phrases[slot.part], ids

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
        steps = (*self.history.steps_by_command, self.taken)
        return replace(
            self,
            history=History(initial, self.it, there, was_cleared, steps, ranked),
            index=self.index + 1,
            taken=(),
            remaining=None,
            it=(),
            examined=frozenset(),
            tried=(),
            omissions=(*self.omissions, *omissions),
            remarks=(*self.remarks, *remarks),
        )


def is_interchangeable(wanted: Description) -> bool:
    """Whether the phrase gives a quantity, and leaves the choice among its matches to the robot."""
    if wanted.share or wanted.all_but or (wanted.pronoun and wanted.count == 1):
        return True
    return wanted.any_will_do and bool(wanted.count or not wanted.several)


def phrases_of(command: Command) -> Iterator[Description]:
    """Every noun phrase of a command, with its landmarks and exceptions."""
    phrases = [*command.things, *(command.arrangement.places if command.arrangement else ())]
    for reading in command.readings:
        phrases += filter(None, [reading.object, reading.target, reading.second_target])
        phrases += [each.landmark for each in reading.conditions]
    for wanted in phrases:  # The list grows during the loop.
        yield wanted
        phrases += wanted.excluded
        for anchor in wanted.anchors:
            phrases += filter(None, [anchor.landmark, anchor.second_landmark])
