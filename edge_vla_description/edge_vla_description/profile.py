"""Robot profiles: the robot description that motion planners, drivers and the simulator share.

A profile can take some of its keys from other YAML files, called parts. To include a part, set
``arm`` or ``gripper`` to the part's built-in name or path.
"""

import itertools
import os
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from edge_vla_common.config.files import StrictModel, read_yaml, require_known_format, validate
from edge_vla_common.errors import InputError
from edge_vla_description import urdf
from edge_vla_description.errors import RobotProfileError
from edge_vla_description.gripper import Gripper, Positive

BUILT_IN_FOLDER = Path(__file__).parent / "robots"
TOOL_FRAME = "tool_point"


class ArmJoint(StrictModel):
    """One arm joint's home position and limits."""

    name: str
    home_rad: float
    lower_rad: float
    upper_rad: float
    velocity_rad_s: Positive
    acceleration_rad_s2: Positive
    braking_rad_s2: Positive

    @model_validator(mode="after")
    def _check_order(self) -> "ArmJoint":
        if not self.lower_rad < self.home_rad < self.upper_rad:
            raise ValueError("home_rad must lie between lower_rad and upper_rad")
        if self.braking_rad_s2 < self.acceleration_rad_s2:
            raise ValueError("braking_rad_s2 must be at least acceleration_rad_s2")
        return self


class _ToolPoint(StrictModel):
    link: str
    xyz_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    rpy_rad: tuple[float, float, float] = (0.0, 0.0, 0.0)


class _ProfileFile(StrictModel):
    format: Literal[1]
    urdf: tuple[Path, ...] = Field(min_length=1)
    srdf: tuple[Path, ...] = Field(min_length=1)
    planning_group: str = Field(min_length=1)
    base_frame: str
    tool_point: _ToolPoint
    joints: tuple[ArmJoint, ...] = Field(min_length=1)
    home_rad: tuple[float, ...] | None = None
    gripper: Gripper


@dataclass(frozen=True)
class RobotProfile:
    """An arm with its gripper.

    The URDF is rooted at ``base_frame``, carries the limits of ``joints`` and names its meshes by
    absolute ``file://`` addresses. In the SRDF, ``planning_group`` is the chain from ``base_frame``
    to ``tool_frame``. The tool's z axis points out of the gripper, and the fingers close along y.
    """

    name: str
    urdf: str
    srdf: str
    planning_group: str
    base_frame: str
    tool_frame: str
    joints: tuple[ArmJoint, ...]
    gripper: Gripper

    @property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(joint.name for joint in self.joints)

    @property
    def home_rad(self) -> tuple[float, ...]:
        return tuple(joint.home_rad for joint in self.joints)


def built_in_robots() -> list[str]:
    return sorted(path.stem for path in BUILT_IN_FOLDER.glob("*.yaml"))


def load_robot_profile(name_or_path: str | Path) -> RobotProfile:
    """Load a built-in profile or a user's file, or raise `RobotProfileError`."""
    path = Path(name_or_path)
    if name_or_path in built_in_robots():
        path = BUILT_IN_FOLDER / f"{name_or_path}.yaml"
    elif not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a long name)
        raise RobotProfileError(
            f"There is no robot profile '{name_or_path}'. "
            f"Give the path of a profile, or one of {', '.join(built_in_robots())}."
        )
    try:
        source, values = f"robot profile {path}", read_yaml(path, "robot profile")
        require_known_format(values.get("format"), 1, source)
        return _assemble(validate(_ProfileFile, _with_parts(values, path.parent), source), path)
    except InputError as error:
        raise RobotProfileError(error.message) from error
    except RobotProfileError as error:
        raise RobotProfileError(f"Bad robot profile {path}: {error}.") from error


