"""The prohibition guard, which every interpreter's reading passes before anything is planned.

It trusts no interpreter. Words that forbid, except or retract something lead to motion only as
the built-in grammar reads them. Otherwise the instruction is refused.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from edge_vla_common.protocols.interpreter import Interpreter, RequestReader, WordMeaning
from edge_vla_common.types.description import Description
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.request import Request
from edge_vla_common.types.scene_query import SceneQuery
from edge_vla_common.types.task import Outcome, Prohibition, TaskSpec
from edge_vla_reasoning.interpreters.comparison import descriptions_in, is_sure, same_actions
from edge_vla_reasoning.interpreters.grammar.interpreter import GrammarInterpreter
from edge_vla_reasoning.interpreters.negations import foreign_negation_in, negation_in
from edge_vla_reasoning.refusals import prohibited

grammar = cache(GrammarInterpreter)

# Negations that forbid nothing: "don't forget to", "the bird that cannot fly".
_HARMLESS = re.compile(
    r"\b((do not|don'?t) forget to|why don'?t you|if you (don'?t|do not|wouldn'?t) mind)\b"
    r"|\b(that|which|who) (cannot|can'?t) (?!(be|go|move|get)\b)",
    re.IGNORECASE,
)
# From "don't" at the start of a clause to the end of its sentence.
_PROHIBITING_CLAUSE = re.compile(
    r"(?:^|(?<=[.,;!])|\b(?:but|and)\b)\s*(?:(?:but|and|just|please) )*"
    r"((?:do not|don'?t|never) [^.;!]+)",
    re.IGNORECASE,
)


class GuardedInterpreter(Interpreter):
    """Another interpreter, with its instructions and replies checked against the words."""

    def __init__(self, inner: Interpreter) -> None:
        self._inner = inner
        grammar()  # Compiles the grammar, so that no goal waits for it.

    def interpret(self, instruction: str) -> TaskSpec:
        task = self._inner.interpret(instruction)
        is_grammar = type(self._inner) is GrammarInterpreter
        return guard(instruction, task, task if is_grammar else grammar().interpret(instruction))

    def read_noun_phrase(self, words: str) -> Description | None:
        if foreign_negation_in(words):
            return None
        return (grammar() if negation_in(words) else self._inner).read_noun_phrase(words)

    def read_yes_or_no(self, words: str) -> bool | None:
        agrees = self._inner.read_yes_or_no(words)
        is_negative = negation_in(words) or foreign_negation_in(words)
        return grammar().read_yes_or_no(words) if agrees and is_negative else agrees

    def read_query(
        self, kind: QueryKind, words: str, is_known_noun: Callable[[str], bool]
    ) -> SceneQuery:
        return self._inner.read_query(kind, words, is_known_noun)

    def read_request(self, words: str) -> Request:
        reader = self._inner if isinstance(self._inner, RequestReader) else grammar()
        return reader.read_request(words)

    def look_up(self, word: str) -> WordMeaning:
        return self._inner.look_up(word)


def guard(words: str, task: TaskSpec, reference: TaskSpec) -> TaskSpec:
    """The task with every prohibition of the words, or a refusal.

    ``reference`` is the grammar's reading of the words.
    """
    if task.forbids != "nothing":
        return task
    foreign = foreign_negation_in(_without_print(words, reference))
    if foreign and not _is_typo(foreign, reference):
        return _refusal(foreign)
    if task.proposal:
        proposal = guard(words, task.proposal, reference)
        is_allowed = proposal.outcome is Outcome.UNDERSTOOD
        return replace(task, proposal=proposal) if is_allowed else proposal
    if task.outcome is not Outcome.UNDERSTOOD:
        # Callers treat a prohibition more strictly than words that were not understood.
        return task if reference.forbids == "nothing" else reference
    words = _HARMLESS.sub("", words.replace("\u2019", "'"))
    if reference.outcome is Outcome.UNDERSTOOD:
        excludes = any(each.excluded or each.all_but for each in descriptions_in(reference))
        negation = foreign or negation_in(words)
        if (negation or excludes or reference.prohibitions) and not same_actions(task, reference):
            return _refusal(negation or words)
        return _with_prohibitions(task, reference.prohibitions)
    rest, prohibitions = _split_off_prohibitions(words)
    if (of_rest := grammar().interpret(rest)).forbids != "nothing":
        return of_rest
    if negation := negation_in(rest):
        return _refusal(negation)
    if prohibitions and not rest.strip(" .,;!"):
        return reference
    return _with_prohibitions(task, prohibitions)


def _split_off_prohibitions(words: str) -> tuple[str, tuple[Prohibition, ...]]:
    """The words without the prohibitions that the grammar can read by themselves, and those."""
    found: list[Prohibition] = []

    def take(clause: re.Match[str]) -> str:
        read = grammar().interpret(f"Pick up the thing. {clause[1]}.")
        # A pronoun would be taken for the stand-in thing.
        has_pronoun = re.search(r"\b(it|them|there|this|that)\b", clause[1], re.IGNORECASE)
        if has_pronoun or not read.prohibitions or len(read.commands) != 1:
            return clause[0]
        found.extend(read.prohibitions)
        return ""

    return _PROHIBITING_CLAUSE.sub(take, words), tuple(found)


def _without_print(words: str, reference: TaskSpec) -> str:
    """The words without the labels that they quote, as in "the box marked NU"."""
    words = words.lower()
    for each in descriptions_in(reference):
        if each.is_written and each.name:
            words = re.sub(rf"(?<!\w){re.escape(each.name)}(?!\w)", " ", words, count=1)
    return words


def _is_typo(word: str, reference: TaskSpec) -> bool:
    """Whether the grammar corrected the word: "geen" is Dutch for "no", but also a slip."""
    return is_sure(reference) and word.isascii() and word not in reference.to_json().lower()


def _with_prohibitions(task: TaskSpec, more: tuple[Prohibition, ...]) -> TaskSpec:
    return replace(task, prohibitions=tuple(dict.fromkeys((*task.prohibitions, *more))))


def _refusal(negation: str) -> TaskSpec:
    reason = prohibited(f'I cannot be sure what "{negation}" rules out')
    return TaskSpec(outcome=Outcome.REFUSED, message=reason.message, forbids="part")
