"""Stores each taught thing, with its pictures, as one JSON file in the robot's folder."""

import base64
import contextlib
import hashlib
import io
import os
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, TypeAlias

import cv2
import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, FiniteFloat

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.state import THINGS_FOLDER, locked, robot_folder, robot_path, state_folder
from edge_vla_agent.storage import encode_image, read_versioned, reporting_damage
from edge_vla_agent.teaching.pictures import is_plain
from edge_vla_common.atomic import write_atomically
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.scene import Entity, Picture
from edge_vla_common.types.taught import is_same_name, name_words

FORMAT = 1
MAX_VIEWS = 12
"""Of one thing. Beyond this, the oldest are dropped."""

_MIN_DOME_HEIGHT_M = 0.04  # On a lower thing, depth noise would look like a dome.
_Length: TypeAlias = Annotated[float, Field(ge=0, le=100)]
Revision: TypeAlias = tuple[tuple[str, int, int], ...]


def form_of(entity: Entity) -> tuple[float, float]:
    """How much of its box the footprint fills, and how far its top falls away, over its height.

    They tell a cube, a cylinder and a ball apart, which an embedding of a small picture does not.
    """
    area_m2 = cv2.contourArea(entity.footprint_m.astype(np.float32))
    heights_m = entity.points_m[:, 2] if len(entity.points_m) else np.array([entity.top_z_m])
    drop_m = max(entity.top_z_m - float(np.quantile(heights_m, 0.6)), 0.0)
    fill = area_m2 / max(float(entity.size_m[0] * entity.size_m[1]), 1e-9)
    return round(fill, 3), round(drop_m / max(entity.height_m, _MIN_DOME_HEIGHT_M), 3)


class View(BaseModel):
    """One picture of a thing. A photograph has no size, form or label."""

    png: str  # Base64 of an RGBA picture that is opaque on the thing.
    size_m: tuple[_Length, _Length, _Length] | None = None  # Its box, the shortest side first.
    form: tuple[FiniteFloat, FiniteFloat] | None = None  # As `form_of` measures it.
    label: str = ""  # What the robot called it, which quotes any code printed on it.

    @classmethod
    def of(cls, picture: Picture, entity: Entity | None = None, label: str = "") -> "View":
        png = base64.b64encode(encode_image(picture, lossless=True)).decode()
        size_m = np.sort(entity.size_m).round(4).tolist() if entity else None
        return cls(png=png, size_m=size_m, form=form_of(entity) if entity else None, label=label)

    @cached_property
    def picture(self) -> Picture:
        with Image.open(io.BytesIO(base64.b64decode(self.png)), formats=("PNG",)) as image:
            return np.array(image.convert("RGBA"))

    @cached_property
    def is_weak(self) -> bool:
        """Whether it would fit a thing of any size or proportions: a plain thing's photograph."""
        return self.size_m is None and is_plain(self.picture)


class TaughtThing(BaseModel):
    """The content of one file."""

    format: int = FORMAT
    name: str = Field(min_length=1)
    views: list[View] = Field(min_length=1)


