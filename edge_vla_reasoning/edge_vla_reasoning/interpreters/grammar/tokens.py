"""Splits text into tokens, and tags each one with every part of speech that it could be."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

import yaml

from edge_vla_reasoning.spelling import fold

LANGUAGES = ("en", "es", "de", "fr")


class Tag(Enum):
    """The parts of speech. They are the keys of a lexicon file, which lists the words for each.

    ``COMMA``, ``FULL_STOP`` and ``QUOTED`` come from punctuation, and are in no lexicon.
    """

    COURTESY = auto()  # "Please". Dropped anywhere.
    OPENER = auto()  # "Okay". Dropped at the start of a clause.
    MOVE = auto()
    MOVE_IT = auto()  # A verb with its pronoun attached, like Spanish "ponlo".
    LEAVE = auto()  # A MOVE that forbids moving an object which is already in place.
    PICK = auto()
    POINT = auto()
    FIND = auto()
    GOES = auto()  # A verb after its object: "the cube goes in the bin".
    ARRANGE = auto()  # A verb for a multi-step task: "stack", "sort".
    MANNER = auto()  # How to ARRANGE: "by colour".
    UNSUPPORTED = auto()  # An action that the robot does not have: "throw".
    NEVER = auto()  # Marks a prohibition, at any position.
    HALT = auto()  # Marks a prohibition at the start of a clause.
    NOT = auto()  # An exclusion before a noun phrase, otherwise a prohibition.
    WITHOUT = auto()
    CONDITION = auto()  # "If".
    PROVISO = auto()  # A time, a manner or a doubt, which the robot cannot take into account.
    CORRECTION = auto()  # "No wait". What follows replaces something said before.
    ANSWER = auto()  # Dropped at the start of a reply to "which one?".
    TYPO_FOR = auto()  # A real word that is a common typo. Its value is the intended word.
    EVERY = auto()
    PLURAL = auto()
    MATCHING = auto()
    REST = auto()  # "Other". Excludes what earlier commands handled.
    STACK = auto()
    MAT = auto()  # A blank card.
    EXCEPT = auto()  # A NOT that always applies to the objects, never to the target.
    REPORT = auto()  # A verb that states a fact. It is allowed only in a relative clause.
    STRAY = auto()  # A word that is never part of an object's name.
    THEN = auto()
    AND = auto()
    DET = auto()  # A determiner: "the".
    ANY = auto()
    IT = auto()
    RELATIVE = auto()  # Starts a relative clause: "that".
    WITH = auto()
    OF = auto()
    PARTICLE = auto()  # The "up" of "pick up".
    LINK = auto()  # A preposition. Its value is the spatial relation.
    SIDE = auto()  # "Left".
    SIDE_NOUN = auto()  # "Corner".
    EXTREME = auto()  # "Largest".
    ORDINAL = auto()
    PROPERTY = auto()  # A property of a number: "even".
    COMPARE = auto()  # "Greater than".
    COLOUR = auto()
    FORM = auto()  # A shape that depth can measure: "cube".
    CARD = auto()
    WRITTEN = auto()  # Introduces printed text: "that says".
    NUMERAL = auto()  # The word "number".
    LETTER = auto()  # The word "letter". For "vowel", the value lists the letters allowed.
    LETTER_STEP = auto()  # "Letter after".
    TABLE = auto()
    THING = auto()  # A noun that fits anything: "object", "one".
    CATEGORY = auto()  # A noun that may follow a name and add nothing to it.
    PERSON = auto()
    NUMBER = auto()
    PLUS = auto()
    MINUS = auto()
    TIMES = auto()
    DIVIDE = auto()
    POWER = auto()
    RAISED = auto()  # A postfix operator: "squared".
    FUNCTION = auto()  # A prefix operator: "half of".
    COMBINE = auto()  # An operator before a list: "sum of".
    RESULT = auto()  # "Result of".
    OPEN = auto()  # Brackets.
    CLOSE = auto()
    COMMA = auto()
    FULL_STOP = auto()
    QUOTED = auto()


@dataclass(frozen=True)
class Token:
    """A word, or a multi-word entry of the lexicon, with the lexicon's value for each of its tags.

    The values are strings. They are typed as `Any` because many go into a `TaskSpec`'s literal
    fields.
    """

    text: str
    tags: Mapping[Tag, Any] = field(default_factory=dict)

    def has(self, *tags: Tag) -> bool:
        return bool(self.tags) and not self.tags.keys().isdisjoint(tags)

    @property
    def link(self) -> Any:
        """The spatial relation that the token names, or "" if it is no preposition."""
        return self.tags.get(Tag.LINK, "")


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The function words of one language. Names of objects are never listed.

    Attributes:
        language: Its two-letter code.
        entries: The tags and values of each entry, keyed by the entry's folded words.
        verb_may_end_clause: True for German.
        past_by_accent: Past-tense verbs that differ from an imperative only by an accent.
    """

    language: str
    entries: Mapping[tuple[str, ...], Mapping[Tag, Any]]
    verb_may_end_clause: bool
    past_by_accent: frozenset[str]

    @functools.cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word for key in self.entries for word in key)


