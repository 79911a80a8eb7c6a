"""Locates each robot's own folder of taught places, programs and memory.

The state folder has one folder for each robot under ``robots/``. Version 0.1.0 kept a single set of
files at its top, whose origin is unknown. A simulated robot starts with a copy of those, and a real
one with nothing. The originals are never moved, so an interrupted copy loses nothing.
"""

import contextlib
import errno
import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from edge_vla_agent.parameters import AgentParameters
from edge_vla_common.atomic import UNFINISHED_PREFIX, atomic_path
from edge_vla_common.config.folders import state_home, user_path
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.privacy import make_private, make_private_folder
from edge_vla_common.ros import names
from edge_vla_common.types.embodiment import BodyFeatures

PLACES_FILE, PROGRAMS_FOLDER, EPISODES_FOLDER = "places.json", "programs", "episodes"
MEMORY_FILE, THINGS_FOLDER = "memory.sqlite", "things"
COMPLETE_MARK = "memory.complete"
"""An empty file that exists only while the memory has stored every motion of the robot."""

_ROBOTS_FOLDER = "robots"
_LAST_USED_MARK = "last-used"
_SIM_PREFIX, _REAL_PREFIX = "sim-", "real-"
_COPY_PREFIX = "copy"  # It replaces the start of a name, whose length marks a taught thing.
_MAX_KEY_CHARACTERS = 150
# SQLite needs its journal to roll back a write that was cut short.
_TOP_LEVEL_FILES = (PLACES_FILE, MEMORY_FILE, f"{MEMORY_FILE}-journal")


def state_folder(parameters: AgentParameters) -> Path:
    """The folder that all robots share. It may not exist yet. See also `robot_folder`."""
    chosen = os.environ.get(names.STATE_VARIABLE) or parameters.state_folder
    return user_path(chosen or state_home())


def robot_folder(parameters: AgentParameters) -> Path:
    """The current robot's folder. Do not cache it: the control node may switch robots.

    Outside an agent, return the most recently used robot's folder, or else the state folder.

    Raises:
        EdgeVlaError: ``NOT_READY`` until the control node announces its robot, or
            ``STORAGE_FAILED``.
    """
    key = parameters.robot_key
    if key is None:
        return next(iter(robot_folders(parameters)), state_folder(parameters))
    return open_robot_folder(parameters, key)


def robot_key(body: BodyFeatures, namespace: str = "", domain_id: int = 0) -> str:
    """The name of a robot's folder, such as ``sim-ur5`` or ``real-ur5@left``.

    The namespace and ROS domain distinguish real arms of one model. A simulated robot's key omits
    the domain, which is chosen arbitrarily at each start.
    """
    parts = [quote(body.name, safe=""), namespace.strip("/").replace("/", ".")]
    parts.append(f"domain-{domain_id}" if domain_id and not body.simulated else "")
    key = (_SIM_PREFIX if body.simulated else _REAL_PREFIX) + "@".join(filter(None, parts))
    if len(key) > _MAX_KEY_CHARACTERS:
        return f"{key[:_MAX_KEY_CHARACTERS]}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    return key


def robot_path(parameters: AgentParameters, key: str) -> Path:
    """The path of a robot's folder, which may not exist yet."""
    return state_folder(parameters) / _ROBOTS_FOLDER / key


def open_robot_folder(parameters: AgentParameters, key: str) -> Path:
    """The folder of the robot with this key, created at first use. Raises like `robot_folder`."""
    if not key:
        raise EdgeVlaError(
            ErrorCode.NOT_READY,
            "Control has not said which robot it drives, and each robot has its own places, "
            "programs and memory. Start the control node.",
        )
    folder = robot_path(parameters, key)
    try:
        if not folder.is_dir():
            _create(folder, state_folder(parameters))
    except OSError as error:
        raise EdgeVlaError(
            ErrorCode.STORAGE_FAILED,
            f"Cannot make the folder {folder}: {error.strerror}. Free some space, or set "
            "state_folder.",
        ) from error
    with contextlib.suppress(OSError):  # A read-only folder can still be read.
        (folder / _LAST_USED_MARK).touch(0o600)
    return folder


