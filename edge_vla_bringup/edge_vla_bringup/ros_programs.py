"""The executables that only the launch file starts: ros_gz_bridge, TF publishers and RViz."""

import os
import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from edge_vla_bringup.domain import gazebo_environment
from edge_vla_bringup.options import LaunchOptions
from edge_vla_bringup.parameter_files import CONFIG_FOLDER
from edge_vla_bringup.processes import BRIDGE, Process, ProcessPlan
from edge_vla_common.errors import ConfigurationError
from edge_vla_common.geometry.transforms import quaternion_of
from edge_vla_common.ros import names
from edge_vla_control.parameters import installed_planner
from edge_vla_description.errors import RobotProfileError
from edge_vla_description.profile import RobotProfile, load_robot_profile
from edge_vla_sim.bridge_config import BRIDGE_CONFIG
from edge_vla_sim.worlds.cell import CAMERA_FRAME

ARGUMENT_TO_SKIP_PACKAGE = {
    "ros_gz_bridge": "bridge:=portable",
    "robot_state_publisher": "publish_tf:=false",
    "tf2_ros": "publish_tf:=false",
    "rviz2": "rviz:=false",
}
"""For each ROS package, the launch argument that makes it unnecessary."""


class LaunchPlan(ProcessPlan):
    """The processes that the launch file starts."""

    options: LaunchOptions

    def __init__(self, options: LaunchOptions, folder: Path) -> None:
        self._publish_tf = options.sim if options.publish_tf is None else options.publish_tf
        defaults = {
            names.CONTROL_NODE: {"planner": installed_planner(), "robot": "ur5"},
            names.REASONING_NODE: {"model": "embedded"},
        }
        if options.sim and self._publish_tf:
            defaults[names.PERCEPTION_NODE] = {"camera_pose.source": "tf"}
        super().__init__(options, folder, defaults)

    def processes(self) -> list[Process]:
        processes, show_rviz = super().processes(), self.options.rviz
        if self._publish_tf:
            name = "robot_state_publisher"
            values = self.values(name, robot_description=self._robot.urdf)
            processes.append(self._node(name, name, values, needs_clock=True, package=name))
            if self.options.sim:
                processes.append(self._camera_transform())
        if show_rviz is None:
            has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
            show_rviz = bool(has_display) and names.CONTROL_NODE in self.options.nodes
        if show_rviz:
            view = "-d", str(CONFIG_FOLDER / "edge_vla.rviz"), "-f", self._robot.base_frame
            rviz = self._node("rviz", "rviz2", self.values("rviz"), *view, needs_clock=True)
            processes.append(replace(rviz, package="rviz2", optional=True))
        return processes

    def packages(self) -> list[str]:
        """The ROS packages that the processes need."""
        return [each.package for each in self.processes() if each.package]

    @property
    def uses_moveit(self) -> bool:
        planner = self.values(names.CONTROL_NODE)["planner"]
        return names.CONTROL_NODE in self.options.nodes and planner == "moveit"

    def summary(self) -> str:
        """Which model and motion planner are in use, for the log."""
        reasoning, control = map(self.values, (names.REASONING_NODE, names.CONTROL_NODE))
        sentences = []
        if names.REASONING_NODE in self.options.nodes:
            endpoint = f" at {reasoning['endpoint']}" if reasoning.get("endpoint") else ""
            sentences.append(f"Model: {reasoning['model']}{endpoint}.")
        if names.CONTROL_NODE in self.options.nodes:
            world = "in Gazebo" if self.options.sim else "real or simulated elsewhere"
            sentences.append(f"Planner: {control['planner']}. Robot: {control['robot']}, {world}.")
        return " ".join([*sentences, f"Nodes: {', '.join(self.options.nodes)}."])

    @cached_property
    def _robot(self) -> RobotProfile:
        try:
            return load_robot_profile(str(self.values(names.CONTROL_NODE)["robot"]))
        except RobotProfileError as error:
            raise ConfigurationError(str(error)) from error

    def _bridge(self) -> Process:
        if self.options.bridge == "portable":
            return super()._bridge()
        values = self.values(BRIDGE, config_file=str(BRIDGE_CONFIG))
        bridge = self._node(BRIDGE, "parameter_bridge", values, environment=gazebo_environment())
        on_loopback = (sys.executable, "-m", "edge_vla_sim.gazebo.loopback")
        return replace(bridge, package="ros_gz_bridge", prefix=on_loopback)

    def _camera_transform(self) -> Process:
        numbers = (*self._view.position_m, *quaternion_of(self._view.optical_to_base))
        arguments = []
        for flag, number in zip(("x", "y", "z", "qx", "qy", "qz", "qw"), numbers, strict=True):
            arguments += [f"--{flag}", f"{number:.9f}"]
        arguments += ["--frame-id", self._robot.base_frame, "--child-frame-id", CAMERA_FRAME]
        program = "static_transform_publisher"
        return self._node("camera_transform", program, {}, *arguments, package="tf2_ros")
