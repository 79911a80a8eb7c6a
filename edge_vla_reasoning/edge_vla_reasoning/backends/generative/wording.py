"""What the instruction's own words settle, against which a model's reply is checked.

A model may be asked more than the grammar can parse, but only by words that are plainly an order,
in a language in which code would notice a prohibition.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import TARGET_RELATIONS, Relation, Task
from edge_vla_reasoning.interpreters.grammar.clauses import VERBS, nothing_to_do, refuse_unsupported
from edge_vla_reasoning.interpreters.grammar.commands import Command, Description
from edge_vla_reasoning.interpreters.grammar.parser import parse_instruction, read_clauses
from edge_vla_reasoning.interpreters.grammar.phrases import is_adverb
from edge_vla_reasoning.interpreters.grammar.tokens import Tag, Token, fold, not_understood

_RELATIONS = {
    "to": Relation.ON,
    "above": Relation.ON,
    **{each.value: each for each in TARGET_RELATIONS},
}
_PLAIN_LINKS = {"", "to", "on", "above", "in", "from", "nearest", "farthest"}
_POSSIBLE_LINKS = _PLAIN_LINKS | set(_RELATIONS)
_CHOOSERS = (Tag.SIDE, Tag.EXTREME, Tag.ORDINAL, Tag.ANY, Tag.EVERY, Tag.PLURAL)
# The grammar has no such actions, but a model can turn them into moves.
_GOALS = {"build", "clean", "clear", "fill", "give", "hand", "make", "remove", "sort", "tidy"}
# "The bird that cannot fly" describes a thing. "The cup that cannot be moved" may forbid.
_INABILITY = re.compile(r"\b(that|which|who) (cannot|can['\u2019]t) (?!be\b|go\b|move\b)", re.I)


@dataclass(frozen=True)
class Named:
    """A thing as the instruction names it.

    Attributes:
        name: The words for it.
        description: What they say, if there is only one way to read them.
        several: More than one may be meant.
        count: How many, if the words say.
    """

    name: str
    description: Description | None = None
    several: bool = False
    count: int = 0

    @property
    def by_looks(self) -> bool:
        """Whether nothing but its looks singles it out: no place, order or free choice."""
        thing = self.description
        return thing is not None and not (
            thing.rankings or thing.ordinal or thing.anchors or thing.excluded or thing.any_will_do
        )


@dataclass(frozen=True)
class Order:
    """One clause. The relation is None if there is no target, or the words leave it open."""

    task: Task
    thing: Named
    target: Named | None = None
    relation: Relation | None = None


@dataclass(frozen=True)
class Answer:
    """What the user said when asked which of ``option_ids``, if any were listed, a name meant."""

    name: str
    option_ids: tuple[int, ...]
    words: str
    description: Description


@dataclass(frozen=True)
class Wording:
    """An instruction, as far as the grammar can read it.

    Attributes:
        instruction: As typed.
        orders: Its clauses, or none if the grammar cannot parse it.
        every: It asks for all of something.
        plain: No word in it could ask for another relation than on or in.
        chooses: Some word in it could choose among things that look the same.
    """

    instruction: str
    orders: tuple[Order, ...]
    every: bool
    plain: bool
    chooses: bool
    answers: tuple[Answer, ...] = ()


def read_wording(instruction: str) -> Wording:
    """Raise ``PROHIBITED``, ``UNSUPPORTED`` or ``NOT_UNDERSTOOD`` if no model should be asked."""
    affirmed = _INABILITY.sub(r"\1 can ", instruction)
    clauses = read_clauses(affirmed)
    tokens = [token for clause in clauses for token in clause]
    try:
        commands = parse_instruction(affirmed)
    except EdgeVlaError as error:
        if error.code is ErrorCode.PROHIBITED or not _is_an_order(clauses):
            raise
        commands = ()
    if commands and commands[0].is_terse and not all(map(_is_verbless, commands)):
        raise not_understood("I need a verb to be sure what to do.")
    every = any(each.readings[0].object.several for each in commands) or (
        not commands and any(token.has(Tag.EVERY) for token in tokens)
    )
    links = [token.link for token in tokens if token.link]
    return Wording(
        instruction,
        tuple(map(_order, commands)),
        every,
        plain=set(links) <= _PLAIN_LINKS,
        chooses=len(links) > 1 or any(token.has(*_CHOOSERS) for token in tokens),
    )


def _is_verbless(command: Command) -> bool:
    """Whether no word of what is moved could be a verb, as in "zap cube to K" or "off to work"."""
    moved = command.readings[0].object
    return moved.only_form or not moved.name


def _is_an_order(clauses: Sequence[Sequence[Token]]) -> bool:
    """Whether words that the grammar cannot parse still ask for a whole move, and for it now."""
    if not clauses:
        raise nothing_to_do()
    refuse_unsupported([_as_move(clause) for clause in clauses])
    *_, last = map(_as_move, clauses)
    for clause in map(_as_move, clauses[:-1]):
        if not _is_remark(clause) and (_is_unfinished(clause) or not _starts_order(clause)):
            return False
    if _is_unfinished(last):
        return False
    links = [token.link for token in last if token.link]
    if links and not set(links) & _POSSIBLE_LINKS:
        return False
    if last[0].has(Tag.MOVE):
        return bool(links) or last[0] is not clauses[-1][0]
    return _starts_order(last)


def _is_unfinished(clause: Sequence[Token]) -> bool:
    """Whether it lacks a part, or goes on with something that a reply could silently leave out."""
    if len(clause) < 2 or (clause[0].has(*VERBS) and (clause[1].link or clause[1].text == "me")):
        return True
    cut = next((i for i, token in enumerate(clause) if token.link), len(clause))
    if any(token.has(Tag.COMMA, Tag.AND) for token in clause[cut:]):
        return True
    dangling = (Tag.LINK, Tag.DET, Tag.OF, Tag.STRAY, Tag.SIDE, Tag.TABLE)
    return is_adverb(clause[-1]) or (clause[-1].has(*dangling) and len(clause[-1].text) > 1)


def _as_move(clause: Sequence[Token]) -> Sequence[Token]:
    if fold(clause[0].text) in _GOALS and any(
        t.has(Tag.FORM, Tag.TABLE, Tag.THING) for t in clause
    ):
        return [Token(clause[0].text, {Tag.MOVE: ""}), *clause[1:]]
    return clause


def _starts_order(clause: Sequence[Token]) -> bool:
    """By a verb, or as in "whatever is red goes ...", but not as in "why it goes ..."."""
    if clause[0].has(*VERBS):  # No step of a reply can set a thing aside.
        return clause[0].tags.get(Tag.CHORE) not in ("swap", "unstack")
    starts = [i + 1 for i, token in enumerate(clause) if fold(token.text) == "so"]
    subject = clause[max(starts, default=0) :]
    names_thing = subject and (subject[0].has(Tag.DET) or fold(subject[0].text) == "whatever")
    tells = any(token.has(Tag.WRITTEN, Tag.PERSON) for token in subject[:4])
    return bool(names_thing) and not tells and any(token.has(Tag.GOES) for token in subject)


def _is_remark(clause: Sequence[Token]) -> bool:
    """As in "I am hungry", which gives the reason for an order."""
    return fold(clause[0].text) in ("i", "i'm", "we") and not any(t.has(*VERBS) for t in clause)


def _order(command: Command) -> Order:
    reading, certain = command.readings[0], len(command.readings) == 1
    moved, aim = reading.object, reading.target
    target = Named(aim.text, aim if certain else None) if aim else None
    relations = {_RELATIONS.get(each.link) for each in command.readings}
    # "Scissors" passes for a plural too. That only allows several; it asks for no more.
    plural = bool(re.search(r"[^su]s$", moved.name))
    count = moved.count or (int(moved.number) if plural and moved.number else 0)
    thing = Named(moved.text, moved if certain else None, moved.several or plural, count)
    return Order(command.task, thing, target, relations.pop() if len(relations) == 1 else None)
