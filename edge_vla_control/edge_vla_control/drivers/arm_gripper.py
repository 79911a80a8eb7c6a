"""The built-in embodiment: a fixed arm with a gripper, driven by topics or ros2_control actions."""

from contextlib import ExitStack, closing

from edge_vla_common.protocols.embodiment import EmbodimentContext
from edge_vla_common.types.embodiment import BodyFeatures, Capability
from edge_vla_control.drivers.actions import ActionArm, ActionGripper
from edge_vla_control.drivers.gripper_effort import GripperEffort
from edge_vla_control.drivers.topics import TopicArm, TopicGripper
from edge_vla_control.drivers.ur_status import UrStatus
from edge_vla_control.parameters import ArmParameters, DriverName, GripperParameters


class ArmWithGripper:
    """An `Embodiment` with the drivers that ``arm.driver`` and ``gripper.driver`` select."""

    def __init__(self, context: EmbodimentContext) -> None:
        node, profile = context.node, context.load_profile()
        arm = ArmParameters(**context.parameters["arm"])
        gripper = GripperParameters(**context.parameters["gripper"])
        self.features = BodyFeatures(
            name=profile.name,
            capabilities=frozenset({Capability.ARM, Capability.GRIPPER}),
            joint_names=profile.joint_names,
            # An action driver may reach hardware even while the simulator runs.
            simulated=context.parameters["simulated"]
            and DriverName.ACTION not in (arm.driver, gripper.driver),
        )
        with ExitStack() as drivers:  # Closes the earlier drivers if a later one fails to start.
            self.arm = (
                ActionArm(node, profile.joint_names, arm.action)
                if arm.driver is DriverName.ACTION
                else TopicArm(node, profile.joint_names)
            )
            drivers.callback(self.arm.close)
            self.gripper = (
                ActionGripper(node, gripper.action, gripper.max_effort)
                if gripper.driver is DriverName.ACTION
                else TopicGripper(node)
            )
            drivers.callback(self.gripper.close)
            self._effort = None
            if gripper.driver is DriverName.ACTION and gripper.max_effort:
                self._effort = drivers.enter_context(closing(GripperEffort(node, gripper)))
            self._status = drivers.enter_context(closing(UrStatus(node, arm, context.safety)))
            self._drivers = drivers.pop_all()

    def waiting_for(self) -> str:
        parts = filter(None, (self.arm, self.gripper, self._status, self._effort))
        return ", ".join(filter(None, (part.waiting_for() for part in parts)))

    def halt(self) -> None:
        """Do nothing: this robot has no moving part besides the arm and the gripper."""

    def close(self) -> None:
        self._drivers.close()
