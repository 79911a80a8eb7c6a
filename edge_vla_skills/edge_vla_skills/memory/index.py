"""The things' embeddings in sqlite-vec, in cells, so that a search reads only the likely ones.

sqlite-vec compares a query with every vector of a partition. Here a partition is a cell of similar
vectors, which splits in two when it is full: an inverted file that needs no training.
"""

import sqlite3
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from edge_vla_skills.memory.database import Database

Vectors: TypeAlias = NDArray[np.float32]

SEARCHED = 6000
"""How many vectors a search compares, give or take a cell. Up to that many, it is exact."""

_FULL_CELL = 256
_SPLIT_ROUNDS = 8
_LENGTH = "vector_length"


class VectorIndex:
    """One vector for each thing, in 8 bits, which changes a cosine by about 0.001."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def length(self) -> int:
        """Of each vector, or 0 before the first."""
        return int(self._database.setting(_LENGTH, 0))

    def add(self, thing_ids: Sequence[int], vectors: Vectors) -> None:
        with self._database.writing() as sql:
            if not self.length:
                sql.execute(
                    "CREATE VIRTUAL TABLE vectors USING vec0(cell integer partition key, "
                    f"vector int8[{vectors.shape[1]}] distance_metric=cosine, chunk_size=32)"
                )
                self._database.set_setting(_LENGTH, vectors.shape[1])
            cells, _, means = _cells(sql)
            if cells:
                closeness = vectors @ means.T - (means**2).sum(axis=1) / 2
                homes = [cells[each] for each in closeness.argmax(axis=1)]
            else:
                homes = [1] * len(vectors)
            for thing_id, cell, vector in zip(thing_ids, homes, vectors, strict=True):
                _insert(sql, thing_id, cell, vector)
            for cell in set(homes):
                self._settle(sql, cell)

    def remove(self, thing_ids: Sequence[int]) -> None:
        """Take them out, and their share of their cells' means too."""
        with self._database.writing() as sql:
            touched = set()
            for thing_id in thing_ids:
                row = sql.execute("SELECT cell FROM things WHERE id = ?", (thing_id,)).fetchone()
                if row and row[0] is not None:
                    touched.add(row[0])
                    sql.execute("DELETE FROM vectors WHERE rowid = ?", (thing_id,))
                    sql.execute("UPDATE things SET cell = NULL WHERE id = ?", (thing_id,))
            for cell in touched:
                self._settle(sql, cell)

    def clear(self) -> None:
        with self._database.writing() as sql:
            sql.execute("DROP TABLE IF EXISTS vectors")
            sql.execute("DELETE FROM cells")
            sql.execute("UPDATE things SET cell = NULL")
            self._database.set_setting(_LENGTH, 0)

    def vector(self, thing_id: int) -> Vectors | None:
        with self._database.reading() as sql:
            query = "SELECT vector FROM vectors WHERE rowid = ?"
            row = self.length and sql.execute(query, (thing_id,)).fetchone()
        return _unpack([row[0]])[0] if row else None

    def nearest(self, query: Vectors, count: int, *, exact: bool = False) -> dict[int, float]:
        """Things with their cosines, best first. There are none for another model's vector."""
        with self._database.reading() as sql:
            cells, sizes, means = _cells(sql)
            if not cells or len(query) != self.length:
                return {}
            search = "SELECT distance, rowid FROM vectors WHERE vector MATCH vec_int8(?) AND k = ?"
            values = (_pack(query), count)
            if exact or sum(sizes) <= SEARCHED:
                rows = sql.execute(search, values).fetchall()
            else:
                rows, compared = [], 0
                for each in np.argsort(-(means @ query) / np.linalg.norm(means, axis=1)):
                    rows += sql.execute(f"{search} AND cell = ?", (*values, cells[each]))
                    if (compared := compared + sizes[each]) >= SEARCHED:
                        break
        return {thing: 1 - distance for distance, thing in sorted(map(tuple, rows))[:count]}

    def _settle(self, sql: sqlite3.Connection, cell: int) -> None:
        """Bring a cell's size and mean up to date, and split it if it is too full."""
        rows = sql.execute(
            "SELECT id, (SELECT vector FROM vectors WHERE rowid = things.id) FROM things "
            "WHERE cell = ?",
            (cell,),
        ).fetchall()
        if not rows:
            sql.execute("DELETE FROM cells WHERE id = ?", (cell,))
            return
        vectors = _unpack([row[1] for row in rows])
        mean = vectors.mean(axis=0).astype("<f2").tobytes()
        sql.execute("INSERT OR REPLACE INTO cells VALUES (?, ?, ?)", (cell, len(rows), mean))
        if len(rows) > _FULL_CELL:
            new = sql.execute("SELECT max(id) + 1 FROM cells").fetchone()[0]
            for each in np.flatnonzero(_lesser_half(vectors)):
                sql.execute("DELETE FROM vectors WHERE rowid = ?", (rows[each][0],))
                _insert(sql, rows[each][0], new, vectors[each])
            self._settle(sql, new)
            self._settle(sql, cell)


def _cells(sql: sqlite3.Connection) -> tuple[list[int], list[int], Vectors]:
    rows = sql.execute("SELECT id, size, mean FROM cells").fetchall()
    means = np.array([np.frombuffer(row[2], "<f2") for row in rows], np.float32)
    return [row[0] for row in rows], [row[1] for row in rows], means


def _insert(sql: sqlite3.Connection, thing_id: int, cell: int, vector: Vectors) -> None:
    sql.execute(
        "INSERT INTO vectors (rowid, cell, vector) VALUES (?, ?, vec_int8(?))",
        (thing_id, cell, _pack(vector)),
    )
    sql.execute("UPDATE things SET cell = ? WHERE id = ?", (cell, thing_id))


def _lesser_half(vectors: Vectors) -> NDArray[np.bool_]:
    """One side of a split by two means, with a quarter to a half of the vectors."""
    centred = vectors - vectors.mean(axis=0)
    direction = centred[(centred**2).sum(axis=1).argmax()]
    for _ in range(_SPLIT_ROUNDS):
        direction = (centred @ direction > 0).astype(np.float32) @ centred
    along = centred @ direction
    if (along > 0).mean() > 0.5:
        along = -along
    side = np.zeros(len(vectors), bool)
    side[np.argsort(-along)[: max(int((along > 0).sum()), len(vectors) // 4)]] = True
    return side


def _pack(vector: Vectors) -> bytes:
    return bytes(np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8).tobytes())


def _unpack(packed: Sequence[bytes]) -> Vectors:
    vectors = np.array([np.frombuffer(each, np.int8) for each in packed], np.float32)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
