"""What the launch file would start, checked where there is no ``launch``."""

import sys

import numpy as np
import pytest
import yaml

from edge_vla_bringup.launch_arguments import LAUNCH_ARGUMENTS
from edge_vla_bringup.options import LaunchOptions
from edge_vla_bringup.parameter_files import CONFIG_FOLDER
from edge_vla_bringup.ros_programs import ARGUMENT_TO_SKIP_PACKAGE, LaunchPlan
from edge_vla_common.geometry.transforms import transform_from_quaternion
from edge_vla_common.ros import names
from edge_vla_description.profile import load_robot_profile
from edge_vla_sim.bridge_config import BRIDGE_CONFIG
from edge_vla_sim.worlds.cell import LOOKING_DOWN


def given_to(node, folder):
    return yaml.safe_load((folder / f"{node}.params.yaml").read_text())["/**"]["ros__parameters"]


def test_each_option_is_a_launch_argument():
    assert list(LAUNCH_ARGUMENTS) == list(LaunchOptions.model_fields)


def test_the_default_on_humble_is_moveit_ros_gz_bridge_and_tf(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "roboplan", None)
    plan = LaunchPlan(LaunchOptions(rviz=True), tmp_path)
    assert set(plan.packages()) == set(ARGUMENT_TO_SKIP_PACKAGE)
    assert plan.uses_moveit
    assert "Model: embedded. Planner: moveit." in plan.summary()
    assert given_to("control", tmp_path)["planner"] == "moveit"
    assert given_to("bridge", tmp_path)["config_file"] == str(BRIDGE_CONFIG)
    assert given_to("perception", tmp_path)["camera_pose.source"] == "tf"
    description = given_to("robot_state_publisher", tmp_path)["robot_description"]
    assert description == load_robot_profile("ur5").urdf

    words = next(each.arguments for each in plan.processes() if each.package == "tf2_ros")
    numbers = [
        float(words[words.index(f"--{key}") + 1]) for key in ["x", "y", "z", "qx", "qy", "qz", "qw"]
    ]
    assert np.allclose(transform_from_quaternion(numbers[:3], numbers[3:]), LOOKING_DOWN)


def test_each_switch_does_without_its_package(tmp_path):
    for package, switch in ARGUMENT_TO_SKIP_PACKAGE.items():
        name, value = switch.split(":=")
        options = LaunchOptions(**{"rviz": True, name: value})
        assert package not in LaunchPlan(options, tmp_path).packages()


def test_a_machine_that_only_reasons_needs_no_other_package(tmp_path, monkeypatch):
    monkeypatch.setenv("DISPLAY", ":0")
    plan = LaunchPlan(LaunchOptions(nodes="reasoning", model="big", endpoint="there"), tmp_path)
    assert [each.name for each in plan.processes()] == ["reasoning", "lifecycle_manager_reasoning"]
    assert not plan.packages()
    assert not plan.uses_moveit
    assert plan.summary() == "Model: big at there. Nodes: reasoning."


def test_a_scene_with_no_simulator_is_refused():
    with pytest.raises(ValueError, match="scene is for the simulator"):
        LaunchOptions(sim=False, scene="numbers")


def test_rviz_shows_the_topics_that_the_nodes_publish():
    layout = yaml.safe_load((CONFIG_FOLDER / "edge_vla.rviz").read_text())
    displays = layout["Visualization Manager"]["Displays"]
    assert {each["Topic"]["Value"] for each in displays if "Topic" in each} == {
        names.ANNOTATED_IMAGE_TOPIC,
        names.ENTITY_MARKERS_TOPIC,
        names.GOAL_MARKERS_TOPIC,
        names.PLANNED_PATH_TOPIC,
    }
    latching = {each["Topic"]["Durability Policy"] for each in displays if "Topic" in each}
    assert latching == {"Transient Local"}
    window = layout["Window Geometry"]
    assert window["Hide Left Dock"] is window["Hide Right Dock"] is False
