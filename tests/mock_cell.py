"""The four real nodes in a cell without physics, where a fault can be injected in under a second.

The arm, the camera and the model's server are the doubles from the packages' own tests.
"""

import contextlib
import sys
from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np
from rclpy.node import Node
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, JointState
from simulated_cell import eventually
from std_msgs.msg import Bool, Float64
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from edge_vla_agent.client import Client
from edge_vla_agent.node import AgentNode
from edge_vla_bringup.domain import private_domain
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.ros import names, primitives, qos
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_common.ros.threads import on_executor
from edge_vla_common.types.camera import Intrinsics
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.node import ControlNode
from edge_vla_interfaces.action import Manipulate
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.node import PerceptionNode
from edge_vla_reasoning.node import ReasoningNode

sys.path += [
    str(Path(__file__).parents[1] / f"edge_vla_{package}" / "test")
    for package in ("control", "perception", "reasoning")
]

from control_doubles import trajectory_of
from control_rig import FakeRobot, profile_of
from scripted_reading import faithful
from synthetic_table import Solid, card, glyph, render
from vlm_mock_server import MockServer

LIMIT_S = 60.0
MOVE = "put the red cube on the card"
CUBE = Solid((0.45, -0.15))
CARD = card((0.55, 0.15), glyph("X"))
LENS = Lens(Intrinsics(320, 240, 331.0, 331.0, 159.5, 119.5))
COARSE_LENS = Lens(Intrinsics(80, 60, 82.75, 82.75, 39.5, 29.5))
PARAMETERS = {
    PerceptionNode: {"watch_period_s": 0.0},
    ReasoningNode: {"model": "qwen2.5-vl-3b-vllm"},
    AgentNode: {"max_retries": 0, "records.enabled": False},
    ControlNode: {
        "use_sim_time": True,
        "supervisor_timeout_s": LIMIT_S,
        "arm.joint_state_timeout_s": LIMIT_S,
        "arm.watchdog_timeout_s": LIMIT_S,
        "arm.joint_state_max_age_s": 20.0,
        "arm.joint_state_max_gap_s": 20.0,
        "arm.program_running_topic": "program_running",
        "path_monitor.period_s": 0.25,
        "path_monitor.max_age_s": 20.0,
        "path_monitor.timeout_s": LIMIT_S,
        "workspace.min_m": [-1.5, -0.3, -0.02],
    },
}
# Time runs fast only while the arm moves, so that a busy machine misses no deadline in between.
_STEPS_IN_MOTION, _STEPS_AT_REST = 8, 2
_GRASP_M = 0.02


class World(Node):
    """The robot and the camera. Fingers that close around a solid carry it along."""

    def __init__(self, context, lens=LENS):
        super().__init__("world", context=context)
        self.robot = FakeRobot(profile_of("ur5"))
        self.robot.trace = deque(self.robot.trace, maxlen=5000)
        self._kinematics, self._lens = Kinematics(self.robot.profile), lens
        self._joints = self.create_publisher(JointState, "joint_states", 10)
        self._time = self.create_publisher(Clock, "/clock", 10)
        self._program = self.create_publisher(Bool, "program_running", qos.LATEST)
        self._camera = [
            self.create_publisher(Image, "camera/color/image_raw", 2),
            self.create_publisher(Image, "camera/depth/image_raw", 2),
            self.create_publisher(CameraInfo, "camera/camera_info", 2),
        ]
        self.create_subscription(Bool, "camera/trigger", self._shoot, 5)
        self._coarse = self.create_publisher(Image, "camera/coarse_depth/image_raw", 2)
        self.create_subscription(Bool, "camera/coarse_depth/trigger", self._shoot_coarse, 1)
        self.create_subscription(JointTrajectory, "arm/joint_trajectory", self._play, 10)
        self.create_subscription(Float64, "gripper/command", self._drive_fingers, 10)
        self.create_timer(0.024, self._tick)
        self.reset()

    def reset(self):
        robot = self.robot
        robot.joints, robot.blocked, robot._playing = np.array(robot.profile.home_rad), False, None
        robot.opening_m = robot.wanted_opening_m = robot.profile.gripper.max_opening_m
        robot.commands.clear()
        self.solids, self.held = [CUBE, CARD], None
        self.alter_depth = self.alter_joint_state = lambda same: same
        self.before_closing = self.after_release = self.once_carrying = lambda: None
        self.camera_runs = self.fingers_move = True
        self._paused = self.hurried = False
        self.run_program(True)

    def run_program(self, running):
        """As a UR does, the controller stands still while its program is stopped."""
        self.robot.speed_factor = float(running)
        self._program.publish(Bool(data=running))

    def pause_until_commanded(self):
        self._paused = True

    def let_go(self):
        if self.held:
            self.solids.insert(0, replace(self.held, at=tuple(self._tool_m()[:2])))
        self.held, self.robot.object_width_m = None, 0.0

    def _tool_m(self):
        return self._kinematics.tool_pose(self.robot.joints)[:3, 3]

    def _play(self, message):
        self.robot.play(trajectory_of(message))
        self._paused = False

    def _drive_fingers(self, command):
        if not self.fingers_move:
            return
        self.robot.drive_fingers(command.data)
        if self.robot.wanted_opening_m > 0:
            if self.held:
                self.let_go()
                self.after_release()
        elif not self.held:
            self.before_closing()
            gaps_m = [np.linalg.norm(each.to_base[:3, 3] - self._tool_m()) for each in self.solids]
            if min(gaps_m) < _GRASP_M:
                self.held = self.solids.pop(int(np.argmin(gaps_m)))
            self.robot.object_width_m = self.held.size[0] if self.held else 0.0

    def _tick(self):
        if self._paused:
            return
        playing = self.robot._playing
        in_motion = self.hurried or (playing and playing[1] < playing[0].duration_s)
        for _ in range(_STEPS_IN_MOTION if in_motion else _STEPS_AT_REST):
            stamp_s, joints, positions = self.robot.step()
        state = JointState(name=joints, position=[float(each) for each in positions])
        state.header.stamp = primitives.time_to_message(stamp_s)
        self._time.publish(Clock(clock=state.header.stamp))
        if state := self.alter_joint_state(state):
            self._joints.publish(state)
        if self.held and abs(self._tool_m()[1] - self.held.at[1]) > 0.01:
            event, self.once_carrying = self.once_carrying, lambda: None
            event()

    def _shoot_coarse(self, _):
        if self.camera_runs:
            depth_m = render(self.solids, lens=COARSE_LENS).depth_m
            message = primitives.image_to_message(depth_m, "32FC1")
            message.header.stamp = primitives.time_to_message(self.robot.time_s)
            self._coarse.publish(message)

    def _shoot(self, _):
        if not self.camera_runs:
            return
        frame = render(self.solids, lens=self._lens)
        messages = (
            primitives.image_to_message(frame.rgb, "rgb8"),
            primitives.image_to_message(self.alter_depth(frame.depth_m), "32FC1"),
            primitives.intrinsics_to_message(frame.intrinsics),
        )
        for publisher, message in zip(self._camera, messages, strict=True):
            message.header.stamp = primitives.time_to_message(self.robot.time_s)
            message.header.frame_id = "camera_optical_frame"
            publisher.publish(message)


