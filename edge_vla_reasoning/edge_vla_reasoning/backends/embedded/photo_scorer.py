"""Scores how well a name fits the photograph of a real thing, given its measured size.

The name competes with the vocabulary. Listed kinds of it count for it ("soup can" for "can"), more
general names count for neither side ("can" for "bean can"), and all others count against it.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.description import Colour
from edge_vla_reasoning.backends.embedded.calibration import WEIGHTS, Evidence, shortfall_of
from edge_vla_reasoning.backends.embedded.siglip import Vectors
from edge_vla_reasoning.backends.embedded.vocabulary import PHOTO, VESSEL_CATEGORIES, Vocabulary
from edge_vla_reasoning.wordlists import loosely_covers, singulars

# Priors, as penalties in logits. They are set by hand, since the calibration set has no depth.
_USUAL_SIZE_RATIO = 1.3  # A side may differ from the typical one by this factor at no cost.
_SIZE_SPREAD = 0.25  # Standard deviation of the log ratio beyond that.
_SIZE_ERROR_M = 0.01  # Added to both sides of the ratio, since depth cannot resolve less.
_MAX_SIZE_PENALTY = 4.0  # A thing may be a toy, or partly hidden.
_NOT_ON_TABLES_PENALTY = 3.0  # For a name such as "sofa" or "moon".
_UNKNOWN_SIZE_PENALTY = 1.0  # For an unlisted name, or a bare shape.
_NOT_A_VESSEL_PENALTY = 2.0  # If the thing is hollow.
_LOOSE_KIND_PENALTY = 2.0  # A mug passes for "the cup", but a cup is preferred.
_WRONG_COLOUR_PENALTY = 4.0  # If the thing has none of the colours that the name comes in.
_USUAL_COLOUR_SHARE = 0.4  # From this fraction of those colours on, there is no penalty.
_MIN_SYNONYM_COSINE = 0.8  # Between centred text embeddings.
_MAX_PHRASES = 256


class Sighting(NamedTuple):
    """A thing's picture embedding, and what was measured of it. Size and colours may be unknown."""

    vector: Vectors
    size_m: FloatArray | None = None
    is_hollow: bool = False
    colours: Mapping[Colour, float] | None = None


class _Meaning(NamedTuple):
    """How a phrase relates to each listed name."""

    kinds: NDArray[np.bool_]
    loose_kinds: NDArray[np.bool_]
    more_general: NDArray[np.bool_]