def _with_parts(profile: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Merge a profile's parts into it, and make the paths of all URDF and SRDF files absolute.

    The files of the arm, the gripper and the profile are listed in that order. For any other key,
    the profile's own value replaces a part's.
    """
    profile_values, sources = dict(profile), []
    for kind in ("arm", "gripper"):
        if isinstance(profile_values.get(kind), str):
            path = _find_part(kind, profile_values.pop(kind), folder)
            sources.append((read_yaml(path, f"{kind} file"), path.parent))
    merged: dict[str, Any] = {}
    for values, parent in (*sources, (profile_values, folder)):
        for key, value in values.items():
            if key in ("urdf", "srdf"):
                names = value if isinstance(value, list) else [value]
                value = [*merged.get(key, ()), *(urdf.resolve(str(name), parent) for name in names)]
            merged[key] = value
    return merged


def _find_part(kind: str, name: str, folder: Path) -> Path:
    built_in = {path.stem: path for path in (Path(__file__).parent / f"{kind}s").glob("*.yaml")}
    if name in built_in:
        return built_in[name]
    if not name.endswith((".yaml", ".yml")):
        raise RobotProfileError(
            f"there is no {kind} '{name}'. "
            f"Give the path of a YAML file, or one of {', '.join(sorted(built_in))}"
        )
    return urdf.resolve(name, folder)


def _assemble(file: _ProfileFile, path: Path) -> RobotProfile:
    if file.home_rad is not None:
        if len(file.home_rad) != len(file.joints):
            raise RobotProfileError(f"home_rad needs {len(file.joints)} values, one for each joint")
        joints = tuple(
            validate(ArmJoint, dict(joint, home_rad=home), f"home of {joint.name} in {path}")
            for joint, home in zip(file.joints, file.home_rad, strict=True)
        )
        file = file.model_copy(update={"joints": joints})
    robot = urdf.merge_urdfs(file.urdf)
    urdf.find_named(robot, "link", file.base_frame)
    urdf.root_at(robot, file.base_frame)
    for link in (file.tool_point.link, *file.gripper.touch_links):
        urdf.find_named(robot, "link", link)
    for name in file.gripper.joints:
        urdf.find_named(robot, "joint", name)
    tool = file.tool_point
    urdf.add_frame(robot, TOOL_FRAME, tool.link, tool.xyz_m, tool.rpy_rad)
    chain = urdf.moving_joints_to(robot, TOOL_FRAME)
    if chain != [joint.name for joint in file.joints]:
        raise RobotProfileError(
            f"the joints from '{file.base_frame}' to '{tool.link}' are {', '.join(chain) or 'none'}"
            ". List exactly those under 'joints', in that order"
        )
    for joint in file.joints:
        _apply_limits(urdf.find_named(robot, "joint", joint.name), joint)
    srdf = urdf.merge_srdfs(file.srdf, robot.attrib["name"])
    _define_group(srdf, file)
    _allow_contact(srdf, urdf.shaped_links_beyond(robot, chain[-1]))
    return RobotProfile(
        name=path.stem,
        urdf=urdf.to_text(robot),
        srdf=urdf.to_text(srdf),
        planning_group=file.planning_group,
        base_frame=file.base_frame,
        tool_frame=TOOL_FRAME,
        joints=file.joints,
        gripper=file.gripper,
    )


def _apply_limits(element: ET.Element, joint: ArmJoint) -> None:
    """Write the profile's limits into the URDF. They must be within the URDF's own limits."""
    limit = element.find("limit")
    if limit is None:
        limit = ET.SubElement(element, "limit", effort="100")
    if element.get("type") == "continuous":
        element.set("type", "revolute")
        limit.attrib.update(lower="-inf", upper="inf")
    for key, value, sign in (
        ("lower", joint.lower_rad, -1),
        ("upper", joint.upper_rad, 1),
        ("velocity", joint.velocity_rad_s, 1),
    ):
        try:
            urdf_limit = float(limit.get(key, value))
        except ValueError as error:
            raise RobotProfileError(
                f"the URDF's {key} limit of '{joint.name}' is not a number. Correct it"
            ) from error
        if sign * (value - urdf_limit) > 1e-3:
            raise RobotProfileError(
                f"the {key} limit of '{joint.name}', {value}, is beyond the URDF's {urdf_limit}. "
                "Keep within it"
            )
        limit.set(key, str(value))


def _allow_contact(srdf: ET.Element, hand_links: list[str]) -> None:
    """Disable collisions among the gripper's links: their contact would block every path."""
    disabled_pairs = [
        {each.get("link1"), each.get("link2")} for each in srdf.iter("disable_collisions")
    ]
    for one, other in itertools.combinations(hand_links, 2):
        if {one, other} not in disabled_pairs:
            ET.SubElement(srdf, "disable_collisions", link1=one, link2=other, reason="Hand")


def _define_group(srdf: ET.Element, file: _ProfileFile) -> None:
    """Make the planning group end at the tool point, and give it the state ``home``."""
    name = file.planning_group
    for each in list(srdf):
        if (each.tag, each.get("name"), each.get("group")) in (
            ("group", name, None),
            ("group_state", "home", name),
        ):
            srdf.remove(each)
    group = ET.Element("group", name=name)
    ET.SubElement(group, "chain", base_link=file.base_frame, tip_link=TOOL_FRAME)
    home = ET.Element("group_state", name="home", group=name)
    for joint in file.joints:
        ET.SubElement(home, "joint", name=joint.name, value=str(joint.home_rad))
    srdf[:0] = [group, home]
