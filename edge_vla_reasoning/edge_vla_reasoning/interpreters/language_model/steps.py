"""A language model's reading of an instruction, and its conversion to a `TaskSpec`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import dropwhile
from string import ascii_lowercase
from typing import Any

from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Description
from edge_vla_common.types.task import Outcome, TaskSpec
from edge_vla_reasoning.interpreters.language_model.english import (
    LINKING_WORDS,
    PREPOSITION,
    VERBS,
    is_measured,
    tokens_of,
)

NO_ACTION = "other"
PROHIBITIONS = ("do not touch", "do not put")
_ORDERS = (
    *("put", "move", "push", "nudge", "pick up", "point at", "take", "turn"),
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

_LIFTS = ("pick up", "take")
_SECOND_CLAUSE = re.compile(r"(?:(?:and|then) )*(\w+) (?:it|them) (.+)", re.IGNORECASE)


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
    if not any(each.action in ("put", "move") for each in steps):
        steps = [replace(x, action="put") if _is_put_there(x, words) else x for x in steps]
    steps = list(map(_without_second_verb, steps))
    result: list[PlainStep] = []
    for step in sorted(steps, key=lambda each: each.action in PROHIBITIONS):
        last = result[-1] if result else PlainStep("")
        is_same = step.what in ("it", "them") or _is_repeated(last.what, step.what)
        if is_same and last.action in _LIFTS and step.action in ("put", "move"):
            result[-1] = replace(step, what=f"{last.what} {last.where}".strip())
        else:
            result.append(step)
    return result


def _is_put_there(step: PlainStep, words: str) -> bool:
    """Whether a pick's place follows a verb like "put". Small models keep only the first verb."""
    after_verb = dropwhile(lambda each: VERBS.get(each) != "put", tokens_of(words))
    place = set(tokens_of(step.where)) - LINKING_WORDS
    return step.action == "pick up" and bool(place) and place <= set(after_verb)


def _without_second_verb(step: PlainStep) -> PlainStep:
    """Read a pick whose place is "and put it in the bin" as putting the thing in the bin."""
    clause = _SECOND_CLAUSE.fullmatch(step.where)
    if clause and VERBS.get(clause[1].lower()) == "put" and step.action in (*_LIFTS, "put"):
        return PlainStep("put", step.what, clause[2])
    return step


def _is_repeated(phrase: str, shorter: str) -> bool:
    """Whether the second phrase repeats the first, but for one word: "three nuts", "the nuts"."""
    words = tokens_of(phrase)
    return bool(words) and tokens_of(shorter) in (words, words[1:] or words)


def spelt_out(steps: Sequence[PlainStep]) -> list[PlainStep]:
    """The same steps in a second wording, which keeps a thing's place apart from its destination.

    It also has "remove", which is none of `ACTIONS`.
    """

    def reworded(step: PlainStep) -> PlainStep:
        if step.where and step.action in ("put", "move"):
            return PlainStep("pick up", step.what, f"and {step.action} it {step.where}")
        return replace(step, action="remove") if step.action == "take" and step.where else step

    return list(map(reworded, steps))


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