class PhotoScorer:
    """Computes a name's shortfall for a photo. See `calibration`."""

    def __init__(
        self, vocabulary: Vocabulary, phrase_vector: Callable[[str], Vectors], logit_scale: float
    ) -> None:
        self._vocabulary, self._phrase_vector, self._scale = vocabulary, phrase_vector, logit_scale
        self._categories = categories = np.array(vocabulary.categories)
        self._has_size = ~np.isnan(vocabulary.sizes_m[:, 0])
        self._sizeless_penalties = np.where(
            categories == "solid", _UNKNOWN_SIZE_PENALTY, _NOT_ON_TABLES_PENALTY
        )
        self._hollow_penalties = ~np.isin(categories, VESSEL_CATEGORIES) * _NOT_A_VESSEL_PENALTY
        # Subtract the mean embedding, so that cosines compare meaning only.
        self._centre = vocabulary.photo_vectors[self._has_size].mean(axis=0)
        self._centred = _unit(vocabulary.photo_vectors - self._centre)
        self._listed_words = list(map(_nouns_of, vocabulary.names))
        self._coloured = {i: each for i, each in enumerate(vocabulary.colours) if each}
        self._meaning = lru_cache(_MAX_PHRASES)(self._relate)

    def listed_logits(self, thing: Sighting) -> FloatArray:
        """The score of each listed name, after the priors."""
        return self._scale * (self._vocabulary.photo_vectors @ thing.vector) - self._priors(thing)

    def lead(self, name: str, rival: str, thing: Sighting) -> float:
        """By how many logits the name beats its rival, on the picture alone."""
        one, other = (self._phrase_vector(PHOTO.format(each)) for each in (name, rival))
        return self._scale * float((one - other) @ thing.vector)

    def is_kind(self, listed: str, name: str) -> bool:
        """Whether a listed name is the name itself, or a kind of it."""
        return bool(self._meaning(name).kinds[self._vocabulary.names.index(listed)])

    def is_sibling(self, listed: str, name: str) -> bool:
        """Whether they are different kinds of one thing, as "cereal box" and "pasta box" are."""
        meaning, index = self._meaning(name), self._vocabulary.names.index(listed)
        words = _nouns_of(name)
        is_related = meaning.kinds[index] or meaning.more_general[index]
        return len(words) > 1 and not is_related and bool(words[-1] & self._listed_words[index][-1])

    def rival_probability(self, name: str, thing: Sighting) -> float:
        """The probability of the likeliest listed name that contradicts this one."""
        kinds, loose_kinds, more_general = self._meaning(name)
        return float(
            softmax(self.listed_logits(thing))[~(kinds | loose_kinds | more_general)].max()
        )

    def category_probability(self, name: str, thing: Sighting) -> float:
        """How likely the thing is of the name's category, such as packaging for any box.

        A bare shape counts for every category. If the name's category is unknown, the result is 1.
        """
        words, meaning = _nouns_of(name), self._meaning(name)
        related = meaning.kinds | meaning.loose_kinds
        if words and not related.any():
            related = np.array([bool(words[-1] & each[-1]) for each in self._listed_words])
        is_of_category = np.isin(self._categories, ["solid", *self._categories[related]])
        probabilities = softmax(self.listed_logits(thing))
        return float(probabilities[is_of_category].sum()) if related.any() else 1.0

    def is_listed(self, name: str) -> bool:
        """Whether the vocabulary has the name, a synonym or a kind of it."""
        return bool(self._meaning(name).kinds.any())

    def shortfall(self, name: str, thing: Sighting) -> float:
        return shortfall_of(self.evidence(name, thing), WEIGHTS["photo"])

    def evidence(self, name: str, thing: Sighting) -> Evidence:
        kinds, loose_kinds, more_general = self._meaning(name)
        phrase = self._phrase_vector(PHOTO.format(name))
        priors, logits = self._priors(thing), self.listed_logits(thing)
        prior = priors[loose_kinds | more_general].min(initial=_UNKNOWN_SIZE_PENALTY)
        prior = priors[kinds].min() if kinds.any() else prior
        own = self._scale * float(phrase @ thing.vector) - prior
        score = max([own, *logits[kinds], *(logits[loose_kinds] - _LOOSE_KIND_PENALTY)])
        rivals = logits[~(kinds | more_general)]
        closeness = self._centred @ _unit(phrase - self._centre)
        closeness = np.where(kinds, 1.0, closeness / max(float(closeness.max()), 0.3))
        return {
            "score": score,
            # The negative log of the name's posterior probability among its rivals.
            "lag": float(logsumexp([score, *rivals])) - score,
            # 1 if the picture shows what is closest in meaning to the name, as for a synonym.
            "agreement": float(softmax(logits) @ closeness),
        }

    def _priors(self, thing: Sighting) -> FloatArray:
        penalties = np.zeros(len(self._has_size))
        if thing.size_m is not None:
            sides_m = np.sort(thing.size_m)[::-1]
            ratios = (sides_m + _SIZE_ERROR_M) / (self._vocabulary.sizes_m + _SIZE_ERROR_M)
            excess = np.maximum(np.abs(np.log(ratios)) - np.log(_USUAL_SIZE_RATIO), 0.0)
            penalties = np.minimum(
                ((excess / _SIZE_SPREAD) ** 2).sum(axis=1) / 2, _MAX_SIZE_PENALTY
            )
        penalties = np.where(self._has_size, penalties, self._sizeless_penalties)
        if thing.colours:
            for index, usual in self._coloured.items():
                share = sum(x for colour, x in thing.colours.items() if colour in usual)
                penalties[index] += _WRONG_COLOUR_PENALTY * max(1 - share / _USUAL_COLOUR_SHARE, 0)
        return np.asarray(penalties + thing.is_hollow * self._hollow_penalties)

    def _relate(self, name: str) -> _Meaning:
        words, rows = _nouns_of(name), []
        for listed, category, its in zip(
            self._vocabulary.names, self._vocabulary.categories, self._listed_words, strict=True
        ):
            has_same_head = bool(words and words[-1] & its[-1])
            # "The mustard" is its bottle, and "the orange" is the "orange fruit".
            is_contents = category == "packaging" or category in its[-1]
            is_kind = _are_among(words, its) and (has_same_head or is_contents)
            is_kind = is_kind or category in singulars(name)
            is_general = has_same_head and _are_among(its, words)
            is_loose_kind = loosely_covers(name, listed) or loosely_covers(name, category)
            # "Green tea" may be in the "tea box", though "tea" alone would say so more surely.
            holds_it = category == "packaging" and _are_among(words[-1:], its[:-1])
            rows.append((is_kind, is_loose_kind or holds_it, is_general or holds_it))
        meaning = _Meaning(*np.array(rows).T)
        if not meaning.kinds.any():  # Another word for a listed thing is not that thing's rival.
            cosines = self._centred @ _unit(self._phrase_vector(PHOTO.format(name)) - self._centre)
            nearest = int(cosines.argmax())
            says_more = len(words) > len(self._listed_words[nearest])
            if cosines[nearest] >= _MIN_SYNONYM_COSINE and not says_more:
                meaning.kinds[nearest] = self._has_size[nearest]
        return meaning


def _nouns_of(name: str) -> list[set[str]]:
    """The possible singulars of each word, with the head noun last: "box of tea" is "tea box"."""
    head, _, contents = name.partition(" of ")
    return list(map(singulars, f"{contents} {head}".split()))


def _are_among(words: list[set[str]], others: list[set[str]]) -> bool:
    return bool(words) and all(any(word & other for other in others) for word in words)


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
