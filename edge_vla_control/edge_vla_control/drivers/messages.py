"""Converts a trajectory to the ``JointTrajectory`` message that both arm drivers send."""

import array
from collections.abc import Iterable, Sequence

from builtin_interfaces.msg import Duration
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from edge_vla_common.types.trajectory import Trajectory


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
