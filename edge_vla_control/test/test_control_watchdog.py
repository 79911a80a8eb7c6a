"""A control process is killed or frozen at full speed, on both kinds of driver.

The robot's time stops soon after each fault until a command arrives, so a busy machine cannot fail
these tests. The benchmark's ``faults`` suite measures how soon the command comes.
"""

import pytest

from edge_vla_control.parameters import installed_planner

pytest.importorskip("rclpy")
pytest.importorskip(installed_planner())

import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
from control_bench import Bench
from control_doubles import HAS_CONTROL_MSGS, serve_trajectories, trajectory_of
from control_rig import profile_of
from control_ros import DEADLINE_S, eventually
from control_scenes import box_and_card, step_of
from std_msgs.msg import Float64

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import conversions, names, qos
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller, presence_of
from edge_vla_common.ros.presence import process_state
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_control.drivers.topics import TopicArm
from edge_vla_control.execution.tracking import TrajectoryTracker
from edge_vla_control.model.limits import Limits
from edge_vla_control.parameters import ArmParameters
from edge_vla_control.planning.timing import Curve
from edge_vla_control.watchdog.link import WatchdogLink
from edge_vla_control.watchdog.messages import Setup
from edge_vla_interfaces.action import Follow
from edge_vla_interfaces.msg import Chunk, Heartbeat
from edge_vla_interfaces.srv import Steer

pytestmark = pytest.mark.slow

PROFILE = profile_of("ur5")
HOME = np.array(PROFILE.home_rad)
SCENE = conversions.scene_to_message(box_and_card())
STEP = conversions.step_to_message(step_of())
CONTROL = """
from edge_vla_common.ros.spinning import run_node
from edge_vla_control.node import ControlNode

def create():
    node = ControlNode()
    node.trigger_configure()
    node.trigger_activate()
    return node

run_node(create)
"""
CARRIER = "import control_doubles\nFollowJointTrajectory = control_doubles.use_carrier_action()\n"
STEPS_AFTER_FAULT = 3  # 0.09 s of the robot's time.


class ProcessBench(Bench):
    """The robot and the caller, for a control node in a process of its own."""

    def __init__(self, context, driver, folder):
        super().__init__(context, in_process=False)
        self.process, self.is_ready, self._fault = None, False, None
        self.abandoned = []
        self._driver, self._folder, self._paths = driver, folder, list(sys.path)
        if driver == "action":
            serve_trajectories(self, "arm", self._play_goal)
            if not HAS_CONTROL_MSGS:
                (folder / "control_msgs").mkdir()
                (folder / "control_msgs" / "action.py").write_text(CARRIER)
                self._paths.append(str(folder))
        self._slider = self.create_publisher(Float64, "slider", 1)
        self.create_subscription(Heartbeat, names.HEARTBEAT_TOPIC, self._on_beat, qos.HEARTBEAT)
        self.follow = ActionCaller(self, Follow, names.FOLLOW_ACTION)
        self.steer = ServiceCaller(self, Steer, names.STEER_SERVICE)

    def start_control(self):
        patient = ("joint_state_timeout_s", "joint_state_max_age_s", "joint_state_max_gap_s")
        values = {f"arm.{name}": DEADLINE_S for name in (*patient, "watchdog_timeout_s")}
        values |= {"use_sim_time": "true", "arm.driver": self._driver, "arm.action": "arm"}
        values |= {"arm.speed_scaling_topic": "slider"}
        here = self.get_namespace()
        arguments = ["--ros-args", "-r", f"__ns:={here}", "-r", f"/clock:={here}/clock"]
        arguments += [word for each in values.items() for word in ("-p", "{}:={}".format(*each))]
        self.is_ready = False
        self.states.clear()
        self.process = subprocess.Popen(
            [sys.executable, "-c", CONTROL, *arguments],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(self._paths)},
            cwd=self._folder,  # For a core dump.
            start_new_session=True,
        )

    def watchdog_pid(self):
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        children = [int(pid) for each in tasks for pid in each.read_text().split()]
        (pid,) = (e for e in children if b"watchdog" in Path(f"/proc/{e}/cmdline").read_bytes())
        return pid

    def at_speed(self, action):
        """Inject a fault once a joint plays its trajectory at 1.5 rad/s."""

        def on_step():
            trajectory, time_s = self.robot._playing
            if np.abs(trajectory.at(time_s)[1]).max() > 1.5:
                self.on_step = lambda: None
                self.interrupted, self.fault_s = trajectory, self.robot.time_s
                self.commands_before = len(self.robot.commands)
                self._fault = STEPS_AFTER_FAULT
                action()

        self.on_step = lambda: self.robot._playing and on_step()

    def assert_braked_along_the_path(self):
        robot = self.robot
        eventually(lambda: self._fault == 0 and robot.time_s > self.fault_s + 1.0)
        self._fault = None
        (stop,) = robot.commands[self.commands_before :]  # Nothing for the gripper, nothing twice.
        assert robot.last_moved_s() - self.fault_s <= 0.5
        assert np.abs(robot.joints - self.interrupted.end_rad).max() > 0.03
        path = self.interrupted
        dense = np.array([path.at(each)[0] for each in np.arange(0, path.duration_s, 0.002)])
        for point in stop.positions_rad[1:]:
            assert np.abs(dense - point).max(axis=1).min() < 0.01
        assert robot.joints == pytest.approx(stop.end_rad)

    def _play_goal(self, message):
        self.robot.play(trajectory_of(message, self.robot.joints))

    def _on_beat(self, beat):
        if beat.node == names.CONTROL_NODE:
            self.is_ready = beat.ready

    def _step(self):
        self._slider.publish(Float64(data=100 * self.robot.speed_factor))
        if self._fault:
            self._fault -= 1
        elif self._fault == 0 and len(self.robot.commands) == self.commands_before:
            return
        super()._step()


