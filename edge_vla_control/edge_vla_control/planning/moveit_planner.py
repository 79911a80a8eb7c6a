"""The motion planner of the robot stack: MoveIt 2 through ``moveit_py``, on Humble and Jazzy."""

import copy
import ctypes
import itertools
import os
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from shape_msgs.msg import SolidPrimitive

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform, invert
from edge_vla_common.ros.primitives import pose_to_message
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.planning.moveit_installation import REMEDY, check_moveit_installation
from edge_vla_control.planning.planner import COLLISION_STEP_RAD, CollisionWorld
from edge_vla_description.moveit_config import OMPL, PILZ, moveit_parameters
from edge_vla_description.profile import RobotProfile

try:
    from moveit import planning
    from moveit.utils import create_params_file_from_dict
    from moveit_msgs.msg import AttachedCollisionObject, CollisionObject
except ImportError as error:
    raise ImportError(f"{error}. {REMEDY}") from error

_LOAD_ID = "load"  # The id of the attached collision object.
_LINE_STEP_M = 0.008  # The longest step between two points of a straight path.
_PLANNING_TIME_S = 1.0
_ATTEMPTS = 3  # OMPL searches per path.
_GOAL_TOLERANCE_RAD = 1e-3


class MoveItPlanner:
    """A `Planner` that takes free paths from OMPL and straight ones from Pilz.

    MoveIt holds the GIL while it plans, which is harmless in the planner's own process.
    """

    def __init__(self, profile: RobotProfile) -> None:
        check_moveit_installation()
        self._profile = profile
        self._group = profile.planning_group
        self._moveit = _start_moveit(profile)
        self._monitor = self._moveit.get_planning_scene_monitor()
        self._component = self._moveit.get_planning_component(self._group)
        self._free_request = self._request(OMPL, "")
        self._line_request = self._request(PILZ, "LIN")
        self.set_world(CollisionWorld(obstacles=(), opening_m=profile.gripper.max_opening_m))

    def set_world(self, world: CollisionWorld) -> None:
        profile = self._profile
        with self._monitor.read_write() as scene:
            # Detach the load before clearing the world, since detaching adds it to the world.
            remove_all = CollisionObject(operation=CollisionObject.REMOVE)
            scene.process_attached_collision_object(AttachedCollisionObject(object=remove_all))
            scene.remove_all_collision_objects()
            names = [f"obstacle_{index}" for index in range(len(world.obstacles))]
            for name, solid in zip(names, world.obstacles, strict=True):
                scene.apply_collision_object(_collision_object(name, [solid], profile.base_frame))
            if world.load:  # One object, since its own shapes are not checked against each other.
                names.append(_LOAD_ID)
                scene.process_attached_collision_object(
                    AttachedCollisionObject(
                        link_name=profile.tool_frame,
                        object=_collision_object(_LOAD_ID, world.load, profile.tool_frame),
                        touch_links=list(profile.gripper.touch_links),
                    )
                )
            # Verify each shape: moveit_py only logs one that it rejects, then plans through it.
            if not all(scene.knows_frame_transform(name) for name in names):
                raise EdgeVlaError(ErrorCode.INTERNAL_ERROR, "MoveIt rejected an obstacle.")
            # Copy the scene's state, since a start state must include the attached load. The copy
            # has no velocities, as Pilz requires.
            self._state = copy.copy(scene.current_state)
        position = profile.gripper.position_for(world.opening_m)
        self._state.joint_positions = dict.fromkeys(profile.gripper.joints, position)

    def tool_pose(self, joints_rad: FloatArray) -> Transform:
        return np.array(
            self._state_at(joints_rad).get_global_link_transform(self._profile.tool_frame)
        )

    def solve_ik(self, tool_to_base: Transform, seed_rad: FloatArray) -> FloatArray | None:
        state = self._state_at(seed_rad)
        if not state.set_from_ik(
            self._group, pose_to_message(tool_to_base), self._profile.tool_frame
        ):
            return None
        return np.array(state.get_joint_group_positions(self._group))

    def is_free(self, path_rad: FloatArray) -> bool:
        # Checking by group leaves out the links that no arm joint moves, except against the arm.
        with self._monitor.read_only() as scene:
            return not any(
                scene.is_state_colliding(self._state_at(joints_rad), self._group)
                for joints_rad in _samples(np.atleast_2d(path_rad))
            )

    def free_path(self, start_rad: FloatArray, goal_rad: FloatArray) -> FloatArray | None:
        direct = np.array([start_rad, goal_rad])
        if self.is_free(direct):
            return direct
        if not (self.is_free(start_rad) and self.is_free(goal_rad)):
            return None
        self._component.set_goal_state(robot_state=self._state_at(goal_rad))
        for _ in range(_ATTEMPTS):
            path = self._plan(start_rad, self._free_request)
            if path is None or np.abs(path[-1] - goal_rad).max() > _GOAL_TOLERANCE_RAD:
                continue
            # Check the path again: OMPL samples different states, and may have missed a collision.
            path = np.vstack([start_rad, path[1:-1], goal_rad])
            if self.is_free(path):
                return path
        return None

    def straight_path(self, start_rad: FloatArray, tool_to_base: Transform) -> FloatArray | None:
        goal = PoseStamped(pose=pose_to_message(tool_to_base))
        goal.header.frame_id = self._profile.base_frame
        self._component.set_goal_state(pose_stamped_msg=goal, pose_link=self._profile.tool_frame)
        path = self._plan(start_rad, self._line_request)
        return None if path is None else np.vstack([start_rad, path[1:]])

    def _state_at(self, joints_rad: FloatArray) -> Any:
        """Set the shared robot state to these joints. MoveIt copies any state that it keeps."""
        self._state.set_joint_group_positions(self._group, np.asarray(joints_rad, dtype=np.float64))
        self._state.update()
        return self._state

    def _plan(self, start_rad: FloatArray, request: Any) -> FloatArray | None:
        self._component.set_start_state(robot_state=self._state_at(start_rad))
        solution = self._component.plan(request)  # Positional: the name varies by MoveIt version.
        if not solution:
            return None
        trajectory = solution.trajectory.get_robot_trajectory_msg().joint_trajectory
        if not trajectory.points:
            return None
        columns = [trajectory.joint_names.index(name) for name in self._profile.joint_names]
        return np.array([point.positions for point in trajectory.points])[:, columns]

    def _request(self, pipeline: str, planner: str) -> Any:
        # MoveIt versions with multi-pipeline planning also need a namespace argument.
        namespace = ("",) if hasattr(planning, "MultiPipelinePlanRequestParameters") else ()
        request = planning.PlanRequestParameters(self._moveit, *namespace)
        request.planning_pipeline = pipeline
        request.planner_id = planner
        request.planning_attempts = 1
        request.planning_time = _PLANNING_TIME_S
        request.max_velocity_scaling_factor = 1.0
        request.max_acceleration_scaling_factor = 1.0
        return request


