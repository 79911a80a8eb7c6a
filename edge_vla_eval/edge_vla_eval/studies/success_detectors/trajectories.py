"""Stores a policy's trajectories, each labelled with the verdict of the simulator's judge.

Each trajectory is a numbered folder with the agent's episode files and a label, which is written
last. A folder with no label was interrupted, and its trial is run again.
"""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

from pydantic import Field

from edge_vla_agent.storage import read_versioned
from edge_vla_common.errors import InputError
from edge_vla_eval.harness.digests import digest, mesh_digests
from edge_vla_eval.harness.run_folder import RunFolder
from edge_vla_sim.worlds.tasks import SceneTask
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_skills.policy.feedback.episode_files import LABEL_FILE, Label

_LOCK_FILE = ".lock"
_NUMBERED_FOLDER_GLOB = "[0-9]" * 6


class Perturbation(str, Enum):
    """A disturbance of a policy's trial. The trial may still succeed."""

    SLIP = "slip"  # The object leaves the gripper during the carry.
    NUDGED_AFTER = "nudged_after"  # The object is moved after its release.
    PULLED_AWAY = "pulled_away"  # The object is moved just before the fingers close.
    BYSTANDER = "bystander"  # An object outside the task is moved.
    OTHER_TASK = "other_task"  # The policy gets the prompt of another task.
    CUT_SHORT = "cut_short"  # The policy is stopped after a few action chunks.


@dataclass(frozen=True, eq=False, kw_only=True)
class PolicyTrial:
    """One attempt by a policy at one task.

    Attributes:
        key: Identifies the trial in its folder, so that it runs only once.
        arguments: Extra arguments of ``run_policy``.
        tags: Stored with the trajectory.
    """

    key: str
    setup: WorldSetup
    task: SceneTask
    arguments: Mapping[str, Any] = field(default_factory=dict)
    fault: Perturbation | None = None
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        """A hash that tells apart trials with the same key. Images are hashed by file name."""
        models = [model.model_dump(exclude_defaults=True) for model in (self.setup, self.task)]
        models += filter(None, [mesh_digests(self.setup.scene)])
        return digest([models, self.task.instruction, self.fault], path_as=lambda path: path.name)


class Trajectory(Label):
    """The content of a trajectory's label file.

    Attributes:
        success: The verdict of the simulator's judge. ``causes`` and ``faults`` give its reasons.
        judged_success: What the agent's own success detector concluded at the time.
        prompt: What the policy was told. Empty if it never ran, in which case there is no episode.
        fault: The perturbation, if it was applied.
        code: The result code of ``run_policy``, which ``message`` explains.
    """

    key: str
    trial_digest: str
    scene: str
    task: str
    instruction: str
    prompt: str
    fault: Perturbation | None
    tags: dict[str, str]
    causes: list[str]
    faults: list[str]
    judged_success: bool
    code: str
    message: str
    duration_s: float
    folder: Path = Field(default=Path(), exclude=True)

    @property
    def verdict_text(self) -> str:
        return " ".join(self.causes) or "Success."


class TrajectoryFolder(RunFolder):
    """A folder of trajectories that is being recorded. Get it from `open_trajectories`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.trajectories: dict[str, Trajectory] = {}

    def find(self, trial: PolicyTrial) -> Trajectory | None:
        stored = self.trajectories.get(trial.key)
        if stored and stored.trial_digest != trial.digest:
            raise self.settings_mismatch(f"another scene, seed or wording in trial '{trial.key}'")
        return stored

    def add(self, trajectory: Trajectory, episode: Path | None) -> Trajectory:
        """Move the agent's episode folder here, and write its label."""
        numbers = (int(stored.folder.name) for stored in self.trajectories.values())
        folder = self.path / f"{max(numbers, default=0) + 1:06d}"
        with self.writing():
            if folder.exists():
                shutil.rmtree(folder)
            if episode:
                shutil.move(episode, folder)
        self.write_text(folder / LABEL_FILE, trajectory.model_dump_json(indent=1))
        self.trajectories[trajectory.key] = trajectory.model_copy(update={"folder": folder})
        return self.trajectories[trajectory.key]


@contextmanager
def open_trajectories(path: Path) -> Iterator[TrajectoryFolder]:
    """Start or resume recording in a folder, or raise `InputError` and change nothing."""
    folder = TrajectoryFolder(path)
    with folder.writing():
        # Unlabelled numbered folders get overwritten. Refuse them unless the lock file shows that
        # an earlier recording made them.
        unlabelled = any(
            not (each / LABEL_FILE).exists() for each in path.glob(_NUMBERED_FOLDER_GLOB)
        )
        if unlabelled and not (path / _LOCK_FILE).exists():
            raise InputError(f"{path} has numbered folders of its own. Give another --out.")
    with folder.locked(_LOCK_FILE):
        folder.trajectories = {each.key: each for each in read_trajectories(folder.path)}
        yield folder


def read_trajectories(path: Path) -> list[Trajectory]:
    """Read a folder's finished trajectories in order. This is safe while a run writes to it."""
    return [
        read_versioned(Trajectory, file, "label").model_copy(update={"folder": file.parent})
        for file in sorted(path.glob(f"{_NUMBERED_FOLDER_GLOB}/{LABEL_FILE}"))
    ]
