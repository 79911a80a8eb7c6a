#!/usr/bin/env bash
# Installs what the workspace in the current folder needs from apt, on Ubuntu 22.04 with Humble.
# Run it as root. With --gazebo it adds Gazebo Harmonic and its bridge.
set -euo pipefail

# The bridge's keys name Fortress builds, which conflict with Harmonic's. pip brings the others.
skip="ros_gz_bridge ros_gz_sim example-robot-data python3-httpx"
# rosdep fails on a key that it does not know, and moveit_py is new in MoveIt 2.5.10. See below.
skip+=" moveit_py"

apt-get update
apt-get install -y --no-install-recommends \
    curl fonts-dejavu-core fonts-noto-color-emoji python3-pip python3-venv ros-dev-tools

if [ "${1:-}" = --gazebo ]; then
    key=/usr/share/keyrings/pkgs-osrf-archive-keyring.gpg
    curl -fsSL https://packages.osrfoundation.org/gazebo.gpg -o "$key"
    echo "deb [arch=$(dpkg --print-architecture) signed-by=$key]" \
        "http://packages.osrfoundation.org/gazebo/ubuntu-stable jammy main" \
        >/etc/apt/sources.list.d/gazebo-stable.list
    apt-get update
    apt-get install -y gz-harmonic python3-gz-msgs10 python3-gz-transport13 ros-humble-ros-gzharmonic
fi

[ -e /etc/ros/rosdep/sources.list.d/20-default.list ] || rosdep init
rosdep update --rosdistro humble
ROS_PYTHON_VERSION=3 rosdep install -y --rosdistro humble --from-paths . --ignore-src \
    --skip-keys "$skip ${EDGE_VLA_SKIP_KEYS:-}"

# ROS's packages do not say which versions of each other they need, and MoveIt's libraries are named
# after their full version. So those that were installed earlier are upgraded to match the new ones.
dpkg-query -W -f '${db:Status-Abbrev}${Package}\n' 'ros-humble-*' | sed -n 's/^ii //p' |
    xargs -r apt-get install -y --only-upgrade

if apt-get install --simulate ros-humble-moveit-py >/dev/null 2>&1; then
    apt-get install -y --no-install-recommends ros-humble-moveit-py
else
    echo "apt cannot install ros-humble-moveit-py. Everything else is installed. To run the" \
        "control node, build MoveIt's humble branch: see docs/real-robots.md." >&2
fi
