"""The interpreter's reading of an instruction, against which a model's reply is checked."""

from dataclasses import dataclass

from edge_vla_common.types.plan import TARGET_RELATIONS, Relation, Task
from edge_vla_common.types.task import Command, Description, Hints, TaskSpec

_RELATIONS = {"to": Relation.ON, "above": Relation.ON} | {r.value: r for r in TARGET_RELATIONS}


@dataclass(frozen=True)
class Referent:
    """An object or a target, as the instruction names it.

    Attributes:
        name: The user's words for it.
        description: Their meaning, or None if the command has several readings.
        several: More than one entity may be meant.
        count: How many are meant, or 0 if the words do not say.
    """

    name: str = ""
    description: Description | None = None
    several: bool = False
    count: int = 0

    @property
    def by_appearance(self) -> bool:
        """Whether only appearance identifies it, with no position, rank or free choice."""
        thing = self.description
        return thing is not None and not (
            thing.rankings or thing.ordinal or thing.anchors or thing.excluded or thing.any_will_do
        )


@dataclass(frozen=True)
class ExpectedMove:
    """One command. The relation is None if there is no target, or if the readings disagree."""

    task: Task
    thing: Referent
    target: Referent | None = None
    relation: Relation | None = None


@dataclass(frozen=True)
class Clarification:
    """The user's reply when asked which of ``option_ids`` the referent ``name`` meant."""

    name: str
    option_ids: tuple[int, ...]
    words: str
    description: Description


@dataclass(frozen=True)
class Expectations:
    """All that is known about an instruction before the model is asked.

    Attributes:
        instruction: As the user typed it.
        moves: One for each command. Empty if the interpreter could not parse the instruction.
        hints: What the words allow.
        clarifications: The user's replies to the questions so far.
    """

    instruction: str
    moves: tuple[ExpectedMove, ...]
    hints: Hints
    clarifications: tuple[Clarification, ...] = ()

    @staticmethod
    def of(instruction: str, task: TaskSpec) -> "Expectations":
        hints = task.hints or Hints(asks_for_all=any(c.things[0].several for c in task.commands))
        return Expectations(instruction, tuple(map(_expected_move, task.commands)), hints)

    @property
    def names(self) -> list[str]:
        """The user's words for each object and target."""
        return [each.name for move in self.moves for each in (move.thing, move.target) if each]

    @property
    def give_every_relation(self) -> bool:
        """Whether the relation of every step is known, so that the model need not write any."""
        moves = self.moves
        one_per_step = len(moves) == 1 or not any(move.thing.several for move in moves)
        return bool(moves) and one_per_step and all(m.relation or not m.target for m in moves)


def _expected_move(command: Command) -> ExpectedMove:
    moved, target = command.readings[0].object, command.readings[0].target
    is_certain = len(command.readings) == 1
    several = moved.several or moved.may_be_plural
    relations = {_RELATIONS.get(each.relation) for each in command.readings}
    return ExpectedMove(
        command.task,
        Referent(moved.text, moved if is_certain else None, several, moved.count),
        Referent(target.text, target if is_certain else None) if target else None,
        relations.pop() if len(relations) == 1 else None,
    )