@pytest.fixture(scope="module", params=["topic", "action"])
def shared_bench(request, tmp_path_factory):
    with private_context() as context:
        bench = ProcessBench(context, request.param, tmp_path_factory.mktemp("messages"))
        with spinning(bench):
            try:
                yield bench
            finally:
                bench.process.kill()
                bench.process.wait()
                for cancel in bench.abandoned:
                    cancel.cancel()


@pytest.fixture
def bench(shared_bench):
    bench = shared_bench
    bench.robot.speed_factor, bench._fault = 1.0, None
    if bench.process is None or bench.process.poll() is not None:
        bench.start_control()
    eventually(lambda: bench.is_ready and bench.states)
    assert bench.run("open").code == ErrorCode.OK
    assert bench.run("home").arm.at_home
    return bench


def in_background(bench, call):
    """Send a goal that will never have a result."""
    bench.abandoned.append(cancel := CancelToken())
    bench.pool.submit(call, cancel)


def assert_nothing_is_left(bench, watchdog):
    bench.process.wait(DEADLINE_S)
    eventually(lambda: process_state(watchdog).dying or not Path(f"/proc/{watchdog}").exists())


def test_control_halts_the_arm_if_its_watchdog_dies_and_moves_only_with_a_new_one(bench):
    watchdog = bench.watchdog_pid()
    bench.at_speed(lambda: os.kill(watchdog, signal.SIGKILL))
    result = bench.move()
    assert (result.code, "watchdog" in result.message) == (ErrorCode.NOT_READY, True)
    bench.assert_braked_along_the_path()
    eventually(lambda: bench.run("home").code == ErrorCode.OK)
    os.kill(bench.watchdog_pid(), signal.SIGSTOP)
    eventually(lambda: not bench.is_ready)
    eventually(lambda: bench.is_ready)


