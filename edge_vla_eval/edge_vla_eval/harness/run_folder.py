"""The output folder of a benchmark or study, from which an interrupted run can resume."""

import fcntl
import itertools
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from edge_vla_agent.storage import read_versioned
from edge_vla_common.atomic import write_atomically
from edge_vla_common.config.files import ModelT
from edge_vla_common.errors import InputError
from edge_vla_common.privacy import make_private_folder
from edge_vla_tools.output import note


class RunFolder:
    """Writes a run's files atomically, and reports file system errors as `InputError`."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    @contextmanager
    def locked(self, lock_name: str = ".run.lock") -> Iterator["RunFolder"]:
        """Create the folder, and keep other runs out of it by locking one of its files."""
        with ExitStack() as resources:
            with self.writing():
                make_private_folder(self.path)
                lock = resources.enter_context((self.path / lock_name).open("a"))
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError as error:
                    raise InputError(
                        f"Another run is using the folder {self.path}. "
                        "Wait for it, or give another --out."
                    ) from error
            try:
                yield self
            except KeyboardInterrupt:
                note("Run the same command again to resume.")
                raise

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turn an `OSError` in the block into an `InputError` that names the folder."""
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot write in the folder {self.path}: {error.strerror}. "
                "Free some space, or give another --out."
            ) from error

    def write_text(self, name: str | Path, text: str) -> None:
        with self.writing():
            write_atomically(self.path / name, text.encode(errors="backslashreplace"))

    def write_json(self, name: str | Path, data: Any) -> None:
        self.write_text(name, json.dumps(data, indent=2) + "\n")

    def read_journal(self, name: str, default: ModelT) -> ModelT:
        """Load the JSON file that holds a run's progress, or return ``default`` for a new run."""
        path = self.path / name
        return read_versioned(type(default), path, "journal") if path.exists() else default

    def settings_mismatch(self, difference: str) -> InputError:
        """The error for an attempt to resume with settings other than the stored ones."""
        return InputError(
            f"The folder {self.path} holds a run with other settings ({difference}). "
            "Repeat those settings, or give another --out."
        )

    def new_log_dir(self) -> Path:
        """Create ``logs/N`` for the Nth start of the stack, so that a crash's logs are kept."""
        paths = (self.path / "logs" / str(number) for number in itertools.count(1))
        log_dir = next(path for path in paths if not path.exists())
        with self.writing():
            make_private_folder(log_dir)
        return log_dir
