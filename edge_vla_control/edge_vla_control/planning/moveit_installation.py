"""Checks MoveIt's ROS packages without loading them."""

import xml.etree.ElementTree as ET
from pathlib import Path

from ament_index_python.packages import get_package_share_directory

from edge_vla_common.errors import ConfigurationError

REQUIRED_PACKAGES = (
    "moveit_py",
    "moveit_core",
    "moveit_kinematics",
    "moveit_planners_ompl",
    "moveit_ros_planning",
    "moveit_simple_controller_manager",
    "pilz_industrial_motion_planner",
)
REMEDY = (
    "Run `sudo requirements/install-apt.sh`, which installs ros-humble-moveit-py and upgrades "
    "MoveIt to match, or build MoveIt's humble branch. Then source ROS again."
)


def check_moveit_installation() -> str:
    """Return MoveIt's version, or raise `ConfigurationError` if it is incomplete or mixed.

    With a plug-in missing, MoveIt would start, and then crash or fail every plan. Its libraries are
    named after their full version, so all packages must have the same one. There is no minimum
    version, since the humble branch had ``moveit_py`` while still numbered 2.5.9.
    """
    versions = {}
    for package in REQUIRED_PACKAGES:
        try:
            manifest = ET.parse(Path(get_package_share_directory(package), "package.xml"))
        except (LookupError, OSError) as error:
            raise ConfigurationError(f"MoveIt needs the ROS package {package}. {REMEDY}") from error
        versions[package] = version = manifest.findtext("version", "").strip()
        if version != versions["moveit_py"]:
            raise ConfigurationError(
                f"moveit_py is {versions['moveit_py']}, but {package} is {version}. {REMEDY}"
            )
    return versions["moveit_py"]
