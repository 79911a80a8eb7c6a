"""The interface of a motion planner, and how one is found.

A planner is a class that takes a ``RobotProfile``. It is registered under the entry point group
``edge_vla.planners``, and selected with the control node's parameter ``planner``.

Joint vectors are in radians, in the order of the profile's arm joints. A path is an array of them,
(n, joints), joined by straight lines in joint space, with no timing. Poses are those of the
profile's tool point in the base frame.
"""

from dataclasses import dataclass
from typing import Protocol

from edge_vla_common.config.plugins import load_plugin
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.solid import Load, Solid
from edge_vla_control.model.keep_out import KeepOutZones
from edge_vla_control.parameters import PLANNER_GROUP
from edge_vla_description.profile import RobotProfile

COLLISION_STEP_RAD = 0.02
"""The longest step in joint space between two states that are checked for collision."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CollisionWorld:
    """Everything that a path must avoid, with any padding already added."""

    # Solids in the base frame. They may touch each other, and may touch the links that no arm joint
    # moves, since the robot is mounted on one of the obstacles.
    obstacles: tuple[Solid, ...]
    opening_m: float  # The gap between the fingers.
    # What the hand holds, in the frame of the tool point. It may touch the gripper.
    load: Load = ()
    # The site's keep-out zones. A planner may ignore them, since `KeepOutPlanner` checks them.
    keep_out: KeepOutZones | None = None


class Planner(Protocol):
    """Plans and checks paths, and never moves anything.

    It runs in a process of its own, and is used from one thread. Each call must end within a few
    seconds. A search that finds nothing returns None.
    """

    def set_world(self, world: CollisionWorld) -> None:
        """Replace the obstacles, the fingers' opening and the load. Called often."""

    def tool_pose(self, joints_rad: FloatArray) -> Transform:
        """The tool point's pose in the base frame, by forward kinematics."""

    def solve_ik(self, tool_to_base: Transform, seed_rad: FloatArray) -> FloatArray | None:
        """Joints within their limits that reach the pose, sought from the seed.

        Collisions are ignored. The caller tries several seeds and compares the answers.
        """

    def is_free(self, path_rad: FloatArray) -> bool:
        """Whether a path, which may be a single state, avoids the world and the robot itself."""

    def free_path(self, start_rad: FloatArray, goal_rad: FloatArray) -> FloatArray | None:
        """A short path that `is_free`, with few points, from exactly the start to the goal."""

    def straight_path(self, start_rad: FloatArray, tool_to_base: Transform) -> FloatArray | None:
        """A path on which the tool follows a line to the pose, with points at most 1 cm apart.

        The world is empty during this call. The caller checks the path for collisions, and rejects
        it if it leaves the line, jumps or ends short.
        """


def load_planner(name: str, profile: RobotProfile) -> Planner:
    """Create the planner with this name, or raise `ConfigurationError`. There is no fallback."""
    planner: Planner = load_plugin(PLANNER_GROUP, name)(profile)
    return planner
