"""A stand-in for moveit_py and moveit_msgs, with roboplan's kinematics and collision checks.

Signatures, field names and failure modes follow moveit2's branches humble (2b2030d) and jazzy
(4d84106). What would crash the real library is an AssertionError here.
"""

import contextlib
import copy
import dataclasses
import tempfile
import types
from dataclasses import dataclass, field

import numpy as np
import rclpy
import yaml
from geometry_msgs.msg import Pose, PoseStamped
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from edge_vla_common.geometry.transforms import invert
from edge_vla_common.ros.primitives import pose_from_message
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.model.shapes import transformed
from edge_vla_control.planning.planner import CollisionWorld
from edge_vla_control.planning.roboplan_planner import RoboplanPlanner

PLUGINS = {
    "ompl_interface/OMPLPlanner": "ompl",
    "pilz_industrial_motion_planner/CommandPlanner": "pilz",
}


@dataclass(kw_only=True, slots=True)
class CollisionObject:
    ADD = b"\x00"
    REMOVE = b"\x01"

    header: Header = field(default_factory=Header)
    pose: Pose = field(default_factory=Pose)
    id: str = ""
    primitives: list = field(default_factory=list)
    primitive_poses: list = field(default_factory=list)
    operation: bytes = b"\x00"


@dataclass(kw_only=True, slots=True)
class AttachedCollisionObject:
    link_name: str = ""
    object: CollisionObject = field(default_factory=CollisionObject)
    touch_links: list = field(default_factory=list)


def solids_of(message):
    pairs = zip(message.primitives, message.primitive_poses, strict=True)
    origin = pose_from_message(message.pose)
    return tuple(solid_of(primitive, origin @ pose_from_message(pose)) for primitive, pose in pairs)


def solid_of(primitive, placed):
    sizes = primitive.dimensions
    if primitive.type == SolidPrimitive.CYLINDER:
        width = 2 * sizes[SolidPrimitive.CYLINDER_RADIUS]
        size = [width, width, sizes[SolidPrimitive.CYLINDER_HEIGHT]]
        return Solid(Shape.CYLINDER, np.array(size), placed)
    assert primitive.type == SolidPrimitive.BOX
    return Solid(Shape.BOX, np.array(sizes), placed)


class RobotState:
    def __init__(self, scene, positions, attached):
        self._scene, self._positions, self._attached = scene, dict(positions), dict(attached)
        self.dirty = True

    def __copy__(self):
        return RobotState(self._scene, self._positions, self._attached)

    @property
    def joint_positions(self):
        return dict(self._positions)

    @joint_positions.setter
    def joint_positions(self, positions):
        assert set(positions) <= set(self._positions)
        self._positions.update(positions)
        self.dirty = True

    def set_joint_group_positions(self, joint_model_group_name, position_values):
        joints = self._scene._joints(joint_model_group_name)
        self.joint_positions = dict(zip(joints, position_values, strict=True))

    def get_joint_group_positions(self, joint_model_group_name):
        joints = self._scene._joints(joint_model_group_name)
        return np.array([self._positions[name] for name in joints])

    def update(self, force=False, type="all"):  # noqa: A002
        self.dirty = False

    def get_global_link_transform(self, link_name):
        assert not self.dirty
        assert link_name == self._scene._profile.tool_frame
        return self._scene._engine.tool_pose(self._arm())

    def set_from_ik(self, joint_model_group_name, geometry_pose, tip_name, timeout=0.0):
        assert isinstance(geometry_pose, Pose)
        assert tip_name == self._scene._profile.tool_frame
        found = self._scene._engine.solve_ik(pose_from_message(geometry_pose), self._arm())
        if found is not None:
            self.set_joint_group_positions(joint_model_group_name, found)
        return found is not None

    def _arm(self):
        return self.get_joint_group_positions(self._scene._profile.planning_group)


