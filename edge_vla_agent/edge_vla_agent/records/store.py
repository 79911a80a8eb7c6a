"""The folder of goal records: adding records, keeping within a size cap, and finding a goal.

Several agents may share one folder. A record appears and disappears by a single rename, so a reader
never sees half of one, and no lock is needed for that.

While a goal moves the arm, it has a provisional record that says that it was interrupted. The agent
holds a file lock on that record, and readers skip locked records. If the agent dies, the kernel
releases the lock and the record becomes visible.
"""

import contextlib
import errno
import fcntl
import hashlib
import math
import os
import re
import shutil
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.records.draft import Draft
from edge_vla_agent.records.log import KIND, GoalLog
from edge_vla_agent.records.record import LOG_FILE, RECORD_FILE_NAME, Record, encode_files
from edge_vla_common.atomic import UNFINISHED_PREFIX, atomic_path, write_atomically
from edge_vla_common.config.folders import state_home, user_path
from edge_vla_common.errors import InputError
from edge_vla_common.privacy import make_private_folder
from edge_vla_common.ros import names

LAST = "last"

# A record's folder is named TIME-KEY: the goal's end in UTC, and its id as 32 hex digits. A
# provisional record's folder is named TIME-open-KEY, with the time of the goal's first motion.
_PROVISIONAL_TAG = "-open"
_FOLDER_NAME = re.compile(rf"\d{{8}}T\d{{6}}\.\d{{3}}Z({_PROVISIONAL_TAG})?-[0-9a-f]{{32}}")
_ABANDONED_AFTER_S = 600.0  # A scratch folder this old was left by a killed process.
_RESERVE_BYTES = 100_000_000  # Disk space that records leave free for logs and other software.
_BLOCK_BYTES = 4096  # File sizes are rounded up to whole disk blocks.
_MAX_LISTED = 5


class RecordStore:
    """The records in one folder, oldest first.

    Args:
        folder: By default ``$EDGE_VLA_RECORDS``, or else ``~/.local/state/edge-vla/records``.
    """

    def __init__(self, folder: Path | str = "") -> None:
        chosen = folder or os.environ.get(names.RECORDS_VARIABLE)
        self.folder = user_path(chosen or state_home() / "records")
        self._sizes: dict[str, int] = {}

    @classmethod
    def of(cls, parameters: AgentParameters) -> "RecordStore":
        """The store that an agent with these parameters writes to."""
        return cls(os.environ.get(names.RECORDS_VARIABLE) or parameters.records.folder)

    def __iter__(self) -> Iterator[Record]:
        """Yield every readable record, skipping damaged ones."""
        for name in self.names():
            with contextlib.suppress(InputError):
                yield Record.load(self.folder / name)

    def find(self, goal: str) -> Record:
        """Find a record by goal id, by a prefix of one, or by ``last``; or raise `InputError`.

        ``goal`` is only compared with folder names, and is never used as a path.
        """
        stored = self.names()
        if not stored:
            raise InputError(
                f"There is no record in {self.folder}. Send a goal first, or name the agent's "
                "folder with --records."
            )
        if goal == LAST:
            return Record.load(self.folder / stored[-1])
        id_prefix = _key_of(goal)
        matches = [name for name in stored if name == goal or name[-32:].startswith(id_prefix)]
        if not matches:
            raise InputError(
                f"There is no record of the goal {goal!r:.80} in {self.folder}. The oldest are "
                "deleted as it fills. `edge-vla explain --list` shows those that are there."
            )
        if len(ids := sorted({name[-32:] for name in matches})) > 1:
            raise InputError(
                f"{len(ids)} goals start with {goal!r}, such as {', '.join(ids[:_MAX_LISTED])}. "
                "Give more of the id."
            )
        return Record.load(self.folder / matches[-1])

    def add(self, draft: Draft, cap_bytes: int) -> Path:
        """Store a record, and delete the oldest ones that then exceed the cap.

        Raises:
            OSError: It could not be stored. Nothing of it is left, and no other was deleted.
        """
        make_private_folder(self.folder)
        name = _name_of(draft.log.ended_at, draft.log.goal_id)
        self._remove_abandoned()
        if shutil.disk_usage(self.folder).free < _RESERVE_BYTES:
            raise OSError(errno.ENOSPC, f"less than {_RESERVE_BYTES // 10**6} MB is free")
        with atomic_path(self.folder / name, private=True) as unfinished:
            unfinished.mkdir()
            for file, content in encode_files(draft):
                write_atomically(unfinished / file, content)
            if _deletable_size(unfinished) > cap_bytes:
                raise OSError(errno.EFBIG, "it alone is larger than records.max_size_mb")
        self._prune(cap_bytes, new_name=name)
        return self.folder / name

    def begin(self, log: GoalLog) -> "ProvisionalRecord":
        """Store a running goal's provisional record, or raise `OSError`."""
        # Sort a parent call before its nested goals, so that `last` finds the goal that moved.
        moment = log.ended_at if log.events else log.started_at - timedelta(milliseconds=1)
        folder = self.folder / _name_of(moment, log.goal_id, _PROVISIONAL_TAG)
        with contextlib.ExitStack() as on_error:
            with atomic_path(folder, private=True) as unfinished:
                unfinished.mkdir()
                on_error.callback(os.close, lock := os.open(unfinished, os.O_RDONLY))
                fcntl.flock(lock, fcntl.LOCK_EX)
                write_atomically(unfinished / LOG_FILE, log.model_dump_json())
            on_error.pop_all()
        return ProvisionalRecord(folder, lock)

    def interrupted(self) -> Iterator[Record]:
        """The records that an agent left behind when it died."""
        for name in self.names():
            with contextlib.suppress(InputError):
                if _PROVISIONAL_TAG in name:
                    yield Record.load(self.folder / name)

    def delete(self, goal_ids: Collection[str], until_s: float = 0.0) -> int:
        """Delete these goals' records, and all that ended by Unix time ``until_s``; count them."""
        keys = {_key_of(each).ljust(32, "0") for each in goal_ids}
        selected = [
            name for name in self.names() if name[-32:] in keys or _end_time_s(name) <= until_s
        ]
        return sum(map(self._discard, selected))

    def names(self) -> list[str]:
        """The names of the records' folders, oldest first."""
        try:
            stored = sorted(filter(_FOLDER_NAME.fullmatch, os.listdir(self.folder)))  # noqa: PTH208 (speed)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise InputError(
                f"Cannot read the folder of records {self.folder}: {error.strerror}."
            ) from error
        return [
            name
            for name in stored
            if not (_PROVISIONAL_TAG in name and _is_in_use(self.folder / name))
        ]

    def _discard(self, name: str) -> bool:
        if not _deletable_size(self.folder / name):  # Keep a record that holds a user's files.
            return False
        try:
            hidden = (self.folder / name).rename(self.folder / f"{UNFINISHED_PREFIX}{name}")
        except OSError:  # Another agent deleted it first.
            return False
        shutil.rmtree(hidden, ignore_errors=True)
        return True

    def _prune(self, cap_bytes: int, new_name: str) -> None:
        cached = self._sizes
        self._sizes = {
            name: cached[name] if name in cached else _deletable_size(self.folder / name)
            for name in self.names()
        }
        excess_bytes = sum(self._sizes.values()) - cap_bytes
        for name, size in self._sizes.items():
            if excess_bytes <= 0:
                return
            # Never delete the new record. It looks oldest if the clock was set back.
            if name == new_name or not size:
                continue
            excess_bytes -= size
            self._sizes[name] = 0
            self._discard(name)

    def _remove_abandoned(self) -> None:
        """Remove the scratch folders that killed processes were writing or deleting."""
        for path in self.folder.glob(f"{UNFINISHED_PREFIX}*"):
            with contextlib.suppress(OSError):
                if time.time() - path.lstat().st_mtime > _ABANDONED_AFTER_S:
                    shutil.rmtree(path)


