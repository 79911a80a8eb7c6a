"""The watchdog's process, which the control node starts with one end of a socket pair.

A robot's controller plays a trajectory to its end, even if the sender dies. So this process holds
the running trajectory and a second driver, and brakes along the path if the control node dies or
freezes. It sends no other command, and it exits when the control node does.
"""

import contextlib
import gc
import os
import signal
import sys
import time
from multiprocessing.connection import Connection

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from edge_vla_common.ros.calls import presence_of
from edge_vla_common.ros.presence import process_state
from edge_vla_common.ros.primitives import seconds_of
from edge_vla_common.ros.spinning import private_context
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.execution.joint_feed import JointFeed
from edge_vla_control.execution.tracking import TrajectoryTracker
from edge_vla_control.model.limits import Limits
from edge_vla_control.watchdog.messages import Progress, Setup, Status

_ACTIVE_POLL_S = 0.015
_IDLE_POLL_S = 0.25
_DELIVERY_TIME_S = 0.5  # The node spins this long after braking, to deliver the command.
# This node spins only when needed. Meanwhile DDS queues the newest joint states.
_JOINT_STATES_QOS = QoSProfile(depth=4, reliability=ReliabilityPolicy.BEST_EFFORT)
_MAX_PENDING_CALLBACKS = 8


class _MotionMonitor:
    """Receives the control node's progress reports, and brakes if they cease during a motion."""

    def __init__(self, node: Node, setup: Setup, pipe: Connection) -> None:
        self._node, self._setup, self._pipe = node, setup, pipe
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._driver = setup.create_driver(node)
        self._feed = self._new_feed()
        topic = setup.joint_states_topic
        node.create_subscription(JointState, topic, self._on_joint_state, _JOINT_STATES_QOS)
        self._trajectory: Trajectory | None = None
        self._progress: Progress | None = None
        self._silence_s = self._deliver_until = 0.0
        self._status: Status | None = None

    def run(self) -> None:
        """Monitor until the control node closes the pipe, then brake any running motion."""
        with contextlib.suppress(EOFError, OSError):
            while True:
                self._step()
        self._brake()
        while time.monotonic() < self._deliver_until:
            self._executor.spin_once(timeout_sec=_ACTIVE_POLL_S)

    def _step(self) -> None:
        is_delivering = time.monotonic() < self._deliver_until
        self._receive(_ACTIVE_POLL_S if self._trajectory or is_delivering else _IDLE_POLL_S)
        if self._trajectory and self._is_control_lost():
            # The control node checks for this notice between announcing a command and sending it.
            # So the node either withholds its command, or `_receive` below finds the announcement.
            self._pipe.send(Status("", has_braked=True))
            self._status = None
            self._receive(0.0)
            if self._progress and self._progress.trajectory:
                # The control node froze while sending. Kill it, or its command could jolt the arm.
                os.kill(self._setup.control_pid, signal.SIGKILL)
            self._brake()
        elif not self._trajectory:
            if is_delivering or self._feed.last is None:
                self._spin_pending()
            if (status := Status(self._waiting_for())) != self._status:
                self._pipe.send(status)
                self._status = status

    def _receive(self, timeout_s: float) -> None:
        # Add up the timeouts, not clock time, so that a pause of the whole machine is not counted.
        self._silence_s += timeout_s
        while self._pipe.poll(timeout_s):
            self._progress, self._silence_s, timeout_s = self._pipe.recv(), 0.0, 0.0
            if self._progress is None:  # The motion has ended.
                self._trajectory = None
            elif self._progress.trajectory:
                self._trajectory = self._progress.trajectory

    def _is_control_lost(self) -> bool:
        is_silent = self._silence_s > self._setup.parameters.watchdog_timeout_s
        return is_silent or any(process_state(self._setup.control_pid))

    def _waiting_for(self) -> str:
        missing = self._driver.waiting_for() or ("" if self._feed.last else "joint states")
        return f"its watchdog to find {missing}" if missing else ""

    def _brake(self) -> None:
        trajectory, progress, setup = self._trajectory, self._progress, self._setup
        if trajectory is None or progress is None:
            return
        self._trajectory, self._feed = None, self._new_feed()
        self._spin_pending()
        names, factor = setup.profile.joint_names, progress.speed_factor
        tracker = TrajectoryTracker(trajectory, progress.stamp_s, names, setup.parameters)
        tracker.progress_s = progress.progress_s
        # The controller's speed slider would slow the stop too, so compensate for it.
        braking_rad_s2 = Limits.of(setup.profile).braking_rad_s2 / factor**2
        stop = tracker.stop_after_gap(self._feed.last, self._now_s(), factor, braking_rad_s2)
        self._driver.send(stop)
        self._spin_pending()
        self._deliver_until = time.monotonic() + _DELIVERY_TIME_S
        self._node.get_logger().error("Control died or froze during a motion. Braking the arm.")

    def _spin_pending(self) -> None:
        for _ in range(_MAX_PENDING_CALLBACKS):
            self._executor.spin_once(timeout_sec=0.0)

    def _new_feed(self) -> JointFeed:
        setup = self._setup
        return JointFeed(setup.profile, setup.parameters, self._now_s, has_gripper=False)

    def _now_s(self) -> float:
        return float(self._node.get_clock().now().nanoseconds * 1e-9)

    def _on_joint_state(self, message: JointState) -> None:
        self._feed.update(seconds_of(message.header.stamp), message.name, message.position)


def main(pipe: Connection) -> None:
    # Ignore shutdown signals, so that this process outlives the other nodes and can still brake.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    setup: Setup = pipe.recv()
    with private_context(setup.domain_id) as context:
        node = Node(
            setup.node_name,
            context=context,
            namespace=setup.namespace,
            cli_args=["--ros-args", "-r", f"/clock:={setup.clock_topic}"],
            parameter_overrides=[Parameter("use_sim_time", value=setup.use_sim_time)],
            start_parameter_services=False,
        )
        monitor, presence = _MotionMonitor(node, setup, pipe), presence_of(node, setup.node_name)
        gc.freeze()  # Shortens garbage collections, which could delay braking.
        # Wait for a previous control node's watchdog, which may still be braking. The new control
        # node does not move the arm until this watchdog reports that it is ready.
        while presence.is_here() and os.getppid() == setup.control_pid:
            time.sleep(_ACTIVE_POLL_S)
        with presence.bind():
            monitor.run()
        node.destroy_node()


if __name__ == "__main__":
    main(Connection(int(sys.argv.pop())))
