"""The whole memory: observations, operations and policy trials, with deletion and a size cap."""

import re
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from edge_vla_agent.skills import AgentParameters
from edge_vla_agent.state import COMPLETE_MARK, MEMORY_FILE, owner_of, robot_folder
from edge_vla_common.atomic import UNFINISHED_PREFIX, atomic_path
from edge_vla_common.errors import InputError
from edge_vla_skills.memory.database import Database
from edge_vla_skills.memory.observations import Observations
from edge_vla_skills.memory.operations import Filter, Operations

FORGOTTEN_UNTIL = "forgotten_until_s"
"""The setting that holds the time up to which entries were erased. Older records stay out."""

# Most stored instructions hold one of these words, so none may select what is deleted.
_NO_NAMES = ("the", "an", "my", "it", "that", "this", "that one", "them", "one")
_GAP_SETTING = "gap_until_s"  # The setting for the end of the latest gap.
_FORMER_PREFIX = "former-"  # Names the backup files that `replace_memory` makes.
_TRIM_TARGET_FRACTION = 0.9  # Trim to this fraction of the size cap, so that trimming is rare.
_TRIM_BATCH_SIZE = 20  # Each round deletes the older half of this many entries.
_MAX_TRIALS_READ = 1000
# The times of all entries, oldest first.
_SELECT_ENTRY_TIMES = (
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


@dataclass(frozen=True)
class Forgotten:
    """What was deleted: counts of observations and trials, and the ids of operations."""

    observations: int
    operation_ids: list[str]
    policy_trials: int


class MemoryStore(AbstractContextManager["MemoryStore"]):
    """An open memory file, which threads and processes may share.

    Each method commits before it returns, and raises ``STORAGE_FAILED`` if it cannot use the file.
    """

    def __init__(self, path: Path | str, cap_bytes: int | None = None) -> None:
        self.path, self.cap_bytes = Path(path), cap_bytes
        self.database = Database(self.path)
        self.observations = Observations(self.database)
        self.operations = Operations(self.database)
        self.owner = owner_of(self.path.parent)
        """The key of the robot whose memory this is, or None for a file elsewhere."""
        self.unrecorded_gap_s: Callable[[], float] = self._gap_from_marker_file
        """Gives the end of a gap that is not yet in the file. A running agent sets its own."""

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def gap_s(self) -> float:
        """The Unix time up to which moves or sightings may be missing, or 0 if none are."""
        return float(max(self.database.setting(_GAP_SETTING, 0.0), self.unrecorded_gap_s()))

    def record_gap(self, until_s: float) -> None:
        if until_s > self.database.setting(_GAP_SETTING, 0.0):
            self.database.set_setting(_GAP_SETTING, until_s)

    def older_copies(self) -> Iterator["MemoryStore"]:
        """Open version 0.1.0's memory and this robot's backups, so they can be erased from too."""
        if self.owner:
            # Resolve ".." and links, or `parents` could lead to another robot's folder.
            folder = self.path.parent.resolve()
            if owner_of(folder) is None:  # The robot's folder is itself a link to elsewhere.
                folder = self.path.absolute().parent
            for path in (
                *folder.parents[1].glob(MEMORY_FILE),
                *folder.glob(f"{_FORMER_PREFIX}*.sqlite"),
            ):
                with MemoryStore(path) as store:
                    yield store

    def oldest_s(self) -> float | None:
        """The time of the oldest entry of any kind, or None if the memory is empty."""
        return min(self.database.column(f"{_SELECT_ENTRY_TIMES} LIMIT 1"), default=None)

    def add_trial(self, trial: PolicyTrial) -> None:
        with self.database.writing():
            self.database.insert("policy_trials", asdict(trial))
            self.trim()

    def trials(self, policy: str | None = None) -> list[PolicyTrial]:
        """The latest trials of one policy or of all, newest first."""
        query = (
            f"SELECT {', '.join(each.name for each in fields(PolicyTrial))} FROM policy_trials "
            "WHERE policy = coalesce(?, policy) ORDER BY ended_s DESC, id DESC LIMIT ?"
        )
        return [PolicyTrial(**row) for row in self.database.rows(query, policy, _MAX_TRIALS_READ)]

    def forget_trials(self, policy: str) -> int:
        """Delete a policy's trials, and return how many there were."""
        return self.database.execute("DELETE FROM policy_trials WHERE policy = ?", policy).rowcount

    def forget_things(self, thing_ids: Collection[int], name: str) -> Forgotten:
        """Delete things, the traces that moved them, and every entry that mentions ``name``."""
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
            # Record a gap, or an earlier move would be mistaken for the last one.
            erased_picks_s = [
                move.picked_s for each in traces for move in self.operations.moves_of(each)
            ]
            self.record_gap(max(erased_picks_s, default=0.0))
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
        with self.database.writing():
            while self.database.used_bytes() > _TRIM_TARGET_FRACTION * self.cap_bytes:
                if not (
                    oldest_s := self.database.column(
                        f"{_SELECT_ENTRY_TIMES} LIMIT ?", _TRIM_BATCH_SIZE
                    )
                ):
                    return
                self._delete_until(oldest_s[len(oldest_s) // 2])

    def _delete_until(self, time_s: float) -> Forgotten:
        column = self.database.column
        with self.database.writing() as sql:
            observation_ids = column("SELECT id FROM observations WHERE last_seen_s <= ?", time_s)
            operation_ids = column("SELECT id FROM operations WHERE ended_s <= ?", time_s)
            expiring_moves = self.database.rows(
                "SELECT operations.trace_id, picked_s FROM moves "
                "JOIN operations ON operations.id = operation_id "
                "JOIN observations ON observations.id = from_id WHERE last_seen_s <= ?",
                time_s,
            )
            self.observations.delete(observation_ids)
            # Record a gap if only some of a task's moves remain, so that it is not partly undone.
            for move in expiring_moves:
                if self.operations.moves_of(move["trace_id"]):
                    self.record_gap(move["picked_s"])
            if not column("SELECT 1 FROM things LIMIT 1"):
                self.observations.index.clear()
            sql.execute("DELETE FROM operations WHERE ended_s <= ?", (time_s,))
            trials = sql.execute("DELETE FROM policy_trials WHERE ended_s <= ?", (time_s,)).rowcount
            self._mark_forgotten(min(time_s, time.time()))
        return Forgotten(len(observation_ids), operation_ids, trials)

    def _gap_from_marker_file(self) -> float:
        """The current time if the marker file that says "memory complete" is missing, else 0."""
        is_incomplete = self.owner and not self.path.with_name(COMPLETE_MARK).exists()
        return time.time() if is_incomplete else 0.0

    def _mark_forgotten(self, time_s: float) -> None:
        latest_s = max(time_s, self.database.setting(FORGOTTEN_UNTIL, 0.0))
        self.database.set_setting(FORGOTTEN_UNTIL, latest_s)


def memory_file(parameters: AgentParameters) -> Path:
    return robot_folder(parameters) / MEMORY_FILE


def replace_memory(path: Path, source: Path) -> Path | None:
    """Put a copy of ``source`` at ``path``, and return where the memory that was there is kept.

    A gap is recorded in the copy, because it holds none of this robot's moves.
    """
    former = path.with_name(f"{_FORMER_PREFIX}{time.time_ns()}.sqlite")
    with MemoryStore(path) as target_store, MemoryStore(source) as source_store:
        has_entries = target_store.oldest_s() is not None
        if has_entries:
            with atomic_path(former) as scratch, MemoryStore(scratch) as backup:
                target_store.database.copy_to(backup.database)
        with (
            tempfile.TemporaryDirectory(prefix=UNFINISHED_PREFIX, dir=path.parent) as folder,
            MemoryStore(Path(folder, MEMORY_FILE)) as copy,
        ):
            source_store.database.copy_to(copy.database)
            copy.record_gap(time.time())
            # Records that this robot was told to forget must not be imported again.
            copy._mark_forgotten(target_store.database.setting(FORGOTTEN_UNTIL, 0.0))
            copy.database.copy_to(target_store.database)
    return former if has_entries else None


def _name_pattern(name: str) -> re.Pattern[str]:
    """A pattern for a thing's name. Matches are deleted, so common words must not match."""
    name = re.sub(r"^(the|an?|my)\s+", "", " ".join(name.split()), flags=re.IGNORECASE)
    if name.lower() in _NO_NAMES:
        raise InputError(f"'{name}' names no thing. Say what to forget, as in 'the tea box'.")
    if name in ("a", "A", "i", "I"):  # Match the letter card, not the article or pronoun.
        return re.compile(rf'(?i:\b(?:the|letter|card) |"){name.upper()}\b|\b{name.upper()}\W*$')
    if len(name) == 1:  # Match it only as a word: not the "3" of "0.3" or the "t" of "don't".
        return re.compile(rf"(?<![\w'.]){re.escape(name)}(?!\w|\.\d)", re.IGNORECASE)
    return re.compile(rf"(?<!\w)(?<!\d\.){re.escape(name)}s?(?!\w|\.\d)", re.IGNORECASE)
