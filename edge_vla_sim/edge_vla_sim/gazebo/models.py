"""Build the SDF models of a scene's cards and objects, and of an injected obstacle."""

import math
import re
import xml.etree.ElementTree as ET
from typing import Any

import numpy as np

from edge_vla_sim.assets.art.textures import face_texture
from edge_vla_sim.commands import Block
from edge_vla_sim.gazebo import sdf, topics
from edge_vla_sim.gazebo.sdf import box_shape, color_material, element, texture_material
from edge_vla_sim.worlds.body import Body, bin_boxes
from edge_vla_sim.worlds.scene import BIN_WALL_M, Card, SceneObject, Shape

BLOCK_MODEL = "block"

_LABEL_OFFSET_M = 0.0003  # A label floats this far off its surface, to avoid z-fighting.
_DENSITY_KG_M3 = 700.0
_MAX_DEFAULT_MASS_KG = 0.5
# The contact solver does not converge for a lighter body in the grip, which sinks into a finger.
_MIN_MASS_KG = 0.03
# High, so that the fingers' or the table's friction applies: a contact uses the lower coefficient.
_FRICTION_SURFACE = sdf.friction_surface(2.0)
_GREY = (0.7, 0.7, 0.7)
_QUARTER_TURN = math.pi / 2
_MODEL_NAME = re.compile(r"thing_(\d+)_\d+")

_Element = dict[str, Any]
"""The children of a ``<visual>`` or ``<collision>`` element, such as its pose and geometry."""


def model_name(index: int, generation: int) -> str:
    """A Gazebo model name. The user's names are not used, since Gazebo interprets ``::``."""
    return f"thing_{index}_{generation}"


def thing_index(name: str) -> int | None:
    """The index in ``SimScene.things`` that a model name refers to. None for any other model."""
    match = _MODEL_NAME.fullmatch(name)
    return int(match[1]) if match else None


def thing_model(name: str, body: Body) -> ET.Element:
    """The ``<model>`` of a card or an object."""
    thing = body.thing
    link = element("link", "body")
    collisions: list[_Element] = []
    if isinstance(thing, Card):
        visuals = [_label(thing, body.size_m[:2], (0, 0, _LABEL_OFFSET_M))]
    else:
        visuals, collisions = _mesh_elements(body) if body.mesh else _primitive_elements(body)
        link.append(element("inertial", **_inertial(body, thing.mass)))
    link.extend(element("visual", f"v{index}", **each) for index, each in enumerate(visuals))
    for index, each in enumerate(collisions):
        link.append(element("collision", f"c{index}", **each, surface=_FRICTION_SURFACE))
    return element("model", name, link, pose=body.to_base, static=body.is_static)


def block_model(block: Block) -> ET.Element:
    """The ``<model>`` of an injected obstacle."""
    shape = box_shape(block.center_m, block.size_m)
    contact = {"collision": "solid", "topic": topics.BLOCK_CONTACTS}
    sensor = element("sensor", "touch", kind="contact", contact=contact)
    link = element("link", "body", element("collision", "solid", **shape), sensor)
    if block.visible:
        link.append(element("visual", "block", **shape, material=color_material(_GREY)))
    return element("model", BLOCK_MODEL, link, static=True)


def _mesh_elements(body: Body) -> tuple[list[_Element], list[_Element]]:
    """A visual for each of the mesh's materials, and one collision for all its convex parts."""
    from edge_vla_sim.assets.meshes import gazebo_files  # Slow to import.

    assert body.mesh is not None
    visuals = []
    for submesh in body.mesh.file.submeshes:
        if submesh.texture and body.thing.color is None:
            material = texture_material(gazebo_files.texture_file(submesh.texture))
        else:
            material = color_material(body.thing.color or submesh.color or _GREY)
        geometry = {"mesh": {"uri": gazebo_files.visual_file(submesh)}}
        visuals.append({"pose": body.mesh.file_to_body, "geometry": geometry, "material": material})
    solid = {"mesh": {"uri": gazebo_files.collision_file(body.mesh.parts_m)}}
    return visuals, [{"geometry": solid}]