def transit(node, *transitions):
    for name in transitions:
        on_executor(node, getattr(node, f"trigger_{name}")).result(LIMIT_S)


class MockCell:
    def __init__(self, resources, parameters=None):
        resources.enter_context(private_domain())
        context = resources.enter_context(private_context())
        self.model = resources.enter_context(MockServer(""))
        self.world = World(context)
        self._manipulate = ActionCaller(self.world, Manipulate, names.MANIPULATE_ACTION)
        self._forget = ServiceCaller(self.world, Trigger, names.FORGET_SCENE_SERVICE)
        resources.enter_context(spinning(self.world))
        self.nodes = {}
        for kind, given in PARAMETERS.items():
            values = given | ({"endpoint": self.model.endpoint} if kind is ReasoningNode else {})
            values |= (parameters or {}).get(kind, {})
            overrides = [Parameter(name, value=value) for name, value in values.items()]
            node = kind(context=context, parameter_overrides=overrides)
            self.nodes[node.get_name()] = node
            resources.enter_context(spinning(node))
            resources.callback(transit, node, "shutdown")
            transit(node, "configure", "activate")
        self.client = resources.enter_context(Client())

    def reset(self):
        """Restore the cube, the card, the arm at home, and a model that answers correctly."""
        self.model.script, self.model.reads = [faithful], None
        self.model.asked.clear()
        self._await_ready()
        self.manipulate("open")
        on_executor(self.world, self.world.reset).result(LIMIT_S)
        assert eventually(lambda: (arm := self.arm).at_home and not (arm.moving or arm.holding))
        assert self._forget.call(Trigger.Request(), LIMIT_S).success

    def repair(self):
        """End every fault, and leave the arm and the table as they are."""
        world = self.world
        world.alter_depth = world.alter_joint_state = lambda same: same
        world.camera_runs = world.fingers_move = True
        world.robot.blocked = False
        world.run_program(True)

    @property
    def arm(self):
        """The arm's state, as the agent last received it."""
        return self.nodes[names.AGENT_NODE]._connection.arm_state()

    def manipulate(self, skill, **fields):
        goal = Manipulate.Goal(skill=skill, stop_count=self.arm.stop_count, **fields)
        return self._manipulate.call(goal, LIMIT_S, CancelToken())

    def wait(self, robot_s):
        until_s = self.world.robot.time_s + robot_s
        self.world.hurried = True
        assert eventually(lambda: self.world.robot.time_s > until_s)
        self.world.hurried = False

    @contextlib.contextmanager
    def configured(self, name, values):
        """Run a node with other parameters."""
        node = self.nodes[name]

        def restart(parameters):
            if node.active:
                transit(node, "deactivate", "cleanup")
            node.set_parameters(parameters)
            transit(node, "configure", "activate")

        usual = node.get_parameters(list(values))
        restart([Parameter(key, value=value) for key, value in values.items()])
        try:
            yield
        finally:
            restart(usual)

    @contextlib.contextmanager
    def confirming(self):
        """Switch control's confirm mode on, without restarting the node."""
        node = self.nodes[names.CONTROL_NODE]
        usual, follower = node._settings, node._arm.follower
        node._settings = follower._parameters = usual.model_copy(update={"confirm": True})
        try:
            yield
        finally:
            node._settings = follower._parameters = usual

    def _await_ready(self):
        self.repair()
        for node in self.nodes.values():
            assert eventually(lambda node=node: not node.waiting_for()), node.waiting_for()


@contextlib.contextmanager
def mock_cell(parameters=None):
    """``parameters`` are further values, by the class of their node."""
    with contextlib.ExitStack() as resources:
        yield MockCell(resources, parameters)
