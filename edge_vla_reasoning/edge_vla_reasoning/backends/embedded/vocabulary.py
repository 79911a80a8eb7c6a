"""A vocabulary of everyday names with their embeddings, against which a user's phrase is scored.

The embeddings for the default model ship with the package, because encoding takes minutes. For
another model they are computed once and cached. Run this module after editing ``vocabulary.txt``.
"""

import contextlib
import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_vla_common.atomic import atomic_path
from edge_vla_common.config.folders import cache_home
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_reasoning.backends.embedded.siglip import Siglip, Vectors
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.backends.weights import find_weights

# Two of the categories in vocabulary.txt: brand logos, and single letters or digits.
LOGO = "logo"
GLYPH = "glyph"

PHOTO = "a photo of a {}."
"""The prompt for real things. Of four prompts, it named the most photographs rightly."""

# Categories that appear only as printed images, and so need no `PHOTO` prompt.
PRINTED_CATEGORIES = (LOGO, GLYPH, "symbol", "person")
VESSEL_CATEGORIES = ("tableware", "packaging", "labware")  # These may be hollow.
_NAMES_FILE = Path(__file__).with_name("vocabulary.txt")
_SHIPPED_VECTORS = Path(__file__).with_name("vocabulary.npz")
_ENTRY = re.compile(r"(.*?)(?: (\d+)x(\d+)x(\d+)(?: ([a-z/]+))?)?")  # Name, size, colours.
_FORMAT = 1
_BATCH = 8
_SAME_MODEL_COSINE = 0.998  # One model's int8 and float32 embeddings agree to about 0.9998.

Encode = Callable[[Sequence[str]], Vectors]


class _Entry(NamedTuple):
    category: str
    size_cm: list[float]
    colours: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Names, with the category (such as "food") and the unit embedding of each.

    ``photo_vectors`` embed each name in the `PHOTO` prompt, unless it is only ever printed.
    ``sizes_m`` has each thing's typical sides, longest first, or NaN if it does not lie on tables.
    ``colours`` has the colours that each thing comes in, or none if it may have any.
    """

    names: tuple[str, ...]
    categories: tuple[str, ...]
    vectors: Vectors
    photo_vectors: Vectors
    sizes_m: FloatArray
    colours: tuple[tuple[str, ...], ...]

    @cached_property
    def words(self) -> frozenset[str]:
        """Every word of every name."""
        return frozenset(word for name in self.names for word in name.split())

    def category_of(self, name: str) -> str:
        """The category of a listed name, or "" for any other."""
        return self.categories[self.names.index(name)] if name in self.names else ""

    def is_unpackaged(self, name: str) -> bool:
        """Whether the name is that of a listed thing that lies on tables with no packaging."""
        has_size = name in self.names and not np.isnan(self.sizes_m[self.names.index(name), 0])
        return has_size and self.category_of(name) != "packaging"

    def knows(self, word: str) -> bool:
        """Whether the word is part of a name, or is a category."""
        return word in self.words or word in self.categories


def load_vocabulary(encode: Encode) -> Vocabulary:
    """The vocabulary, with embeddings from the model that ``encode`` runs."""
    entries, vectors = _read_entries(), _load_vectors(encode, _phrases())
    return Vocabulary(
        names=tuple(entries),
        categories=tuple(each.category for each in entries.values()),
        vectors=np.stack([vectors[name] for name in entries]),
        photo_vectors=np.stack([vectors.get(PHOTO.format(n), vectors[n]) for n in entries]),
        sizes_m=np.array([each.size_cm for each in entries.values()]) / 100,
        colours=tuple(each.colours for each in entries.values()),
    )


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
    """Everything to be embedded: the names, and then their `PHOTO` prompts."""
    entries = _read_entries()
    things = (name for name in entries if entries[name].category not in PRINTED_CATEGORIES)
    return [*entries, *map(PHOTO.format, things)]


def _read_entries() -> dict[str, _Entry]:
    entries, category = {}, ""
    for line in _NAMES_FILE.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            category = line.strip("[]")
        elif not line.startswith("#"):
            for entry in filter(None, map(_ENTRY.fullmatch, map(str.strip, line.split(",")))):
                name, *size_cm = entry.groups("nan")[:4]
                if name:
                    key = f"{name} {LOGO}" if category == LOGO else name
                    colours = tuple(entry[5].split("/")) if entry[5] else ()
                    entries[key] = _Entry(category, list(map(float, size_cm)), colours)
    return entries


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
