"""The user's cache and state folders, by the XDG conventions. They may not exist yet."""

import os
from pathlib import Path


def cache_home() -> Path:
    """The folder for files that can be downloaded or generated again."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("EDGE_VLA_HOME") or user_cache / "edge-vla").absolute()


def state_home() -> Path:
    """The default folder for the agent's records, memory, places and programs."""
    return user_path(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "edge-vla"


def user_path(path: Path | str) -> Path:
    """Expand ``~`` in a path, and make the path absolute."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path.expanduser may raise)
