"""Builds the replica: a simulator scene file that copies a perceived scene.

The replica has only one table and upright primitive shapes. Each approximation of the real scene
is reported to the user as a "difference".
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image
from pydantic import ValidationError
from scipy.spatial.transform import Rotation

from edge_vla_common.errors import InputError
from edge_vla_common.problems import describe_problems
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.scene import Entity, Picture, Scene
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_sim.worlds.cell import CAMERA_POSITION_M, WORK_AREA_M, camera_at
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import BIN_WALL_M, CameraMount, Card, SceneObject, Shape, SimScene
from edge_vla_tools.rehearsal import appearance

_NUDGES_M = (0.002, 0.004, 0.007, 0.012)  # Shifts to try, to separate objects that overlap.
_MAX_ROUND_FILL = 0.865  # A footprint is round below this ratio of its area to its rectangle's.
_MAX_CARD_ASPECT = 1.15  # Report a card above this aspect ratio, as simulated cards are square.
_HEIGHT_TOLERANCE_M = 0.005
_YAW_TOLERANCE_DEG = 5.0
_MAX_TILT_DEG = 10.0  # An entity with no axis this close to vertical is reported as tilted.
_VIEWED_HEIGHT_M = 0.1  # The simulated camera must see the whole work area up to this height.
# The fraction of each shape's length and width that the simulator's texture covers.
_TEXTURED_FRACTION = {Shape.BOX: 1.0, Shape.BIN: 0.9, Shape.CYLINDER: 0.7, Shape.SPHERE: 0.6}


@dataclass(frozen=True)
class Replica:
    """The simulator's scene, the entity id for each object's name, and the differences as text."""

    scene: SimScene
    ids: dict[str, int]
    differences: tuple[str, ...]


def build_replica(perceived: Scene, file: Path) -> Replica:
    """Write the replica's scene file, with its textures beside it."""
    scene = SimScene(format=1, name="rehearsal", camera=_mount_like(perceived.camera))
    ids: dict[str, int] = {}
    differences = []
    if abs(perceived.table_z_m) > _HEIGHT_TOLERANCE_M:
        differences.append(
            f"The table is at z = {perceived.table_z_m:g} m, and the simulator's at 0: reach and "
            "poses in the base frame differ by that."
        )
    for entity in sorted(perceived.entities, key=lambda each: _placement_order(each, perceived)):
        try:
            if (surface := perceived.surface_of(entity)) is not perceived.surfaces[0]:
                raise InputError(f"It is on the {surface.name}, and the simulator has only a table")
            thing, difference = _replicate(_upright(entity), perceived, file.parent)
            scene = _with_thing(scene, thing)
        except (InputError, ValidationError) as error:
            reason = error.message if isinstance(error, InputError) else describe_problems(error)
            differences.append(f"Thing {entity.id} was left out. {reason.partition('. ')[0]}.")
            continue
        ids[thing.name] = entity.id
        if _is_tilted(entity):
            difference = "is tilted, and became an upright copy of its bounding box"
        if difference:
            differences.append(f"Thing {entity.id} {difference}.")
    data = scene.model_dump(mode="json", exclude_defaults=True)
    file.write_text(yaml.safe_dump(data), encoding="utf-8")
    return Replica(scene, ids, tuple(differences))


def _name_of(entity_id: int) -> str:
    return f"thing {entity_id}"


def _is_tilted(entity: Entity) -> bool:
    return bool(np.abs(entity.rotation[2]).max() < math.cos(math.radians(_MAX_TILT_DEG)))


def _upright(entity: Entity) -> Entity:
    """The entity with its box replaced by the enclosing one whose z axis is vertical."""
    if np.isclose(entity.rotation[2, 2], 1.0):
        return entity
    x, y, _ = entity.rotation[:, np.abs(entity.rotation[2]).argmin()]  # The most level axis.
    rotation = Rotation.from_euler("z", math.atan2(y, x)).as_matrix()
    size_m = np.abs(rotation.T @ entity.rotation) @ entity.size_m
    return replace(entity, rotation=rotation, size_m=size_m)


def _placement_order(entity: Entity, perceived: Scene) -> tuple[int, bool, int]:
    """Sort supports before what rests on them. Solids come last, as they are easiest to nudge."""
    level, below = 0, perceived.find(entity.support_id)
    while below and level < len(perceived.entities):
        level, below = level + 1, perceived.find(below.support_id)
    return level, entity.is_solid, entity.id