def _start_moveit(profile: RobotProfile) -> Any:
    parameters = moveit_parameters(
        profile, collision_step_rad=COLLISION_STEP_RAD, line_step_m=_LINE_STEP_M
    )
    # Use a wildcard file: config_dict uses the bare node name, which fails to match in a namespace.
    file = Path(create_params_file_from_dict(parameters, "/**"))
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        # A private namespace keeps other nodes' joint states and planning scenes away from MoveIt.
        moveit = planning.MoveItPy(
            node_name="moveit_planner",
            name_space=f"/edge_vla_moveit_{os.getpid()}",
            launch_params_filepaths=[str(file)],
            provide_planning_service=False,
        )
    except RuntimeError as error:
        raise ConfigurationError(
            f"MoveIt cannot start: {error}. Check the robot profile's URDF and SRDF."
        ) from error
    finally:
        file.unlink()
        # Restore the signal handlers, since rclcpp's would keep the process from ending.
        for number, handler in handlers.items():
            signal.signal(number, handler)
    # Leak a reference on purpose, since destroying a MoveItPy crashes the process.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(moveit))
    return moveit


def _primitive(solid: Solid) -> SolidPrimitive:
    x, y, z = map(float, solid.size_m)
    if solid.shape is Shape.CYLINDER:
        return SolidPrimitive(type=SolidPrimitive.CYLINDER, dimensions=[z, x / 2])
    return SolidPrimitive(type=SolidPrimitive.BOX, dimensions=[x, y, z])


def _collision_object(name: str, solids: Sequence[Solid], frame: str) -> CollisionObject:
    # The object takes its first solid's pose, and each shape's pose is relative to that.
    pose = solids[0].solid_to_parent
    message = CollisionObject(
        id=name,
        pose=pose_to_message(pose),
        primitives=[_primitive(solid) for solid in solids],
        primitive_poses=[pose_to_message(invert(pose) @ solid.solid_to_parent) for solid in solids],
        operation=CollisionObject.ADD,
    )
    message.header.frame_id = frame
    return message


def _samples(path_rad: FloatArray) -> Iterator[FloatArray]:
    yield path_rad[0]
    for start, end in itertools.pairwise(path_rad):
        steps = int(np.ceil(np.linalg.norm(end - start) / COLLISION_STEP_RAD))
        yield from np.linspace(start, end, steps + 1)[1:]
