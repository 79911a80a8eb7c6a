"""Checks that a reply answers the whole instruction, and gives bare detections their roles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from edge_vla_common.types.plan import TARGET_RELATIONS, Relation, Task
from edge_vla_reasoning.backends.generative.reply import Mention, Move, UnusableReplyError, Verdict
from edge_vla_reasoning.backends.generative.wording import Named, Order, Wording

_ROLE_LABELS = ("object", "target")


class VerdictError(Exception):
    """The model's answer is that there is nothing to do, for this reason and this thing."""

    def __init__(self, verdict: Verdict, name: str, candidates: Sequence[Mention] = ()) -> None:
        super().__init__(verdict.value, name)
        self.verdict = verdict
        self.name = name
        self.candidates = candidates


@dataclass(frozen=True)
class CheckedMove:
    """A move whose things are all named and located, with its clause if that is known."""

    task: Task
    thing: Mention
    target: Mention | None
    relation: Relation | None
    order: Order | None


def check_moves(moves: Sequence[Move], said: Wording) -> list[CheckedMove]:
    """All of the reply or none of it.

    Raises:
        VerdictError: If the model found something absent, ambiguous or unsupported.
        UnusableReplyError: If the reply is incomplete, or contradicts the instruction.
    """
    if not moves:
        raise VerdictError(Verdict.ABSENT, "")
    for move in moves:
        if isinstance(move.task, Verdict):
            raise VerdictError(move.task, move.thing.name)
    orders = said.orders
    moves = [a for a, b in zip(moves, [*moves[1:], None], strict=True) if not _only_lifts(a, b)]
    if all(move.task is None and not move.target.located for move in moves):
        moves = _from_detections([move.thing for move in moves], orders)
    if len(moves) > len(orders) > 1 and not any(order.thing.several for order in orders):
        raise UnusableReplyError(f"it has more than the {len(orders)} steps asked for")
    if len(moves) < len(orders):
        raise UnusableReplyError(f"it has {len(moves)} of the {len(orders)} steps asked for")
    if len(orders) == 1 or len(orders) == len(moves):
        clauses: list[Order | None] = [orders[i % len(orders)] for i in range(len(moves))]
    else:
        clauses = [None] * len(moves)
    checked = [_check(move, order) for move, order in zip(moves, clauses, strict=True)]
    if len(orders) == 1 and len(moves) > 1 and not orders[0].thing.several:
        return _one_of_many(checked, orders[0])
    return checked


def _only_lifts(move: Move, following: Move | None) -> bool:
    """Whether it is the first half of "pick it up and put it there", which is a single step."""
    return (
        following is not None
        and (move.task, following.task) == (Task.PICK, Task.PLACE)
        and (move.thing.place, move.thing.number) == (following.thing.place, following.thing.number)
    )


def _one_of_many(moves: list[CheckedMove], order: Order) -> list[CheckedMove]:
    """Several steps for a clause about one thing are its candidates."""
    if len({move.thing for move in moves}) > 1:
        raise VerdictError(Verdict.AMBIGUOUS, order.thing.name, [move.thing for move in moves])
    targets = {move.target for move in moves if move.target}
    if len(targets) > 1 and order.target:
        raise VerdictError(Verdict.AMBIGUOUS, order.target.name, list(targets))
    return moves[:1]


def _check(move: Move, order: Order | None) -> CheckedMove:
    task = move.task if isinstance(move.task, Task) else Task.PLACE
    if order and task is not order.task:
        raise UnusableReplyError(f"its task is {task.value}, but {order.task.value} was asked for")
    if not move.thing.located:
        raise UnusableReplyError("it gives no position for the object")
    thing = _named(move.thing, order.thing.name if order else "object")
    if task is not Task.PLACE:
        return CheckedMove(task, thing, None, None, order)
    target = _named(move.target, order.target.name if order and order.target else "target")
    if move.relation not in (None, *TARGET_RELATIONS):
        raise UnusableReplyError("its relation is none of those listed")
    if not target.located:
        raise UnusableReplyError(f"it gives no position for the target, '{target.name}'")
    return CheckedMove(task, thing, target, (order and order.relation) or move.relation, order)


def _named(mention: Mention, name: str) -> Mention:
    if mention.name and mention.name.lower() not in _ROLE_LABELS:
        return mention
    return mention.model_copy(update={"name": name})


def _from_detections(found: list[Mention], orders: Sequence[Order]) -> list[Move]:
    """Qwen's own form lists labelled things, and leaves the task to the instruction."""
    if not all(each.located for each in found):
        raise UnusableReplyError("it gives no task and no position")
    if not orders and sorted(each.name.lower() for each in found) == list(_ROLE_LABELS):
        orders = [Order(Task.PLACE, Named(""), Named(""))]
    if len(orders) != 1:
        raise UnusableReplyError("it gives no task")
    order = orders[0]
    things, target = found, Mention()
    if order.target:
        sides = [_leaning(each.name, order.thing.name, order.target.name) for each in found]
        if len(found) == 2 and 0 in sides and (any(sides) or _told_apart(*found)):
            # What one label leaves open the other settles, or else the order of the sentence.
            first = sides[0] or -sides[1] or 1
            sides = [first, -first]
        if 0 in sides:
            raise UnusableReplyError("it does not say which is the object and which the target")
        things = [each for each, side in zip(found, sides, strict=True) if side > 0]
        targets = [each for each, side in zip(found, sides, strict=True) if side < 0]
        if not things or not targets:
            raise VerdictError(Verdict.ABSENT, order.target.name if things else order.thing.name)
        if len(targets) > 1:
            raise VerdictError(Verdict.AMBIGUOUS, order.target.name, targets)
        target = targets[0]
    if len(things) > 1 and not order.thing.several:
        raise VerdictError(Verdict.AMBIGUOUS, order.thing.name, things)
    return [Move.model_construct(task=order.task, thing=each, target=target) for each in things]


def _told_apart(one: Mention, other: Mention) -> bool:
    """Two detections under one label are two of a kind, and not an object and a target."""
    return not one.name or one.name.lower() != other.name.lower()


def _leaning(label: str, object_name: str, target_name: str) -> int:
    """1 if a label is more like the object's name, -1 if more like the target's, else 0."""
    words = _words(label)
    for_object = len(words & _words(f"{object_name} object"))
    for_target = len(words & _words(f"{target_name} target"))
    return (for_object > for_target) - (for_object < for_target)


def _words(name: str) -> set[str]:
    words = re.findall(r"[^\W_]+", name.lower())
    return {word.removesuffix("s") or word for word in words} - {"the"}
