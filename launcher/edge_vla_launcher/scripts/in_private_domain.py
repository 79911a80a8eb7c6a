"""Runs the command in its arguments in an unused ROS domain and Gazebo partition."""

import signal
import subprocess
import sys

from edge_vla_bringup.domain import private_domain

if __name__ == "__main__":
    # SIGINT reaches the whole process group, and the domain stays reserved until the command ends.
    # With a handler, unlike with SIG_IGN, the command starts with the default action for SIGINT.
    signal.signal(signal.SIGINT, lambda *_: None)
    with private_domain():
        status = subprocess.call(sys.argv[1:])
    sys.exit(status if status >= 0 else 128 - status)
