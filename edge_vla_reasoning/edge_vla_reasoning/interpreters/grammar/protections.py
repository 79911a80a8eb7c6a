"""Works out what an instruction's bans protect, from the commands around them."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import Command, Prohibition
from edge_vla_reasoning.interpreters.grammar import bans, exclusions, pushes
from edge_vla_reasoning.interpreters.grammar.afterthoughts import is_open
from edge_vla_reasoning.interpreters.grammar.descriptions import is_same_kind
from edge_vla_reasoning.interpreters.grammar.references import References
from edge_vla_reasoning.interpreters.grammar.syntax import Clause
from edge_vla_reasoning.refusals import prohibited


class Protections:
    """Collects the prohibitions of one instruction."""

    def __init__(self, references: References) -> None:
        self.prohibitions: list[Prohibition] = []
        self._references = references
        # Each "don't lift ..." and "don't push ...", with the number of commands before it.
        self._manners: list[tuple[Clause, int]] = []

    def add(self, clause: Clause, commands: Sequence[Command]) -> None:
        """Take a ban that was said after the commands."""
        if clause.action not in ("lift", "push") or clause.has_motion:
            for ban in bans.prohibitions(clause):
                self._add(ban, commands)
            return
        self._manners.append((clause, len(commands)))
        for things in (each.things for each in bans.prohibitions(clause)):
            if things and things.has_noun and not things.pronoun:  # A later "it" may mean them.
                self._references.introduce(things, clause.words, "ban")

    def apply_manners(self, commands: list[Command]) -> list[Command]:
        """The finished commands under the bans on lifting and pushing.

        Such a ban says how to move what the commands name, and protects any other thing.
        """
        for clause, at in self._manners:
            for ban in bans.prohibitions(clause):
                if clause.action == "lift":
                    commands, is_kept = _without_lifting(ban, commands, at)
                else:
                    commands, is_kept = self._without_pushing(ban, commands, at)
                if not is_kept:
                    self._add(ban, commands)
        return commands

    def _without_pushing(
        self, ban: Prohibition, commands: list[Command], at: int
    ) -> tuple[list[Command], bool]:
        """The commands, and whether forbidding every unasked push is enough to keep the ban."""
        commands, meant = pushes.meant_by_ban(commands, ban.things, at)
        chosen = [each for each, is_meant in zip(commands, meant, strict=True) if is_meant]
        if ban.things and any(each.push for each in chosen):
            raise prohibited(f'"{ban.text}" forbids what you ask for')
        if chosen or not ban.things or ban.things.is_rest:
            self.prohibitions.append(Prohibition(ban.text, "push"))
        return commands, bool(chosen and ban.things)

    def _add(self, ban: Prohibition, commands: Sequence[Command]) -> None:
        things, found = ban.things, exclusions.possible_bans(ban, commands)
        if len(found) > 1 or (found and not any(map(is_open, commands[-1].things))):
            self.prohibitions += found
            return
        if things and things.pronoun and commands:
            things = commands[-1].things[0]
        elif things and things.pronoun:
            things = self._references.objects(things)[-1]
        elif things:
            things = self._references.introduce(things, ban.text, "ban")
        self.prohibitions.append(replace(ban, things=things))


def _without_lifting(
    ban: Prohibition, commands: list[Command], at: int
) -> tuple[list[Command], bool]:
    """The commands with the banned things pushed, and whether that is enough to keep the ban."""
    things = ban.things
    if things is None and any(each.task is Task.PICK for each in commands):
        raise prohibited(f'"{ban.text}" forbids what you ask for')
    pushed = pushes.without_lifting(commands, things, at)
    if not (pushed and things):
        return pushed or commands, False
    lifted = (e for c in pushed if not (c.push or c.task is Task.POINT) for e in c.things)
    return pushed, bool(things.pronoun) or all(_is_other(each, things) for each in lifted)


def _is_other(thing: Description, banned: Description) -> bool:
    """Whether the words alone show that a thing is none of the banned ones."""
    if thing.colours and banned.colours and set(thing.colours).isdisjoint(banned.colours):
        return True
    is_one = not (thing.several or thing.any_will_do or thing.pronoun)
    return is_one and thing.has_noun and banned.has_noun and not is_same_kind(thing, banned)
