"""Runs the command in its arguments in an unused ROS domain and Gazebo partition."""

import signal
import subprocess
import sys

from edge_vla_bringup.domain import private_domain

if __name__ == "__main__":
    # Survive SIGINT, so that the domain stays reserved until the command ends. The command gets
    # the signal too. Use an empty handler, because the command would inherit SIG_IGN.
    signal.signal(signal.SIGINT, lambda *_: None)
    with private_domain():
        status = subprocess.call(sys.argv[1:])
    sys.exit(status if status >= 0 else 128 - status)
