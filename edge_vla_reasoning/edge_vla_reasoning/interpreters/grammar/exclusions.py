"""Clauses that leave some things out of an earlier order."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_common.types.task import Command, Prohibition
from edge_vla_reasoning.interpreters.grammar.afterthoughts import (
    bare_count,
    is_open,
)
from edge_vla_reasoning.interpreters.grammar.descriptions import is_same_kind, lacks_noun
from edge_vla_reasoning.interpreters.grammar.ellipsis import like
from edge_vla_reasoning.interpreters.grammar.intents import (
    kept_count,
)
from edge_vla_reasoning.interpreters.grammar.safeguards import covers
from edge_vla_reasoning.interpreters.grammar.syntax import Clause
from edge_vla_reasoning.refusals import (
    doubt,
)


def kept_back(clause: Clause, commands: Sequence[Command]) -> Description | None:
    """The last set after "but leave two on the table", or None if the clause is not such."""
    if not (count := kept_count(clause)):
        return None
    thing = clause.parts[0].head.thing
    unclear = doubt(f'Of which things is "{clause.words}"? Say how many to move.')
    if not commands:
        if bare_count(thing) and clause.kind == "order":
            raise unclear
        return None
    last = commands[-1]
    things = last.things[0]
    if not (bare_count(thing) or (is_same_kind(thing, things) and covers(thing, things))):
        return None
    is_whole = is_open(things) and not (things.any_will_do or things.count)
    if not is_whole or last.is_joined or last.arrangement:
        raise unclear
    return replace(things, several=True, all_but=count, any_will_do=True)


def possible_bans(ban: Prohibition, commands: Sequence[Command]) -> list[Prohibition]:
    """A ban on "the grey one", for each set and each choice of target that it may be about."""
    if not (ban.things and lacks_noun(ban.things)) or ban.things.is_rest or ban.place:
        return []
    targets = [r.target for each in commands for r in each.readings[:1] if r.target]
    options = [(thing, ban.action) for each in commands for thing in each.things]
    options += [(each, "touch") for each in targets]
    return [
        replace(ban, action=action, things=like(ban.things, replace(kind, colours=())))
        for kind, action in options
        if is_open(kind) and kind.has_noun and not kind.pronoun
    ]