class PlanningScene:
    def __init__(self, profile):
        self._profile, self._engine = profile, RoboplanPlanner(profile)
        self._objects, self._loaded = {}, None
        self._state = RobotState(
            self, dict.fromkeys(profile.joint_names + profile.gripper.joints, 0.0), {}
        )

    @property
    def current_state(self):
        return self._state

    def apply_collision_object(self, collision_object_msg, color_msg=None):
        message = collision_object_msg
        if message.header.frame_id == self._profile.base_frame and message.operation == message.ADD:
            self._objects[message.id] = solids_of(message)

    def remove_all_collision_objects(self):
        self._objects.clear()

    def process_attached_collision_object(self, object):  # noqa: A002
        message, attached = object.object, self._state._attached
        if message.operation == message.REMOVE:
            self._state.update()
            tool = self._state.get_global_link_transform(self._profile.tool_frame)
            for name in [message.id] if message.id else list(attached):
                self._objects[name] = transformed(attached.pop(name), tool)
            return True
        assert object.link_name == message.header.frame_id == self._profile.tool_frame
        assert set(object.touch_links) >= set(self._profile.gripper.touch_links)
        self._objects.pop(message.id, None)
        attached[message.id] = solids_of(message)
        return True

    def knows_frame_transform(self, frame_id):
        return frame_id in self._objects or frame_id in self._state._attached

    def is_state_colliding(self, robot_state, joint_model_group_name, verbose=False):
        assert not robot_state.dirty
        joints = robot_state.get_joint_group_positions(joint_model_group_name)
        return not self._engine_for(robot_state).is_free(joints[None])

    def _joints(self, group):
        assert group == self._profile.planning_group
        return self._profile.joint_names

    def _engine_for(self, state):
        """What is held, and how wide the fingers are, is the state's and not the scene's."""
        world = (
            sum(self._objects.values(), ()),
            self._profile.gripper.width_at(state.joint_positions),
            next(iter(state._attached.values()), ()),
        )
        if world != self._loaded:
            self._loaded = world
            self._engine.set_world(
                CollisionWorld(obstacles=world[0], opening_m=world[1], load=world[2])
            )
        return self._engine


class Solution:
    def __init__(self, joint_names, path):
        self.trajectory = None
        if path is not None:
            points = [JointTrajectoryPoint(positions=each.tolist()) for each in path]
            message = types.SimpleNamespace(
                joint_trajectory=JointTrajectory(joint_names=joint_names, points=points)
            )
            self.trajectory = types.SimpleNamespace(
                get_robot_trajectory_msg=lambda joint_filter=(): message
            )

    def __bool__(self):
        return self.trajectory is not None


class PlanningComponent:
    def __init__(self, moveit):
        self._moveit, self._start, self._goal = moveit, None, None

    def set_start_state(self, configuration_name=None, robot_state=None):
        assert configuration_name is None
        self._start = copy.copy(robot_state)
        return True

    def set_goal_state(
        self,
        configuration_name=None,
        robot_state=None,
        pose_stamped_msg=None,
        pose_link=None,
        motion_plan_constraints=None,
    ):
        assert configuration_name is motion_plan_constraints is None
        if robot_state is not None:
            assert pose_stamped_msg is pose_link is None
            self._goal = robot_state._arm()
        else:
            profile = self._moveit._scene._profile
            assert isinstance(pose_stamped_msg, PoseStamped)
            assert pose_stamped_msg.header.frame_id == profile.base_frame
            assert pose_link == profile.tool_frame
            self._goal = pose_from_message(pose_stamped_msg.pose)
        return True

    def _plan(self, request):
        scene, start = self._moveit._scene, self._start._arm()
        engine, path = scene._engine_for(self._start), None
        plugin = self._moveit._pipelines.get(request.planning_pipeline)
        scales = (request.max_velocity_scaling_factor, request.max_acceleration_scaling_factor)
        if plugin == "ompl":
            path = engine.free_path(start, self._goal)
        elif plugin == "pilz" and request.planner_id == "LIN":
            assert all(0.0001 < scale <= 1 for scale in scales)
            path = self._line(engine, start, scales[0])
        return Solution(list(scene._profile.joint_names), path)

    def _line(self, engine, start, scale):
        """Pilz samples a line every 0.1 s, so its speed sets the spacing of the points."""
        path = engine.straight_path(start, self._goal)
        if path is None:
            return None
        limits = "robot_description_planning.cartesian_limits"
        step_m = 0.1 * scale * self._moveit._values[f"{limits}.max_trans_vel"]
        length_m = np.linalg.norm((invert(engine.tool_pose(start)) @ self._goal)[:3, 3])
        places = np.linspace(0, len(path) - 1, int(length_m / step_m) + 3)
        return np.transpose([np.interp(places, range(len(path)), joint) for joint in path.T])


