import re
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
import yaml

from edge_vla_description.errors import RobotProfileError
from edge_vla_description.profile import BUILT_IN_FOLDER, built_in_robots, load_robot_profile


@pytest.fixture(params=built_in_robots())
def profile(request):
    return load_robot_profile(request.param)


def frames_at(profile, finger_position):
    """Forward kinematics by an independent library."""
    pinocchio = pytest.importorskip("pinocchio")
    model = pinocchio.buildModelFromXML(profile.urdf)
    data = model.createData()
    positions = np.array([*profile.home_rad, finger_position, finger_position])
    pinocchio.framesForwardKinematics(model, data, positions)
    return {frame.name: data.oMf[index].copy() for index, frame in enumerate(model.frames)}


def edited(folder, edit):
    """A profile in one file, with no parts, as users wrote it for the first release."""
    data = {"format": 1}
    for part in ("arms/ur5.yaml", "grippers/parallel.yaml"):
        values = yaml.safe_load((BUILT_IN_FOLDER.parent / part).read_text())
        data = values | data
    data["urdf"] = [data["urdf"], str(BUILT_IN_FOLDER / "parallel_gripper.urdf")]
    data["srdf"] = str(BUILT_IN_FOLDER / "ur5.srdf")
    edit(data)
    path = folder / "mine.yaml"
    path.write_text(yaml.safe_dump(data))
    return path


def test_the_urdf_is_rooted_at_the_base_and_its_meshes_exist(profile):
    robot = ET.fromstring(profile.urdf)
    children = {child.get("link") for child in robot.iter("child")}
    assert {link.get("name") for link in robot.findall("link")} - children == {profile.base_frame}
    meshes = [mesh.get("filename").removeprefix("file://") for mesh in robot.iter("mesh")]
    assert meshes
    assert all(Path(mesh).is_file() for mesh in meshes)


def test_the_urdf_and_srdf_carry_the_profiles_values(profile):
    robot, semantics = ET.fromstring(profile.urdf), ET.fromstring(profile.srdf)
    for joint in profile.joints:
        limit = robot.find(f"joint[@name='{joint.name}']/limit")
        assert float(limit.get("velocity")) == joint.velocity_rad_s
        assert float(limit.get("upper")) == joint.upper_rad
    assert semantics.find("group/chain").get("tip_link") == profile.tool_frame
    home = [float(joint.get("value")) for joint in semantics.find("group_state[@name='home']")]
    assert tuple(home) == profile.home_rad


def test_the_tool_points_down_at_home(profile):
    tool = frames_at(profile, 0.0)[profile.tool_frame]
    assert tool.rotation[:, 2] == pytest.approx([0, 0, -1], abs=1e-3)


@pytest.mark.parametrize("width_m", [0.0, 0.02, 0.05, 0.085])
def test_openings_and_the_tool_point_match_the_fingers_shapes(profile, width_m):
    frames = frames_at(profile, profile.gripper.position_for(width_m))
    pad = ET.fromstring(profile.urdf).findall("link[@name='left_finger']/collision")[-1]
    center = np.array(pad.find("origin").get("xyz").split(), float)
    size = np.array(pad.find("geometry/box").get("size").split(), float)
    inner_tip = frames["left_finger"].act(center + size * (0, -0.5, 0.5))
    _, y, z = frames[profile.tool_frame].actInv(inner_tip)
    assert 2 * y == pytest.approx(width_m, abs=0.001)
    assert -0.011 < z < 1e-6


def test_width_survives_the_way_through_joint_positions(profile):
    gripper = profile.gripper
    positions = dict.fromkeys(gripper.joints, gripper.position_for(0.04))
    assert gripper.width_at(positions) == pytest.approx(0.04)
    assert gripper.command_for(1.0) == gripper.command_for(gripper.max_opening_m)


