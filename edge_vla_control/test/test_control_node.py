"""The node over real ROS, with its real planning process, driving an arm without physics."""

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("roboplan")

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
from control_doubles import trajectory_of
from control_rig import FakeRobot, profile_of
from control_ros import DEADLINE_S, eventually, private_namespace
from control_scenes import box_and_card, step_of
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from rclpy.node import Node
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ErrorCode
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.ros import conversions, names, primitives, qos
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller, presence_of
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_common.ros.threads import on_executor
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.node import ControlNode
from edge_vla_interfaces.action import Manipulate
from edge_vla_interfaces.msg import ArmState, Heartbeat

SCENE = conversions.scene_to_message(box_and_card())
STEP = conversions.step_to_message(step_of())
FAR_POSE = pointing_down(np.array([0.4, -0.35, 0.2]), 0.0)


class Bench(Node):
    """The robot and the caller. The robot's time runs at about twice the wall's."""

    def __init__(self, context, **parameters):
        namespace = private_namespace()
        remap = ["--ros-args", "-r", f"/clock:={namespace}/clock"]
        super().__init__("bench", context=context, namespace=namespace)
        values = {"use_sim_time": True, "arm.joint_state_timeout_s": DEADLINE_S, **parameters}
        self.control = ControlNode(
            context=context,
            namespace=namespace,
            cli_args=remap,
            parameter_overrides=[Parameter(name, value=value) for name, value in values.items()],
        )
        self.robot = FakeRobot(profile_of("ur5"))
        self.states, self.paths, self.stages = [], [], []
        self.on_step = lambda: None
        self.pool = ThreadPoolExecutor()
        self._joints = self.create_publisher(JointState, "joint_states", 10)
        self._time = self.create_publisher(Clock, "clock", 10)
        self.create_subscription(
            JointTrajectory, "arm/joint_trajectory", lambda m: self.robot.play(trajectory_of(m)), 10
        )
        self.create_subscription(
            Float64, "gripper/command", lambda m: self.robot.drive_fingers(m.data), 10
        )
        self.create_subscription(ArmState, names.ARM_STATE_TOPIC, self.states.append, qos.LATEST)
        self.create_subscription(Path, names.PLANNED_PATH_TOPIC, self.paths.append, qos.LATEST)
        self._beat = None
        self._beats = self.create_publisher(Heartbeat, names.HEARTBEAT_TOPIC, qos.HEARTBEAT)
        self.create_timer(0.015, self._step)
        self._manipulate = ActionCaller(self, Manipulate, names.MANIPULATE_ACTION)
        self.stop = ServiceCaller(self, Trigger, names.STOP_SERVICE)
        self.confirm = ServiceCaller(self, SetBool, names.CONFIRM_SERVICE)

    def _step(self):
        stamp_s, joints, positions = [self.robot.step() for _ in range(3)][-1]
        message = JointState(name=joints, position=[float(each) for each in positions])
        message.header.stamp = primitives.time_to_message(stamp_s)
        self._time.publish(Clock(clock=message.header.stamp))
        self._joints.publish(message)
        if beat := self._beat:
            self._beats.publish(beat)
        self.on_step()

    @contextmanager
    def beating(self, node, state="active", run_id=0):
        self._beat = Heartbeat(node=node, state=state, run_id=run_id)
        yield
        self._beat = None

    def run(self, skill, cancel=None, **fields):
        goal = Manipulate.Goal(
            **{"skill": skill, "stop_count": self.states[-1].stop_count, **fields}
        )
        return self._manipulate.call(
            goal, DEADLINE_S, cancel or CancelToken(), lambda f: self.stages.append(f.stage)
        )

    def move(self, pose=FAR_POSE, frame="base_link", **fields):
        stamped = PoseStamped(pose=primitives.pose_to_message(pose))
        stamped.header.frame_id = frame
        return self.run("move_to_pose", tool_pose=stamped, **fields)

    def once_fast(self, action):
        """Act on the executor's thread when the arm has picked up speed."""

        def on_step():
            if np.abs(self.robot.trace[-1][1] - self.robot.trace[-2][1]).max() > 0.005:
                self.on_step = lambda: None
                action()

        self.on_step = on_step


def running_bench(**parameters):
    with private_context() as context:
        bench = Bench(context, **parameters)
        control = bench.control
        control.trigger_configure()
        control.trigger_activate()
        assert "joint states" in control.waiting_for()
        with spinning(bench, control):
            eventually(lambda: bench.states and not control.waiting_for())
            assert not bench.robot.commands
            yield bench
            on_executor(control, control.trigger_shutdown).result(DEADLINE_S)


@pytest.fixture(scope="module")
def shared_bench():
    yield from running_bench(supervisor_timeout_s=DEADLINE_S)


@pytest.fixture
def bench(shared_bench):
    assert shared_bench.run("home").arm.at_home
    return shared_bench


