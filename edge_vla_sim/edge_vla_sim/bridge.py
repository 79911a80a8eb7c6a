"""A ROS node that bridges topics to and from Gazebo where ``ros_gz_bridge`` is not installed.

Both bridges read their topics from ``ros_gz_bridge.yaml``.
"""

import array
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import yaml
from builtin_interfaces.msg import Time
from rclpy.exceptions import InvalidHandle
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Bool, Float64, Header
from trajectory_msgs.msg import JointTrajectory

from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_common.ros.spinning import run_node
from edge_vla_sim.bridge_config import BRIDGE_CONFIG
from edge_vla_sim.gazebo.transport import GazeboNode, message

_QUEUE_DEPTH = 10  # With reliable delivery, this matches the QoS of ros_gz_bridge.


def _time(stamp: Any) -> Time:
    return Time(sec=stamp.sec, nanosec=stamp.nsec)


def _header(header: Any) -> Header:
    frame = next((each.value[0] for each in header.data if each.key == "frame_id"), "")
    return Header(stamp=_time(header.stamp), frame_id=frame)


def _joint_state(model: Any) -> JointState:
    axes = [joint.axis1 for joint in model.joint]
    return JointState(
        header=_header(model.header),
        name=[joint.name for joint in model.joint],
        position=array.array("d", [axis.position for axis in axes]),
        velocity=array.array("d", [axis.velocity for axis in axes]),
        effort=array.array("d", [axis.force for axis in axes]),
    )


def _image(image: Any) -> Image:
    is_color = image.step == 3 * image.width
    return Image(
        header=_header(image.header),
        height=image.height,
        width=image.width,
        encoding="rgb8" if is_color else "32FC1",
        step=image.step,
        data=array.array("B", image.data),
    )


def _camera_info(info: Any) -> CameraInfo:
    return CameraInfo(
        header=_header(info.header),
        height=info.height,
        width=info.width,
        distortion_model="plumb_bob",
        d=list(info.distortion.k),
        k=list(info.intrinsics.k),
        r=list(info.rectification_matrix),
        p=list(info.projection.p),
    )


def _trajectory(trajectory: JointTrajectory) -> Any:
    """Convert a trajectory. Refuse an empty or non-finite one, either of which crashes Gazebo."""
    count = len(trajectory.joint_names)
    if not count or not trajectory.points:
        raise InputError("it is empty")
    converted = message("JointTrajectory", joint_names=trajectory.joint_names)
    numbers = array.array("d")
    for point in trajectory.points:
        if len(point.positions) != count or len(point.velocities) not in (0, count):
            raise InputError("a point does not have one value for each joint")
        numbers.extend(point.positions)
        numbers.extend(point.velocities)
        added = converted.points.add(positions=point.positions, velocities=point.velocities)
        added.time_from_start.sec = point.time_from_start.sec
        added.time_from_start.nsec = point.time_from_start.nanosec
    if not np.isfinite(numbers).all():
        raise InputError("it holds a number that is not finite")
    return converted


def _double(number: Float64) -> Any:
    if not np.isfinite(number.data):
        raise InputError("it is not finite")
    return message("Double", data=number.data)


_Conversion = Callable[[Any], Any]
_CONVERSIONS: dict[str, tuple[Any, _Conversion]] = {
    "rosgraph_msgs/msg/Clock": (Clock, lambda clock: Clock(clock=_time(clock.sim))),
    "sensor_msgs/msg/JointState": (JointState, _joint_state),
    "sensor_msgs/msg/Image": (Image, _image),
    "sensor_msgs/msg/CameraInfo": (CameraInfo, _camera_info),
    "trajectory_msgs/msg/JointTrajectory": (JointTrajectory, _trajectory),
    "std_msgs/msg/Float64": (Float64, _double),
    "std_msgs/msg/Bool": (Bool, lambda flag: message("Boolean", data=flag.data)),
}


class Bridge(Node):  # type: ignore[misc]
    """Converts and forwards each configured topic, in one direction."""

    def __init__(self, **options: Any) -> None:
        self._gazebo = GazeboNode()
        super().__init__("bridge", **options)
        for topic in yaml.safe_load(BRIDGE_CONFIG.read_bytes()):
            ros_name, gz_name = topic["ros_topic_name"], topic["gz_topic_name"]
            ros_type, convert = _CONVERSIONS[topic["ros_type_name"]]
            gz_type = topic["gz_type_name"].removeprefix("gz.msgs.")
            if topic["direction"] == "GZ_TO_ROS":
                publisher = self.create_publisher(ros_type, ros_name, _QUEUE_DEPTH)
                forward = partial(self._forward, ros_name, publisher, convert)
                self._gazebo.subscribe(gz_name, gz_type, forward)
            else:
                publisher = self._gazebo.advertise(gz_name, gz_type)
                forward = partial(self._forward, ros_name, publisher, convert)
                self.create_subscription(ros_type, ros_name, forward, _QUEUE_DEPTH)

    def destroy_node(self) -> None:
        self._gazebo.close()
        super().destroy_node()

    def _forward(self, topic: str, publisher: Any, convert: _Conversion, received: Any) -> None:
        try:
            publisher.publish(convert(received))
        except InvalidHandle:
            pass  # A message may arrive during shutdown.
        except InputError as error:
            self.get_logger().error(f"Dropped a message on {topic}: {error.message}.")


def main() -> int:
    try:
        run_node(Bridge)
    except EdgeVlaError as error:
        print(f"bridge: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
