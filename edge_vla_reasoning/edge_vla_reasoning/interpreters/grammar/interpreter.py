"""The built-in interpreter, registered as ``grammar``."""

from collections.abc import Callable
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.interpreter import WordMeaning
from edge_vla_common.types.description import Description
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.request import Request
from edge_vla_common.types.scene_query import SceneQuery
from edge_vla_common.types.task import Outcome, TaskSpec
from edge_vla_reasoning.interpreters.grammar.lexicon import LANGUAGES, load_lexicon
from edge_vla_reasoning.interpreters.grammar.parser import (
    only_forbids,
    parse_answer,
    parse_instruction,
)
from edge_vla_reasoning.interpreters.grammar.queries import QueryReader
from edge_vla_reasoning.interpreters.grammar.requests import read_request
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.yes_or_no import read_yes_or_no


class GrammarInterpreter:
    """An `Interpreter` for English, Spanish, German and French. Questions must be in English."""

    def __init__(self) -> None:
        parse_instruction("put teh cube on K")  # Loads the lexicons, so that no goal waits for it.

    def interpret(self, instruction: str) -> TaskSpec:
        try:
            return parse_instruction(instruction)
        except EdgeVlaError as error:
            if error.code is ErrorCode.NOT_UNDERSTOOD:
                return TaskSpec(outcome=Outcome.QUESTION, message=error.message)
            refusal = TaskSpec(outcome=Outcome.REFUSED, message=error.message)
            if error.code is ErrorCode.PROHIBITED:
                return replace(refusal, forbids="whole" if only_forbids(instruction) else "part")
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
        tags = {each: load_lexicon(each).tags_of(word) for each in LANGUAGES}
        return WordMeaning(
            colour=tags["en"].get(Tag.COLOUR),
            form=tags["en"].get(Tag.FORM, ""),
            is_generic_noun=any(Tag.CATEGORY in each or Tag.FORM in each for each in tags.values()),
        )
