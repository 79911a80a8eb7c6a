"""One record on disk: writing its files, and reading them."""

import contextlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge_vla_agent.records.entries import IntrinsicsEntry
from edge_vla_agent.records.log import FORMAT, KIND, GoalLog, Grounding
from edge_vla_common.config.files import read_text, validate
from edge_vla_common.errors import InputError
from edge_vla_common.types.motion import JointTrace
from edge_vla_common.types.scene import DepthImage, Mask, Picture, Scene

LOG_FILE = "record.json"
OWN_FILE = re.compile(r"record\.json|camera\.yaml|joints\.csv|look-\d+\.(png|jpg|depth\.png|npz)")
"""Every name that a record's files can have."""

_CAMERA_FILE, _JOINTS_FILE = "camera.yaml", "joints.csv"
_JPEG_QUALITY = 90
_MAX_DEPTH_MM = 65534
_NO_PICTURE = np.zeros((0, 0, 4), np.uint8)


@dataclass(eq=False)
class Sight:
    """The bulky part of a look."""

    scene: Scene
    depth_m: DepthImage | None

    @property
    def size_bytes(self) -> int:
        arrays: list[NDArray[Any] | None] = [self.scene.image, self.depth_m]
        for each in self.scene.entities:
            arrays += [each.picture, each.mask.inside, each.points_m]
        return sum(each.nbytes for each in arrays if each is not None)


@dataclass(eq=False)
class Draft:
    """A record in memory. Sights are by look number, and traces by index in the log's events."""

    log: GoalLog
    sights: dict[int, Sight] = field(default_factory=dict)
    traces: dict[int, JointTrace] = field(default_factory=dict)

    def files(self) -> Iterator[tuple[str, bytes]]:
        """Each file's name and content, encoded one at a time."""
        yield LOG_FILE, self.log.model_dump_json().encode()
        grounded = {each.look for each in self.log.events if isinstance(each, Grounding)}
        for number, sight in self.sights.items():
            # What a model saw must be exact, for a replay. JPEG takes a tenth of the time.
            exact = number in grounded
            if sight.scene.image is not None:
                suffix = "png" if exact else "jpg"
                yield f"look-{number}.{suffix}", _encode(sight.scene.image, suffix)
            if sight.depth_m is not None:
                yield f"look-{number}.depth.png", _encode(_millimetres(sight.depth_m), "png")
            yield f"look-{number}.npz", _pack_entities(sight.scene, with_pictures=exact)
        if self.log.looks and (scene := self.log.looks[0].scene):
            yield _CAMERA_FILE, _calibration(scene.camera.intrinsics)
        if self.traces:
            yield _JOINTS_FILE, _table_of(self.traces)


