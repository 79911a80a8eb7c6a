"""The motion planner of the portable stack, built on the roboplan library."""

import xml.etree.ElementTree as ET
from collections import Counter
from typing import NamedTuple

import numpy as np
from roboplan import core, rrt, simple_ik

from edge_vla_common.errors import ConfigurationError
from edge_vla_common.geometry.transforms import FloatArray, Transform, invert, transform_from_rpy
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.planning.planner import COLLISION_STEP_RAD, CollisionWorld
from edge_vla_description.profile import RobotProfile

_LINE_STEP_M = 0.01  # The longest step between two points of a straight path.
_CACHED_SCENES = 3  # How many roboplan scenes are kept for reuse.
_MAX_NEW_SOLIDS = 4  # A cached scene is reused if it lacks at most this many solids
_MAX_SPARE_SOLIDS = 8  # and has at most this many that are not needed.
_RRT_NODES = 3000  # A search ends at this many nodes, or after the time below.
_RRT_TIME_S = 3.0
_PARKING_POSE = np.asfortranarray(transform_from_rpy((0.0, 0.0, -1000.0), (0.0, 0.0, 0.0)))


class _SolidKey(NamedTuple):
    """The properties of a solid that roboplan cannot change once it is added: all but the pose."""

    is_load: bool
    shape: Shape
    x_m: float
    y_m: float
    z_m: float


def _key_of(solid: Solid, *, is_load: bool) -> _SolidKey:
    x, y, z = np.round(solid.size_m, 6).tolist()
    return _SolidKey(is_load, solid.shape, x, y, z)


def _without_mimic_joints(profile: RobotProfile) -> tuple[str, dict[str, tuple[float, float]]]:
    """The URDF with no mimic joints, and each finger joint's multiplier and offset.

    Pinocchio refuses a mimic joint whose name sorts before its source joint's, as in a Robotiq.
    """
    robot = ET.fromstring(profile.urdf)
    gearing = dict.fromkeys(profile.gripper.joints, (1.0, 0.0))
    for joint in robot.findall("joint"):
        mimic = joint.find("mimic")
        if mimic is None or mimic.get("joint") not in profile.gripper.joints:
            continue
        for each in (mimic, *joint.findall("limit")):
            joint.remove(each)
        if joint.get("type") == "fixed":
            continue
        if joint.get("type") == "continuous":  # Pinocchio gives that type two coordinates.
            joint.set("type", "revolute")
        ET.SubElement(joint, "limit", lower="-7", upper="7", effort="1", velocity="1")
        multiplier, offset = float(mimic.get("multiplier", 1)), float(mimic.get("offset", 0))
        gearing[joint.attrib["name"]] = multiplier, offset
    return ET.tostring(robot, encoding="unicode"), gearing


