"""Embeds texts and pictures with SigLIP2, for the ``Embed`` action of either back end."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.queries import Embeddings
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings

if TYPE_CHECKING:  # A robot with a generative model need not have PyTorch installed.
    from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache

MAX_ITEMS = 256
_MAX_CHARACTERS = 10_000
_MAX_KNOWN_CARDS = 1024


@dataclass(frozen=True, eq=False)
class _Crop:
    """An RGBA picture that comes without its entity."""

    picture: Picture
    is_flat: bool


def check_items(texts: Sequence[str], pictures: Sequence[Picture]) -> None:
    """Raise `InputError` for what cannot be embedded."""
    if len(texts) + len(pictures) > MAX_ITEMS:
        raise InputError(f"Send at most {MAX_ITEMS} texts and pictures at a time.")
    if any(len(text) > _MAX_CHARACTERS for text in texts):
        raise InputError(f"A text to embed may have at most {_MAX_CHARACTERS} characters.")
    if any(each.ndim != 3 or each.shape[2] not in (3, 4) or not each.size for each in pictures):
        raise InputError("A picture to embed must be RGB or RGBA, and have at least one pixel.")


class Embedder:
    """Owns SigLIP2 and its cache, and loads them when first needed. For one thread at a time."""

    def __init__(self, settings: EmbeddedSettings) -> None:
        self._settings = settings
        self._features: FeatureCache | None = None
        self._cards: OrderedDict[bytes, None] = OrderedDict()  # Digests of pictures, oldest first.

    def features(self) -> "FeatureCache":
        """The models behind their cache, or ``MODEL_UNAVAILABLE`` with the remedy."""
        if self._features is None:
            try:
                from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache
            except ImportError as error:
                raise EdgeVlaError(
                    ErrorCode.MODEL_UNAVAILABLE,
                    f"SigLIP2 needs a library that does not load here: {error}. Install the "
                    "embedded model as docs/models.md says.",
                ) from error
            self._features = FeatureCache(self._settings)
        return self._features

    def note(self, scene: Scene) -> None:
        """Remember which pictures show cards, so that `embed` treats them as grounding does."""
        for key in (_digest(entity.picture) for entity in scene.entities if entity.is_flat):
            self._cards[key] = None
            self._cards.move_to_end(key)
        while len(self._cards) > _MAX_KNOWN_CARDS:
            self._cards.popitem(last=False)

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        features, rows = self.features(), []
        for text in texts:
            cancel.raise_if_cancelled()
            rows.append(features.phrase_vector(text.lower()))
        rows += features.picture_vectors([self._crop(each) for each in pictures], cancel)
        width = features.vocabulary.vectors.shape[1]
        vectors = np.array(rows, dtype=np.float32).reshape(len(rows), width)
        return Embeddings(self._settings.model, vectors[: len(texts)], vectors[len(texts) :])

    def forget(self) -> None:
        if self._features:
            self._features.forget()

    def close(self) -> None:
        self._features = None

    def _crop(self, picture: Picture) -> _Crop:
        if picture.shape[2] == 3:
            picture = np.dstack([picture, np.full(picture.shape[:2], 255, np.uint8)])
        return _Crop(picture, is_flat=_digest(picture) in self._cards)


def _digest(picture: Picture) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(picture).data).digest()
