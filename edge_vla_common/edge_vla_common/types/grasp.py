"""The input and output types of a grasp generator. Lengths are in metres.

The tool frame has its origin, the tool point, midway between the fingertips. Its z axis points out
of the gripper, and the fingers close along its y axis.
"""

from dataclasses import dataclass
from typing import Protocol

from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.solid import Solid


class FingerGeometry(Protocol):
    """The box around one finger, which reaches from z = ``-length_m`` to 0 in the tool frame."""

    @property
    def length_m(self) -> float:
        """Extent along the tool's z axis."""

    @property
    def width_m(self) -> float:
        """Extent along the tool's x axis."""

    @property
    def thickness_m(self) -> float:
        """Extent along the tool's y axis."""


class GripperGeometry(Protocol):
    """The dimensions of a gripper, as its robot profile gives them."""

    @property
    def finger(self) -> FingerGeometry:
        """The size of each finger."""

    @property
    def palm_size_m(self) -> tuple[float, float, float]:
        """The box directly behind the fingers, along the tool's x, y and z axes."""

    @property
    def max_opening_m(self) -> float:
        """The widest gap between the fingers."""


@dataclass(frozen=True, eq=False, kw_only=True)
class GraspRequest:
    """What a grasp generator is asked to grasp.

    Attributes:
        scene: The whole scene, without images.
        entity: The entity to grasp. It is one of the scene's, and nothing rests on it.
        name: What to call the entity in an error message.
        gripper: The gripper that will grasp it.
        fingertip_clearance_m: The gap to keep between the gripper and the entity's support.
        near_top: Whether to grasp only the top part, since the entity may really be a stack of two.
        thin_part_clearance_fraction: The fraction to which ``fingertip_clearance_m`` may shrink
            for an entity that is too thin to be gripped otherwise.
        obstacles: The support surfaces and the cell's fixed obstacles, in the base frame.
        exhaustive: Set on a second request, after none of the first answer's grasps could be used.
            A generator that has held back slow or poor grasps should then return them too.
    """

    scene: Scene
    entity: Entity
    name: str
    gripper: GripperGeometry
    fingertip_clearance_m: float
    near_top: bool = False
    thin_part_clearance_fraction: float = 1.0
    obstacles: tuple[Solid, ...] = ()
    exhaustive: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Grasp:
    """One way to hold an entity.

    Attributes:
        tool_to_base: The tool's pose when the fingers close.
        approach: The unit vector, in the base frame, along which the tool moves in to that pose.
            It is usually the tool's z axis. The tool backs out the same way after a release.
        width_m: The expected gap between the closed fingers, used to detect a missed grasp.
        opening_m: The gap between the fingers during the approach.
        score: Higher is better. Only differences matter: the control node accepts one more second
            of arm travel for a score that is higher by 1.
    """

    tool_to_base: Transform
    approach: FloatArray
    width_m: float
    opening_m: float
    score: float

    @property
    def tip_m(self) -> FloatArray:
        """The tool point's position in the base frame."""
        return self.tool_to_base[:3, 3]