class TaughtThings:
    """A robot's taught things. Changed files are read again, so another process may write them."""

    def __init__(self, parameters: AgentParameters, folder: Path | None = None) -> None:
        """By default, ``folder`` is the current robot's folder."""
        self._parameters, self._folder = parameters, folder
        self._lock = threading.Lock()
        self._revision: Revision = ()
        self._things: dict[Path, TaughtThing] = {}
        self._faults: dict[Path, str] = {}

    def revision(self) -> Revision:
        """A value that changes whenever a thing is taught or forgotten."""
        revision = []
        for path in sorted(folder.glob("*.json")) if (folder := self._existing_folder()) else ():
            with contextlib.suppress(OSError):
                status = path.stat()
                revision.append((str(path), status.st_mtime_ns, status.st_ino))
        return tuple(revision)

    def all(self) -> list[TaughtThing]:
        """The things whose files can be read, by name."""
        return sorted(self._read()[0].values(), key=lambda each: name_words(each.name))

    def faults(self) -> list[str]:
        """A message for each file that cannot be read."""
        return [f"{each} Fix the file, or move it away." for each in self._read()[1].values()]

    def find(self, name: str) -> TaughtThing | None:
        """The thing with a name, which may be in the plural or start with "the"."""
        names = (name, " ".join(name_words(name)).removeprefix("the "))
        return next((e for n in names for e in self.all() if is_same_name(e.name, n)), None)

    def require(self, name: str) -> TaughtThing:
        if thing := self.find(name):
            return thing
        names = ", ".join(each.name for each in self.all()) or "none"
        message = f'Nothing was taught as "{name}". Taught things: {names}.'
        raise EdgeVlaError(ErrorCode.NOT_FOUND, " ".join([message, *self.faults()]))

    def teach(self, name: str, views: Sequence[View], *, replace: bool = False) -> TaughtThing:
        """Add views to a name or, with ``replace``, make them its only ones."""
        with self._changing() as folder:
            things, faults = self._read()
            digest = hashlib.sha256(" ".join(name_words(name)).encode()).hexdigest()[:16]
            known = (path for path, each in things.items() if is_same_name(each.name, name))
            path = next(known, folder / f"{digest}.json")
            if path in faults:
                raise EdgeVlaError(
                    ErrorCode.STORAGE_FAILED, f"{faults[path]} Fix the file, or move it away."
                )
            if path in things and not replace:
                name, views = things[path].name, [*things[path].views, *views]
            distinct = list({each.png: each for each in views}.values())
            thing = TaughtThing(name=name, views=distinct[-MAX_VIEWS:])
            write_atomically(path, thing.model_dump_json(indent=1), private=True)
        return thing

    def forget(self, name: str) -> TaughtThing:
        thing = self.require(name)
        with self._changing():
            for path, each in self._read()[0].items():
                if each.name == thing.name:
                    path.unlink()
        return thing

    def _existing_folder(self) -> Path | None:
        """The folder to read. The first robot takes over what was taught before any had run."""
        parameters, key = self._parameters, self._parameters.robot_key
        if self._folder or key is None:
            return (self._folder or robot_folder(parameters)) / THINGS_FOLDER
        if not key:
            return None
        folder = robot_path(parameters, key) / THINGS_FOLDER
        unowned = state_folder(parameters) / THINGS_FOLDER
        if os.path.isdir(unowned) and not os.path.exists(folder):  # noqa: PTH110, PTH112
            with contextlib.suppress(OSError, EdgeVlaError):
                if any(unowned.glob("?" * 16 + ".json")):
                    unowned.rename(robot_folder(parameters) / THINGS_FOLDER)
        return folder

    def _read(self) -> tuple[dict[Path, TaughtThing], dict[Path, str]]:
        with self._lock:
            if (revision := self.revision()) != self._revision:
                self._revision, self._things, self._faults = revision, {}, {}
                for path in (Path(each[0]) for each in revision):
                    try:
                        self._things[path] = _read_thing(path)
                    except InputError as error:
                        self._faults[path] = error.message
            return self._things, self._faults

    @contextlib.contextmanager
    def _changing(self) -> Iterator[Path]:
        self._existing_folder()
        folder = (self._folder or robot_folder(self._parameters)) / THINGS_FOLDER
        try:
            with locked(folder):
                yield folder
        except OSError as error:
            raise EdgeVlaError(
                ErrorCode.STORAGE_FAILED,
                f"Cannot write in {folder}: {error.strerror}. "
                "Free some space, or set state_folder.",
            ) from error


def _read_thing(path: Path) -> TaughtThing:
    thing = read_versioned(TaughtThing, path, "file of a taught thing", FORMAT)
    with reporting_damage(path):
        if not (name_words(thing.name) and all(each.picture.size for each in thing.views)):
            raise ValueError
    return thing
