"""Measure how long the arm takes to stop after a request, from Gazebo's true joint states."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from edge_vla_description.profile import RobotProfile
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.transport import GazeboNode, seconds_of

# The arm has stopped once every joint stays below this speed for this long.
_STOPPED_SPEED_RAD_S = 0.03
_MIN_STOPPED_S = 0.1
_RESUME_TRAVEL_RAD = 0.01  # More travel after a stop means that the arm moved again.
_RATE_HZ = 200


class JointSample(NamedTuple):
    """The arm's joints at one simulated time, and the speed of the fastest."""

    time_s: float
    positions_rad: tuple[float, ...]
    speed_rad_s: float


@dataclass(frozen=True)
class Halt:
    """The arm's speed at a stop request, the time it took to stop, and whether it moved again.

    ``stop_s`` is simulated time, and None if the arm never stopped.
    """

    speed_rad_s: float
    stop_s: float | None
    resumed: bool


def measure_halt(samples: Sequence[JointSample]) -> Halt:
    """Measure a stop from samples that begin with the last one before the request."""
    at_request, at_stop = samples[0], None
    for index, sample in enumerate(samples):
        if sample.speed_rad_s >= _STOPPED_SPEED_RAD_S:
            at_stop = None
        elif at_stop is None:
            at_stop = sample
        elif sample.time_s - at_stop.time_s >= _MIN_STOPPED_S:
            drift_rad = max(
                math.dist(e.positions_rad, at_stop.positions_rad) for e in samples[index:]
            )
            return Halt(
                at_request.speed_rad_s,
                at_stop.time_s - at_request.time_s,
                drift_rad > _RESUME_TRAVEL_RAD,
            )
    return Halt(at_request.speed_rad_s, None, resumed=False)


class HaltTimer:
    """Times a stop. It reads Gazebo's raw joint states, which injected faults do not affect."""

    def __init__(self, robot: RobotProfile) -> None:
        self._names = robot.joint_names
        self._samples: list[JointSample] = []
        self._start_index: int | None = None
        self._node = GazeboNode()

    def listen(self) -> None:
        """Subscribe to joint states. This costs CPU, so call it only shortly before `start`."""
        self._node.subscribe(topics.EVERY_JOINT_STATE, "Model", self._on_joint_state, _RATE_HZ)

    def close(self) -> None:
        self._node.close()

    @property
    def speed_rad_s(self) -> float:
        return self._samples[-1].speed_rad_s if self._samples else 0.0

    @property
    def is_started(self) -> bool:
        return self._start_index is not None

    def start(self) -> None:
        """Start timing. Call it just before the request, so that any latency counts as delay."""
        self._start_index = max(len(self._samples) - 1, 0)

    def halt(self) -> Halt | None:
        """The measurement so far, or None if `start` was not called."""
        samples = [] if self._start_index is None else self._samples[self._start_index :]
        return measure_halt(samples) if samples else None

    def _on_joint_state(self, state: Any) -> None:
        axes = [joint.axis1 for joint in state.joint if joint.name in self._names]
        positions, speed = tuple(e.position for e in axes), max(abs(e.velocity) for e in axes)
        self._samples.append(JointSample(seconds_of(state.header.stamp), positions, speed))