_LETTER = r"[^\W\d_²³]"
_PIECE = re.compile(
    rf"""(?<!\w)(?:"(?P<double>[^"]+)"|'(?P<single>[^']+)')(?!\w)
    |(?P<number>[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+(?![0-9])|[0-9]+(?:\.[0-9]+)?)
    |{_LETTER}+(?:'(?={_LETTER}|$))?
    |(?P<joiner>(?<={_LETTER})-(?=\w)|(?<=\b(?:mr|dr|st|ms))\.|["'_])
    |(?P<stop>(?!\.\.)[.!?;]+|\n)|(?P<comma>\.\.+|[,:\u2013\u2014]|(?<={_LETTER}\s)-(?=\s[^\W\d]{{3}}))
    |\*\*|\S""",
    re.VERBOSE | re.IGNORECASE,
)
_TO_ASCII_PUNCTUATION = str.maketrans(
    "\u2018\u2019`\u00b4\u201c\u201d\u201e\u00ab\u00bb\u2212\u2026\u00bf\u00a1",
    '\'\'\'\'"""""-,  ',
)
_WITHOUT_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_LONGEST_ENTRY = 7  # In words.
_MAX_DIGITS = 18


def join_tokens(tokens: Iterable[Token]) -> str:
    """The tokens as text again."""
    return re.sub(r"' ", "'", " ".join(token.text for token in tokens))


@functools.cache
def load_lexicon(language: str) -> Lexicon:
    text = Path(__file__).with_name(f"{language}.yaml").read_text(encoding="utf-8")
    data = yaml.load(text, yaml.BaseLoader)  # Every scalar stays a string, even "no" and "on".
    entries: dict[tuple[str, ...], dict[Tag, str]] = {}
    for tag in Tag:
        listed = data.get(tag.name, {})
        for value, forms in ({"": listed} if isinstance(listed, str) else listed).items():
            for form in forms.split(", "):
                for ending in data["endings"] if "~" in form else [""]:
                    word = form.replace("~", ending)
                    for spelling in {word, word.translate(_WITHOUT_UMLAUTS)}:
                        key = tuple(fold(piece.text) for piece in split_words(spelling))
                        entries.setdefault(key, {})[tag] = value
    past_forms = frozenset(data.get("only_accent_shows_past", "").split(", "))
    return Lexicon(language, entries, "verb_may_end_clause" in data, past_forms)


def split_words(text: str) -> list[Token]:
    """Split text into words, numbers, punctuation and quoted words. No lexicon is needed yet."""
    text = unicodedata.normalize("NFC", text).translate(_TO_ASCII_PUNCTUATION).strip()
    text = "".join(each for each in text if unicodedata.category(each) != "Cf")
    pieces = []
    for match in _PIECE.finditer(text):
        kind, piece = match.lastgroup, match.group()
        if kind in ("double", "single"):
            inner = split_words(match.group(kind))
            if piece == text.rstrip(".!?") or any(each.has(Tag.NUMBER) for each in inner):
                pieces += inner  # Ignore quotes around the whole instruction, or around numbers.
            else:
                pieces += [replace(each, tags={Tag.QUOTED: ""}) for each in inner if not each.tags]
        elif kind == "number":
            digits = piece.replace(",", "")
            pieces.append(Token(piece, {Tag.NUMBER: digits} if len(digits) <= _MAX_DIGITS else {}))
        elif kind in ("stop", "comma"):
            pieces.append(Token(piece, {Tag.FULL_STOP if kind == "stop" else Tag.COMMA: ""}))
        elif kind is None:
            pieces.append(Token(piece))
    return pieces


def spans(words: Sequence[Token], lexicon: Lexicon) -> Iterator[tuple[int, int, Mapping[Tag, Any]]]:
    """The start, end and tags of each longest lexicon match. Quoted words match no entry."""
    keys = ["" if word.has(Tag.QUOTED) else fold(word.text) for word in words]
    start = 0
    while start < len(words):
        ends = range(min(start + _LONGEST_ENTRY, len(words)), start, -1)
        end = next((end for end in ends if tuple(keys[start:end]) in lexicon.entries), start + 1)
        own_tags = words[start].tags if end == start + 1 else {}
        tags = {**own_tags, **lexicon.entries.get(tuple(keys[start:end]), {})}
        is_past = words[start].text.lower() in lexicon.past_by_accent
        yield start, end, {Tag.REPORT: ""} if is_past else tags
        start = end


def tag_words(words: Sequence[Token], lexicon: Lexicon) -> list[Token]:
    """Merge multi-word entries into single tokens, and give each token its tags."""
    return [
        Token(join_tokens(words[start:end]), tags) for start, end, tags in spans(words, lexicon)
    ]


def tokens_of(text: str, language: str = "en") -> list[Token]:
    """Split and tag a text in one step."""
    return tag_words(split_words(text), load_lexicon(language))
