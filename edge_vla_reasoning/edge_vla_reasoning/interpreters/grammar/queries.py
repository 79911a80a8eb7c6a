"""Reads searches and questions about the scene into a `SceneQuery`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, takewhile
from typing import Any

from edge_vla_common.types.description import Description
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.scene_query import Asks, NounPhrase, Predicate, QueryReading, SceneQuery
from edge_vla_reasoning.interpreters.grammar.lexicon import load_lexicon
from edge_vla_reasoning.interpreters.grammar.parser import is_order, parse_description
from edge_vla_reasoning.interpreters.grammar.question_forms import (
    BIN,
    NUMBER,
    NUMBERS,
    QuestionParts,
    split_question,
)
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token, join_tokens, tokens_of

_PLURAL_ENDINGS = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"))
_QUOTATION_OR_WORD = re.compile(r""""[^"]*"|[A-Za-z]{4,}""")
_IMAGE_HALF = re.compile(
    r"(?:on|at|in|to) the (left|right|top|bottom)(?: hand)?(?: side| half)?"
    r"(?: of the (?:table|image))?"
)
_PARTS = re.compile(r"\b(?:parts?|components?|workpieces?|pieces?|items?)\b", re.IGNORECASE)
_LISTED = re.compile(rf"(?:,? and|,) (?={NUMBER} )", re.IGNORECASE)
_QUANTIFIED = re.compile(rf"({NUMBER})(?: more)?(?: (.+))?", re.IGNORECASE)
_FOR_EACH = re.compile(r"(.*?) ?\b(?:(?:(?:in|into|on|for) )?(?:each|every)|per) (.+)", re.I)
_KITS = re.compile(
    rf"(?:({NUMBER}|another) (?:more )?|the next )(?:kit|set|order)s?"
    r"(?: (?:of|with) (.+?)(?: each)?)?",
    re.IGNORECASE,
)
_COMPARISON = re.compile(r"(\w+) than (.+)")
_SHOWING = re.compile(r"(show|say|read|ha)(?:s|ve)? (.+)")
_LABEL = re.compile(rf"{BIN} (?:[a-z]|\S*\d\S*)|[a-z]+-?\d\S*", re.IGNORECASE)
_ANY_PART = Description(text="parts")
_STARTS_PREDICATE = (Tag.LINK, Tag.DET, Tag.COLOUR, Tag.EXTREME, Tag.PROPERTY, Tag.COMPARE)
_NEVER_ENDS_SUBJECT = (Tag.DET, Tag.LINK, Tag.COLOUR, Tag.EXTREME)


class _UnreadableError(Exception):
    """The grammar cannot parse a part of the query."""


