"""The built-in interpreter, registered as ``grammar``."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.interpreter import WordMeaning
from edge_vla_common.types.description import Description
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.request import Request
from edge_vla_common.types.scene_query import SceneQuery
from edge_vla_common.types.task import Command, Hints, Outcome, TaskSpec
from edge_vla_reasoning.interpreters.grammar.clauses import VERBS, nothing_to_do, refuse_unsupported
from edge_vla_reasoning.interpreters.grammar.parser import (
    parse_answer,
    parse_instruction,
    read_clauses,
)
from edge_vla_reasoning.interpreters.grammar.phrases import is_adverb
from edge_vla_reasoning.interpreters.grammar.queries import QueryReader
from edge_vla_reasoning.interpreters.grammar.requests import read_request
from edge_vla_reasoning.interpreters.grammar.tokens import (
    LANGUAGES,
    Tag,
    Token,
    load_lexicon,
    tokens_of,
)
from edge_vla_reasoning.interpreters.grammar.yes_or_no import read_yes_or_no
from edge_vla_reasoning.refusals import not_understood
from edge_vla_reasoning.spelling import fold

# A link is a preposition's spatial relation. These links imply no placement but "on" or "in".
_ON_OR_IN_LINKS = {"to", "on", "above", "in", "from", "nearest", "farthest"}
# All the links that a plan step can satisfy.
_POSSIBLE_LINKS = _ON_OR_IN_LINKS | {"near", "left_of", "right_of"}
# Words that can select among identical objects.
_SELECTOR_TAGS = (Tag.SIDE, Tag.EXTREME, Tag.ORDINAL, Tag.ANY, Tag.EVERY, Tag.PLURAL)
# Verbs that the grammar cannot always parse, but that a generative model can turn into moves.
_GOAL_VERBS = {"build", "clean", "clear", "fill", "give", "hand", "make", "remove", "sort", "tidy"}
# Finds a "cannot" that describes ("the bird that cannot fly") and so is not a prohibition.
_INABILITY = re.compile(r"\b(that|which|who) (cannot|can['\u2019]t) (?!be\b|go\b|move\b)", re.I)


class GrammarInterpreter:
    """An `Interpreter` for English, Spanish, German and French. Questions must be in English."""

    def __init__(self) -> None:
        parse_instruction("put 1 + 1 on it")  # Compiles the grammars, so that no goal waits for it.

    def interpret(self, instruction: str, *, open_ended: bool = False) -> TaskSpec:
        try:
            if open_ended:
                return read_open_ended(instruction)
            return TaskSpec(commands=parse_instruction(instruction))
        except EdgeVlaError as error:
            if error.code is ErrorCode.NOT_UNDERSTOOD:
                return TaskSpec(outcome=Outcome.QUESTION, message=error.message)
            refusal = TaskSpec(outcome=Outcome.REFUSED, message=error.message)
            if error.code is ErrorCode.PROHIBITED:
                return replace(refusal, forbids="whole" if _only_forbids(instruction) else "part")
            return refusal

    def read_noun_phrase(self, words: str) -> Description | None:
        return parse_answer(words)

    def read_yes_or_no(self, words: str) -> bool | None:
        return read_yes_or_no(words)

    def read_request(self, words: str) -> Request:
        return read_request(words)

    def read_query(
        self, kind: QueryKind, words: str, is_known_noun: Callable[[str], bool]
    ) -> SceneQuery:
        return QueryReader(is_known_noun).read(kind, words)

    def look_up(self, word: str) -> WordMeaning:
        """Colours and shapes are looked up in English only, and generic nouns in any language."""
        tags = {each: load_lexicon(each).entries.get((fold(word),), {}) for each in LANGUAGES}
        return WordMeaning(
            colour=tags["en"].get(Tag.COLOUR),
            form=tags["en"].get(Tag.FORM, ""),
            is_generic_noun=any(Tag.CATEGORY in each or Tag.FORM in each for each in tags.values()),
        )


def _only_forbids(instruction: str) -> bool:
    """Whether the instruction is a single English clause that starts with a word like "don't"."""
    tokens = tokens_of(instruction)
    while tokens and tokens[0].has(Tag.COURTESY, Tag.OPENER, Tag.COMMA):
        tokens.pop(0)
    joins = (Tag.COMMA, Tag.FULL_STOP, Tag.AND, Tag.THEN)
    continues = any(each.has(*joins) or each.text.lower() == "but" for each in tokens[:-1])
    return bool(tokens) and tokens[0].has(Tag.NEVER) and not continues


def read_open_ended(instruction: str) -> TaskSpec:
    """The commands if the grammar can parse them, and hints for checking the model's reply.

    Raises:
        EdgeVlaError: ``PROHIBITED``, ``UNSUPPORTED`` or ``NOT_UNDERSTOOD``, if the instruction
            must not reach the model.
    """
    without_inability = _INABILITY.sub(r"\1 can ", instruction)
    clauses = read_clauses(without_inability)
    tokens = [token for clause in clauses for token in clause]
    try:
        commands = parse_instruction(without_inability)
    except EdgeVlaError as error:
        if error.code is ErrorCode.PROHIBITED or not _is_complete_command(clauses):
            raise
        commands = ()
    if commands and commands[0].is_terse and not all(map(_is_verbless, commands)):
        raise not_understood("I need a verb to be sure what to do.")
    links = [token.link for token in tokens if token.link]
    hints = Hints(
        asks_for_all=any(each.things[0].several for each in commands)
        or (not commands and any(token.has(Tag.EVERY) for token in tokens)),
        only_on_or_in=set(links) <= _ON_OR_IN_LINKS,
        chooses=len(links) > 1 or any(token.has(*_SELECTOR_TAGS) for token in tokens),
    )
    return TaskSpec(commands=tuple(map(_mark_plurals, commands)), hints=hints)


def _mark_plurals(command: Command) -> Command:
    """Flag objects whose names end like a plural. In "two mugs", the number is then a count."""
    readings = []
    for reading in command.readings:
        moved = reading.object
        if re.search(r"[^su]s$", moved.name):
            moved = replace(moved, may_be_plural=True, count=moved.count or int(moved.number or 0))
        readings.append(replace(reading, object=moved))
    return replace(command, readings=tuple(readings))


def _is_verbless(command: Command) -> bool:
    """Whether the object's name certainly has no unknown verb in it, unlike "zap cube"."""
    moved = command.things[0]
    return moved.only_form or not moved.name


