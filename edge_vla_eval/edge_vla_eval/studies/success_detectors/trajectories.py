"""A folder of a policy's trajectories, each with the simulator's verdict as its label.

Each trajectory is a numbered folder: the agent's episode, and a label that is written last. One
without a label was interrupted, and is run again.
"""

import fcntl
import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

from pydantic import Field

from edge_vla_common.errors import InputError
from edge_vla_eval.bench.folder import replace_text, writing
from edge_vla_sim.worlds.scene import SceneTask
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_skills.policy.feedback.episode_files import LABEL_FILE, Label, read_versioned

_LOCK_FILE = ".lock"
_NUMBER = "[0-9]" * 6


class Upset(str, Enum):
    """What is done to a trial so that failures are varied. Some leave it a success."""

    SLIP = "slip"
    NUDGED_AFTER = "nudged_after"
    PULLED_AWAY = "pulled_away"
    BYSTANDER = "bystander"
    OTHER_TASK = "other_task"
    CUT_SHORT = "cut_short"


@dataclass(frozen=True, eq=False, kw_only=True)
class PolicyTrial:
    """One try by a policy at one task.

    Attributes:
        key: Names it in its folder, so that it is run only once.
        setup: The world.
        task: What the simulator's judge holds it to.
        instruction: The words that ``run_policy`` is given, if not the task's own.
        arguments: More arguments of ``run_policy``.
        fault: What is done to the table meanwhile.
        tags: Stored with the trajectory.
    """

    key: str
    setup: WorldSetup
    task: SceneTask
    instruction: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    fault: Upset | None = None
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def words(self) -> str:
        return self.instruction or self.task.instruction

    @property
    def digest(self) -> str:
        """Tells apart trials that have the same key. A picture counts by its file's name."""
        models = [each.model_dump(exclude_defaults=True) for each in (self.setup, self.task)]
        text = json.dumps([models, self.words, self.fault], sort_keys=True, default=_plain)
        return hashlib.sha256(text.encode()).hexdigest()[:12]


class Trajectory(Label):
    """The label file.

    Attributes:
        success: The simulator's verdict, and ``causes`` its reasons.
        judged_success: What the agent made of it at the time.
        prompt: The words that the policy was given. Empty if it never ran, and so has no episode.
        fault: What was injected, if its moment came.
        code: How ``run_policy`` ended, which ``message`` explains.
    """

    key: str
    trial_digest: str
    scene: str
    task: str
    instruction: str
    prompt: str
    fault: Upset | None
    tags: dict[str, str]
    causes: list[str]
    faults: list[str]
    judged_success: bool
    code: str
    message: str
    duration_s: float
    folder: Path = Field(default=Path(), exclude=True)


class TrajectoryFolder:
    """The one writer of a folder. Get it from `open_trajectories`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.trajectories = {each.key: each for each in read_trajectories(path)}

    def find(self, trial: PolicyTrial) -> Trajectory | None:
        """The trial's trajectory, if it has been run."""
        stored = self.trajectories.get(trial.key)
        if stored and stored.trial_digest != trial.digest:
            raise InputError(
                f"The folder {self.path} holds the trial '{trial.key}' with another scene, seed or "
                "wording. Repeat those, or give another --out."
            )
        return stored

    def add(self, trajectory: Trajectory, episode: Path | None) -> Trajectory:
        """Move the episode's folder here, and label it."""
        numbers = (int(each.folder.name) for each in self.trajectories.values())
        folder = self.path / f"{max(numbers, default=0) + 1:06d}"
        with writing(self.path):
            if folder.exists():
                shutil.rmtree(folder)
            if episode:
                shutil.move(episode, folder)
        replace_text(folder / LABEL_FILE, trajectory.model_dump_json(indent=1))
        self.trajectories[trajectory.key] = trajectory.model_copy(update={"folder": folder})
        return self.trajectories[trajectory.key]


@contextmanager
def open_trajectories(path: Path) -> Iterator[TrajectoryFolder]:
    """Start or resume a folder, or raise `InputError` and leave it as it is."""
    with ExitStack() as resources:
        with writing(path):
            if not (path / _LOCK_FILE).exists() and _has_strangers(path):
                raise InputError(f"{path} has numbered folders of its own. Give another --out.")
            path.mkdir(parents=True, exist_ok=True)
            lock = resources.enter_context((path / _LOCK_FILE).open("a"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise InputError(
                    f"Another run is using the folder {path}. Wait for it, or give another --out."
                ) from error
        yield TrajectoryFolder(path.absolute())


def read_trajectories(path: Path) -> list[Trajectory]:
    """The finished trajectories of a folder in the order run, even while a run writes to it."""
    return [
        read_versioned(Trajectory, file, "label").model_copy(update={"folder": file.parent})
        for file in sorted(path.glob(f"{_NUMBER}/{LABEL_FILE}"))
    ]


def _has_strangers(path: Path) -> bool:
    return any(not (each / LABEL_FILE).exists() for each in path.glob(_NUMBER))


def _plain(value: object) -> str:
    return value.name if isinstance(value, Path) else str(value)
