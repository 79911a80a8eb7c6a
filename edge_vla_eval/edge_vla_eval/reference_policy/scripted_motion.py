"""Scripts the reference policy's joint trajectory for a pick, or a pick and place.

The tool goes above the object, down and up, above the target, down and up, and then home. Like a
learned policy, it searches for no path, and leaves collision checks to the client's guard.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform, yaw_of
from edge_vla_common.types.grasp import Grasp, GraspRequest
from edge_vla_common.types.scene import Scene
from edge_vla_control.grasping.antipodal import TopDownGraspGenerator
from edge_vla_control.grasping.clearance import Clutter
from edge_vla_control.grasping.destination import Destination
from edge_vla_control.grasping.placements import PlacementFinder
from edge_vla_control.grasping.proposals import propose_grasps
from edge_vla_control.model import shapes
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.limits import Limits
from edge_vla_control.parameters import PlanningParameters
from edge_vla_control.planning.timing import Curve
from edge_vla_description.profile import RobotProfile
from edge_vla_eval.reference_policy.action_selection import Choice

RATE_HZ = 10.0

_SPEED_SCALE = 0.9  # The fraction of the joints' speed limits to use.
_TRANSIT_GAP_M = 0.05  # Between the carried object and the tallest entity.
_FINGER_MARGIN_M = 0.004  # Between the open fingers and a neighbour.
_LINE_POINTS = 5  # Waypoints on each vertical line.
_MAX_PLACEMENTS = 600
_IK_ITERATIONS = 60
_IK_TOLERANCE = 1e-5  # In metres and radians.


@dataclass(frozen=True, eq=False)
class Segment:
    """Joint positions at `RATE_HZ` from rest to rest, and the gripper's state during and after."""

    rows_rad: FloatArray
    closed: bool
    closed_after: bool

    @classmethod
    def hold(cls, joints_rad: FloatArray, closed: bool) -> "Segment":
        return cls(joints_rad[None], closed, closed)


@dataclass(frozen=True, eq=False)
class EpisodePlan:
    """An episode's motion, with the grasp's width and the release position, if there is one."""

    segments: tuple[Segment, ...]
    width_m: float = 0.0
    release_m: FloatArray | None = None


