"""The messages between the control node and its watchdog, pickled over a private socket pair."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from edge_vla_common.protocols.embodiment import StandbyArmDriver
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.parameters import ArmParameters
from edge_vla_description.profile import RobotProfile


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The control node's first message. Topic names are resolved, so they include remappings."""

    control_pid: int
    node_name: str
    namespace: str
    domain_id: int
    use_sim_time: bool
    clock_topic: str
    joint_states_topic: str
    profile: RobotProfile
    parameters: ArmParameters
    create_driver: Callable[[Any], StandbyArmDriver]


class Progress(NamedTuple):
    """Where the arm was on its trajectory at a time on the robot's clock.

    ``trajectory`` is set only just before the control node sends a command, and replaces the
    previous trajectory. When the motion ends, the node sends None in place of this message.
    """

    stamp_s: float
    progress_s: float
    speed_factor: float
    trajectory: Trajectory | None = None


class Status(NamedTuple):
    """The watchdog's message to the control node."""

    waiting_for: str  # What the watchdog still needs before it can brake. Empty when it is ready.
    has_braked: bool = False
