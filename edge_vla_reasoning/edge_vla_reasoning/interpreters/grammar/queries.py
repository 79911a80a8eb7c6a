"""Reads searches and questions about the scene into a `SceneQuery`."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.scene_query import Asks, NounPhrase, Predicate, QueryReading, SceneQuery
from edge_vla_reasoning.interpreters.grammar.clauses import VERBS
from edge_vla_reasoning.interpreters.grammar.parser import parse_answer
from edge_vla_reasoning.interpreters.grammar.requests import is_polite_order
from edge_vla_reasoning.interpreters.grammar.tokens import (
    LANGUAGES,
    Tag,
    join_tokens,
    load_lexicon,
    tokens_of,
)

_PLURAL_ENDINGS = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"))
_QUOTATION_OR_WORD = re.compile(r""""[^"]*"|[A-Za-z]{4,}""")
_IMAGE_HALF = re.compile(
    r"(?:on|at|in|to) the (left|right|top|bottom)(?: hand)?(?: side| half)?"
    r"(?: of the (?:table|image))?"
)
_COMPARISON = re.compile(r"(\w+) than (.+)")
_SHOWING = re.compile(r"(show|say|read|ha)(?:s|ve)? (.+)")
_STARTS_PREDICATE = (Tag.LINK, Tag.DET, Tag.COLOUR, Tag.EXTREME, Tag.PROPERTY, Tag.COMPARE)
_NEVER_ENDS_SUBJECT = (Tag.DET, Tag.LINK, Tag.COLOUR, Tag.EXTREME)


@dataclass(frozen=True)
class QuestionParts:
    """The parts of a question, as typed."""

    asks: Asks
    subject: str = ""  # A noun phrase, or "" for anything. For TRUTH, it includes the predicate.
    predicate: str = ""  # What is said of the subject, such as "red" or "in the bin".
    other: str = ""  # The second noun phrase of a DISTANCE or a CHOICE.


_CONTRACTION = re.compile(r"\b(what|where|which|there|who)(?:['\u2019]s|s)\b", re.IGNORECASE)
_LEADING_FILLER = re.compile(
    r"(?:(?:hey|hi|hello|ok|okay|so|and|now|robot|please|(?:can|could|would) you(?= (?:please|"
    r"tell|say|list|describe|count|read|check))|tell me|say|do you know|check|i wonder|"
    r"i(?: would|'d)? (?:like|want) to know)\b[ ,:]*)*",
    re.IGNORECASE,
)
_TABLE = r"(?:on|in) (?:the|this|your) (?:table|desk|scene|image|view|workspace)|in front of you"
_TRAILING_FILLER = re.compile(
    rf"(?:[ ,]+(?:please|(?:right )?now|at the moment|currently|in total|altogether|in all|"
    rf"anywhere|here|{_TABLE}))+$",
    re.IGNORECASE,
)
_BE = r"(?:is|are)(?: there)?(?: (?:currently|still|now))?"
_RESTS = r"(?: (?:lying|sitting|standing|resting|placed|located|stacked))?"
_SEEN = r"(?:(?:is|are) there|there (?:is|are)|(?:(?:do|can) )?(?:you|we) (?:can )?(?:see|have))"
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
    """Split a question into unparsed parts by the first pattern that fits, or return None."""
    plain = _CONTRACTION.sub(r"\1 is", " ".join(words.split())).rstrip("?!. ")
    if is_polite_order(plain := _LEADING_FILLER.sub("", plain, count=1)):
        return None
    core_text = _TRAILING_FILLER.sub("", plain)
    for asks, pattern in _PATTERNS:
        if match := pattern.fullmatch(core_text):
            if asks is Asks.COUNT and _COUNTS_CLASSES.match(core_text):
                return None
            parts = {name: part for name, part in match.groupdict().items() if part}
            if "subject" in parts:
                parts["subject"] = _ANYTHING.sub("things", parts["subject"])
            if asks is Asks.COUNT and re.match(r"(?i)how many \d", core_text):
                # After "how many", "4 cards" and "4s" are the cards that show a 4.
                parts["subject"] = re.sub(r"^(\d+)(?:'?s\b)?", r"number \1", parts["subject"])
            if asks is Asks.TRUTH and re.search(_TABLE, plain[len(core_text) :], re.IGNORECASE):
                parts["subject"] += " on the table"
            return QuestionParts(asks, **parts)
    return None


