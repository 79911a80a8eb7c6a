"""The user's own folders, after the XDG conventions. Neither need exist yet."""

import os
from pathlib import Path


def cache_home() -> Path:
    """For what can be downloaded or made again."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("EDGE_VLA_HOME") or user_cache / "edge-vla").absolute()


def state_home() -> Path:
    """For what the agent keeps, unless it is told of another place."""
    return user_path(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "edge-vla"


def user_path(path: Path | str) -> Path:
    """A path as a user gave it, made absolute."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (that may raise)
