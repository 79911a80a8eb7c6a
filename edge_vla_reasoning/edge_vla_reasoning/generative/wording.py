"""What the instruction's own words settle, against which a model's reply is checked.

A model may be asked far more than the grammar can parse. Then the words settle little, and only
what must never lead to a move is refused.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.plan import Relation, Task
from edge_vla_reasoning.language.clauses import ABILITIES, VERBS, split_clauses
from edge_vla_reasoning.language.commands import Command, Description
from edge_vla_reasoning.language.parser import parse_instruction, refuse_prohibition
from edge_vla_reasoning.language.tokens import (
    LANGUAGES,
    Tag,
    Token,
    fold,
    load_lexicon,
    spell,
    split_words,
    tag_words,
)

_RELATIONS = {"to": Relation.ON, "above": Relation.ON, **{each.value: each for each in Relation}}
_PLAIN_LINKS = {"", "to", "on", "above", "in", "from", "nearest", "farthest"}
_IMPOSSIBLE_LINKS = {"below", "between", "other"}
# The grammar has no such actions, but a model can turn them into moves.
_GOALS = {
    *("build", "clean", "clear", "cover", "fill", "give"),
    *("hand", "make", "remove", "sort", "tidy"),
}
# "The bird that cannot fly" describes a thing. "The cup that cannot be moved" may forbid.
_INABILITY = re.compile(r"\b(that|which|who) (cannot|can['\u2019]t) (?!be\b|go\b|move\b)", re.I)


@dataclass(frozen=True)
class Named:
    """A thing as the instruction names it.

    Attributes:
        name: The words for it.
        several: More than one may be meant.
        count: How many, if the words say.
        by_looks: Nothing but its looks singles it out: no place, order or free choice.
    """

    name: str
    several: bool = False
    count: int = 0
    by_looks: bool = False


@dataclass(frozen=True)
class Order:
    """One clause. The relation is None if there is no target, or the words leave it open."""

    task: Task
    thing: Named
    target: Named | None = None
    relation: Relation | None = None


@dataclass(frozen=True)
class Wording:
    """An instruction, as far as the grammar can read it.

    Attributes:
        instruction: As typed.
        orders: Its clauses, or none if the grammar cannot parse it.
        every: It asks for all of something.
        plain: No word in it could ask for another relation than on or in.
        answer: What the user said when asked which thing was meant.
    """

    instruction: str
    orders: tuple[Order, ...]
    every: bool
    plain: bool
    answer: str = ""


def read_wording(instruction: str) -> Wording:
    """Raise ``PROHIBITED`` or ``UNSUPPORTED`` for what no model should be asked."""
    refuse_prohibition(_INABILITY.sub(r"\1 can ", instruction))
    tokens = _tagged(instruction)
    every = any(_is_quantifier(tokens, index) for index in range(len(tokens)))
    try:
        commands = parse_instruction(_without_quantifiers(tokens) if every else instruction)
    except EdgeVlaError:
        _refuse_other_actions(tokens)
        commands = ()
    orders = tuple(_order(command, every) for command in commands)
    return Wording(instruction, orders, every, {each.link for each in tokens} <= _PLAIN_LINKS)


def _tagged(instruction: str) -> list[Token]:
    """The words under the first language that finds a verb among them."""
    readings = [tag_words(split_words(instruction), load_lexicon(each)) for each in LANGUAGES]
    verbs = (*VERBS, Tag.GOES, Tag.UNSUPPORTED)
    return next((each for each in readings if any(t.has(*verbs) for t in each)), readings[0])


def _refuse_other_actions(tokens: Sequence[Token]) -> None:
    clauses = split_clauses(tokens)
    if not clauses:
        raise EdgeVlaError(ErrorCode.UNSUPPORTED, f"That asks for nothing I can do. {ABILITIES}")
    for first, *rest in clauses:
        if first.has(Tag.UNSUPPORTED) and fold(first.text) not in _GOALS:
            raise EdgeVlaError(ErrorCode.UNSUPPORTED, f'I cannot "{first.text}". {ABILITIES}')
        links = [token for token in rest if token.link]
        if first.has(Tag.MOVE) and len(links) == 1 and links[0].link in _IMPOSSIBLE_LINKS:
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                f'I cannot put one thing "{links[0].text}" another. {ABILITIES}',
            )


def _is_quantifier(tokens: Sequence[Token], index: int) -> bool:
    """In "the largest of all" and "the cube that all can see", "all" counts nothing to move."""
    before = [token for token in tokens[:index] if not token.has(Tag.COURTESY, Tag.OPENER)][-1:]
    starts_object = not before or before[0].has(
        *VERBS, Tag.UNSUPPORTED, Tag.AND, Tag.COMMA, Tag.PARTICLE
    )
    return tokens[index].has(Tag.EVERY) and (starts_object or fold(before[0].text) == "them")


def _without_quantifiers(tokens: Sequence[Token]) -> str:
    kept = []
    for index, token in enumerate(tokens):
        if _is_quantifier(tokens, index):
            stands_alone = index + 1 == len(tokens) or tokens[index + 1].link
            kept += [Token("thing")] if stands_alone else []
        elif not (token.has(Tag.OF) and index and _is_quantifier(tokens, index - 1)):
            kept.append(token)
    return spell(kept)


def _order(command: Command, every: bool) -> Order:
    reading, certain = command.readings[0], len(command.readings) == 1
    aim = reading.target
    target = Named(aim.text, by_looks=certain and _by_looks(aim)) if aim else None
    relations = {_RELATIONS.get(each.link) for each in command.readings}
    # "Scissors" passes for a plural too. That only allows several; it asks for no more.
    plural = bool(re.search(r"[^su]s$", reading.object.name))
    number = reading.object.number or 0
    thing = Named(
        reading.object.text,
        several=every or plural,
        count=int(number) if plural and number > 1 else 0,
        by_looks=certain and _by_looks(reading.object),
    )
    return Order(command.task, thing, target, relations.pop() if len(relations) == 1 else None)


def _by_looks(thing: Description) -> bool:
    placed = thing.rankings or thing.ordinal or thing.anchors or thing.excluded
    return not (placed or thing.any_will_do or thing.is_pronoun)
