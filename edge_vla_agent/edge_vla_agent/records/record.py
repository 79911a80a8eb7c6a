"""The files of one goal record: encoding them from a draft, and reading them back."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_vla_agent.records.draft import Draft
from edge_vla_agent.records.entries import IntrinsicsEntry
from edge_vla_agent.records.log import FORMAT, GoalLog, Grounding
from edge_vla_agent.storage import encode_image, read_image, read_versioned, reporting_damage
from edge_vla_common.types.motion import JointTrace
from edge_vla_common.types.scene import DepthImage, Mask, Picture, Scene

LOG_FILE = "record.json"
RECORD_FILE_NAME = re.compile(
    r"record\.json|camera\.yaml|joints\.csv|look-\d+\.(depth\.png|npz|(view-\d+\.)?(png|jpg))"
)
"""Matches the name of every file that the agent writes in a record."""

_CAMERA_FILE, _JOINTS_FILE = "camera.yaml", "joints.csv"
_MAX_DEPTH_MM = 65534  # Depth is stored in 16 bits, with 0 for unknown.
_NO_PICTURE = np.zeros((0, 0, 4), np.uint8)


def encode_files(draft: Draft) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file of a record, encoding one at a time."""
    log = draft.log
    yield LOG_FILE, log.model_dump_json().encode()
    grounded_looks = {each.look for each in log.events if isinstance(each, Grounding)}
    for number, observation in draft.observations.items():
        assert observation.scene
        lossless = number in grounded_looks  # A replay must show the model exactly the same pixels.
        for index, view in enumerate(observation.scene.views):
            if view.image is not None:
                name = f"{_image_stem(number, index)}.{'png' if lossless else 'jpg'}"
                yield name, encode_image(view.image, lossless=lossless)
        if observation.depth_m is not None:
            depth_mm = _millimetres(observation.depth_m)
            yield f"look-{number}.depth.png", encode_image(depth_mm, lossless=True)
        yield f"look-{number}.npz", _pack_entities(observation.scene, with_pictures=lossless)
    if log.looks and (scene := log.looks[0].scene):
        yield _CAMERA_FILE, _calibration_yaml(scene.camera.intrinsics)
    if draft.traces:
        yield _JOINTS_FILE, _joints_csv(draft.traces)


def _image_stem(look: int, view: int) -> str:
    return f"look-{look}.view-{view}" if view else f"look-{look}"


def _millimetres(depth_m: DepthImage) -> NDArray[np.uint16]:
    depth_mm = np.rint(depth_m * 1000)
    return np.where((depth_mm > 0) & (depth_mm <= _MAX_DEPTH_MM), depth_mm, 0).astype(np.uint16)


def _pack_entities(scene: Scene, *, with_pictures: bool) -> bytes:
    file = io.BytesIO()
    # The format of numpy.savez_compressed, which offers no way to choose a faster level.
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for entity in scene.entities:
            arrays: dict[str, NDArray[Any]] = {
                "mask": entity.mask.inside,
                "mask_origin": np.array(entity.mask.origin),
                "points_m": entity.points_m.astype(np.float32),  # As in the ROS message.
            }
            if with_pictures:
                arrays["picture"] = entity.picture
            for name, array in arrays.items():
                with archive.open(f"{entity.id}.{name}.npy", "w") as member:
                    np.save(member, array, allow_pickle=False)
    return file.getvalue()


def _calibration_yaml(intrinsics: IntrinsicsEntry) -> bytes:
    matrix = [intrinsics.fx, 0.0, intrinsics.cx, 0.0, intrinsics.fy, intrinsics.cy, 0.0, 0.0, 1.0]
    return (
        f"image_width: {intrinsics.width}\nimage_height: {intrinsics.height}\n"
        f"camera_matrix: {{rows: 3, cols: 3, data: {matrix}}}\n"
    ).encode()


def _joints_csv(traces: dict[int, JointTrace]) -> bytes:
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
    """A stored record. Its methods read files on demand, and raise `InputError` on damage.

    Their ``look`` argument is the number of an observation in ``log.looks``.
    """

    folder: Path
    log: GoalLog

    @classmethod
    def load(cls, folder: Path | str) -> "Record":
        return cls(Path(folder), read_versioned(GoalLog, Path(folder, LOG_FILE), "record", FORMAT))

    def has_frames(self, look: int) -> bool:
        """Whether an observation's images were kept. A very long goal keeps only some."""
        return (self.folder / f"look-{look}.npz").is_file()

    def image(self, look: int, view: int = 0) -> Picture | None:
        """An observation's undistorted RGB image, if it was kept. View 0 is the main camera."""
        lossless = self._pixels(f"{_image_stem(look, view)}.png")
        return self._pixels(f"{_image_stem(look, view)}.jpg") if lossless is None else lossless

    def depth_m(self, look: int) -> DepthImage | None:
        """An observation's depth image, to the millimetre, if it was kept."""
        depth_mm = self._pixels(f"look-{look}.depth.png")
        if depth_mm is None:
            return None
        return np.where(depth_mm > 0, depth_mm / 1000, np.nan).astype(np.float32)

    def scene(self, look: int) -> Scene:
        """An observation's scene. Entities have pictures only if it was used for grounding."""
        path = self.folder / f"look-{look}.npz"
        with reporting_damage(path), path.open("rb") as file:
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
        images = [self.image(look, view) for view in range(len(entry.views) or 1)]
        return entry.to_scene(entities, *images)

    def joint_traces(self) -> dict[int, JointTrace]:
        """The measured joint states of each motion, by the motion's index in ``log.events``."""
        if not (path := self.folder / _JOINTS_FILE).is_file():
            return {}
        with reporting_damage(path):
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
        path = self.folder / name
        return read_image(path) if path.is_file() else None
