"""The memory's SQLite file: its schema, its format version, and transactions on it.

Times are seconds since the Unix epoch, and lengths are metres in the base frame. The file uses
SQLite's default rollback journal, so that an idle memory is a single file that can be copied.
"""

import contextlib
import json
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import sqlite_vec

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.privacy import make_private_folder

FORMAT = 1

_APPLICATION_ID = int.from_bytes(b"EVLA", "big")
_BUSY_TIMEOUT_S = 30.0  # The longest wait for another process's transaction.
# Converters for the columns whose Python type SQLite lacks.
_DECODERS: dict[str, Callable[[Any], object]] = {
    "arguments": json.loads,
    "details": json.loads,
    "dry_run": bool,
    "succeeded": bool,
}
_SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE things (id INTEGER PRIMARY KEY AUTOINCREMENT, label TEXT NOT NULL);
CREATE TABLE words (
    word TEXT, thing_id INTEGER REFERENCES things ON DELETE CASCADE, PRIMARY KEY (word, thing_id)
) WITHOUT ROWID;
CREATE INDEX words_by_thing ON words (thing_id);

CREATE TABLE observations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thing_id INTEGER REFERENCES things ON DELETE SET NULL,
    kind TEXT NOT NULL,
    x_m REAL NOT NULL, y_m REAL NOT NULL, z_m REAL NOT NULL, yaw_rad REAL NOT NULL,
    size_x_m REAL NOT NULL, size_y_m REAL NOT NULL, size_z_m REAL NOT NULL,
    support_id INTEGER, beside_id INTEGER,
    first_seen_s REAL NOT NULL, last_seen_s REAL NOT NULL, gone_s REAL,
    trace_id TEXT NOT NULL
);
CREATE INDEX observations_by_thing ON observations (thing_id, last_seen_s);
CREATE INDEX observations_by_time ON observations (last_seen_s);
CREATE INDEX observations_by_end ON observations (gone_s);
CREATE TABLE crops (
    observation_id INTEGER PRIMARY KEY REFERENCES observations ON DELETE CASCADE,
    picture BLOB NOT NULL, shape BLOB NOT NULL
);

CREATE TABLE operations (
    id TEXT PRIMARY KEY, trace_id TEXT NOT NULL, parent_id TEXT NOT NULL,
    conversation_id TEXT NOT NULL, skill TEXT NOT NULL, instruction TEXT NOT NULL,
    arguments TEXT NOT NULL, dry_run INTEGER NOT NULL, outcome TEXT NOT NULL, code TEXT NOT NULL,
    message TEXT NOT NULL, started_s REAL NOT NULL, ended_s REAL NOT NULL
);
CREATE INDEX operations_by_trace ON operations (trace_id);
CREATE INDEX operations_by_time ON operations (ended_s);
CREATE TABLE moves (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    operation_id TEXT NOT NULL REFERENCES operations ON DELETE CASCADE,
    name TEXT NOT NULL, picked_s REAL NOT NULL,
    from_id INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    to_id INTEGER REFERENCES observations ON DELETE CASCADE
);
CREATE INDEX moves_by_operation ON moves (operation_id);
CREATE INDEX moves_by_time ON moves (picked_s);
CREATE INDEX moves_by_start ON moves (from_id);
CREATE INDEX moves_by_end ON moves (to_id);

