"""Splits an English question about the scene into its parts, by its sentence pattern."""

import re
from dataclasses import dataclass
from functools import cache

from edge_vla_common.types.scene_query import Asks
from edge_vla_reasoning.interpreters.grammar.lexicon import load_lexicon
from edge_vla_reasoning.interpreters.grammar.requests import is_polite_order
from edge_vla_reasoning.interpreters.grammar.tags import Tag

NUMBERS = {
    word: number
    for number, words in enumerate(
        ("one a an", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 1
    )
    for word in words.split()
}
NUMBER = rf"(?:\d{{1,4}}|{'|'.join(NUMBERS)})"


@dataclass(frozen=True)
class QuestionParts:
    """The parts of a question, as typed."""

    asks: Asks
    subject: str = ""  # A noun phrase, or "" for anything. For TRUTH, it includes the predicate.
    predicate: str = ""  # What is said of the subject, such as "red" or "in the bin".
    other: str = ""  # The second noun phrase of a DISTANCE or a CHOICE.
    purpose: str = ""  # What there must be enough for: "two in each bin".
    on_table: bool = False  # The question says "on the table".
    remaining: bool = False  # It says "left" or "remaining".


_CONTRACTION = re.compile(r"\b(what|where|which|there|who)(?:['\u2019]s|s)\b", re.IGNORECASE)
_NEGATED_VERB = re.compile(r"(?<= )(is|are)n['\u2019]?t\b", re.IGNORECASE)
_LEADING_FILLER = re.compile(
    r"(?:(?:hey|hi|hello|ok|okay|so|and|now|robot|please|(?:can|could|would) you(?= (?:please|"
    r"tell|say|list|describe|count|read|check))|tell me|say|do you know|check|i wonder|"
    r"i(?: would|'d)? (?:like|want) to know)\b[ ,:]*)*",
    re.IGNORECASE,
)
_TABLE = r"(?:on|in) (?:the|this|your) (?:table|scene|image|view)|in front of you"
_TRAILING_FILLER = re.compile(
    rf"(?:[ ,]+(?:please|(?:right )?now|at the moment|currently|in total|altogether|in all|"
    rf"anywhere|here|{_TABLE}))+$",
    re.IGNORECASE,
)
# "Left" as in "still there", which is not the side in "on the left" or "left of".
_REMAINING = re.compile(
    r"\b(?!(?:the|your|my|our|its|to|far|f[au]rthe(?:r|st)|most|more|very|top|bottom|front|back)\b)"
    r"(?P<before>[\w']+) (?:left(?: over)?|remaining)(?=$| (?:in|on|inside|for|to (?!the))\b)"
    r"|\bremaining (?=\w)",
    re.IGNORECASE,
)
_BE = r"(?:is|are)(?: there)?(?: (?:currently|still|now))?"
_RESTS = r"(?: (?:lying|sitting|standing|resting|placed|located|stacked))?"
_SEEN = (
    r"(?:(?:is|are) there(?: still)?|there (?:is|are)"
    r"|(?:(?:do|can) )?(?:you|we|i) (?:can |still )?(?:see|have)|have (?:we|you) got)"
)
# Capture groups for the subject, the predicate and the other noun phrase of `QuestionParts`.
_S, _P, _O = r"(?P<subject>.+?)", r"(?P<predicate>.+)", r"(?P<other>.+)"
_SHOWS = r"(?P<predicate>(?:shows?|says?|reads?|has|have) .+)"
# Answer "are there no cubes?" with a count, since "yes" and "no" would both be ambiguous.
_QUANTITY = r"(?:no|(?:only|exactly|at least|at most|(?:more|fewer|less) than) \w+)"
_COLOURS = r"(?:different )?colou?rs"
# Decline other questions that count colours or kinds: a search would wrongly answer "none".
_COUNTS_CLASSES = re.compile(
    rf"how many (?:{_COLOURS}|(?:different )?(?:kinds|types|sorts))\b", re.IGNORECASE
)
# What holds things. "Has" means holding only for a container: a card "has" a picture.
_HOLDER = r"(?P<holder>.+?)"
BIN = r"(?:bin|kit|tray|tote|container|bowl|basket|crate|cup|box)"
_HOLDS = (
    rf"(?=.*\b(?:contain|hold|{BIN}(?:e?s)?\b.* have)\b){_HOLDER} "
    r"(?:still |already )?(?:contain|hold|have)"
)
_IN_IT = r"(?: (?:in it|in them|inside))?"
_STATE = r"(?P<predicate>(?:not )?(?:empty|free|occupied|in use))"
_ENOUGH = rf"{_SEEN} enough"
_FORMS = (
    (Asks.SUFFICIENCY, rf"{_ENOUGH}(?: (?:of the )?{_S})?? (?:for|to \w+(?: up)?) (?P<purpose>.+)"),
    (Asks.SUFFICIENCY, rf"{_ENOUGH}(?: (?:of the )?{_S})?"),
    (Asks.SUFFICIENCY, rf"{_SEEN} (?P<purpose>{NUMBER} "
                       rf"(?!.*\bbetween\b)[\w -]+(?:,|,? and) {NUMBER} .+)"),
    (Asks.IDENTITY, rf"what (?:does|do) {_HOLDS}{_IN_IT}"),
    (Asks.IDENTITY, rf"(?:what (?:is|are)|list|describe) the contents? of {_HOLDER}"),
    (Asks.COUNT, rf"how many {_S} (?:does|do) {_HOLDS}{_IN_IT}"),
    (Asks.EXISTENCE, rf"(?:does|do) (?!(?:you|we|i) ){_HOLDS} {_S}{_IN_IT}"),
    (Asks.EXISTENCE, rf"(?:is|are)(?: there)? (?:any|one)(?: of the)? {_S} {_STATE}"),
    (Asks.SUPPORT, rf"(?:what|which) {BIN} (?:is|are) (?=the ){_S}{_RESTS} in"),
    (Asks.SUPPORT, rf"in (?:what|which) {BIN} (?:is|are) {_S}"),
    (Asks.SUPPORT, rf"(?:what|which) {BIN} (?:holds|contains|has(?= .+ in it$)) (?=the )"
                   rf"(?!the (?:most|fewest|least)\b){_S}{_IN_IT}"),
    (Asks.INVENTORY, rf"what(?: all| else)? (?:{_SEEN}|is|is visible|lies|is lying|remains)"),
    (Asks.INVENTORY, r"(?:describe|list)(?: the (?:table|scene)| everything| what you see)?"),
    (Asks.INVENTORY, r"what does the (?:table|scene) look like"),
    (Asks.EMPTINESS, r"is the table (?:empty|clear|cleared)(?: yet)?"),
    (Asks.PALETTE, rf"(?:how many|what|which) {_COLOURS}(?: {_SEEN}| are)?"),
    (Asks.PALETTE, rf"how many {_COLOURS} (?:do|does) {_S} have"),
    (Asks.COUNT, rf"how many (?:of the )?{_S} {_SEEN}(?: {_P})?"),
    (Asks.COUNT, rf"how many (?:of the )?{_S} (?:{_BE}{_RESTS}|lie|sit|remain)(?: {_P})?"),
    (Asks.COUNT, rf"how many (?:of the )?{_S} {_SHOWS}"),
    (Asks.COUNT, rf"(?:how many|count|what is the number of) {_S}"),
    (Asks.COUNT, rf"(?:(?:if|whether) )?{_SEEN} {_QUANTITY} {_S}"),
    (Asks.EXISTENCE, rf"(?:(?:if|whether) )?{_SEEN} {_S}"),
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
    """Split a question into unparsed parts by the first pattern that fits, or return None."""
    plain = _CONTRACTION.sub(r"\1 is", " ".join(words.split())).rstrip("?!. ")
    plain = _NEGATED_VERB.sub(r"\1 not", plain)
    if is_polite_order(plain := _LEADING_FILLER.sub("", plain, count=1)):
        return None
    plain = _work_surface().sub("the table", plain)
    core_text = _TRAILING_FILLER.sub("", plain)
    on_table = " on the table" in plain[len(core_text) :].lower()
    core_text, remaining = _REMAINING.subn(lambda match: match["before"] or "", core_text)
    for asks, pattern in _PATTERNS:
        if match := pattern.fullmatch(core_text):
            if asks is Asks.COUNT and _COUNTS_CLASSES.match(core_text):
                return None
            parts = {name: part for name, part in match.groupdict().items() if part}
            if "holder" in parts:
                parts["predicate"] = f"in {parts.pop('holder')}"
            if "subject" in parts:
                parts["subject"] = _ANYTHING.sub("things", parts["subject"])
            if asks is Asks.COUNT and re.match(r"(?i)how many \d", core_text):
                # After "how many", "4 cards" and "4s" are the cards that show a 4.
                parts["subject"] = re.sub(r"^(\d+)(?:'?s\b)?", r"number \1", parts["subject"])
            if asks is Asks.TRUTH and on_table:
                parts["subject"] += " on the table"
            asks = Asks.IDENTITY if asks is Asks.INVENTORY and remaining else asks
            return QuestionParts(asks, on_table=on_table, remaining=bool(remaining), **parts)
    return None


@cache
def _work_surface() -> re.Pattern[str]:
    """Matches "the bench" and its like, unless a noun follows as in "the table tennis ball"."""
    entries = load_lexicon("en").entries
    names = sorted((" ".join(key) for key in entries if Tag.TABLE in entries[key]), key=len)
    return re.compile(
        rf"\b(?:the|this|your|my|our) (?:{'|'.join(map(re.escape, reversed(names)))}|workspace)"
        r"(?=$|,| (?:is|are|empty|clear|look|please|right|now|at|in|for|to|currently|altogether))",
        re.IGNORECASE,
    )