class QueryReader:
    """Parses the parts of a query with the grammar of instructions."""

    def __init__(self, is_known_noun: Callable[[str], bool]) -> None:
        self._is_known_noun = is_known_noun

    def read(self, kind: QueryKind, words: str) -> SceneQuery:
        query = SceneQuery(is_order=is_order(words))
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
            tokens = _tokens(f"{parts.subject} {parts.predicate}")
            if any(each.link == "from" and each.text.lower() != "from" for each in tokens):
                raise _UnreadableError
        if parts.asks is Asks.TRUTH:
            return tuple(self._statements(parts.subject))
        if parts.asks is Asks.SUFFICIENCY:
            return tuple(self._needs(parts.subject, parts.purpose))
        predicate = self._predicate(parts.predicate)
        if parts.asks is Asks.IDENTITY and parts.predicate and not parts.subject:
            predicate = self._without_subject(predicate)
        subject, other = self._noun_phrase(parts.subject), self._noun_phrase(parts.other)
        wanted = subject.description
        if parts.remaining and not (wanted and wanted.has_noun):
            subject = replace(subject, is_part=True)  # Bins and labels are never "left".
        is_placed = any(each and each.anchors for each in (wanted, predicate.description))
        if (parts.on_table or parts.remaining) and not is_placed:
            predicate = replace(predicate, is_on_table=True)
        return (QueryReading(subject, predicate, other),)

    def _needs(self, subject: str, purpose: str) -> Iterator[QueryReading]:
        """One reading for each item of what there must be enough for."""
        times, per = 1, NounPhrase()
        if kits := _KITS.fullmatch(purpose):
            times, purpose = _number(kits[1] or "one"), kits[2] or ""
        elif for_each := _FOR_EACH.fullmatch(purpose):
            purpose, per = for_each[1] or "one", self._noun_phrase(for_each[2])
        items = [_QUANTIFIED.fullmatch(each) for each in _LISTED.split(purpose)]
        stock = self._noun_phrase(subject)
        is_any_part = not stock.description or stock.description == _ANY_PART
        for item in filter(None, items):
            # In "enough cubes for two bins", the bins are not what is needed.
            if item[2] and not is_any_part and item[2].split()[-1][:3] != subject.split()[-1][:3]:
                items = [None]
        if not all(items):
            yield QueryReading(stock if stock.description else NounPhrase(is_part=True))
            return
        for item in filter(None, items):
            things = self._noun_phrase(item[2]) if item[2] else replace(stock, is_part=is_any_part)
            yield QueryReading(things, other=per, needed=times * _number(item[1]))

    def _statements(self, words: str) -> Iterator[QueryReading]:
        """Every way to split the words of a yes-or-no question into subject and predicate."""
        tokens = _tokens(words)
        for split_index, token in enumerate(tokens[1:], 1):
            before = tokens[split_index - 1]
            if before.has(*_NEVER_ENDS_SUBJECT) and not _is_label_a(tokens, split_index - 1):
                continue
            if _is_label_a(tokens, split_index) or (before.has(Tag.EVERY) and token.has(Tag.DET)):
                continue
            if token.has(*_STARTS_PREDICATE) or split_index == len(tokens) - 1:
                with suppress(_UnreadableError):
                    subject = self._noun_phrase(join_tokens(tokens[:split_index]))
                    yield QueryReading(subject, self._predicate(join_tokens(tokens[split_index:])))

    def _predicate(self, words: str) -> Predicate:
        lower = words.lower()
        if lower in ("", "on the table"):
            return Predicate(words, is_on_table=bool(lower))
        if half := _IMAGE_HALF.fullmatch(lower):
            side: Any = half[1]
            return Predicate(words, image_half=side)
        if lower in ("empty", "free", "clear"):
            return Predicate(words, is_empty=True)
        if lower in ("not empty", "occupied", "in use"):
            return Predicate(words, Description(text="", states=("occupied",)))
        if lower.startswith("not "):
            opposite = self._predicate(words[len("not ") :])
            if not opposite.description or opposite.rival or opposite.description.rankings:
                raise _UnreadableError
            return Predicate(words, Description(text="", excluded=(opposite.description,)))
        if (comparison := _COMPARISON.fullmatch(lower)) and not comparison[2][0].isdigit():
            if not any(each.has(Tag.EXTREME) for each in _tokens(comparison[1])[:1]):
                raise _UnreadableError
            ranking = self._description(f"the {comparison[1]} thing")
            return Predicate(words, ranking, rival=self._noun_phrase(comparison[2]))
        if showing := _SHOWING.fullmatch(lower):
            start = (
                "the thing that says" if showing[1] in ("say", "read") else "the card that shows"
            )
            return Predicate(words, self._description(f"{start} {showing[2]}"))
        if not (tokens := _tokens(words)):
            raise _UnreadableError
        is_noun_phrase = tokens[0].has(Tag.DET, Tag.NEAREST, Tag.NOT) or bool(tokens[0].link)
        if not is_noun_phrase and _LABEL.fullmatch(words):  # "Which bin is kit B?"
            return Predicate(words, self._description(words))
        description = self._description(words if is_noun_phrase else f"the {words} thing")
        # Decline a word that the grammar passes over ("correct"): it would be true of anything.
        # "Is the kit right?" is not about a side.
        meaning = replace(description, text="", article="", noun_omitted=False, matching=False)
        is_blank = meaning == Description(text="") and not description.surface
        if is_blank or lower in ("right", "the same"):
            raise _UnreadableError
        # Decline what a picture cannot show ("heavy", "oldest"), because a model would guess.
        is_superlative = description.name.endswith("est") and not self._is_known_noun(
            description.name
        )
        if description.name and (is_superlative or not is_noun_phrase):
            raise _UnreadableError
        return Predicate(words, description)

    def _without_subject(self, predicate: Predicate) -> Predicate:
        """Complete the predicate of "what is ...?" with how to reply if nothing matches it."""
        first, *rest = _tokens(predicate.words)
        if first.has(Tag.DET):
            description = self._description(predicate.words)
            if description.rankings or description.anchors or description.colours:
                return predicate
            if not description.has_noun:
                raise _UnreadableError
            return replace(predicate, needs_match=True)
        anchors = predicate.description.anchors if predicate.description else ()
        if first.link and rest and len(anchors) == 1 and anchors[0].relation in ("on", "in"):
            landmark = NounPhrase(join_tokens(rest), anchors[0].landmark)
            return replace(predicate, preposition=first.text, landmark=landmark)
        return predicate

    def _noun_phrase(self, words: str) -> NounPhrase:
        if not words:
            return NounPhrase()
        wanted = self._description(words)
        if not _PARTS.search(wanted.text) or _PARTS.sub("", wanted.name).strip():
            return NounPhrase(words, wanted)
        wanted = replace(wanted, name="")  # No model can tell a "part" from another thing.
        is_bare = not _PARTS.sub("", words).removeprefix("the").strip()
        return NounPhrase(words, _ANY_PART if is_bare else wanted, is_part=True)

    def _description(self, typed: str) -> Description:
        count, words = self._take_count(typed.strip())
        words = _QUOTATION_OR_WORD.sub(lambda word: self._singular(word.group()), words)
        if not (tokens := _tokens(words)):
            raise _UnreadableError
        if tokens[0].link and len(tokens) > 1:
            wordings = [f"the thing {words}"]
        elif tokens[0].has(
            Tag.ANSWER, Tag.OPENER, Tag.HALT, Tag.VERB
        ):  # A noun, as in "stop sign".
            wordings = [f"the {words}"]
        else:
            wordings = [words, f"the {words}"]
        description = next(filter(None, map(parse_description, wordings)), None)
        if description is None or (description.ordinal and not description.has_noun):
            raise _UnreadableError
        description = _read_strictly(description, says_below="below" in typed.lower())
        return replace(description, count=count, several=True) if count else description

    def _take_count(self, words: str) -> tuple[int, str]:
        """Split the count off "two cards". In "the two card", the number is printed on a card."""
        tokens = _tokens(words)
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


def _tokens(words: str) -> list[Token]:
    """The tokens, where "on the top" is no layer of a stack if a shelf follows it."""
    tokens = list(tokens_of(words))
    for index, (token, after) in enumerate(pairwise(tokens)):
        if token.has(Tag.LAYER) and token.length > 1 and after.has(Tag.SUPPORT):
            parts = [tokens_of(word)[0] for word in token.text.split()]
            return [
                *tokens[:index],
                *(replace(each, glue=" ") for each in parts),
                *tokens[index + 1 :],
            ]
    return tokens


def _is_label_a(tokens: Sequence[Token], index: int) -> bool:
    """Whether a token is the letter in "is kit A ready?", and not the article."""
    follows_bare_bin = index == 1 and bool(re.fullmatch(BIN, tokens[0].text.lower()))
    return tokens[index].text == "A" or (tokens[index].text == "a" and follows_bare_bin)


def _number(word: str) -> int:
    return int(word) if word.isdigit() else NUMBERS.get(word.lower(), 1)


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
