"""The extension point for a robot: an embodiment declares its features and supplies its drivers.

Register a class that takes an `EmbodimentContext` under `ENTRY_POINT_GROUP`, and select it with the
control node's parameter ``embodiment``. The node creates it on configure, publishes its features,
and refuses any motion primitive that needs a capability which the robot lacks.

Drivers only send commands. The control node plans each motion, checks its safety, and monitors it
on the topic ``joint_states``. If nothing else publishes that topic, the embodiment must.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.embodiment import BodyFeatures
from edge_vla_common.types.trajectory import Trajectory

ENTRY_POINT_GROUP = "edge_vla.embodiments"


class ArmDriver(Protocol):
    """Commands an arm, with joints in the profile's order. Calls come from a worker thread."""

    def send(self, trajectory: Trajectory) -> None:
        """Start a trajectory now, replacing the running one. It must not block."""

    def abandon(self, joints_rad: FloatArray) -> None:
        """Discard the trajectory, so that the arm, stopped at ``joints_rad``, cannot resume it."""

    def check(self) -> None:
        """Raise ``DRIVER_FAILED`` if the controller rejected or aborted the last command."""


@runtime_checkable
class StandbyArmDriver(ArmDriver, Protocol):
    """An `ArmDriver` whose controller keeps executing a trajectory if the control node dies.

    The watchdog process creates a second instance of the driver, and brakes the arm through it.
    A driver that streams setpoints from the control node needs no standby: the setpoints just stop.
    """

    def standby(self) -> Callable[[Any], "StandbyArmDriver"]:
        """A picklable function that creates a driver of the same arm on another ``rclpy`` node."""

    def waiting_for(self) -> str:
        """Name the missing connection, or return "" once commands can be sent."""


class GripperDriver(Protocol):
    """Commands a gripper, in the unit of the profile's ``openings``."""

    def send(self, command: float) -> None:
        """Drive the fingers to a position, and keep pressing if they stall. It must not block."""

    def check(self) -> None:
        """Raise ``DRIVER_FAILED`` if the controller rejected or aborted the last command."""


class SafetyStatus(Protocol):
    """Where an embodiment reports the robot's own safety state. A stop ends the running goal."""

    def report(self, source: str, reason: str) -> None:
        """Forbid motion, with ``reason`` as a sentence. An empty reason allows motion again."""

    def report_speed(self, source: str, factor: float) -> None:
        """Report the rate, from 0 to 1, at which the controller plays trajectories."""


class ArmProfile(Protocol):
    """The part of a robot profile that drivers need."""

    @property
    def name(self) -> str:
        """The profile's name."""

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The arm's joints, from the base outwards."""

    @property
    def home_rad(self) -> tuple[float, ...]:
        """The home position of each of those joints."""


@dataclass(frozen=True, kw_only=True)
class EmbodimentContext:
    """What the control node gives to an embodiment.

    Attributes:
        node: The ``rclpy`` node, on which to create publishers, clients, timers and parameters.
        parameters: The control node's parameters, with each group as a nested mapping.
        load_profile: Returns the profile that the parameter ``robot`` names. A robot with no arm
            need not call it, and then needs no profile.
        safety: Receives the robot's protective stops and speed scaling.
    """

    node: Any
    parameters: Mapping[str, Any]
    load_profile: Callable[[], ArmProfile]
    safety: SafetyStatus


class Embodiment(Protocol):
    """A robot's features and drivers. The constructor must not move the robot or wait for it."""

    @property
    def features(self) -> BodyFeatures:
        """The robot's name and capabilities. An arm's joint names must match the robot profile.

        Set ``simulated`` only if no command can reach real hardware.
        """

    @property
    def arm(self) -> ArmDriver | None:
        """The arm's driver, or None if the features have no ``ARM``."""

    @property
    def gripper(self) -> GripperDriver | None:
        """The gripper's driver, or None if the features have no ``GRIPPER``."""

    def waiting_for(self) -> str:
        """Name the connections that are still missing, or return "" once commands can be sent."""

    def halt(self) -> None:
        """Stop any part other than the arm and the gripper, which the control node stops itself.

        It is called on every stop request, safety stop and deactivation, and must not block.
        """

    def close(self) -> None:
        """Destroy what was created on the node. The robot keeps its last command."""
