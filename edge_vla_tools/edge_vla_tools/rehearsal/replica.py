"""A scene file that copies a perceived scene."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image
from pydantic import ValidationError

from edge_vla_common.errors import InputError
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.scene import Entity, Picture, Scene
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_sim.worlds.cell import CAMERA_POSITION_M, WORK_AREA_M, camera_at
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import BIN_WALL_M, CameraMount, Card, SceneObject, Shape, SimScene
from edge_vla_tools.rehearsal import looks

_NUDGES_M = (0.002, 0.004, 0.007, 0.012)
_ROUND_FILL = 0.865  # Of the bounding rectangle, as `solid_of` has it.
_MAX_CARD_ASPECT = 1.15
_SAME_HEIGHT_M = 0.005
_SAME_HEADING_DEG = 5.0
_VIEWED_HEIGHT_M = 0.1
# How much of a shape's length and width the simulator prints on.
_PRINTED_SHARE = {Shape.BOX: 1.0, Shape.BIN: 0.9, Shape.CYLINDER: 0.7, Shape.SPHERE: 0.6}


@dataclass(frozen=True)
class Replica:
    """A scene, the entity id of each thing's name, and how the copy differs, in sentences."""

    scene: SimScene
    ids: dict[str, int]
    differences: tuple[str, ...]


def build_replica(seen: Scene, file: Path) -> Replica:
    """Write the scene file, and its pictures beside it."""
    scene = SimScene(format=1, name="rehearsal", camera=_mount_like(seen.camera))
    ids: dict[str, int] = {}
    differences = []
    if abs(seen.table_z_m) > _SAME_HEIGHT_M:
        differences.append(
            f"The table is at z = {seen.table_z_m:g} m, and the simulator's at 0: reach and "
            "poses in the base frame differ by that."
        )
    for entity in sorted(seen.entities, key=lambda each: _order_of(each, seen)):
        try:
            thing, difference = _copy(entity, seen, file.parent)
            scene = _with_thing(scene, thing)
        except (InputError, ValidationError) as error:
            reason = error.message if isinstance(error, InputError) else error.errors()[0]["msg"]
            differences.append(f"Thing {entity.id} was left out. {reason.partition('. ')[0]}.")
            continue
        ids[thing.name] = entity.id
        if difference:
            differences.append(f"Thing {entity.id} {difference}.")
    data = scene.model_dump(mode="json", exclude_defaults=True)
    file.write_text(yaml.safe_dump(data), encoding="utf-8")
    return Replica(scene, ids, tuple(differences))


def _name_of(entity_id: int) -> str:
    return f"thing {entity_id}"


def _order_of(entity: Entity, seen: Scene) -> tuple[int, bool, int]:
    """Supports come before their loads, and small things are nudged before bins are."""
    level, below = 0, seen.find(entity.support_id)
    while below and level < len(seen.entities):
        level, below = level + 1, seen.find(below.support_id)
    return level, entity.is_solid, entity.id


def _copy(entity: Entity, seen: Scene, folder: Path) -> tuple[Card | SceneObject, str]:
    """The thing, and how it differs from the entity, as a predicate."""
    fields: dict[str, Any] = {
        "name": _name_of(entity.id),
        "at": entity.center_m[:2].round(4).tolist(),
        "yaw_deg": round(math.degrees(entity.yaw_rad), 1),
    }
    picture_file = folder / f"{entity.id}.png"
    length_m, width_m = entity.size_m[:2].tolist()
    if entity.is_flat:
        _save(entity.picture, picture_file)
        card = Card(**fields, size=round(math.sqrt(length_m * width_m), 4), image=picture_file)
        is_oblong = max(length_m, width_m) > _MAX_CARD_ASPECT * min(length_m, width_m)
        return card, "is an oblong card, and became a square one" if is_oblong else ""

    shape, difference = _shape_of(entity, seen)
    support = seen.find(entity.support_id)
    if support and not support.is_flat:
        fields["on_top_of"], height_m = _name_of(support.id), entity.height_m
    else:
        height_m = entity.top_z_m - seen.table_z_m
    if shape is Shape.CYLINDER:
        length_m = width_m = (length_m + width_m) / 2
    elif shape is Shape.SPHERE:
        length_m = width_m = height_m = (length_m + width_m + height_m) / 3
    face_z_m = entity.bottom_z_m + BIN_WALL_M if shape is Shape.BIN else entity.top_z_m
    face = looks.face_of(entity, seen, face_z_m, _PRINTED_SHARE[shape])
    if looks.is_printed(face):
        _save(face, picture_file)
        fields["image"] = picture_file  # Its edge gives the colour of what it leaves bare.
    if "image" not in fields or shape is Shape.BIN:
        fields["color"] = looks.color_of(face)
    size = (round(length_m, 4), round(width_m, 4), round(height_m, 4))
    return SceneObject(**fields, shape=shape, size=size), difference


