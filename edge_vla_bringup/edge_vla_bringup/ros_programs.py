"""The ROS programs that only the launch file starts: ros_gz_bridge, TF publishers and RViz."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from edge_vla_bringup.options import LaunchOptions
from edge_vla_bringup.parameter_files import CONFIG_FOLDER
from edge_vla_bringup.processes import BRIDGE, Process, ProcessPlan
from edge_vla_common.errors import ConfigurationError
from edge_vla_common.geometry.transforms import quaternion_of
from edge_vla_common.ros import names
from edge_vla_description.errors import RobotProfileError
from edge_vla_description.profile import RobotProfile, load_robot_profile
from edge_vla_sim.bridge_config import BRIDGE_CONFIG
from edge_vla_sim.worlds.cell import CAMERA_FRAME, LOOKING_DOWN

SWITCHES = {
    "moveit_py": "planner:=roboplan",
    "ros_gz_bridge": "bridge:=portable",
    "robot_state_publisher": "publish_tf:=false",
    "tf2_ros": "publish_tf:=false",
    "rviz2": "rviz:=false",
}
"""For each ROS package, the launch argument that makes it unnecessary."""


class LaunchPlan:
    """The processes of the robot stack, where MoveIt is the default planner.

    Attributes:
        processes: Ours and those of other packages.
        packages: The ROS packages that they need.
        summary: Which model and planner are in use, for the log.
    """

    def __init__(self, options: LaunchOptions, folder: Path) -> None:
        publish_tf = options.sim if options.publish_tf is None else options.publish_tf
        defaults: dict[str, dict[str, Any]] = {
            names.CONTROL_NODE: {"planner": "moveit", "robot": "ur5"},
            names.REASONING_NODE: {"model": "embedded"},
        }
        if options.sim and publish_tf:
            defaults[names.PERCEPTION_NODE] = {"camera_pose.source": "tf"}
        self._plan = ProcessPlan(options, folder, defaults)

        self.processes = [
            self._ros_gz_bridge(each)
            if each.name == BRIDGE and options.bridge == "ros_gz"
            else each
            for each in self._plan.processes()
        ]
        if publish_tf:
            robot = self._load_robot()
            self.processes.append(self._robot_state_publisher(robot))
            if options.sim:
                self.processes.append(self._camera_transform(robot))
        has_control = names.CONTROL_NODE in options.nodes
        has_display = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
        if has_control and has_display if options.rviz is None else options.rviz:
            self.processes.append(self._rviz())

        self.packages = [each.package for each in self.processes if each.package]
        if has_control and self._plan.values(names.CONTROL_NODE)["planner"] == "moveit":
            self.packages.append("moveit_py")
        self.summary = self._summarize(options)

    def _summarize(self, options: LaunchOptions) -> str:
        reasoning, control = map(self._plan.values, (names.REASONING_NODE, names.CONTROL_NODE))
        sentences = []
        if names.REASONING_NODE in options.nodes:
            endpoint = f" at {reasoning['endpoint']}" if reasoning.get("endpoint") else ""
            sentences.append(f"Model: {reasoning['model']}{endpoint}.")
        if names.CONTROL_NODE in options.nodes:
            world = "in Gazebo" if options.sim else "not simulated here"
            sentences.append(f"Planner: {control['planner']}. Robot: {control['robot']}, {world}.")
        return " ".join([*sentences, f"Nodes: {', '.join(options.nodes)}."])

    def _load_robot(self) -> RobotProfile:
        try:
            return load_robot_profile(str(self._plan.values(names.CONTROL_NODE)["robot"]))
        except RobotProfileError as error:
            raise ConfigurationError(str(error)) from error

    def _ros_gz_bridge(self, portable: Process) -> Process:
        values = self._plan.values(BRIDGE, config_file=str(BRIDGE_CONFIG))
        return dataclasses.replace(
            portable,
            package="ros_gz_bridge",
            program="parameter_bridge",
            arguments=self._plan.ros_arguments(BRIDGE, values),
        )

    def _robot_state_publisher(self, robot: RobotProfile) -> Process:
        name = "robot_state_publisher"
        values = self._plan.values(name, robot_description=robot.urdf)
        arguments = self._plan.ros_arguments(name, values, timed=True)
        return Process(name=name, package=name, program=name, arguments=arguments)

    def _camera_transform(self, robot: RobotProfile) -> Process:
        numbers = (*LOOKING_DOWN[:3, 3], *quaternion_of(LOOKING_DOWN))
        flags = ("--x", "--y", "--z", "--qx", "--qy", "--qz", "--qw")
        pose = [
            word for pair in zip(flags, map("{:.9f}".format, numbers), strict=True) for word in pair
        ]
        return Process(
            name="camera_transform",
            package="tf2_ros",
            program="static_transform_publisher",
            arguments=(
                *pose,
                *("--frame-id", robot.base_frame, "--child-frame-id", CAMERA_FRAME),
                *self._plan.ros_arguments("camera_transform", {}),
            ),
        )

    def _rviz(self) -> Process:
        return Process(
            name="rviz",
            package="rviz2",
            program="rviz2",
            arguments=(
                *("-d", str(CONFIG_FOLDER / "edge_vla.rviz")),
                *("-f", self._load_robot().base_frame),
                *self._plan.ros_arguments("rviz", self._plan.values("rviz"), timed=True),
            ),
            optional=True,
        )
