"""SigLIP2's vectors of texts and pictures, from the caches that grounding fills."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.queries import Embeddings
from edge_vla_common.types.scene import NO_ENTITY, Entity, EntityKind, Mask, Picture, Scene
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings

if TYPE_CHECKING:
    from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache

MAX_ITEMS = 256
_MAX_CHARACTERS = 10_000
_MAX_KNOWN_PICTURES = 1024


def load_senses(settings: EmbeddedSettings) -> "FeatureCache":
    """SigLIP2 and OCR, or ``MODEL_UNAVAILABLE`` with the remedy."""
    try:
        from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache
        from edge_vla_reasoning.backends.embedded.ocr import TextReader
        from edge_vla_reasoning.backends.embedded.siglip import Siglip
        from edge_vla_reasoning.backends.embedded.weights import find_weights
    except ImportError as error:
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"SigLIP2 needs a library that does not load here: {error}. Install the embedded "
            "model as docs/models.md says.",
        ) from error
    return FeatureCache(Siglip(find_weights(settings), settings), TextReader())


def check_items(texts: Sequence[str], pictures: Sequence[Picture]) -> None:
    """Raise `InputError` for what cannot be embedded."""
    if len(texts) + len(pictures) > MAX_ITEMS:
        raise InputError(f"Send at most {MAX_ITEMS} texts and pictures at a time.")
    if any(len(text) > _MAX_CHARACTERS for text in texts):
        raise InputError(f"A text to embed may have at most {_MAX_CHARACTERS} characters.")
    if any(each.ndim != 3 or each.shape[2] not in (3, 4) or not each.size for each in pictures):
        raise InputError("A picture to embed must be RGB or RGBA, and have at least one pixel.")


class Embedder:
    """Loads the model when it is first needed. For one thread at a time."""

    def __init__(self, model: str, load: Callable[[], "FeatureCache"]) -> None:
        self._model, self._load = model, load
        self._senses: FeatureCache | None = None
        self._kinds: OrderedDict[bytes, EntityKind] = OrderedDict()

    def note(self, scene: Scene) -> None:
        """Learn what kind of thing each picture shows, since a card is cleaned up differently."""
        for entity in scene.entities:
            key = _digest(entity.picture)
            self._kinds[key] = entity.kind
            self._kinds.move_to_end(key)
        while len(self._kinds) > _MAX_KNOWN_PICTURES:
            self._kinds.popitem(last=False)

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        senses = self._senses = self._senses or self._load()
        rows = []
        for text in texts:
            cancel.raise_if_cancelled()
            rows.append(senses.phrase_vector(text.lower()))
        rows += senses.picture_vectors([self._bearer(each) for each in pictures], cancel)
        width = senses.vocabulary.vectors.shape[1]
        vectors = np.array(rows, dtype=np.float32).reshape(len(rows), width)
        return Embeddings(self._model, vectors[: len(texts)], vectors[len(texts) :])

    def forget(self) -> None:
        if self._senses:
            self._senses.forget()

    def close(self) -> None:
        self._senses = None

    def _bearer(self, picture: Picture) -> Entity:
        """An entity that is nothing but its picture and kind, which are all that `FeatureCache` reads."""
        if picture.shape[2] == 3:
            picture = np.dstack([picture, np.full(picture.shape[:2], 255, np.uint8)])
        kind = self._kinds.get(_digest(picture), EntityKind.OBJECT)
        return Entity(
            id=NO_ENTITY,
            is_hollow=kind is EntityKind.CONTAINER,
            center_m=np.zeros(3),
            size_m=np.array([0.0, 0.0, 0.0 if kind is EntityKind.CARD else 1.0]),
            footprint_m=np.zeros((0, 2)),
            points_m=np.zeros((0, 3)),
            pixel=(0, 0),
            mask=Mask((0, 0), np.zeros((0, 0), bool)),
            picture=picture,
        )


def _digest(picture: Picture) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(picture).data).digest()
