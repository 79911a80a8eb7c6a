"""Keeps a task's commands clear of its prohibitions, and declines what may forbid or postpone."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Command, Prohibition, TaskSpec
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.descriptions import is_same_kind
from edge_vla_reasoning.interpreters.grammar.destinations import ONTO
from edge_vla_reasoning.interpreters.grammar.tags import PUNCTUATION, Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token, join_tokens, longest_entries
from edge_vla_reasoning.refusals import (
    ABILITIES,
    not_understood,
    nothing_to_do,
    prohibited,
    unreadable,
    unsupported,
)

_BREAKS = (*PUNCTUATION, Tag.AND, Tag.BUT, Tag.THEN, Tag.OPENER, Tag.NO)
_FORBIDDING = (Tag.NEVER, Tag.DONT, Tag.MUST_NOT, Tag.NOT, Tag.NOR, Tag.STAYS, Tag.SHUN)
_STOP = Token(".", {Tag.FULL_STOP: ""})


def with_prohibitions(task: TaskSpec, prohibitions: Sequence[Prohibition]) -> TaskSpec:
    """The task with its prohibitions. Raise ``PROHIBITED`` if it asks for what one forbids."""
    commands = task.commands
    for each in prohibitions:
        if any(_violates(command, each) for command in commands):
            raise prohibited(f'"{each.text}" forbids what you ask for')
        if each.things and each.action != "place" and not each.things.is_rest:
            commands = tuple(_sparing(command, each.things) for command in commands)
    return replace(task, commands=commands, prohibitions=tuple(dict.fromkeys(prohibitions)))


def _violates(command: Command, prohibition: Prohibition) -> bool:
    protected, place = prohibition.things, prohibition.place
    if command.task is Task.POINT or (protected is None and place is None):
        return False
    if protected is not None and not any(covers(protected, each) for each in command.things):
        return False
    return place is None or any(
        each.target is not None
        and covers(place.landmark, each.target)
        and (each.relation == place.relation or (each.relation in ONTO and place.relation in ONTO))
        for each in command.readings
    )


def covers(broad: Description, thing: Description) -> bool:
    """Whether everything that one description says is also said by the other."""
    if broad.pronoun or broad.is_rest or broad.excluded:
        return bool(broad.pronoun and thing.pronoun)
    names = set(broad.name.replace("s ", " ").removesuffix("s").split())
    is_named = not broad.has_noun or (
        is_same_kind(broad, thing)
        and names <= set(thing.name.replace("s ", " ").removesuffix("s").split())
    )
    fields = ("colours", "rankings", "anchors", "regions", "states", "unchecked")
    return is_named and all(
        set(getattr(broad, each)) <= set(getattr(thing, each)) for each in fields
    )


def _sparing(command: Command, protected: Description) -> Command:
    """The command, with a protected thing excluded from any set or choice that could hold it."""

    def spared(thing: Description) -> Description:
        is_open = (thing.several or thing.any_will_do) and not thing.pronoun
        may_hold = not (thing.has_noun and protected.has_noun) or is_same_kind(thing, protected)
        is_other_colour = (
            thing.colours and protected.colours and not set(thing.colours) & set(protected.colours)
        )
        is_new = protected not in thing.excluded
        return (
            replace(thing, excluded=(*thing.excluded, protected))
            if is_open and may_hold and is_new and not is_other_colour
            else thing
        )

    if goal := command.arrangement:
        return replace(command, arrangement=replace(goal, things=tuple(map(spared, goal.things))))
    return replace(
        command, readings=tuple(replace(r, object=spared(r.object)) for r in command.readings)
    )


def forbidding_word(c: Cursor) -> Token | None:
    """A word that may forbid something or take it back, in a text that could not be read."""
    tokens = [token for _, token in longest_entries(c.words, c.lexicon)]
    for before, token, after in zip([_STOP, *tokens], tokens, [*tokens[1:], _STOP], strict=False):
        is_last = after.has(Tag.FULL_STOP)
        is_halt = token.has(Tag.HALT, Tag.KEEP) and (before.has(*_BREAKS, Tag.VERB) or is_last)
        if (
            token.has(*_FORBIDDING)
            or token.tags.get(Tag.EXCEPT) == "not"
            or (is_halt and (token.has(Tag.HALT) or any(t.has(Tag.UNMOVED) for t in tokens[1:])))
            or (token.has(Tag.CORRECTION) and is_last)
            or (token.has(Tag.WITHOUT) and after.has(Tag.GERUND, Tag.TOUCH))
        ):
            return token
    return None


def why_unreadable(c: Cursor) -> EdgeVlaError:
    """The error for a text whose clause at the cursor does not parse."""
    tokens = [token for _, token in longest_entries(c.words, c.lexicon)]
    first = c.longest()
    if first.has(Tag.UNSUPPORTED) and not first.link:
        return unsupported(f'I cannot "{first.text}". {ABILITIES}')
    for before, token in zip([Token(""), *tokens], tokens, strict=False):
        if before.has(Tag.VERB) and token.tags.get(Tag.VIEWER) == "picture":
            return unsupported(f"I cannot hand things over. {ABILITIES}")
        if token.has(Tag.CONDITION, Tag.SEQUENCE) and not (
            len(token.text) == 1 and token is tokens[-1]
        ):
            return unsupported(
                f'I cannot follow a condition or a choice ("{token.text}"). Say what to do now.'
            )
        if token.has(Tag.PROVISO) and not before.has(Tag.WRITTEN):
            return unsupported(
                f'I cannot take "{token.text}" into account. Say only what to do now.'
            )
    has_verb = any(
        token.has(Tag.GOES)
        or (token.has(Tag.VERB) and not before.has(Tag.DET, Tag.LINK, Tag.COLOUR))
        for before, token in zip([Token(""), *tokens], tokens, strict=False)
    )
    if not has_verb or first.has(Tag.STRAY, Tag.VIEWER, Tag.RELATIVE, Tag.GOES):
        return nothing_to_do()
    rest = join_tokens(c.words[max(c.furthest, c.at) :]).strip(" ,.!?")
    if not rest:
        return not_understood(f'"{join_tokens(c.words[c.at :])}" seems to be cut short.')
    return unreadable(" ".join(rest.split()[:8]))
