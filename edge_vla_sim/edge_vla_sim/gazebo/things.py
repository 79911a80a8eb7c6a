"""Cards and objects as Gazebo models."""

import math
import re
import xml.etree.ElementTree as ET
from typing import Any

from edge_vla_sim.assets.art.textures import face_texture
from edge_vla_sim.commands import Block
from edge_vla_sim.gazebo.sdf import element, paint, pose, printed
from edge_vla_sim.worlds.layout import Body
from edge_vla_sim.worlds.scene import BIN_WALL_M, Card, SceneObject, Shape

BLOCK_MODEL = "block"

_PRINT_M = 0.0003  # How far a print stands off its surface, so that the two do not flicker.
_DENSITY_KG_M3 = 700.0
_MASS_RANGE_KG = (0.03, 0.5)
_FRICTION = 2.0  # A contact takes the lesser of two, so the fingers and the table decide.
_GREY = (0.7, 0.7, 0.7)
_QUARTER = math.pi / 2
_MODEL_NAME = re.compile(r"thing_(\d+)_\d+")

_Part = tuple[tuple[float, ...], dict[str, Any]]
"""A position and a geometry."""


def model_name(index: int, generation: int) -> str:
    """Names are made up because Gazebo gives meaning to characters that a user may write."""
    return f"thing_{index}_{generation}"


def thing_index(name: str) -> int | None:
    """The place in ``SimScene.things`` of the model with this name, if it is a thing."""
    match = _MODEL_NAME.fullmatch(name)
    return int(match[1]) if match else None


def thing_model(name: str, body: Body) -> ET.Element:
    thing = body.thing
    if isinstance(thing, Card):
        face = _print("face", thing, (thing.size, thing.size), (0, 0, _PRINT_M, 0, 0, _QUARTER))
        return element(
            "model", name, pose(body.to_base), element("link", "card", face), static=True
        )
    link = element("link", "body", *_prints(thing), inertial=_inertial(thing))
    material = paint(thing.color or _GREY)
    if thing.is_printed and thing.shape in (Shape.CYLINDER, Shape.SPHERE):
        material = printed(face_texture(thing, math.pi * thing.size[0], thing.size[2]))
    parts = _parts(thing)
    for index, (at, geometry) in enumerate(parts):
        where = (*at, 0, 0, 0)
        link.append(
            element("visual", f"v{index}", pose=where, geometry=geometry, material=material)
        )
    if thing.shape is Shape.SPHERE:
        parts.append(_flat_spot(thing.size[0]))
    surface = {"friction": {"ode": {"mu": _FRICTION, "mu2": _FRICTION}}}
    for index, (at, geometry) in enumerate(parts):
        where = (*at, 0, 0, 0)
        link.append(
            element("collision", f"c{index}", pose=where, geometry=geometry, surface=surface)
        )
    return element("model", name, pose(body.to_base), link)


def block_model(block: Block) -> ET.Element:
    shape = {"pose": (*block.center_m, 0, 0, 0), "geometry": _box(*block.size_m)}
    visual = element("visual", "block", **shape, material=paint(_GREY))
    link = element("link", "body", visual, element("collision", "solid", **shape))
    return element("model", BLOCK_MODEL, link, static=True)


def _parts(thing: SceneObject) -> list[_Part]:
    x, y, z = thing.size
    if thing.shape is Shape.BOX:
        return [((0, 0, 0), _box(x, y, z))]
    if thing.shape is Shape.CYLINDER:
        return [((0, 0, 0), {"cylinder": {"radius": x / 2, "length": z}})]
    if thing.shape is Shape.SPHERE:
        return [((0, 0, 0), {"sphere": {"radius": x / 2}})]
    wall = BIN_WALL_M
    parts: list[_Part] = [((0, 0, (wall - z) / 2), _box(x, y, wall))]
    for side in (-0.5, 0.5):
        parts.append(((side * (x - wall), 0, wall / 2), _box(wall, y, z - wall)))
        parts.append(((0, side * (y - wall), wall / 2), _box(x - 2 * wall, wall, z - wall)))
    return parts


def _flat_spot(diameter_m: float) -> _Part:
    """The physics has no rolling resistance, so a perfect ball would never come to rest."""
    side = diameter_m / 4
    return (0, 0, (side - diameter_m) / 2 - 0.0002), _box(side, side, side)


def _box(x: float, y: float, z: float) -> dict[str, Any]:
    return {"box": {"size": (x, y, z)}}


def _prints(thing: SceneObject) -> list[ET.Element]:
    if not thing.is_printed or thing.shape is Shape.SPHERE:
        return []
    x, y, z = thing.size
    top_z = (BIN_WALL_M - z / 2 if thing.shape is Shape.BIN else z / 2) + _PRINT_M
    inset = {Shape.CYLINDER: math.sqrt(0.5), Shape.BIN: 0.9}.get(thing.shape, 1.0)
    prints = [_print("top", thing, (y * inset, x * inset), (0, 0, top_z, 0, 0, _QUARTER))]
    if thing.shape is Shape.BOX:
        for turn in range(4):
            depth, width = (y, x) if turn % 2 else (x, y)
            reach, angle = depth / 2 + _PRINT_M, turn * _QUARTER
            at = (reach * math.cos(angle), reach * math.sin(angle), 0)
            prints.append(
                _print(f"side{turn}", thing, (width, z), (*at, _QUARTER, 0, angle + _QUARTER))
            )
    return prints


def _print(
    name: str, thing: Card | SceneObject, size_m: tuple[float, float], where: tuple[float, ...]
) -> ET.Element:
    """A picture whose right is its frame's x and whose top is towards y."""
    return element(
        "visual",
        name,
        pose=where,
        geometry={"plane": {"normal": (0, 0, 1), "size": size_m}},
        material=printed(face_texture(thing, *size_m)),
        cast_shadows=False,
    )


def _inertial(thing: SceneObject) -> dict[str, Any]:
    x, y, z = thing.size
    lightest, heaviest = _MASS_RANGE_KG
    mass = thing.mass or min(max(_DENSITY_KG_M3 * x * y * z, lightest), heaviest)
    moments = {"ixx": y * y + z * z, "iyy": x * x + z * z, "izz": x * x + y * y}
    return {"mass": mass, "inertia": {key: mass * value / 12 for key, value in moments.items()}}
