"""Finds the word in a name that says nothing about the thing, and so was not understood.

SigLIP2 scores "the owl yonder" as it scores "the owl", so a good match does not vouch for every
word. Adjectives that no picture confirms ("the old key") get the benefit of the doubt.
"""

from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.backends.embedded.recognition import Recogniser
from edge_vla_reasoning.interpreters.grammar.commands import Description
from edge_vla_reasoning.interpreters.grammar.tokens import (
    LANGUAGES,
    Tag,
    fold,
    load_lexicon,
    not_understood,
)

_USEFUL_GAIN = 1.5  # In logits.
_FITS_ALONE = 3.0
_RARE_WORD_FITS_ALONE = -2.0  # Nonsense fits anything fairly well.


def refuse_idle_words(
    wanted: Description, found: Entity, read: Recogniser, *, may_hold_verb: bool = False
) -> None:
    """Raise ``NOT_UNDERSTOOD`` for a word that is out of place and adds nothing to the match."""
    if not read.reads_words:
        return
    words = read.respell(wanted.name).split()
    if len(words) < 2 or wanted.is_written or wanted.only_form:
        return
    for index, word in enumerate(words):
        if _is_vouched_for(word, read) or read.share_read(word, found):
            continue
        is_word = read.senses.is_word(word.removesuffix("s")) or read.senses.is_word(word)
        misplaced = not wanted.has_clause and _ends_in_noun(words[:index], wanted, found, read)
        doubtful = misplaced or not is_word
        could_be_verb = may_hold_verb and (index == 0 or misplaced)
        if could_be_verb or (doubtful and not _helps(words, index, found, read)):
            raise not_understood(f'I could not place the word "{word}".')


def _is_vouched_for(word: str, read: Recogniser) -> bool:
    entries = (load_lexicon(each).entries.get((fold(word),), {}) for each in LANGUAGES)
    tags = {tag for entry in entries for tag in entry}
    listed = {word, word.removesuffix("s")} & {
        *read.judge.listed_words,
        *read.senses.vocabulary.kinds,
    }
    return "'" in word or bool(listed) or Tag.CATEGORY in tags or Tag.FORM in tags


def _ends_in_noun(words: list[str], wanted: Description, found: Entity, read: Recogniser) -> bool:
    """Whether these words already name the thing, so that only another noun could follow."""
    if not words:
        return False
    nouns = (wanted.form, read.listed_name(found).removesuffix(" logo").split()[-1])
    return words[-1] in nouns or read.share_read(" ".join(words), found) == 1


def _helps(words: list[str], index: int, found: Entity, read: Recogniser) -> bool:
    vector = read.vectors([found])[0]
    whole, without = " ".join(words), " ".join(words[:index] + words[index + 1 :])
    gain = read.judge.shortfall(without, vector) - read.judge.shortfall(whole, vector)
    limit = _FITS_ALONE if read.senses.is_word(words[index]) else _RARE_WORD_FITS_ALONE
    return gain >= _USEFUL_GAIN or read.judge.shortfall(words[index], vector) <= limit
