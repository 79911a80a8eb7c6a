import dataclasses
import xml.etree.ElementTree as ET

import pytest

from edge_vla_description.moveit_config import moveit_parameters
from edge_vla_description.profile import built_in_robots, load_robot_profile


def configure(profile):
    return moveit_parameters(profile, collision_step_rad=0.02, line_step_m=0.008)


@pytest.mark.parametrize("robot", built_in_robots())
def test_moveit_gets_the_limits_of_the_profile(robot):
    profile = load_robot_profile(robot)
    parameters = configure(profile)
    urdf = ET.fromstring(parameters["robot_description"])
    limits = parameters["robot_description_planning"]["joint_limits"]
    extent_rad = 0.0
    for joint in profile.joints:
        limit = urdf.find(f"joint[@name='{joint.name}']/limit")
        assert float(limit.get("velocity")) == joint.velocity_rad_s
        assert limits[joint.name]["max_acceleration"] == joint.acceleration_rad_s2
        extent_rad += float(limit.get("upper")) - float(limit.get("lower"))
    (group,) = parameters["robot_description_kinematics"]
    srdf = ET.fromstring(parameters["robot_description_semantic"])
    assert srdf.find(f"group[@name='{group}']/chain").get("tip_link") == profile.tool_frame
    fraction = parameters["ompl"][group]["longest_valid_segment_fraction"]
    assert fraction * extent_rad == pytest.approx(0.02)


def test_lines_are_dense_for_a_fast_robot_and_slow_for_a_slow_one():
    fast = load_robot_profile("ur5")
    joints = tuple(joint.model_copy(update={"velocity_rad_s": 0.2}) for joint in fast.joints)
    fast_m_s, slow_m_s = (
        configure(each)["robot_description_planning"]["cartesian_limits"]["max_trans_vel"]
        for each in (fast, dataclasses.replace(fast, joints=joints))
    )
    assert fast_m_s * 0.1 == pytest.approx(0.008)
    assert slow_m_s < 0.2 * 0.1
