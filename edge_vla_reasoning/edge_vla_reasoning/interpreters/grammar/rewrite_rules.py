"""Rewrites idiomatic wordings as plain commands, by the rules in ``LANGUAGE.rules.txt``.

A rule is ``PATTERN => WORDS``, and ``name = PATTERN`` defines ``<name>``. In a pattern:

    (a|b c)  either        [a]  optional        *  the group before, up to ten times
    {a}      kept, as $1 and so on in WORDS     &(a), !(a)  what must or must not come next
    <TAG>    an entry of the lexicon            X  some words        W  one word
    ^        the start of a clause              $  the end of one    END  the end of the text
    REMARK   words that are dropped, unless one of them denies, doubts or postpones

A rule drops only the words that it spells out, and a REMARK. Quotations match only X and W.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from edge_vla_reasoning.interpreters.grammar.tokens import (
    Lexicon,
    Tag,
    Token,
    spans,
    split_words,
    tag_words,
)
from edge_vla_reasoning.spelling import fold

_WORD = r"(?:(?![,.?] )[^ ]+ )"
_SYNTAX = {
    "(": "(?:",
    "&(": "(?=",
    "!(": "(?!",
    "[": "(?:",
    "]": ")?",
    "{": "(",
    "}": ")",
    ")": ")",
    "|": "|",
    "*": "{0,10}",  # Bounded, to limit regular expression backtracking.
    "W": _WORD,
    "X": f"{_WORD}{{1,14}}?",
    "REMARK": f"(?P<remark>{_WORD}{{1,10}}?)",
    "$": r"(?=[,.?] |$)",
    "END": r"(?=(?:[,.?] )*$)",
}
_ELEMENT = re.compile(r"\\.|<\w+>|[&!]\(|[][(){}|*]|[^][(){}|*\s]+")
# Words that change a command's meaning. A REMARK that contains one is never dropped.
_ESSENTIAL_TAGS = (
    Tag.NEVER,
    Tag.NOT,
    Tag.HALT,
    Tag.CONDITION,
    Tag.PROVISO,
    Tag.CORRECTION,
    Tag.WITHOUT,
)
_MAX_USES = 12  # How often one rule may be applied to one instruction.


@dataclass(frozen=True)
class _Rule:
    """A compiled rule. An integer in the replacement stands for that group of the pattern."""

    pattern: re.Pattern[str]
    starts_clause: bool
    replacement: tuple[Token | int, ...]


def apply_rewrite_rules(words: Sequence[Token], lexicon: Lexicon) -> list[Token]:
    """Drop the courtesies, then apply each of the language's rules in order."""
    kept: list[Token] = []
    for start, end, tags in spans(words, lexicon):
        if Tag.COURTESY not in tags or Tag.TIMES in tags:
            kept += words[start:end]
    text = _Text(kept, lexicon)
    for rule in _rules(lexicon):
        position = 0
        for _ in range(_MAX_USES):
            if (found := text.rewritten(rule, position)) is None:
                break
            text, position = found
    return text.words


class _Text:
    """A list of words, and the same words as one string for the patterns to match."""

    def __init__(self, words: Sequence[Token], lexicon: Lexicon) -> None:
        self.words = [  # Remove the commas left over from dropped words such as "please".
            word
            for word, following in zip(words, [*words[1:], None], strict=False)
            if not word.has(Tag.COMMA)
            or (following and not following.has(Tag.COMMA, Tag.FULL_STOP))
        ]
        self._lexicon = lexicon
        keys = [f"{_key(word)} " for word in self.words]
        self._string = "".join(keys)
        self._offsets = [0, *accumulate(map(len, keys))]
        self._clause_starts = [0]
        for start, end, tags in spans(self.words, lexicon):
            joins = not {Tag.FULL_STOP, Tag.COMMA, Tag.AND, Tag.THEN}.isdisjoint(tags)
            if joins or (Tag.OPENER in tags and self._clause_starts[-1] == start):
                self._clause_starts.append(end)

    def rewritten(self, rule: _Rule, position: int) -> tuple["_Text", int] | None:
        """Apply a rule once, at or after word ``position``. Return the new text and position."""
        starts = self._clause_starts if rule.starts_clause else range(len(self.words))
        for start in (each for each in starts if each >= position):
            match = rule.pattern.match(self._string, self._offsets[start])
            if match is None or self._drops_essential_word(match):
                continue
            words = self.words[:start]
            for part in rule.replacement:
                words += self._group(match, part) if isinstance(part, int) else [part]
            rest = self.words[self._offsets.index(match.end()) :]
            return _Text(words + rest, self._lexicon), len(words)
        return None

    def _group(self, match: re.Match[str], group: int | str) -> list[Token]:
        if match.group(group) is None:
            return []
        start, end = map(self._offsets.index, match.span(group))
        return self.words[start:end]

    def _drops_essential_word(self, match: re.Match[str]) -> bool:
        remark = self._group(match, "remark") if "remark" in match.re.groupindex else []
        return any(token.has(*_ESSENTIAL_TAGS) for token in tag_words(remark, self._lexicon))


def _key(word: Token) -> str:
    """How a word is written in the string that patterns match."""
    if word.has(Tag.FULL_STOP):
        return "?" if "?" in word.text else "."
    if word.has(Tag.COMMA):
        return ","
    return ('"' if word.has(Tag.QUOTED) else "") + (fold(word.text).replace(" ", "") or "_")


@functools.cache
def _rules(lexicon: Lexicon) -> tuple[_Rule, ...]:
    text = Path(__file__).with_name(f"{lexicon.language}.rules.txt").read_text(encoding="utf-8")
    named_patterns: dict[str, str] = {}
    rules = []
    for line in re.sub(r"\n +", " ", text).splitlines():
        if line.startswith("#") or not line:
            continue
        pattern, is_rule, words = line.partition(" =>")
        if not is_rule:
            name, pattern = line.split(" = ")
            named_patterns[name] = f"(?:{_translate(pattern, named_patterns, lexicon)})"
            continue
        replacement: list[Token | int] = []
        for word in words.split():
            replacement += [int(word[1:])] if word.startswith("$") else split_words(word)
        compiled = re.compile(_translate(pattern.removeprefix("^"), named_patterns, lexicon))
        rules.append(_Rule(compiled, pattern.startswith("^"), tuple(replacement)))
    return tuple(rules)


def _translate(pattern: str, named_patterns: dict[str, str], lexicon: Lexicon) -> str:
    """Convert a rule's pattern to a regular expression."""
    parts = []
    for element in _ELEMENT.findall(pattern):
        if element in _SYNTAX:
            parts.append(_SYNTAX[element])
        elif element.startswith("<"):
            parts.append(
                named_patterns.get(element[1:-1]) or _any_entry(Tag[element[1:-1]], lexicon)
            )
        else:
            words = split_words(element.removeprefix("\\"))
            parts += [re.escape(_key(word)) + " " for word in words]
    return "".join(parts)


def _any_entry(tag: Tag, lexicon: Lexicon) -> str:
    """A regular expression for any entry of the lexicon that has the tag, the longest first."""
    keys = sorted((key for key, tags in lexicon.entries.items() if tag in tags), key=len)
    options = [" ".join(map(re.escape, key)) for key in reversed(keys)]
    return f"(?:(?:{'|'.join(options + ['[0-9]+'] * (tag is Tag.NUMBER))}) )"
