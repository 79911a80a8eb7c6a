"""A real control node, with a caller and an arm without physics, over real ROS."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from control_doubles import trajectory_of
from control_rig import FakeRobot, profile_of
from control_ros import DEADLINE_S, eventually, private_namespace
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
from edge_vla_common.ros import names, primitives, qos
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_common.ros.threads import on_executor
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.node import ControlNode
from edge_vla_interfaces.action import Manipulate
from edge_vla_interfaces.msg import ArmState, Heartbeat

FAR_POSE = pointing_down(np.array([0.4, -0.35, 0.2]), 0.0)


class Bench(Node):
    """The robot and the caller. The robot's time runs at about twice the wall's."""

    def __init__(self, context, in_process=True, **parameters):
        namespace = private_namespace()
        remap = ["--ros-args", "-r", f"/clock:={namespace}/clock"]
        super().__init__("bench", context=context, namespace=namespace)
        values = {"use_sim_time": True, "arm.joint_state_timeout_s": DEADLINE_S}
        values |= {"arm.watchdog_timeout_s": DEADLINE_S, **parameters}
        self.control = in_process and ControlNode(
            context=context,
            namespace=namespace,
            cli_args=remap,
            parameter_overrides=[Parameter(name, value=value) for name, value in values.items()],
        )
        self.robot, self.has_arm = FakeRobot(profile_of("ur5")), True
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
        if self.has_arm:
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
        stop_count = self.states[-1].stop_count if self.states else 0
        goal = Manipulate.Goal(**{"skill": skill, "stop_count": stop_count, **fields})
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
