"""A language model's reading of an instruction, and its conversion to a `TaskSpec`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from string import ascii_lowercase
from typing import Any

from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Description
from edge_vla_common.types.task import Outcome, TaskSpec
from edge_vla_reasoning.interpreters.language_model.english import (
    PREPOSITION,
    VERBS,
    is_measured,
    tokens_of,
)

NO_ACTION = "other"
PROHIBITIONS = ("do not touch", "do not put")
_ORDERS = (
    *("put", "move", "pick up", "point at", "take", "turn"),
    *("stack", "unstack", "sort", "swap", "line up", "clear", "empty"),
)
_FOLLOW_UPS = {
    "again": "{}",
    "also": "and {} too",
    "same": "do the same for {}",
    "instead": "no, {}",
}
ACTIONS = (*_ORDERS, *PROHIBITIONS, *_FOLLOW_UPS, NO_ACTION)
MAX_STEPS = 20


@dataclass(frozen=True)
class PlainStep:
    """One of `ACTIONS`, with English phrases for its object and for where or how."""

    action: str
    what: str = ""
    where: str = ""

    def __str__(self) -> str:
        phrases = f"{self.what} {self.where}".strip()
        return _FOLLOW_UPS.get(self.action, self.action + " {}").format(phrases).strip()


def merged(steps: Sequence[PlainStep], words: str) -> list[PlainStep]:
    """The steps with "pick it up, and put it there" as one, and with the prohibitions last."""
    asks_to_put = any(VERBS.get(each) == "put" for each in tokens_of(words))
    if asks_to_put and not any(each.action in ("put", "move") for each in steps):
        # Small models name that one step after its first verb.
        steps = [
            replace(x, action="put") if x.action == "pick up" and x.where else x for x in steps
        ]
    result: list[PlainStep] = []
    for step in sorted(steps, key=lambda each: each.action in PROHIBITIONS):
        last = result[-1] if result else PlainStep("")
        is_held = last.action in ("pick up", "take") and step.what in ("it", "them", last.what)
        if is_held and step.action in ("put", "move"):
            result[-1] = replace(step, what=f"{last.what} {last.where}".strip())
        else:
            result.append(step)
    return result


def sentences(steps: Sequence[PlainStep]) -> str:
    """The steps as a plain English instruction."""
    orders = ", then ".join(str(each) for each in steps if each.action not in PROHIBITIONS)
    prohibitions = (str(each) for each in steps if each.action in PROHIBITIONS)
    return ". ".join(filter(None, (orders, *prohibitions)))


def task_with_free_names(steps: Sequence[PlainStep], grammar: Interpreter) -> TaskSpec | None:
    """Type the steps, leaving each noun phrase that the grammar cannot read to the recogniser.

    Returns None if that is not enough. A recogniser judges only appearance, so it is never given
    a phrase with a number, a position or a negation.
    """
    phrases: dict[str, str] = {}

    def stand_in(phrase: str) -> str:
        if not phrase or any(map(is_measured, tokens_of(phrase))):
            return phrase
        if grammar.read_noun_phrase(phrase):
            return phrase
        name = "qzx" + "".join(ascii_lowercase[int(digit)] for digit in str(len(phrases)))
        phrases[name] = phrase
        return f"the {name}"

    def with_stand_ins(step: PlainStep) -> PlainStep:
        link = PREPOSITION.match(step.where)
        where = link[0] + stand_in(step.where[link.end() :]) if link else step.where
        return PlainStep(step.action, stand_in(step.what), where)

    task = grammar.interpret(sentences(list(map(with_stand_ins, steps))))
    named: TaskSpec = _with_phrases(task, phrases)
    is_typed = task.outcome is Outcome.UNDERSTOOD and "qzx" not in named.to_json()
    return named if is_typed else None


def _with_phrases(value: Any, phrases: dict[str, str]) -> Any:
    if isinstance(value, Description) and value.name in phrases:
        text = re.sub(r"^(the|an?) ", "", phrases[value.name], flags=re.IGNORECASE)
        article = phrases[value.name].removesuffix(text).strip()
        value = replace(value, text=text, article=article, name=text.lower(), has_clause=True)
    if is_dataclass(value) and not isinstance(value, type):
        parts = {f.name: _with_phrases(getattr(value, f.name), phrases) for f in fields(value)}
        return replace(value, **parts)
    return tuple(_with_phrases(x, phrases) for x in value) if isinstance(value, tuple) else value
