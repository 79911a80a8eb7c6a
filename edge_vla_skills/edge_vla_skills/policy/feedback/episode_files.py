"""Saves and loads episodes. Each is a folder that holds ``episode.json`` and JPEG frames."""

import json
import shutil
import uuid
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from edge_vla_agent.records.log import Pose, SceneEntry, StepEntry
from edge_vla_common.atomic import atomic_path
from edge_vla_common.config.files import read_text, validate
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_skills.policy.feedback.episode import MAX_FRAMES, ArmSample, Episode, FinalState
from edge_vla_skills.policy.feedback.vlm import Example

FORMAT = 1
EPISODE_FILE = "episode.json"
LABEL_FILE = "label.json"
"""An optional file in an episode's folder, with the ground-truth outcome."""

_JPEG_QUALITY = 90

ModelT = TypeVar("ModelT", bound=BaseModel)


class Label(BaseModel):
    """The fields of a label file that are needed to use its episode as a few-shot example."""

    format: int = FORMAT
    success: bool


class _ArmEntry(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    moving: bool
    at_home: bool
    holding: bool
    held_id: int
    gripper_width_m: float
    tool_to_base: Pose

    def to_state(self) -> ArmState:
        fields = {**dict(self), "tool_to_base": np.array(self.tool_to_base)}
        return ArmState(**fields, body_spheres_m=np.zeros((0, 4)))


class _SampleEntry(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    time_s: float
    arm: _ArmEntry


class _EpisodeEntry(BaseModel):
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
    images = {
        "before": episode.before.image,
        **{f"frame-{number}": frame for number, frame in enumerate(episode.frames)},
        "after": episode.after.scene.image,
    }
    try:
        with atomic_path(folder) as scratch:
            scratch.mkdir()
            (scratch / EPISODE_FILE).write_text(stored.model_dump_json(), encoding="utf-8")
            for name, image in images.items():
                if image is not None:
                    Image.fromarray(image).save(scratch / f"{name}.jpg", quality=_JPEG_QUALITY)
    except OSError as error:
        raise EdgeVlaError(
            ErrorCode.STORAGE_FAILED, f"Cannot write the episode {folder}: {error.strerror}."
        ) from error


def keep_episode(episode: Episode, parent: Path, max_episodes: int) -> Path:
    """Save an episode under ``parent``, and delete the oldest unlabelled ones beyond the limit."""
    folder = parent / f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%f}-{uuid.uuid4().hex[:6]}"
    save_episode(episode, folder)
    kept = sorted(each.parent for each in parent.glob(f"[0-9]*/{EPISODE_FILE}"))
    deletable = [each for each in kept if each != folder and not (each / LABEL_FILE).exists()]
    for old in deletable[: max(0, len(deletable) + 1 - max_episodes)]:
        shutil.rmtree(old, ignore_errors=True)
    return folder


def load_episode(folder: Path) -> Episode:
    """Read a saved episode. Its entities have their geometry, but no points, mask or picture."""
    stored = read_versioned(_EpisodeEntry, folder / EPISODE_FILE, "episode")
    return Episode(
        instruction=stored.instruction,
        steps=tuple(each.to_step() for each in stored.steps),
        before=_scene(stored.before, folder / "before.jpg"),
        arm_samples=tuple(ArmSample(each.time_s, each.arm.to_state()) for each in stored.moments),
        frames=tuple(_image(folder / f"frame-{each}.jpg") for each in range(stored.frame_count)),
        frame_times_s=tuple(stored.frame_times_s),
        after=FinalState(
            _scene(stored.after, folder / "after.jpg"),
            stored.arm_after.to_state(),
            stored.is_at_rest,
        ),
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
    return [(failures if turn % 2 else successes)[turn // 2] for turn in range(count)]


def load_example(folder: Path) -> Example:
    return Example(load_episode(folder), _label(folder).success)


def read_versioned(model: type[ModelT], path: Path, what: str) -> ModelT:
    """Read one of an episode's JSON files, or raise `InputError`."""
    try:
        data: Any = json.loads(read_text(path, what))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The {what} {path} is damaged: {error}. Delete its folder.") from error
    if isinstance(data, dict) and data.get("format") != FORMAT:
        raise InputError(
            f"The {what} {path} has format {data.get('format')!r:.20}, and this release reads "
            f"format {FORMAT}. Open it with the release that wrote it."
        )
    return validate(model, data, f"{what} {path}")


def _label(folder: Path) -> Label:
    return read_versioned(Label, folder / LABEL_FILE, "label")


def _image(path: Path) -> Picture:
    try:
        with Image.open(path, formats=("JPEG",)) as image:
            return np.array(image.convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is missing or damaged. Delete its folder.") from error


def _scene(entry: SceneEntry, image: Path) -> Scene:
    entities = (each.to_entity() for each in entry.entities)
    return entry.to_scene(entities, _image(image) if image.exists() else None)
