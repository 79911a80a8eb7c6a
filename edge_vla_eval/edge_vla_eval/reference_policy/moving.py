"""A choice as joint rows: over the thing, down, up, over the target, down, up, home.

Like a learned policy it searches for no path, and leaves collisions to the client's guard.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.spatial.transform import Rotation

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform, yaw_of
from edge_vla_common.types.scene import Scene
from edge_vla_control.grasping.placements import Destination, PlacementFinder
from edge_vla_control.grasping.top_down import Clutter, Grasp, find_grasps, pointing_down
from edge_vla_control.model import shapes
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.limits import Limits
from edge_vla_control.parameters import PlanningParameters
from edge_vla_control.planning.timing import Curve
from edge_vla_description.profile import RobotProfile
from edge_vla_eval.reference_policy.choosing import Choice

RATE_HZ = 10.0

_SPEED_SCALE = 0.9
_OVER_THINGS_M = 0.05
_FINGER_MARGIN_M = 0.004
_COLUMN_POINTS = 5
_MAX_PLACEMENTS = 600
_NUDGE_RAD = 1e-5
_MAX_STEP_RAD = 0.4
_DAMPING = 1e-4
_MAX_ITERATIONS = 60
_SOLVED = 1e-5


@dataclass(frozen=True, eq=False)
class Leg:
    """Joints at `RATE_HZ` from rest to rest, and whether the hand is closed during and after."""

    rows_rad: FloatArray
    closed: bool
    closed_after: bool


@dataclass(frozen=True, eq=False)
class Course:
    """All that an episode does. ``release_m`` is where the thing is let go, if it is."""

    legs: tuple[Leg, ...]
    width_m: float = 0.0
    release_m: FloatArray | None = None


class Mover:
    """Works out courses for one robot."""

    def __init__(self, robot: RobotProfile, kinematics: Kinematics) -> None:
        self._gripper, self._kinematics = robot.gripper, kinematics
        self._home_rad = np.array(robot.home_rad)
        self._limits = Limits.of(robot, _SPEED_SCALE)
        self._distances = PlanningParameters()

    def course(self, choice: Choice, scene: Scene, start_rad: FloatArray) -> Course:
        """Raise `EdgeVlaError` if there is no grasp, no room or no reach."""
        thing = choice.thing
        clutter = Clutter((each for each in scene.entities if each is not thing), self._gripper)
        grasp = self._grasp(choice, scene, clutter)
        top_m = max(each.top_z_m for each in scene.entities)
        over_m = top_m + float(grasp.tip_m[2]) - thing.bottom_z_m + _OVER_THINGS_M
        at_thing = pointing_down(grasp.tip_m, grasp.yaw_rad)
        down = self._column(at_thing, over_m)
        approach = self._leg([*self._rise(start_rad, over_m), *down], False, True)
        if choice.target is None:
            return Course((approach, self._leg(down[::-1], True, True)), grasp.width_m)

        finder = PlacementFinder(
            scene, thing, Destination(choice.relation, choice.target, "the target"), self._gripper
        )
        poses = (each.tool_to_base for each in islice(finder.placements(grasp), _MAX_PLACEMENTS))
        at_target = next((pose for pose in poses if self._opens_freely(pose, clutter)), None)
        if at_target is None:
            raise EdgeVlaError(ErrorCode.NO_ROOM, "There is no room to open the hand there.")
        at_target[2, 3] += self._distances.release_gap_m
        down_again = self._column(at_target, over_m, turned=self._is_turned(at_thing))
        carry = self._leg([*down[::-1], *down_again], True, False)
        leave = self._leg([*down_again[::-1], self._home_rad], False, False)
        return Course((approach, carry, leave), grasp.width_m, at_target[:3, 3])

    def _grasp(self, choice: Choice, scene: Scene, clutter: Clutter) -> Grasp:
        clearance_m = self._distances.fingertip_clearance_m
        grasps = find_grasps(scene, choice.thing, "the thing", self._gripper, clearance_m)

        def cost(grasp: Grasp) -> tuple[bool, float]:
            pose = pointing_down(grasp.tip_m, grasp.yaw_rad)
            turn = abs(np.sin(self._turn_rad(pose)))
            return not self._opens_freely(pose, clutter), grasp.penalty_s + 0.1 * turn

        return min(grasps, key=cost)

    def _opens_freely(self, tool_to_base: Transform, clutter: Clutter) -> bool:
        """An action opens the hand all the way, which takes more room than planned motion needs."""
        finger, tip_m = self._gripper.finger, tool_to_base[:3, 3]
        span_m = (finger.width_m, self._gripper.max_opening_m + 2 * finger.thickness_m)
        fingers = shapes.rectangle(tip_m[:2], yaw_of(tool_to_base), span_m)
        return clutter.has_room(fingers, tip_m[2] - _FINGER_MARGIN_M, _FINGER_MARGIN_M)

    def _turn_rad(self, tool_to_base: Transform) -> float:
        return yaw_of(tool_to_base) - yaw_of(self._kinematics.tool_pose(self._home_rad))

    def _is_turned(self, tool_to_base: Transform) -> bool:
        """The hand is the same after half a turn, which may be less for the wrist to travel."""
        return bool(np.cos(self._turn_rad(tool_to_base)) < 0)

    def _column(
        self, foot: Transform, over_m: float, turned: bool | None = None
    ) -> list[FloatArray]:
        """Joints along a line straight down to a pose."""
        if self._is_turned(foot) if turned is None else turned:
            foot = foot @ np.diag([-1.0, -1.0, 1.0, 1.0])
        top_m = max(over_m, foot[2, 3] + _OVER_THINGS_M)
        return self._vertical(foot, np.linspace(top_m, foot[2, 3], _COLUMN_POINTS), self._home_rad)

    def _rise(self, start_rad: FloatArray, over_m: float) -> list[FloatArray]:
        """A hand that starts among the things first goes straight up."""
        pose = self._kinematics.tool_pose(start_rad)
        if pose[2, 3] >= over_m:
            return [start_rad]
        return self._vertical(pose, np.linspace(pose[2, 3], over_m, _COLUMN_POINTS), start_rad)

    def _vertical(
        self, pose: Transform, heights_m: Iterable[float], near_rad: FloatArray
    ) -> list[FloatArray]:
        rows, goal = [], pose.copy()
        for height_m in heights_m:
            goal[2, 3] = height_m
            near_rad = self._solve(goal, near_rad)
            rows.append(near_rad)
        return rows

    def _solve(self, goal: Transform, near_rad: FloatArray) -> FloatArray:
        """Inverse kinematics by damped least squares, which keeps to the posture it starts in."""
        joints_rad, count = near_rad.copy(), len(near_rad)
        nudges_rad = np.vstack([np.zeros(count), np.eye(count) * _NUDGE_RAD])
        for _ in range(_MAX_ITERATIONS):
            poses = self._kinematics.tool_pose(joints_rad + nudges_rad)
            turns = Rotation.from_matrix(poses[:, :3, :3] @ goal[:3, :3].T).as_rotvec()
            errors = np.hstack([poses[:, :3, 3] - goal[:3, 3], turns])
            if np.abs(errors[0]).max() < _SOLVED:
                limits = self._limits
                if ((limits.lower_rad <= joints_rad) & (joints_rad <= limits.upper_rad)).all():
                    return joints_rad
                break
            slopes = (errors[1:] - errors[0]) / _NUDGE_RAD
            step = np.linalg.solve(slopes @ slopes.T + _DAMPING * np.eye(count), slopes @ errors[0])
            joints_rad -= step / max(np.abs(step).max() / _MAX_STEP_RAD, 1.0)
        raise EdgeVlaError(ErrorCode.OUT_OF_REACH, f"{goal[:3, 3].round(2)} m is out of reach.")

    def _leg(self, controls_rad: list[FloatArray], closed: bool, closed_after: bool) -> Leg:
        motion = Curve(np.array(controls_rad)).timed(self._limits)
        times_s = np.linspace(0, motion.duration_s, int(np.ceil(motion.duration_s * RATE_HZ)) + 1)
        return Leg(np.array([motion.at(time_s)[0] for time_s in times_s]), closed, closed_after)
