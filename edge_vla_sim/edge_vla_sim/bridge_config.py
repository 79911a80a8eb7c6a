"""The ``config_file`` of ``ros_gz_bridge``, which lists the topics that either bridge forwards."""

from pathlib import Path

BRIDGE_CONFIG = Path(__file__).parent / "ros_gz_bridge.yaml"
