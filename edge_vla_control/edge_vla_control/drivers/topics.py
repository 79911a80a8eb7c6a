"""Drivers that publish commands on plain topics, which are bridged to Gazebo."""

import array
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from builtin_interfaces.msg import Duration
from rclpy.node import Node
from std_msgs.msg import Float64
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.model.trajectory import standing

ARM_TOPIC = "arm/joint_trajectory"
GRIPPER_TOPIC = "gripper/command"


class _TopicDriver:
    def __init__(self, node: Node, message_type: type, topic: str) -> None:
        self._node = node
        self._topic = topic
        self._publisher = node.create_publisher(message_type, topic, 10)

    def waiting_for(self) -> str:
        return "" if self._publisher.get_subscription_count() else f"a reader of '{self._topic}'"

    def check(self) -> None:
        """Do nothing: a topic reports no failures."""

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)


class TopicArm(_TopicDriver):
    """An `ArmDriver` that publishes ``JointTrajectory``."""

    def __init__(self, node: Node, joint_names: Sequence[str], topic: str = ARM_TOPIC) -> None:
        super().__init__(node, JointTrajectory, topic)
        self._names = joint_names

    def standby(self) -> Callable[[Node], "TopicArm"]:
        topic = self._node.resolve_topic_name(self._topic)
        return partial(TopicArm, joint_names=self._names, topic=topic)

    def send(self, trajectory: Trajectory) -> None:
        every_point = range(len(trajectory.times_s))
        self._publisher.publish(trajectory_to_message(trajectory, self._names, every_point))

    def abandon(self, joints_rad: FloatArray) -> None:
        self.send(standing(joints_rad))


class TopicGripper(_TopicDriver):
    """A `GripperDriver` that publishes ``Float64``."""

    def __init__(self, node: Node) -> None:
        super().__init__(node, Float64, GRIPPER_TOPIC)

    def send(self, command: float) -> None:
        self._publisher.publish(Float64(data=command))


def trajectory_to_message(
    trajectory: Trajectory, names: Sequence[str], indices: Iterable[int]
) -> JointTrajectory:
    """Convert the points at these indices. The stamp stays zero, which means "start now"."""
    message = JointTrajectory(joint_names=list(names))
    for index in indices:
        seconds, nanoseconds = divmod(round(trajectory.times_s[index] * 1e9), 10**9)
        message.points.append(
            JointTrajectoryPoint(
                positions=array.array("d", trajectory.positions_rad[index].tolist()),
                velocities=array.array("d", trajectory.velocities_rad_s[index].tolist()),
                time_from_start=Duration(sec=seconds, nanosec=nanoseconds),
            )
        )
    return message