class HumbleComponent(PlanningComponent):
    def plan(self, parameters=None):
        return self._plan(parameters)


class JazzyComponent(PlanningComponent):
    def plan(
        self,
        single_plan_parameters=None,
        multi_plan_parameters=None,
        planning_scene=None,
        solution_selection_function=None,
        stopping_criterion_callback=None,
    ):
        return self._plan(single_plan_parameters)


@dataclass(slots=True)
class Request:
    planner_id: str = ""
    planning_pipeline: str = ""
    planning_attempts: int = 5
    planning_time: float = 1.0
    max_velocity_scaling_factor: float = 1.0
    max_acceleration_scaling_factor: float = 1.0


def create_params_file_from_dict(params, node_name):
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", delete=False) as file:
        yaml.dump({node_name: {"ros__parameters": params}}, file)
    return file.name


def read_with_rcl(node_name, namespace, files):
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = Node(
        node_name,
        namespace=namespace,
        context=context,
        cli_args=["--ros-args", *(word for file in files for word in ("--params-file", file))],
        automatically_declare_parameters_from_overrides=True,
    )
    values = {name: each.value for name, each in node.get_parameters_by_prefix("").items()}
    node.destroy_node()
    context.shutdown()
    return values


def modules(distribution, profile):
    """The modules of one distribution, by name. The profile supplies what no parameter holds."""
    humble = distribution == "humble"

    class MoveItPy:
        def __init__(
            self,
            node_name="moveit_py",
            name_space="",
            launch_params_filepaths=(),
            config_dict=None,
            provide_planning_service=True,
            remappings=None,
        ):
            assert config_dict is None
            values = self._values = read_with_rcl(node_name, name_space, launch_params_filepaths)
            assert values["moveit_controller_manager"]
            assert values[
                f"robot_description_kinematics.{profile.planning_group}.kinematics_solver"
            ]
            for name in ("max_trans_vel", "max_trans_acc", "max_trans_dec", "max_rot_vel"):
                assert type(values[f"robot_description_planning.cartesian_limits.{name}"]) is float
            for name, value in values.items():
                assert not name.endswith(".interpolate") or str(value) in ("0", "1")
            self._pipelines = {
                name: PLUGINS[
                    values[f"{name}.planning_plugin"]
                    if humble
                    else values[f"{name}.planning_plugins"][0]
                ]
                for name in values["planning_pipelines.pipeline_names"]
            }
            urdf, srdf = values["robot_description"], values["robot_description_semantic"]
            self._scene = PlanningScene(dataclasses.replace(profile, urdf=urdf, srdf=srdf))

        def get_planning_component(self, planning_component_name):
            assert planning_component_name == profile.planning_group
            return (HumbleComponent if humble else JazzyComponent)(self)

        def get_planning_scene_monitor(self):
            def lock():
                return contextlib.nullcontext(self._scene)

            return types.SimpleNamespace(read_only=lock, read_write=lock)

    if humble:
        planning = {"PlanRequestParameters": lambda moveit, /: Request()}
    else:
        planning = {
            "PlanRequestParameters": lambda moveit, namespace, /: Request(),
            "MultiPipelinePlanRequestParameters": object,
        }
    members = {
        "moveit.planning": {"MoveItPy": MoveItPy, **planning},
        "moveit.utils": {"create_params_file_from_dict": create_params_file_from_dict},
        "moveit": {},
        "moveit_msgs": {},
        "moveit_msgs.msg": {
            "CollisionObject": CollisionObject,
            "AttachedCollisionObject": AttachedCollisionObject,
        },
    }
    made = {name: types.ModuleType(name) for name in members}
    for name, module in made.items():
        vars(module).update(members[name])
    made["moveit"].planning = made["moveit.planning"]
    return made
