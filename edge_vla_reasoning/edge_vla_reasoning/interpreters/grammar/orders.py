"""Gives each verb its meaning, as the commands of one clause. Pronouns are left as they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from edge_vla_common.types.description import Anchor, Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Command, Prohibition, Reading
from edge_vla_reasoning.interpreters.grammar import arrangements, pushes
from edge_vla_reasoning.interpreters.grammar.attachment import attach
from edge_vla_reasoning.interpreters.grammar.clause_parts import (
    for_each_target,
    has_exit,
    has_motion,
    leaves_table,
    lies_off_to_side,
    particles,
    things_of,
    with_exit,
    with_shared_landmark,
    with_whole_heads,
)
from edge_vla_reasoning.interpreters.grammar.imperatives import PUSHING
from edge_vla_reasoning.interpreters.grammar.placements import placements
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Chain, Clause, Modifier, Noun
from edge_vla_reasoning.refusals import ABILITIES, not_understood, unreadable, unsupported

EVERYTHING = Noun(Description(text="everything", several=True))
_BIN = Description(text="bin", article="the", name="bin", form="container", only_form=True)
_LID = Description(text="lid", article="the", name="lid")


@dataclass(frozen=True)
class Meaning:
    """The commands of a clause, and the prohibitions among its words."""

    commands: Sequence[Command]
    prohibitions: Sequence[Prohibition] = ()


def meaning_of(clause: Clause) -> Meaning:
    parts, action = with_whole_heads(clause.parts), clause.action
    if action in PUSHING:
        if not any(m.kind == "manner" for m in clause.modifiers):
            pushes.require_slide(parts)
        moved = meaning_of(replace(clause, action="move"))
        pushed = [pushes.as_push(each, is_slight=action == "nudge") for each in moved.commands]
        return replace(moved, commands=pushed)
    if action == "separate" and (separated := _separate(parts)):
        return separated
    if arranged := arrangements.read(action, parts):
        return Meaning(arranged)
    parts = [each.without("manner") for each in parts]
    if action.startswith("to "):  # The verb names the place: "reject it".
        name = action.removeprefix("to ")
        return _to_default(parts, _BIN if name == "bin" else Description(text=name, name=name))
    meaning = _MEANINGS.get(action, _move)(parts, action)
    options = {"unless_there": action == "leave", "is_terse": clause.is_terse}
    commands = [replace(each, **options) for each in meaning.commands]  # type: ignore[arg-type]
    return replace(
        meaning, commands=list(map(_topping_up, commands)) if clause.tops_up else commands
    )


def _commands(task: Task, things: Sequence[Description], **place: object) -> Meaning:
    return Meaning([Command(task, (Reading(each, **place),)) for each in things])  # type: ignore[arg-type]


def _move(parts: Sequence[Chain], action: str) -> Meaning:
    """Each thing goes to its own destination, or to the next one: "A and B in the bin"."""
    parts, said = list(map(with_exit, parts)), particles(parts)
    if "aside" in said and not has_motion(parts):
        return _commands(Task.PLACE, things_of(parts), relation="away")
    is_placed = any(each.is_place and each.kind != "surface" for each in parts[-1].modifiers)
    if (
        has_exit(parts) and not has_motion(parts) and (action == "move" or not parts[-1].has_place)
    ) and (not is_placed or parts[-1].modifiers[-1].value in ("on", "from")):
        return _commands(Task.PLACE, things_of(parts), relation="aside")
    if not parts[-1].has_place and len(parts) == 1:
        if "away" in said:
            return (
                _to_default(parts, _BIN)
                if action != "move"
                else _commands(Task.PLACE, things_of(parts), relation="away")
            )
        if action == "drop" or ("down" in said and action != "move"):
            return _commands(Task.PLACE, things_of(parts), relation="table")
    parts = [each for part in with_shared_landmark(parts) for each in for_each_target(part)]
    commands: list[Command] = []
    banned: list[Prohibition] = []
    for part in reversed(parts):
        shares = bool(commands) and not any(
            each.is_place and not each.is_bare_side for each in part.modifiers
        )
        if shares:
            (thing,) = things_of([part])
            later = commands[0].readings[0]
            sources = tuple(each for each in later.object.anchors if each.relation == "from")
            thing = replace(thing, anchors=thing.anchors or sources)
            banned += [
                replace(each, things=thing) for each in banned if each.things == later.object
            ]
            readings: tuple[Reading, ...] = (replace(later, object=thing),)
        else:
            found = placements(part, action)
            readings = tuple(
                each.reading for each in found if each.prohibitions == found[0].prohibitions
            )
            banned += found[0].prohibitions
        commands.insert(0, Command(Task.PLACE, readings))
    return Meaning(commands, banned)


def _separate(parts: Sequence[Chain]) -> Meaning | None:
    """One thing is taken off a stack, or moved away from another. Kinds are sorted instead."""
    if len(parts) != 2 or not parts[1].is_second or parts[1].has_place:
        return None
    thing, other = (attach(each.head, each.modifiers) for each in parts)
    if thing.several or thing.may_be_plural or not (thing.has_noun or thing.pronoun):
        return None
    if other.is_stack:
        lifted = replace(thing, anchors=(*thing.anchors, Anchor("from", other)))
        return _commands(Task.PLACE, [lifted], relation="aside")
    if other.several or not (other.form or parts[1].head.kind != "thing"):
        return None
    return _commands(
        Task.PLACE, [thing], relation="away", conditions=(Anchor("apart_from", other),)
    )


def _to_default(parts: Sequence[Chain], target: Description) -> Meaning:
    """A move to the stated destination, or else to the one that the verb implies."""
    if any(
        (each.is_place and each.value in ("in", "to") and each.kind == "relation") or each.is_motion
        for each in parts[-1].modifiers
    ):
        return _move(parts, "put")
    return _commands(
        Task.PLACE, things_of(parts), relation="in" if target.form else "to", target=target
    )


def _put_only(parts: Sequence[Chain], action: str) -> Meaning:
    """A verb that means "put" with one relation alone: "toss it in the bin", "hang it on ..."."""
    relation, said = action.removeprefix("put "), particles(parts)
    is_placed = any(each.is_place for part in parts for each in part.modifiers)
    if relation == "in" and not is_placed and said & {"away", "out", "aside"}:
        return _move(parts, "put") if "aside" in said else _to_default(parts, _BIN)
    meaning = _move(parts, "put") if is_placed else Meaning([])
    meant = ("in",) if relation == "in" else ("on", "above", "table")
    commands = [
        replace(each, readings=tuple(r for r in each.readings if r.relation in meant))
        for each in meaning.commands
        if each.readings[0].relation in meant
    ]
    if not commands or len(commands) < len(meaning.commands):
        raise unsupported(f"I can only set a thing down. {ABILITIES}")
    return replace(meaning, commands=commands)


def _pick(parts: Sequence[Chain], action: str) -> Meaning:
    """A verb of taking moves the thing if it has a destination, or takes it out or off."""
    is_onto = any(
        each.is_place
        and each.kind == "relation"
        and each.value in ("on", "in")
        and each.nouns[0].kind != "furniture"
        and not each.words.split()[0].endswith(("ing", "ed"))
        for each in parts[-1].modifiers[:1]
    )
    if has_motion(parts) or (action in ("get", "gather") and is_onto):
        return _move(parts, "put")
    if lies_off_to_side(parts[-1]):
        return _commands(Task.PICK, things_of(parts))
    if particles(parts) & {"away", "aside"} or (action in ("take", "get") and has_exit(parts)):
        return _remove(parts, action)
    if action == "take" and leaves_table(parts) and parts[0].head.thing.several:
        return _remove(parts, action)
    if particles(parts) - {"up", "out", "off", "back"}:
        raise unreadable(" ".join(particles(parts)))
    return _commands(Task.PICK, things_of(parts))


def _point(parts: Sequence[Chain], action: str) -> Meaning:
    if action == "find" and len(parts) > 1:
        raise not_understood("I can look for one thing at a time.")
    told = [
        replace(
            each,
            modifiers=tuple(
                m
                for m in each.modifiers
                if not (m.nouns and m.nouns[0].kind == "viewer" and m.value == "to")
            ),
        )
        for each in parts
    ]
    return _commands(Task.POINT, things_of(told))


def _remove(parts: Sequence[Chain], action: str) -> Meaning:
    if has_motion(parts):
        return _move(parts, "put")
    if leaves_table(parts) and parts[0].head.thing.several:
        return _to_default(parts, _BIN)
    return _commands(Task.PLACE, things_of(parts), relation="aside")


def _clear(parts: Sequence[Chain], action: str) -> Meaning:
    """Clearing the table, or some things, puts them in the bin. Clearing one thing empties it."""
    first = parts[0]
    thing = first.head.thing
    if first.head is IMPLIED or first.head.kind == "surface" or thing.name == "mess":
        surface = thing.text if first.head.kind == "surface" else "table"
        on_it = replace(EVERYTHING, thing=replace(EVERYTHING.thing, surface=surface))
        is_located = any(each.kind == "relation" and not each.is_motion for each in first.modifiers)
        head = EVERYTHING if is_located and first.head.kind != "surface" else on_it
        return _to_default([replace(first, head=head), *parts[1:]], _BIN)
    has_source = any(m.kind == "relation" and m.value == "from" for m in parts[-1].modifiers)
    if has_source and action != "empty":
        return _remove(parts, action)
    is_holder = first.head.kind in ("furniture", "flat", "vessel") and not particles(parts) & {
        "away"
    }
    is_cleared = (
        thing.several
        or thing.may_be_plural
        or particles(parts) & {"away", "up"}
        or parts[-1].has_place
        or leaves_table(parts)
    )
    if action != "empty" and is_cleared and not (is_holder and action == "clear"):
        return _to_default(parts, _BIN)
    if action == "tidy" and not particles(parts) & {"out", "off"}:
        raise unsupported(f"I cannot clean a thing. {ABILITIES}")
    return _empty(parts, EVERYTHING.thing)


def _uncover(parts: Sequence[Chain], action: str) -> Meaning:
    is_lidded = action == "unlid" or parts[0].head.kind == "vessel"
    return _empty(parts, _LID if is_lidded else EVERYTHING.thing)


def _empty(parts: Sequence[Chain], contents: Description) -> Meaning:
    """Take the contents from each of the things, and put them aside or at the destination."""
    emptied = []
    for part in parts:
        said = part.without("particle").modifiers
        if part.head.thing.text.lower().endswith("contents"):
            emptied.append(part)
            continue
        start = next(
            (
                i
                for i, each in enumerate(said)
                if each.is_motion
                or each.kind in ("except", "surface")
                or (each.is_place and each.kind == "relation" and each.value in ("in", "on"))
            ),
            len(said),
        )
        source = Anchor("from", replace(attach(part.head, said[:start]), each=False))
        emptied.append(Chain(Noun(replace(contents, anchors=(source,))), said[start:]))
    if any(m.is_place and (m.kind != "surface" or m.is_motion) for m in emptied[-1].modifiers):
        return _move(emptied, "put")
    return _commands(Task.PLACE, things_of(emptied), relation="aside")


def _with_second(parts: Sequence[Chain], action: str) -> Meaning:
    """The forms "cover A with B", "fill A with B" and "replace A with B"."""
    if not any(each.is_second for each in parts):
        if action == "cover" or not parts[-1].has_place:
            raise not_understood(f'With what should I {action} "{parts[0].head.thing.text}"?')
        return _move(parts, "put")
    if len(parts) < 2 or not parts[1].is_second:
        raise not_understood(f"I can {action} one thing at a time.")
    (target,), things = things_of(parts[:1]), things_of(parts[1:])
    if action == "replace":
        put = _commands(Task.PLACE, things, relation="place_of", target=IMPLIED.thing)
        return Meaning([*_commands(Task.PLACE, [target], relation="away").commands, *put.commands])
    return _commands(
        Task.PLACE, things, relation="on" if action == "cover" else "to", target=target
    )


def _turn(parts: Sequence[Chain], action: str) -> Meaning:
    """The angle may come in pieces: "clockwise", "by 90 degrees", "to the left"."""
    degrees, sign, kept = None, 1.0, []
    for each in parts[-1].modifiers:
        sides = each.zone.sides if each.zone and each.value in ("", "to", "towards") else ()
        if each.kind == "turn":
            degrees, sign = each.amount or degrees, float(each.value or sign)
        elif sides in (("left",), ("right",)):
            sign = 1.0 if sides == ("left",) else -1.0
        elif each.kind == "particle" and each.value != "around":
            raise unsupported(f'I cannot turn a thing "{each.words}", only about its upright axis.')
        elif each.kind != "particle":
            kept.append(each)
    things = things_of([*parts[:-1], replace(parts[-1], modifiers=tuple(kept))])
    degrees = degrees or (180.0 if "around" in particles(parts) else None)
    if degrees is None:
        raise not_understood(f'By how many degrees should I turn "{things[0].text}"?')
    return _commands(Task.PLACE, things, relation="turn", turn_deg=sign * degrees)


def _give(parts: Sequence[Chain], action: str) -> Meaning:
    if any(each.kind == "turn" for each in parts[-1].modifiers):  # "Give it a quarter turn".
        return _turn(parts, action)
    *before, last = parts[-1].modifiers or (Modifier("tail"),)
    if last.is_motion and [(n.kind, n.viewpoint) for n in last.nouns] == [("viewer", "picture")]:
        return _pick([*parts[:-1], Chain(parts[-1].head, tuple(before))], "pick")  # "... to me".
    if not has_motion(parts) or any(
        m.nouns[0].thing.pronoun
        or (m.nouns[0].thing.name.startswith(("some", "any")) and m.nouns[0].kind == "person")
        for m in parts[-1].modifiers
        if m.is_motion
    ):
        raise unsupported(f"I cannot hand things over. {ABILITIES}")
    return _move(parts, action)


def _topping_up(command: Command) -> Command:
    """In "kit A needs a cube", a cube that is in the kit counts."""
    if not command.things[0].any_will_do:
        return command
    readings = (
        replace(r, object=replace(r.object, count=r.object.count or 1)) for r in command.readings
    )
    is_more = command.things[0].is_rest
    return replace(command, readings=tuple(readings), tops_up=not is_more)


_MEANINGS: dict[str, Callable[[Sequence[Chain], str], Meaning]] = {
    **dict.fromkeys(("pick", "take", "get", "choose", "gather"), _pick),
    **dict.fromkeys(("point", "find"), _point),
    **dict.fromkeys(("clear", "tidy", "empty"), _clear),
    **dict.fromkeys(("uncover", "unlid"), _uncover),
    **dict.fromkeys(("cover", "fill", "replace"), _with_second),
    **dict.fromkeys(("put in", "put on"), _put_only),
    "remove": _remove,
    "turn": _turn,
    "give": _give,
}
