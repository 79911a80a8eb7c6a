"""Cuts text into tokens, and tags each with every part that a lexicon says it could play."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

import yaml

from edge_vla_common.errors import EdgeVlaError, ErrorCode

LANGUAGES = ("en", "es", "de", "fr")


class Tag(Enum):
    """The keys of a lexicon, which shows examples of each. The last three need no lexicon."""

    COURTESY = auto()  # Dropped anywhere.
    OPENER = auto()  # Dropped at the start of a clause.
    MOVE = auto()
    MOVE_IT = auto()  # A verb with its pronoun attached.
    LEAVE = auto()  # A MOVE that forbids moving a thing which is already there.
    PICK = auto()
    POINT = auto()
    FIND = auto()
    GOES = auto()
    CHORE = auto()  # A verb that asks for an arrangement.
    MANNER = auto()  # How a CHORE is to be done.
    UNSUPPORTED = auto()
    NEVER = auto()  # A prohibition anywhere.
    HALT = auto()  # A prohibition at the start of a clause.
    NOT = auto()  # An exclusion before a noun phrase, otherwise a prohibition.
    WITHOUT = auto()
    CONDITION = auto()
    PROVISO = auto()  # A time, a manner or a doubt, which the arm cannot honour.
    CORRECTION = auto()  # What follows replaces something said before.
    ANSWER = auto()  # Dropped at the start of an answer.
    SLIP_FOR = auto()  # A word that is often typed for its value.
    EVERY = auto()
    PLURAL = auto()
    MATCHING = auto()
    REST = auto()  # Leaves out what the instruction has dealt with.
    STACK = auto()
    MAT = auto()  # A card with nothing on it.
    EXCEPT = auto()  # A NOT that is always about the things to be moved.
    REPORT = auto()  # A verb that tells how things are. Only a relative clause may hold it.
    STRAY = auto()  # Never part of a name, so never to be swallowed by one.
    THEN = auto()
    AND = auto()
    DET = auto()
    ANY = auto()
    IT = auto()
    RELATIVE = auto()
    WITH = auto()
    OF = auto()
    PARTICLE = auto()
    LINK = auto()
    SIDE = auto()
    SIDE_NOUN = auto()
    EXTREME = auto()
    ORDINAL = auto()
    PROPERTY = auto()
    COMPARE = auto()
    COLOUR = auto()
    FORM = auto()
    CARD = auto()
    WRITTEN = auto()
    NUMERAL = auto()
    LETTER = auto()  # Its value, if any, holds the letters that the word allows.
    LETTER_STEP = auto()
    TABLE = auto()
    THING = auto()
    CATEGORY = auto()  # A noun that may follow a name and add nothing to it.
    PERSON = auto()
    NUMBER = auto()
    PLUS = auto()
    MINUS = auto()
    TIMES = auto()
    DIVIDE = auto()
    POWER = auto()
    RAISED = auto()
    FUNCTION = auto()
    COMBINE = auto()
    RESULT = auto()
    OPEN = auto()
    CLOSE = auto()
    COMMA = auto()
    FULL_STOP = auto()
    QUOTED = auto()


@dataclass(frozen=True)
class Token:
    """A word, or several that the lexicon lists together, and its value under each tag."""

    text: str
    tags: Mapping[Tag, str] = field(default_factory=dict)

    def has(self, *tags: Tag) -> bool:
        return bool(self.tags) and not self.tags.keys().isdisjoint(tags)

    @property
    def link(self) -> str:
        return self.tags.get(Tag.LINK, "")


@dataclass(frozen=True, eq=False)
class Lexicon:
    """One language's structural words, by their folded parts."""

    language: str
    entries: Mapping[tuple[str, ...], Mapping[Tag, str]]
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
_PLAIN_MARKS = str.maketrans(
    "\u2018\u2019`\u00b4\u201c\u201d\u201e\u00ab\u00bb\u2212\u2026\u00bf\u00a1",
    '\'\'\'\'"""""-,  ',
)
_WITHOUT_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_LONGEST_ENTRY = 7
_MAX_DIGITS = 18


@functools.lru_cache(4096)
def fold(text: str) -> str:
    """Lower case with no accents: the form in which words are compared."""
    parts = unicodedata.normalize("NFD", text.casefold())
    return "".join(each for each in parts if not unicodedata.combining(each))


def spell(tokens: Iterable[Token]) -> str:
    """The tokens as text again."""
    return re.sub(r"' ", "'", " ".join(token.text for token in tokens))


def not_understood(problem: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.NOT_UNDERSTOOD,
        f'{problem} Could you say it another way, as in "put the cube on the mat"?',
    )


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
    past = frozenset(data.get("only_accent_shows_past", "").split(", "))
    return Lexicon(language, entries, "verb_may_end_clause" in data, past)


def split_words(text: str) -> list[Token]:
    """Words, numbers, marks and quotations, tagged as far as needs no language."""
    text = unicodedata.normalize("NFC", text).translate(_PLAIN_MARKS).strip()
    text = "".join(each for each in text if unicodedata.category(each) != "Cf")
    pieces = []
    for match in _PIECE.finditer(text):
        kind, piece = match.lastgroup, match.group()
        if kind in ("double", "single"):
            inner = split_words(match.group(kind))
            if piece == text.rstrip(".!?") or any(each.has(Tag.NUMBER) for each in inner):
                pieces += inner  # The whole instruction, or a sum to be worked out.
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


def spans(words: Sequence[Token], lexicon: Lexicon) -> Iterator[tuple[int, int, Mapping[Tag, str]]]:
    """The start, end and tags of the longest entry at each place. Quotations stay plain."""
    keys = ["" if word.has(Tag.QUOTED) else fold(word.text) for word in words]
    start = 0
    while start < len(words):
        ends = range(min(start + _LONGEST_ENTRY, len(words)), start, -1)
        end = next((end for end in ends if tuple(keys[start:end]) in lexicon.entries), start + 1)
        own = words[start].tags if end == start + 1 else {}
        tags = {**own, **lexicon.entries.get(tuple(keys[start:end]), {})}
        is_past = words[start].text.lower() in lexicon.past_by_accent
        yield start, end, {Tag.REPORT: ""} if is_past else tags
        start = end


def tag_words(words: Sequence[Token], lexicon: Lexicon) -> list[Token]:
    """The words, joined and tagged as the lexicon lists them."""
    return [Token(spell(words[start:end]), tags) for start, end, tags in spans(words, lexicon)]
