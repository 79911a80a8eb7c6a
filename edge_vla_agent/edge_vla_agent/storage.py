"""Where the agent keeps what users store, and how it writes there."""

import os
import tempfile
from pathlib import Path

from edge_vla_agent.parameters import AgentParameters
from edge_vla_common.config.folders import state_home, user_path
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names


def state_folder(parameters: AgentParameters) -> Path:
    """The folder of taught places, saved programs and memory. It may not exist yet."""
    chosen = os.environ.get(names.STATE_VARIABLE) or parameters.state_folder
    return user_path(chosen or state_home())


def write_whole(path: Path, text: str) -> None:
    """Replace a file, or leave it as it was and raise ``STORAGE_FAILED``."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            with draft.open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise EdgeVlaError(
            ErrorCode.STORAGE_FAILED,
            f"Cannot write {path}: {error.strerror}. Free some space, or set state_folder.",
        ) from error
