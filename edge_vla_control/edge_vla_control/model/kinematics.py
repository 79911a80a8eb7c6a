"""Forward kinematics from the URDF, for whole paths at once.

It is written in NumPy so that the guard shares no code with a planner, and because current
Pinocchio wheels need NumPy 2 while ROS 2 Humble needs NumPy 1.
"""

import xml.etree.ElementTree as ET
from dataclasses import dataclass

import numpy as np

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_from_rpy
from edge_vla_description.profile import RobotProfile


def numbers_of(element: ET.Element | None, attribute: str, default: str = "0 0 0") -> FloatArray:
    """Parse a URDF attribute that holds several numbers."""
    text = default if element is None else element.get(attribute, default)
    return np.array([float(word) for word in text.split()])


def origin_of(element: ET.Element) -> Transform:
    """The pose of a URDF joint or shape in its parent link."""
    origin = element.find("origin")
    return transform_from_rpy(numbers_of(origin, "xyz"), numbers_of(origin, "rpy"))


def _child_attribute(joint: ET.Element, tag: str, attribute: str) -> str:
    child = joint.find(tag)
    return "" if child is None else child.get(attribute, "")


@dataclass(frozen=True, eq=False)
class _Joint:
    """One URDF joint."""

    parent: str
    child: str
    origin: Transform
    axis: FloatArray
    generator: FloatArray  # The joint's twist as a 4 x 4 matrix. Zero for a fixed joint.
    driving_joint: str  # This joint's own name, or the name of the joint that it mimics.
    multiplier: float
    offset: float

    @staticmethod
    def parse(element: ET.Element) -> "_Joint":
        axis = numbers_of(element.find("axis"), "xyz", "1 0 0")
        axis /= np.linalg.norm(axis) or 1.0
        generator = np.zeros((4, 4))
        if element.get("type") == "prismatic":
            generator[:3, 3] = axis
        elif element.get("type") != "fixed":
            generator[:3, :3] = np.cross(np.eye(3), axis)
        return _Joint(
            parent=_child_attribute(element, "parent", "link"),
            child=_child_attribute(element, "child", "link"),
            origin=origin_of(element),
            axis=axis,
            generator=generator,
            driving_joint=_child_attribute(element, "mimic", "joint") or element.get("name", ""),
            multiplier=float(_child_attribute(element, "mimic", "multiplier") or 1),
            offset=float(_child_attribute(element, "mimic", "offset") or 0),
        )

    def child_to_parent(self, positions: dict[str, FloatArray]) -> FloatArray:
        if self.driving_joint not in positions:
            return self.origin
        position = (positions[self.driving_joint] * self.multiplier + self.offset)[..., None, None]
        linear_term = self.origin @ self.generator
        if self.generator[:3, 3].any():
            return self.origin + position * linear_term
        quadratic_term = linear_term @ self.generator  # Rodrigues' rotation formula.
        return np.asarray(
            self.origin + np.sin(position) * linear_term + (1 - np.cos(position)) * quadratic_term
        )


class Kinematics:
    """The poses of a robot's links in its base frame."""

    def __init__(self, profile: RobotProfile) -> None:
        self._profile = profile
        joints = [_Joint.parse(each) for each in ET.fromstring(profile.urdf).findall("joint")]
        self._tree = [joint for joint in joints if joint.parent == profile.base_frame]
        for joint in self._tree:  # A breadth-first walk, so parents come before children.
            self._tree.extend(each for each in joints if each.parent == joint.child)
        self._chain: list[_Joint] = []
        for joint in reversed(self._tree):
            if joint.child == (self._chain[0].parent if self._chain else profile.tool_frame):
                self._chain.insert(0, joint)
        self._arm = [joint for joint in self._chain if joint.driving_joint in profile.joint_names]

        self.fixed_frames = {profile.base_frame: np.eye(4)}
        """The pose of each link that no joint moves."""
        for joint in self._tree:
            if joint.parent in self.fixed_frames and not joint.generator.any():
                self.fixed_frames[joint.child] = self.fixed_frames[joint.parent] @ joint.origin

    @property
    def last_link(self) -> str:
        """The child link of the last arm joint."""
        return self._arm[-1].child

    def tool_pose(self, joints_rad: FloatArray) -> FloatArray:
        """The tool point's pose (..., 4, 4) at arm joints (..., n)."""
        positions = self._by_name(joints_rad)
        pose: FloatArray = np.eye(4)
        for joint in self._chain:
            pose = pose @ joint.child_to_parent(positions)
        return pose

    def link_poses(self, joints_rad: FloatArray, opening_m: float) -> dict[str, Transform]:
        gripper = self._profile.gripper
        positions = self._by_name(joints_rad)
        positions.update(dict.fromkeys(gripper.joints, np.array(gripper.position_for(opening_m))))
        poses: dict[str, Transform] = {self._profile.base_frame: np.eye(4)}
        for joint in self._tree:
            poses[joint.child] = poses[joint.parent] @ joint.child_to_parent(positions)
        return poses

    def joint_axes(self, joints_rad: FloatArray) -> FloatArray:
        """The direction of each arm joint's axis in the base frame, (n, 3)."""
        poses = self.link_poses(joints_rad, 0.0)
        return np.array([poses[joint.child][:3, :3] @ joint.axis for joint in self._arm])

    def to_base(self, pose: Transform, frame: str) -> Transform:
        """Convert a pose from a frame that is fixed to the base, or raise `InputError`."""
        if frame not in self.fixed_frames:
            problem = f"is in the unknown frame '{frame}'" if frame else "names no frame"
            raise InputError(f"The pose {problem}. Use {' or '.join(self.fixed_frames)}.")
        return self.fixed_frames[frame] @ pose

    def _by_name(self, joints_rad: FloatArray) -> dict[str, FloatArray]:
        return {name: joints_rad[..., i] for i, name in enumerate(self._profile.joint_names)}
