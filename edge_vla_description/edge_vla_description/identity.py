"""Tells apart robots whose profiles have the same file name."""

import hashlib
from pathlib import Path
from xml.etree import ElementTree

from edge_vla_description.profile import RobotProfile, built_in_robots


def distinct_name(name: str, name_or_path: str, profile: RobotProfile) -> str:
    """Return ``name``, with a digest of the path and kinematics appended for a user's profile.

    The digest ignores limits, speeds and meshes, so tuning them keeps the robot's stored data.
    """
    if name_or_path in built_in_robots():
        return name
    joints = sorted(
        (
            joint.get("name"),
            [sorted(each.items()) for each in joint if each.tag in ("origin", "axis")],
        )
        for joint in ElementTree.fromstring(profile.urdf).findall("joint")
    )
    identity = (str(Path(name_or_path).resolve()), profile.base_frame, profile.tool_frame, joints)
    return f"{name}-{hashlib.sha256(ascii(identity).encode()).hexdigest()[:8]}"
