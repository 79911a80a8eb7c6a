"""Serves the ``Embed`` action with SigLIP2, for both the embedded and the generative back end."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.queries import Embeddings
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.reasoner import Reasoner
from edge_vla_reasoning.refusals import importing_for

if TYPE_CHECKING:  # A robot with a generative model need not have PyTorch installed.
    from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache

MAX_ITEMS = 256
_MAX_CHARACTERS = 10_000
_MAX_KNOWN_CARDS = 1024
_INSTALL_REMEDY = (
    "Install the embedded model's libraries (torch, and those in requirements/models.pip.in) and "
    "run `edge-vla model pull embedded`"
)


def check_items(texts: Sequence[str], pictures: Sequence[Picture]) -> None:
    """Raise `InputError` if there are too many items, or a text or picture is invalid."""
    if len(texts) + len(pictures) > MAX_ITEMS:
        raise InputError(f"Send at most {MAX_ITEMS} texts and pictures at a time.")
    if any(len(text) > _MAX_CHARACTERS for text in texts):
        raise InputError(f"A text to embed may have at most {_MAX_CHARACTERS} characters.")
    if any(each.ndim != 3 or each.shape[2] not in (3, 4) or not each.size for each in pictures):
        raise InputError("A picture to embed must be RGB or RGBA, and have at least one pixel.")


class SiglipReasoner(Reasoner):
    """The base of both back ends. It owns SigLIP2 and its cache, and loads them when needed."""

    def __init__(self, settings: EmbeddedSettings, interpreter: Interpreter) -> None:
        super().__init__(interpreter, settings.question_lifetime_s)
        self._siglip_settings = settings
        self._feature_cache: FeatureCache | None = None
        self._is_closed = False
        self._card_digests: list[bytes] = []  # The digests of cards' pictures, the latest first.

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        features, rows = self._features(), []
        for text in texts:
            cancel.raise_if_cancelled()
            rows.append(features.phrase_vector(text.lower()))
        for picture in pictures:
            if picture.shape[2] == 3:
                picture = np.dstack([picture, np.full(picture.shape[:2], 255, np.uint8)])
            rows.append(
                features.crop_vector(picture, _digest(picture) in self._card_digests, cancel)
            )
        width = features.vocabulary.vectors.shape[1]
        vectors = np.array(rows, dtype=np.float32).reshape(len(rows), width)
        return Embeddings(self._siglip_settings.model, vectors[: len(texts)], vectors[len(texts) :])

    def forget(self) -> None:
        if self._feature_cache:
            self._feature_cache.forget()

    def close(self) -> None:
        self._feature_cache, self._is_closed = None, True

    def _features(self) -> "FeatureCache":
        if self._is_closed:
            raise EdgeVlaError(ErrorCode.NOT_READY, "The model has been released.")
        if self._feature_cache is None:
            with importing_for("embedded", _INSTALL_REMEDY):
                from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache
            self._feature_cache = FeatureCache(self._siglip_settings)
        return self._feature_cache

    def _note_cards(self, scene: Scene) -> None:
        """Remember which pictures show cards, so that `embed` preprocesses them as cards."""
        cards = [_digest(entity.picture) for entity in scene.entities if entity.is_flat]
        self._card_digests = list(dict.fromkeys(cards + self._card_digests))[:_MAX_KNOWN_CARDS]


def _digest(picture: Picture) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(picture).data).digest()
