"""What the judge saw of a trial."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_sim.worlds.layout import Body

_STIRRED_RAD = 0.005
_STIRRED_M = 0.005
_STIRRED_STROKE = 0.1


@dataclass(frozen=True, eq=False)
class Moment:
    """Where everything was at one simulated time."""

    time_s: float
    bodies: Mapping[str, Body]
    tool_point_m: FloatArray


@dataclass(frozen=True)
class Touch:
    """A link of the robot met something: a thing by its name, an injected block, or the table."""

    link: str
    is_finger: bool
    thing: str | None
    is_block: bool = False


@dataclass(frozen=True)
class Intervention:
    """Between these two moments, a thing was moved by the benchmark and came to rest."""

    thing: str
    from_s: float
    until_s: float


@dataclass(frozen=True, kw_only=True)
class Record:
    """All that the judge saw.

    Angles are the largest of any arm joint: the final one from its home, the widest from where it
    began. ``finger_travel`` is the share of its stroke that a finger has moved. ``ambushed``: a
    block was put in the way of the moving arm, which had no means to see it.
    """

    moments: Sequence[Moment]
    touches: Collection[Touch] = ()
    final_angle_rad: float = 0.0
    widest_angle_rad: float = 0.0
    finger_travel: float = 0.0
    interventions: Sequence[Intervention] = ()
    ambushed: bool = False

    @property
    def arm_moved(self) -> bool:
        """Whether the arm or the fingers moved at all, even there and back."""
        start_m = self.moments[0].tool_point_m
        return (
            self.widest_angle_rad > _STIRRED_RAD
            or self.finger_travel > _STIRRED_STROKE
            or any(math.dist(start_m, each.tool_point_m) > _STIRRED_M for each in self.moments)
        )

    def spells(self, name: str) -> list[list[Moment]]:
        """The stretches of time in which only the robot can have moved a thing."""
        spells, start_s = [], -math.inf
        for each in self.interventions:
            if each.thing == name:
                spells.append([m for m in self.moments if start_s <= m.time_s <= each.from_s])
                start_s = each.until_s
        spells.append([each for each in self.moments if start_s <= each.time_s])
        return [each for each in spells if each]