@dataclass(frozen=True)
class ProvisionalRecord:
    """A running goal's record. Readers skip it until the file descriptor ``lock`` is closed."""

    folder: Path
    lock: int

    def update(self, log: GoalLog) -> None:
        write_atomically(self.folder / LOG_FILE, log.model_dump_json(), private=True)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.release()

    def release(self) -> None:
        os.close(self.lock)


def _is_in_use(folder: Path) -> bool:
    """Whether a provisional record is still locked by its agent, or has just been deleted."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        finally:
            os.close(descriptor)
    except OSError:
        return True
    return not folder.exists()


def _name_of(moment: datetime, goal_id: str, tag: str = "") -> str:
    utc, key = moment.astimezone(timezone.utc), _key_of(goal_id).ljust(32, "0")
    return f"{utc:%Y%m%dT%H%M%S}.{utc.microsecond // 1000:03}Z{tag}-{key}"


def _key_of(goal_id: str) -> str:
    """The hex digits of a UUID or its prefix, in any spelling, or a digest of any other text."""
    digits = goal_id.strip().replace("-", "").lower()
    if re.fullmatch(r"[0-9a-f]{1,32}", digits):
        return digits
    return hashlib.sha256(goal_id.encode(errors="replace")).hexdigest()[:32]


def _end_time_s(name: str) -> float:
    """The Unix time in a record's folder name, or infinity if it is not a valid date."""
    try:
        return datetime.strptime(name.partition("-")[0], "%Y%m%dT%H%M%S.%f%z").timestamp()
    except ValueError:
        return math.inf


def _deletable_size(folder: Path) -> int:
    """A record's size on disk, or 0 for a link or a folder that holds a user's files."""
    try:
        files = [each for each in folder.iterdir() if not each.name.startswith(UNFINISHED_PREFIX)]
        with (folder / LOG_FILE).open("rb") as log:
            is_record = KIND.encode() in log.read(100)
        has_foreign_file = not all(RECORD_FILE_NAME.fullmatch(each.name) for each in files)
        if folder.is_symlink() or not is_record or has_foreign_file:
            return 0
        return _BLOCK_BYTES * (1 + sum(math.ceil(f.lstat().st_size / _BLOCK_BYTES) for f in files))
    except OSError:
        return 0