def _is_complete_command(clauses: Sequence[Sequence[Token]]) -> bool:
    """Whether clauses that the grammar cannot parse still ask for a complete, immediate move."""
    if not clauses:
        raise nothing_to_do()
    refuse_unsupported([_as_move(clause) for clause in clauses])
    *_, last = map(_as_move, clauses)
    for clause in map(_as_move, clauses[:-1]):
        if not _is_remark(clause) and (_is_unfinished(clause) or not _starts_command(clause)):
            return False
    if _is_unfinished(last):
        return False
    links = [token.link for token in last if token.link]
    if links and not set(links) & _POSSIBLE_LINKS:
        return False
    if last[0].has(Tag.MOVE):
        # A verb that `_as_move` retagged, such as "tidy", needs no preposition.
        return bool(links) or last[0] is not clauses[-1][0]
    return _starts_command(last)


def _is_unfinished(clause: Sequence[Token]) -> bool:
    """Whether a clause lacks a part, or ends in words that a model could silently ignore."""
    if len(clause) < 2 or (clause[0].has(*VERBS) and (clause[1].link or clause[1].text == "me")):
        return True
    link_index = next((i for i, token in enumerate(clause) if token.link), len(clause))
    if any(token.has(Tag.COMMA, Tag.AND) for token in clause[link_index:]):
        return True
    dangling_tags = (Tag.LINK, Tag.DET, Tag.OF, Tag.STRAY, Tag.SIDE, Tag.TABLE)
    return is_adverb(clause[-1]) or (clause[-1].has(*dangling_tags) and len(clause[-1].text) > 1)


def _as_move(clause: Sequence[Token]) -> Sequence[Token]:
    """The clause with a verb like "tidy" tagged as a MOVE, if it names an object or the table."""
    if fold(clause[0].text) in _GOAL_VERBS and any(
        t.has(Tag.FORM, Tag.TABLE, Tag.THING) for t in clause
    ):
        return [Token(clause[0].text, {Tag.MOVE: ""}), *clause[1:]]
    return clause


def _starts_command(clause: Sequence[Token]) -> bool:
    """Whether a clause starts with a verb, or has the form "whatever is red goes ..."."""
    if clause[0].has(*VERBS):  # A model's reply cannot express a swap or an unstack.
        return clause[0].tags.get(Tag.ARRANGE) not in ("swap", "unstack")
    starts = [i + 1 for i, token in enumerate(clause) if fold(token.text) == "so"]
    subject = clause[max(starts, default=0) :]
    names_thing = subject and (subject[0].has(Tag.DET) or fold(subject[0].text) == "whatever")
    reports_speech = any(token.has(Tag.WRITTEN, Tag.PERSON) for token in subject[:4])
    return (
        bool(names_thing) and not reports_speech and any(token.has(Tag.GOES) for token in subject)
    )


def _is_remark(clause: Sequence[Token]) -> bool:
    """Whether a clause only gives the reason for an order, like "I am hungry"."""
    return fold(clause[0].text) in ("i", "i'm", "we") and not any(t.has(*VERBS) for t in clause)
