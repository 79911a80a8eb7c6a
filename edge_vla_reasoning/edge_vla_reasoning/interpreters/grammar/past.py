"""Reads English questions about the past, and orders such as "put it back", for the memory.

A pattern must match the whole sentence.
"""

import re

from edge_vla_common.types.plan import MAX_INSTRUCTION_CHARACTERS
from edge_vla_common.types.request import MemoryQuery, Period, PutBack, Recalls

_PRONOUNS = ("it", "that", "this", "that one", "them", "one", "one of them")
_UNSUCCESSFUL_OUTCOMES = ("failed", "refused", "cancelled")
# Polite or filler words at either end of a sentence. They are removed before matching.
_COURTESY = re.compile(
    r"^(?:(?:please|hey|ok|okay|now|so|and|robot|(?:can|could|would|will) you"
    r"|(?:tell|remind) me|do you (?:know|remember|recall)(?= wh| if| how))[, ]+)+"
    r"|(?:[, ]+(?:please|thanks|thank you|for me))+$",
    re.IGNORECASE,
)
_NUMBER_WORDS = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "ten": 10}
# A time period at the end of a sentence, such as "today" or "in the last two hours".
_PERIOD = re.compile(
    r" (?:(?:earlier )?(?P<day>today|yesterday)|this (?P<part>morning|afternoon|evening|week)"
    r"|(?:in|over|during|within) the (?:last|past) "
    rf"(?:(?P<count>\d{{1,4}}|{'|'.join(_NUMBER_WORDS)}) )?"
    r"(?P<unit>minute|hour|day|week)s?|so far|recently|lately|earlier|yet|at all)$",
    re.IGNORECASE,
)
_HOURS_OF_UNIT = {"minute": 1 / 60, "hour": 1, "day": 24, "week": 168}
_HOURS_OF_DAY = {
    "yesterday": (-24, 0),
    "today": (0, 24),
    "morning": (0, 12),
    "afternoon": (12, 18),
    "evening": (18, 24),
}
# Fragments for the patterns below. The group ``thing`` captures the object's description.
_THING = r"(?P<thing>.+?)"
_YOU = r"(?:(?:did|have) you|you(?: have|'ve)?)"
_DID_YOU_SEE = rf"{_YOU} (?:ever |last |already )*(?:see|seen|saw|spot(?:ted)?)"
_LAST_TIME_SUFFIX = r"(?: (?:last|last time|before|most recently|anywhere))*"
_TASK_NOUN = r"(?:goals?|tasks?|calls?|operations?|instructions?|things?|jobs?|ones?)"
_WHICH = (
    rf"(?:(?:show me |list )?(?:what|which)|how many|(?:did|has|have) any)(?:thing| {_TASK_NOUN})?"
)
_WHICH_WAS = rf"{_WHICH}(?: (?:has|have|was|were|got|did))?(?: been)?"
_FAILED = r"(?:fail(?:ed)?|(?:went|go|gone) wrong|(?:not|didn't) work)"
_LIST_PREFIX = r"(?:(?:show(?: me)?|list|what (?:are|were)|were there) )?(?:(?:the|your|any|all) )*"
# Patterns by (question kind, outcomes asked about). They are tried in order; the first match wins.
_PAST_QUESTIONS: dict[tuple[Recalls, tuple[str, ...]], tuple[str, ...]] = {
    (Recalls.OPERATIONS, _UNSUCCESSFUL_OUTCOMES): (
        rf"{_WHICH_WAS} {_FAILED}",
        rf"{_LIST_PREFIX}(?:failures|errors|failed {_TASK_NOUN})",
    ),
    (Recalls.OPERATIONS, ("refused",)): (rf"{_WHICH_WAS} (?:you )?refused?",),
    (Recalls.OPERATIONS, ("cancelled",)): (rf"{_WHICH_WAS} (?:cancell?ed|stopped)",),
    (Recalls.OPERATIONS, ("done",)): (
        rf"{_WHICH_WAS} (?:succeed(?:ed)?|work(?:ed)?|(?:went|go) well)",
    ),
    (Recalls.LAST_OPERATION, _UNSUCCESSFUL_OUTCOMES): (
        rf"why (?:did|has) (?:it|that|you|the last {_TASK_NOUN}) {_FAILED}",
        r"what was the last (?:failure|error)|what failed last",
    ),
    (Recalls.LAST_OPERATION, ()): (
        r"what did you (?:just do|do last|last do)",
        rf"what was (?:the|your) last {_TASK_NOUN}(?: you did)?",
    ),
    (Recalls.OPERATIONS, ()): (
        rf"{_WHICH} {_YOU} (?:do|did|done|run|been doing)",
        rf"what(?: has)? happened|{_LIST_PREFIX}history",
    ),
    (Recalls.THINGS, ()): (
        r"(?:what|which)(?: things| objects)? (?:did you see|have you (?:ever )?seen)",
        r"what do you remember",
    ),
    (Recalls.STATUS, ()): (
        r"how (?:much do you remember|(?:big|large|full) is your memory)|memory status",
    ),
    (Recalls.EARLIER_PLACE, ()): (
        rf"where was {_THING} (?:before(?: that| you moved it)?|previously)",
        rf"where did {_THING} (?:come from|use to be)",
    ),
    (Recalls.SIGHTING, ()): (
        rf"(?:show me )?(?:(?:where|when|if|and) )*{_DID_YOU_SEE} {_THING}{_LAST_TIME_SUFFIX}",
        rf"(?:where|when) was the last (?:time|place) (?:that )?you saw {_THING}",
        rf"when (?:was|were) {_THING}(?: last)? (?:seen|on the table|here){_LAST_TIME_SUFFIX}",
        rf"where (?:was|were) {_THING}(?: last)?(?: seen)?{_LAST_TIME_SUFFIX}",
        rf"(?:show me )?where {_THING} (?:was|were){_LAST_TIME_SUFFIX}",
        rf"where {_YOU} (?:last )?(?:put|leave|left|placed?) {_THING}{_LAST_TIME_SUFFIX}",
        rf"where did {_THING} (?:go|end up)",
        rf"do you (?:remember|recall)(?: seeing)? {_THING}",
        rf"what did {_THING} look like",
        rf"show(?: it to)? me(?: it| that| (?:a|the) (?:picture|photo|crop)(?: of {_THING})?)?",
    ),
}
# "Where is X" can also ask about the present scene, so it sets ``may_mean_now``.
_WHERE_IS = rf"(?:where(?: is| are|'s)|show me|find) {_THING}"
_EVERYTHING = ("everything", "them", "them all", "it all", "all", "all of them", "all of it")
_WHERE_IT_WAS = (
    r"(?:to )?(?:where (?:it|they|you) (?:was|were|stood|lay|used to be|came from|found (?:it|them)"
    r"|(?:took|got|picked) (?:it|them)(?: up)?(?: from)?)(?: before| originally| earlier)?"
    r"|the way (?:it was|they were)"
    r"|(?:(?:in|into|at) )?(?:its|their) (?:old |original |previous |former )?"
    r"(?:place|spot|position)s?)"
)
_PUT = r"(?:put|move|place|set|bring)"
# Matches "put the cube back", "return the cube to its place" and "put back the cube".
_PUTTING_BACK = (
    rf"{_PUT} {_THING} back(?: {_WHERE_IT_WAS})?(?: again)?",
    rf"(?:{_PUT}|return) (?:back )?{_THING} {_WHERE_IT_WAS}",
    r"put back (?P<thing>[^ ]+(?: [^ ]+){0,3})",
)
_UNDO = (
    r"undo(?: that| it| (?:the|your) last (?:move|goal|task|instruction)| what you(?: just)? did)?"
)
# Rejects a captured object name that holds more than a name: a second command, a negation, a
# condition, a destination or a distance. "Move the cube 5 cm back" is not a put-back request.
_NOT_IN_A_NAME = re.compile(
    r"[,;.]|\b(?:and|then|but|if|unless|not|never|don't|except|after|before|when|back|to|onto|into"
    r"|(?:an)?other|no|none|nothing|neither|nor"
    r"|in|on|at|near|beside|behind|from|by|of (?:it|the)|the$)\b"
    r"|(?:\b(?:further|farther|more|slightly|bit|little|touch|tad|way|inch(?:es)?)"
    r"|(?<![a-z])[cm]m|met[re]+s?)$",
    re.IGNORECASE,
)