class _UnreadableError(Exception):
    """The grammar cannot parse a part of the query."""


class QueryReader:
    """Parses the parts of a query with the grammar of instructions."""

    def __init__(self, is_known_noun: Callable[[str], bool]) -> None:
        self._is_known_noun = is_known_noun

    def read(self, kind: QueryKind, words: str) -> SceneQuery:
        query = SceneQuery(is_order=_is_order(words))
        with suppress(_UnreadableError):
            if kind is QueryKind.FIND and not query.is_order:
                query = SceneQuery(Asks.MATCHES, (QueryReading(self._noun_phrase(words)),))
            elif kind is QueryKind.ANSWER and (parts := split_question(words)):
                query = replace(query, asks=parts.asks)
                query = replace(query, readings=self._readings(parts))
        return query

    def _readings(self, parts: QuestionParts) -> tuple[QueryReading, ...]:
        if parts.asks in (Asks.TRUTH, Asks.COUNT, Asks.EXISTENCE, Asks.IDENTITY):
            # Decline "out of the bin": it parses as inside, but in a question it means outside.
            tokens = tokens_of(f"{parts.subject} {parts.predicate}")
            if any(each.link == "from" and each.text.lower() != "from" for each in tokens):
                raise _UnreadableError
        if parts.asks is Asks.TRUTH:
            return tuple(self._statements(parts.subject))
        predicate = self._predicate(parts.predicate)
        if parts.asks is Asks.IDENTITY and not parts.subject:
            predicate = self._without_subject(predicate)
        subject, other = self._noun_phrase(parts.subject), self._noun_phrase(parts.other)
        return (QueryReading(subject, predicate, other),)

    def _statements(self, words: str) -> Iterator[QueryReading]:
        """Every way to split the words of a yes-or-no question into subject and predicate."""
        tokens = tokens_of(words)
        for split_index, token in enumerate(tokens[1:], 1):
            before = tokens[split_index - 1]
            if before.has(*_NEVER_ENDS_SUBJECT) or (before.has(Tag.EVERY) and token.has(Tag.DET)):
                continue
            if token.has(*_STARTS_PREDICATE) or split_index == len(tokens) - 1:
                with suppress(_UnreadableError):
                    subject = self._noun_phrase(join_tokens(tokens[:split_index]))
                    yield QueryReading(subject, self._predicate(join_tokens(tokens[split_index:])))

    def _predicate(self, words: str) -> Predicate:
        # The lexicon maps "closer to" to "near", but in a question it is a comparison.
        plain = re.sub(r"(?i)^closer to\b", "closest to", words)
        lower = plain.lower()
        if lower in ("", "on the table"):
            return Predicate(words)
        if half := _IMAGE_HALF.fullmatch(lower):
            side: Any = half[1]
            return Predicate(words, image_half=side)
        if lower in ("empty", "free", "clear"):
            return Predicate(words, is_empty=True)
        if (comparison := _COMPARISON.fullmatch(lower)) and not comparison[2][0].isdigit():
            if not any(each.has(Tag.EXTREME) for each in tokens_of(comparison[1])[:1]):
                raise _UnreadableError
            ranking = self._description(f"the {comparison[1]} thing")
            return Predicate(words, ranking, rival=self._noun_phrase(comparison[2]))
        if showing := _SHOWING.fullmatch(lower):
            start = (
                "the thing that says" if showing[1] in ("say", "read") else "the card that shows"
            )
            return Predicate(words, self._description(f"{start} {showing[2]}"))
        if not (tokens := tokens_of(plain)):
            raise _UnreadableError
        is_noun_phrase = tokens[0].has(Tag.DET) or bool(tokens[0].link)
        description = self._description(plain if is_noun_phrase else f"the {plain} thing")
        # Decline what a picture cannot show ("heavy", "oldest"), because a model would guess.
        is_superlative = description.name.endswith("est") and not self._is_known_noun(
            description.name
        )
        if description.name and (is_superlative or not is_noun_phrase):
            raise _UnreadableError
        return Predicate(words, description)

    def _without_subject(self, predicate: Predicate) -> Predicate:
        """Complete the predicate of "what is ...?" with how to reply if nothing matches it."""
        first, *rest = tokens_of(predicate.words)
        if first.has(Tag.DET):
            description = self._description(predicate.words)
            if description.rankings or description.anchors or description.colours:
                return predicate
            if not description.has_noun:
                raise _UnreadableError
            return replace(predicate, needs_match=True)
        if first.link and rest:
            predicate = replace(predicate, preposition=first.text)
            if not (rest[-1].has(Tag.SIDE, Tag.SIDE_NOUN) or "between" in first.text.lower()):
                with suppress(_UnreadableError):
                    return replace(predicate, landmark=self._noun_phrase(join_tokens(rest)))
        return predicate

    def _noun_phrase(self, words: str) -> NounPhrase:
        return NounPhrase(words, self._description(words) if words else None)

    def _description(self, typed: str) -> Description:
        count, words = self._take_count(typed.strip())
        words = _QUOTATION_OR_WORD.sub(lambda word: self._singular(word.group()), words)
        if not (tokens := tokens_of(words)):
            raise _UnreadableError
        if tokens[0].link and len(tokens) > 1:
            wordings = [f"the thing {words}"]
        elif tokens[0].has(Tag.ANSWER, Tag.OPENER, Tag.HALT, *VERBS):  # A noun, as in "stop sign".
            wordings = [f"the {words}"]
        else:
            wordings = [words, f"the {words}"]
        description = next(filter(None, map(parse_answer, wordings)), None)
        if description is None or description.ordinal:
            raise _UnreadableError
        description = _read_strictly(description, says_below="below" in typed.lower())
        return replace(description, count=count, several=True) if count else description

    def _take_count(self, words: str) -> tuple[int, str]:
        """Split the count off "two cards". In "the two card", the number is printed on a card."""
        tokens = tokens_of(words)
        if tokens and tokens[0].has(Tag.DET):
            tokens = tokens[1:]
        head = list(takewhile(lambda token: not token.link, tokens))
        numbers = [token.tags.get(Tag.NUMBER, "") for token in head]
        is_count = len(head) > 1 and numbers[0].isdigit() and not any(numbers[1:])
        if is_count and self._known_stem(head[-1].text):
            return int(numbers[0]), join_tokens(tokens[1:])
        return 0, words

    def _singular(self, word: str) -> str:
        """The singular of a known noun, which the model recognises better. Else the word itself."""
        return word if self._is_known(word.lower()) else self._known_stem(word) or word

    def _known_stem(self, word: str) -> str:
        """The known noun of which the word is the plural, or ""."""
        word = word.lower()
        stems = (word.removesuffix(old) + new for old, new in _PLURAL_ENDINGS if word.endswith(old))
        return next(filter(self._is_known, stems), "")

    def _is_known(self, noun: str) -> bool:
        return (noun,) in load_lexicon("en").entries or self._is_known_noun(noun)


