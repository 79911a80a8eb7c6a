"""Checks that a model's reply covers the whole instruction, and no more than that.

Qwen often replies with only labelled detections. This module assigns them as object or target.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, repeat
from typing import cast

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import TARGET_RELATIONS, Relation, Step, Task
from edge_vla_common.types.task import Command, Hints, Placement, Reading, TaskSpec
from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.backends.generative.reply import Mention, Move, Verdict

_RELATIONS = {"to": Relation.ON, "above": Relation.ON} | {r.value: r for r in TARGET_RELATIONS}
_ROLE_LABELS = ("object", "target")


@dataclass(frozen=True)
class ExpectedMove:
    """What one command asks for, according to its first reading (possible parse).

    If there are other readings, ``is_certain`` is false, and the relation is None unless all agree.
    """

    task: Task
    thing: Description
    target: Description | None = None
    relation: Relation | None = None
    is_certain: bool = False

    @property
    def several(self) -> bool:
        """Whether more than one object may be moved."""
        return self.thing.several or self.thing.may_be_plural

    @property
    def by_appearance(self) -> bool:
        """Whether only appearance identifies the object, with no position, rank or free choice."""
        thing = self.thing
        by_position = thing.rankings or thing.ordinal or thing.anchors
        return self.is_certain and not (by_position or thing.excluded or thing.any_will_do)


@dataclass(frozen=True)
class Clarification:
    """The user's reply when asked which of ``option_ids`` the phrase ``name`` meant."""

    name: str
    option_ids: tuple[int, ...]
    words: str
    description: Description


@dataclass(frozen=True)
class Expectations:
    """All that is known about an instruction before the model is asked."""

    instruction: str
    moves: tuple[ExpectedMove, ...]  # One for each command. Empty if none could be parsed.
    hints: Hints
    clarifications: tuple[Clarification, ...] = ()  # The user's replies to the questions so far.

    @staticmethod
    def of(instruction: str, task: TaskSpec) -> "Expectations":
        hints = task.hints or Hints(asks_for_all=any(c.things[0].several for c in task.commands))
        return Expectations(instruction, tuple(map(_expected_move, task.commands)), hints)

    @property
    def names(self) -> list[str]:
        """The user's words for each object and target."""
        return [each.text for move in self.moves for each in (move.thing, move.target) if each]

    @property
    def give_every_relation(self) -> bool:
        """Whether the relation of every step is known, so that the model need not write any."""
        moves = self.moves
        one_per_step = len(moves) == 1 or not any(move.several for move in moves)
        return bool(moves) and one_per_step and all(m.relation or not m.target for m in moves)

    def set_moved_by(self, steps: Sequence[Step]) -> Command | None:
        """A command for the whole set, if the steps move a set of unstated size to one target."""
        (relation, _), *others = {(step.relation, step.target_id) for step in steps}
        if others or relation is None or len(self.moves) > 1:
            return None
        if self.moves:
            move, thing = self.moves[0], self.moves[0].thing
            is_set = thing.several or (thing.may_be_plural and len(steps) > 1)
            is_narrowed = any(each.name == thing.text for each in self.clarifications)
            is_open = is_set and move.is_certain and not (thing.count or is_narrowed)
        else:  # Nothing was parsed, so describe the set by the model's name for its first member.
            thing = Description(text=steps[0].object_name, name=steps[0].object_name.lower())
            is_open = self.hints.asks_for_all
        target, placement = Description(text=steps[0].target_name), cast(Placement, relation.value)
        reading = Reading(replace(thing, several=True), placement, target)
        return Command(Task.PLACE, (reading,)) if is_open else None


def _expected_move(command: Command) -> ExpectedMove:
    first, *others = command.readings
    relations = {_RELATIONS.get(each.relation) for each in command.readings}
    relation = relations.pop() if len(relations) == 1 else None
    return ExpectedMove(command.task, first.object, first.target, relation, is_certain=not others)


class VerdictError(Exception):
    """The model reported an absent or ambiguous entity, or an unsupported task."""

    def __init__(self, verdict: Verdict, name: str, candidates: Sequence[Mention] = ()) -> None:
        super().__init__(verdict.value, name)
        self.verdict, self.name, self.candidates = verdict, name, candidates


@dataclass(frozen=True)
class CheckedMove:
    """A move whose object and target are named and located, with the command that it serves."""

    task: Task
    thing: Mention
    target: Mention | None
    relation: Relation | None
    expected: ExpectedMove | None


