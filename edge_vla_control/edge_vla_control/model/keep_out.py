"""Keep-out zones and protected entities as boxes, and the tests of the robot against them."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.config.site_rules import Rule, SiteRules, Zone
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_common.types.solid import Load, Shape, Solid
from edge_vla_control.model.robot_boxes import RobotBoxes, box_gaps_m
from edge_vla_control.model.shapes import bounding_solid, solids_of

_ZONE_GAP_M = 0.003  # The gap kept from a zone, since the arm tracks its path only to about 2 mm.
# A load may overlap a protected entity by this much, to rest on it despite measurement error.
_LOAD_OVERLAP_M = 0.005
_STEP_RAD = 0.004  # The spacing of the states that are checked along a path.
_ESCAPE_SLACK_M = 0.001  # An arm that leaves a zone may get this much closer than at its start.
_OVERHEAD_M = 2.0  # A load may not be released up to this far above a zone.


@dataclass(frozen=True, eq=False)
class KeepOutZone:
    """A box that the robot must stay out of."""

    solid: Solid  # The box, in the base frame.
    rule: Rule
    violation: str  # Completes the sentence "The arm would ...".
    gap_m: float  # The smallest allowed distance from the robot.
    load_gap_m: float  # The smallest allowed distance from the load. If negative, they may overlap.
    entity_id: int = NO_ENTITY  # The entity that the zone protects, if any.


def zone_solid(zone: Zone) -> Solid:
    return Solid(Shape.BOX, zone.size_m, zone.zone_to_base)


def keep_out_zones(
    rules: SiteRules, scene: Scene | None, without: Collection[int] = ()
) -> tuple[KeepOutZone, ...]:
    """The rules' fixed zones, and zones around the scene's protected entities."""
    zones = [
        KeepOutZone(zone_solid(rule.zone), rule, "enter a keep-out zone", _ZONE_GAP_M, _ZONE_GAP_M)
        for rule in rules.keep_out
    ]
    if scene is None:
        return tuple(zones)
    for entity_id, protection in rules.protections(scene).items():
        entity = scene.entity(entity_id)
        x, y, _ = entity.center_m
        violation = f"touch the thing at ({x:.2f}, {y:.2f}) m, which is not to be moved"
        violation += protection.remark
        zones += [
            KeepOutZone(solid, protection.rule, violation, 0.0, -_LOAD_OVERLAP_M, entity_id)
            for solid in solids_of(entity) or (bounding_solid(entity),)
            if entity_id not in without
        ]
    return tuple(zones)


@dataclass(frozen=True, eq=False, kw_only=True)
class KeepOutZones:
    """Keep-out zones, with the state of the gripper that is checked against them."""

    zones: tuple[KeepOutZone, ...]  # Never empty.
    opening_m: float  # The gap between the fingers. That space must stay clear too.
    load: Load = ()  # What the gripper holds, in the tool frame.
    margin_m: float = 0.0  # Added to every required gap.
    # A start state that is already too close to a zone. A path from it must not get closer.
    escape_start_rad: FloatArray | None = None

    def first_violated(self, robot: RobotBoxes, path_rad: FloatArray) -> KeepOutZone | None:
        """The first zone that the robot would violate along a path, if any."""
        slack_m = self.slack_m(robot, resample_path(path_rad))
        if self.escape_start_rad is not None:
            at_start_m = self.slack_m(robot, self.escape_start_rad[None])
            slack_m -= np.where(at_start_m < 0, at_start_m - _ESCAPE_SLACK_M, 0.0)
        return self.first_flagged(slack_m < 0)

    def slack_m(self, robot: RobotBoxes, states_rad: FloatArray) -> FloatArray:
        """Distance minus required gap, (states, robot boxes, zones). Negative is a violation."""
        solids = [zone.solid for zone in self.zones]
        return self._to_slack(robot, robot.gaps_m(states_rad, self.opening_m, self.load, solids))

    def violated_by_hand(self, robot: RobotBoxes, tool_to_base: Transform) -> KeepOutZone | None:
        """A zone that the gripper or its load would violate at a pose, in any arm posture."""
        solids = [zone.solid for zone in self.zones]
        gaps_m = robot.hand_gaps_m(tool_to_base, self.opening_m, self.load, solids)
        return self.first_flagged(self._to_slack(robot, gaps_m) < 0)

    def violated_by_release(self, tool_to_base: Transform) -> KeepOutZone | None:
        """A fixed zone into which the load could fall if it were released at a pose."""
        if not self.load:
            return None
        poses = tool_to_base @ np.array([each.solid_to_parent for each in self.load])
        half_sizes_m = np.array([each.size_m / 2 for each in self.load])
        for zone in self.zones:
            box = zone.solid
            top_m = box.solid_to_parent[2, 3] + box.size_m[2] / 2
            if zone.entity_id == NO_ENTITY and top_m < poses[:, 2, 3].max():
                # Stretch the zone vertically, to cover every point from which a load falls in.
                column = replace(box, size_m=box.size_m + np.array([0, 0, 2 * _OVERHEAD_M]))
                if box_gaps_m(poses[None], half_sizes_m, [column]).min() < self.margin_m:
                    return replace(zone, violation="let its load go above a keep-out zone")
        return None

    def _to_slack(self, robot: RobotBoxes, gaps_m: FloatArray) -> FloatArray:
        gaps_m[:, : robot.jaws_index + 1] -= [zone.gap_m for zone in self.zones]
        gaps_m[:, robot.jaws_index + 1 :] -= [zone.load_gap_m for zone in self.zones]
        return gaps_m - self.margin_m

    def first_flagged(self, flags: NDArray[np.bool_]) -> KeepOutZone | None:
        """The zone of the first true value in an array that is shaped like `slack_m`."""
        hits = np.argwhere(flags)
        return self.zones[int(hits[0, -1])] if len(hits) else None


def resample_path(path_rad: FloatArray, step_rad: float = _STEP_RAD) -> FloatArray:
    """Evenly spaced states along a path, close enough that no link can skip over a zone."""
    lengths = np.linalg.norm(np.diff(path_rad, axis=0), axis=1)
    distances_rad = np.concatenate([[0.0], np.cumsum(lengths)])
    samples_rad = np.linspace(0, distances_rad[-1], int(np.ceil(distances_rad[-1] / step_rad)) + 1)
    return np.column_stack([np.interp(samples_rad, distances_rad, joint) for joint in path_rad.T])
