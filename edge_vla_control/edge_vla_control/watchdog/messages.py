"""What control and its watchdog send each other. Both ends are ours, so they are pickled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from edge_vla_common.protocols.embodiment import StandbyArmDriver
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.parameters import ArmParameters
from edge_vla_description.profile import RobotProfile


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Control's first message. The topics' names are resolved, so its remappings apply."""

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
    """Where the arm was on its trajectory at a time on the robot's clock. None ends the watch.

    ``trajectory`` is set only just before control sends a command, and replaces the previous one.
    """

    stamp_s: float
    progress_s: float
    speed_factor: float
    trajectory: Trajectory | None = None


class Status(NamedTuple):
    """The watchdog's message: what it lacks in order to brake, and whether it has just braked."""

    waiting_for: str
    has_braked: bool = False
