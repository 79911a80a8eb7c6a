# The robot stack for x86-64: Humble, MoveIt 2 and Gazebo Harmonic.
#   docker build -f docker/Dockerfile -t edge-vla .
FROM ros:humble-ros-base-jammy
SHELL ["/bin/bash", "-c"]
ARG DEBIAN_FRONTEND=noninteractive
WORKDIR /opt/edge-vla

COPY requirements/humble-x86_64.pip.txt /tmp/pins.txt
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv --system-site-packages /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir -r /tmp/pins.txt

COPY . .
RUN requirements/install-apt.sh --gazebo && rm -rf /var/lib/apt/lists/*
# The nodes start on the Python that builds them.
RUN source /opt/ros/humble/setup.bash && /opt/venv/bin/python -m colcon build && rm -r log

ENV HF_HUB_CACHE=/models HF_HUB_DISABLE_TELEMETRY=1 ROS_LOCALHOST_ONLY=1 GZ_IP=127.0.0.1
VOLUME /models
ENTRYPOINT ["/opt/edge-vla/docker/entrypoint.sh"]
CMD ["edge-vla", "doctor"]