def read_memory_query(text: str) -> MemoryQuery | None:
    sentence, period = _normalise(text), None
    if period_match := _PERIOD.search(sentence):
        sentence, period = sentence[: period_match.start()], _period(period_match)
    forms = [*_PAST_QUESTIONS.items(), ((Recalls.SIGHTING, ()), (_WHERE_IS,))]
    for (recalls, outcomes), patterns in forms:
        if (thing := _match_thing(sentence, *patterns)) is not None:
            thing = "" if thing.lower() in _PRONOUNS else thing
            return MemoryQuery(recalls, thing, outcomes, period, _WHERE_IS in patterns)
    return None


def read_put_back(text: str) -> PutBack | None:
    sentence = _normalise(text)
    thing = _match_thing(sentence, *_PUTTING_BACK)
    if _match_thing(sentence, _UNDO) is not None or (thing and thing.lower() in _EVERYTHING):
        return PutBack(everything=True)
    if thing is None or _NOT_IN_A_NAME.search(thing):
        return None
    return PutBack(None if thing.lower() in _PRONOUNS else thing)


def _match_thing(sentence: str, *patterns: str) -> str | None:
    """The first matching pattern's ``thing`` group; "" if it has none; None if nothing matches."""
    for pattern in patterns:
        if match := re.fullmatch(pattern, sentence, re.IGNORECASE):
            return match.groupdict().get("thing") or ""
    return None


def _normalise(text: str) -> str:
    """Strip extra spaces, final punctuation and polite words. Overlong text becomes empty."""
    if len(text) > MAX_INSTRUCTION_CHARACTERS:
        return ""
    sentence = " ".join(text.replace("\u2019", "'").split()).rstrip("?!. ")
    return _COURTESY.sub("", sentence)


def _period(match: re.Match[str]) -> Period | None:
    """The meaning of a match of `_PERIOD`, or None for words such as "so far"."""
    words = match[0].strip().lower()
    day, part, count, unit = ((each or "").lower() for each in match.groups())
    if unit:
        number = int(count) if count.isdigit() else _NUMBER_WORDS.get(count, 1)
        return Period(words, "now", -number * _HOURS_OF_UNIT[unit])
    if part == "week":
        return Period(words, "monday", 0)
    return Period(words, "midnight", *_HOURS_OF_DAY[day or part]) if day or part else None
