"""Splits an English question about the scene into its parts, with regular expressions."""

import re
from dataclasses import dataclass

from edge_vla_common.types.scene_query import Asks


@dataclass(frozen=True)
class QuestionParts:
    """The parts of a question, as typed.

    Attributes:
        asks: The kind of question.
        subject: A noun phrase, or "" for anything. For ``TRUTH``, it includes the predicate.
        predicate: What is said of the subject, such as "red", "in the bin" or "the largest".
        other: The second noun phrase of a ``DISTANCE`` or a ``CHOICE``.
    """

    asks: Asks
    subject: str = ""
    predicate: str = ""
    other: str = ""


_CONTRACTION = re.compile(r"\b(what|where|which|there|who)(?:['\u2019]s|s)\b", re.IGNORECASE)
_LEAD = re.compile(
    r"(?:(?:hey|hi|hello|ok|okay|so|and|now|robot|please|(?:can|could|would) you(?= (?:please|"
    r"tell|say|list|describe|count|read|check))|tell me|say|do you know|check|i wonder|"
    r"i(?: would|'d)? (?:like|want) to know)\b[ ,:]*)*",
    re.IGNORECASE,
)
_TABLE = r"(?:on|in) (?:the|this|your) (?:table|desk|scene|image|view|workspace)|in front of you"
_TAIL = re.compile(
    rf"(?:[ ,]+(?:please|(?:right )?now|at the moment|currently|in total|altogether|in all|"
    rf"anywhere|here|{_TABLE}))+$",
    re.IGNORECASE,
)
_BE = r"(?:is|are)(?: there)?(?: (?:currently|still|now))?"
_RESTS = r"(?: (?:lying|sitting|standing|resting|placed|located|stacked))?"
_SEEN = r"(?:(?:is|are) there|there (?:is|are)|(?:(?:do|can) )?(?:you|we) (?:can )?(?:see|have))"
_S, _P, _O = r"(?P<subject>.+?)", r"(?P<predicate>.+)", r"(?P<other>.+)"
_SHOWS = r"(?P<predicate>(?:shows?|says?|reads?|has|have) .+)"
# A question like "are there no cubes?" gets a count, since "yes" and "no" would both mislead.
_QUANTITY = r"(?:no|(?:only|exactly|at least|at most|(?:more|fewer|less) than) \w+)"
_COLOURS = r"(?:different )?colou?rs"
# Other questions that count colours or kinds are declined. A search would wrongly find "none".
_CLASSES = re.compile(
    rf"how many (?:{_COLOURS}|(?:different )?(?:kinds|types|sorts))\b", re.IGNORECASE
)
_FORMS = (
    (Asks.INVENTORY, rf"what(?: all| else)? (?:{_SEEN}|is|is visible|lies)"),
    (Asks.INVENTORY, r"(?:describe|list)(?: the (?:table|scene)| everything| what you see)?"),
    (Asks.INVENTORY, r"what does the (?:table|scene) look like"),
    (Asks.EMPTINESS, r"is the table (?:empty|clear)"),
    (Asks.PALETTE, rf"(?:how many|what|which) {_COLOURS}(?: {_SEEN}| are)?"),
    (Asks.PALETTE, rf"how many {_COLOURS} (?:do|does) {_S} have"),
    (Asks.COUNT, rf"how many (?:of the )?{_S} {_SEEN}(?: {_P})?"),
    (Asks.COUNT, rf"how many (?:of the )?{_S} (?:{_BE}{_RESTS}|lie|sit)(?: left| {_P})?"),
    (Asks.COUNT, rf"how many (?:of the )?{_S} {_SHOWS}"),
    (Asks.COUNT, rf"(?:how many|count|what is the number of) {_S}"),
    (Asks.COUNT, rf"(?:(?:if|whether) )?{_SEEN} {_QUANTITY} {_S}(?: left)?"),
    (Asks.EXISTENCE, rf"(?:(?:if|whether) )?{_SEEN} {_S}(?: left)?"),
    (Asks.EXISTENCE, r"(?:is|are) (?P<subject>(?:anything|something|any) .+)"),
    (Asks.PLACE, rf"where (?:is|are|can i find|do you see) {_S}{_RESTS}"),
    (Asks.PLACE, rf"where {_S} (?:is|are)"),
    (Asks.PLACE, rf"what is the (?:position|location) of {_S}"),
    (Asks.COLOUR, rf"(?:what|which) colou?rs? (?:is|are|has|have) {_S}"),
    (Asks.COLOUR, rf"(?:what|which) colou?rs? (?:does |do )?{_S} (?:is|are|have|has)"),
    (Asks.COLOUR, rf"what (?:is|are) the colou?rs? of {_S}"),
    (Asks.SIZE, rf"(?:how (?:big|large|tall|high|wide|long)|what size) (?:is|are) {_S}"),
    (Asks.SIZE, rf"what (?:is|are) the (?:sizes?|height|width|length|dimensions) of {_S}"),
    (Asks.DISTANCE, rf"how (?:far|far away|close) is {_S} (?:away )?(?:from|to) {_O}"),
    (Asks.DISTANCE, rf"(?:what is the distance between|how far apart are) {_S} and {_O}"),
    (Asks.PRINT, rf"what (?:does|do) {_S} (?:say|read|spell|show)"),
    (Asks.PRINT, rf"what {_S} (?:says|reads|shows)"),
    (Asks.PRINT, rf"(?:what is (?:written|printed|shown|pictured)|what does it say) on {_S}"),
    (Asks.PRINT, rf"(?:what|which) (?:number|letter|word|text|name) is (?:\w+ )?on (?=the )"
                 rf"(?!the (?:left|right)(?: side)?$){_S}"),
    (Asks.PRINT, rf"read(?: out| me)? {_S}"),
    (Asks.SUPPORT, rf"what (?:is|are) (?=the ){_S}{_RESTS} (?:on|in|on top of|inside)"),
    (Asks.CHOICE, rf"(?:which|what)(?: one)? is (?P<predicate>[^,:]+)[,:] {_S},? or {_O}"),
    (Asks.CHOICE, rf"which(?: one)? is (?P<predicate>\w+) {_S} or {_O}"),
    (Asks.IDENTITY, rf"(?:what|which)(?: one)? {_BE}{_RESTS} {_P}"),
    (Asks.IDENTITY, rf"(?:what|which) (?:kinds? of |of the )?{_S} {_SEEN}(?: {_P})?"),
    (Asks.IDENTITY, rf"(?:what|which) (?:of the )?{_S} {_BE}{_RESTS}(?: {_P})?"),
    (Asks.IDENTITY, rf"(?:what|which) (?:of the )?{_S} {_SHOWS}"),
    (Asks.IDENTITY, rf"(?:list|describe) {_S}"),
    (Asks.TRUTH, rf"(?:is|are) {_S}"),
)  # fmt: skip
_PATTERNS = [(asks, re.compile(form, re.IGNORECASE)) for asks, form in _FORMS]
_ANYTHING = re.compile(r"^(?:anything|something)(?: else)?\b", re.IGNORECASE)


def split_question(words: str) -> QuestionParts | None:
    """The parts by the first pattern that fits, or None. They are not parsed yet."""
    plain = _CONTRACTION.sub(r"\1 is", " ".join(words.split())).rstrip("?!. ")
    plain = _LEAD.sub("", plain, count=1)
    short = _TAIL.sub("", plain)
    for asks, pattern in _PATTERNS:
        if match := pattern.fullmatch(short):
            if asks is Asks.COUNT and _CLASSES.match(short):
                return None
            parts = {name: part for name, part in match.groupdict().items() if part}
            if "subject" in parts:
                parts["subject"] = _ANYTHING.sub("things", parts["subject"])
            if asks is Asks.COUNT and re.match(r"(?i)how many \d", short):
                # After "how many", "4 cards" and "4s" are the cards that show a 4.
                parts["subject"] = re.sub(r"^(\d+)(?:'?s\b)?", r"number \1", parts["subject"])
            if asks is Asks.TRUTH and re.search(_TABLE, plain[len(short) :], re.IGNORECASE):
                parts["subject"] += " on the table"
            return QuestionParts(asks, **parts)
    return None
