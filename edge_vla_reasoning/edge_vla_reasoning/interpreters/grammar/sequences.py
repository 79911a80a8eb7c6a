"""Combines the commands of successive clauses, where one continues what another began."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Arrangement, Command, Reading
from edge_vla_reasoning.refusals import unsupported


def append_clause(commands: Sequence[Command], clause: Sequence[Command]) -> list[Command]:
    """Add a clause's commands. "Pick up the cube and put it on the mat" merges into one."""
    start = len(commands) - 1
    while start > 0 and commands[start].is_joined:
        start -= 1
    previous_clause = commands[start:]
    if previous_clause and all(map(_only_lifts, previous_clause)):
        lifted_things = [each.things[0] for each in previous_clause]
        if merged := _with_lifted_objects(clause[0], lifted_things):
            commands, clause = commands[:start], [*merged, *clause[1:]]
    clause = [clause[0], *(_with_inherited_noun(each, clause[0]) for each in clause[1:])]
    joined = [replace(each, is_joined=i > 0) for i, each in enumerate(_supports_first(clause))]
    return [*commands, *joined]


def finish(commands: Sequence[Command]) -> tuple[Command, ...]:
    """The final commands. Raise ``UNSUPPORTED`` if one follows a pick, as the gripper is full.

    Two moves that trade places become a swap.
    """
    finished: list[Command] = []
    for command in commands:
        if finished and finished[-1].task is Task.PICK and _is_lifted_off(finished[-1].things[0]):
            finished[-1] = Command(Task.PLACE, (Reading(finished[-1].things[0], "aside"),))
        if finished and finished[-1].task is Task.PICK:
            raise unsupported(
                f'The gripper would still hold "{finished[-1].things[0].text}". '
                "Say where to put that first."
            )
        if finished and _trade_places(finished[-1], command):
            pair = (finished.pop().things[0], command.things[0])
            command = Command(Task.PLACE, arrangement=Arrangement("swap", pair))
        finished.append(command)
    return tuple(finished)


def _with_inherited_noun(command: Command, first: Command) -> Command:
    """Give "the blue ones" the noun of the clause's first command, such as "the red cubes"."""
    first_thing = first.things[0]

    def completed(thing: Description) -> Description:
        if thing.has_noun or not (first_thing.only_form and thing.text.lower().endswith(" ones")):
            return thing
        return replace(thing, name=first_thing.name, form=first_thing.form, only_form=True)

    readings = tuple(replace(each, object=completed(each.object)) for each in command.readings)
    return replace(command, readings=readings)


def _is_lifted_off(thing: Description) -> bool:
    """Whether the object is taken off something ("the box off the cube"), and can be set aside."""
    return any(anchor.relation == "from" for anchor in thing.anchors)


def _only_lifts(command: Command) -> bool:
    return command.task is Task.PICK or any(r.relation == "aside" for r in command.readings[:1])


def _with_lifted_objects(command: Command, lifted_things: Sequence[Description]) -> list[Command]:
    """The command, applied to the objects just lifted. Empty if it is about other objects."""
    texts = [each.text for each in lifted_things]
    objects = [each.object for each in command.readings] or command.things[:1]
    if command.task is Task.POINT or not all(o.pronoun or [o.text] == texts for o in objects):
        return []
    if command.arrangement:
        arrangement = replace(command.arrangement, things=(*lifted_things, *command.things[1:]))
        return [replace(command, arrangement=arrangement)]
    return [
        Command(command.task, tuple(replace(reading, object=each) for reading in command.readings))
        for each in lifted_things
    ]


def _supports_first(clause: Sequence[Command]) -> list[Command]:
    """Reorder a clause so that supports move first: B before A in "put A on B and B on C"."""
    ordered: list[Command] = []
    for command in clause:
        dependants = [
            i for i, each in enumerate(ordered) if _targets_object_of(each, ("on",), command)
        ]
        ordered.insert(min(dependants, default=len(ordered)), command)
    return ordered


def _trade_places(one: Command, other: Command) -> bool:
    """Whether two commands say "put A where B is, and B where A was"."""
    links = ("to", "place_of")
    return _targets_object_of(one, links, other) and _targets_object_of(other, links, one)


def _targets_object_of(command: Command, links: Sequence[str], other: Command) -> bool:
    """Whether a command's target has the same description as the object that ``other`` moves."""
    moved = other.things[0]
    is_named = other.task is Task.PLACE and not moved.pronoun
    return is_named and any(r.relation in links and r.target == moved for r in command.readings[:1])