def test_commands_may_differ_from_joint_positions(tmp_path):
    openings = [
        {"width_m": 0.08, "command": 0, "position": 0.04},
        {"width_m": 0.0, "command": 255, "position": 0.0},
    ]
    path = edited(tmp_path, lambda data: data["gripper"].update(openings=openings))
    gripper = load_robot_profile(path).gripper
    assert gripper.command_for(0.02) == pytest.approx(191.25)
    assert gripper.position_for(0.02) == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda data: data.update(format=2), "format"),
        (lambda data: data.update(colour="red"), "colour"),
        (lambda data: data.update(urdf="gone.urdf"), "gone.urdf does not exist"),
        (lambda data: data.update(urdf="package://nowhere/a.urdf"), "'nowhere' is not installed"),
        (lambda data: data.update(srdf="mine.yaml"), "cannot be read as XML"),
        (lambda data: data.update(base_frame="plinth"), "no link 'plinth'"),
        (lambda data: data.update(base_frame="shoulder_link"), "does not hang from"),
        (lambda data: data["joints"].reverse(), "in that order"),
        (lambda data: data["joints"][0].update(home_rad=9), "between lower_rad and upper_rad"),
        (lambda data: data["joints"][0].update(velocity_rad_s=180), "beyond the URDF's 3.15"),
        (lambda data: data["gripper"].update(joints=["thumb"]), "no joint 'thumb'"),
        (lambda data: data["gripper"]["openings"][1].update(command=0), "steadily"),
    ],
)
def test_a_bad_profile_names_its_fault(tmp_path, edit, expected):
    with pytest.raises(RobotProfileError, match=re.escape(expected)):
        load_robot_profile(edited(tmp_path, edit))


def with_part(folder, elements):
    (folder / "part.urdf").write_text(f'<robot name="part">{elements}</robot>')
    return load_robot_profile(edited(folder, lambda data: data["urdf"].extend(["part.urdf"])))


COUPLING = """<link name="coupling">
    <collision><geometry><sphere radius="0.03"/></geometry></collision></link>
    <joint name="mount" type="fixed"><parent link="tool0"/><child link="coupling"/></joint>"""


def test_the_hands_links_may_touch_each_other_but_not_the_arm(tmp_path):
    semantics = ET.fromstring(with_part(tmp_path, COUPLING).srdf)
    pairs = [
        {each.get("link1"), each.get("link2")} for each in semantics.iter("disable_collisions")
    ]
    beside = set().union(*(pair for pair in pairs if "coupling" in pair)) - {"coupling"}
    assert beside == {"wrist_3_link", "ee_link", "palm", "left_finger", "right_finger"}


def test_files_may_share_a_material_and_the_link_that_joins_them(tmp_path):
    grey = '<material name="shared"><color rgba="0.5 0.5 0.5 1"/></material>'
    robot = ET.fromstring(with_part(tmp_path, f'{grey * 2}<link name="tool0"/>{COUPLING}').urdf)
    names = [(each.tag, each.get("name")) for each in robot]
    assert len(names) == len(set(names))
    with pytest.raises(RobotProfileError, match="the link 'palm' again"):
        with_part(tmp_path, COUPLING.replace("coupling", "palm"))


def composed(folder, **keys):
    (folder / "mine.yaml").write_text(yaml.safe_dump({"format": 1, "arm": "ur5", **keys}))
    return load_robot_profile(folder / "mine.yaml")


def test_a_profile_in_one_file_equals_the_one_composed_of_parts(tmp_path):
    whole = load_robot_profile(edited(tmp_path, lambda data: None))
    assert whole == composed(tmp_path, gripper="parallel")


def test_a_users_part_finds_its_files_beside_itself(tmp_path):
    shutil.copytree(BUILT_IN_FOLDER.parent / "grippers", tmp_path / "parts")
    home_rad = [0.1, -1.0, 1.0, 0.0, 0.0, 0.0]
    profile = composed(tmp_path, gripper="parts/pivot.yaml", home_rad=home_rad)
    assert profile.gripper == load_robot_profile("ur5-pivot").gripper
    assert profile.home_rad == tuple(home_rad)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"gripper": "claw"}, "no gripper 'claw'.*parallel, pivot"),
        ({"gripper": "claw.yaml"}, "claw.yaml does not exist"),
        ({"gripper": "pivot", "home_rad": [0.0]}, "needs 6 values"),
        ({"gripper": "pivot", "home_rad": [1.0] * 6}, "home of shoulder_lift_joint"),
    ],
)
def test_a_bad_composition_names_its_fault(tmp_path, keys, expected):
    with pytest.raises(RobotProfileError, match=expected):
        composed(tmp_path, **keys)


def test_an_unknown_name_lists_the_built_in_ones():
    with pytest.raises(RobotProfileError, match="ur5, ur5-pivot"):
        load_robot_profile("ur6")
