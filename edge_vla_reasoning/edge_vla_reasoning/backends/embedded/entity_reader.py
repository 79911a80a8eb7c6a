"""Reads one entity with OCR and SigLIP2: its printed text, its letter or number, and its name."""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from itertools import pairwise
from math import inf

from rapidfuzz.distance import OSA

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache
from edge_vla_reasoning.backends.embedded.photo_scorer import Sighting
from edge_vla_reasoning.backends.embedded.siglip import Vectors
from edge_vla_reasoning.backends.embedded.vocabulary import GLYPH
from edge_vla_reasoning.grounding.labels import is_code, spells, terms_of
from edge_vla_reasoning.spelling import fold, one_typo_away, words_of

_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")
_CONFUSABLE_CHARACTERS = ("0o", "1il|", "x\u00d7", "5s", "2z")  # Characters that OCR confuses.
_LETTERS_TO_DIGITS = str.maketrans("oil|", "0111")
_NO_LOOK_ALIKES = str.maketrans("", "", "01")  # Removes the digits that may be misread letters.
_OCR_CREDIT = 1.5  # Bonus in logits for the character that OCR read, over similar ones.
_GLYPH_MARGIN = 3.0  # How many logits a character may score below the best vocabulary name.
_MIN_PRINT_HEIGHT = 0.2  # Minimum height of large text, as a fraction of the picture's height.
_MIN_RUN_CHARACTERS = 5  # A shorter name may occur inside other print by chance.


