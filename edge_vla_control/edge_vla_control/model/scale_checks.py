"""Refuses collision geometry in the wrong unit, by comparing it with the robot's own lengths.

Mesh files rarely state a unit. A shape that is too small misses collisions, and so does a mesh that
is too large, since only its surface collides.
"""

import xml.etree.ElementTree as ET
from collections.abc import Sequence

import numpy as np

from edge_vla_common.errors import ConfigurationError
from edge_vla_common.geometry.transforms import invert, transform_points
from edge_vla_common.types.solid import Solid
from edge_vla_control.model.kinematics import Kinematics, origin_of
from edge_vla_control.model.self_filter import bounding_box
from edge_vla_description import urdf
from edge_vla_description.profile import RobotProfile

_MAX_REACH_M = 10.0
_MAX_HAND_M = 1.0
_MAX_FIXED_MESH_M = 3.0  # The largest fixed mesh, such as a bench or a stand in the URDF.
_MAX_FIXED_PRIMITIVE_M = 20.0  # The largest fixed box, cylinder or sphere, such as a floor.
_MIN_MESH_M = 0.001
_MAX_PARTS = 4  # A link with more meshes is taken for a convex decomposition.
_MIN_PART_FRACTION = 0.0125  # A whole part's smallest size, as a fraction of the arm's length.
_MAX_OBSTACLE_DISTANCE_M = 5.0  # An obstacle this far away is not in the cell.
_METRES_PER_UNIT = {"millimetres": 0.001, "centimetres": 0.01, "inches": 0.0254}


def check_scale(profile: RobotProfile, cell: Sequence[Solid] = ()) -> None:
    """Raise `ConfigurationError` for a shape or an obstacle that is out of scale with the arm."""
    robot = _Proportions(profile)
    if robot.reach_m > _MAX_REACH_M or robot.hand_m > _MAX_HAND_M:
        raise ConfigurationError(
            f"Bad robot profile {profile.name}: the arm is {robot.reach_m:.3g} m long, and its "
            f"gripper {robot.hand_m:.3g} m. Give joint origins, the tool point and sizes in metres."
        )
    for link in robot.urdf.findall("link[collision]"):
        robot.check_link(link)
    robot.check_hand()
    for number, obstacle in enumerate(cell):
        if problem := robot.obstacle_problem(obstacle):
            raise ConfigurationError(
                f"Bad cell file: obstacles[{number}] {problem}. Give its 'size' and 'at' in metres."
            )


