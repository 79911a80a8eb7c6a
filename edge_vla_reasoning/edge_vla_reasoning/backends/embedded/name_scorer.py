"""Scores how well a name fits artwork, in a way that can be compared with a fixed threshold.

Raw SigLIP2 scores are unsuitable: "goose" on a swan may equal "farm animal" on a cow. The
vocabulary separates them: "goose" is *listed* in it and "swan" beats it, whereas "farm animal" is
not listed and is closest in meaning to "cow".
"""

from collections.abc import Callable, Iterable
from math import inf

import numpy as np
from scipy.special import expit

from edge_vla_reasoning.backends.embedded.calibration import (
    HAND_SET,
    WEIGHTS,
    Evidence,
    shortfall_of,
)
from edge_vla_reasoning.backends.embedded.siglip import Vectors
from edge_vla_reasoning.backends.embedded.vocabulary import LOGO, VESSEL_CATEGORIES, Vocabulary

# Adjustments in logits that are set by hand.
_NOT_HOLLOW_HANDICAP = 4.0  # Penalty on non-container names when the entity is hollow.
_VAGUENESS_CREDIT = 1.0  # Bonus for hints: "something to wear" scores lower than "hat".
_BEATEN_WEIGHT_FOR_PEOPLE = 1.0  # Extra penalty, since any face scores well for "man in a hat".


class NameScorer:
    """Computes a name's shortfall for a card or an evenly painted solid. See `calibration`."""

    def __init__(
        self, vocabulary: Vocabulary, phrase_vector: Callable[[str], Vectors], logit_scale: float
    ) -> None:
        self._vocabulary, self._phrase_vector, self._scale = vocabulary, phrase_vector, logit_scale
        self._is_logo = np.array(vocabulary.categories) == LOGO
        can_be_hollow = np.isin(vocabulary.categories, VESSEL_CATEGORIES)
        self._unlikely_if_hollow = ~can_be_hollow * np.float32(_NOT_HOLLOW_HANDICAP)
        # Subtract the mean embedding, separately for logos, so that cosines compare meaning only.
        self._centres = {
            is_logo: vocabulary.vectors[self._is_logo == is_logo].mean(axis=0)
            for is_logo in (False, True)
        }
        self._centred_vectors = {
            is_logo: _unit(vocabulary.vectors - centre) for is_logo, centre in self._centres.items()
        }

    def listed_logits(self, picture: Vectors, *, is_hollow: bool = False) -> Vectors:
        """The score of each listed name. For a hollow entity, non-containers are penalised."""
        logits = self._scale * (self._vocabulary.vectors @ picture)
        return logits - self._unlikely_if_hollow if is_hollow else logits

    def lag(self, name: str, picture: Vectors, *, is_hollow: bool) -> float:
        """By how many logits the best listed name beats this one."""
        best = float(self.listed_logits(picture, is_hollow=is_hollow).max())
        return best - self._scale * float(self._phrase_vector(name) @ picture)

    def lead(self, name: str, rival: str, picture: Vectors) -> float:
        """By how many logits the name beats its rival."""
        return self._scale * float(
            (self._phrase_vector(name) - self._phrase_vector(rival)) @ picture
        )

    def least_shortfall(
        self, names: Iterable[str], picture: Vectors, *, is_hollow: bool, enough: float
    ) -> float:
        """The lowest shortfall among several wordings, stopping early at ``enough`` or less.

        Each unlisted wording costs a pass of the text encoder, so listed ones are tried first, and
        then the longest.
        """
        listed, least = self._vocabulary.names, inf
        for name in sorted(names, key=lambda each: (each not in listed, -len(each), each)):
            least = min(least, self.shortfall(name, picture, is_hollow=is_hollow))
            if least <= enough:
                break
        return least

    def shortfall(self, name: str, picture: Vectors, *, is_hollow: bool = False) -> float:
        best = int(self.listed_logits(picture, is_hollow=is_hollow).argmax())
        if name == self._vocabulary.categories[best]:
            return 0.0
        return shortfall_of(self.evidence(name, picture, is_hollow=is_hollow), WEIGHTS["artwork"])

    def evidence(self, name: str, picture: Vectors, *, is_hollow: bool = False) -> Evidence:
        logits = self.listed_logits(picture, is_hollow=is_hollow)
        category = self._vocabulary.categories[int(logits.argmax())]
        # Append "logo", because SigLIP2 associates a logo with its products only in such phrases.
        is_logo = category == LOGO
        phrase = self._phrase_vector(f"{name} {LOGO}" if is_logo and LOGO not in name else name)
        score = self._scale * float(phrase @ picture)
        beaten_by = max(float(logits.max()) - score, 0.0)

        # How close the phrase is in meaning to each listed name.
        closeness = self._centred_vectors[is_logo] @ _unit(phrase - self._centres[is_logo])
        if is_logo:
            closeness = np.where(self._is_logo, closeness, 0.0)
        nearest = max(float(closeness.max()), 0.3)
        posterior = np.exp(logits - logits.max())
        # 1 if the picture shows the listed name that is closest in meaning to the phrase.
        agreement = float(posterior @ closeness / posterior.sum()) / nearest
        if is_logo:  # Most logos are not listed, so trust a phrase that outscores every listed one.
            agreement += (1.0 - agreement) * float(expit(score - logits.max()))
        # From 0 to 1: how nearly the phrase is a synonym of some listed name.
        is_listed = float(np.clip((nearest - 0.6) / 0.3, 0.0, 1.0))

        hand_set = _VAGUENESS_CREDIT * (nearest < 0.5 < agreement and not is_logo)
        return {
            "score": score,
            "agreement": agreement,
            "beaten": is_listed * beaten_by,
            "is_logo": float(is_logo),  # Any phrase scores higher if it ends in "logo".
            HAND_SET: -_BEATEN_WEIGHT_FOR_PEOPLE * beaten_by if category == "person" else hand_set,
        }


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
