"""Whether a name fits a picture, which SigLIP2's own score is too loose to say.

The score for "goose" on a swan can be that for "farm animal" on a cow. What tells them apart is
the listed vocabulary: "goose" is a listed name and "swan" beats it, whereas "farm animal" is no
listed name and lies closest to "cow".
"""

from collections.abc import Iterable
from math import inf

import numpy as np
from scipy.special import expit

from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache
from edge_vla_reasoning.backends.embedded.vectors import Vectors
from edge_vla_reasoning.backends.embedded.vocabulary import LOGO

# From a logistic fit to names and descriptions of emoji and brand marks seen at 70 px.
_GOOD_FIT = 17.55
_SCORE_WEIGHT = 1.1
_AGREEMENT_WEIGHT = 6.35
_BEATEN_WEIGHT = 0.5
_LOGO_HANDICAP = 2.7  # Any phrase scores higher on a mark once it ends in "logo".
# Not fitted.
_NOT_HOLLOW_HANDICAP = 4.0
_VAGUENESS_CREDIT = 1.0  # "Something to wear" fits a hat less than "hat" does, and rightly.
_BEATEN_WEIGHT_FOR_PEOPLE = 1.0  # Every face fits "man in a hat" fairly well, hat or no hat.


class NameJudge:
    """Measures a name's shortfall in logits: 0 or less for a good fit, and about 3 at even odds."""

    def __init__(self, senses: FeatureCache) -> None:
        self._senses = senses
        self._vocabulary = vocabulary = senses.vocabulary
        self.listed_words = {word for name in vocabulary.names for word in name.split()}
        self._is_logo = np.array(vocabulary.kinds) == LOGO
        can_be_hollow = np.isin(vocabulary.kinds, ("tableware", "packaging"))
        self._unlikely_if_hollow = np.where(can_be_hollow, 0, _NOT_HOLLOW_HANDICAP).astype(
            np.float32
        )
        # All names share much of their direction, and all logos more. Meaning is in the rest.
        self._centres = {
            is_logo: vocabulary.vectors[self._is_logo == is_logo].mean(axis=0)
            for is_logo in (False, True)
        }
        self._meanings = {
            is_logo: _unit(vocabulary.vectors - centre) for is_logo, centre in self._centres.items()
        }

    def listed_logits(self, picture: Vectors, *, is_hollow: bool = False) -> Vectors:
        """The score of each listed name. Depth has a say: what is hollow is hardly an egg."""
        logits = self._senses.logit_scale * (self._vocabulary.vectors @ picture)
        return logits - self._unlikely_if_hollow if is_hollow else logits

    def least_shortfall(
        self, names: Iterable[str], picture: Vectors, *, is_hollow: bool, enough: float
    ) -> float:
        """That of the best wording, or of the first found to be ``enough`` or less.

        Each new wording costs a pass of the text tower, so listed ones go first, then the fullest.
        """
        listed, least = self._vocabulary.names, inf
        for name in sorted(names, key=lambda each: (each not in listed, -len(each), each)):
            least = min(least, self.shortfall(name, picture, is_hollow=is_hollow))
            if least <= enough:
                break
        return least

    def shortfall(self, name: str, picture: Vectors, *, is_hollow: bool = False) -> float:
        logits = self.listed_logits(picture, is_hollow=is_hollow)
        kind = self._vocabulary.kinds[int(logits.argmax())]
        if name == kind:
            return 0.0
        # A mark stands for what its owner makes, and that is learnt under the word "logo".
        is_logo = kind == LOGO
        phrase = self._senses.phrase_vector(
            f"{name} {LOGO}" if is_logo and LOGO not in name else name
        )
        score = self._senses.logit_scale * float(phrase @ picture)
        beaten_by = max(float(logits.max()) - score, 0.0)

        closeness = self._meanings[is_logo] @ _unit(phrase - self._centres[is_logo])
        if is_logo:
            closeness = np.where(self._is_logo, closeness, 0.0)
        nearest = max(float(closeness.max()), 0.3)
        belief = np.exp(logits - logits.max())
        # 1 if the picture shows the listed name that is closest in meaning to the phrase.
        agreement = float(belief @ closeness / belief.sum()) / nearest
        if is_logo:  # Most marks are not listed. A phrase that beats the list is its own witness.
            agreement += (1.0 - agreement) * float(expit(score - logits.max()))
        is_listed = float(np.clip((nearest - 0.6) / 0.3, 0.0, 1.0))

        fit = _SCORE_WEIGHT * score + _AGREEMENT_WEIGHT * agreement
        fit -= _BEATEN_WEIGHT * is_listed * beaten_by
        if is_logo:
            fit -= _LOGO_HANDICAP
        elif kind == "person":
            fit -= _BEATEN_WEIGHT_FOR_PEOPLE * beaten_by
        elif nearest < 0.5 < agreement:
            fit += _VAGUENESS_CREDIT
        return _GOOD_FIT - fit


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