def _primitive_elements(body: Body) -> tuple[list[_Element], list[_Element]]:
    """The visuals and the collisions of a box, cylinder, sphere or bin."""
    thing, (x, _, z) = body.thing, body.size_m
    solids: list[_Element]
    if body.shape is Shape.CYLINDER:
        solids = [{"geometry": {"cylinder": {"radius": x / 2, "length": z}}}]
    elif body.shape is Shape.SPHERE:
        solids = [{"geometry": {"sphere": {"radius": x / 2}}}]
    elif body.shape is Shape.BIN:
        solids = [box_shape(*each) for each in bin_boxes(body.size_m)]
    else:
        solids = [box_shape((0, 0, 0), body.size_m)]
    material = color_material(thing.color or _GREY)
    if thing.is_printed and body.shape in (Shape.CYLINDER, Shape.SPHERE):
        material = texture_material(face_texture(thing, math.pi * x, z))
    visuals = _labels(body) + [each | {"material": material} for each in solids]
    if body.shape is Shape.SPHERE:
        # The physics has no rolling resistance, so a ball needs a flat spot to come to rest on.
        solids.append(box_shape((0, 0, (x / 4 - x) / 2 - 0.0002), (x / 4,) * 3))
    return visuals, solids


def _labels(body: Body) -> list[_Element]:
    """The flat pictures on a primitive: on its top or a bin's floor, and on a box's four sides."""
    thing, (x, y, z) = body.thing, body.size_m
    if not thing.is_printed or body.shape is Shape.SPHERE:
        return []
    top_z = (BIN_WALL_M - z / 2 if body.shape is Shape.BIN else z / 2) + _LABEL_OFFSET_M
    label_scale = {Shape.CYLINDER: math.sqrt(0.5), Shape.BIN: 0.9}.get(body.shape or Shape.BOX, 1.0)
    labels = [_label(thing, (y * label_scale, x * label_scale), (0, 0, top_z))]
    if body.shape is Shape.BOX:
        for side in range(4):
            depth, width = (y, x) if side % 2 else (x, y)
            offset_m, angle = depth / 2 + _LABEL_OFFSET_M, side * _QUARTER_TURN
            center_m = (offset_m * math.cos(angle), offset_m * math.sin(angle), 0)
            labels.append(
                _label(thing, (width, z), center_m, (_QUARTER_TURN, 0, angle + _QUARTER_TURN))
            )
    return labels


def _label(
    thing: Card | SceneObject,
    size_m: tuple[float, float],
    center_m: tuple[float, float, float],
    rpy_rad: tuple[float, float, float] = (0, 0, _QUARTER_TURN),
) -> _Element:
    """A flat picture. By default it faces up, and is upright in the camera's image."""
    plane = sdf.textured_plane(face_texture(thing, *size_m), size_m)
    return {"pose": (*center_m, *rpy_rad), **plane, "cast_shadows": False}


def _inertial(body: Body, mass_kg: float | None) -> dict[str, Any]:
    """Mass and inertia at uniform density. A primitive is treated as its bounding box."""
    if body.mesh:
        volume_m3, center_m = body.mesh.volume_m3, body.mesh.center_of_mass_m
        inertia_per_kg = body.mesh.inertia_per_kg
    else:
        squares = np.square(body.size_m)
        volume_m3, center_m = math.prod(body.size_m), np.zeros(3)
        inertia_per_kg = np.diag(squares.sum() - squares) / 12
    mass_kg = max(mass_kg or min(_DENSITY_KG_M3 * volume_m3, _MAX_DEFAULT_MASS_KG), _MIN_MASS_KG)
    entries = mass_kg * inertia_per_kg[np.triu_indices(3)]
    inertia = dict(zip(("ixx", "ixy", "ixz", "iyy", "iyz", "izz"), entries, strict=True))
    return {"pose": (*center_m, 0, 0, 0), "mass": mass_kg, "inertia": inertia}
