"""Reads questions about the past, and orders to put things back, from plain English.

A sentence that does not fit one of these forms as a whole is not read at all.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from enum import Enum
from math import inf
from typing import Any, TypeAlias

from edge_vla_common.types.plan import MAX_INSTRUCTION_CHARACTERS


class Asks(Enum):
    """What a question wants to be told."""

    SIGHTING = "sighting"
    EARLIER_PLACE = "earlier place"
    THINGS = "things"
    OPERATIONS = "operations"
    LAST_OPERATION = "last operation"
    STATUS = "status"


@dataclass(frozen=True)
class Question:
    """An empty ``thing`` is the one last spoken of. Times are seconds since the Unix epoch."""

    asks: Asks
    thing: str = ""
    outcomes: tuple[str, ...] = ()
    since_s: float = 0.0
    until_s: float = inf
    period: str = ""


NOT_DONE = ("failed", "refused", "cancelled")

_COURTESY = re.compile(
    r"^(?:(?:please|hey|ok|okay|now|so|and|robot|(?:can|could|would|will) you"
    r"|(?:tell|remind) me|do you (?:know|remember|recall)(?= wh| if| how))[, ]+)+"
    r"|(?:[, ]+(?:please|thanks|thank you|for me))+$",
    re.IGNORECASE,
)
_COUNTS = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "ten": 10}
_PERIOD = re.compile(
    r" (?:(?:earlier )?(?P<day>today|yesterday)|this (?P<part>morning|afternoon|evening|week)"
    rf"|(?:in|over|during|within) the (?:last|past) (?:(?P<count>\d{{1,4}}|{'|'.join(_COUNTS)}) )?"
    r"(?P<unit>minute|hour|day|week)s?|so far|recently|lately|earlier|yet|at all)$",
    re.IGNORECASE,
)
_HOURS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (18, 24)}
_THING = r"(?P<thing>.+?)"
_YOU = r"(?:(?:did|have) you|you(?: have|'ve)?)"
_YOU_SAW = rf"{_YOU} (?:ever |last |already )*(?:see|seen|saw|spot(?:ted)?)"
_LAST = r"(?: (?:last|last time|before|most recently|anywhere))*"
_WORK = r"(?:goals?|tasks?|calls?|operations?|instructions?|things?|jobs?|ones?)"
_WHICH = rf"(?:(?:show me |list )?(?:what|which)|how many|(?:did|has|have) any)(?:thing| {_WORK})?"
_WHICH_WAS = rf"{_WHICH}(?: (?:has|have|was|were|got|did))?(?: been)?"
_FAILED = r"(?:fail(?:ed)?|(?:went|go|gone) wrong|(?:not|didn't) work)"
_LIST = r"(?:(?:show(?: me)?|list|what (?:are|were)|were there) )?(?:(?:the|your|any|all) )*"
_Meaning: TypeAlias = tuple[Asks, tuple[str, ...]]  # With the outcomes that are asked for.
_FORMS: dict[_Meaning, tuple[str, ...]] = {
    (Asks.OPERATIONS, NOT_DONE): (
        rf"{_WHICH_WAS} {_FAILED}",
        rf"{_LIST}(?:failures|errors|failed {_WORK})",
    ),
    (Asks.OPERATIONS, ("refused",)): (rf"{_WHICH_WAS} (?:you )?refused?",),
    (Asks.OPERATIONS, ("cancelled",)): (rf"{_WHICH_WAS} (?:cancell?ed|stopped)",),
    (Asks.OPERATIONS, ("done",)): (
        rf"{_WHICH_WAS} (?:succeed(?:ed)?|work(?:ed)?|(?:went|go) well)",
    ),
    (Asks.LAST_OPERATION, NOT_DONE): (
        rf"why (?:did|has) (?:it|that|you|the last {_WORK}) {_FAILED}",
        r"what was the last (?:failure|error)|what failed last",
    ),
    (Asks.LAST_OPERATION, ()): (
        r"what did you (?:just do|do last|last do)",
        rf"what was (?:the|your) last {_WORK}(?: you did)?",
    ),
    (Asks.OPERATIONS, ()): (
        rf"{_WHICH} {_YOU} (?:do|did|done|run|been doing)",
        rf"what(?: has)? happened|{_LIST}history",
    ),
    (Asks.THINGS, ()): (
        r"(?:what|which)(?: things| objects)? (?:did you see|have you (?:ever )?seen)",
        r"what do you remember",
    ),
    (Asks.STATUS, ()): (
        r"how (?:much do you remember|(?:big|large|full) is your memory)|memory status",
    ),
    (Asks.EARLIER_PLACE, ()): (
        rf"where was {_THING} (?:before(?: that| you moved it)?|previously)",
        rf"where did {_THING} (?:come from|use to be)",
    ),
    (Asks.SIGHTING, ()): (
        rf"(?:show me )?(?:(?:where|when|if|and) )*{_YOU_SAW} {_THING}{_LAST}",
        rf"(?:where|when) was the last (?:time|place) (?:that )?you saw {_THING}",
        rf"when (?:was|were) {_THING}(?: last)? (?:seen|on the table|here){_LAST}",
        rf"where (?:was|were) {_THING}(?: last)?(?: seen)?{_LAST}",
        rf"(?:show me )?where {_THING} (?:was|were){_LAST}",
        rf"where {_YOU} (?:last )?(?:put|leave|left|placed?) {_THING}{_LAST}",
        rf"where did {_THING} (?:go|end up)",
        rf"do you (?:remember|recall)(?: seeing)? {_THING}",
        rf"what did {_THING} look like",
        rf"show(?: it to)? me(?: it| that| (?:a|the) (?:picture|photo|crop)(?: of {_THING})?)?",
    ),
}
# This may as well be about the table as it is now, so only a caller who asks the memory gets it.
_IF_ASKED = rf"(?:where(?: is| are|'s)|show me|find) {_THING}"
PRONOUNS = ("it", "that", "this", "that one", "them", "one")
_EVERYTHING = ("everything", "them", "them all", "it all", "all", "all of them", "all of it")
_WHERE_IT_WAS = (
    r"(?:to )?(?:where (?:it|they|you) (?:was|were|stood|lay|used to be|came from|found (?:it|them)"
    r"|(?:took|got|picked) (?:it|them)(?: up)?(?: from)?)(?: before| originally| earlier)?"
    r"|the way (?:it was|they were)"
    r"|(?:(?:in|into|at) )?(?:its|their) (?:old |original |previous |former )?"
    r"(?:place|spot|position)s?)"
)
_PUT = r"(?:put|move|place|set|bring)"
_PUTTING_BACK = (
    rf"{_PUT} {_THING} back(?: {_WHERE_IT_WAS})?(?: again)?",
    rf"(?:{_PUT}|return) (?:back )?{_THING} {_WHERE_IT_WAS}",
    r"put back (?P<thing>[^ ]+(?: [^ ]+){0,3})",
)
_UNDO = (
    r"undo(?: that| it| (?:the|your) last (?:move|goal|task|instruction)| what you(?: just)? did)?"
)
# The thing's name cannot hold a second order, a negation, a condition or a destination.
_NO_NAME = re.compile(
    r"[,;.]|\b(?:and|then|but|if|unless|not|never|don't|except|after|before|when|back|to|onto|into"
    r"|no|none|nothing|neither|nor|in|on|at|near|beside|behind|from|by|of (?:it|the)|the$)\b"
    r"|(?:\b(?:further|farther|more|slightly|bit|little|way|inch(?:es)?)"
    r"|(?<![a-z])[cm]m|met[re]+s?)$",
    re.IGNORECASE,
)


def read_question(text: str, now: datetime | None = None) -> Question | None:
    """What someone who is asking the memory wants. ``now`` is local time."""
    return _read(text, now, [*_FORMS.items(), ((Asks.SIGHTING, ()), (_IF_ASKED,))])


def is_memory_question(text: str) -> bool:
    """Whether it is about the past, and not about the table as it is."""
    return _read(text, None, _FORMS.items()) is not None


def put_back_arguments(text: str) -> dict[str, Any] | None:
    """Those of the skill ``put_back``, if that is all that the text asks for."""
    words = _plain(text)
    if re.fullmatch(_UNDO, words, re.IGNORECASE):
        return {"everything": True}
    for form in _PUTTING_BACK:
        if match := re.fullmatch(form, words, re.IGNORECASE):
            thing = match["thing"]
            if thing.lower() in _EVERYTHING:
                return {"everything": True}
            if _NO_NAME.search(thing):
                return None
            return {} if thing.lower() in PRONOUNS else {"thing": thing}
    return None


def _read(
    text: str, now: datetime | None, forms: Iterable[tuple[_Meaning, tuple[str, ...]]]
) -> Question | None:
    words, span = _plain(text), (0.0, inf)
    period = ""
    if found := _PERIOD.search(words):
        words, span = words[: found.start()], _span(found, now or datetime.now())
        period = found[0].strip().lower() if span[0] else ""
    for (asks, outcomes), wordings in forms:
        matches = (re.fullmatch(each, words, re.IGNORECASE) for each in wordings)
        if match := next(filter(None, matches), None):
            thing = match.groupdict().get("thing") or ""
            thing = "" if thing.lower() in PRONOUNS else thing
            return Question(asks, thing, outcomes, *span, period)
    return None


def _plain(text: str) -> str:
    if len(text) > MAX_INSTRUCTION_CHARACTERS:
        return ""
    words = " ".join(text.replace("\u2019", "'").split()).rstrip("?!. ")
    return _COURTESY.sub("", words)


def _span(period: re.Match[str], now: datetime) -> tuple[float, float]:
    midnight = datetime.combine(now.date(), time(), now.tzinfo)
    day, part, count, unit = ((each or "").lower() for each in period.groups())
    if unit:
        number = int(count) if count.isdigit() else _COUNTS.get(count, 1)
        return (now - timedelta(**{f"{unit}s": number})).timestamp(), inf
    if part == "week":
        return (midnight - timedelta(days=now.weekday())).timestamp(), inf
    if not (day or part):
        return 0.0, inf
    start, end = _HOURS.get(part, (-24, 0) if day == "yesterday" else (0, 24))
    since, until = (midnight + timedelta(hours=each) for each in (start, end))
    return since.timestamp(), until.timestamp()
