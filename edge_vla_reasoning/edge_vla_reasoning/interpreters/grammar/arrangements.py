"""Parses clauses whose verb asks for a multi-step task: stack, sort, swap, remove or unstack."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Arrangement, Command, Reading
from edge_vla_reasoning.interpreters.grammar import chains
from edge_vla_reasoning.interpreters.grammar.chains import Segment
from edge_vla_reasoning.interpreters.grammar.tokens import Tag, Token
from edge_vla_reasoning.refusals import not_understood, unsupported

ChainReader = Callable[[Sequence[Token]], list[Segment]]
"""Parses the words after a verb into a chain of noun phrases."""

_PLACEMENT_LINKS = ("on", "above", "to", "in")
_CRITERIA = {"colour", "kind", "shape"}
# The values of Tag.MANNER that each verb accepts.
_MANNERS = {
    "stack": _CRITERIA | {"size", "inverted", "downwards", "upwards", "stacks", "together"},
    "sort": _CRITERIA | {"groups", "together"},
}


def read_arrangement(clause: Sequence[Token], read_chain: ChainReader) -> list[Command] | None:
    """The commands of a clause that starts with such a verb, or None if it is a plain move."""
    kind = clause[0].tags[Tag.ARRANGE]
    manners = {token.tags[Tag.MANNER] for token in clause[1:] if token.has(Tag.MANNER)}
    words = [token for token in clause[1:] if not token.has(Tag.MANNER)]
    if kind == "swap":
        words = [Token(t.text, {Tag.AND: ""}) if _joins_pair(t, words) else t for t in words]
    while words and words[-1].has(Tag.COMMA, Tag.AND):
        words.pop()
    if not words or words[0].link:
        words.insert(0, Token("everything", {Tag.EVERY: "", Tag.THING: ""}))
    chain = chains.attach_modifiers(read_chain(words))
    if kind == "sort" and "stacks" in manners:
        kind = "stack"
    readers = {
        "stack": _stack,
        "sort": _sort,
        "swap": _swap,
        "remove": _remove,
        "unstack": _unstack,
    }
    if unsupported_manners := manners - _MANNERS.get(kind, set()):
        said = next(t.text for t in clause if t.tags.get(Tag.MANNER) in unsupported_manners)
        raise unsupported(
            f'I cannot {kind} things "{said}". I can sort by colour or kind, and stack by size.',
        )
    return readers[kind](chain, frozenset(manners))


def _joins_pair(token: Token, words: Sequence[Token]) -> bool:
    """Whether a token joins the two objects of "swap A with B". An "and" takes precedence."""
    if any(each.has(Tag.AND) for each in words):
        return False
    joiners = [each for each in words if each.text.lower() in ("with", "for")]
    return bool(joiners) and token is joiners[-1]


def _command(
    kind: Any, things: Sequence[Description], places: Sequence[Description] = (), **options: Any
) -> list[Command]:
    arrangement = Arrangement(kind, tuple(things), tuple(places), **options)
    return [Command(Task.PLACE, arrangement=arrangement)]


def _things(chain: Sequence[Segment]) -> list[Description]:
    return [chains.describe_chain(group) for group in chains.split_at_and(chain)]


def _split_off_place(chain: Sequence[Segment]) -> tuple[list[Description], Description | None]:
    """The objects, and their destination if the chain ends with one."""
    groups = chains.split_at_and(chain)
    target_starts = [
        i for i in chains.destinations(groups[-1]) if groups[-1][i][1].link in _PLACEMENT_LINKS
    ]
    things = [chains.describe_chain(group) for group in groups[:-1]]
    if not target_starts:
        return [*things, chains.describe_chain(groups[-1])], None
    moved, place = chains.with_exceptions_moved(
        groups[-1][: target_starts[-1]], groups[-1][target_starts[-1] :]
    )
    return [*things, chains.describe_chain(moved)], chains.describe_chain(place)


def _stack(chain: list[Segment], manners: frozenset[str]) -> list[Command] | None:
    """The command for a stack, or None if the words describe plain moves."""
    groups = chains.split_at_and(chain)
    if any(map(chains.destinations, groups[:-1])):
        return None  # "Stack A on B and C on D".
    if len(chain) > 2 and all(joiner.link == "on" for _, joiner, _ in chain[1:]):
        layers = [chains.describe_chain([each]) for each in reversed(chain)]
        if not any(each.several for each in layers):
            return _command("stack", layers[1:], layers[:1], order="given")
    things, place = _split_off_place(chain)
    target_starts = chains.destinations(groups[-1])
    if target_starts and not place and things[-1].several:
        # Refuse, so that "stack the cubes next to the bin" does not select only the cubes there.
        raise unsupported(
            f'I cannot build a stack "{groups[-1][target_starts[-1]][1].text}" a thing. '
            "Move the lowest there first, then stack the others on it."
        )
    if len(things) == 1 and not things[0].several:
        if manners or _looks_plural(things[0]):
            things = [_as_plural(things[0])]
        elif place or not things[0].pronoun:
            return None
    if place and place.matching:
        return None
    if len(things) == 1 and things[0].several and len(things[0].colours) > 1:
        things = [replace(things[0], colours=(each,), count=0) for each in things[0].colours]
    if "downwards" in manners:
        things.reverse()
    if place and place.several:
        raise not_understood(f'"{place.text}" is more than one target.')
    order = next((each for each in ("inverted", "size") if each in manners), "")
    order = order or ("given" if {"upwards", "downwards"} & manners else "")
    return _command("stack", things, [place] if place else [], by=_criterion(manners), order=order)


def _sort(chain: list[Segment], manners: frozenset[str]) -> list[Command] | None:
    """The command for a sort, or None if the words describe plain moves."""
    groups = chains.split_at_and(chain)
    if any(map(chains.destinations, groups[:-1])):
        if _names_only_places(groups):
            target_start = chains.destinations(groups[0])[-1]
            places = [_as_plural(each) for each in _things(chain[target_start:])]
            things = [_as_plural(each) for each in _things(chain[:target_start])]
            by = _criterion(manners) or _implied_criterion(things)
            return _command("sort", things, places, by=by)
        return None  # "Sort the cubes into A and the balls into B".
    things, place = _split_off_place(chain)
    by = _criterion(manners) or ("colour" if place and place.matching else "")
    if place and not (place.several or place.matching or by or _looks_plural(place)):
        return None
    if len(things) == 1:
        things = [_as_plural(things[0])]
    by = by or ("nothing" if "together" in manners else _implied_criterion(things))
    places = [replace(_as_plural(place), matching=False)] if place else []
    in_groups = bool({"groups", "together"} & manners) and not place
    return _command("sort", things, places, by=by, in_groups=in_groups)


def _implied_criterion(things: Sequence[Description]) -> str:
    """The attribute in which the objects differ, such as "shape" for "the cubes and the balls"."""
    if len({each.form for each in things if each.form}) == len(things) > 1:
        return "shape"
    return "colour" if len({each.colours for each in things if each.colours}) > 1 else ""


def _names_only_places(groups: Sequence[Sequence[Segment]]) -> bool:
    """Whether every "and" adds a place, as in "sort the cubes into bin A and bin B"."""
    return not any(map(chains.destinations, groups[1:]))


def _criterion(manners: frozenset[str]) -> str:
    criteria = manners & _CRITERIA
    if len(criteria) > 1:
        raise not_understood("I can sort by one thing at a time.")
    return next(iter(criteria), "")


def _swap(chain: list[Segment], _: frozenset[str]) -> list[Command]:
    things = _things(chain)
    if len(things) == 1 and len(things[0].colours) == 2:  # "The red and blue cubes".
        one = replace(things[0], several=False, count=0)
        things = [replace(one, colours=(c,), text=f"{c} {one.form or 'one'}") for c in one.colours]
    elif len(things) == 1 and _looks_plural(things[0]):
        things = [_as_plural(things[0])]
    elif len(things) == 2 and not things[0].several:  # "The red and the blue cubes".
        things[1] = replace(things[1], several=False)
    if len(things) > 2 or (len(things) == 1 and not (things[0].several or things[0].pronoun)):
        raise not_understood("I need exactly two things to swap.")
    return _command("swap", things)


def _remove(chain: list[Segment], _: frozenset[str]) -> list[Command] | None:
    """Commands that set the objects aside, or None if the words give a destination."""
    groups = chains.split_at_and(chain)
    sources = [i for i, (_, joiner, _) in enumerate(chain) if joiner.link == "from"]
    if any(i > max(sources, default=len(chain)) for i in chains.destinations(chain)):
        return None  # "Remove A from B to C".
    things = [chains.describe_chain(group) for group in groups]
    if any(joiner.link == "from" for _, joiner, _ in groups[-1]):  # "A and B from the bin".
        things = [replace(each, anchors=each.anchors or things[-1].anchors) for each in things]
    return [Command(Task.PLACE, (Reading(each, "aside"),)) for each in things]


def _unstack(chain: list[Segment], _: frozenset[str]) -> list[Command]:
    return _command("unstack", [_as_plural(each) for each in _things(chain)])


def _looks_plural(description: Description) -> bool:
    return description.name.endswith("s") and not description.name.endswith("ss")


def _as_plural(description: Description) -> Description:
    """Make the description plural, since after these verbs a noun means all objects of its kind."""
    return description if description.pronoun else replace(description, several=True)
