"""A robot profile as a Gazebo model, with its controllers and the judge's contact sensors."""

import copy
import math
import xml.etree.ElementTree as ET
from pathlib import Path

from edge_vla_common.errors import ConfigurationError
from edge_vla_description.profile import RobotProfile
from edge_vla_sim.assets.art.textures import pattern_texture
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.process import urdf_to_sdf
from edge_vla_sim.gazebo.sdf import element, plugin, printed
from edge_vla_sim.worlds.scene import GripperCard
from edge_vla_sim.worlds.world_setup import GripperScales

ROBOT_MODEL = "robot"

# Position and velocity gains from the shoulder outwards, for an arm of about a UR5's mass.
_GAINS = ((20000, 300), (30000, 500), (15000, 200), (3000, 50), (3000, 50), (600, 8))
_INTEGRAL_RATIO = 5


def convert_robot(profile: RobotProfile, folder: Path) -> ET.Element:
    """The profile's URDF as an SDF model. Gazebo merges the links that fixed joints join."""
    if profile.gripper.simulation is None:
        raise ConfigurationError(
            f"The robot profile '{profile.name}' cannot be simulated. Add 'gripper.simulation'."
        )
    if any(each.position not in (None, each.command) for each in profile.gripper.openings):
        raise ConfigurationError(
            f"The robot profile '{profile.name}' cannot be simulated: Gazebo takes a gripper "
            "command as the joints' position. Leave 'position' out of its openings."
        )
    urdf_file = folder / "robot.urdf"
    urdf_file.write_text(profile.urdf, encoding="utf-8")
    model = ET.fromstring(urdf_to_sdf(urdf_file)).find("model")
    assert model is not None
    for name in (*profile.joint_names, *profile.gripper.joints):
        if _named(model, "joint", name) is None:
            raise ConfigurationError(
                f"Gazebo dropped the joint '{name}'. Give every moving link in the URDF a mass."
            )
    return model


def robot_model(
    converted: ET.Element, profile: RobotProfile, scales: GripperScales, card: GripperCard | None
) -> ET.Element:
    model = copy.deepcopy(converted)
    model.set("name", ROBOT_MODEL)
    model.append(element("joint", "mount", parent="world", child=profile.base_frame))
    model[-1].set("type", "fixed")
    for link in model.findall("link"):
        if link.get("name") == profile.base_frame:
            for collision in link.findall("collision"):  # It would rub on the table all the time.
                link.remove(collision)
        _add_contact_sensor(link)
    model.append(_arm_controller(model, profile))
    _add_gripper_drive(model, profile, scales)
    if card:
        _add_card(model, profile, card)
    joints = [_value("joint_name", name) for name in profile.joint_names + profile.gripper.joints]
    model.append(plugin("JointStatePublisher", *joints, topic=topics.EVERY_JOINT_STATE))
    return model


def contact_topic(link: str) -> str:
    return f"{topics.CONTACTS}/{link.encode().hex()}"


def _add_card(model: ET.Element, profile: RobotProfile, card: GripperCard) -> None:
    joint = _named(model, "joint", profile.joint_names[-1])
    assert joint is not None
    link = _named(model, "link", joint.findtext("child", ""))
    assert link is not None
    visual = element(
        "visual",
        "gripper_card",
        pose=(*card.at, *map(math.radians, card.rpy_deg)),
        geometry={"plane": {"normal": (0, 0, 1), "size": (card.size, card.size)}},
        material=printed(pattern_texture(card.pattern)),
    )
    visual[0].set("relative_to", profile.tool_frame)
    link.append(visual)


def _add_contact_sensor(link: ET.Element) -> None:
    names = [_value("collision", each.attrib["name"]) for each in link.findall("collision")]
    if names:
        contact = element("contact", None, *names, topic=contact_topic(link.attrib["name"]))
        link.append(element("sensor", "touch", contact))
        link[-1].set("type", "contact")


def _arm_controller(model: ET.Element, profile: RobotProfile) -> ET.Element:
    controller = plugin("JointTrajectoryController", topic=topics.JOINT_TRAJECTORY)
    for index, joint in enumerate(profile.joints):
        stiffness, damping = _GAINS[index * len(_GAINS) // len(profile.joints)]
        described = _named(model, "joint", joint.name)
        assert described is not None
        effort = float(described.findtext("axis/limit/effort", "100"))
        # Gazebo enforces this limit exactly, and an arm that lags at full speed could not catch up.
        for limit in described.findall("axis/limit/velocity"):
            limit.text = str(1.5 * joint.velocity_rad_s)
        controller.extend(
            element(
                "joint",
                joint_name=joint.name,
                initial_position=joint.home_rad,
                position_p_gain=stiffness,
                position_i_gain=_INTEGRAL_RATIO * stiffness,
                position_i_min=-effort,
                position_i_max=effort,
                position_cmd_min=-effort,
                position_cmd_max=effort,
                velocity_p_gain=damping,
                velocity_cmd_min=-effort,
                velocity_cmd_max=effort,
            )
        )
    return controller


def _add_gripper_drive(model: ET.Element, profile: RobotProfile, scales: GripperScales) -> None:
    gripper, drive = profile.gripper, profile.gripper.simulation
    assert drive is not None
    friction = drive.friction * scales.friction
    for link in model.findall("link"):
        if link.get("name") in gripper.touch_links:
            for collision in link.findall("collision"):
                grip = element("surface", friction={"ode": {"mu": friction, "mu2": friction}})
                _replace(collision, grip)
    for name in gripper.joints:
        joint = _named(model, "joint", name)
        assert joint is not None
        for axis in joint.findall("axis"):
            _replace(axis, element("dynamics", damping=drive.damping * scales.damping))
        model.append(
            plugin(
                "JointPositionController",
                joint_name=name,
                topic=topics.GRIPPER_COMMAND,
                initial_position=gripper.position_for(gripper.max_opening_m),
                p_gain=drive.stiffness * scales.stiffness,
                i_gain=0,
                d_gain=0,
                cmd_min=-drive.max_effort,
                cmd_max=drive.max_effort,
            )
        )


def _replace(parent: ET.Element, child: ET.Element) -> None:
    for old in parent.findall(child.tag):
        parent.remove(old)
    parent.append(child)


def _named(model: ET.Element, tag: str, name: str) -> ET.Element | None:
    return next((each for each in model.findall(tag) if each.get("name") == name), None)


def _value(tag: str, text: str) -> ET.Element:
    made = ET.Element(tag)
    made.text = text
    return made
