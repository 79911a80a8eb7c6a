"""Corrects typos in function words. The recogniser corrects typos in the names of objects."""

import functools
from collections.abc import Iterator, Sequence
from itertools import combinations

from edge_vla_reasoning.interpreters.grammar.lexicon import Lexicon
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token
from edge_vla_reasoning.spelling import fold, one_typo_away
from edge_vla_reasoning.wordlists import REAL_WORDS

_MAX_REPAIRS = 24  # Corrections that are tried singly.
_MAX_PAIRED = 6  # Corrections that are also tried in pairs.
_OPERATOR_TAGS = (Tag.PLUS, Tag.MINUS, Tag.TIMES, Tag.DIVIDE)
# Words that are safe to restore when their letters are swapped.
_TRANSPOSABLE_TAGS = (
    *(
        Tag.DET,
        Tag.LINK,
        Tag.NOT,
        Tag.NEVER,
        Tag.DONT,
        Tag.SIDE,
        Tag.EXTREME,
        Tag.NUMERAL,
        Tag.COLOUR,
    ),
    *(Tag.FORM, Tag.CARD, Tag.LETTER, Tag.THEN, Tag.AND, Tag.NUMBER, *_OPERATOR_TAGS),
)
_NOUNS_AFTER_ARTICLE = ("form", "tow")  # Real words after an article. Otherwise "from" and "two".
# Pairs of words that are split when the space between them is missing.
_RUN_TOGETHER = ((Tag.COLOUR, Tag.FORM), (Tag.LINK, Tag.DET), (Tag.VERB, Tag.DET))


@functools.cache
def _words_tagged(lexicon: Lexicon, *tags: Tag, longest: int = 2) -> frozenset[str]:
    """The words of the entries that have one of the tags, and at most ``longest`` words."""
    keys = (key for key, entry in lexicon.entries.items() if any(tag in entry for tag in tags))
    words = ((word, len(key)) for key in keys if len(key) <= longest for word in key)
    return frozenset(word for word, n in words if word.isalpha() and (n == 1 or len(word) > 2))


def correct_certain_typos(words: Sequence[Token], lexicon: Lexicon) -> list[Token]:
    """Correct typos that would otherwise be taken for names: "teh", "onthe", "gren cube"."""
    corrected: list[Token] = []
    words = list(words)
    for index, word in enumerate(words):
        typed = fold(word.text)
        before = lexicon.tags_of(corrected[-1].text) if corrected else {}
        is_article = lexicon.tags_of(word.key).get(Tag.TYPO_FOR) == "the" and index + 1 < len(words)
        if (
            is_article
            and not {Tag.VERB, Tag.LINK, Tag.PARTICLE}.isdisjoint(before)
            and word.text.islower()
        ):
            corrected.append(Token("the"))
            continue
        if meant := _meant_here(corrected, words[index : index + 3], lexicon):
            corrected += meant
            continue
        if word.tags or typed in lexicon.words or typed in REAL_WORDS:
            corrected.append(word)
            continue
        if pair := _with_space_moved(typed, words[index + 1 : index + 2], lexicon):
            corrected.append(Token(pair[0]))
            words[index + 1] = Token(pair[1])
            continue
        after_article = bool(corrected) and fold(corrected[-1].text) in _words_tagged(
            lexicon, Tag.DET, longest=1
        )
        if (  # A doubled last letter, as in "putt".
            not after_article
            and typed[-2:] == typed[-1:] * 2
            and typed[:-1] in _short_function_words(lexicon)
        ):
            corrected.append(Token(typed[:-1]))
            continue
        if after_article and typed in _NOUNS_AFTER_ARTICLE:
            corrected.append(word)
            continue
        neighbours = {fold(each.text) for each in (*corrected[-1:], *words[index + 1 : index + 2])}
        repair = _certain_repair(typed, neighbours, lexicon)
        corrected += map(Token, repair) if repair else [word]
    return corrected


def _meant_here(earlier: Sequence[Token], words: Sequence[Token], lexicon: Lexicon) -> list[Token]:
    """The repair of a real English word that cannot stand between its neighbours, or nothing."""
    if lexicon.language != "en" or not earlier:
        return []
    typed, second, third = [*(each.key for each in words), "", ""][:3]
    before, after = lexicon.tags_of(earlier[-1].text), lexicon.tags_of(second)
    is_noun_next = second in ("the", "you", "me", "your", "my")
    is_verb_here = not {Tag.DET, Tag.AND, Tag.LINK, Tag.PLURAL, Tag.OPENER}.isdisjoint(before)
    is_colour_changed = Tag.COLOUR in before and Tag.COLOUR in lexicon.tags_of(third)
    if typed == "no" and second == "the" and is_colour_changed:  # "The red no the green cup".
        comma = Token(",", {Tag.COMMA: ""}, "")
        return [comma, words[0], comma]
    is_to_viewer = second in ("to", "too") and third in ("you", "me")
    repairs = {
        "closet": (
            "closest",
            is_to_viewer or (second == "to" and Tag.DET not in before),
        ),
        "too": ("to", is_noun_next and (Tag.NEAREST in before or earlier[-1].key == "close")),
        "form": ("from", is_noun_next and not is_verb_here),
        "you're": ("your", Tag.SIDE in after and Tag.LINK in before),
        "youre": ("your", Tag.SIDE in after and Tag.LINK in before),
        "you": ("your", second in ("left", "right") and earlier[-1].key == "on"),
        "one": ("on", second in ("the", "top") and earlier[-1].key in ("it", "them")),
    }
    meant, is_sure = repairs.get(typed, ("", False))
    return [Token(meant)] if is_sure else []


