"""Completes an instruction with the number or the place that the user gives in a reply.

The two texts are joined and read again, so the interpreter and its guard see all the words.
"""

import re
from dataclasses import dataclass

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.task import Outcome, TaskSpec
from edge_vla_reasoning.refusals import not_understood
from edge_vla_reasoning.spelling import fold
from edge_vla_reasoning.wordlists import NUMBER_WORDS, REPLY_PADDING, VAGUE_QUANTITIES

_VAGUE = re.compile(rf"\b(?:{'|'.join(VAGUE_QUANTITIES)})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Incomplete:
    """An instruction that ended in a question or a shortage, before anything moved."""

    words: str
    quantity: tuple[int, int] | None  # The span of the words that a number in a reply replaces.
    is_unread: bool  # The interpreter asked, so the words may lack their end.

    @staticmethod
    def after(words: str, task: TaskSpec | None, error: EdgeVlaError) -> "Incomplete | None":
        """What a reply could complete, after the words led to this error."""
        if task and task.outcome is Outcome.QUESTION:
            spans = [each.span() for each in _VAGUE.finditer(words)]
            return Incomplete(words, spans[0] if len(spans) == 1 else None, is_unread=True)
        things = [e for each in task.commands for e in each.things] if task else []
        if error.code is ErrorCode.NOT_FOUND and len(things) == 1 and things[0].count:
            number, *_ = things[0].text.split() or [""]
            if _is_number(number) and (start := words.find(things[0].text)) >= 0:
                return Incomplete(words, (start, start + len(number)), is_unread=False)
        return None

    def read_with(self, reply: str, interpreter: Interpreter) -> tuple[str, TaskSpec]:
        """The completed words and their task, or else the reply and its own task."""
        said = [each for each in re.findall(r"[^\s,.!]+", reply) if fold(each) not in REPLY_PADDING]
        if self.quantity and len(said) == 1 and (_is_number(said[0]) or fold(said[0]) == "all"):
            start, end = self.quantity
            words = self.words[:start] + said[0] + self.words[end:]
            return words, interpreter.interpret(words)
        alone = interpreter.interpret(reply)
        if not self.is_unread or alone.commands or alone.proposal or alone.forbids != "nothing":
            return reply, alone
        phrase = interpreter.read_noun_phrase(reply)
        is_place = phrase and not (alone.follow_up or phrase.number is not None)
        for link in ("", "to ") if is_place else ("",):
            words = f"{self.words.rstrip(' .!?')} {link}{reply}"
            task = interpreter.interpret(words)
            # A remark could be the very words that were not understood.
            if task.commands and not (task.remarks or any(e.is_terse for e in task.commands)):
                return words, task
        if phrase and not alone.follow_up:
            raise not_understood(
                f'I cannot fit "{reply:.80}" into your last words. Say the whole instruction again.'
            )
        return reply, alone


def _is_number(word: str) -> bool:
    return word.isdecimal() or fold(word) in NUMBER_WORDS