def robot_folders(parameters: AgentParameters) -> list[Path]:
    """The folders of all robots, most recently used first."""
    marks = state_folder(parameters).glob(f"{_ROBOTS_FOLDER}/[!.]*/{_LAST_USED_MARK}")
    return [each.parent for each in sorted(marks, key=lambda each: -each.stat().st_mtime_ns)]


def owner_of(folder: Path) -> str | None:
    """The key of the robot that a folder belongs to, or None for any other folder."""
    folder = folder.resolve() if folder.parent.name != _ROBOTS_FOLDER else folder
    return folder.name if folder.parent.name == _ROBOTS_FOLDER else None


def is_real(key: str) -> bool:
    return key.startswith(_REAL_PREFIX)


def adoption_hint(parameters: AgentParameters, name: str) -> str:
    """A hint to append to a message if another robot or version stored ``name``; else empty."""
    folders = {state_folder(parameters), *robot_folders(parameters)} - {robot_folder(parameters)}
    if not any((each / name).exists() for each in folders):
        return ""
    return " Those of other robots and of earlier versions are kept apart: see `edge-vla adopt`."


def copy_taught_things(parameters: AgentParameters, root: Path) -> None:
    """Copy the simulated robots' taught things into another state folder, over earlier copies.

    What was first taught in ``root`` is kept.
    """
    source = state_folder(parameters)
    if source.resolve() == root.resolve():
        return
    patterns = (THINGS_FOLDER, f"{_ROBOTS_FOLDER}/{_SIM_PREFIX}*/{THINGS_FOLDER}")
    for things in [each for pattern in patterns for each in root.glob(pattern)]:
        for stale in things.glob(f"{_COPY_PREFIX}*.json"):
            stale.unlink()
        if not any(things.iterdir()):
            things.rmdir()
    for path in (each for pattern in patterns for each in source.glob(f"{pattern}/*.json")):
        things = root / path.parent.relative_to(source)
        make_private_folder(root)
        if not things.parent.is_dir():
            _create(things.parent, root)
        make_private_folder(things)
        if not (things / path.name).exists():
            shutil.copy(path, things / (_COPY_PREFIX + path.name[len(_COPY_PREFIX) :]))


def make_state_private(parameters: AgentParameters, records: Path) -> None:
    """Restrict the files that earlier versions wrote to their owner.

    A folder that the user chose may hold unrelated files, so only known files are changed in it.
    """
    root = state_folder(parameters)
    own_paths = [root / each for each in (*_TOP_LEVEL_FILES, PROGRAMS_FOLDER, EPISODES_FOLDER)]
    with contextlib.suppress(OSError):
        own_paths += [each.parent for each in records.glob("*/record.json")]
        own_paths += records.glob(f"{UNFINISHED_PREFIX}*")
    for path in (Path(os.path.realpath(state_home())), *own_paths):
        make_private(path)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create a private folder if need be, and lock it against other threads and processes."""
    make_private_folder(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _create(folder: Path, root: Path) -> None:
    """Create a robot's folder atomically. A simulated robot starts with version 0.1.0's files."""
    legacy_files: list[Path] = []
    if not is_real(folder.name):
        paths = [
            *(root / each for each in _TOP_LEVEL_FILES),
            *root.glob(f"{PROGRAMS_FOLDER}/*.yaml"),
        ]
        legacy_files = [each for each in paths if each.is_file()]
    with locked(folder.parent):
        if folder.is_dir():  # Another thread or agent was quicker.
            return
        for abandoned in folder.parent.glob(f"{UNFINISHED_PREFIX}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # Check the free space first, or each attempt would fill the disk with a partial copy.
        if sum(each.stat().st_size for each in legacy_files) > shutil.disk_usage(root).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with atomic_path(folder, private=True) as scratch:
            scratch.mkdir()
            for source in legacy_files:
                copy = scratch / source.relative_to(root)
                copy.parent.mkdir(exist_ok=True)
                with shutil.copyfile(source, copy).open("rb") as file:
                    os.fsync(file.fileno())
            for mark in (COMPLETE_MARK, _LAST_USED_MARK):
                (scratch / mark).touch()