def _short_function_words(lexicon: Lexicon) -> frozenset[str]:
    return _words_tagged(lexicon, Tag.VERB, Tag.LINK, Tag.DET, Tag.PARTICLE, Tag.IT, longest=1)


def _with_space_moved(typed: str, following: Sequence[Token], lexicon: Lexicon) -> list[str]:
    """The two words with a misplaced space corrected, as for "ont he". Empty if there is none."""
    if not following or following[0].tags:
        return []
    both = typed + fold(following[0].text)
    pairs = ([both[:cut], both[cut:]] for cut in (len(typed) - 1, len(typed) + 1))
    return next(
        (p for p in pairs if set(p) <= _short_function_words(lexicon) and min(map(len, p)) > 1), []
    )


def _certain_repair(typed: str, neighbours: set[str], lexicon: Lexicon) -> list[str]:
    """The one or two words that were surely meant, given the ``neighbours``. Empty if unsure."""
    known = _words_tagged(lexicon, *_TRANSPOSABLE_TAGS) | _words_tagged(
        lexicon, Tag.COURTESY, longest=1
    )
    for each in one_typo_away(typed, known):
        is_plural = typed == f"{each}s"
        if sorted(each) == sorted(typed) or (len(each) >= 7 and not is_plural):
            return [each]
    colours, forms = (_words_tagged(lexicon, tag, longest=1) for tag in (Tag.COLOUR, Tag.FORM))
    for kind, partners in ((colours, forms), (forms, colours)):
        # Do not correct a replaced letter, which often gives a real word ("bell" and "ball").
        candidates = [each for each in one_typo_away(typed, kind) if len(each) != len(typed)]
        if len(typed) <= 3:  # Add only vowels to a short word: "tea" is not "teal".
            candidates = [each for each in candidates if set(each) <= {*typed, *"aeiou"}]
        if (
            candidates
            and candidates[0][0] == typed[0]
            and (neighbours & partners or set(candidates[0]) == set(typed))
        ):
            return candidates[:1]
    for first, second in _RUN_TOGETHER:
        for cut in range(2, len(typed) - 2):
            halves = [typed[:cut], typed[cut:]]
            tags = [lexicon.tags_of(half) for half in halves]
            if first in tags[0] and second in tags[1]:
                return halves
    return []


def typo_guesses(words: Sequence[Token], lexicon: Lexicon) -> Iterator[list[Token]]:
    """Variants with one or two uncertain corrections, for a sentence that does not parse."""
    known = _words_tagged(lexicon, Tag.VERB, Tag.GOES, Tag.LINK, Tag.COURTESY, Tag.NUMBER)
    known |= _words_tagged(lexicon, Tag.DET, *_OPERATOR_TAGS)
    guesses = []
    for index, word in enumerate(words):
        typed = fold(word.text)
        if word.has(Tag.QUOTED):
            continue
        repairs = [lexicon.tags_of(typed).get(Tag.TYPO_FOR, "")]
        following = fold(words[index + 1].text) if index + 1 < len(words) else ""
        if Tag.HALT in lexicon.tags_of(typed) and Tag.DET not in lexicon.tags_of(following):
            continue  # "No" is "on" only before an article.
        if Tag.LINK in lexicon.tags_of(typed) and Tag.DET in lexicon.tags_of(following):
            continue  # In "on the mat", "on" is no slip for "and".
        if not word.tags and typed not in lexicon.words and typed not in REAL_WORDS:
            repairs = [each for each in one_typo_away(typed, known) if _is_likely_typo(typed, each)]
            if following in _words_tagged(lexicon, Tag.VERB):
                repairs += one_typo_away(typed, _words_tagged(lexicon, Tag.NEVER, Tag.DONT))
            if len(typed) == 2 and index == 0:
                verbs = sorted(_words_tagged(lexicon, Tag.VERB, longest=1))
                repairs += [each for each in verbs if typed in (each[:-1], each[::2])]
        guesses += [(index, each) for each in repairs if each]
    pairs = [pair for pair in combinations(guesses[:_MAX_PAIRED], 2) if pair[0][0] != pair[1][0]]
    for chosen in map(dict, [*([each] for each in guesses[:_MAX_REPAIRS]), *pairs]):
        yield [Token(chosen[i]) if i in chosen else word for i, word in enumerate(words)]


def _is_likely_typo(typed: str, word: str) -> bool:
    """Whether ``typed`` keeps the word's first letter, and is not an inflection like "moved"."""
    return word[0] in typed[:2] and typed not in (f"{word}d", f"{word}s", f"{word[:-1]}te")
