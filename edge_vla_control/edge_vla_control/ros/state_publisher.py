"""Publishes the arm's state when it changes, and the tool's planned path for RViz."""

import copy
import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from rclpy.node import Node
from std_msgs.msg import Header

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.ros import conversions, names, primitives, qos
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.execution.manipulator import Manipulator
from edge_vla_interfaces import msg

_PATH_POSES = 20  # Poses shown per trajectory.
_MIN_CHANGE = 0.002  # A joint (rad) or the opening (m) must change this much to be republished.


class StatePublisher:
    """Publishes ``arm_state`` and ``planned_path``, from any thread."""

    def __init__(self, node: Node) -> None:
        # How many times the robot was stopped. A goal with a lower count is refused.
        self.stop_count = 0
        self._lock = threading.Lock()
        self._arm: Manipulator | None = None
        self._last: tuple[object, FloatArray, msg.ArmState] | None = None
        self._states = node.create_publisher(msg.ArmState, names.ARM_STATE_TOPIC, qos.LATEST)
        self._paths = node.create_publisher(Path, names.PLANNED_PATH_TOPIC, qos.LATEST)

    def set_arm(self, arm: Manipulator | None) -> None:
        with self._lock:
            if self._last:  # The topic is latched, so clear `at_home`, which may become stale.
                self._states.publish(_without_at_home(self._last[2]))
            self._arm, self._last = arm, None

    def publish_state(self, *, always: bool = False) -> msg.ArmState:
        """Publish the state if it has changed, or ``always``, and return the latest message."""
        with self._lock:
            arm, last = self._arm, self._last
            sample = arm.feed.last if arm else None
            if arm is None or sample is None:
                return msg.ArmState(stop_count=self.stop_count)
            is_fresh = _has_fresh_joints(arm)
            flags = (*arm.flags(sample), self.stop_count, is_fresh)
            positions = np.append(sample.joints_rad, sample.opening_m)
            is_same = last and flags == last[0] and np.abs(positions - last[1]).max() <= _MIN_CHANGE
            if last and is_same and not always:
                return last[2]
            state = replace(arm.state(sample), stop_count=self.stop_count)
            message = conversions.arm_state_to_message(state)
            message.header = _header(arm, sample.stamp_s)
            message = message if is_fresh else _without_at_home(message)
            self._states.publish(message)
            self._last = (flags, positions, message)
            return message

    def publish_path(self, trajectories: Sequence[Trajectory]) -> None:
        arm = self._arm
        assert arm is not None
        path = Path(header=_header(arm, arm.feed.clock_s()))
        for each in trajectories:
            indices = np.linspace(0, len(each.times_s) - 1, _PATH_POSES).astype(int)
            path.poses.extend(
                PoseStamped(header=path.header, pose=primitives.pose_to_message(pose))
                for pose in arm.kinematics.tool_pose(each.positions_rad[indices])
            )
        self._paths.publish(path)


def _has_fresh_joints(arm: Manipulator) -> bool:
    try:
        arm.feed.fresh()
    except EdgeVlaError:
        return False
    return True


def _without_at_home(last: msg.ArmState) -> msg.ArmState:
    """A copy of a state with ``at_home`` cleared. It keeps the old stamp."""
    state = copy.copy(last)
    state.at_home = False
    return state


def _header(arm: Manipulator, stamp_s: float) -> Header:
    return Header(stamp=primitives.time_to_message(stamp_s), frame_id=arm.profile.base_frame)
