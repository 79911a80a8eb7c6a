"""The watchdog's process, which control starts with one end of a socket pair.

A robot's controller plays a trajectory to its end, whatever becomes of the sender. So this process
holds the running trajectory and a second driver, and brakes along the path if control is lost.
It sends no other command, and it exits when control does.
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

_WATCH_POLL_S = 0.015
_IDLE_POLL_S = 0.25
_DELIVERY_S = 0.5  # After braking, the node spins this long so that the command is delivered.
# The node spins only when it needs to, and until then DDS keeps the newest joint states for it.
_JOINT_STATES_QOS = QoSProfile(depth=4, reliability=ReliabilityPolicy.BEST_EFFORT)
_SPINS_TO_CATCH_UP = 8


class _Watch:
    """Follows control's reports, and brakes once if they end during a motion."""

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
        """Watch until control ends."""
        with contextlib.suppress(EOFError, OSError):
            while True:
                self._step()
        self._brake()
        while time.monotonic() < self._deliver_until:
            self._executor.spin_once(timeout_sec=_WATCH_POLL_S)

    def _step(self) -> None:
        is_delivering = time.monotonic() < self._deliver_until
        self._receive(_WATCH_POLL_S if self._trajectory or is_delivering else _IDLE_POLL_S)
        if self._trajectory and self._is_control_lost():
            # Control looks for this notice after it announces a command, and before it sends it.
            # So it either holds the command back, or has announced it by the next line.
            self._pipe.send(Status("", has_braked=True))
            self._status = None
            self._receive(0.0)
            if self._progress and self._progress.trajectory:
                # It was stopped in the middle of a command, which would jolt the arm on waking.
                os.kill(self._setup.control_pid, signal.SIGKILL)
            self._brake()
        elif not self._trajectory:
            if is_delivering or self._feed.last is None:
                self._catch_up()
            if (status := Status(self._waiting_for())) != self._status:
                self._pipe.send(status)
                self._status = status

    def _receive(self, timeout_s: float) -> None:
        # Waits are counted instead of clock time, so a pause of the whole machine is no silence.
        self._silence_s += timeout_s
        while self._pipe.poll(timeout_s):
            self._progress, self._silence_s, timeout_s = self._pipe.recv(), 0.0, 0.0
            self._trajectory = self._progress and (self._progress.trajectory or self._trajectory)

    def _is_control_lost(self) -> bool:
        is_silent = self._silence_s > self._setup.parameters.watchdog_timeout_s
        return is_silent or any(process_state(self._setup.control_pid))

    def _waiting_for(self) -> str:
        missing = self._driver.waiting_for() or ("" if self._feed.last else "joint states")
        return missing and f"its watchdog to find {missing}"

    def _brake(self) -> None:
        trajectory, progress, setup = self._trajectory, self._progress, self._setup
        if trajectory is None or progress is None:
            return
        self._trajectory, self._feed = None, self._new_feed()
        self._catch_up()
        names, factor = setup.profile.joint_names, progress.speed_factor
        tracker = TrajectoryTracker(trajectory, progress.stamp_s, names, setup.parameters)
        tracker.progress_s = progress.progress_s
        # The controller's speed slider would slow the stop too, so compensate for it.
        braking = Limits.of(setup.profile).braking_rad_s2 / factor**2
        self._driver.send(tracker.stop_after_gap(self._feed.last, self._now_s(), factor, braking))
        self._catch_up()
        self._deliver_until = time.monotonic() + _DELIVERY_S
        self._node.get_logger().error("Control died or froze during a motion. Braking the arm.")

    def _catch_up(self) -> None:
        for _ in range(_SPINS_TO_CATCH_UP):
            self._executor.spin_once(timeout_sec=0.0)

    def _new_feed(self) -> JointFeed:
        setup = self._setup
        return JointFeed(setup.profile, setup.parameters, self._now_s, has_gripper=False)

    def _now_s(self) -> float:
        return float(self._node.get_clock().now().nanoseconds * 1e-9)

    def _on_joint_state(self, message: JointState) -> None:
        self._feed.update(seconds_of(message.header.stamp), message.name, message.position)


def main(pipe: Connection) -> None:
    # The signals that end a stack must leave it time to brake.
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
        watch, presence = _Watch(node, setup, pipe), presence_of(node, setup.node_name)
        gc.freeze()
        # A dead control's watchdog may still be braking. Control moves only once this one reports.
        while presence.is_here() and os.getppid() == setup.control_pid:
            time.sleep(_WATCH_POLL_S)
        with presence.bind():
            watch.run()
        node.destroy_node()


if __name__ == "__main__":
    main(Connection(int(sys.argv.pop())))
