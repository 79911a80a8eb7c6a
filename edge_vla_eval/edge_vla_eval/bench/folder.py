"""A run's folder: its records and its pictures, safe against a kill at any moment."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from edge_vla_common.config.files import validate
from edge_vla_common.errors import InputError
from edge_vla_eval.bench.record import Settings, TrialRecord

TRIALS_FILE = "trials.jsonl"
PICTURES_FOLDER = "pictures"

_DIGESTS = {
    "suite_digest": "other scene files",
    "parameters_digest": "other parameters or profiles",
}


class RunFolder:
    """The one writer of a folder. Get it from `open_run`."""

    def __init__(self, path: Path, file: BinaryIO, records: list[TrialRecord]) -> None:
        self.path = path
        self.records = records
        self._file = file

    def add(self, record: TrialRecord) -> None:
        """A trial counts once its line is whole, so its pictures must be saved before."""
        with writing(self.path):
            self._file.write(record.model_dump_json().encode() + b"\n")
            self._file.flush()
            os.fsync(self._file.fileno())
        self.records.append(record)


@contextmanager
def open_run(path: Path, settings: Settings) -> Iterator[RunFolder]:
    """Start or resume a run, or raise `InputError` and leave the folder as it is."""
    with ExitStack() as resources:
        with writing(path):
            path.mkdir(parents=True, exist_ok=True)
            file = resources.enter_context((path / TRIALS_FILE).open("a+b"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise InputError(
                    f"Another run is using the folder {path}. Wait for it, or give another --out."
                ) from error
            file.seek(0)
            data = file.read()
            records, length = _parse(data, path / TRIALS_FILE)
            for record in records:
                _check_same(record, settings, path)
            file.truncate(length)
            if length and data[length - 1 : length] != b"\n":
                file.write(b"\n")
        yield RunFolder(path, file, records)


def read_run(path: Path) -> list[TrialRecord]:
    """The finished trials of a folder, even while a run writes to it."""
    try:
        data = (path / TRIALS_FILE).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {path / TRIALS_FILE}: {error.strerror}. "
            "Give a folder that `edge-vla bench --out` wrote."
        ) from error
    return _parse(data, path / TRIALS_FILE)[0]


def replace_text(path: Path, text: str) -> None:
    """Write a file so that a reader finds the old one or the new one, whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")
        partial.replace(path)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write in the folder {folder}: {error.strerror}. "
            "Free some space, or give another --out."
        ) from error


def _parse(data: bytes, path: Path) -> tuple[list[TrialRecord], int]:
    """The records, and how many bytes hold them. Only the last line may be torn."""
    records, length = [], 0
    for number, line in enumerate(data.splitlines(keepends=True), 1):
        try:
            if line.strip():
                records.append(_record(json.loads(line), f"{path}, line {number}"))
        except (ValueError, RecursionError) as error:
            if not data[length + len(line) :].strip():
                break
            raise InputError(
                f"Line {number} of {path} is damaged. Delete it, and its trial is run again."
            ) from error
        length += len(line)
    return records, length


def _record(data: object, place: str) -> TrialRecord:
    if isinstance(data, dict) and data.get("format") != 1:
        raise InputError(f"{place} is not in format 1, the only one that this release reads.")
    return validate(TrialRecord, data, f"record in {place}")


def _check_same(stored: Settings, wanted: Settings, path: Path) -> None:
    old, new = (each.model_dump(mode="json") for each in (stored, wanted))
    names = [name for name in Settings.model_fields if old[name] != new[name]]
    plain = [f"{name} {old[name]}, not {new[name]}" for name in names if name not in _DIGESTS]
    if names:
        differences = "; ".join(plain or [_DIGESTS[name] for name in names])
        raise InputError(
            f"The folder {path} holds a run with other settings ({differences}). Repeat those, "
            "or give another --out and merge the two with `edge-vla report`."
        )