class EntityReader:
    """Runs the models for one goal, and stops when that goal is cancelled."""

    def __init__(self, features: FeatureCache, cancel: CancelToken) -> None:
        self.features, self.scorer, self.vocabulary = features, features.scorer, features.vocabulary
        self.photos, self.is_photo = features.photos, features.is_photo
        self._cancel = cancel

    def vectors(self, entities: Sequence[Entity]) -> list[Vectors]:
        """SigLIP2's embedding of each entity's picture."""
        self._cancel.raise_if_cancelled()
        return self.features.picture_vectors(entities, self._cancel)

    def sighting(self, entity: Entity) -> Sighting:
        size_m = entity.size_m if len(entity.points_m) else None
        vector = self.features.photo_vector(entity, self._cancel)
        return Sighting(vector, size_m, entity.is_hollow, self.features.colours(entity))

    def listed_name(self, entity: Entity) -> str:
        """The name in the vocabulary that fits the entity best."""
        return self.vocabulary.names[self._best_listed(entity)]

    def category(self, entity: Entity) -> str:
        """The vocabulary's category of `listed_name`, such as "food"."""
        return self.vocabulary.categories[self._best_listed(entity)]

    def printed(self, entity: Entity) -> str:
        """All the text that OCR finds on the entity."""
        return " ".join(line.text for line in self.features.text_lines(entity, self._cancel))

    def glyph(self, entity: Entity) -> str:
        """The single letter or the number that the entity most likely shows, or ""."""
        leads = self._glyph_leads(entity)
        return max(leads, key=leads.__getitem__, default="")

    def number(self, entity: Entity) -> Fraction | None:
        glyph = self.glyph(entity)
        return Fraction(glyph) if _NUMBER.fullmatch(glyph) else None

    def glyph_lead(self, glyph: str, entity: Entity) -> float:
        """The margin in logits of a character over similar ones, or -inf if it is not shown."""
        text = self._large_print(entity)
        if len(text) == 1 and glyph not in _look_alikes(text):
            return -inf  # OCR has ruled it out, so SigLIP2 need not run.
        return self._glyph_leads(entity).get(glyph, -inf)

    def share_read(self, name: str, entity: Entity) -> float:
        """The fraction of the printed words that are in the name. 0 unless all of it is printed."""
        if is_code(name):
            return self._share_of_code(name, entity)
        wanted, printed = words_of(name), words_of(self.printed(entity))
        if not wanted or len("".join(printed)) < 2:
            return 0.0
        # Tolerate OCR errors, except for a single word on a card, which is rarely misread.
        may_misread = not entity.is_flat or len(printed) > 1
        same = partial(self._is_same_word, may_misread=may_misread)
        wanted_text, text = "".join(wanted), "".join(printed)
        # Ignore spacing, which OCR gets wrong. Allow other differences only for non-words.
        has_non_word = not all(map(self.is_word, wanted + printed))
        may_differ = has_non_word and not is_code(" ".join(printed))
        if wanted_text == text or (
            len(wanted) != len(printed) and may_differ and same(wanted_text, text)
        ):
            return 1.0
        # "KITB" is no typo for the KIT of "KIT A".
        stems = {first for first, second in pairwise(printed) if is_code(second)}
        if any(word[:-1] in stems and not word.endswith("s") for word in wanted):
            return 0.0
        if all(any(same(word, other) for other in printed) for word in wanted):
            return min(len(wanted) / len(printed), 1.0)
        return 0.0

    def is_printed(self, name: str, entity: Entity, *, turned: bool = False) -> bool:
        """Whether the name is in a package's print, whose words OCR often runs together."""
        if self.share_read(name, entity):
            return True
        read = self.features.turned_lines if turned else self.features.text_lines
        text = "".join(words_of(" ".join(line.text for line in read(entity, self._cancel))))
        run = "".join(words_of(name))
        return len(run) >= _MIN_RUN_CHARACTERS and not is_code(name) and run in text

    def is_word(self, word: str) -> bool:
        """Whether this is a real word or its plural."""
        return self.features.is_word(word) or self.features.is_word(word.removesuffix("s"))

    def shows_other_name(self, name: str, entity: Entity) -> bool:
        """Whether a card's text matches the name only in part, such as the same first name.

        SigLIP2 can read text too, and would wrongly score such a card as a match.
        """
        wanted, printed = words_of(name), words_of(self.printed(entity))
        shared = [
            any(_is_similar(word, other) or _is_prefix(word, other) for word in wanted)
            for other in printed
        ]
        return entity.is_flat and any(shared) and not all(shared)

    def correct_spelling(self, name: str) -> str:
        """The name with each non-word replaced by a vocabulary word that is one typo away."""
        listed = self.vocabulary.words

        def correct(word: str) -> str:
            if word in listed or word.removesuffix("s") in listed or self.features.is_word(word):
                return word
            return next(iter(one_typo_away(word, listed)), word)

        return " ".join(map(correct, name.split()))

    def _share_of_code(self, name: str, entity: Entity) -> float:
        """Like `share_read`, but only the words around the code may be misspelt."""
        text = self.printed(entity)
        if len(text) == 1:  # OCR alone confuses single characters.
            return float(self.glyph_lead("".join(terms_of(name)), entity) >= 0)
        wanted, printed = terms_of(name), terms_of(text)
        if "".join(wanted) == "".join(printed):
            return 1.0
        same = partial(self._is_same_word, may_misread=True)
        is_printed = spells("".join(wanted), text) or all(
            spells(term, text) or (not is_code(term) and any(same(term, x) for x in printed))
            for term in wanted
        )
        if not is_printed:
            return 0.0
        return 1.0 if len(wanted) == len(printed) > 1 else min(len(wanted) / len(printed), 0.9)

    def _is_same_word(self, wanted: str, printed: str, *, may_misread: bool) -> bool:
        """Whether two words differ only by a typo or a misreading. Two real words never do."""
        if wanted.removesuffix("s") == printed.removesuffix("s"):
            return True
        shorter, longer = sorted((wanted, printed), key=len)
        if len(shorter) > 2 and shorter.isalpha() and longer == shorter + shorter[-1]:
            return True  # Accept a missing double letter, even if `is_word` accepts it ("coffe").
        if not _is_similar(wanted, printed):
            return False
        if wanted.translate(_LETTERS_TO_DIGITS) == printed.translate(_LETTERS_TO_DIGITS):
            return not (self.is_word(wanted) and self.is_word(printed))
        if self.is_word(printed):
            return not self.is_word(wanted)
        is_one_replaced = len(wanted) == len(printed) and sorted(wanted) != sorted(printed)
        return may_misread or not is_one_replaced

    def _best_listed(self, entity: Entity) -> int:
        if self.is_photo(entity):
            return int(self.photos.listed_logits(self.sighting(entity)).argmax())
        (vector,) = self.vectors([entity])
        return int(self.scorer.listed_logits(vector, is_hollow=entity.is_hollow).argmax())

    def _large_print(self, entity: Entity) -> str:
        lines = self.features.text_lines(entity, self._cancel)
        large = [line for line in lines if line.height >= _MIN_PRINT_HEIGHT] or lines
        return fold("".join(line.text for line in large)).replace(" ", "").strip(".,:'_")

    def _glyph_leads(self, entity: Entity) -> dict[str, float]:
        """Each letter or number that the entity may show, with its margin over similar characters.

        SigLIP2 must confirm a single character, because OCR reads a wheel as O and a candle as 1.
        """
        text = self._large_print(entity)
        if len(text) != 1:
            if any(map(str.isdigit, text)):
                text = text.translate(_LETTERS_TO_DIGITS)
            return {text: inf} if _NUMBER.fullmatch(text) else {}
        logits = self.scorer.listed_logits(self.vectors([entity])[0])
        listed = zip(self.vocabulary.names, self.vocabulary.categories, logits, strict=True)
        scores = {  # From names such as "letter o" and "number 0".
            name[-1]: float(logit)
            for name, category, logit in listed
            if category == GLYPH and name[-2] == " " and name[-1] in _look_alikes(text)
        }
        if not scores:
            return {text: inf} if text.isalpha() and self.category(entity) == GLYPH else {}
        if max(scores.values()) < logits.max() - _GLYPH_MARGIN * (1 if entity.is_flat else 2):
            return {}
        if text in scores and text != "0":  # No bonus for 0: OCR reads nearly every O as 0.
            scores[text] += _OCR_CREDIT
        return {
            glyph: logit - max((scores[other] for other in scores if other != glyph), default=-inf)
            for glyph, logit in scores.items()
        }


def _look_alikes(character: str) -> str:
    return next((each for each in _CONFUSABLE_CHARACTERS if character in each), character)


def _is_prefix(wanted: str, printed: str) -> bool:
    return len(wanted) > 2 and wanted != "the" and printed.startswith(wanted)


def _is_similar(wanted: str, printed: str) -> bool:
    """Whether two words differ only by a plural s, or by one edit per four letters (max. 2)."""
    if wanted.removesuffix("s") == printed.removesuffix("s"):
        return True
    if any(character.isdigit() for character in wanted + printed.translate(_NO_LOOK_ALIKES)):
        return False
    return OSA.distance(wanted, printed) <= min(max(len(wanted), len(printed)) // 4, 2)