CREATE TABLE policy_trials (
    id INTEGER PRIMARY KEY, policy TEXT NOT NULL, task TEXT NOT NULL, instruction TEXT NOT NULL,
    succeeded INTEGER NOT NULL, source TEXT NOT NULL, trace_id TEXT NOT NULL,
    details TEXT NOT NULL, ended_s REAL NOT NULL
);
CREATE INDEX policy_trials_by_time ON policy_trials (ended_s)
"""


class Database:
    """A thread-safe connection to the file, which other processes may also have open.

    Every failure is raised as ``STORAGE_FAILED``.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._as_storage_error():
            make_private_folder(path.parent)
            if not path.exists():
                path.touch(0o600)  # Private, since it holds camera images and instructions.
            self._sql = sqlite3.connect(
                path, _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self._sql.close()
                raise

    def close(self) -> None:
        with self._lock:
            self._sql.close()

    def reading(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """A read transaction, which sees one consistent state."""
        return self._transaction("BEGIN")

    def writing(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """A write transaction. Blocks may nest, and the outermost one commits."""
        return self._transaction("BEGIN IMMEDIATE")

    def rows(self, query: str, *values: object) -> list[dict[str, Any]]:
        """A query's rows, each by column name."""
        with self.reading() as sql:
            return list(map(_decoded, sql.execute(query, list(map(_storable, values)))))

    def column(self, query: str, *values: object) -> list[Any]:
        """Run a single-column query, and return its values."""
        return [each for row in self.rows(query, *values) for each in row.values()]

    def value(self, query: str, *values: object) -> Any:
        """The first value of a query with one column, or None if there is no row."""
        return next(iter(self.column(query, *values)), None)

    def execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        with self.writing() as sql:
            return sql.execute(statement, list(map(_storable, values)))

    def insert(self, table: str, row: Mapping[str, object]) -> int:
        """Add a row, given by column name, and return its id."""
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self.execute(statement, *row.values()).lastrowid or 0

    def setting(self, name: str, default: Any = None) -> Any:
        value = self.value("SELECT value FROM settings WHERE name = ?", name)
        return default if value is None else value

    def set_setting(self, name: str, value: str | float) -> None:
        self.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    def used_bytes(self) -> int:
        """The size that the file has once the running transaction is committed."""
        with self.reading():
            pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
            return int(pages * self.value("PRAGMA page_size"))

    def vacuum(self) -> None:
        """Rebuild the file, to erase deleted words that may remain in SQLite's index pages."""
        with self._lock, self._as_storage_error():
            self._sql.execute("VACUUM")

    def copy_to(self, other: "Database") -> None:
        """Overwrite ``other`` in one transaction. Its open connections see the new content."""
        with self._lock, other._as_storage_error():
            self._sql.backup(other._sql)

    def _prepare(self) -> None:
        sql = self._sql
        sql.row_factory = sqlite3.Row
        if not hasattr(sql, "enable_load_extension"):
            raise sqlite3.NotSupportedError("this Python's sqlite3 cannot load sqlite-vec")
        sql.enable_load_extension(True)
        sqlite_vec.load(sql)
        sql.enable_load_extension(False)
        for pragma in ("foreign_keys = ON", "secure_delete = ON", "synchronous = FULL"):
            sql.execute(f"PRAGMA {pragma}")
        if self._is_empty():
            sql.execute("PRAGMA auto_vacuum = FULL")  # So that deleting shrinks the file.
            with self.writing():
                if self._is_empty():  # Another process may have created the tables meanwhile.
                    for statement in _SCHEMA.split(";"):
                        sql.execute(statement)
                    sql.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                    sql.execute(f"PRAGMA user_version = {FORMAT}")
        if self.value("PRAGMA application_id") != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is another program's database")
        if (found := self.value("PRAGMA user_version")) != FORMAT:
            raise EdgeVlaError(
                ErrorCode.STORAGE_FAILED,
                f"The memory {self.path} has format {found}, and this release reads format "
                f"{FORMAT}. Open it with the release that wrote it, or move it away.",
            )

    def _is_empty(self) -> bool:
        return not self._sql.execute("SELECT 1 FROM sqlite_master").fetchone()

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._as_storage_error():
            if self._sql.in_transaction:
                yield self._sql
                return
            self._sql.execute(begin)
            try:
                yield self._sql
                self._sql.commit()
            except BaseException:
                self._sql.rollback()
                raise

    @contextlib.contextmanager
    def _as_storage_error(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error).rstrip(".")
            raise EdgeVlaError(
                ErrorCode.STORAGE_FAILED,
                f"Cannot use the memory {self.path}: {cause}. Check its permissions and the free "
                "space, or move it away to start a new one.",
            ) from error


def _storable(value: object) -> object:
    """Encode a dictionary as JSON, and replace invalid Unicode, which SQLite rejects."""
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _decoded(row: sqlite3.Row) -> dict[str, Any]:
    values = dict(row)
    return values | {name: _DECODERS[name](row[name]) for name in values.keys() & _DECODERS}
