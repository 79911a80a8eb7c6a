"""Puts the commands of successive clauses together, where one takes up what another began."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Task
from edge_vla_reasoning.interpreters.grammar.commands import Chore, Command, Description, Reading


def extended(commands: Sequence[Command], clause: Sequence[Command]) -> list[Command]:
    """With one more clause. "Pick up the cube and put it on the mat" is a single command."""
    start = len(commands) - 1
    while start > 0 and commands[start].is_joined:
        start -= 1
    last = commands[start:]
    if last and all(map(_only_takes, last)):
        taken = [each.readings[0].object for each in last]
        if merged := _about(clause[0], taken):
            commands, clause = commands[:start], [*merged, *clause[1:]]
    clause = [clause[0], *(_with_noun(each, clause[0]) for each in clause[1:])]
    joined = [replace(each, is_joined=i > 0) for i, each in enumerate(_supports_first(clause))]
    return [*commands, *joined]


def settled(commands: Sequence[Command]) -> tuple[Command, ...]:
    """The whole instruction, or ``UNSUPPORTED`` if it would take two hands."""
    done: list[Command] = []
    for command in commands:
        if done and done[-1].task is Task.PICK and _is_lifted_off(done[-1].readings[0].object):
            done[-1] = Command(Task.PLACE, (Reading(done[-1].readings[0].object, "aside"),))
        if done and done[-1].task is Task.PICK:
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                f'I have one hand, and it would still hold "{done[-1].readings[0].object.text}". '
                "Say where to put that first.",
            )
        if done and _trade_places(done[-1], command):
            pair = [each.readings[0].object for each in (done.pop(), command)]
            command = Command(Task.PLACE, (Reading(pair[0]),), chore=Chore("swap", pair))
        done.append(command)
    return tuple(done)


def _with_noun(command: Command, first: Command) -> Command:
    """After "the red cubes", "the blue ones" are cubes too."""
    model = first.readings[0].object

    def completed(thing: Description) -> Description:
        if thing.has_noun or not (model.only_form and thing.text.lower().endswith(" ones")):
            return thing
        return replace(thing, name=model.name, form=model.form, only_form=True)

    readings = tuple(replace(each, object=completed(each.object)) for each in command.readings)
    return replace(command, readings=readings)


def _is_lifted_off(thing: Description) -> bool:
    """As in "lift the box off the cube, then ...", which is done once the box is out of the way."""
    return any(anchor.link == "from" for anchor in thing.anchors)


def _only_takes(command: Command) -> bool:
    return command.task is Task.PICK or command.readings[0].link == "aside"


def _about(command: Command, taken: Sequence[Description]) -> list[Command]:
    """The command as said of the things just taken, or nothing if it is about others."""
    texts = [each.text for each in taken]
    if command.task is Task.POINT or not all(
        each.object.is_pronoun or [each.object.text] == texts for each in command.readings
    ):
        return []
    if command.chore:
        chore = replace(command.chore, things=[*taken, *command.chore.things[1:]])
        return [replace(command, readings=(Reading(taken[0]),), chore=chore)]
    return [
        Command(command.task, tuple(replace(reading, object=each) for reading in command.readings))
        for each in taken
    ]


def _supports_first(clause: Sequence[Command]) -> list[Command]:
    """In "put A on B and B on C", B has to go first."""
    ordered: list[Command] = []
    for command in clause:
        bearers = [i for i, each in enumerate(ordered) if _goes(each, ("on",), command)]
        ordered.insert(min(bearers, default=len(ordered)), command)
    return ordered


def _trade_places(one: Command, other: Command) -> bool:
    """As in "put A where B is, and B where A was"."""
    links = ("to", "place_of")
    return _goes(one, links, other) and _goes(other, links, one)


def _goes(command: Command, links: Sequence[str], other: Command) -> bool:
    """Whether a command's target is, in the same words, the thing that another moves."""
    reading, moved = command.readings[0], other.readings[0].object
    is_named = other.task is Task.PLACE and not moved.is_pronoun
    return is_named and reading.link in links and reading.target == moved
