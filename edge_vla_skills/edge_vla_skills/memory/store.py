"""A memory: observations, operations and policies' trials in one file, under a size cap."""

import json
import re
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.storage import state_folder
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_skills.memory.database import FORMAT, Database
from edge_vla_skills.memory.observations import Observations
from edge_vla_skills.memory.operations import Filter, Operations, storable
from edge_vla_skills.memory.phrases import PRONOUNS

FILE_NAME = "memory.sqlite"
FORGOTTEN_UNTIL = "forgotten_until_s"
"""The setting that keeps records of goals from bringing back what was forgotten."""

_AFTER_TRIMMING = 0.9  # Of the cap, so that not every write has to trim.
_TRIMMED_AT_ONCE = 20
_TIMES = (
    "SELECT last_seen_s AS time_s FROM observations UNION ALL SELECT ended_s FROM operations "
    "UNION ALL SELECT ended_s FROM policy_trials ORDER BY 1"
)


@dataclass(frozen=True, kw_only=True)
class PolicyTrial:
    """What came of giving a policy an instruction.

    Attributes:
        task: What was wanted.
        instruction: The words that the policy was sent.
        source: Who tried it, or who judged it.
        details: Anything else, as JSON.
        ended_s: Seconds since the Unix epoch.
    """

    policy: str
    task: str
    instruction: str
    succeeded: bool
    source: str = ""
    trace_id: str = ""
    details: dict[str, Any] = field(default_factory=dict)
    ended_s: float = field(default_factory=time.time)


@dataclass(frozen=True, kw_only=True)
class Contents:
    """How much a memory holds. ``oldest_s`` is None if it holds nothing."""

    format: int
    size_bytes: int
    things: int
    observations: int
    unidentified: int
    operations: int
    policy_trials: int
    oldest_s: float | None


@dataclass(frozen=True, kw_only=True)
class Forgotten:
    """What was deleted."""

    observations: int
    operation_ids: list[str]
    policy_trials: int


