"""Shapes that cover the robot: spheres by which perception knows it, and boxes for the rules."""

import itertools
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np

from edge_vla_common.geometry.transforms import (
    FloatArray,
    Transform,
    make_transform,
    transform_points,
)
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.model.kinematics import Kinematics, numbers_of, origin_of
from edge_vla_description.profile import RobotProfile

_SMALLEST_CELL_M = 0.025
_UNKNOWN_MESH_RADIUS_M = 0.06
_STL_HEADER_BYTES = 84
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


class Body:
    """Covers each collision shape's bounding box. Spheres are rows of x, y, z and radius."""

    def __init__(self, profile: RobotProfile, kinematics: Kinematics) -> None:
        self._kinematics = kinematics
        self._tool_frame = profile.tool_frame
        self._spheres = [
            (link, _moved(_cover_box(box.size_m), box.solid_to_parent))
            for link, box in bounding_boxes(profile)
        ]

    def spheres(self, joints_rad: FloatArray, opening_m: float, load: Solid | None) -> FloatArray:
        """In the base frame. The load is given in the tool's frame."""
        poses = self._kinematics.link_poses(joints_rad, opening_m)
        parts = [_moved(spheres, poses[link]) for link, spheres in self._spheres]
        if load:
            cover = _cover_box(load.size_m)
            parts.append(_moved(cover, poses[self._tool_frame] @ load.solid_to_parent))
        return np.vstack([np.empty((0, 4)), *parts])


def bounding_boxes(profile: RobotProfile) -> list[tuple[str, Solid]]:
    """Each collision shape's link, and its box in that link's frame."""
    robot = ET.fromstring(profile.urdf)
    return [
        (link.attrib["name"], _bound_collision(robot, link, collision))
        for link in robot.findall("link")
        for collision in link.findall("collision")
    ]


def _moved(spheres: FloatArray, transform: Transform) -> FloatArray:
    return np.column_stack([transform_points(transform, spheres[:, :3]), spheres[:, 3]])


def _cover_box(size: FloatArray) -> FloatArray:
    """Cut a box around the origin into near cubes, and put a sphere around each."""
    counts = np.maximum(np.round(size / max(size.min(), _SMALLEST_CELL_M)), 1).astype(int)
    cells = np.array(list(itertools.product(*map(range, counts))))
    centers = (cells + 0.5) * size / counts - size / 2
    return np.column_stack([centers, np.full(len(cells), np.linalg.norm(size / counts) / 2)])


def _bound(points_m: FloatArray, points_to_link: Transform) -> Solid:
    low, high = points_m.min(axis=0), points_m.max(axis=0)
    box_to_link = points_to_link @ make_transform(np.eye(3), (low + high) / 2)
    return Solid(Shape.BOX, high - low, box_to_link)


def _bound_collision(robot: ET.Element, link: ET.Element, collision: ET.Element) -> Solid:
    shape = collision.findall("geometry/*")[0]
    if shape.tag == "mesh":
        corners = _stl_corners(Path(shape.attrib["filename"].removeprefix("file://")))
        if corners is None:
            return _bound(_skeleton(robot, link), np.eye(4))
        points = corners * numbers_of(shape, "scale", "1 1 1")
    else:
        diameter = 2 * float(shape.get("radius", 0))
        rounded = f"{diameter} {diameter} {shape.get('length', diameter)}"
        points = np.outer([-0.5, 0.5], numbers_of(shape, "size", rounded))
    return _bound(points, origin_of(collision))


def _stl_corners(path: Path) -> FloatArray | None:
    """The vertices of a binary STL file, or None for any other mesh."""
    data = path.read_bytes()
    count = int.from_bytes(data[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")
    if not count or len(data) != _STL_HEADER_BYTES + count * _STL_TRIANGLE.itemsize:
        return None
    triangles = np.frombuffer(data, _STL_TRIANGLE, offset=_STL_HEADER_BYTES)
    return triangles["corners"].reshape(-1, 3).astype(np.float64)


def _skeleton(robot: ET.Element, link: ET.Element) -> FloatArray:
    """Points around a link's origin and around the joints that hang from it."""
    ends = [np.zeros(3)] + [
        origin_of(joint)[:3, 3]
        for joint in robot.findall("joint")
        if joint.findall("parent")[0].get("link") == link.get("name")
    ]
    return np.vstack([np.array(ends) + side * _UNKNOWN_MESH_RADIUS_M for side in (-1, 1)])
