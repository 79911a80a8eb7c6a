"""The configuration file that lists the topics bridged between ROS and Gazebo."""

from pathlib import Path
from typing import Literal

import yaml

from edge_vla_common.config.files import StrictModel

BRIDGE_CONFIG = Path(__file__).parent / "ros_gz_bridge.yaml"
"""The value for the ``config_file`` parameter of ``ros_gz_bridge``."""


class BridgedTopic(StrictModel):
    """One bridged topic, with the keys that Humble's ``ros_gz_bridge`` knows."""

    ros_topic_name: str
    gz_topic_name: str
    ros_type_name: str
    gz_type_name: str
    direction: Literal["GZ_TO_ROS", "ROS_TO_GZ"]


def bridged_topics() -> list[BridgedTopic]:
    return [BridgedTopic(**entry) for entry in yaml.safe_load(BRIDGE_CONFIG.read_bytes())]
