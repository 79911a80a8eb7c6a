"""Building SDF as elements, so that no text can break out of its place."""

import xml.etree.ElementTree as ET
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from edge_vla_common.geometry.transforms import Transform
from edge_vla_sim.worlds.scene import Color


def element(
    tag: str, name: str | None = None, /, *children: ET.Element, **values: Any
) -> ET.Element:
    """An element with children, and one more child per keyword. A dict nests."""
    made = ET.Element(tag, {} if name is None else {"name": name})
    made.extend(children)
    for key, value in values.items():
        if isinstance(value, dict):
            made.append(element(key, **value))
        else:
            ET.SubElement(made, key).text = _text(value)
    return made


def plugin(system: str, /, *children: ET.Element, **values: Any) -> ET.Element:
    """One of Gazebo's own systems, by its class name."""
    made = element("plugin", f"gz::sim::systems::{system}", *children, **values)
    words = "".join(f"-{c.lower()}" if c.isupper() else c for c in system)
    made.set("filename", f"gz-sim{words}-system")
    return made


def pose(transform: Transform) -> ET.Element:
    """A pose as a quaternion, since Euler angles are singular for a camera that looks down."""
    made = ET.Element("pose", rotation_format="quat_xyzw")
    quaternion = Rotation.from_matrix(np.array(transform[:3, :3])).as_quat()
    made.text = _text([*transform[:3, 3], *quaternion])
    return made


def paint(color: Color) -> dict[str, Any]:
    """A material that looks like an sRGB colour. Gazebo takes colours as linear light."""
    linear = [*(channel**2.2 for channel in color), 1]
    return {"ambient": linear, "diffuse": linear, "specular": (0.03, 0.03, 0.03, 1)}


def printed(texture: Path) -> dict[str, Any]:
    matte = {"albedo_map": str(texture), "roughness": 1.0, "metalness": 0.0}
    return {**paint((1.0, 1.0, 1.0)), "pbr": {"metal": matte}}


def document(content: ET.Element) -> str:
    root = ET.Element("sdf", version="1.11")
    root.append(content)
    return ET.tostring(root, encoding="unicode")


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return " ".join(f"{float(each):.9g}" for each in value)
    return str(value)