class _CachedScene:
    """A roboplan scene with a pool of solids, since moving one is far cheaper than adding one."""

    def __init__(self, scene: core.Scene, profile: RobotProfile, kinematics: Kinematics) -> None:
        self.scene = scene
        self.stock: Counter[_SolidKey] = Counter()
        self._names: dict[_SolidKey, list[str]] = {}
        self._last_link = kinematics.last_link
        self._fixed_links = list(kinematics.fixed_frames)
        self._touch_links = list(profile.gripper.touch_links)
        # roboplan places attached geometry relative to the parent joint, not the parent frame.
        poses = kinematics.link_poses(np.array(profile.home_rad), 0.0)
        self._tool_to_last_link = invert(poses[self._last_link]) @ poses[profile.tool_frame]

    def arrange(self, solids: list[tuple[_SolidKey, Solid]]) -> None:
        """Move the pooled solids to these poses, and move the unused ones far away."""
        spare = {solid_key: list(names) for solid_key, names in self._names.items()}
        for solid_key, solid in solids:
            name = spare[solid_key].pop() if spare.get(solid_key) else self._add(solid_key)
            pose = solid.solid_to_parent
            pose = self._tool_to_last_link @ pose if solid_key.is_load else pose
            self.scene.updateGeometryPlacement(
                name, self._parent(solid_key), np.asfortranarray(pose)
            )
        for solid_key, names in spare.items():
            for name in names:
                self.scene.updateGeometryPlacement(name, self._parent(solid_key), _PARKING_POSE)

    def _parent(self, solid_key: _SolidKey) -> str:
        return self._last_link if solid_key.is_load else "universe"

    def _add(self, solid_key: _SolidKey) -> str:
        is_load, shape, x, y, z = solid_key
        name = f"solid#{self.stock.total()}"
        pose_and_color = (_PARKING_POSE, np.ones(4))
        if shape is Shape.CYLINDER:
            self.scene.addCylinderGeometry(
                name, self._parent(solid_key), core.Cylinder(x / 2, z), *pose_and_color
            )
        else:
            self.scene.addBoxGeometry(
                name, self._parent(solid_key), core.Box(x, y, z), *pose_and_color
            )
        same_kind = [
            each for key, names in self._names.items() if key.is_load == is_load for each in names
        ]
        allowed_contacts = same_kind + (self._touch_links if is_load else self._fixed_links)
        self.scene.setCollisions([(name, other) for other in allowed_contacts], False)
        self._names.setdefault(solid_key, []).append(name)
        self.stock[solid_key] += 1
        return name


