"""Reads words as the description of things, and never as an order."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from edge_vla_reasoning.interpreters.grammar.clauses import VERBS
from edge_vla_reasoning.interpreters.grammar.commands import Description
from edge_vla_reasoning.interpreters.grammar.parser import parse_answer
from edge_vla_reasoning.interpreters.grammar.tokens import (
    LANGUAGES,
    Tag,
    Token,
    load_lexicon,
    spell,
    split_words,
    tag_words,
)

_PLURAL_ENDINGS = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"))
_UNQUOTED_WORD = re.compile(r""""[^"]*"|[A-Za-z]{4,}""")


def tokens_of(words: str, language: str = "en") -> list[Token]:
    return tag_words(split_words(words), load_lexicon(language))


def is_order(words: str) -> bool:
    """Whether it starts as "move the ..." does. In "plant pot" the first word is no verb."""
    for language in LANGUAGES:
        tokens = [t for t in tokens_of(words, language) if not t.has(Tag.COURTESY, Tag.OPENER)]
        if len(tokens) > 1 and tokens[0].has(*VERBS, Tag.UNSUPPORTED, Tag.NEVER):
            verb, following = tokens[:2]
            if verb.has(Tag.MOVE_IT) or following.has(Tag.DET, Tag.IT, Tag.EVERY, Tag.COLOUR):
                return True
    return False


def read_noun_phrase(words: str, knows: Callable[[str], bool]) -> Description | None:
    """The description, or None if the grammar has no place for some word."""
    count, words = _take_count(words.strip(), knows)
    words = _UNQUOTED_WORD.sub(lambda word: _singular(word.group(), knows), words)
    tokens = tokens_of(words)
    if not tokens:
        return None
    if tokens[0].link and len(tokens) > 1:
        wordings = [f"the thing {words}"]
    elif tokens[0].has(Tag.ANSWER, Tag.OPENER, Tag.HALT, *VERBS):  # "Robot" and "stop sign".
        wordings = [f"the {words}"]
    else:
        wordings = [words, f"the {words}"]
    wanted = next(filter(None, map(parse_answer, wordings)), None)
    if wanted is None or wanted.ordinal:
        return None
    return replace(wanted, count=count, several=True) if count else wanted


def _take_count(words: str, knows: Callable[[str], bool]) -> tuple[int, str]:
    """In "two cards" the number counts them, where in "the two card" it is printed on one."""
    tokens = tokens_of(words)
    if tokens and tokens[0].has(Tag.DET):
        tokens = tokens[1:]
    head = list(takewhile(lambda token: not token.link, tokens))
    numbers = [token.tags.get(Tag.NUMBER, "") for token in head]
    if len(head) < 2 or not numbers[0].isdigit() or any(numbers[1:]):
        return 0, words
    if not _known_stem(head[-1].text, knows):
        return 0, words
    return int(numbers[0]), spell(tokens[1:])


def _singular(word: str, knows: Callable[[str], bool]) -> str:
    """The models and the lexicon know "fox" and "card" better than their plurals."""
    return word if _is_known(word.lower(), knows) else _known_stem(word, knows) or word


def _known_stem(word: str, knows: Callable[[str], bool]) -> str:
    """The known noun of which the word is the plural, or ""."""
    lower = word.lower()
    stems = (lower.removesuffix(old) + new for old, new in _PLURAL_ENDINGS if lower.endswith(old))
    return next((stem for stem in stems if _is_known(stem, knows)), "")


def _is_known(noun: str, knows: Callable[[str], bool]) -> bool:
    return (noun,) in load_lexicon("en").entries or knows(noun)
