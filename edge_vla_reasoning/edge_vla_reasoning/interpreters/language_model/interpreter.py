"""The interpreters ``model``, in which a language model reads every instruction, and ``fallback``.

A model's reading leads to motion only if something else confirms it: the grammar, the words
themselves, or the user's yes.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Protocol

from edge_vla_common.protocols.interpreter import Interpreter, WordMeaning
from edge_vla_common.types.description import Description
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.scene_query import SceneQuery
from edge_vla_common.types.task import Outcome, TaskSpec
from edge_vla_reasoning.interpreters.comparison import is_sure, same_actions
from edge_vla_reasoning.interpreters.guard import grammar, guard
from edge_vla_reasoning.interpreters.language_model.english import is_english
from edge_vla_reasoning.interpreters.language_model.review import review
from edge_vla_reasoning.interpreters.language_model.steps import (
    NO_ACTION,
    PlainStep,
    merged,
    sentences,
    spelt_out,
    task_with_free_names,
)
from edge_vla_reasoning.interpreters.negations import has_foreign_order
from edge_vla_reasoning.refusals import not_understood

_MAX_YES_CHARACTERS = 24
_LENGTH_RATIOS = (0.6, 2.2)  # Of a translation that neither drops nor adds a clause.
_LETTERS_PER_WIDE_CHARACTER = 3  # A Chinese, Japanese or Korean character says that much.


class LanguageModel(Protocol):
    """The two requests that an interpreter makes. A model's failure is an `EdgeVlaError`."""

    def read(self, instruction: str) -> list[PlainStep]:
        """The steps of an instruction in any language."""

    def translate(self, text: str) -> str:
        """The text in English."""


class ModelInterpreter(Interpreter):
    """Has a language model read each instruction, and translate replies and questions."""

    def __init__(self, model: LanguageModel) -> None:
        self._model, self._grammar = model, grammar()

    def interpret(self, instruction: str) -> TaskSpec:
        return self._read(instruction, self._grammar.interpret(instruction))

    def read_noun_phrase(self, words: str) -> Description | None:
        read = self._grammar.read_noun_phrase(words)
        needs_no_translation = read and (read.only_form or read.is_written or not read.name)
        if needs_no_translation or is_english(words):
            return read
        return self._grammar.read_noun_phrase(self._model.translate(words))

    def read_yes_or_no(self, words: str) -> bool | None:
        agrees = self._grammar.read_yes_or_no(words)
        if agrees is not None or is_english(words) or _length(words) > _MAX_YES_CHARACTERS:
            return agrees
        is_doubtful = re.search("[?\uff1f\u061f]", words)
        return None if is_doubtful else self._grammar.read_yes_or_no(self._model.translate(words))

    def read_query(
        self, kind: QueryKind, words: str, is_known_noun: Callable[[str], bool]
    ) -> SceneQuery:
        query = self._grammar.read_query(kind, words, is_known_noun)
        if is_english(words) or (query.readings and _is_latin(words)):
            return query
        return self._grammar.read_query(kind, self._model.translate(words), is_known_noun)

    def look_up(self, word: str) -> WordMeaning:
        return self._grammar.look_up(word)

    def _read(self, words: str, reference: TaskSpec, *, needs_yes: bool = False) -> TaskSpec:
        """``reference`` is the grammar's reading of the words."""
        if not any(map(str.isalnum, words)):
            return reference
        steps = merged(self._model.read(words), words)
        if is_english(words):
            return self._checked(words, steps, reference, needs_yes=needs_yes)
        if is_sure(reference) and _agrees(self._typed(steps), reference, translated=True):
            return reference
        english = self._model.translate(words)
        of_english = self._grammar.interpret(english)
        is_vouched_for = has_foreign_order(words) or (
            reference.outcome is Outcome.UNDERSTOOD and english.lower() == words.lower()
        )
        needs_yes = needs_yes or not (is_vouched_for and _is_whole(english, words))
        task = self._checked(english, steps, of_english, needs_yes=needs_yes, is_translation=True)
        return guard(english, task, of_english)

    def _checked(
        self,
        english: str,
        steps: Sequence[PlainStep],
        reference: TaskSpec,
        *,
        needs_yes: bool,
        is_translation: bool = False,
    ) -> TaskSpec:
        """The steps as a task or a question. ``reference`` is the grammar's reading of the text."""
        task, plain = self._typed(steps), sentences(steps)
        if task.forbids != "nothing":
            return task
        if _agrees(task, reference) or _agrees(self._typed(spelt_out(steps)), reference):
            return _proposal(reference, english) if needs_yes else reference
        if is_sure(reference):
            if is_translation:
                return _proposal(reference, english)
            message = (
                f'The language model reads that as "{plain}", and the grammar differs. '
                "Shall I follow the grammar?"
            )
            return TaskSpec(outcome=Outcome.QUESTION, message=message, proposal=reference)
        if task.outcome is Outcome.REFUSED:
            return reference if reference.outcome is Outcome.REFUSED else task
        fit = review(english, steps)
        if fit.fault:
            error = not_understood(f'I read that as "{plain}", but {fit.fault}.')
            return TaskSpec(outcome=Outcome.QUESTION, message=error.message)
        if task.outcome is Outcome.QUESTION:
            named = task_with_free_names(steps, self._grammar)
            return _proposal(named, plain, fit.left_out) if named else task
        is_exact = not (fit.is_reworded or fit.left_out or reference.outcome is Outcome.REFUSED)
        return task if is_exact and not needs_yes else _proposal(task, plain, fit.left_out)

    def _typed(self, steps: Sequence[PlainStep]) -> TaskSpec:
        if any(each.action == NO_ACTION for each in steps):
            message = "That asks for something that I cannot do. Say what to move, and where."
            return TaskSpec(outcome=Outcome.REFUSED, message=message)
        return self._grammar.interpret(sentences(steps))


