"""Simple shapes that cover the robot: spheres for perception's self-filter, and link boxes."""

import functools
import itertools
import xml.etree.ElementTree as ET

import numpy as np
import trimesh

from edge_vla_common.errors import ConfigurationError
from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_points
from edge_vla_common.types.solid import Load, Shape, Solid
from edge_vla_control.model.kinematics import Kinematics, numbers_of, origin_of
from edge_vla_description.profile import RobotProfile

_SMALLEST_CELL_M = 0.025  # Limits the number of spheres on a thin link.


class SelfFilter:
    """Covers the robot with spheres, so that perception can remove it from the depth image."""

    def __init__(self, profile: RobotProfile, kinematics: Kinematics) -> None:
        self._kinematics = kinematics
        self._tool_frame = profile.tool_frame
        self._spheres = [
            (link, _transform_spheres(_cover_box(box.size_m), box.solid_to_parent))
            for link, box in bounding_boxes(profile)
        ]

    def spheres(self, joints_rad: FloatArray, opening_m: float, load: Load) -> FloatArray:
        """Rows of x, y, z and radius in the base frame. The load is given in the tool frame."""
        poses = self._kinematics.link_poses(joints_rad, opening_m)
        parts = [_transform_spheres(spheres, poses[link]) for link, spheres in self._spheres]
        for solid in load:
            solid_to_base = poses[self._tool_frame] @ solid.solid_to_parent
            parts.append(_transform_spheres(_cover_box(solid.size_m), solid_to_base))
        return np.vstack([np.empty((0, 4)), *parts])


def bounding_boxes(profile: RobotProfile) -> list[tuple[str, Solid]]:
    """For each collision shape in the URDF, its link and its bounding box in that link's frame."""
    robot = ET.fromstring(profile.urdf)
    return [
        (link.attrib["name"], bounding_box(collision))
        for link in robot.findall("link")
        for collision in link.findall("collision")
    ]


def _transform_spheres(spheres: FloatArray, transform: Transform) -> FloatArray:
    return np.column_stack([transform_points(transform, spheres[:, :3]), spheres[:, 3]])


def _cover_box(size: FloatArray) -> FloatArray:
    """Cover a box at the origin with spheres: split it into cube-like cells, one sphere each."""
    counts = np.maximum(np.round(size / max(size.min(), _SMALLEST_CELL_M)), 1).astype(int)
    cells = np.array(list(itertools.product(*map(range, counts))))
    centers = (cells + 0.5) * size / counts - size / 2
    return np.column_stack([centers, np.full(len(cells), np.linalg.norm(size / counts) / 2)])


def bounding_box(collision: ET.Element) -> Solid:
    """The box around a URDF collision shape, in its link's frame."""
    shape = collision.findall("geometry/*")[0]
    if shape.tag == "mesh":
        bounds_m = _mesh_bounds(shape.attrib["filename"]) * numbers_of(shape, "scale", "1 1 1")
    else:
        diameter = 2 * float(shape.get("radius", 0))
        # A cylinder or a sphere has no size attribute, so derive one.
        round_size = f"{diameter} {diameter} {shape.get('length', diameter)}"
        bounds_m = np.outer([-0.5, 0.5], numbers_of(shape, "size", round_size))
    box_to_link = origin_of(collision)
    box_to_link[:3, 3] = transform_points(box_to_link, bounds_m.mean(axis=0))
    return Solid(Shape.BOX, np.ptp(bounds_m, axis=0), box_to_link)


@functools.cache
def _mesh_bounds(uri: str) -> FloatArray:
    """A mesh's lowest and highest corner, in metres if the file states its unit."""
    try:
        scene = trimesh.load_scene(uri.removeprefix("file://"))
        return np.reshape((scene.convert_units("m") if scene.units else scene).bounds, (2, 3))
    except Exception as error:  # Each of trimesh's parsers raises errors of its own.
        raise ConfigurationError(
            f"Cannot read the robot's collision mesh {uri}: {error}. Check the file."
        ) from error
