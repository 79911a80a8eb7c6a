"""Times searches of a growing memory, and checks them against a floating-point search.

Embedding 100,000 real crops would take too long, so the vectors are synthetic: 2,000 object kinds
in 40 families, with cosine similarities close to SigLIP2's. Every observation is of a different
object, which is the worst case for the index.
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
_BATCH_SIZE = 1000
_FULL_SCAN_QUERIES = 10
# An image vector is a sum of four parts, with these fractions of its squared length. The part
# common to all gives any two images a cosine of about 0.6.
_COMMON_WEIGHT, _FAMILY_WEIGHT, _KIND_WEIGHT, _INSTANCE_WEIGHT = 0.6, 0.1, 0.15, 0.15
_VIEW_NOISE = 0.1  # The fraction that changes between two views of one object.
_TEXT_SIGNAL = 0.08  # Gives a text and an image of the same kind a cosine of about 0.14.


class _SyntheticEncoder:
    """Generates unit vectors that stand in for image and text embeddings."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self._common = self._noise(1)
        families = self._noise(_FAMILIES)[np.arange(_KINDS) % _FAMILIES]
        self._kind_vectors = _normalise(
            _FAMILY_WEIGHT**0.5 * families + _KIND_WEIGHT**0.5 * self._noise(_KINDS)
        )

    def pictures(self, kinds: Any) -> Vectors:
        kind_parts = (_FAMILY_WEIGHT + _KIND_WEIGHT) ** 0.5 * self._kind_vectors[kinds]
        return _normalise(
            _COMMON_WEIGHT**0.5 * self._common
            + kind_parts
            + _INSTANCE_WEIGHT**0.5 * self._noise(len(kinds))
        )

    def other_views(self, pictures: Vectors) -> Vectors:
        return self._with_noise(pictures, 1 - _VIEW_NOISE)

    def words(self, kinds: Any) -> Vectors:
        return self._with_noise(self._kind_vectors[kinds], _TEXT_SIGNAL)

    def _with_noise(self, vectors: Vectors, signal_fraction: float) -> Vectors:
        return _normalise(
            signal_fraction**0.5 * vectors
            + (1 - signal_fraction) ** 0.5 * self._noise(len(vectors))
        )

    def _noise(self, count: int) -> Vectors:
        return _normalise(self.random.standard_normal((count, _DIMENSIONS), np.float32))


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
                part = slice(filled, min(filled + _BATCH_SIZE, size))
                filled = part.stop
                vectors[part] = encoder.pictures(kinds[part])
                _add(store, kinds[part], vectors[part])
            query_indices = encoder.random.integers(size, size=queries)
            for query_type, query_vectors in (
                ("words", encoder.words(kinds[query_indices])),
                ("picture", encoder.other_views(vectors[query_indices])),
            ):
                texts = [
                    f"the kind{each} box" if query_type == "words" else ""
                    for each in kinds[query_indices]
                ]
                figures = _measure(store, vectors[:size], query_vectors, texts)
                rows.append({"observations": size, "by": query_type, **figures})
    return rows


def _add(store: MemoryStore, kinds: Any, vectors: Vectors) -> None:
    """Add observations. Image crops are left out, as a search reads only its shortlist's crops."""
    with store.database.writing() as sql:
        ids = store.observations.add_things([f"kind{each} box" for each in kinds], vectors)
        sql.executemany(
            "INSERT INTO observations VALUES "
            "(NULL, ?, 'object', 0, 0, 0, 0, 0, 0, 0, NULL, NULL, ?, ?, ?, '')",
            [(each,) * 4 for each in ids],
        )


def _measure(
    store: MemoryStore, vectors: Vectors, query_vectors: Vectors, texts: Sequence[str]
) -> dict[str, float]:
    index, recalls, nearest_found = store.observations.index, [], []
    for query, cosines in zip(query_vectors, query_vectors @ vectors.T, strict=True):
        exact_ids = np.argsort(-cosines)[:NEAREST_COUNT] + 1  # Things are numbered from 1.
        found_ids = index.nearest(query, NEAREST_COUNT)
        recalls.append(np.isin(exact_ids, list(found_ids)).mean())
        nearest_found.append(exact_ids[0] in found_ids)
    return {
        "median_ms": _median_ms(
            lambda each: shortlist(store.observations, texts[each], query_vectors[each]),
            len(query_vectors),
        ),
        "full_scan_ms": _median_ms(
            lambda each: index.nearest(query_vectors[each], NEAREST_COUNT),
            min(len(query_vectors), _FULL_SCAN_QUERIES),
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


def _normalise(vectors: Any) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