def _replicate(entity: Entity, perceived: Scene, folder: Path) -> tuple[Card | SceneObject, str]:
    """Return the simulated object, and any difference as a phrase: "became its bounding box"."""
    fields: dict[str, Any] = {
        "name": _name_of(entity.id),
        "at": entity.center_m[:2].round(4).tolist(),
        "yaw_deg": round(math.degrees(entity.yaw_rad), 1),
    }
    picture_file = folder / f"{entity.id}.png"
    length_m, width_m = entity.size_m[:2].tolist()
    if entity.is_flat:
        _save_texture(entity.picture, picture_file)
        card = Card(**fields, size=round(math.sqrt(length_m * width_m), 4), image=picture_file)
        is_oblong = max(length_m, width_m) > _MAX_CARD_ASPECT * min(length_m, width_m)
        return card, "is an oblong card, and became a square one" if is_oblong else ""

    shape, difference = _shape_of(entity, perceived)
    support = perceived.find(entity.support_id)
    if support and not support.is_flat:
        fields["on_top_of"], height_m = _name_of(support.id), entity.height_m
    else:
        height_m = entity.top_z_m - perceived.surface_of(entity).z_m
    if shape is Shape.CYLINDER:
        length_m = width_m = (length_m + width_m) / 2
    elif shape is Shape.SPHERE:
        length_m = width_m = height_m = (length_m + width_m + height_m) / 3
    face_z_m = entity.bottom_z_m + BIN_WALL_M if shape is Shape.BIN else entity.top_z_m
    face = appearance.face_of(entity, perceived, face_z_m, _TEXTURED_FRACTION[shape])
    if appearance.is_textured(face):
        _save_texture(face, picture_file)
        fields["image"] = picture_file  # The other faces take the colour of the texture's edge.
    if "image" not in fields or shape is Shape.BIN:
        fields["color"] = appearance.color_of(face)
    size = (round(length_m, 4), round(width_m, 4), round(height_m, 4))
    return SceneObject(**fields, shape=shape, size=size), difference


def _shape_of(entity: Entity, perceived: Scene) -> tuple[Shape, str]:
    is_round = entity.outline.area < _MAX_ROUND_FILL * entity.size_m[0] * entity.size_m[1]
    solid = solid_of(entity)
    if solid == "container":
        return Shape.BIN, "is no rectangle, and became a rectangular bin" if is_round else ""
    if solid == "ball" and all(each.support_id != entity.id for each in perceived.entities):
        return Shape.SPHERE, ""
    if solid == "cylinder" and is_round:
        return Shape.CYLINDER, ""
    return Shape.BOX, "" if solid in ("box", "cube") else "became its bounding box"


def _save_texture(picture: Picture, file: Path) -> None:
    Image.fromarray(appearance.texture_of(picture)).save(file)


def _with_thing(scene: SimScene, thing: Card | SceneObject) -> SimScene:
    """Add an object, shifted slightly if needed: touching objects are measured as overlapping."""
    support = None
    if isinstance(thing, SceneObject) and thing.on_top_of:
        if thing.on_top_of not in scene.things:
            raise InputError("It rests on an object that was left out")
        support = lay_out(scene)[thing.on_top_of]
    key = "cards" if isinstance(thing, Card) else "objects"
    errors = []
    assert thing.at is not None
    for at_m in _nudged_positions(thing.at):
        nudged = thing.model_copy(update={"at": at_m})
        candidate_scene = scene.model_copy(update={key: (*getattr(scene, key), nudged)})
        try:
            body = lay_out(candidate_scene)[thing.name]
        except InputError as error:
            errors.append(error)
            continue
        if support is None or body.bottom_z_m < support.surface_z_m + _HEIGHT_TOLERANCE_M:
            return candidate_scene
        errors.append(InputError("It does not fit in its bin"))  # The layout put it on the rim.
    raise errors[0]


def _nudged_positions(at_m: tuple[float, float]) -> Iterator[tuple[float, float]]:
    yield at_m
    for distance_m in _NUDGES_M:
        for angle in np.radians(range(0, 360, 45)):
            x_m, y_m = np.add(at_m, distance_m * np.array([np.cos(angle), np.sin(angle)]))
            yield round(float(x_m), 4), round(float(y_m), 4)


def _mount_like(camera: Camera) -> CameraMount:
    """An overhead mount with the real camera's yaw, raised until it sees the whole work area."""
    x, y = camera.rightward
    yaw_deg = round(math.degrees(math.atan2(-x, y)), 1)
    if abs(yaw_deg) < _YAW_TOLERANCE_DEG:
        return CameraMount()
    x0, y0, x1, y1 = WORK_AREA_M
    overhead = camera_at(CameraMount(yaw_deg=yaw_deg).optical_to_base)
    pixels = overhead.project([(x, y, _VIEWED_HEIGHT_M) for x in (x0, x1) for y in (y0, y1)])
    principal_point = (overhead.intrinsics.cx, overhead.intrinsics.cy)
    overflow_ratio = max(float((np.abs(pixels - principal_point) / principal_point).max()) - 1, 0)
    lift_m = round(overflow_ratio * (CAMERA_POSITION_M[2] - _VIEWED_HEIGHT_M), 3)
    return CameraMount(yaw_deg=yaw_deg, shift_m=(0, 0, lift_m))
