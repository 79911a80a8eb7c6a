"""Checks that a model's reply covers the whole instruction, and no more than that.

Qwen often replies with bare labelled detections. Those are given their roles here.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from edge_vla_common.types.plan import TARGET_RELATIONS, Relation, Task
from edge_vla_reasoning.backends.generative.expectations import ExpectedMove, Referent
from edge_vla_reasoning.backends.generative.reply import Mention, Move, UnusableReplyError, Verdict

_ROLE_LABELS = ("object", "target")


class VerdictError(Exception):
    """The model found a thing absent or ambiguous, or the task unsupported, so there is no plan."""

    def __init__(self, verdict: Verdict, name: str, candidates: Sequence[Mention] = ()) -> None:
        super().__init__(verdict.value, name)
        self.verdict = verdict
        self.name = name
        self.candidates = candidates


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
    if len(moves) > len(expected) > 1 and not any(command.thing.several for command in expected):
        raise UnusableReplyError(f"it has more than the {len(expected)} steps asked for")
    if len(moves) < len(expected):
        raise UnusableReplyError(f"it has {len(moves)} of the {len(expected)} steps asked for")
    if len(expected) == 1 or len(expected) == len(moves):
        matched: list[ExpectedMove | None] = [
            expected[i % len(expected)] for i in range(len(moves))
        ]
    else:
        matched = [None] * len(moves)
    checked = [_check(move, command) for move, command in zip(moves, matched, strict=True)]
    if len(expected) == 1 and len(moves) > 1 and not expected[0].thing.several:
        return _only_one(checked, expected[0])
    return checked


def _only_lifts(move: Move, following: Move | None) -> bool:
    """Whether a move is the first half of "pick it up and put it there", which is one step."""
    return (
        following is not None
        and (move.task, following.task) == (Task.PICK, Task.PLACE)
        and (move.thing.place, move.thing.number) == (following.thing.place, following.thing.number)
    )


def _only_one(moves: list[CheckedMove], command: ExpectedMove) -> list[CheckedMove]:
    """The move for a command about one thing. If the moves differ, the command is ambiguous."""
    if len({move.thing for move in moves}) > 1:
        raise VerdictError(Verdict.AMBIGUOUS, command.thing.name, [move.thing for move in moves])
    targets = {move.target for move in moves if move.target}
    if len(targets) > 1 and command.target:
        raise VerdictError(Verdict.AMBIGUOUS, command.target.name, list(targets))
    return moves[:1]


def _check(move: Move, command: ExpectedMove | None) -> CheckedMove:
    task = move.task if isinstance(move.task, Task) else Task.PLACE
    if command and task is not command.task:
        raise UnusableReplyError(
            f"its task is {task.value}, but {command.task.value} was asked for"
        )
    if not move.thing.located:
        raise UnusableReplyError("it gives no position for the object")
    thing = _with_default_name(move.thing, command.thing.name if command else "object")
    if task is not Task.PLACE:
        return CheckedMove(task, thing, None, None, command)
    target = _with_default_name(
        move.target, command.target.name if command and command.target else "target"
    )
    if move.relation not in (None, *TARGET_RELATIONS):
        raise UnusableReplyError("its relation is none of those listed")
    if not target.located:
        raise UnusableReplyError(f"it gives no position for the target, '{target.name}'")
    return CheckedMove(
        task, thing, target, (command and command.relation) or move.relation, command
    )


def _with_default_name(mention: Mention, name: str) -> Mention:
    if mention.name and mention.name.lower() not in _ROLE_LABELS:
        return mention
    return mention.model_copy(update={"name": name})


def _from_detections(found: list[Mention], expected: Sequence[ExpectedMove]) -> list[Move]:
    """The moves for a list of labelled detections, with the task taken from the instruction."""
    if not all(each.located for each in found):
        raise UnusableReplyError("it gives no task and no position")
    if not expected and sorted(each.name.lower() for each in found) == list(_ROLE_LABELS):
        expected = [ExpectedMove(Task.PLACE, Referent(), Referent())]
    if len(expected) != 1:
        raise UnusableReplyError("it gives no task")
    command = expected[0]
    things, target = found, Mention()
    if command.target:
        roles = [
            _role_of_label(each.name, command.thing.name, command.target.name) for each in found
        ]
        if len(found) == 2 and 0 in roles and (any(roles) or _have_different_labels(*found)):
            # If one label's role is unclear, the other decides. If both are, the object is first.
            first = roles[0] or -roles[1] or 1
            roles = [first, -first]
        if 0 in roles:
            raise UnusableReplyError("it does not say which is the object and which the target")
        things = [each for each, role in zip(found, roles, strict=True) if role > 0]
        targets = [each for each, role in zip(found, roles, strict=True) if role < 0]
        if not things or not targets:
            raise VerdictError(
                Verdict.ABSENT, command.target.name if things else command.thing.name
            )
        if len(targets) > 1:
            raise VerdictError(Verdict.AMBIGUOUS, command.target.name, targets)
        target = targets[0]
    if len(things) > 1 and not command.thing.several:
        raise VerdictError(Verdict.AMBIGUOUS, command.thing.name, things)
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
