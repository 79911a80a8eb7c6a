"""The folder of records: adding to it, keeping it under its cap, and finding a goal in it.

Several agents may share one folder. A record appears and disappears by a single rename, so a
reader never sees half of one, and no lock is needed.
"""

import contextlib
import errno
import hashlib
import math
import os
import re
import shutil
import time
from collections.abc import Collection, Iterator
from datetime import datetime, timezone
from pathlib import Path

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.records.log import KIND
from edge_vla_agent.records.record import LOG_FILE, OWN_FILE, Draft, Record
from edge_vla_common.config.folders import state_home, user_path
from edge_vla_common.errors import InputError
from edge_vla_common.ros import names

LAST = "last"

_NAME = re.compile(r"\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{32}")
_UNFINISHED = ".unfinished-"
_ABANDONED_AFTER_S = 600.0
_RESERVE_BYTES = 100_000_000  # Left to logs, and to whatever else shares the disk.
_BLOCK_BYTES = 4096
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
        """That of an agent with these parameters."""
        return cls(os.environ.get(names.RECORDS_VARIABLE) or parameters.records.folder)

    def __iter__(self) -> Iterator[Record]:
        """Every record that can be read."""
        for name in self.names():
            with contextlib.suppress(InputError):
                yield Record.load(self.folder / name)

    def find(self, goal: str) -> Record:
        """The record of a goal's id, of the start of one, or of ``last``; or `InputError`.

        The text is only ever compared with the names in the folder.
        """
        stored = self.names()
        if not stored:
            raise InputError(
                f"There is no record in {self.folder}. Send a goal first, or name the agent's "
                "folder with --records."
            )
        if goal == LAST:
            return Record.load(self.folder / stored[-1])
        start = _key_of(goal)
        matches = [name for name in stored if name == goal or name[-32:].startswith(start)]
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
        ended_at = draft.log.ended_at.astimezone(timezone.utc)
        key = _key_of(draft.log.goal_id).ljust(32, "0")
        name = f"{ended_at:%Y%m%dT%H%M%S}.{ended_at.microsecond // 1000:03}Z-{key}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self._sweep()
        if shutil.disk_usage(self.folder).free < _RESERVE_BYTES:
            raise OSError(errno.ENOSPC, f"less than {_RESERVE_BYTES // 10**6} MB is free")
        unfinished = self.folder / f"{_UNFINISHED}{name}"
        unfinished.mkdir()
        try:
            for file, content in draft.files():
                _write_durably(unfinished / file, content)
            if (_size_if_ours(unfinished) or 0) > cap_bytes:
                raise OSError(errno.EFBIG, "it alone is larger than records.max_size_mb")
            unfinished.rename(self.folder / name)
        except BaseException:
            _remove(unfinished)
            raise
        self._prune(cap_bytes, spare=name)
        return self.folder / name

    def delete(self, goal_ids: Collection[str], until_s: float = 0.0) -> int:
        """Delete these goals' records and all that had ended by then, and say how many went."""
        keys = {_key_of(each).ljust(32, "0") for each in goal_ids}
        doomed = [name for name in self.names() if name[-32:] in keys or _end_of(name) <= until_s]
        return sum(map(self._discard, doomed))

    def names(self) -> list[str]:
        """Those of the records' folders, oldest first."""
        try:
            return sorted(filter(_NAME.fullmatch, os.listdir(self.folder)))  # noqa: PTH208 (speed)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise InputError(
                f"Cannot read the folder of records {self.folder}: {error.strerror}."
            ) from error

    def _discard(self, name: str) -> bool:
        if _size_if_ours(self.folder / name):  # Someone may have added a file, to keep it.
            with contextlib.suppress(OSError):  # Another agent may have been quicker.
                _remove((self.folder / name).rename(self.folder / f"{_UNFINISHED}{name}"))
                return True
        return False

    def _prune(self, cap_bytes: int, spare: str) -> None:
        known = self._sizes
        self._sizes = {
            name: known[name] if name in known else _size_if_ours(self.folder / name) or 0
            for name in self.names()
        }
        excess = sum(self._sizes.values()) - cap_bytes
        for name, size in self._sizes.items():
            if excess <= 0:
                return
            if name == spare or not size:  # After the clock is set back, the newest sorts first.
                continue
            excess -= size
            self._sizes[name] = 0
            self._discard(name)

    def _sweep(self) -> None:
        """Remove what a process that was killed was writing or deleting."""
        for path in self.folder.glob(f"{_UNFINISHED}*"):
            with contextlib.suppress(OSError):
                abandoned = time.time() - path.lstat().st_mtime > _ABANDONED_AFTER_S
                ours = _NAME.fullmatch(path.name.removeprefix(_UNFINISHED))
                if ours and abandoned and not path.is_symlink():
                    _remove(path)


def _key_of(goal_id: str) -> str:
    """A UUID's hex digits, however it is spelt. Any other text becomes a digest."""
    digits = goal_id.strip().replace("-", "").lower()
    if re.fullmatch(r"[0-9a-f]{1,32}", digits):
        return digits
    return hashlib.sha256(goal_id.encode(errors="replace")).hexdigest()[:32]


def _end_of(name: str) -> float:
    try:
        return datetime.strptime(name[:-33], "%Y%m%dT%H%M%S.%f%z").timestamp()
    except ValueError:
        return math.inf


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # Or a power cut could keep the rename and lose the content.


def _size_if_ours(folder: Path) -> int | None:
    """A record's bytes on disk. None for a link, or a folder with anything that we do not write."""
    try:
        files = list(folder.iterdir())
        with (folder / LOG_FILE).open("rb") as log:
            marked = KIND.encode() in log.read(100)
        if folder.is_symlink() or not marked or not all(OWN_FILE.fullmatch(f.name) for f in files):
            return None
        return _BLOCK_BYTES * (1 + sum(-(-each.lstat().st_size // _BLOCK_BYTES) for each in files))
    except OSError:
        return None


def _remove(folder: Path) -> None:
    with contextlib.suppress(OSError):
        for file in folder.iterdir():
            if OWN_FILE.fullmatch(file.name):
                file.unlink()
        folder.rmdir()