def _encode(pixels: NDArray[Any], suffix: str) -> bytes:
    image, file = Image.fromarray(pixels), io.BytesIO()
    if suffix == "png":
        image.save(file, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    else:
        image.save(file, "JPEG", quality=_JPEG_QUALITY)
    return file.getvalue()


def _millimetres(depth_m: DepthImage) -> NDArray[np.uint16]:
    depth_mm = np.rint(depth_m * 1000)
    return np.where((depth_mm > 0) & (depth_mm <= _MAX_DEPTH_MM), depth_mm, 0).astype(np.uint16)


def _pack_entities(scene: Scene, *, with_pictures: bool) -> bytes:
    file = io.BytesIO()
    # As numpy.savez_compressed, which has no faster level.
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for entity in scene.entities:
            arrays: dict[str, NDArray[Any]] = {
                "mask": entity.mask.inside,
                "mask_origin": np.array(entity.mask.origin),
                "points_m": entity.points_m.astype(np.float32),  # As the message had them.
            }
            if with_pictures:
                arrays["picture"] = entity.picture
            for name, array in arrays.items():
                with archive.open(f"{entity.id}.{name}.npy", "w") as member:
                    np.save(member, array, allow_pickle=False)
    return file.getvalue()


def _calibration(lens: IntrinsicsEntry) -> bytes:
    matrix = [lens.fx, 0.0, lens.cx, 0.0, lens.fy, lens.cy, 0.0, 0.0, 1.0]
    return (
        f"image_width: {lens.width}\nimage_height: {lens.height}\n"
        f"camera_matrix: {{rows: 3, cols: 3, data: {matrix}}}\n"
    ).encode()


def _table_of(traces: dict[int, JointTrace]) -> bytes:
    names = next(iter(traces.values())).joint_names
    rows = [
        np.column_stack(
            [np.full(len(each.stamps_s), event), each.stamps_s, each.openings_m, each.positions_rad]
        )
        for event, each in traces.items()
    ]
    file = io.BytesIO()
    np.savetxt(
        file,
        np.vstack(rows),
        fmt=["%d", "%.4f", *["%.5f"] * (len(names) + 1)],
        delimiter=",",
        header=",".join(["event", "stamp_s", "opening_m", *names]),
        comments="",
        encoding="utf-8",
    )
    return file.getvalue()


@dataclass(frozen=True)
class Record:
    """A stored record. Each method reads when it is called, and raises `InputError` on damage."""

    folder: Path
    log: GoalLog

    @classmethod
    def load(cls, folder: Path | str) -> "Record":
        """Read the log of the record in a folder."""
        path = Path(folder, LOG_FILE)
        try:
            data = json.loads(read_text(path, "record"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"The record {path} is damaged: {error}.") from error
        if not isinstance(data, dict) or data.get("kind") != KIND:
            raise InputError(f"{path} is not the record of a goal.")
        if data.get("format") != FORMAT:
            raise InputError(
                f"The record {path} has format {data.get('format')!r:.20}, and this release reads "
                f"format {FORMAT}. Open it with the release that wrote it."
            )
        return cls(Path(folder), validate(GoalLog, data, f"record {path}"))

    def has_frames(self, look: int) -> bool:
        """False for a look in the middle of a very long goal, of which only the log tells."""
        return (self.folder / f"look-{look}.npz").is_file()

    def image(self, look: int) -> Picture | None:
        """A look's undistorted RGB image, if it was kept."""
        exact = self._pixels(f"look-{look}.png")
        return self._pixels(f"look-{look}.jpg") if exact is None else exact

    def depth_m(self, look: int) -> DepthImage | None:
        """A look's depth to the millimetre, if it was kept."""
        depth_mm = self._pixels(f"look-{look}.depth.png")
        if depth_mm is None:
            return None
        return np.where(depth_mm > 0, depth_mm / 1000, np.nan).astype(np.float32)

    def scene(self, look: int) -> Scene:
        """A look's scene. Its entities have their pictures only if a model was shown it."""
        name = f"look-{look}.npz"
        with self._reading(name), (self.folder / name).open("rb") as file:
            entry, arrays = self.log.looks[look].scene, np.load(file, allow_pickle=False)
            assert entry
            entities = [
                replace(
                    each.to_entity(),
                    points_m=arrays[f"{each.id}.points_m"].astype(np.float64),
                    mask=Mask(
                        tuple(arrays[f"{each.id}.mask_origin"].tolist()), arrays[f"{each.id}.mask"]
                    ),
                    picture=arrays.get(f"{each.id}.picture", _NO_PICTURE),
                )
                for each in entry.entities
            ]
        return entry.to_scene(entities, self.image(look))

    def joint_traces(self) -> dict[int, JointTrace]:
        """How the arm moved in each motion, by the motion's index in ``log.events``."""
        if not (path := self.folder / _JOINTS_FILE).is_file():
            return {}
        with self._reading(_JOINTS_FILE):
            header, *lines = path.read_text(encoding="utf-8").splitlines()
            table = np.loadtxt(lines, delimiter=",", ndmin=2)
            parts = {int(each): table[table[:, 0] == each] for each in np.unique(table[:, 0])}
            return {
                event: JointTrace(
                    joint_names=tuple(header.split(",")[3:]),
                    stamps_s=rows[:, 1],
                    openings_m=rows[:, 2],
                    positions_rad=rows[:, 3:],
                )
                for event, rows in parts.items()
            }

    def _pixels(self, name: str) -> NDArray[Any] | None:
        if not (path := self.folder / name).is_file():
            return None
        with self._reading(name), Image.open(path, formats=("PNG", "JPEG")) as image:
            return np.array(image)

    @contextlib.contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (
            OSError,
            ValueError,
            LookupError,
            EOFError,
            SyntaxError,
            zipfile.BadZipFile,
            zlib.error,
            Image.DecompressionBombError,
        ) as error:
            raise InputError(f"{self.folder / name} is missing or damaged.") from error
