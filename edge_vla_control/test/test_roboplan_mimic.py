"""A gripper whose second finger mimics the first, as real ones are described."""

import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("roboplan")

from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.planning.planner import CollisionWorld
from edge_vla_control.planning.roboplan_planner import RoboplanPlanner
from edge_vla_description.profile import load_robot_profile


def test_a_mimic_joint_follows_a_driver_whose_name_sorts_after_it():
    profile = load_robot_profile("ur5")
    robot = ET.fromstring(profile.urdf)
    ET.SubElement(
        robot.find("joint[@name='left_finger_joint']"), "mimic", joint="right_finger_joint"
    )
    gripper = profile.gripper.model_copy(update={"joints": ("right_finger_joint",)})
    planner = RoboplanPlanner(
        replace(profile, urdf=ET.tostring(robot, encoding="unicode"), gripper=gripper)
    )
    home = np.array(profile.home_rad)
    for side in (-1, 1):
        pose = planner.tool_pose(home) @ transform_from_rpy((0, side * 0.047, -0.02), (0, 0, 0))
        peg = Solid(shape=Shape.BOX, size_m=np.full(3, 0.01), solid_to_parent=pose)
        for opening_m, free in ((0.085, False), (0.0, True)):
            planner.set_world(CollisionWorld(obstacles=(peg,), opening_m=opening_m))
            assert planner.is_free(home[None]) is free
