"""Scores how well a name fits a picture, in a way that can be compared with a fixed threshold.

Raw SigLIP2 scores are unsuitable: "goose" on a swan may equal "farm animal" on a cow. The
vocabulary separates them: "goose" is *listed* in it and "swan" beats it, whereas "farm animal" is
not listed and is closest in meaning to "cow".
"""

from collections.abc import Callable, Iterable
from math import inf

import numpy as np
from scipy.special import expit

from edge_vla_reasoning.backends.embedded.siglip import Vectors
from edge_vla_reasoning.backends.embedded.vocabulary import LOGO, TOP_VIEW, Vocabulary

# The weights of a logistic regression, fitted to names and hints for emoji and logos at 70 px.
_GOOD_FIT = 17.55
_SCORE_WEIGHT = 1.1
_AGREEMENT_WEIGHT = 6.35
_BEATEN_WEIGHT = 0.5
_LOGO_HANDICAP = 2.7  # Offsets the higher score of any phrase that ends in "logo".
# Adjustments in logits that are not part of the regression.
_NOT_HOLLOW_HANDICAP = 4.0  # Penalty on non-container names when the entity is hollow.
_VAGUENESS_CREDIT = 1.0  # Bonus for hints: "something to wear" scores lower than "hat".
_BEATEN_WEIGHT_FOR_PEOPLE = 1.0  # Extra penalty, since any face scores well for "man in a hat".


class NameScorer:
    """Computes a name's *shortfall* in logits: 0 or less for a good fit, 3 for a 50% chance."""

    def __init__(
        self, vocabulary: Vocabulary, phrase_vector: Callable[[str], Vectors], logit_scale: float
    ) -> None:
        self._vocabulary, self._phrase_vector, self._scale = vocabulary, phrase_vector, logit_scale
        self._is_logo = np.array(vocabulary.categories) == LOGO
        can_be_hollow = np.isin(vocabulary.categories, ("tableware", "packaging"))
        self._unlikely_if_hollow = ~can_be_hollow * np.float32(_NOT_HOLLOW_HANDICAP)
        self._top_views = np.stack(list(vocabulary.top_views.values()))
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

    def top_view_scores(self, name: str, picture: Vectors) -> tuple[float, str, float]:
        """The name's logit, the best listed name and its logit, all with the `TOP_VIEW` prompt.

        That prompt raises every score for a top view, so do not compare these with other logits.
        """
        listed = self._top_views @ picture
        own = self._phrase_vector(TOP_VIEW.format(name)) @ picture
        best = list(self._vocabulary.top_views)[int(listed.argmax())]
        return self._scale * float(own), best, self._scale * float(listed.max())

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
        logits = self.listed_logits(picture, is_hollow=is_hollow)
        category = self._vocabulary.categories[int(logits.argmax())]
        if name == category:
            return 0.0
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

        fit = _SCORE_WEIGHT * score + _AGREEMENT_WEIGHT * agreement
        fit -= _BEATEN_WEIGHT * is_listed * beaten_by
        if is_logo:
            fit -= _LOGO_HANDICAP
        elif category == "person":
            fit -= _BEATEN_WEIGHT_FOR_PEOPLE * beaten_by
        elif nearest < 0.5 < agreement:
            fit += _VAGUENESS_CREDIT
        return _GOOD_FIT - fit


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
