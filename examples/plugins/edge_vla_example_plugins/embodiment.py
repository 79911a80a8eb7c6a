"""An example embodiment: a mock arm with no gripper, like ros2_control's mock hardware.

It plays each trajectory perfectly and publishes the joint states, so the control node needs no
robot or simulator. A driver for real hardware would write to its bus in `MockArm._publish`.
"""

import numpy as np
from sensor_msgs.msg import JointState

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.protocols.embodiment import EmbodimentContext
from edge_vla_common.ros.primitives import time_to_message
from edge_vla_common.types.embodiment import BodyFeatures, Capability
from edge_vla_common.types.trajectory import Trajectory

_PERIOD_S = 0.01


class MockArm:
    """An `ArmDriver` whose joints are exactly where they are commanded to be."""

    def __init__(self, context: EmbodimentContext) -> None:
        self._node, profile = context.node, context.load_profile()
        self._names = list(profile.joint_names)
        self._joints_rad = np.array(profile.home_rad)
        self._playing: tuple[Trajectory, float] | None = None
        self._publisher = self._node.create_publisher(JointState, "joint_states", 10)
        self._timer = self._node.create_timer(_PERIOD_S, self._publish)

    def send(self, trajectory: Trajectory) -> None:
        self._playing = (trajectory, self._now_s())

    def abandon(self, joints_rad: FloatArray) -> None:
        self._playing = None

    def check(self) -> None:
        """A mock never rejects a command."""

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_publisher(self._publisher)

    def _now_s(self) -> float:
        return float(self._node.get_clock().now().nanoseconds * 1e-9)

    def _publish(self) -> None:
        now_s = self._now_s()
        if playing := self._playing:
            trajectory, started_s = playing
            self._joints_rad = trajectory.at(now_s - started_s)[0]
        message = JointState(name=self._names, position=self._joints_rad.tolist())
        message.header.stamp = time_to_message(now_s)
        self._publisher.publish(message)


class ExampleEmbodiment:
    """Declares only an arm, so the control node refuses to pick, place, open and close."""

    gripper = None

    def __init__(self, context: EmbodimentContext) -> None:
        profile = context.load_profile()
        self.arm = MockArm(context)
        self.features = BodyFeatures(
            name=f"mock {profile.name}",
            capabilities=frozenset({Capability.ARM}),
            joint_names=profile.joint_names,
        )

    def waiting_for(self) -> str:
        return ""

    def halt(self) -> None:
        """Only the arm moves, and the control node stops the arm itself."""

    def close(self) -> None:
        self.arm.close()
