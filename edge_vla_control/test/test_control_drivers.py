"""One suite for the topic and the action drivers, then what only hardware has."""

import pytest

pytest.importorskip("rclpy")

import importlib.util
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
from control_doubles import Controller, trajectory_of
from control_rig import profile_of
from control_ros import eventually, private_namespace
from rclpy.node import Node
from std_msgs.msg import Bool, Float64, Float64MultiArray, UInt8
from trajectory_msgs.msg import JointTrajectory

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.ros import qos
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_control.drivers.actions import ActionArm, ActionGripper
from edge_vla_control.drivers.gripper_effort import GripperEffort
from edge_vla_control.drivers.topics import ARM_TOPIC, GRIPPER_TOPIC, TopicArm, TopicGripper
from edge_vla_control.drivers.ur_status import UrStatus
from edge_vla_control.model.limits import Limits
from edge_vla_control.parameters import ArmParameters, GripperParameters
from edge_vla_control.planning.timing import Curve
from edge_vla_control.safety.interlock import Interlock

PROFILE = profile_of("ur5")
HOME = np.array(PROFILE.home_rad)
MOVE = Curve(np.array([HOME, HOME - 0.3])).timed(Limits.of(PROFILE))
only_actions = pytest.mark.parametrize("bench", ["action"], indirect=True)


@pytest.fixture
def node():
    with private_context() as context:
        yield Node("drivers", context=context, namespace=private_namespace())


@pytest.fixture(params=["topic", "action"])
def bench(request, node, monkeypatch):
    bench = SimpleNamespace(trajectories=[], commands=[], arm_controller=None)
    if request.param == "topic":
        node.create_subscription(JointTrajectory, ARM_TOPIC, bench.trajectories.append, 10)
        node.create_subscription(
            Float64, GRIPPER_TOPIC, lambda m: bench.commands.append(m.data), 10
        )
        bench.arm, bench.gripper = TopicArm(node, PROFILE.joint_names), TopicGripper(node)
    else:

        def move(goal):
            bench.trajectories.append(goal.trajectory)

        def grip(goal):
            assert goal.command.max_effort == 25.0
            bench.commands.append(goal.command.position)

        bench.arm_controller = Controller(node, "FollowJointTrajectory", "arm", move, monkeypatch)
        bench.gripper_controller = Controller(node, "GripperCommand", "hand", grip, monkeypatch)
        bench.arm = ActionArm(node, PROFILE.joint_names, "arm")
        bench.gripper = ActionGripper(node, "hand", 25.0)
    with spinning(node):
        eventually(lambda: not bench.arm.waiting_for() and not bench.gripper.waiting_for())
        yield bench


def failure_of(driver):
    try:
        driver.check()
    except EdgeVlaError as error:
        return error
    return None


def test_a_trajectory_arrives_whole_to_start_now_and_end_at_rest(bench):
    bench.arm.send(MOVE)
    (message,) = eventually(lambda: bench.trajectories)
    sent = trajectory_of(message)
    assert tuple(message.joint_names) == PROFILE.joint_names
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == (0, 0)
    assert np.diff(sent.times_s).min() > 0
    assert sent.duration_s == pytest.approx(MOVE.duration_s)
    assert not sent.velocities_rad_s[-1].any()
    for time_s, positions in zip(sent.times_s, sent.positions_rad, strict=True):
        assert positions == pytest.approx(MOVE.at(time_s)[0])


def test_a_second_trajectory_takes_over_without_an_error(bench):
    bench.arm.send(MOVE)
    bench.arm.send(Curve(np.array([HOME, HOME + 0.1])).timed(Limits.of(PROFILE)))
    eventually(lambda: len(bench.trajectories) == 2)
    assert trajectory_of(bench.trajectories[1]).end_rad == pytest.approx(HOME + 0.1)
    assert not failure_of(bench.arm)


def test_abandoning_right_after_sending_leaves_nothing_to_resume(bench):
    bench.arm.send(MOVE)
    bench.arm.abandon(HOME)
    if bench.arm_controller:
        eventually(bench.arm_controller.cancelled.is_set)
    else:
        eventually(lambda: len(bench.trajectories) == 2)
        assert (trajectory_of(bench.trajectories[1]).positions_rad == HOME).all()


def test_gripper_commands_arrive_in_order(bench):
    bench.gripper.send(0.33)
    bench.gripper.send(0.0)
    eventually(lambda: bench.commands == [0.33, 0.0])


