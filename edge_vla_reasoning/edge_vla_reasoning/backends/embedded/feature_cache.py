"""What the models make of each picture and phrase: computed when first needed, then kept."""

from __future__ import annotations

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from scipy.ndimage import uniform_filter

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.scene import Entity, Picture
from edge_vla_reasoning.backends.embedded.vectors import Vectors
from edge_vla_reasoning.backends.embedded.vocabulary import load_vocabulary
from edge_vla_reasoning.grounding.colours import colour_shares

if TYPE_CHECKING:  # A generative profile imports this, with neither PyTorch nor OCR installed.
    from edge_vla_reasoning.backends.embedded.ocr import Line, TextReader
    from edge_vla_reasoning.backends.embedded.siglip import Siglip

_MAX_PICTURES = 1024
_MAX_PHRASES = 1024
_RAGGED_RIM = 0.022  # Of a card's side.
_WHITE_PAPER = 250
_DIMMEST_WHITE = 100


@dataclass(eq=False)
class _Impressions:
    vector: Vectors | None = None
    lines: tuple[Line, ...] | None = None
    colours: dict[str, float] | None = None


class FeatureCache:
    """The models behind bounded caches. An entry takes about 4 kB.

    A picture is known by its exact bytes, so one thing can never stand in for another. Sensor noise
    does not defeat that: perception keeps a thing's picture until its look changes.
    """

    def __init__(self, siglip: Siglip, reader: TextReader) -> None:
        self._siglip, self._reader = siglip, reader
        self._pictures: OrderedDict[bytes, _Impressions] = OrderedDict()
        self._keys: WeakKeyDictionary[Entity, bytes] = WeakKeyDictionary()
        self.vocabulary = load_vocabulary(siglip.encode_phrases)
        self.logit_scale = siglip.logit_scale
        self.is_word = siglip.is_word
        listed = dict(zip(self.vocabulary.names, self.vocabulary.vectors, strict=True))

        @lru_cache(_MAX_PHRASES)
        def phrase_vector(phrase: str) -> Vectors:
            vector: Vectors | None = listed.get(phrase)
            return siglip.encode_phrases([phrase]).ravel() if vector is None else vector

        self.phrase_vector = phrase_vector

    def forget(self) -> None:
        self._pictures.clear()
        self.phrase_vector.cache_clear()

    def picture_vectors(self, entities: Sequence[Entity], cancel: CancelToken) -> list[Vectors]:
        kept = [self._impressions(entity) for entity in entities]
        shown_by = dict(zip(kept, entities, strict=True))
        new = [(each, entity) for each, entity in shown_by.items() if each.vector is None]
        for start in range(0, len(new), self._siglip.batch_size):
            cancel.raise_if_cancelled()
            batch = new[start : start + self._siglip.batch_size]
            vectors = self._siglip.encode_pictures([_best_look(entity) for _, entity in batch])
            for (each, _), vector in zip(batch, vectors, strict=True):
                each.vector = vector
        return [each.vector for each in kept if each.vector is not None]

    def lines(self, entity: Entity, cancel: CancelToken) -> tuple[Line, ...]:
        each = self._impressions(entity)
        if each.lines is None:
            cancel.raise_if_cancelled()
            is_card = entity.is_flat
            each.lines = self._reader.read(_portrait(entity), is_card=is_card)
        return each.lines

    def colours(self, entity: Entity) -> dict[str, float]:
        each = self._impressions(entity)
        if each.colours is None:
            each.colours = colour_shares(entity.picture, is_card=entity.is_flat)
        return each.colours

    def _impressions(self, entity: Entity) -> _Impressions:
        key = self._keys.get(entity)
        if key is None:
            digest = hashlib.sha256(np.ascontiguousarray(entity.picture).data).digest()
            key = self._keys[entity] = digest + f"{entity.kind} {entity.picture.shape}".encode()
        impressions = self._pictures.setdefault(key, _Impressions())
        self._pictures.move_to_end(key)
        if len(self._pictures) > _MAX_PICTURES:
            self._pictures.popitem(last=False)
        return impressions


def _portrait(entity: Entity) -> Picture:
    """The picture as RGB, with its surroundings faded so that neighbours do not lend it a name.

    A raised thing keeps a halo, for its shadow and for the parts that depth missed.
    """
    rgb, alpha = entity.picture[..., :3], entity.picture[..., 3] / np.float32(255)
    backdrop = np.full(3, 200.0)
    if not entity.is_flat:
        alpha = np.clip(3 * uniform_filter(alpha, len(alpha) // 4), alpha, 1.0)
    elif (alpha > 0.5).any():
        backdrop = np.median(rgb[alpha > 0.5], axis=0)
    return np.asarray(rgb * alpha[..., None] + backdrop * (1 - alpha[..., None]) + 0.5, np.uint8)


def _best_look(entity: Entity) -> Picture:
    portrait = _portrait(entity)
    return _as_printed(portrait) if entity.is_flat else portrait


def _as_printed(card: Picture) -> Picture:
    """A card of white paper in full light, without the specks of table along its rim.

    SigLIP2 knows marks and icons from clean copies. Dim light and a ragged rim cost them a logit.
    """
    rim = max(round(_RAGGED_RIM * max(card.shape)), 1)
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
