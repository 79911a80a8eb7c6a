"""Finds the files that a robot profile names, and assembles one URDF and one SRDF from them."""

import os
import sys
import xml.etree.ElementTree as ET
from collections.abc import Sequence
from pathlib import Path

from edge_vla_description.errors import RobotProfileError


def resolve(address: str, folder: Path) -> Path:
    """The file at a ``package://`` or ``file://`` address, or at a path relative to a folder."""
    if address.startswith("package://"):
        package, _, relative_path = address.removeprefix("package://").partition("/")
        path = _share_folder(package) / relative_path
    else:
        path = folder / os.path.expanduser(address.removeprefix("file://"))  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise RobotProfileError(f"the file {path} does not exist. Correct '{address}'")
    return path.absolute()


def merge_urdfs(paths: Sequence[Path]) -> ET.Element:
    """The links, joints and materials of all files, with every mesh at an absolute address."""
    parts = [(path, _parse(path)) for path in paths]
    robot = ET.Element("robot", name=parts[0][1].get("name", "robot"))
    defined_names: set[tuple[str, str | None]] = set()
    for path, part in parts:
        for element in part:
            if element.tag in ("link", "joint", "material"):
                # Names must be unique. Skip a repeated material, or an empty link that joins files.
                if (key := (element.tag, element.get("name"))) in defined_names:
                    if element.tag == "material" or not len(element):
                        continue
                    raise RobotProfileError(
                        f"{path} defines the {element.tag} '{key[1]}' again. Rename one of them"
                    )
                defined_names.add(key)
                for mesh in element.iter("mesh"):
                    mesh.set("filename", f"file://{resolve(mesh.get('filename', ''), path.parent)}")
                robot.append(element)
    return robot


def merge_srdfs(paths: Sequence[Path], robot_name: str) -> ET.Element:
    srdf = ET.Element("robot", name=robot_name)
    for path in paths:
        # The URDF is rooted at the base frame, so no joint ties it to a world.
        srdf.extend(each for each in _parse(path) if each.tag != "virtual_joint")
    return srdf


def root_at(robot: ET.Element, base_frame: str) -> None:
    """Remove the links and joints outside the base frame's subtree, such as a ``world`` link."""
    joints = robot.findall("joint")
    kept_links = _subtree(robot, base_frame)
    for link in robot.findall("link"):
        if link.get("name") not in kept_links:
            if link.find("collision") is not None:
                raise RobotProfileError(
                    f"the link '{link.get('name')}' has a shape but does not hang from "
                    f"'{base_frame}'. Attach it there, or give it as a fixed obstacle"
                )
            robot.remove(link)
    for joint in joints:
        if _joint_link(joint, "parent") not in kept_links:
            robot.remove(joint)


def add_frame(
    robot: ET.Element, name: str, parent: str, xyz_m: Sequence[float], rpy_rad: Sequence[float]
) -> None:
    ET.SubElement(robot, "link", name=name)
    joint = ET.SubElement(robot, "joint", name=f"{name}_joint", type="fixed")
    ET.SubElement(joint, "parent", link=parent)
    ET.SubElement(joint, "child", link=name)
    ET.SubElement(joint, "origin", xyz=" ".join(map(str, xyz_m)), rpy=" ".join(map(str, rpy_rad)))


def moving_joints_to(robot: ET.Element, link: str) -> list[str]:
    """The names of the joints that move a link, from the root outwards."""
    by_child = {_joint_link(joint, "child"): joint for joint in robot.findall("joint")}
    names = []
    while (joint := by_child.pop(link, None)) is not None:
        if joint.get("type") != "fixed":
            names.append(joint.get("name", ""))
        link = _joint_link(joint, "parent")
    return names[::-1]


def shaped_links_beyond(robot: ET.Element, joint: str) -> list[str]:
    """The names of the links that a joint moves and that have collision geometry."""
    moved_links = _subtree(robot, _joint_link(find_named(robot, "joint", joint), "child"))
    collision_links = (link.get("name", "") for link in robot.findall("link[collision]"))
    return [name for name in collision_links if name in moved_links]


def find_named(robot: ET.Element, tag: str, name: str) -> ET.Element:
    """Find a link or a joint by name, or raise an error that lists the known names."""
    elements = {each.get("name", ""): each for each in robot.findall(tag)}
    if name not in elements:
        raise RobotProfileError(f"the URDF has no {tag} '{name}'. Use one of {', '.join(elements)}")
    return elements[name]


def to_text(element: ET.Element) -> str:
    ET.indent(element)
    return ET.tostring(element, encoding="unicode")


def _share_folder(package: str) -> Path:
    prefixes = [Path(each) for each in os.environ.get("AMENT_PREFIX_PATH", "").split(":") if each]
    # pip installs example-robot-data under cmeel.prefix, beside the Python packages.
    prefixes += [Path(each) / "cmeel.prefix" for each in sys.path] + [Path(sys.prefix)]
    for prefix in prefixes:
        if (prefix / "share" / package).is_dir():
            return prefix / "share" / package
    remedy = "Source the workspace that holds it"
    if package == "example-robot-data":
        remedy = "Run `pip install example-robot-data`"
    raise RobotProfileError(f"the package '{package}' is not installed. {remedy}")


def _subtree(robot: ET.Element, root: str) -> set[str]:
    joints = robot.findall("joint")
    links = {root}
    for _ in joints:  # Each pass adds one level, and no tree is deeper than its number of joints.
        links |= {
            _joint_link(joint, "child") for joint in joints if _joint_link(joint, "parent") in links
        }
    return links


def _joint_link(joint: ET.Element, role: str) -> str:
    element = joint.find(role)
    return "" if element is None else element.get("link", "")


def _parse(path: Path) -> ET.Element:
    try:
        root = ET.parse(path).getroot()
    except (ET.ParseError, OSError, ValueError, LookupError) as error:
        raise RobotProfileError(f"{path} cannot be read as XML ({error}). Fix the file") from error
    if any("xacro" in element.tag for element in root.iter()):
        raise RobotProfileError(f"{path} holds xacro macros. Expand it with `xacro` first")
    if root.tag != "robot":
        raise RobotProfileError(f"{path} has no <robot> element. Name a URDF or SRDF file")
    return root
