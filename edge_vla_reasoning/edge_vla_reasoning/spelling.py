"""Compares words regardless of case, accents and single typos."""

import functools
import re
import unicodedata
from collections.abc import Iterable

from rapidfuzz.distance import OSA


@functools.lru_cache(4096)
def fold(text: str) -> str:
    """The text in lower case and without accents, which is how words are compared."""
    parts = unicodedata.normalize("NFD", text.casefold())
    return "".join(each for each in parts if not unicodedata.combining(each))


def words_of(text: str) -> list[str]:
    """The folded words and numbers of a text, without punctuation."""
    return re.findall(r"[^\W_]+", fold(text).replace("'", ""))


def one_typo_away(word: str, known: Iterable[str]) -> list[str]:
    """The known words of which ``word`` could be a typo, the likeliest first.

    A typo is one inserted, dropped, replaced or swapped letter. Words of under four letters often
    differ that little, so for them only swapped, dropped and doubled letters count.
    """
    found = []
    for other in known:
        if len(word) < 2 or OSA.distance(word, other, score_cutoff=1) != 1:
            continue
        same_letters = set(word) == set(other)
        dropped = 3 <= len(word) < len(other)
        if same_letters or dropped or min(len(word), len(other)) >= 4:
            found.append((not same_letters, not dropped, other))
    return [other for *_, other in sorted(found)]
