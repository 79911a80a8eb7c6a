"""Keep-out zones and protected things as barriers, and the test of a path against them."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.config.site_rules import Rule, SiteRules, Zone
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.model.robot_boxes import RobotBoxes, box_gaps_m
from edge_vla_control.model.shapes import bounding_solid, solids_of

# An arm follows its path within about 2 mm.
_ZONE_GAP_M = 0.003
# A load may rest on or in a protected thing, and both are measured with some error.
_LOAD_OVERLAP_M = 0.005
_STEP_RAD = 0.004
_NO_DEEPER_M = 0.001
_OVERHEAD_M = 2.0


@dataclass(frozen=True, eq=False, kw_only=True)
class KeepOutZone:
    """A solid's box, the least gaps to it, and the words for what passing it would do."""

    solid: Solid
    rule: Rule
    trespass: str
    gap_m: float
    load_gap_m: float
    entity_id: int = NO_ENTITY


def zone_solid(zone: Zone) -> Solid:
    return Solid(Shape.BOX, zone.size_m, zone.zone_to_base)


def barriers_of(
    rules: SiteRules, scene: Scene | None, without: Collection[int] = ()
) -> tuple[KeepOutZone, ...]:
    """The keep-out zones, and the protected things of a scene."""
    barriers = [
        KeepOutZone(
            solid=zone_solid(rule.zone),
            rule=rule,
            trespass="enter a keep-out zone",
            gap_m=_ZONE_GAP_M,
            load_gap_m=_ZONE_GAP_M,
        )
        for rule in rules.keep_out
    ]
    if scene is None:
        return tuple(barriers)
    for entity_id, protection in rules.protections(scene).items():
        entity = scene.entity(entity_id)
        x, y, _ = entity.center_m
        barriers += [
            KeepOutZone(
                solid=solid,
                rule=protection.rule,
                trespass=f"touch the thing at ({x:.2f}, {y:.2f}) m, which is not to be moved"
                + protection.remark,
                gap_m=0.0,
                load_gap_m=-_LOAD_OVERLAP_M,
                entity_id=entity_id,
            )
            for solid in solids_of(entity) or (bounding_solid(entity),)
            if entity_id not in without
        ]
    return tuple(barriers)


@dataclass(frozen=True, eq=False, kw_only=True)
class KeepOutZones:
    """Barriers, for a hand with this opening and load.

    Attributes:
        barriers: At least one.
        opening_m: The gap between the fingers, which is kept as clear as they are.
        load: In the tool's frame.
        margin_m: Added to every least gap.
        leaving_rad: A state that is too near already. A path may be as near, but no nearer.
    """

    barriers: tuple[KeepOutZone, ...]
    opening_m: float
    load: Solid | None = None
    margin_m: float = 0.0
    leaving_rad: FloatArray | None = None

    def breach(self, robot: RobotBoxes, path_rad: FloatArray) -> KeepOutZone | None:
        """The first barrier that a path passes."""
        slack_m = self.slack_m(robot, evenly(path_rad))
        if self.leaving_rad is not None:
            at_start_m = self.slack_m(robot, self.leaving_rad[None])
            slack_m -= np.where(at_start_m < 0, at_start_m - _NO_DEEPER_M, 0.0)
        return self.first_of(slack_m < 0)

    def slack_m(self, robot: RobotBoxes, states_rad: FloatArray) -> FloatArray:
        """What is to spare, by state, robot's box and barrier."""
        solids = [barrier.solid for barrier in self.barriers]
        return self._less_gaps(robot, robot.gaps_m(states_rad, self.opening_m, self.load, solids))

    def breach_by_hand(self, robot: RobotBoxes, tool_to_base: Transform) -> KeepOutZone | None:
        """A barrier that the hand or the load would pass at a pose, however the arm reaches it."""
        solids = [barrier.solid for barrier in self.barriers]
        gaps_m = robot.hand_gaps_m(tool_to_base, self.opening_m, self.load, solids)
        return self.first_of(self._less_gaps(robot, gaps_m) < 0)

    def breach_by_fall(self, tool_to_base: Transform) -> KeepOutZone | None:
        """A keep-out zone that lies below any part of the load, were it let go at a pose."""
        if self.load is None:
            return None
        pose, halves_m = tool_to_base @ self.load.solid_to_parent, self.load.size_m / 2
        for barrier in self.barriers:
            zone = barrier.solid
            top_m = zone.solid_to_parent[2, 3] + zone.size_m[2] / 2
            if barrier.entity_id == NO_ENTITY and top_m < pose[2, 3]:
                column = replace(zone, size_m=zone.size_m + np.array([0, 0, 2 * _OVERHEAD_M]))
                if box_gaps_m(pose[None, None], halves_m[None], [column]).item() < self.margin_m:
                    return replace(barrier, trespass="let its load go above a keep-out zone")
        return None

    def _less_gaps(self, robot: RobotBoxes, gaps_m: FloatArray) -> FloatArray:
        gaps_m[:, : robot.jaws + 1] -= [barrier.gap_m for barrier in self.barriers]
        gaps_m[:, robot.jaws + 1 :] -= [barrier.load_gap_m for barrier in self.barriers]
        return gaps_m - self.margin_m

    def first_of(self, passed: NDArray[np.bool_]) -> KeepOutZone | None:
        """The barrier of the first true value, given one for each of `slack_m`."""
        hits = np.argwhere(passed)
        return self.barriers[int(hits[0, -1])] if len(hits) else None


def evenly(path_rad: FloatArray) -> FloatArray:
    """States along a path, so close that no box can skip a barrier."""
    lengths = np.linalg.norm(np.diff(path_rad, axis=0), axis=1)
    along = np.concatenate([[0.0], np.cumsum(lengths)])
    wanted = np.linspace(0, along[-1], int(np.ceil(along[-1] / _STEP_RAD)) + 1)
    return np.column_stack([np.interp(wanted, along, joint) for joint in path_rad.T])
