"""Compares the JSON of ``edge-vla parse`` with an instruction's labels.

Only the last step's head nouns and relation are compared. A reading that loses a colour or a
landmark can therefore count as right.
"""

import re
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel

from edge_vla_tools.cli.readings.as_json import Json

Verdict: TypeAlias = Literal["right", "declined", "misread"]

_QUANTITY = re.compile(
    r"^(all but \w+|all|both|each|any|some|half|one|two|three|four|five|\d+|(the )?rest) of "
)
# Words that only locate a thing, such as "near the cup", do not belong in ``words`` at all.
_AFTER_HEAD = re.compile(
    r" (of|with|without|that|which|in|labell?ed|marked|numbered|containing|holding) .*"
)


class Case(BaseModel):
    """An instruction, with the head nouns and the relation of its last move."""

    source: str
    instruction: str
    object: str
    target: str | None
    relation: str


def verdict(case: Case, parsed: Json) -> Verdict:
    if parsed["outcome"] != "understood":
        return "declined"
    return "right" if parsed["steps"] and _agrees(case, parsed["steps"][-1]) else "misread"


def proposal_verdict(case: Case, parsed: Json) -> Verdict:
    """The verdict on the reading that a question proposes, or "declined" if there is none."""
    if "proposal" not in parsed:
        return "declined"
    return verdict(case, parsed["proposal"] | {"outcome": "understood"})


def has_unchecked(value: Any) -> bool:
    """Whether any part of a reading holds words that will make the robot ask."""
    if isinstance(value, dict):
        return "unchecked" in value or any(map(has_unchecked, value.values()))
    return isinstance(value, list) and any(map(has_unchecked, value))


def _agrees(case: Case, step: Json) -> bool:
    relation = "pick" if step["task"] == "PICK" else step["relation"]
    if relation != case.relation or not _has_head(step["object"]["words"], case.object):
        return False
    if case.target is None or step["target"] is None:
        return case.target is None and step["target"] is None
    words = step["target"]["words"]
    if relation in ("region", "direction", "between"):
        return all(noun in _split(words) for noun in _split(case.target))
    return _has_head(words, case.target)


def _has_head(words: str, noun: str) -> bool:
    """Whether the noun ends the phrase, before any modifier and any code, as in "bin A"."""
    phrase = _split(_AFTER_HEAD.sub("", _QUANTITY.sub("", words.lower())))
    ends_in_code = bool(phrase) and re.fullmatch(r"[a-z]|.*\d.*", phrase[-1])
    return noun.lower() in phrase[-2 if ends_in_code else -1 :]


def _split(words: str) -> list[str]:
    return re.findall(r"\w+", words.lower())
