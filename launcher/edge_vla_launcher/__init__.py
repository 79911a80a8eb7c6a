"""The launcher behind ``./edge-vla``: installs the portable runtime, and runs a command in it.

The portable runtime is ROS 2, Gazebo and all Python dependencies, installed without root into
``EDGE_VLA_HOME``. The launcher runs before any of that exists, so it imports only the standard
library, and those modules of Edge-VLA that import nothing else.
"""
