"""Build the robot's SDF model from its profile, with controllers and contact sensors."""

import copy
import math
import xml.etree.ElementTree as ET
from pathlib import Path

from edge_vla_common.errors import ConfigurationError
from edge_vla_description.profile import RobotProfile
from edge_vla_sim.assets.art.textures import pattern_texture
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.process import urdf_to_sdf
from edge_vla_sim.gazebo.sdf import element, friction_surface, plugin, text_element, textured_plane
from edge_vla_sim.worlds.scene import GripperCard
from edge_vla_sim.worlds.world_setup import GripperScales

ROBOT_MODEL = "robot"

# Position and velocity P gains from the shoulder outwards, for an arm of about a UR5's mass.
_GAINS = ((20000, 300), (30000, 500), (15000, 200), (3000, 50), (3000, 50), (600, 8))
_INTEGRAL_RATIO = 5  # The position I gain, as a multiple of the P gain.


def convert_robot(profile: RobotProfile, folder: Path) -> ET.Element:
    """Convert the profile's URDF to an SDF model. Links joined by fixed joints are merged."""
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
        if name not in _by_name(model, "joint"):
            raise ConfigurationError(
                f"Gazebo dropped the joint '{name}'. Give every moving link in the URDF a mass."
            )
    return model


def robot_model(
    converted: ET.Element, profile: RobotProfile, scales: GripperScales, card: GripperCard | None
) -> ET.Element:
    """Complete a copy of `convert_robot`'s result: fix it to the world, and add its plug-ins."""
    model = copy.deepcopy(converted)
    model.set("name", ROBOT_MODEL)
    model.append(element("joint", "mount", kind="fixed", parent="world", child=profile.base_frame))
    for name, link in _by_name(model, "link").items():
        if name == profile.base_frame:
            _remove_children(link, "collision")  # The base would always be touching the table.
        if collisions := [text_element("collision", each) for each in _by_name(link, "collision")]:
            contact = element("contact", None, *collisions, topic=contact_topic(name))
            link.append(element("sensor", "touch", contact, kind="contact"))
    _add_arm_controller(model, profile)
    _add_gripper_drive(model, profile, scales)
    if card:
        _add_gripper_card(model, profile, card)
    joints = [text_element("joint_name", n) for n in profile.joint_names + profile.gripper.joints]
    model.append(plugin("JointStatePublisher", *joints, topic=topics.EVERY_JOINT_STATE))
    return model


def contact_topic(link: str) -> str:
    """The topic of a link's contact sensor. The name is hex-encoded so that any name is valid."""
    return f"{topics.CONTACTS}/{link.encode().hex()}"


def _add_gripper_card(model: ET.Element, profile: RobotProfile, card: GripperCard) -> None:
    last_link = _by_name(model, "joint")[profile.joint_names[-1]].findtext("child", "")
    plane = textured_plane(pattern_texture(card.pattern), (card.size, card.size))
    pose = text_element("pose", (*card.at, *map(math.radians, card.rpy_deg)))
    pose.set("relative_to", profile.tool_frame)
    _by_name(model, "link")[last_link].append(element("visual", "gripper_card", pose, **plane))


def _add_arm_controller(model: ET.Element, profile: RobotProfile) -> None:
    controller = plugin("JointTrajectoryController", topic=topics.JOINT_TRAJECTORY)
    for index, joint in enumerate(profile.joints):
        stiffness, damping = _GAINS[index * len(_GAINS) // len(profile.joints)]
        sdf_joint = _by_name(model, "joint")[joint.name]
        effort = float(sdf_joint.findtext("axis/limit/effort", "100"))
        # Raise the speed limit. Gazebo enforces it exactly, so a lagging arm could not catch up.
        for limit in sdf_joint.findall("axis/limit/velocity"):
            limit.text = str(1.5 * joint.velocity_rad_s)
        settings = {
            "joint_name": joint.name,
            "initial_position": joint.home_rad,
            "position_p_gain": stiffness,
            "position_i_gain": _INTEGRAL_RATIO * stiffness,
            "velocity_p_gain": damping,
        }
        for term in ("position_i", "position_cmd", "velocity_cmd"):
            settings |= {f"{term}_min": -effort, f"{term}_max": effort}
        controller.extend(text_element(*each) for each in settings.items())
    model.append(controller)


def _add_gripper_drive(model: ET.Element, profile: RobotProfile, scales: GripperScales) -> None:
    gripper, drive = profile.gripper, profile.gripper.simulation
    assert drive is not None
    surface = friction_surface(drive.friction * scales.friction)
    for name, link in _by_name(model, "link").items():
        if name in gripper.touch_links:
            for collision in link.findall("collision"):
                _remove_children(collision, "surface")
                collision.append(element("surface", **surface))
    for name in gripper.joints:
        for axis in _by_name(model, "joint")[name].findall("axis"):
            _remove_children(axis, "dynamics")
            axis.append(element("dynamics", damping=drive.damping * scales.damping))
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


def _remove_children(parent: ET.Element, tag: str) -> None:
    for child in parent.findall(tag):
        parent.remove(child)


def _by_name(parent: ET.Element, tag: str) -> dict[str, ET.Element]:
    return {child.attrib["name"]: child for child in parent.findall(tag)}
