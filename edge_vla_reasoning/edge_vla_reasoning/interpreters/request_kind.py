"""Tells what kind of request a user's words are, by the default interpreter or a given one."""

import threading
from dataclasses import dataclass, replace
from functools import cache

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.interpreter import Interpreter, RequestReader
from edge_vla_common.types.plan import MAX_INSTRUCTION_CHARACTERS, Task
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.request import Request
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_reasoning.interpreters.grammar import requests

_default_interpreter = cache(load_interpreter)
_lock = threading.Lock()  # An interpreter serves one thread at a time.


@dataclass(frozen=True)
class RequestKind:
    """What a request asks for."""

    tasks: frozenset[Task] = frozenset()
    is_follow_up: bool = False  # It builds on the last instruction: "another one".
    is_question: bool = False  # It asks for information and for no task.
    prohibition: EdgeVlaError | None = None  # The refusal, if any part of it forbids something.
    only_forbids: bool = False  # The whole request is a prohibition: "don't move the cube".

    @property
    def is_order(self) -> bool:
        return bool(self.tasks) or self.is_follow_up


def read_request(words: str, interpreter: Interpreter | None = None) -> Request:
    if len(words) > MAX_INSTRUCTION_CHARACTERS:
        return Request()
    with _lock:
        interpreter = interpreter or _default_interpreter()
        reader = interpreter if isinstance(interpreter, RequestReader) else requests
        return replace(
            reader.read_request(words),
            agrees=interpreter.read_yes_or_no(words),
            description=interpreter.read_noun_phrase(words),
        )


def classify(words: str) -> RequestKind:
    with _lock:
        task = _default_interpreter().interpret(words)
    asks, has_form = read_request(words).is_question, _has_question_form(words)
    # "What is left of the cube goes in the bin" is an order, though it starts like a question.
    if (task.commands or task.follow_up) and not (asks and has_form and words.endswith("?")):
        return RequestKind(frozenset(each.task for each in task.commands), bool(task.follow_up))
    forbids = task.forbids != "nothing"
    return RequestKind(
        is_question=asks or has_form,
        prohibition=EdgeVlaError(ErrorCode.PROHIBITED, task.refusal) if forbids else None,
        only_forbids=task.forbids == "whole",
    )


def could_answer_which_one(words: str) -> bool:
    """Whether the words can be a reply to "which one?", even with a question mark."""
    return not _has_question_form(words) and bool(read_request(words).description)


def describes_one_object(words: str) -> bool:
    """Whether a noun phrase is singular, as "the cube" is and "the cubes" is not."""
    description = read_request(words).description
    return bool(description and not description.several)


def _has_question_form(words: str) -> bool:
    with _lock:
        query = _default_interpreter().read_query(QueryKind.ANSWER, words, lambda _: False)
    return query.asks is not None
