"""Classifies a chat request as a task, a question or a prohibition, by the default interpreter."""

import re
from dataclasses import dataclass
from functools import cache

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Task
from edge_vla_common.types.queries import QueryKind
from edge_vla_reasoning.interpreters import load_interpreter

_interpreter = cache(load_interpreter)
# A question word or a question mark, but not a polite instruction such as "could you tidy up?".
_QUESTION = re.compile(
    r"(?!(please,? )?(can|could|would|will) you\b)((what|where|which|who|why|when|how)\b|.*\?$)"
)


@dataclass(frozen=True)
class RequestKind:
    """What a request asks for."""

    tasks: frozenset[Task] = frozenset()
    is_question: bool = False  # It asks for information and for no task.
    prohibition: EdgeVlaError | None = None  # The refusal, if any part of it forbids something.
    only_forbids: bool = False  # The whole request is a prohibition: "don't move the cube".


def classify(request: str) -> RequestKind:
    task = _interpreter().interpret(request)
    if task.commands:
        return RequestKind(frozenset(command.task for command in task.commands))
    forbids = task.forbids != "nothing"
    return RequestKind(
        is_question=_has_question_form(request) or bool(_QUESTION.match(request.lower())),
        prohibition=EdgeVlaError(ErrorCode.PROHIBITED, task.message) if forbids else None,
        only_forbids=task.forbids == "whole",
    )


def could_answer_which_one(request: str) -> bool:
    """Whether the request can be a reply to "which one?", even with a question mark."""
    return not _has_question_form(request) and bool(_interpreter().read_noun_phrase(request))


def describes_one_object(description: str) -> bool:
    """Whether a noun phrase is singular, as "the cube" is and "the cubes" is not."""
    parsed = _interpreter().read_noun_phrase(description)
    return bool(parsed and not parsed.several)


def _has_question_form(request: str) -> bool:
    return _interpreter().read_query(QueryKind.ANSWER, request, lambda _: False).asks is not None
