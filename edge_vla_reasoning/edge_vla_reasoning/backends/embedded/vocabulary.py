"""A vocabulary of everyday names with their embeddings, against which a user's phrase is scored.

The embeddings for the default model ship with the package, because encoding takes minutes. For
another model they are computed once and cached. Run this module after editing ``vocabulary.txt``.
"""

import contextlib
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from edge_vla_common.atomic import atomic_path
from edge_vla_common.config.folders import cache_home
from edge_vla_reasoning.backends.embedded.siglip import Siglip, Vectors
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.backends.weights import find_weights

# Two of the categories in vocabulary.txt: brand logos, and single letters or digits.
LOGO = "logo"
GLYPH = "glyph"

TOP_VIEW = "{}, top view"
"""The prompt for objects seen from above, which SigLIP2 often fails to match by name alone."""

# Categories that appear only as printed images, and so have no top view.
PRINTED_CATEGORIES = (LOGO, GLYPH, "symbol", "person")
_NAMES_FILE = Path(__file__).with_name("vocabulary.txt")
_SHIPPED_VECTORS = Path(__file__).with_name("vocabulary.npz")
_FORMAT = 1
_BATCH = 8
_SAME_MODEL_COSINE = 0.998  # One model's int8 and float32 embeddings agree to about 0.9998.

Encode = Callable[[Sequence[str]], Vectors]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Names, with the category (such as "food") and the unit embedding of each.

    ``top_views`` has the embedding of the `TOP_VIEW` wording, for each name of a physical object.
    """

    names: tuple[str, ...]
    categories: tuple[str, ...]
    vectors: Vectors
    top_views: Mapping[str, Vectors]

    @cached_property
    def words(self) -> frozenset[str]:
        """Every word of every name."""
        return frozenset(word for name in self.names for word in name.split())

    def category_of(self, name: str) -> str:
        """The category of a listed name, or "" for any other."""
        return self.categories[self.names.index(name)] if name in self.names else ""

    def knows(self, word: str) -> bool:
        """Whether the word is part of a name, or is a category."""
        return word in self.words or word in self.categories


def load_vocabulary(encode: Encode) -> Vocabulary:
    """The vocabulary, with embeddings from the model that ``encode`` runs."""
    names, categories = zip(*_read_categories().items(), strict=True)
    vectors = _load_vectors(encode, _phrases())
    wordings = {name: TOP_VIEW.format(name) for name in names}
    top_views = {name: vectors[phrase] for name, phrase in wordings.items() if phrase in vectors}
    return Vocabulary(names, categories, np.stack([vectors[name] for name in names]), top_views)


def _load_vectors(encode: Encode, phrases: Sequence[str]) -> dict[str, Vectors]:
    """The shipped or cached embeddings if they are from this model, or else new ones."""
    probe = encode(phrases[:1])[0]
    model_key = hashlib.sha256(np.signbit(probe[:32]).tobytes()).hexdigest()[:12]
    cached = cache_home() / f"vocabulary-{model_key}.npz"
    for path in (_SHIPPED_VECTORS, cached):
        stored = _read_vectors(path, phrases[0], probe)
        if all(phrase in stored for phrase in phrases):
            return stored
    vectors = _encode_missing(encode, phrases, stored)
    with contextlib.suppress(OSError):  # A failed write only makes the next start slow.
        _write_vectors(cached, phrases, vectors)
    return dict(zip(phrases, vectors, strict=True))


def _phrases() -> list[str]:
    """Everything to be embedded: the names, and then their top views."""
    listed = _read_categories()
    return [*listed, *(TOP_VIEW.format(n) for n in listed if listed[n] not in PRINTED_CATEGORIES)]


def _read_categories() -> dict[str, str]:
    category_of, category = {}, ""
    for line in _NAMES_FILE.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            category = line.strip("[]")
        elif not line.startswith("#"):
            for name in filter(None, map(str.strip, line.split(","))):
                category_of[f"{name} {LOGO}" if category == LOGO else name] = category
    return category_of


def _read_vectors(path: Path, probe_name: str, probe: Vectors) -> dict[str, Vectors]:
    """Vectors by name, or none if the file is absent, damaged or made by another model."""
    with contextlib.suppress(Exception), np.load(path) as file:
        vectors = file["vectors"].astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        stored = dict(zip(file["names"].tolist(), vectors, strict=True))
        if file["format"] == _FORMAT and stored[probe_name] @ probe > _SAME_MODEL_COSINE:
            return stored
    return {}


def _encode_missing(encode: Encode, names: Sequence[str], known: dict[str, Vectors]) -> Vectors:
    missing = [name for name in names if name not in known]
    for start in range(0, len(missing), _BATCH):
        batch = missing[start : start + _BATCH]
        known = known | dict(zip(batch, encode(batch), strict=True))
    return np.stack([known[name] for name in names])


def _write_vectors(path: Path, names: Sequence[str], vectors: Vectors) -> None:
    with atomic_path(path) as scratch:
        halves = vectors.astype(np.float16)
        np.savez_compressed(scratch, format=_FORMAT, names=names, vectors=halves)


def _update_shipped_vectors() -> None:
    settings = EmbeddedSettings(precision="float32")
    encode = Siglip(find_weights(settings), settings).encode_phrases
    names = _phrases()
    known = _read_vectors(_SHIPPED_VECTORS, names[0], encode(names[:1])[0])
    _write_vectors(_SHIPPED_VECTORS, names, _encode_missing(encode, names, known))


if __name__ == "__main__":
    _update_shipped_vectors()
