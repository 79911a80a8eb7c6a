"""The whole memory: observations, operations and policy trials, with deletion and a size cap."""

import json
import re
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edge_vla_agent.skills import AgentParameters, state_folder
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_skills.memory.database import FORMAT, Database
from edge_vla_skills.memory.observations import Observations
from edge_vla_skills.memory.operations import Filter, Operations
from edge_vla_skills.memory.phrases import PRONOUNS

FILE_NAME = "memory.sqlite"
FORGOTTEN_UNTIL = "forgotten_until_s"
"""The setting for the time of the latest forgetting. Older records are not imported again."""

_AFTER_TRIMMING = 0.9  # Trimming frees space down to this share of the cap, so that it is rare.
_TRIMMED_AT_ONCE = 20  # Each round deletes the older half of this many entries.
# The times of all entries, oldest first.
_TIMES = (
    "SELECT last_seen_s AS time_s FROM observations UNION ALL SELECT ended_s FROM operations "
    "UNION ALL SELECT ended_s FROM policy_trials ORDER BY 1"
)


@dataclass(frozen=True, kw_only=True)
class PolicyTrial:
    """The outcome of one prompt that was given to a policy.

    Attributes:
        task: A description of the intended steps.
        instruction: The prompt that the policy was sent.
        source: Who reported the outcome.
        details: Any further data. It must be serialisable as JSON.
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


@dataclass(frozen=True)
class Forgotten:
    """What was deleted: counts of observations and trials, and the ids of operations."""

    observations: int
    operation_ids: list[str]
    policy_trials: int


class MemoryStore:
    """An open memory file, which threads and processes may share. It is a context manager.

    Each method commits before it returns, and raises ``STORAGE_FAILED`` if it cannot use the file.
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
        with self.database.reading():
            counts = {
                table: self.database.value(f"SELECT count(*) FROM {table}")
                for table in ("things", "observations", "operations", "policy_trials")
            }
            return Contents(
                format=FORMAT,
                size_bytes=self.database.used_bytes(),
                unidentified=self.observations.count_unidentified(),
                oldest_s=self.database.value(f"{_TIMES} LIMIT 1"),
                **counts,
            )

    def add_trial(self, trial: PolicyTrial) -> None:
        row = asdict(trial) | {"details": json.dumps(trial.details)}
        with self.database.writing():
            self.database.insert("policy_trials", row)
            self.trim()

    def trials(
        self, policy: str | None = None, succeeded: bool | None = None, limit: int = 1000
    ) -> list[PolicyTrial]:
        """The stored trials, latest first. An argument of None matches all of them."""
        query = (
            "SELECT * FROM policy_trials WHERE policy = coalesce(?, policy) "
            "AND succeeded = coalesce(?, succeeded) ORDER BY ended_s DESC, id DESC LIMIT ?"
        )
        trials = []
        for values in map(dict, self.database.rows(query, policy, succeeded, limit)):
            del values["id"]
            values["succeeded"] = bool(values["succeeded"])
            values["details"] = json.loads(values["details"])
            trials.append(PolicyTrial(**values))
        return trials

    def forget_trials(self, policy: str) -> int:
        """Delete a policy's trials, and return how many there were."""
        return self.database.execute("DELETE FROM policy_trials WHERE policy = ?", policy).rowcount

    def forget_things(self, thing_ids: Collection[int], name: str) -> Forgotten:
        """Delete things, the traces that moved them, and all that mentions ``name``."""
        mention = _name_pattern(name)
        with self.database.writing() as sql:
            observation_ids = [
                each.id for one in thing_ids for each in self.observations.of_thing(one, -1)
            ]
            moves = [self.operations.move_from(each) for each in observation_ids]
            moves += [self.operations.move_to(each) for each in observation_ids]
            traces = {move.trace_id for move in moves if move}
            operations = self.operations.find(Filter())
            for each in operations:
                texts = (each.instruction, each.message, *map(str, each.arguments.values()))
                if any(map(mention.search, texts)):
                    traces.add(each.trace_id)
            operation_ids = [each.id for each in operations if each.trace_id in traces]
            trials = [
                (row["id"],)
                for row in sql.execute("SELECT * FROM policy_trials")
                if mention.search(f"{row['task']}\n{row['instruction']}\n{row['details']}")
            ]
            self.observations.delete(observation_ids)
            sql.executemany("DELETE FROM operations WHERE id = ?", zip(operation_ids))
            sql.executemany("DELETE FROM policy_trials WHERE id = ?", trials)
            self._mark_forgotten(time.time())
        self.database.vacuum()
        return Forgotten(len(observation_ids), operation_ids, len(trials))

    def forget_until(self, time_s: float) -> Forgotten:
        """Delete every entry that was last seen or ended by ``time_s``, which may be infinity."""
        forgotten = self._delete_until(time_s)
        self.database.vacuum()
        return forgotten

    def trim(self) -> None:
        """If the file is over its cap, delete the oldest entries until it is well below it."""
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
            observation_ids, operation_ids = (
                [row[0] for row in sql.execute(query, (time_s,))]
                for query in (
                    "SELECT id FROM observations WHERE last_seen_s <= ?",
                    "SELECT id FROM operations WHERE ended_s <= ?",
                )
            )
            self.observations.delete(observation_ids)
            if not self.database.value("SELECT 1 FROM things LIMIT 1"):
                self.observations.index.clear()
            sql.execute("DELETE FROM operations WHERE ended_s <= ?", (time_s,))
            trials = sql.execute("DELETE FROM policy_trials WHERE ended_s <= ?", (time_s,)).rowcount
            self._mark_forgotten(min(time_s, time.time()))
        return Forgotten(len(observation_ids), operation_ids, trials)

    def _mark_forgotten(self, time_s: float) -> None:
        latest_s = max(time_s, self.database.setting(FORGOTTEN_UNTIL, 0.0))
        self.database.set_setting(FORGOTTEN_UNTIL, latest_s)


def memory_file(parameters: AgentParameters) -> Path:
    return state_folder(parameters) / FILE_NAME


def open_memory(parameters: AgentParameters) -> MemoryStore:
    """Open the agent's memory. Skills do not call this: they share the `MemoryWriter`'s store."""
    if not parameters.memory.enabled:
        raise EdgeVlaError(
            ErrorCode.UNSUPPORTED, "I keep no memory. Set the agent's memory.enabled to true."
        )
    return MemoryStore(memory_file(parameters), round(parameters.memory.max_size_mb * 1e6))


def _name_pattern(name: str) -> re.Pattern[str]:
    """A pattern for a thing's name. Matches are deleted, so common words must not match."""
    name = re.sub(r"^(the|an?|my)\s+", "", " ".join(name.split()), flags=re.IGNORECASE)
    if name.lower() in ("the", "an", "my", *PRONOUNS):
        raise InputError(f"'{name}' names no thing. Say what to forget, as in 'the tea box'.")
    if name in ("a", "A", "i", "I"):  # Match the letter card, not the article or pronoun.
        return re.compile(rf'(?i:\b(?:the|letter|card) |"){name.upper()}\b|\b{name.upper()}\W*$')
    if len(name) == 1:  # Not the "3" of "0.3", nor the "t" of "don't".
        return re.compile(rf"(?<![\w'.]){re.escape(name)}(?!\w|\.\d)", re.IGNORECASE)
    return re.compile(rf"(?<!\w)(?<!\d\.){re.escape(name)}s?(?!\w|\.\d)", re.IGNORECASE)
