"""Drives the simulated UR5 along scripted motions, so that the simulator is tested on its own."""

import itertools
import math
import threading

import numpy as np

from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.transport import GazeboNode, message, seconds_of

TOOL_LENGTH_M = {"ur5": 0.156, "ur5-pivot": 0.216}
TIMEOUT_S = 120
POINT_PERIOD_S = 0.004


class ScriptedArm:
    def __init__(self, profile):
        self.profile = profile
        self.joints = np.array(profile.home_rad)
        self.now_s = None
        self.positions = {}
        self._changed = threading.Condition()
        self._node = GazeboNode()
        self._arm = self._node.advertise(topics.JOINT_TRAJECTORY, "JointTrajectory")
        self._gripper = self._node.advertise(topics.GRIPPER_COMMAND, "Double")
        self._node.subscribe(topics.JOINT_STATES, "Model", self._on_joints)
        self._wait(lambda: self.now_s is not None)
        self._wait(lambda: self._arm.has_connections() and self._gripper.has_connections())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._node.close()

    def solve(self, x, y, z):
        """Joints that put the tool point there, pointing down and closing along x."""
        upper, fore, offset = 0.425, 0.39225, 0.10915
        pan = math.atan2(y, x) - math.asin(offset / math.hypot(x, y))
        reach = math.sqrt(x * x + y * y - offset**2) - 0.09465
        height = z + TOOL_LENGTH_M[self.profile.name] + 0.0823 - 0.089159
        elbow = math.acos((reach**2 + height**2 - upper**2 - fore**2) / (2 * upper * fore))
        bend = math.atan2(fore * math.sin(elbow), upper + fore * math.cos(elbow))
        lift = -math.atan2(height, reach) - bend
        return np.array([pan, lift, elbow, -math.pi / 2 - lift - elbow, -math.pi / 2, pan])

    def go(self, *stops):
        """Stop at each place in turn: three coordinates, or six joints."""
        ends = [self.joints] + [self.solve(*s) if len(s) == 3 else np.array(s) for s in stops]
        trajectory = message("JointTrajectory", joint_names=self.profile.joint_names)
        time_s = 0.0
        for start, end in itertools.pairwise(ends):
            duration_s = max(0.2, math.pi * math.sqrt(np.abs(end - start).max() / 10))
            for phase in np.linspace(0, math.pi, round(duration_s / POINT_PERIOD_S)):
                time_s += POINT_PERIOD_S
                trajectory.points.add(
                    positions=start + (end - start) * (1 - math.cos(phase)) / 2,
                    velocities=(end - start) * math.sin(phase) * math.pi / 2 / duration_s,
                    time_from_start={"sec": int(time_s), "nsec": int(time_s % 1 * 1e9)},
                )
        self.joints = ends[-1]
        self._arm.publish(trajectory)
        self.pause(time_s + 0.15)

    def grip(self, width_m):
        self._gripper.publish(message("Double", data=self.profile.gripper.command_for(width_m)))
        self.pause(0.35)

    def pick(self, x, y, z=0.025):
        self.go((x, y, z + 0.1), (x, y, z))
        self.grip(0.0)
        self.go((x, y, z + 0.1))

    def place(self, x, y, z=0.027):
        self.go((x, y, z + 0.1), (x, y, z))
        self.grip(1.0)
        self.go((x, y, z + 0.1), self.profile.home_rad)

    def pause(self, duration_s):
        stale_s = self.now_s
        self._wait(lambda: self.now_s > stale_s)
        until_s = self.now_s + duration_s
        self._wait(lambda: self.now_s >= until_s)

    def _wait(self, is_done):
        with self._changed:
            assert self._changed.wait_for(is_done, TIMEOUT_S)

    def _on_joints(self, state):
        with self._changed:
            self.now_s = seconds_of(state.header.stamp)
            self.positions = {joint.name: joint.axis1.position for joint in state.joint}
            self._changed.notify_all()
