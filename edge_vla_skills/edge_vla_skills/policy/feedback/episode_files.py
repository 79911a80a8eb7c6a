"""Saves and loads episodes. Each is a folder that holds ``episode.json`` and JPEG frames."""

import shutil
import uuid
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from edge_vla_agent.records.entries import Entry, Pose, SceneEntry, StepEntry
from edge_vla_agent.storage import encode_image, read_image, read_versioned
from edge_vla_common.atomic import atomic_path
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import Scene
from edge_vla_skills.policy.feedback.episode import MAX_FRAMES, ArmSample, Episode, FinalState
from edge_vla_skills.policy.feedback.vlm import Example

FORMAT = 1
EPISODE_FILE = "episode.json"
LABEL_FILE = "label.json"
"""An optional file in an episode's folder, with the ground-truth outcome."""


class Label(BaseModel):
    """The fields of a label file that are needed to use its episode as a few-shot example."""

    format: int = FORMAT
    success: bool


class _ArmEntry(Entry):
    """An `ArmState`. Unlike a record's, it has ``moving`` and no collision spheres."""

    moving: bool
    at_home: bool
    holding: bool
    held_id: int
    gripper_width_m: float
    tool_to_base: Pose

    def to_state(self) -> ArmState:
        fields = {**dict(self), "tool_to_base": np.array(self.tool_to_base)}
        return ArmState(**fields, body_spheres_m=np.zeros((0, 4)))


class _SampleEntry(Entry):
    time_s: float
    arm: _ArmEntry


class _EpisodeEntry(BaseModel):
    """The content of ``episode.json``. ``moments`` holds the arm samples."""

    format: int = FORMAT
    instruction: str
    steps: list[StepEntry]
    before: SceneEntry
    moments: list[_SampleEntry]
    frame_count: int = Field(ge=0, le=MAX_FRAMES)
    frame_times_s: list[float] = []
    after: SceneEntry
    arm_after: _ArmEntry
    is_at_rest: bool = True


def save_episode(episode: Episode, folder: Path) -> None:
    """Write a finished episode to a new folder atomically, or raise ``STORAGE_FAILED``."""
    assert episode.after
    stored = _EpisodeEntry(
        instruction=episode.instruction,
        steps=[StepEntry.model_validate(each) for each in episode.steps],
        before=SceneEntry.model_validate(episode.before),
        moments=[_SampleEntry.model_validate(each) for each in episode.arm_samples],
        frame_count=len(episode.frames),
        frame_times_s=list(episode.frame_times_s),
        after=SceneEntry.model_validate(episode.after.scene),
        arm_after=_ArmEntry.model_validate(episode.after.arm),
        is_at_rest=episode.after.is_at_rest,
    )
    images = {"before": episode.before.image, "after": episode.after.scene.image}
    images |= {f"frame-{number}": frame for number, frame in enumerate(episode.frames)}
    try:
        with atomic_path(folder, private=True) as scratch:
            scratch.mkdir()
            (scratch / EPISODE_FILE).write_text(stored.model_dump_json(), encoding="utf-8")
            for name, image in images.items():
                if image is not None:
                    (scratch / f"{name}.jpg").write_bytes(encode_image(image, lossless=False))
    except OSError as error:
        raise EdgeVlaError(
            ErrorCode.STORAGE_FAILED, f"Cannot write the episode {folder}: {error.strerror}."
        ) from error


def keep_episode(episode: Episode, parent: Path, max_episodes: int) -> Path:
    """Save an episode under ``parent``, and delete the oldest unlabelled ones beyond the limit."""
    folder = parent / f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%f}-{uuid.uuid4().hex[:6]}"
    save_episode(episode, folder)
    saved_folders = sorted(each.parent for each in parent.glob(f"[0-9]*/{EPISODE_FILE}"))
    deletable = [
        each for each in saved_folders if each != folder and not (each / LABEL_FILE).exists()
    ]
    for old in deletable[: max(0, len(deletable) + 1 - max_episodes)]:
        shutil.rmtree(old, ignore_errors=True)
    return folder


def load_episode(folder: Path) -> Episode:
    """Read a saved episode. Its entities have their geometry, but no points, mask or picture."""
    stored = read_versioned(_EpisodeEntry, folder / EPISODE_FILE, "episode")
    frames = (read_image(folder / f"frame-{each}.jpg") for each in range(stored.frame_count))
    after = _scene(stored.after, folder / "after.jpg")
    return Episode(
        instruction=stored.instruction,
        steps=tuple(each.to_step() for each in stored.steps),
        before=_scene(stored.before, folder / "before.jpg"),
        arm_samples=tuple(ArmSample(each.time_s, each.arm.to_state()) for each in stored.moments),
        frames=tuple(frames),
        frame_times_s=tuple(stored.frame_times_s),
        after=FinalState(after, stored.arm_after.to_state(), stored.is_at_rest),
    )


def labelled_folders(parent: Path) -> list[Path]:
    """The episodes in a folder that have a label, in the order of their names."""
    folders = sorted(each.parent for each in parent.glob(f"[!.]*/{LABEL_FILE}"))
    return [each for each in folders if (each / EPISODE_FILE).is_file()]


def choose_examples(folders: Sequence[Path], count: int) -> list[Path]:
    """Alternate the first successes and failures, so that the examples favour neither answer."""
    successes = [each for each in folders if _label(each).success]
    failures = [each for each in folders if each not in successes]
    if len(successes) < count - count // 2 or len(failures) < count // 2:
        raise InputError(
            f"{count} examples need {count - count // 2} successes and {count // 2} failures, and "
            f"there are {len(successes)} and {len(failures)}. Record more with "
            "`edge-vla judges record`, or lower the parameter feedback.examples."
        )
    return [(failures if index % 2 else successes)[index // 2] for index in range(count)]


def load_example(folder: Path) -> Example:
    return Example(load_episode(folder), _label(folder).success)


def _label(folder: Path) -> Label:
    return read_versioned(Label, folder / LABEL_FILE, "label")


def _scene(entry: SceneEntry, image: Path) -> Scene:
    entities = (each.to_entity() for each in entry.entities)
    return entry.to_scene(entities, read_image(image) if image.exists() else None)
