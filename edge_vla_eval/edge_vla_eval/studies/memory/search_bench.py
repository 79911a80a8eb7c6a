"""Times searches of a growing memory, and checks them against a floating-point search.

Embedding 100,000 real crops would take too long, so the vectors are synthetic: 2,000 kinds of thing
in 40 families, with cosine similarities close to SigLIP2's. Every observation is of a different
thing, which is the worst case for the index.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edge_vla_skills.memory import MemoryStore
from edge_vla_skills.memory.index import Vectors
from edge_vla_skills.memory.recognition import NEAREST_COUNT, shortlist
from edge_vla_tools.output import note

_DIMENSIONS = 768
_FAMILIES, _KINDS = 40, 2000
_BATCH = 1000
_FULL_SCAN_QUERIES = 10
# The shares of an image vector's squared length. Any two images have a cosine of about 0.6.
_COMMON, _FAMILY, _KIND, _OWN = 0.6, 0.1, 0.15, 0.15
_VIEW_NOISE = 0.1  # The share that changes between two views of one thing.
_TEXT_SIGNAL = 0.08  # Gives a text and an image of the same kind a cosine of about 0.14.


class _SyntheticEncoder:
    """Generates unit vectors that stand in for image and text embeddings."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self._common = self._noise(1)
        families = self._noise(_FAMILIES)[np.arange(_KINDS) % _FAMILIES]
        self._meanings = _unit(_FAMILY**0.5 * families + _KIND**0.5 * self._noise(_KINDS))

    def pictures(self, kinds: Any) -> Vectors:
        meanings = (_FAMILY + _KIND) ** 0.5 * self._meanings[kinds]
        return _unit(_COMMON**0.5 * self._common + meanings + _OWN**0.5 * self._noise(len(kinds)))

    def other_views(self, pictures: Vectors) -> Vectors:
        return self._with_noise(pictures, 1 - _VIEW_NOISE)

    def words(self, kinds: Any) -> Vectors:
        return self._with_noise(self._meanings[kinds], _TEXT_SIGNAL)

    def _with_noise(self, vectors: Vectors, share: float) -> Vectors:
        return _unit(share**0.5 * vectors + (1 - share) ** 0.5 * self._noise(len(vectors)))

    def _noise(self, count: int) -> Vectors:
        return _unit(self.random.standard_normal((count, _DIMENSIONS), np.float32))


def bench_search(sizes: Sequence[int], queries: int, seed: int) -> list[dict[str, Any]]:
    """Return one row of figures for each memory size and each kind of query."""
    encoder, rows = _SyntheticEncoder(seed), []
    kinds = encoder.random.integers(_KINDS, size=max(sizes))
    vectors = np.zeros((len(kinds), _DIMENSIONS), np.float32)
    with tempfile.TemporaryDirectory() as folder, MemoryStore(Path(folder, "memory")) as store:
        filled = 0
        for size in sorted(set(sizes)):
            note(f"Filling a memory with {size:,} observations.")
            while filled < size:
                part = slice(filled, filled := min(filled + _BATCH, size))
                vectors[part] = encoder.pictures(kinds[part])
                _add(store, kinds[part], vectors[part])
            chosen = encoder.random.integers(size, size=queries)
            for by, asked in (
                ("words", encoder.words(kinds[chosen])),
                ("picture", encoder.other_views(vectors[chosen])),
            ):
                texts = [f"the kind{each} box" if by == "words" else "" for each in kinds[chosen]]
                figures = _measure(store, vectors[:size], asked, texts)
                rows.append({"observations": size, "by": by, **figures})
    return rows


def _add(store: MemoryStore, kinds: Any, vectors: Vectors) -> None:
    """Add observations with no image crops, which a search reads only for its shortlist."""
    with store.database.writing() as sql:
        ids = store.observations.add_things([f"kind{each} box" for each in kinds], vectors)
        sql.executemany(
            "INSERT INTO observations VALUES "
            "(NULL, ?, 'object', 0, 0, 0, 0, 0, 0, 0, NULL, NULL, ?, ?, ?, '')",
            [(each,) * 4 for each in ids],
        )


def _measure(
    store: MemoryStore, vectors: Vectors, asked: Vectors, texts: Sequence[str]
) -> dict[str, float]:
    index, recalls, nearest_found = store.observations.index, [], []
    for query, cosines in zip(asked, asked @ vectors.T, strict=True):
        truth = np.argsort(-cosines)[:NEAREST_COUNT] + 1  # Things are numbered from 1.
        found = index.nearest(query, NEAREST_COUNT)
        recalls.append(np.isin(truth, list(found)).mean())
        nearest_found.append(truth[0] in found)
    return {
        "median_ms": _median_ms(
            lambda each: shortlist(store.observations, texts[each], asked[each]), len(asked)
        ),
        "full_scan_ms": _median_ms(
            lambda each: index.nearest(asked[each], NEAREST_COUNT),
            min(len(asked), _FULL_SCAN_QUERIES),
        ),
        "nearest_found": round(float(np.mean(nearest_found)), 3),
        f"recall_at_{NEAREST_COUNT}": round(float(np.mean(recalls)), 3),
    }


def _median_ms(search: Callable[[int], object], count: int) -> float:
    times_s = []
    for number in range(count):
        started_s = time.perf_counter()
        search(number)
        times_s.append(time.perf_counter() - started_s)
    return round(1000 * statistics.median(times_s), 1)


def _unit(vectors: Any) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
