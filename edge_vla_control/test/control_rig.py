"""An arm without physics, for injecting faults. Its time passes only when it is stepped."""

import functools
from collections import deque

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.site_rules import load_rules
from edge_vla_common.types.motion import MotionRequest
from edge_vla_control.execution.executor import Executor
from edge_vla_control.execution.following.follower import PolicyFollower
from edge_vla_control.execution.gripper import GripperController
from edge_vla_control.execution.joint_feed import JointFeed
from edge_vla_control.execution.manipulator import Manipulator
from edge_vla_control.execution.primitive_runner import PrimitiveRunner
from edge_vla_control.model.trajectory import standing
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.primitive_planner import PrimitivePlanner
from edge_vla_control.safety.interlock import Interlock
from edge_vla_description.profile import load_robot_profile

STEP_S = 0.01
FINGER_SPEED_M_S = 0.3
AS_IN_THE_SIMULATOR = {
    "gripper": {"empty_below_m": 0.0015},
    "planning": {"thin_part_clearance_fraction": 0.3},
}

profile_of = functools.cache(load_robot_profile)


class FakeRobot:
    """Plays trajectories as a controller does. The fingers stall at ``object_width_m``."""

    def __init__(self, profile):
        self.profile = profile
        self.time_s = 250.0
        self.joints = np.array(profile.home_rad)
        self.opening_m = self.wanted_opening_m = profile.gripper.max_opening_m
        self.object_width_m = 0.05
        self.speed_factor = 1.0
        self.blocked = False
        self.commands = []
        self.trace = [(self.time_s, self.joints)]
        self._pending = deque()
        self._playing = None

    def play(self, trajectory):
        self.commands.append(trajectory)
        self._pending.append(trajectory)

    def drive_fingers(self, command):
        self.commands.append(command)
        gripper = self.profile.gripper
        self.wanted_opening_m = gripper.width_at(dict.fromkeys(gripper.joints, command))

    def step(self):
        """Advance, and return a joint state's stamp, names and positions."""
        self.time_s += STEP_S
        if self._playing:
            self._playing[1] += STEP_S * self.speed_factor
            if not self.blocked:
                self.joints = self._playing[0].at(self._playing[1])[0]
        while self._pending:
            self._playing = [self._pending.popleft(), 0.0]
        goal_m = self.wanted_opening_m
        if goal_m == 0:
            goal_m = min(self.object_width_m, self.opening_m)
        reach_m = FINGER_SPEED_M_S * STEP_S
        self.opening_m += np.clip(goal_m - self.opening_m, -reach_m, reach_m)
        self.trace.append((self.time_s, self.joints))
        gripper = self.profile.gripper
        fingers = [gripper.position_for(self.opening_m)] * len(gripper.joints)
        return self.time_s, [*self.profile.joint_names, *gripper.joints], [*self.joints, *fingers]

    def speeds(self):
        """The times of the steps, and the joints' velocities over each."""
        times, joints = map(np.array, zip(*list(self.trace), strict=True))
        return times[1:], np.diff(joints, axis=0) / STEP_S

    def last_moved_s(self):
        times, speeds = self.speeds()
        return times[np.abs(speeds).max(axis=1) > 1e-3].max(initial=0.0)


class _Driver:
    def __init__(self, send):
        self.send = send

    def abandon(self, joints):
        self.send(standing(joints))

    def check(self):
        pass


class _SteppedFeed(JointFeed):
    """Steps the robot where a real feed would wait."""

    def after(self, sample):
        self.rig.step()
        return super().after(sample)


class _LocalPlanning:
    def __init__(self, profile, parameters, cell, rules):
        self.calls = []
        self._create = functools.cache(lambda: PrimitivePlanner(profile, parameters, cell, rules))

    def call(self, cancel, method, *arguments, **keywords):
        self.calls.append(method.__name__)
        return method(self._create(), *arguments, **keywords)


class Rig:
    """The real executor, hand and primitives on a `FakeRobot`, all on one thread."""

    def __init__(self, robot="ur5", cell=(), delay_s=0.0, arm=None, **parameters):
        self.profile = profile_of(robot)
        self.parameters = ControlParameters(
            arm={"joint_state_timeout_s": 600.0, **(arm or {})}, **parameters
        )
        self.robot = FakeRobot(self.profile)
        self.cancel = CancelToken()
        self.on_step = lambda: None
        self.paused = self.silent = False
        self.stages = []
        self._in_transit = deque()
        self._delay_steps = round(delay_s / STEP_S)
        self.feed = _SteppedFeed(self.profile, self.parameters.arm, lambda: self.robot.time_s)
        self.feed.rig = self
        self.interlock = Interlock(lambda error: self.cancel.cancel(error.code, error.message))
        rules = load_rules(self.parameters.rules)
        self.executor = Executor(
            self.profile,
            self.parameters,
            _Driver(self.robot.play),
            self.feed,
            self.interlock,
            rules,
        )
        gripper = _Driver(self.robot.drive_fingers)
        hand = GripperController(self.profile.gripper, self.parameters.gripper, gripper, self.feed)
        self.planning = _LocalPlanning(self.profile, self.parameters, cell, rules)
        self.arm = Manipulator(self.profile, self.executor, hand, self.feed)
        self.runner = PrimitiveRunner(self.arm, self.planning)
        self.follower = PolicyFollower(self.arm, self.planning, self.parameters)
        self.wait(delay_s + 0.05)

    def step(self):
        self.on_step()
        if not self.paused:
            self._in_transit.append(self.robot.step())
            if len(self._in_transit) > self._delay_steps:
                message = self._in_transit.popleft()
                if not self.silent:
                    self.feed.update(*message)

    def wait(self, seconds):
        for _ in range(round(seconds / STEP_S)):
            self.step()

    def when(self, condition, action):
        """Act once, at the first step at which a condition holds."""

        def on_step():
            if condition():
                self.on_step = lambda: None
                self.acted_s = self.robot.time_s
                action()

        self.on_step = on_step

    def after(self, seconds, action):
        due_s = self.robot.time_s + seconds
        self.when(lambda: self.robot.time_s >= due_s, action)

    def run(self, primitive, scene=None, step=None, **request):
        self.cancel = CancelToken()
        return self.runner.run(
            MotionRequest(primitive=primitive, scene=scene, step=step, **request), self.cancel, self
        )

    def reach(self, tool_to_base, seed_rad):
        """The joints nearest to a seed that put the tool at a pose."""
        return self.planning._create()._transit.reach(tool_to_base, seed_rad)[0]

    def pause(self):
        """Stop the robot's time, and run out the feed's patience."""
        self.paused = True
        self.feed._parameters = self.parameters.arm.model_copy(
            update={"joint_state_timeout_s": 0.1}
        )

    def stop(self):
        self.cancel.cancel()

    @property
    def state(self):
        return self.arm.state(self.feed.fresh())

    def enter(self, stage):
        self.stages.append(stage)

    def preview(self, trajectories):
        pass
