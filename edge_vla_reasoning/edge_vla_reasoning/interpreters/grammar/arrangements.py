"""Gives the meaning of a clause that asks for a multi-step task: stack, sort, swap or line up."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Arrangement, Command
from edge_vla_reasoning.interpreters.grammar.attachment import attach
from edge_vla_reasoning.interpreters.grammar.descriptions import as_one, as_plural
from edge_vla_reasoning.interpreters.grammar.ellipsis import like, with_shared_nouns
from edge_vla_reasoning.interpreters.grammar.placements import placements
from edge_vla_reasoning.interpreters.grammar.syntax import IMPLIED, Chain, Modifier, Noun
from edge_vla_reasoning.refusals import not_understood, unreadable, unsupported

_CRITERIA = {"colour", "kind", "shape"}
_ORDERS = {"size", "inverted", "downwards", "upwards"}
# The values of Tag.MANNER that each kind accepts.
_MANNERS = {
    "stack": _CRITERIA | _ORDERS | {"stacks", "together", "tower"},
    "row": _CRITERIA | _ORDERS | {"row", "together"},
    "sort": _CRITERIA | {"groups", "together"},
    "swap": {"together"},
    "unstack": set(),
}
_LAYERS = ("bottom", "middle", "top")
_EVERYTHING = Noun(Description(text="everything", several=True))


def read(action: str, parts: Sequence[Chain]) -> list[Command] | None:
    """The command for an arrangement, or None if the clause asks for plain moves."""
    said = [each for part in parts for each in part.modifiers]
    manners = {each.value for each in said if each.kind == "manner" and not each.is_bound}
    if not (kind := _kind(action, parts, manners)):
        if manners - {"together"} or (manners and not parts[-1].has_place):
            raise unreadable(next(each.words for each in said if each.kind == "manner"))
        return None
    if unknown := manners - _MANNERS[kind]:
        words = next(each.words for each in said if each.kind == "manner" and each.value in unknown)
        raise unsupported(
            f'I cannot {kind} things "{words}". I can sort by colour or kind, and stack or line up '
            "by size."
        )
    if len(manners & _CRITERIA) > 1:
        raise not_understood("I can sort by one thing at a time.")
    layers = [each for each in said if each.kind == "layer"]
    parts = [_plain(each, kind) for each in parts]
    if kind == "row" and any(
        m.kind == "direction" and m.zone and m.zone.sides == ("left",) for m in said
    ):
        manners.add("reversed")
    if kind in ("stack", "row"):
        goal = _stack_or_row(kind, parts, manners, layers, said)
    elif kind == "sort":
        goal = _sort(parts, manners, action)
    else:
        things = [attach(each.head, each.modifiers) for each in parts]
        goal = (
            _swap(things)
            if kind == "swap"
            else Arrangement("unstack", tuple(map(as_plural, things)))
        )
    return [Command(Task.PLACE, arrangement=goal)] if goal else None


def _kind(action: str, parts: Sequence[Chain], manners: set[str]) -> Any:
    """The kind of arrangement that the verb, the manner or the target asks for, or ""."""
    particles = {m.value for each in parts for m in each.modifiers if m.kind == "particle"}
    targets = [m.nouns[0].thing for m in parts[-1].modifiers if m.kind == "relation" and m.is_place]
    thing = parts[0].head.thing
    is_stack, is_set = thing.is_stack, thing.is_stack or thing.several or thing.pronoun or parts[1:]
    if action in ("swap", "unstack"):
        return action
    if action == "take" and (
        ("apart" in particles and is_set) or (is_stack and "down" in particles)
    ):
        return "unstack"
    if action in ("pick", "point", "find", "choose", "turn"):
        return ""
    if "row" in manners or action == "row":
        return "row"
    if manners & {"tower", "stacks"} or action == "stack":
        return "stack"
    is_sorted = any(each.matching and "matching" not in each.text for each in targets)
    is_grouped = manners & (_CRITERIA | {"groups"}) or ("together" in manners and not targets)
    if action == "arrange" and manners & _ORDERS:
        return "row"
    is_gathered = action == "gather" and not parts[-1].has_place and parts[0].head.thing.several
    return (
        "sort"
        if action in ("sort", "match", "separate") or is_sorted or is_grouped or is_gathered
        else ""
    )


def _plain(part: Chain, kind: str) -> Chain:
    """The chain without the words that say how to arrange. With no noun, it means everything."""
    dropped = ("layer", "particle", "direction" if kind == "row" else "")
    kept = tuple(
        m for m in part.modifiers if m.kind not in dropped and (m.kind != "manner" or m.is_bound)
    )
    is_everything = part.head is IMPLIED or part.head.kind == "surface"
    return replace(part, head=_EVERYTHING if is_everything else part.head, modifiers=kept)


def _has_target(part: Chain) -> bool:
    return any(each.is_place and each.kind == "relation" for each in part.modifiers)


def _things_and_place(
    parts: Sequence[Chain], kind: str
) -> tuple[list[Description], Description | None]:
    """The things, and what they go on or in if the last chain says so."""
    things = [attach(each.head, each.modifiers) for each in parts[:-1]]
    last = parts[-1]
    is_zoned = any(
        m.kind == "zone" and m.is_place and m.zone and (m.zone.part or m.zone.is_absolute)
        for m in last.modifiers[-1:]
    )
    if not (_has_target(last) or is_zoned):
        return [*things, attach(last.head, last.modifiers)], None
    readings = [each.reading for each in placements(last, "put")]
    reading = next(
        (each for each in reversed(readings) if each.relation in ("on", "above", "to", "in")),
        readings[0],
    )
    if reading.relation not in ("on", "above", "to", "in") or reading.region or reading.conditions:
        # Refuse, so that "stack the cubes next to the bin" does not select only the cubes there.
        raise unsupported(
            f"I can build a {kind} only on the table or on a thing. Move the first one to its "
            "place, and then add the others."
        )
    return [*things, reading.object], reading.target


def _stack_or_row(
    kind: Any,
    parts: Sequence[Chain],
    manners: set[str],
    layers: Sequence[Modifier],
    said: Sequence[Modifier],
) -> Arrangement | None:
    if any(map(_has_target, parts[:-1])):
        return None  # "Stack A on B and C on D".
    chain = parts[0].modifiers
    is_one = not (
        parts[1:]
        or parts[0].head.thing.several
        or parts[0].head.thing.may_be_plural
        or manners
        or layers
    )
    if (
        kind == "stack"
        and is_one
        and len(chain) > 1
        and all(m.kind == "relation" and m.value == "on" for m in chain)
    ):
        base, *upper = [*(each.nouns[0].thing for each in reversed(chain)), parts[0].head.thing]
        return Arrangement("stack", tuple(upper), (base,), order="given")
    if is_one and (parts[0].has_place or not parts[0].head.thing.pronoun):
        return None
    region = None
    if kind == "row" and said and said[-1].kind == "zone" and said[-1].is_place:
        reading = placements(Chain(parts[-1].head, (said[-1],)), "put")[0].reading
        region = None if said[-1].is_bare_side or reading.target else reading.region
        if not region or region.part == "other_side" or parts[-1].modifiers[-1:] != (said[-1],):
            raise unsupported(f'I cannot build a row "{said[-1].words}". Say only what to line up.')
        parts = [*parts[:-1], Chain(parts[-1].head, parts[-1].modifiers[:-1])]
    things, place = _things_and_place(parts, kind)
    if place and place.matching:
        return None
    if place and (place.each or place.count or (place.may_be_plural and place.form)):
        raise not_understood(f'"{place.text}" is more than one target.')
    if len(things) == 1:
        things = [as_plural(things[0])]
        if len(things[0].colours) > 1:
            things = [replace(things[0], colours=(each,), count=0) for each in things[0].colours]
    order: Any = next((each for each in ("inverted", "size") if each in manners), "")
    if "reversed" in manners and order:
        order = "size" if order == "inverted" else "inverted"
    elif manners & {"downwards", "reversed"}:
        things.reverse()
    is_given = manners & {"upwards", "downwards", "reversed"} or (kind == "row" and len(things) > 1)
    goal = Arrangement(
        kind,
        tuple(things),
        (place,) if place else (),
        _criterion(manners),
        order or ("given" if is_given else ""),
        region=region,
    )
    return _in_layers(goal, layers) if layers else goal


def _in_layers(goal: Arrangement, layers: Sequence[Modifier]) -> Arrangement:
    """The stack with the named things at their layers, and any others between them."""
    kind = goal.things[0]
    things = with_shared_nouns(
        [like(each.nouns[0].thing, replace(kind, colours=())) for each in layers]
    )
    by_layer = {
        name: [t for t, m in zip(things, layers, strict=True) if m.value == name]
        for name in _LAYERS
    }
    if layers[0].value == "top":
        by_layer["middle"].reverse()
    is_complete = by_layer["middle"] or (kind == _EVERYTHING.thing and len(layers) > 1)
    if not is_complete and not by_layer["top"] and not goal.places and len(layers) == 1:
        return replace(goal, places=(things[0],))
    middle = by_layer["middle"] if is_complete else goal.things
    return replace(goal, things=(*by_layer["bottom"], *middle, *by_layer["top"]), order="given")


def _sort(parts: Sequence[Chain], manners: set[str], action: str) -> Arrangement | None:
    place: Description | None
    seconds = [each for each in parts if each.is_second]
    first_target = next((i for i, each in enumerate(parts) if _has_target(each)), len(parts) - 1)
    if any(map(_has_target, parts[first_target + 1 :])):
        return None  # "Sort the cubes into A and the balls into B".
    if action == "match" and seconds:
        things, place = (
            [attach(each.head, each.modifiers) for each in parts[:-1]],
            attach(seconds[0].head, seconds[0].modifiers),
        )
    else:
        things, place = _things_and_place(parts[: first_target + 1], "group")
    more = [attach(each.head, each.modifiers) for each in parts[first_target + 1 :]]
    places = with_shared_nouns([place, *more]) if place else []
    is_alike = any(each.matching for each in things) or action == "match"
    by: Any = _criterion(manners) or (
        "colour" if is_alike or (place and "matching" in place.text) else ""
    )
    if place and not (more or by or place.may_be_plural or place.matching or place.count):
        return None
    things = [
        replace(as_plural(each) if place or len(things) == 1 else each, matching=False)
        for each in things
    ]
    if not by and not place and ("together" in manners or action == "gather"):
        by = "nothing"
    places = [replace(each, several=True, matching=False, may_be_plural=False) for each in places]
    in_groups = (bool({"groups", "together"} & manners) or action == "gather") and not place
    return Arrangement(
        "sort", tuple(things), tuple(places), by or _implied_criterion(things), in_groups=in_groups
    )


def _implied_criterion(things: Sequence[Description]) -> Any:
    """The attribute in which the things differ, such as "shape" for "the cubes and the balls"."""
    if len({each.form for each in things if each.form}) == len(things) > 1:
        return "shape"
    if len({each.colours for each in things if each.colours}) > 1:
        return "colour"
    return "kind" if len({each.name for each in things if each.name}) == len(things) > 1 else ""


def _criterion(manners: set[str]) -> Any:
    return next(iter(manners & _CRITERIA), "")


def _swap(things: list[Description]) -> Arrangement:
    if len(things) == 1 and len(things[0].colours) == 2:  # "The red and blue cubes".
        one = as_one(things[0])
        things = [replace(one, colours=(c,), text=f"{c} {one.form or 'one'}") for c in one.colours]
    elif len(things) == 1 and things[0].may_be_plural:
        things = [as_plural(things[0])]
    if len(things) > 2 or (len(things) == 1 and not (things[0].several or things[0].pronoun)):
        raise not_understood("I need exactly two things to swap.")
    return Arrangement("swap", tuple(things))