def test_a_control_node_that_hangs_is_braked_for():
    path = Curve(np.array([HOME, HOME - 0.3])).timed(Limits.of(PROFILE))
    parameters = ArmParameters(watchdog_timeout_s=3.0)
    with private_context() as context:
        bench = Bench(context, in_process=False)
        here, joints = bench.get_namespace(), PROFILE.joint_names
        setup = Setup(
            control_pid=os.getpid(),
            node_name="watchdog",
            namespace=here,
            domain_id=context.get_domain_id(),
            use_sim_time=True,
            clock_topic=f"{here}/clock",
            joint_states_topic="joint_states",
            profile=PROFILE,
            parameters=parameters,
            create_driver=TopicArm(bench, joints).standby(),
        )
        with spinning(bench), closing(WatchdogLink(setup)) as link:
            with pytest.raises(EdgeVlaError, match="does not move the arm without"):
                link.check()
            eventually(lambda: not link.waiting_for())
            tracker = TrajectoryTracker(path, bench.robot.time_s, joints, parameters)
            link.announce(tracker, 1.0)
            link.report(tracker, 1.0)
            eventually(link.has_braked)
            # The arm never got this trajectory, so the stop must not make it jump along it.
            (stop,) = eventually(lambda: bench.robot.commands)
            assert stop.end_rad == pytest.approx(HOME, abs=0.05)


def test_a_frozen_control_node_is_braked_for_and_resumes_nothing_when_it_wakes(bench):
    bench.at_speed(lambda: bench.process.send_signal(signal.SIGSTOP))
    result = bench.pool.submit(bench.move)
    try:
        bench.assert_braked_along_the_path()
    finally:
        bench.process.send_signal(signal.SIGCONT)
    assert (result.result().code, "froze" in result.result().message) == (ErrorCode.STOPPED, True)
    assert len(bench.robot.commands) == bench.commands_before + 1
    assert bench.run("home").arm.at_home


@pytest.mark.parametrize(
    ("node", "code"), [("reasoning", ErrorCode.NOT_READY), ("lifecycle_manager", ErrorCode.STOPPED)]
)
def test_the_death_of_any_other_node_halts_the_arm(bench, node, code):
    with presence_of(bench, node).bind() as mark, bench.beating(node):
        bench.at_speed(mark.close)
        result = bench.move()
    assert (result.code, f"{node} node has died" in result.message) == (code, True)
    bench.assert_braked_along_the_path()


def test_a_death_that_another_machine_announces_halts_the_arm(bench):
    with bench.beating("reasoning"):
        bench.at_speed(lambda: setattr(bench._beat, "state", "finalized"))
        result = bench.move()
    assert (result.code, "has ended" in result.message) == (ErrorCode.NOT_READY, True)
    bench.assert_braked_along_the_path()


def test_a_kill_of_the_process_group_in_a_carry_halts_the_arm_with_its_load(bench):
    watchdog = bench.watchdog_pid()
    assert bench.run("pick", scene=SCENE, step=STEP).arm.holding
    bench.at_speed(lambda: os.killpg(bench.process.pid, signal.SIGKILL))
    in_background(bench, lambda cancel: bench.move(cancel=cancel, scene=SCENE))
    bench.assert_braked_along_the_path()
    assert bench.robot.wanted_opening_m == 0
    assert_nothing_is_left(bench, watchdog)


def test_a_crash_during_a_policy_s_chunks_halts_the_arm_whatever_the_speed_slider(bench):
    watchdog, robot = bench.watchdog_pid(), bench.robot
    robot.speed_factor = 0.5
    goal = Follow.Goal(session=1, scene=SCENE, stop_count=bench.states[-1].stop_count)
    in_background(bench, lambda cancel: bench.follow.call(goal, DEADLINE_S, cancel))

    def steer(*chunks):
        return bench.steer.call(Steer.Request(session=1, chunk=list(chunks)), DEADLINE_S)

    def swing(rad_s):
        now = eventually(lambda: (reply := steer()).following and reply)
        rows = np.array(now.joints_rad) + np.outer(np.arange(1, 21) * 0.05 * rad_s, np.eye(6)[0])
        fields = {"observed_s": now.stamp_s, "origin_rad": now.joints_rad, "grips": [False] * 20}
        count = len(robot.commands)
        steer(Chunk(period_s=0.05, positions_rad=rows.ravel().tolist(), **fields))
        eventually(lambda: len(robot.commands) > count)

    bench.at_speed(lambda: bench.process.send_signal(signal.SIGABRT))
    swing(-0.5)
    swing(-2.0)
    bench.assert_braked_along_the_path()
    assert_nothing_is_left(bench, watchdog)