@only_actions
def test_an_aborted_trajectory_is_reported_with_the_controllers_reason(bench):
    bench.arm.send(MOVE)
    eventually(lambda: bench.trajectories)
    bench.arm_controller.abort(error_code=-4, error_string="path tolerance")
    error = eventually(lambda: failure_of(bench.arm))
    assert (error.code, "path tolerance" in error.message) == (ErrorCode.DRIVER_FAILED, True)


@only_actions
def test_a_rejected_goal_is_reported(bench):
    bench.gripper_controller.accepting = False
    bench.gripper.send(0.0)
    assert "rejected" in eventually(lambda: failure_of(bench.gripper)).message


@only_actions
@pytest.mark.parametrize("stalled", [True, False])
def test_a_gripper_goal_that_aborts_on_a_stall_is_a_grip(bench, stalled):
    bench.gripper.send(0.0)
    eventually(lambda: bench.commands)
    goal = bench.gripper._goal
    goal.failure = "pending"
    bench.gripper_controller.abort(stalled=stalled)
    eventually(lambda: goal.failure != "pending")
    assert bool(failure_of(bench.gripper)) is not stalled


def test_a_missing_message_package_is_named(node, monkeypatch):
    monkeypatch.setitem(sys.modules, "control_msgs.action", None)
    with pytest.raises(ConfigurationError, match="ros-humble-control-msgs"):
        ActionArm(node, PROFILE.joint_names, "arm")
    node.destroy_node()


def safety_mode_type(monkeypatch):
    """Upstream's type, or one that is the same on the wire: a single ``uint8 mode``."""
    if importlib.util.find_spec("ur_dashboard_msgs"):
        mode_type = importlib.import_module("ur_dashboard_msgs.msg").SafetyMode
        return mode_type, lambda mode: mode_type(mode=mode)
    for name, value in (("NORMAL", 1), ("REDUCED", 2), ("mode", UInt8.data)):
        monkeypatch.setattr(UInt8, name, value, raising=False)
    monkeypatch.setitem(sys.modules, "ur_dashboard_msgs.msg", SimpleNamespace(SafetyMode=UInt8))
    return UInt8, lambda mode: UInt8(data=mode)


def test_the_ur_status_topics_drive_the_interlock(node, monkeypatch):
    mode_type, mode = safety_mode_type(monkeypatch)
    safety = node.create_publisher(mode_type, "safety", qos.LATEST)
    program = node.create_publisher(Bool, "program", qos.LATEST)
    speed = node.create_publisher(Float64, "speed", 1)
    node.create_timer(0.05, lambda: speed.publish(Float64(data=20.0)))
    safety.publish(mode(2))
    trips = []
    interlock = Interlock(trips.append)
    topics = ArmParameters(
        safety_mode_topic="safety", program_running_topic="program", speed_scaling_topic="speed"
    )
    status = UrStatus(node, topics, interlock)
    with spinning(node), closing(status):
        eventually(lambda: status.waiting_for() == "a message on 'program'")
        assert (interlock.speed_factor, trips) == (0.2, [])
        safety.publish(mode(3))
        assert eventually(lambda: trips)[0].code is ErrorCode.PROTECTIVE_STOP
        safety.publish(mode(1))
        eventually(lambda: not failure_of(interlock))
        program.publish(Bool(data=False))
        assert "not running" in eventually(lambda: failure_of(interlock)).message


def controller_manager(node, gripper_type):
    """As ros2_control's does, it has each controller's type as a parameter."""
    manager = Node("controller_manager", context=node.context, namespace=node.get_namespace())
    manager.declare_parameter("gripper_controller.type", gripper_type)
    return manager


def test_a_controller_that_ignores_the_effort_needs_another_that_applies_it(node):
    manager = controller_manager(node, "position_controllers/GripperActionController")
    parameters, efforts = GripperParameters(max_effort=25), []
    effort = GripperEffort(node, parameters)
    with spinning(node, manager):
        eventually(lambda: "ignores gripper.max_effort" in effort.waiting_for())
        manager.create_subscription(Float64MultiArray, parameters.effort_topic, efforts.append, 1)
        assert list(eventually(lambda: efforts)[0].data) == [25.0]
        eventually(lambda: not effort.waiting_for())


def test_a_controller_that_applies_the_goals_effort_needs_no_other(node):
    manager = controller_manager(node, "effort_controllers/GripperActionController")
    effort = GripperEffort(node, GripperParameters())
    with spinning(node, manager):
        eventually(lambda: effort._controller_type)
        assert not effort.waiting_for()
