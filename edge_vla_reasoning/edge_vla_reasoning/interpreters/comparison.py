"""Compares two readings of one instruction by what they would make the robot do."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_common.types.task import Command, Outcome, Placement, TaskSpec

# Fields that record how something was said.
_WORDING = frozenset(
    (
        "text",
        "article",
        "place_words",
        "surface",
        "is_terse",
        "is_joined",
        "unless_there",
        "tops_up",
    )
)
_ON_OR_IN: tuple[Placement, ...] = ("on", "in")
_NAMES = frozenset(("name", "qualities", "clues", "has_clause"))


def same_actions(task: TaskSpec, reference: TaskSpec, *, translated: bool = False) -> bool:
    """Whether ``task`` has the reference's commands, each with some of its readings.

    With ``translated``, the two are in different languages, so names are not compared.
    """
    ignored = _WORDING | _NAMES if translated else _WORDING

    def is_same(one: Command, other: Command) -> bool:
        rest = (_meaning(replace(each, readings=()), ignored) for each in (one, other))
        # "To" leaves open whether a thing goes on or in its target.
        unsettled = [each for each in other.readings if each.relation == "to"]
        narrowed = (replace(each, relation=way) for each in unsettled for way in _ON_OR_IN)
        own = set(_meaning(one.readings, ignored))
        others = set(_meaning((*other.readings, *narrowed), ignored))
        return len(set(rest)) == 1 and own <= others

    return (
        _meaning(task.follow_up, ignored) == _meaning(reference.follow_up, ignored)
        and len(task.commands) == len(reference.commands)
        and all(map(is_same, task.commands, reference.commands))
    )


def is_sure(reference: TaskSpec) -> bool:
    """Whether the grammar understood the words, and knew their verbs."""
    is_terse = any(each.is_terse for each in reference.commands)
    return reference.outcome is Outcome.UNDERSTOOD and not is_terse


def descriptions_in(value: Any) -> Iterator[Description]:
    """Every description in a task or in a part of one, at any depth."""
    if isinstance(value, Description):
        yield value
    if is_dataclass(value):
        value = tuple(getattr(value, each.name) for each in fields(value))
    for part in value if isinstance(value, tuple) else ():
        yield from descriptions_in(part)


def _meaning(value: Any, ignored: frozenset[str]) -> Any:
    if is_dataclass(value):
        value = tuple(getattr(value, f.name) for f in fields(value) if f.name not in ignored)
    return tuple(_meaning(each, ignored) for each in value) if isinstance(value, tuple) else value
