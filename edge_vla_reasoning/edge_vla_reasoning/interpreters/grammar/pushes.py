"""What sets a push apart from a move: "slide the box to the left", "... without lifting it"."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Command
from edge_vla_reasoning.interpreters.grammar.safeguards import covers
from edge_vla_reasoning.interpreters.grammar.syntax import Chain
from edge_vla_reasoning.refusals import DoubtError
from edge_vla_reasoning.wordlists import singulars

# To push one of these is to operate it.
_CONTROLS = frozenset(("button", "switch", "lever", "pedal", "door", "drawer"))
_EDGES = ("edge", "end", "side", "rim")


def require_slide(parts: Sequence[Chain]) -> None:
    """Refuse a push that presses, topples or drops a thing instead of sliding it somewhere."""
    said = [each for part in parts for each in part.modifiers]
    for thing in (each.head.thing for each in parts):
        if singulars(thing.name.rpartition(" ")[2]) & _CONTROLS:
            raise _refusal(f'I cannot operate "{thing.text}".')
    particles = {each.value for each in said if each.kind == "particle"}
    for each in said:
        first, *rest = each.words.lower().split() or [""]
        leaves_table = each.kind == "surface" and (each.is_exit or each.value == "above")
        if leaves_table or (first in ("off", "over", "past") and set(rest) & set(_EDGES)):
            raise _refusal("I do not push things off the table.")
    is_measured = any(each.kind == "measure" for each in said)
    has_place = any((m.is_place and not m.is_bare_side) or m.is_exit for m in said)
    if not (has_place or is_measured or particles & {"aside", "away", "back"}):
        raise _refusal("That names no place, and I cannot press or topple a thing.")


def as_push(command: Command, *, is_slight: bool = False) -> Command:
    """The command as a push. With ``is_slight``, a move with no stated distance is a short one."""
    readings = (
        replace(each, is_slight=True)
        if is_slight and each.relation in ("direction", "away") and each.distance_m is None
        else each
        for each in command.readings
    )
    return replace(command, readings=tuple(readings), push=True)


def without_lifting(
    commands: Sequence[Command], things: Description | None, at: int
) -> list[Command] | None:
    """The commands under "don't lift ...", which was said after ``at`` of them.

    Returns None if no command moves those things, so that the words are an ordinary prohibition.
    """
    commands, meant = meant_by_ban(commands, things, at)
    chosen = [each for each, is_meant in zip(commands, meant, strict=True) if is_meant]
    if not chosen or any(each.task is not Task.PLACE for each in chosen):
        return None
    return [as_push(c) if is_meant else c for c, is_meant in zip(commands, meant, strict=True)]


def meant_by_ban(
    commands: Sequence[Command], things: Description | None, at: int
) -> tuple[list[Command], list[bool]]:
    """The commands, and which of them a ban on the things is about. It follows ``at`` of them."""
    following = commands[at] if at < len(commands) else None
    if things and following and following.readings and following.things[0].pronoun and not at:
        # "Don't lift the box, just slide it".
        readings = tuple(replace(each, object=things) for each in following.readings)
        commands = [replace(following, readings=readings), *commands[1:]]
    if things and things.pronoun:
        first = max(at - 1, 0)
        while first and commands[first].is_joined:
            first -= 1
        meant = [
            first <= i < max(at, 1) or (not at and c.is_joined) for i, c in enumerate(commands)
        ]
    else:
        meant = [not things or all(covers(things, e) for e in c.things) for c in commands]
    return list(commands), meant


def _refusal(reason: str) -> DoubtError:
    return DoubtError(
        ErrorCode.UNSUPPORTED,
        f'{reason} I can push a thing to a place, as in "push the box 5 cm to the left".',
    )