def test_a_stop_in_mid_carry_keeps_the_grip_and_refuses_older_goals(bench):
    picked = bench.run("pick", scene=SCENE, step=STEP)
    assert (picked.code, picked.arm.held_id, picked.arm.header.frame_id) == (0, 1, "base_link")
    assert len(picked.planned_tool_pose) == len(picked.reached_tool_pose) == 1
    replies = []
    bench.once_fast(
        lambda: replies.append(bench.pool.submit(bench.stop.call, Trigger.Request(), DEADLINE_S))
    )
    stopped = bench.run("place", scene=SCENE, step=STEP)
    assert (stopped.code, stopped.arm.holding, stopped.arm.moving) == (
        ErrorCode.STOPPED,
        True,
        False,
    )
    assert replies[0].result().success
    trace = stopped.joint_trace
    assert len(trace.positions_rad) == 6 * len(trace.stamps_s) > 12
    assert trace.stamps_s[0] >= picked.joint_trace.stamps_s[-1]
    assert (len(stopped.planned_tool_pose), len(stopped.reached_tool_pose)) == (1, 0)
    count = picked.arm.stop_count
    assert bench.run("home", stop_count=count).code == ErrorCode.STOPPED
    placed = bench.run("place", scene=SCENE, step=STEP, stop_count=count + 1)
    assert (placed.code, placed.arm.holding) == (0, False)
    assert {"planning", "moving", "gripping"} <= set(bench.stages)
    assert any(state.moving and state.body for state in bench.states)
    assert bench.paths[-1].poses


def test_a_cancel_halts_the_arm(bench):
    cancel = CancelToken()
    bench.once_fast(cancel.cancel)
    result = bench.move(cancel=cancel)
    assert (result.code, result.arm.moving) == (ErrorCode.CANCELLED, False)
    assert result.arm.tool_pose.position.y > -0.3


def test_a_silent_supervisor_halts_the_arm(bench, monkeypatch):
    robot = bench.control._robot
    impatient = robot.parameters.model_copy(update={"supervisor_timeout_s": 0.1})
    monkeypatch.setattr(robot, "parameters", impatient)
    result = bench.move(supervisor="agent")
    assert (result.code, "heartbeat" in result.message) == (ErrorCode.STOPPED, True)


def test_a_dead_supervisor_halts_the_carry_at_once_and_the_grip_is_kept(bench):
    assert bench.run("pick", scene=SCENE, step=STEP).arm.holding
    with presence_of(bench, "agent").show() as mark:
        bench.once_fast(mark.close)
        result = bench.run("place", scene=SCENE, step=STEP, supervisor="agent")
    assert (result.code, "has died" in result.message) == (ErrorCode.STOPPED, True)
    assert (result.arm.holding, result.arm.moving) == (True, False)
    assert bench.run("place", scene=SCENE, step=STEP).code == ErrorCode.OK


def test_a_restarted_supervisor_does_not_answer_for_the_old_goal(bench):
    with bench.beating("agent", "unconfigured"):
        result = bench.move(supervisor="agent")
    assert (result.code, "restarted" in result.message) == (ErrorCode.STOPPED, True)


def test_a_restart_is_noticed_though_the_first_heartbeats_were_lost(bench):
    with bench.beating("agent"), ExitStack() as later:
        bench.once_fast(lambda: later.enter_context(bench.beating("agent", run_id=1)))
        result = bench.move(supervisor="agent")
    assert (result.code, "restarted" in result.message) == (ErrorCode.STOPPED, True)


def test_both_base_frames_reach_the_same_spot_and_no_frame_is_refused(bench):
    half_turn = transform_from_rpy((0, 0, 0), (0, 0, np.pi))
    for pose, frame in ((FAR_POSE, "base_link"), (half_turn @ FAR_POSE, "base")):
        reached = primitives.pose_from_message(bench.move(pose, frame).arm.tool_pose)
        assert reached == pytest.approx(FAR_POSE, abs=0.005)
    assert bench.move(frame="").code == ErrorCode.INVALID_INPUT


@pytest.mark.parametrize(("skill", "words"), [("juggle", "no skill"), ("pick", "needs a step")])
def test_a_bad_goal_is_explained(bench, skill, words):
    result = bench.run(skill)
    assert (result.code, words in result.message) == (ErrorCode.INVALID_INPUT, True)


@pytest.fixture
def confirming_bench():
    yield from running_bench(confirm=True)


def test_confirm_mode_moves_only_on_a_yes(confirming_bench):
    bench = confirming_bench

    def answer(yes):
        return bench.confirm.call(SetBool.Request(data=yes), DEADLINE_S).success

    def previewed():
        bench.stages.clear()
        result = bench.pool.submit(bench.move)
        eventually(lambda: "confirming" in bench.stages and bench.paths)
        return result

    assert not answer(True)
    result = previewed()
    assert bench.run("open").code == ErrorCode.BUSY
    assert answer(False)
    assert result.result().code == ErrorCode.CANCELLED
    assert not bench.robot.commands
    result = previewed()
    assert answer(True)
    assert result.result().code == ErrorCode.OK
    result = previewed()
    on_executor(bench.control, bench.control.trigger_deactivate)
    assert result.result().code == ErrorCode.STOPPED
    assert bench.run("home").code == ErrorCode.NOT_READY
