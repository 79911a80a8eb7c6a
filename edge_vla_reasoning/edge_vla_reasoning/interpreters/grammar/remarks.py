"""Decides whether a statement beside an order asks for nothing.

"The ball is faulty" only gives a reason. "The big one is mine" and "the grey bin is full" may rule
a thing out, so a statement about what the robot could move or choose causes a question.
"""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_common.types.task import Command
from edge_vla_reasoning.interpreters.grammar.afterthoughts import is_open
from edge_vla_reasoning.interpreters.grammar.descriptions import is_same_kind
from edge_vla_reasoning.interpreters.grammar.safeguards import covers
from edge_vla_reasoning.refusals import doubt


def heeding(commands: Sequence[Command], subject: Description, words: str) -> list[Command]:
    """The commands, in which "the other ..." excludes the subject of a statement.

    Raise a `DoubtError` if the statement may bear on them in any other way.
    """

    def heeded(thing: Description, *, is_target: bool) -> Description:
        if thing.pronoun or not _may_be_about(subject, thing, is_target):
            return thing
        if thing.is_rest and subject.has_noun:
            return replace(thing, excluded=(*thing.excluded, subject))
        raise doubt(f'You said "{words}". Should I go ahead and rule nothing out for that?')

    found = []
    for command in commands:
        goal = command.arrangement and replace(
            command.arrangement,
            things=tuple(heeded(each, is_target=False) for each in command.things),
            places=tuple(heeded(each, is_target=True) for each in command.arrangement.places),
        )
        readings = tuple(
            replace(
                each,
                object=heeded(each.object, is_target=False),
                target=each.target and heeded(each.target, is_target=True),
            )
            for each in command.readings
        )
        found.append(replace(command, arrangement=goal, readings=readings))
    return found


def _may_be_about(subject: Description, thing: Description, is_target: bool) -> bool:
    """Whether a statement may single out a part of the things, a candidate or a place."""
    if subject.colours and thing.colours and not set(subject.colours) & set(thing.colours):
        return False
    if any(covers(each, subject) for each in thing.excluded):
        return False
    is_choice = is_open(thing) or thing.is_rest
    if not subject.name:  # "The big one", "two".
        return is_choice or not subject.has_noun
    is_kind = thing.has_noun and is_same_kind(subject, thing)
    if is_kind and covers(subject, thing) and not thing.is_rest:
        return is_target or (is_choice and not is_open(subject))
    if not is_choice:
        return is_kind and not (subject.is_written and thing.is_written)
    forms = [(each.carrier or each).form for each in (subject, thing)]
    if all(forms) or forms[0] == "container":
        return is_kind or forms[0] == forms[1] or (is_target and not forms[1])
    return True
