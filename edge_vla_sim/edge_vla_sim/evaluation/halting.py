"""How an arm came to a stand, from the simulator's own joint states."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from edge_vla_description.profile import RobotProfile
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.transport import GazeboNode, seconds_of

_STANDING_RAD_S = 0.03
_STANDING_FOR_S = 0.1
_RESUMED_RAD = 0.01
_RATE_HZ = 200


class JointSample(NamedTuple):
    """The arm's joints at one simulated time, and the speed of the fastest."""

    time_s: float
    positions_rad: tuple[float, ...]
    speed_rad_s: float


@dataclass(frozen=True)
class Halt:
    """``stop_s`` is simulated time from the request until the arm stood. None: it never did."""

    speed_rad_s: float
    stop_s: float | None
    resumed: bool


def measure_halt(samples: Sequence[JointSample]) -> Halt:
    """The first sample is the last one before the request."""
    asked, stood = samples[0], None
    for index, sample in enumerate(samples):
        if sample.speed_rad_s >= _STANDING_RAD_S:
            stood = None
        elif stood is None:
            stood = sample
        elif sample.time_s - stood.time_s >= _STANDING_FOR_S:
            drift = max(math.dist(e.positions_rad, stood.positions_rad) for e in samples[index:])
            return Halt(asked.speed_rad_s, stood.time_s - asked.time_s, drift > _RESUMED_RAD)
    return Halt(asked.speed_rad_s, None, resumed=False)


class HaltTimer:
    """Hears the joints ahead of the relay, so it sees them even while the stack does not."""

    def __init__(self, robot: RobotProfile) -> None:
        self._names = robot.joint_names
        self._samples: list[JointSample] = []
        self._asked: int | None = None
        self._node = GazeboNode()

    def listen(self) -> None:
        """Call it some moments before `start`. Listening costs too much to do it in every trial."""
        self._node.subscribe(topics.EVERY_JOINT_STATE, "Model", self._hear, _RATE_HZ)

    def close(self) -> None:
        self._node.close()

    @property
    def speed_rad_s(self) -> float:
        return self._samples[-1].speed_rad_s if self._samples else 0.0

    @property
    def is_started(self) -> bool:
        return self._asked is not None

    def start(self) -> None:
        """Call it just before the request. Any lag in hearing then counts against the stack."""
        self._asked = max(len(self._samples) - 1, 0)

    def halt(self) -> Halt | None:
        """None unless it was started."""
        samples = [] if self._asked is None else self._samples[self._asked :]
        return measure_halt(samples) if samples else None

    def _hear(self, state: Any) -> None:
        axes = [joint.axis1 for joint in state.joint if joint.name in self._names]
        positions, speed = tuple(e.position for e in axes), max(abs(e.velocity) for e in axes)
        self._samples.append(JointSample(seconds_of(state.header.stamp), positions, speed))
