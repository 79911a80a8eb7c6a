"""Every goal and skill call with its outcome, and the moves that the arm made for them."""

import json
import sqlite3
from collections.abc import Collection
from dataclasses import asdict, dataclass
from math import inf
from typing import Any

from edge_vla_skills.memory.database import Database

_MOVES = "SELECT moves.*, trace_id FROM moves JOIN operations ON operations.id = operation_id WHERE"


@dataclass(frozen=True, kw_only=True)
class Operation:
    """The summary of one record, whose id it has. Times are seconds since the Unix epoch.

    Attributes:
        trace_id: Shared by a call and all that it called in turn.
        parent_id: That of the call that made this one, if any did.
        instruction: Of a goal. Other calls have only their arguments.
    """

    id: str
    trace_id: str
    parent_id: str
    conversation_id: str
    skill: str
    instruction: str
    arguments: dict[str, Any]
    dry_run: bool
    outcome: str
    code: str
    message: str
    started_s: float
    ended_s: float


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Which operations are wanted. An empty field rules out none.

    Attributes:
        text: Must be in the instruction, the arguments or the message, in any case.
        not_skills: Are left out.
        nested: Whether to include what other calls made.
    """

    outcomes: Collection[str] = ()
    skill: str = ""
    text: str = ""
    trace_id: str = ""
    since_s: float = 0.0
    until_s: float = inf
    not_skills: Collection[str] = ()
    nested: bool = True


@dataclass(frozen=True, kw_only=True)
class Move:
    """The arm took a thing from one observation to another, which is None until it is seen."""

    id: int
    operation_id: str
    trace_id: str
    name: str
    picked_s: float
    from_id: int
    to_id: int | None


class Operations:
    """The operational half of a memory."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, operation: Operation) -> bool:
        """False if it was there already."""
        values = asdict(operation)
        values["arguments"] = json.dumps(operation.arguments, ensure_ascii=False)
        values = {name: storable(value) for name, value in values.items()}
        with self._database.writing() as sql:
            names = ", ".join(f":{name}" for name in values)
            insert = f"INSERT OR IGNORE INTO operations ({', '.join(values)}) VALUES ({names})"
            return sql.execute(insert, values).rowcount == 1

    def has(self, operation_id: str) -> bool:
        with self._database.reading() as sql:
            query = "SELECT 1 FROM operations WHERE id = ?"
            return bool(sql.execute(query, (operation_id,)).fetchone())

    def find(self, wanted: Filter, limit: int = -1) -> list[Operation]:
        """The latest first."""
        condition, values = _condition(wanted)
        query = f"SELECT * FROM operations WHERE {condition} ORDER BY ended_s DESC LIMIT ?"
        with self._database.reading() as sql:
            return [_operation(row) for row in sql.execute(query, [*values, limit])]

    def count(self, wanted: Filter) -> dict[str, int]:
        """By outcome."""
        condition, values = _condition(wanted)
        query = f"SELECT outcome, count(*) FROM operations WHERE {condition} GROUP BY outcome"
        with self._database.reading() as sql:
            return {row[0]: row[1] for row in sql.execute(query, values)}

    def begin_move(self, operation_id: str, name: str, picked_s: float, from_id: int) -> int:
        with self._database.writing() as sql:
            cursor = sql.execute(
                "INSERT INTO moves (operation_id, name, picked_s, from_id) VALUES (?, ?, ?, ?)",
                (operation_id, storable(name), picked_s, from_id),
            )
        return cursor.lastrowid or 0

    def end_move(self, move_id: int, to_id: int) -> None:
        """One that ends where it began was no move."""
        with self._database.writing() as sql:
            sql.execute("UPDATE moves SET to_id = ? WHERE id = ?", (to_id, move_id))
            sql.execute("DELETE FROM moves WHERE id = ? AND from_id = to_id", (move_id,))

    def last_move(self) -> Move | None:
        return next(iter(self._moves("1 ORDER BY picked_s DESC LIMIT 1")), None)

    def moves_of(self, trace_id: str) -> list[Move]:
        """In the order in which they were made."""
        return self._moves("trace_id = ? ORDER BY picked_s", trace_id)

    def move_from(self, observation_id: int) -> Move | None:
        return next(iter(self._moves("from_id = ? ORDER BY picked_s DESC", observation_id)), None)

    def move_to(self, observation_id: int) -> Move | None:
        return next(iter(self._moves("to_id = ? ORDER BY picked_s DESC", observation_id)), None)

    def _moves(self, condition: str, *values: str | int) -> list[Move]:
        with self._database.reading() as sql:
            return [Move(**dict(row)) for row in sql.execute(f"{_MOVES} {condition}", values)]


def storable(value: Any) -> Any:
    """SQLite takes only valid Unicode, and even a refused instruction is remembered."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _condition(wanted: Filter) -> tuple[str, list[Any]]:
    parts = ["ended_s >= ?", "ended_s < ?"]
    values: list[Any] = [wanted.since_s, wanted.until_s]
    for column, choices in (
        ("outcome", wanted.outcomes),
        ("skill NOT", wanted.not_skills),
        ("skill", [wanted.skill] if wanted.skill else []),
    ):
        if choices:
            parts.append(f"{column} IN ({', '.join('?' * len(choices))})")
            values += map(storable, choices)
    if not wanted.nested:
        parts.append("parent_id = ''")
    if wanted.trace_id:  # Its start will do, as in `edge-vla explain`.
        parts.append("trace_id >= ? AND trace_id <= ? || char(1114111)")
        values += [storable(wanted.trace_id)] * 2
    if wanted.text:
        parts.append("instr(lower(instruction || ' ' || arguments || ' ' || message), lower(?))")
        values.append(storable(wanted.text))
    return " AND ".join(parts), values


def _operation(row: sqlite3.Row) -> Operation:
    values = dict(row)
    values.update(arguments=json.loads(values["arguments"]), dry_run=bool(values["dry_run"]))
    return Operation(**values)
