"""Classifies a chat request with the built-in grammar: a task, a question or a prohibition."""

import re
from dataclasses import dataclass

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Task
from edge_vla_reasoning.grounding.queries.noun_phrases import tokens_of
from edge_vla_reasoning.grounding.queries.questions import read_question
from edge_vla_reasoning.interpreters.grammar.parser import parse_answer, parse_instruction
from edge_vla_reasoning.interpreters.grammar.tokens import Tag

# A question word or a question mark, but not a polite instruction such as "could you tidy up?".
_QUESTION = re.compile(
    r"(?!(please,? )?(can|could|would|will) you\b)((what|where|which|who|why|when|how)\b|.*\?$)"
)


@dataclass(frozen=True)
class RequestKind:
    """What a request asks for.

    Attributes:
        tasks: The tasks that the grammar finds in it.
        is_question: Whether it asks for information and for no task.
        prohibition: The grammar's refusal, if any part of the request forbids something.
        only_forbids: Whether the prohibition is the whole request, as in "don't move the cube".
    """

    tasks: frozenset[Task] = frozenset()
    is_question: bool = False
    prohibition: EdgeVlaError | None = None
    only_forbids: bool = False


def classify(request: str) -> RequestKind:
    try:
        if tasks := frozenset(command.task for command in parse_instruction(request)):
            return RequestKind(tasks)
        prohibition = None
    except EdgeVlaError as error:
        prohibition = error if error.code is ErrorCode.PROHIBITED else None
    return RequestKind(
        is_question=bool(read_question(request) or _QUESTION.match(request.lower())),
        prohibition=prohibition,
        only_forbids=prohibition is not None and _is_one_negated_clause(request),
    )


def can_answer_which(request: str) -> bool:
    """Whether the request can answer "Which one?", as "the left one?" does despite its mark."""
    return not read_question(request) and bool(parse_answer(request))


def describes_one_object(description: str) -> bool:
    """Whether a noun phrase is singular, as "the cube" is and "the cubes" is not."""
    parsed = parse_answer(description)
    return bool(parsed and not parsed.several)


def _is_one_negated_clause(request: str) -> bool:
    tokens = tokens_of(request)
    while tokens and tokens[0].has(Tag.COURTESY, Tag.OPENER, Tag.COMMA):
        tokens.pop(0)
    joins = (Tag.COMMA, Tag.FULL_STOP, Tag.AND, Tag.THEN)
    continues = any(each.has(*joins) or each.text.lower() == "but" for each in tokens[:-1])
    return bool(tokens) and tokens[0].has(Tag.NEVER) and not continues
