"""Mends slips in the words that give a sentence its structure. Names are mended by the model."""

import functools
from collections.abc import Iterator, Sequence
from itertools import combinations

from edge_vla_reasoning.interpreters.grammar.clauses import VERBS
from edge_vla_reasoning.interpreters.grammar.spelling import one_slip_away
from edge_vla_reasoning.interpreters.grammar.tokens import Lexicon, Tag, Token, fold

_MAX_REPAIRS = 24
_MAX_PAIRED = 6
_SUMS = (Tag.PLUS, Tag.MINUS, Tag.TIMES, Tag.DIVIDE)
_JUMBLED = (
    *(Tag.DET, Tag.LINK, Tag.NOT, Tag.NEVER, Tag.SIDE, Tag.EXTREME, Tag.NUMERAL, Tag.COLOUR),
    *(Tag.FORM, Tag.CARD, Tag.LETTER, Tag.THEN, Tag.AND, Tag.NUMBER, *_SUMS),
)
_RUN_TOGETHER = ((Tag.COLOUR, Tag.FORM), (Tag.LINK, Tag.DET), (Tag.MOVE, Tag.DET))


@functools.cache
def _listed(lexicon: Lexicon, *tags: Tag, longest: int = 2) -> frozenset[str]:
    keys = (key for key, entry in lexicon.entries.items() if any(tag in entry for tag in tags))
    return frozenset(word for key in keys if len(key) <= longest for word in key if word.isalpha())


def mend_certain_typos(words: Sequence[Token], lexicon: Lexicon) -> list[Token]:
    """Mend what would otherwise pass for a name: "teh", "nxet", "onthe" and "gren cube"."""
    mended: list[Token] = []
    words = list(words)
    for index, word in enumerate(words):
        typed = fold(word.text)
        if word.tags or typed in lexicon.words:
            mended.append(word)
            continue
        if pair := _with_space_moved(typed, words[index + 1 : index + 2], lexicon):
            mended.append(Token(pair[0]))
            words[index + 1] = Token(pair[1])
            continue
        after_article = bool(mended) and fold(mended[-1].text) in _listed(
            lexicon, Tag.DET, longest=1
        )
        if not after_article and typed[-2:] == typed[-1:] * 2 and typed[:-1] in _joints(lexicon):
            mended.append(Token(typed[:-1]))
            continue
        beside = {fold(each.text) for each in (*mended[-1:], *words[index + 1 : index + 2])}
        repair = _certain_repair(typed, beside, lexicon)
        mended += map(Token, repair) if repair else [word]
    return mended


def _joints(lexicon: Lexicon) -> frozenset[str]:
    return _listed(lexicon, *VERBS, Tag.LINK, Tag.DET, Tag.PARTICLE, Tag.IT, longest=1)


def _with_space_moved(typed: str, following: Sequence[Token], lexicon: Lexicon) -> list[str]:
    """As in "ont he"."""
    if not following or following[0].tags:
        return []
    both = typed + fold(following[0].text)
    pairs = ([both[:cut], both[cut:]] for cut in (len(typed) - 1, len(typed) + 1))
    return next((p for p in pairs if set(p) <= _joints(lexicon) and min(map(len, p)) > 1), [])


def _certain_repair(typed: str, beside: set[str], lexicon: Lexicon) -> list[str]:
    known = _listed(lexicon, *_JUMBLED) | _listed(lexicon, Tag.COURTESY, longest=1)
    for each in one_slip_away(typed, known):
        is_plural = typed == f"{each}s"
        if sorted(each) == sorted(typed) or (len(each) >= 7 and not is_plural):
            return [each]
    colours, forms = (_listed(lexicon, tag, longest=1) for tag in (Tag.COLOUR, Tag.FORM))
    for kind, partners in ((colours, forms), (forms, colours)):
        # One wrong letter often makes another word: a "red bell" is no ball.
        near = [each for each in one_slip_away(typed, kind) if len(each) != len(typed)]
        if len(typed) <= 3:  # With another consonant it is another word: "tea" is no "teal".
            near = [each for each in near if set(each) <= {*typed, *"aeiou"}]
        if near and near[0][0] == typed[0] and (beside & partners or set(near[0]) == set(typed)):
            return near[:1]
    for first, second in _RUN_TOGETHER:
        for cut in range(2, len(typed) - 2):
            halves = [typed[:cut], typed[cut:]]
            tags = [lexicon.entries.get((half,), {}) for half in halves]
            if first in tags[0] and second in tags[1]:
                return halves
    return []


def with_typos_mended(words: Sequence[Token], lexicon: Lexicon) -> Iterator[list[Token]]:
    """Guesses at one or two, for a sentence that cannot be read as it stands."""
    known = _listed(lexicon, *VERBS, Tag.GOES, Tag.LINK, Tag.COURTESY, Tag.NUMBER)
    known |= _listed(lexicon, Tag.DET, *_SUMS)
    guesses = []
    for index, word in enumerate(words):
        typed = fold(word.text)
        if word.has(Tag.QUOTED):
            continue
        repairs = [lexicon.entries.get((typed,), {}).get(Tag.SLIP_FOR, "")]
        if not word.tags and typed not in lexicon.words:
            repairs = [each for each in one_slip_away(typed, known) if _is_slip(typed, each)]
            following = fold(words[index + 1].text) if index + 1 < len(words) else ""
            if following in _listed(lexicon, *VERBS):
                repairs += one_slip_away(typed, _listed(lexicon, Tag.NEVER))
            if len(typed) == 2 and index == 0:
                verbs = sorted(_listed(lexicon, Tag.MOVE, longest=1))
                repairs += [each for each in verbs if typed in (each[:-1], each[::2])]
        guesses += [(index, each) for each in repairs if each]
    pairs = [pair for pair in combinations(guesses[:_MAX_PAIRED], 2) if pair[0][0] != pair[1][0]]
    for chosen in map(dict, [*([each] for each in guesses[:_MAX_REPAIRS]), *pairs]):
        yield [Token(chosen[i]) if i in chosen else word for i, word in enumerate(words)]


def _is_slip(typed: str, word: str) -> bool:
    """A typo seldom hits a word's first letter, and "moves" or "moved" is none at all."""
    return word[0] in typed[:2] and typed not in (f"{word}d", f"{word}s", f"{word[:-1]}te")