class MotionScripter:
    """Scripts the joint trajectory of each episode, for one robot."""

    def __init__(self, robot: RobotProfile, kinematics: Kinematics) -> None:
        self._gripper, self._kinematics = robot.gripper, kinematics
        self._home_rad = np.array(robot.home_rad)
        self._limits = Limits.of(robot, _SPEED_SCALE)
        self._planning = PlanningParameters()

    def plan(self, choice: Choice, scene: Scene, start_rad: FloatArray) -> EpisodePlan:
        """Raise `EdgeVlaError` if there is no reachable grasp or no reachable free spot."""
        entity = choice.object
        clutter = Clutter((each for each in scene.entities if each is not entity), self._gripper)
        grasp = self._grasp(choice, scene, clutter)
        top_m = max(each.top_z_m for each in scene.entities)
        transit_z_m = top_m + float(grasp.tip_m[2]) - entity.bottom_z_m + _TRANSIT_GAP_M
        pick_descent = self._descent(grasp.tool_to_base, transit_z_m)
        approach = self._segment([*self._rise(start_rad, transit_z_m), *pick_descent], False, True)
        if choice.target is None:
            return EpisodePlan(
                (approach, self._segment(pick_descent[::-1], True, True)), grasp.width_m
            )

        finder = PlacementFinder(
            scene, entity, Destination(choice.relation, choice.target, "the target"), self._gripper
        )
        poses = (each.tool_to_base for each in islice(finder.placements(grasp), _MAX_PLACEMENTS))
        release_pose = next((pose for pose in poses if self._opens_freely(pose, clutter)), None)
        if release_pose is None:
            raise EdgeVlaError(ErrorCode.NO_ROOM, "There is no room to open the gripper there.")
        release_pose[2, 3] += self._planning.release_gap_m
        place_descent = self._descent(
            release_pose, transit_z_m, flip=self._needs_flip(grasp.tool_to_base)
        )
        carry = self._segment([*pick_descent[::-1], *place_descent], True, False)
        retreat = self._segment([*place_descent[::-1], self._home_rad], False, False)
        return EpisodePlan((approach, carry, retreat), grasp.width_m, release_pose[:3, 3])

    def _grasp(self, choice: Choice, scene: Scene, clutter: Clutter) -> Grasp:
        """Prefer a grasp with room to open, then a high score with little wrist rotation."""
        request = GraspRequest(
            scene=scene,
            entity=choice.object,
            name="the object",
            gripper=self._gripper,
            fingertip_clearance_m=self._planning.fingertip_clearance_m,
        )

        def cost(grasp: Grasp) -> tuple[bool, float]:
            yaw_penalty = abs(np.sin(self._yaw_from_home_rad(grasp.tool_to_base)))
            return not self._opens_freely(
                grasp.tool_to_base, clutter
            ), 0.1 * yaw_penalty - grasp.score

        return min(propose_grasps(TopDownGraspGenerator(), request), key=cost)

    def _opens_freely(self, tool_to_base: Transform, clutter: Clutter) -> bool:
        """Whether the gripper can open fully at a pose. The policy has no partial opening."""
        finger, tip_m = self._gripper.finger, tool_to_base[:3, 3]
        span_m = (finger.width_m, self._gripper.max_opening_m + 2 * finger.thickness_m)
        fingers = shapes.rectangle(tip_m[:2], yaw_of(tool_to_base), span_m)
        return clutter.has_room(fingers, tip_m[2] - _FINGER_MARGIN_M, _FINGER_MARGIN_M)

    def _yaw_from_home_rad(self, tool_to_base: Transform) -> float:
        """The tool's yaw relative to its yaw at home."""
        return yaw_of(tool_to_base) - yaw_of(self._kinematics.tool_pose(self._home_rad))

    def _needs_flip(self, tool_to_base: Transform) -> bool:
        """Whether the same grasp, turned by 180 degrees, needs less wrist travel."""
        return bool(np.cos(self._yaw_from_home_rad(tool_to_base)) < 0)

    def _descent(
        self, bottom_pose: Transform, transit_z_m: float, flip: bool | None = None
    ) -> list[FloatArray]:
        """Joint waypoints along a vertical line down to a pose."""
        if self._needs_flip(bottom_pose) if flip is None else flip:
            bottom_pose = bottom_pose @ np.diag([-1.0, -1.0, 1.0, 1.0])
        top_m = max(transit_z_m, bottom_pose[2, 3] + _TRANSIT_GAP_M)
        return self._vertical_waypoints(bottom_pose, top_m, bottom_pose[2, 3], self._home_rad)

    def _rise(self, start_rad: FloatArray, transit_z_m: float) -> list[FloatArray]:
        """Joint waypoints straight up to the transit height, if the tool starts below it."""
        pose = self._kinematics.tool_pose(start_rad)
        if pose[2, 3] >= transit_z_m:
            return [start_rad]
        return self._vertical_waypoints(pose, pose[2, 3], transit_z_m, start_rad)

    def _vertical_waypoints(
        self, pose: Transform, from_z_m: float, to_z_m: float, seed_rad: FloatArray
    ) -> list[FloatArray]:
        rows, goal = [], pose.copy()
        for height_m in np.linspace(from_z_m, to_z_m, _LINE_POINTS):
            goal[2, 3] = height_m
            seed_rad = self._solve_ik(goal, seed_rad)
            rows.append(seed_rad)
        return rows

    def _solve_ik(self, goal: Transform, seed_rad: FloatArray) -> FloatArray:
        """Solve inverse kinematics locally, so that the arm keeps the posture of ``seed_rad``."""

        def pose_error(change_rad: FloatArray) -> FloatArray:
            pose = self._kinematics.tool_pose(seed_rad + change_rad)
            rotation_error = Rotation.from_matrix(pose[:3, :3] @ goal[:3, :3].T).as_rotvec()
            return np.append(pose[:3, 3] - goal[:3, 3], rotation_error)

        solution = least_squares(pose_error, np.zeros_like(seed_rad), max_nfev=_IK_ITERATIONS)
        joints_rad, limits = np.asarray(seed_rad + solution.x), self._limits
        in_limits = (limits.lower_rad <= joints_rad) & (joints_rad <= limits.upper_rad)
        if np.abs(solution.fun).max() > _IK_TOLERANCE or not in_limits.all():
            raise EdgeVlaError(ErrorCode.OUT_OF_REACH, f"{goal[:3, 3].round(2)} m is out of reach.")
        return joints_rad

    def _segment(
        self, waypoints_rad: list[FloatArray], closed: bool, closed_after: bool
    ) -> Segment:
        motion = Curve(np.array(waypoints_rad)).timed(self._limits)
        times_s = np.linspace(0, motion.duration_s, int(np.ceil(motion.duration_s * RATE_HZ)) + 1)
        return Segment(np.array([motion.at(time_s)[0] for time_s in times_s]), closed, closed_after)
