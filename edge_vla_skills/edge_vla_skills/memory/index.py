"""Nearest-neighbour search over the image embeddings of remembered objects, with sqlite-vec."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from edge_vla_skills.memory.database import Database

Vectors: TypeAlias = NDArray[np.float32]

_LENGTH_SETTING = "vector_length"  # 0 while there is no table of vectors.


class VectorIndex:
    """One embedding for each thing, quantised to 8 bits, which changes a cosine by about 0.001."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, thing_ids: Sequence[int], vectors: Vectors) -> None:
        with self._database.writing() as sql:
            if not self._vector_length():
                # Format 1 has the partition key ``cell``. Searches ignore it, and new rows get 0.
                sql.execute(
                    "CREATE VIRTUAL TABLE vectors USING vec0(cell integer partition key, "
                    f"vector int8[{vectors.shape[1]}] distance_metric=cosine, chunk_size=32)"
                )
                self._database.set_setting(_LENGTH_SETTING, vectors.shape[1])
            sql.executemany(
                "INSERT INTO vectors (rowid, cell, vector) VALUES (?, 0, vec_int8(?))",
                zip(thing_ids, map(_quantise, vectors), strict=True),
            )

    def remove(self, thing_ids: Sequence[int]) -> None:
        with self._database.writing() as sql:
            if self._vector_length():
                sql.executemany("DELETE FROM vectors WHERE rowid = ?", zip(thing_ids))
            # Older files keep cluster means in this table, which could reveal a deleted vector.
            sql.execute("DROP TABLE IF EXISTS cells")

    def clear(self) -> None:
        with self._database.writing() as sql:
            sql.execute("DROP TABLE IF EXISTS vectors")
            sql.execute("DROP TABLE IF EXISTS cells")
            self._database.set_setting(_LENGTH_SETTING, 0)

    def vector(self, thing_id: int | None) -> Vectors | None:
        """A thing's embedding at unit length, or None if it has none."""
        with self._database.reading():
            query = "SELECT vector FROM vectors WHERE rowid = ?"
            stored = self._vector_length() and self._database.value(query, thing_id or 0)
        if not stored:
            return None
        vector = np.frombuffer(stored, np.int8).astype(np.float32)
        return np.asarray(vector / np.linalg.norm(vector), np.float32)

    def nearest(self, query: Vectors, count: int) -> dict[int, float]:
        """The ids of the nearest things and their cosine similarities, best first.

        A query of another length comes from another model, and matches nothing.
        """
        with self._database.reading() as sql:
            if len(query) != self._vector_length():
                return {}
            rows = sql.execute(
                "SELECT rowid, distance FROM vectors WHERE vector MATCH vec_int8(?) AND k = ? "
                "ORDER BY distance",
                (_quantise(query), count),
            )
            return {thing_id: 1 - distance for thing_id, distance in rows}

    def _vector_length(self) -> int:
        return int(self._database.setting(_LENGTH_SETTING, 0))


def _quantise(vector: Vectors) -> bytes:
    return bytes(np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8).tobytes())