class RoboplanPlanner:
    """RRT-Connect with shortcutting, and Jacobian inverse kinematics. See `Planner`."""

    def __init__(self, profile: RobotProfile) -> None:
        self._profile = profile
        self._names = list(profile.joint_names)
        self._kinematics = Kinematics(profile)
        self._cache: list[_CachedScene] = []
        urdf, gearing = _without_mimic_joints(profile)
        try:
            self._description = core.loadUrdfSceneDescriptionFromXml(urdf)
            self._empty_scene = self._new_scene()
        except (RuntimeError, ValueError) as error:
            raise ConfigurationError(
                f"roboplan cannot load the robot '{profile.name}': {error}. Check the profile."
            ) from error
        self._arm = self._empty_scene.getJointPositionIndices(self._names)
        driven = [name for name in gearing if name in self._empty_scene.getJointNames()]
        self._gearing = np.reshape([gearing[name] for name in driven], (-1, 2))
        self._fingers = self._empty_scene.getJointPositionIndices(driven)
        self._positions = np.array(self._empty_scene.getCurrentJointPositions())
        options = simple_ik.SimpleIkOptions(
            profile.planning_group,
            max_iters=80,
            max_time=5.0,  # max_iters is the real limit, so CPU load cannot change the result.
            max_restarts=0,
            step_size=0.6,
            damping=1e-4,
            max_linear_error_norm=1e-6,
            max_angular_error_norm=1e-6,
            check_collisions=False,
        )
        self._ik = simple_ik.SimpleIk(self._empty_scene, options)
        self._seed = 0
        self.set_world(CollisionWorld(obstacles=(), opening_m=profile.gripper.max_opening_m))

    def set_world(self, world: CollisionWorld) -> None:
        solids = [(_key_of(solid, is_load=False), solid) for solid in world.obstacles]
        solids += [(_key_of(solid, is_load=True), solid) for solid in world.load]
        self._scene = self._empty_scene
        if solids:
            cached = self._scene_for(Counter(solid_key for solid_key, _ in solids))
            cached.arrange(solids)
            self._scene = cached.scene
        position = self._profile.gripper.position_for(world.opening_m)
        self._positions[self._fingers] = self._gearing @ (position, 1.0)

    def tool_pose(self, joints_rad: FloatArray) -> Transform:
        frames = self._profile.tool_frame, self._profile.base_frame
        return np.array(
            self._empty_scene.forwardKinematics(self._all_positions(joints_rad), *frames)
        )

    def solve_ik(self, tool_to_base: Transform, seed_rad: FloatArray) -> FloatArray | None:
        goal = core.CartesianConfiguration(
            self._profile.base_frame, self._profile.tool_frame, np.asfortranarray(tool_to_base)
        )
        solution = core.JointConfiguration()
        if not self._ik.solveIk(goal, self._configuration(seed_rad), solution):
            return None
        return np.array(solution.positions)

    def is_free(self, path_rad: FloatArray) -> bool:
        states = [self._all_positions(joints) for joints in path_rad]
        if any(self._scene.hasCollisions(state) for state in states):
            return False
        far_apart = np.linalg.norm(np.diff(path_rad, axis=0), axis=1) > COLLISION_STEP_RAD
        return not any(
            core.hasCollisionsAlongPath(self._scene, states[i], states[i + 1], COLLISION_STEP_RAD)
            for i in np.flatnonzero(far_apart)
        )

    def free_path(self, start_rad: FloatArray, goal_rad: FloatArray) -> FloatArray | None:
        direct = np.array([start_rad, goal_rad])
        if self.is_free(direct):
            return direct
        group, step = self._profile.planning_group, COLLISION_STEP_RAD / 2
        self._scene.setJointPositions(self._all_positions(start_rad))
        options = rrt.RRTOptions(
            group,
            max_nodes=_RRT_NODES,
            max_connection_distance=0.5,
            collision_check_step_size=step,
            max_planning_time=_RRT_TIME_S,
            rrt_connect=True,
        )
        search = rrt.RRT(self._scene, options)
        self._seed += 1
        search.setRngSeed(self._seed)
        try:
            found = search.plan(self._configuration(start_rad), self._configuration(goal_rad))
        except RuntimeError:  # roboplan raises this when it finds no path.
            return None
        shortening = core.PathShortcuttingOptions(group, step, 400, self._seed, 100)
        path = np.array(core.PathShortcutter(self._scene, shortening).shortcut(found).positions)
        return path if self.is_free(path) else None

    def straight_path(self, start_rad: FloatArray, tool_to_base: Transform) -> FloatArray | None:
        start = np.asfortranarray(self.tool_pose(start_rad))
        goal = np.asfortranarray(tool_to_base)
        steps = int(np.ceil(np.linalg.norm(goal[:3, 3] - start[:3, 3]) / _LINE_STEP_M - 1e-3))
        path = [start_rad]
        for fraction in np.linspace(0, 1, max(steps, 1) + 1)[1:]:
            joints = self.solve_ik(core.interpolatePose(start, goal, fraction), path[-1])
            if joints is None:
                return None
            path.append(joints)
        return np.array(path)

    def _new_scene(self) -> core.Scene:
        scene = core.Scene(self._profile.name, self._description)
        scene.importSrdf(self._profile.srdf)
        return scene

    def _scene_for(self, needed: Counter[_SolidKey]) -> _CachedScene:
        def missing_count(cached: _CachedScene) -> int:
            return (needed - cached.stock).total()

        def is_usable(cached: _CachedScene) -> bool:
            new, spare = missing_count(cached), (cached.stock - needed).total()
            return not new or (new <= _MAX_NEW_SOLIDS and spare <= _MAX_SPARE_SOLIDS)

        cached = min(filter(is_usable, self._cache), key=missing_count, default=None)
        cached = cached or _CachedScene(self._new_scene(), self._profile, self._kinematics)
        others = [each for each in self._cache if each is not cached]
        self._cache = [cached, *others][:_CACHED_SCENES]
        return cached

    def _all_positions(self, joints_rad: FloatArray) -> FloatArray:
        positions = self._positions.copy()
        positions[self._arm] = joints_rad
        return positions

    def _configuration(self, joints_rad: FloatArray) -> core.JointConfiguration:
        return core.JointConfiguration(self._names, np.array(joints_rad, dtype=np.float64))
