"""The memory's log of goals and skill calls, and of the objects that the arm moved for them."""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf
from typing import Any

from pydantic import BaseModel, Field

from edge_vla_skills.memory.database import Database

# The first turn creates this table, so that opening a file of version 0.1.0 does not change it.
_CREATE_TURNS = (
    "CREATE TABLE IF NOT EXISTS turns "
    "(move_id INTEGER PRIMARY KEY REFERENCES moves ON DELETE CASCADE, turn_rad REAL NOT NULL)"
)
_NO_TURNS = "(SELECT 0 AS move_id, 0.0 AS turn_rad WHERE FALSE)"


class OperationFields(BaseModel):
    """The stored and reported fields of a goal or a skill call. Only goals have an instruction."""

    id: str = Field(description="`edge-vla explain ID` shows its record, if kept.")
    trace_id: str
    parent_id: str = Field(description="The parent call; empty for a top-level call.")
    skill: str
    instruction: str
    arguments: dict[str, Any]
    dry_run: bool
    outcome: str
    code: str
    message: str


class Operation(OperationFields):
    """A stored goal or skill call. Times are seconds since the Unix epoch."""

    conversation_id: str
    started_s: float
    ended_s: float


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Selects operations. An empty field matches all of them.

    Attributes:
        text: Must occur in the instruction, the arguments or the message, ignoring case.
        trace_id: A trace id, or its first characters.
        not_skills: Skills whose calls are left out.
        nested: Whether to include calls that other calls made.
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
    """One pick and place, between two observations. ``to_id`` is None until the result is seen."""

    id: int
    operation_id: str
    trace_id: str
    name: str
    picked_s: float
    from_id: int
    to_id: int | None
    turn_rad: float = 0.0  # The turn that was asked for, counter-clockwise from above.


class Operations:
    """The tables of operations and moves."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, operation: Operation) -> bool:
        """Store an operation, or return False if its id is stored already."""
        with self._database.writing():
            if is_new := not self.has(operation.id):
                self._database.insert("operations", dict(operation))
        return is_new

    def has(self, operation_id: str) -> bool:
        return bool(self._database.rows("SELECT 1 FROM operations WHERE id = ?", operation_id))

    def find(self, wanted: Filter, limit: int = -1) -> list[Operation]:
        """The matching operations, latest first. A limit of -1 returns all of them."""
        condition, values = _condition(wanted)
        query = f"SELECT * FROM operations WHERE {condition} ORDER BY ended_s DESC LIMIT ?"
        return [Operation(**row) for row in self._database.rows(query, *values, limit)]

    def count(self, wanted: Filter) -> dict[str, int]:
        """The number of matching operations with each outcome."""
        condition, values = _condition(wanted)
        query = f"SELECT outcome, count(*) AS n FROM operations WHERE {condition} GROUP BY outcome"
        return {row["outcome"]: row["n"] for row in self._database.rows(query, *values)}

    def begin_move(self, operation_id: str, name: str, picked_s: float, from_id: int) -> int:
        """Store that the object in observation ``from_id`` was picked, and return the move's id."""
        row = {"operation_id": operation_id, "name": name, "picked_s": picked_s, "from_id": from_id}
        return self._database.insert("moves", row)

    def set_turn(self, move_id: int, turn_rad: float) -> None:
        query = "INSERT OR REPLACE INTO turns SELECT id, ? FROM moves WHERE id = ?"
        with self._database.writing():
            self._database.execute(_CREATE_TURNS)
            self._database.execute(query, turn_rad, move_id)

    def end_move(self, move_id: int, to_id: int) -> None:
        """Store where a move ended. One that ends where it began, with no turn, is deleted."""
        with self._database.writing() as sql:
            sql.execute("UPDATE moves SET to_id = ? WHERE id = ?", (to_id, move_id))
            sql.execute(
                "DELETE FROM moves WHERE id = ? AND from_id = to_id "
                f"AND id NOT IN (SELECT move_id FROM {self._turns()})",
                (move_id,),
            )

    def last_move(self) -> Move | None:
        return self._latest_move("TRUE")

    def moves_of(self, trace_id: str) -> list[Move]:
        """The moves of one trace, earliest first."""
        return self._moves("trace_id = ? ORDER BY picked_s", trace_id)

    def move_from(self, observation_id: int) -> Move | None:
        return self._latest_move("from_id = ?", observation_id)

    def move_to(self, observation_id: int) -> Move | None:
        return self._latest_move("to_id = ?", observation_id)

    def _turns(self) -> str:
        """The table of turns, or an empty stand-in, for use in a query."""
        exists = self._database.value("SELECT 1 FROM sqlite_master WHERE name = 'turns'")
        return "turns" if exists else _NO_TURNS

    def _select_moves(self) -> str:
        return (
            "SELECT moves.*, trace_id, coalesce(turn_rad, 0.0) AS turn_rad FROM moves "
            "JOIN operations ON operations.id = operation_id "
            f"LEFT JOIN {self._turns()} ON move_id = moves.id"
        )

    def _latest_move(self, condition: str, *values: int) -> Move | None:
        return next(iter(self._moves(f"{condition} ORDER BY picked_s DESC LIMIT 1", *values)), None)

    def _moves(self, condition: str, *values: str | int) -> list[Move]:
        return [
            Move(**row)
            for row in self._database.rows(f"{self._select_moves()} WHERE {condition}", *values)
        ]


def _condition(wanted: Filter) -> tuple[str, list[Any]]:
    """A filter as an SQL condition, and the values of its placeholders."""
    parts = ["ended_s >= ?", "ended_s < ?"]
    values: list[Any] = [wanted.since_s, wanted.until_s]
    for column, choices in (
        ("outcome", wanted.outcomes),
        ("skill NOT", wanted.not_skills),
        ("skill", [wanted.skill] if wanted.skill else []),
    ):
        if choices:
            parts.append(f"{column} IN ({', '.join('?' * len(choices))})")
            values += choices
    if not wanted.nested:
        parts.append("parent_id = ''")
    if wanted.trace_id:  # A prefix match that can use the index. 1114111 is the last code point.
        parts.append("trace_id >= ? AND trace_id <= ? || char(1114111)")
        values += [wanted.trace_id] * 2
    if wanted.text:
        parts.append("instr(lower(instruction || ' ' || arguments || ' ' || message), lower(?))")
        values.append(wanted.text)
    return " AND ".join(parts), values
