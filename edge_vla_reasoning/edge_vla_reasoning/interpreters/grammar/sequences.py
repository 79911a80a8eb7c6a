"""Combines the commands of successive clauses, where one continues what another began."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Arrangement, Command, Reading
from edge_vla_reasoning.interpreters.grammar.afterthoughts import is_open
from edge_vla_reasoning.interpreters.grammar.descriptions import merged
from edge_vla_reasoning.interpreters.grammar.imperatives import PUSHING
from edge_vla_reasoning.interpreters.grammar.lexicon import load_lexicon
from edge_vla_reasoning.interpreters.grammar.syntax import Clause, Noun
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.refusals import doubt, unsupported


def after(commands: Sequence[Command], clause: Clause) -> Clause:
    """An order as it is meant after a move. In "put A in the pot and cover it", "it" is the pot."""
    last = commands[-1].readings[0] if commands and commands[-1].readings else None
    if last is None or _only_lifts(commands[-1]):
        return clause
    part, *others = clause.parts
    is_shift = clause.action in ("move", *PUSHING)
    if is_shift and [each.value for each in clause.modifiers] == ["back"]:
        raise doubt(f'Is "{clause.words}" to where it was? Say "backwards", or name the place.')
    is_about_vessel = clause.action in ("cover", "uncover", "unlid", "empty")
    if not (is_about_vessel and part.head.thing.pronoun == "it" and last.target):
        return clause
    if not (last.relation == "in" or (last.relation == "to" and _is_vessel(last.target))):
        return clause
    # The words for a chosen or an empty target would match another one after the move.
    if _is_vessel(last.object) or is_open(last.target) or last.target.states or last.target.is_rest:
        raise doubt(f'Is "it" "{last.object.text}" or "{last.target.text}"? Say it with the name.')
    return replace(clause, parts=(replace(part, head=Noun(last.target, "vessel")), *others))


def _is_vessel(thing: Description) -> bool:
    tags = load_lexicon("en").tags_of(thing.name.rpartition(" ")[2])
    return (thing.carrier or thing).form == "container" or tags.get(Tag.SUPPORT) == "vessel"


def merge_with_lift(
    commands: Sequence[Command], clause: Sequence[Command]
) -> tuple[list[Command], list[Command]]:
    """The earlier commands and a clause's own. "Pick up the cube and put it ..." is one command."""
    start = len(commands) - 1
    while start > 0 and commands[start].is_joined:
        start -= 1
    previous_clause = commands[start:]
    if previous_clause and all(map(_only_lifts, previous_clause)):
        lifted_things = [each.things[0] for each in previous_clause]
        if placed := _with_lifted_objects(clause[0], lifted_things):
            return list(commands[:start]), [*placed, *clause[1:]]
    return list(commands), list(clause)


def joined(clause: Sequence[Command]) -> list[Command]:
    """The commands of one clause, in the order in which they can be carried out."""
    return [replace(each, is_joined=i > 0) for i, each in enumerate(_supports_first(clause))]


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


def _is_lifted_off(thing: Description) -> bool:
    """Whether the object is taken off something ("the box off the cube"), and can be set aside."""
    return any(anchor.relation == "from" for anchor in thing.anchors)


def _only_lifts(command: Command) -> bool:
    return command.task is Task.PICK or any(r.relation == "aside" for r in command.readings[:1])


def _with_lifted_objects(command: Command, lifted_things: Sequence[Description]) -> list[Command]:
    """The command, applied to the objects just lifted. Empty if it is about other objects."""
    objects = [each.object for each in command.readings] or command.things[:1]
    if command.task is Task.POINT or not all(_refers_to(o, lifted_things) for o in objects):
        return []
    if command.arrangement:
        arrangement = replace(command.arrangement, things=(*lifted_things, *command.things[1:]))
        return [replace(command, arrangement=arrangement)]
    return [
        replace(
            command,
            readings=tuple(replace(r, object=merged(each, r.object)) for r in command.readings),
            unless_there=False,
        )
        for each in lifted_things
    ]


def _refers_to(thing: Description, lifted_things: Sequence[Description]) -> bool:
    """Whether it is a pronoun for the lifted things, or names the only one again."""
    if thing.pronoun:
        return not (thing.count or thing.share or thing.all_but or thing.rankings)
    lifted = lifted_things[0]
    is_plain = not (thing.is_rest or thing.any_will_do or thing.rankings or thing.anchors)
    is_named_again = thing.text == lifted.text or set(thing.text.split()) < set(lifted.text.split())
    return len(lifted_things) == 1 and is_named_again and (is_plain or thing == lifted)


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
