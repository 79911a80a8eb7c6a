"""Refuses a name if one of its words is unrelated to the matched entity, and so not understood.

SigLIP2 scores "the owl yonder" like "the owl", so a good match does not confirm every word. A real
adjective before the noun, as in "the old key", is accepted even if the picture does not confirm it.
"""

from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.refusals import unreadable

# A doubtful word is accepted if it lowers the name's shortfall by this many logits,
_MIN_GAIN_LOGITS = 1.5
# or if its own shortfall is at most this. Non-words fit anything, so their limit is stricter.
_MAX_WORD_SHORTFALL = 3.0
_MAX_NON_WORD_SHORTFALL = -2.0


def refuse_unexplained_words(
    wanted: Description,
    found: Entity,
    reader: EntityReader,
    interpreter: Interpreter,
    may_hold_verb: bool,
) -> None:
    """Raise ``NOT_UNDERSTOOD`` for a non-word, or a word after the noun, that does not fit.

    With ``may_hold_verb``, the command had no known verb, so an unknown first word is refused too.
    """
    words = reader.correct_spelling(wanted.name).split()
    if len(words) < 2 or wanted.is_written or wanted.only_form:
        return
    for index, word in enumerate(words):
        spellings = (word, word.removesuffix("s"))
        is_known = "'" in word or any(map(reader.vocabulary.knows, spellings))
        if is_known or interpreter.look_up(word).is_generic_noun or reader.share_read(word, found):
            continue
        follows_noun = not wanted.has_clause and _ends_in_noun(words[:index], wanted, found, reader)
        # On a real thing, a non-word before the noun may be a brand, which is checked as a quality.
        may_be_brand = reader.is_photo(found) and index < len(words) - 1
        is_word = may_be_brand or any(map(reader.features.is_word, spellings))
        is_doubtful = follows_noun or not is_word
        could_be_verb = may_hold_verb and (index == 0 or follows_noun)
        if could_be_verb or (is_doubtful and not _improves_match(words, index, found, reader)):
            raise unreadable(word)


def _ends_in_noun(
    words: list[str], wanted: Description, found: Entity, reader: EntityReader
) -> bool:
    """Whether these words already name the entity, so that only another noun could follow."""
    if not words:
        return False
    nouns = (wanted.form, reader.listed_name(found).removesuffix(" logo").split()[-1])
    return words[-1] in nouns or reader.share_read(" ".join(words), found) == 1


def _improves_match(words: list[str], index: int, found: Entity, reader: EntityReader) -> bool:
    (vector,), shortfall = reader.vectors([found]), reader.scorer.shortfall
    full_name, name_without_word = " ".join(words), " ".join(words[:index] + words[index + 1 :])
    gain = shortfall(name_without_word, vector) - shortfall(full_name, vector)
    limit = (
        _MAX_WORD_SHORTFALL if reader.features.is_word(words[index]) else _MAX_NON_WORD_SHORTFALL
    )
    return gain >= _MIN_GAIN_LOGITS or shortfall(words[index], vector) <= limit
