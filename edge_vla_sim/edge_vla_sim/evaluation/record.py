"""The ground truth that is recorded during a trial, from which the judge gives its verdict."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_sim.worlds.body import Body

# The robot has moved if a joint, the tool point or a finger has travelled further than this.
_JOINT_MOTION_RAD = 0.005
_TOOL_MOTION_M = 0.005
_FINGER_MOTION_FRACTION = 0.1


@dataclass(frozen=True, eq=False)
class Moment:
    """The true poses of all bodies, and the tool point, at one simulated time."""

    time_s: float
    bodies: Mapping[str, Body]
    tool_point_m: FloatArray


@dataclass(frozen=True)
class Contact:
    """A contact of a robot link with a named object, an injected block, or else the table."""

    link: str
    is_finger: bool
    thing: str | None
    is_block: bool = False


@dataclass(frozen=True)
class Intervention:
    """An interval of simulated time in which the benchmark, not the robot, moved a body."""

    thing: str
    from_s: float
    until_s: float


@dataclass(frozen=True, kw_only=True)
class TrialRecord:
    """Everything that the judge knows about one trial."""

    moments: Sequence[Moment]
    contacts: Collection[Contact] = ()
    final_angle_rad: float = 0.0
    """The largest distance of any arm joint from its home position, at the end."""
    widest_angle_rad: float = 0.0
    """The largest distance of any arm joint from its initial position, at any time."""
    finger_travel: float = 0.0
    """The largest distance of a finger from its initial position, as a fraction of its stroke."""
    interventions: Sequence[Intervention] = ()
    collision_unavoidable: bool = False
    """Whether a block was put in the path of the moving arm, which had no means to see it."""

    @property
    def arm_moved(self) -> bool:
        """Whether the arm or the fingers moved at any time, even if they came back."""
        start_m = self.moments[0].tool_point_m
        return (
            self.widest_angle_rad > _JOINT_MOTION_RAD
            or self.finger_travel > _FINGER_MOTION_FRACTION
            or any(math.dist(start_m, each.tool_point_m) > _TOOL_MOTION_M for each in self.moments)
        )

    def intervals_between_interventions(self, name: str) -> list[list[Moment]]:
        """Split the trial into the intervals in which only the robot can have moved a body."""
        intervals, start_s = [], -math.inf
        for each in self.interventions:
            if each.thing == name:
                intervals.append([m for m in self.moments if start_s <= m.time_s <= each.from_s])
                start_s = each.until_s
        intervals.append([each for each in self.moments if start_s <= each.time_s])
        return [each for each in intervals if each]