def check_moves(moves: Sequence[Move], expected: Sequence[ExpectedMove]) -> list[CheckedMove]:
    """The reply's moves, matched with the instruction's commands. One fault rejects them all.

    Raises:
        VerdictError: If the model found something absent, ambiguous or unsupported.
        UnusableReplyError: If the reply is incomplete, or contradicts the instruction.
    """
    if not moves:
        raise VerdictError(Verdict.ABSENT, "")
    for move in moves:
        if isinstance(move.task, Verdict):
            raise VerdictError(move.task, move.thing.name)
    moves = [a for a, b in zip(moves, [*moves[1:], None], strict=True) if not _only_lifts(a, b)]
    if all(move.task is None and not move.target.located for move in moves):
        moves = _from_detections([move.thing for move in moves], expected)
    if len(moves) > len(expected) > 1 and not any(command.several for command in expected):
        raise UnusableReplyError(f"it has more than the {len(expected)} steps asked for")
    if len(moves) < len(expected):
        raise UnusableReplyError(f"it has {len(moves)} of the {len(expected)} steps asked for")
    # With several commands and extra moves, the moves cannot be assigned to commands.
    command_per_move = cycle(expected) if len(expected) in (1, len(moves)) else repeat(None)
    checked = [
        _check(move, command) for move, command in zip(moves, command_per_move, strict=False)
    ]
    if len(expected) == 1 and len(moves) > 1 and not expected[0].several:
        return _single_move(checked, expected[0])
    return checked


def _only_lifts(move: Move, following: Move | None) -> bool:
    """Whether a move is the first half of "pick it up and put it there", which is one step."""
    return (
        following is not None
        and (move.task, following.task) == (Task.PICK, Task.PLACE)
        and (move.thing.place, move.thing.number) == (following.thing.place, following.thing.number)
    )


def _single_move(moves: list[CheckedMove], command: ExpectedMove) -> list[CheckedMove]:
    """The move for a command about one object. If the moves differ, the command is ambiguous."""
    if len({move.thing for move in moves}) > 1:
        raise VerdictError(Verdict.AMBIGUOUS, command.thing.text, [move.thing for move in moves])
    targets = {move.target for move in moves if move.target}
    if len(targets) > 1 and command.target:
        raise VerdictError(Verdict.AMBIGUOUS, command.target.text, list(targets))
    return moves[:1]


def _check(move: Move, command: ExpectedMove | None) -> CheckedMove:
    task = move.task if isinstance(move.task, Task) else Task.PLACE
    if command and task is not command.task:
        raise UnusableReplyError(
            f"its task is {task.value}, but {command.task.value} was asked for"
        )
    if not move.thing.located:
        raise UnusableReplyError("it gives no position for the object")
    thing = _with_default_name(move.thing, command.thing.text if command else "object")
    if task is not Task.PLACE:
        return CheckedMove(task, thing, None, None, command)
    name = command.target.text if command and command.target else "target"
    target = _with_default_name(move.target, name)
    if move.relation not in (None, *TARGET_RELATIONS):
        raise UnusableReplyError("its relation is none of those listed")
    if not target.located:
        raise UnusableReplyError(f"it gives no position for the target, '{target.name}'")
    relation = (command and command.relation) or move.relation
    return CheckedMove(task, thing, target, relation, command)


def _with_default_name(mention: Mention, name: str) -> Mention:
    if mention.name and mention.name.lower() not in _ROLE_LABELS:
        return mention
    return mention.model_copy(update={"name": name})


def _from_detections(found: list[Mention], expected: Sequence[ExpectedMove]) -> list[Move]:
    """The moves for a list of labelled detections, with the task taken from the instruction."""
    if not all(each.located for each in found):
        raise UnusableReplyError("it gives no task and no position")
    if not expected and sorted(each.name.lower() for each in found) == list(_ROLE_LABELS):
        expected = [ExpectedMove(Task.PLACE, Description(text=""), Description(text=""))]
    if len(expected) != 1:
        raise UnusableReplyError("it gives no task")
    command = expected[0]
    things, target = found, Mention()
    if command.target:
        object_name, target_name = command.thing.text, command.target.text
        roles = [_role_of_label(each.name, object_name, target_name) for each in found]
        if len(found) == 2 and 0 in roles and (any(roles) or _have_different_labels(*found)):
            # Infer an unclear role from the other. If both are unclear, the object comes first.
            first = roles[0] or -roles[1] or 1
            roles = [first, -first]
        if 0 in roles:
            raise UnusableReplyError("it does not say which is the object and which the target")
        things = [each for each, role in zip(found, roles, strict=True) if role > 0]
        targets = [each for each, role in zip(found, roles, strict=True) if role < 0]
        if not things or not targets:
            raise VerdictError(Verdict.ABSENT, target_name if things else object_name)
        if len(targets) > 1:
            raise VerdictError(Verdict.AMBIGUOUS, target_name, targets)
        target = targets[0]
    if len(things) > 1 and not command.several:
        raise VerdictError(Verdict.AMBIGUOUS, command.thing.text, things)
    return [Move.model_construct(task=command.task, thing=each, target=target) for each in things]


def _have_different_labels(one: Mention, other: Mention) -> bool:
    """Whether two detections could be an object and a target, and not two of one kind."""
    return not one.name or one.name.lower() != other.name.lower()


def _role_of_label(label: str, object_name: str, target_name: str) -> int:
    """1 if a label is more like the object's name, -1 if more like the target's, otherwise 0."""
    words = _words(label)
    for_object = len(words & _words(f"{object_name} object"))
    for_target = len(words & _words(f"{target_name} target"))
    return (for_object > for_target) - (for_object < for_target)


def _words(name: str) -> set[str]:
    words = re.findall(r"[^\W_]+", name.lower())
    return {word.removesuffix("s") or word for word in words} - {"the"}