class _Proportions:
    """The lengths that a robot's joints and its profile imply, independent of its shapes."""

    def __init__(self, profile: RobotProfile) -> None:
        self._profile, gripper = profile, profile.gripper
        self.urdf = ET.fromstring(profile.urdf)
        kinematics = Kinematics(profile)
        self._fixed = kinematics.fixed_frames
        self._hand_links = urdf.shaped_links_beyond(self.urdf, profile.joint_names[-1])
        joints = [urdf.find_named(self.urdf, "joint", name) for name in profile.joint_names]
        children = [joint.findall("child")[0].attrib["link"] for joint in joints]
        # The distance from each of the arm's links to the next joint.
        self._spans_m = dict.fromkeys(children, 0.0) | {
            joint.findall("parent")[0].attrib["link"]: float(
                np.linalg.norm(origin_of(joint)[:3, 3])
            )
            for joint in joints
        }
        poses = kinematics.link_poses(np.array(profile.home_rad), 0.0)
        frames = (profile.base_frame, *children, profile.tool_frame)
        self._joint_origins_m = np.array([poses[frame][:3, 3] for frame in frames])
        lengths_m = np.linalg.norm(np.diff(self._joint_origins_m, axis=0), axis=1)
        self.reach_m = float(lengths_m.sum())
        self.hand_m = max(*gripper.palm_size_m, gripper.finger.length_m, gripper.max_opening_m)
        self._tool_m = max(self.hand_m, float(lengths_m[-1]))

    def check_link(self, link: ET.Element) -> None:
        name, collisions = link.attrib["name"], link.findall("collision")
        meshes = link.findall("collision/geometry/mesh")
        # Require a larger size of a whole part than of a piece of a convex decomposition.
        has_whole_parts = self._min_size_m(name) > 0 and len(meshes) <= _MAX_PARTS
        min_mesh_m = _MIN_PART_FRACTION * self.reach_m if has_whole_parts else _MIN_MESH_M
        for collision in collisions:
            is_mesh, box = collision.find("geometry/mesh") is not None, bounding_box(collision)
            largest_m, size_m = self._max_size_m(name, is_mesh), float(box.size_m.max())
            if size_m > largest_m or (is_mesh and size_m < min_mesh_m):
                raise self._error(name, collision, size_m, largest_m)
            # Allow a large offset, since meshes from a CAD assembly may all share one origin.
            if (offset_m := np.linalg.norm(box.solid_to_parent[:3, 3])) > largest_m + self.reach_m:
                raise ConfigurationError(
                    f"Bad robot profile {self._profile.name}: {_describe(name, collision)} lies "
                    f"{offset_m:.3g} m from that link. Give its origin in metres."
                )
        size_m = _extent_m(link)
        if meshes and size_m < self._min_size_m(name):
            largest = max(collisions, key=lambda each: bounding_box(each).size_m.max())
            raise self._error(name, largest, size_m)

    def check_hand(self) -> None:
        """Require a link that is about as large as the palm that the profile describes."""
        links = [urdf.find_named(self.urdf, "link", name) for name in self._hand_links]
        size_m = max(map(_extent_m, links), default=0.0)
        if links and size_m < 0.4 * (palm_m := max(self._profile.gripper.palm_size_m)):
            raise ConfigurationError(
                f"Bad robot profile {self._profile.name}: its palm measures {palm_m:g} m, but the "
                f"largest collision shape of {', '.join(self._hand_links)} only {size_m:.3g} m. "
                "Correct palm_size_m, or the scale of the meshes."
            )

    def obstacle_problem(self, obstacle: Solid) -> str:
        if obstacle.size_m.max() < _MIN_MESH_M:
            return "is smaller than a millimetre"
        local_m = transform_points(invert(obstacle.solid_to_parent), self._joint_origins_m)
        gaps_m = np.linalg.norm(np.maximum(np.abs(local_m) - obstacle.size_m / 2, 0), axis=1)
        if gaps_m.min() > max(_MAX_OBSTACLE_DISTANCE_M, 3 * self.reach_m):
            return f"is {gaps_m.min():.3g} m from an arm of {self.reach_m:.2g} m"
        return "" if gaps_m.any() else "encloses the whole arm"

    def _max_size_m(self, link: str, is_mesh: bool) -> float:
        if link in self._fixed:
            if link in self._spans_m or is_mesh:
                return max(_MAX_FIXED_MESH_M, self.reach_m)
            return _MAX_FIXED_PRIMITIVE_M
        return 4 * self._tool_m if link in self._hand_links else self.reach_m

    def _min_size_m(self, link: str) -> float:
        """A link's smallest plausible size, from its distance to the next joint or the fingers."""
        if link in self._spans_m:
            return max(0.25 * self._spans_m[link], 0.02 * self.reach_m)
        gripper = self._profile.gripper
        return 0.2 * gripper.finger.length_m if link in gripper.touch_links else 0.0

    def _error(
        self, link: str, collision: ET.Element, size_m: float, largest_m: float = np.inf
    ) -> ConfigurationError:
        remedy = "Its scale is too small, or is applied to a mesh that is already in metres."
        if size_m > largest_m:
            # Guess the unit that brings the shape closest to a typical part's size.
            typical_m = max(self._spans_m.get(link, 0.0), self.hand_m)
            unit = min(
                _METRES_PER_UNIT,
                key=lambda each: abs(np.log(size_m * _METRES_PER_UNIT[each] / typical_m)),
            )
            scale = " ".join([str(_METRES_PER_UNIT[unit])] * 3)
            is_mesh = collision.find("geometry/mesh") is not None
            fix = f'give the mesh scale="{scale}"' if is_mesh else "give its size in metres"
            remedy = f"If it is in {unit}, {fix}."
        return ConfigurationError(
            f"Bad robot profile {self._profile.name}: {_describe(link, collision)} measures "
            f"{size_m:.3g} m, on an arm of {self.reach_m:.2g} m. {remedy}"
        )


def _extent_m(link: ET.Element) -> float:
    """About the longest side of the box around all of a link's collision shapes."""
    boxes = [bounding_box(each) for each in link.findall("collision")]
    centers_m = np.array([each.solid_to_parent[:3, 3] for each in boxes])
    return float(np.ptp(centers_m, axis=0).max() + max(each.size_m.max() for each in boxes))


def _describe(link: str, collision: ET.Element) -> str:
    shape = collision.findall("geometry/*")[0]
    file = shape.get("filename", "").removeprefix("file://")
    return f"the collision {shape.tag} {file}".strip() + f" of the link '{link}'"