class FallbackInterpreter(ModelInterpreter):
    """The grammar, with a language model for the words that it cannot read.

    The model's reading is always a proposal, since a small model misreads too many such words.
    """

    def interpret(self, instruction: str) -> TaskSpec:
        reference = self._grammar.interpret(instruction)
        # Without a verb that it knows, the grammar may read another language's words as names.
        is_read = reference.outcome is Outcome.UNDERSTOOD and not has_foreign_order(instruction)
        if is_read or is_sure(reference) or reference.forbids != "nothing":
            return reference
        task = self._read(instruction, reference, needs_yes=True)
        if task.proposal or task.forbids != "nothing":
            return task
        # The grammar's own message says best what is missing.
        return reference if is_english(instruction) else task


def _agrees(task: TaskSpec, reference: TaskSpec, *, translated: bool = False) -> bool:
    return (
        task.outcome is reference.outcome is Outcome.UNDERSTOOD
        and same_actions(task, reference, translated=translated)
        and len(task.prohibitions) <= len(reference.prohibitions)
    )


def _proposal(task: TaskSpec, plain: str, left_out: Sequence[str] = ()) -> TaskSpec:
    omission = f', leaving out "{" ".join(left_out)}"' if left_out else ""
    message = f'I read that as "{plain.rstrip(".")}"{omission}. Shall I?'
    return TaskSpec(outcome=Outcome.QUESTION, message=message, proposal=task)


def _is_whole(translation: str, original: str) -> bool:
    """Whether a translation has the original's numbers, and a length that suits it."""
    numbers = (
        re.findall("[0-9]+", unicodedata.normalize("NFKC", x)) for x in (original, translation)
    )
    given, kept = map(set, numbers)
    least, most = (ratio * _length(original) for ratio in _LENGTH_RATIOS)
    return given <= kept and least <= _length(translation) <= most


def _length(text: str) -> int:
    is_wide = (unicodedata.east_asian_width(each) == "W" for each in text if each.isalnum())
    return sum(_LETTERS_PER_WIDE_CHARACTER if each else 1 for each in is_wide)


def _is_latin(text: str) -> bool:
    return all(unicodedata.name(each, "").startswith("LATIN") for each in text if each.isalpha())