def _shape_of(entity: Entity, seen: Scene) -> tuple[Shape, str]:
    is_round = entity.outline.area < _ROUND_FILL * entity.size_m[0] * entity.size_m[1]
    solid = solid_of(entity)
    if solid == "container":
        return Shape.BIN, "is no rectangle, and became a rectangular bin" if is_round else ""
    if solid == "ball" and all(each.support_id != entity.id for each in seen.entities):
        return Shape.SPHERE, ""
    if solid == "cylinder" and is_round:
        return Shape.CYLINDER, ""
    return Shape.BOX, "" if solid in ("box", "cube") else "became its bounding box"


def _save(picture: Picture, file: Path) -> None:
    Image.fromarray(looks.print_of(picture)).save(file)


def _with_thing(scene: SimScene, thing: Card | SceneObject) -> SimScene:
    """Things that touch are measured as overlapping, so each is nudged until it can stand."""
    support = None
    if isinstance(thing, SceneObject) and thing.on_top_of:
        if thing.on_top_of not in scene.things:
            raise InputError("So was what it rests on")
        support = lay_out(scene)[thing.on_top_of]
    key = "cards" if isinstance(thing, Card) else "objects"
    errors = []
    assert thing.at is not None
    for at_m in _places_near(thing.at):
        nudged = thing.model_copy(update={"at": at_m})
        tried = scene.model_copy(update={key: (*getattr(scene, key), nudged)})
        try:
            body = lay_out(tried)[thing.name]
        except InputError as error:
            errors.append(error)
            continue
        if support is None or body.bottom_z_m < support.surface_z_m + _SAME_HEIGHT_M:
            return tried
        errors.append(InputError("It does not fit in its bin"))  # It would be laid on the rim.
    raise errors[0]


def _places_near(at_m: tuple[float, float]) -> Iterator[tuple[float, float]]:
    yield at_m
    for distance_m in _NUDGES_M:
        for angle in np.radians(range(0, 360, 45)):
            x_m, y_m = np.add(at_m, distance_m * np.array([np.cos(angle), np.sin(angle)]))
            yield round(float(x_m), 4), round(float(y_m), 4)


def _mount_like(camera: Camera) -> CameraMount:
    """Overhead, turned so that left and right mean the same, and high enough to see it all."""
    x, y = camera.rightward
    yaw_deg = round(math.degrees(math.atan2(-x, y)), 1)
    if abs(yaw_deg) < _SAME_HEADING_DEG:
        return CameraMount()
    x0, y0, x1, y1 = WORK_AREA_M
    overhead = camera_at(CameraMount(yaw_deg=yaw_deg).optical_to_base)
    pixels = overhead.project([(x, y, _VIEWED_HEIGHT_M) for x in (x0, x1) for y in (y0, y1)])
    middle = (overhead.intrinsics.cx, overhead.intrinsics.cy)
    excess = max(float((np.abs(pixels - middle) / middle).max()) - 1, 0)
    lift_m = round(excess * (CAMERA_POSITION_M[2] - _VIEWED_HEIGHT_M), 3)
    return CameraMount(yaw_deg=yaw_deg, shift_m=(0, 0, lift_m))