def _read_strictly(description: Description, *, says_below: bool) -> Description:
    """Apply two distinctions that only queries make, to a description and those nested in it.

    An "object" is not a card. "Under" means supporting, whereas "below" may be lower in the image.
    """

    def nested(each: Description) -> Description:
        return _read_strictly(each, says_below=says_below)

    anchors = tuple(
        replace(
            each,
            relation="under" if each.relation == "below" and not says_below else each.relation,
            landmark=nested(each.landmark),
            second_landmark=each.second_landmark and nested(each.second_landmark),
        )
        for each in description.anchors
    )
    is_raised = not description.has_noun and bool(
        re.search(r"\bobjects?\b", description.text.lower())
    )
    excluded = tuple(map(nested, description.excluded))
    return replace(description, anchors=anchors, excluded=excluded, is_raised=is_raised)


def _is_order(words: str) -> bool:
    """Whether the words start like "move the ...", in any language. "Plant pot" does not."""
    for language in LANGUAGES:
        tokens = [t for t in tokens_of(words, language) if not t.has(Tag.COURTESY, Tag.OPENER)]
        if len(tokens) > 1 and tokens[0].has(*VERBS, Tag.UNSUPPORTED, Tag.NEVER):
            verb, following = tokens[:2]
            if verb.has(Tag.MOVE_IT) or following.has(Tag.DET, Tag.IT, Tag.EVERY, Tag.COLOUR):
                return True
    return False
