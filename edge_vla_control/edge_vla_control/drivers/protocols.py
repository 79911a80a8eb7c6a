"""What the executor needs from a driver. No call blocks: progress is read from the joint states."""

from typing import Protocol

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_control.model.trajectory import Trajectory


class Driver(Protocol):
    """What arm and gripper drivers share."""

    def waiting_for(self) -> str:
        """What must still appear before a command can be heard; empty once it can."""

    def check(self) -> None:
        """Raise ``DRIVER_FAILED`` if the controller refused or gave up the last command."""

    def close(self) -> None:
        """Release the connection. The robot keeps its last command."""


class ArmDriver(Driver, Protocol):
    """Takes joints in the profile's order."""

    def send(self, trajectory: Trajectory) -> None:
        """Start it now, in place of whatever is running."""

    def abandon(self, joints_rad: FloatArray) -> None:
        """Make the controller forget its trajectory, for an arm stopped at these joints."""


class GripperDriver(Driver, Protocol):
    """Takes commands in the gripper's own unit."""

    def send(self, command: float) -> None:
        """Drive the fingers towards a position, and keep pressing if they stall."""