class MemoryStore:
    """Open it as a context manager, or `close` it. Threads and processes may share it.

    A method that has returned has committed. Each raises ``STORAGE_FAILED`` if the file fails it.
    """

    def __init__(self, path: Path | str, cap_bytes: int | None = None) -> None:
        self.path, self.cap_bytes = Path(path), cap_bytes
        self.database = Database(self.path)
        self.observations = Observations(self.database)
        self.operations = Operations(self.database)

    def __enter__(self) -> "MemoryStore":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def contents(self) -> Contents:
        with self.database.reading() as sql:
            counts = {
                table: sql.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
                for table in ("things", "observations", "operations", "policy_trials")
            }
            oldest = sql.execute(f"{_TIMES} LIMIT 1").fetchone()
            return Contents(
                format=FORMAT,
                size_bytes=self.database.used_bytes(),
                unidentified=self.observations.count_unidentified(),
                oldest_s=oldest[0] if oldest else None,
                **counts,
            )

    def add_trial(self, trial: PolicyTrial) -> None:
        values = {name: storable(value) for name, value in asdict(trial).items()}
        values["details"] = json.dumps(trial.details)
        names = ", ".join(f":{name}" for name in values)
        with self.database.writing() as sql:
            sql.execute(f"INSERT INTO policy_trials ({', '.join(values)}) VALUES ({names})", values)
            self.trim()

    def trials(
        self, policy: str | None = None, succeeded: bool | None = None, limit: int = 1000
    ) -> list[PolicyTrial]:
        """The latest first."""
        with self.database.reading() as sql:
            rows = sql.execute(
                "SELECT * FROM policy_trials WHERE policy = coalesce(?, policy) "
                "AND succeeded = coalesce(?, succeeded) ORDER BY ended_s DESC, id DESC LIMIT ?",
                (storable(policy), succeeded, limit),
            ).fetchall()
        trials = []
        for values in map(dict, rows):
            del values["id"]
            values["succeeded"] = bool(values["succeeded"])
            values["details"] = json.loads(values["details"])
            trials.append(PolicyTrial(**values))
        return trials

    def forget_trials(self, policy: str) -> int:
        """Delete a policy's trials, and say how many there were."""
        with self.database.writing() as sql:
            delete = "DELETE FROM policy_trials WHERE policy = ?"
            return sql.execute(delete, (storable(policy),)).rowcount

    def forget_things(self, thing_ids: Collection[int], name: str) -> Forgotten:
        """Delete things, the traces that moved them, and whatever mentions them by that name."""
        mention = _mention_of(name)
        with self.database.writing() as sql:
            seen = [each.id for one in thing_ids for each in self.observations.of_thing(one, -1)]
            moves = [self.operations.move_from(each) for each in seen]
            moves += [self.operations.move_to(each) for each in seen]
            traces = {move.trace_id for move in moves if move}
            operations = self.operations.find(Filter())
            for each in operations:
                texts = (each.instruction, each.message, *map(str, each.arguments.values()))
                if any(map(mention.search, texts)):
                    traces.add(each.trace_id)
            doomed = [each.id for each in operations if each.trace_id in traces]
            trials = [
                (row["id"],)
                for row in sql.execute("SELECT * FROM policy_trials")
                if mention.search(f"{row['task']}\n{row['instruction']}\n{row['details']}")
            ]
            self.observations.delete(seen)
            sql.executemany("DELETE FROM operations WHERE id = ?", [(each,) for each in doomed])
            sql.executemany("DELETE FROM policy_trials WHERE id = ?", trials)
            self._note_forgotten(time.time())
        self.database.rewrite()
        return Forgotten(observations=len(seen), operation_ids=doomed, policy_trials=len(trials))

    def forget_until(self, time_s: float) -> Forgotten:
        """Delete all that was last seen, or ended, by then. Infinity deletes everything."""
        forgotten = self._delete_until(time_s)
        self.database.rewrite()
        return forgotten

    def trim(self) -> None:
        """If the file is over its cap, delete the oldest of everything until it is well under."""
        if self.cap_bytes is None or self.database.used_bytes() <= self.cap_bytes:
            return
        with self.database.writing() as sql:
            while self.database.used_bytes() > _AFTER_TRIMMING * self.cap_bytes:
                oldest = sql.execute(f"{_TIMES} LIMIT ?", (_TRIMMED_AT_ONCE,)).fetchall()
                if not oldest:
                    return
                self._delete_until(oldest[len(oldest) // 2][0])

    def _delete_until(self, time_s: float) -> Forgotten:
        with self.database.writing() as sql:
            seen, operations = (
                [row[0] for row in sql.execute(query, (time_s,))]
                for query in (
                    "SELECT id FROM observations WHERE last_seen_s <= ?",
                    "SELECT id FROM operations WHERE ended_s <= ?",
                )
            )
            self.observations.delete(seen)
            if not self.observations.count_things():
                self.observations.index.clear()
            sql.execute("DELETE FROM operations WHERE ended_s <= ?", (time_s,))
            trials = sql.execute("DELETE FROM policy_trials WHERE ended_s <= ?", (time_s,)).rowcount
            self._note_forgotten(min(time_s, time.time()))
        return Forgotten(observations=len(seen), operation_ids=operations, policy_trials=trials)

    def _note_forgotten(self, time_s: float) -> None:
        latest_s = max(time_s, self.database.setting(FORGOTTEN_UNTIL, 0.0))
        self.database.set_setting(FORGOTTEN_UNTIL, latest_s)


def memory_file(parameters: AgentParameters) -> Path:
    return state_folder(parameters) / FILE_NAME


def open_memory(parameters: AgentParameters) -> MemoryStore:
    """The agent's memory. A skill gets it with ``context.shared(MemoryWriter).settled()``."""
    if not parameters.memory.enabled:
        raise EdgeVlaError(
            ErrorCode.UNSUPPORTED, "I keep no memory. Set the agent's memory.enabled to true."
        )
    return MemoryStore(memory_file(parameters), round(parameters.memory.max_size_mb * 1e6))


def _mention_of(name: str) -> re.Pattern[str]:
    """Finds a thing's name in a text. What it finds is deleted, so no everyday word may pass."""
    name = re.sub(r"^(the|an?|my)\s+", "", " ".join(name.split()), flags=re.IGNORECASE)
    if name.lower() in ("the", "an", "my", *PRONOUNS):
        raise InputError(f"'{name}' names no thing. Say what to forget, as in 'the tea box'.")
    if name in ("a", "A", "i", "I"):  # Those cards are told from the words by their company.
        return re.compile(rf'(?i:\b(?:the|letter|card) |"){name.upper()}\b|\b{name.upper()}\W*$')
    if len(name) == 1:  # Not the "3" of "0.3", nor the "t" of "don't".
        return re.compile(rf"(?<![\w'.]){re.escape(name)}(?!\w|\.\d)", re.IGNORECASE)
    return re.compile(rf"(?<!\w)(?<!\d\.){re.escape(name)}s?(?!\w|\.\d)", re.IGNORECASE)
