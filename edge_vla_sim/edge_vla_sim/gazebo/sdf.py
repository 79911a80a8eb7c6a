"""Helpers that build SDF, Gazebo's XML format, as element trees so that text is always escaped."""

import xml.etree.ElementTree as ET
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edge_vla_common.geometry.transforms import quaternion_of


def element(
    tag: str, name: str | None = None, /, *children: ET.Element, kind: str = "", **values: Any
) -> ET.Element:
    """Build an element with the attributes ``name`` and ``type`` (given as ``kind``).

    Each other keyword adds a child. A dict becomes nested elements, a 4 x 4 array a pose, and any
    other value text.
    """
    attributes = {key: value for key, value in (("name", name), ("type", kind)) if value}
    parent = ET.Element(tag, attributes)
    parent.extend(children)
    for key, value in values.items():
        if isinstance(value, dict):
            parent.append(element(key, **value))
        elif isinstance(value, np.ndarray) and value.shape == (4, 4):
            # Euler angles would be singular for a camera that looks straight down.
            parent.append(text_element(key, [*value[:3, 3], *quaternion_of(value)]))
            parent[-1].set("rotation_format", "quat_xyzw")
        else:
            parent.append(text_element(key, value))
    return parent


def text_element(tag: str, value: Any) -> ET.Element:
    """Build an element that holds a string, a boolean, a number or a sequence of numbers."""
    leaf = ET.Element(tag)
    if isinstance(value, Iterable) and not isinstance(value, str):
        leaf.text = " ".join(f"{float(each):.9g}" for each in value)
    else:
        leaf.text = str(value).lower() if isinstance(value, bool) else str(value)
    return leaf


def plugin(system: str, /, *children: ET.Element, **values: Any) -> ET.Element:
    """The ``<plugin>`` for one of Gazebo's built-in systems, given by its class name."""
    plugin_element = element("plugin", f"gz::sim::systems::{system}", *children, **values)
    kebab_case = "".join(f"-{c.lower()}" if c.isupper() else c for c in system)
    plugin_element.set("filename", f"gz-sim{kebab_case}-system")
    return plugin_element


def box_shape(center_m: Sequence[float], size_m: Sequence[float]) -> dict[str, Any]:
    """The pose and geometry of an axis-aligned box, for a visual or a collision."""
    return {"pose": (*center_m, 0, 0, 0), "geometry": {"box": {"size": size_m}}}


def friction_surface(coefficient: float) -> dict[str, Any]:
    return {"friction": {"ode": {"mu": coefficient, "mu2": coefficient}}}


def color_material(color: Sequence[float]) -> dict[str, Any]:
    """A matt material of an sRGB colour, converted to the linear light that Gazebo expects."""
    linear = [*(channel**2.2 for channel in color), 1]
    return {"ambient": linear, "diffuse": linear, "specular": (0.03, 0.03, 0.03, 1)}


def texture_material(texture: Path) -> dict[str, Any]:
    matt = {"albedo_map": str(texture), "roughness": 1.0, "metalness": 0.0}
    return {**color_material((1.0, 1.0, 1.0)), "pbr": {"metal": matt}}


def textured_plane(texture: Path, size_m: Sequence[float]) -> dict[str, Any]:
    """The geometry and material of a picture that faces +z, with its right at +x."""
    geometry = {"plane": {"normal": (0, 0, 1), "size": size_m}}
    return {"geometry": geometry, "material": texture_material(texture)}


def document(content: ET.Element) -> str:
    """Serialise a world or a model as a complete SDF document."""
    root = ET.Element("sdf", version="1.11")
    root.append(content)
    return ET.tostring(root, encoding="unicode")
