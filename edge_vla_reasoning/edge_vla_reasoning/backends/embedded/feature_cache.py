"""Runs SigLIP2 and OCR on pictures and phrases when first asked, and caches the results."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.description import Colour
from edge_vla_common.types.scene import Entity, Picture
from edge_vla_reasoning.backends.embedded.name_scorer import NameScorer
from edge_vla_reasoning.backends.embedded.ocr import Line, TextReader
from edge_vla_reasoning.backends.embedded.photo_scorer import PhotoScorer
from edge_vla_reasoning.backends.embedded.siglip import Siglip, Vectors
from edge_vla_reasoning.backends.embedded.vocabulary import PHOTO, load_vocabulary
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.backends.weights import find_weights
from edge_vla_reasoning.grounding.appearance import (
    catalogue_view,
    colour_shares,
    is_evenly_painted,
    is_plain,
    isolated,
)
from edge_vla_reasoning.grounding.forms import has_regular_shape
from edge_vla_reasoning.wordlists import REAL_WORDS

_MAX_PICTURES = 1024
_MAX_PHRASES = 1024
_SMALL_PX = 96  # A real thing up to this long in the image gets a second view.
_RIM_FRACTION = 0.022  # Width of the border that may show the table, over the card's side.
_WHITE_PAPER = 250  # The level to which white paper is brightened, out of 255.
_DIMMEST_WHITE = 100  # Paper darker than this level is not treated as white.


@dataclass(frozen=True, eq=False)
class _Crop:
    """An RGBA picture that has no entity. If ``is_flat``, it is treated as a card."""

    picture: Picture
    is_flat: bool


@dataclass(eq=False)
class _Features:
    """What has been computed so far for one picture."""

    vector: Vectors | None = None
    two_view_vector: Vectors | None = None
    lines: tuple[Line, ...] | None = None
    turned_lines: tuple[Line, ...] | None = None
    colours: dict[Colour, float] | None = None
    is_evenly_painted: bool | None = None


class FeatureCache:
    """Loads SigLIP2 and OCR, and keeps their latest results, at about 4 kB each.

    The key is a digest of the picture's bytes, so one entity can never be mistaken for another.
    Noise causes no cache misses, since perception reuses a picture until the entity changes.
    """

    def __init__(self, settings: EmbeddedSettings) -> None:
        self._siglip = siglip = Siglip(find_weights(settings), settings)
        self._reader = TextReader()
        self._features_by_key = lru_cache(_MAX_PICTURES)(lambda _: _Features())
        self._keys: WeakKeyDictionary[Entity | _Crop, bytes] = WeakKeyDictionary()
        self.vocabulary = load_vocabulary(siglip.encode_phrases)
        listed = dict(zip(self.vocabulary.names, self.vocabulary.vectors, strict=True))
        prompts = map(PHOTO.format, self.vocabulary.names)
        listed |= dict(zip(prompts, self.vocabulary.photo_vectors, strict=True))

        @lru_cache(_MAX_PHRASES)
        def phrase_vector(phrase: str) -> Vectors:
            vector: Vectors | None = listed.get(phrase)
            return siglip.encode_phrases([phrase]).ravel() if vector is None else vector

        self.phrase_vector = phrase_vector
        self.scorer = NameScorer(self.vocabulary, phrase_vector, siglip.logit_scale)
        self.photos = PhotoScorer(self.vocabulary, phrase_vector, siglip.logit_scale)

    def is_word(self, word: str) -> bool:
        """Whether this is a real word, and therefore not a typo."""
        return word in REAL_WORDS or self._siglip.is_word(word)

    def forget(self) -> None:
        self._features_by_key.cache_clear()
        self.phrase_vector.cache_clear()

    def picture_vectors(
        self, entities: Sequence[Entity | _Crop], cancel: CancelToken
    ) -> list[Vectors]:
        """The unit embedding of each picture. New ones are encoded in batches."""
        cached = [self._features(entity) for entity in entities]
        entity_of = dict(zip(cached, entities, strict=True))
        unencoded = [(each, entity) for each, entity in entity_of.items() if each.vector is None]
        for start in range(0, len(unencoded), self._siglip.batch_size):
            cancel.raise_if_cancelled()
            batch = unencoded[start : start + self._siglip.batch_size]
            vectors = self._siglip.encode_pictures([_siglip_input(entity) for _, entity in batch])
            for (each, _), vector in zip(batch, vectors, strict=True):
                each.vector = vector
        return [each.vector for each in cached if each.vector is not None]

    def crop_vector(self, picture: Picture, is_flat: bool, cancel: CancelToken) -> Vectors:
        return self.picture_vectors([_Crop(picture, is_flat)], cancel)[0]

    def photo_vector(self, entity: Entity, cancel: CancelToken) -> Vectors:
        """The embedding by which a real thing is named."""
        if self.is_photo(entity) and max(entity.mask.inside.shape) <= _SMALL_PX:
            return self._two_view_vector(entity, cancel)
        return self.picture_vectors([entity], cancel)[0]

    def small_photo_vector(self, picture: Picture, cancel: CancelToken) -> Vectors:
        """The `photo_vector` of a small thing's picture."""
        return self._two_view_vector(_Crop(picture, is_flat=False), cancel)

    def is_photo(self, entity: Entity) -> bool:
        """Whether the picture is of a real thing, as opposed to a card or a painted solid."""
        if entity.is_flat:
            return False
        each = self._features(entity)
        if each.is_evenly_painted is None:
            each.is_evenly_painted = is_evenly_painted(entity)
        return not (each.is_evenly_painted and has_regular_shape(entity))

    def text_lines(self, entity: Entity, cancel: CancelToken) -> tuple[Line, ...]:
        """The lines of text that OCR finds in the picture."""
        each = self._features(entity)
        if each.lines is None:
            cancel.raise_if_cancelled()
            lines = self._reader.read(self._ocr_input(entity), is_card=entity.is_flat)
            is_outline = sum(len(line.text) for line in lines) == 1 and is_plain(entity)
            each.lines = () if is_outline else lines  # OCR reads a plain ball as O.
        return each.lines

    def turned_lines(self, entity: Entity, cancel: CancelToken) -> tuple[Line, ...]:
        """The lines after a half turn. OCR reads only print that runs rightwards or downwards."""
        each = self._features(entity)
        if each.turned_lines is None:
            cancel.raise_if_cancelled()
            each.turned_lines = self._reader.read(
                self._ocr_input(entity)[::-1, ::-1], is_card=False
            )
        return each.turned_lines

    def known_text(self, entity: Entity) -> str:
        """The entity's print if OCR has run on it, and otherwise ""."""
        return " ".join(line.text for line in self._features(entity).lines or ())

    def colours(self, entity: Entity) -> dict[Colour, float]:
        each = self._features(entity)
        if each.colours is None:
            each.colours = colour_shares(entity)
        return each.colours

    def _two_view_vector(self, entity: Entity | _Crop, cancel: CancelToken) -> Vectors:
        each = self._features(entity)
        if each.two_view_vector is None:
            (first,) = self.picture_vectors([entity], cancel)
            cancel.raise_if_cancelled()
            both = first + self._siglip.encode_pictures([catalogue_view(entity.picture)])[0]
            each.two_view_vector = both / np.linalg.norm(both)
        return each.two_view_vector

    def _ocr_input(self, entity: Entity) -> Picture:
        # Hide all that is not the thing itself, or the print of its contents or its neighbours
        # would be its own.
        return isolated(entity.picture, entity.is_flat or entity.is_hollow or self.is_photo(entity))

    def _features(self, entity: Entity | _Crop) -> _Features:
        key = self._keys.get(entity)
        if key is None:
            digest = hashlib.sha256(np.ascontiguousarray(entity.picture).data).digest()
            key = self._keys[entity] = digest + f"{entity.is_flat} {entity.picture.shape}".encode()
        return self._features_by_key(key)


def _siglip_input(entity: Entity | _Crop) -> Picture:
    picture = isolated(entity.picture, entity.is_flat)
    return _cleaned_card(picture) if entity.is_flat else picture


def _cleaned_card(card: Picture) -> Picture:
    """A white card brightened to full white, with specks of table removed from its rim.

    SigLIP2 was trained on clean copies of logos and icons. Dim light and a ragged rim lower their
    scores by about one logit. A card that is not on plain white paper is returned unchanged.
    """
    rim = max(round(_RIM_FRACTION * max(card.shape)), 1)
    inner = card[rim:-rim, rim:-rim]
    if not inner.size:
        return card
    margin = np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]])
    paper = np.median(margin, axis=0)
    is_plain = np.mean(np.abs(margin - paper).max(axis=1) < 0.1 * paper.max()) > 0.6
    if not is_plain or paper.min() < max(0.85 * paper.max(), _DIMMEST_WHITE):
        return card
    clean = np.broadcast_to(paper, card.shape).copy()
    clean[rim:-rim, rim:-rim] = inner
    return np.asarray(np.minimum(clean * (_WHITE_PAPER / paper.max()), 255), np.uint8)
