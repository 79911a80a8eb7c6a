"""Reads and appends to ``trials.jsonl``. A killed run loses only the trial in progress."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge_vla_common.config.files import require_known_format, validate
from edge_vla_common.errors import InputError
from edge_vla_eval.bench.record import RunSettings, TrialRecord
from edge_vla_eval.harness.run_folder import RunFolder

TRIALS_FILE = "trials.jsonl"

_DIGEST_MEANINGS = {
    "suite_digest": "other scene files, images or meshes",
    "parameters_digest": "other parameters or profiles",
}


@dataclass(frozen=True)
class TrialLog:
    """The finished trials of a run in progress. Get it from `open_trial_log`."""

    folder: RunFolder
    records: list[TrialRecord]

    def add(self, record: TrialRecord) -> None:
        """Append a trial. It then counts as finished, so save its pictures first."""
        with self.folder.writing(), (self.folder.path / TRIALS_FILE).open("ab") as file:
            file.write(record.model_dump_json().encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self.records.append(record)


@contextmanager
def open_trial_log(path: Path, settings: RunSettings) -> Iterator[TrialLog]:
    """Start or resume a run in a folder, or raise `InputError` and change nothing."""
    with RunFolder(path).locked(TRIALS_FILE) as folder:
        with folder.writing(), (folder.path / TRIALS_FILE).open("a+b") as file:
            file.seek(0)
            data = file.read()
            records, valid_bytes = _parse(data, path / TRIALS_FILE)
            for record in records:
                if difference := _difference(record, settings):
                    raise folder.settings_mismatch(difference)
            file.truncate(valid_bytes)  # Drop a last line that a killed run left incomplete.
            if valid_bytes and data[valid_bytes - 1 : valid_bytes] != b"\n":
                file.write(b"\n")
        yield TrialLog(folder, records)


def read_trial_log(path: Path) -> list[TrialRecord]:
    """Read a folder's finished trials. This is safe while a run writes to it."""
    try:
        data = (path / TRIALS_FILE).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {path / TRIALS_FILE}: {error.strerror}. "
            "Give a folder that `edge-vla bench --out` wrote."
        ) from error
    return _parse(data, path / TRIALS_FILE)[0]


def _parse(data: bytes, path: Path) -> tuple[list[TrialRecord], int]:
    """Return the records and their length in bytes. Only the last line may be incomplete."""
    records, valid_bytes = [], 0
    for number, line in enumerate(data.splitlines(keepends=True), 1):
        try:
            if line.strip():
                records.append(_record(json.loads(line), f"record in {path}, line {number}"))
        except (ValueError, RecursionError) as error:
            if not data[valid_bytes + len(line) :].strip():
                break
            raise InputError(
                f"Line {number} of {path} is damaged. Delete the line to run that trial again."
            ) from error
        valid_bytes += len(line)
    return records, valid_bytes


def _record(data: object, source: str) -> TrialRecord:
    if isinstance(data, dict):
        require_known_format(data.get("format"), 1, source)
    return validate(TrialRecord, data, source)


def _difference(stored: RunSettings, wanted: RunSettings) -> str:
    """Describe how two runs' settings differ. Digests are named only if nothing else differs."""
    old, new = stored.model_dump(mode="json"), wanted.model_dump(mode="json")
    changed_keys = [name for name in RunSettings.model_fields if old[name] != new[name]]
    value_differences = [
        f"{key} {old[key]}, not {new[key]}" for key in changed_keys if key not in _DIGEST_MEANINGS
    ]
    return "; ".join(value_differences or [_DIGEST_MEANINGS[name] for name in changed_keys])
