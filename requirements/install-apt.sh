#!/usr/bin/env bash
# Installs what the workspace in the current folder needs from apt, on Ubuntu 22.04 with Humble.
# Run it as root. With --gazebo it adds Gazebo Harmonic and its bridge.
set -euo pipefail

# The bridge's keys name Fortress builds, which conflict with Harmonic's. pip brings the others.
skip="ros_gz_bridge ros_gz_sim example-robot-data python3-httpx"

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
