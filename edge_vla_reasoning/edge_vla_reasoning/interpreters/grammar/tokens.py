"""Splits text into words, and finds the entries of the lexicon that start at each word."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from edge_vla_reasoning.interpreters.grammar.lexicon import Lexicon, load_lexicon
from edge_vla_reasoning.interpreters.grammar.tags import PUNCTUATION, Tag
from edge_vla_reasoning.spelling import fold


@dataclass(frozen=True)
class Token:
    """A word, or an entry of ``length`` words, with the lexicon's value for each of its tags.

    The values are strings. They are typed as `Any` because many go into a `TaskSpec`'s literal
    fields. ``glue`` is what stood between the token and the one before it.
    """

    text: str
    tags: Mapping[Tag, Any] = field(default_factory=dict)
    glue: str = " "
    length: int = 1

    def has(self, *tags: Tag) -> bool:
        return not self.tags.keys().isdisjoint(tags)

    @property
    def link(self) -> Any:
        """The spatial relation that the token names, or "" if it is no preposition."""
        return self.tags.get(Tag.LINK, "")

    @property
    def key(self) -> str:
        """The token as the lexicon spells it. A quoted word matches no entry."""
        return "" if Tag.QUOTED in self.tags else fold(self.text).removesuffix("'")


_ALNUM = r"[^\W_²³]"
_PIECE = re.compile(
    rf"""(?<!\w)(?:"(?P<double>[^"]+)"|'(?P<single>[^']+)')(?!\w)
    |(?P<word>(?:(?:mr|dr|st|ms)\.|{_ALNUM}+(?:(?:[-']|(?<=\d)(?:[./](?=\d)|,(?=\d{{3}}\b))){_ALNUM}+)*))
    |(?P<stop>(?!\.\.)[.!?;]+|\n)|(?P<colon>:(?![)(]))
    |(?P<comma>\.\.+|[,\u2013\u2014]|--+|(?<=[^\W\d]\s)-(?=\s[^\W\d]{{2}}))
    |(?P<ignored>[:;]-?[)(]|(?<!\d)"|['_])|[-=]>|\*\*|\S""",
    re.VERBOSE | re.IGNORECASE,
)
_PUNCTUATION_TAGS = {"stop": Tag.FULL_STOP, "colon": Tag.COLON, "comma": Tag.COMMA}
_BRACKETS = {"(": {Tag.OPEN: "", Tag.COMMA: ""}, ")": {Tag.CLOSE: "", Tag.COMMA: ""}}
_TO_ASCII_PUNCTUATION = str.maketrans(
    "\u2018\u2019`\u00b4\u201c\u201d\u201e\u00ab\u00bb\u2033\u2212\u2026\u00bf\u00a1",
    '\'\'\'\'""""""-,  ',
)
_NUMBER = re.compile(r"[0-9]{1,18}(\.[0-9]{1,9})?|[1-9][0-9]{0,2}(,[0-9]{3}){1,5}")
_ARITHMETIC = re.compile(r"(?:[0-9.]+|[-/x])", re.IGNORECASE)
_MEASURE = re.compile(r"([0-9./]+)-?([a-z]+)", re.IGNORECASE)
_COUNTED = re.compile(r"([0-9]+)(x)([a-z]\S+)", re.IGNORECASE)  # "2xM6".
_SHORT_WORDS = (Tag.DET, Tag.LINK, Tag.VERB, Tag.AND, Tag.COLOUR, Tag.FORM, Tag.OF, Tag.PARTICLE)


def join_tokens(tokens: Iterable[Token]) -> str:
    """The tokens as text again."""
    return "".join(token.glue * bool(index) + token.text for index, token in enumerate(tokens))


def split_words(text: str, lexicon: Lexicon) -> list[Token]:
    """Split text into words, numbers, codes, punctuation and quoted words."""
    text = unicodedata.normalize("NFC", text).translate(_TO_ASCII_PUNCTUATION).strip()
    text = _without_list_marks("".join(c for c in text if unicodedata.category(c) != "Cf"))
    text = re.sub(r"(?<=\d),(?=\d\d?\s*[cm]?m\b)", ".", text)  # A decimal comma.
    text = re.sub(r"(?i)\b(?:no|nr|num)\.\s*(?=\d)", "#", text)
    text = re.sub(r"(?i)(?<=\s)w/(?=\s)", "with", text)
    words: list[Token] = []
    for match in _PIECE.finditer(text):
        kind, piece = match.lastgroup or "", match.group()
        glue = " " if text[match.start() - 1] in " \t\n,\"'" or not words else ""
        if kind in ("double", "single"):
            inner = split_words(match.group(kind), lexicon)
            is_number = all(each.has(Tag.NUMBER) or not each.text.isalnum() for each in inner)
            if piece == text.rstrip(".!?") or is_number:
                words += inner
            else:
                quoted = (each for each in inner if not each.has(*PUNCTUATION))
                words += [replace(each, tags={**each.tags, Tag.QUOTED: ""}) for each in quoted]
        elif kind == "word":
            after_article = bool(words) and Tag.DET in lexicon.tags_of(words[-1].text)
            first, *rest = _split_word(piece, lexicon, after_article)
            words += [replace(first, glue=glue), *rest]
        elif kind in _PUNCTUATION_TAGS:
            words.append(Token(piece, {_PUNCTUATION_TAGS[kind]: ""}, glue))
        elif piece == "'" and words and not glue and words[-1].key.endswith("s"):
            words.append(Token(piece, {Tag.OWNS: ""}, ""))
        elif kind != "ignored":
            words.append(Token(piece, _BRACKETS.get(piece, {}), glue))
    return words


def _without_list_marks(text: str) -> str:
    """Turn the numbers and bullets of a list into punctuation."""
    if re.match(r"(?i)(step )?1[.):]\s", text):
        for number in range(1, 10):
            text = re.sub(rf"(?i)(^|\s)(step )?{number}[.):]\s+(?=\w)", ". ", text, count=1)
    return re.sub(r"(^|\s*\n\s*)[-*•>]\s+", ", ", text)


def _split_word(word: str, lexicon: Lexicon, after_article: bool = False) -> list[Token]:
    """The tokens of a run of letters and digits, which may hold hyphens and apostrophes."""
    key = fold(word)

    def split(parts: Sequence[str], glue: str) -> list[Token]:
        pieces = [_split_word(part, lexicon) for part in parts]
        return [t for first, *rest in pieces for t in (replace(first, glue=glue), *rest)]

    if _NUMBER.fullmatch(word):
        return [Token(word, {Tag.NUMBER: word.replace(",", "")})]
    if key in lexicon.respellings:
        return [Token(each) for each in lexicon.respellings[key].split()]
    if key in lexicon.words:
        return [Token(word)]
    if any(each.isdigit() for each in word):
        if "".join(parts := _ARITHMETIC.findall(word)) == word and len(parts) > 1:
            return split(parts, "")
        measure = _MEASURE.fullmatch(word)
        if measure and not {Tag.UNIT, Tag.ANGLE}.isdisjoint(lexicon.tags_of(measure[2])):
            return split(measure.groups(), "")
        if counted := _COUNTED.fullmatch(word):
            return split(counted.groups(), " ")
        if tuple(key.split("-")) not in lexicon.entries:
            return [Token(word, {Tag.CODE: ""})]
    before, apostrophe, after = word.partition("'")
    if apostrophe and fold(before) in lexicon.elisions:
        return [Token(f"{before}'"), *split([after], "")]
    if key.endswith("'s"):
        return [*_split_word(word[:-2], lexicon), Token(word[-2:], {Tag.OWNS: ""}, "")]
    if len(parts := word.split("-")) > 1:
        is_name = after_article and Tag.VERB in lexicon.tags_of(parts[0])  # "The drop-off bin".
        all_known = all(fold(each) in lexicon.words or each.isdigit() for each in parts)
        if (all_known and not is_name) or Tag.MARKED in lexicon.tags_of(parts[-1]):
            return split(parts, "-")
    for ending, pronoun in lexicon.clitics.items():
        if key.endswith(ending) and Tag.VERB in lexicon.tags_of(key.removesuffix(ending)):
            return [Token(word[: -len(ending)]), Token(pronoun)]
    return [Token(word)]


def entries_at(words: Sequence[Token], start: int, lexicon: Lexicon) -> list[Token]:
    """A token for each entry that starts at a word, the longest first. The last is the word."""
    word, found = words[start], []
    key: tuple[str, ...] = (word.key,)
    tags = {**word.tags, **lexicon.entries.get(key, {})}
    is_past = word.text.lower() in lexicon.past_by_accent
    found.append(Token(word.text, {Tag.STRAY: ""} if is_past else tags, word.glue))
    for end in range(start + 1, len(words)):
        if (key := (*key, words[end].key)) not in lexicon.prefixes:
            break
        later = [each.text for each in words[end + 1 : end + 3] if each.key != "up"]
        following = lexicon.tags_of(later[0]) if later else {}
        has_object = Tag.DET in following and Tag.RELATIVE not in following
        # "You need to grab" describes a noun before it, unless it has an object of its own.
        if key in lexicon.entries and not (has_object and {*lexicon.entries[key]} == {Tag.WANTED}):
            text = join_tokens(words[start : end + 1])
            found.append(Token(text, lexicon.entries[key], word.glue, len(key)))
    return found[::-1]


def longest_entries(words: Sequence[Token], lexicon: Lexicon) -> Iterator[tuple[int, Token]]:
    """The words as a sequence of the longest entries, each with the index of its first word."""
    start = 0
    while start < len(words):
        token = entries_at(words, start, lexicon)[0]
        yield start, token
        start += token.length


def tokens_of(text: str, language: str = "en") -> list[Token]:
    """Split and tag a text in one step."""
    lexicon = load_lexicon(language)
    return [token for _, token in longest_entries(split_words(text, lexicon), lexicon)]


def without_fillers(words: Sequence[Token], lexicon: Lexicon) -> list[Token]:
    """The words without courtesies, hesitations, viewpoints and words that were said twice."""
    kept: list[Token] = []
    words = _without_repeats(words, lexicon)
    for start, token in longest_entries(words, lexicon):
        before = lexicon.tags_of(kept[-1].text) if kept else {}
        after_article = before.get(Tag.DET) == "" and Tag.IT not in before
        is_operator = (
            token.has(Tag.TIMES) and bool(kept) and Tag.NUMBER in {*before, *kept[-1].tags}
        )
        is_name = after_article or before.get(Tag.WRITTEN) is not None
        is_courtesy = token.has(Tag.COURTESY, Tag.VIEW) and not (is_name or is_operator)
        if not (is_courtesy or token.has(Tag.HESITATION) or (token.text == "," and after_article)):
            kept += words[start : start + token.length]
    return _without_repeats(kept, lexicon)


def without_restated_side(words: Sequence[Token], lexicon: Lexicon) -> tuple[list[Token], set[Any]]:
    """The words without the aside of "left of the cup (your left)", and the viewpoint it gives."""

    def viewer_at(index: int) -> Any:
        value = lexicon.tags_of(words[index].text).get(Tag.DET) if index >= 0 else None
        return value if value in ("robot", "picture") else None

    def is_aside(index: int) -> bool:
        is_closed = all(each.has(*PUNCTUATION) for each in words[index + 3 : index + 4])
        is_open = index + 2 < len(words) and words[index].has(Tag.COMMA) and viewer_at(index + 1)
        return bool(is_open and is_closed and words[index + 2].key in ("left", "right"))

    for start in filter(is_aside, range(len(words))):
        side = words[start + 2].key
        if any(words[i].key.startswith(side) and not viewer_at(i - 1) for i in range(start)):
            end = start + (6 if is_aside(start + 3) else 3)  # "(My right, your left)".
            return [*words[:start], *words[end:]], {viewer_at(start + 1)}
    return list(words), set()


def _without_repeats(words: Sequence[Token], lexicon: Lexicon) -> list[Token]:
    kept: list[Token] = []
    for word in words:
        kept.append(word)
        if len(word.key) > 1 and not lexicon.tags_of(word.key).keys().isdisjoint(_SHORT_WORDS):
            keys = [each.key for each in kept[-4:]]
            if keys[-2:-1] == keys[-1:]:
                kept.pop()
            elif len(keys) == 4 and keys[:2] == keys[2:]:
                del kept[-2:]
    return kept
